"""Guests seen from the host, and guests' own recordings after `inject`."""

import re

import pytest
from support import synth
from support.tools import compile_program, folded, perfmill, run, tool

VM = 4242
KERNEL = 0xFFFFFFFF81000000
BASE = 0x400000


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("guests") / "app"
    compile_program(path, "two_to_one.c", flags=("-O2", "-no-pie"))
    lines = (line.split() for line in run(tool("nm"), "--defined-only", path).stdout.splitlines())
    return path, {name: int(address, 16) for address, _, name in lines}


def write_kallsyms(path, name):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = ("_text", name, "_etext")
    path.write_text("".join(f"{KERNEL + 0x1000 * i:x} T {n}\n" for i, n in enumerate(names)))
    return path


@pytest.fixture
def pair(program, tmp_path):
    """Both use pid 100, sample id 1 and the same addresses; the guest's clock is 5 s ahead."""
    path, symbols = program
    host = synth.Recording()
    host.comm("host-app", time=0)
    host.comm("CPU 1/KVM", pid=VM, tid=VM + 2, time=0)
    host.mmap(BASE, 0x10000, path, time=0)
    host.raw(synth.FINISHED_INIT)
    for time in (1_000_000_000, 1_000_009_000):
        host.sample(symbols["heavy"], time=time)
    guest = synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CPU))
    guest.kernel(KERNEL, 0x3000, time=0)
    guest.comm("guest-app", time=0)
    guest.mmap(BASE, 0x10000, "/bin/inner", time=0)
    notes = run(tool("readelf"), "-n", path).stdout
    guest.build_id("/bin/inner", bytes.fromhex(re.search(r"Build ID: (\w+)", notes).group(1)))
    guest.sample(symbols["light"], cpu=1, time=6_000_001_000)
    guest.sample(KERNEL + 0x1010, cpu=0, misc=synth.KERNEL, time=6_000_002_000)
    root = tmp_path / "mount" / str(VM)
    write_kallsyms(root / "proc/kallsyms", "guest_idle")
    (root / "bin").mkdir()
    (root / "bin/inner").write_bytes(path.read_bytes())
    return host.save(tmp_path / "host.data"), guest.save(tmp_path / "guest.data"), root.parent


def inject(pair):
    both = pair[0].with_name("both.data")
    perfmill("inject", pair[0], "--guest", f"{pair[1]},{VM},-5000000000", "-o", both)
    return both


@pytest.mark.parametrize("is_scrubbed", [False, True])
def test_perf_and_perfmill_show_vm_vcpu_and_symbols(pair, is_scrubbed):
    both = inject(pair)
    if is_scrubbed:
        perfmill("scrub", both, "-o", both := both.with_name("public.data"))
    flags = ("-i", both, "--guestmount", pair[2], "-F", "machine_pid,vcpu,comm,time,ip,sym")
    # perf finds a guest's programs by build id, not under --guestmount.
    perf = (tool("perf"), "--buildid-dir", both.with_name("cache"))
    run(*perf, "buildid-cache", "--add", pair[2] / str(VM) / "bin/inner")
    for text in (run(*perf, "script", *flags).stdout, perfmill("script", *flags).stdout):
        assert [line.split()[:-2] + line.split()[-1:] for line in text.splitlines()] == [
            ["host-app", "1.000000:", "heavy"],
            ["VM:", "4242", "VCPU:001", "guest-app", "1.000001:", "light"],
            ["VM:", "4242", "VCPU:000", "guest-app", "1.000002:", "guest_idle"],
            ["host-app", "1.000009:", "heavy"],
        ]


def test_the_guest_starts_after_finished_init(pair):
    text = perfmill("dump", "--file-order", inject(pair)).stdout
    assert f"tid: {VM + 2}  machine_pid: {VM}  vcpu: 1" in text
    order = ["host-app:", "machine_pid", "FINISHED_INIT", "guest-app:", "PERF_RECORD_SAMPLE"]
    assert sorted(order, key=text.index) == order


