"""The container: old, new, foreign and damaged forms of perf.data."""

import json
import random
import struct
import subprocess
import sys

import pytest
from support import pprof, synth
from support.synth import Event, Recording
from support.tools import (
    BUILD,
    compile_program,
    environment,
    folded,
    perf_record,
    perfmill,
    run,
    tool,
)

TEXT = 0x400000
CHAIN = synth.BASIC | synth.CALLCHAIN


def simple(*events, samples=10, **options):
    recording = Recording(*events, **options)
    recording.comm("app", exec=True)
    recording.mmap(TEXT, 0x1000, "/absent/app")
    for _ in range(samples):
        recording.sample(TEXT + 0x10)
    return recording


def stacks(tmp_path, data, *flags):
    path = tmp_path / "perf.data"
    path.write_bytes(data if isinstance(data, (bytes, bytearray)) else data.file_bytes())
    return folded(path, *flags)


def info(path, *flags):
    return json.loads(perfmill("info", "--json", path, *flags).stdout)


def patched(data, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, offset, *values)
    return data


TEN = {("app", "[app]"): 10}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    flags = ("-O1", "-g", "-fno-omit-frame-pointer", "-pthread")
    return compile_program(tmp_path_factory.mktemp("bin") / "app", "two_to_one.c", flags=flags)


def test_unknown_records_and_features_are_skipped_and_counted(tmp_path):
    recording = simple(samples=5)
    for kind in (120, 120, 40, 0x7FFFFFFF):
        recording.raw(kind, b"anything" * 3)
    for _ in range(5):
        recording.sample(TEXT)
    recording.features[5] = recording.string("9.9")
    recording.features[77] = b"new"
    found, said = stacks(tmp_path, recording, "--strict")
    assert found == TEN
    assert "4 records of unknown type" in said and "1 feature section of unknown kind: 77" in said
    assert info(tmp_path / "perf.data")["record_types"]["TYPE_120"] == 2


@pytest.mark.parametrize("size", [64, 72, 80, 96, 104, 112, 120, 136, 144, 176, 256])
@pytest.mark.parametrize("layout", ["file_bytes", "pipe_bytes"])
def test_attributes_of_any_size(tmp_path, size, layout):
    assert stacks(tmp_path, getattr(simple(Event(size=size)), layout)())[0] == TEN


@pytest.mark.parametrize("words", [3, 6, 9])
def test_time_conversion_and_id_index_of_any_length(tmp_path, words):
    recording = Recording()
    recording.raw(synth.TIME_CONV, recording.words([31, 1 << 30, 5, 0, 0, 1, 0, 0, 0][:words]))
    recording.raw(synth.ID_INDEX, recording.words([1, 1, 0, 0, 0] + [0, 0] * (words > 3)))
    recording.raw(synth.FINISHED_INIT)
    recording.records += simple().records
    assert stacks(tmp_path, recording, "--strict")[0] == TEN


@pytest.mark.parametrize("order", "<>")
def test_every_sample_field_is_stepped_over_in_real_order(tmp_path, order):
    every = (1 << 25) - 1 & ~synth.WEIGHT
    event = Event(sample_type=every, read_format=0b10111, branch_sample_type=1 << 17 | 8)
    event.user_registers, event.interrupt_registers, event.stack_size = 0b111, 0b11, 16
    recording = simple(event, samples=0, order=order)
    recording.side(synth.CGROUP_RECORD, recording.pack("Q", 7) + synth.padded("/slice"))
    fields = {"raw": b"12345", "branches": [(1, 2)], "registers": [1, 2, 3], "stack": b"x" * 8}
    fields |= {"read": [500, 1, 1, 1, 0], "weight": 3 << 32 | 44, "cgroup": 7, "aux": bytes(8)}
    recording.sample(TEXT, [synth.CONTEXT_USER, TEXT], cpu=3, **fields)
    labels = "cpu,weight,cgroup,data_page_size,code_page_size"
    output = tmp_path / "out.pb.gz"
    perfmill(
        "convert", recording.save(tmp_path / "in"), "-o", output, "--strict", "--labels", labels
    )
    (sample,) = pprof.load(output).samples
    assert sample.values == [1, 500]
    assert list(sample.labels.values()) == ["/slice", 2 << 20, 3, 4096, 44]


def test_an_empty_branch_stack_may_lack_its_hardware_index(tmp_path):
    event = Event(sample_type=synth.BASIC | synth.BRANCH_STACK | synth.WEIGHT)
    recording = simple(event)
    event.branch_sample_type = 1 << 17
    assert stacks(tmp_path, recording, "--strict")[0] == TEN


