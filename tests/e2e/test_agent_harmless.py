"""A program does with the agent in it what it does alone, and is sampled where that is safe."""

import os
import signal
from pathlib import Path

import pytest
from support.agent import OFTEN, ask, build_target, compare, has_timers, leaves, without_perf_events
from support.recorder import let_it_work, record, script, started, status_of, wait_until, x86_only
from support.tools import BUILD, driver, missing, perfmill

pytestmark = x86_only
# Each mode works for 100 ms, and the kernel's own ticks come at least every 10 ms.
LEAST_SAMPLES = 6

SAMPLED_THROUGHOUT = [
    "blocks_all",
    "blocks_all_raw",
    "blocks_all_in_assembly",
    "handles_all",
    "resets_all_raw",
    "handles_ours_raw",
    "dies_of_ours",
    "waits_for_signals",
    "alternate_stack",
    "tiny_stacks",
    "divides_by_zero",
    "catches_segv",
    "crashes_after_raw_fork",
    "filter_after_raw_fork",
    "forks_from_thread",
    "spawns",
    "blocking_calls",
    "c11_threads",
    "timer_thread",
    "changes_user",
    "cancels",
    "thousands_of_threads",
    "main_thread_ends_first",
    "descriptors",
    "no_descriptors",
    "protection_keys",
    "namespaces",
    "own_thread_pointer",
]
ALSO_IN_A_CONTAINER = (
    "blocks_all_raw",
    "blocking_calls",
    "spawns",
    "timer_thread",
    "unloads_libraries",
)
SAMPLED_AT_FIRST = {
    "strict_filter": "set a filter on system calls",
    "killing_filter": "set a filter on system calls",
    "two_filters_at_once": "set a filter on system calls",
    "filter_across_exec": "set a filter on system calls",
    "no_files": "limits left it no room",
    "no_queued_signals": "limits left it no room",
    "little_memory": "limits left it no room",
    "traces_its_child": "under a debugger",
    "locks_memory": "",  # the reason depends on the user's limit
    "no_executable_memory": "",  # and this one on the kernel's age
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def awkward(folder):
    return build_target(folder, "awkward", "-fno-stack-protector")


@pytest.fixture(scope="module")
def server(folder):
    return build_target(folder, "server")


@pytest.fixture(scope="module")
def container(folder):
    return without_perf_events(folder)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


@pytest.mark.parametrize("mode", SAMPLED_THROUGHOUT)
def test_an_awkward_program_is_sampled_and_unharmed(mode, awkward, data):
    assert "the agent stopped" not in compare(data, awkward, mode)
    assert leaves(data)["hot"] >= LEAST_SAMPLES


@pytest.mark.parametrize("mode", ALSO_IN_A_CONTAINER)
def test_the_same_in_a_container(mode, awkward, container, data):
    assert "the agent stopped" not in compare(data, awkward, mode, prefix=container)
    assert leaves(data)["hot"] >= LEAST_SAMPLES


@pytest.mark.parametrize("mode", SAMPLED_AT_FIRST)
def test_the_agent_withdraws_where_it_could_harm(mode, awkward, data):
    if mode == "strict_filter" and status_of(os.getpid())["Seccomp"] != "0":
        pytest.skip("there is no strict mode under a filter")
    assert SAMPLED_AT_FIRST[mode] in compare(data, awkward, mode)
    assert leaves(data)["hot"] >= LEAST_SAMPLES


def test_a_filter_for_all_threads_waits_for_their_ticks(awkward, data):
    recorded = perfmill("record", *OFTEN, "-o", data, awkward, "filter_in_a_crowd")
    assert recorded.stdout.splitlines()[0] == "alive"


def test_no_tick_lands_on_a_signal_stack_that_was_a_local_variable(awkward, data):
    command = ("sh", "-c", f"{awkward} works; {awkward} outlived_alternate_stack")
    assert "a local variable" in compare(data, *command)


def test_plain_samples_with_stacks_leave_tiny_stacks_alone(awkward, container, data):
    compare(data, awkward, "tiny_stacks", prefix=container, flags=("-g", "-F", 1000))
    assert leaves(data)["hot"] >= LEAST_SAMPLES


def test_a_recording_inside_a_recording_gets_the_samples(awkward, data, tmp_path):
    inner = tmp_path / "inner.data"
    command = (BUILD / "perfmill", "record", *OFTEN, "-o", inner, "sh", "-c")
    shown = record(data, *OFTEN, "--", *command, f"echo $LD_PRELOAD; {awkward} works").stdout
    assert shown.count("libperfmill-agent") == 1
    assert leaves(inner)["hot"] >= LEAST_SAMPLES


def test_a_32_bit_child_hears_no_complaint(awkward, data):
    library = Path("/lib32/libc.so.6")  # it prints its version when it is run
    if not library.exists():
        missing("libc6-i386 is not installed")
    compare(data, "sh", "-c", f"{library}; {awkward} works")
    assert leaves(data)["hot"] >= LEAST_SAMPLES


def test_bursts_equal_single_stepping(tmp_path, data):
    rounds = build_target(tmp_path, "rounds", "-no-pie")
    driver("single_step", tmp_path / "steps", rounds, 3)
    lines = map(str.split, (tmp_path / "steps").read_text().splitlines())
    steps = [(int(words[1]), int(words[2])) for words in lines if words[0] == "branch"]
    truth = "".join(f"{source:#x}/{target:#x} " for source, target in steps)
    assert "from outside" not in record(data, *OFTEN, rounds, 100000).stderr
    parts = [[entry.split("/")[:2] for entry in words[::-1]] for words in script(data, "brstack")]
    in_program = [one for one in parts if all(len(end) < 10 for pair in one for end in pair)]
    assert sum(map(len, in_program)) > 2000
    for part in in_program:
        assert "".join(f"{source}/{target} " for source, target in part) in truth


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_the_target_runs_on_without_its_recorder(ending, server, data):
    command = (BUILD / "perfmill", "record", *OFTEN, "-o", data, server)
    with started(*command) as recorder:
        pid = ask(recorder, "fork")
        try:
            wait_until(lambda: "memfd:" in Path(f"/proc/{pid}/maps").read_text())
            recorder.send_signal(ending)
            if ending == signal.SIGKILL:
                wait_until(lambda: not has_timers(pid))
            else:
                let_it_work(pid, 0.5)
            assert int(status_of(pid)["VmRSS"].split()[0]) < 32 * 1024
            assert ask(recorder, "pid") == int(status_of(pid)["PPid"])
        finally:
            os.kill(pid, signal.SIGKILL)
