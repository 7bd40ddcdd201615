"""Times builds of one program against each other on a machine whose speed keeps changing.

All builds run at once, pinned to one CPU, so that the scheduler's slices deal them the same noise.
"""

import math
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pgo_workloads import Workload, folder

Z_95 = 1.96


@dataclass(frozen=True)
class Gain:
    percent: float
    margin: float  # half the width of its 95% confidence interval

    @staticmethod
    def of(ratios: list[float]) -> "Gain":
        """Hodges and Lehmann's estimate, which a few disturbed rounds do not move."""
        count = len(ratios)
        means = sorted((a + b) / 2 for i, a in enumerate(ratios) for b in ratios[i:])
        spread = math.sqrt(count * (count + 1) * (2 * count + 1) / 24)
        cut = max(0, int(len(means) / 2 - Z_95 * spread))
        return Gain(100 * (statistics.median(means) - 1), 50 * (means[-1 - cut] - means[cut]))


def cpu_seconds_together(workload: Workload, programs: list[Path], cpu: int) -> list[float]:
    running = {}
    for index in random.sample(range(len(programs)), len(programs)):
        words = [*workload.launcher, str(programs[index]), *workload.timing]
        running[index] = subprocess.Popen(
            ["taskset", "-c", str(cpu), *words],
            cwd=folder(f"scratch/{index}"),
            stdout=subprocess.DEVNULL,
        )
    seconds = []
    for _, process in sorted(running.items()):
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds.append(usage.ru_utime + usage.ru_stime)
    for index, process in running.items():
        if process.returncode:
            sys.exit(f"{programs[index]} failed with wait status {process.returncode}")
    return seconds


def speed_ups(
    workload: Workload, base: Path, others: Mapping[str, Path], rounds: int
) -> dict[str, Gain]:
    """Each of OTHERS' speed-up over BASE."""
    cpus = sorted(os.sched_getaffinity(0))
    programs = [base, *others.values()]
    times = [cpu_seconds_together(workload, programs, cpus[i % len(cpus)]) for i in range(rounds)]
    return {
        name: Gain.of([seconds[0] / seconds[index] for seconds in times])
        for index, name in enumerate(others, 1)
    }