def test_unknown_sample_fields_are_refused_by_name(tmp_path):
    path = simple(Event("future", synth.BASIC | 1 << 40)).save(tmp_path / "in")
    result = perfmill("convert", path, "-o", tmp_path / "out.pb.gz", status=1)
    assert "event future" in result.stderr and "newer" in result.stderr


def test_each_record_is_read_in_the_layout_of_its_own_event(tmp_path):
    short = Event("short", synth.IDENTIFIER | synth.IP | synth.TID | synth.TIME, ids=(1, 2))
    long = Event("long", short.sample_type | synth.CPU | synth.PERIOD | synth.ADDR, ids=(3,))
    recording = Recording(short, long)
    recording.sample(TEXT, time=300, id=2)
    recording.sample(TEXT, time=500, event=1, period=7)
    recording.sample(TEXT, time=500, id=99)
    recording.mmap(TEXT, 0x1000, "/absent/late", time=400, event=1)
    recording.mmap(TEXT, 0x1000, "/absent/early", time=200)
    found, said = stacks(tmp_path, recording, "--event", "short")
    assert found == {(":100", "[early]"): 1}
    assert "1 sample whose id belongs to no event" in said
    long_only = stacks(tmp_path, recording, "--event", "long", "--weight", "period")[0]
    assert long_only == {(":100", "[late]"): 7}


def test_a_tracepoint_beside_the_timer(tmp_path, program):
    events = ("-e", "cpu-clock", "-e", "sched:sched_process_exit", "-g")
    path = perf_record(tmp_path / "perf.data", program, 50, "threads", event=None, flags=events)
    counts = {event["name"]: event["samples"] for event in info(path)["events"]}
    assert counts["sched:sched_process_exit"] == 3
    assert counts["cpu-clock"] == len(perf_lines(path, "event", "cpu-clock"))


def perf_lines(path, fields, word=""):
    text = run(tool("perf"), "script", "-G", "-F", fields, "-i", path).stdout
    return [line for line in text.splitlines() if word in line]


@pytest.mark.parametrize("read_format", [bits | 8 for bits in range(32) if not bits & 8])
def test_counter_groups_weigh_by_difference_in_every_read_format(tmp_path, read_format):
    leader = Event("leader", synth.BASIC | synth.READ | synth.ID, read_format=read_format)
    recording = simple(leader, Event("member", leader.sample_type, ids=(2,), config=2), samples=0)
    times = [9] * bin(read_format & 3).count("1")
    for values in ((100, 5), (250, 5), (300, 12)):
        words = [2, *times]
        for id, value in enumerate(values, 1):
            words += [value] + [id] * (read_format >> 2 & 1) + [0] * (read_format >> 4)
        recording.sample(TEXT, read=words)
    events = info(recording.save(tmp_path / "in"))["events"]
    assert [(e["profile_samples"], e["profile_period_sum"]) for e in events] == [(3, 300), (2, 12)]


def test_leader_sampling_agrees_with_perf(tmp_path, program):
    path = perf_record(tmp_path / "perf.data", program, 100, event="{cpu-clock,task-clock}:S")
    for event in info(path)["events"]:
        periods = [int(line.split()[0]) for line in perf_lines(path, "period,event", event["name"])]
        assert (event["profile_samples"], event["profile_period_sum"]) == (
            len(periods),
            sum(periods),
        )
        assert periods


def compress(recording, kind, chunk=97):
    """One stream, whose frame is never ended, cut so that records straddle the pieces."""
    plain = b"".join(recording.records)
    packed = run(tool("zstd"), "-c", "--no-check", input=plain, text=False).stdout
    recording.records = []
    for at in range(0, len(packed), chunk):
        piece = packed[at : at + chunk]
        if kind == synth.COMPRESSED2:
            piece = recording.pack("Q", len(piece)) + piece + b"\xff" * (-len(piece) % 8)
        recording.raw(kind, piece)
        recording.round()
    return recording


@pytest.mark.parametrize("kind", [synth.COMPRESSED, synth.COMPRESSED2])
def test_both_compressed_forms(tmp_path, kind):
    found, _ = stacks(tmp_path, compress(simple(samples=20000), kind, 997), "--strict")
    assert found == {("app", "[app]"): 20000}


