"""What `optimize` does when a step fails, is odd or is stopped, and which build it keeps."""

import os
import re
import signal
import subprocess
import time

import pytest
from support.optimizing import ROUNDS, is_optimized, make_project, optimize
from support.tools import BUILD, environment, perfmill, run

REBUILD = "make clean && make"
TRAIN = f"./app {ROUNDS}"
MOODY = "gcc -O2 moody.c -o app"


@pytest.fixture
def folder(tmp_path):
    return make_project(tmp_path)


def has_profile(binary):
    return b"-fauto-profile=" in binary.read_bytes()


def is_alive(pid_file):
    return os.path.exists(f"/proc/{pid_file.read_text().split()[-1]}")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--train", "x"],
        ["--build", "x"],
        ["--build", "x", "--train", "x", "--profile", "x"],
        ["--build", "x", "--train", "x", "--recipe", "magic"],
        ["--build", "x", "--train", "x", "--bench", "x", "--rounds", "2"],
    ],
)
def test_bad_usage_runs_nothing(tmp_path, arguments):
    perfmill("optimize", *arguments, status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("step", ["build", "training"])
def test_a_failed_step_shows_its_log(folder, step):
    failing = r"seq 100; printf 'it broke\033[2J\n' >&2; exit 3"
    commands = (failing, TRAIN) if step == "build" else (REBUILD, failing)
    result = optimize(folder, *commands, status=1)
    assert f"the {step} command exited with status 3" in result.stderr
    assert "  | 100\n  | it broke\\x1b[2J\n" in result.stderr and "| 1\n" not in result.stderr
    assert "1\n2\n3\n" in (folder / "profiles/failed.log").read_text()
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("build", "is_built"),
    [
        ("make", False),
        ("make", True),
        ("touch main.c && make", True),
        ("echo 'int x;' | gcc -O2 -xc -c - -o probe.out && make", False),
    ],
)
def test_a_build_that_does_not_rebuild_is_refused(folder, build, is_built):
    if is_built:
        run("make", cwd=folder)
    assert "did not rebuild" in optimize(folder, build, TRAIN, status=1).stderr


def test_a_build_without_optimization_is_refused(folder):
    result = optimize(folder, "gcc main.c work.c -o app", TRAIN, status=1)
    assert "does not optimize" in result.stderr


def test_training_on_another_program_is_refused(folder):
    run("gcc", "-O2", "-g", "main.c", "work.c", "-o", "installed", cwd=folder)
    result = optimize(folder, REBUILD, f"./installed {ROUNDS // 4}", status=1)
    assert "installed, which the build command did not write" in result.stderr


def test_a_brief_run_is_repeated(folder):
    optimize(folder, REBUILD, f"echo >> runs; ./app {ROUNDS // 40}")
    assert len((folder / "runs").read_text()) > 1 and is_optimized(folder / "app")


def test_a_run_that_cannot_be_repeated_still_serves(folder):
    result = optimize(folder, REBUILD, f"mkdir once && ./app {3 * ROUNDS}", "--samples", 100_000)
    assert "going on with the runs before it" in result.stderr and is_optimized(folder / "app")


def test_a_daemon_is_profiled_and_then_ended(folder):
    daemon = f"echo $$ > pid; {TRAIN}; touch served; exec sleep 600"
    train = f"rm -f served; setsid -f sh -c '{daemon}'; until [ -e served ]; do sleep 0.1; done"
    optimize(folder, REBUILD, train)
    assert is_optimized(folder / "app") and not is_alive(folder / "pid")


def test_a_second_run_keeps_the_old_profile(folder):
    optimize(folder, REBUILD, TRAIN, "-o", "pgo")
    first = (folder / "pgo/gcc.gcov").read_bytes()
    optimize(folder, REBUILD, TRAIN, "-o", "pgo")
    assert (folder / "pgo/gcc.gcov.old").read_bytes() == first and is_optimized(folder / "app")


@pytest.mark.parametrize("step", ["build", "train"])
def test_ctrl_c_ends_the_step_and_leaves_no_scratch_files(folder, tmp_path, step):
    waiting = "sleep 600 & echo $! > new; mv new pid; wait"
    commands = {"build": REBUILD, "train": TRAIN, step: waiting}
    (tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [BUILD / "perfmill", "optimize", *(f"--{key}={text}" for key, text in commands.items())],
        cwd=folder,
        env=environment(TMPDIR=tmp_path / "scratch"),
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while not (folder / "pid").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "stopped during" in process.communicate(timeout=60)[1]
    assert process.returncode == 1 and not is_alive(folder / "pid")
    assert list((tmp_path / "scratch").iterdir()) == []


def race(folder, bench, build=MOODY, **options):
    flags = ("--bench", bench, "--recipe", "lines")
    return optimize(folder, build, "./app 50 50", *flags, **options)


def speed_up(result):
    row = re.search(r"^lines +(\S+)% +(\S+)% to +(\S+)%", result.stdout, re.M)
    estimate, lowest, highest = map(float, row.groups())
    assert lowest <= estimate <= highest
    return estimate


def test_a_faster_build_is_kept(folder):
    result = race(folder, "./app 20 2", f"rm -f app && {MOODY} && chmod 555 app")
    assert speed_up(result) > 50 and "kept" in result.stdout and has_profile(folder / "app")
    assert (folder / "app").stat().st_mode & 0o777 == 0o555


def test_a_slower_build_is_not_kept_nor_is_its_profile(folder):
    (folder / "profiles").mkdir()
    (folder / "profiles/gcc.gcov").write_text("committed")
    result = race(folder, "./app 2 20", f"{MOODY} && cp app copy")
    assert speed_up(result) < -30 and "the plain one is in place" in result.stdout
    assert not has_profile(folder / "app") and not has_profile(folder / "copy")
    assert "Flags" not in result.stdout
    assert (folder / "profiles/gcc.gcov").read_text() == "committed"


def test_a_build_that_fails_the_benchmark_is_taken_back(folder):
    result = race(folder, "./app 4 0", status=1)
    assert "the benchmark exited with status 1" in result.stderr
    assert not has_profile(folder / "app")


@pytest.mark.parametrize(
    ("bench", "said"),
    [("sleep 0.1", "spends no time in a file"), (f"{MOODY} && ./app 4 4", "benchmark rebuilds")],
)
def test_a_benchmark_that_cannot_tell_builds_apart_is_refused(folder, bench, said):
    assert said in race(folder, bench, status=1).stderr


def test_a_recipe_that_was_not_asked_for_may_fail(folder, tmp_path):
    for name in ("llvm-bolt", "perf2bolt"):
        (tmp_path / name).write_text("#!/bin/sh\necho unsupported; exit 1\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = optimize(folder, MOODY, "./app 50 50", "--bench", "./app 20 2", env=env)
    assert "not trying probes: it needs Clang" in result.stderr
    assert "gave up on bolt: perf2bolt exited with status 1" in result.stderr
    assert has_profile(folder / "app")
    assert ".rela.text" not in run("readelf", "-SW", folder / "app").stdout
