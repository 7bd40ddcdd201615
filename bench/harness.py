"""What the benchmarks share: finding tools, and measuring commands side by side."""

import functools
import os
import platform
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("PERFMILL_BUILD", ROOT / "build")).resolve()
CACHE = Path.home() / ".cache/perfmill"
CONDA_TOOLS = Path(os.environ.get("PERFMILL_TOOLS", CACHE / "tools"))
# A debuginfod server would be measured along with the tool that asks it.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "DEBUGINFOD_URLS"}
NEWEST_LLVM = "llvm-22"
NEWEST_PACKAGES = ("linux-perf", NEWEST_LLVM)

Command = Sequence[str | int | Path]


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


def work_folder(topic: str) -> Path:
    """Where a benchmark keeps its inputs between runs: under $PERFMILL_BENCH, or the cache."""
    folder = Path(os.environ.get("PERFMILL_BENCH", CACHE / "bench")).resolve() / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def tool(name: str, conda: str | None = None) -> str:
    """A program in the environment made from scripts/packages/[bench-]CONDA.conda, or on PATH."""
    path = shutil.which(name, path=CONDA_TOOLS / conda / "bin") if conda else None
    path = path or shutil.which(name)
    if not path:
        sys.exit(f"{name} is not installed: run scripts/install-packages bench")
    return path


def newest(name: str) -> Path:
    """A peer as Debian unstable has it, run with the libraries of its root. Its PATH finds perf."""
    root = Path(os.environ.get("PERFMILL_ROOTS", CACHE / "roots")) / "sid"
    programs = {name: root / "usr/lib" / NEWEST_LLVM / "bin" / name, "perf": root / "usr/bin/perf"}
    if not all(path.exists() for path in programs.values()):
        run([ROOT / "scripts/in-debian", "sid", "apt-get", "install", "-y", *NEWEST_PACKAGES])
    libraries = root / "usr/lib" / run([tool("gcc"), "-print-multiarch"]).strip()
    loader, folder = next(libraries.glob("ld-linux*")), work_folder("newest")
    for each, path in programs.items():
        words = shlex.join(map(str, [loader, "--library-path", libraries, path]))
        script = f'#!/bin/sh\nPATH={shlex.quote(str(folder))}:$PATH exec {words} "$@"\n'
        (folder / each).write_text(script)
        (folder / each).chmod(0o755)
    return folder / name


def perfmill(name: str = "perfmill") -> Path:
    """The command, or one of its drop-in names."""
    if not (BUILD / name).exists():
        sys.exit(f"there is no {BUILD / name}: build it, or set PERFMILL_BUILD")
    return BUILD / name


@functools.cache
def confine() -> Command:
    """Words that run a command with perf_event_open and ptrace denied by seccomp."""
    program = work_folder("record") / "confine"
    run([tool("gcc"), "-O2", ROOT / "bench/confine.c", "-o", program])
    return [program]


def folded_samples(recording: Path, *flags: str) -> str:
    """Folded stacks that count samples, whatever their periods are."""
    form: Command = ["--weight", "samples", "--to", "folded", "-o", "-"]
    return run([perfmill(), "convert", *flags, recording, *form])


def run(command: Command, keep_output: bool = True) -> str:
    """Returns what COMMAND prints. A failure ends the benchmark: its time would mean nothing."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if result.returncode:
        sys.exit(f"{shlex.join(words)} exited with {result.returncode}:\n{result.stderr[-2000:]}")
    return result.stdout or ""


def debug_file(binary: Path) -> Path:
    """Where the distribution's debug package puts it."""
    identifier = run([tool("readelf"), "-n", binary]).split("Build ID: ")[1].split()[0]
    return Path(f"/usr/lib/debug/.build-id/{identifier[:2]}/{identifier[2:]}.debug")


def warm(command: Command) -> None:
    """Reads the files that COMMAND names. Some hosts drop them from memory during a peer's turn."""
    files = {word for word in command if isinstance(word, Path) and word.is_file()}
    run(["cat", *files], keep_output=False)


def measure(command: Command) -> Cost:
    """Runs COMMAND once, discarding what it prints."""
    warm(command)
    # A direct child would inherit this process's peak memory, so GNU time stands in between.
    with tempfile.NamedTemporaryFile("r") as report:
        timed: Command = [tool("time"), "-f", "%M", "-o", report.name, *command]
        cpu_before, started = children_cpu_s(), time.perf_counter()
        run(timed, keep_output=False)
        wall_s = time.perf_counter() - started
        return Cost(wall_s, children_cpu_s() - cpu_before, int(report.read()) * 1024 / 1e6)


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(commands: Mapping[str, Command], repeats: int = 3) -> dict[str, Cost]:
    """Median times and the highest peak. Commands take turns, so changing load hits them alike."""
    rounds = [{label: measure(one) for label, one in commands.items()} for _ in range(repeats)]
    return {
        label: Cost(
            statistics.median(costs[label].wall_s for costs in rounds),
            statistics.median(costs[label].cpu_s for costs in rounds),
            max(costs[label].peak_mb for costs in rounds),
        )
        for label in commands
    }


def print_costs(title: str, costs: Mapping[str, Cost]) -> None:
    """A Markdown table. Each ratio is that row's time over the first row's."""
    first = next(iter(costs.values()))
    width = max(map(len, costs))
    print(f"\n{title}\n")
    print(f"| {'':{width}} | Wall s | Ratio |  CPU s | Ratio | Peak MB |")
    print(f"| {'-' * width} | -----: | ----: | -----: | ----: | ------: |")
    for label, cost in costs.items():
        wall = f"{cost.wall_s:6.3f} | {cost.wall_s / first.wall_s:5.1f}"
        cpu = f"{cost.cpu_s:6.2f} | {cost.cpu_s / first.cpu_s:5.1f}"
        print(f"| {label:{width}} | {wall} | {cpu} | {cost.peak_mb:7.0f} |", flush=True)


def check(claim: str, holds: bool) -> bool:
    """Prints whether a target is met."""
    print(f"{'met' if holds else 'MISSED'}: {claim}", flush=True)
    return holds


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    processor = models[0] if models else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, load {os.getloadavg()[0]:.1f}"
