#!/usr/bin/env python3
"""Hardware traces to an LLVM profile, against perf and llvm-profgen of Debian unstable.

The traces are encoded from a run of tcc under qemu-user, which is repeated on two CPUs.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
import pgo_workloads
from harness import Command, newest, perfmill, run, tool

WORK = harness.work_folder("traces")
LEAD, MEMORY_MB, GROWTH = 10, 256, 10


def inject_and_profgen(trace: Path, binary: Path) -> Command:
    """The recipe of perf's manual, which keeps 64 branches of each 100 microseconds."""
    script = '"$1" inject -i "$3" -o "$5.data" --itrace=i100usle --strip'
    script += ' && "$2" --perfdata "$5.data" --binary "$4" -o "$5.prof"'
    peers = [newest("perf"), newest("llvm-profgen")]
    return ["sh", "-c", script, "sh", *peers, trace, binary, WORK / "theirs"]


def perf_script(trace: Path, _: Path) -> Command:
    return [newest("perf"), "script", "-i", trace]


@dataclass(frozen=True)
class Case:
    target: str
    size: int
    peer_name: str
    peer: Callable[[Path, Path], Command]


CASES = {
    "pt": Case("x86_64", 500_000_000, "perf inject and llvm-profgen", inject_and_profgen),
    "spe": Case("aarch64", 2_000_000_000, "perf script", perf_script),
}


def make(kind: str, size: int) -> tuple[Path, Path]:
    """A recording with so many bytes of trace, and its program."""
    tcc, binary, trace = pgo_workloads.tcc(), WORK / f"tcc-{kind}", WORK / f"{kind}-{size}.data"
    if not binary.exists():
        clang = [tool("clang-19"), f"--target={CASES[kind].target}-linux-gnu", "-fuse-ld=lld"]
        flags = ["-O2", "-g", "-fdebug-info-for-profiling", "-static", "-w", "-DTCC_TARGET_X86_64"]
        run([*clang, *flags, *tcc.sources, *tcc.flags, "-o", binary])
    if not trace.exists():
        source = pgo_workloads.unpack("lua5.4") / "src/lzio.c"
        compile_one: Command = [*tcc.timing[: tcc.timing.index("-c") + 1], source, "-o", WORK / "o"]
        driver: Command = [sys.executable, harness.ROOT / "tests/drivers/repeat_trace.py"]
        run([*driver, kind, size, WORK / "unfinished", binary, *compile_one])
        (WORK / "unfinished").rename(trace)
    return trace, binary


def convert(trace: Path, binary: Path) -> Command:
    return [perfmill(), "convert", trace, "--binary", binary, "-o", WORK / "ours.prof", "--strict"]


def measure(kind: str, repeats: int, has_growth: bool) -> list[bool]:
    case = CASES[kind]
    trace, binary = make(kind, case.size)
    commands: dict[str, Command] = {
        "perfmill": convert(trace, binary),
        "perfmill -j 1": [*convert(trace, binary), "-j", 1],
    }
    costs = harness.compare(commands, repeats)
    ours, theirs = costs["perfmill"], harness.measure(case.peer(trace, binary))
    costs[f"{case.peer_name} (one run)"] = theirs
    if has_growth:
        large = make(kind, GROWTH * case.size)[0]
        grown = harness.measure(convert(large, binary))
        costs[f"perfmill, {GROWTH} times the size"] = grown
        large.unlink()
    harness.print_costs(f"{kind}: {case.size / 1e9:g} GB of trace to an LLVM profile", costs)
    return [
        harness.check(f"{LEAD}x {case.peer_name}", theirs.wall_s >= LEAD * ours.wall_s),
        harness.check(f"within {MEMORY_MB} MB", ours.peak_mb <= MEMORY_MB),
        not has_growth or harness.check("memory is flat", grown.peak_mb <= 1.25 * ours.peak_mb),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-growth", action="store_true", help="skip ten times the size")
    arguments = parser.parse_args()
    print(harness.describe_machine())
    kinds = [arguments.only] if arguments.only else CASES
    results = [all(measure(kind, arguments.repeats, not arguments.no_growth)) for kind in kinds]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
