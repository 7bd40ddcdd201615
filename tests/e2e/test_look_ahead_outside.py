"""Look-ahead without an agent harms no program, guesses nothing, and keeps proportions."""

import os
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from support.recorder import (
    LOOK_AHEAD,
    NOBODY,
    build,
    let_it_work,
    record,
    sandboxes_of,
    script,
    started,
    status_of,
    wait_until,
    x86_only,
)
from support.tools import BUILD, need_root, run, tool

pytestmark = x86_only
OUTSIDE = (*LOOK_AHEAD, "--no-agent")
OFTEN = (*OUTSIDE, "-F", 1000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def fragile(folder):
    return build(folder, "fragile.c")


@pytest.fixture(scope="module")
def busy(folder):
    return build(folder, "busy.c")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def branches_from(recording):
    entries = (entry for words in script(recording, "brstacksym") for entry in words)
    return Counter(entry.split("+")[0] for entry in entries)


def test_a_program_that_serves_its_own_page_faults_runs_on(fragile, data):
    if run(fragile, "faults", 1, status=None).returncode:
        pytest.skip("userfaultfd is not permitted")
    record(data, *OFTEN, fragile, "faults", 600)
    assert branches_from(data)["fill_pages"] > 1000


@pytest.mark.parametrize("linking", [(), ("-static-libasan",)])
def test_a_leak_check_finds_its_threads_free(linking, tmp_path, data):
    program = build(tmp_path, "fragile.c", "-fsanitize=address", *linking)
    said = record(data, *OFTEN, program, "leaks", 20_000_000).stderr
    assert "needs ptrace itself" in said
    assert branches_from(data)["keep_a_block"] == 0


def test_a_leak_check_of_one_thread_leaves_it_to_be_sampled(tmp_path, data):
    record(data, *OFTEN, build(tmp_path, "busy.c", "-fsanitize=address"), "spin", 200)
    assert branches_from(data)["hot"] > 1000


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_a_debugger_can_always_attach_to_its_child(linking, tmp_path, data):
    program = build(tmp_path, "fragile.c", "-DTRACES", linking)
    assert "needs ptrace itself" in record(data, *OFTEN, program, "traces", 200).stderr


def test_a_main_thread_has_its_own_floating_point_mode(fragile, data):
    record(data, *OFTEN, fragile, "flushes", 50_000_000)
    branches = branches_from(data)
    assert branches["always"] > 1000
    assert branches["never"] == 0


@pytest.mark.parametrize("obstacle", ["clock", "kernel"])
def test_code_behind_an_obstacle_counts_as_much_as_code_before_it(obstacle, fragile, data):
    if obstacle == "kernel":
        need_root("for the recorder to get the CPU at a breakpoint on a busy machine")
        if run(tool("perf"), "stat", "-e", "mem:0x1000:x", "true", status=None).returncode:
            pytest.skip("this machine has no breakpoints")
    record(data, *OUTSIDE, "-F", 2000, fragile, obstacle, 800_000)
    branches = branches_from(data)
    assert branches["after"] / branches["before"] == pytest.approx(1, rel=0.25)


def test_all_phases_of_short_processes_count(fragile, data):
    loop = f"for i in $(seq 400); do {fragile} phases 700000; done"
    record(data, *OUTSIDE, "-F", 300, "sh", "-c", loop)
    branches = branches_from(data)
    counts = [branches[phase] for phase in ("before", "between", "after")]
    assert min(counts) > max(counts) / 2 > 0


def test_the_default_rate_skips_no_tick_of_a_short_process(fragile, data):
    loop = f"for i in $(seq 150); do {fragile} phases 1000000; done"
    said = record(data, *OUTSIDE, "-v", "--burst", 2048, "sh", "-c", loop).stderr
    assert "overhead low" not in said
    assert len({words[0] for words in script(data, "pid")}) > 10


def recorder_on(data, *pids, flags=OFTEN, **options):
    targets = ",".join(map(str, pids))
    return started(BUILD / "perfmill", "record", "-o", data, *flags, "-p", targets, **options)


def is_held(pid):
    return status_of(pid)["State"].startswith("t")


def test_a_recorder_that_is_stopped_during_a_hold_lets_go(busy, data):
    flags = (*OUTSIDE, "-F", 10000, "--burst", 2048)
    with started(busy, "spin", 0) as target, recorder_on(data, target.pid, flags=flags) as recorder:

        def stops_in_a_hold():
            recorder.send_signal(signal.SIGCONT)
            wait_until(lambda: is_held(target.pid))
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            return is_held(target.pid) and status_of(recorder.pid)["State"].startswith("T")

        wait_until(stops_in_a_hold)
        let_it_work(target.pid, 0.05)


def test_a_sandbox_has_nothing_of_the_recorder(busy, data, monkeypatch):
    need_root("to look into a sandbox")
    monkeypatch.setenv("RECORDERS_SECRET", "1")
    with started(busy, "spin", 0) as target, recorder_on(data, target.pid) as recorder:
        sandbox, *_ = wait_until(lambda: sandboxes_of(recorder.pid))
        assert b"RECORDERS_SECRET" in Path(f"/proc/{recorder.pid}/environ").read_bytes()
        assert b"RECORDERS_SECRET" not in Path(f"/proc/{sandbox}/environ").read_bytes()
        assert Path(f"/proc/{sandbox}/cmdline").read_bytes() == b"perfmill-ahead\0"


def test_each_user_has_a_sandbox_of_their_own(data):
    need_root("to record two users")
    cpu = min(os.sched_getaffinity(0))
    loop = (tool("taskset"), "-c", cpu, "sh", "-c", "echo; while :; do :; done")
    with started(*loop) as one, started(*loop, user=NOBODY) as other:
        assert one.stdout.readline() == other.stdout.readline() == "\n"
        with recorder_on(data, one.pid, other.pid) as recorder:
            wait_until(lambda: len(sandboxes_of(recorder.pid)) == 2)
            assert all(os.sched_getaffinity(pid) == {cpu} for pid in sandboxes_of(recorder.pid))
