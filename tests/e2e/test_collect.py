"""collect, start and stop on native programs: sources, weights, failures and what is left."""

import os
import re
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest
from support import collecting, perfview, tools
from support.collecting import Place, Target
from support.perfview import TraceZip


@pytest.fixture
def place(tmp_path):
    """Afterwards, nothing that was started from it runs, and its TMPDIR is empty."""
    place = Place(tmp_path)
    yield place
    left = collecting.processes_with("TMPDIR", place.temporary)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert not left and not list(place.temporary.iterdir())


def collect(place, target, command, *flags):
    with place.collect("t", "-pid", target.pid, *flags) as collector:
        target.ask(command)
        said = collector.finish()
    return TraceZip(place.out / "t.trace.zip"), said


def probes_of(pid):
    collecting.need_root()
    script = "mount -t tracefs none /mnt && cat /mnt/uprobe_events"
    listed = tools.run(tools.tool("unshare"), "-m", "sh", "-c", script).stdout
    return re.findall(rf"perfmill_{pid}/\S+", listed)


@pytest.mark.threads
def test_sleep_does_not_land_on_the_code_before_it(place, worker):
    trace, said = collect(place, worker, "split")
    weights = list(perfview.cpu_weights(trace.samples))
    heavy, light = (perfview.total_ms(weights, name) for name in ("heavy", "light"))
    assert 2.3 < heavy / light < 3.9
    assert 0.8 < (heavy + light) / len(trace.cpu_samples) < 1.2
    assert re.search(rf"CPU samples +{len(trace.cpu_samples)}\n", said)
    assert "until it was stopped" in said


def test_blocked_time_goes_to_the_sleeping_stack_and_to_no_stand_in(place, worker):
    collecting.need_root()
    trace, _ = collect(place, worker, "split", "-threadtime")
    blocked = list(perfview.blocked_weights(trace.samples))
    sleeps = [ms for sample, ms in blocked if sample.has("nanosleep")]
    assert len(sleeps) >= 20 and sum(sleeps) >= 20 * 19
    assert sum(ms for sample, ms in blocked if sample.tid == 0) == 0
    for since, ms in blocked:
        assert not any(since.ms < s.ms < since.ms + ms for s in trace.cpu_samples)
    assert trace.event_counts()["sched:sched_switch"] >= 20


def test_offcpu_has_no_cpu_samples(place, worker):
    collecting.need_root()
    trace, said = collect(place, worker, "split", "-offcpu")
    assert {sample.kind for sample in trace.samples} == {"switch"}
    assert "none: turned off by -offcpu" in said


def test_awkward_thread_names_keep_to_the_grammar(place, worker):
    collecting.need_root()
    trace, _ = collect(place, worker, "threads", "-threadtime")
    names = {sample.comm for sample in trace.cpu_samples if sample.has("heavy")}
    assert {"a 1_2 b", "7_8", "_x y", "_z w", "_hash", "worker 1", "new_line", "unnamed"} <= names
    assert {"kworker/0:1", "x prev_pid_9", "caf__ __> ("} <= names
    exits = {sample.tid: sample.ms for sample in trace.samples if sample.kind == "exit"}
    assert len(exits) == 12
    for since, ms in perfview.blocked_weights(trace.samples):
        assert since.ms + ms <= exits.get(since.tid, float("inf")) + 0.001


def test_probes_and_tracepoints_reach_ctf_with_their_fields(place, worker):
    collecting.need_root()
    flags = ("-sdt", "shop:*,shop:order", "-tracepoints", "syscalls:sys_enter_write", "-system")
    with place.collect("t", "-pid", worker.pid, *flags) as collector:
        assert len(probes_of(collector.pid)) == 3
        worker.ask("probes")
        said = collector.finish()
    assert not probes_of(collector.pid)
    trace = TraceZip(place.out / "t.trace.zip")
    events = trace.events()
    orders = [e["fields"].split(", ", 1)[1].strip() for e in events if e["name"] == "shop:order"]
    assert orders == [f"arg1 = {-i}, arg2 = {10**12 + i}, arg3 = 42" for i in range(25)]
    (write,) = (e for e in events if e["name"] == "syscalls:sys_enter_write")
    assert "fd = 1," in write["fields"] and "count = 5" in write["fields"]
    assert "shop:order 25" in said and "shop:closed 2" in said
    assert {sample.event for sample in trace.samples} <= {"cpu-clock"}


