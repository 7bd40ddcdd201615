"""Probe-based and context-sensitive profiles, judged by known counts, llvm-profgen and Clang."""

import re

import pytest
from support import synth
from support.layout import PATHS, ROUNDS, damaged_copies, refusal, traced_builds
from support.source_profiles import FLOW_SENSITIVE, MACHINE, SHAPES, llvm_text
from support.tools import PROGRAMS, compile_program, drop_in, perfmill, run, tool
from support.traces import branch_event, build_id, symbols

PROBES = "-fpseudo-probe-for-profiling"
BUILD = ("clang-19", PROBES, "-fno-omit-frame-pointer")
FULL_CONTEXTS = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
BUILDS = [
    (BUILD, PATHS),
    ((*BUILD, "-no-pie", *FLOW_SENSITIVE), MACHINE),
    ((*BUILD, "-flto=thin", "-fuse-ld=lld-19"), PATHS),
    (("clang++-22", *BUILD[1:], "-O3"), SHAPES),
]
every_build = pytest.mark.parametrize(
    ("build", "sources"), BUILDS, ids=[" ".join(build[:1] + build[3:4]) for build, _ in BUILDS]
)

traced = pytest.fixture(traced_builds, scope="module", name="traced")


def text_profile(recording, binary, *flags):
    arguments = ("--binary", binary, "--to", "llvm-text", "-o", "-", *flags)
    return perfmill("convert", recording, *arguments).stdout


def records(text):
    """{title: (total, head, the lines below it)}, without probe numbers or suffixes in titles."""
    found = re.findall(r"^(\S.*):(\d+):(\d+)\n((?: .*\n)*)", text, re.M)
    result = {}
    for title, total, head, body in found:
        title = re.sub(r":\d+|\.__uniq\.\d+", "", title)
        before = result.get(title, (0, 0, ""))
        result[title] = (before[0] + int(total), before[1] + int(head), before[2] + body)
    return result


def heads(text):
    return {title: head for title, (_, head, _) in records(text).items()}


def profgen(steps, compiler, output, *flags, with_chains):
    """perf script shows the addresses of a chain as file offsets, which llvm-profgen misreads."""
    lines = [
        f"PERF_RECORD_MMAP2 1/1: [{start:#x}({size:#x}) @ {offset:#x} 00:00 0 0]: r-xp {path}"
        for start, size, path, offset in steps.mappings
    ]
    for stack, chain in steps.stacks():
        lines += ["", *(f"\t{address:x}" for address in chain)] if with_chains else []
        entries = " ".join(f"{source:#x}/{target:#x}/P/-/-/0" for source, target in stack)
        lines.append(f" {entries}" if with_chains else f" {chain[0]:x} {entries}")
    script = output.with_suffix(".script")
    script.write_text("\n".join(lines) + "\n")
    inputs = (f"--binary={steps.binary}", f"--perfscript={script}")
    run(tool(f"llvm-profgen-{compiler[-2:]}"), *inputs, *flags, "-o", output)
    return output


def similarity(first, second):
    report = run(tool("llvm-profdata-22"), "overlap", "--sample", first, second).stdout
    return float(re.search(r"profile similarity: ([\d.]+)%", report)[1])


@every_build
def test_probe_profiles_are_those_of_llvm_profgen(traced, tmp_path, build, sources):
    steps, recording = traced(*build, sources=sources)
    ours = tmp_path / "ours.prof"
    perfmill("convert", recording, "--binary", steps.binary, "-o", ours)
    theirs = profgen(steps, build[0], tmp_path / "theirs.prof", with_chains=False)
    assert llvm_text(ours) == llvm_text(theirs)
    assert "!CFGChecksum" in llvm_text(ours)


@every_build
def test_context_profiles_are_like_those_of_llvm_profgen(traced, tmp_path, build, sources):
    steps, recording = traced(*build, sources=sources)
    ours = tmp_path / "ours.prof"
    perfmill("convert", recording, "--binary", steps.binary, "--context", "-o", ours)
    theirs = profgen(steps, build[0], tmp_path / "theirs.prof", *FULL_CONTEXTS, with_chains=True)
    assert similarity(theirs, ours) >= 99.5


