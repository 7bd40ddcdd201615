"""Recordings of many batches, so that several threads take turns, against what was put in."""

import random
import struct
from collections import Counter

import pytest
from support import pprof, synth, tools
from support.source_profiles import parse_lines
from support.synth import Event, Recording
from support.tools import perfmill

pytestmark = pytest.mark.threads

TEXT = 0x400000
SAMPLES = 30000
PHASE = 4000  # samples between two changes of mapping and of cgroup


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Its path, and the period that each (library, cgroup, addresses) sums to."""
    choose = random.Random(1)
    recording = Recording(Event(sample_type=synth.BASIC | synth.CALLCHAIN | synth.CGROUP))
    expected = Counter()
    for index in range(SAMPLES):
        phase = index // PHASE
        if index % PHASE == 0:
            recording.mmap(TEXT, 0x100000, f"/absent/lib{phase}")
            recording.side(
                synth.CGROUP_RECORD, recording.words([phase + 1]) + b"/group%d\0" % phase
            )
        # The depths straddle each size at which a length takes another byte.
        depth = 8000 if index % 10000 == 0 else choose.choice([1, 2, 3, 4, 5, 6] * 9 + [60, 130])
        spread = choose.choice([2, 30, 0xF0000]) if depth < 8000 else 0xF0000
        chain = [TEXT + 1 + choose.randrange(spread) for _ in range(depth)]
        period = choose.choice([1, 200, 1 << 40])
        recording.sample(chain[0], [synth.CONTEXT_USER, *chain], period=period, cgroup=phase + 1)
        addresses = (chain[0], *(address - 1 for address in chain[1:]))
        expected[f"/absent/lib{phase}", f"/group{phase}", addresses] += period
        if index % 500 == 0:
            recording.round()
    return recording.save(tmp_path_factory.mktemp("varied") / "perf.data"), expected


def test_every_stack_arrives_and_the_bytes_do_not_depend_on_threads(varied, tmp_path):
    path, expected = varied
    outputs = {jobs: tmp_path / f"{jobs}.pb.gz" for jobs in (1, 2, 7)}
    for jobs, output in outputs.items():
        perfmill("convert", path, "--labels", "cgroup", "-j", jobs, "-o", output)
    assert outputs[1].read_bytes() == outputs[2].read_bytes() == outputs[7].read_bytes()
    samples = pprof.load(outputs[7]).samples
    found = {
        (
            sample.locations[0].mapping.file,
            sample.labels["cgroup"],
            tuple(place.address for place in sample.locations),
        ): sample.values[1]
        for sample in samples
    }
    assert found == expected and len(samples) == len(expected) > 15000
    assert (
        f"of {SAMPLES} total"
        in pprof.go(
            "tool", "pprof", "-top", "-symbolize=none", "-sample_index=samples", outputs[7]
        ).stdout
    )


def test_chains_that_wander_among_mappings_arrive_frame_by_frame(tmp_path):
    """They have more distinct addresses than a worker remembers, some of them past 4 GiB."""
    choose = random.Random(2)
    size, kernel, data, nowhere = 0x800000, 2**64 - 2**31, 9 << 32, 10 << 32
    files = {1 << 32: 0, (1 << 32) + size: 0x1000, 3 << 32: 2**32 - size // 2}  # by address
    recording = Recording(Event(sample_type=synth.BASIC | synth.CALLCHAIN, max_stack=1000))
    recording.kernel(kernel, size)
    recording.mmap(data, size, "/absent/data", prot=3, misc=synth.USER | 1 << 13)
    for start, offset in files.items():
        recording.mmap(start, size, f"/absent/{start:x}", offset)

    def place(address):
        start = next((start for start in files if 0 <= address - start < size), None)
        if start:
            return f"/absent/{start:x}", address - start + files[start]
        return ("kernel", address - kernel) if address >= kernel else None

    def part(starts):
        edges = [0, 1, size]  # a return address at a mapping's start belongs to the one before
        chain = [choose.choice(starts[:3]) + choose.randrange(size)]
        for start in choose.choices(starts, k=choose.randrange(5)):
            steps = [choose.randrange(choose.choice([50, size, size])) for _ in range(20)]
            chain += [
                start + step for step in choose.choices(steps + edges, k=choose.randrange(20))
            ]
        return chain

    expected = Counter()
    for _ in range(28000):
        inner = part([kernel + 1]) if choose.random() < 0.2 else []
        inner = [min(address, kernel + size - 1) for address in inner]
        outer = part([*files, data + 1, nowhere])
        chain = [*([synth.CONTEXT_KERNEL, *inner] if inner else []), synth.CONTEXT_USER, *outer]
        recording.sample(chain[1], chain, misc=synth.KERNEL if inner else synth.USER)
        addresses = [a - (i > 0) for frames in (inner, outer) for i, a in enumerate(frames)]
        expected[tuple(map(place, addresses))] += 1
    frames = {frame for stack in expected for frame in stack if frame}
    assert sum(offset < 2**32 for _, offset in frames) > 128 * 1024

    def found(location):
        mapping = location.mapping
        if mapping and "kernel" in mapping.file:
            return "kernel", location.address - mapping.start
        return mapping and (mapping.file, location.address - mapping.start + mapping.offset)

    path = recording.save(tmp_path / "perf.data")
    for jobs in (1, 3):
        perfmill("convert", path, "-j", jobs, "-o", tmp_path / f"{jobs}.pb.gz")
    samples = pprof.load(tmp_path / "1.pb.gz").samples
    arrived = {tuple(map(found, one.locations)): one.values[0] for one in samples}
    assert len(arrived) == len(expected) and not list(arrived.items() - expected.items())[:3]
    assert same_bytes(tmp_path / "1.pb.gz", tmp_path / "3.pb.gz")


def same_bytes(first, second):
    return first.read_bytes() == second.read_bytes()


def map_program(recording, program):
    """Returns the addresses of its functions, by name. It is linked to lie at TEXT."""
    recording.mmap(TEXT, program.stat().st_size, program)
    addresses = {}
    for line in tools.run(tools.tool("nm"), "--defined-only", program).stdout.splitlines():
        address, _, name = line.split()
        addresses.setdefault(name, []).append(int(address, 16))
    return addresses


def test_unwinding_goes_on_past_the_rules_that_threads_share(tmp_path):
    """Every address of a long function is a rule of its own, and they differ by turns."""
    steps = 40000
    (tmp_path / "long.s").write_text(f"""
        .globl _start
        _start: .cfi_startproc; .cfi_undefined rip; call sway; returned: hlt; .cfi_endproc
        sway:
        .rept {steps // 50}
        .cfi_startproc
        .rept 25
        push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8
        .endr
        .cfi_endproc
        .endr
    """)
    flags = ("-nostdlib", "-static", "-Wl,--eh-frame-hdr")
    program = tools.compile_program(tmp_path / "long", tmp_path / "long.s", flags=flags)
    stack_pointer, instruction_pointer = 7, 8
    fields = synth.BASIC | synth.CALLCHAIN | synth.REGS_USER | synth.STACK_USER
    registers = 1 << stack_pointer | 1 << instruction_pointer
    recording = Recording(Event(sample_type=fields, user_registers=registers, stack_size=16))
    addresses = map_program(recording, program)
    (sway,), (returned,) = addresses["sway"], addresses["returned"]
    for step in [*range(steps)] * 2:
        stack = struct.pack("<QQ", *((0, returned) if step % 2 else (returned, 0)))
        recording.sample(sway + step, registers=[0x7000, sway + step], stack=stack)
    path = recording.save(tmp_path / "perf.data")
    for jobs in (1, 5):
        stacks, _ = tools.folded(path, "-j", jobs)
        assert {stack[1:]: count for stack, count in stacks.items()} == {
            ("_start", "sway"): 2 * steps
        }


@pytest.mark.parametrize("compiler, twins_count", [("clang-19", max), ("gcc", sum)])
def test_functions_of_one_name_count_alike_on_any_threads(tmp_path, compiler, twins_count):
    """For LLVM a line has the highest count among them, and for GCC they add up."""
    twins = 400
    source = "".join(
        f"static __attribute__((used)) int twin{i}(int x) {{ return x * {i + 2}; }}\n"
        for i in range(twins)
    )
    (tmp_path / "a.c").write_text(source + "int main(void) {}\n")
    (tmp_path / "b.c").write_text(source)
    flags = ("-O1", "-g", "-no-pie", f"-Wl,-Ttext-segment={TEXT:#x}")
    sources = (tmp_path / "a.c", tmp_path / "b.c")
    program = tools.compile_program(tmp_path / "app", *sources, compiler=compiler, flags=flags)
    recording, choose = Recording(), random.Random(3)
    addresses = map_program(recording, program)
    expected = {}
    for name in (f"twin{i}" for i in range(twins)):
        counts = choose.sample(range(1, 9), 2)
        expected[name] = twins_count(counts)
        for address, count in zip(addresses[name], counts, strict=True):
            for _ in range(count):
                recording.sample(address)
    path = recording.save(tmp_path / "perf.data")
    for jobs in (1, 6):
        output = tmp_path / f"{jobs}.afdo"
        perfmill("convert", path, "--binary", program, "-j", jobs, "-o", output)
    lines = parse_lines(perfmill("dump", output).stdout)
    assert {key[0]: count for key, count in lines.items() if count} == expected
    assert same_bytes(tmp_path / "1.afdo", output)


def test_text_keeps_the_order_of_the_records(varied):
    lines = perfmill("script", varied[0], "-G", "--ns", "-F", "time", "-j", 7).stdout.split()
    times = [float(line.rstrip(":")) for line in lines]
    assert len(set(times)) == SAMPLES and times == sorted(times)


def test_a_failure_on_any_thread_ends_the_run_with_one_line(varied):
    said = perfmill("script", varied[0], "-j", 7, "-o", "/dev/full", status=1).stderr
    assert said.count("No space left") == 1


@pytest.mark.parametrize("stored_as", ["perf", "digest"])
def test_events_that_share_a_name_are_chosen_by_their_number(tmp_path, stored_as):
    fields = synth.BASIC | synth.IDENTIFIER
    recording = Recording(Event("tick", fields, ids=(1,)), Event("tick", fields, ids=(2,)))
    recording.mmap(TEXT, 0x1000, "/absent/app")
    for event in (0, 0, 0, 1, 1):
        recording.sample(TEXT, event=event)
    stored = tmp_path / "stored"
    perfmill("convert", recording.save(tmp_path / "in"), "--to", stored_as, "-o", stored)
    for name, count in (("tick#1", 3), ("tick#2", 2)):
        stacks, said = tools.folded(stored, "--event", name)
        assert sum(stacks.values()) == count and "Left out" not in said
    assert "tick#2" in tools.folded(stored, "--event", "tick")[1]
    perfmill("convert", stored, "--event", "tick#3", "--to", "folded", "-o-", status=1)
