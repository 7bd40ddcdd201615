"""The recordings of real programs that several benchmarks convert. Each is made once, and kept."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
import inflate
from harness import Command, perfmill, run, tool

WORK = harness.work_folder("convert")
PYTHON_WORKLOAD = Path(__file__).with_name("python_workload.py")
DWARF: Command = ["--call-graph", "dwarf", "-F", 3000]
EMBEDDER = """int Py_BytesMain(int, char **);
int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
"""


@dataclass(frozen=True)
class Case:
    """A recording is repeated until it has SAMPLES and SIZE."""

    title: str
    record: Callable[[Path], None]
    has_dwarf_stacks: bool
    samples: int = 0
    size: int = 0


def perf_record(output: Path, flags: Command, command: Command) -> None:
    fixed = ["record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u"]
    run([tool("perf"), *fixed, *flags, "-o", output, "--", *command], keep_output=False)


def record_gofmt(output: Path) -> None:
    """Formats Go's library, in one process. cmd/ and go/ hold files that are meant to be wrong."""
    source = Path(run([tool("go", conda="go"), "env", "GOROOT"]).strip()) / "src"
    packages = "archive bufio bytes compress crypto database debug encoding fmt html image log math"
    packages += " mime net os reflect regexp runtime sort strconv strings sync syscall text time"
    folders = [source / name for name in packages.split()]
    gofmt: Command = [tool("gofmt", conda="go"), "-l", *folders * 7]
    perf_record(output, ["-g", "-F", 25000], gofmt)


def record_python(output: Path) -> None:
    perf_record(output, DWARF, ["/usr/bin/python3", PYTHON_WORKLOAD, 21])


def record_compressed(output: Path) -> None:
    perf_record(output, [*DWARF, "-z"], ["/usr/bin/python3", PYTHON_WORKLOAD, 21])


def record_libpython(output: Path) -> None:
    (WORK / "embedder.c").write_text(EMBEDDER)
    run([tool("gcc"), WORK / "embedder.c", "-l:libpython3.11.so.1.0", "-o", WORK / "embedder"])
    perf_record(output, DWARF, [WORK / "embedder", PYTHON_WORKLOAD, 21])


def record_node(output: Path) -> None:
    """The names of its code stay in /tmp/perf-PID.map."""
    node: Command = [
        tool("node"),
        "--perf-basic-prof",
        Path(__file__).with_name("node_workload.js"),
    ]
    perf_record(output, ["-g", "-F", 25000], ["env", "-C", WORK, *node, 20])


def record_system(output: Path) -> None:
    run([sys.executable, harness.ROOT / "tests/drivers/record_system.py", output])


CASES = {
    "fp": Case("Frame pointers: gofmt", record_gofmt, False, samples=1_000_000),
    "node": Case("Frame pointers: Node.js", record_node, False, samples=1_000_000),
    "system": Case("Frame pointers: a whole system", record_system, False, samples=1_000_000),
    "dwarf": Case("DWARF stacks: python3", record_python, True, size=500_000_000),
    "shared": Case("DWARF stacks: libpython", record_libpython, True, size=500_000_000),
    "zstd": Case("DWARF stacks: python3, with -z", record_compressed, True),
}


def recorded_samples(recording: Path) -> int:
    return int(json.loads(run([perfmill(), "info", "--json", recording]))["samples"])


def converted_samples(recording: Path) -> int:
    folded = harness.folded_samples(recording, "--no-inline")
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())


def prepare(name: str, record_again: bool = False) -> tuple[Path, int]:
    """The input, and how often it plays the recording: more than once if that fell short."""
    case, recording = CASES[name], WORK / f"{name}.data"
    if record_again or not recording.exists():
        print(f"Recording {recording}", file=sys.stderr)
        unfinished = recording.with_suffix(".part")
        case.record(unfinished)
        unfinished.replace(recording)
    shortfall = case.samples / recorded_samples(recording), case.size / recording.stat().st_size
    passes = max(1, math.ceil(max(shortfall)))
    if passes == 1:
        return recording, passes
    repeated = WORK / f"{name}-repeated.data"
    inflate.inflate(recording, repeated, passes)
    return repeated, passes
