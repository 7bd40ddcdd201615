"""Whatever suffix a function's symbol has, Clang finds its counts in the profile."""

import platform
import re
from pathlib import Path

import pytest
from support import names
from support.source_profiles import lines_of
from support.tools import PROGRAMS, missing, perfmill, run, tool

SOURCES = [PROGRAMS / "names" / name for name in ("suffixes.cpp", "suffixes_other.cpp")]
BASE = ("-std=c++20", "-O2", "-gline-tables-only", "-fdebug-info-for-profiling")
CFI = ("-fsanitize=cfi-icall", "-fvisibility=hidden", "-fno-sanitize-ignorelist")
SPECIALIZE = ("-mllvm", "-force-specialization")
# The flags, and what they must bring about for the test to mean something.
BUILDS = {
    "plain": (
        ("-Xclang", "-fopenmp", *SPECIALIZE, "-mllvm", "-hot-cold-split"),
        (".resume", ".omp_outlined.", ".specialized.", ".sse4.2", ".part."),
    ),
    "thin": (("-flto=thin", "-funique-internal-linkage-names", *CFI), (".llvm.", ".cfi")),
    "full": (("-flto",), ("_ZL5locall.",)),
    "probes": (("-fpseudo-probe-for-profiling", *SPECIALIZE), (".__uniq.", ".specialized.")),
}


def build(folder, version, flags):
    if platform.machine() != "x86_64":
        missing("the program names x86-64 targets")
    compiler = tool(f"clang++-{version}")
    tool(f"ld.lld-{version}")
    # It is never run, so it can do without OpenMP's library.
    linking = ("-fuse-ld=lld", "-Wl,--build-id,--unresolved-symbols=ignore-all")
    run(compiler, *BASE, *flags, *linking, *SOURCES, "-o", folder / "app")
    return folder / "app", (compiler, *BASE, *flags)


def symbols_of(binary):
    rows = (line.split() for line in run(tool("nm"), "-S", binary).stdout.splitlines())
    return [(r[3], int(r[0], 16), int(r[1], 16)) for r in rows if len(r) == 4 and r[2] in "tT"]


def convert(binary, recording, *flags):
    profile = binary.with_suffix(".prof")
    path = recording.save(binary.with_name("perf.data"))
    perfmill("convert", path, "--binary", binary, "-o", profile, *flags)
    return profile


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize("kind", BUILDS)
def test_clang_applies_counts_to_every_function(tmp_path, kind, version):
    flags, suffixes = BUILDS[kind]
    binary, compiler = build(tmp_path, version, flags)
    symbols = symbols_of(binary)
    assert all(any(suffix in name for name, _, _ in symbols) for suffix in suffixes)
    symbols += [symbol for symbol in symbols if symbol[0].endswith(".omp_outlined")] * 3
    addresses = [at for _, start, size in symbols for at in range(start, start + size)]
    profile = convert(binary, names.recording_of(binary, addresses))
    use = (f"-fprofile-sample-use={profile}", "-Rpass-analysis=sample-profile")
    remarks = run(*compiler, *use, "-fno-caret-diagnostics", "-c", *SOURCES, cwd=tmp_path).stderr
    found = re.findall(r"([^\s:]+):(\d+):\d+: remark: Applied [1-9]", remarks)
    applied = {(Path(file).name, int(line)) for file, line in found}
    wanted = {
        (source.name, number)
        for source in SOURCES
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if re.search(r"^\t.*WORK", line) and not (kind == "probes" and "not with probes" in line)
    }
    assert len(wanted) >= 8 and wanted - applied == set()


def test_copies_for_constant_arguments_add_up(tmp_path):
    binary, _ = build(tmp_path, 19, SPECIALIZE)
    copies = [(start, size) for name, start, size in symbols_of(binary) if ".specialized." in name]
    assert len(copies) == 2

    def highest_count(spans):
        addresses = [at for start, size in spans for at in range(start, start + size)]
        return max(lines_of(convert(binary, names.recording_of(binary, addresses))).values())

    assert highest_count(copies) == highest_count(copies[:1]) + highest_count(copies[1:])


def test_rust_names_that_llvm_would_cut_are_pointed_out(tmp_path):
    name = "_ZN34_$LT$r..Foo$u20$as$u20$r..Work$GT$4work17h667c5093a7daf65bE"
    (tmp_path / "in.txt").write_text(f"{name}:10:1\n 1: 10\nmain:10:1\n 1: 10\n")
    said = perfmill("convert", tmp_path / "in.txt", "-o", tmp_path / "out.prof").stderr
    assert "1 Rust function" in said and "-Csymbol-mangling-version=v0" in said
