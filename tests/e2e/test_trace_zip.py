"""trace.zip as an output of `convert`, and as an input of every command."""

import json
import random
import re
import zipfile

import pytest
from support import perfview, synth, tools
from support.perfview import TraceZip

MS = 10**6
SWITCH, SWITCH_OUT = 14, 1 << 13
WITH_CHAINS = synth.BASIC | synth.CALLCHAIN


def convert(source, folder, *flags):
    said = tools.perfmill("convert", source, "-o", folder / "t.trace.zip", *flags).stderr
    return TraceZip(folder / "t.trace.zip"), said


def timer(sample_type=synth.BASIC):
    return synth.Recording(synth.Event(sample_type=sample_type, period=MS))


def weights_by_name(trace):
    totals = {}
    for sample, ms in perfview.cpu_weights(trace.samples):
        totals[sample.comm] = totals.get(sample.comm, 0) + ms
    return {name: round(ms, 3) for name, ms in totals.items() if name != "swapper"}


@pytest.mark.parametrize("cpu_field", [0, synth.CPU])
def test_each_sample_weighs_its_period(tmp_path, cpu_field):
    recording = timer(synth.BASIC | cpu_field)
    recording.comm("steady", tid=1, time=1)
    recording.comm("bursty", tid=2, time=2)
    for ms in range(1, 4001):
        recording.sample(0x10, tid=1, cpu=0, time=ms * MS)
        if ms % 10 < 2:
            recording.sample(0x20, tid=2, cpu=1, time=ms * MS + 700_000)
    trace, _ = convert(recording.save(tmp_path / "p"), tmp_path)
    assert weights_by_name(trace) == {"steady": 4000, "bursty": 800}


def test_samples_without_times_still_have_weight(tmp_path):
    recording = timer(synth.IP | synth.TID)
    recording.comm("app")
    for _ in range(5):
        recording.sample(0x10)
    assert weights_by_name(convert(recording.save(tmp_path / "p"), tmp_path)[0]) == {"app": 5}


def test_switch_records_alone_give_blocked_time(tmp_path):
    recording = timer()
    recording.comm("app", time=1)
    recording.sample(0x10, time=MS)
    for out_ms, in_ms in ((2, 12), (20, 25)):
        recording.side(SWITCH, b"", synth.USER | SWITCH_OUT, time=out_ms * MS)
        recording.side(SWITCH, b"", time=in_ms * MS)
    recording.sample(0x10, time=90 * MS)
    trace, _ = convert(recording.save(tmp_path / "p"), tmp_path)
    blocked = [(s.comm, round(ms)) for s, ms in perfview.blocked_weights(trace.samples) if ms]
    assert blocked == [("app", 10), ("app", 5)]


def test_only_cpu_samples_look_like_them(tmp_path):
    fields = synth.BASIC | synth.IDENTIFIER
    recording = synth.Recording(
        synth.Event('page"fau;lts{', fields, (1,), config=2),
        synth.Event("cycles", fields, (2,), type=0),
        synth.Event("cpu-clock:u", fields, (3,)),
    )
    for event, count in enumerate((2, 3, 4)):
        for _ in range(count):
            recording.sample(0x1234, event=event)
    trace, said = convert(recording.save(tmp_path / "p"), tmp_path)
    assert [sample.event for sample in trace.cpu_samples] == ["cpu-clock"] * 4
    assert trace.event_counts() == {"page_fau_lts_": 2, "cycles": 3} and "cycles 3" in said
    assert trace.events()[0]["fields"] == " ip = 0x1234, period = 1000 "


def test_frames_keep_to_the_grammar(tmp_path):
    paths = [
        "/a/gone (deleted)",
        "/a (x86)/b(1).so",
        "/a/street.map",
        "/a/jitted-1-2.so",
        "/a/\nb/",
    ]
    recording = timer(WITH_CHAINS)
    for number, path in enumerate([*paths, "//anon"], 1):
        recording.mmap(number << 20, 0x1000, path)
    jit = 6 << 20
    names = ["void [App] A::B()[OptimizedTier1]", "JS:*f [x] (a.js)", "stub<1> Prestub"]
    lines = [f"{jit + 16 * number:x} 10 {name}\n" for number, name in enumerate(names)]
    (tmp_path / "perf-100.map").write_text("".join(lines))
    chain = [*(number << 20 | 8 for number in range(1, 7)), jit + 24, jit + 40, 0x999]
    recording.sample(chain[0], [synth.CONTEXT_USER, *chain], period=2**40)
    recording.raw(synth.LOST, recording.words([1, 5, synth.PID, recording.clock]))
    recording.sample(chain[0], [synth.CONTEXT_USER, chain[0]])
    flags = ("--jit-dir", tmp_path, "--raw-chains")
    trace, _ = convert(recording.save(tmp_path / "p"), tmp_path, *flags)
    symbols, modules = zip(*trace.cpu_samples[0].frames)
    assert symbols == ("[unknown]",) * 5 + (*names, "[unknown]")
    assert modules[:2] == ("/a/gone", "/a _x86_/b_1_.so")
    assert modules[5:8] == ("/tmp/perf-100.map", "/tmp/jit-100.code", "/tmp/jit-100.code")
    assert len(trace.cpu_samples) == 2 and trace.members["perf-100.map"] == "".join(lines).encode()


