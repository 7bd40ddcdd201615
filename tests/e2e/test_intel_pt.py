"""Intel PT: traces that are encoded from real executions, and the one real recording."""

import gzip
import operator
import random
import re
from collections import Counter
from dataclasses import replace

import pytest
from support import encoders, executions, synth, traced, traces
from support.encoders import PSB, Pt, PtStyle
from support.executions import Before, exact_counts, taken_branches
from support.tools import compile_program, folded, perfmill
from support.traced import START_NS, counted, listed_branches, one_thread, pairs, perf

STYLES = {
    "usual": PtStyle(),
    "no clock": PtStyle(has_clock=False),
    "cycles": PtStyle(counts_cycles=True),
    "returns not compressed": PtStyle(compresses_returns=False),
    "deferred targets": PtStyle(defers_targets=True, has_clock=False),
    "long bits": PtStyle(tnt_bits=47, defers_targets=True, has_clock=False),
    "many sync points": PtStyle(psb_bytes=60),
    "one sync point": PtStyle(psb_bytes=1 << 30),
}
REAL = "quipper-pt/perf.data.intel_pt-4.14"


@pytest.fixture
def walk():
    return traced.program()


@pytest.fixture
def long_walk():
    """Its trace is decoded in several pieces."""
    return traced.program(flags=("-DROUNDS=20000",))


def test_the_real_recording_gives_perfs_threads_times_and_addresses():
    path = traced.real_trace(REAL)
    fields = ("--ns", "-F", "tid,cpu,time,event,ip")
    ours = perfmill("script", "-i", path, "--itrace=qi", "--event", "instructions", *fields).stdout
    with gzip.open(f"{path}.quick.gz", "rt") as file:
        expected = [line.split() for line in file]
    assert len(expected) == 12198
    assert [line.split() for line in ours.splitlines()] == expected


def test_dump_lists_the_real_packets_as_perf_does():
    path = traced.real_trace(REAL)
    with gzip.open(f"{path}.packets.gz", "rt") as file:
        expected = re.findall(r"^\.  \w{8}:.*", file.read(), re.MULTILINE)
    assert len(expected) > 80000
    assert re.findall(r"^\.  \w{8}:.*", perfmill("dump", path).stdout, re.MULTILINE) == expected
    assert "PSB" not in perfmill("dump", path, "--no-itrace").stdout


def test_a_trace_without_its_code_is_reported_beside_the_other_samples():
    stacks, messages = folded(traced.real_trace(REAL), "--weight", "samples")
    assert sum(stacks.values()) == 15
    assert "code that is not at hand: the kernel (record with --kcore)" in messages


def test_branch_stacks_are_perfs_for_the_trace_of_another_encoder():
    folder = traced.real_trace("synthetic")
    flags = ("--symfs", folder / "symfs", "--itrace=i1il16", "-F", "ip,brstack")
    ours = perfmill("script", "-i", folder / "pt.data", *flags).stdout
    assert ours.replace("//- ", "/ ") == (folder / "pt.brstack.txt").read_text()


def times_of_branches(program):
    now, times = START_NS, []
    for step, _, is_taken in executions.transfers(program.steps, program.code):
        now += encoders.TICKS_PER_INSTRUCTION * isinstance(step, int)
        times += [now] * is_taken
    return times


def nanoseconds(listed):
    return [int(one.time.replace(".", "")) for one in listed]


@pytest.mark.parametrize("name", STYLES)
def test_branches_equal_the_steps_and_perfs(name, long_walk, tmp_path):
    style = STYLES[name]
    path = one_thread(long_walk, style).save(tmp_path / "perf.data")
    ours = listed_branches(path, has_times=style.has_clock)
    assert pairs(ours) == taken_branches(long_walk.steps, long_walk.code)
    theirs = listed_branches(path, by=perf, has_times=style.has_clock)
    assert pairs(theirs) == pairs(ours)
    assert traced.kinds(ours) == traced.kinds(theirs)
    if not style.has_clock:
        return
    true_ns, our_ns, their_ns = times_of_branches(long_walk), nanoseconds(ours), nanoseconds(theirs)
    # A direct branch leaves no packet, so it can have the time of the period before its own.
    assert max(map(abs, map(operator.sub, our_ns, true_ns))) < 2 * encoders.MTC_TICKS
    # Where tracing starts again, perf adds a guess from the number of instructions.
    assert sum(map(operator.eq, our_ns, their_ns)) > 0.98 * len(ours)


