"""Profiles of real programs, judged by their known counts, by the other tools, and by compilers."""

import functools
import re
import shutil

import pytest
from support import synth
from support.source_profiles import (
    CLANG_FLAGS,
    FLOW_SENSITIVE,
    MACHINE,
    SHAPES,
    clang_applied,
    compiler_path,
    counts_in,
    gcc_applied,
    lines_of,
    llvm_text,
    overlap,
    parse_lines,
    tagged_line,
)
from support.tools import (
    PROGRAMS,
    compile_program,
    drop_in,
    need_linker,
    perf_record,
    perfmill,
    run,
    tool,
)
from support.traces import build_id, symbols, trace

# Counts of the programs, times this, are numbers that no compiler would come up with.
WEIGHT = 1001
# Debian's create_gcov reads only this kind of build.
OLD_STYLE = ("-O2", "-g", "-gdwarf-4", "-no-pie")


def sources_for(compiler):
    return SHAPES if "++" in compiler else MACHINE


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """traced(compiler, *flags) gives the trace of that build, and its recording."""

    @functools.cache
    def build(compiler, *flags):
        folder = tmp_path_factory.mktemp("build")
        flags = (*(CLANG_FLAGS if "clang" in compiler else ("-O2", "-g")), *flags)
        path = compiler_path(compiler)
        steps = trace(
            compile_program(folder / "app", *sources_for(compiler), compiler=path, flags=flags)
        )
        return steps, steps.recording(folder / "perf.data")

    return build


def convert(recording, binary, output, *flags, weight=1, **options):
    inputs = ("--weighted-input", f"{weight},{recording}")
    return perfmill("convert", *inputs, "--binary", binary, "-o", output, *flags, **options)


def text_profile(recording, binary, *flags):
    return convert(recording, binary, "-", "--to", "llvm-text", *flags).stdout


@pytest.mark.parametrize(
    "build",
    [
        ("clang-19",),
        ("clang++-19",),
        ("clang-19", *FLOW_SENSITIVE),
        ("clang++-22", "-O3", "-no-pie"),
    ],
    ids=" ".join,
)
def test_llvm_profile_is_that_of_llvm_profgen(traced, tmp_path, build):
    steps, recording = traced(*build)
    theirs, ours = tmp_path / "theirs.prof", tmp_path / "ours.prof"
    run(tool("llvm-profgen-19"), "--binary", steps.binary, "--perfdata", recording, "-o", theirs)
    convert(recording, steps.binary, ours)
    assert len(lines_of(ours)) > 60
    assert llvm_text(ours) == llvm_text(theirs)
    sections = run(tool("llvm-profdata-19"), "show", "--sample", "--show-sec-info-only", ours)
    assert ("fs-discriminator" in sections.stdout) == (FLOW_SENSITIVE[1] in build)


# create_gcov misreads the discriminators of GCC 16.
@pytest.mark.parametrize("compiler", ["gcc-12", "g++-12"])
def test_gcov_profile_is_like_that_of_create_gcov(traced, tmp_path, compiler):
    steps, recording = traced(compiler, *OLD_STYLE)
    theirs, ours = tmp_path / "theirs.gcov", tmp_path / "ours.gcov"
    inputs = (f"--binary={steps.binary}", f"--profile={recording}")
    run(tool("create_gcov"), *inputs, f"--gcov={theirs}", "-gcov_version=1")
    convert(recording, steps.binary, ours, "--gcov-version", 1)
    dumps = [run(tool("dump_gcov"), "-gcov_version=1", path).stdout for path in (theirs, ours)]
    assert len(parse_lines(dumps[0])) > 60
    assert overlap(*map(parse_lines, dumps)) >= 0.995
    assert float(run(tool("profile_diff"), "-gcov_version=1", theirs, ours).stdout) >= 0.995


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize(
    "flags",
    [(), ("--to", "llvm-text"), ("--to", "llvm-binary"), ("--md5", "--compress", "--symbol-list")],
    ids=" ".join,
)
def test_clang_applies_the_counts(traced, tmp_path, version, flags):
    steps, recording = traced(f"clang-{version}")
    convert(recording, steps.binary, tmp_path / "app.prof", *flags, weight=WEIGHT)
    applied = clang_applied(f"clang-{version}", tmp_path / "app.prof", MACHINE[0])
    assert 78 * WEIGHT in applied[tagged_line("choose-quarter")]
    assert 63 * WEIGHT in applied[tagged_line("inner-fifth")], "two inlined calls deep"
    assert {207 * WEIGHT, 104 * WEIGHT} <= applied[tagged_line("choose-both")], "discriminators"
    assert 400 * WEIGHT in applied[tagged_line("unrolled-body")], "scaled by the unroll factor"
    assert applied[tagged_line("slow")] == applied[tagged_line("fast")], "runs, not time"


