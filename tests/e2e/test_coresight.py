"""CoreSight: simpleperf's real recordings, and traces that are encoded from real executions."""

import gzip
import re
import struct
from collections import Counter

import pytest
from support import encoders, executions, traced
from support.executions import exact_counts, parse_text_samples, taken_branches
from support.tools import folded, perfmill, run, tool
from support.traced import START_NS, counted, listed_branches, pairs, real_trace

REAL = ["perf_etm", "perf_with_unformatted_trace"]
REAL_BASE = 0x582B2B0000


@pytest.fixture
def walk():
    return traced.program(processor="aarch64")


@pytest.fixture
def expected():
    return real_trace("simpleperf-etm/test_loop.expected.txt").read_text()


@pytest.fixture
def stand_in(expected, tmp_path):
    """The program is not public, but upstream's counts say where its branches are."""
    ranges, branches = parse_text_samples(expected)
    targets = dict(list(branches))
    lines = [".globl _start", "_start:"]
    for offset in range(0x1000, 0x1100, 4):
        is_end, target = any(offset == end for _, end in ranges), targets.get(offset)
        lines.append(f"b.eq . + {target - offset}" if target else "br x0" if is_end else "nop")
    (tmp_path / "loop.s").write_text("\n".join(lines) + "\n")
    identifier = re.search(r"build_id: (\w+)", expected)[1]
    flags = (
        "-nostdlib",
        "-static",
        f"-Wl,-Ttext=0x1000,-zmax-page-size=4096,--build-id={identifier}",
    )
    run(
        tool("aarch64-linux-gnu-gcc"), tmp_path / "loop.s", *flags, "-o", tmp_path / "etm_test_loop"
    )
    return tmp_path / "etm_test_loop"


@pytest.mark.parametrize("name", REAL)
def test_real_recordings_give_upstreams_ranges_and_counts(name, expected, stand_in):
    path = real_trace(f"simpleperf-etm/{name}.data")
    form = ("--binary", stand_in, "--to", "text-samples", "-o", "-", "--strict")
    # simpleperf gives every indirect branch the target 0. perf has this one as we do.
    expected = expected[: expected.index("//")].replace("1088->0:", "1088->10a4:")
    assert perfmill("convert", path, *form).stdout == expected


def test_the_real_branches_are_perfs(stand_in):
    path = real_trace("simpleperf-etm/perf_etm.data")
    listed = re.findall(r"(\w+) => +(\w+)", path.with_suffix(".branches.txt").read_text())
    theirs = [(int(source, 16), int(target, 16)) for source, target in listed]
    ours = pairs(listed_branches(path, "--binary", stand_in))
    assert len(theirs) > 200
    assert ours[: len(theirs)] == theirs
    assert ours[len(theirs) :] == [(REAL_BASE + 0x10B0, 0)]  # perf drops the last range


@pytest.mark.parametrize(
    ("name", "cpus"), [(REAL[0], [7]), (REAL[1], [0]), ("perf_kernel", [6, 0])]
)
def test_dump_lists_the_packets_that_opencsds_own_tool_does(name, cpus):
    path = real_trace(f"simpleperf-etm/{name}.data")
    theirs = Counter()
    for cpu in cpus:
        with gzip.open(path.with_suffix(f".cpu{cpu}.packets.gz"), "rt") as file:
            theirs.update(re.findall(r"\t(I_\w+)", file.read()))
    ours = Counter(re.findall(r"\t(I_\w+)", perfmill("dump", path).stdout))
    assert theirs["I_ASYNC"] == ours["I_ASYNC"] > 0
    # Each buffer is listed by itself, and upstream's tool got those of a CPU joined.
    assert sum((theirs - ours).values()) <= (0 if name in REAL else theirs.total() / 50)


def test_real_recordings_that_cannot_be_decoded_say_why():
    for name, why in (
        ("perf_etm", "without the code of etm_test_loop (give the files"),
        ("perf_kernel", "without the code of the kernel (record with --kcore)"),
        ("perf_with_missing_aux_data", "lacks all 1535344 bytes of its CoreSight trace"),
    ):
        path = real_trace(f"simpleperf-etm/{name}.data")
        assert why in perfmill("report", path, status=1).stderr
        assert "Trace      CoreSight" in perfmill("info", path).stdout
    assert (
        "ran full 2 times" in perfmill("info", real_trace("simpleperf-etm/perf_kernel.data")).stderr
    )


def recorded(walk, parts, is_ete, has_clock=False):
    recording = traced.etm_recording(is_ete=is_ete, has_clock=has_clock)
    recording.load(walk.path)
    recording.start()
    for number, steps in enumerate(parts):
        now = START_NS + number * 1_000_000
        data = encoders.etm(steps, walk.code, 100, now * has_clock)
        data = data if is_ete else encoders.frames({0x10: data})
        recording.trace(data, flags=traced.UNFRAMED * is_ete, time=now + 900_000, buffer_bytes=4096)
    return recording


def split_at_untaken(ranges, code):
    """As simpleperf has them: every branch ends a range."""
    split = Counter()
    for (start, end), count in ranges.items():
        ends = [at for at in range(start, end, 4) if code[at].kind]
        for first, last in zip([start, *(at + 4 for at in ends)], [*ends, end], strict=True):
            split[first, last] += count
    return split


