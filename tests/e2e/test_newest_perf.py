"""What only the newest perf writes: waits in raw bytes, and deferred frames across an exec."""

import json

import pytest
from support import pprof, synth
from support.synth import Event, Recording
from support.tools import folded, perfmill, run, tool

APP, LIBRARY, KERNEL = 0x400000, 0x500000, 0xFFFFFFFF81000000
FAKE_TIME = 0xFFFFFFFF00000000
WAIT_FIELDS = synth.BASIC | synth.IDENTIFIER | synth.ID | synth.CPU | synth.RAW


def waits(order="<"):
    """The thread "side" waits 700 ms at once and 200 ms in all; the main thread 600 ms."""
    recording = Recording(Event("offcpu-time", WAIT_FIELDS, config=10, period=1), order=order)
    recording.comm("app", exec=True)
    recording.mmap(APP, 0x1000, "/absent/app")
    recording.mmap(LIBRARY, 0x1000, "/absent/lib")
    recording.fork(100, 100, tid=101)
    recording.comm("side", tid=101)
    recording.comm("bystander", pid=7)

    def raw(low_id, high_id, nanoseconds):
        chain = [synth.CONTEXT_USER, LIBRARY + 8, APP + 8]
        return recording.words([high_id << 32 | low_id, nanoseconds, len(chain), *chain, 0])

    # perf writes a long wait as it ends, in whatever task runs, and with its ids swapped.
    for ids, nanoseconds in (((101, 100), 700_000_000), ((100, 100), 600_000_000)):
        recording.sample(KERNEL, pid=7, misc=synth.KERNEL, raw=raw(*ids, nanoseconds))
    total = raw(100, 101, 200_000_000)
    recording.sample(LIBRARY + 8, tid=101, time=FAKE_TIME, period=200_000_000, raw=total)
    return recording


def time_by_thread(path, tmp_path):
    perfmill("convert", path, "-o", tmp_path / "out.pb.gz")
    totals = {}
    for sample in pprof.load(tmp_path / "out.pb.gz").samples:
        assert len(sample.locations) == 2
        thread = sample.labels["pid"], sample.labels["tid"]
        totals[thread] = totals.get(thread, 0) + sample.values[-1]
    return totals


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("copier", [None, "convert", "scrub"])
def test_a_wait_has_the_thread_stack_and_length_of_its_raw_bytes(tmp_path, order, copier):
    path = waits(order).save(tmp_path / "perf.data")
    if copier:
        perfmill(copier, path, "-o", tmp_path / "copy.data")
        path = tmp_path / "copy.data"
    assert time_by_thread(path, tmp_path) == {(100, 101): 900_000_000, (100, 100): 600_000_000}
    assert set(folded(path)[0]) == {(name, "[app]", "[lib]") for name in ("side", "app")}


def test_script_report_and_info_show_such_waits(tmp_path):
    path = waits().save(tmp_path / "perf.data")
    text = perfmill("script", path, "-F", "comm,pid,tid,period,ip,dso", "--tid", "101").stdout
    stack = ["500008", "(/absent/lib)", "400008", "(/absent/app)"]
    heads = (["side", "100/101", period] for period in ("700000000", "200000000"))
    assert text.split() == [word for head in heads for word in head + stack]
    rows = [line.split() for line in perfmill("report", path, "-s", "dso").stdout.splitlines()]
    assert ["100.00%", "0.00%", "app"] in rows and ["100.00%", "100.00%", "lib"] in rows
    (event,) = json.loads(perfmill("info", path, "--json").stdout)["events"]
    assert event["period_sum"] == 1_500_000_000


def test_perf_reads_the_stacks_of_scrubbed_waits(tmp_path):
    perfmill("scrub", waits().save(tmp_path / "perf.data"), "-o", tmp_path / "copy.data")
    text = run(tool("perf"), "script", "-F", "ip,dso", "-i", tmp_path / "copy.data").stdout
    assert text.count("/absent/lib") == text.count("/absent/app") == 3


def test_a_wait_that_is_cut_short_is_counted_as_damage(tmp_path):
    recording = waits()
    recording.sample(KERNEL, raw=recording.words([100 << 32 | 100, 5, 1 << 60]))
    stacks, said = folded(recording.save(tmp_path / "perf.data"))
    assert len(stacks) == 2 and "skipped 1 SAMPLE" in said


def test_frames_deferred_across_an_exec_are_the_new_programs(tmp_path):
    event = Event(sample_type=synth.BASIC | synth.CALLCHAIN, flags=synth.SAMPLE_ID_ALL | 1 << 38)
    recording = Recording(event)
    recording.kernel(KERNEL, 0x1000)
    recording.comm("old", exec=True)
    recording.mmap(APP, 0x1000, "/absent/old")
    chain = [synth.CONTEXT_KERNEL, KERNEL + 8, synth.CONTEXT_USER_DEFERRED, 1]
    recording.sample(KERNEL + 8, chain, misc=synth.KERNEL)
    recording.comm("new", exec=True)
    recording.sample(KERNEL + 8, chain, misc=synth.KERNEL)
    recording.mmap(APP, 0x1000, "/absent/loader")
    recording.side(synth.CALLCHAIN_DEFERRED, recording.words([1, 1, APP + 8]))
    path = recording.save(tmp_path / "perf.data")
    expected = {("new", "[loader]", "[kernel.kallsyms]"): 2}
    assert folded(path)[0] == folded(path, "--comm", "new")[0] == expected
