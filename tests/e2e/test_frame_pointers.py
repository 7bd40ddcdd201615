"""Chains of frame pointers never show a call that was not made."""

import json
import re
import struct
import zipfile
from itertools import pairwise

import pytest
from support import pprof, stepper, synth
from support.stepper import AARCH64, X86_64
from support.tools import PROGRAMS, compile_program, folded, perf_record, perfmill
from support.unwinding import GAP, TRUNCATED, build, converted, ending_in, stacks_of

FRAMES = ("-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
CHAINS = ("-g", "-F", "999")


def kernel_chain(processor, snapshot):
    """What the kernel finds by the frame pointer, as far as the snapshot has the stack."""
    record = snapshot.registers[29 if processor.link else 6] - snapshot.registers[processor.sp]
    chain = [synth.CONTEXT_USER, snapshot.frames[0]]
    while 0 <= record <= len(snapshot.stack) - 16 and len(chain) < 100:
        outer, return_address = struct.unpack_from("<2Q", snapshot.stack, record)
        chain.append(return_address % 2**48)  # the kernel takes off a signature
        record = outer - snapshot.registers[processor.sp]
    return chain


def chain_recording(stepped, with_link_register=False):
    fields = synth.BASIC | synth.CALLCHAIN | (synth.REGS_USER if with_link_register else 0)
    event = synth.Event(sample_type=fields, user_registers=with_link_register << 30)
    recording = stepped.recording(event)
    for tid, one in enumerate(stepped.snapshots, 1000):
        link = {"registers": [one.registers[30]]} if with_link_register else {}
        recording.sample(one.frames[0], kernel_chain(stepped.processor, one), tid=tid, **link)
    return recording


def places(sample):
    return [(one.address, one.lines[0].name if one.lines else None) for one in sample.locations]


def is_true(shown, true):
    """Whether the frames SHOWN are those of the TRUE stack, but for what they say is missing."""
    if not shown or shown[0][1] == TRUNCATED:
        return bool(shown) or "main" not in (name for _, name in true)
    if shown[0][1] != GAP:
        return bool(true) and shown[0] == true[0] and is_true(shown[1:], true[1:])
    # Above a gap, it may be only the function that is known.
    return any(
        name == shown[1][1] and is_true(shown[2:], true[at + 1 :])
        for at, (_, name) in enumerate(true)
    )


def count_true_stacks(stepped, recording, folder, snapshots=None):
    """Checks every frame against the calls that were seen. Returns how many stacks are whole."""
    snapshots = snapshots or stepped.snapshots
    unwound, _ = converted(stepped.add_samples(stepped.recording(), snapshots), folder)
    samples, _ = converted(recording, folder)
    whole = 0
    for sample, snapshot, truth in zip(samples, snapshots, unwound, strict=True):
        true = places(truth)
        assert [address for address, _ in true[: len(snapshot.frames)]] == snapshot.frames
        assert is_true(places(sample), true), (sample.frames, truth.frames)
        whole += not {GAP, TRUNCATED} & set(sample.frames)
    return whole


@pytest.mark.parametrize(
    ("processor", "compiler", "flags", "least_whole"),
    [
        pytest.param(X86_64, None, FRAMES, 0.4, id="x86_64"),
        pytest.param(X86_64, "clang-19", FRAMES, 0.5, id="x86_64-clang"),
        pytest.param(X86_64, None, ["-fomit-frame-pointer"], 0, id="x86_64-omitted"),
        pytest.param(AARCH64, None, FRAMES, 0.5, id="aarch64"),
        pytest.param(AARCH64, None, ["-fomit-frame-pointer"], 0, id="aarch64-omitted"),
    ],
)
def test_no_false_caller_at_any_instruction(processor, compiler, flags, least_whole, tmp_path):
    program = build(tmp_path, processor, *flags, "-Wl,-z,now", compiler=compiler)
    signals = {} if processor.link else {"recurse": stepper.GDB_SIGUSR1}
    stepped = stepper.Run(processor, program, signals)
    whole = count_true_stacks(stepped, chain_recording(stepped), tmp_path)
    assert whole >= least_whole * len(stepped.snapshots)
    if processor.link:
        assert count_true_stacks(stepped, chain_recording(stepped, True), tmp_path) > whole


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    flags = ("-O2", "-g", "-pthread", "-fno-optimize-sibling-calls", *FRAMES)
    programs = {
        name: compile_program(folder / name, f"unwind/{name}.c", flags=flags)
        for name in ("roots", "frameless")
    }
    return lambda name, scene="": perf_record(
        folder / f"{name}{scene}.data", programs[name], scene, flags=CHAINS
    )


@pytest.fixture(scope="module")
def frameless(record):
    return record("frameless")


def from_main(stacks, leaf):
    return {stack[stack.index("main") :] for stack in ending_in(stacks, leaf) if "main" in stack}


def test_a_skipped_caller_is_put_back_where_it_is_certain_and_else_marked(frameless):
    stacks, said = stacks_of(frameless)
    assert from_main(stacks, "called_once") == {("main", "one_call", "called_once")}
    assert from_main(stacks, "called_twice") == {("main", "two_calls", GAP, "called_twice")}
    assert from_main(stacks, "framed") == {("main", "above", "middle", "framed")}
    assert set(ending_in(stacks, "overwrites")) == {(TRUNCATED, "overwrites")}
    assert all(stack[0] != TRUNCATED for stack in ending_in(stacks, "called_once"))
    assert "skips the caller" in said and "breaks off" in said


def test_raw_chains_are_those_of_perf(frameless):
    stacks, said = stacks_of(frameless, "--raw-chains")
    assert from_main(stacks, "called_once") == {("main", "called_once")}
    assert "frame pointers" not in said


def edges_in_text(text):
    samples = [
        re.findall(r"^\t *\w+ (.*?)(?:\+0x\w+)? \(", one, re.M) for one in text.split("\n\n")
    ]
    return {(caller, callee) for frames in samples for callee, caller in pairwise(frames)}


def assert_true_edges(edges):
    assert {
        ("one_call", "called_once"),
        (GAP, "called_twice"),
        ("two_calls", GAP),
        (TRUNCATED, "overwrites"),
    } <= edges
    assert not {("main", "called_once"), ("main", "called_twice"), ("main", "middle")} & edges


def test_script_and_report_show_the_same_edges(frameless):
    assert_true_edges(edges_in_text(perfmill("script", "-i", frameless).stdout))
    samples = map(json.loads, perfmill("script", "-i", frameless, "--json").stdout.splitlines())
    stacks = [
        [frame.get("sym") for frame in one["stack"]] + [TRUNCATED] * one.get("truncated", False)
        for one in samples
    ]
    assert_true_edges({edge for stack in stacks for edge in pairwise(stack[::-1])})
    report = perfmill("report", "-i", frameless, "--no-children", "-g", "folded,0,caller").stdout
    stacks = [line.split(" ", 1)[1].split(";") for line in re.findall(r"^\d.*;.*", report, re.M)]
    assert_true_edges({edge for stack in stacks for edge in pairwise(stack)})


def test_perfview_gets_the_same_edges(frameless, tmp_path):
    perfmill("convert", frameless, "-o", tmp_path / "a.trace.zip")
    with zipfile.ZipFile(tmp_path / "a.trace.zip") as archive:
        name = next(name for name in archive.namelist() if name.endswith("perf.data.txt"))
        text = archive.read(name).decode()
    assert_true_edges(edges_in_text(text))
    assert f" {GAP} ([unknown])" in text


@pytest.mark.parametrize("ending", ["pb.gz", "pmd", "folded", "txt", "data"])
def test_the_marks_survive_a_stored_form(ending, frameless, tmp_path):
    stored = tmp_path / f"stored.{ending}"
    if ending == "txt":
        stored.write_text(perfmill("script", "-i", frameless).stdout)
    else:
        perfmill("scrub" if ending == "data" else "convert", frameless, "-o", stored)
    assert_true_edges({edge for stack in folded(stored)[0] for edge in pairwise(stack)})


def test_info_says_when_call_graphs_are_not_whole(frameless, record):
    assert re.search(r"no +call graphs +.*record -g", perfmill("info", frameless).stdout)
    assert re.search(r"yes +call graphs", perfmill("info", record("roots", "main")).stdout)


@pytest.mark.parametrize("scene", ["main", "thread", "clone", "coroutine"])
def test_a_chain_is_whole_at_the_start_of_its_thread(scene, record):
    stacks, _ = stacks_of(record("roots", scene))
    stack = max(ending_in(stacks, "spin"), key=stacks.get)
    assert stack[-2:] == ("start", "spin")
    assert not {TRUNCATED, GAP, "[unknown]"} & set(stack)


def test_a_signal_hides_the_code_that_it_interrupted(record):
    stacks, _ = stacks_of(record("roots", "interrupted"))
    stack = max(ending_in(stacks, "spin"), key=stacks.get)
    assert stack[-2:] == ("handler", "spin")
    assert stack[-4] in (GAP, TRUNCATED)


@pytest.mark.parametrize("linker_flags", ["", "-s -w"], ids=["debug-info", "stripped"])
def test_go_has_its_frameless_leafs_caller_put_back(linker_flags, tmp_path):
    source = PROGRAMS / "unwind/goroutine.go"
    pprof.go("build", f"-ldflags={linker_flags}", "-o", tmp_path / "go", source)
    stacks, _ = stacks_of(perf_record(tmp_path / "perf.data", tmp_path / "go", flags=CHAINS))
    for stack in ending_in(stacks, "main.spin"):
        assert stack[0].startswith("runtime.goexit")
        assert stack[2:] == ("main.worker", "main.middle", "main.spin")


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    return stepper.Run(X86_64, build(tmp_path_factory.mktemp("stepped"), X86_64, *FRAMES))


def test_a_precise_address_in_another_function_than_the_chains_start(stepped, tmp_path):
    recording = stepped.recording(synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    unwound, _ = converted(stepped.add_samples(stepped.recording()), tmp_path)
    # Nothing tells a function from itself one call deeper.
    steps = [
        (before, now)
        for (before, first), (now, second) in pairwise(zip(stepped.snapshots, unwound))
        if first.frames[0] != second.frames[0]
    ]
    for tid, (before, now) in enumerate(steps, 1000):
        recording.sample(before.frames[0], kernel_chain(X86_64, now), tid=tid)
    assert count_true_stacks(stepped, recording, tmp_path, [before for before, _ in steps]) > 5


@pytest.mark.threads
def test_the_result_is_the_same_on_any_number_of_threads_and_packed_or_not(stepped, tmp_path):
    recording = stepped.recording(synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    chains = [kernel_chain(X86_64, one) for one in stepped.snapshots]
    for turn in range(12000):
        first, second = chains[turn % len(chains)], chains[turn * 7 % 251 % len(chains)]
        recording.sample(first[1], [*first[:4], *(word + turn % 3 // 2 for word in second[2:])])
    path = recording.save(tmp_path / "perf.data")
    stacks, said = folded(path, "-j1")
    assert (stacks, said) == folded(path, "-j8")
    (tmp_path / "script").write_text(perfmill("script", "-i", path, "--no-inline").stdout)
    remarks = [
        sorted((stack.count(GAP), TRUNCATED in stack, len(stack)) for stack in counts.elements())
        for counts in (stacks_of(path)[0], stacks_of(tmp_path / "script")[0])
    ]
    assert remarks[0] == remarks[1]
    assert any(gaps for gaps, _, _ in remarks[0]) and any(cut for _, cut, _ in remarks[0])


def test_the_marks_of_a_chain_that_was_unwound_when_recorded(stepped, tmp_path):
    user = synth.CONTEXT_USER
    recording = stepped.recording(
        synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN, max_stack=65535)
    )
    program = stepped.mapping(stepped.snapshots[0].frames[0]).path
    leaf = stepper.symbol_address(program, "innermost")
    outer = next(one.frames[1] + 1 for one in stepped.snapshots if len(one.frames) == 3)
    for chain in ([outer], [user, user, outer], [outer, user, user]):
        recording.sample(leaf, [user, leaf, *chain])
    path = recording.save(tmp_path / "perf.data")
    perfmill("scrub", path, "-o", tmp_path / "scrubbed.data")
    for each in (path, tmp_path / "scrubbed.data"):
        assert set(stacks_of(each)[0]) == {
            ("main", "innermost"),
            ("main", GAP, "innermost"),
            (TRUNCATED, "main", "innermost"),
        }
