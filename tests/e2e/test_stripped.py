"""Stripped code is named from what stripping leaves, and other languages' names are readable."""

import re
import shutil

import pytest
from support import names, pprof, synth
from support.perfview import TraceZip
from support.tools import PROGRAMS, perfmill, run, tool

FUNCTIONS = ("outer", "main")


def stripped_app(folder, *flags):
    """A recording with three samples in each of FUNCTIONS, and what stands for their names."""
    binary = names.build_app(folder / "app", *flags)
    spans = [names.functions(binary)[name] for name in FUNCTIONS]
    addresses = [at for start, size in spans for at in (start, start + size // 2, start + size - 1)]
    recording = names.recording_of(binary, addresses).save(folder / "perf.data")
    (folder / "full").mkdir()
    shutil.copy(binary, folder / "full")
    run(tool("strip"), binary)
    return recording, [f"[app+{start:#x}]" for start, _ in spans]


def test_every_output_groups_addresses_by_function(tmp_path):
    recording, stand_ins = stripped_app(tmp_path)
    stacks, said = names.leaves(recording, tmp_path)
    assert stacks == dict.fromkeys(stand_ins, 3) and "100% in" in said
    for ending in ("pb.gz", "pmd", "trace.zip"):
        perfmill("convert", recording, "-o", tmp_path / f"out.{ending}")
    places = pprof.load(tmp_path / "out.pb.gz").locations
    assert sorted(place.lines[0].name for place in places) == sorted(stand_ins * 3)
    for source in (recording, tmp_path / "out.pmd"):
        rows = re.findall(r"([\d.]+)%.*\[\.\] (\S+)", perfmill("report", "-i", source).stdout)
        assert sorted(rows) == sorted(("50.00", name) for name in stand_ins)
    script = perfmill("script", "-i", recording).stdout
    for_perfview = TraceZip(tmp_path / "out.trace.zip").members["perf.data.txt"].decode()
    for name in stand_ins:
        assert script.count(name) == for_perfview.count(name) == 3
    (tmp_path / "script.txt").write_text(script)
    assert names.leaves(tmp_path / "script.txt", tmp_path)[0] == stacks


@pytest.mark.parametrize("ending", ["pb.gz", "pmd"])
def test_real_names_replace_the_stand_ins_later(tmp_path, ending):
    recording, _ = stripped_app(tmp_path)
    perfmill("convert", recording, "-o", tmp_path / f"out.{ending}")
    flags = ("--binary", tmp_path / "full/app", "--no-inline")
    stacks, _ = names.leaves(tmp_path / f"out.{ending}", tmp_path, *flags)
    assert stacks == dict.fromkeys(FUNCTIONS, 3)


def test_addresses_of_two_builds_are_not_compared(tmp_path):
    before, stand_ins = stripped_app(tmp_path / "a")
    after, moved = stripped_app(tmp_path / "b", "-falign-functions=4096")
    assert not set(stand_ins) & set(moved)
    assert "+0x" not in perfmill("diff", before, after).stdout
    binary = tmp_path / "a/app"
    fewer = names.recording_of(binary, [int(stand_ins[0][5:-1], 16)]).save(tmp_path / "fewer")
    table = perfmill("diff", before, fewer).stdout
    assert all(name in table for name in stand_ins)


@pytest.mark.parametrize("mode, linker", [("exe", "bfd"), ("pie", "bfd"), ("pie", "lld")])
def test_a_stripped_cgo_program_is_named(tmp_path, mode, linker):
    binary = tmp_path / "app"
    env = {"CGO_ENABLED": "1", "CC": tool("gcc")}
    if linker == "lld":
        (tmp_path / "ld.lld").symlink_to(tool("ld.lld-19"))
    flags = (f"-buildmode={mode}", f"-ldflags=-extldflags '-B{tmp_path} -fuse-ld={linker}'")
    pprof.go("build", *flags, "-o", binary, PROGRAMS / "names/with_c.go", cwd=tmp_path, env=env)
    spans = [names.functions(binary)[name] for name in ("main.twice", "runtime.main")]
    run(tool("strip"), binary)
    addresses = [at for start, size in spans for at in (start, start + size - 1)]
    stacks, _ = names.leaves(names.recording_of(binary, addresses), tmp_path)
    assert stacks == {"main.twice": 2, "runtime.main": 2}


SPELLINGS = {
    "camlShop__total_271": "Shop.total_271",
    "camlStdlib__bytes__$2b$2b_2205": "Stdlib.bytes.++_2205",
    "camlA__$00$2": "A.$00$2",
    "caml_alloc__small": "caml_alloc__small",
    "Lshop/Cart;total(I)J": "shop.Cart.total(int)",
    "La/B;f([[BLjava/lang/String;Z)V": "a.B.f(byte[][], java.lang.String, boolean)",
    "La/B;<init>()V": "a.B<init>()",
    "La/B;f(Q)V": "La/B;f(Q)V",
    "La/B;f(La": "La/B;f(La",
}


def symbols_of(recording, *flags):
    return perfmill("script", "-i", recording, "-F", "ip,sym", *flags).stdout.splitlines()


def test_ocaml_and_java_symbols_are_demangled(tmp_path):
    source = "".join(f'.type "{name}", %function\n"{name}": nop\n' for name in SPELLINGS)
    binary = tmp_path / "app"
    flags = ("-nostdlib", "-static", "-Wl,--build-id,-e0", "-xassembler", "-", "-o", binary)
    run(tool("gcc"), *flags, input=source)
    symbols = dict(line.split()[::-2] for line in run(tool("nm"), binary).stdout.splitlines())
    addresses = [int(symbols[name], 16) for name in SPELLINGS]
    recording = names.recording_of(binary, addresses).save(tmp_path / "perf.data")
    assert [line.split(None, 1)[1] for line in symbols_of(recording)] == list(SPELLINGS.values())


def test_java_names_in_jit_files_are_demangled(tmp_path):
    recording = synth.Recording()
    recording.mmap(0x1000, 0x1000, "//anon")
    recording.sample(0x1000)
    (tmp_path / "perf-100.map").write_text("1000 10 Lshop/Cart;total(I)J\n")
    lines = symbols_of(recording.save(tmp_path / "perf.data"), "--jit-dir", tmp_path)
    assert lines[0].split() == ["1000", "shop.Cart.total(int)"]
