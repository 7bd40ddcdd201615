"""pprof output, as pprof, protoc and the Go compiler read it; and the perf_to_profile drop-in."""

import gzip
import re
import shutil

import pytest
from support import pprof, synth
from support.synth import Event, Recording
from support.tools import (
    BUILD,
    PROGRAMS,
    compile_program,
    drop_in,
    perf_record,
    perfmill,
    run,
    tool,
)

TEXT = 0x400000


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    flags = ("-O2", "-g", "-pthread", "-Wl,--build-id")
    return compile_program(tmp_path_factory.mktemp("bin") / "app", "two_to_one.c", flags=flags)


@pytest.fixture(scope="module")
def real_pprof(tmp_path_factory):
    path = tmp_path_factory.mktemp("go") / "pprof"
    pprof.go("build", "-o", path, "cmd/pprof")
    return path


def convert(tmp_path, *arguments):
    perfmill("convert", *arguments, "-o", tmp_path / "out.pb.gz")
    return pprof.load(tmp_path / "out.pb.gz")


def cumulative_shares(top):
    rows = re.findall(r"^\s*\S+ +\S+% +\S+% +\S+ +(\S+)% +(.+?)(?: \(inline\))?$", top, re.M)
    return {name: float(share) for share, name in rows}


def test_pprof_runs_the_drop_in_on_a_compressed_dwarf_recording(tmp_path, program, real_pprof):
    # At this rate the ring holds what comes while perf waits its turn on a busy machine.
    flags = ("-z", "--call-graph", "dwarf", "-F", 999, "-m", 512)
    path = perf_record(tmp_path / "perf.data", program, 800, flags=flags)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/perf_to_profile").symlink_to(BUILD / "perf_to_profile")
    env = {"PATH": tmp_path / "bin", "PPROF_TMPDIR": tmp_path}
    shares = cumulative_shares(run(real_pprof, "-top", path, env=env).stdout)
    assert 55 < shares["heavy"] < 78 and 22 < shares["light"] < 45
    assert min(shares[name] for name in ("churn", "work", "main", "_start")) > 90


def test_names_lines_and_inline_frames_survive_the_binary(tmp_path, program, real_pprof):
    copy = shutil.copy(program, tmp_path / "copy")
    profile = convert(tmp_path, perf_record(tmp_path / "perf.data", copy, 100))
    (tmp_path / "copy").unlink()
    source = (PROGRAMS / "two_to_one.c").read_text().splitlines()
    inner, outer = max(profile.samples, key=lambda sample: sample.values[0]).locations[0].lines
    assert inner.name == "churn" and "value" in source[inner.line - 1] + source[inner.line]
    assert f"{outer.name}(void)" in source[outer.start_line - 1]
    assert "return churn" in source[outer.line - 1] and outer.file.endswith("two_to_one.c")
    notes = run(tool("readelf"), "-n", program).stdout
    assert f"Build ID: {profile.mappings[0].build_id}\n" in notes
    assert cumulative_shares(run(real_pprof, "-top", tmp_path / "out.pb.gz").stdout)["churn"] > 90


def test_threads_are_labelled_and_the_workload_comes_first(tmp_path, program, real_pprof):
    command = (tool("env"), program, 100, "threads")
    profile = convert(tmp_path, perf_record(tmp_path / "perf.data", *command, event="cpu-clock"))
    assert profile.mappings[0].file == str(program)
    named = {(s.labels["pid"], s.labels["tid"], s.labels["comm"]) for s in profile.samples}
    workers = {thread for thread in named if thread[2] in ("first thread", "second;one")}
    assert len({tid for _, tid, _ in workers}) == 2 and len({pid for pid, _, _ in named}) == 1
    tags = run(real_pprof, "-tags", tmp_path / "out.pb.gz").stdout
    assert "first thread" in tags and all(str(tid) in tags for _, tid, _ in workers)


def test_pprof_keeps_labels_that_are_zero(tmp_path, real_pprof):
    recording = Recording(Event(sample_type=synth.BASIC | synth.CPU))
    recording.sample(TEXT, pid=0, cpu=0)
    convert(tmp_path, recording.save(tmp_path / "in"), "--labels", "pid,cpu,comm")
    raw = run(real_pprof, "-raw", tmp_path / "out.pb.gz").stdout
    assert "comm:[swapper]" in raw and "cpu:[0 cpu]" in raw and "pid:[0 id]" in raw


def two_events():
    fields = synth.BASIC | synth.ID
    rare, busy = (
        Event("instructions", fields, type=0),
        Event("cycles", fields, (2,), 0),
    )
    recording = Recording(rare, busy, Event("dummy:u", fields, (3,), config=9))
    recording.mmap(TEXT, 0x1000, "/absent/app")
    recording.sample(TEXT, period=10**9)
    for _ in range(5):
        recording.sample(TEXT, event=1, period=20)
    return recording


def totals(profile):
    return dict(zip(profile.types, map(sum, zip(*(sample.values for sample in profile.samples)))))


def test_unlike_events_are_never_added_and_the_busy_one_is_the_default(tmp_path):
    path = two_events().save(tmp_path / "in")
    profile = convert(tmp_path, path)
    assert totals(profile) == {
        ("instructions_samples", "count"): 1,
        ("instructions", "count"): 10**9,
        ("cycles_samples", "count"): 5,
        ("cycles", "count"): 100,
    }
    assert profile.default_type == "cycles"
    result = perfmill("convert", path, "--to", "folded", "-o", "-")
    assert result.stdout == ":100;[app] 5\n" and "Left out: instructions" in result.stderr


