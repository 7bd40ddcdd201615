"""Stacks taken at every instruction of a program, against the calls that it was seen to make."""

import random
import shutil
import struct
from dataclasses import replace

import pytest
from support import stepper, synth
from support.stepper import AARCH64, I386, X86_64
from support.tools import PROGRAMS, folded, run, tool
from support.unwinding import GAP, LOCAL, NO_TABLES, addresses, build, converted

SIGNALS = {"recurse": stepper.GDB_SIGUSR1, "early_return": stepper.GDB_SIGUSR2}
UNUSUAL = ("-DWITH_UNUSUAL_RULES", PROGRAMS / "unwind/unusual_rules.S")


def assert_every_stack_is_right(stepped, folder, *flags, recording=None):
    samples, said = converted(stepped.add_samples(recording or stepped.recording()), folder, *flags)
    assert len(samples) == len(stepped.snapshots) > 100
    for sample, snapshot in zip(samples, stepped.snapshots, strict=True):
        expected = [hex(address) for address in snapshot.frames]
        assert addresses(sample)[: len(expected)] == expected, sample.frames
        assert sample.frames[-1] == "_start"
        assert len(sample.frames) <= len(expected) + 3
    assert "truncated" not in said


@pytest.fixture(scope="module")
def x86_64(tmp_path_factory):
    program = build(tmp_path_factory.mktemp("x86_64"), X86_64, *UNUSUAL)
    return stepper.Run(X86_64, program, SIGNALS)


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory):
    program = build(tmp_path_factory.mktemp("aarch64"), AARCH64, "-mbranch-protection=pac-ret")
    stepped = stepper.Run(AARCH64, program, SIGNALS)
    # At the lazy binder's first instruction, glibc's table knows nothing of what the PLT pushed.
    stepped.snapshots.remove(
        next(one for one in stepped.snapshots if "ld-linux" in stepped.mapping(one.frames[0]).path)
    )
    return stepped


def test_x86_64_through_prologues_plt_lazy_binding_signals_and_unusual_rules(x86_64, tmp_path):
    assert_every_stack_is_right(x86_64, tmp_path)


def test_aarch64_with_signed_return_addresses_and_a_trampoline_without_a_binary(aarch64, tmp_path):
    assert any(snapshot.registers[30] >> 48 for snapshot in aarch64.snapshots)
    assert_every_stack_is_right(aarch64, tmp_path)


def test_a_recording_that_names_no_architecture_takes_its_binaries(aarch64, tmp_path):
    recording = aarch64.recording()
    del recording.features[6]
    assert_every_stack_is_right(aarch64, tmp_path, recording=recording)


@pytest.mark.parametrize("machine", ["i686", "x86_64"])
def test_i386_on_either_kernel(machine, tmp_path):
    stepped = stepper.Run(I386, build(tmp_path, I386), SIGNALS)
    assert_every_stack_is_right(stepped, tmp_path, recording=stepped.recording(arch=machine))


@pytest.mark.parametrize(
    ("processor", "compiler", "flags"),
    [
        pytest.param(X86_64, "clang-19", ["-fuse-ld=lld"], id="plt-without-tables"),
        pytest.param(X86_64, None, ["-static", "-Wl,--no-eh-frame-hdr"], id="no-search-table"),
        pytest.param(X86_64, None, ["-O0", LOCAL, *NO_TABLES], id="frame-pointers-only"),
        pytest.param(AARCH64, None, ["-static", "-fomit-frame-pointer"], id="aarch64-static"),
        pytest.param(
            AARCH64, None, ["-g", "-gz", "-Wl,-z,now", *NO_TABLES], id="aarch64-debug-frame"
        ),
    ],
)
def test_other_builds(processor, compiler, flags, tmp_path):
    program = build(tmp_path, processor, *flags, compiler=compiler)
    assert_every_stack_is_right(stepper.Run(processor, program), tmp_path)


def test_debug_frame_is_found_in_a_separate_debug_file(tmp_path):
    program = build(tmp_path, X86_64, "-g", *NO_TABLES)
    stepped = stepper.Run(X86_64, program)
    debug_file = tmp_path / "stepped.debug"
    run(tool("objcopy"), "--only-keep-debug", program, debug_file)
    run(tool("objcopy"), "--strip-debug", f"--add-gnu-debuglink={debug_file}", program)
    assert_every_stack_is_right(stepped, tmp_path)

    debug_file.unlink()
    samples, said = converted(stepped.add_samples(stepped.recording()), tmp_path)
    assert "without usable unwind tables" in said
    assert_no_frame_is_wrong(samples, stepped.snapshots)


