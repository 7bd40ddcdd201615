"""Which mapping an address belongs to, as processes and mappings come and go."""

import struct

import pytest
from support import pprof, synth
from support.synth import Event, Recording
from support.tools import compile_program, folded, perf_record, perfmill

TEXT = 0x400000
KERNEL = 0xFFFFFFFF81000000
HUGE = 2 << 20
FRAME_POINTERS = ("-O1", "-g", "-fno-omit-frame-pointer", "-pthread")


def stacks(tmp_path, recording, *flags):
    return folded(recording.save(tmp_path / "perf.data"), *flags)[0]


def leaves(tmp_path, recording):
    """The (file, offset) of each sample's leaf."""
    perfmill("convert", recording.save(tmp_path / "in"), "-o", tmp_path / "out.pb.gz")
    places = (sample.locations[0] for sample in pprof.load(tmp_path / "out.pb.gz").samples)
    return {(p.mapping.file, p.address - p.mapping.start + p.mapping.offset) for p in places}


def share(found, test):
    return sum(count for stack, count in found.items() if test(stack)) / sum(found.values())


def test_fork_copies_exec_clears_and_a_rename_does_neither(tmp_path):
    recording = Recording()
    recording.comm("parent", exec=True)
    recording.mmap(TEXT, 0x1000, "/absent/parent")
    recording.fork(200, 100)
    recording.mmap(TEXT, 0x1000, "/absent/later")
    recording.sample(TEXT, pid=200)
    recording.comm("renamed", pid=200)
    recording.sample(TEXT, pid=200)
    recording.comm("child", pid=200, exec=True)
    recording.sample(TEXT, pid=200)
    recording.sample(TEXT)
    assert set(stacks(tmp_path, recording)) == {
        ("parent", "[parent]"),
        ("renamed", "[parent]"),
        ("child", "[unknown]"),
        ("parent", "[later]"),
    }


def test_a_reused_pid_starts_from_its_new_parent(tmp_path):
    recording = Recording()
    recording.comm("shell", pid=1)
    recording.mmap(0x500000, 0x1000, "/absent/shell", pid=1)
    recording.comm("old")
    recording.mmap(TEXT, 0x1000, "/absent/old")
    recording.exit(100)
    recording.sample(TEXT)
    recording.fork(100, 1)
    recording.sample(TEXT)
    recording.sample(0x500000)
    expected = {("old", "[old]"), ("shell", "[unknown]"), ("shell", "[shell]")}
    assert set(stacks(tmp_path, recording)) == expected


def test_a_synthesized_fork_inherits_nothing(tmp_path):
    recording = Recording()
    recording.mmap(TEXT, 0x1000, "/absent/parent", time=0)
    recording.fork(200, 100, misc=1 << 13, time=0)
    recording.sample(TEXT, pid=200)
    assert stacks(tmp_path, recording) == {(":200", "[unknown]"): 1}


def test_threads_outlive_their_leader_by_any_number_of_exits(tmp_path):
    recording = Recording()
    recording.comm("app")
    recording.mmap(TEXT, 0x1000, "/absent/app")
    recording.fork(100, 100, tid=101)
    recording.exit(100)
    for pid in range(1000, 7000):
        recording.fork(pid, 1)
        recording.exit(pid)
    recording.sample(TEXT, tid=101)
    assert stacks(tmp_path, recording) == {("app", "[app]"): 1}


