"""Which events of a recording a context-sensitive profile is made from."""

import pytest
from support import synth
from support.layout import refusal, traced_builds
from support.tools import perfmill
from support.traces import branch_event, build_id

FIELDS = synth.CALLCHAIN | synth.IDENTIFIER
USER_CALLS = 1 << 0 | 1 << 4


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    flags = ("-fpseudo-probe-for-profiling", "-fno-omit-frame-pointer")
    return traced_builds(tmp_path_factory)("clang-19", *flags)[0]


def arguments(steps, folder, *others):
    """For `convert`: cycles has the whole run, and each other event a third of it."""
    recording = synth.Recording(branch_event("cycles:u", FIELDS), *others)
    for start, size, path, offset in steps.mappings:
        recording.mmap(start, size, path, offset, build_id=build_id(path))
    for index, (stack, chain) in enumerate(steps.stacks()):
        for event in range(1 if index % 3 else len(recording.events)):
            recording.sample(chain[0], [synth.CONTEXT_USER, *chain], branches=stack, event=event)
    path = recording.save(folder / "perf.data")
    return path, "--binary", steps.binary, "--context", "--to", "llvm-text", "-o", "-"


def test_unlike_events_are_not_added_up(steps, tmp_path):
    alone = perfmill("convert", *arguments(steps, tmp_path)).stdout
    both = arguments(steps, tmp_path, branch_event("branch-misses:u", FIELDS, ids=(2,)))
    assert "choose it with --event" in refusal(*both)
    assert perfmill("convert", *both, "--event", "cycles").stdout == alone


def test_stacks_of_only_some_branches_give_no_ranges(steps, tmp_path):
    alone = perfmill("convert", *arguments(steps, tmp_path)).stdout
    calls = branch_event("cycles:upp", FIELDS, ids=(2,), branch_sample_type=USER_CALLS)
    assert perfmill("convert", *arguments(steps, tmp_path, calls)).stdout == alone
