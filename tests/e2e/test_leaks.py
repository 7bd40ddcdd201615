"""What people share holds no word of stack data, and no real address of the kernel."""

import gzip
import re
import struct
import zipfile

import pytest
from support import pprof, stored, synth
from support.perfview import TraceZip
from support.reading import tracepoint_recording
from support.tools import folded, perfmill, run, tool

SECRET = int.from_bytes(b"SECRETPW", "little")
IMAGE, MODULE, BPF = 0xFFFFFFFF9DC00000, 0xFFFFFFFFC0A37000, 0xFFFFFFFFC0D51240
UNMAPPED, DATA = 0xFFFFFFFFC0E73456, 0xFFFF8D4C12345678
REAL = (IMAGE, IMAGE + 0x1010, MODULE, MODULE + 0x120, BPF, BPF + 8, UNMAPPED, DATA)
CHAINS = synth.BASIC | synth.CALLCHAIN
TEXT_POKE = 20
OUTPUTS = {
    "scrub": ("scrub",),
    "pprof": ("convert", "--to", "pprof"),
    "digest": ("convert", "--to", "digest"),
    "folded": ("convert", "--to", "folded"),
    "flamegraph": ("convert", "--to", "flamegraph"),
    "filtered-zip": ("convert", "--to", "trace-zip", "--pid", synth.PID),
}


def contents(path):
    """The bytes of a file, unpacked."""
    data = path.read_bytes()
    if data.startswith(stored.SIGNATURE):
        return stored.unseal(path)
    if data.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def shown(data, words):
    """The words that DATA gives away, down to their page: as bytes, a varint, or text."""

    def spellings(word):
        return struct.pack("<Q", word)[2:], stored.number(word)[2:], f"{word:x}"[:-3].encode()

    return [hex(word) for word in words if any(form in data for form in spellings(word))]


def share(recording, folder, output, *flags):
    source = recording.save(folder / "in.data")
    perfmill(*OUTPUTS[output], source, "-o", folder / "out", *flags)
    return folder / "out"


def kallsyms(folder):
    lines = [f"{IMAGE + 0x1000 * i:x} T {n}" for i, n in enumerate(("_text", "schedule", "_etext"))]
    lines += [f"{MODULE + at:x} t {n}\t[snd]" for at, n in ((16, "snd_open"), (0x100, "snd_read"))]
    (folder / "kallsyms").write_text("\n".join(lines) + "\n")
    return "--kallsyms", folder / "kallsyms"


def kernel_recording(layout, probe="probe:schedule"):
    """Kernel addresses in each place where a recording has them."""
    fields = CHAINS | synth.ADDR | synth.BRANCH_STACK | synth.IDENTIFIER
    watch = synth.Event(probe, fields | synth.RAW, (2,), type=2)
    recording = synth.Recording(synth.Event(sample_type=fields), watch)
    if layout == "hidden":
        recording.kernel(0, 0)
    else:
        recording.kernel(IMAGE, 0x2000 if layout == "modern" else 2**64 - 1 - IMAGE)
        recording.kernel(MODULE, 0x4000, "[snd]", offset=0)
    symbol = recording.pack("QIHH", BPF, 64, 1, 0) + synth.padded("bpf_prog_filter")
    recording.side(synth.KSYMBOL, symbol, synth.KERNEL)
    recording.side(TEXT_POKE, recording.pack("QHH4x", IMAGE + 0x1010, 2, 2), synth.KERNEL)
    recording.comm("app")
    recording.mmap(0x1000, 0x1000, "/no/app")
    code = (BPF + 8, MODULE + 0x120, IMAGE + 0x1010)
    chain = [synth.CONTEXT_KERNEL, *code, synth.CONTEXT_USER, 0x1100]
    branches = [(address, address) for address in (*code, UNMAPPED)]
    recording.sample(BPF + 8, chain, misc=synth.KERNEL, addr=DATA, branches=branches)
    recording.sample(UNMAPPED, [synth.CONTEXT_KERNEL, UNMAPPED], misc=synth.KERNEL)
    recording.sample(UNMAPPED, [synth.CONTEXT_USER, UNMAPPED])  # the skid of a user-only event
    recording.sample(code[2], chain[:1] + chain[3:], misc=synth.KERNEL, event=1, raw=bytes(8))
    return recording


@pytest.mark.parametrize("layout", ["modern", "to-the-end", "hidden"])
@pytest.mark.parametrize("output", OUTPUTS)
def test_no_real_address_of_the_kernel_is_shared(tmp_path, output, layout):
    is_scrubbed = output in ("scrub", "filtered-zip")
    recording = kernel_recording(layout, f"kprobes:p_0x{IMAGE:x}" if is_scrubbed else "a:b")
    assert len(shown(recording.file_bytes(), REAL)) == len(REAL)
    data = contents(share(recording, tmp_path, output, *kallsyms(tmp_path)))
    assert shown(data, REAL) == []
    assert stored.number(UNMAPPED - IMAGE) not in data


@pytest.mark.parametrize("layout", ["modern", "hidden"])
@pytest.mark.parametrize("output", ["scrub", "pprof", "digest", "filtered-zip"])
def test_a_moved_kernel_keeps_its_names(tmp_path, output, layout):
    flags = (*kallsyms(tmp_path), "--event", "cpu-clock")
    # A hidden kernel can only be named from its real addresses, so before they go.
    early = flags if layout == "hidden" else ()
    stacks, _ = folded(share(kernel_recording(layout), tmp_path, output, *early), *flags[:2])
    frames = [frame.removesuffix("_[k]") for frame in max(stacks, key=len)]
    assert frames[-3:] == ["schedule", "snd_read", "bpf_prog_filter"]


