"""Every command and format gives a frame the same name, within one style of names."""

import json
import re
import shutil

import pytest
from support import names, pprof, synth
from support.perfview import TraceZip
from support.tools import PROGRAMS, driver, folded, perf_record, perfmill, run, tool

NO_CHANGE = "# no function's amount changed"
PID = 0x3FFFFF + 9  # above any that Linux gives out
TEXT = 0xFFFFFFFF82A01000
USER_CONTEXT = 2**64 - 512
KERNEL_CONTEXT = 2**64 - 128


def build_c(folder):
    return names.build_app(folder / "app"), "outer|main", {("outer", "middle", "inner")}


def build_stripped(folder):
    binary = names.build_app(folder / "app")
    return binary, "outer", {(f"[app+{names.functions(binary)['outer'][0]:#x}]",)}


def build_templates(folder):
    binary = names.build_app(folder / "app", compiler="g++", sources=["templates.cpp"])
    inlined = ("shapes::measure(int)", "shapes::Box<int>::area(int)")
    return binary, "measure|main", {inlined, ("shapes::measure(double)",)}


def build_lambdas(folder):
    binary = names.build_app(folder / "app", compiler="g++", sources=["lambdas.cpp"])
    inlined = ("space::Task::go(int)", "space::Task::go::{lambda:19}::operator()")
    return binary, "Task2go", {inlined}


def build_go(folder):
    shutil.copy(PROGRAMS / "names/generic.go", folder)
    pprof.go("build", "-ldflags=-B 0x0123456789abcdef", "-o", "app", "generic.go", cwd=folder)
    # The symbol table has runtime.goexit as runtime.goexit.abi0.
    return folder / "app", r"^main\.|^runtime\.goexit\.", {("runtime.goexit",)}


def build_rust(folder):
    if not shutil.which("rustc") or run("rustc", "--version", status=None).returncode:
        pytest.skip("rustc is not installed")
    run("rustc", "-O", "-g", PROGRAMS / "names/area.rs", "-o", folder / "app")
    return folder / "app", "4area4area", {("area::area", "area::square", "core::hint::black_box")}


def record_addresses(binary, addresses, has_chains=True):
    """One sample at each address."""
    fields = synth.BASIC | (synth.CALLCHAIN if has_chains else 0)
    recording = synth.Recording(synth.Event(sample_type=fields))
    recording.comm("app")
    code = names.code_segment(binary)
    start = names.LOAD_ADDRESS + (code.address & -4096)
    identity = names.build_id(binary)
    recording.mmap(start, names.MAPPING_BYTES, binary, code.offset & -4096, build_id=identity)
    for address in (names.LOAD_ADDRESS + address for address in addresses):
        recording.sample(address, [USER_CONTEXT, address])
    return recording.save(binary.parent / f"chains-{has_chains}.data")


BUILDS = [build_c, build_stripped, build_templates, build_lambdas, build_go, build_rust]