def test_tracepoints_stand_in_for_lttngs_kernel_modules(place, worker):
    collecting.need_root()
    trace, _ = collect(
        place, worker, "threads", "-noperf", "-events", "LTTng_Kernel_ProcessLifetimeKeyword"
    )
    assert trace.event_counts() == {"sched_process_exit": 12}


def test_a_killed_collections_probes_are_removed_by_the_next(tmp_path, worker):
    collecting.need_root()
    place = Place(tmp_path)
    with place.collect("t", "-pid", worker.pid, "-sdt", "shop:order") as killed:
        killed.finish(-signal.SIGKILL, signal.SIGKILL)
    trace, _ = collect(place, worker, "probes", "-sdt", "shop:order", "-noperf")
    assert trace.event_counts() == {"shop:order": 25}
    assert not probes_of(killed.pid)


def test_sources_that_fail_cost_only_themselves(place, worker, tmp_path):
    (tmp_path / "lttng").write_text('#!/bin/sh\n[ "$2" = list ] || { echo "Error: no"; exit 9; }\n')
    (tmp_path / "lttng").chmod(0o755)
    place.variables["PATH"] = tmp_path
    flags = ("-sdt", "no:such", "-tracepoints", "no:such", "-hwevents")
    trace, said = collect(place, worker, "spin", *flags)
    assert sum(sample.has("heavy") for sample in trace.cpu_samples) > 60
    assert "no SDT probe no:such" in said and "left out no:such" in said
    assert "lttng exited with status 9: Error: no" in said and "none: it failed" in said
    assert b"no SDT probe no:such" in trace.members["perfcollect.log"]


def test_a_target_that_exits_ends_the_collection(place, worker):
    with place.collect("t", "-pid", worker.pid) as collector:
        worker.ask("spin")
        worker.end()
        assert "until the target exited" in collector.finish(signal_number=None)
    assert any(sample.has("heavy") for sample in TraceZip(place.out / "t.trace.zip").samples)


def test_no_data_is_a_failure_that_sets_an_older_archive_aside(place, worker):
    (place.out / "t.trace.zip").write_text("older")
    said = place.run("collect", "t", "-pid", worker.pid, "-collectsec", 1, status=1).stderr
    assert "no source gave any data" in said and "as asked" in said
    assert {path.name: path.read_text() for path in place.out.iterdir()} == {
        "t.trace.zip.old": "older"
    }


def test_a_disk_that_another_writer_fills_keeps_what_was_recorded(tmp_path, worker):
    place = Place(tmp_path)
    with collecting.private_mounts((place.temporary, "8m")) as (place.prefix, root):
        inside = Path(f"{root}{place.temporary}")
        with place.collect("t", "-pid", worker.pid, "-frequency", 10000) as collector:
            for _ in range(200):
                if shutil.disk_usage(inside).used < 200_000:
                    worker.ask("spin")
            with pytest.raises(OSError):
                (inside / "filler").write_bytes(bytes(9 << 20))
            said = collector.finish(signal_number=None)
        assert [path.name for path in inside.iterdir()] == ["filler"]
    assert "no space left" in said.lower() and "until no more could be stored" in said
    assert sum(s.has("heavy") for s in TraceZip(place.out / "t.trace.zip").samples) > 500


def test_a_disk_that_fills_up_keeps_room_for_the_archive(tmp_path, worker):
    with collecting.private_mounts((tmp_path, "3m")) as (prefix, root):
        inside = Path(f"{root}{tmp_path}")
        Place(inside)
        place = Place(tmp_path, prefix)
        with place.collect("t", "-pid", worker.pid, "-frequency", 10000) as collector:
            for _ in range(200):
                if collector.process.poll() is None:
                    worker.ask("spin")
            assert "nearly full" in collector.finish(signal_number=None)
        assert not list((inside / "tmp").iterdir())
        assert len(TraceZip(inside / "out/t.trace.zip").cpu_samples) > 10000