def test_clang_applies_cpp_counts(traced, tmp_path):
    steps, recording = traced("clang++-19")
    convert(recording, steps.binary, tmp_path / "app.prof", weight=WEIGHT)
    applied = clang_applied("clang++-19", tmp_path / "app.prof", SHAPES[0])
    assert 58 * WEIGHT in applied[tagged_line("constructor-third")]
    assert 20 * WEIGHT in applied[tagged_line("guard-ninth")]


def test_symbol_list_makes_idle_functions_cold(traced, tmp_path):
    steps, recording = traced("clang-19")

    def entry_count(*flags):
        convert(recording, steps.binary, tmp_path / "app.prof", *flags)
        use = f"-fprofile-sample-use={tmp_path / 'app.prof'}"
        emit = ("-S", "-emit-llvm", "-o", "-", PROGRAMS / MACHINE[0])
        code = run(tool("clang-19"), *CLANG_FLAGS, use, *emit).stdout
        node = re.search(r"@never_runs\(.*!prof (!\d+)", code)[1]
        return int(re.search(rf'^{node} = .*"function_entry_count", i64 (-?\d+)', code, re.M)[1])

    assert (entry_count(), entry_count("--symbol-list")) == (-1, 0)


@pytest.mark.parametrize(("compiler", "version"), [("gcc-11", 1), ("gcc-12", 2), ("gcc-16", 3)])
def test_gcc_applies_the_counts_in_its_own_version(traced, tmp_path, compiler, version):
    steps, recording = traced(compiler)
    profile = tmp_path / "app.afdo"
    messages = convert(recording, steps.binary, profile, weight=WEIGHT).stderr
    assert profile.read_bytes()[:8] == b"adcg" + version.to_bytes(4, "little")
    assert f"-fauto-profile={profile}" in messages
    applied = gcc_applied(compiler, profile, MACHINE[0], tmp_path)
    assert {78 * WEIGHT, 63 * WEIGHT, 4 * WEIGHT} <= applied
    assert 31 * WEIGHT in gcc_applied(compiler, profile, MACHINE[1], tmp_path)
    if version == 3:
        assert re.search(
            r"^choose:\S*machine.c .* timestamp: [1-9]", perfmill("dump", profile).stdout, re.M
        )


@pytest.mark.parametrize("compiler", ["g++-12", "g++-16"])
def test_gcc_applies_counts_of_constructors_and_methods(traced, tmp_path, compiler):
    steps, recording = traced(compiler)
    convert(recording, steps.binary, tmp_path / "app.gcov", weight=WEIGHT)
    applied = gcc_applied(compiler, tmp_path / "app.gcov", SHAPES[0], tmp_path)
    assert {58 * WEIGHT, 25 * WEIGHT} <= applied
    if compiler == "g++-12":
        assert 20 * WEIGHT in applied, "in an inlined constructor"
    else:
        use = (f"-fauto-profile={tmp_path}/app.gcov", "-Wauto-profile", "-o", tmp_path / "a.o")
        result = run(compiler_path(compiler), "-O2", "-g", *use, "-c", PROGRAMS / SHAPES[0])
        assert 20 * WEIGHT in counts_in(lines_of(tmp_path / "app.gcov"), "_ZN5GuardC2Ei")
        assert "_ZN5Guard" not in result.stderr, "GCC finds the constructor under that name"


def test_gcc_16_copies_of_a_vectorized_loop_are_scaled_and_added(traced, tmp_path):
    steps, recording = traced("gcc-16", "-O3")
    convert(recording, steps.binary, tmp_path / "app.gcov")
    lines = lines_of(tmp_path / "app.gcov")
    assert lines["vectorized", "3"] == 483
    assert all(int(key[-1].partition(".")[2] or 0) < 256 for key in lines), "bases only"


