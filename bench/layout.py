#!/usr/bin/env python3
"""Probe, context and BOLT profiles of real programs, against LLVM's own converters.

It takes the programs of pgo_stack.py, and needs 15 GB of disk and 5 GB of memory for the peers.
"""

import argparse
import re
import shlex
import sys
from pathlib import Path

import harness
import inflate
import pgo_steps
from pgo_exact import similarity
from pgo_stack import bolt_tool, probed_build
from pgo_workloads import WORKLOADS, Workload

LEAST_PROBE_SIMILARITY, LEAST_CONTEXT_SIMILARITY, LEAST_BOLT_RATIO = 99.5, 98, 10
FULL_CONTEXTS = ["--csspgo-preinliner=0", "--gen-cs-nested-profile=0"]
FOLDER = harness.work_folder("layout")


def record(workload: Workload, program: Path, *flags: str) -> Path:
    """One uncompressed training run."""
    path = FOLDER / f"{workload.name}-{pgo_steps.fingerprint(program, flags)}.data"
    if not path.exists():
        recorder = [str(harness.perfmill()), "record", *pgo_steps.BURST_FLAGS, *flags]
        harness.run(
            pgo_steps.in_scratch([*recorder, "-o", path, "--", program, *workload.training])
        )
    return path


def script_with_chains(recording: Path, program: Path) -> Path:
    """perf script shows the addresses of a chain as file offsets, which llvm-profgen misreads."""
    options = ["--show-mmap-events", "--no-inline", "-F", "ip,dso,brstack"]
    lines, base = [], 0
    for line in harness.run(
        [harness.tool("perf"), "script", "-i", recording, *options]
    ).splitlines():
        if mapping := re.search(rf"\[(\w+)\(\w+\) @ (\w+) .*xp {re.escape(str(program))}$", line):
            base = int(mapping[1], 16) - int(mapping[2], 16)
        if frame := re.fullmatch(r"\t *(\w+) \((.*)\)", line):
            line = f"\t{int(frame[1], 16) + base * (frame[2] == str(program)):x}"
        lines.append(line if "PERF_RECORD" in line else re.sub(r"\([^)]*\)", "", line))
    script = recording.with_suffix(".script")
    script.write_text("\n".join(lines) + "\n")
    return script


def profgen(program: Path, output: Path, *flags: str) -> Path:
    harness.run([harness.tool("llvm-profgen-19"), f"--binary={program}", *flags, "-o", output])
    return output


def fdata(version: int, program: Path, *inputs: str | Path) -> list[str]:
    output = FOLDER / "compared.fdata"
    harness.run([bolt_tool("perf2bolt", version), program, *inputs, "-o", output])
    return sorted(output.read_text().splitlines())


def check_agreement(workload: Workload) -> bool:
    program = probed_build(workload)
    plain, chained = record(workload, program), record(workload, program, "-g")
    reference = FOLDER / "reference.prof"
    probes = similarity(
        profgen(program, reference, f"--perfdata={plain}"),
        pgo_steps.convert([plain], program, ".prof"),
    )
    script = script_with_chains(chained, program)
    contexts = similarity(
        profgen(program, reference, f"--perfscript={script}", *FULL_CONTEXTS),
        pgo_steps.convert([chained], program, ".prof", "--context"),
    )
    aggregated = pgo_steps.convert([plain], program, ".bolt", "--to", "bolt")
    claims = {
        f"probes {probes:.2f}% similar": probes >= LEAST_PROBE_SIMILARITY,
        f"contexts {contexts:.2f}% similar": contexts >= LEAST_CONTEXT_SIMILARITY,
    }
    for version in (19, 22):
        direct = fdata(version, program, "-p", plain)
        ours = fdata(version, program, "--pa", "-p", aggregated)
        claims[f"the same {len(direct)} lines of fdata from BOLT {version}"] = ours == direct
    verdicts = [
        harness.check(f"{workload.name}: {claim}", holds) for claim, holds in claims.items()
    ]
    return all(verdicts)


def check_bolt_speed(workload: Workload, size: int) -> bool:
    program, large = probed_build(workload), FOLDER / "large.data"
    inflate.inflate_to_size(record(workload, program), large, size)
    aggregated, ours, theirs = (FOLDER / name for name in ("large.bolt", "a.fdata", "b.fdata"))
    convert = [harness.perfmill(), "convert", large, "--binary", program]
    steps = [
        [*convert, "--to", "bolt", "-o", aggregated],
        [bolt_tool("perf2bolt", 22), program, "--pa", "-p", aggregated, "-o", ours],
    ]
    route = " && ".join(shlex.join(map(str, step)) for step in steps)
    commands: dict[str, harness.Command] = {
        "perfmill, then perf2bolt 22 --pa": ["sh", "-c", route],
        "perf2bolt 22": [bolt_tool("perf2bolt", 22), program, "-p", large, "-o", theirs],
    }
    costs = harness.compare(commands, repeats=1)
    harness.print_costs(f"{workload.name}, {large.stat().st_size / 1e9:.1f} GB to fdata", costs)
    large.unlink()
    fast, slow = (cost.wall_s for cost in costs.values())
    is_same = sorted(ours.read_text().splitlines()) == sorted(theirs.read_text().splitlines())
    return harness.check("the same fdata", is_same) & harness.check(
        f"at least {LEAST_BOLT_RATIO} times as fast", slow / fast >= LEAST_BOLT_RATIO
    )


def measure_contexts(workload: Workload, size: int) -> None:
    program, large = probed_build(workload), FOLDER / "large.data"
    inflate.inflate_to_size(record(workload, program, "-g"), large, size)
    convert: harness.Command = [harness.perfmill(), "convert", large, "--binary", program]
    commands: dict[str, harness.Command] = {
        "probes": [*convert, "-o", FOLDER / "large.prof"],
        "contexts": [*convert, "--context", "-o", FOLDER / "large.prof"],
    }
    title = f"{workload.name}, {large.stat().st_size / 1e9:.1f} GB with call chains"
    harness.print_costs(title, harness.compare(commands, repeats=1))
    large.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=["agreement", "bolt", "contexts"])
    parser.add_argument("--gigabytes", type=float, default=2)
    options = parser.parse_args()
    parts, size = options.part or ["agreement", "bolt", "contexts"], int(options.gigabytes * 1e9)
    print(harness.describe_machine())
    verdicts = [check_agreement(make()) for make in WORKLOADS.values() if "agreement" in parts]
    if "bolt" in parts:
        verdicts.append(check_bolt_speed(WORKLOADS["tcc"](), size))
    if "contexts" in parts:
        measure_contexts(WORKLOADS["sqlite"](), size)
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
