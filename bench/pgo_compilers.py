"""A workload's plain and instrumented builds, and the one that `perfmill optimize` leaves."""

import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
from pgo_steps import fingerprint
from pgo_workloads import Workload, folder


@dataclass(frozen=True)
class Compiler:
    name: str
    drivers: dict[str, str]  # by language
    conda: str | None = None
    profdata: str | None = None  # LLVM's counts must be merged before they are used

    def command(self, workload: Workload, output: Path, flags: Sequence[str] = ()) -> str:
        """The shell command that builds WORKLOAD."""
        driver = harness.tool(self.drivers[workload.language], self.conda)
        if workload.language == "rust":
            crate, program = workload.sources
            library = output.with_name(f"lib{workload.name}.rlib")
            start = [driver, "-Copt-level=3", "--cap-lints=allow", *workload.flags, *flags]
            steps = [
                [*start, "--crate-type=lib", f"--crate-name={workload.name}", crate],
                [*start, f"--extern={workload.name}={library}", program],
            ]
            steps[0] += ["-o", str(library)]
        else:
            start = [driver, "-O2", "-w", "-Wl,--build-id", *self.surroundings(driver)]
            steps = [[*start, *workload.sources, *workload.flags, *flags]]
        steps[-1] += ["-o", str(output)]
        return " && ".join(map(shlex.join, steps))

    def surroundings(self, driver: str) -> list[str]:
        """A compiler from conda is to use the system's C library, and its own C++ library."""
        if not self.conda:
            return ["-fuse-ld=lld"] if self.profdata else []
        multiarch = harness.run(["gcc", "-print-multiarch"]).strip()
        return [
            "--sysroot=/",
            f"-idirafter/usr/include/{multiarch}",
            f"-B/usr/lib/{multiarch}",
            f"-Wl,-rpath,{Path(driver).parents[1] / 'lib'}",
        ]


COMPILERS = {
    compiler.name: compiler
    for compiler in (
        Compiler(
            "llvm",
            {"c": "clang-19", "c++": "clang++-19", "rust": "rustc"},
            profdata="llvm-profdata-19",
        ),
        Compiler("gcc12", {"c": "gcc-12", "c++": "g++-12"}),
        Compiler("gcc16", {"c": "gcc", "c++": "g++"}, conda="gcc16"),
    )
}


def cached(
    workload: Workload, compiler: Compiler, name: str, make: Callable[[Path], None], *inputs: object
) -> Path:
    """The program that MAKE writes, in an empty folder, to the path that it is given."""
    drivers = [Path(path) for path in workload.sources if Path(path).is_relative_to(harness.ROOT)]
    names = [Path(path).name for path in workload.sources]
    key = fingerprint(names, workload.flags, *drivers, *inputs)
    place = folder(workload.name) / f"{compiler.name}-{name}-{key}"
    if not (place / "done").exists():
        print(f"building {workload.name} with {compiler.name}: {name}", file=sys.stderr)
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir()
        make(place / "program")
        (place / "done").touch()
    return place / "program"


def training_command(workload: Workload, program: Path) -> harness.Command:
    return ["env", "-C", program.parent, *workload.launcher, program, *workload.training]


def plain(workload: Workload, compiler: Compiler) -> Path:
    def make(program: Path) -> None:
        harness.run(["sh", "-c", compiler.command(workload, program)])

    return cached(workload, compiler, "plain", make)


def instrumented(workload: Workload, compiler: Compiler) -> Path:
    """The build that the compiler's own counters give: what sampling is measured against."""
    is_rust = workload.language == "rust"
    option = "-Cprofile" if is_rust else "-fprofile"

    def make(program: Path) -> None:
        counts = program.with_name("counts")
        flags = [f"{option}-generate={counts}"]
        harness.run(["sh", "-c", compiler.command(workload, program, flags)])
        harness.run(training_command(workload, program))
        if compiler.profdata:
            profdata = harness.tool("llvm-profdata-22" if is_rust else compiler.profdata)
            merged = counts / "merged.profdata"
            harness.run([profdata, "merge", "-o", merged, *counts.glob("*.profraw")])
            flags = [f"{option}-use={merged}"]
        else:
            # Threads race for the counters.
            correction = ["-fprofile-correction"] if "-pthread" in workload.flags else []
            flags = [f"{option}-use={counts}", *correction]
        harness.run(["sh", "-c", compiler.command(workload, program, flags)])

    return cached(workload, compiler, "instrumented", make, workload.training)


def optimized(workload: Workload, compiler: Compiler) -> Path:
    """Made anew whenever perfmill has changed."""

    def make(program: Path) -> None:
        training = shlex.join(map(str, training_command(workload, program)))
        commands = ["--build", compiler.command(workload, program), "--train", training]
        profiles = ["-o", str(program.with_name("profiles"))]
        harness.run([harness.perfmill(), "optimize", *commands, *profiles])

    return cached(workload, compiler, "optimized", make, harness.perfmill(), workload.training)
