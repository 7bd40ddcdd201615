#!/usr/bin/env python3
"""The share of perfmill's CPU time that only one thread can spend, by recording perfmill itself.

A sample is parallel if it is in a worker's batch, a slab, a parallel loop or the loading of debug
info beside those, and not under a lock that all threads share. All else counts as serial, from the
loader to the exit.
"""

import argparse
import sys
from collections import Counter

import autofdo
import convert
import harness
import inflate
import recordings
from harness import Command, perfmill, run

WORK = harness.work_folder("scale")
JOBS, MOST_PERCENT = 16, 8
PARALLEL = {"pm_worker_run", "pm_slab_fill", "run_tasks", "pm_parallel_for", "open_debug_info"}
LOCKED = {"add_locked", "pm_shared_ids_add", "pm_locate", "describe_process"}
LOCKED |= {"pm_worker_run_ordered", "pm_output_flush"}
# Sixteen threads on fewer cores wait for each other in ways that they would not on sixteen.
WAITING = {"pm_parallel_lock", "futex_wait", "futex_wake", "do_futex"}


def serial_percent(command: Command, is_verbose: bool) -> float:
    own = WORK / "own.data"
    record: Command = [perfmill(), "record", "-N", "-g", "-F", 5000, "-o", own, "--"]
    run([*record, *command, f"-j{JOBS}"], keep_output=False)
    total, serial = 0, Counter[str]()
    for line in harness.folded_samples(own, "--no-inline").splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = [frame.split(".")[0] for frame in stack.split(";")]
        if WAITING.intersection(frames):
            continue
        total += int(count)
        if LOCKED.intersection(frames) or not PARALLEL.intersection(frames):
            ours = [frame for frame in frames if frame.startswith("pm_") or frame in LOCKED]
            serial[";".join(ours[-2:])] += int(count)
    for place, samples in serial.most_common(12 * is_verbose):
        print(f"  {100 * samples / total:4.1f}% {place}")
    return 100 * serial.total() / total


def command_for(name: str) -> Command:
    if name in recordings.CASES:
        return convert.convert(recordings.prepare(name)[0], "--no-inline")
    binary, seed = autofdo.recorded(name)
    inflate.inflate_to_size(seed, WORK / "branches.data", 2 * 10**9)
    return autofdo.convert(WORK / "branches.data", binary, WORK / "out.prof")


def main() -> None:
    names = [*recordings.CASES, *autofdo.PROGRAMS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, action="append")
    parser.add_argument("--verbose", action="store_true", help="say where that time goes")
    arguments = parser.parse_args()
    print(harness.describe_machine())
    results = []
    for name in arguments.only or names:
        command = command_for(name)
        percent = sorted(serial_percent(command, arguments.verbose and not n) for n in range(3))[1]
        if name == "zstd":
            print(f"{name}: {percent:.1f}%, with its one stream of compressed data")
        else:
            claim = f"{name}: {percent:.1f}% (at most {MOST_PERCENT})"
            results.append(harness.check(claim, percent <= MOST_PERCENT))
    (WORK / "branches.data").unlink(missing_ok=True)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