@pytest.mark.parametrize("layout", ["modern", "hidden"])
def test_perf_names_a_moved_kernel(tmp_path, layout):
    flags = kallsyms(tmp_path)
    public = share(kernel_recording(layout), tmp_path, "scrub", *flags)
    text = run(tool("perf"), "script", "-F", "ip,sym", *flags, "-i", public).stdout
    assert re.search(r"bpf_prog_filter\n.*\n.* schedule\n", text)


def test_this_machines_kernel_is_named_without_a_recorded_build_id(tmp_path):
    with open("/proc/kallsyms") as listing:
        listed = {words[2]: int(words[0], 16) for words in map(str.split, listing)}
    if not listed.get("_text") or "_etext" not in listed:
        pytest.skip("kernel addresses are hidden from this user")
    recording = synth.Recording()
    del recording.features[3]  # as when the recorder was killed
    recording.kernel(listed["_text"], listed["_etext"] - listed["_text"])
    recording.sample(listed["schedule"] + 1, misc=synth.KERNEL)
    public = share(recording, tmp_path, "scrub")
    assert shown(public.read_bytes(), [listed["_text"], listed["schedule"]]) == []
    assert folded(public)[0] == folded(tmp_path / "in.data")[0]
    assert "schedule" in next(iter(folded(public)[0]))[-1]


def test_pprof_keeps_the_offsets_of_a_moved_kernel(tmp_path):
    profile = pprof.load(share(kernel_recording("modern"), tmp_path, "pprof"))
    places = [place for place in profile.locations if place.mapping]
    offsets = {(p.mapping.file, p.address - p.mapping.start + p.mapping.offset) for p in places}
    assert offsets >= {("[kernel.kallsyms]_text", 0x1010), ("[snd]", 0x11F)}


@pytest.mark.parametrize("marker", [None, 2**64 - 1, synth.CONTEXT_KERNEL, synth.CONTEXT_USER])
@pytest.mark.parametrize("output", OUTPUTS)
def test_no_word_of_data_in_a_chain_is_shared(tmp_path, output, marker):
    recording = synth.Recording(synth.Event(sample_type=CHAINS))
    recording.kernel(0, 0)  # which maps any word at all
    recording.mmap(0x1000, 0x1000, "/no/app")
    data = [marker, SECRET, SECRET] if marker else [SECRET, SECRET]
    recording.sample(0x1100, [synth.CONTEXT_USER, 0x1100, *data, 0x1200])
    assert shown(contents(share(recording, tmp_path, output)), [SECRET, SECRET - 1]) == []


def test_a_run_of_data_is_one_frame_in_perfviews_stacks(tmp_path):
    recording = synth.Recording(synth.Event(sample_type=CHAINS))
    recording.mmap(0x1000, 0x1000, "/no/app")
    recording.sample(0x1100, [synth.CONTEXT_USER, 0x1100, SECRET, SECRET + 1, 0x1200])
    perfmill("convert", recording.save(tmp_path / "in"), "-o", tmp_path / "t.trace.zip")
    trace = TraceZip(tmp_path / "t.trace.zip")
    assert shown(trace.members["perf.data.txt"], [SECRET]) == []
    assert [dso for _, dso in trace.cpu_samples[0].frames] == ["/no/app", "[unknown]", "/no/app"]


def field(declaration, offset, size):
    return f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n"


def test_a_scrubbed_archive_has_no_payloads_and_no_other_threads(tmp_path):
    fields = field("int prev_pid", 8, 4) + field("int next_pid", 12, 4)
    fields += field("char next_comm[16]", 16, 16) + field("void * lock", 32, 8)
    recording = tracepoint_recording([fields + '\nprint fmt: ""\n'])
    recording.events[0].name = "sched:sched_switch"
    recording.sample(0x10, raw=bytes(8) + recording.pack("ii16sQ", 100, 7, b"neighbour", DATA))
    source = recording.save(tmp_path / "in.data")
    for flags, is_shown in (((), True), (("--pid", synth.PID), False)):
        perfmill("convert", source, "-o", tmp_path / "t.trace.zip", *flags)
        data = contents(tmp_path / "t.trace.zip")
        found = [b"neighbour" in data, b"elsewhere" in data, bool(shown(data, [DATA]))]
        assert found == [is_shown] * 3


@pytest.mark.parametrize("flag", ["--hash-names", "--hash-paths"])
def test_hashing_covers_the_names_of_probes(tmp_path, flag):
    ending = '\nprint fmt: ""\n'
    recording = tracepoint_recording([ending, field("unsigned long __probe_ip", 8, 8) + ending])
    recording.events[0].name, recording.events[1].name = "sched:sched_waking", "shop:secret_step"
    recording.events.append(synth.Event("my_label", recording.events[0].sample_type, (3,)))
    for event in range(3):
        recording.sample(0x10, event=event, raw=bytes(16))
    public = share(recording, tmp_path, "scrub", flag)
    text = run(tool("perf"), "script", "-F", "event", "-i", public).stdout
    timer = "cpu-clock.*" if flag == "--hash-names" else "my_label"
    assert re.fullmatch(rf"sched:sched_waking: probe:h\w{{12}}: {timer}:", " ".join(text.split()))
    assert not re.search(b"shop|secret_step", public.read_bytes())
