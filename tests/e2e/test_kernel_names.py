"""Kernel and module names, from kallsyms, vmlinux and .ko files."""

import gzip
import lzma
import os
import struct

import pytest
from support import names, synth
from support.names import build_app, leaves
from support.tools import missing, perf_record, run, tool

TEXT = 0xFFFFFFFF81000000
SLIDE = 0x1A01000  # no real kernel lies there
MODULE = 0xFFFFFFFFC0400000
KERNEL_ID = bytes(range(1, 21))
KALLSYMS = f"""\
0000000000000000 A fixed_percpu_data
{TEXT:x} T _text
{TEXT + 0x100:x} T _stext
{TEXT + 0x200:x} t __do_sys_getpid
{TEXT + 0x200:x} T __x64_sys_getpid
{TEXT + 0x300:x} T schedule
{TEXT + 0x400:x} T _etext
{TEXT + 0x500:x} D jiffies
{MODULE + 0x80:x} t mix_samples\t[snd_pcm]
{MODULE:x} t open_device\t[snd_pcm]
{MODULE + 0x2000:x} t other_function\t[other]
"""
OFFSETS = (0x210, 0x300, 0x3FF, 0x400, 0x510)
NAMED = {"__x64_sys_getpid": 1, "schedule": 2, "[kernel.kallsyms]": 2}
UNNAMED = {"[kernel.kallsyms]": 5}


def kernel_recording(offsets=OFFSETS, identity=None, reference=("_text", 0), text=TEXT + SLIDE):
    recording = synth.Recording()
    recording.kernel(text + reference[1], 1 << 24, f"[kernel.kallsyms]{reference[0]}")
    if identity:
        recording.build_id("[kernel.kallsyms]", identity, misc=synth.KERNEL)
    for offset in offsets:
        recording.sample(text + offset, misc=synth.KERNEL)
    return recording


def module_recording(path, offsets, base=MODULE):
    recording = kernel_recording(())
    recording.kernel(base, 0x4000, path, offset=0)
    for offset in offsets:
        recording.sample(base + offset, misc=synth.KERNEL)
    return recording


@pytest.fixture
def kallsyms(tmp_path):
    (tmp_path / "kallsyms").write_text(KALLSYMS)
    return tmp_path / "kallsyms"


@pytest.mark.parametrize("reference", [("_text", 0), ("_stext", 0x100)])
def test_a_moved_kernel_is_lined_up_by_its_reference_symbol(tmp_path, kallsyms, reference):
    recording = kernel_recording(reference=reference)
    assert leaves(recording, tmp_path, "--kallsyms", kallsyms)[0] == NAMED


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + KALLSYMS.split("\n", 1)[1].replace("\n", " \r\n\r\n").encode(),
        KALLSYMS.encode("utf-16"),
        KALLSYMS.rstrip().replace("\n", "\r").encode(),
    ],
    ids=["bom-crlf", "utf-16", "cr"],
)
def test_kallsyms_reads_however_it_was_saved(tmp_path, kallsyms, data):
    kallsyms.write_bytes(data)
    assert leaves(kernel_recording(), tmp_path, "--kallsyms", kallsyms)[0] == NAMED


def test_kallsyms_of_zeros_names_nothing_and_explains(tmp_path, kallsyms):
    kallsyms.write_text("".join("0" * 16 + line[16:] for line in KALLSYMS.splitlines(True)))
    found, warnings = leaves(kernel_recording(), tmp_path, "--kallsyms", kallsyms)
    assert found == UNNAMED
    assert warnings.count("kptr_restrict") == 1


def test_a_hidden_kernel_is_named_only_by_a_list_of_its_own_boot(tmp_path, kallsyms):
    recording = synth.Recording()
    recording.kernel(0, 0)
    recording.sample(TEXT + 0x300, misc=synth.KERNEL)
    assert leaves(recording, tmp_path, "--kallsyms", kallsyms)[0] == {"schedule": 1}
    found, warnings = leaves(recording, tmp_path)
    assert found == {"[kernel.kallsyms]": 1}
    assert "kptr_restrict" in warnings


@pytest.mark.parametrize("identity", [None, KERNEL_ID])
@pytest.mark.parametrize("host", ["elsewhere", os.uname().nodename])
def test_the_running_kernel_never_names_another(tmp_path, identity, host):
    recording = kernel_recording(identity=identity)
    recording.features |= {3: recording.string(host), 4: recording.string(os.uname().release)}
    found, warnings = leaves(recording, tmp_path)
    assert found == UNNAMED
    assert warnings.count("--kallsyms") == 1