@pytest.mark.parametrize(("mebibytes", "status"), [(250, 0), (1 << 14, 1)])
def test_a_stream_that_expands_without_end_is_refused(tmp_path, mebibytes, status):
    # zstd blocks of 4 bytes, each standing for 128 KiB of one byte: records of 0x8080 bytes.
    block = (128 << 10 << 3 | 1 << 1).to_bytes(3, "little") + b"\x80"
    packed = bytes.fromhex("28b52ffd 00 38") + block * 8 * mebibytes
    recording = simple()
    for at in range(0, len(packed), 4000):
        recording.raw(synth.COMPRESSED, packed[at : at + 4000])
    found, said = folded(recording.save(tmp_path / "perf.data"), status=status)
    assert found == ({} if status else TEN)
    assert ("grows over 8192 times" in said) == bool(status)


def test_an_overflowed_compressed_record_keeps_what_came_before(tmp_path):
    recording = compress(simple(), synth.COMPRESSED2)
    recording.raw(synth.COMPRESSED2, recording.pack("Q", 70000) + bytes(64))
    found, said = stacks(tmp_path, recording)
    assert found == TEN and "overflows" in said


@pytest.mark.parametrize("flags", [(), ("-z",), ("--threads",), ("--threads", "-z"), ("pipe",)])
def test_every_layout_that_perf_writes(tmp_path, program, flags):
    path = tmp_path / "perf.data"
    if flags == ("pipe",):
        with open(path, "wb") as file:
            perf_record("-", program, 200, "threads", flags=("-g",), stdout=file)
    else:
        perf_record(path, program, 200, "threads", flags=("-g", *flags))
    found, _ = folded(path, "--no-inline")
    assert sum(found.values()) == len(perf_lines(path, "tid"))
    heavy, light = (sum(n for s, n in found.items() if s[-1] == f) for f in ("heavy", "light"))
    assert heavy + light > 0.9 * sum(found.values()) and 1.4 < heavy / light < 2.8


def test_build_id_padding_of_perf_6_12_is_repaired(tmp_path):
    recording = simple()
    for number, path in enumerate(("/absent/other", "/absent/app", "/absent/last"), 1):
        recording.build_id(path, bytes([number]) * 20, stray_zeros=36)
    found = info(recording.save(tmp_path / "in"))
    assert len(found["build_ids"]) == 3 and found["binaries"][0]["build_id"] == "02" * 20
    assert "perf 6.12" in found["damage"][0]


def test_a_killed_recorder_leaves_every_whole_record(tmp_path):
    recording = simple()
    data = recording.file_bytes()
    end = sum(struct.unpack_from("<QQ", data, 40))
    found, said = stacks(tmp_path, patched(data[:end], 48, "<Q", 0) + recording.records[-1][:20])
    assert found == TEN and "killed" in said
    perfmill("convert", tmp_path / "perf.data", "--strict", "-o", tmp_path / "o.folded", status=1)
    assert not (tmp_path / "o.folded").exists()