def assert_no_frame_is_wrong(samples, snapshots):
    for sample, snapshot in zip(samples, snapshots, strict=True):
        assert sample.frames[-1] in ("_start", "[truncated]")
        found = addresses(sample)[:-1][: len(snapshot.frames)]
        assert found == [hex(address) for address in snapshot.frames[: len(found)]]


def test_a_binary_without_section_headers(tmp_path):
    program = build(tmp_path, X86_64, LOCAL)
    stepped = stepper.Run(X86_64, program)
    run(tool("llvm-objcopy-19"), "--strip-sections", program)
    samples, said = converted(stepped.add_samples(stepped.recording()), tmp_path)
    assert "truncated" not in said
    for sample, snapshot in zip(samples, stepped.snapshots, strict=True):
        assert addresses(sample)[: len(snapshot.frames)] == list(map(hex, snapshot.frames))


@pytest.mark.parametrize("name", ["x86_64", "aarch64"])
def test_a_dump_cut_anywhere_keeps_only_true_frames(name, request, tmp_path):
    stepped, chance = request.getfixturevalue(name), random.Random(1)

    def cut_short(one):
        size = chance.randrange(400)
        # The kernel's copy ends with a page only where the stack does, and is taken to be whole.
        is_top = size and (one.registers[stepped.processor.sp] + size) % 4096 == 0
        return replace(one, stack=one.stack[: size - 1 if is_top else size])

    cut = list(map(cut_short, stepped.snapshots))
    samples, said = converted(stepped.add_samples(stepped.recording(), cut), tmp_path)
    assert_no_frame_is_wrong(samples, cut)
    assert max(len(sample.frames) for sample in samples) > 5
    # These dumps are shorter than the room that they had, so more room would not help.
    assert "could not copy" in said
    assert "dwarf," not in said


def test_a_stack_that_ends_with_its_last_page_is_complete(x86_64, tmp_path):
    """A function on a stack of the program's own making has no return address above it."""
    first = x86_64.snapshots[0]

    def called_from(stack_pointer, return_address):
        registers = list(first.registers)
        registers[X86_64.sp] = stack_pointer
        return replace(first, registers=registers, stack=struct.pack("<Q", return_address))

    in_main = next(one.frames[1] + 1 for one in x86_64.snapshots if len(one.frames) == 3)
    in_leaf = stepper.symbol_address(x86_64.mapping(in_main).path, "innermost") + 1
    dumps = [called_from(0x7000 - 8, in_leaf), called_from(0x7100, in_leaf), called_from(0x7100, 0)]
    samples, _ = converted(x86_64.add_samples(x86_64.recording(), dumps), tmp_path)
    assert [sample.frames for sample in samples] == [
        ["main", "innermost"],
        ["main", "innermost", "[truncated]"],
        ["main"],
    ]


def test_a_sample_inside_exec_is_unwound_in_the_old_program_and_counted_once(x86_64, tmp_path):
    recording = x86_64.recording()
    recording.comm("next", exec=True)
    first = x86_64.snapshots[0]
    registers = [first.registers[number] for number in X86_64.perf_order]
    ip = 0xFFFFFFFF81000000
    chain = [synth.CONTEXT_KERNEL, ip]
    recording.sample(ip, chain, misc=synth.KERNEL, registers=registers, stack=first.stack)
    (sample,), said = converted(recording, tmp_path)
    assert "main" in sample.frames
    assert sample.frames[-1] == "_start"
    assert "truncated" not in said


@pytest.mark.parametrize("names_architecture", [True, False])
def test_samples_of_the_first_exec_are_a_warning_only_when_many(
    x86_64, tmp_path, names_architecture
):
    recording = x86_64.recording()
    if not names_architecture:
        del recording.features[6]
    first = x86_64.snapshots[0]
    registers = [first.registers[number] for number in X86_64.perf_order]
    dump = {"registers": registers, "stack": first.stack}
    recording.sample(first.frames[0], pid=7, **dump)
    assert "(100.0%) is truncated: they start in no recorded" in converted(recording, tmp_path)[1]
    for _ in range(100):
        recording.sample(first.frames[0], **dump)
    assert "truncated" not in converted(recording, tmp_path)[1]