@pytest.mark.parametrize("is_ete", [False, True])
def test_branches_counts_and_stacks_equal_the_steps(is_ete, walk, tmp_path):
    parts = list(executions.slices(walk.steps, 20011))
    steps = [step for part in parts for step in part]
    path = recorded(walk, parts, is_ete).save(tmp_path / "perf.data")
    assert pairs(listed_branches(path)) == taken_branches(steps, walk.code)
    ranges, branches = exact_counts([steps], walk.code)
    found = counted(path, walk.path, "--strict")
    assert found[:2] == (split_at_untaken(ranges, walk.code), branches)
    perfmill("convert", path, "--to", "digest", "-o", tmp_path / "digest")
    assert counted(tmp_path / "digest", walk.path)[:2] == (ranges, branches)
    stacks = folded(path, "--no-inline", "--itrace=i1ig1024")[0]
    assert sum(stacks.values()) == len(executions.instructions(steps))
    assert {stack[1] for stack in stacks} == {"_start"}
    assert {stack[-2] for stack in stacks if stack[-1] == "after_escape"} == {"work"}


@pytest.mark.threads
def test_two_cpus_that_share_a_buffer(tmp_path):
    program = traced.program("traces/walk.c", "threads", processor="aarch64")
    recording = traced.etm_recording(cpus=2)
    recording.load(program.path)
    ran = {101: program.threads[1], 102: program.threads[2]}
    for tid in ran:
        recording.fork(100, 100, tid)
    slices = [executions.slices(steps, 9001) for steps in ran.values()]
    whole = {tid: [] for tid in ran}
    for parts in zip(*slices, strict=False):
        sources = {}
        for cpu, (tid, steps) in enumerate(zip(ran, parts, strict=True)):
            sources[0x10 + 2 * cpu] = encoders.etm(steps, program.code, tid)
            whole[tid] += steps
        recording.trace(encoders.frames(sources), buffer_bytes=1 << 20)
    path = recording.save(tmp_path / "perf.data")
    listed = listed_branches(path, "-j4")
    for tid, steps in whole.items():
        assert pairs(listed, tid) == taken_branches(steps, program.code)
    cpus = perfmill("script", path, "-F", "tid,cpu").stdout.splitlines()
    assert {tuple(line.split()) for line in cpus} == {("101", "[000]"), ("102", "[001]")}


def test_timestamps_of_the_virtual_timer_become_times(walk, tmp_path):
    parts = list(executions.slices(walk.steps, 20011))
    for has_clock, offset in ((True, 0), (False, 900_000)):
        path = recorded(walk, parts, True, has_clock).save(tmp_path / "perf.data")
        times = [round(float(one.time) * 1e9) - START_NS for one in listed_branches(path)]
        assert times == sorted(times)
        assert {time // 1_000_000 for time in times} == set(range(len(parts)))
        assert max(time % 1_000_000 - offset for time in times) <= 3 * 20011 * has_clock + 3


def test_damage_costs_only_the_part_up_to_the_next_sync_point(walk, tmp_path):
    data = bytearray(encoders.etm(walk.steps, walk.code, 100, sync_bytes=1000))
    syncs = [found.start() for found in re.finditer(encoders.ETM_SYNC, data)]
    at = syncs[5] + len(encoders.ETM_SYNC) + 14
    data[at : at + 2] = b"\x00\x07"
    recording = traced.etm_recording(is_ete=True)
    recording.load(walk.path)
    recording.trace(data, flags=traced.UNFRAMED)
    path = recording.save(tmp_path / "perf.data")
    truth = Counter(taken_branches(walk.steps, walk.code))
    found = Counter(pair for pair in pairs(listed_branches(path)) if all(pair))
    assert not found - truth
    assert 0 < (truth - found).total() < 2 * truth.total() / len(syncs)
    assert "the trace is damaged in 1 place" in folded(path)[1]


def test_kinds_of_trace_that_are_not_decoded_are_named(tmp_path):
    for kind, words, why in (
        (3, [1, traced.PMU << 32 | 1, 0, 0x3030303030303030, 0, 4, 0, 0, 0, 0], "is ETMv3"),
        (2, [traced.PMU], "is of kind 2"),
    ):
        recording = traced.Traced("trace", 0, "aarch64", 1, True)
        recording.describe(kind, words)
        recording.trace(struct.pack("Q", 1))
        assert why in perfmill("report", recording.save(tmp_path / "perf.data"), status=1).stderr
        recording.sample(1)
        messages = perfmill("report", recording.save(tmp_path / "perf.data")).stderr
        assert "left out the hardware trace" in messages


@pytest.mark.parametrize("has_frames", [False, True])
@pytest.mark.parametrize("timestamp_is", ["before the start", "after it", "after a branch"])
def test_each_program_of_an_exec_gets_its_own_code(timestamp_is, has_frames, walk, tmp_path):
    other = traced.program("traces/detours.c", processor="aarch64")
    recording = traced.etm_recording(is_ete=not has_frames, has_clock=True)
    data = encoders.ETM_SYNC
    for number, program in enumerate((walk, other)):
        time = START_NS + number * 10**6
        recording.load(program.path, time=time - 1000)
        stamp = encoders.etm_time(time + encoders.TICKS_PER_INSTRUCTION)
        packets = encoders.etm(program.steps, program.code, 100, time)[len(encoders.ETM_SYNC) :]
        start, _, rest = packets.partition(stamp)
        data += {
            "before the start": stamp + start + rest,
            "after it": start + stamp + rest,
            "after a branch": start + rest[:1] + stamp + rest[1:],
        }[timestamp_is]
    flags = 0 if has_frames else traced.UNFRAMED
    recording.trace(encoders.frames({0x10: data}) if has_frames else data, flags=flags)
    path = recording.save(tmp_path / "perf.data")
    for program in (walk, other):
        ranges, branches = exact_counts([program.steps], program.code)
        assert counted(path, program.path)[:2] == (split_at_untaken(ranges, program.code), branches)
    stacks = folded(path, "--no-inline", "--itrace=i1ig1024")[0]
    roots = {stack[:2] for stack in stacks if stack[-1] in ("leaf", "own_after_jump")}
    assert roots == {("walk", "_start"), ("detours", "_start")}
