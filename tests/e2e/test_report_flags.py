"""The flags of `report` that people's scripts use, against perf's tables and known answers."""

import json

import pytest
from support import synth
from support.reading import ours, record_hot_code, theirs
from support.tools import corpus, folded, perfmill

FLAT = ("--no-children", "-g", "none")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record_hot_code(tmp_path_factory.mktemp("flags"), "perf.data", "-g")


def words(table):
    """Without the empty columns of instructions per cycle, which perf 6.3 adds to some sorts."""
    lines = (line for line in table.splitlines() if line.strip() and line[0] != "#")
    return sorted([word for word in line.split() if word != "-"] for line in lines)


@pytest.mark.parametrize(
    "flags",
    [
        "--fields overhead,sample,period,symbol",
        "--fields sample,dso --sort dso",
        "--hierarchy --sort comm,dso,sym",
        "--symbol-filter lea",
        "-U",
        "-w 8,4,5,7",
        "--sort symbol_size",
        "--sort dso,dso_size",
        "--show-cpu-utilization",
    ],
)
def test_the_rows_are_perfs(recording, flags, tmp_path):
    arguments = ("-i", recording, *FLAT, *flags.split())
    expected = words(theirs("report", "--stdio", *arguments, home=tmp_path))
    assert expected and words(ours("report", *arguments)) == expected


def test_a_parent_takes_the_samples_of_what_it_calls(recording):
    flags = ("--parent", "direct", "--sort", "parent", "--fields", "sample,parent", *FLAT)
    counts = {name: int(count) for count, name in words(ours("report", recording, *flags))}
    stacks = folded(recording, "--weight", "samples")[0]
    under = sum(count for stack, count in stacks.items() if "direct" in stack)
    assert counts == {"direct": under, "[other]": sum(stacks.values()) - under}


def test_a_group_has_a_column_for_each_event():
    path = corpus("recorded/perf-6.1/leader-sampling.data")
    flags = ("-q", *FLAT, "--sort", "comm", "--fields", "period,comm")
    apart = json.loads(ours("report", path, *flags, "--json"))["events"]
    joined = words(ours("report", path, *flags, "--group"))
    sums = [sum(int(row[column]) for row in joined) for column in range(len(joined[0]) - 1)]
    assert [one for one in sums if one] == [event["period"] for event in apart]


def test_json_has_the_counts_and_an_ending_asks_for_it(tmp_path):
    (tmp_path / "stacks").write_text("app;main;parse 30\napp;main 10\n")
    perfmill("report", tmp_path / "stacks", "--sort", "symbol", "-o", tmp_path / "report.json")
    (event,) = json.loads((tmp_path / "report.json").read_text())["events"]
    rows = {row["symbol"]: (row["samples"], row["children_percent"]) for row in event["rows"]}
    assert (rows["main"], rows["parse"]) == ((10, 100), (30, 75))


def test_time_is_a_key(tmp_path):
    recording = synth.Recording()
    for ms in (0, 10, 20, 250):
        recording.sample(1, time=(2000 + ms) * 10**6)
    flags = ("--sort", "time", "--fields", "sample,time", "-q")
    table = ours("report", recording.save(tmp_path / "in"), *flags)
    assert words(table) == [["1", "2.200000"], ["3", "2.000000"]]