def test_events_of_one_name_stay_apart(tmp_path):
    recording = two_events()
    recording.events[0].name = recording.events[1].name = "cycles"
    found = totals(convert(tmp_path, recording.save(tmp_path / "in")))
    assert (found["cycles", "count"], found["cycles#2", "count"]) == (10**9, 100)


@pytest.mark.parametrize(
    ("event", "kind"),
    [("cpu-clock", ("cpu", "nanoseconds")), ("page-faults:u", ("page-faults:u", "count"))],
)
def test_counts_and_summed_periods_have_their_true_units(tmp_path, program, event, kind):
    path = perf_record(tmp_path / "perf.data", program, 50, event=event, flags=("-F", 997))
    periods = list(map(int, run(tool("perf"), "script", "-F", "period", "-i", path).stdout.split()))
    assert totals(convert(tmp_path, path)) == {
        ("samples", "count"): len(periods),
        kind: sum(periods),
    }


def test_names_that_are_not_utf8_still_decode(tmp_path):
    recording = Recording()
    recording.comm(b"caf\xe9\n;x")
    recording.mmap(TEXT, 0x1000, b"/absent/\xff\x1b[2J")
    recording.sample(TEXT)
    path = recording.save(tmp_path / "in")
    assert convert(tmp_path, path).samples[0].labels["comm"] == "caf\ufffd\n;x"
    (tmp_path / "p.proto").write_text('syntax = "proto3"; message P { repeated string s = 6; }')
    data = gzip.decompress((tmp_path / "out.pb.gz").read_bytes())
    run(tool("protoc"), "--decode=P", "p.proto", input=data, text=False, cwd=tmp_path)
    result = perfmill("convert", path, "--to", "folded", "-o", "-")
    assert result.stdout == "caf\\xe9\\x0a:x;[\\xff\\x1b[2J] 1\n"
    assert "\x1b" not in result.stderr + perfmill("info", path).stdout


@pytest.mark.threads
def test_a_profile_of_many_gzip_pieces_is_one_valid_stream(tmp_path):
    recording = Recording(Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.mmap(TEXT, 0x100000, "/absent/app")
    chain = list(range(TEXT + 1, TEXT + 4001))
    for index in range(700):
        recording.sample(TEXT + index, [synth.CONTEXT_USER, TEXT + index, *chain])
    path = recording.save(tmp_path / "in")
    outputs = [
        perfmill("convert", path, "--to=pprof", "-o-", j, text=False).stdout for j in ("-j1", "-j8")
    ]
    assert outputs[0] == outputs[1]
    data = gzip.decompress(outputs[0])
    assert len(data) > 4 << 20 and len(pprof.message(data)[2]) == 700


def test_go_finds_the_hot_call_edge_and_builds_with_it(tmp_path):
    shutil.copy(PROGRAMS / "hot_call.go", tmp_path / "main.go")
    pprof.go("build", "-o", "app", "main.go", cwd=tmp_path)
    path = perf_record(tmp_path / "perf.data", tmp_path / "app", event="cpu-clock", flags=("-g",))
    for name in ("default.pgo", "plain.pb.gz"):
        perfmill("convert", path, "-o", tmp_path / name)
        edges = pprof.go("tool", "preprofile", "-i", tmp_path / name).stdout.splitlines()
        assert edges[1:3] == ["main.caller", "main.callee"]
        offset, weight = map(int, edges[3].split())
        assert offset == 2 and weight > 100
    files = (mapping.file for mapping in pprof.load(tmp_path / "default.pgo").mappings)
    assert not any("kernel" in file for file in files)
    compile = ("tool", "compile", "-p", "main", "-pgoprofile", "default.pgo", "-d=pgodebug=1")
    listing = pprof.go("list", "-export", "-f", "packagefile os={{.Export}}", "os").stdout
    (tmp_path / "importcfg").write_text(listing)
    used = pprof.go(*compile, "-importcfg", "importcfg", "main.go", cwd=tmp_path).stdout
    assert "hot-callsite-thres" in used
    result = perfmill("convert", path, "--no-inline", "-o", tmp_path / "bad.pgo", status=1)
    assert "start line" in result.stderr


def test_the_drop_in_keeps_its_sample_types_and_writes_in_place(tmp_path):
    recording = two_events()
    recording.features[5] = recording.string("6.12")
    path, output = recording.save(tmp_path / "in"), tmp_path / "out"
    output.write_bytes(b"old" * 9999)
    assert "-f" in drop_in("perf_to_profile", "-i", path, "-o", output, status=1).stderr
    with open(output, "rb") as opened_before:
        assert drop_in("perf_to_profile", "-i", path, "-o", output, "-f", "-j").stdout == ""
        data = opened_before.read()
    assert data == output.read_bytes() and data[:2] != b"\x1f\x8b"
    profile = pprof.load(output)
    names = [event.name + suffix for event in recording.events for suffix in ("_sample", "_event")]
    assert totals(profile) == dict(
        zip(((name, "count") for name in names), (1, 10**9, 5, 100, 0, 0))
    )
    assert profile.default_type == "cycles_event" and "perf-version:6.12" in profile.comments


def test_the_drop_in_fails_with_status_1_and_keeps_the_old_output(tmp_path):
    path, output = Recording().save(tmp_path / "in"), tmp_path / "out"
    output.write_text("old")
    for arguments in (("-i", path, "-o", output, "-f"), ("-i", path), ("-x",), ()):
        assert drop_in("perf_to_profile", *arguments, status=1).stderr.count("\n") == 1
    assert output.read_text() == "old"
