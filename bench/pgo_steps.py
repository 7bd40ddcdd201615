"""The steps of a PGO loop by hand, with Clang. Results are cached by their inputs."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

import harness
from pgo_workloads import Workload, folder

CLANG = "clang-19"
# Every build has debug info, so that variants differ in their profile alone.
PLAIN_FLAGS = ["-g", "-fdebug-info-for-profiling"]
BURST_FLAGS = ["--branch-source", "look-ahead", "-F", "997"]
MOST_RUNS = 100


def fingerprint(*parts: object) -> str:
    """A path counts by its content."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.read_bytes() if isinstance(part, Path) else repr(part).encode())
    return digest.hexdigest()[:12]


def in_scratch(command: harness.Command) -> harness.Command:
    """COMMAND, run where the workloads may leave files."""
    return ["env", "-C", folder("scratch"), *command]


def build(workload: Workload, name: str, flags: Sequence[str], inputs: Sequence[Path] = ()) -> Path:
    """Builds at -O2 with FLAGS. INPUTS are the profiles that those name."""
    key = fingerprint(workload.sources, workload.flags, list(flags), *inputs)
    program = folder(workload.name) / f"{CLANG}-{name}-{key}"
    if not program.exists():
        print(f"building {workload.name} with {CLANG}: {name}", file=sys.stderr)
        start = [harness.tool(CLANG), "-O2", "-w", "-Wl,--build-id", "-fuse-ld=lld"]
        unfinished = program.with_suffix(".part")
        harness.run([*start, *workload.sources, *workload.flags, *flags, "-o", unfinished])
        unfinished.rename(program)
    return program


def plain_build(workload: Workload) -> Path:
    return build(workload, "plain", PLAIN_FLAGS)


def count_samples(recording: Path) -> int:
    stacks = harness.folded_samples(recording)
    return sum(int(line.rsplit(" ", 1)[1]) for line in stacks.splitlines())


def record(workload: Workload, program: Path, flags: Sequence[str], samples: int) -> list[Path]:
    """Records training runs until they hold SAMPLES together."""
    key = fingerprint(program, workload.training, list(flags))
    recordings: list[Path] = []
    while samples > 0 and len(recordings) < MOST_RUNS:
        path = folder(workload.name) / f"{key}-{len(recordings)}.data"
        if not path.exists():
            recorder: harness.Command = [harness.perfmill(), "record", "-z", *flags, "-o", path]
            harness.run(in_scratch([*recorder, "--", program, *workload.training]))
        recordings.append(path)
        samples -= count_samples(path)
    return recordings


def convert(recordings: Sequence[Path], program: Path, ending: str, *flags: str) -> Path:
    """Always converts afresh: it is quick, and the converter is what is being judged."""
    profile = recordings[0].with_name(
        f"{recordings[0].stem}-{fingerprint(len(recordings), flags)}{ending}"
    )
    harness.run(
        [harness.perfmill(), "convert", *recordings, "--binary", program, *flags, "-o", profile]
    )
    return profile


def sampled_build(workload: Workload, name: str, recordings: Sequence[Path]) -> Path:
    """Rebuilds with the profile of RECORDINGS, which are of the plain build."""
    profile = convert(recordings, plain_build(workload), ".prof")
    return build(workload, name, [*PLAIN_FLAGS, f"-fprofile-sample-use={profile}"], [profile])
