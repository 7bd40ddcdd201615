"""What PerfView makes of an archive: that it opens, and which time and events it shows."""

import random
import zipfile
from collections import Counter

import pytest
from support import perfview, synth, tools
from support.perfview import TraceZip
from support.reading import tracepoint_recording

US, MS = 10**3, 10**6
SWITCH, SWITCH_OUT = 14, 1 << 13


def convert(source, folder, *flags):
    tools.perfmill("convert", source, "-o", folder / "t.trace.zip", *flags)
    return TraceZip(folder / "t.trace.zip")


def totals(weights):
    sums = Counter()
    for sample, ms in weights:
        sums[sample.tid] += ms
    return {tid: round(ms) for tid, ms in sums.items() if tid}


def timer():
    return synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CPU, period=MS))


@pytest.mark.parametrize("sleep_us", [300, 5000])
def test_the_sample_before_a_sleep_is_cpu_time(tmp_path, sleep_us):
    recording = timer()
    for turn in range(1, 201):
        start = turn * (MS + sleep_us * US)
        recording.sample(0x10, time=start)
        recording.side(SWITCH, b"", synth.USER | SWITCH_OUT, time=start + 100 * US)
        recording.side(SWITCH, b"", time=start + (100 + sleep_us) * US)
    samples = convert(recording.save(tmp_path / "p"), tmp_path).samples
    assert totals(perfview.cpu_weights(samples)) == {synth.PID: 200}
    assert totals(perfview.blocked_weights(samples)) == {synth.PID: 200 * sleep_us // 1000}


@pytest.mark.parametrize("has_switches", [False, True])
def test_threads_that_take_turns_on_a_cpu_keep_their_time(tmp_path, has_switches):
    """Each has a timer of its own, which counts only while it runs."""
    chance, recording, now = random.Random(1), timer(), MS
    until_sample = {tid: chance.randrange(MS) for tid in range(1, 6)}
    recorded = Counter()
    for tid in list(until_sample) * 1500:
        turn = chance.randrange(50 * US, 400 * US)
        if has_switches:
            recording.side(SWITCH, b"", tid=tid, time=now)
        if until_sample[tid] < turn:
            recording.sample(0x10, tid=tid, time=now + until_sample[tid])
            recorded[tid] += 1
        until_sample[tid] = (until_sample[tid] - turn) % MS
        now += turn
        if has_switches:
            recording.side(SWITCH, b"", synth.USER | SWITCH_OUT, tid=tid, time=now)
    samples = convert(recording.save(tmp_path / "p"), tmp_path).samples
    assert totals(perfview.cpu_weights(samples)) == pytest.approx(recorded, rel=0.02)


def test_an_archive_of_events_that_perfview_does_not_know_opens(tmp_path):
    recording = synth.Recording(synth.Event("page-faults", config=2))
    recording.sample(0x10)
    trace = convert(recording.save(tmp_path / "p"), tmp_path)
    fault, known = sorted(trace.all_events, key=lambda event: event["name"] != "page-faults")
    assert known["name"] == "DotNETRuntime:EventSource" and known["time"] == fault["time"]


def fields(*declarations):
    lines, offset = [], 8
    for declaration, size in declarations:
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:1;\n")
        offset += size
    return "".join(lines) + '\nprint fmt: ""\n'


@pytest.mark.parametrize("flags", [(), ("--pid", synth.PID)])
def test_exec_and_exit_have_the_names_and_fields_of_lttng(tmp_path, flags):
    """The ids in the payloads are the host's, as they are when a container records itself."""
    recording = tracepoint_recording(
        [
            fields(("__data_loc char[] filename", 4), ("pid_t pid", 4), ("pid_t old_pid", 4)),
            fields(("char comm[16]", 16), ("pid_t pid", 4), ("int prio", 4), ("bool dead", 1)),
        ]
    )
    for event, name in zip(recording.events, ("exec", "exit")):
        event.name = f"sched:sched_process_{name}"
    recording.comm("app")
    recording.sample(0, raw=bytes(8) + recording.pack("Iii", 9 << 16 | 20, 7, 7) + b"/bin/app\0")
    recording.sample(0, event=1, raw=bytes(8) + recording.pack("16sii?", b"app", 7, 110, True))
    trace = convert(recording.save(tmp_path / "p"), tmp_path, *flags)
    assert [(event["name"], event["fields"].strip()) for event in trace.all_events] == [
        ("sched_process_exec", 'filename = "/bin/app", tid = 100, old_tid = 100'),
        ("sched_process_exit", 'comm = "app", tid = 100, prio = 110'),
    ]
    with zipfile.ZipFile(tools.corpus("perfview/kernel-only.trace.zip")) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith("kernel/metadata"))
        real = perfview.declared_layouts(archive.read(member))
    for name, ours in perfview.declared_layouts(trace.members["ctf/ust/64-bit/metadata"]).items():
        assert ours == real[name].replace(
            "signed = 0; encoding = UTF8", "signed = 1; encoding = UTF8"
        )


def test_a_scrubbed_tracepoint_is_no_cpu_time(tmp_path):
    recording = synth.Recording(synth.Event("sched:sched_switch", type=2, period=1))
    recording.sample(0x10)
    tools.perfmill("scrub", recording.save(tmp_path / "p"), "-o", tmp_path / "public")
    assert [sample.kind for sample in convert(tmp_path / "public", tmp_path).samples] == ["switch"]


def test_a_garbled_line_of_a_perf_map_costs_no_other(tmp_path):
    recording = timer()
    recording.mmap(0x1000, 0x1000, "//anon")
    for vaddr in (0x1000, 0x1010, 0x1020, 0x1030):
        recording.sample(vaddr)
    # As .NET writes a name that is not ASCII: the line's start is junk, and its end is missing.
    garbled = b"\xb3a\0\0\x10\xbf0 int [A] A::Gr\xc3\xb6\xc3\x9fe()[Optim"
    lines = b"0x1000 10 first\n" + garbled + b"0x1020 10 next\n0x1030 10 last\n"
    (tmp_path / "perf-100.map").write_bytes(lines)
    trace = convert(recording.save(tmp_path / "p"), tmp_path, "--jit-dir", tmp_path)
    assert [s.frames[0][0] for s in trace.cpu_samples] == ["first", "[unknown]", "next", "last"]


def test_an_archive_of_the_first_release_is_still_read_whole():
    path = tools.ROOT / "tests/trace_zips/perfmill-0.1.0.trace.zip"
    stacks, _ = tools.folded(path, "--event", "cpu-clock")
    calls = {stack[-2:]: count for stack, count in stacks.items()}
    assert calls == {("main", "heavy"): 3, ("main", "light"): 2}
    faults, _ = tools.folded(path, "--event", "page-faults")
    assert [(stack[-1], count) for stack, count in faults.items()] == [("heavy", 1)]
    tools.tool("babeltrace2")
    assert tools.perfmill("view", path, "-viewer", "lttng").stdout.count("page-faults") == 1
    with pytest.raises(AssertionError, match="fails to open"):
        TraceZip(path)