@pytest.mark.parametrize("name", STYLES)
def test_counts_are_exact(name, long_walk, tmp_path):
    path = one_thread(long_walk, STYLES[name]).save(tmp_path / "perf.data")
    expected = exact_counts([long_walk.steps], long_walk.code)
    assert counted(path, long_walk.path, "--strict")[:2] == expected
    # A digest has stacks too, so its counts are made by the slower path, in many small pieces.
    perfmill("convert", path, "--to", "digest", "-o", tmp_path / "digest")
    assert counted(tmp_path / "digest", long_walk.path)[:2] == expected


def test_counts_are_exact_across_the_pieces_of_a_large_trace(long_walk, tmp_path):
    style = PtStyle(has_clock=False)
    data = Pt(long_walk.code, style).run(long_walk.steps).data
    times = (5 << 20) // len(data)
    path = one_thread(long_walk, style, data * times).save(tmp_path / "perf.data")
    once = exact_counts([long_walk.steps], long_walk.code)
    expected = tuple({key: times * count for key, count in counts.items()} for counts in once)
    assert counted(path, long_walk.path, "--strict")[:2] == expected


@pytest.mark.threads
def test_threads_that_move_between_cpus_keep_their_branches(tmp_path):
    program = traced.program("traces/walk.c", "threads")
    recording, ran = traced.scheduled(program, PtStyle(psb_bytes=500))
    path = recording.save(tmp_path / "perf.data")
    ours, theirs = listed_branches(path, "-j4"), listed_branches(path, by=perf)
    assert len(ran) == 3
    for tid, steps in ran.items():
        assert pairs(ours, tid) == pairs(theirs, tid) == taken_branches(steps, program.code)
    assert [one.time for one in ours] == sorted(one.time for one in ours)
    assert listed_branches(path, "-j1") == ours
    assert counted(path, program.path)[:2] == exact_counts(ran.values(), program.code)
    assert counted(path, program.path, "--tid", 101)[:2] == exact_counts([ran[101]], program.code)
    stacks = folded(path, "--itrace=i1ig200", "--no-inline", "--tid", 101)[0]
    assert sum(stacks.values()) == len(executions.instructions(ran[101]))
    assert all("work" in stack for stack in stacks if "choose" in stack)


def test_a_program_with_shared_libraries(tmp_path):
    binary = compile_program(tmp_path / "walk", "traces/walk.c", flags=("-O2", "-DROUNDS=200"))
    stepped = traces.trace(binary)
    code, recording = {}, traced.pt_recording(PtStyle())
    recording.comm("walk", exec=True)
    for start, size, file, offset in stepped.mappings:
        code |= executions.disassemble(file, bias=start - offset)
        recording.mmap(start, size, file, offset)
    taken = [branch[:2] for branch in stepped.branches]
    steps = executions.between_branches(taken[0][0], taken, code)
    recording.start()
    recording.trace(Pt(code, tsc=START_NS).run(steps).data, time=2 * START_NS)
    path = recording.save(tmp_path / "perf.data")
    ours = pairs(listed_branches(path))
    assert ours == taken_branches(steps, code) == pairs(listed_branches(path, by=perf))
    assert [pair for pair in ours if all(pair)] == taken

    # Without libc, what is decoded is still true, and much of the program's own is found.
    # The rest follows compressed returns to calls that were made during a gap.
    root = tmp_path / "root"
    (root / binary.relative_to("/")).parent.mkdir(parents=True)
    (root / binary.relative_to("/")).write_bytes(binary.read_bytes())
    partial = Counter(pair for pair in pairs(listed_branches(path, "--symfs", root)) if all(pair))
    assert not partial - Counter(taken)
    start, size, _, _ = stepped.mappings[0]
    assert partial.total() > sum(start <= source < start + size for source, _ in taken) / 3
    assert "not at hand: libc.so.6" in folded(path, "--symfs", root)[1]


@pytest.mark.parametrize("letters", ["c", "r", "cr", "bs100"])
def test_letters_choose_branches_as_in_perf(letters, walk, tmp_path):
    path = one_thread(walk).save(tmp_path / "perf.data")
    ours = pairs(listed_branches(path, letters=letters))
    assert ours == pairs(listed_branches(path, by=perf, letters=letters))
    assert 1000 < len(ours) < len(taken_branches(walk.steps, walk.code))


