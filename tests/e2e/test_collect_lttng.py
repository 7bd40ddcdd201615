"""LTTng as a source. Root's daemon has fixed paths, so each test has its own /run and /dev/shm."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import collecting, tools
from support.collecting import Child, Place, Target
from support.perfview import TraceZip

EVENT = "lttng_ust_tracef:event"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    tools.tool("lttng")
    return collecting.build_c(tmp_path_factory.mktemp("lttng"), "lttng_events", "-llttng-ust")


@pytest.fixture
def place(tmp_path):
    home = {"HOME": tmp_path, "LTTNG_HOME": tmp_path}
    with collecting.private_mounts(("/run", "4m"), ("/dev/shm", "512m")) as (prefix, _):
        place = Place(tmp_path, prefix, PATH=Path(tools.tool("lttng")).parent, **home)
        yield place
    assert not collecting.processes_with("TMPDIR", place.temporary)
    assert not list(place.temporary.iterdir()) and not (tmp_path / "lttng-traces").exists()


def start(place, program):
    return Target(*place.prefix, program, env={"HOME": str(place.variables["HOME"])})


def test_the_targets_events_arrive_and_no_others(place, program):
    with (
        start(place, program) as target,
        start(place, program) as other,
        place.collect("t", "-pid", target.pid, "-rawevents", "lttng_ust_tracef:*") as collector,
    ):
        target.ask("go")
        other.ask("go")
        said = collector.finish()
    trace = TraceZip(place.out / "t.trace.zip")
    events = [event for event in trace.events() if event["name"] == EVENT]
    assert [re.search(r"order \d", e["fields"])[0] for e in events] == [
        f"order {i}" for i in range(9)
    ]
    assert {event["pid"] for event in events} == {str(target.pid)}
    # What PerfView cannot parse goes by another name, so that the rest of the archive opens.
    name = "metadata.tsdl" if "PerfView cannot read" in said else "metadata"
    assert any(re.fullmatch(f"lttngTrace/.*/64-bit/{name}", member) for member in trace.members)
    printed = tools.perfmill("view", place.out / "t.trace.zip", "-viewer", "lttng").stdout
    assert len(re.findall(r"order \d", printed)) == 9
    assert re.search(r"LTTng +\d+ bytes of events", said)


def test_a_target_that_does_not_find_the_daemon_is_named(place, program):
    with start(place, program) as target:
        target.process.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        with place.collect("t", "-pid", target.pid, "-noperf") as collector:
            said = collector.finish(status=1)
    assert f"pid {target.pid} has not found the session daemon" in said


def test_an_empty_trace_is_left_out_and_a_running_daemon_left_running(place, program, tmp_path):
    env = {"HOME": str(tmp_path)}
    worker = collecting.build_c(tmp_path, "worker")
    with Child(*place.prefix, tools.tool("lttng-sessiond"), "--no-kernel", env=env) as daemon:
        sessions = (*place.prefix, tools.tool("lttng"), "--no-sessiond", "list")
        try:
            while tools.run(*sessions, status=None).returncode:
                assert daemon.process.poll() is None
            with (
                start(place, program),
                Target(worker) as target,
                place.collect("t", "-pid", target.pid) as collector,
            ):
                target.ask("spin")
                said = collector.finish()
            assert "perfmill" not in tools.run(*sessions).stdout
        finally:
            daemon.process.terminate()
            daemon.process.wait()
    assert "DOTNET_EnableEventLog=1" in said
    assert not any("lttngTrace" in name for name in TraceZip(place.out / "t.trace.zip").members)


def test_livetrace_prints_events_as_they_come(place, program):
    with start(place, program) as target:
        flags = ("livetrace", "-pid", target.pid, "-rawevents", EVENT)
        command = place.command("perfcollect", *flags)
        env = tools.environment(**place.variables)
        with Child(*command, env=env, stdout=subprocess.PIPE) as live:
            while not collecting.has_input(live.process.stdout, 0.1):
                target.ask("go")
            assert re.search(r"order \d", collecting.read_line(live.process.stdout))
            live.process.send_signal(signal.SIGINT)
            live.process.communicate(timeout=collecting.TIMEOUT_S)
            assert live.process.returncode == 0