def test_a_sample_inside_execve_has_the_old_programs_user_frames(tmp_path):
    recording = Recording(Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.kernel(KERNEL, 0x1000)
    recording.mmap(TEXT, 0x1000, "/absent/old")
    recording.comm("new", exec=True)
    chain = [synth.CONTEXT_KERNEL, KERNEL, synth.CONTEXT_USER, TEXT + 4]
    recording.sample(KERNEL, chain, misc=synth.KERNEL)
    assert stacks(tmp_path, recording) == {("new", "[old]", "[kernel.kallsyms]"): 1}


def test_a_child_that_spins_and_then_execs(tmp_path):
    flags = (*FRAME_POINTERS, "-no-pie")
    first = compile_program(tmp_path / "first", "two_to_one.c", flags=flags)
    second = compile_program(
        tmp_path / "second", "two_to_one.c", flags=(*flags, "-O2", "-Dheavy=new")
    )
    found, _ = folded(
        perf_record(tmp_path / "perf.data", first, 100, "fork-exec", second), "--no-inline"
    )
    assert {("first", "before_exec"), ("second", "new"), ("second", "light")} <= set(found)
    assert not {("first", "new"), ("second", "heavy"), ("second", "before_exec")} & set(found)


def test_a_new_mapping_splits_an_old_one_and_advances_its_offset(tmp_path):
    recording = Recording()
    recording.mmap(TEXT, 0x5000, "/absent/old", offset=0x10000)
    recording.mmap(TEXT + 0x1000, 0x1000, "/absent/new", offset=0x20000)
    for address in (TEXT + 8, TEXT + 0x1008, TEXT + 0x3008):
        recording.sample(address)
    expected = {("/absent/old", 0x10008), ("/absent/new", 0x20008), ("/absent/old", 0x13008)}
    assert leaves(tmp_path, recording) == expected


@pytest.mark.parametrize("flags", [(), ("--threads",)])
def test_addresses_reused_by_dlopen_on_changing_cpus(tmp_path, flags):
    host = compile_program(tmp_path / "host", "plugin_host.c", flags=(*FRAME_POINTERS, "-ldl"))
    libraries = [
        compile_program(
            tmp_path / f"{name}.so", "plugin.c", flags=("-O0", "-shared", "-fPIC", f"-DNAME={name}")
        )
        for name in ("first", "other")
    ]
    with open(tmp_path / "addresses", "w") as addresses:
        path = perf_record(
            tmp_path / "perf.data", host, *libraries, flags=("-g", *flags), stdout=addresses
        )
    assert len(set((tmp_path / "addresses").read_text().split())) == 1
    found, _ = folded(path, "--no-inline")
    assert share(found, lambda stack: "first" in stack and "use_first" in stack) > 0.3
    assert share(found, lambda stack: "other" in stack and "use_second" in stack) > 0.3
    assert not any(
        {"first", "use_second"} <= set(s) or {"other", "use_first"} <= set(s) for s in found
    )


@pytest.mark.parametrize("method", ["mremap", "mmap"])
@pytest.mark.parametrize("flags", [(), ("-d",)])
def test_text_moved_onto_anonymous_pages_is_credited_to_its_file(tmp_path, method, flags):
    program = compile_program(tmp_path / "app", "moved_text.c")
    found, _ = folded(perf_record(tmp_path / "perf.data", program, method, flags=flags))
    assert share(found, lambda stack: stack[-1] == "moved") > 0.9


@pytest.mark.parametrize("name", ["//anon", "/anon_hugepage (deleted)", "/memfd:x.buildid_ab"])
@pytest.mark.parametrize("pieces", ["hf", "fh", "fhf", "hhf"])
def test_huge_pages_beside_the_rest_of_a_running_programs_text(tmp_path, name, pieces):
    recording = Recording()
    for index, piece in enumerate(pieces):
        path, offset = ("/absent/app", 0x1000 + index * HUGE) if piece == "f" else (name, 0)
        recording.mmap(TEXT + index * HUGE, HUGE, path, offset, time=0)
        recording.sample(TEXT + index * HUGE + 8)
    expected = {("/absent/app", 0x1008 + index * HUGE) for index in range(len(pieces))}
    assert leaves(tmp_path, recording) == expected


def test_generated_code_where_a_library_was_is_not_credited_to_it(tmp_path):
    recording = Recording()
    recording.mmap(TEXT, 0x1000, "/absent/app")
    recording.mmap(0x7F0000001000, 0x4000, "/absent/lib.so", offset=0x1000)
    recording.mmap(0x7F0000002000, 0x1000, "//anon")
    recording.sample(0x7F0000002008)
    assert stacks(tmp_path, recording) == {(":100", "[anon]"): 1}


def test_modules_and_bpf_programs_win_over_an_endless_kernel_image(tmp_path):
    recording = Recording()
    module, program = 0xFFFFFFFFC0000000, 0xFFFFFFFFC0100000
    recording.kernel(module, 0x1000, "/absent/driver.ko", offset=0)
    recording.kernel(0x15600000, 2**64 - 1 - 0x15600000, offset=KERNEL)

    def symbol(name, flags=0):
        body = recording.pack("QIHH", program, 0x100, 1, flags) + synth.padded(name)
        recording.side(synth.KSYMBOL, body)

    for name in ("bpf_prog_a", "bpf_prog_b"):
        symbol(name)
        recording.sample(program + 4, misc=synth.KERNEL)
        symbol(name, flags=1)
    for address in (KERNEL + 16, module + 32):
        recording.sample(address, misc=synth.KERNEL)
    assert leaves(tmp_path, recording) == {
        ("[kernel.kallsyms]_text", 16),
        ("/absent/driver.ko", 32),
        ("bpf_prog_a", 4),
        ("bpf_prog_b", 4),
    }


def test_guest_and_hypervisor_samples_never_meet_the_hosts_mappings(tmp_path):
    recording = Recording()
    recording.comm("qemu")
    recording.kernel(KERNEL, 0x1000)
    recording.mmap(TEXT, 0x1000, "/absent/qemu")
    recording.sample(TEXT, misc=synth.GUEST_USER)
    recording.sample(KERNEL, misc=synth.GUEST_KERNEL)
    recording.sample(KERNEL, misc=synth.HYPERVISOR)
    assert set(stacks(tmp_path, recording)) == {
        ("[guest/100]", "[unknown]"),
        ("[guest/100]", "[guest.kernel.kallsyms]"),
        ("qemu", "[unknown]"),
    }


def test_hardware_call_stacks_give_callers_and_branch_history_does_not(tmp_path):
    def convert(branch_sample_type):
        fields = synth.BASIC | synth.CALLCHAIN | synth.BRANCH_STACK
        recording = Recording(Event(sample_type=fields, branch_sample_type=branch_sample_type))
        recording.kernel(KERNEL, 0x1000)
        for index, name in enumerate(("leaf", "middle", "root")):
            recording.mmap(TEXT + index * 0x1000, 0x1000, f"/absent/{name}")
        calls = [(TEXT + 0x1000, TEXT), (TEXT + 0x2000, TEXT + 0x1000)]
        chain = [synth.CONTEXT_KERNEL, KERNEL, synth.CONTEXT_USER, TEXT + 8]
        recording.sample(KERNEL, chain, misc=synth.KERNEL, branches=calls)
        (stack,) = stacks(tmp_path, recording)
        return stack[1:]

    assert convert(1 << 11) == ("[root]", "[middle]", "[leaf]", "[kernel.kallsyms]")
    assert convert(1 << 3) == ("[leaf]", "[kernel.kallsyms]")


def test_a_precise_address_replaces_the_chains_later_one(tmp_path):
    recording = Recording(Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.kernel(KERNEL, 0x1000)
    recording.mmap(TEXT, 0x1000, "/absent/app")
    recording.sample(TEXT + 4, [synth.CONTEXT_KERNEL, KERNEL, synth.CONTEXT_USER, TEXT + 40])
    assert leaves(tmp_path, recording) == {("/absent/app", 4)}
    assert stacks(tmp_path, recording) == {(":100", "[app]"): 1}


def test_a_path_with_two_builds_names_neither(tmp_path):
    program = compile_program(tmp_path / "app", "two_to_one.c", flags=FRAME_POINTERS)
    recording = Recording()
    recording.mmap(TEXT, 0x100000, program)
    for offset in range(0x1000, 0x1400, 16):
        recording.sample(TEXT + offset)
    assert (":100", "main") in stacks(tmp_path, recording)
    recording.build_id(str(program), b"\1" * 20)
    recording.build_id(str(program), b"\2" * 20)
    found, said = folded(recording.save(tmp_path / "perf.data"))
    assert set(found) == {(":100", "[app]")} and "several builds" in said


@pytest.mark.threads
def test_very_many_mappings_take_no_quadratic_step(tmp_path):
    """Quadratic work on this many would outlast the test's time limit."""
    recording = Recording()
    recording.mmap(TEXT, 0x1000, "/absent/lib")
    recording.sample(TEXT)
    mmap, sample = map(bytearray, recording.records)
    recording.records = []
    for index in range(200_000):
        struct.pack_into("<Q", mmap, 16, TEXT + 0x2000 * index)
        struct.pack_into("<Q", mmap, len(mmap) - 8, 2 * index + 1)
        struct.pack_into("<QiiQ", sample, 8, TEXT + 0x2000 * (index // 2), 100, 100, 2 * index + 2)
        recording.records += [bytes(mmap)] + [bytes(sample)] * (index % 4 == 0)
    assert stacks(tmp_path, recording) == {(":100", "[lib]"): 50_000}
