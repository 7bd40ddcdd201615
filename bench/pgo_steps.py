"""The steps of a PGO loop. Builds and recordings are cached under what they were made from."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import harness
from pgo_workloads import Workload, folder

CLANG, GCC = "clang-19", "gcc"
# Every build has debug info, so that variants differ in their profile alone.
PLAIN_FLAGS = {CLANG: ["-g", "-fdebug-info-for-profiling"], GCC: ["-g"]}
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


def compile_to(output: Path, workload: Workload, compiler: str, flags: Sequence[str]) -> None:
    linker = ["-fuse-ld=lld"] if compiler.startswith("clang") else []
    common = ["-O2", "-w", "-Wl,--build-id", *linker]
    harness.run(
        [harness.tool(compiler), *common, *workload.sources, *workload.flags, *flags, "-o", output]
    )


def build(
    workload: Workload, compiler: str, name: str, flags: Sequence[str], inputs: Sequence[Path] = ()
) -> Path:
    """Builds at -O2 with FLAGS. INPUTS are the profiles that those name."""
    key = fingerprint(workload.sources, workload.flags, list(flags), *inputs)
    program = folder(workload.name) / f"{compiler}-{name}-{key}"
    if not program.exists():
        print(f"building {workload.name} with {compiler}: {name}", file=sys.stderr)
        compile_to(program.with_suffix(".part"), workload, compiler, flags)
        program.with_suffix(".part").rename(program)
    return program


def plain_build(workload: Workload, compiler: str) -> Path:
    return build(workload, compiler, "plain", PLAIN_FLAGS[compiler])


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


def gcc_use_flags(profile: Path) -> list[str]:
    """What `convert` advises, which depends on the gcov version in the profile's header."""
    version = int.from_bytes(profile.read_bytes()[4:8], "little")
    return [f"-fauto-profile={profile}", *(["-fno-unroll-loops"] if version < 3 else [])]


def sampled_build(workload: Workload, compiler: str, name: str, recordings: Sequence[Path]) -> Path:
    """Rebuilds with the profile of RECORDINGS, which are of the plain build."""
    is_clang = compiler == CLANG
    profile = convert(recordings, plain_build(workload, compiler), ".prof" if is_clang else ".gcov")
    use = [f"-fprofile-sample-use={profile}"] if is_clang else gcc_use_flags(profile)
    return build(workload, compiler, name, [*PLAIN_FLAGS[compiler], *use], [profile])


def instrumented_build(workload: Workload, compiler: str) -> Path:
    """The build that the compiler's own counters give: what sampling is measured against."""
    key = fingerprint(workload.sources, workload.flags, workload.training)
    program = folder(workload.name) / f"{compiler}-instrumented-{key}"
    if program.exists():
        return program
    print(f"building {workload.name} with {compiler}: instrumented", file=sys.stderr)
    # GCC finds its counts by the output's name, so both builds get the same one.
    counts = folder(f"{workload.name}/{compiler}-counts")
    output = counts / "program"
    compile_to(output, workload, compiler, [f"-fprofile-generate={counts}"])
    harness.run(in_scratch([output, *workload.training]))
    if compiler == CLANG:
        merge = [harness.tool("llvm-profdata-19"), "merge", "-o", str(counts / "default.profdata")]
        harness.run([*merge, *counts.glob("*.profraw")])
    compile_to(output, workload, compiler, [f"-fprofile-use={counts}"])
    output.rename(program)
    shutil.rmtree(counts)
    return program