def test_the_link_register_supplies_the_caller_of_a_frameless_leaf(aarch64, tmp_path):
    """As `perf record -g` on AArch64 has it: a chain of frame records, and x30 alone."""
    event = synth.Event(
        sample_type=synth.BASIC | synth.CALLCHAIN | synth.REGS_USER, user_registers=1 << 30
    )
    recording = aarch64.recording(event)
    program = aarch64.mapping(aarch64.snapshots[0].frames[0]).path
    in_leaf = stepper.symbol_address(program, "innermost")
    stacks = (one.frames for one in aarch64.snapshots if one.frames[0] == in_leaf)
    leaf = next(stack for stack in stacks if all(caller % 4 == 3 for caller in stack[1:]))
    returns = [address + 1 for address in leaf[1:]]
    recording.sample(
        leaf[0], [synth.CONTEXT_USER, leaf[0], *returns[1:]], tid=1, registers=[returns[0]]
    )
    # Back in its caller, x30 is stale and the chain is whole.
    recording.sample(returns[0], [synth.CONTEXT_USER, *returns], tid=2, registers=[returns[0]])
    (frameless, framed), _ = converted(recording, tmp_path)
    # These chains stop short of _start, which adds a marker.
    assert addresses(frameless)[:-1] == list(map(hex, leaf))
    assert addresses(framed)[:-1] == list(map(hex, [returns[0], *leaf[2:]]))


@pytest.mark.threads
@pytest.mark.parametrize("name", ["x86_64", "aarch64"])
def test_garbage_gives_the_same_code_addresses_on_any_number_of_threads(name, request, tmp_path):
    stepped, chance = request.getfixturevalue(name), random.Random(2)
    code = [address for one in stepped.snapshots for address in one.frames]

    def garbage(one):
        sp = one.registers[stepped.processor.sp]

        def word():
            near = sp + 8 * chance.randrange(-4, 100)
            return chance.choice([chance.choice(code), near, chance.getrandbits(64), 2**64 - 8])

        registers = [value if chance.random() < 0.8 else word() for value in one.registers]
        stack = struct.pack("<100Q", *(word() for _ in range(100)))
        return replace(one, registers=registers, stack=stack)

    recording = stepped.add_samples(stepped.recording(), list(map(garbage, stepped.snapshots)))
    samples, said = converted(recording, tmp_path, "-j1")
    assert len(samples) == len(stepped.snapshots)
    for sample in samples:
        callers = sample.locations[1 : -1 if sample.frames[-1] == "[truncated]" else None]
        for caller in callers:
            is_gap = [line.name for line in caller.lines] == [GAP]
            assert is_gap or stepped.mapping(caller.address).is_code, hex(caller.address)
    one_thread = (tmp_path / "out.pb.gz").read_bytes()
    assert converted(recording, tmp_path, "-j8")[1] == said
    assert (tmp_path / "out.pb.gz").read_bytes() == one_thread


def test_damaged_tables_lose_no_sample(x86_64, tmp_path):
    program = x86_64.mapping(x86_64.snapshots[0].frames[0]).path
    listing = run(tool("objdump"), "-h", program).stdout.splitlines()
    tables = [
        at
        for fields in map(str.split, listing)
        if len(fields) > 5 and fields[1].startswith(".eh_frame")
        for at in range(int(fields[5], 16), int(fields[5], 16) + int(fields[2], 16))
    ]
    copy = tmp_path / "root" / program.lstrip("/")
    copy.parent.mkdir(parents=True)
    path = x86_64.add_samples(x86_64.recording()).save(tmp_path / "perf.data")
    chance, results = random.Random(3), set()
    for _ in range(20):
        damaged = bytearray(shutil.copy(program, copy).read_bytes())
        for at in chance.sample(tables, 12):
            damaged[at] = chance.choice([0, 0xFF, 0x80, chance.randrange(256)])
        copy.write_bytes(damaged)
        stacks, _ = folded(path, "--symfs", tmp_path / "root")
        assert sum(stacks.values()) == len(x86_64.snapshots)
        results.add(frozenset(stacks.items()))
    assert len(results) > 10