def test_stack_dumps_stay_out_of_the_archive(tmp_path):
    fields = synth.BASIC | synth.REGS_USER | synth.STACK_USER
    recording = synth.Recording(synth.Event(sample_type=fields, user_registers=1, stack_size=64))
    recording.sample(0x10, registers=[0x5345435245540000], stack=b"a SECRET on the stack")
    trace, said = convert(recording.save(tmp_path / "p"), tmp_path)
    assert len(trace.cpu_samples) == 1 and "private" in said and "perf.data" in trace.members
    assert not any(b"SECRET" in data or b"TERCES" in data for data in trace.members.values())


def test_the_archives_recording_has_the_stacks_that_were_unwound(tmp_path):
    source, search = tools.corpus("recorded/perf-6.12/dwarf-i386.data"), tools.corpus("recorded")
    flags = ("--symfs", search / "symfs")
    trace, _ = convert(source, tmp_path, *flags)
    (tmp_path / "inside").write_bytes(trace.members["perf.data"])
    stacks, _ = tools.folded(tmp_path / "inside", "--reject-stack-data", *flags)
    assert stacks == tools.folded(source, *flags)[0] and min(map(len, stacks)) > 4
    script = (tools.tool("perf"), "script", "-G", "-F", "tid", "-i", tmp_path / "inside")
    assert len(tools.run(*script).stdout.split()) == len(trace.cpu_samples) == 79


def test_a_recording_that_cannot_be_filtered_is_left_out(tmp_path):
    source = tools.corpus("recorded/perf-6.1/leader-sampling.data")
    trace, said = convert(source, tmp_path, "--time", "1,")
    assert "cannot be scrubbed" in said and "perf.data" not in trace.members
    stacks, _ = tools.folded(trace.path, "--weight", "samples")
    assert sum(stacks.values()) == len(trace.cpu_samples) > 0


def test_what_a_filter_leaves_out_stays_out(tmp_path):
    recording = timer()
    for pid, name in ((1, "wanted"), (2, "unwanted")):
        recording.comm(name, pid=pid)
        recording.mmap(0x1000, 0x1000, "//anon", pid=pid)
        recording.sample(0x1010, pid=pid)
        (tmp_path / f"perf-{pid}.map").write_text(f"1000 20 {name}_code\n")
    path = recording.save(tmp_path / "p")
    trace, _ = convert(path, tmp_path, "--pid", 1, "--jit-dir", tmp_path)
    assert len(trace.cpu_samples) == 1 and "perf.data" in trace.members
    assert tools.folded(trace.path)[0] == {("wanted", "wanted_code"): 1}
    assert not any(b"unwanted" in data for data in trace.members.values())
    tools.perfmill("convert", path, "--pid", 3, "-o", trace.path, status=1)
    assert len(TraceZip(trace.path).cpu_samples) == 1


@pytest.mark.threads
def test_the_bytes_are_the_same_for_any_jobs_and_through_a_pipe(tmp_path):
    recording = timer(WITH_CHAINS)
    for number in range(5000):
        recording.sample(number, [synth.CONTEXT_USER, *range(number + 1, number + 20)])
    path = recording.save(tmp_path / "p")
    outputs = [
        tools.perfmill(
            "convert", path, "--to", "trace-zip", "-o", "-", "-j", jobs, text=False
        ).stdout
        for jobs in (1, 3)
    ]
    assert outputs[0] == outputs[1]
    (tmp_path / "perf.trace.zip").write_bytes(outputs[0])
    tools.run(tools.tool("unzip"), "-tq", tmp_path / "perf.trace.zip")
    assert TraceZip(tmp_path / "perf.trace.zip").members["perf.data"] == path.read_bytes()
    info = tools.perfmill("info", "-", "--json", input=outputs[0], text=False).stdout
    assert json.loads(info)["samples"] == 5000
    piped = tmp_path / "piped.trace.zip"
    tools.perfmill("convert", "-", "-o", piped, input=recording.pipe_bytes(), text=False)
    assert len(TraceZip(piped).cpu_samples) == 5000


def small_recordings():
    rows = [row for row in tools.manifest() if row["samples"].isdigit()]
    # A sample that reads a group of counters becomes an event for each of them.
    rows = [row for row in rows if not re.search("leader-sampling|add_counter", row["file"])]
    return [row["file"] for row in rows if 0 < int(row["samples"]) < 3000][::3]


