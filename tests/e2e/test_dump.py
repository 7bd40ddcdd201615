"""`dump` of recordings, against `perf report -D` and the files' own bytes."""

import re
from collections import Counter

import pytest
from support import synth
from support.tools import corpus, manifest, perfmill, run, tool

RECORD = re.compile(r"^(?:-?\d+ )*(\w+) \[(\w+)\]: PERF_RECORD_([A-Z_2]+)", re.M)
SMALL = [row for row in manifest() if int(row["samples"]) < 400 and "simpleperf" not in row["file"]]


@pytest.mark.parametrize("row", SMALL, ids=lambda row: row["file"])
def test_every_record_is_there(row):
    found = Counter(
        name for *_, name in RECORD.findall(perfmill("dump", corpus(row["file"])).stdout)
    )
    pairs = (pair.split("=") for pair in row["record_types"].split())
    assert found == {name: int(count) for name, count in pairs}


@pytest.mark.parametrize(
    "name",
    [
        "quipper/perf.data.branch-4.14",
        "quipper/perf.data.weight_struct",
        "quipper/perf.data.ctx_switch_namespaces-4.14",
        "recorded/perf-6.1/leader-sampling.data",
        "recorded/perf-6.1/dwarf.data",
    ],
)
def test_lines_are_perfs(name):
    kept = (
        r"^(?:0x\w+@|\.  \w{4}:|\.{3} (?:FP|bra|wei|user|ustack: size [1-9])|\.{4,} | \. | \.{3} id"
    )
    kept += r"|.*PERF_RECORD_(?:SAMPLE|MMAP|COMM|EXIT|SWITCH)).*"
    ours = perfmill("dump", "--show-stack-bytes", corpus(name)).stdout
    theirs = run(tool("perf"), "report", "-D", "-f", "-i", corpus(name)).stdout
    ours, theirs = (Counter(map(str.rstrip, re.findall(kept, t, re.M))) for t in (ours, theirs))
    assert len(theirs) > 100
    assert ours == theirs


def test_positions_are_true_inside_compressed_data_and_in_parts():
    path = corpus("recorded/perf-6.12/zstd.data")
    data, text = path.read_bytes(), perfmill("dump", path).stdout
    at = Counter(offset for offset, _, name in RECORD.findall(text) if name == "SAMPLE")
    assert {data[int(offset, 16)] for offset in at} == {synth.COMPRESSED}
    last = max(at, key=lambda offset: int(offset, 16))
    assert perfmill("dump", path, "--at", last).stdout.count("PERF_RECORD_SAMPLE") == at[last]
    folder = corpus("recorded/perf-6.12/threads.data")
    places = re.findall(r"^(\w+)@\S+/(\S+) .*event: 9$", perfmill("dump", folder).stdout, re.M)
    assert {(folder / part).read_bytes()[int(at, 0)] for at, part in places} == {synth.SAMPLE}
    one = perfmill("dump", folder, "--at", f"{places[-1][1]}:{places[-1][0]}").stdout
    assert one.count("PERF_RECORD_") == 1


def test_branch_types_peeking_and_private_bytes(tmp_path):
    fields = synth.BASIC | synth.BRANCH_STACK | synth.REGS_USER | synth.STACK_USER
    recording = synth.Recording(synth.Event(sample_type=fields, user_registers=1, stack_size=64))
    recording.raw(synth.FINISHED_INIT)
    recording.sample(1, branches=[(2, 3, 4 << 20 | 2)], registers=[0x5A5A5A], stack=b"SECRET!!" * 8)
    path = recording.save(tmp_path / "in.data")
    text = perfmill("dump", path).stdout
    assert perfmill("report", "-D", "-i", path).stdout == text
    assert ".....  0: 0000000000000002 -> 0000000000000003 0 cycles  P   0 CALL\n" in text
    assert "5a5a5a" in text and "SECRET" not in text and "53 45 43" not in text
    assert "SECRET" in perfmill("dump", path, "--show-stack-bytes").stdout
    assert not re.search("5a ?5a", perfmill("dump", path, "--no-unwind").stdout)
    perfmill("dump", path, "--reject-stack-data", status=1)
    offset = RECORD.findall(text)[1][0]
    assert RECORD.findall(perfmill("dump", path, "--at", offset).stdout) == RECORD.findall(text)[1:]
    perfmill("dump", path, "--at", 3, status=1)
    perfmill("dump", path, "--at", "here", status=2)


@pytest.mark.parametrize(
    "layout, fields, expected",
    [
        ("HHhh", (0, 2, -1, 5), "-1,5"),
        ("HHHI", (1, 1, 4, 0b1010), "1,3"),
        ("HHHIQQ", (1, 2, 8, 0, 1, 2), "0,65"),
        ("HBBHH", (2, 0, 0, 2, 7), "2-7"),
        ("HBBHH", (2, 1, 0, 3, 3), "-1,3"),
    ],
)
def test_each_form_of_a_cpu_map_is_spelled_out(tmp_path, layout, fields, expected):
    recording = synth.Recording()
    body = recording.pack(layout, *fields)
    recording.raw(74, body + bytes(-len(body) % 8))
    text = perfmill("dump", recording.save(tmp_path / "perf.data")).stdout
    assert f"PERF_RECORD_CPU_MAP: {expected}\n" in text
