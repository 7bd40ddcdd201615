"""Reading compiler profiles as text, and asking compilers what they took from them."""

import re
from collections import Counter

from support.tools import CONDA_TOOLS, PROGRAMS, missing, perfmill, run, tool

MACHINE = ("autofdo/machine.c", "autofdo/tally.c")
SHAPES = ("autofdo/shapes.cpp",)
CLANG_FLAGS = ("-O2", "-g", "-fdebug-info-for-profiling")
FLOW_SENSITIVE = ("-mllvm", "-enable-fs-discriminator", "-mllvm", "-improved-fs-discriminator")


def compiler_path(name):
    """A compiler on PATH, or gcc-16 and g++-16 from their own environment."""
    if not name.endswith("-16"):
        return tool(name)
    path = CONDA_TOOLS / "gcc16" / "bin" / name.removesuffix("-16")
    return str(path) if path.exists() else missing(f"{name} is not installed")


def tagged_line(tag):
    """The number of the line whose comment has TAG."""
    for source in (PROGRAMS / "autofdo").iterdir():
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if re.search(rf"(/\*|//) {tag}\b(?!-)", line):
                return number
    raise KeyError(tag)


def parse_lines(text):
    """{(function, site, inlined function, ..., line): count} of LLVM text or a gcov dump."""
    counts, path = Counter(), []
    step = 2 if re.search(r" total:\d+ head:", text) else 1
    for line in text.splitlines():
        depth = (len(line) - len(line.lstrip(" "))) // step
        key, _, rest = line.strip().partition(": ") if depth else ("", "", line)
        del path[depth:]
        if re.match(r"\d+( |$)", rest):
            counts[(*(part for level in path for part in level), key)] += int(rest.split()[0])
        elif not key.startswith("!"):
            name = re.sub(r"(:[^:]*\.(c|cpp|h))?:? total:.*|(:\d+)+$", "", rest)
            path.append((key, name) if depth else (name,))
    return counts


def lines_of(profile):
    return parse_lines(perfmill("dump", profile).stdout)


def counts_in(lines, function):
    """The counts of the lines that are FUNCTION's own, inlined or not."""
    return {count for key, count in lines.items() if key[-2] == function}


def overlap(first, second):
    totals = sum(first.values()), sum(second.values())
    return sum(min(count / totals[0], second[key] / totals[1]) for key, count in first.items())


def llvm_text(profile, version=19):
    merger = tool(f"llvm-profdata-{version}")
    return run(merger, "merge", "--sample", "--text", profile, "-o", "-").stdout


def clang_applied(compiler, profile, source, *flags):
    """{line: the counts that Clang applied to it}"""
    options = (*CLANG_FLAGS, *flags, "-Rpass-analysis=sample-profile", "-fno-caret-diagnostics")
    use = f"-fprofile-sample-use={profile}"
    remarks = run(tool(compiler), *options, use, "-c", PROGRAMS / source, "-o", "/dev/null").stderr
    assert "warning" not in remarks
    applied = {}
    for line, count in re.findall(r":(\d+):\d+: remark: Applied (\d+) samples", remarks):
        applied.setdefault(int(line), set()).add(int(count))
    return applied


def gcc_applied(compiler, profile, source, folder):
    """The counts that GCC gave to basic blocks."""
    dump = folder / "afdo.dump"
    options = ("-O2", "-g", f"-fauto-profile={profile}", f"-fdump-ipa-afdo-details-blocks={dump}")
    result = run(compiler_path(compiler), *options, "-c", PROGRAMS / source, "-o", folder / "a.o")
    assert not result.stderr
    pattern = r"Annotated bb \d+ with count (\d+)"
    if not compiler.endswith("-16"):
        pattern = r"basic block .* count (\d+) \(auto FDO"
    return {int(count) for count in re.findall(pattern, dump.read_text())}


def text_variants(text):
    """TEXT as editors and other systems save it."""
    return [
        text.replace("\n", "\r\n").encode(),
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        text.rstrip("\n").encode(),
        ("\n" + text.replace("\n", " \n\n")).encode(),
    ]
