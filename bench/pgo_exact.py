#!/usr/bin/env python3
"""How similar the profiles from computed branches are to Valgrind's count of every instruction."""

import argparse
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import harness
import pgo_steps
from pgo_steps import fingerprint, in_scratch
from pgo_trainings import TRAININGS, Training
from pgo_workloads import WORKLOADS, folder

LEAST_SIMILARITY, LEAST_BATCH_SIMILARITY = 90, 95
CALLGRIND = [
    "--tool=callgrind",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-pos=no",
    "--compress-strings=no",
    "--skip-plt=no",
]


def read_counts(dump: Path, program: Path) -> tuple[Counter[int], Counter[tuple[int, int]]]:
    """How often each of PROGRAM's instructions ran, and each of its calls to itself was made."""
    instructions: Counter[int] = Counter()
    calls: Counter[tuple[int, int]] = Counter()
    is_inside = callee_is_inside = False
    lines = iter(dump.read_text().splitlines())
    for line in lines:
        if line.startswith("ob="):
            is_inside = callee_is_inside = line == f"ob={program}"
        elif line.startswith("cob="):
            callee_is_inside = line == f"cob={program}"
        elif line.startswith("calls="):
            count, target = line.removeprefix("calls=").split()
            source = next(lines).split()[0]
            if is_inside and callee_is_inside:
                calls[int(source, 16), int(target, 16)] += int(count)
            callee_is_inside = is_inside
        elif is_inside and line.startswith("0x"):
            address, count = line.split()
            instructions[int(address, 16)] += int(count)
    return instructions, calls


def count_exactly(training: Training) -> Path:
    """The counts of all the program's processes, as llvm-profgen's unsymbolized profile."""
    key = fingerprint(training.program, training.inputs)
    counts = folder(training.name) / f"exact-{key}.counts"
    if counts.exists():
        return counts
    bare, dumps = counts.with_suffix(".bare"), Path(tempfile.mkdtemp(dir=counts.parent))
    # Valgrind 3.19 gives up on Clang's DWARF 5.
    harness.run(["objcopy", "--strip-debug", training.program, bare])
    valgrind = [harness.tool("valgrind"), *CALLGRIND, f"--callgrind-out-file={dumps}/%p"]
    harness.run(in_scratch(training.command([*valgrind, bare])))
    instructions: Counter[int] = Counter()
    calls: Counter[tuple[int, int]] = Counter()
    for dump in dumps.iterdir():
        its_instructions, its_calls = read_counts(dump, bare)
        instructions.update(its_instructions)
        calls.update(its_calls)
    ranges = [f"{address:x}-{address:x}:{count}" for address, count in instructions.items()]
    edges = [f"{source:x}->{target:x}:{count}" for (source, target), count in calls.items()]
    counts.write_text("\n".join([str(len(ranges)), *ranges, str(len(edges)), *edges, ""]))
    shutil.rmtree(dumps)
    bare.unlink()
    return counts


def profile_exactly(training: Training) -> Path:
    """Made by llvm-profgen, so that nothing of perfmill's has a part in it."""
    counts = count_exactly(training)
    profile = counts.with_suffix(".prof")
    if not profile.exists():
        inputs = [f"--binary={training.program}", f"--unsymbolized-profile={counts}"]
        profgen = [harness.tool("llvm-profgen-19"), "--use-offset=0"]
        harness.run([*profgen, *inputs, f"--output={profile}"])
    return profile


def similarity(exact: Path, sampled: Path) -> float:
    report = harness.run([harness.tool("llvm-profdata-19"), "overlap", "--sample", exact, sampled])
    return float(re.findall(r"profile similarity: ([\d.]+)%", report)[0])


def record(training: Training, recorder: harness.Command, samples: int) -> list[Path]:
    """Records afresh, as the recorder is what is being judged."""
    recordings: list[Path] = []
    while samples > 0:
        path = folder(training.name) / f"judged-{len(recordings)}.data"
        path.unlink(missing_ok=True)
        command = training.command([training.program])
        harness.run(in_scratch([*recorder, "-o", path, "--", *command]))
        recordings.append(path)
        samples -= max(pgo_steps.count_samples(path), 1)
    return recordings


def sampled_profile(training: Training, recordings: list[Path]) -> Path:
    """perfmill files OpenMP's regions under other names than llvm-profgen, so that reads those."""
    if training.name != "openmp":
        return pgo_steps.convert(recordings, training.program, ".prof")
    profgen = [harness.tool("llvm-profgen-19"), f"--binary={training.program}"]
    profiles = [recording.with_suffix(".profgen") for recording in recordings]
    for recording, profile in zip(recordings, profiles, strict=True):
        harness.run(in_scratch([*profgen, f"--perfdata={recording}", f"--output={profile}"]))
    merged = recordings[0].with_suffix(".prof")
    harness.run([harness.tool("llvm-profdata-19"), "merge", "--sample", *profiles, "-o", merged])
    return merged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=TRAININGS, help="default: all")
    parser.add_argument("--samples", type=int, default=5000, help="to record, at least")
    parser.add_argument("--frequency", type=int, default=997, help="0 for the default")
    parser.add_argument("--confined", action="store_true", help="deny perf_event_open and ptrace")
    options = parser.parse_args()
    rate = ["-F", options.frequency] if options.frequency else []
    recorder = [harness.perfmill(), "record", "-N", "--branch-source", "look-ahead", *rate]
    if options.confined:
        recorder = [*harness.confine(), *recorder]
    print(f"On {harness.describe_machine()}\n")
    print("| Workload | Runs | Similarity |")
    print("| --- | ---: | ---: |")
    holds = True
    for name in options.workload or TRAININGS:
        training = TRAININGS[name]()
        exact = profile_exactly(training)
        recordings = record(training, recorder, options.samples)
        similar = similarity(exact, sampled_profile(training, recordings))
        print(f"| {name} | {len(recordings)} | {similar:.1f}% |", flush=True)
        holds &= similar >= (LEAST_BATCH_SIMILARITY if name in WORKLOADS else LEAST_SIMILARITY)
    claim = f"{LEAST_BATCH_SIMILARITY}% similar for batch programs, {LEAST_SIMILARITY}% for others"
    if not harness.check(claim, holds):
        sys.exit(1)


if __name__ == "__main__":
    main()
