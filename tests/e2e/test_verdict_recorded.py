"""The facts that the recorder stores about look-ahead, and the shares of time in its samples."""

import os
import re

import pytest
from support import pprof
from support.recorder import LOOK_AHEAD, build, info, record, script, started, wait_until, x86_only
from support.tools import BUILD, folded, perfmill, run, tool

pytestmark = x86_only

OFTEN = (*LOOK_AHEAD, "-F", 1000)
REFUSING = "read_selector_limit"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("verdict"), "skews.c", "-Wl,--emit-relocs")


@pytest.mark.parametrize("form", ["file", "pipe", "zstd", "series"])
def test_a_place_that_no_burst_gets_past_is_named(program, tmp_path, form):
    path, command = tmp_path / "perf.data", (*OFTEN, program, "refused", 300)
    if form == "pipe":
        with path.open("wb") as file:
            record("-", *command, stdout=file)
    elif form == "series":
        series = ("--every", "60s", "--duration", "60s", "--bursts", 1)
        perfmill("record", *series, "--output-dir", tmp_path, *command)
        (path,) = tmp_path.glob("*.pmd")
    else:
        said = record(path, *(["-z"] if form == "zstd" else []), *command).stderr
        assert "a compiler profile will be skewed" in said
    bursts = info(path)["bursts"]
    assert bursts["places"][0]["function"] == REFUSING and bursts["lost_share"] > 0.3
    assert bursts["by_agent"] == bursts["independent"] == sum(bursts["ends"].values())
    said = perfmill("convert", path, "--binary", program, "-o", tmp_path / "out.gcov").stderr
    assert f"in {REFUSING} (skews)" in said and "enough" not in said


def test_a_killed_recorder_leaves_its_facts(program, tmp_path):
    path = tmp_path / "perf.data"
    command = (BUILD / "perfmill", "record", "-o", path, *OFTEN, program, "refused", 1500)
    with started(*command) as recorder:
        wait_until(lambda: path.exists() and path.stat().st_size > 200_000)
        recorder.kill()
    survey = info(path)
    assert not survey["finished"] and REFUSING in survey["bursts"]["skew"]


def test_the_samples_account_for_the_time_of_children(program, tmp_path):
    record(tmp_path / "perf.data", *OFTEN, "sh", "-c", f"{program} count 300; " * 2 + "true")
    bursts = info(tmp_path / "perf.data")["bursts"]
    assert 0.55e9 < bursts["user_ns"] < 0.8e9
    assert 0.7 < bursts["sampled_ns"] / bursts["user_ns"] < 1.4


@pytest.mark.parametrize("command", ["python", "system calls"])
def test_ordinary_programs_raise_no_alarm(tmp_path, command):
    words = ("/usr/bin/python3", "-c", "sorted(str(n) for n in range(10**6))")
    if command == "system calls":
        words = ("dd", "if=/dev/zero", f"of={os.devnull}", "bs=1", "count=1500000")
    assert "warning" not in record(tmp_path / "perf.data", *LOOK_AHEAD, *words).stderr
    assert info(tmp_path / "perf.data")["bursts"]["skew"] is None


@pytest.mark.parametrize("flags", [(), ("-g",), ("--burst", 4), ("-g", "--burst", 4)], ids=str)
def test_slow_straight_code_keeps_its_time(program, tmp_path, flags):
    path = tmp_path / "perf.data"
    record(path, *OFTEN, *flags, program, "divide", 300)
    stacks = folded(path)[0]
    slow = ("step", "call_divide", "divide") if "-g" in flags else ("divide",)
    in_slow = sum(weight for stack, weight in stacks.items() if stack[-len(slow) :] == slow)
    assert in_slow > 0.85 * sum(stacks.values())
    perfmill("convert", path, "-o", tmp_path / "out.pb.gz")
    total_ns = sum(sample.values[-1] for sample in pprof.load(tmp_path / "out.pb.gz").samples)
    assert 0.15e9 < total_ns < 0.5e9
    report = perfmill("report", path, "--no-branch-stack", "--no-children", "-g", "none").stdout
    assert float(re.search(r"([\d.]+)%.* divide$", report, re.M)[1]) > 85
    timed = [words for words in script(path, "period", "-G") if words != ["1"]]
    assert len(timed) == info(path)["bursts"]["independent"]


@pytest.mark.parametrize("flags", [(), ("-g",)], ids=str)
def test_other_tools_pass_over_the_facts_and_empty_stacks(program, tmp_path, flags):
    path = tmp_path / "perf.data"
    record(path, *OFTEN, *flags, program, "fill", 300)
    survey = info(path)
    assert 0 < survey["samples_with_branches"] < survey["samples"]
    assert len(script(path, "period", "-G")) == survey["samples"]
    assert flags or len(script(path, "ip,brstack")[0]) > 1
    profgen = (tool("llvm-profgen-19"), "--binary", program, "--perfdata", path, "--format=text")
    run(*profgen, "--output", tmp_path / "out.txt")
    assert re.search(r"^(\[.*)?count\]?:[1-9]", (tmp_path / "out.txt").read_text(), re.M)
    run(tool("perf2bolt-22"), program, "-p", path, "-o", tmp_path / "out.fdata")
    assert "count" in (tmp_path / "out.fdata").read_text()
