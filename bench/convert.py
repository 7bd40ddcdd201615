#!/usr/bin/env python3
"""Times `perfmill convert` to pprof beside samply, on recordings of real programs.

The first run makes the recordings, which takes a few minutes, and keeps 2 GB in the work folder.
The inputs of ten times the size take up to 6 GB more while they are measured. The exit status is 1
when a target is missed.
"""

import argparse
import sys
from pathlib import Path

import harness
import inflate
from harness import Command, Cost, perfmill, tool
from recordings import CASES, Case, converted_samples, prepare, recorded_samples

MEMORY_LIMIT_MB = 256
GROWTH = 10
LEAD_WITH_CHAINS, LEAD_WITH_DWARF = 30, 7
OURS = "perfmill convert --no-inline"
WITH_INLINES = "perfmill convert"
SAMPLY = "samply import --save-only"


def convert(recording: Path, *flags: str) -> Command:
    if recording.name.startswith("system"):
        flags = (*flags, f"--kallsyms={recording.with_name('kallsyms')}")
    return [perfmill(), "convert", *flags, recording, "-o", recording.with_name("out.pb.gz")]


def against_peers(recording: Path, repeats: int) -> dict[str, Cost]:
    samply: Command = [tool("samply", conda="samply"), "import", "--save-only", recording]
    commands: dict[str, Command] = {
        OURS: convert(recording, "--no-inline"),
        f"{OURS} -j1": convert(recording, "--no-inline", "-j1"),
        WITH_INLINES: convert(recording),
        SAMPLY: [*samply, "-o", recording.with_name("out.json.gz")],
    }
    if recording.stem == "zstd":
        del commands[SAMPLY]  # it finds no samples there
    return harness.compare(commands, repeats)


def check_peers(case: Case, costs: dict[str, Cost]) -> list[bool]:
    lead = costs[SAMPLY].wall_s / costs[OURS].wall_s
    peak = costs[OURS].peak_mb
    wanted = LEAD_WITH_DWARF if case.has_dwarf_stacks else LEAD_WITH_CHAINS
    return [
        harness.check(f"{lead:.1f} times as fast as samply (at least {wanted})", lead >= wanted),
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
    parser.add_argument("--only", choices=list(CASES), action="append")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each command (5)")
    parser.add_argument("--no-growth", action="store_true", help="skip ten times the size")
    parser.add_argument("--record", action="store_true", help="record the inputs again")
    arguments = parser.parse_args()
    print(harness.describe_machine())

    results = []
    for name in arguments.only or CASES:
        case = CASES[name]
        recording, passes = prepare(name, arguments.record)
        samples = recorded_samples(recording)
        counted = converted_samples(recording)  # which also brings every file into memory
        costs = against_peers(recording, arguments.repeats)
        origin = "none repeated" if passes == 1 else f"one recording played {passes} times"
        megabytes = recording.stat().st_size / 1e6
        harness.print_costs(
            f"{case.title}, {samples:,} samples, {megabytes:.0f} MB, {origin}", costs
        )
        results += [harness.check(f"all {samples:,} samples arrive", counted == samples)]
        results += check_peers(case, costs) if SAMPLY in costs else []
        if not arguments.no_growth and name in ("fp", "dwarf"):
            results += check_growth(recording, samples, arguments.repeats)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
