#!/usr/bin/env python3
"""Branch stacks to an LLVM profile: against llvm-profgen, and streamed through a pipe.

Both inputs are real recordings of `perfmill record --branches`, with stacks as deep as those of
hardware, played again and again.
"""

import argparse
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import harness
import inflate
from harness import Command, perfmill, run, tool

WORK = harness.work_folder("autofdo")
PYTHON = Path("/usr/bin/python3.11")
LOOP = "int once(void);\nint main(void) { for (int i = 0; i < 400000; i++) once(); }\n"
MEMORY_MB = 128
PIPE_ATTR = 64


def small_program() -> tuple[Path, Command]:
    binary = WORK / "small"
    if not binary.exists():
        sources = harness.ROOT / "tests/programs/autofdo"
        clang: Command = [tool("clang-19"), "-O2", "-g", "-fdebug-info-for-profiling"]
        (WORK / "loop.c").write_text(LOOP)
        run([*clang, "-Dmain=once", "-c", sources / "machine.c", "-o", WORK / "machine.o"])
        run([*clang, WORK / "machine.o", sources / "tally.c", WORK / "loop.c", "-o", binary])
    return binary, [binary]


def python() -> tuple[Path, Command]:
    """Debian's python3.11 joined with its debug file, which llvm-profgen would not look for."""
    binary = WORK / PYTHON.name
    if not binary.exists():
        run([tool("eu-unstrip"), PYTHON, harness.debug_file(PYTHON), "-o", binary])
    return binary, [PYTHON, harness.ROOT / "bench/python_workload.py", 8]


PROGRAMS: dict[str, tuple[Callable[[], tuple[Path, Command]], int]] = {
    "small": (small_program, 90),
    "python": (python, 90),
}


def recorded(name: str) -> tuple[Path, Path]:
    binary, command = PROGRAMS[name][0]()
    seed = WORK / f"{name}.data"
    if not seed.exists():
        flags = ["--branches", "--branch-source", "look-ahead", "--burst", "32", "-F", "4999"]
        run([perfmill(), "record", *flags, "-o", seed, "--", *command], keep_output=False)
    return binary, seed


def convert(source: Path | str, binary: Path, output: Path) -> Command:
    return [perfmill(), "convert", source, "--binary", binary, "-o", output]


def against_profgen(name: str, size: int, repeats: int) -> bool:
    binary, seed = recorded(name)
    large, ours, theirs = (WORK / f"{name}-{end}" for end in ("large.data", "a.prof", "b.prof"))
    inflate.inflate_to_size(seed, large, size)
    profgen = harness.newest("llvm-profgen")
    commands: dict[str, Command] = {
        "perfmill": convert(large, binary, ours),
        "perfmill -j 1": [*convert(large, binary, ours), "-j", 1],
        "llvm-profgen 22": [profgen, "--perfdata", large, "--binary", binary, "-o", theirs],
    }
    try:
        costs = harness.compare(commands, repeats)
    finally:
        large.unlink()
    harness.print_costs(f"{name}: {size / 1e9:g} GB of branch stacks", costs)
    similarity = run([perfmill(), "diff", ours, theirs]).splitlines()[0]
    print(f"\n{similarity}")
    target = PROGRAMS[name][1]
    ratio = costs["llvm-profgen 22"].wall_s / costs["perfmill"].wall_s
    return all(
        [
            harness.check(f"{target}x llvm-profgen", ratio >= target),
            harness.check(f"within {MEMORY_MB} MB", costs["perfmill"].peak_mb <= MEMORY_MB),
            harness.check("99.5% similar", float(similarity.split()[1].rstrip("%")) >= 99.5),
        ]
    )


def pipe_head(recording: inflate.Recording) -> bytes:
    """The header of a pipe, with the events of a file."""
    attr_size, attrs_at, attrs_size = inflate.HEADER.unpack_from(recording.head)[:3]
    head = b"PERFILE2" + inflate.WORD.pack(16)
    for at in range(attrs_at, attrs_at + attrs_size, attr_size):
        ids_place = at + attr_size - inflate.SECTION.size
        ids_at, ids_size = inflate.SECTION.unpack_from(recording.head, ids_place)
        body = recording.head[at:ids_place] + recording.head[ids_at : ids_at + ids_size]
        head += struct.pack("<IHH", PIPE_ATTR, 0, 8 + len(body)) + body
    return head


def through_pipe(name: str, size: int) -> bool:
    """Streams SIZE bytes that are never stored, and expects every count to scale exactly."""
    binary, seed = recorded(name)
    recording = inflate.Recording(seed)
    passes = size // len(recording.later_pass)
    streamed, expected, report = (WORK / end for end in ("a.prof", "b.prof", "memory.txt"))
    timed = [tool("time"), "-f", "%M", "-o", report, *convert("-", binary, streamed), "-q"]
    later = bytearray(recording.later_pass)
    words = memoryview(later).cast("Q")
    places = [at // inflate.WORD.size for at in recording.time_places]
    span = max(words[at] for at in places) - min(words[at] for at in places) + 1
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in timed], stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(pipe_head(recording) + recording.first_pass)
        for _ in range(1, passes):
            for at in places:
                words[at] += span
            process.stdin.write(later)
    if process.returncode:
        sys.exit("the conversion failed")
    peak_mb = int(report.read_text()) * 1024 / 1e6
    elapsed_s = time.perf_counter() - started
    print(f"\n{name}: {size / 1e9:g} GB through a pipe in {elapsed_s:.0f} s, {peak_mb:.0f} MB")
    run(convert(f"--weighted-input={passes},{seed}", binary, expected))
    is_exact = streamed.read_bytes() == expected.read_bytes()
    return all(
        [
            harness.check(f"every count is {passes} times that of one pass", is_exact),
            harness.check(f"within {MEMORY_MB} MB", peak_mb <= MEMORY_MB),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="small, python or pipe (default: all)")
    parser.add_argument("--file-gb", type=float, default=2)
    parser.add_argument("--pipe-gb", type=float, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    parts = arguments.parts or [*PROGRAMS, "pipe"]
    if set(parts) - {*PROGRAMS, "pipe"}:
        parser.error("the parts are small, python and pipe")
    print(harness.describe_machine())
    results = [
        through_pipe("python", int(arguments.pipe_gb * 1e9))
        if part == "pipe"
        else against_profgen(part, int(arguments.file_gb * 1e9), arguments.repeats)
        for part in parts
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
