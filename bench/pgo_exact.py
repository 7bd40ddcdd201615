"""The exact profile of a training run, from Valgrind's count of every instruction."""

import re
from collections import Counter
from pathlib import Path

import harness
from pgo_steps import fingerprint, in_scratch
from pgo_workloads import Workload, folder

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


def exact_profile(workload: Workload, program: Path) -> Path:
    """Made by llvm-profgen, so that nothing of perfmill's has a part in it."""
    profile = folder(workload.name) / f"exact-{fingerprint(program, workload.training)}.prof"
    if profile.exists():
        return profile
    dump, counts, bare = (profile.with_suffix(ending) for ending in (".dump", ".counts", ".bare"))
    # Valgrind 3.19 gives up on Clang's DWARF 5.
    harness.run(["objcopy", "--strip-debug", program, bare])
    valgrind = [harness.tool("valgrind"), *CALLGRIND, f"--callgrind-out-file={dump}"]
    harness.run(in_scratch([*valgrind, bare, *workload.training]))
    instructions, calls = read_counts(dump, bare)
    ranges = [f"{address:x}-{address:x}:{count}" for address, count in instructions.items()]
    edges = [f"{source:x}->{target:x}:{count}" for (source, target), count in calls.items()]
    counts.write_text("\n".join([str(len(ranges)), *ranges, str(len(edges)), *edges, ""]))
    inputs = [f"--binary={program}", f"--unsymbolized-profile={counts}", "--use-offset=0"]
    harness.run([harness.tool("llvm-profgen-19"), *inputs, f"--output={profile}"])
    for scratch in (dump, counts, bare):
        scratch.unlink()
    return profile


def similarity(exact: Path, sampled: Path) -> float:
    report = harness.run([harness.tool("llvm-profdata-19"), "overlap", "--sample", exact, sampled])
    return float(re.findall(r"profile similarity: ([\d.]+)%", report)[0])