@pytest.fixture(scope="module", params=BUILDS, ids=lambda build: build.__name__[6:])
def program(request, tmp_path_factory):
    """Recordings with and without call chains, and some stacks that a profile of them must have."""
    binary, pattern, expected = request.param(tmp_path_factory.mktemp("program"))
    spans = [span for name, span in names.functions(binary).items() if re.search(pattern, name)]
    addresses = [at for start, size in spans for at in range(start, start + size, 1 + size // 100)]
    if request.param is build_stripped:
        run(tool("strip"), binary)
    if request.param is build_templates:
        stubs = run(tool("objdump"), "-d", "-j", ".plt", "-j", ".plt.sec", binary).stdout
        addresses.append(int(re.search(r"(\w+) <_Znwm@plt>:", stubs)[1], 16))
        expected.add(("operator new(unsigned long)@plt",))
    return *(record_addresses(binary, addresses, flag) for flag in (True, False)), expected


# Each of these gives the sorted stacks of all samples, as tuples of names from the outermost on.


def tidy(stacks):
    """Without the mark for a chain that ends early, as all of these do: it names no frame."""
    return sorted(tuple(name for name in stack if name != "[truncated]") for stack in stacks)


def of_convert(source, *flags):
    stacks = folded(source, *flags)[0].items()
    return tidy(stack[1:] for stack, count in stacks for _ in range(count))


def of_script(recording, *flags):
    lines = perfmill("script", "-i", recording, "--json", *flags).stdout.splitlines()
    chains = (json.loads(line)["stack"] for line in lines)
    return tidy((frame.get("sym", "[unknown]") for frame in reversed(chain)) for chain in chains)


def of_report(source, *flags):
    graph = ("--no-children", "-g", "folded,0,caller,count")
    text = perfmill("report", "-i", source, *graph, *flags).stdout.replace(" (inlined)", "")
    lines = re.findall(r"^(\d+) (.*)", text, re.M)
    return tidy((stack.split(";")) for count, stack in lines for _ in range(int(count)))


def of_trace_zip(recording, *flags):
    path = recording.with_suffix(".trace.zip")
    perfmill("convert", recording, "-o", path, *flags)
    samples = (sample for sample in TraceZip(path).samples if not sample.is_idle)
    return tidy((name for name, _ in reversed(sample.frames)) for sample in samples)


def of_library(recording, *settings):
    lines = driver("name_samples", recording, "", *settings).stdout.splitlines()
    return sorted(tuple(reversed(line.split(";")[:-1])) for line in lines)


def without_stand_ins(stacks):
    """The library gives NULL for a function without a name, which its test driver prints so."""
    return sorted(tuple(re.sub(r"^\[.*\]$", "(null)", name) for name in stack) for stack in stacks)


def assert_no_change(recording, other, *flags):
    for pair in ((recording, other), (other, recording)):
        assert perfmill("diff", *pair, *flags).stdout.splitlines()[2:] == [NO_CHANGE]


def script_text(recording, *flags):
    perfmill("script", "-i", recording, "-o", recording.with_suffix(".txt"), *flags)
    return recording.with_suffix(".txt")


def test_profiles_and_the_library_agree(program, tmp_path):
    recording, _, expected = program
    stacks = of_convert(recording)
    assert expected <= set(stacks)
    assert of_library(recording) == without_stand_ins(stacks)
    perfmill("convert", recording, "-o", tmp_path / "out.pb.gz")
    assert of_report(tmp_path / "out.pb.gz") == stacks


def test_trace_zip_agrees_with_them_on_symbols(program):
    stacks = of_convert(program[0], "--no-inline")
    assert {len(stack) for stack in stacks} == {1}
    assert of_trace_zip(program[0]) == stacks
    assert of_library(program[0], "no-inline") == without_stand_ins(stacks)


@pytest.mark.parametrize("flags", [(), ("--no-inline",), ("--no-demangle",)])
def test_script_and_report_agree(program, flags):
    assert of_script(program[0], *flags) == of_report(program[0], *flags)


def test_a_recording_does_not_differ_from_its_script_text(program):
    for recording in program[:2]:
        assert_no_change(recording, script_text(recording))


def test_nor_from_its_text_for_perfview(program, tmp_path):
    perfmill("convert", program[0], "-o", tmp_path / "out.trace.zip")
    text = TraceZip(tmp_path / "out.trace.zip").members["perf.data.txt"]
    (tmp_path / "perf.data.txt").write_bytes(text)
    assert_no_change(program[0], tmp_path / "perf.data.txt")


@pytest.mark.parametrize("ending", ["pb.gz", "pmd"])
def test_nor_does_a_stored_profile_of_cplusplus(tmp_path, ending):
    binary = build_lambdas(tmp_path)[0]
    for has_chains in (True, False):
        recording = record_addresses(binary, names.code_addresses(binary), has_chains)
        perfmill("convert", recording, "-o", tmp_path / f"stored.{ending}")
        assert_no_change(tmp_path / f"stored.{ending}", script_text(recording))


def test_a_real_change_shows_against_script_text(tmp_path):
    binary = build_lambdas(tmp_path)[0]
    go, main = (names.functions(binary)[name][0] for name in ("_ZN5space4Task2goEi", "main"))
    before = script_text(record_addresses(binary, [go, main]))
    after = record_addresses(binary, [go, go, go, main])
    table = perfmill("diff", "--shares", before, after).stdout
    rows = [(line.split()[0], line.split()[-1]) for line in table.splitlines() if line[0] != "#"]
    assert rows == [("+25.00", "space::Task::go"), ("-25.00", "main")]


def test_stacks_that_outgrew_their_dump_do_not_differ_either(tmp_path):
    command = (tool("g++"), "-fsyntax-only", PROGRAMS / "names/templates.cpp")
    flags = ("--call-graph", "dwarf,256", "-F", "1000")
    recording = perf_record(tmp_path / "perf.data", *command, flags=flags)
    assert any("[truncated]" in stack for stack in folded(recording)[0])
    assert_no_change(recording, script_text(recording))


@pytest.fixture
def mixed(tmp_path):
    """A recording of the kernel, called by a JIT's code, and of code without a name; its flags."""
    symbols = ((0, "_text"), (0x100, "_stext"), (0x200, "schedule"), (0x300, "_etext"))
    (tmp_path / "kallsyms").write_text("".join(f"{TEXT + at:x} T {name}\n" for at, name in symbols))
    (tmp_path / f"perf-{PID}.map").write_text("10000 100 JS:*total app.js:3\n")
    recording = synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.kernel(TEXT, 1 << 24)
    recording.comm("app", pid=PID)
    recording.mmap(0x10000, 0x1000, "//anon", pid=PID)
    recording.mmap(0x20000, 0x1000, "/gone/libgone.so", pid=PID)
    chain = [KERNEL_CONTEXT, TEXT + 0x210, USER_CONTEXT, 0x10010]
    recording.sample(TEXT + 0x210, chain, pid=PID, misc=synth.KERNEL)
    for address in (0x10800, 0x20010, 0x30000):
        recording.sample(address, [USER_CONTEXT, address], pid=PID)
    settings = (f"kallsyms={tmp_path / 'kallsyms'}", f"jit-dir={tmp_path}")
    return recording.save(tmp_path / "perf.data"), settings, [f"--{text}" for text in settings]


def test_all_agree_on_the_kernel_a_jit_and_what_has_no_name(mixed):
    recording, settings, flags = mixed
    outputs = [read(recording, *flags) for read in (of_convert, of_report, of_trace_zip, of_script)]
    for stacks in (*outputs, of_library(recording, *settings)):
        unnamed = [stack for stack in stacks if re.match(r"\[|0x|\(null", stack[0])]
        assert len(unnamed) == 3
        assert set(stacks) - set(unnamed) == {("JS:*total app.js:3", "schedule")}
    assert_no_change(recording, script_text(recording, *flags), *flags)


def test_a_kernel_function_of_folded_stacks_is_that_of_the_recording(mixed, tmp_path):
    recording, _, flags = mixed
    (tmp_path / "old.folded").write_text("main;schedule 1\n")
    table = perfmill("diff", tmp_path / "old.folded", recording, *flags).stdout
    (row,) = (line for line in table.splitlines() if "schedule" in line)
    assert row.split()[:3] == ["-75.00", "100.00%", "25.00%"] and row.endswith(" schedule [k]")
