"""JIT code keeps its own name, and gets no other's, through forks, execs and reused pids."""

import os
import platform
import socket
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import collecting, synth, tools

UNNAMED = "unnamed"
CODE = 0x10000000


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("its compiler writes x86-64 code")
    program = tmp_path_factory.mktemp("jit") / "jit"
    tools.compile_program(program, "names/jit_lives.c", flags=("-O1", "-pthread"))
    return program


@pytest.fixture
def recording(tmp_path):
    """The path to record to. The maps of its processes are removed afterwards."""
    path = tmp_path / "perf.data"
    yield path
    for pid in pids_in(path):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def pids_in(path):
    return {int(pid) for pid in tools.perfmill("script", "-i", path, "-F", "pid").stdout.split()}


def runs(path, *flags, **options):
    """The names of the JIT code that each process ran, in order; and what was said."""
    result = tools.perfmill("script", "-i", path, "-F", "pid,ip,sym", *flags, **options)
    processes = {}
    for line in result.stdout.splitlines():
        pid, address, name = line.split(None, 2)
        if int(address, 16) >> 24 == CODE >> 24:
            names = processes.setdefault(pid, [])
            name = UNNAMED if name.startswith("[") else name
            if names[-1:] != [name]:
                names.append(name)
    return sorted(" ".join(names) for names in processes.values()), result.stderr


def record(path, jit, steps, kind="map", recorder="perfmill"):
    # cat ends when the last process of the family has.
    command = ("sh", "-c", f"{'DUMP=1' * (kind == 'dump')} {jit} {steps} | cat")
    if recorder == "perf":
        tools.perf_record(path, *command, cwd=path.parent)
    else:
        tools.perfmill("record", "-N", "-o", path, "--", *command, cwd=path.parent)


LIVES = {
    "a child runs its parent's code": ("compile a 0 fork run 0 end wait", ["a"]),
    "and its grandparent's": ("compile a 0 fork fork nap protect 0 run 0", ["a"]),
    "a child has a file of its own": (
        "compile a 0 compile b 1 fork reopen compile c 1 run 0 run 1 end wait run 1",
        ["a c", "b"],
    ),
    "the parent compiles after the fork": (
        "compile a 0 fork nap hide 1 run 0 run 1 end compile b 1 run 1 wait",
        [f"a {UNNAMED}", "b"],
    ),
    "a daemon goes on with its parent's file": (
        "compile a 0 daemon nap compile b 1 run 0 run 1",
        ["a b"],
    ),
    "a child execs": ("compile a 0 fork run 0 exec hide 0 run 0 end wait", [f"a {UNNAMED}"]),
    "the next program rewrites the file": (
        "compile a 0 run 0 exec compile b 0 run 0",
        [f"{UNNAMED} b"],
    ),
    "the next program writes none": ("compile a 0 run 0 nap exec hide 0 run 0", [f"a {UNNAMED}"]),
    "the main thread ends first": ("compile a 0 thread nap compile b 1 run 0 run 1", ["a b"]),
    "a new name and new protections": ("compile a 0 rename protect 0 run 0", ["a"]),
}


@pytest.mark.parametrize("kind", ["map", "dump"])
@pytest.mark.parametrize("case", LIVES)
def test_code_is_followed_through_a_life(jit, recording, case, kind):
    steps, expected = LIVES[case]
    record(recording, jit, steps, kind)
    assert runs(recording)[0] == expected


def test_a_family_shares_a_jitdump_but_not_its_memory(jit, recording):
    steps = "compile a 0 fork compile b 0 nap nap run 0 end nap run 0 compile c 0 run 0 wait"
    record(recording, jit, steps, "dump")
    assert runs(recording) == (["a c", "b"], "")


def test_a_child_that_left_its_jitdump_empty_is_pointed_out(jit, recording):
    record(recording, jit, "compile a 0 fork reopen compile b 1 run 0 run 1 end wait", "dump")
    dump = next(
        path for path in recording.parent.glob("*.dump") if path.read_bytes()[-48] == ord("b")
    )
    dump.write_bytes(b"")
    names, said = runs(recording, "--jit-dir", recording.parent)
    assert names == [f"a {UNNAMED}"] and "cut short" in said and dump.name in said


def test_replaced_code_needs_times(jit, recording):
    record(recording, jit, "compile a 0 run 0 compile b 0 run 0")
    names, said = runs(recording)
    assert names == ["b"] and "a perf map has no times" in said


def test_a_pipe_follows_forks_too(jit, recording):
    record(recording, jit, "compile a 0 fork run 0 end wait")
    copy = tools.perfmill("convert", recording, "--to", "perf", "-o", "-", text=False).stdout
    (recording.parent / "piped").write_bytes(copy)
    with subprocess.Popen(["cat", recording.parent / "piped"], stdout=subprocess.PIPE) as cat:
        assert runs("-", stdin=cat.stdout)[0] == ["a"]


@pytest.mark.parametrize("recorder", ["perfmill", "perf"])
def test_a_map_that_changed_after_its_process_ended_is_anothers(jit, recording, recorder):
    record(recording, jit, "compile a 0 run 0", recorder=recorder)
    assert runs(recording) == (["a"], "")
    time.sleep(0.1)
    for path in (Path(f"/tmp/perf-{pid}.map") for pid in pids_in(recording)):
        if path.exists():
            path.write_text(f"{CODE:x} 10 later\n")
    names, said = runs(recording)
    assert names == [UNNAMED] and "by a later process" in said