def test_gcov_converts_to_the_version_of_another_build(traced, tmp_path):
    steps, recording = traced("gcc-11")
    convert(recording, steps.binary, tmp_path / "old.gcov", weight=WEIGHT)
    convert(tmp_path / "old.gcov", traced("gcc-16")[0].binary, tmp_path / "new.gcov")
    assert 78 * WEIGHT in gcc_applied("gcc-16", tmp_path / "new.gcov", MACHINE[0], tmp_path)


def test_clones_cold_parts_and_namesakes_have_the_names_that_gcc_looks_up(traced, tmp_path):
    steps, recording = traced("gcc-12", "-O3", "-flto")
    suffixes = {name.split(".")[1] for name in symbols(steps.binary) if "." in name}
    assert "cold" in suffixes and suffixes & {"isra", "constprop"}
    convert(recording, steps.binary, tmp_path / "app.gcov")
    dump = perfmill("dump", tmp_path / "app.gcov").stdout
    names = re.findall(r"^(\S+) total", dump, re.M)
    assert len(set(names)) == len(names) and not [name for name in names if "." in name]
    assert 4 in counts_in(parse_lines(dump), "checked"), "the cold part is in its function"
    assert "checked:4" not in dump, "a jump to the cold part is no call"
    assert re.search(r"^helper total:\d+ head:6[5-9]$", dump, re.M), "31 and 35 calls"


def test_indirect_calls_have_their_targets(traced):
    steps, recording = traced("clang-19")
    assert re.search(r": 311 twice:23\d square:7\d\n", text_profile(recording, steps.binary))


@pytest.mark.parametrize(
    "flags",
    [
        ("-fuse-ld=lld",),
        ("-fuse-ld=lld", "-no-pie", "-Wl,-z,max-page-size=65536"),
        ("-fuse-ld=gold",),
        ("-fuse-ld=mold", "-ffunction-sections", "-Wl,--gc-sections"),
    ],
    ids=" ".join,
)
def test_every_linker_gives_the_same_counts(traced, flags):
    need_linker(flags)
    steps, recording = traced("clang-19", *flags)
    lines = parse_lines(text_profile(recording, steps.binary))
    assert {78, 207, 104, 311} <= counts_in(lines, "choose")
    assert 63 in counts_in(lines, "inner")


def rebuild(compiler, folder, *flags):
    base = CLANG_FLAGS if "clang" in compiler else ("-O2", "-g")
    sources = (PROGRAMS / source for source in sources_for(compiler))
    run(tool(compiler), *base, *flags, *sources, "-o", "app", cwd=folder)
    return folder / "app"


@pytest.mark.parametrize("compiler", ["gcc-12", "g++-12", "clang-19"])
@pytest.mark.parametrize("style", ["-gdwarf-4", "-gz", "-gsplit-dwarf", "separate", "dwz"])
def test_any_style_of_debug_info_gives_the_same_profile(traced, tmp_path, compiler, style):
    steps, _ = traced(compiler)
    recording = steps.recording(tmp_path / "perf.data", build_ids=False)
    binary = tmp_path / "app"
    if style.startswith("-") or (style, compiler) == ("dwz", "clang-19"):
        # dwz does not read the DWARF 5 of Clang.
        rebuild(compiler, tmp_path, "-gdwarf-4" if style == "dwz" else style)
    else:
        shutil.copy(steps.binary, binary)
    if style == "dwz":
        run(
            tool("dwz"),
            "-m",
            tmp_path / "common.debug",
            binary,
            shutil.copy(binary, tmp_path / "twin"),
        )
        assert b".gnu_debugaltlink" in binary.read_bytes()
    if style == "separate":
        run(tool("objcopy"), "--only-keep-debug", binary, tmp_path / "app.debug")
        run(tool("objcopy"), "--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", binary)
    convert(recording, steps.binary, tmp_path / "plain.afdo")
    convert(recording, binary, tmp_path / "styled.afdo")
    assert (
        perfmill("dump", tmp_path / "styled.afdo").stdout
        == perfmill("dump", tmp_path / "plain.afdo").stdout
    )


