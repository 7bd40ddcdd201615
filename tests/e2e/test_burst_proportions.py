"""Counts from the agent's bursts are in proportion to how often code ran, whoever reads them."""

import re
from pathlib import Path

import pytest
from support.agent import without_perf_events
from support.recorder import LOOK_AHEAD, x86_only
from support.tools import BUILD, PROGRAMS, compile_program, perfmill, run, tool

pytestmark = x86_only
FLAGS = ("-O2", "-g", "-fdebug-info-for-profiling", "-fno-unroll-loops", "-D_GNU_SOURCE")
SOURCE = "record/proportions.c"
TRUE_ODDS = 19


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("proportions") / "proportions"
    return compile_program(output, SOURCE, compiler="clang-19", flags=(*FLAGS, "-pthread"))


def record(program, name, *, rate=("-F", 2000), prefix=()):
    data = program.with_name(f"{name}.data")
    run(*prefix, BUILD / "perfmill", "record", *LOOK_AHEAD, *rate, "-o", data, program, name)
    return data


def our_profile(program, data):
    profile = data.with_suffix(".prof")
    perfmill("convert", data, "--binary", program, "--to", "llvm-text", "-o", profile)
    return profile.read_text()


def profgens_profile(program, data):
    profile = data.with_suffix(".profgen")
    tool("perf")
    inputs = (f"--binary={program}", f"--perfdata={data}")
    run(tool("llvm-profgen-19"), *inputs, "--format=text", f"--output={profile}", cwd=data.parent)
    return profile.read_text()


def totals_of(profile):
    return {name: int(total) for name, total in re.findall(r"^(\w+):(\d+):", profile, re.M)}


def assert_equally_often(profile):
    totals = totals_of(profile)
    assert 0.8 <= totals["first"] / totals["second"] <= 1.25, totals
    assert not totals.get("never")


def assert_true_odds(often, seldom):
    assert TRUE_ODDS / 3 <= int(often) / int(seldom) <= TRUE_ODDS * 3


@pytest.mark.parametrize("name", ["clock", "system-call", "pages", "processes"])
def test_functions_that_run_equally_often_get_equal_counts(program, name):
    assert_equally_often(our_profile(program, record(program, name)))


def test_llvm_profgen_finds_equal_counts_around_a_clock(program):
    assert_equally_often(profgens_profile(program, record(program, "clock", rate=("-F", 1000))))


@pytest.mark.parametrize("name", ["clock", "system-call", "pages"])
def test_counts_are_equal_without_perf_events(program, name, tmp_path):
    """The kernel's own ticks are few, so it takes several runs to tell chance from bias."""
    data = tmp_path / "perf.data"
    recorder = (*without_perf_events(tmp_path), BUILD / "perfmill", "record", *LOOK_AHEAD)
    run(*recorder, "-F", 1000, "-o", data, "sh", "-c", '"$@"; "$@"; "$@"', "-", program, name)
    assert_equally_often(our_profile(program, data))
    assert "allow perf events" not in perfmill("info", data).stdout


@pytest.mark.parametrize("name", ["threads", "processes"])
def test_short_tasks_get_their_share_without_perf_events(program, name, tmp_path):
    """Which part of one is sampled depends on the load: a busy kernel starts it at a tick."""
    data = record(program, name, rate=(), prefix=without_perf_events(tmp_path))
    periods = perfmill("script", "-i", data, "-F", "period").stdout.split()
    user_s = float(run("bash", "-c", 'TIMEFORMAT=%U; time "$@"', "-", program, name).stderr)
    assert 0.5 <= sum(map(int, periods)) / 1e9 / user_s <= 2
    said = perfmill("convert", data, "--binary", program, "-o", tmp_path / "a.prof").stderr
    assert "skewed" in said and "enough samples" not in said
    assert "allow perf events" in perfmill("info", data).stdout


def test_ticks_that_a_page_fault_held_up_do_not_double_the_code_after_it(program):
    """Some excess remains here, as code runs slowly after a fault."""
    totals = totals_of(our_profile(program, record(program, "page-faults", rate=("-F", 4000))))
    assert 0.8 <= totals["second"] / totals["first"] <= 1.8, totals


def test_a_program_in_step_with_the_kernels_tick_is_sampled_evenly(program):
    assert_equally_often(our_profile(program, record(program, "periodic", rate=("-F", 241))))


@pytest.fixture(scope="module")
def two_targets(program):
    return record(program, "targets")


@pytest.mark.parametrize("read", [our_profile, profgens_profile])
def test_clang_promotes_the_frequent_target_before_the_slow_one(program, two_targets, read):
    profile = read(program, two_targets)
    assert_true_odds(*re.search(r" often:(\d+) seldom:(\d+)", profile).groups())
    text = two_targets.with_suffix(".text")
    text.write_text(profile)
    use = (f"-fprofile-sample-use={text}", "-Rpass=pgo-icall-prom")
    compiled = run(tool("clang-19"), *FLAGS, *use, "-c", PROGRAMS / SOURCE, "-o", "/dev/null")
    assert re.findall(r"Promote indirect call to (\w+)", compiled.stderr)[0] == "often"


def test_perf2bolt_finds_the_odds_of_two_targets(program, two_targets):
    tool("perf")
    perf2bolt = Path(tool("llvm-bolt-19")).resolve().with_name("perf2bolt")
    output = two_targets.with_suffix(".fdata")
    run(perf2bolt, program, "-p", two_targets, "-o", output)
    calls = dict(re.findall(r"^1 repeat \w+ 1 (\w+) 0 \d+ (\d+)$", output.read_text(), re.M))
    assert_true_odds(calls["often"], calls["seldom"])
