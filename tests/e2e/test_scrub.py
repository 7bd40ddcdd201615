"""`scrub`: nothing private stays, and perf still shows the stacks."""

import re
import socket
import struct

import pytest
from support import synth
from support.reading import file_offsets
from support.tools import (
    compile_program,
    corpus,
    folded,
    manifest,
    perf_record,
    perfmill,
    run,
    tool,
)

MARKER = b"HUNTER2!"
HIDE_ALL = ("--hash-names", "--hash-paths", "--hide-aslr")


@pytest.fixture(scope="module")
def dwarf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrub")
    program = compile_program(folder / "confidential", "secret_on_stack.c")
    flags = ("--call-graph", "dwarf", "-F", "499")
    return program, perf_record(folder / "perf.data", program, "PASSWORD", flags=flags)


def perf_script(path, fields, *flags):
    return run(tool("perf"), "script", "-f", "--no-inline", "-F", fields, *flags, "-i", path).stdout


def test_the_marker_goes_and_perf_shows_the_same_stacks(dwarf, tmp_path):
    _, source = dwarf
    public = tmp_path / "public.data"
    perfmill("scrub", source, "-o", public)
    for secret in (MARKER, b"PASSWORD", socket.gethostname().encode().ljust(64, b"\0")):
        assert secret in source.read_bytes()
        assert secret not in public.read_bytes()
    before, after = (
        [stack for stack in perf_script(path, "comm,ip,sym,dso").split("\n\n") if "leaf" in stack]
        for path in (source, public)
    )
    assert re.search(r"leaf.*\n.*holder.*\n.*outer.*\n.*main", after[0])
    assert after == before
    hot = [{s: n for s, n in folded(path)[0].items() if "leaf" in s} for path in (source, public)]
    assert hot[0] == hot[1]


def test_symbols_resolve_by_build_id_with_everything_hidden(dwarf, tmp_path):
    program, source = dwarf
    public = tmp_path / "public.data"
    perfmill("scrub", source, "-o", public, *HIDE_ALL)
    assert b"confidential" not in public.read_bytes()
    starts = re.findall(r"\[(0x\w+)\(", perf_script(source, "tid", "--show-mmap-events"))
    pages = {struct.pack("<Q", int(start, 16))[2:] for start in starts}
    assert pages and not any(page in public.read_bytes() for page in pages)
    stacks, _ = folded(public, "--binary", program)
    assert max(stacks, key=stacks.get)[-4:] == ("main", "outer", "holder", "leaf")
    perf = (tool("perf"), "--buildid-dir", tmp_path / "cache")
    run(*perf, "buildid-cache", "--add", program)
    text = run(*perf, "script", "--no-inline", "-F", "ip,sym", "-i", public).stdout
    assert re.search(r"leaf\n.*holder\n.*outer\n.*main", text)


def test_hashes_repeat_only_with_a_key(dwarf):
    def scrubbed(*flags):
        return perfmill("scrub", dwarf[1], "-o", "-", "--hash-names", *flags, text=False).stdout

    assert scrubbed("--hash-key", "a") == scrubbed("--hash-key", "a")
    assert scrubbed() != scrubbed()


def test_no_field_padding_or_unknown_part_carries_a_marker(tmp_path):
    word = int.from_bytes(MARKER, "little")
    fields = synth.BASIC | synth.CALLCHAIN | synth.RAW | synth.REGS_USER | synth.AUX
    event = synth.Event("a:b", fields, type=2, user_registers=1)
    recording = synth.Recording(event)
    recording.features |= {4: recording.string(b"6.1\0" + MARKER), 11: MARKER, 99: MARKER}
    recording.comm(b"app\0" + MARKER)
    recording.comm(MARKER, pid=7)
    recording.mmap(0x1000, 0x1000, b"/no/app\0" + MARKER)
    recording.mmap(0x5000, 0x1000, b"/" + MARKER, misc=synth.USER | 1 << 13, prot=1)
    recording.raw(120, MARKER)
    chain = [synth.CONTEXT_USER, 0x1100, word, 0x5008, 0x1200]
    recording.sample(0x1100, chain, raw=MARKER, registers=[word], aux=MARKER)
    public = tmp_path / "public.data"
    result = perfmill("scrub", recording.save(tmp_path / "in.data"), "-o", public)
    assert MARKER not in public.read_bytes()
    assert "1 call chain," in result.stderr
    assert perf_script(public, "comm,event").split() == ["app", "a:b:"]
    assert file_offsets(perf_script(public, "ip")) == [0x100, 0, 0x200]


@pytest.mark.parametrize("negative", [1, 32, 128, 512, 2176, 2560])
def test_data_that_looks_like_a_context_marker_lets_no_word_through(negative, tmp_path):
    word = int.from_bytes(MARKER, "little")
    recording = synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.kernel(2**32, 2**64 - 1 - 2**32)
    recording.mmap(0x1000, 0x1000, "/no/app")
    chain = [synth.CONTEXT_USER, 0x1100, 2**64 - negative, word, synth.CONTEXT_USER, word, 0x1200]
    recording.sample(0x1100, chain)
    public = tmp_path / "public.data"
    perfmill("scrub", recording.save(tmp_path / "in.data"), "-o", public)
    assert MARKER not in public.read_bytes()
    assert file_offsets(perf_script(public, "ip")) == [0x100, 0, 0x200]


def test_a_moved_kernel_keeps_its_symbols(tmp_path):
    base = 0xFFFFFFFF9DC00000
    recording = synth.Recording()
    recording.kernel(base, 2**64 - 1 - base)
    recording.sample(base + 0x1010, misc=synth.KERNEL)
    kallsyms = tmp_path / "kallsyms"
    names = ("_text", "schedule", "_etext")
    kallsyms.write_text("".join(f"{base + 0x1000 * i:x} T {n}\n" for i, n in enumerate(names)))
    public = tmp_path / "public.data"
    perfmill("scrub", recording.save(tmp_path / "in.data"), "-o", public, "--hide-aslr")
    assert struct.pack("<Q", base)[2:] not in public.read_bytes()
    assert "schedule" in next(iter(folded(public, "--kallsyms", kallsyms)[0]))[-1]
    assert "schedule" in perf_script(public, "ip,sym", "--kallsyms", kallsyms)


@pytest.mark.parametrize(
    "row", [row for row in manifest() if row["samples"] != "0"], ids=lambda row: row["file"]
)
def test_perf_counts_every_sample_of_a_scrubbed_corpus_file(row, tmp_path):
    public = tmp_path / "public.data"
    perfmill("scrub", corpus(row["file"]), "-o", public, "--symfs", tmp_path, *HIDE_ALL)
    text = run(tool("perf"), "report", "--stats", "-i", public).stdout
    assert re.search(r"SAMPLE events: +(\d+)", text).group(1) == row["samples"]


def test_a_file_offset_that_is_an_address_is_hidden_too(tmp_path):
    start = 0x7F1234560000
    recording = synth.Recording()
    recording.mmap(start, 0x1000, "/data/perf_jit_app_cache")
    recording.sample(start + 8)
    public = tmp_path / "public.data"
    perfmill("scrub", recording.save(tmp_path / "in.data"), "-o", public, "--hide-aslr")
    assert struct.pack("<Q", start)[2:] not in public.read_bytes()