def refusal(recording, binary, folder, ending=".prof"):
    """The one line with which a conversion fails, leaving the old output as it was."""
    output = folder / f"old{ending}"
    output.write_text("old")
    messages = convert(recording, binary, output, status=1).stderr
    assert output.read_text() == "old" and len(messages.splitlines()) == 1
    return messages


def test_wrong_build_is_refused_with_both_ids(traced, tmp_path):
    steps, recording = traced("clang-19")
    other = rebuild("clang-19", tmp_path, "-O1")
    for binary in (other, shutil.copy(other, tmp_path / "renamed")):
        messages = refusal(recording, binary, tmp_path)
        assert build_id(steps.binary).hex() in messages and build_id(other).hex() in messages


def test_wrong_build_without_ids_is_noticed(traced, tmp_path):
    recording = traced("clang-19")[0].recording(tmp_path / "perf.data", build_ids=False)
    other = rebuild("clang-19", tmp_path, "-O0")
    messages = convert(recording, other, tmp_path / "app.prof").stderr
    assert "matched by name" in messages and "probably not the build that ran" in messages
    convert(recording, other, tmp_path / "app.prof", "--strict", status=1)


def test_renamed_binary_is_found_by_build_id_and_the_program_is_the_default(traced, tmp_path):
    steps, recording = traced("clang-19")
    expected = text_profile(recording, steps.binary)
    assert text_profile(recording, shutil.copy(steps.binary, tmp_path / "renamed")) == expected
    assert perfmill("convert", recording, "--to", "llvm-text", "-o", "-").stdout == expected


@pytest.mark.parametrize(
    ("flags", "ending", "remedy"),
    [
        (("-g0",), ".prof", "no debug info; build it with -g -fdebug-info-for-profiling"),
        (("-g0",), ".gcov", "no debug info; build it with -g"),
        (("-gmlt", "-fno-debug-info-for-profiling"), ".prof", "-fdebug-info-for-profiling"),
        (("-gsplit-dwarf", "-fno-split-dwarf-inlining"), ".prof", ".dwo"),
    ],
)
def test_missing_debug_info_names_the_flag(traced, tmp_path, flags, ending, remedy):
    recording = traced("clang-19")[0].recording(tmp_path / "perf.data", build_ids=False)
    binary = rebuild("clang-19", tmp_path, *flags)
    for split in tmp_path.glob("*.dwo"):
        split.unlink()
    assert remedy in refusal(recording, binary, tmp_path, ending)


@pytest.fixture(scope="module")
def with_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    library = folder / "libtally.so"
    compile_program(library, MACHINE[1], flags=("-O2", "-g", "-shared", "-fPIC"))
    binary = folder / "app"
    compile_program(binary, MACHINE[0], compiler="clang-19", flags=(*CLANG_FLAGS, library))
    return trace(binary), library


def test_one_pass_serves_several_binaries_each_for_its_compiler(with_library, tmp_path):
    steps, library = with_library
    data = steps.synthesize().file_bytes()
    binaries = ("--binary", steps.binary, "--binary", library)
    result = perfmill("convert", "-", *binaries, "-o", f"{tmp_path}/out/", input=data, text=False)
    assert len(result.stderr.splitlines()) <= 5
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"app.prof", "libtally.so.gcov"}
    assert 78 in counts_in(lines_of(tmp_path / "out/app.prof"), "choose")
    dump = perfmill("dump", tmp_path / "out/libtally.so.gcov").stdout
    assert 31 in counts_in(parse_lines(dump), "tally") and "choose" not in dump
    assert re.search(r"^tally(:\S+)? total:\d+ head:1\b", dump, re.M), "a call from another binary"


def test_work_in_a_library_is_named(with_library, tmp_path):
    steps, library = with_library
    start, size = next(row[:2] for row in steps.mappings if row[2] == str(library))
    inside = [row for row in steps.branches if all(0 <= at - start < size for at in row[:2])]
    recording = type(steps)(steps.binary, steps.mappings, inside).recording(tmp_path / "perf.data")
    assert "the samples lie in libtally.so (100%)" in refusal(recording, steps.binary, tmp_path)
    messages = convert(recording, steps.binary, f"{tmp_path}/", "--binary", library).stderr
    assert "no profile" in messages and (tmp_path / "libtally.so.gcov").exists()


