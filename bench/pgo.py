#!/usr/bin/env python3
"""How much of instrumented PGO's gain does `perfmill optimize` win, with its defaults?

The first run downloads the programs, and compiles for about an hour of CPU time.
"""

import argparse
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import harness
import pgo_compilers
from pgo_compilers import COMPILERS, Compiler
from pgo_timing import Gain, speed_ups
from pgo_workloads import ALL_WORKLOADS, Workload

LEAST_SHARES = {"llvm": 90, "gcc12": 75, "gcc16": 75}
MOST_SLOWDOWN = 2

Case = tuple[Workload, Compiler]


@dataclass(frozen=True)
class Result:
    workload: str
    compiler: str
    instrumented: Gain
    sampled: Gain

    @property
    def share(self) -> float:
        return 100 * self.sampled.percent / self.instrumented.percent

    def reaches(self, share: float) -> bool:
        return self.sampled.percent >= self.instrumented.percent * share / 100


def build(case: Case) -> dict[str, Path]:
    return {
        "plain": pgo_compilers.plain(*case),
        "instrumented": pgo_compilers.instrumented(*case),
        "sampled": pgo_compilers.optimized(*case),
    }


def measure(case: Case, builds: dict[str, Path], rounds: int) -> Result:
    workload, compiler = case
    gains = speed_ups(workload, builds.pop("plain"), builds, rounds)
    result = Result(workload.name, compiler.name, gains["instrumented"], gains["sampled"])
    cells = " | ".join(f"{gain.percent:+.1f}% ± {gain.margin:.1f}" for gain in gains.values())
    print(f"| {workload.name} | {compiler.name} | {cells} | {result.share:.0f}% |", flush=True)
    return result


def check_targets(compiler: str, results: list[Result]) -> bool:
    least = LEAST_SHARES[compiler]
    short = [result.workload for result in results if not result.reaches(least)]
    worst = min(result.sampled.percent for result in results)
    mean = statistics.mean(result.sampled.percent for result in results)
    goal = statistics.mean(result.instrumented.percent for result in results)
    claims = {
        f"at least {least}% of the gain on each (short: {', '.join(short) or 'none'})": not short,
        f"none over {MOST_SLOWDOWN}% slower than plain ({worst:+.1f}%)": worst >= -MOST_SLOWDOWN,
    }
    print(f"{compiler}: on average {mean:+.1f}%, and instrumented {goal:+.1f}%")
    if compiler == "llvm":
        claims["more than instrumented PGO on average"] = mean > goal
    verdicts = [harness.check(f"{compiler}: {claim}", holds) for claim, holds in claims.items()]
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=ALL_WORKLOADS, help="default: all")
    parser.add_argument("--compiler", action="append", choices=COMPILERS, help="default: all")
    parser.add_argument("--rounds", type=int, default=16, help="of timing")
    options = parser.parse_args()
    workloads = [ALL_WORKLOADS[name]() for name in options.workload or ALL_WORKLOADS]
    cases = [
        (workload, COMPILERS[name])
        for name in options.compiler or COMPILERS
        for workload in workloads
        if workload.language in COMPILERS[name].drivers
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        builds = list(pool.map(build, cases))
    print(f"Speed-up over the plain build, on {harness.describe_machine()}\n")
    print("| Program | Compiler | Instrumented | perfmill | Share |")
    print("| --- | --- | ---: | ---: | ---: |")
    results = [measure(*job, options.rounds) for job in zip(cases, builds, strict=True)]
    verdicts = [
        check_targets(name, [result for result in results if result.compiler == name])
        for name in dict.fromkeys(result.compiler for result in results)
    ]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
