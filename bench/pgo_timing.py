"""Times builds of one program against each other on a machine whose speed keeps changing.

All builds run at once, pinned to one CPU, so that the scheduler's slices deal them the same noise.
A build that finishes early is started again, to keep the conditions equal for the slowest.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pgo_workloads import folder


def cpu_seconds_together(
    programs: Sequence[Path], arguments: Sequence[str], cpu: int
) -> list[float]:
    running: dict[int, tuple[int, subprocess.Popen[bytes]]] = {}

    def start(index: int) -> None:
        command = ["taskset", "-c", str(cpu), str(programs[index]), *arguments]
        scratch = folder(f"scratch/{index}")
        process = subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL)
        running[process.pid] = index, process

    for index in range(len(programs)):
        start(index)
    seconds: dict[int, float] = {}
    try:
        while len(seconds) < len(programs):
            pid, status, usage = os.wait4(-1, 0)
            index, process = running.pop(pid)
            process.returncode = status
            if status:
                sys.exit(f"{programs[index]} failed with wait status {status}")
            seconds.setdefault(index, usage.ru_utime + usage.ru_stime)
            start(index)
    finally:
        for _, process in running.values():
            process.kill()
            process.wait()
    return [seconds[index] for index in range(len(programs))]


def speed_ups(
    base: Path, others: Mapping[str, Path], arguments: Sequence[str], rounds: int
) -> dict[str, float]:
    """Each of OTHERS' median speed-up over BASE, in percent."""
    cpus = sorted(os.sched_getaffinity(0))
    programs = [base, *others.values()]
    times = [cpu_seconds_together(programs, arguments, cpus[i % len(cpus)]) for i in range(rounds)]
    return {
        name: 100 * (statistics.median(seconds[0] / seconds[index] for seconds in times) - 1)
        for index, name in enumerate(others, 1)
    }
