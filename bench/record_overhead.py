#!/usr/bin/env python3
"""What `perfmill record` costs the program that it records, at the default rates.

Wall time is the measure, and needs a quiet machine. The recorder's own CPU time is shown beside it:
that includes all the time for which it holds a thread, and other load hardly changes it.
"""

import argparse
import os
import statistics
import sys

import harness
import pgo_steps
from pgo_workloads import WORKLOADS

MOST_OVERHEAD = 5
MODES = {"record -g": ["-g"], "record --branches": ["--branch-source", "look-ahead"]}
PYTHON_LOOP = (
    "import json\nfor i in range(250000): json.loads(json.dumps({'a': [i, str(i), i / 3]}))"
)


def programs() -> dict[str, harness.Command]:
    threads = harness.work_folder("record") / "threads"
    source = harness.ROOT / "tests/programs/record/busy.c"
    harness.run([harness.tool("gcc"), "-O2", "-pthread", source, "-o", threads])
    # Each thread spins for a given CPU time, so together they take about a second and a half.
    thread_ms = 1500 * min(8, len(os.sched_getaffinity(0))) // 8
    commands: dict[str, harness.Command] = {
        "1 busy thread": [threads, "threads", 1500, 1],
        "8 busy threads": [threads, "threads", thread_ms, 8],
        "Python": [sys.executable, "-c", PYTHON_LOOP],
    }
    for name, make in WORKLOADS.items():
        workload = make()
        commands[name] = [pgo_steps.plain_build(workload, pgo_steps.CLANG), *workload.timing]
    return commands


def measure(prefix: harness.Command, command: harness.Command) -> tuple[float, float]:
    """Wall seconds, and the CPU time of all that is not COMMAND as a share of COMMAND's."""
    report = harness.work_folder("record") / "time"
    timer = 'LC_ALL=C; TIMEFORMAT="%3U %3S"; { time "$@" 2>/dev/null; } 2>"$0"'
    cost = harness.measure(pgo_steps.in_scratch([*prefix, "bash", "-c", timer, report, *command]))
    return cost.wall_s, cost.cpu_s / sum(map(float, report.read_text().split())) - 1


def one_round(command: harness.Command, flags: list[str]) -> tuple[float, float, float]:
    """Seconds alone, then the growth of wall time and the recorder's share of CPU time."""
    output = harness.work_folder("record") / "perf.data"
    alone_s, wrappers = measure([], command)
    recorded_s, others = measure([harness.perfmill(), "record", *flags, "-o", output], command)
    return alone_s, recorded_s / alone_s - 1, others - wrappers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--mode", action="append", choices=MODES, help="default: both")
    options = parser.parse_args()
    print(f"Median overhead, on {harness.describe_machine()}\n")
    print("| Program | Mode | Seconds alone | Wall time | Recorder's CPU |")
    print("| --- | --- | ---: | ---: | ---: |")
    worst = 0.0
    for name, command in programs().items():
        for mode in options.mode or MODES:
            rounds = [one_round(command, MODES[mode]) for _ in range(options.rounds)]
            seconds, wall, cpu = (statistics.median(one[i] for one in rounds) for i in range(3))
            print(f"| {name} | {mode} | {seconds:.1f} | {wall:+.1%} | {cpu:.1%} |", flush=True)
            worst = max(worst, 100 * wall)
    if not harness.check(
        f"overhead at most {MOST_OVERHEAD}% ({worst:.1f}%)", worst <= MOST_OVERHEAD
    ):
        sys.exit(1)


if __name__ == "__main__":
    main()