def test_summary_is_short_and_says_how_much_longer_to_record(traced, tmp_path):
    steps, recording = traced("clang-19")
    output = tmp_path / "app.prof"
    quality, use = convert(recording, steps.binary, output).stderr.splitlines()
    assert re.search(r"app: 9\d\.\d% of \d+ samples; \d+ of \d+ functions covered", quality)
    assert f"-fprofile-sample-use={output}" in use
    factor = int(re.search(r"record about (\d+) times as long", quality)[1])
    assert "enough samples" in convert(recording, steps.binary, output, weight=factor).stderr
    assert "too few" in convert(recording, steps.binary, output, weight=factor - 1).stderr


def test_merging_recordings_or_their_profiles_is_the_same(traced, tmp_path):
    steps, recording = traced("clang-19")
    convert(recording, steps.binary, tmp_path / "once.prof")
    convert(recording, steps.binary, tmp_path / "five.prof", weight=5)
    inputs = (tmp_path / "once.prof", recording, "--weighted-input", f"3,{tmp_path}/once.prof")
    perfmill("merge", *inputs, "--binary", steps.binary, "-o", tmp_path / "sum.prof")
    assert (tmp_path / "sum.prof").read_bytes() == (tmp_path / "five.prof").read_bytes()


@pytest.mark.parametrize("build", [("clang-19",), ("gcc", *OLD_STYLE)], ids=["pie", "fixed"])
def test_text_inputs_give_the_same_profile(traced, tmp_path, build):
    steps, recording = traced(*build)
    expected = text_profile(recording, steps.binary)
    text = tmp_path / "input.txt"
    convert(recording, steps.binary, text, "--to", "text-samples")
    # Text samples have no branches from other files, such as the call of main.
    assert parse_lines(text_profile(text, steps.binary)) == parse_lines(expected)
    for fields in ("ip,brstack", "pid,ip,brstack", "brstack"):
        script = (tool("perf"), "script", "-i", recording, "-F", fields)
        text.write_text(run(*script, "--show-mmap-events").stdout)
        assert text_profile(text, steps.binary) == expected
    text.write_text(run(*script).stdout)
    if "-no-pie" in build:
        assert text_profile(text, steps.binary) == expected
    else:
        assert "--show-mmap-events" in refusal(text, steps.binary, tmp_path)


def test_threshold_leaves_out_cool_functions(traced):
    steps, recording = traced("clang-19")
    assert "\ncomplain:" in text_profile(recording, steps.binary)
    trimmed = text_profile(recording, steps.binary, "--threshold", "0.01")
    assert "choose:" in trimmed and "complain" not in trimmed


def test_plain_samples_make_a_profile_that_is_called_weak(traced, tmp_path):
    steps, _ = traced("clang-19")
    recording = synth.Recording()
    for mapping in steps.mappings:
        recording.mmap(*mapping)
    for source, *_ in steps.branches:
        recording.sample(source)
    recording.save(tmp_path / "perf.data")
    messages = convert(tmp_path / "perf.data", steps.binary, tmp_path / "app.prof").stderr
    assert "weak" in messages and "perfmill record --branches" in messages
    assert len(messages.splitlines()) <= 5
    assert (
        78
        in clang_applied("clang-19", tmp_path / "app.prof", MACHINE[0])[
            tagged_line("choose-quarter")
        ]
    )


def test_a_real_recording_without_branch_stacks_converts(tmp_path):
    binary = compile_program(tmp_path / "spin", "autofdo/spin.c")
    recording = perf_record(tmp_path / "perf.data", binary)
    assert "weak" in convert(recording, binary, tmp_path / "spin.gcov").stderr
    assert re.match(r"main(:\S+)? total:", perfmill("dump", tmp_path / "spin.gcov").stdout)


def test_use_lbr_0_means_false(traced, tmp_path):
    steps, recording = traced("gcc-12")
    inputs = ("-binary", steps.binary, "-profile", recording, "-gcov", tmp_path / "a.gcov")
    totals = {}
    for words in (("-use_lbr", "0"), ("--nouse_lbr",), ("--use_lbr=false",), ("-use_lbr", "1"), ()):
        drop_in("create_gcov", *words, *inputs)
        totals[words] = sum(lines_of(tmp_path / "a.gcov").values())
    plain, same, also_same, full, default = totals.values()
    assert 0 < plain == same == also_same < full / 10 and full == default