@pytest.mark.parametrize("period", [1, 7, 1000])
def test_periodic_samples_fall_on_the_right_instructions(period, walk, tmp_path):
    path = one_thread(walk, PtStyle(psb_bytes=100)).save(tmp_path / "perf.data")
    text = perfmill("script", "-i", path, f"--itrace=i{period}i", "-F", "period,ip").stdout
    expected = executions.instructions(walk.steps)[period - 1 :: period]
    assert [line.split() for line in text.splitlines()] == [
        [str(period), f"{address:x}"] for address in expected
    ]


def test_samples_by_time_weigh_their_instructions(walk, tmp_path):
    path = one_thread(walk).save(tmp_path / "perf.data")
    periods = perfmill("script", "-i", path, "--itrace=i6us", "-F", "period").stdout.split()
    assert len(periods) == pytest.approx(len(executions.instructions(walk.steps)) / 2000, abs=2)
    assert all(int(period) == pytest.approx(2000, abs=200) for period in periods[2:])
    timeless = one_thread(walk, STYLES["no clock"]).save(tmp_path / "timeless.data")
    assert "--itrace=i1000i" in perfmill("script", timeless, "--itrace=i6us", status=1).stderr


def test_call_stacks_are_whole_and_follow_longjmp(walk, tmp_path):
    path = one_thread(walk, PtStyle(psb_bytes=100)).save(tmp_path / "perf.data")
    stacks = folded(path, "--no-inline", "--itrace=i1ig1024")[0]
    assert sum(stacks.values()) == len(executions.instructions(walk.steps))
    by_default = folded(path, "--no-inline", "--weight", "period")[0]
    assert set(by_default) <= set(stacks)
    assert sum(by_default.values()) == pytest.approx(sum(stacks.values()), abs=10)
    assert {stack[1] for stack in stacks} == {"_start"}
    inside = {stack[stack.index("work") :] for stack in stacks if "work" in stack}
    assert ("work", *["descend"] * 81, "leaf") in inside
    assert {stack for stack in inside if "after_escape" in stack} == {
        ("work", "after_escape"),
        ("work", "after_escape", "leaf"),
    }
    assert {stack[1] for stack in inside if "twice" in stack} == {"choose"}
    start, size = traces.symbols(walk.path)["leaf"]
    in_leaf = sum(start <= step < start + size for step in executions.instructions(walk.steps))
    assert sum(count for stack, count in stacks.items() if stack[-1] == "leaf") == in_leaf


def cut_out(walk, begin, end):
    """The execution before and after a loss. The first part stops at a conditional branch."""
    while walk.code[walk.steps[begin - 1]].kind != "if":
        begin += 1
    return walk.steps[: begin + 1], walk.steps[end:]


def assert_not_joined(path, walk, before, after, message):
    ranges, branches, messages = counted(path, walk.path)
    true_ranges, true_branches = exact_counts(
        [[*before[:-1], Before(before[-1]), None], after], walk.code
    )
    assert (ranges, branches) == (true_ranges, true_branches)
    assert message in messages
    assert "--strict" in perfmill("report", path, "--strict", status=1).stderr
    stacks = folded(path, "--no-inline")[0]
    assert any(stack[1] == "[truncated]" for stack in stacks)


def test_an_overflow_ends_a_range(walk, tmp_path):
    before, after = cut_out(walk, 30000, 40000)
    encoder = Pt(walk.code, tsc=START_NS).run(before)
    encoder.overflow(after[0])
    path = one_thread(walk, data=encoder.run(after, True).data).save(tmp_path / "perf.data")
    assert_not_joined(path, walk, before, after, "the processor dropped a part of the trace 1 time")
    errors = perfmill("script", path, "--itrace=e").stdout
    assert re.fullmatch(r" instruction trace error .* code 7: Overflow packet\n", errors)
    assert not perfmill("script", path, "--itrace=e-o").stdout


