#!/usr/bin/env python3
"""What do probes, contexts, Propeller and BOLT each add to AutoFDO, with no branch hardware?

It shares its sources, builds and recordings with pgo.py. The first run compiles for 20 minutes.
"""

from collections.abc import Sequence
from pathlib import Path

import harness
import pgo_steps
from pgo_steps import BURST_FLAGS, CLANG
from pgo_workloads import Workload

PROBE_FLAGS = ["-g", "-fpseudo-probe-for-profiling"]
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
    return pgo_steps.build(workload, CLANG, "probed", [*PROBE_FLAGS, "-fno-omit-frame-pointer"])


def record_probed(workload: Workload, samples: int) -> tuple[Path, list[Path]]:
    """The build with probes, and its recordings, which have call chains too."""
    program = probed_build(workload)
    return program, pgo_steps.record(workload, program, [*BURST_FLAGS, "-g"], samples)


class Stack:
    """A build with a sample profile, which the layout optimizers start from."""

    def __init__(self, workload: Workload, name: str, profile: Path, flags: Sequence[str]) -> None:
        self.workload, self.name, self.profile = workload, name, profile
        self.flags = [*flags, f"-fprofile-sample-use={profile}", "-ffunction-sections"]
        self.is_lto = "-flto" in workload.flags
        # The map and the relocations change no instruction.
        block_map = "-Wl,--lto-" if self.is_lto else "-f"
        extras = [f"{block_map}basic-block-address-map", "-Wl,--emit-relocs"]
        self.program = pgo_steps.build(workload, CLANG, name, [*self.flags, *extras], [profile])

    def convert(self, form: str, samples: int, *flags: str) -> Path:
        recordings = pgo_steps.record(self.workload, self.program, BURST_FLAGS, samples)
        return pgo_steps.convert(recordings, self.program, f".{form}", "--to", form, *flags)

    def with_propeller(self, samples: int, *options: str) -> Path:
        clusters = self.convert("propeller", samples, *options)
        order = Path(f"{clusters}.order")
        sections = (
            "-Wl,--lto-basic-block-sections=" if self.is_lto else "-fbasic-block-sections=list="
        )
        linking = [f"-Wl,--symbol-ordering-file={order}", "-Wl,--no-warn-symbol-ordering"]
        flags = [*self.flags, f"{sections}{clusters}", *linking]
        inputs = [self.profile, clusters, order]
        return pgo_steps.build(self.workload, CLANG, f"{self.name}-propeller", flags, inputs)

    def with_bolt(self, samples: int, *options: str) -> Path:
        profile = self.convert("bolt", samples)
        key = pgo_steps.fingerprint(profile, BOLT_FLAGS, options)
        program = self.program.with_name(f"{self.program.name}-bolt-{key}")
        if not program.exists():
            fdata = profile.with_suffix(".fdata")
            harness.run([bolt_tool("perf2bolt"), self.program, "--pa", "-p", profile, "-o", fdata])
            rewrite = [f"-data={fdata}", *BOLT_FLAGS, *options]
            harness.run([bolt_tool("llvm-bolt"), self.program, *rewrite, "-o", program])
        return program
