"""Stack dumps of code that the unwind tables leave out, or describe by what no dump has."""

import pytest
from support import stepper
from support.stepper import AARCH64, I386, X86_64
from support.tools import compile_program, perf_record, run, tool
from support.unwinding import (
    DWARF,
    LOCAL,
    NO_TABLES,
    TRUNCATED,
    addresses,
    assert_whole,
    build,
    converted,
    ending_in,
    stacks_of,
)


@pytest.mark.parametrize("processor", [X86_64, I386, AARCH64], ids=lambda one: one.name)
def test_stripped_code_without_tables_or_frame_pointers_at_every_instruction(processor, tmp_path):
    program = build(tmp_path, processor, LOCAL, "-fomit-frame-pointer", *NO_TABLES)
    stepped = stepper.Run(processor, program)
    run(tool("llvm-objcopy-19"), "--strip-all", program)
    samples, said = converted(stepped.add_samples(stepped.recording()), tmp_path)
    assert len(samples) == len(stepped.snapshots) > 80
    whole = 0
    for sample, snapshot in zip(samples, stepped.snapshots, strict=True):
        is_cut = sample.frames[-1] == TRUNCATED
        found = addresses(sample)[: -1 if is_cut else None][: len(snapshot.frames)]
        assert found == list(map(hex, snapshot.frames))[: len(found)]
        whole += len(found) == len(snapshot.frames) and not is_cut
    # GCC's main() for i386 finds its return address through a pointer.
    assert processor is I386 or whole == len(samples), said


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roots")
    program = compile_program(folder / "roots", "unwind/roots.c", flags=("-O2", "-pthread"))
    return lambda scene: perf_record(folder / f"{scene}.data", program, scene, flags=DWARF)


def test_a_leaf_in_assembly(record):
    assert_whole(ending_in(stacks_of(record("assembly"))[0], "bare"), "main", "assembly", "bare")


def test_a_frame_in_the_red_zone_is_found_by_its_copy_or_is_said_to_be_lost(record):
    stacks, said = stacks_of(record("red_zone"))
    assert_whole(ending_in(stacks, "copy_in_frame"), "main", "red_zone", "copy_in_frame")
    assert max(ending_in(stacks, "no_copy"), key=stacks.get) == (TRUNCATED, "no_copy")
    assert "in the red zone" in said
    assert "another stack" not in said


@pytest.mark.parametrize("scene", ["coroutine", "clone"])
def test_a_stack_of_the_programs_own_is_whole_at_its_start(scene, record):
    for stack in ending_in(stacks_of(record(scene))[0], "spin"):
        assert stack[0] != TRUNCATED
        assert stack[1:] == ("start", "spin")