@pytest.mark.parametrize("how", ["full buffer", "hole"])
def test_lost_data_ends_a_range(how, walk, tmp_path):
    before, after = cut_out(walk, 30000, 40000)
    recording = traced.pt_recording(PtStyle())
    recording.load(walk.path)
    first, second = (
        Pt(walk.code, tsc=START_NS * n).run(s).data for n, s in ((1, before), (2, after))
    )
    recording.trace(first, flags=traced.TRUNCATED * (how == "full buffer"), time=2 * START_NS - 9)
    recording.buffer(second, offset=len(first) + 4096 * (how == "hole"))
    message = "the trace has 1 hole" if how == "hole" else "buffer ran full 1 time"
    assert_not_joined(recording.save(tmp_path / "perf.data"), walk, before, after, message)


@pytest.mark.parametrize("seed", range(6))
def test_damage_costs_only_the_part_up_to_the_next_sync_point(seed, long_walk, tmp_path):
    data = Pt(long_walk.code, PtStyle(psb_bytes=300), START_NS).run(long_walk.steps).data
    syncs = [found.start() for found in re.finditer(PSB, data)]
    at = random.Random(seed).choice(syncs[3:-3])
    whole = pairs(listed_branches(one_thread(long_walk, data=data).save(tmp_path / "whole")))
    cuts = (at + 60, syncs[syncs.index(at) + 1])
    head, tail = (
        pairs(listed_branches(one_thread(long_walk, data=part).save(tmp_path / "part")))
        for part in (data[: cuts[0]], data[cuts[1] :])
    )
    data[cuts[0] : cuts[1]] = b"\xd9" * 8 + random.Random(seed).randbytes(cuts[1] - cuts[0] - 8)
    path = one_thread(long_walk, data=data).save(tmp_path / "perf.data")
    damaged = pairs(listed_branches(path))
    # The damage may begin inside the last target.
    assert damaged[: len(head) - 1] == head[:-1] == whole[: len(head) - 1]
    assert damaged[-len(tail) :] == tail
    assert tail[1:] == whole[1 - len(tail) :]
    assert len(damaged) <= len(head) + len(tail) + 8  # a packet that the cut falls into
    assert re.search("is damaged in 1 place|not fit the code in 1 place", folded(path)[1])


def test_another_build_is_never_followed(walk, tmp_path):
    binary = tmp_path / "walk"
    binary.write_bytes(walk.path.read_bytes())
    recording = one_thread(replace(walk, path=binary), PtStyle(psb_bytes=300))
    path = recording.save(tmp_path / "perf.data")
    compile_program(binary, "traces/walk.c", flags=("-O1", "-static"))
    error = perfmill("report", path, status=1).stderr
    assert "cannot be followed without the code of walk" in error

    unverified = traced.pt_recording(PtStyle())
    unverified.mmap(traced.BASE, 1 << 20, str(binary))
    unverified.trace(Pt(walk.code, PtStyle(psb_bytes=300), START_NS).run(walk.steps).data)
    error = perfmill("report", unverified.save(path), status=1).stderr
    assert "does not fit the code of walk; give the very build" in error


def test_code_that_is_replaced_is_read_as_it_was_at_the_time(walk, tmp_path):
    other = traced.program(flags=("-O1",))
    recording = traced.pt_recording(PtStyle(), cpus=1)
    encoder = Pt(walk.code, tsc=START_NS)
    recording.load(walk.path)
    recording.start()
    size = other.path.stat().st_size
    recording.mmap(traced.BASE, size, str(other.path), time=encoder.run(walk.steps).tsc + 500)
    encoder.code = other.code
    encoder.wait_until(encoder.tsc + 1000)
    recording.trace(encoder.run(other.steps).data, time=2 * START_NS)
    path = recording.save(tmp_path / "perf.data")
    expected = taken_branches(walk.steps, walk.code) + taken_branches(other.steps, other.code)
    assert pairs(listed_branches(path)) == expected
    # Without the clock, nothing says which of the two ran.
    assert "cannot be followed" in perfmill("script", path, "--itrace=Zb", status=1).stderr


@pytest.mark.parametrize("has_clock", [True, False])
def test_snapshots_that_overlap_count_once(has_clock, long_walk, tmp_path):
    style = PtStyle(has_clock=has_clock, psb_bytes=500)
    data = Pt(long_walk.code, style, START_NS).run(long_walk.steps).data
    recording = traced.pt_recording(style, is_snapshot=True)
    recording.load(long_walk.path)
    for begin, end in ((0, 9003), (4000, 15001), (4000, 15001), (14000, len(data))):
        recording.buffer(data[begin:end], offset=0)
    path = recording.save(tmp_path / "perf.data")
    assert counted(path, long_walk.path)[:2] == exact_counts([long_walk.steps], long_walk.code)


