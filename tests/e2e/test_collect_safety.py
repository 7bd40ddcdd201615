"""collect and its kin keep their output private, and bear odd callers and odd containers."""

import contextlib
import ctypes
import os
import signal
import stat
import zipfile
from pathlib import Path

import pytest
from support import collecting, tools
from support.collecting import Place, Target
from support.perfview import TraceZip

PTRACE_ATTACH, PTRACE_DETACH = 16, 17


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    return collecting.build_c(tmp_path_factory.mktemp("jit"), "tiny_jit", "-static")


def start_and_stop(place, worker, shell_words):
    command = place.command("perfmill", "start", "t", "-pid", worker.pid)
    tools.run(
        tools.tool("sh"), "-c", f'exec "$@" {shell_words}', "sh", *command, env=place.variables
    )
    try:
        worker.ask("spin")
    finally:
        place.run("stop", "t")
    return place.out / "t.trace.zip"


def test_archives_are_as_private_as_the_recording_in_them(tmp_path, worker):
    place = Place(tmp_path)
    archives = [place.out / f"{name}.trace.zip" for name in ("t", "collected", "converted")]
    for path in archives:
        path.write_text("older")
        path.chmod(0o644)
    start_and_stop(place, worker, "")
    with place.collect("collected", "-pid", worker.pid) as collector:
        worker.ask("spin")
        collector.finish()
    place.run("convert", archives[0], "-o", archives[2])
    assert [stat.S_IMODE(path.stat().st_mode) for path in archives] == [0o600] * 3


@pytest.mark.parametrize("closed", ["<&-", "<&- >&- 2>&-"])
def test_start_records_with_standard_descriptors_closed(tmp_path, worker, closed):
    archive = start_and_stop(Place(tmp_path), worker, closed)
    assert sum(sample.has("heavy") for sample in TraceZip(archive).samples) > 60


def test_a_failed_tool_is_noticed_where_sigchld_is_ignored(tmp_path, worker):
    lttng = tmp_path / "lttng"
    lttng.write_text('#!/bin/sh\n[ "$2" = list ] || { echo "out of order"; exit 3; }\n')
    lttng.chmod(0o755)
    prefix = (tools.tool("env"), f"--ignore-signal={signal.SIGCHLD.value}")
    with Place(tmp_path, prefix, PATH=tmp_path).collect("t", "-pid", worker.pid) as collector:
        worker.ask("spin")
        assert "status 3: out of order" in collector.finish()


@pytest.mark.parametrize("link", ["{folder}", "/../..{folder}", "../../../../../../../..{folder}"])
def test_a_containers_links_lead_to_its_own_files(tmp_path, jit, link):
    """Its /tmp is a link to a folder that the host has too, with another map of the same name."""
    collecting.need_root()
    root, on_host = tmp_path / "root", tmp_path / "scratch"
    on_host.mkdir()
    (root / on_host.relative_to("/")).mkdir(parents=True)
    (root / "tmp_link").symlink_to(link.format(folder=on_host))
    (root / "jit").write_bytes(jit.read_bytes())
    (root / "jit").chmod(0o755)
    (root / "tmp").mkdir(exist_ok=True)
    place = Place(tmp_path)
    env = {"DOTNET_PerfMapJitDumpPath": "/tmp_link"}
    with Target(tools.tool("unshare"), f"--root={root}", "/jit", env=env) as target:
        name = f"perf-{target.pid}.map"
        own = (root / "tmp" / name).rename(root / on_host.relative_to("/") / name)
        (on_host / name).write_text(own.read_text().replace("compiled at run time", "the host's"))
        with place.collect("t", "-pid", target.pid) as collector:
            target.ask("spin")
            collector.finish()
        data = tmp_path / "perf.data"
        data.write_bytes(zipfile.ZipFile(place.out / "t.trace.zip").read("t.trace/perf.data"))
        for source in (place.out / "t.trace.zip", data):
            folded = tools.perfmill("convert", source, "--to", "folded", "-o", "-").stdout
            assert "compiled at run time" in folded and "the host's" not in folded


WITHOUT_DEFINITIONS = """cd /sys/kernel
    mountpoint -q tracing || mount -t tracefs none tracing
    mount -o bind,ro "$0" tracing/uprobe_events && exec "$@"
"""


