"""What each command and each output makes of a hardware trace, judged by its real reader."""

import gzip
import json
import re
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from support import encoders, executions, pprof, traced, traces
from support.encoders import PtStyle
from support.source_profiles import CLANG_FLAGS, MACHINE, clang_applied, llvm_text, tagged_line
from support.tools import compile_program, drop_in, folded, perfmill, run, tool
from support.traced import BASE, START_NS, Program, one_thread, perf


@pytest.fixture
def walk():
    return traced.program()


@pytest.fixture
def recording(walk, tmp_path):
    return one_thread(walk).save(tmp_path / "perf.data")


def built(folder, *flags, compiler="clang-19", processor="x86_64", sources=MACHINE):
    path = compile_program(folder / "app", *sources, compiler=compiler, flags=("-static", *flags))
    code = executions.disassemble(path, processor)
    return Program(path, code, executions.under_qemu(path, code, processor=processor))


def exact_profile(program, output, *flags):
    counts = executions.exact_counts(program.threads, program.code)
    output.with_suffix(".txt").write_text(executions.as_text_samples(*counts, BASE))
    perfmill("convert", output.with_suffix(".txt"), "--binary", program.path, "-o", output, *flags)
    return output


def similarity(first, second):
    report = run(tool("llvm-profdata-19"), "overlap", "--sample", first, second).stdout
    return float(re.search(r"Whole program profile similarity: ([\d.]+)%", report)[1])


def test_the_llvm_profile_from_pt_is_the_exact_one_and_llvm_profgens(tmp_path):
    program = built(tmp_path, *CLANG_FLAGS)
    path = one_thread(program).save(tmp_path / "perf.data")
    ours = tmp_path / "ours.prof"
    perfmill("convert", "--weighted-input", f"1001,{path}", "--binary", program.path, "-o", ours)
    assert 78 * 1001 in clang_applied("clang-19", ours, MACHINE[0])[tagged_line("choose-quarter")]
    perfmill("convert", path, "--binary", program.path, "-o", ours)
    assert llvm_text(ours) == llvm_text(exact_profile(program, tmp_path / "exact.prof"))

    # llvm-profgen and perf read what inject writes.
    sampled, theirs = tmp_path / "sampled.data", tmp_path / "theirs.prof"
    perfmill("inject", path, "--itrace=i97il", "--strip", "-o", sampled)
    run(tool("llvm-profgen-19"), "--binary", program.path, "--perfdata", sampled, "-o", theirs)
    assert similarity(ours, theirs) > 90  # sampling by instructions favours long ranges
    perfmill("convert", path, "--itrace=i97il", "--binary", program.path, "-o", ours)
    assert similarity(ours, theirs) > 99.5


def test_the_profile_from_sampled_spe_is_near_the_exact_one(tmp_path):
    program = traced.program(processor="aarch64", flags=("-DROUNDS=20000",))
    records = encoders.spe_sample(program.steps, program.code, 31, START_NS, tid=100)[0]
    spe = traced.spe_recording()
    spe.load(program.path)
    spe.trace(b"".join(records))
    path, ours = spe.save(tmp_path / "perf.data"), tmp_path / "ours.prof"
    inputs = (f"--binary={program.path}", f"--profile={path}", f"--out={ours}")
    drop_in("create_llvm_prof", "--profiler=perf_spe", "--format=extbinary", *inputs)
    assert similarity(ours, exact_profile(program, tmp_path / "exact.prof", "--to", "llvm")) >= 90
    perfmill("convert", path, "--binary", program.path, "--to", "gcov", "-o", tmp_path / "gcov")
    assert "choose" in perfmill("dump", tmp_path / "gcov").stdout


