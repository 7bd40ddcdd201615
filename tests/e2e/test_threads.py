"""Recordings of many batches, so that several threads take turns, against what was put in."""

import random
from collections import Counter

import pytest
from support import pprof, synth, tools
from support.synth import Event, Recording
from support.tools import perfmill

pytestmark = pytest.mark.threads

TEXT = 0x400000
SAMPLES = 30000
PHASE = 4000  # samples between two changes of mapping and of cgroup


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Its path, and the period that each (library, cgroup, addresses) sums to."""
    choose = random.Random(1)
    recording = Recording(Event(sample_type=synth.BASIC | synth.CALLCHAIN | synth.CGROUP))
    expected = Counter()
    for index in range(SAMPLES):
        phase = index // PHASE
        if index % PHASE == 0:
            recording.mmap(TEXT, 0x100000, f"/absent/lib{phase}")
            recording.side(
                synth.CGROUP_RECORD, recording.words([phase + 1]) + b"/group%d\0" % phase
            )
        # The depths straddle each size at which a length takes another byte.
        depth = 8000 if index % 10000 == 0 else choose.choice([1, 2, 3, 4, 5, 6] * 9 + [60, 130])
        spread = choose.choice([2, 30, 0xF0000]) if depth < 8000 else 0xF0000
        chain = [TEXT + 1 + choose.randrange(spread) for _ in range(depth)]
        period = choose.choice([1, 200, 1 << 40])
        recording.sample(chain[0], [synth.CONTEXT_USER, *chain], period=period, cgroup=phase + 1)
        addresses = (chain[0], *(address - 1 for address in chain[1:]))
        expected[f"/absent/lib{phase}", f"/group{phase}", addresses] += period
        if index % 500 == 0:
            recording.round()
    return recording.save(tmp_path_factory.mktemp("varied") / "perf.data"), expected


def test_every_stack_arrives_and_the_bytes_do_not_depend_on_threads(varied, tmp_path):
    path, expected = varied
    outputs = {jobs: tmp_path / f"{jobs}.pb.gz" for jobs in (1, 2, 7)}
    for jobs, output in outputs.items():
        perfmill("convert", path, "--labels", "cgroup", "-j", jobs, "-o", output)
    assert outputs[1].read_bytes() == outputs[2].read_bytes() == outputs[7].read_bytes()
    samples = pprof.load(outputs[7]).samples
    found = {
        (
            sample.locations[0].mapping.file,
            sample.labels["cgroup"],
            tuple(place.address for place in sample.locations),
        ): sample.values[1]
        for sample in samples
    }
    assert found == expected and len(samples) == len(expected) > 15000
    assert (
        f"of {SAMPLES} total"
        in pprof.go(
            "tool", "pprof", "-top", "-symbolize=none", "-sample_index=samples", outputs[7]
        ).stdout
    )


def test_text_keeps_the_order_of_the_records(varied):
    lines = perfmill("script", varied[0], "-G", "--ns", "-F", "time", "-j", 7).stdout.split()
    times = [float(line.rstrip(":")) for line in lines]
    assert len(set(times)) == SAMPLES and times == sorted(times)


def test_a_failure_on_any_thread_ends_the_run_with_one_line(varied):
    said = perfmill("script", varied[0], "-j", 7, "-o", "/dev/full", status=1).stderr
    assert said.count("No space left") == 1


@pytest.mark.parametrize("stored_as", ["perf", "digest"])
def test_events_that_share_a_name_are_chosen_by_their_number(tmp_path, stored_as):
    fields = synth.BASIC | synth.IDENTIFIER
    recording = Recording(Event("tick", fields, ids=(1,)), Event("tick", fields, ids=(2,)))
    recording.mmap(TEXT, 0x1000, "/absent/app")
    for event in (0, 0, 0, 1, 1):
        recording.sample(TEXT, event=event)
    stored = tmp_path / "stored"
    perfmill("convert", recording.save(tmp_path / "in"), "--to", stored_as, "-o", stored)
    for name, count in (("tick#1", 3), ("tick#2", 2)):
        stacks, said = tools.folded(stored, "--event", name)
        assert sum(stacks.values()) == count and "Left out" not in said
    assert "tick#2" in tools.folded(stored, "--event", "tick")[1]
    perfmill("convert", stored, "--event", "tick#3", "--to", "folded", "-o-", status=1)
