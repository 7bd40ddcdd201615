"""Intel PT through a kernel and through guests. A few lines of assembly stand in for the kernel."""

import struct

import pytest
from support import executions, synth, traced, traces
from support.encoders import Pt, PtStyle
from support.executions import ENTER_GUEST, LEAVE_GUEST, Before, Instruction, taken_branches
from support.tools import compile_program, folded, perfmill, run, tool
from support.traced import START_NS, listed_branches, pairs, perf

TEXT = 0xFFFFFFFF81000000
STYLE = PtStyle(traces_kernel=True, psb_bytes=400)
VCPU_TID, GUEST_PID = 105, 777


class Kernel:
    def __init__(self, folder):
        flags = (
            "-nostdlib",
            "-static",
            "-no-pie",
            f"-Wl,-Ttext={TEXT:#x},-e,_text,--build-id=none",
        )
        self.path = compile_program(folder / "vmlinux", "traces/kernel.S", flags=flags)
        self.code = executions.disassemble(self.path)
        rows = [line.split() for line in run(tool("nm"), "-n", self.path).stdout.splitlines()]
        self.at = {name: int(address, 16) for address, kind, name in rows if kind == "T"}
        run(tool("objcopy"), "-Obinary", "-j.text", self.path, folder / "text")
        self.text = (folder / "text").read_bytes()

    def walk(self, address):
        """From ADDRESS to the instruction that leaves the kernel."""
        steps, returns = [], []
        while not steps or self.code[steps[-1]].kind != "far":
            steps.append(address)
            size, kind, target = self.code[address]
            returns += [address + size] * (kind == "call")
            address = returns.pop() if kind == "return" else target or address + size
        return steps

    def fill_in(self, steps):
        """STEPS, with the kernel's part in place of each time that it is not traced."""
        filled = []
        for step in steps[:-1]:
            entry = "enter_interrupt" if filled and isinstance(filled[-1], Before) else "enter_call"
            filled += self.walk(self.at[entry]) if step is None else [step]
        return [*filled, None]

    def map(self, recording, **more):
        recording.kernel(TEXT, len(self.text), time=0, **more)

    def save_beside(self, recording, folder, name="kcore_dir"):
        """As `perf record --kcore` does."""
        (folder / name).mkdir(parents=True)
        recording.save(folder / "data")
        head = b"\x7fELF\2\1\1" + struct.pack("<9xHHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1)
        size = len(self.text)
        segment = struct.pack("<IIQQQQQQ", 1, 7, 4096, TEXT, 0, size, size, 4096)
        (folder / name / "kcore").write_bytes((head + segment).ljust(4096, b"\0") + self.text)
        symbols = "".join(f"{address:x} T {name}\n" for name, address in self.at.items())
        (folder / name / "kallsyms").write_text(symbols)
        (folder / name / "modules").write_text("")
        return folder


@pytest.fixture
def kernel(tmp_path):
    return Kernel(tmp_path)


@pytest.fixture
def walk():
    return traced.program()


def interrupted(steps):
    return [step for part in executions.slices(steps, 5003) for step in part]


def with_kernel(walk, kernel, data):
    recording = traced.pt_recording(STYLE, cpus=1)
    kernel.map(recording)
    recording.load(walk.path)
    recording.start()
    recording.trace(data, time=2 * START_NS)
    return recording


def test_the_kernel_is_followed_in_its_copy(walk, kernel, tmp_path):
    code, steps = walk.code | kernel.code, kernel.fill_in(interrupted(walk.steps))
    recording = with_kernel(walk, kernel, Pt(code, STYLE, START_NS).run(steps).data)
    folder = kernel.save_beside(recording, tmp_path / "perf.data")
    ours, theirs = listed_branches(folder), listed_branches(folder, by=perf)
    assert pairs(ours) == taken_branches(steps, code) == pairs(theirs)
    assert {"syscall", "sysret", "hw int", "iret"} < {one.flags for one in ours}
    assert traced.kinds(ours) == traced.kinds(theirs)
    stacks, messages = folded(folder, "--no-inline", "--itrace=i1ig1024", "--strict")
    assert "gap" not in messages
    assert {stack[1] for stack in stacks} == {"_start"}
    assert any(stack[-4:] == ("work", "__getppid", "enter_call", "serve") for stack in stacks)
    assert any(stack[-3:] == ("choose", "enter_interrupt", "serve") for stack in stacks)

    archive = tmp_path / "perf.tar"
    run(tool("tar"), "-C", tmp_path, "-cf", archive, "perf.data")
    assert pairs(listed_branches(archive)) == pairs(ours)
    packed = perfmill("archive", folder, "-o", tmp_path / "a.zip")
    assert "the kernel's code" in packed.stderr
    assert pairs(listed_branches(tmp_path / "a.zip")) == pairs(ours)
    decoded = tmp_path / "decoded.data"
    perfmill("inject", folder, "--itrace=i1ig1024", "-o", decoded)
    assert folded(decoded, "--no-inline")[0] == stacks
    assert " serve\n" in perf("script", "-i", decoded, "-G", "-F", "ip,sym").stdout
    (tmp_path / "link").symlink_to(tmp_path / "file")
    linked = perfmill("inject", folder, "--itrace=i99i", "-o", tmp_path / "link")
    assert "only a folder can hold kcore_dir" in linked.stderr


def test_a_thread_that_wakes_is_not_inside_the_code_that_stopped_its_trace(walk, kernel, tmp_path):
    call = walk.steps.index(None)
    sleep, stop = kernel.walk(kernel.at["enter_sleep"]), kernel.at["has_stopped"]
    asleep = [*sleep[: sleep.index(stop)], Before(stop), None]
    awake = sleep[sleep.index(kernel.at["has_started"]) :]
    encoder = Pt(walk.code | kernel.code, STYLE, START_NS).run(walk.steps[:call] + asleep)
    encoder.run(awake + kernel.fill_in(walk.steps[call + 1 :]))
    folder = kernel.save_beside(with_kernel(walk, kernel, encoder.data), tmp_path / "perf.data")
    stacks = folded(folder, "--no-inline", "--itrace=i1ig1024")[0]
    assert {s[1:] for s in stacks if "has_started" in s} == {("[truncated]", "has_started")}
    assert {s[1] for s in stacks if s[-2:] == ("enter_sleep", "serve")} == {"_start"}


def test_without_a_copy_the_kernel_is_a_gap_unless_its_file_is_named(walk, kernel, tmp_path):
    code, steps = walk.code | kernel.code, kernel.fill_in(interrupted(walk.steps))
    recording = with_kernel(walk, kernel, Pt(code, STYLE, START_NS).run(steps).data)
    path = recording.save(tmp_path / "perf.data")
    truth = taken_branches(steps, code)
    assert pairs(listed_branches(path, "--vmlinux", kernel.path)) == truth
    partial = [pair for pair in pairs(listed_branches(path)) if pair[0]]
    assert set(partial) <= set(truth)
    assert len(partial) > 0.99 * sum(source < TEXT for source, _ in truth)
    stacks, messages = folded(path, "--no-inline")
    assert "not at hand: the kernel (record with --kcore)" in messages
    assert all(stack[1] in ("_start", "[truncated]") for stack in stacks)


@pytest.mark.parametrize("is_copied_late", [False, True])
def test_a_patch_of_the_kernel_holds_from_its_time_on(is_copied_late, walk, kernel, tmp_path):
    first, second = walk.steps[:50000], walk.steps[50000:]
    before = kernel.fill_in([*first, Before(second[0]), None])
    encoder = Pt(walk.code | kernel.code, STYLE, START_NS).run(before)
    truth = taken_branches(before, encoder.code)
    at, time = kernel.at["patched"], encoder.tsc + 1000
    kernel.code[at] = encoder.code[at] = Instruction(2, "jump", at + 4)
    after = kernel.fill_in(second)
    encoder.wait_until(time + 1000)
    recording = with_kernel(walk, kernel, encoder.run(after).data)
    poke = recording.pack("QHH", at, 2, 2) + b"\x66\x90\xeb\x02"
    recording.side(traced.TEXT_POKE, poke, synth.KERNEL, time=time)
    if is_copied_late:
        kernel.text = kernel.text.replace(b"\x66\x90", b"\xeb\x02")
    found = pairs(listed_branches(kernel.save_beside(recording, tmp_path / "perf.data")))
    assert (at, at + 4) in found
    assert found == truth + taken_branches(after, encoder.code)


def inside_guest(steps, kernel):
    """The host enters the guest, which runs STEPS, and each of its system calls is an exit."""
    enter, exited = kernel.at["run_guest"], kernel.at["guest_exited"]
    both = [enter, ENTER_GUEST]
    for step in steps[:-1]:
        if isinstance(step, int) and step in kernel.system_calls:
            both += [Before(step), LEAVE_GUEST, exited, enter, ENTER_GUEST]
        elif step is not None:
            both.append(step)
    return [*both[:-2], Before(enter), None]


def host_of(walk, kernel, style):
    kernel.system_calls = {address for address, one in walk.code.items() if one.kind == "far"}
    code, steps = walk.code | kernel.code, inside_guest(walk.steps, kernel)
    recording = traced.pt_recording(style, cpus=1)
    kernel.map(recording)
    recording.comm("qemu", time=0)
    recording.comm("CPU 0/KVM", tid=VCPU_TID, time=0)
    recording.raw(synth.FINISHED_INIT)
    recording.start(VCPU_TID)
    encoder = Pt(code, style, START_NS).run(steps)
    recording.trace(encoder.data, tid=VCPU_TID, time=encoder.tsc + 1000)
    # A branch into or out of the guest is listed in two halves.
    truth = []
    for source, target in taken_branches(steps, code):
        crosses = source and target and (source < TEXT) != (target < TEXT)
        truth += [(source, 0), (0, target)] if crosses else [(source, target)]
    return recording, truth


@pytest.mark.parametrize("offset", [0, 1 << 45])
def test_a_guest_that_runs_its_hypervisors_code(offset, walk, kernel, tmp_path):
    style = PtStyle(traces_kernel=True, psb_bytes=400, guest_tsc_offset=offset)
    recording, truth = host_of(walk, kernel, style)
    size = walk.path.stat().st_size
    recording.mmap(traced.BASE, size, str(walk.path), build_id=traces.build_id(walk.path), time=0)
    folder = kernel.save_beside(recording, tmp_path / "perf.data")
    ours = listed_branches(folder, "--guest-code")
    assert pairs(ours) == truth
    assert {"vmentry", "vmexit"} < {one.flags for one in ours}
    assert all(5 <= float(one.time) < 5.001 for one in ours)
    if not offset:  # perf wants such times corrected first
        assert pairs(listed_branches(folder, "--guest-code", by=perf)) == truth
    stacks = folded(folder, "--guest-code", "--no-inline")[0]
    assert any(stack[0] == "[guest/100]" and stack[-2:] == ("choose", "twice") for stack in stacks)
    assert "a guest (inject its recording, or give --guest-code)" in folded(folder)[1]


def test_a_guest_whose_recording_was_injected(walk, kernel, tmp_path):
    host, truth = host_of(walk, kernel, STYLE)
    fields = synth.BASIC | synth.CPU | synth.IDENTIFIER
    guest = traced.Traced("dummy:u", 9, "x86_64", 1, True)
    guest.events[0].type, guest.events[0].sample_type = 1, fields
    guest.records.clear()
    guest.load(walk.path, GUEST_PID, time=START_NS - 2000)
    switch = guest.pack("ii", 0, 0)
    guest.side(traced.SWITCH_CPU_WIDE, switch, 0, GUEST_PID, time=START_NS - 1000)
    kernel.save_beside(guest, tmp_path / "guest")
    folder = tmp_path / "both"
    inject = ("--guest", f"{tmp_path / 'guest'},{synth.PID}", "-o", folder)
    perfmill("inject", kernel.save_beside(host, tmp_path / "host"), *inject)
    for machine, name in (("host", "kcore_dir"), ("guest", f"kcore_dir__{synth.PID}")):
        for file in (tmp_path / machine / "kcore_dir").iterdir():
            assert (folder / name / file.name).read_bytes() == file.read_bytes()
    assert folder.stat().st_mode & 0o777 == 0o700
    onto_input = perfmill(
        "inject", tmp_path / "host", *inject[:3], tmp_path / "host/data", status=2
    )
    assert "is an input too" in onto_input.stderr
    root = tmp_path / "guests" / str(synth.PID)
    (root / walk.path.parent.relative_to("/")).mkdir(parents=True)
    (root / walk.path.relative_to("/")).write_bytes(walk.path.read_bytes())
    mount = ("--guestmount", root.parent)

    ours = listed_branches(folder, *mount)
    assert pairs(ours) == truth
    assert {one.tid for one in ours if 0 < one.source < TEXT} == {GUEST_PID}
    assert {one.tid for one in ours if one.source >= TEXT} == {VCPU_TID}
    assert pairs(listed_branches(folder, *mount, by=perf)) == truth

    decoded = tmp_path / "decoded.data"
    perfmill("inject", folder, *mount, "--itrace=i1ig1024", "-o", decoded)
    lines = perfmill("script", decoded, *mount, "-G", "-F", "machine_pid,vcpu,tid,ip,sym").stdout
    in_leaf = [line.split()[:4] for line in lines.splitlines() if line.endswith(" leaf")]
    assert len(in_leaf) > 1000
    assert all(words == ["VM:", "100", "VCPU:000", "777"] for words in in_leaf)