@pytest.mark.parametrize("flags", [(), ("-z",)])
def test_the_running_kernel_names_its_own_recording_as_perf_does(tmp_path, flags):
    with open("/proc/kallsyms") as listed:
        if not any(int(line.split()[0], 16) for line in listed):
            missing("kernel addresses are hidden")
    command = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=40")
    recording = perf_record(tmp_path / "perf.data", *command, event="cpu-clock:k", flags=flags)
    script = run(tool("perf"), "script", "-F", "ip,sym", "-i", recording, env={"HOME": tmp_path})
    expected = [line.split()[1] for line in script.stdout.splitlines()]
    found, _ = leaves(recording, tmp_path, "--no-inline")
    assert found == {name: expected.count(name) for name in expected}
    elsewhere = ("--no-inline", "--symfs", tmp_path)
    unnamed, said = leaves(recording, tmp_path, *elsewhere)
    assert not set(unnamed) & set(found) and "--kallsyms" in said
    assert leaves(recording, tmp_path, *elsewhere, "--kallsyms", "/proc/kallsyms")[0] == found
    # A killed recorder leaves a data size of 0, and with it no host name and no build id.
    with open(recording, "r+b") as file:
        file.truncate(sum(struct.unpack("<40xQQ", file.read(56))))
    names.patch(recording, 48, "<Q", 0)
    assert leaves(recording, tmp_path, "--no-inline")[0] == found


def test_a_nameless_host_is_not_this_one_by_its_kernels_address_alone(tmp_path):
    with open("/proc/kallsyms") as listed:
        text = next(int(line.split()[0], 16) for line in listed if line.endswith(" _text\n"))
    recording = synth.Recording()
    del recording.features[3]
    recording.kernel(text, 0x123457)
    recording.sample(text + 0x10000, misc=synth.KERNEL)
    assert leaves(recording, tmp_path)[0] == {"[kernel.kallsyms]": 1}


def test_the_build_id_cache_holds_kallsyms(tmp_path):
    folder = tmp_path / ".debug" / ".build-id" / KERNEL_ID.hex()[:2] / KERNEL_ID.hex()[2:]
    folder.mkdir(parents=True)
    (folder / "kallsyms").write_text(KALLSYMS)
    assert leaves(kernel_recording(identity=KERNEL_ID), tmp_path)[0] == NAMED


def test_a_kcore_directory_holds_kallsyms(tmp_path):
    (tmp_path / "perf.data" / "kcore_dir").mkdir(parents=True)
    (tmp_path / "perf.data" / "kcore_dir" / "kallsyms").write_text(KALLSYMS)
    kernel_recording().save(tmp_path / "perf.data" / "data")
    found, warnings = leaves(tmp_path / "perf.data", tmp_path)
    assert found == NAMED
    assert "--kallsyms" not in warnings


def test_a_guest_kernel_has_its_own_list(tmp_path, kallsyms):
    recording = synth.Recording()
    recording.kernel(TEXT, 1 << 24, "[guest.kernel.kallsyms]_text", misc=synth.GUEST_KERNEL, pid=0)
    recording.sample(TEXT + 0x300, misc=synth.GUEST_KERNEL)
    assert "schedule" not in leaves(recording, tmp_path, "--kallsyms", kallsyms)[0]
    assert leaves(recording, tmp_path, "--guestkallsyms", kallsyms)[0] == {"schedule": 1}


@pytest.mark.parametrize("path", ["[snd_pcm]", "/lib/modules/0/snd-pcm.ko.xz"])
def test_kallsyms_names_a_module_with_its_own_symbols_only(tmp_path, kallsyms, path):
    recording = module_recording(path, (0x10, 0x90, 0x2000))
    found, _ = leaves(recording, tmp_path, "--kallsyms", kallsyms)
    assert {name for name in found if name[0] != "["} == {"open_device", "mix_samples"}
    moved = module_recording(path, (0x10,), base=MODULE + 0x1000)
    found, warnings = leaves(moved, tmp_path, "--kallsyms", kallsyms)
    assert all(name[0] == "[" for name in found)
    assert "another boot" in warnings


def test_bpf_programs_go_by_their_recorded_names(tmp_path):
    recording = kernel_recording(())
    body = struct.pack("<QIHH", MODULE, 0x100, 1, 0) + synth.padded("bpf_prog_12ab_filter")
    recording.side(synth.KSYMBOL, body, synth.KERNEL)
    recording.sample(MODULE + 8, misc=synth.KERNEL)
    assert leaves(recording, tmp_path)[0] == {"bpf_prog_12ab_filter": 1}


