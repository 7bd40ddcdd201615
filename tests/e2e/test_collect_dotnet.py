"""Collecting from a running .NET program that was given no variables."""

import re
import signal
import tempfile
import zipfile
from pathlib import Path

import pytest
from support import collecting, perfview, tools
from support.collecting import Place, Target
from support.perfview import TraceZip, declared_layouts


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    return collecting.build_dotnet(tmp_path_factory.mktemp("managed"))


def jit_files(pid):
    return [
        path for name in (f"perf-{pid}.map", f"jit-{pid}.dump") for path in Path("/tmp").glob(name)
    ]


@pytest.fixture(scope="module")
def collected(managed, tmp_path_factory):
    """The archive, the summary, the program's own count of GCs, and what was left behind."""
    place = Place(tmp_path_factory.mktemp("collected"))
    with Target(*managed, env={}) as target:
        with place.collect("app", "-pid", target.pid, "-providers", "Test-Orders") as collector:
            before = int(target.ask("nothing"))
            target.ask("foreign")
            target.ask("split")
            target.ask("library")
            collections = int(target.ask("events")) - before
            said = collector.finish()
        left = jit_files(target.pid) + list(place.temporary.iterdir())
        target.ask("events")
        target.end()
    return TraceZip(place.out / "app.trace.zip"), said, collections, left


def managed_frames(trace):
    frames = (frame for sample in trace.cpu_samples for frame in sample.frames)
    return [f for f in frames if re.search(r"\.map$|\.code$|\.dll$|memfd:|//anon", f[1])]


def test_managed_frames_are_named(collected):
    frames = managed_frames(collected[0])
    named = [symbol for symbol, _ in frames if symbol != "[unknown]"]
    assert len(frames) > 3000 and len(named) >= 0.95 * len(frames)
    assert any(symbol.endswith("[PreJIT]") for symbol in named)
    assert re.search(rf"JIT names +{len(named)} of {len(frames)} frames", collected[1])


def test_a_name_that_is_not_ascii_is_kept_and_costs_no_others(collected):
    trace = collected[0]
    name = "Managed::Größe計算("
    in_text = sum(name.encode().decode("latin-1") in s.frames[0][0] for s in trace.cpu_samples)
    stacks, _ = tools.folded(trace.path)
    assert sum(count for stack, count in stacks.items() if name in stack[-1]) == in_text > 100


def test_perfview_sees_the_known_split(collected):
    weights = list(perfview.cpu_weights(collected[0].samples))
    heavy, light = (perfview.total_ms(weights, f"Managed::{name}(") for name in ("Heavy", "Light"))
    assert 2.4 < heavy / light < 3.7
    leaves = {sample.frames[0] for sample in collected[0].cpu_samples}
    form = r"uint64 \[Managed\] Managed::Heavy\(uint64\)\[Optimized\] /tmp/perf-\d+\.map"
    assert any(re.fullmatch(form, " ".join(leaf)) for leaf in leaves)


def test_the_archive_names_its_own_frames_once_the_process_is_gone(collected):
    stacks, _ = tools.folded(collected[0].path)
    assert sum(stacks.values()) == len(collected[0].cpu_samples)
    heavy = sum(count for stack, count in stacks.items() if "Managed::Heavy" in stack[-1])
    assert heavy == sum("Managed::Heavy" in s.frames[0][0] for s in collected[0].cpu_samples) > 0


def test_ctf_has_each_of_the_programs_collections(collected):
    trace, said, collections, _ = collected
    counts = trace.event_counts()
    for name in ("GCStart_V2", "GCEnd_V1", "GCHeapStats_V1", "GCGlobalHeapHistory_V2"):
        assert counts[f"DotNETRuntime:{name}"] == collections >= 7, name
    assert f"with {collections} GCs" in said