@pytest.mark.parametrize("can_define", [True, False])
def test_a_containers_links_lead_to_its_own_probes(tmp_path, can_define):
    """Its program's path goes through a link to a folder that the host has too, with a copy."""
    collecting.need_root()
    root, on_host = tmp_path / "root", tmp_path / "scratch"
    inside = root / on_host.relative_to("/")
    for folder in (on_host, inside):
        folder.mkdir(parents=True)
    program = collecting.build_c(root, "worker", "-static")
    (root / root.relative_to("/")).symlink_to(on_host)
    os.link(program, inside / "worker")
    (on_host / "worker").write_bytes(program.read_bytes())
    (tmp_path / "empty").touch()
    hiding = (
        tools.tool("unshare"),
        "-m",
        tools.tool("sh"),
        "-c",
        WITHOUT_DEFINITIONS,
        tmp_path / "empty",
    )
    place = Place(tmp_path, () if can_define else hiding, PATH=os.environ["PATH"])
    with (
        Target(tools.tool("unshare"), f"--root={root}", "/worker") as target,
        place.collect("t", "-pid", target.pid, "-nolttng", "-sdt", "shop:order") as collector,
    ):
        target.ask("probes")
        assert ("their arguments are not recorded" in collector.finish()) != can_define
    assert TraceZip(place.out / "t.trace.zip").event_counts() == {"shop:order": 25}


@pytest.mark.parametrize(("name", "gibibytes"), [("perf-{}.map", 1), ("jit-{}.dump", 4)])
def test_a_huge_file_of_names_is_not_copied(tmp_path, worker_program, name, gibibytes):
    place = Place(tmp_path)
    with Target(worker_program, env={"DOTNET_PerfMapJitDumpPath": tmp_path}) as target:
        path = tmp_path / name.format(target.pid)
        path.write_text("1000 10 early\n")
        with place.collect("t", "-pid", target.pid) as collector:
            os.truncate(path, (gibibytes << 30) + 1)
            target.ask("spin")
            said = collector.finish()
    assert f"{path.name} is larger than {gibibytes} GiB, so only its first 14 bytes" in said
    trace = TraceZip(place.out / "t.trace.zip")
    assert trace.members[path.name] == b"1000 10 early\n" and trace.cpu_samples


@pytest.mark.parametrize("holder", ["signal", "debugger"])
def test_stop_does_not_wait_for_ever_on_a_suspended_collector(tmp_path, worker, holder):
    collecting.need_root()
    place, ptrace = Place(tmp_path), ctypes.CDLL(None).ptrace
    place.run("start", "t", "-pid", worker.pid)
    (collector,) = collecting.processes_with("TMPDIR", place.temporary)
    try:
        worker.ask("spin")
        if holder == "signal":
            os.kill(collector, signal.SIGSTOP)
        else:
            assert ptrace(PTRACE_ATTACH, collector, None, None) == 0
            try:
                os.waitpid(collector, 0)
                assert f"pid {collector}, is suspended" in place.run("stop", "t", status=1).stderr
            finally:
                ptrace(PTRACE_DETACH, collector, None, None)
        place.run("stop", "t")
    finally:
        for pid in collecting.processes_with("TMPDIR", place.temporary):
            os.kill(pid, signal.SIGKILL)
    assert any(sample.has("heavy") for sample in TraceZip(place.out / "t.trace.zip").samples)


@contextlib.contextmanager
def frozen(pid):
    """Keeps a process in a frozen cgroup of its own, below the one that it is in."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), "/absent")
    home = Path(root + Path(f"/proc/{pid}/cgroup").read_text().rpartition("0::")[2].strip())
    group = home / f"perfmill-test-{pid}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"no cgroup can be made here: {error}")
    try:
        (group / "cgroup.procs").write_text(str(pid))
        (group / "cgroup.freeze").write_text("1")
        yield
    finally:
        with contextlib.suppress(OSError):
            (home / "cgroup.procs").write_text(str(pid))
        group.rmdir()


def test_stop_does_not_wait_for_ever_on_a_frozen_collector(tmp_path, worker):
    collecting.need_root()
    place = Place(tmp_path)
    place.run("start", "t", "-pid", worker.pid)
    (collector,) = collecting.processes_with("TMPDIR", place.temporary)
    try:
        worker.ask("spin")
        with frozen(collector):
            said = place.run("stop", "t", status=1, timeout=60).stderr
    finally:
        place.run("stop", "t")
    assert f"pid {collector}, has not run" in said and "frozen cgroup" in said
    assert any(sample.has("heavy") for sample in TraceZip(place.out / "t.trace.zip").samples)


@pytest.mark.parametrize("flags", [(), ("--branches",)])
def test_record_works_with_standard_error_closed(tmp_path, flags):
    script = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; [ ! -e /proc/$$/fd/2 ] && exit 7"
    data = tmp_path / "perf.data"
    command = (tools.BUILD / "perfmill", "record", *flags, "-o", data, "--", "sh", "-c", script)
    tools.run(tools.tool("sh"), "-c", 'exec "$@" 2>&-', "sh", *command, status=7, timeout=60)
    assert tools.perfmill("convert", data, "--to", "folded", "-o", "-").stdout
