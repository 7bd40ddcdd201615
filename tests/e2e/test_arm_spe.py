"""Arm SPE. No real recording is public, so most records are encoded from real executions."""

import random
import re
from collections import Counter

import pytest
from support import encoders as e
from support import traced
from support.encoders import spe_branch, spe_record
from support.executions import parse_text_samples
from support.tools import drop_in, folded, perfmill
from support.traced import BASE, START_NS, counted, perf, real_trace

OUTSIDE = 2**64 - 1
LOAD, STORE = b"\x49\x00", b"\x49\x01"


@pytest.fixture
def walk():
    return traced.program(processor="aarch64")


def saved(records, path, binary=None, **options):
    recording = traced.spe_recording(**options)
    if binary:
        recording.load(binary)
    else:
        recording.comm("app", exec=True)
        recording.mmap(BASE, 0x200000, "/nowhere/app")
    recording.start()
    recording.trace(b"".join(records), time=2 * START_NS, buffer_bytes=1 << 23)
    return recording.save(path)


def test_upstreams_counts_give_upstreams_ranges(tmp_path):
    def place(offset):
        return 0x7F0000000000 if int(offset) == OUTSIDE else BASE + int(offset)

    text = real_trace("spe-fragments/sample.arm.txtpb").read_text()
    records = []
    for source, target, count in re.findall(r"source: (\d+)\s+dest: (\d+)\s+count: (\d+)", text):
        records += [spe_branch(place(source), place(target))] * int(count)
    for address, count in re.findall(r"address: (\d+)\s+count: (\d+)", text):
        records += [spe_branch(place(address), place(address) + 4, False, 1)] * int(count)
    random.Random(1).shuffle(records)
    path = saved(records, tmp_path / "perf.data")
    expected = parse_text_samples(
        real_trace("spe-fragments/sample.arm.ranges.txt").read_text(), BASE
    )
    ranges = counted(path, "app")[0]
    assert (len(ranges), ranges.total()) == (32, 1263256)
    assert ranges == expected[0]


def test_dump_lists_packets_as_perf_does(tmp_path):
    records = real_trace("spe-fragments/two-records.spe").read_bytes()
    text = perfmill("dump", saved([records], tmp_path / "perf.data")).stdout
    expected = real_trace("spe-fragments/two-records.packets.txt").read_text()
    assert re.findall(r"^\.  \w{8}:.*", text, re.MULTILINE) == expected.splitlines()
    fields = ("--itrace=MbZ", "-F", "tid,event,ip,addr,weight")  # their clock is another machine's
    assert perfmill("script", tmp_path / "perf.data", *fields).stdout.split() == [
        *("24448", "memory:", "ffff0e3703096b28", "12", "ffffba66eda1c2d0"),
        *("14", "branch:", "ffffba66edefb0e4", "17", "ffffba66edefb0e0"),
    ]


def accesses():
    """(operation, events, source) of each kind of load and store."""
    cases = [(LOAD, e.L1_ACCESS | e.TLB_ACCESS, source) for source in (0, 8, 9, 10, 11, 12, 14)]
    cases += [(LOAD, e.L1_ACCESS | e.L1_REFILL | e.TLB_ACCESS | e.TLB_WALK | e.LLC_MISS, 14)]
    cases += [(LOAD, e.LLC_ACCESS | e.REMOTE, 13), (STORE, e.L1_ACCESS, 0)]
    return [
        spe_record(
            BASE + 4 * n,
            kind,
            e.RETIRED | events,
            10 + n,
            100,
            START_NS + n,
            data=0x7000 + n,
            source=source,
        )
        for n, (kind, events, source) in enumerate(cases)
    ]


def test_each_letter_gives_perfs_samples(tmp_path):
    path = saved(accesses(), tmp_path / "perf.data")
    for letters in "fmtaM":
        flags = (
            "script",
            "-i",
            path,
            f"--itrace={letters}",
            "--ns",
            "-F",
            "tid,cpu,time,event,addr,ip,weight",
        )
        ours = perfmill(*flags).stdout.split()
        assert ours == perf(*flags).stdout.split()
        assert ours


@pytest.mark.parametrize("lists_cores", [False, True])
def test_the_memory_report_ranks_by_latency_and_source(lists_cores, tmp_path):
    path = saved(accesses(), tmp_path / "perf.data", lists_cores=lists_cores)
    text = perfmill("script", path, "--itrace=M", "-F", "data_src").stdout
    assert re.findall(r"LVL ([^|]*)\|SNP ([^|]*)", text) == [
        *(("L1 hit", "None"), ("L2 hit", "None"), ("L2 hit", "Peer"), ("L3 hit", "Peer")),
        *(("L3 hit", "Hit"), ("L3 hit", "Peer"), ("RAM hit", "None"), ("RAM hit", "None")),
        *(("N/A", "Peer"), ("N/A", "N/A")),
    ]
    report = perfmill("report", path, "--mem-mode", "--sort", "mem", "-n").stdout
    rows = re.findall(r"^ +([\d.]+)% +(\d+) +(.*?) *$", report, re.MULTILINE)
    total = sum(range(10, 20))
    assert (f"{100 * (13 + 14 + 15) / total:.2f}", "3", "L3 hit") in rows
    assert (f"{100 * (16 + 17) / total:.2f}", "2", "RAM hit") in rows