def test_ctf_has_exceptions_contention_and_jit_events(collected):
    events = collected[0].events()
    thrown = [e["fields"] for e in events if e["name"] == "DotNETRuntime:ExceptionThrown_V1"]
    expected = 'ExceptionType = "System.InvalidOperationException", ExceptionMessage = "naïve 😀"'
    assert len(thrown) == 3 and all(expected in fields for fields in thrown)
    names = {event["name"].removeprefix("DotNETRuntime:") for event in events}
    assert {"LockCreated", "ContentionStop_V1", "MethodLoadVerbose_V1"} <= names
    assert {"AssemblyLoad_V1", "DomainModuleLoad_V1", "RuntimeInformationStart"} <= names
    owners = [e["fields"] for e in events if e["name"] == "DotNETRuntime:ContentionStart_V2"]
    assert any(f"LockOwnerThreadID = {events[0]['pid']} " in fields for fields in owners)
    assert "DotNETRuntimePrivate:PrvFinalizeObject" in names
    loads = " ".join(event["fields"] for event in events if event["name"].endswith("Load_V1"))
    assert re.search(r'AssemblyName = "System\.[\w.]+, Version=[^"]+", ClrInstanceID = 0 ', loads)
    assert re.search(r'ModuleILPath = "/[^"]+\.dll", ModuleNativePath = "", ClrInst', loads)
    assert any('MethodName = "Heavy"' in event["fields"] for event in events)
    assert {(event["pid"], event["comm"]) for event in events} == {
        (str(collected[0].cpu_samples[0].pid), "dotnet")
    }


def test_layouts_are_those_of_real_lttng_traces(collected):
    real = {}
    for name in ("clr-only", "netcoreapp31"):
        with zipfile.ZipFile(tools.corpus(f"perfview/{name}.trace.zip")) as archive:
            (member,) = (n for n in archive.namelist() if n.endswith("64-bit/metadata"))
            real |= declared_layouts(archive.read(member))
    ours = declared_layouts(collected[0].members["ctf/ust/64-bit/metadata"])
    assert len(ours) > 30
    absent = "ContentionStart_V2 LockCreated AssemblyLoad_V1 DomainModuleLoad_V1 ThreadCreated"
    absent += " ThreadTerminated"
    ours = {name: ours[name] for name in ours if name.split(":")[1] not in absent.split()}
    assert ours == {name: real.get(name) for name in ours}


def test_raw_data_is_kept_and_nothing_else_is_left(collected):
    trace, said, _, left = collected
    pid = trace.cpu_samples[0].pid
    nettrace = f"eventpipe/dotnet.{pid}.nettrace"
    assert {"perf.data", f"perf-{pid}.map", f"jit-{pid}.dump", "perfcollect.log", nettrace} <= set(
        trace.members
    )
    assert trace.members[nettrace].endswith(b"\6\1")
    assert "a teapot".encode("utf-16-le") in trace.members[nettrace]
    assert re.search("LTTng +none: lttng is not installed", said)
    assert not left


def test_perfs_own_recording_is_named_despite_double_mapping(managed, tmp_path):
    env = {"DOTNET_PerfMapEnabled": 1, "DOTNET_PerfMapJitDumpPath": tmp_path}
    recording = tools.perf_record(
        tmp_path / "p", *managed, flags=("-k1",), env=env, input="split\n"
    )
    stacks, _ = tools.folded(recording)
    heavy = sum(count for stack, count in stacks.items() if "Managed::Heavy" in stack[-1])
    assert heavy > 0.5 * sum(stacks.values())


def test_a_gc_preset_records_no_samples_and_no_jit(managed, tmp_path):
    place = Place(tmp_path)
    with Target(*managed, env={}) as target:
        place.run("start", "first", "-PID", target.pid, "-GCCollectOnly", name="perfcollect")
        collections = int(target.ask("events"))
        said = place.run("stop", "gc", name="perfcollect").stderr
        target.end()
    trace = TraceZip(place.out / "gc.trace.zip")
    counts = trace.event_counts()
    assert counts["DotNETRuntime:GCStart_V2"] == collections
    assert not trace.samples and not any("Method" in name or "Tick" in name for name in counts)
    assert "none: turned off by -gccollectonly" in said


def test_a_container_that_exits_keeps_its_names_and_events(managed, tmp_path):
    collecting.need_root()
    place = Place(tmp_path)
    # Its own /tmp hides the test's folder, so it sees that as /mnt.
    script = (
        f"mount --bind . /mnt && mount -t tmpfs none /tmp && exec {managed[0]} /mnt/Managed.dll"
    )
    command = (tools.tool("unshare"), "-mpf", "--mount-proc", "--kill-child", "sh", "-c", script)
    with (
        Target(*command, cwd=managed[1].parent) as target,
        place.collect("app", "-pid", target.child_pid()) as collector,
    ):
        target.ask("library")
        collections = int(target.ask("events"))
        target.end()
        said = collector.finish(signal_number=None)
    trace = TraceZip(place.out / "app.trace.zip")
    assert "until the target exited" in said
    assert sum(sample.has("Managed::UseLibrary") for sample in trace.cpu_samples) > 100
    assert trace.event_counts()["DotNETRuntime:GCStart_V2"] == collections