@pytest.mark.parametrize("name", small_recordings())
def test_every_sample_of_a_real_recording_is_in_the_text_or_in_ctf(tmp_path, name):
    source = tools.corpus(name)
    trace, _ = convert(source, tmp_path)
    has_ctf = "ctf/ust/64-bit/metadata" in trace.members
    counts = [
        event["samples"]
        for event in json.loads(tools.perfmill("info", source, "--json").stdout)["events"]
    ]
    assert len(trace.cpu_samples) + (len(trace.events()) if has_ctf else 0) == sum(counts)


def test_a_recording_that_is_a_folder_goes_in_as_one_file(tmp_path):
    tools.perf_record(tmp_path / "p", "seq", 5_000_000, flags=("--threads",))
    trace, _ = convert(tmp_path / "p", tmp_path)
    info = json.loads(tools.perfmill("info", trace.path, "--json").stdout)
    assert info["samples"] == len(trace.cpu_samples) > 0


def test_perfcollects_own_archive_is_an_input():
    info = tools.perfmill("info", tools.corpus("perfview/symbol-tests.trace.zip"), "--json")
    assert json.loads(info.stdout)["samples"] == 602
    said = tools.perfmill("info", tools.corpus("perfview/clr-only.trace.zip"), status=1).stderr
    assert "holds no samples" in said


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as output:
        for name, data in members.items():
            output.writestr(name, data)
    return path


def test_each_archive_is_named_by_its_own_map(tmp_path):
    recording = timer()
    recording.mmap(0x1000, 0x1000, "//anon")
    recording.sample(0x1000)
    data = recording.file_bytes()
    inputs = [
        archive(tmp_path / name, {"x\\perf.data": data, "../x/perf-100.map": f"1000 10 {name}\n"})
        for name in ("first", "second")
    ]
    stacks, _ = tools.folded(*inputs, recording.save(tmp_path / "plain"))
    assert sum(stacks.values()) == 3
    assert {stack[-1]: n for stack, n in stacks.items() if stack[-1].isalpha()} == {
        "first": 1,
        "second": 1,
    }


def test_an_archive_with_only_the_text_is_read_from_that(tmp_path):
    text = tools.corpus("perfview/script/twogenericsame.perf.data.dump").read_bytes()
    path = archive(tmp_path / "t.trace.zip", {"t/perf.data": b"", "t/perf.data.txt": text})
    assert sum(tools.folded(path)[0].values()) == 2


def test_a_damaged_archive_gets_one_clear_line(tmp_path):
    recording = timer()
    for number in range(500):
        recording.sample(number)
    whole = archive(tmp_path / "whole", {"perf.data": recording.file_bytes()}).read_bytes()
    for data in (whole[: len(whole) // 2], whole[:900] + bytes(20) + whole[920:]):
        (tmp_path / "bad").write_bytes(data)
        said = tools.perfmill("info", tmp_path / "bad", status=1).stderr
        assert said.count("\n") == 1 and "damaged" in said


def unzip_nettrace(name, folder):
    (folder / "eventpipe").mkdir(parents=True)
    (folder / "binaries").mkdir()
    (folder / "perfcollect.log").write_text("reason: collection: collected\n")
    with zipfile.ZipFile(tools.corpus(f"perfview/nettrace/{name}.nettrace.zip")) as source:
        data = source.read(source.namelist()[0])
    (folder / "eventpipe/app.7.nettrace").write_bytes(data)
    return folder / "eventpipe/app.7.nettrace", data


def test_a_member_may_be_larger_than_4_gib(tmp_path):
    unzip_nettrace("only_managed_samples", tmp_path / "raw")
    with open(tmp_path / "raw/jit-7.dump", "wb") as sparse:
        sparse.truncate(2**32 + 5)
    tools.perfmill("stop", tmp_path / "t", "-from", tmp_path / "raw")
    with zipfile.ZipFile(tmp_path / "t.trace.zip") as large:
        assert large.getinfo("t.trace/jit-7.dump").file_size == 2**32 + 5
        assert b"collected" in large.read("t.trace/perfcollect.log")


def test_damaged_nettraces_never_crash(tmp_path):
    path, whole = unzip_nettrace("only_managed_samples", tmp_path / "raw")
    finish = ("stop", tmp_path / "t", "-from", tmp_path / "raw")
    assert "lacks its last" not in tools.perfmill(*finish).stderr
    generator = random.Random(2)
    for _ in range(20):
        data = bytearray(whole[: generator.randrange(min(len(whole), 30000))])
        for at in generator.sample(range(len(data)), min(len(data), 5)):
            data[at] = generator.choice((0, 0xFF, generator.randrange(256)))
        path.write_bytes(data)
        result = tools.perfmill(*finish, status=None)
        assert result.returncode in (0, 1) and "lacks its last events" in result.stderr