def test_bad_guests_are_refused_and_distant_clocks_noted(pair):
    host, guest, _ = pair
    out = host.with_name("out.data")
    for spec in (guest, f"{guest},0", f"{guest},1,0.5", f"{guest},1,-7000000000"):
        perfmill("inject", host, "--guest", spec, "-o", out, status=2)
    perfmill("inject", host, "--guest", f"{guest},1", "-o", guest, status=2)
    assert not out.exists()
    result = perfmill("inject", host, "--guest", f"{guest},1", "--guest", f"{guest},2", "-o", out)
    assert "TIME_OFFSET -5000001000" in result.stderr
    assert re.findall(r"VM: +(\d)", perfmill("script", out, "-F", "+machine_pid").stdout) == [
        *"1212"
    ]


def test_guest_code_is_the_hypervisors_only_when_asked(program, tmp_path):
    path, symbols = program
    host = synth.Recording()
    host.kernel(KERNEL, 0x3000)
    host.mmap(0x1000, 0x1000, "/no/loader", pid=VM)
    host.sample(KERNEL + 0x1010, pid=VM, misc=synth.GUEST_KERNEL)
    host.mmap(BASE, 0x10000, path, pid=VM)
    host.sample(symbols["heavy"], pid=VM, misc=synth.GUEST_KERNEL)
    host.sample(symbols["light"], pid=VM, misc=synth.GUEST_USER)
    source = host.save(tmp_path / "host.data")

    def names(*flags):
        stacks, _ = folded(
            source, "--kallsyms", write_kallsyms(tmp_path / "h", "host_idle"), *flags
        )
        assert {stack[0] for stack in stacks} == {f"[guest/{VM}]"}
        return set(re.findall(r"heavy|light|\w+_idle", str(stacks)))

    guest_kernel = ("--guestkallsyms", write_kallsyms(tmp_path / "g", "guest_idle"))
    assert names() == set()
    assert names(*guest_kernel) == {"guest_idle"}
    assert names("--guest-code", *guest_kernel) == {"guest_idle", "heavy", "light"}


@pytest.fixture
def guest_image(tmp_path):
    source = tmp_path / "kernel.s"
    source.write_text(
        ".text\n.globl _text\n_text: .fill 4096\n"
        ".type guest_idle,@function\nguest_idle: .fill 4096\n.size guest_idle,4096\n"
    )
    image = tmp_path / "vmlinux"
    run(
        tool("gcc"), "-nostdlib", "-static", f"-Wl,-Ttext={KERNEL:#x},-e,_text", source, "-o", image
    )
    return image


@pytest.mark.parametrize("is_injected", [False, True])
def test_guestvmlinux_names_a_moved_kernel_also_after_scrub(guest_image, is_injected, tmp_path):
    base = KERNEL + 0x1C00000
    host = synth.Recording()
    if not is_injected:
        host.kernel(base, 0x3000, "[guest.kernel.kallsyms]_text", misc=synth.GUEST_KERNEL, pid=0)
    host.sample(base + 0x1010, pid=VM, misc=synth.GUEST_KERNEL)
    source = host.save(tmp_path / "host.data")
    if is_injected:
        guest = synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CPU))
        guest.kernel(base, 0x3000, time=0)
        guest.sample(base + 0x1020, misc=synth.KERNEL, time=2_000_000_000)
        spec = f"{guest.save(tmp_path / 'guest.data')},{VM}"
        perfmill("inject", source, "--guest", spec, "-o", source := tmp_path / "both.data")
    perfmill("scrub", source, "-o", tmp_path / "public.data")
    perfmill("scrub", source, "-o", tmp_path / "hidden.data", "--hide-aslr")
    for path in (source, tmp_path / "public.data", tmp_path / "hidden.data"):
        text = perfmill("script", path, "--guestvmlinux", guest_image, "-F", "ip,sym").stdout
        assert text.split()[1::2] == ["guest_idle"] * (1 + is_injected), path