def test_vmlinux_gives_inline_frames_if_it_is_the_recorded_one(tmp_path):
    flags = ("-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel", "-Wl,--build-id")
    layout = f"-Wl,-Ttext={TEXT:#x},--defsym=_text={TEXT:#x},-e,0"
    vmlinux = build_app(tmp_path / "debug" / "vmlinux", *flags, layout, sources=["driver.c"])
    offsets = [names.innermost_address(vmlinux, "handle_interrupt") - TEXT]
    expected = {"handle_interrupt;middle;inner": 1}
    recording = kernel_recording(offsets, names.build_id(vmlinux))
    assert leaves(recording, tmp_path, "--vmlinux", vmlinux)[0] == expected
    assert leaves(recording, tmp_path, "--debug-dir", vmlinux.parent)[0] == expected
    assert leaves(kernel_recording(offsets), tmp_path, "--vmlinux", vmlinux)[0] == expected
    found, warnings = leaves(kernel_recording(offsets, KERNEL_ID), tmp_path, "--vmlinux", vmlinux)
    assert found == {"[kernel.kallsyms]": 1}
    assert names.build_id(vmlinux).hex() in warnings


PACKERS = {
    "": lambda data: data,
    ".gz": gzip.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: run(tool("zstd"), input=data, text=False).stdout,
}


@pytest.mark.parametrize(
    ("compiler", "flags", "arch", "ending"),
    [
        *[("gcc", "-gz", "x86_64", ending) for ending in PACKERS],
        ("gcc", "-m32 -fno-pie -gdwarf-4", "i686", ""),
        ("clang-19", "--target=aarch64-linux-gnu", "aarch64", ""),
        ("clang-19", "--target=s390x-linux-gnu", "s390x", ""),
    ],
)
def test_a_module_file_is_laid_out_as_the_kernel_does(tmp_path, compiler, flags, arch, ending):
    plain = build_app(
        tmp_path / "plain", "-c", *flags.split(), compiler=compiler, sources=["driver.c"]
    )
    module = tmp_path / f"driver.ko{ending}"
    module.write_bytes(PACKERS[ending](plain.read_bytes()))
    text_size = names.section(plain, ".text")[1]
    unlikely_at = -(-text_size // 64) * 64  # .init.text lies before it in the file, and is freed
    unlikely = range(unlikely_at, unlikely_at + names.section(plain, ".text.unlikely")[1])
    for offsets, function, deepest in (
        (range(text_size), "handle_interrupt", "handle_interrupt;middle;inner"),
        (unlikely, "report_fault", "report_fault;inner"),
    ):
        recording = module_recording(module, offsets)
        recording.features[6] = recording.string(arch)
        found, _ = leaves(recording, tmp_path)
        assert {stack.split(";")[0] for stack in found} == {function}
        assert deepest in found


@pytest.mark.threads
@pytest.mark.parametrize("flags", [(), ("--no-inline",), ("--no-kernel",)], ids=str)
def test_files_that_load_beside_kallsyms_change_nothing(tmp_path, kallsyms, flags):
    """More files than load early are entered by a system call. Two have damaged debug info, and
    one of those is mapped but never sampled."""
    app = build_app(tmp_path / "app", "-no-pie")
    main, code = names.functions(app)["main"][0], names.code_segment(app)
    recording = synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.kernel(TEXT, 1 << 24)
    for number in range(20):
        copy, pid = tmp_path / f"copy{number}", synth.PID + number
        copy.write_bytes(app.read_bytes())
        if number < 2:
            names.patch(copy, names.section(copy, ".debug_info")[0], "<I", 1 << 30)
        recording.comm("app", pid)
        recording.mmap(
            code.address, code.size, copy, code.offset, pid, build_id=names.build_id(app)
        )
        chain = [synth.CONTEXT_KERNEL, TEXT + 0x300, synth.CONTEXT_USER, main + 1]
        if number:
            recording.sample(TEXT + 0x300, chain, pid, misc=synth.KERNEL)
    path = recording.save(tmp_path / "perf.data")
    alone, *others = (
        leaves(path, tmp_path, "--kallsyms", kallsyms, *flags, "-j", jobs) for jobs in (1, 2, 64)
    )
    assert others == [alone, alone]
    assert alone[0] == {"[truncated];main" + ("" if "--no-kernel" in flags else ";schedule"): 19}
    assert "copy0" not in alone[1] and ("copy1" in alone[1]) == ("--no-inline" not in flags)


@pytest.mark.parametrize("path", ["/absent/System.dll", "/dev/shm/code (deleted)"])
def test_files_whose_code_a_jit_names_are_not_looked_for(tmp_path, kallsyms, path):
    (tmp_path / f"perf-{synth.PID}.map").write_text("400000 1000 Managed.Method\n")
    recording = kernel_recording([0x300])
    recording.mmap(0x400000, 0x1000, path)
    recording.sample(0x400010)
    flags = ("--kallsyms", kallsyms, "--jit-dir", tmp_path, "-j2")
    assert leaves(recording, tmp_path, *flags) == ({"schedule": 1, "Managed.Method": 1}, "")
