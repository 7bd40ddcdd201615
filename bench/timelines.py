#!/usr/bin/python3
"""Measures `record --wall`, `--to firefox`, the gate of `diff`, and a page of a million samples.

    bench/timelines.py [wall] [firefox] [gate] [paired-gate] [page]    all of them by default

It needs an idle machine, root for the stacks of waits, and the tests' Python for their browsers.
"""

import contextlib
import functools
import gzip
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import recordings
from harness import Command, check, perfmill, run, tool

from fleet import test_support, time_of

WORK = harness.work_folder("timelines")
MOST_SLOWDOWN = 10
TURNS = 40
LOADS: dict[str, Command] = {
    "50 clients": ["-c", 50, "-n", 20_000],
    "50 clients, pipelined": ["-c", 50, "-P", 16, "-n", 200_000],
    "1 client": ["-c", 1, "-n", 5000],
}
PAIRS = 100
PYTHON_LOOP = "import json, sys\nfor i in range(int(sys.argv[1])): json.loads(json.dumps([i, i/3]))"


@contextlib.contextmanager
def redis_server(*recorder: str | Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command = [*recorder, tool("redis-server"), *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=WORK):
        ping = [tool("redis-cli"), "-p", str(port), "ping"]
        while subprocess.run(ping, capture_output=True).returncode:
            time.sleep(0.05)
        try:
            yield port
        finally:
            run([tool("redis-cli"), "-p", port, "shutdown", "nosave"])


def seconds_for(port: int, load: Command) -> float:
    return time_of(lambda: run([tool("redis-benchmark"), "-p", port, "-q", "-t", "set", *load]))


def measure_wall() -> list[bool]:
    """Two servers, one of them recorded, take the same load in turns."""
    results = []
    for name, load in LOADS.items():
        recorder = (perfmill(), "record", "-q", "--wall", "-o", "redis.data")
        with redis_server() as plain, redis_server(*recorder) as recorded:
            ratios = [seconds_for(recorded, load) / seconds_for(plain, load) for _ in range(TURNS)]
        slowdown = 100 * (statistics.median(ratios) - 1)
        claim = f"--wall slows redis-server by {slowdown:.1f}% with {name}"
        results.append(check(f"{claim} (at most {MOST_SLOWDOWN})", slowdown <= MOST_SLOWDOWN))
    return results


@functools.cache
def million_samples() -> Path:
    return recordings.prepare("fp")[0]


def measure_firefox() -> list[bool]:
    recording, output = million_samples(), WORK / "ours.json.gz"
    samply: Command = [tool("samply", conda="samply"), "import", "--save-only", recording]
    commands: dict[str, Command] = {
        "perfmill convert": [perfmill(), "convert", recording, "-o", output],
        "samply import --save-only": [*samply, "-o", WORK / "theirs.json.gz"],
    }
    costs = harness.compare(commands, repeats=5)
    samples = recordings.recorded_samples(recording)
    harness.print_costs(f"{samples:,} samples to a Firefox profile", costs)
    ours, theirs = costs.values()
    threads = json.loads(gzip.decompress(output.read_bytes()))["threads"]
    lead, memory = theirs.wall_s / ours.wall_s, ours.peak_mb / theirs.peak_mb
    return [
        check("all samples arrive", sum(one["samples"]["length"] for one in threads) == samples),
        check(f"{lead:.1f} times as fast as samply (at least 8)", lead >= 8),
        check(f"{memory:.2f} of its memory (under half)", memory < 0.5),
    ]


def gate_fails(command: Command, work: int, is_together: bool) -> list[bool]:
    """Records a run, and compares with it a rerun and a run of a fifth more work."""
    recordings = [WORK / f"run-{index}.data" for index in range(3)]
    pinned: Command = [tool("taskset"), "-c", min(os.sched_getaffinity(0))] if is_together else []
    with ThreadPoolExecutor(len(recordings) if is_together else 1) as pool:
        commands: list[Command] = [
            [perfmill(), "record", "-g", "-o", recording, "--", *pinned, *command, amount]
            for recording, amount in zip(recordings, (work, work, work * 6 // 5), strict=True)
        ]
        list(pool.map(run, commands))
    gate: list[str | Path] = [perfmill(), "diff", "--json", "--fail-above", "10", recordings[0]]
    answers = (subprocess.run([*gate, one], capture_output=True) for one in recordings[1:])
    return [not json.loads(answer.stdout)["gate"]["passes"] for answer in answers]


def measure_gate(is_together: bool) -> list[bool]:
    loop = WORK / "loop"
    run([tool("gcc"), "-O2", "-g", harness.ROOT / "tests/programs/annotate/loop.c", "-o", loop])
    programs: dict[str, tuple[Command, int]] = {
        "a loop in C": ([loop], 30_000_000),
        "python3": (["/usr/bin/python3", "-c", PYTHON_LOOP], 60_000),
    }
    print("\nAt the same time on one core\n" if is_together else "\nOne run after another\n")
    results = []
    for name, (command, work) in programs.items():
        rounds = [gate_fails(command, work, is_together) for _ in range(PAIRS)]
        false, caught = map(sum, zip(*rounds, strict=True))
        results += [
            check(f"{name}: {false} of {PAIRS} reruns fail (at most 5)", false <= 5),
            check(f"{name}: {caught} of {PAIRS} slowdowns are caught (at least 95)", caught >= 95),
        ]
    return results


def measure_page() -> list[bool]:
    page = WORK / "page.html"
    cost = harness.measure([perfmill(), "convert", million_samples(), "-o", page])
    print(f"\nThe page has {page.stat().st_size / 1e6:.1f} MB, and took {cost.wall_s:.2f} s\n")
    browsers = test_support("browser")
    results = []
    for kind in (browsers.Chromium, browsers.Firefox):
        browser = kind(WORK / kind.__name__)
        try:
            opening = statistics.median(
                time_of(functools.partial(browser.open, page)) for _ in range(3)
            )
            track = browser.bounds("#overview .track")
            drags = [
                functools.partial(browser.drag, track["x"] + x, track["right"] - x, track["y"] + 5)
                for x in range(10, 100, 10)
            ]
            selecting = statistics.median(map(time_of, drags))
        finally:
            browser.close()
        results += [
            check(f"{kind.__name__} opens it in {opening:.2f} s (at most 2)", opening <= 2),
            check(f"and selects a time in {1000 * selecting:.0f} ms (under 200)", selecting < 0.2),
        ]
    return results


def main() -> None:
    parts: dict[str, Callable[[], list[bool]]] = {
        "wall": measure_wall,
        "firefox": measure_firefox,
        "gate": lambda: measure_gate(is_together=False),
        "paired-gate": lambda: measure_gate(is_together=True),
        "page": measure_page,
    }
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    print(harness.describe_machine())
    sys.exit(not all([met for name in sys.argv[1:] or parts for met in parts[name]()]))


if __name__ == "__main__":
    main()
