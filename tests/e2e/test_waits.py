"""Time off the CPU, against what a program measures of itself and against known switches."""

import json
import re
import time

import pytest
from support import pprof
from support.browser import Chromium
from support.flame_page import table
from support.recorder import count_by, ordinary_user, record, started, status_of, wait_until
from support.tools import corpus, folded, need_root, perf_record, perfmill, run
from support.waiting import MS, build_waits, switching_thread, time_in, truth_in

WAITS = ("take_lock", "nap", "await_input")
THREADS = ("contender", "reader")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_waits(tmp_path_factory.mktemp("waits"))


@pytest.fixture(scope="module")
def service(program):
    need_root("to take the stacks of waits")
    recording = program.with_name("service.data")
    return recording, truth_in(record(recording, "--wall", program, "service").stdout)


def assert_true_to(truth, found, names=WAITS):
    assert {name: found(name) for name in names} == pytest.approx(
        {name: truth[name] for name in names}, rel=0.05
    )


def test_pprof_shows_each_wait_by_default(service, tmp_path):
    recording, truth = service
    perfmill("convert", recording, "-o", tmp_path / "wall.pb.gz")
    flags = ("-top", "-unit=ns", "-nodefraction=0", "-symbolize=none")
    top = pprof.go("tool", "pprof", *flags, tmp_path / "wall.pb.gz").stdout
    assert "Type: wall" in top
    assert_true_to(truth, lambda name: int(re.search(rf"(\d+)ns +\S+ +{name}\b", top)[1]))


def test_report_leads_with_wall_time(service):
    recording, truth = service
    wall = json.loads(perfmill("report", recording, "--json", "-s", "symbol").stdout)["events"][0]
    assert wall["event"] == "wall"
    assert_true_to(truth, {row["symbol"]: row["children_period"] for row in wall["rows"]}.get)


def test_the_page_opens_on_wall_time(service, tmp_path):
    recording, truth = service
    perfmill("convert", recording, "-o", tmp_path / "wall.html")
    browser = Chromium(tmp_path / "chromium")
    try:
        browser.open(tmp_path / "wall.html")
        rows = table(browser)
        assert browser.text("#summary").endswith("of wall")
    finally:
        browser.close()
    totals = {row[4]: row[2].split() for row in rows}
    assert_true_to(
        truth, lambda name: float(totals[name][0]) * {"s": 1e9, "ms": 1e6}[totals[name][1]]
    )


def test_wall_time_is_a_life_and_off_cpu_its_waits(service):
    recording, truth = service
    wall, off_cpu = (folded(recording, "--event", event)[0] for event in ("wall", "off-cpu"))
    assert_true_to(truth, lambda name: time_in(wall, name), THREADS)
    assert off_cpu == {s: ns for s, ns in wall.items() if s[-1] in ("[blocked]", "[preempted]")}


def test_a_digest_keeps_the_waits(service, tmp_path):
    perfmill("convert", service[0], "-o", tmp_path / "wall.pmd")
    for event in ((), ("--event", "off-cpu")):
        assert folded(tmp_path / "wall.pmd", *event)[0] == folded(service[0], *event)[0]


def test_a_scrubbed_copy_keeps_the_waits_and_how_long_threads_lived(program, tmp_path):
    need_root("to take the stacks of waits")
    script = f"sleep 0.3; {program} service; sleep 0.3"
    truth = truth_in(record(tmp_path / "in.data", "--wall", "sh", "-c", script).stdout)
    perfmill("scrub", tmp_path / "in.data", "-o", tmp_path / "public.data")
    whole, scrubbed = (folded(tmp_path / name)[0] for name in ("in.data", "public.data"))
    assert_true_to(truth, lambda name: time_in(scrubbed, name), WAITS + THREADS)
    assert sum(scrubbed.values()) == pytest.approx(sum(whole.values()), rel=0.02)
    assert count_by(tmp_path / "public.data", "comm") == count_by(tmp_path / "in.data", "comm")


def test_a_wait_is_neither_kernel_nor_user_time(tmp_path):
    recording = switching_thread(("run", 10), ("block", 80), ("run", 10)).save(tmp_path / "in")
    perfmill("convert", recording, "--event", "wall", "-o", tmp_path / "wall.pmd")
    flags = ("--event", "wall", "--sort", "comm", "--show-cpu-utilization", "--json")
    for source in (recording, tmp_path / "wall.pmd"):
        row = json.loads(perfmill("report", source, *flags).stdout)["events"][0]["rows"][0]
        assert (row["sys_percent"], row["us_percent"]) == pytest.approx((0, 20), abs=1)


def test_annotate_shows_only_code_that_ran(service):
    functions = json.loads(perfmill("annotate", service[0], "--json").stdout)["functions"]
    assert functions[0]["name"] == "compute"
    assert "are waits" in perfmill("annotate", service[0], "--event", "off-cpu", status=1).stderr


