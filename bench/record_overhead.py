#!/usr/bin/env python3
"""What `perfmill record` costs the program that it records, at the default rates.

Wall time is the measure, and needs an idle machine. Even there a virtual machine's speed drifts by
tens of percent within seconds. So the runs of a round take turns of a tenth of a second, in a
shuffled order, while the others are suspended. Two runs of each round are of the program alone,
and "alone again" compares them, which shows the noise that is left.

For computed branches there is a second measure, which drift does not disturb: the CPU time that
the agent spends in its handler, plus all of the recorder's. It leaves out the delivery of signals,
and what the program loses from its caches.
"""

import argparse
import functools
import os
import random
import re
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
import pgo_steps
import record_stacks
from pgo_workloads import WORKLOADS

MOST_OVERHEAD = {"record -g": 3, "record --branches": 1.5}
LEAST_BURSTS_PER_CPU_S = 80
MODES = {
    "record -g": ["-g"],
    "record --call-graph fp": ["--call-graph", "fp"],
    "record --branches": ["--branch-source", "look-ahead", "-v"],
}
BASE, CONTROL = "alone", "alone again"
PYTHON_LOOP = (
    "import json\nfor i in range(300000): json.loads(json.dumps({'a': [i, str(i), i / 3]}))"
)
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
    return [pgo_steps.plain_build(workload), *lengthen(workload.timing)]


# Each does a fixed amount of work, which takes a little over a second.
PROGRAMS: dict[str, Callable[[], harness.Command]] = {
    "1-thread": lambda: busy_threads(1),
    "8-threads": lambda: busy_threads(8),
    "python": lambda: [sys.executable, "-c", PYTHON_LOOP],
    "python-2-threads": lambda: [sys.executable, "-c", IDLE_THREAD + PYTHON_LOOP],
    "sqlite": lambda: real_program("sqlite", lambda words: [*words[:-1], "48"]),
    "lua": lambda: real_program("lua", lambda words: [*words[:-1], "6"]),
    "tcc": lambda: real_program("tcc", lambda words: [*words, *words[-1:] * 8]),
    **record_stacks.PROGRAMS,
}


@dataclass(frozen=True)
class Result:
    wall_s: float
    bursts_per_cpu_s: float
    # As shares of the command's CPU time.
    in_handler: float
    outside: float


class Run:
    """A command that runs only during its turns, recorder and all."""

    def __init__(
        self,
        prefix: harness.Command,
        flags: Sequence[str] | None,
        command: harness.Command,
        files: Path,
    ) -> None:
        self.notes = files.with_suffix(".notes")
        files.with_suffix(".data").unlink(missing_ok=True)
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
        words = pgo_steps.in_scratch(
            [*prefix, *recorder, "bash", "-c", timer, self.report, *command]
        )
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
            with self.notes.open("w") as notes:
                self.process = subprocess.Popen(
                    self.words, stdout=subprocess.DEVNULL, stderr=notes, process_group=0
                )
        os.killpg(self.process.pid, signal.SIGCONT)
        with open(os.pidfd_open(self.process.pid), "rb") as ending:
            if not select.select([ending], [], [], seconds)[0]:
                os.killpg(self.process.pid, signal.SIGSTOP)
            elif self.process.wait():
                sys.exit(f"{self.words} exited with {self.process.returncode}")
        self.wall_s += time.perf_counter() - started
        self.cpu_s += harness.children_cpu_s() - cpu_before

    def noted(self, pattern: str) -> int:
        found = re.search(pattern, self.notes.read_text())
        return int(found[1]) if found else 0

    def result(self) -> Result:
        cpu_s = sum(map(float, self.report.read_text().split()))
        rate = self.noted(r"branches in (\d+) bursts") / cpu_s
        in_handler = rate * self.noted(r"a burst took (\d+) microseconds") / 1e6
        return Result(self.wall_s, rate, in_handler, self.cpu_s / cpu_s - 1)

    def abandon(self) -> None:
        if self.process is not None and not self.has_ended:
            os.killpg(self.process.pid, signal.SIGKILL)


def one_round(
    prefix: harness.Command,
    program: Callable[[], harness.Command],
    modes: Sequence[str],
    turn_s: float,
) -> dict[str, Result]:
    runs = {
        label: Run(
            prefix, MODES.get(label), program(), harness.work_folder("record") / f"run-{index}"
        )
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


def print_row(name: str, mode: str, rounds: Sequence[dict[str, Result]]) -> tuple[float, float]:
    """Returns the overhead in percent, and the bursts for each CPU second."""
    alone = (BASE,) if mode == CONTROL else (BASE, CONTROL)
    growths = [
        one[mode].wall_s / statistics.mean(one[label].wall_s for label in alone) - 1
        for one in rounds
    ]
    low, wall, high = statistics.quantiles(growths)
    seconds = statistics.median(one[BASE].wall_s for one in rounds)
    outside = statistics.median(one[mode].outside - one[BASE].outside for one in rounds)
    in_handler = statistics.median(one[mode].in_handler for one in rounds)
    rate = statistics.median(one[mode].bursts_per_cpu_s for one in rounds)
    cells = f"{seconds:.1f} | {wall:+.1%} | {low:+.1%} to {high:+.1%} | {outside:.1%}"
    print(f"| {name} | {mode} | {cells} | {in_handler:.1%} | {rate:.0f} |", flush=True)
    return 100 * wall, rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="at least 2")
    parser.add_argument("--turn", type=float, default=0.1, help="in seconds; 100 gives whole runs")
    parser.add_argument("--mode", action="append", choices=MODES, help="default: all")
    parser.add_argument("--program", action="append", choices=PROGRAMS, help="default: all")
    parser.add_argument("--confined", action="store_true", help="deny perf_event_open and ptrace")
    options = parser.parse_args()
    modes = options.mode or list(MODES)
    prefix = harness.confine() if options.confined else []
    print(f"Median overhead for user {os.geteuid()}, on {harness.describe_machine()}\n")
    print("| Program | Mode | Seconds alone | Wall time | Its quartiles | Recorder's CPU ", end="")
    print("| Handler's CPU | Bursts per CPU second |\n| --- | --- |" + " ---: |" * 6)
    rows: dict[str, list[tuple[float, float]]] = {mode: [] for mode in (CONTROL, *modes)}
    for name in options.program or PROGRAMS:
        rounds = [
            one_round(prefix, PROGRAMS[name], modes, options.turn) for _ in range(options.rounds)
        ]
        for mode, figures in rows.items():
            figures.append(print_row(name, mode, rounds))
    worst = {mode: max(overhead for overhead, _ in figures) for mode, figures in rows.items()}
    verdicts = [
        harness.check(f"{mode} costs at most {most}% ({worst[mode]:.1f}%)", worst[mode] <= most)
        for mode, most in MOST_OVERHEAD.items()
        if mode in modes
    ]
    if "record --branches" in modes:
        least = min(rate for _, rate in rows["record --branches"])
        claim = f"at least {LEAST_BURSTS_PER_CPU_S} bursts for each CPU second ({least:.0f})"
        verdicts.append(harness.check(claim, least >= LEAST_BURSTS_PER_CPU_S))
    if not all(verdicts):
        sys.exit(1)


if __name__ == "__main__":
    main()