def test_a_scrubbed_recording_takes_no_map_from_this_host(jit, recording):
    record(recording, jit, "compile a 0 run 0", recorder="perf")
    scrubbed = recording.with_name("scrubbed.data")
    tools.perfmill("scrub", recording, "-o", scrubbed)
    names, said = runs(scrubbed)
    assert names == [UNNAMED] and "names no host" in said
    assert runs(scrubbed, "--jit-dir", "/tmp")[0] == ["a"]


@contextmanager
def running_family(jit):
    """The pids of a parent that has compiled, and of its fork, which is running that code."""
    steps = ["compile", "a", "0", "fork", "pause"] + ["run", "0"] * 400
    with subprocess.Popen(
        [jit, *steps, "end", "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:
        worker = int(parent.stdout.readline())
        try:
            print("go", file=parent.stdin, flush=True)
            yield parent.pid, worker
        finally:
            os.kill(worker, 9)


def test_a_worker_that_was_forked_before_the_recording(jit, recording):
    with running_family(jit) as (parent, worker):
        tools.perf_record(recording, "sleep", "0.3", flags=("-p", str(worker)))
        names = runs(recording)[0]
    Path(f"/tmp/perf-{parent}.map").unlink()
    assert names == ["a"]


def test_workers_are_known_as_forks_after_they_have_ended(jit, recording):
    with running_family(jit) as (parent, worker):
        pids = f"{parent},{worker}"
        tools.perfmill("record", "-N", "-o", recording, "-p", pids, "--", "sleep", "0.3")
    names = runs(recording)[0]
    Path(f"/tmp/perf-{parent}.map").unlink()
    assert names == ["a"]


def test_a_container_whose_main_thread_has_ended(jit, tmp_path):
    collecting.need_root()
    script = f"exec 3<{jit}; mount -t tmpfs none /tmp; exec /dev/fd/3 compile a 0 thread pause"
    command = (tools.tool("unshare"), "-mpf", "--kill-child", "sh", "-c", script + " run 0" * 400)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as outer:
        try:
            outer.stdout.readline()
            inner = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
            os.write(outer.stdin.fileno(), b"go\n")
            tools.perfmill("record", "-N", "-o", tmp_path / "p", "-p", inner, "--", "sleep", "0.3")
            assert runs(tmp_path / "p")[0] == ["a"]
        finally:
            outer.kill()


def leaves(path, *flags):
    stacks, said = tools.folded(path, *flags)
    return Counter(stack[-1] for stack in Counter(stacks).elements() if stack[-1][0] != "["), said


def test_a_pid_that_is_used_twice_in_one_recording(tmp_path):
    recording = synth.Recording()
    for count in (3, 5):
        recording.fork(synth.PID, 1)
        recording.mmap(CODE, 4096, "//anon")
        for _ in range(count):
            recording.sample(CODE)
        recording.exit(synth.PID)
    (tmp_path / "perf-100.map").write_text(f"{CODE:x} 10 second\n")
    found, said = leaves(recording.save(tmp_path / "p"), "--jit-dir", tmp_path)
    assert found == {"second": 5} and "another program with the same pid" in said


def test_perfs_list_of_running_processes_tells_forks_from_execs(tmp_path):
    recording = synth.Recording()
    for pid, parent, vdso in ((100, 1, 0x7000), (101, 100, 0x7000), (102, 100, 0x9000)):
        recording.fork(pid, parent, time=0)
        recording.mmap(CODE, 4096, "//anon", pid=pid, time=0)
        recording.mmap(vdso, 4096, "[vdso]", pid=pid, time=0)
    for pid in (101, 102, 102):
        recording.sample(CODE, pid=pid)
    (tmp_path / "perf-100.map").write_text(f"{CODE:x} 10 inherited\n")
    assert leaves(recording.save(tmp_path / "p"), "--jit-dir", tmp_path)[0] == {"inherited": 1}


@pytest.mark.parametrize(
    "library, remedy",
    [
        ("/jdk/lib/server/libjvm.so", "-XX:+DumpPerfMapAtExit"),
        ("/dotnet/libcoreclr.so", "DOTNET_PerfMapEnabled"),
        ("/usr/bin/node", "--perf-basic-prof"),
        ("/opt/other", "have its compiler write"),
    ],
)
def test_each_runtime_gets_its_own_remedy(tmp_path, library, remedy):
    recording = synth.Recording()
    recording.features[3] = recording.string(socket.gethostname())
    pid = 2**23
    recording.mmap(0x1000, 4096, library, pid=pid)
    recording.mmap(CODE, 4096, "//anon", pid=pid)
    recording.sample(CODE, pid=pid)
    said = leaves(recording.save(tmp_path / "p"))[1]
    others = {"-XX:+DumpPerfMapAtExit", "DOTNET_PerfMapEnabled", "--perf-basic-prof"} - {remedy}
    assert remedy in said and not any(other in said for other in others)