@pytest.mark.threads
def test_the_number_of_threads_changes_no_byte(service, tmp_path):
    for ending in ("html", "json.gz", "otlp", "callgrind"):
        outputs = [tmp_path / f"{jobs}.{ending}" for jobs in (1, 8)]
        for jobs, output in zip((1, 8), outputs):
            perfmill("convert", service[0], "-j", jobs, "-o", output)
        assert outputs[0].read_bytes() == outputs[1].read_bytes()


def test_perfs_own_recording_of_switches(program, tmp_path):
    flags = ("--switch-events", "--call-graph", "dwarf", "-m", "16M")
    with open(tmp_path / "truth", "w") as printed:
        command = (tmp_path / "perf.data", program, "service")
        recording = perf_record(
            *command, flags=flags, event="cpu-clock,sched:sched_switch", stdout=printed
        )
    stacks = folded(recording, "--event", "wall")[0]
    truth = truth_in((tmp_path / "truth").read_text())
    assert_true_to(truth, lambda name: time_in(stacks, name), WAITS + THREADS)


def test_rapid_switches_are_sampled_without_bias(program, tmp_path):
    need_root("to take the stacks of waits")
    recording = tmp_path / "rapid.data"
    record(recording, "--wall", program, "rapid")
    # On a busy machine a few long waits hold most of the time, so it is their number that tells.
    stacks = folded(recording, "--event", "off-cpu", "--weight", "samples")[0]
    first, second = (time_in(stacks, name) for name in ("await_first", "await_second"))
    assert first / (first + second) == pytest.approx(1 / 4, abs=0.03)


def test_a_thread_that_sleeps_throughout_is_seen_where_it_waits(program, tmp_path):
    need_root("to take the stacks of waits")
    with started(program, "idle") as idle:
        wait_until(lambda: status_of(idle.pid)["Name"] == "waits")
        wait_until(lambda: status_of(idle.pid)["State"].startswith("S"))
        began = time.monotonic_ns()
        record(tmp_path / "idle.data", "--wall", "-p", idle.pid, "sleep", "0.5")
        took = time.monotonic_ns() - began
    stacks = folded(tmp_path / "idle.data")[0]
    assert 475 * MS <= time_in(stacks, "await_input") == time_in(stacks, "[blocked]") <= took


def test_an_ordinary_user_gets_each_threads_waiting_time_and_the_remedy(program):
    with ordinary_user(program) as (switch, folder):
        command = (folder / "perfmill", "record", "--wall", "-o", "w.data", "./waits", "service")
        result = run(*switch, *command, cwd=folder, env={"HOME": folder})
        stacks = folded(folder / "w.data")[0]
    assert "perf_event_paranoid" in result.stderr
    assert_true_to(truth_in(result.stdout), lambda name: time_in(stacks, name), THREADS)
    assert time_in(stacks, "[blocked]") > 0.7 * sum(stacks.values())


def test_blocked_is_told_from_preempted_and_an_open_wait_counts(tmp_path):
    steps = (("run", 10), ("block", 300), ("run", 20), ("preempt", 40), ("run", 5), ("block", 700))
    stacks, said = folded(switching_thread(*steps).save(tmp_path / "in"), "--event", "wall")
    ours = {stack: ns for stack, ns in stacks.items() if stack[0] == "app"}
    assert (time_in(ours, "[blocked]"), time_in(ours, "[preempted]")) == (1000 * MS, 40 * MS)
    assert sum(ours.values()) == 1075 * MS
    assert "--wall" in said


def test_simpleperfs_waits_have_their_stacks():
    path = corpus("simpleperf/perf_with_trace_offcpu_v2.data")
    flags = ("-F", "tid,time,event", "--ns", "--show-switch-events")
    left, waited = {}, 0
    lines = perfmill("script", path, *flags).stdout.splitlines()
    for tid, stamp, what, *more in map(str.split, lines):
        now = int(re.sub(r"\D", "", stamp))
        if what == "sched:sched_switch:":
            left[tid] = now
        elif more[:1] == ["IN"]:
            waited += now - left.pop(tid, now)
    waited += sum(now - since for since in left.values())
    stacks = folded(path, "--event", "off-cpu")[0]
    # Threads that slept when the recording began have left no stack.
    with_stacks = sum(ns for stack, ns in stacks.items() if len(stack) > 2)
    assert with_stacks == pytest.approx(waited, rel=0.05)


def test_waits_cannot_come_from_a_recording_without_switches(tmp_path):
    plain = corpus("recorded/perf-6.1/dwarf.data")
    said = perfmill("convert", plain, "--event", "wall", "-o", tmp_path / "x.html", status=1).stderr
    assert "--wall" in said
