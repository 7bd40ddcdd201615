"""Firefox, OTLP and callgrind files as their own tools read them, and ranges of time."""

import gzip
import json
import re
import tempfile
from collections import Counter

import pytest
from support import synth
from support.isolation import without_network
from support.recorder import record
from support.tools import ROOT, corpus, folded, need_root, perf_record, perfmill, run, tool
from support.waiting import MS, START, build_waits, switching_thread, time_in

# On a busy machine, `load` gives up on a daemon that still comes up.
SESSION = """trap '"$0" stop >&2' EXIT
    "$0" load "$1" --symbol-server http://127.0.0.1:9 >&2 ||
        for _ in $(seq 300); do "$0" status >&2 && break; sleep 0.1; done
    "$0" thread select "$2" >&2 && "$0" thread "$3" --json"""


def ask_firefox(path, thread, question):
    command = ("bash", "-c", SESSION, tool("profiler-cli", "profiler-cli"), path)
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        env = {"PROFILER_CLI_SESSION_DIR": short}
        return json.loads(run(*without_network(*command, thread, question), env=env).stdout)


def threads_of(path):
    return json.loads(gzip.decompress(path.read_bytes()))["threads"]


def self_and_total(stacks):
    own, total = Counter(), Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack[1:], count))
    return own, total


@pytest.fixture
def unwound():
    """Recursion and inlined code, in several threads."""
    return corpus("recorded/perf-6.1/dwarf.data"), "--symfs", corpus("recorded/symfs")


def test_the_firefox_profiler_gives_our_counts(unwound, tmp_path):
    output = tmp_path / "profile.json.gz"
    perfmill("convert", *unwound, "-o", output)
    threads = threads_of(output)
    everyone = ",".join(f"t-{index}" for index in range(len(threads)))
    functions = ask_firefox(output, everyone, "functions")["functions"]
    own, total = self_and_total(folded(*unwound)[0])
    found = Counter()
    for function in functions:
        found[function["name"]] += function["selfSamples"]
    assert +found == own
    totals = {function["name"]: function["totalSamples"] for function in functions}
    assert all(totals[name] == total[name] > 0 for name in ("recurse", "one_round", "mix"))
    assert any(any(thread["frameTable"]["inlineDepth"]) for thread in threads)
    assert any(any(thread["frameTable"]["line"]) for thread in threads)


def test_waits_are_markers_and_running_is_cpu_use(tmp_path):
    steps = (("run", 10), ("block", 300), ("run", 20), ("preempt", 40), ("run", 5))
    output = tmp_path / "profile.json.gz"
    perfmill("convert", switching_thread(*steps).save(tmp_path / "in"), "-o", output)
    markers = ask_firefox(output, "t-0", "markers")["byType"]
    lengths = {one["markerName"]: one["durationStats"]["max"] for one in markers}
    assert lengths == pytest.approx({"Blocked": 300, "Preempted": 40})
    assert sum(threads_of(output)[0]["samples"]["threadCPUDelta"]) == pytest.approx(35000, abs=1000)


def test_tracepoints_are_markers(tmp_path):
    command = (build_waits(tmp_path), "service")
    events = "cpu-clock,syscalls:sys_enter_clock_nanosleep"
    recording = perf_record(tmp_path / "perf.data", *command, event=events)
    perfmill("convert", recording, "-o", output := tmp_path / "profile.json.gz")
    (marker,) = ask_firefox(output, "t-0", "markers")["byType"]
    assert (marker["markerName"], marker["count"]) == ("syscalls:sys_enter_clock_nanosleep", 255)


def annotated_costs(path, *flags):
    result = run(tool("callgrind_annotate"), "--threshold=100", "--auto=no", *flags, path)
    assert result.stderr == ""
    costs = Counter()
    for cost, name in re.findall(r"^ *([\d,]+) \(.*?%\)  .*?:(\S+) \[", result.stdout, re.M):
        costs[name] += int(cost.replace(",", ""))
    return costs


def test_callgrind_annotate_gives_our_counts(unwound, tmp_path):
    perfmill("convert", *unwound, "-o", output := tmp_path / "out.callgrind")
    own, total = self_and_total(folded(*unwound)[0])
    assert annotated_costs(output) == own
    inclusive = annotated_costs(output, "--inclusive=yes")
    assert all(inclusive[name] == total[name] > 0 for name in ("recurse", "one_round", "mix"))


def read_otlp(path):
    return json.loads(run(tool("python", "otlp"), ROOT / "tests/drivers/read_otlp.py", path).stdout)


def stacks_of(samples):
    stacks = Counter()
    for sample in samples:
        stack = (sample["attributes"]["thread.name"], *sample["frames"][::-1])
        stacks[stack] += sample["value"]
    return stacks


def test_otlp_decodes_with_the_official_schema(unwound, tmp_path):
    perfmill("convert", *unwound, "--service-name", "shop", "-o", tmp_path / "out.otlp")
    request = read_otlp(tmp_path / "out.otlp")
    assert request["service"] == "shop"
    assert stacks_of(request["cpu"]) == folded(*unwound, "--weight", "period")[0]


def test_otlp_has_a_profile_for_each_event(tmp_path):
    need_root("to take the stacks of waits")
    record(recording := tmp_path / "perf.data", "--wall", build_waits(tmp_path), "service")
    perfmill("convert", recording, "-o", tmp_path / "out.otlp")
    request = read_otlp(tmp_path / "out.otlp")
    for event in ("wall", "off-cpu"):
        expected = time_in(folded(recording, "--event", event)[0], "take_lock")
        assert time_in(stacks_of(request[event]), "take_lock") == expected > 0


@pytest.fixture
def ten_seconds(tmp_path):
    """A sample each 10 ms, in a library that is named after its second."""
    recording = synth.Recording()
    recording.comm("app")
    for second in range(10):
        recording.mmap(second + 1 << 20, 4096, f"/absent/{second}")
    for step in range(1001):
        recording.sample(min(step // 100, 9) + 1 << 20, time=START + step * 10 * MS)
    return recording.save(tmp_path / "in.data")


@pytest.mark.parametrize("span", ["4,4.995", "+2,+2.995", "20%-30%", "10%/3"])
def test_a_time_is_on_the_clock_or_from_the_start_or_a_share(ten_seconds, span):
    assert folded(ten_seconds, "--time", span)[0] == {("app", "[2]"): 100}


@pytest.mark.parametrize("span", ["30%-20%", "10%/11", "0%-101%", "+2,+1", "+x,", "10%/1,10%/3"])
def test_a_time_that_makes_no_sense_is_refused(ten_seconds, span):
    assert "--time" in perfmill("report", ten_seconds, "--time", span, status=2).stderr


def test_a_wait_counts_only_for_its_part_of_the_time(tmp_path):
    recording = switching_thread(("run", 10), ("block", 900), ("run", 10)).save(tmp_path / "in")
    stacks = folded(recording, "--event", "wall", "--time", "2.2,2.5")[0]
    assert time_in(stacks, "[blocked]") == pytest.approx(300 * MS, abs=1)
