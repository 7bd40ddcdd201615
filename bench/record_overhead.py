#!/usr/bin/env python3
"""What `perfmill record` costs the program that it records, at the default rates.

Wall time is the measure, and needs an idle machine. Even there a virtual machine's speed drifts by
tens of percent within seconds. So the runs of a round take turns of a tenth of a second, in a
shuffled order, while the others are suspended. Two runs of each round are of the program alone,
and "alone again" compares them, which shows the noise that is left.
"""

import argparse
import functools
import os
import random
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import harness
import pgo_steps
import record_stacks
from pgo_workloads import WORKLOADS

MOST_OVERHEAD = {"record -g": 3, "record --branches": 5}
MODES = {
    "record -g": ["-g"],
    "record --call-graph fp": ["--call-graph", "fp"],
    "record --branches": ["--branch-source", "look-ahead"],
}
BASE, CONTROL = "alone", "alone again"
PYTHON_LOOP = (
    "import json\nfor i in range(300000): json.loads(json.dumps({'a': [i, str(i), i / 3]}))"
)
# Beside this thread, look-ahead does not stop the main one.
IDLE_THREAD = (
    "import select, threading\nthreading.Thread(target=select.epoll().poll, daemon=True).start()\n"
)


@functools.cache
def busy_threads(count: int) -> harness.Command:
    program = harness.work_folder("record") / "threads"
    source = harness.ROOT / "tests/programs/record/busy.c"
    harness.run([harness.tool("gcc"), "-O2", "-pthread", "-D_GNU_SOURCE", source, "-o", program])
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
    **record_stacks.PROGRAMS,
}


class Run:
    """A command that runs only during its turns, recorder and all."""

    def __init__(self, flags: Sequence[str] | None, command: harness.Command, files: Path) -> None:
        self.report = files.with_suffix(".time")
        timer = 'LC_ALL=C; TIMEFORMAT="%3U %3S"; { time "$@" 2>/dev/null; } 2>"$0"'
        recorder: harness.Command = []
        if flags is not None:
            recorder = [
                harness.perfmill(),
                "record",
                "-N",
                *flags,
                "-o",
                files.with_suffix(".data"),
            ]
        words = pgo_steps.in_scratch([*recorder, "bash", "-c", timer, self.report, *command])
        self.words = [str(word) for word in words]
        self.process: subprocess.Popen[bytes] | None = None
        self.wall_s = 0.0
        self.cpu_s = 0.0

    @property
    def has_ended(self) -> bool:
        return self.process is not None and self.process.returncode is not None

    def take_turn(self, seconds: float) -> None:
        cpu_before, started = harness.children_cpu_s(), time.perf_counter()
        if self.process is None:
            quiet = subprocess.DEVNULL
            self.process = subprocess.Popen(self.words, stdout=quiet, stderr=quiet, process_group=0)
        os.killpg(self.process.pid, signal.SIGCONT)
        with open(os.pidfd_open(self.process.pid), "rb") as ending:
            if not select.select([ending], [], [], seconds)[0]:
                os.killpg(self.process.pid, signal.SIGSTOP)
            elif self.process.wait():
                sys.exit(f"{self.words} exited with {self.process.returncode}")
        self.wall_s += time.perf_counter() - started
        self.cpu_s += harness.children_cpu_s() - cpu_before

    def result(self) -> tuple[float, float]:
        """Wall seconds, and the CPU time of all that is not the command as a share of its own."""
        return self.wall_s, self.cpu_s / sum(map(float, self.report.read_text().split())) - 1

    def abandon(self) -> None:
        if self.process is not None and not self.has_ended:
            os.killpg(self.process.pid, signal.SIGKILL)


def one_round(
    program: Callable[[], harness.Command], modes: Sequence[str], turn_s: float
) -> dict[str, tuple[float, float]]:
    runs = {
        label: Run(MODES.get(label), program(), harness.work_folder("record") / f"run-{index}")
        for index, label in enumerate((BASE, CONTROL, *modes))
    }
    # A fixed order within the round, so that no run has two turns in a row and warmer caches.
    order = random.sample(list(runs.values()), len(runs))
    try:
        while order := [run for run in order if not run.has_ended]:
            for run in order:
                run.take_turn(turn_s)
    finally:
        for run in order:
            run.abandon()
    return {label: run.result() for label, run in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="at least 2")
    parser.add_argument("--turn", type=float, default=0.1, help="in seconds; 100 gives whole runs")
    parser.add_argument("--mode", action="append", choices=MODES, help="default: all")
    parser.add_argument("--program", action="append", choices=PROGRAMS, help="default: all")
    options = parser.parse_args()
    modes = options.mode or list(MODES)
    print(f"Median overhead, on {harness.describe_machine()}\n")
    print("| Program | Mode | Seconds alone | Wall time | Its quartiles | Recorder's CPU |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    worst = dict.fromkeys((CONTROL, *modes), 0.0)
    for name in options.program or PROGRAMS:
        rounds = [one_round(PROGRAMS[name], modes, options.turn) for _ in range(options.rounds)]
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
            worst[mode] = max(worst[mode], 100 * wall)
    verdicts = [
        harness.check(f"{mode} costs at most {most}% ({worst[mode]:.1f}%)", worst[mode] <= most)
        for mode, most in MOST_OVERHEAD.items()
        if mode in modes
    ]
    if not all(verdicts):
        sys.exit(1)


if __name__ == "__main__":
    main()