def test_a_full_output_disk_keeps_the_raw_data_for_later(tmp_path, worker):
    place = Place(tmp_path)
    with collecting.private_mounts((place.out, "4k")) as (place.prefix, root):
        with place.collect("t", "-pid", worker.pid) as collector:
            worker.ask("split")
            said = collector.finish(status=1)
        assert not list(Path(f"{root}{place.out}").iterdir())
    assert "No space left" in said and "wrote" not in said
    place.prefix = ()
    place.run("stop", "later", "-from", re.search(r"-from (\S+)`", said)[1])
    assert any(sample.has("light") for sample in TraceZip(place.out / "later.trace.zip").samples)


def test_start_and_stop_record_samples_in_private(place, worker):
    place.run("start", "one", "-pid", worker.pid)
    try:
        (state,) = place.temporary.iterdir()
        assert stat.S_IMODE(state.stat().st_mode) == 0o700
        assert "started already" in place.run("start", "two", "-pid", worker.pid, status=1).stderr
        worker.ask("spin")
        assert "run `stop` again" in place.run("stop", "no/folder/t", status=1).stderr
    finally:
        place.run("stop", "other")
    assert sum(s.has("heavy") for s in TraceZip(place.out / "other.trace.zip").samples) > 60


def test_stop_finishes_a_collection_whose_target_or_collector_has_gone(place, worker):
    place.run("start", "t", "-pid", worker.pid)
    (collector,) = collecting.processes_with("TMPDIR", place.temporary)
    os.kill(collector, signal.SIGKILL)
    assert "was killed" in place.run("stop", "killed", status=1).stderr
    place.run("start", "t", "-pid", worker.pid)
    worker.ask("spin")
    worker.end()
    place.run("stop", "ended")
    assert any(s.has("heavy") for s in TraceZip(place.out / "ended.trace.zip").samples)


@pytest.mark.parametrize("name", ["perfmill", "perfcollect"])
def test_stop_without_start_touches_nothing(place, name):
    (place.out / "mine.txt").write_text("mine")
    assert "no collection has been started" in place.run("stop", "t", name=name, status=1).stderr
    assert [path.name for path in place.out.iterdir()] == ["mine.txt"]


def test_state_that_others_can_reach_is_refused(tmp_path, worker):
    place = Place(tmp_path)
    state = place.temporary / f"perfmill-session-{os.geteuid()}"
    state.mkdir()
    state.chmod(0o777)
    for arguments in (("start", "t", "-pid", worker.pid), ("stop", "t")):
        assert "not a private folder" in place.run(*arguments, status=1).stderr
    assert not list(state.iterdir())


def test_a_containers_binary_is_named_after_the_container_is_gone(place, worker_program):
    collecting.need_root()
    script = f"mount -t tmpfs none /mnt && cp {worker_program} /mnt/app && exec /mnt/app"
    with (
        Target(tools.tool("unshare"), "-mpf", "--kill-child", "sh", "-c", script) as target,
        place.collect("t", "-pid", target.child_pid()) as collector,
    ):
        target.ask("spin")
        target.end()
        collector.finish(signal_number=None)
    frames = {frame for s in TraceZip(place.out / "t.trace.zip").samples for frame in s.frames}
    assert ("heavy", "/mnt/app") in frames


def test_an_ordinary_user_collects_from_a_process_of_their_own(worker_program):
    collecting.need_root()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        for path in (worker_program, tools.BUILD / "perfmill"):
            shutil.copy(path, folder)
        nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": folder}
        env = {"TMPDIR": folder, "HOME": folder, "PATH": ""}
        with Target("./worker", **nobody) as target:
            tools.run(
                "./perfmill", "start", "t", "-pid", target.pid, "-threadtime", env=env, **nobody
            )
            try:
                target.ask("split")
                assert "no collection" in tools.perfmill("stop", "t", env=env, status=1).stderr
            finally:
                tools.run("./perfmill", "stop", "t", env=env, **nobody)
        trace = TraceZip(Path(folder, "t.trace.zip"))
    assert sum(sample.has("heavy") for sample in trace.cpu_samples) > 150
    assert sum(ms for sample, ms in perfview.blocked_weights(trace.samples) if sample.tid) > 380


