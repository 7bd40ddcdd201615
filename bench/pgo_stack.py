#!/usr/bin/env python3
"""What do probes, contexts, Propeller and BOLT each add to AutoFDO, with no branch hardware?

The first run compiles for 20 minutes.
"""

import argparse
import statistics
import sys
from pathlib import Path

import harness
import pgo_compilers
import pgo_steps
from pgo_steps import BURST_FLAGS
from pgo_timing import speed_ups
from pgo_workloads import WORKLOADS, Workload

PROBE_FLAGS = ["-g", "-fpseudo-probe-for-profiling"]
# Two calls that the optimizer merges lose their probes, and with them their targets.
NO_MERGING = [
    "-simplifycfg-sink-common=false",
    "-simplifycfg-hoist-common=false",
    "-enable-tail-merge=false",
]
BOLT_FLAGS = [
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
]


def bolt_tool(name: str, version: int = 22) -> Path:
    """They go by the name that they are called by, which the links on PATH do not have."""
    return Path(harness.tool(f"llvm-bolt-{version}")).resolve().with_name(name)


def probed_build(workload: Workload) -> Path:
    return pgo_steps.build(workload, "probed", [*PROBE_FLAGS, "-fno-omit-frame-pointer"])


def unmerged_build(workload: Workload) -> Path:
    flags = [*PROBE_FLAGS, "-fno-omit-frame-pointer"]
    flags += [word for option in NO_MERGING for word in ("-mllvm", option)]
    flags += [f"-Wl,-mllvm,{option}" for option in NO_MERGING if "-flto" in workload.flags]
    return pgo_steps.build(workload, "unmerged", flags)


def probe_profile(workload: Workload, program: Path, samples: int, *flags: str) -> Path:
    recordings = pgo_steps.record(workload, program, [*BURST_FLAGS, "-g"], samples)
    return pgo_steps.convert(recordings, program, ".prof", *flags)


class Stack:
    """A build with a probe-based profile, which the layout optimizers start from."""

    def __init__(self, workload: Workload, name: str, profile: Path) -> None:
        self.workload, self.name, self.profile = workload, name, profile
        self.flags = [*PROBE_FLAGS, f"-fprofile-sample-use={profile}", "-ffunction-sections"]
        self.is_lto = "-flto" in workload.flags
        # The map and the relocations change no instruction.
        block_map = "-Wl,--lto-" if self.is_lto else "-f"
        extras = [f"{block_map}basic-block-address-map", "-Wl,--emit-relocs"]
        self.program = pgo_steps.build(workload, name, [*self.flags, *extras], [profile])

    def convert(self, form: str, samples: int) -> Path:
        recordings = pgo_steps.record(self.workload, self.program, BURST_FLAGS, samples)
        return pgo_steps.convert(recordings, self.program, f".{form}", "--to", form)

    def with_propeller(self, samples: int) -> Path:
        clusters = self.convert("propeller", samples)
        order = Path(f"{clusters}.order")
        sections = (
            "-Wl,--lto-basic-block-sections=" if self.is_lto else "-fbasic-block-sections=list="
        )
        linking = [f"-Wl,--symbol-ordering-file={order}", "-Wl,--no-warn-symbol-ordering"]
        flags = [*self.flags, f"{sections}{clusters}", *linking]
        inputs = [self.profile, clusters, order]
        return pgo_steps.build(self.workload, f"{self.name}-propeller", flags, inputs)

    def with_bolt(self, samples: int) -> Path:
        profile = self.convert("bolt", samples)
        key = pgo_steps.fingerprint(profile, BOLT_FLAGS)
        program = self.program.with_name(f"{self.program.name}-bolt-{key}")
        if not program.exists():
            fdata = profile.with_suffix(".fdata")
            harness.run([bolt_tool("perf2bolt"), self.program, "--pa", "-p", profile, "-o", fdata])
            rewrite = [f"-data={fdata}", *BOLT_FLAGS]
            harness.run([bolt_tool("llvm-bolt"), self.program, *rewrite, "-o", program])
        return program


def build_all(workload: Workload, samples: int) -> dict[str, Path]:
    plain = pgo_steps.plain_build(workload)
    plain_recordings = pgo_steps.record(workload, plain, BURST_FLAGS, samples)
    merged = probe_profile(workload, probed_build(workload), samples)
    unmerged = unmerged_build(workload)
    probes = Stack(workload, "unmerged-probes", probe_profile(workload, unmerged, samples))
    contexts = probe_profile(workload, unmerged, samples, "--context")
    return {
        "Instrumented PGO": pgo_compilers.instrumented(workload, pgo_compilers.COMPILERS["llvm"]),
        "Lines": pgo_steps.sampled_build(workload, "bursts", plain_recordings),
        "Probes, with calls merged": Stack(workload, "probes", merged).program,
        "Probes": probes.program,
        "Contexts": Stack(workload, "unmerged-contexts", contexts).program,
        "Probes, then Propeller": probes.with_propeller(samples),
        "Probes, then BOLT": probes.with_bolt(samples),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="default: all")
    parser.add_argument("--bursts", type=int, default=5000, help="to train each step on, at least")
    parser.add_argument("--rounds", type=int, default=9, help="of timing")
    options = parser.parse_args()
    columns = {}
    for name in options.workload or WORKLOADS:
        workload = WORKLOADS[name]()
        plain, builds = pgo_steps.plain_build(workload), build_all(workload, options.bursts)
        columns[name] = speed_ups(workload, plain, builds, options.rounds)
    print(f"Speed-up over -O2, on {harness.describe_machine()}\n")
    print(f"| Build | {' | '.join(columns)} | Mean |\n| --- |{' ---: |' * (len(columns) + 1)}")
    means = {}
    for step in builds:
        gains = [column[step].percent for column in columns.values()]
        means[step] = statistics.mean(gains)
        print(f"| {step} | {' | '.join(f'{gain:+.1f}%' for gain in [*gains, means[step]])} |")
    goal = means.pop("Instrumented PGO")
    best = max(means, key=lambda step: means[step])
    claim = f"{best} ({means[best]:+.1f}%) matches instrumented PGO ({goal:+.1f}%) on average"
    sys.exit(not harness.check(claim, means[best] >= goal))


if __name__ == "__main__":
    main()