@pytest.mark.parametrize("kind", ["pt", "spe"])
def test_bolt_and_propeller_get_the_counts(kind, tmp_path):
    flags = ("-O2", "-g", "-Wl,--emit-relocs", "-fbasic-block-address-map")
    if kind == "pt":
        program = built(tmp_path, *flags, sources=["traces/walk.c"])
        recording = one_thread(program)
    else:
        flags += ("--target=aarch64-linux-gnu", "-fuse-ld=lld")
        program = built(tmp_path, *flags, processor="aarch64", sources=["traces/walk.c"])
        recording = traced.spe_recording()
        recording.load(program.path)
        recording.trace(b"".join(encoders.spe_sample(program.steps, program.code, 1, tid=100)[0]))
    inputs = (recording.save(tmp_path / "perf.data"), "--binary", program.path)
    perfmill("convert", *inputs, "--to", "bolt", "-o", tmp_path / "profile.txt")
    perf2bolt = Path(tool("llvm-bolt-19")).resolve().with_name("perf2bolt")
    run(perf2bolt, program.path, "--pa", "-p", tmp_path / "profile.txt", "-o", tmp_path / "fdata")
    assert re.search(
        r"^1 work\S* \w+ 1 choose\S* 0 0 1500$", (tmp_path / "fdata").read_text(), re.M
    )
    order = ("--symbol-order", tmp_path / "order")
    clusters = perfmill("convert", *inputs, "--to", "propeller", "-o", "-", *order).stdout
    assert re.search(r"^f choose\nc 0( \d+){3,}$", clusters, re.MULTILINE)


def test_contexts_come_from_the_traces_own_stacks(tmp_path):
    flags = ("-O2", "-g", "-fpseudo-probe-for-profiling")
    program = built(tmp_path, *flags, sources=["traces/walk.c"])
    path = one_thread(program).save(tmp_path / "perf.data")
    form = ("--context", "--to", "llvm-text", "-o", "-")
    text = perfmill("convert", path, "--binary", program.path, *form).stdout
    calls = r"\S* @ \S*".join(("main", "work", "choose", "twice", "leaf"))
    assert re.search(rf"^\[{calls}\S*\]", text, re.MULTILINE)


def instructions_in(walk, function):
    start, size = traces.symbols(walk.path)[function]
    return sum(start <= step < start + size for step in executions.instructions(walk.steps))


def test_pprof_and_report_weigh_instructions(walk, recording, tmp_path):
    perfmill("convert", recording, "-o", tmp_path / "out.pb.gz")
    top = pprof.go(
        "tool", "pprof", "-top", "-symbolize=none", "-unit=count", tmp_path / "out.pb.gz"
    ).stdout
    in_leaf = int(re.search(r"^ *(\d+)\S* .* leaf$", top, re.MULTILINE)[1])
    assert in_leaf == pytest.approx(instructions_in(walk, "leaf"), rel=0.02)
    report = perfmill("report", recording, "--no-children", "-g", "none").stdout
    share = 100 * in_leaf / len(executions.instructions(walk.steps))
    assert float(re.search(r"([\d.]+)% .* leaf$", report, re.M)[1]) == pytest.approx(
        share, abs=0.02
    )
    assert re.search(r"\[\.\] twice +\[\.\] leaf", perfmill("report", recording, "-b").stdout)


def test_a_timeline_has_each_call_for_as_long_as_it_took(walk, tmp_path):
    path = one_thread(walk, PtStyle(counts_cycles=True)).save(tmp_path / "perf.data")
    perfmill("convert", path, "--to", "firefox", "--no-inline", "-o", tmp_path / "out.json.gz")
    profile = json.loads(gzip.decompress((tmp_path / "out.json.gz").read_bytes()))
    (thread,) = profile["threads"]
    names, samples = thread["stringArray"], thread["samples"]
    assert samples["weightType"] == "tracing-ms"
    assert 0 < profile["meta"]["interval"] < 0.001
    spent = Counter()
    for stack, weight in zip(samples["stack"], samples["weight"], strict=True):
        function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
        spent[names[thread["funcTable"]["name"][function]]] += weight * 1e6
    whole = encoders.TICKS_PER_INSTRUCTION * len(executions.instructions(walk.steps))
    assert spent.total() == pytest.approx(whole, rel=0.01)
    assert len(samples["stack"]) > 3000
    assert spent["leaf"] == pytest.approx(3 * instructions_in(walk, "leaf"), rel=0.25)


