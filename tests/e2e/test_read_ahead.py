"""Threads read a file ahead from guessed places. A pipe, which is read in order, is the truth."""

import random
import struct

import pytest
from support import synth
from support.synth import Event, Recording
from support.tools import perfmill

pytestmark = pytest.mark.threads

TEXT = 0x400000
EVENT_UPDATE, UPDATE_NAME = 78, 2
FIELDS = ("--ns", "-F", "comm,pid,tid,time,event,period,ip,dso")


def crowded(order="<", has_rounds=True, decoys=True):
    """About 12 MB from three processes on four CPUs, with data that looks like records."""
    choose = random.Random(7)
    recording = Recording(Event(sample_type=synth.BASIC | synth.RAW), order=order)
    decoy = recording.pack("IHH", synth.SAMPLE, 0, 16) + bytes(8) if decoys else bytes(16)
    for number in range(60):
        start = recording.clock + 1
        for _ in range(4):
            for time in sorted(choose.choices(range(start, start + 300), k=25)):
                pid = choose.choice((100, 101, 356))
                if choose.random() < 0.02:
                    recording.comm(f"name{number}", pid, exec=choose.random() < 0.5, time=time)
                    recording.mmap(TEXT, 0x1000, f"/bin/{number}", pid=pid, time=time)
                raw = bytes(4) + decoy * choose.choice((0, 0, 3, 20, 600))
                recording.sample(TEXT + 8, pid=pid, time=time, raw=raw, period=time % 97 + 1)
        if has_rounds:
            recording.round()
    return recording


def assert_same_as_a_pipe(data, tmp_path, *flags):
    """Returns the messages. DATA is in the layout of a pipe, in which a file may be too."""
    path = tmp_path / "perf.data"
    path.write_bytes(data)
    assert len(data) > 8 << 20
    with open(path, "rb") as file:
        truth = perfmill("script", "-i", "-", *FIELDS, input=file.read(), text=False)
    assert truth.stdout.count(b"\n") > 3000
    for jobs in (1, 3, 64):
        result = perfmill("script", "-i", path, *FIELDS, f"-j{jobs}", *flags)
        assert result.stdout.splitlines() == truth.stdout.decode().splitlines()
    return result.stderr


@pytest.mark.parametrize("decoys", [False, True])
@pytest.mark.parametrize("order", ["<", ">"])
def test_the_order_is_that_of_a_pipe(order, decoys, tmp_path):
    assert_same_as_a_pipe(crowded(order, decoys=decoys).pipe_bytes(), tmp_path)


@pytest.mark.parametrize("limit", ["1", "6"])
def test_evicted_runs_come_back_in_order(limit, tmp_path):
    data = crowded(has_rounds=False, decoys=False).pipe_bytes()
    assert_same_as_a_pipe(data, tmp_path, "--sort-memory", limit)


def test_a_change_of_the_header_holds_from_its_place_on(tmp_path):
    recording = crowded(decoys=False)
    later = recording.records[4000:]
    del recording.records[4000:]
    recording.raw(EVENT_UPDATE, recording.words([UPDATE_NAME, 1]) + synth.padded("renamed"))
    recording.records += later
    path = recording.save(tmp_path / "perf.data")
    renamed = set()
    for jobs in (1, 3, 64):
        events = perfmill("script", path, "-F", "event", f"-j{jobs}").stdout.split()
        renamed.add(events.count("renamed:"))
    # The samples of the last two rounds before it were still waiting to be sorted.
    samples_after = sum(record[0] == synth.SAMPLE for record in later)
    assert len(renamed) == 1 and samples_after <= renamed.pop() <= samples_after + 200


def test_nothing_after_damage_is_used(tmp_path):
    recording = crowded(decoys=False)
    recording.records.insert(5000, struct.pack("<IHH", synth.SAMPLE, 0, 0))
    assert "a record's size is below 8" in assert_same_as_a_pipe(recording.pipe_bytes(), tmp_path)


def test_a_cut_is_noticed(tmp_path):
    data = crowded(decoys=False).pipe_bytes()[:-1001]
    assert "cut short" in assert_same_as_a_pipe(data, tmp_path)


def test_records_are_counted_once(tmp_path):
    recording = crowded()
    expected = sum(record[0] == synth.SAMPLE for record in recording.records)
    text = perfmill("report", "--stats", recording.save(tmp_path / "perf.data"), "-j3").stdout
    assert f"SAMPLE events: {expected:10}" in text
    assert f" {expected} in {len(recording.records)} records" in perfmill(
        "info", tmp_path / "perf.data", "-j3"
    ).stdout.replace(",", "")