def test_a_child_that_starts_later_is_followed(managed, tmp_path):
    place = Place(tmp_path)
    script = f"echo ready; read line; {managed[0]} {managed[1]}; :"
    with Target("/bin/sh", "-c", script, env={}) as target:
        with place.collect("app", "-pid", target.pid) as collector:
            assert target.ask("start") == "ready"
            for _ in range(200):
                target.ask("library")
                if list(place.temporary.glob("*/eventpipe/*")):
                    break
            target.ask("events")
            collector.finish()
        target.end()
    trace = TraceZip(place.out / "app.trace.zip")
    assert any(sample.has("Managed::UseLibrary") for sample in trace.cpu_samples)
    assert trace.event_counts()["DotNETRuntime:ExceptionThrown_V1"] == 3


@pytest.fixture
def folder_of_length():
    """Makes a TMPDIR. The length of tmp_path varies, and decides the name of a runtime's socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:

        def make(length):
            path = f"{parent}/".ljust(length, "x")
            Path(path).mkdir()
            return path

        yield make


@pytest.mark.parametrize("length", [30, 76, 92])
def test_a_killed_runtime_costs_only_its_last_events(managed, tmp_path, folder_of_length, length):
    """A socket's path has 107 bytes: its name is whole, lacks its end, or lacks even the pid."""
    place = Place(tmp_path)
    with (
        Target(*managed, env={"TMPDIR": folder_of_length(length)}) as target,
        place.collect("app", "-pid", target.pid) as collector,
    ):
        target.ask("library")
        target.process.send_signal(signal.SIGKILL)
        said = collector.finish(signal_number=None)
        assert not jit_files(target.pid)
    assert "lacks its last events" in said
    assert any(s.has("Managed::UseLibrary") for s in TraceZip(place.out / "app.trace.zip").samples)


def test_a_cut_socket_name_is_not_taken_for_another_programs(managed, tmp_path, folder_of_length):
    env = {"TMPDIR": folder_of_length(91) + "/"}
    with (
        Target(*managed, env=env) as runtime,
        Target("/bin/sh", "-c", "echo ready; read line", env=env) as shell,
        Place(tmp_path).collect("app", "-pid", f"{shell.pid},{runtime.pid}") as collector,
    ):
        runtime.ask("events")
        said = collector.finish()
    assert "from 1 .NET process" in said and f"pid {shell.pid}:" not in said


@pytest.mark.parametrize("has_long_path", [False, True])
def test_a_missing_socket_is_explained_after_the_runtime_has_gone(
    managed, tmp_path, folder_of_length, has_long_path
):
    env = {"TMPDIR": folder_of_length(120)} if has_long_path else {"DOTNET_EnableDiagnostics": "0"}
    with (
        Target(*managed, env=env) as target,
        Place(tmp_path).collect("app", "-pid", target.pid) as collector,
    ):
        target.ask("library")
        target.process.kill()
        said = collector.finish(signal_number=None)
    assert f"pid {target.pid} runs .NET but has no diagnostics socket" in said


def test_maps_that_the_user_turned_on_stay_on(managed, tmp_path):
    place = Place(tmp_path)
    env = {"DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": str(tmp_path)}
    with Target(*managed, env=env) as target:
        with place.collect("app", "-pid", target.pid, "-noeventpipe") as collector:
            target.ask("library")
            assert "turned off by -noeventpipe" in collector.finish()
        target.ask("events")
        target.end()
    assert "Managed::MakeEvents" in (tmp_path / f"perf-{target.pid}.map").read_text()
    assert not list(tmp_path.glob("*.dump"))
    assert any(s.has("Managed::UseLibrary") for s in TraceZip(place.out / "app.trace.zip").samples)


def test_a_runtime_without_a_socket_is_explained(managed, tmp_path):
    place = Place(tmp_path)
    with (
        Target(*managed, env={"DOTNET_EnableDiagnostics": "0"}) as target,
        place.collect("app", "-pid", target.pid) as collector,
    ):
        target.ask("library")
        said = collector.finish()
    assert "DOTNET_EnableDiagnostics=0" in said and "JIT code has no names" in said
    assert re.search("JIT names +0 of", said)
