"""The unwind tables and line tables of jitdumps."""

import random
import struct
from collections import Counter
from pathlib import Path

import pytest
from support import pprof, stepper, synth
from support.tools import PROGRAMS, perfmill, run, tool
from support.unwinding import GAP, TRUNCATED, stacks_of

CODE = 0x7000_0000
RECORD = ("record", "-q", "-N", "--no-bpf-event", "-k", "1", "-e", "cpu-clock:u", "-F", "499")


def entry(identifier, body):
    body += bytes(-len(body) % 4)
    return struct.pack("<II", 4 + len(body), identifier) + body


def unwind_table(code_size, frame_size):
    """Of a function whose first 4 bytes make a frame of FRAME_SIZE, with no frame pointer."""
    shared = entry(0, b"\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01")
    start = -(-code_size // 8 * -8 + len(shared) + 8)
    rules = struct.pack("<iI", start, code_size) + bytes([0, 0x44, 0x0E, frame_size])
    table = shared + entry(len(shared) + 4, rules) + bytes(4)
    return struct.pack("<3Q", len(table) + 20, 20, 0) + table + bytes(20)


def line_table(start, *lines):
    entries = (struct.pack("<QII", start + at, line, 0) + file + b"\0" for at, line, file in lines)
    return struct.pack("<2Q", start, len(lines)) + b"".join(entries)


def load(name, start, size, index):
    ids = struct.pack("<2I4Q", synth.PID, synth.PID, start, start, size, index)
    return ids + name + b"\0" + bytes(size)


def jitdump():
    """inner() has both tables and is moved later; outer() has neither."""
    records = [
        (2, line_table(CODE, (0, 10, b"a.js"), (8, 11, b"\xff"), (16, 7, b"b.js"))),
        (4, unwind_table(36, 24)),
        (0, load(b"inner", CODE, 36, 1)),
        (0, load(b"outer", CODE + 64, 32, 2)),
        (1, struct.pack("<2I5Q", 1, 1, CODE + 128, CODE, CODE + 128, 36, 1)),
    ]
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, synth.PID, 0, 0)
    return header + b"".join(
        struct.pack("<IIQ", kind, 16 + len(body), 1) + body for kind, body in records
    )


def recording_of(folder, event):
    (folder / f"jit-{synth.PID}.dump").write_bytes(jitdump())
    recording = synth.Recording(event)
    recording.comm("jit")
    recording.mmap(CODE, 4096, "//anon")
    recording.mmap(0x1000, 0x1000, f"/nowhere/jit-{synth.PID}.dump")
    return recording


@pytest.fixture
def dumps(tmp_path):
    fields = synth.BASIC | synth.CALLCHAIN | synth.REGS_USER | synth.STACK_USER
    event = synth.Event(sample_type=fields, user_registers=stepper.X86_64.perf_mask, stack_size=64)
    recording = recording_of(tmp_path, event)
    for tid, (offset, pushed) in enumerate([(0, 0), (9, 2), (20, 2), (128 + 9, 2)], 1000):
        registers = [*[0] * 7, 0x5000, CODE + offset, *[0] * 8]
        stack = struct.pack(f"<{pushed + 1}Q", *[1] * pushed, CODE + 80)
        recording.sample(CODE + offset, tid=tid, registers=registers, stack=stack)
    return recording.save(tmp_path / "perf.data")


def test_frames_and_lines_come_from_the_tables_even_after_a_move(dumps, tmp_path):
    perfmill("convert", dumps, "--jit-dir", tmp_path, "-o", tmp_path / "out.pb.gz")
    samples = sorted(pprof.load(tmp_path / "out.pb.gz").samples, key=lambda one: one.labels["tid"])
    assert [sample.frames for sample in samples] == [["inner", "outer", TRUNCATED]] * 4
    lines = [sample.locations[0].lines[0] for sample in samples]
    expected = ["a.js:10", "a.js:11", "b.js:7", "a.js:11"]
    assert [f"{line.file}:{line.line}" for line in lines] == expected
    text = perfmill("script", "-i", dumps, "--jit-dir", tmp_path, "-F", "ip,sym,srcline").stdout
    assert [line.strip() for line in text.splitlines() if ".js:" in line] == expected


def test_a_chain_lacks_the_caller_of_a_function_whose_table_has_no_frame_pointer(tmp_path):
    recording = recording_of(tmp_path, synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.sample(CODE + 9, [synth.CONTEXT_USER, CODE + 9, CODE + 80])
    stacks, _ = stacks_of(recording.save(tmp_path / "perf.data"), "--jit-dir", tmp_path)
    assert [stack[-3:] for stack in stacks] == [("outer", GAP, "inner")]


def test_damaged_tables_lose_no_sample(dumps, tmp_path):
    chance = random.Random(4)
    for _ in range(20):
        damaged = bytearray(jitdump())
        for at in chance.sample(range(56, 260), 4):
            damaged[at] = chance.choice([0, 0xFF, chance.randrange(256)])
        (tmp_path / f"jit-{synth.PID}.dump").write_bytes(damaged)
        assert stacks_of(dumps, "--jit-dir", tmp_path)[0].total() == 4


@pytest.mark.parametrize(("mode", "file"), [("perf_jit", "jit-{}.dump"), ("perf", "perf-{}.map")])
def test_python_without_frame_pointers(mode, file, tmp_path):
    python = (tool("python3.13", conda="python313"), "-S", "-X", mode)
    path = tmp_path / "perf.data"
    record = (tool("perf"), *RECORD, "--call-graph", "dwarf,16384", "-o", path)
    pid = int(run(*record, *python, PROGRAMS / "unwind/nested.py").stdout)
    try:
        stacks, _ = stacks_of(path)
    finally:
        Path("/tmp", file.format(pid)).unlink()
    inside = Counter()
    for stack, count in stacks.items():
        names = [name.split(":")[2] for name in stack if name.startswith("py::")]
        if names[-1:] == ["inner"]:
            inside[(stack[0], *names)] += count
    assert inside["_start", "<module>", "outer", "inner"] > 0.95 * inside.total() > 20


def test_node_has_its_hot_lines(tmp_path):
    node = (tool("node"), "--perf-prof", "--no-turbo-inlining", PROGRAMS / "unwind/lines.js")
    run(tool("perf"), *RECORD, "-o", "perf.data", *node, cwd=tmp_path)
    perfmill("convert", tmp_path / "perf.data", "-o", tmp_path / "out.pb.gz")
    lines = Counter()
    for sample in pprof.load(tmp_path / "out.pb.gz").samples:
        for line in sample.locations[0].lines:
            if "hot" in line.name.replace("*", " ").split():
                lines[Path(line.file).name, line.line] += sample.values[0]
    in_loop = sum(lines["lines.js", line] for line in (4, 5, 6))
    assert in_loop > 0.9 * lines.total() > 20
