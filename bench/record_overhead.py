#!/usr/bin/env python3
"""What `perfmill record` costs the program that it records, at the default rates.

Wall time is the measure, and needs a quiet machine. Each round runs the program alone twice and
once in each mode, in a shuffled order. "Alone again" compares those two, and so shows the noise.
The recorder's own CPU time is shown too, which other load hardly changes.
"""

import argparse
import os
import random
import statistics
import sys
from collections.abc import Callable, Sequence

import harness
import pgo_steps
from pgo_workloads import WORKLOADS

MOST_OVERHEAD = 5
MODES = {"record -g": ["-g"], "record --branches": ["--branch-source", "look-ahead"]}
BASE, CONTROL = "alone", "alone again"
PYTHON_LOOP = (
    "import json\nfor i in range(300000): json.loads(json.dumps({'a': [i, str(i), i / 3]}))"
)
# Beside this thread, look-ahead does not stop the main one.
IDLE_THREAD = (
    "import select, threading\nthreading.Thread(target=select.epoll().poll, daemon=True).start()\n"
)


def busy_threads(count: int) -> harness.Command:
    program = harness.work_folder("record") / "threads"
    source = harness.ROOT / "tests/programs/record/busy.c"
    harness.run([harness.tool("gcc"), "-O2", "-pthread", source, "-o", program])
    return [program, "work", 1100 * min(count, len(os.sched_getaffinity(0))) // count, count]


def real_program(name: str, lengthen: Callable[[list[str]], Sequence[str]]) -> harness.Command:
    workload = WORKLOADS[name]()
    return [pgo_steps.plain_build(workload, pgo_steps.CLANG), *lengthen(workload.timing)]


# Each does a fixed amount of work, which takes a little over a second.
PROGRAMS: dict[str, Callable[[], harness.Command]] = {
    "1-thread": lambda: busy_threads(1),
    "8-threads": lambda: busy_threads(8),
    "python": lambda: [sys.executable, "-c", PYTHON_LOOP],
    "python-2-threads": lambda: [sys.executable, "-c", IDLE_THREAD + PYTHON_LOOP],
    "sqlite": lambda: real_program("sqlite", lambda words: [*words[:-1], "48"]),
    "lua": lambda: real_program("lua", lambda words: [*words[:-1], "6"]),
    "tcc": lambda: real_program("tcc", lambda words: [*words, *words[-1:] * 3]),
}


def measure(prefix: harness.Command, command: harness.Command) -> tuple[float, float]:
    """Wall seconds, and the CPU time of all that is not COMMAND as a share of COMMAND's."""
    report = harness.work_folder("record") / "time"
    timer = 'LC_ALL=C; TIMEFORMAT="%3U %3S"; { time "$@" 2>/dev/null; } 2>"$0"'
    cost = harness.measure(pgo_steps.in_scratch([*prefix, "bash", "-c", timer, report, *command]))
    return cost.wall_s, cost.cpu_s / sum(map(float, report.read_text().split())) - 1


def run_rounds(
    command: harness.Command, modes: Sequence[str], count: int
) -> list[dict[str, tuple[float, float]]]:
    output = harness.work_folder("record") / "perf.data"
    prefixes: dict[str, harness.Command] = {BASE: [], CONTROL: []}
    for mode in modes:
        prefixes[mode] = [harness.perfmill(), "record", *MODES[mode], "-o", output]
    orders = (random.sample(list(prefixes), len(prefixes)) for _ in range(count))
    return [{label: measure(prefixes[label], command) for label in order} for order in orders]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="at least 2")
    parser.add_argument("--mode", action="append", choices=MODES, help="default: both")
    parser.add_argument("--program", action="append", choices=PROGRAMS, help="default: all")
    options = parser.parse_args()
    modes = options.mode or list(MODES)
    print(f"Median overhead, on {harness.describe_machine()}\n")
    print("| Program | Mode | Seconds alone | Wall time | Its quartiles | Recorder's CPU |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    worst = 0.0
    for name in options.program or PROGRAMS:
        rounds = run_rounds(PROGRAMS[name](), modes, options.rounds)
        seconds = statistics.median(one[BASE][0] for one in rounds)
        for mode in (CONTROL, *modes):
            alone = (BASE,) if mode == CONTROL else (BASE, CONTROL)
            growths = [
                one[mode][0] / statistics.mean(one[label][0] for label in alone) - 1
                for one in rounds
            ]
            low, wall, high = statistics.quantiles(growths)
            cpu = statistics.median(one[mode][1] - one[BASE][1] for one in rounds)
            cells = f"{seconds:.1f} | {wall:+.1%} | {low:+.1%} to {high:+.1%} | {cpu:.1%}"
            print(f"| {name} | {mode} | {cells} |", flush=True)
            worst = worst if mode == CONTROL else max(worst, 100 * wall)
    if not harness.check(
        f"overhead at most {MOST_OVERHEAD}% ({worst:.1f}%)", worst <= MOST_OVERHEAD
    ):
        sys.exit(1)


if __name__ == "__main__":
    main()
