#!/usr/bin/env python3
"""Times `perfmill script` and `perfmill report` beside perf, on the inputs of convert.py.

`perf report` takes minutes and several GB on the larger input, so each peer runs once. The exit
status is 1 when a target is missed.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import convert
import harness
from harness import Command, perfmill, run, tool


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
]


def samples_shown(race: Race, recording: Path) -> int:
    if race.name == "report":
        table = run([perfmill(), "report", "-q", "-n", "-g", "none", "-s", "comm", recording])
        return sum(map(int, re.findall(r"^ +\S+% +\S+% +(\d+)", table, re.MULTILINE)))
    return run([perfmill(), "script", "-F", "tid", recording]).count("\n")


def measure(race: Race, folder: Path) -> bool:
    case = next(case for case in convert.CASES if case.name == race.case)
    recording, _ = convert.prepare(case, folder, record_again=False)
    samples = convert.recorded_samples(recording)
    arguments: Command = [*race.arguments, "-i", recording]
    title = " ".join(race.arguments)
    costs = harness.compare({f"perfmill {title}": [perfmill(), *arguments]})
    costs |= harness.compare({f"perf {title}": [tool("perf"), *arguments]}, repeats=1)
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
    print(harness.describe_machine(), run([tool("perf"), "version"]).strip(), sep="; ")
    folder = harness.work_folder("convert")
    results = [measure(race, folder) for race in RACES if race.name in chosen]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
