"""What a hardware trace leaves in doubt is never guessed, and the message names the cause."""

import gzip
import json

import pytest
from support import encoders, synth, traced
from support.encoders import PSB, Pt, PtStyle
from support.executions import taken_branches
from support.tools import folded, peak_mb, perfmill
from support.traced import BASE, START_NS, listed_branches, one_thread

LATER_NS = START_NS + 10**9


@pytest.fixture
def walk():
    return traced.program()


@pytest.fixture
def other():
    return traced.program(flags=("-O1",))


@pytest.mark.parametrize("has_times", [False, True])
def test_without_a_clock_two_programs_of_an_exec_are_not_confused(has_times, walk, other, tmp_path):
    style = PtStyle(has_clock=False)
    recording = traced.pt_recording(style, has_times=has_times)
    recording.load(walk.path)
    recording.start()
    recording.load(other.path)
    recording.trace(b"".join(Pt(one.code, style).run(one.steps).data for one in (walk, other)))
    result = perfmill("report", recording.save(tmp_path / "perf.data"), status=1)
    assert "files that replaced each other" in result.stderr


def test_generated_code_is_not_read_from_a_file_that_came_later(walk, tmp_path):
    recording = traced.pt_recording(PtStyle())
    recording.mmap(BASE, 1 << 20, "//anon")
    recording.start()
    recording.mmap(BASE, 1 << 20, str(walk.path), time=LATER_NS)
    recording.trace(Pt(walk.code, tsc=START_NS).run(walk.steps).data, time=2 * START_NS)
    result = perfmill("report", recording.save(tmp_path / "perf.data"), status=1)
    assert "generated code" in result.stderr


def test_code_that_is_reported_again_keeps_its_times(walk, tmp_path):
    child = synth.PID + 1
    recording = traced.pt_recording(PtStyle())
    recording.load(walk.path)
    recording.fork(child, synth.PID)
    recording.start(child, child)
    recording.map_code(walk.path, child, time=LATER_NS)
    data = Pt(walk.code, tsc=START_NS).run(walk.steps).data
    recording.mark(len(data), tid=child, pid=child, time=2 * START_NS)
    recording.buffer(data, tid=child)
    ours = listed_branches(recording.save(tmp_path / "perf.data"))
    usual = listed_branches(one_thread(walk).save(tmp_path / "usual.data"))
    assert [one.time for one in ours] == [one.time for one in usual]


def before_an_exec(recording, first, second, data, path):
    recording.load(first.path)
    recording.start()
    recording.clock = LATER_NS
    recording.comm("second", exec=True)
    recording.map_code(second.path)
    recording.trace(data, time=2 * START_NS)
    return folded(recording.save(path))


def test_a_damaged_timestamp_of_pt_costs_only_its_part(walk, other, tmp_path):
    data = Pt(walk.code, PtStyle(psb_bytes=300), START_NS).run(walk.steps).data
    data[data.find(PSB, 20) + len(PSB) + 5] ^= 0x40
    path = tmp_path / "perf.data"
    stacks, messages = before_an_exec(traced.pt_recording(PtStyle()), walk, other, data, path)
    assert {stack[0] for stack in stacks} == {"walk"}
    assert "damaged in 1 place" in messages
    assert len(listed_branches(path)) > 0.9 * len(taken_branches(walk.steps, walk.code))


def test_a_damaged_timestamp_of_spe_costs_only_its_record(tmp_path):
    walk = traced.program(processor="aarch64")
    records = encoders.spe_sample(walk.steps, walk.code, 10, START_NS, tid=synth.PID)[0]
    records[5] = records[5][:-4] + b"\x41" + records[5][-3:]
    recording, path = traced.spe_recording(), tmp_path / "perf.data"
    stacks, messages = before_an_exec(recording, walk, walk, b"".join(records), path)
    assert {stack[0] for stack in stacks} == {"walk"}
    assert sum(stacks.values()) == len(records) - 1
    assert "damaged in 1 place" in messages


def test_a_few_bits_for_many_jumps_take_little_memory(tmp_path):
    jumps = traced.program("traces/jumps.c", flags=("-nostdlib",))
    style = PtStyle(has_clock=False)
    # Its last bits leave the loop. In their place it goes round 12,000 times.
    start = Pt(jumps.code, style).run(jumps.steps).data[:-2]
    path = one_thread(jumps, style, start + b"\xfe" * 2000).save(tmp_path / "perf.data")
    assert peak_mb("convert", path, "--itrace=i100000i", "--to", "folded", "-o", "-") < 400


def test_messages_fit_a_trace(walk, tmp_path):
    encoder = Pt(walk.code, tsc=START_NS).run(walk.steps[:20000])
    encoder.overflow(walk.steps[30000])
    data = encoder.run(walk.steps[30000:], True).data
    path = one_thread(walk, data=data).save(tmp_path / "perf.data")
    assert "or before a gap in it" in folded(path)[1]
    assert "than the g of --itrace" in folded(one_thread(walk).save(path), "--itrace=i99ig2")[1]
    form = ("convert", path, "-o", tmp_path / "out.prof")
    assert "drop --no-branches" in perfmill(*form, "--no-branches", status=1).stderr
    for letters in ("p", "i99999999i"):
        result = perfmill("report", path, f"--itrace={letters}", status=1)
        assert "no samples with this --itrace" in result.stderr
    assert "wrote a hardware trace" in perfmill("archive", path, "-o", tmp_path / "a.zip").stderr