def test_annotate_shows_how_often_each_branch_was_taken(walk, recording):
    listing = json.loads(perfmill("annotate", recording, "-s", "leaf", "--json").stdout)
    runs = Counter(executions.instructions(walk.steps))
    taken = Counter(source for source, _ in executions.taken_branches(walk.steps, walk.code))
    rows = [row for row in listing["functions"][0]["instructions"] if runs[int(row["address"], 16)]]
    assert len(rows) > 10
    for row in rows:
        address = int(row["address"], 16)
        assert (row["runs"], row.get("taken", 0)) == (runs[address], taken[address])


@pytest.mark.parametrize("letters", ["i100ig", "i100il8", "b"])
def test_perf_reads_the_samples_that_inject_writes(letters, recording, tmp_path):
    decoded = tmp_path / "decoded.data"
    perfmill("inject", recording, f"--itrace={letters}", "-o", decoded)
    fields = ("--ns", "-F", "comm,tid,time,period,ip,sym" + ",addr" * (letters == "b"))
    ours = perfmill("script", recording, f"--itrace={letters}", *fields).stdout
    assert perfmill("script", decoded, *fields).stdout == ours
    flat = ("-G", "--ns", "-F", "comm,tid,time,period,ip")
    theirs = perf("script", "-i", decoded, *flat).stdout.split()
    assert theirs == perfmill("script", decoded, *flat).stdout.split()
    assert len(theirs) > 5000
    assert "Trace " not in perfmill("info", decoded).stdout


def test_inject_keeps_the_other_samples_and_refuses_to_lose_a_trace(tmp_path):
    real, copy = traced.real_trace("quipper-pt/perf.data.intel_pt-4.14"), tmp_path / "copy.data"
    assert (
        "would only lose it" in perfmill("inject", real, "--itrace=b", "-o", copy, status=1).stderr
    )
    assert not copy.exists()
    perfmill("convert", real, "--itrace=qi", "-o", copy)
    events = Counter(perf("script", "-i", copy, "-F", "event").stdout.split())
    assert sorted(events.values()) == [15, 12198]


def test_a_plain_copy_keeps_the_trace(recording, tmp_path):
    perfmill("convert", recording, "-o", tmp_path / "copy.data")
    assert folded(tmp_path / "copy.data")[0] == folded(recording)[0]


def test_an_archive_has_the_code_that_its_trace_needs(walk, tmp_path):
    binary = tmp_path / "walk"
    binary.write_bytes(walk.path.read_bytes())
    path = one_thread(Program(binary, walk.code, walk.threads)).save(tmp_path / "perf.data")
    expected = folded(path)[0]
    perfmill("archive", path, "-o", tmp_path / "all.tar.zst")
    binary.unlink()
    assert folded(tmp_path / "all.tar.zst")[0] == expected


def test_the_other_commands_take_a_trace(walk, recording, tmp_path):
    info = json.loads(perfmill("info", recording, "--json").stdout)
    assert (info["trace"]["kind"], info["trace"]["streams"]) == ("Intel PT", 1)
    assert all(info["good_for"][use] for use in ("functions", "call_graphs", "compiler_profiles"))
    perfmill("convert", recording, "-o", tmp_path / "out.trace.zip")
    text = zipfile.ZipFile(tmp_path / "out.trace.zip").read("out.trace/perf.data.txt").decode()
    assert text.count(" leaf") == sum(
        n for stack, n in folded(recording)[0].items() if "leaf" in stack
    )
    perfmill("diff", recording, recording, "--fail-above", 1)
    first = json.loads(
        perfmill("script", recording, "--json", "-F", "+flags").stdout.split("\n")[0]
    )
    assert (first["flags"], first["ip"]["sym"]) == ("call", "_start")
    assert "libc_start_main" in first["addr"]["sym"]
    assert "no samples" in perfmill("report", recording, "--no-itrace", status=1).stderr
    assert folded(recording, "--event", "intel_pt//")[0] == folded(recording)[0]


def test_a_trace_is_scrubbed_once_it_is_samples(recording, tmp_path):
    decoded, clean = tmp_path / "decoded.data", tmp_path / "clean.data"
    said = perfmill("scrub", recording, "-o", clean, status=1).stderr
    perfmill(*re.search(r"`perfmill (.*)`", said)[1].split(), recording, "-o", decoded)
    perfmill("scrub", decoded, "-o", clean)
    assert folded(clean)[0] == folded(recording, "--itrace=i10000ig")[0]
