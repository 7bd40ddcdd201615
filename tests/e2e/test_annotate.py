"""`annotate` against perf's own, against exact steps, and against source that has changed."""

import json
import os
import re
import shutil
import time

import pytest
from support import names, synth
from support.tools import PROGRAMS, compile_program, perf_record, perfmill, run, tool
from support.traces import trace

SOURCES = PROGRAMS / "annotate"


def annotate(recording, *flags):
    printed = perfmill("annotate", recording, "--symbol", "work", "--json", *flags).stdout
    (function,) = json.loads(printed)["functions"]
    return function


def line_of(tag):
    lines = (SOURCES / "loop.c").read_text().splitlines()
    return 1 + next(index for index, line in enumerate(lines) if f"/* {tag} */" in line)


def record_copy(folder, compiler="gcc"):
    """Builds and records a copy of the sources, which a test may then change."""
    shutil.copytree(SOURCES, folder / "src")
    program = compile_program(folder / "loop", folder / "src/loop.c", compiler=compiler)
    return perf_record(folder / "perf.data", program, 50_000_000, flags=("-c", 250_000))


def texts(function):
    return [line["text"] for line in function["source"][0]["lines"] if line.get("text")]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_each_instruction_has_the_samples_that_perf_gives_it(compiler, tmp_path):
    recording = record_copy(tmp_path, compiler)
    flags = ("--stdio", "--no-source", "--show-nr-samples", "-i", recording, "work")
    theirs = re.findall(
        r"^ +(\d+) +: +([0-9a-f]+): ", run(tool("perf"), "annotate", *flags).stdout, re.M
    )
    function = annotate(recording)
    ours = {int(one["address"], 16): one["samples"] for one in function["instructions"]}
    assert ours == {int(address, 16): int(count) for count, address in theirs}
    assert sum(ours.values()) == function["samples"] > 50


def test_inlined_code_counts_for_its_own_lines_and_for_its_call(tmp_path):
    function = annotate(record_copy(tmp_path))
    work, scramble = function["source"]
    assert (scramble["function"], scramble["inlined"]) == ("scramble", True)
    (call,) = (line for line in work["lines"] if line["line"] == line_of("call"))
    assert call["samples"] - call["self_samples"] == scramble["samples"] > 0
    assert sum(line["samples"] for line in work["lines"]) == function["samples"]


def test_branches_are_taken_as_often_as_in_the_steps(tmp_path):
    program = compile_program(tmp_path / "loop", "annotate/loop.c")
    code = annotate(trace(program, 1000).recording(tmp_path / "perf.data"))["instructions"]
    (quarter,) = (
        one for one in code if "target" in one and one["frames"][0]["line"] == line_of("quarter")
    )
    state, divisions, seldom = 1, 0, 0
    for _ in range(1000):
        state = ((state ^ state >> 7) * 6364136223846793005 + 1) % 2**64
        divisions += (state >> 40) % 4 == 0
        seldom += state >> 62 == 3
    assert quarter["runs"] == 1000 and quarter["taken"] in (divisions, 1000 - divisions)
    (call,) = (one for one in code if "targets" in one)
    targets = {target["name"]: target["jumps"] for target in call["targets"]}
    assert targets == {"often": 1000 - seldom, "seldom": seldom}


def test_aarch64_code_reads_as_in_llvm_objdump(tmp_path):
    (tmp_path / "stdlib.h").write_text(
        "#define NULL 0\nunsigned long strtoul(char *, void *, int);"
    )
    flags = ("--target=aarch64-linux-gnu", "-O2", "-g", "-shared", "-fPIC", "-nostdlib")
    flags += ("-fuse-ld=lld", f"-I{tmp_path}")
    library = compile_program(
        tmp_path / "loop", "annotate/loop.c", compiler="clang-19", flags=flags
    )
    start, size = names.functions(library)["work"]
    code = names.code_segment(library)
    recording = synth.Recording(arch="aarch64")
    recording.mmap(code.address, 1 << 16, library, code.offset)
    for address in range(start, start + size, 4):
        recording.sample(address)
    function = annotate(recording.save(tmp_path / "perf.data"))
    listing = run(tool("llvm-objdump-19"), "--disassemble-symbols=work", library).stdout
    theirs = re.findall(r"^ +([0-9a-f]+): [0-9a-f]{8} +\t(\S+)", listing, re.M)
    ours = [(one["address"][2:], one["text"].split()[0]) for one in function["instructions"]]
    # Capstone 4 has no alias for a move of a wide constant.
    assert [(at, "mov" if name == "movz" else name) for at, name in ours] == theirs
    assert {one["samples"] for one in function["instructions"]} == {1}


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_source_that_changed_is_not_shown(compiler, tmp_path):
    recording, source = record_copy(tmp_path, compiler), tmp_path / "src/loop.c"
    assert any("dispatch" in text for text in texts(annotate(recording)))
    source.write_text("/* Two more\n   lines. */\n" + source.read_text())
    assert texts(annotate(recording)) == []
    assert "loop.c" in perfmill("annotate", recording).stderr


def test_a_checksum_proves_a_newer_copy_in_another_folder(tmp_path):
    recording = record_copy(tmp_path, "clang-19")
    (tmp_path / "src").rename(tmp_path / "moved")
    os.utime(tmp_path / "moved/loop.c")
    assert texts(annotate(recording)) == []
    assert texts(annotate(recording, "--source-dir", tmp_path / "moved"))


def test_a_newer_file_without_a_checksum_needs_trust(tmp_path):
    recording = record_copy(tmp_path)
    later = (tmp_path / "loop").stat().st_mtime + 60
    os.utime(tmp_path / "src/loop.c", (later, later))
    assert texts(annotate(recording)) == []
    assert texts(annotate(recording, "--trust-source"))
    assert texts(annotate(recording, "--trust-source", "--no-source")) == []


def test_a_binary_with_a_new_date_does_not_vouch_for_an_edit(tmp_path):
    record_copy(tmp_path)
    perfmill("record", "-o", tmp_path / "dated.data", tmp_path / "loop", 20_000_000)
    source = tmp_path / "src/loop.c"
    source.write_text(source.read_text().replace("i | 1", "i | 3"))
    for minutes, path in enumerate((source, tmp_path / "loop"), 1):
        os.utime(path, (time.time() + 60 * minutes,) * 2)
    assert texts(annotate(tmp_path / "dated.data")) == []


def test_code_without_lines_gets_the_remedy(tmp_path):
    program = compile_program(tmp_path / "loop", "annotate/loop.c", flags=["-O2"])
    recording = perf_record(tmp_path / "perf.data", program, 20_000_000)
    assert "build with -g" in perfmill("annotate", recording, "--symbol", "work").stderr


def test_a_function_without_samples_is_an_error(tmp_path):
    said = perfmill("annotate", record_copy(tmp_path), "--symbol", "wrok", status=1).stderr
    assert "wrok" in said
