"""The samples that a trace gives by default are in proportion, and their callers are true."""

import gzip
import json
from collections import Counter

import pytest
from support import encoders, executions, synth, traced, traces
from support.encoders import DISABLE, ENABLE, Pt, PtStyle
from support.tools import folded, perfmill, run, tool
from support.traced import START_NS, Program, one_thread

EVERY_INSTRUCTION = ("--no-inline", "--itrace=i1ig1024")


@pytest.fixture
def detours():
    return traced.program("traces/detours.c")


def stacks_of(stacks, leaf):
    return {stack[1:] for stack in stacks if stack[-1] == leaf}


def test_the_default_period_keeps_step_with_no_loop(tmp_path):
    cycle = traced.program("traces/cycle.c", flags=("-nostdlib",))
    style = PtStyle(has_clock=False)
    data = Pt(cycle.code, style).run(cycle.steps).data
    # Padding makes the default period 2, 3, 5 and 30, each of which divides the loop.
    for size in (15_000, 25_000, 45_000, 295_000):
        path = one_thread(cycle, style, data.ljust(size, b"\0")).save(tmp_path / "perf.data")
        lines = perfmill("script", path, "--itrace=i1i", "-F", "ip").stdout.split()
        assert len(lines) == 30 * 20_000 + 4
        report = perfmill("report", path, "--json", "--no-children", "--sort", "symoff").stdout
        (event,) = json.loads(report)["events"]
        in_loop = [row["period"] for row in event["rows"] if row["samples"] > 1]
        assert in_loop == pytest.approx([20_000] * 30, rel=0.15)
        assert event["period"] == pytest.approx(len(lines), abs=30)


def test_a_switch_of_stacks_makes_up_no_callers(detours, tmp_path):
    stacks = folded(one_thread(detours).save(tmp_path / "perf.data"), *EVERY_INSTRUCTION)[0]
    assert stacks_of(stacks, "own_in_coroutine") == {
        ("[truncated]", "own_coroutine", "own_in_coroutine")
    }
    assert stacks_of(stacks, "own_after_switch") == {
        ("[truncated]", "own_switcher", "own_after_switch")
    }


def test_a_jump_in_a_stripped_program_leaves_no_frames_behind(detours, tmp_path):
    stripped = tmp_path / "detours"
    run(tool("strip"), "-o", stripped, detours.path)
    path = one_thread(Program(stripped, detours.code, detours.threads)).save(tmp_path / "perf.data")
    symbols = traces.symbols(detours.path)
    functions = ("main", "own_catcher", "own_after_jump")
    names = [f"[detours+{symbols[name][0]:#x}]" for name in functions]
    stacks = folded(path, *EVERY_INSTRUCTION)[0]
    assert {stack[-3:] for stack in stacks_of(stacks, names[-1])} == {tuple(names)}


class Filtered(Pt):
    """As with `perf record --filter`, only the functions main() and own_*() are traced."""

    def __init__(self, program):
        super().__init__(program.code, PtStyle(compresses_returns=False), START_NS)
        symbols = traces.symbols(program.path).items()
        ranges = (place for name, place in symbols if name.startswith("own_") or name == "main")
        self.own = {start + offset for start, size in ranges for offset in range(size)}

    def run(self, steps):
        self.psb(None)
        for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
            if step not in self.own:
                continue
            if before not in self.own:
                self.packet(ENABLE, step)
            if after not in self.own:
                self.packet(DISABLE, after)
            elif self.code[step].kind:
                self.branch(step, after)
        return self


def test_a_jump_through_untraced_code_leaves_no_frames_behind(detours, tmp_path):
    encoder = Filtered(detours).run(detours.steps)
    path = one_thread(detours, encoder.style, encoder.data).save(tmp_path / "perf.data")
    stacks = folded(path, *EVERY_INSTRUCTION)[0]
    assert stacks_of(stacks, "own_after_jump") == {("main", "own_catcher", "own_after_jump")}


def test_a_return_across_missing_code_shows_no_frames_from_before_an_earlier_gap(tmp_path):
    walk = traced.program()
    symbols = traces.symbols(walk.path)
    work, choose, twice, leaf = (symbols[name][0] for name in ("work", "choose", "twice", "leaf"))
    steps, nowhere = walk.steps, 0x1000
    in_choose = steps.index(choose)
    in_twice = next(n for n in range(in_choose, len(steps)) if steps[n] == twice)
    in_leaf = steps.index(leaf, in_twice)
    back = next(n for n in range(in_leaf, len(steps)) if walk.code[steps[n]].kind == "return") + 1
    encoder = Pt(walk.code, PtStyle(compresses_returns=False), START_NS)
    # Code that is missing runs twice: before it calls twice(), and in place of a leaf().
    for part in (steps[steps.index(work) : in_choose + 1], steps[in_twice : in_leaf + 1]):
        encoder.run([*part[:-1], executions.Before(part[-1]), nowhere], bool(encoder.data))
        encoder.packet(encoders.TIP, twice if part[0] == work else steps[back])
    encoder.run([*steps[back : back + 6], executions.Before(steps[back + 6]), None], True)
    path = one_thread(walk, encoder.style, encoder.data).save(tmp_path / "perf.data")
    stacks = folded(path, *EVERY_INSTRUCTION)[0]
    assert stacks_of(stacks, "twice") == {("[truncated]", "twice")}


def test_a_longer_trace_still_shows_each_call_on_a_timeline(tmp_path):
    walk = traced.program(flags=("-DROUNDS=20000",))
    recording = one_thread(walk, PtStyle(counts_cycles=True))
    assert len(recording.file_bytes()) > 110_000
    perfmill("convert", recording.save(tmp_path / "perf.data"), "-o", tmp_path / "out.json.gz")
    (thread,) = json.loads(gzip.decompress((tmp_path / "out.json.gz").read_bytes()))["threads"]
    calls = Counter(walk.code[step].kind for step in executions.instructions(walk.steps))["call"]
    assert len(thread["samples"]["stack"]) > calls / 2


def test_a_forked_child_has_the_callers_of_its_parent(tmp_path):
    walk, child = traced.program(), synth.PID + 1
    fork = len(walk.steps) // 2 + walk.steps[len(walk.steps) // 2 :].index(None) + 1
    recording = traced.pt_recording(PtStyle(), cpus=2)
    recording.load(walk.path)
    recording.start()
    parent = Pt(walk.code, tsc=START_NS).run(walk.steps[:fork])
    recording.fork(child, synth.PID, time=parent.tsc + 500)
    recording.start(child, child, cpu=1, time=parent.tsc + 600)
    recording.trace(Pt(walk.code, tsc=parent.tsc + 1000).run(walk.steps[fork:]).data, 1, child)
    recording.trace(parent.data)
    whole = folded(one_thread(walk).save(tmp_path / "whole.data"), *EVERY_INSTRUCTION)[0]
    path = recording.save(tmp_path / "perf.data")
    assert folded(path, *EVERY_INSTRUCTION)[0] == whole
    assert len(folded(path, *EVERY_INSTRUCTION, "--pid", child)[0]) > 10
