"""What GCC makes of a short loop, given our profile and the flags that `convert` advises."""

import re

from support.names import functions
from support.source_profiles import compiler_path
from support.tools import PROGRAMS, compile_program, perfmill, run
from support.traces import trace

SOURCE = "short_loop.c"
CALLS, ROUNDS = 20, 3


def advised_flags(folder, compiler):
    flags = ("-O2", "-g")
    app = compile_program(folder / "app", SOURCE, compiler=compiler_path(compiler), flags=flags)
    recording = trace(app).recording(folder / "perf.data")
    said = perfmill("convert", recording, "--binary", app, "-o", folder / "app.gcov").stderr
    return re.search(r"compile with (.*) \(gcov version", said)[1].split()


def gcc_12_says(folder, *flags):
    arguments = ("-O2", "-g", *flags, "-c", PROGRAMS / SOURCE, "-o", folder / "app.o")
    return run(compiler_path("gcc-12"), *arguments).stderr


def test_each_block_of_a_for_loop_gets_its_true_count(tmp_path):
    flags = advised_flags(tmp_path, "gcc-12")
    dump = gcc_12_says(tmp_path, *flags, "-fdump-ipa-afdo-details-blocks=stderr")
    function = re.search(r"^void repeat .*?^}", dump, re.M | re.S)[0]
    start, body, test, end = map(int, re.findall(r"basic block .* count (\d+)", function))
    assert (start, body, test, end) == (CALLS, CALLS * ROUNDS, CALLS * (ROUNDS + 1), CALLS)


def test_a_function_that_ran_was_entered_though_no_sample_saw_it(tmp_path):
    compiler = compiler_path("gcc-12")
    app = compile_program(tmp_path / "app", SOURCE, compiler=compiler)
    steps = trace(app)
    (entry,) = {target for _, target, _, _ in steps.branches if is_entry(steps, target)}
    steps.branches = [branch for branch in steps.branches if branch[1] != entry]
    perfmill("convert", steps.recording(tmp_path / "perf.data"), "-o", tmp_path / "app.gcov")
    text = perfmill("dump", tmp_path / "app.gcov").stdout
    assert re.search(r"^repeat total:\d+ head:1$", text, re.M)


def is_entry(steps, address):
    start, _, _, offset = next(one for one in steps.mappings if one[2] == str(steps.binary))
    return address - start + offset == functions(steps.binary)["repeat"][0]


def test_a_short_loop_is_not_unrolled(tmp_path):
    profile, *others = advised_flags(tmp_path, "gcc-12")
    assert "loop unrolled" in gcc_12_says(tmp_path, "-fopt-info-loop", profile)
    assert "loop unrolled" not in gcc_12_says(tmp_path, "-fopt-info-loop", profile, *others)


def test_gcc_16_may_unroll_and_is_told_to_vectorize(tmp_path):
    profile = f"-fauto-profile={tmp_path}/app.gcov"
    assert advised_flags(tmp_path, "gcc-16") == [profile, "-fvect-cost-model=dynamic"]