def test_the_lines_of_gcc_s_own_build_work(traced, tmp_path):
    steps, recording = traced("gcc-12")
    parts = [tmp_path / f"cc1_{number}.fda" for number in range(7)]
    for part in parts:
        inputs = ("-binary", steps.binary, "-gcov", part, "-profile", recording)
        drop_in("create_gcov", *inputs, "-profiler", "perf", "-gcov_version", 2)
    drop_in("profile_merger", *parts, "--output_file", tmp_path / "cc1.fda", "-gcov_version", 2)
    assert 7 * 78 in gcc_applied("gcc-12", tmp_path / "cc1.fda", MACHINE[0], tmp_path)


def test_the_binary_is_never_overwritten(traced, tmp_path):
    steps, recording = traced("clang-19")
    binary = shutil.copy(steps.binary, tmp_path / "app")
    for form in ("llvm", "text-samples"):
        convert(recording, binary, binary, "--to", form, status=2)
    assert binary.read_bytes() == steps.binary.read_bytes()


def test_huge_counts_saturate(traced, tmp_path):
    steps, _ = traced("gcc", *OLD_STYLE)
    start = symbols(steps.binary)["choose"][0] - 0x400000
    ranges = "".join(f"{start:x}-{start + end:x}:{2**64 - 1}\n" for end in (4, 8))
    (tmp_path / "huge.txt").write_text(f"2\n{ranges}0\n0\n")
    lines = parse_lines(text_profile(tmp_path / "huge.txt", steps.binary))
    assert set(lines.values()) == {0, 2**64 - 1}


@pytest.mark.parametrize("form", ["text", "binary", "extbinary"])
def test_a_normal_run_of_a_drop_in_warns_of_nothing(traced, tmp_path, form):
    steps, recording = traced("clang-19")
    flags = (f"--binary={steps.binary}", f"--profile={recording}", f"--out={tmp_path}/app.prof")
    quality, use = drop_in("create_llvm_prof", *flags, f"--format={form}").stderr.splitlines()
    assert "functions covered" in quality and "compile with" in use


def test_a_gcc_build_without_debug_info_is_told_gcc_s_flag(traced, tmp_path):
    steps, recording = traced("gcc-12", "-g0")
    assert "build it with -g, or" in refusal(recording, steps.binary, tmp_path, ".afdo")


def test_a_clang_build_without_discriminators_is_told_the_flag(traced, tmp_path):
    steps, recording = traced("clang-19", "-fno-debug-info-for-profiling")
    warning = convert(recording, steps.binary, tmp_path / "app.prof").stderr.splitlines()[0]
    assert "warning" in warning and "record a build with -fdebug-info-for-profiling" in warning


def test_samples_that_are_left_out_do_not_make_enough(traced, tmp_path):
    steps, recording = traced("clang-19")
    plain = steps.synthesize()
    for _ in range(5000):
        plain.sample(steps.branches[len(steps.branches) // 2][0], [], branches=[])
    advice = [
        re.search(
            r"record about \d+ times", convert(path, steps.binary, tmp_path / "a.prof").stderr
        )
        for path in (recording, plain.save(tmp_path / "perf.data"))
    ]
    assert advice[0][0] == advice[1][0]


def test_a_program_that_hardly_ran_draws_a_warning(with_library, tmp_path):
    steps, library = with_library
    start = next(row[0] for row in steps.mappings if row[2] == str(library))
    recording = steps.synthesize()
    for _ in range(100 * len(steps.branches) // 16):
        recording.sample(start, [], branches=[])
    path = recording.save(tmp_path / "perf.data")
    messages = convert(path, steps.binary, tmp_path / "app.prof").stderr
    assert re.search(r"warning: app hardly ran.* the samples lie in libtally.so", messages)


def test_flags_for_recordings_say_that_a_stored_profile_ignores_them(traced, tmp_path):
    steps, recording = traced("clang-19")
    stored = tmp_path / "a.prof"
    convert(recording, steps.binary, stored)
    messages = convert(stored, steps.binary, tmp_path / "b.prof", "--threshold", "0.4").stderr
    assert "no effect on stored profiles, only on recordings: --threshold" in messages
