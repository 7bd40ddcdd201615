#!/usr/bin/env python3
"""Times `perfmill convert` to pprof beside samply and perf, on recordings of real programs.

The first run records gofmt and python3, which takes about a minute, and keeps 1 GB in the work
folder. The inputs of ten times the size take up to 6 GB more while they are measured. The exit
status is 1 when a target is missed.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
import inflate
from harness import Command, Cost, perfmill, run, tool

MEMORY_LIMIT_MB = 256
GROWTH = 10
OURS = "perfmill convert --no-inline"
WITH_INLINES = "perfmill convert"
SAMPLY = "samply import --save-only"


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    record: Callable[[Path], None]
    samples: int
    size: int
    lead_over_samply: float


def perf_record(output: Path, flags: Command, command: Command) -> None:
    fixed = ["record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u"]
    run([tool("perf"), *fixed, *flags, "-o", output, "--", *command], keep_output=False)


def record_gofmt(output: Path) -> None:
    """Formats Go's library, in one process. cmd/ and go/ hold files that are meant to be wrong."""
    source = Path(run([tool("go", conda="go"), "env", "GOROOT"]).strip()) / "src"
    packages = "archive bufio bytes compress crypto database debug encoding fmt html image log math"
    packages += " mime net os reflect regexp runtime sort strconv strings sync syscall text time"
    folders = [source / name for name in packages.split()]
    gofmt: Command = [tool("gofmt", conda="go"), "-l", *folders * 7]
    perf_record(output, ["-g", "-F", 25000], gofmt)


def record_python(output: Path) -> None:
    workload = Path(__file__).with_name("python_workload.py")
    flags: Command = ["--call-graph", "dwarf", "-F", 3000]
    perf_record(output, flags, ["/usr/bin/python3", workload, 21])


CASES = [
    Case("fp", "Frame pointers: gofmt", record_gofmt, 1_000_000, 0, lead_over_samply=5),
    Case("dwarf", "DWARF stacks: python3", record_python, 0, 500_000_000, lead_over_samply=3),
]


def recorded_samples(recording: Path) -> int:
    return int(json.loads(run([perfmill(), "info", "--json", recording]))["samples"])


def converted_samples(recording: Path) -> int:
    folded = harness.folded_samples(recording, "--no-inline")
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())


def prepare(case: Case, folder: Path, record_again: bool) -> tuple[Path, int]:
    """The input, and how often it plays the recording: more than once if that fell short."""
    recording = folder / f"{case.name}.data"
    if record_again or not recording.exists():
        print(f"Recording {recording}", file=sys.stderr)
        unfinished = recording.with_suffix(".part")
        case.record(unfinished)
        unfinished.replace(recording)
    shortfall = case.samples / recorded_samples(recording), case.size / recording.stat().st_size
    passes = math.ceil(max(shortfall))
    if passes == 1:
        return recording, passes
    repeated = folder / f"{case.name}-repeated.data"
    inflate.inflate(recording, repeated, passes)
    return repeated, passes


def convert(recording: Path, *flags: str) -> Command:
    return [perfmill(), "convert", *flags, recording, "-o", recording.with_name("out.pb.gz")]


def against_peers(recording: Path, repeats: int) -> dict[str, Cost]:
    samply: Command = [tool("samply", conda="samply"), "import", "--save-only", recording]
    commands: dict[str, Command] = {
        OURS: convert(recording, "--no-inline"),
        f"{OURS} -j1": convert(recording, "--no-inline", "-j1"),
        WITH_INLINES: convert(recording),
        SAMPLY: [*samply, "-o", recording.with_name("out.json.gz")],
    }
    costs = harness.compare(commands, repeats)
    perf: Command = [tool("perf"), "script", "--no-inline", "-i", recording]
    return costs | {"perf script --no-inline (one run)": harness.measure(perf)}


def check_peers(case: Case, costs: dict[str, Cost]) -> list[bool]:
    lead = costs[SAMPLY].wall_s / costs[OURS].wall_s
    peak = costs[OURS].peak_mb
    return [
        harness.check(
            f"{lead:.1f} times as fast as samply (at least {case.lead_over_samply})",
            lead >= case.lead_over_samply,
        ),
        harness.check(f"{peak:.0f} MB (at most {MEMORY_LIMIT_MB})", peak <= MEMORY_LIMIT_MB),
    ]


def check_growth(recording: Path, samples: int, repeats: int) -> list[bool]:
    large = recording.with_name("large.data")
    try:
        inflate.inflate(recording, large, GROWTH)
        counted = converted_samples(large)
        commands = {
            "as above": convert(recording, "--no-inline"),
            f"played {GROWTH} times": convert(large, "--no-inline"),
        }
        costs = harness.compare(commands, repeats)
    finally:
        large.unlink(missing_ok=True)
    harness.print_costs(f"{OURS}, at {GROWTH} times the size", costs)
    small, grown = costs.values()
    memory, time = grown.peak_mb / small.peak_mb, grown.cpu_s / small.cpu_s
    return [
        harness.check(f"all {GROWTH * samples:,} samples arrive", counted == GROWTH * samples),
        harness.check(f"memory is flat: {memory:.2f} times (at most 1.25)", memory <= 1.25),
        harness.check(f"time is linear: {time:.1f} times (at most 12)", time <= 12),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[case.name for case in CASES])
    parser.add_argument("--repeats", type=int, default=5, help="runs of each command (5)")
    parser.add_argument("--no-growth", action="store_true", help="skip ten times the size")
    parser.add_argument("--record", action="store_true", help="record the inputs again")
    arguments = parser.parse_args()
    folder = harness.work_folder("convert")
    print(harness.describe_machine())

    results = []
    for case in CASES:
        if arguments.only not in (None, case.name):
            continue
        recording, passes = prepare(case, folder, arguments.record)
        samples = recorded_samples(recording)
        counted = converted_samples(recording)  # which also brings every file into memory
        costs = against_peers(recording, arguments.repeats)
        origin = "none repeated" if passes == 1 else f"one recording played {passes} times"
        megabytes = recording.stat().st_size / 1e6
        harness.print_costs(
            f"{case.title}, {samples:,} samples, {megabytes:.0f} MB, {origin}", costs
        )
        results += [harness.check(f"all {samples:,} samples arrive", counted == samples)]
        results += check_peers(case, costs)
        if not arguments.no_growth:
            results += check_growth(recording, samples, arguments.repeats)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