def one_stack(steps, path):
    """The program's whole run in a single sample, so that no sample's loss changes a count."""
    recording = synth.Recording(branch_event(more=synth.CALLCHAIN))
    for mapping in steps.mappings:
        recording.mmap(*mapping)
    recording.build_id(steps.binary, build_id(steps.binary))
    stack = [branch[:2] for branch in reversed(steps.branches)]
    start, size = steps.mappings[0][:2]
    stack = [pair for pair in stack if any(0 <= address - start < size for address in pair)]
    recording.sample(stack[0][1], [synth.CONTEXT_USER, stack[0][1]], branches=stack)
    return recording.save(path)


@pytest.fixture(scope="module")
def whole_run(traced):
    steps, recording = traced(*BUILD)
    return one_stack(steps, recording.with_name("whole.data")), steps.binary


def test_probes_count_executions(whole_run):
    found = heads(text_profile(*whole_run))
    assert (found["left"], found["right"]) == (2 * ROUNDS, ROUNDS)
    assert found["shared"] == 3 * ROUNDS + ROUNDS // 2
    assert "unused" not in found


def test_each_caller_gets_its_own_counts(whole_run):
    found = records(text_profile(*whole_run, "--context"))
    _, left_calls, left_body = found["[main @ left @ shared]"]
    _, right_calls, right_body = found["[main @ right @ shared]"]
    assert (left_calls, right_calls) == (2 * ROUNDS, ROUNDS)
    assert f" 2: {ROUNDS}\n 3: 0\n" in left_body
    assert f" 2: 0\n 3: {ROUNDS}\n" in right_body


def test_contexts_pass_through_inlined_calls_and_tail_calls(whole_run):
    found = heads(text_profile(*whole_run, "--context", "--cold-contexts"))
    assert found["[main @ _ZL6foldedi @ shared]"] == ROUNDS // 2
    assert found["[main @ first_hop @ middle_hop @ last_hop]"] == ROUNDS


def test_recursion_is_folded_and_callbacks_start_anew(whole_run):
    found = heads(text_profile(*whole_run, "--context", "--cold-contexts"))
    pings = {title: head for title, head in found.items() if title.endswith("ping]")}
    assert pings == {
        "[main @ ping]": ROUNDS,
        "[main @ ping @ pong @ ping]": sum(round % 6 for round in range(ROUNDS)),
    }
    assert found["[_ZL7comparePKvS0_ @ last_hop]"] == found["[_ZL7comparePKvS0_]"] > 12


@pytest.mark.parametrize("flags", [(), ("--cold-contexts",), ("--context-depth", "1")])
def test_contexts_add_up_to_the_plain_counts(whole_run, flags):
    sums = {}
    for title, head in heads(text_profile(*whole_run, "--context", *flags)).items():
        names = title.strip("[]").split(" @ ")
        assert len(names) <= 2 or "--context-depth" not in flags
        sums[names[-1]] = sums.get(names[-1], 0) + head
    plain = heads(text_profile(*whole_run))
    assert {name: sums[name] for name in plain if name != "main"} == {
        name: head for name, head in plain.items() if name != "main"
    }


def test_cold_contexts_are_merged_unless_asked_for(whole_run):
    kept = heads(text_profile(*whole_run, "--context", "--cold-contexts"))
    merged = heads(text_profile(*whole_run, "--context"))
    assert kept["[main @ rejoin @ rejoin @ last_hop]"] == merged["[last_hop]"] == 2
    assert "[main @ rejoin @ rejoin @ last_hop]" not in merged and "[last_hop]" not in kept


@pytest.mark.parametrize("compiler", ["clang-19", "clang-22"])
@pytest.mark.parametrize("flags", [(), ("--context",), ("--context", "--md5", "--compress")])
def test_clang_applies_the_counts_with_no_checksum_mismatch(traced, tmp_path, compiler, flags):
    steps, _ = traced(compiler, *BUILD[1:])
    profile = tmp_path / "app.prof"
    inputs = ("--weighted-input", f"1001,{one_stack(steps, tmp_path / 'whole.data')}")
    perfmill("convert", *inputs, "--binary", steps.binary, "-o", profile, *flags)
    report = ("-Rpass-analysis=sample-profile", "-mllvm", "-report-profile-staleness")
    options = ("-O2", "-g", PROBES, f"-fprofile-sample-use={profile}", *report, "-c")
    remarks = run(tool(compiler), *options, PROGRAMS / PATHS[0], "-o", tmp_path / "a.o").stderr
    assert re.search(r"\(0/\d+\) of functions' profile are invalid", remarks)
    assert "warning" not in remarks
    assert f"Applied {1001 * (3 * ROUNDS + ROUNDS // 2)} samples from profile (ProbeId=1" in remarks


