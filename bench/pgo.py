#!/usr/bin/env python3
"""Record, convert, rebuild: how much of instrumented PGO's gain do computed branches win?

The first run downloads SQLite, Lua and tcc, and compiles for about a quarter of an hour.
"""

import argparse
import statistics
import sys
from dataclasses import dataclass

import harness
import pgo_exact
import pgo_steps
from pgo_steps import BURST_FLAGS, CLANG, GCC
from pgo_timing import speed_ups
from pgo_workloads import WORKLOADS, Workload

TIMER_FLAGS = ["-e", "cpu-clock:u", "-F", "997"]
LEAST_SHARE, LEAST_MEAN_SHARE, LEAST_SIMILARITY = 50, 70, 88


@dataclass(frozen=True)
class Result:
    workload: str
    compiler: str
    bursts: int
    gains: dict[str, float]
    similarities: dict[str, float]

    @property
    def share(self) -> float:
        return 100 * self.gains["bursts"] / self.gains["instrumented"]


def run_loop(workload: Workload, compiler: str, samples: int, rounds: int) -> Result:
    plain = pgo_steps.plain_build(workload, compiler)
    recordings = {
        "bursts": pgo_steps.record(workload, plain, BURST_FLAGS, samples),
        "timer": pgo_steps.record(workload, plain, TIMER_FLAGS, samples),
    }
    builds = {"instrumented": pgo_steps.instrumented_build(workload, compiler)}
    similarities = {}
    for name, files in recordings.items():
        builds[name] = pgo_steps.sampled_build(workload, compiler, name, files)
        if compiler == CLANG:
            exact = pgo_exact.exact_profile(workload, plain)
            similarities[name] = pgo_exact.similarity(
                exact, pgo_steps.convert(files, plain, ".prof")
            )
    bursts = sum(map(pgo_steps.count_samples, recordings["bursts"]))
    gains = speed_ups(plain, builds, workload.timing, rounds)
    return Result(workload.name, compiler, bursts, gains, similarities)


def print_row(result: Result) -> None:
    gains = " | ".join(f"{gain:+.1f}%" for gain in result.gains.values())
    similarities = " / ".join(f"{value:.1f}%" for value in result.similarities.values())
    cells = f"{result.bursts} | {gains} | {result.share:.0f}% | {similarities}"
    print(f"| {result.workload} | {result.compiler} | {cells} |", flush=True)


def check_targets(results: list[Result]) -> bool:
    shares = [result.share for result in results]
    similarity = min(result.similarities["bursts"] for result in results)
    mean = statistics.mean(shares)
    claims = {
        f"at least {LEAST_SHARE}% of the gain on each ({min(shares):.0f}%)": min(shares)
        >= LEAST_SHARE,
        f"at least {LEAST_MEAN_SHARE}% on average ({mean:.0f}%)": mean >= LEAST_MEAN_SHARE,
        f"similarity at least {LEAST_SIMILARITY}% ({similarity:.1f}%)": similarity
        >= LEAST_SIMILARITY,
    }
    verdicts = [harness.check(claim, holds) for claim, holds in claims.items()]
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="default: all")
    parser.add_argument("--compiler", action="append", choices=[CLANG, GCC], help="default: both")
    parser.add_argument("--bursts", type=int, default=5000, help="to train on, at least")
    parser.add_argument("--rounds", type=int, default=9, help="of timing")
    options = parser.parse_args()
    print(f"Speed-up over -O2, on {harness.describe_machine()}\n")
    print(
        "| Program | Compiler | Bursts | Instrumented | Look-ahead | Timer | Share | Similarity |"
    )
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |", flush=True)
    results = []
    for compiler in options.compiler or [CLANG, GCC]:
        for name in options.workload or WORKLOADS:
            results.append(run_loop(WORKLOADS[name](), compiler, options.bursts, options.rounds))
            print_row(results[-1])
    with_clang = [result for result in results if result.compiler == CLANG]
    if with_clang and not check_targets(with_clang):
        sys.exit(1)


if __name__ == "__main__":
    main()