def test_sampled_branches_are_the_steps_and_perfs(walk, tmp_path):
    records, taken = e.spe_sample(walk.steps, walk.code, 5, START_NS, tid=100, size=64)
    path = saved(records, tmp_path / "perf.data", walk.path)
    text = perfmill("script", path, "--itrace=b", "-F", "flags,addr,ip").stdout
    lines = [line.split() for line in text.splitlines() if "not_taken" not in line]
    assert [(int(source, 16), int(target, 16)) for _, target, source in lines] == taken
    assert counted(path, walk.path)[1] == Counter(taken)
    flags = ("script", "-i", path, "--itrace=i1i", "--ns", "-F", "time,ip")
    theirs = [line.split() for line in perf(*flags).stdout.splitlines() if not line.endswith(" 0")]
    assert [line.split() for line in perfmill(*flags).stdout.splitlines()] == theirs
    assert sum(folded(path)[0].values()) == len(records)


def test_a_range_ends_at_a_branch_that_was_not_sampled(walk, tmp_path):
    records = e.spe_sample(walk.steps, walk.code, 300)[0]
    ranges = counted(saved(records, tmp_path / "perf.data", walk.path), walk.path)[0]
    assert len(ranges) > 20
    for start, end in ranges:
        assert not any(walk.code[at].kind not in ("", "far") for at in range(start, end, 4))


def test_branches_that_did_not_retire_are_not_counted(tmp_path):
    guess = spe_record(BASE + 64, b"\x4a\x00", 0, target=BASE + 128)
    path = saved([spe_branch(BASE + 8, BASE), guess], tmp_path / "perf.data")
    assert counted(path, "app")[:2] == ({(BASE, BASE + 8): 1}, {(BASE + 8, BASE): 1})


def test_loads_alone_make_a_weak_profile(walk, tmp_path):
    records = [spe_record(step, LOAD) for step in walk.steps[::7] if step]
    path = saved(records, tmp_path / "perf.data", walk.path)
    flags = (f"--binary={walk.path}", f"--profile={path}", f"--out={tmp_path / 'out'}")
    assert "profile is weak" in drop_in("create_llvm_prof", "--profiler=perf_spe", *flags).stderr


@pytest.mark.threads
@pytest.mark.parametrize("has_context", [True, False])
def test_threads_are_told_by_context_or_by_switches(has_context, tmp_path):
    recording = traced.spe_recording(cpus=2)
    recording.mmap(BASE, 0x200000, "/nowhere/app")
    expected, choose = [], random.Random(2)
    for cpu in (0, 1):
        records = []
        for turn in range(300):
            tid, now = 101 + (turn + cpu) % 2, START_NS + turn * 10_000 + cpu
            recording.switch(tid, False, cpu=cpu, time=now)
            recording.switch(tid, True, cpu=cpu, time=now + 9000)
            for ticks in range(now + 10, now + 8000, 50):
                pc = BASE + 4 * choose.randrange(1000)
                records.append(spe_record(pc, tid=tid if has_context else None, ticks=ticks))
                expected.append(
                    (ticks, [str(tid), f"[00{cpu}]", f"5.{ticks - START_NS:09}:", f"{pc:x}"])
                )
        recording.trace(b"".join(records), cpu)
    path = recording.save(tmp_path / "perf.data")
    text = perfmill("script", path, "--itrace=i", "--ns", "-F", "tid,cpu,time,ip", "-j4").stdout
    assert [line.split() for line in text.splitlines()] == [words for _, words in sorted(expected)]


def test_damage_costs_only_the_records_that_it_touches(tmp_path):
    records = [spe_record(BASE + 4 * n, ticks=START_NS + n, size=32) for n in range(1000)]
    records[500] = records[500][:9] + b"\xff\xff" + records[500][11:]
    records[700] = records[700][:-9]
    path = saved([*records, records[0][:20]], tmp_path / "perf.data")
    result = perfmill("script", path, "--itrace=i", "-F", "ip")
    kept = [n for n in range(1000) if n not in (500, 700, 701)]
    assert result.stdout.split() == [f"{BASE + 4 * n:x}" for n in kept]
    assert "the trace is damaged in 2 places" in result.stderr


def test_samples_weigh_the_period_that_was_recorded(tmp_path):
    records = [spe_record(BASE, ticks=START_NS + n) for n in range(10)]
    path = saved(records, tmp_path / "perf.data", period=4096)
    assert perfmill("script", path, "--itrace=i5i", "-F", "period").stdout.split() == ["20480"] * 2
    assert sum(folded(path, "--weight", "period")[0].values()) == 40960