@pytest.mark.parametrize("layout", ["file_bytes", "pipe_bytes"])
def test_a_cut_anywhere_leaves_every_whole_record(tmp_path, layout):
    recording = simple()
    data = getattr(recording, layout)()
    first, size = data.index(recording.records[2]), len(recording.records[2])
    for cut in [0, 7, 16, 104, *random.Random(1).sample(range(len(data)), 25)]:
        (tmp_path / "cut").write_bytes(data[:cut])
        whole = max(0, min(10, (cut - first) // size))
        command = ("convert", tmp_path / "cut", "--to", "folded", "-o", "-")
        result = perfmill(*command, status=0 if whole else 1)
        assert result.stdout == (f"app;[app] {whole}\n" if whole else "")
        if not whole:
            assert result.stderr.count("\n") == 1
        elif layout == "file_bytes" or (cut - first) % size:
            assert "cut" in result.stderr


def test_a_record_of_size_zero_ends_the_data(tmp_path):
    recording = simple()
    recording.records.append(struct.pack("<IHH", 9, 0, 0))
    recording.sample(TEXT)
    found, said = stacks(tmp_path, recording)
    assert found == TEN and "below 8" in said


def test_records_too_short_for_their_contents_cost_only_themselves(tmp_path):
    recording = simple(Event(sample_type=CHAIN))
    recording.records.append(bytes(patched(recording.records[-1], 40, "<Q", 2**61)))
    for kind in (synth.MMAP2, synth.COMM, synth.FORK, synth.KSYMBOL, synth.ID_INDEX, synth.ATTR):
        recording.raw(kind, b"\xff" * 8)
    found, said = stacks(tmp_path, recording)
    assert found == TEN and said.count("too short") == 7


@pytest.mark.parametrize("offset", [8, 16, 24, 32, 40, 48, 56, 64])
@pytest.mark.parametrize("value", [1, 2**40, 2**64 - 1])
def test_impossible_sizes_and_offsets_in_the_header(tmp_path, offset, value):
    (tmp_path / "in").write_bytes(patched(simple().file_bytes(), offset, "<Q", value))
    result = perfmill("convert", tmp_path / "in", "--to", "folded", "-o", "-", status=None)
    if offset >= 56 or (offset == 48 and value > 1):
        assert (result.returncode, result.stdout) == (0, "app;[app] 10\n")
    else:
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)


def test_a_feature_outside_the_file_costs_only_itself(tmp_path):
    data = simple().file_bytes()
    table = sum(struct.unpack_from("<QQ", data, 40))
    (tmp_path / "in").write_bytes(patched(data, table, "<QQ", 2**50, 2**50))
    found = info(tmp_path / "in")
    assert (found["machine"]["hostname"], found["machine"]["architecture"]) == ("", "x86_64")
    assert "1 feature section" in found["damage"][0]


def test_attributes_written_over_the_first_records(tmp_path):
    recording = simple()
    data = recording.file_bytes()
    start, size = struct.unpack_from("<QQ", data, 40)
    found, said = stacks(tmp_path, patched(data, 40, "<QQ", start - 40, size + 40))
    assert found == TEN and "perf inject" in said


def test_oversized_kernel_symbol_records_keep_their_time(tmp_path):
    recording = Recording()
    recording.sample(0xFFFFFFFFC0000010, misc=synth.KERNEL, time=2000)
    body = recording.pack("QIHH", 0xFFFFFFFFC0000000, 64, 1, 0) + synth.padded("bpf_prog_1_x")
    recording.raw(synth.KSYMBOL, body + recording.pack("iiQ", 1, 1, 1000) + b"\x7f" * 16)
    assert stacks(tmp_path, recording)[0] == {(":100", "bpf_prog_1_x"): 1}


def remapping(count):
    """Records in time order in which every sample belongs to the mapping just before it."""
    recording = Recording(Event(sample_type=synth.BASIC | synth.RAW))
    for number in range(count):
        recording.mmap(TEXT, 0x1000, f"/absent/lib{number % 3}")
        recording.sample(TEXT, raw=bytes(400), period=number % 3 + 1)
    return recording


@pytest.mark.threads
@pytest.mark.parametrize("disorder", ["by_cpu", "backward", "shuffled"])
@pytest.mark.parametrize("source", ["file", "pipe", "compressed"])
def test_any_disorder_without_round_markers_sorts_in_little_memory(tmp_path, disorder, source):
    recording = remapping(6000)
    records = recording.records
    recording.records = {
        "by_cpu": [record for cpu in range(5) for record in records[cpu::5]],
        "backward": records[::-1],
        "shuffled": random.Random(2).sample(records, len(records)),
    }[disorder]
    if source == "compressed":
        compress(recording, synth.COMPRESSED, 60000)
        recording.records = recording.records[0::2]
    path = "-" if source == "pipe" else recording.save(tmp_path / "in")
    command = ("convert", path, "--sort-memory", 1, "--weight", "period", "--to", "folded", "-o-")
    result = perfmill(*command, input=recording.pipe_bytes(), text=False)
    assert result.stdout == b":100;[lib0] 2000\n:100;[lib1] 4000\n:100;[lib2] 6000\n"


def test_records_may_be_one_round_late(tmp_path):
    recording = Recording()
    recording.sample(TEXT, time=200)
    recording.round()
    recording.mmap(TEXT, 0x1000, "/absent/app", time=100)
    recording.round()
    assert stacks(tmp_path, recording)[0] == {(":100", "[app]"): 1}


def test_an_overwritten_buffer_of_a_later_event_is_older_than_any_round(tmp_path):
    fields, write_backward = synth.BASIC | synth.IDENTIFIER, 1 << 27
    recording = Recording(
        Event("first", fields, ids=(1,)),
        Event("second", fields, ids=(2,), flags=synth.SAMPLE_ID_ALL | write_backward),
    )
    for second, name in enumerate(("early", "late", "later", "last"), 1):
        recording.comm(name, time=second * 10**9)
        recording.round()
    recording.sample(TEXT, event=1, time=10**9 + 1)
    assert stacks(tmp_path, recording)[0] == {("early", "[unknown]"): 1}


def test_spare_flag_bits_are_ignored(tmp_path):
    event = Event(sample_type=synth.BASIC | synth.BRANCH_STACK, branch_sample_type=1 << 11)
    event.flags |= 0xFFFFFF << 40
    recording = simple(event, samples=0)
    recording.mmap(0x500000, 0x1000, "/absent/lib", misc=synth.USER | 0x0FF8)
    recording.sample(TEXT, misc=synth.USER | 0xFFF8, branches=[(0x500004, TEXT, 2**64 - 1)])
    assert stacks(tmp_path, recording)[0] == {("app", "[lib]", "[app]"): 1}


def test_losses_are_reported_once_as_a_share(tmp_path):
    recording = simple(samples=30)
    recording.side(synth.LOST, recording.words([1, 10]))
    recording.side(synth.LOST_SAMPLES, recording.words([10]), time=0)
    recording.side(synth.LOST_SAMPLES, recording.words([500]), misc=1 << 15)
    recording.side(synth.THROTTLE, recording.words([5, 1, 1]))
    _, said = stacks(tmp_path, recording)
    assert "lost 10 samples (25.0% of all)" in said and "throttled sampling 1 time" in said


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("header_size", [56, 72, 104])
def test_the_first_version_of_the_format(tmp_path, order, header_size):
    data = b"PERFFILE" + simple(Event(size=64), order=order).file_bytes()[8:]
    assert stacks(tmp_path, patched(data, 8, order + "Q", header_size), "--strict")[0] == TEN


def test_a_32_bit_big_endian_writers_feature_bitmap(tmp_path):
    data = simple(order=">", arch="ppc").file_bytes()
    (tmp_path / "in").write_bytes(data[:72] + data[76:80] + data[72:76] + data[80:])
    assert info(tmp_path / "in", "--strict")["machine"]["architecture"] == "ppc"


def test_deferred_user_frames_join_their_samples(tmp_path):
    kernel = 0xFFFFFFFF81000000
    recording = simple(Event(sample_type=CHAIN, flags=synth.SAMPLE_ID_ALL | 1 << 38), samples=0)
    recording.kernel(kernel, 0x1000)
    recording.mmap(0x500000, 0x1000, "/absent/lib")
    for cookie, tid in ((TEXT, 100), (TEXT, 100), (TEXT, 101), (77, 100)):
        chain = [synth.CONTEXT_KERNEL, kernel + 8, synth.CONTEXT_USER_DEFERRED, cookie]
        recording.sample(kernel + 8, chain, misc=synth.KERNEL, tid=tid)
    recording.side(synth.CALLCHAIN_DEFERRED, recording.words([TEXT, 2, 0x500008, TEXT + 8]))
    found, said = stacks(tmp_path, recording)
    assert found == {
        ("app", "[app]", "[lib]", "[kernel.kallsyms]"): 2,
        ("app", "[kernel.kallsyms]"): 1,
        (":101", "[kernel.kallsyms]"): 1,
    }
    assert "of 2 samples never came" in said


FEED = """
import sys
head, body = (open(name, "rb").read() for name in sys.argv[1:3])
sys.stdout.buffer.write(head)
for _ in range(int(sys.argv[3])):
    sys.stdout.buffer.write(body)
"""


def test_more_than_four_gibibytes_stream_through_a_small_process(tmp_path):
    recording = simple(Event(sample_type=synth.BASIC | synth.RAW), samples=0)
    (tmp_path / "head").write_bytes(recording.pipe_bytes())
    recording.records = []
    for _ in range(16):
        recording.sample(TEXT, raw=bytes(65000), time=recording.clock)
    recording.round()
    (tmp_path / "body").write_bytes(b"".join(recording.records))
    feeder = [sys.executable, "-c", FEED, tmp_path / "head", tmp_path / "body", "4200"]
    measured = (tool("time"), "-f", "%M", BUILD / "perfmill", "convert", "-", "--to=folded", "-o-")
    with subprocess.Popen(feeder, stdout=subprocess.PIPE, env=environment()) as source:
        result = run(*measured, stdin=source.stdout)
    assert result.stdout == f"app;[app] {16 * 4200}\n"
    assert int(result.stderr.split()[-1]) < 256 * 1024


def test_positions_past_four_gibibytes_in_a_file(tmp_path):
    recording = simple(samples=5)
    hole = 5 << 30
    recording.raw(71, recording.words([hole, 0, 0, 0, 0]))
    after = simple(samples=5).records[2:]
    recording.records += after
    data = recording.file_bytes()
    start, size = struct.unpack_from("<QQ", data, 40)
    split = start + size - len(b"".join(after))
    with open(tmp_path / "in", "wb") as file:
        file.write(patched(data[:split], 48, "<Q", size + hole)[:72] + bytes(32) + data[104:split])
        file.seek(hole, 1)
        file.write(b"".join(after))
    assert folded(tmp_path / "in", "--strict")[0] == TEN
