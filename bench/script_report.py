#!/usr/bin/env python3
"""Times `perfmill script` and `perfmill report` beside perf 7.2, on recordings of real programs.

`perf report` and `perf script --inline` take minutes, so those races run once. The exit
status is 1 when a target is missed.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import harness
import recordings
from harness import Command, newest, perfmill, run


@dataclass(frozen=True)
class Race:
    name: str
    case: str
    arguments: tuple[str, ...]
    lead: float


RACES = [
    Race("script", "fp", ("script", "--no-inline"), lead=10),
    Race("report", "fp", ("report", "--stdio", "--no-inline"), lead=20),
    Race("inline", "dwarf", ("script", "--inline"), lead=10),
    Race("dwarf", "dwarf", ("script", "--no-inline"), lead=12),
    Race("shared", "shared", ("script", "--no-inline"), lead=12),
    Race("zstd", "zstd", ("script", "--no-inline"), lead=12),
]


def samples_shown(race: Race, recording: Path) -> int:
    if race.name == "report":
        table = run([perfmill(), "report", "-q", "-n", "-g", "none", "-s", "comm", recording])
        return sum(map(int, re.findall(r"^ +\S+% +\S+% +(\d+)", table, re.MULTILINE)))
    return run([perfmill(), "script", "-F", "tid", recording]).count("\n")


def measure(race: Race) -> bool:
    case, recording = recordings.CASES[race.case], recordings.prepare(race.case)[0]
    samples = recordings.recorded_samples(recording)
    arguments: Command = [*race.arguments, "-i", recording]
    title = " ".join(race.arguments)
    commands: dict[str, Command] = {
        f"perfmill {title}": [perfmill(), *arguments],
        f"perf {title}": [newest("perf"), *arguments],
    }
    costs = harness.compare(commands, 1 if race.name in ("report", "inline") else 3)
    size_mb = recording.stat().st_size / 1e6
    harness.print_costs(f"{case.title}, {samples:,} samples, {size_mb:.0f} MB", costs)
    ours, theirs = costs.values()
    is_whole = harness.check("every sample is shown", samples_shown(race, recording) == samples)
    is_fast = theirs.wall_s >= race.lead * ours.wall_s
    return harness.check(f"at least {race.lead:g} times as fast as perf", is_fast) and is_whole


def main() -> int:
    names = [race.name for race in RACES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, action="append", help="run just this comparison")
    chosen = parser.parse_args().only or names
    print(harness.describe_machine(), run([newest("perf"), "version"]).strip(), sep="; ")
    results = [measure(race) for race in RACES if race.name in chosen]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
