"""Stacks of programs that perf recorded: here, and for the corpus."""

import gzip
import re
import struct
import sys
from collections import Counter

import pytest
from support import pprof
from support.tools import (
    PROGRAMS,
    compile_program,
    corpus,
    drop_in,
    need_root,
    perf_record,
    perfmill,
    run,
    tool,
)
from support.unwinding import DWARF, TRUNCATED, assert_whole, ending_in, stacks_of

SPIN_STACKS = {
    ("_start", "main", "one_round", *["recurse"] * 6, "leaf"),
    ("_start", "main", "one_round", "with_alloca", "leaf"),
    ("_start", "main", "one_round", "via_callback", "callback", "leaf"),
}


def script_samples(text):
    """The (address, name) frames of each sample in the text of `perf script`, leaf first."""
    frame = re.compile(r"^\t\s*([0-9a-f]+) ?([^\s+]*)", re.MULTILINE)
    return [frame.findall(sample) for sample in text.split("\n\n")[:-1]]


def corpus_stacks(name, *flags):
    return stacks_of(corpus(f"recorded/{name}.data"), "--symfs", corpus("recorded/symfs"), *flags)


def expected_stacks(name):
    text = gzip.decompress(corpus(f"recorded/{name}.data.script.gz").read_bytes()).decode()
    return Counter(
        tuple(TRUNCATED if address == "f" * 16 else name for address, name in reversed(frames))
        for frames in script_samples(text)
    )


@pytest.mark.parametrize("version", ["perf-6.1", "perf-6.12"])
@pytest.mark.parametrize("name", ["dwarf", "dwarf-zstd"])
def test_corpus_stacks_are_those_of_perf(version, name):
    stacks, _ = corpus_stacks(f"{version}/{name}")
    expected = expected_stacks(f"{version}/{name}")
    assert stacks.total() == expected.total()
    # The rest are in the dynamic loader, which the corpus does not have.
    assert {stack: count for stack, count in stacks.items() if stack[0] != TRUNCATED} == {
        stack: count for stack, count in expected.items() if "main" in stack
    }


def test_a_32_bit_process_in_a_64_bit_recording():
    stacks, said = corpus_stacks("perf-6.12/dwarf-i386")
    assert set(stacks) == SPIN_STACKS
    assert stacks.total() == 79
    assert "truncated" not in said


def test_short_dumps_keep_their_frames_and_are_counted():
    stacks, said = corpus_stacks("perf-6.12/dwarf-short-stack")
    assert stacks == expected_stacks("perf-6.12/dwarf-short-stack")
    assert "70 of 70 stacks (100.0%) are truncated: deeper than the 64 bytes" in said
    assert said.count("--call-graph dwarf,") == 1


def test_s390x_dumps_are_said_not_to_be_unwound():
    stacks, said = corpus_stacks("s390x/dwarf")
    assert stacks == {(TRUNCATED, "leaf"): 18}
    assert "s390x stack dumps are not unwound" in said
    assert "18 samples" in said


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    flags = ("-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-falign-functions=1")
    flags += ("-fno-reorder-functions", "-mno-red-zone", "-pthread")
    program = tmp_path_factory.mktemp("scenes") / "scenes"
    return compile_program(program, "unwind/scenes.c", flags=flags)


@pytest.fixture
def record(scenes, tmp_path):
    def record_scene(scene, flags=DWARF, **options):
        return perf_record(tmp_path / f"{scene}.data", scenes, scene, flags=flags, **options)

    return record_scene


@pytest.fixture(scope="module")
def secret(scenes):
    return perf_record(scenes.parent / "secret.data", scenes, "secret", flags=DWARF)


def test_code_without_frame_pointers(secret):
    assert_whole(ending_in(stacks_of(secret)[0], "spin"), "main", "secret", "spin")