@pytest.mark.parametrize("flags", [(), ("--context", "--cold-contexts")])
def test_merging_profiles_is_converting_their_recordings(whole_run, tmp_path, flags):
    recording, binary = whole_run
    single, merged = tmp_path / "single.prof", tmp_path / "merged.prof"
    perfmill("convert", recording, "--binary", binary, "-o", single, *flags)
    perfmill("merge", single, single, "-o", merged)
    assert perfmill("dump", merged).stdout == llvm_text(merged)
    assert llvm_text(merged) == text_profile(recording, binary, recording, *flags)


@pytest.mark.threads
def test_any_number_of_jobs_gives_the_same_bytes(traced, tmp_path):
    steps, _ = traced(*BUILD)
    recording = steps.synthesize(call_chains=True)
    samples = [record for record in recording.records if record[0] == synth.SAMPLE]
    recording.records += samples * 120
    path = recording.save(tmp_path / "long.data")
    texts = [text_profile(path, steps.binary, "--context", "-j", jobs) for jobs in (1, 2, 5)]
    assert texts[0] == texts[1] == texts[2]
    once = heads(text_profile(traced(*BUILD)[1], steps.binary, "--context"))
    assert heads(texts[0]) == {title: 121 * head for title, head in once.items()}


def test_a_chain_that_may_lack_a_frame_is_left_out(traced, tmp_path):
    steps, _ = traced(*BUILD)
    start, _, _, offset = steps.mappings[0]
    entry = start - offset + symbols(steps.binary)["shared"][0]
    at = next(index for index, branch in enumerate(steps.branches) if branch[1] == entry)
    recording = synth.Recording(branch_event(more=synth.CALLCHAIN))
    recording.mmap(*steps.mappings[0], build_id=build_id(steps.binary))
    stack = [branch[:2] for branch in steps.branches[at::-1]]
    recording.sample(entry, [synth.CONTEXT_USER, entry], branches=stack)
    path = recording.save(tmp_path / "entry.data")
    message = refusal(path, "--binary", steps.binary, "--context", "-o", tmp_path / "a.prof")
    assert "no call chain" in message and "precise" in message


def test_plain_samples_count_for_the_block_that_they_hit(traced, tmp_path):
    steps, _ = traced(*BUILD)
    start, _, _, offset = steps.mappings[0]
    recording = synth.Recording()
    recording.mmap(*steps.mappings[0], build_id=build_id(steps.binary))
    address, size = symbols(steps.binary)["last_hop"]
    for _ in range(7):
        recording.sample(start - offset + address + size - 1)
    assert heads(text_profile(recording.save(tmp_path / "plain.data"), steps.binary)) == {
        "last_hop": 7
    }


def test_lines_are_counted_on_request_and_the_drop_in_counts_probes(whole_run, tmp_path):
    recording, binary = whole_run
    assert "!CFGChecksum" not in text_profile(recording, binary, "--no-probes")
    output = tmp_path / "app.txt"
    drop_in("create_llvm_prof", f"--binary={binary}", f"--profile={recording}", f"--out={output}")
    assert output.read_text() == text_profile(recording, binary)


def test_the_recorded_program_is_found_without_being_named(whole_run):
    result = perfmill("convert", whole_run[0], "--context", "--to", "llvm-text", "-o", "-")
    assert result.stdout == text_profile(*whole_run, "--context")


def test_a_program_and_its_library_each_get_their_contexts(traced, tmp_path):
    flags = ("-O2", "-g", *BUILD[1:], "-shared", "-fPIC")
    library = compile_program(tmp_path / "libother.so", PATHS[1], compiler=BUILD[0], flags=flags)
    steps, recording = traced(*BUILD, sources=(PATHS[0], library))
    binaries = ("--binary", steps.binary, "--binary", library)
    perfmill("convert", recording, *binaries, "--context", "--to", "llvm", "-o", f"{tmp_path}/out/")
    found = heads(llvm_text(tmp_path / "out/libother.so.prof"))
    assert found == {"[other_unit]": ROUNDS, "[other_unit @ _ZL8namesakei]": ROUNDS}
    assert llvm_text(tmp_path / "out/app.prof") == text_profile(
        recording, steps.binary, "--context"
    )