def test_snapshots_with_a_gap_between_them_are_not_joined(long_walk, tmp_path):
    data = Pt(long_walk.code, PtStyle(psb_bytes=500), START_NS).run(long_walk.steps).data
    found = []
    for parts in ([data[:9000]], [data[15000:]], [data[:9000], data[15000:]]):
        recording = traced.pt_recording(PtStyle(), is_snapshot=True)
        recording.load(long_walk.path)
        for part in parts:
            recording.buffer(part, offset=0)
        found.append(counted(recording.save(tmp_path / "perf.data"), long_walk.path, "--strict"))
    assert found[0][0] + found[1][0] == found[2][0]


def test_a_packet_may_lie_across_two_padded_buffers(walk, tmp_path):
    recording = traced.pt_recording(PtStyle())
    recording.load(walk.path)
    recording.trace(Pt(walk.code, tsc=START_NS).run(walk.steps).data, buffer_bytes=101)
    path = recording.save(tmp_path / "perf.data")
    assert pairs(listed_branches(path)) == taken_branches(walk.steps, walk.code)


def test_a_pipe_gives_what_a_file_does(walk, tmp_path):
    recording = one_thread(walk)
    flags = ("--itrace=b", "-F", "time,ip,addr", "--ns")
    expected = perfmill("script", recording.save(tmp_path / "perf.data"), *flags).stdout
    for data in (
        recording.pipe_bytes(),
        recording.file_bytes(),
        gzip.compress(recording.pipe_bytes()),
    ):
        assert perfmill("script", "-", *flags, input=data, text=False).stdout.decode() == expected


def test_a_time_filter_cuts_the_counts(walk, tmp_path):
    path = one_thread(walk).save(tmp_path / "perf.data")
    early = counted(path, walk.path, "--time", "5.0,5.000099999")[1]
    late = counted(path, walk.path, "--time", "5.0001,6")[1]
    assert early + late == exact_counts([walk.steps], walk.code)[1]
    assert early.total() == pytest.approx(
        exact_counts([walk.steps[:33333]], walk.code)[1].total(), rel=0.01
    )


def test_transactions_and_markers_leave_the_flow_whole(walk, tmp_path):
    steps = walk.steps[20000:20600]
    encoder = Pt(walk.code, tsc=START_NS).run(steps[:101])
    for mark, at in ((b"\x99\x21", 100), (b"\x02\x92" + bytes(4), 200)):  # xbegin, ptwrite
        encoder.data += mark
        encoder.packet(0x1D, steps[at])
        encoder.run(steps[at : at + 101], True)
    encoder.data += b"\x02\x63\x80\x04" + bytes(4) + b"\x02\x33"  # a block of PEBS data
    encoder.data += b"\x99\x22"
    encoder.run([Before(steps[300]), *steps[500:], Before(walk.steps[20600]), None], True)
    listed = listed_branches(one_thread(walk, data=encoder.data).save(tmp_path / "perf.data"))
    ran = [*steps[:300], Before(steps[300]), *steps[500:], Before(walk.steps[20600]), None]
    assert pairs(listed) == taken_branches(ran, walk.code)
    inside = [one for one in listed if one.flags.endswith("(x)")]
    assert pairs(inside) == taken_branches(steps[100:301], walk.code)[1:]
    assert [one.source for one in listed if one.flags == "tx abrt"] == [steps[300]]


@pytest.mark.parametrize("letters", ["z", "i5x7", "g0", "l2000", "i99999999999999999ms"])
def test_wrong_letters_are_refused(letters):
    assert "--itrace" in perfmill("script", f"--itrace={letters}", status=2).stderr


def test_letters_without_effect_are_named(walk, tmp_path):
    path = one_thread(walk).save(tmp_path / "perf.data")
    assert "letters xwp have no effect" in perfmill("script", path, "--itrace=bxwpe").stderr
    plain = synth.Recording()
    plain.sample(1)
    messages = perfmill("script", plain.save(path), "--itrace=b").stderr
    assert "--itrace has no effect without a hardware trace" in messages