def test_the_default_is_the_whole_system_at_1000_hz(place):
    lines = place.run("collect", "t", "-dry-run", name="perfcollect").stdout.splitlines()
    assert re.match(r"cpu-clock(:u)? pid=-1 cpu=each type=1 config=0x0 sample_freq=1000 ", lines[0])
    callchain_and_cpu = 0x20 | 0x80
    assert int(re.search("sample_type=(\\w+)", lines[0])[1], 16) & 0xA0 == callchain_and_cpu
    assert lines[1] == "EventPipe Microsoft-Windows-DotNETRuntime keywords=0x108001c039 level=5"
    assert "DotNETRuntime:GCHeapStats*" in lines[3].split(",")
    assert not list(place.out.iterdir())


@pytest.mark.parametrize(
    ("flags", "events", "keywords"),
    [
        ("-system", ["cpu-clock", "major-faults", "minor-faults"], "0x108001c039 level=5"),
        ("-gccollectonly -gconly -threadtime", [], "0x8001 level=4"),
        ("-gconly", [], "0x8019 level=5"),
        ("--GCWithHeap", [], "0x400001 level=5"),
        ("-noperf -events threading", [], "0x80010000 level=5"),
        ("-events dotnetruntime_contentionkeyword,Exception", ["cpu-clock"], "0xc000 level=4"),
    ],
)
def test_flags_choose_the_events(place, flags, events, keywords):
    plan = place.run("collect", "--dry-run", *flags.split()).stdout
    assert re.findall(r"^([\w-]+)\S* pid=-1", plan, re.M) == events
    assert f"DotNETRuntime keywords={keywords}\n" in plan


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("-pid x", "process ids"),
        ("-collectsec", "needs a value"),
        ("-buffersize 3X", "takes pages"),
        ("-events nonesuch", "no group of events"),
        ("-sdt plain", "PROVIDER:NAME"),
        ("-providers a:zz", "hexadecimal"),
        ("-threadtiem", "did you mean -threadtime"),
        ("t u", "too many"),
    ],
)
def test_bad_usage_is_refused(place, flags, complaint):
    assert complaint in place.run("collect", "-dry-run", *flags.split(), status=2).stderr


def test_a_missing_target_or_folder_is_found_before_recording(place, worker):
    assert "no process" in place.run("start", "t", "-pid", 2**31 - 1, status=1).stderr
    assert "cannot write" in place.run("collect", "no/t", "-pid", worker.pid, status=1).stderr


def test_the_drop_in_only_warns_of_unknown_flags(place):
    result = place.run("COLLECT", "t", "-nonesuch", "-dry-run", name="perfcollect")
    assert "warning: there is no flag -nonesuch" in result.stderr and "cpu-clock" in result.stdout
    assert "livetrace" in place.run("-help", name="perfcollect").stdout


def test_setenv_opens_a_shell_with_the_variables(place):
    place.variables["SHELL"] = "/bin/sh"
    script = "echo $COMPlus_PerfMapEnabled $COMPlus_EnableEventLog"
    assert place.run("setenv", name="perfcollect", input=script).stdout == "1 1\n"


def test_view_shows_samples_and_events(place, worker):
    collecting.need_root()
    with place.collect("t", "-pid", worker.pid, "-sdt", "shop:order") as collector:
        worker.ask("spin")
        worker.ask("probes")
        collector.finish()
    reports = [
        place.run("view", "t.trace.zip", *flags, name="perfcollect").stdout
        for flags in ((), ("-graphtype", "Caller", "-processfilter", "worker"))
    ]
    assert all("heavy" in report for report in reports) and reports[0] != reports[1]
    place.run("view", "t.trace.zip", "-processfilter", "nobody", status=1)
    assert "babeltrace2" in place.run("view", "t.trace.zip", "-viewer", "lttng", status=1).stderr
    place.variables["PATH"] = Path(tools.tool("babeltrace2")).parent
    assert place.run("view", "t.trace.zip", "-viewer", "lttng").stdout.count("shop:order") == 25