def test_the_advised_size_makes_deep_stacks_whole(record):
    stacks, said = stacks_of(record("deep"))
    for stack in ending_in(stacks, "spin"):
        assert stack == (TRUNCATED, *["descend"] * 8, "spin")
    cut = sum(count for stack, count in stacks.items() if stack[:2] == (TRUNCATED, "descend"))
    counted = re.search(rf"(\d+) of {stacks.total()} stacks \(.*%\) are truncated: deeper", said)
    assert cut <= int(counted[1]) <= stacks.total()
    size = int(re.search(r"--call-graph dwarf,(\d+)$", said, re.MULTILINE)[1])
    assert 21 * 1024 < size < 65528

    flags = ("--call-graph", f"dwarf,{size}", *DWARF[2:])
    stacks, _ = stacks_of(record("deep", flags))
    assert_whole(ending_in(stacks, "spin"), "main", "deep", *["descend"] * 21, "spin")


def test_advice_stops_at_the_largest_dump(record):
    assert "dwarf,65528 (the most that perf copies" in stacks_of(record("abyss"))[1]
    _, said = stacks_of(record("abyss", ("--call-graph", "dwarf,65528", "-F", "199")))
    assert "build with frame pointers" in said
    assert "dwarf," not in said


def test_through_the_vdso(record, tmp_path):
    perfmill("convert", record("vdso"), "-o", tmp_path / "out.pb.gz", "--no-inline")
    stacks = [
        tuple(reversed(sample.frames))
        for sample in pprof.load(tmp_path / "out.pb.gz").samples
        if getattr(sample.locations[0].mapping, "file", "") == "[vdso]"
    ]
    assert stacks
    assert_whole(stacks, "main", "vdso")


def test_through_a_signal_handler(record):
    stacks = ending_in(stacks_of(record("interrupted"))[0], "spin")
    assert_whole(stacks, "main", "interrupted")
    assert_whole(stacks, "handler", "spin")


def test_a_handler_on_its_own_stack_is_cut_without_advice(record):
    stacks, said = stacks_of(record("alternate_stack"))
    for stack in ending_in(stacks, "spin"):
        assert stack[0] == TRUNCATED
        assert stack[-2] == "handler"
    assert "on another stack" in said


def test_the_loader_is_complete_at_its_entry_point_which_has_no_table(tmp_path):
    need_root("to lock rings of 16 MiB")
    program = compile_program(tmp_path / "cc", "unwind/cleanup.cc", compiler="g++")
    flags = ("--call-graph", "dwarf,32768", "-c", "1", "-m", "4096")
    recording = perf_record(tmp_path / "perf.data", program, flags=flags, event="page-faults:u")
    perfmill("convert", recording, "-o", tmp_path / "out.pb.gz", "--no-inline")
    roots = Counter(
        getattr(sample.locations[-1].mapping, "file", TRUNCATED).split("/")[-1][:2]
        for sample in pprof.load(tmp_path / "out.pb.gz").samples
        for _ in range(sample.values[0])
    )
    assert roots["ld"] > roots.total() / 2


def test_a_thread_is_complete_at_its_start(record):
    for stack in ending_in(stacks_of(record("threaded"))[0], "spin"):
        assert TRUNCATED not in stack
        assert stack[2:] == ("thread_main", "spin")


def test_generated_code_is_crossed_by_its_frame_pointer(record):
    stacks = ending_in(stacks_of(record("generated"))[0], "spin")
    assert_whole(stacks, "main", "generated")
    assert {stack[-3] for stack in stacks} == {"generated"}


def test_a_missing_binary_cuts_the_stack_and_invents_nothing(scenes, secret, tmp_path):
    stacks, said = stacks_of(secret, "--symfs", tmp_path, "--binary", scenes)
    for stack in ending_in(stacks, "spin"):
        assert stack[0] == TRUNCATED
        assert stack[2:] == ("main", "secret", "spin")
    assert "a binary that is missing" in said


