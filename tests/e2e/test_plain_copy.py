"""`convert --to perf`: perf 6.1 must read the copy of anything, with the right counts."""

import json
import re

import pytest
from support import synth
from support.reading import file_offsets
from support.tools import corpus, folded, manifest, perfmill, run, tool


def perf_samples(path):
    text = run(tool("perf"), "report", "--stats", "-f", "-i", path).stdout
    found = re.search(r"^ +SAMPLE events: +(\d+) +\(", text, re.M)
    return int(found.group(1)) if found else 0


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["file"])
def test_perf_and_perfmill_count_the_copy_as_the_manifest_does(row, tmp_path):
    copy = tmp_path / "copy.data"
    perfmill("convert", corpus(row["file"]), "-o", copy)
    assert copy.stat().st_mode & 0o777 == 0o600
    info = json.loads(perfmill("info", "--json", copy, "--symfs", tmp_path).stdout)
    assert (info["samples"], info["period_sum"]) == (int(row["samples"]), int(row["period_sum"]))
    assert not {"COMPRESSED", "COMPRESSED2", "ATTR", "FEATURE"} & set(info["record_types"])
    assert perf_samples(copy) == int(row["samples"])


def test_an_unpadded_record_of_old_perf_is_padded_as_perf_7_demands(tmp_path):
    recording = synth.Recording()
    cpu_map = recording.pack("HHHH", 0, 2, 0, 1) + bytes(4)
    recording.raw(74, cpu_map)
    recording.sample(0x1100)
    perfmill("convert", recording.save(tmp_path / "in.data"), "-o", tmp_path / "copy.data")
    padded = recording.pack("IHH", 74, 0, 24) + cpu_map + bytes(4)
    assert padded in (tmp_path / "copy.data").read_bytes()
    assert perf_samples(tmp_path / "copy.data") == 1


def test_the_repaired_build_id_table_is_whole(tmp_path):
    source = corpus("recorded/perf-6.12/buildid-size-bug.data")
    perfmill("convert", source, "-o", tmp_path / "copy.data")
    listed = run(tool("perf"), "buildid-list", "-i", tmp_path / "copy.data").stdout
    expected = json.loads(perfmill("info", "--json", source).stdout)["build_ids"]
    assert len(expected) > 1
    assert all(entry["build_id"] in listed for entry in expected)


def test_hardware_trace_decodes_from_the_copy_as_from_the_original(tmp_path):
    source = corpus("quipper/perf.data.intel_pt-4.14")
    perfmill("convert", source, "-o", tmp_path / "copy.data")
    before, after = (
        run(tool("perf"), "script", "-f", "--itrace=e", "-F", "time", "-i", path).stdout
        for path in (source, tmp_path / "copy.data")
    )
    assert "instruction trace error" in before
    assert sorted(after.splitlines()) == sorted(before.splitlines())


def test_a_copy_goes_down_a_pipe():
    source = corpus("recorded/perf-6.12/killed-zstd.data")
    piped = perfmill("convert", source, "--to", "perf", "-o", "-", text=False).stdout
    lines = run(tool("perf"), "script", "-G", "-i", "-", input=piped, text=False).stdout
    assert len(lines.splitlines()) == 801


def test_filters_apply_and_deferred_chains_are_joined(tmp_path):
    flags = synth.SAMPLE_ID_ALL | 3 << 38
    recording = synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN, flags=flags))
    recording.mmap(0x1000, 0x1000, "/no/app")
    recording.sample(0x1100, [synth.CONTEXT_USER_DEFERRED, 7])
    recording.sample(0x1100, [synth.CONTEXT_USER, 0x1100], pid=5)
    recording.side(synth.CALLCHAIN_DEFERRED, recording.words([7, 2, 0x1100, 0x1200]))
    source, copy = recording.save(tmp_path / "in.data"), tmp_path / "copy.data"
    perfmill("convert", source, "-o", copy)
    assert perf_samples(copy) == 2
    assert folded(copy)[0] == folded(source)[0]
    perfmill("convert", source, "--pid", synth.PID, "-o", copy)
    assert file_offsets(run(tool("perf"), "script", "-F", "ip", "-i", copy).stdout) == [
        0x100,
        0x200,
    ]
    assert (
        "pass the filters" in perfmill("convert", source, "--pid", 9, "-o", copy, status=1).stderr
    )
    assert "one input" in perfmill("convert", source, source, "-o", copy, status=2).stderr
    assert perf_samples(copy) == 1


def test_no_unwind_leaves_the_dumps_out(tmp_path):
    source, copy = corpus("recorded/perf-6.1/dwarf.data"), tmp_path / "copy.data"
    perfmill("convert", source, "--no-unwind", "-o", copy)
    perfmill("convert", copy, "--reject-stack-data", "-o", tmp_path / "again.data")
    assert perf_samples(copy) == 78


def test_a_cut_unordered_file_gets_true_round_markers(tmp_path):
    recording = synth.Recording()
    for time in range(50_000, 0, -1):
        recording.sample(0x1100, time=time * 1000)
    whole = recording.file_bytes()
    source, copy = tmp_path / "cut.data", tmp_path / "copy.data"
    source.write_bytes(whole[: whole.index(recording.records[-1]) + 9])
    assert "cut" in perfmill("convert", source, "-o", copy).stderr
    info = json.loads(perfmill("info", "--json", copy).stdout)
    assert info["record_types"]["FINISHED_ROUND"] >= 3
    result = run(tool("perf"), "script", "-F", "time", "-i", copy)
    assert result.stdout.split() == [f"0.{time:06}:" for time in range(2, 50_001)]
    assert "out of order" not in result.stderr
