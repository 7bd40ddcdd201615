"""Computed branches are the real ones, and computing them harms neither target nor recorder."""

import json
import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from support.recorder import (
    LOOK_AHEAD,
    NOBODY,
    build,
    count_by,
    info,
    let_it_work,
    ordinary_user,
    record,
    sandboxes_of,
    script,
    started,
    status_of,
    wait_until,
    x86_only,
)
from support.tools import BUILD, ROOT, driver, need_root, perfmill, run, tool

pytestmark = x86_only
OFTEN = (*LOOK_AHEAD, "-F", 2000)
OUTSIDE = (*OFTEN, "--no-agent")
MOSTLY_HELD = (*LOOK_AHEAD, "--no-agent", "-F", 10000, "--burst", 2048)
BURSTS = 20
WITH_A_WAITING_THREAD = ("siblings", "handlers", "parents")
HANDLED_ELSEWHERE = pytest.param(
    "handlers", marks=pytest.mark.xfail(reason="during a tick, another thread handles a signal")
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def busy(folder):
    return build(folder, "busy.c", "-no-pie")


@pytest.fixture(scope="module")
def kernels(folder):
    return build(folder, "kernels.c")


@pytest.fixture(scope="module")
def sensitive(folder):
    return build(folder, "sensitive.c")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


@pytest.fixture(params=[(), ("--no-agent",)], ids=["agent", "outside"])
def source(request):
    return request.param


def check_bursts(*command, count=BURSTS):
    """Fails unless each burst is what single-stepping then does. Returns how they ended."""
    return json.loads(driver("check_bursts", count, *command).stdout)


def branch_symbols(recording):
    entries = (entry for words in script(recording, "brstacksym") for entry in words)
    return Counter(re.match(r"[^+/]+", entry)[0] for entry in entries)


@pytest.mark.parametrize(
    "kernel", ["integer", "floating", "vector", "strings", "oddities", "changing"]
)
def test_bursts_equal_single_stepping(kernel, kernels):
    if kernel == "vector" and " avx2 " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX2")
    assert check_bursts(kernels, kernel)["complete"] >= 0.9 * BURSTS


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_bursts_equal_single_stepping_through_cpp_exceptions(linking, tmp_path):
    assert check_bursts(build(tmp_path, "objects.cc", linking))["complete"] >= 0.9 * BURSTS


@pytest.mark.parametrize(
    ("kernel", "end"),
    [("system_calls", "system_call"), ("refused", "refused"), ("faults", "fault")],
)
def test_a_burst_that_cannot_go_on_is_short_but_true(kernel, end, kernels):
    assert check_bursts(kernels, kernel, count=40)[end] > 0


def test_perf_reads_the_branches_and_the_mark(source, busy, data):
    said = record(data, *OFTEN, *source, "--burst", 100, busy, "calls", 300).stderr
    assert float(re.search(r"([\d.]+)% of their time", said)[1]) >= 90
    assert max(map(len, script(data, "brstack"))) == 100
    # Each round: outer calls and loops, inner calls twice and returns, leaf returns twice.
    symbols = branch_symbols(data)
    assert symbols["inner"] / symbols["leaf"] == pytest.approx(3 / 2, rel=0.02)
    assert symbols["outer"] / symbols["leaf"] == pytest.approx(1, rel=0.02)
    header = run(tool("perf"), "report", "-i", data, "--header-only").stdout
    assert "branches=100, computed_branches=look-ahead" in header


def test_llvm_profgen_and_bolt_read_the_recording(source, busy, data, tmp_path):
    record(data, *OFTEN, *source, busy, "calls", 100)
    profile, bolt_profile = tmp_path / "profile", tmp_path / "fdata"
    run(
        tool("llvm-profgen-19"),
        f"--binary={busy}",
        f"--perfdata={data}",
        "--format=text",
        "-o",
        profile,
    )
    entries = dict(re.findall(r"^(\w+):\d+:(\d+)$", profile.read_text(), re.M))
    assert int(entries["leaf"]) / int(entries["inner"]) == pytest.approx(2, rel=0.02)
    # BOLT goes by the name that it is started under.
    (tmp_path / "perf2bolt").symlink_to(tool("perf2bolt-19"))
    run(tmp_path / "perf2bolt", "-p", data, "-o", bolt_profile, busy)
    calls = re.findall(r"^1 inner \w+ 1 leaf 0 \d+ (\d+)$", bolt_profile.read_text(), re.M)
    assert sum(map(int, calls)) == pytest.approx(int(entries["leaf"]), rel=0.02)


def test_the_call_stack_is_the_one_at_the_newest_branch(source, busy, data):
    stacks = Counter()
    for length in (30, 33):
        record(data, *OFTEN, *source, "-g", "--burst", length, busy, "calls", 200)
        addresses = [words[0].split("/")[1] for words in script(data, "brstack") if words]
        samples = script(data, "ip,brstack", "-G")
        assert [f"0x{words[0]}" for words in samples if words[1:]] == addresses
        text = run(tool("perf"), "script", "-i", data, "-F", "ip,sym", "--no-inline").stdout
        stacks.update(
            tuple(re.findall(r"\b(leaf|inner|outer|main)\b", one)) for one in text.split("\n\n")
        )
    right = sum(stacks[("leaf", "inner", "outer", "main")[first:]] for first in range(3))
    assert min(stacks["inner", "outer", "main"], stacks["outer", "main"]) > 0
    assert right >= 0.95 * sum(stacks.values())


@pytest.mark.threads
def test_threads_are_sampled_by_their_cpu_time(source, busy, data):
    record(data, *LOOK_AHEAD, *source, "-F", 1000, busy, "uneven", 300)
    branches = Counter()
    for tid, *entries in script(data, "tid,brstack"):
        branches[tid] += len(entries)
    (_, more), (_, fewer) = branches.most_common(2)
    assert more / fewer == pytest.approx(2, rel=0.3)


def test_two_hundred_threads(busy, data):
    need_root("for the workers to outrank 200 busy threads")
    record(data, *LOOK_AHEAD, "--no-agent", "-F", 1000, "--burst", 32, busy, "threads", 20, 200)
    assert len(count_by(data, "tid")) >= 190


def test_forks_and_execs_are_followed_into_a_static_program(source, busy, data, tmp_path):
    static = build(tmp_path, "busy.c", "-static", "-DHOT=hot_static", name="static")
    record(data, *OFTEN, *source, busy, "fork", 80, static, "spin", 600)
    hot = {
        tuple(words[:2] + words[3:])
        for words in script(data, "comm,pid,ip,sym")
        if "hot" in words[3]
    }
    assert sorted((comm, symbol) for comm, _, symbol in hot) == [("busy", "hot")] * 2 + [
        ("static", "hot_static")
    ]


def test_libraries_that_replace_each_other_are_told_apart(source, busy, data, tmp_path):
    names = ("first", "second")
    libraries = [
        build(tmp_path, "busy.c", "-shared", "-fPIC", f"-DHOT={name}", name=name) for name in names
    ]
    record(data, *OFTEN, *source, busy, "libraries", 80, *libraries)
    order = [words[1] for words in script(data, "ip,sym") if words[1] in names]
    assert order == sorted(order)
    assert min(branch_symbols(data)[name] for name in names) > 5000


def test_skipped_ticks_of_the_default_rate_count_in_the_periods(data):
    # A burst of this length costs more than the budget has for a tick.
    spins = """if True:
        import json, os
        while os.times().user < 1:
            [json.loads(json.dumps([i, {}])) for i in range(999)]"""
    flags = (*LOOK_AHEAD, "--no-agent", "-v", "--burst", 2048)
    said = record(data, *flags, "/usr/bin/python3", "-c", spins).stderr
    assert "overhead low" in said
    lost = sum(map(int, re.findall(r"(\d+) ticks? gave no sample, as the ", said)))
    periods = [int(words[0]) for words in script(data, "period")]
    assert max(periods) > 1.5e9 / 97
    assert sum(periods) + lost * 1e9 / 97 == pytest.approx(1e9, rel=0.4)


@pytest.mark.parametrize("mode", ["waits", "writes", "signals", "jobs", "counts", "exits"])
def test_the_target_notices_nothing(mode, source, sensitive, data):
    assert record(data, *OFTEN, *source, sensitive, mode).stdout == "undisturbed\n"
    assert info(data)["samples_with_branches"] > 10


@pytest.mark.parametrize("mode", WITH_A_WAITING_THREAD)
def test_a_waiting_thread_notices_nothing(mode, sensitive, data):
    result = record(data, *OUTSIDE, sensitive, mode)
    assert result.stdout == "undisturbed\n"
    assert re.search(r"warning: .*EINTR.*--always-stop", result.stderr)


@pytest.mark.parametrize("mode", ["siblings", "parents", HANDLED_ELSEWHERE])
def test_a_waiting_thread_notices_no_agent(mode, sensitive, data):
    assert record(data, *OFTEN, sensitive, mode).stdout == "undisturbed\n"
    assert info(data)["samples_with_branches"] > 10


@pytest.mark.parametrize("mode", WITH_A_WAITING_THREAD)
def test_stopping_the_thread_that_signals_are_addressed_to_would_be_noticed(mode, sensitive, data):
    arguments = (*MOSTLY_HELD, "--always-stop", sensitive, mode)
    wait_until(lambda: "Interrupted system call" in record(data, *arguments, status=None).stdout)


def test_registers_and_memory_are_of_the_same_moment(sensitive):
    """An ordinary user's workers often lose the CPU to the thread, most of all at a high rate."""
    bursts = []
    with ordinary_user(sensitive) as (as_user, folder):
        flags = (*LOOK_AHEAD, "--no-agent", "--always-stop", "-F", 5000, "--burst", 64)

        def has_enough():
            run(*as_user, "./perfmill", "record", *flags, "./sensitive", "stamps", cwd=folder)
            bursts.extend(map(" ".join, script(folder / "perf.data", "brstacksym", "-f")))
            return len(bursts) >= 500

        wait_until(has_enough)
    assert sum("stamps" in burst for burst in bursts) > 0.9 * len(bursts)
    assert not any("impossible" in burst for burst in bursts)


@pytest.mark.parametrize("mode", ["waits", "writes", "vectors", "messages", "files"])
def test_system_calls_that_a_stop_breaks_are_repaired(mode, sensitive):
    if mode in ("vectors", "messages") and status_of(os.getpid())["Seccomp"] != "0":
        pytest.skip("these are not repaired under a seccomp filter")
    result = driver("hold_blindly", sensitive, mode)
    assert result.stdout == "undisturbed\n"
    assert int(result.stderr) > 10


@pytest.mark.parametrize(("signal_name", "status"), [("USR1", 9), ("KILL", 137)])
def test_a_command_that_ends_mid_burst_keeps_its_status(signal_name, status, data):
    loop = f"trap 'exit 9' USR1; (sleep 0.1; kill -{signal_name} $$) & while :; do :; done"
    for _ in range(3):
        record(data, *MOSTLY_HELD, "sh", "-c", loop, status=status)
        assert info(data)["finished"]


def recorder_on(target, data, *flags):
    return started(BUILD / "perfmill", "record", "-o", data, *flags, "-p", target.pid)


def test_the_target_runs_on_when_the_recorder_is_killed(busy, data):
    with started(busy, "spin", 0) as target:
        for _ in range(3):
            with recorder_on(target, data, *MOSTLY_HELD) as recorder:
                sandbox, *_ = wait_until(lambda: sandboxes_of(recorder.pid))
                wait_until(lambda: status_of(target.pid)["State"].startswith("t"))
                recorder.kill()
            let_it_work(target.pid, 0.03)
            assert status_of(target.pid)["TracerPid"] == "0"
            wait_until(lambda pid=sandbox: is_dead(pid))
        target.stdin.close()
        assert target.wait(60) == 0


def is_dead(pid):
    try:
        return status_of(pid)["State"].startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_sandbox_holds_nothing_and_may_die_or_hang(fate, busy, data):
    with started(busy, "spin", 0) as target, recorder_on(target, data, *OFTEN) as recorder:
        first = wait_until(lambda: sandboxes_of(recorder.pid))
        status = status_of(first[0])
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
        if os.geteuid() == 0:
            assert status["Uid"].split() == [str(NOBODY)] * 4
            assert os.listdir(f"/proc/{first[0]}/fd") == []
        os.sched_setaffinity(target.pid, os.sched_getaffinity(first[0]))
        os.kill(first[0], fate)
        wait_until(lambda: not Path(f"/proc/{first[0]}").exists())
        let_it_work(target.pid, 0.2)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0
    assert count_by(data, "sym")["hot"] > 50


def test_a_target_that_a_debugger_has_is_reported(busy, data):
    result = record(
        data, *OUTSIDE, tool("strace"), "-o", os.devnull, "-f", busy, "spin", 100, status=None
    )
    assert "needs ptrace itself" in result.stderr


@pytest.mark.parametrize("mode", ["waits", "writes", "counts"])
def test_an_ordinary_users_target_notices_nothing_either(mode, source, sensitive):
    with ordinary_user(sensitive) as (as_user, folder):
        command = ("./perfmill", "record", *OFTEN, *source, "./sensitive", mode)
        result = run(*as_user, *command, cwd=folder)
        assert result.stdout == "undisturbed\n"
        assert info(folder / "perf.data")["samples_with_branches"] > 10


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("-a",), "not done system-wide"),
        (("--call-graph", "dwarf"), "use -g"),
        (("-e", "cpu-clock:k"), "the kernel's branches cannot be computed"),
    ],
)
def test_what_look_ahead_cannot_do_is_refused(flags, message):
    assert message in perfmill("record", "--dry-run", *LOOK_AHEAD, *flags, "true", status=2).stderr


def test_the_example_runs():
    result = run(
        ROOT / "examples/pgo/run", env={"CC": tool("clang-19"), "PERFMILL": BUILD / "perfmill"}
    )
    assert re.search(r"\d times as fast\.\n$", result.stdout)