@pytest.mark.parametrize("kind", ["dwarf", "fp"])
def test_a_call_that_never_returns_belongs_to_its_caller(kind, tmp_path):
    flags = ("-O1", "-fno-omit-frame-pointer", "-mno-red-zone", "-pthread")
    program = compile_program(tmp_path / "scenes", "unwind/scenes.c", flags=flags)
    code = run(tool("objdump"), "--disassemble=ends_in_call", program).stdout
    assert re.search(r"call .*<spin_and_exit>\n\n", code)
    flags = ("--call-graph", kind, *DWARF[2:])
    recording = perf_record(tmp_path / "perf.data", program, "ends_in_call", flags=flags)
    ends = Counter(stack[-4:] for stack in stacks_of(recording)[0].elements())
    assert ends.most_common(1)[0][0] == ("main", "ends_in_call", "spin_and_exit", "spin")


def test_garbage_in_a_frame_pointer_chain_keeps_the_sample(record):
    recording = record("false_frame_pointer", ("-g", "-F", "999"))
    stacks, _ = stacks_of(recording)
    leaves = run(tool("perf"), "script", "-i", recording, "-G", "-F", "ip,sym").stdout.splitlines()
    assert stacks.total() == len(leaves)
    spinning = sum(stacks[stack] for stack in ending_in(stacks, "false_frame_pointer"))
    assert spinning == sum(leaf.endswith(" false_frame_pointer") for leaf in leaves)


@pytest.mark.parametrize("kind", ["dwarf", "fp"])
def test_kernel_and_user_frames_are_joined(kind, record, tmp_path):
    need_root("to sample the kernel")
    recording = record("system_calls", ("--call-graph", kind, *DWARF[2:]), event="cpu-clock")
    perfmill("convert", recording, "-o", tmp_path / "out.pb.gz", "--no-inline")
    joined = 0
    for sample in pprof.load(tmp_path / "out.pb.gz").samples:
        places = [location.address for location in sample.locations]
        assert all(address < 2**64 - 4096 for address in places)
        in_kernel = sum(address >= 2**63 for address in places)
        if in_kernel and sample.frames[in_kernel : in_kernel + 1] == ["syscall"]:
            joined += 1
            assert min(places[:in_kernel]) >= 2**63
            assert sample.frames.count("syscall") == 1
            assert in_kernel == 1 or places[1] not in (places[0], places[0] - 1)
            if kind == "dwarf":
                assert_whole([sample.frames[::-1]], "main", "system_calls", "syscall")
    assert joined


def test_a_position_independent_32_bit_program(tmp_path):
    flags = ("-O2", "-static-pie", "-fno-optimize-sibling-calls", "-pthread")
    compiler = "i686-linux-gnu-gcc"
    program = compile_program(tmp_path / "32", "unwind/scenes.c", compiler=compiler, flags=flags)
    stacks, _ = stacks_of(perf_record(tmp_path / "perf.data", program, "secret", flags=DWARF))
    assert_whole(ending_in(stacks, "spin"), "main", "secret", "spin")


def test_cleanups_and_handlers_of_exceptions(tmp_path):
    flags = ("-O2", "-fno-optimize-sibling-calls")
    program = compile_program(tmp_path / "cc", "unwind/cleanup.cc", compiler="g++", flags=flags)
    stacks, _ = stacks_of(perf_record(tmp_path / "perf.data", program, flags=DWARF))
    plain = {tuple(re.split(r"[( .]", name)[0] for name in stack) for stack in stacks}
    spinning = ending_in(plain, "spin")
    assert_whole(spinning, "main", "catcher")
    assert {stack[stack.index("main") + 2 :] for stack in spinning} == {
        ("guarded", "Guard::~Guard", "spin"),
        ("spin",),
    }


@pytest.mark.parametrize("linker_flags", ["", "-s -w"], ids=["debug-info", "stripped"])
def test_a_goroutine_is_complete_at_goexit(linker_flags, tmp_path):
    source = PROGRAMS / "unwind/goroutine.go"
    pprof.go("build", f"-ldflags={linker_flags}", "-o", tmp_path / "go", source)
    stacks, _ = stacks_of(perf_record(tmp_path / "perf.data", tmp_path / "go", flags=DWARF))
    for stack in ending_in(stacks, "main.spin"):
        assert stack[0].startswith("runtime.goexit")
        assert stack[2:] == ("main.worker", "main.middle", "main.spin")