def test_what_is_missing_is_named(traced, tmp_path):
    output = ("-o", tmp_path / "app.prof")
    plain, plain_recording = traced("clang-19")
    assert PROBES in refusal(plain_recording, "--binary", plain.binary, "--context", *output)
    steps, recording = traced(*BUILD)
    flat = steps.recording(tmp_path / "flat.data")
    assert "record --branches -g" in refusal(flat, "--binary", steps.binary, "--context", *output)
    assert "need --context" in refusal(recording, "--context-depth", "3", *output, status=2)
    run(tool("objcopy"), "--only-keep-debug", steps.binary, tmp_path / "app.debug")
    debug_file = ("--binary", tmp_path / "app.debug")
    assert "holds no code" in refusal(recording, *debug_file, "--context", *output)
    assert not output[1].exists()
    mixed = perfmill("convert", recording, flat, "--binary", steps.binary, "--context", *output)
    assert "samples that lack a call chain" in mixed.stderr


def test_code_without_probes_is_reported(traced, tmp_path):
    flags = ("-O2", "-g", PROBES, "-c")
    probed = compile_program(tmp_path / "other.o", PATHS[1], compiler="clang-19", flags=flags)
    steps, recording = traced("clang-19", sources=(PATHS[0], probed))
    result = perfmill("convert", recording, "--binary", steps.binary, "-o", tmp_path / "a.prof")
    assert re.search(rf"lacks pseudo-probes: 9\d% of app .*{PROBES}", result.stderr)


@pytest.mark.parametrize("compiler", ["clang-19", "clang-22"])
def test_the_flags_advised_for_merged_calls_win_their_targets_back(traced, compiler):
    sources = ("layout/merged_calls.c",)
    arguments = ("--to", "llvm-text", "-o", "-")
    merged = perfmill("convert", traced(compiler, PROBES, sources=sources)[1], *arguments)
    advice = re.search(r"(\d+)% of the calls in app were merged .* made with (.*)", merged.stderr)
    assert advice[1] == "50" and " _ZL3addi" not in merged.stdout
    flags = advice[2].split()
    apart = perfmill("convert", traced(compiler, PROBES, *flags, sources=sources)[1], *arguments)
    assert "were merged" not in apart.stderr
    assert sum(map(int, re.findall(r" _ZL3addi\S*:(\d+)", apart.stdout))) == 50


def test_split_functions_are_reported(traced, tmp_path):
    clusters = tmp_path / "clusters.txt"
    clusters.write_text("v1\nf shared\nc 0 1 3\n")
    _, recording = traced(*BUILD, f"-fbasic-block-sections=list={clusters}")
    assert "1 split function " in perfmill("convert", recording, "-o", tmp_path / "a.prof").stderr


@pytest.mark.parametrize("section", [".pseudo_probe", ".pseudo_probe_desc"])
def test_damaged_probes_never_crash(whole_run, tmp_path, section):
    recording, binary = whole_run
    statuses = set()
    for copy in damaged_copies(binary, section, tmp_path / "app"):
        arguments = ("--binary", copy, "--context", "-o", tmp_path / "a.prof")
        statuses.add(perfmill("convert", recording, *arguments, status=None).returncode)
    assert statuses == {0, 1}


def test_computed_branches_give_the_true_contexts(tmp_path):
    flags = ("-O2", "-g", *BUILD[1:], "-DROUNDS=9000000")
    binary = compile_program(tmp_path / "app", *PATHS, compiler=BUILD[0], flags=flags)
    recording = tmp_path / "perf.data"
    options = ("--branch-source", "look-ahead", "-g", "-F", "997", "-o", recording)
    perfmill("record", *options, "--", binary)
    found = heads(text_profile(recording, binary, "--context"))
    left, right = found["[main @ left @ shared]"], found["[main @ right @ shared]"]
    assert right > 50 and left / right == pytest.approx(2, rel=0.1)
    assert found.get("[shared]", 0) <= 0.02 * left
