"""What was learned from one sample must serve a later one only where it still holds."""

import random
import struct
from collections import Counter

import pytest
from support import synth, tools
from support.jit_files import CODE, Dump, Monotonic
from support.synth import CONTEXT_KERNEL, CONTEXT_USER, Event, Recording

pytestmark = pytest.mark.threads

TEXT = 0x400000
KERNEL_TEXT = 0xFFFF_FFFF_8100_0000
WITH_CHAINS = synth.BASIC | synth.CALLCHAIN
GAP = "[missing callers]"
MMAP_DATA = 1 << 13


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    flags = ("-nostdlib", "-static", "-Wl,--eh-frame-hdr")
    output = tmp_path_factory.mktemp("chains") / "chains"
    return tools.compile_program(output, "unwind/chains.s", flags=flags)


@pytest.fixture(scope="module")
def at(program):
    lines = tools.run(tools.tool("nm"), "--defined-only", program).stdout.splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}


def running(program, event):
    recording = Recording(event)
    recording.mmap(TEXT, 1 << 20, program)
    return recording


def stacks_of(recording, folder, *flags):
    stacks, said = tools.folded(recording.save(folder / "perf.data"), *flags)
    return {stack[1:]: count for stack, count in stacks.items()}, said


@pytest.mark.parametrize("jobs", [1, 4])
def test_the_same_callers_mean_different_things_above_different_leaves(program, at, tmp_path, jobs):
    above = ("_start", "outer")
    # The sample's own address, the first one of its chain, and the stack that they give.
    kinds = [
        ("in_middle", "in_middle", (*above, "middle")),
        ("later_in_middle", "in_middle", (*above, "middle")),
        ("bare", "bare", (*above, "middle", "bare")),
        ("stranger", "stranger", (*above, "middle", GAP, "stranger")),
        ("bare", "in_middle", (*above, GAP, "bare")),
        ("in_middle", "bare", (*above, "middle")),
        ("_start", "_start", ("_start",)),
    ]
    recording, expected = running(program, Event(sample_type=WITH_CHAINS)), Counter()
    for sampled, first, stack in random.Random(1).choices(kinds, k=30000):
        chain = [CONTEXT_USER, at[first], at["after_middle"], at["after_outer"]]
        recording.sample(at[sampled], chain)
        expected[stack] += 1
    stacks, said = stacks_of(recording, tmp_path, "-j", jobs)
    assert stacks == expected
    assert f"in {expected[kinds[3][2]]} of 30000 stacks" in said


@pytest.mark.parametrize("jobs", [1, 4])
def test_equal_chains_follow_each_process_and_its_mappings(tmp_path, jobs):
    recording, expected, choose = (
        Recording(Event(sample_type=WITH_CHAINS)),
        Counter(),
        random.Random(2),
    )
    mapped = {}
    for number in range(30000):
        pid = choose.choice([100, 200])
        if pid not in mapped or number % 1000 == 0:
            mapped[pid] = f"lib{number}.so"
            recording.mmap(TEXT, 0x1000, f"/absent/{mapped[pid]}", pid=pid)
        chain = [CONTEXT_USER, TEXT + 1, TEXT + 2, TEXT + 3]
        recording.sample(chain[1], chain, pid, tid=pid + choose.randrange(3))
        expected[(f"[{mapped[pid]}]",) * 3] += 1
    stacks, _ = tools.folded(recording.save(tmp_path / "perf.data"), "-j", jobs, "--labels", "none")
    assert stacks == expected


def test_callers_in_data_count_as_code_only_beside_a_leaf_in_that_data(tmp_path):
    recording, data = Recording(Event(sample_type=WITH_CHAINS)), TEXT + 0x1000
    recording.mmap(TEXT, 0x1000, "/absent/code")
    recording.mmap(data, 0x1000, "/absent/data", prot=1, misc=synth.USER | MMAP_DATA)
    for leaf in [data, TEXT] * 10:
        recording.sample(leaf, [CONTEXT_USER, leaf, data + 8, data + 16, TEXT + 8])
    assert stacks_of(recording, tmp_path)[0] == {
        ("[code]", "[data]", "[data]", "[data]"): 10,
        ("[code]", "[unknown]", "[unknown]", "[code]"): 10,
    }


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_caller_in_jit_code_has_the_name_of_its_time(tmp_path, jobs):
    dump, recording, expected = Dump(), Monotonic(Event(sample_type=WITH_CHAINS)), Counter()
    recording.mmap(CODE, 1 << 20, "//anon")
    dump.load("leaf", CODE, 64, 1)
    dump.load("root", CODE + 128, 64, 1)
    for number in range(30000):
        if number % 700 == 0:
            caller = f"caller{number}"
            dump.load(caller, CODE + 64, 64, recording.tick(None))
        recording.sample(CODE, [CONTEXT_USER, CODE, CODE + 70, CODE + 130])
        expected["[truncated]", "root", caller, "leaf"] += 1
    dump.save(tmp_path)
    assert stacks_of(recording, tmp_path, "-j", jobs, "--jit-dir", tmp_path)[0] == expected


@pytest.mark.parametrize("flags", [("-j", 1), ("-j", 4), ("--no-kernel",)])
def test_more_chains_than_the_first_tables_hold(tmp_path, flags):
    recording, expected, choose = (
        Recording(Event(sample_type=WITH_CHAINS)),
        Counter(),
        random.Random(3),
    )
    recording.kernel(KERNEL_TEXT, 1 << 20)
    for number in range(8):
        recording.mmap(TEXT + (number << 12), 1 << 12, f"/absent/{number}")
    chains = [choose.choices(range(8), k=choose.randint(3, 9)) for _ in range(6000)]
    for files in choose.choices(chains, k=40000):
        chain = [CONTEXT_USER, *(TEXT + (number << 12) + 1 for number in files)]
        stack = tuple(f"[{number}]" for number in reversed(files))
        if choose.random() < 0.3:
            recording.sample(KERNEL_TEXT, [CONTEXT_KERNEL, KERNEL_TEXT, *chain], misc=synth.KERNEL)
            expected[stack if "--no-kernel" in flags else (*stack, "[kernel.kallsyms]")] += 1
        else:
            recording.sample(chain[1], chain)
            expected[stack] += 1
    assert stacks_of(recording, tmp_path, *flags)[0] == expected


def test_a_frame_that_needs_a_saved_register_is_unwound_every_time(program, at, tmp_path):
    rbx, rbp, rsp, rip = 1, 6, 7, 8
    fields = WITH_CHAINS | synth.REGS_USER | synth.STACK_USER
    registers = 1 << rbx | 1 << rbp | 1 << rsp | 1 << rip
    recording = running(program, Event(sample_type=fields, user_registers=registers, stack_size=64))
    words = (at["after_bare"], at["after_plain"], 0x7028, at["after_saver"], 0)
    stack = struct.pack("<6Q", *words, at["after_realigned"])
    for _ in range(5):
        recording.sample(at["bare"], registers=[0x7020, 0, 0x7000, at["bare"]], stack=stack)
    assert stacks_of(recording, tmp_path)[0] == {
        ("_start", "realigned", "saver", "plain", "bare"): 5
    }