@pytest.mark.threads
def test_python_stacks_are_as_deep_as_those_of_perf_and_the_same(tmp_path):
    work = "import ast, inspect\nfor _ in range(8): ast.dump(ast.parse(inspect.getsource(inspect)))"
    flags = ("--call-graph", "dwarf,32768", *DWARF[2:])
    recording = perf_record(tmp_path / "perf.data", sys.executable, "-c", work, flags=flags)
    script = ("script", "-i", recording, "--no-inline", "--max-stack", "1000", "-F", "ip")
    # perf prints file offsets or addresses, which agree within a page.
    theirs = Counter(
        tuple(int(address, 16) % 4096 for address, _ in frames)
        for frames in script_samples(run(tool("perf"), *script).stdout)
    )
    perfmill("convert", recording, "-o", tmp_path / "out.pb.gz", "--no-inline", "-j4")
    ours = Counter()
    for sample in pprof.load(tmp_path / "out.pb.gz").samples:
        ours[tuple(place.address % 4096 for place in sample.locations)] += sample.values[0]
    assert ours.total() == theirs.total() > 50
    # They mark a cut stack in different ways.
    assert (ours & theirs).total() > 0.9 * ours.total()


@pytest.mark.parametrize(
    ("flags", "env"), [(["--no-unwind"], {}), ([], {"PERFMILL_STACK_DATA": "ignore"})]
)
def test_dumps_can_be_ignored(flags, env, secret):
    stacks, said = stacks_of(secret, *flags, env=env)
    assert ending_in(stacks, "spin") == [("spin",)]
    assert stacks.total() == stacks_of(secret)[0].total()
    assert "truncated" not in said


@pytest.mark.parametrize(
    ("flags", "env"), [(["--reject-stack-data"], {}), ([], {"PERFMILL_STACK_DATA": "reject"})]
)
def test_dumps_can_be_refused(flags, env, secret, record, tmp_path):
    output = tmp_path / "out.pb.gz"
    said = perfmill("convert", secret, "-o", output, *flags, env=env, status=1).stderr
    assert "--call-graph dwarf" in said
    assert said.count("\n") == 1
    assert not output.exists()
    assert ending_in(stacks_of(record("spin", ("-g",)), *flags, env=env)[0], "spin")


def test_perf_to_profile_obeys_the_environment(secret, tmp_path):
    command = ("perf_to_profile", "-i", secret, "-o", tmp_path / "out.pb", "-f")
    refused = drop_in(*command, env={"PERFMILL_STACK_DATA": "reject"}, status=1)
    assert "--call-graph dwarf" in refused.stderr
    for setting, has_callers in (("ignore", False), ("", True)):
        drop_in(*command, env={"PERFMILL_STACK_DATA": setting})
        samples = pprof.load(tmp_path / "out.pb").samples
        assert any(sample.frames[:2] == ["spin", "secret"] for sample in samples) == has_callers


@pytest.mark.parametrize("form", ["pprof", "folded", "flamegraph", "digest"])
def test_stack_contents_reach_no_output(form, secret, tmp_path):
    marker = b"hunter2-on-stack"
    assert marker in secret.read_bytes()
    said = perfmill("convert", secret, "--to", form, "-o", tmp_path / "out", "-v").stderr
    written = (tmp_path / "out").read_bytes()
    if written.startswith(b"\x1f\x8b"):
        written = gzip.decompress(written)
    elif form == "digest":
        packed = written[written.index(b"\x28\xb5\x2f\xfd") :]
        written += run(tool("zstd"), "-dcf", input=packed, text=False).stdout
    assert b"scenes" in written
    written += said.encode()
    for word in struct.unpack("<2Q", marker):
        assert struct.pack("<Q", word) not in written
        assert f"{word:x}"[:-2].encode() not in written
