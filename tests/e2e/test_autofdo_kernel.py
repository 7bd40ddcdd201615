"""Kernels and their modules. One object file is stepped as a program, and then linked as each."""

import bisect
from dataclasses import replace

import pytest
from support import synth
from support.source_profiles import (
    FLOW_SENSITIVE,
    MACHINE,
    clang_applied,
    counts_in,
    lines_of,
    llvm_text,
    tagged_line,
)
from support.tools import compile_program, drop_in, perfmill, run, tool
from support.traces import branch_event, build_id, symbols, trace

TEXT, SLIDE, MODULE_AT = 0xFFFFFFFF81000000, 0x2E400000, 0xFFFFFFFFC0123000
STEXT_OFFSET = 0x1000
KERNEL_FLAGS = ("-O2", "-gmlt", "-fdebug-info-for-profiling", *FLOW_SENSITIVE)
SCRIPT = f"""SECTIONS {{
    . = {TEXT:#x};
    .text : {{ _text = .; . += {STEXT_OFFSET}; _stext = .; *(.text .text.*) }}
    . = ALIGN(0x200000);
    .notes : {{ *(.note.*) }}
}}"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    flags = (*KERNEL_FLAGS, "-c", "-mcmodel=kernel", "-fno-pic", "-Dtally=twice")
    code = compile_program(folder / "code.o", MACHINE[0], compiler="clang-19", flags=flags)
    (folder / "vmlinux.lds").write_text(SCRIPT)
    link = (tool("ld.lld-19"), code, "--build-id=sha1", "-o")
    run(*link, folder / "vmlinux", "-T", folder / "vmlinux.lds", "-e", "main")
    run(*link, folder / "my-driver.ko", "-r")
    run(tool("clang-19"), "-no-pie", code, "-o", folder / "program")
    return folder, trace(folder / "program")


def moved(built, name, base):
    """The trace as if NAME had run, with its symbols moved up by BASE."""
    folder, steps = built
    places = symbols(folder / name)
    if name.endswith(".ko"):
        del places["complain"]  # which is not in .text
    table = sorted((*place, symbol) for symbol, place in symbols(steps.binary).items())

    def move(address):
        start, size, symbol = table[bisect.bisect(table, (address + 1,)) - 1]
        is_known = symbol in places and 0 <= address - start < size
        return base + places[symbol][0] + address - start if is_known else 0x1000

    return replace(
        steps, branches=[(move(row[0]), move(row[1]), *row[2:]) for row in steps.branches]
    )


def kernel_recording(built, path, reference="_text", identifier=None, hidden=False):
    recording = synth.Recording(branch_event("BR_INST_RETIRED.NEAR_TAKEN:k"))
    start = TEXT + SLIDE + (STEXT_OFFSET if reference == "_stext" else 0)
    start = 0 if hidden else start
    recording.kernel(start, 0 if hidden else 1 << 24, f"[kernel.kallsyms]{reference}")
    identifier = identifier or build_id(built[0] / "vmlinux")
    for name, value in (("/lib/modules/other.ko", b"\1" * 20), ("[kernel.kallsyms]", identifier)):
        recording.build_id(name, value, synth.KERNEL, stray_zeros=36)
    for number, (stack, chain) in enumerate(moved(built, "vmlinux", SLIDE).stacks()):
        recording.sample(chain[0], branches=stack, misc=synth.KERNEL, pid=number % 5)
    return recording.save(path)


@pytest.mark.parametrize("reference", ["_text", "_stext"])
def test_the_line_of_the_kernel_s_documentation_works(built, tmp_path, reference):
    folder, steps = built
    recording = kernel_recording(built, tmp_path / "perf.data", reference)
    profile = tmp_path / "kernel.afdo"
    inputs = (f"--binary={folder}/vmlinux", f"--profile={recording}")
    messages = drop_in("create_llvm_prof", *inputs, "--format=extbinary", f"--out={profile}").stderr
    assert len(messages.splitlines()) <= 5 and "matched by name" not in messages
    perfmill("convert", steps.recording(tmp_path / "user.data"), "-o", tmp_path / "user.prof")
    assert llvm_text(profile) == llvm_text(tmp_path / "user.prof")
    assert (
        "fs-discriminator"
        in run(tool("llvm-profdata-19"), "show", "--sample", "--show-sec-info-only", profile).stdout
    )
    applied = clang_applied("clang-19", profile, MACHINE[0], *FLOW_SENSITIVE)
    assert 78 in applied[tagged_line("choose-quarter")]


def test_kernel_converts_through_text_too(built, tmp_path):
    vmlinux = built[0] / "vmlinux"
    recording = kernel_recording(built, tmp_path / "perf.data", "_stext")
    perfmill("convert", recording, "--vmlinux", vmlinux, "-o", tmp_path / "direct.prof")
    perfmill(
        "convert",
        recording,
        "--binary",
        vmlinux,
        "--to",
        "text-samples",
        "-o",
        tmp_path / "samples",
    )
    with open(tmp_path / "script", "w") as script:
        place = f"[{TEXT + SLIDE:#x}(0x1000000) @ {TEXT + SLIDE:#x}]"
        print(f"PERF_RECORD_MMAP -1/0: {place}: x [kernel.kallsyms]_text", file=script)
        for stack, _ in moved(built, "vmlinux", SLIDE).stacks():
            print(*(f" {source:#x}/{target:#x}/P/-/-/0" for source, target in stack), file=script)
    for text in ("samples", "script"):
        perfmill("convert", tmp_path / text, "--binary", vmlinux, "-o", tmp_path / "text.prof")
        assert lines_of(tmp_path / "text.prof") == lines_of(tmp_path / "direct.prof")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"identifier": b"\7" * 20}, "07" * 20), ({"hidden": True}, "kptr_restrict")],
)
def test_another_kernel_or_a_hidden_one_is_refused(built, tmp_path, options, complaint):
    recording = kernel_recording(built, tmp_path / "perf.data", **options)
    flags = ("--binary", built[0] / "vmlinux", "-o", tmp_path / "kernel.prof")
    assert complaint in perfmill("convert", recording, *flags, status=1).stderr
    assert not (tmp_path / "kernel.prof").exists()


@pytest.mark.parametrize("recorded", ["/lib/modules/6.12/my-driver.ko.xz", "[my_driver]"])
def test_kernel_module(built, tmp_path, recorded):
    module = built[0] / "my-driver.ko"
    recording = synth.Recording(branch_event())
    recording.kernel(MODULE_AT, 0x4000, recorded, offset=0)
    for stack, chain in moved(built, module.name, MODULE_AT).stacks():
        recording.sample(chain[0], branches=stack, misc=synth.KERNEL)
    path = recording.save(tmp_path / "perf.data")
    perfmill("convert", path, "--binary", module, "-o", tmp_path / "module.prof")
    lines = lines_of(tmp_path / "module.prof")
    assert 78 in counts_in(lines, "choose") and 63 in counts_in(lines, "inner")
    perfmill("convert", path, "--binary", module, "--to", "text-samples", "-o", tmp_path / "text")
    inputs = ("--profiler=text", f"--profile={tmp_path}/text", f"--binary={module}")
    drop_in("create_llvm_prof", *inputs, f"--out={tmp_path}/text.prof")
    assert lines_of(tmp_path / "text.prof") == lines