def test_without_the_clock_threads_that_share_a_cpu_are_doubted(tmp_path):
    recording = traced.scheduled(traced.program("traces/walk.c", "threads"), PtStyle())[0]
    path = recording.save(tmp_path / "perf.data")
    stacks, messages = folded(path, "--no-inline", "--itrace=Zi1ig1024")
    true_stacks, true_messages = folded(path, "--no-inline", "--itrace=i1ig1024")
    assert "threads are unknown" in messages
    assert "threads are unknown" not in true_messages
    assert sum(stacks.values()) == sum(true_stacks.values())
    endings = {stack[start:] for stack in true_stacks for start in range(len(stack))}
    assert all(stack[1] == "[truncated]" and stack[2:] in endings for stack in stacks)
    ids = perfmill("script", path, "--itrace=Zb", "-F", "pid,tid").stdout.split()
    assert set(ids) == {f"{synth.PID}/-1"}


def taking_turns(recording, walk, mark_each_turn=False):
    """Two processes take turns on a CPU. Returns their records of SPE, which name neither."""
    pids = (synth.PID, synth.PID + 1)
    for pid in pids:
        recording.load(walk.path, pid, time=START_NS)
    turn = b"".join(encoders.spe_record(step) for step in walk.steps[:8])
    for pid, following in zip(pids * 2, pids[::-1] * 2, strict=True):
        recording.side(traced.SWITCH_CPU_WIDE, recording.pack("ii", 0, 0), 0, pid)
        recording.side(traced.SWITCH_CPU_WIDE, recording.pack("ii", *[following] * 2), 1 << 13, pid)
        if mark_each_turn:
            recording.mark(len(turn), tid=pid, pid=pid)
    return turn * 4


def spe_without_a_clock():
    recording = traced.Traced("arm_spe_0//", 0, "aarch64", 1, True)
    recording.describe(4, [traced.PMU, 1])
    return recording


def test_spe_gives_no_process_the_samples_of_another(tmp_path):
    walk = traced.program(processor="aarch64")
    recording = spe_without_a_clock()
    recording.trace(taking_turns(recording, walk), tid=-1)
    stacks, messages = folded(recording.save(tmp_path / "perf.data"))
    assert stacks == {(":-1", "[unknown]"): 32}
    assert "unknown where they took turns, and so are processes" in messages


def test_a_process_that_is_traced_alone_keeps_its_samples(tmp_path):
    walk = traced.program(processor="aarch64")
    recording = spe_without_a_clock()
    recording.buffer(taking_turns(recording, walk, mark_each_turn=True))
    result = perfmill("script", recording.save(tmp_path / "perf.data"), "-F", "tid")
    assert result.stdout.split() == (["100"] * 8 + ["101"] * 8) * 2
    assert "threads are unknown" not in result.stderr


def test_coresight_follows_no_code_of_a_process_that_it_cannot_tell(tmp_path):
    walk = traced.program(processor="aarch64")
    recording = traced.etm_recording(is_ete=True)
    taking_turns(recording, walk)
    recording.trace(encoders.etm(walk.steps, walk.code, 0), flags=traced.UNFRAMED)
    result = perfmill("report", recording.save(tmp_path / "perf.data"), status=1)
    assert "processes that took turns on a CPU" in result.stderr


def test_without_a_clock_spe_names_nothing_by_the_program_of_a_later_exec(tmp_path):
    walk = traced.program(processor="aarch64")
    recording = spe_without_a_clock()
    recording.load(walk.path)
    recording.load(traced.program(processor="aarch64", flags=("-O1",)).path)
    data = b"".join(encoders.spe_record(step, tid=synth.PID) for step in walk.steps[:8])
    recording.trace(data)
    recording.trace(data)
    stacks, messages = folded(recording.save(tmp_path / "perf.data"))
    assert sum(stacks.values()) == 8
    assert "8 gaps" in messages
    assert "files that replaced each other" in messages


def test_a_clock_that_stands_still_gives_no_timeline(tmp_path):
    walk = traced.program(processor="aarch64")
    recording = traced.etm_recording(has_clock=True)
    recording.load(walk.path)
    recording.start()
    recording.trace(encoders.frames({0x10: encoders.etm(walk.steps, walk.code, 100, START_NS)}))
    form = ("convert", recording.save(tmp_path / "perf.data"), "-o", tmp_path / "out.json.gz")
    assert "give --itrace=Z" in perfmill(*form, status=1).stderr
    perfmill(*form, "--itrace=Z")
    (thread,) = json.loads(gzip.decompress(form[-1].read_bytes()))["threads"]
    assert len(thread["samples"]["stack"]) > 1000


def test_a_jump_into_a_recursion_makes_up_no_callers(tmp_path):
    path = one_thread(traced.program("traces/caught.c")).save(tmp_path / "perf.data")
    stacks = folded(path, "--no-inline", "--itrace=i1ig1024")[0]
    assert {s[1:] for s in stacks if s[-1] == "inside"} == {("[truncated]", "descend", "inside")}
    ((_, root, *_, caller, _),) = (s for s in stacks if s[-1] == "afterwards")
    assert (root, caller) == ("_start", "main")
