#!/usr/bin/env python3
"""How near conversion comes to a count-only floor, how it scales with threads, and hard cases.

  floor      each conversion benchmark beside bench/floor.c, with one thread and with two
  mappings   a recording of a million mappings
  large      Ceph's tools: C++ with about 500 MB of debug info, from Debian's packages
  crowds     very many processes that have exited, binaries, JIT functions, and small inputs
  small      recordings of a few hundred samples, with kernel frames and without

The exit status is 1 when a target is missed.
"""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import autofdo
import convert
import harness
import inflate
import recordings
from harness import Command, perfmill, run, tool

WORK = harness.work_folder("scale")
OUT = WORK / "out.pb.gz"

MAPPER = """
#include <fcntl.h>
#include <sys/mman.h>
int main(int argc, char **argv)
{
	int fd = open(argv[0], O_RDONLY);
	char *start = mmap(0, 1L << 33, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(start, 1L << 33);
	for (long i = 0; i < 1000000; i++)
		munmap(mmap(start + i * 8192, 4096, PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0), 4096);
}
"""

BUSY = """
#include <unistd.h>
int main(void)
{
	for (volatile long i = 0; i < 300000000; i++)
		if (i % 2000 == 0)
			getppid();
}
"""

CEPH = """
cd "$1"
export LD_LIBRARY_PATH=$(printf %s: "$PWD"/root/usr/lib/*-gnu{,/ceph} "$PWD"/root/lib/*-gnu)
mkdir -p store
root/usr/bin/osdmaptool --no-config-file --createsimple 200 --with-default-pool --clobber \
    --pg-bits 7 map --mark-up-in --test-map-pgs --upmap moves
for round in $(seq 10); do
    root/usr/bin/ceph-kvstore-tool --no-config-file rocksdb store destructive-repair
done
"""


def twice_at_once(command: Command) -> Command:
    """Runs COMMAND, which ends with its output, on two processors, with one thread on each."""
    *words, output = map(str, command)
    runs = [
        shlex.join(["taskset", "-c", str(cpu), *words, f"{WORK}/{cpu}-{Path(output).name}", "-j1"])
        for cpu in sorted(os.sched_getaffinity(0))[:2]
    ]
    return ["sh", "-c", " & ".join(runs) + " && wait $!"]


def against_floor(title: str, recording: Path, command: Command, repeats: int) -> list[bool]:
    floor = WORK / "floor"
    run([tool("gcc"), "-O2", harness.ROOT / "bench/floor.c", "-o", floor])
    counted = run([floor, recording]).strip()
    commands: dict[str, Command] = {
        "floor": [floor, recording],
        "-j1": [*command, "-j1"],
        "-j2": [*command, "-j2"],
        "-j1, twice at once": twice_at_once(command),
    }
    costs = harness.compare(commands, repeats)
    harness.print_costs(f"{title}: {counted}", costs)
    distance = costs["-j2"].wall_s / costs["floor"].wall_s
    gain = costs["-j1"].wall_s / costs["-j2"].wall_s
    ceiling = 2 * costs["-j1"].wall_s / costs["-j1, twice at once"].wall_s
    print(f"two runs that share nothing give {ceiling:.2f} times one on this machine")
    return [
        harness.check(f"{distance:.2f} times the floor (at most 2)", distance <= 2),
        harness.check(f"two threads give {gain:.2f} times one (at least 1.6)", gain >= 1.6),
    ]


def floors(repeats: int) -> list[bool]:
    results = []
    for name in ("fp", "dwarf"):
        case, recording = recordings.CASES[name], recordings.prepare(name)[0]
        command = convert.convert(recording, "--no-inline")
        results += against_floor(case.title, recording, command, repeats)
    large = WORK / "branches.data"
    for name, size in (("small", 2 * 10**9), ("python", 200 * 10**6)):
        binary, seed = autofdo.recorded(name)
        try:
            inflate.inflate_to_size(seed, large, size)
            command = autofdo.convert(large, binary, WORK / "out.prof")
            results += against_floor(f"Branch stacks: {name}", large, command, repeats)
        finally:
            large.unlink(missing_ok=True)
    return results


def against_perf(
    title: str, recording: Path, flags: Command, repeats: int, most_mb: int
) -> list[bool]:
    perf = harness.newest("perf")
    ours: Command = [perfmill(), "convert", recording, *flags, "-o", OUT]
    commands: dict[str, Command] = {
        "perfmill convert --no-inline": [*ours, "--no-inline"],
        "perfmill convert": ours,
        "perf script --no-inline": [perf, "script", "--no-inline", "-i", recording],
    }
    samples = recordings.recorded_samples(recording)
    costs = harness.compare(commands, repeats)
    harness.print_costs(f"{title}, {samples:,} samples", costs)
    return [
        harness.check("all samples arrive", recordings.converted_samples(recording) == samples),
        harness.check(f"within {most_mb} MB", costs["perfmill convert"].peak_mb <= most_mb),
    ]


def mappings(repeats: int) -> list[bool]:
    recording = WORK / "mappings.data"
    if not recording.exists():
        (WORK / "mapper.c").write_text(MAPPER)
        run([tool("gcc"), "-O2", "-g", WORK / "mapper.c", "-o", WORK / "mapper"])
        recordings.perf_record(recording, ["-g", "-m", "64M"], [WORK / "mapper"])
    count = json.loads(run([perfmill(), "info", "--json", recording]))["record_types"]["MMAP2"]
    results = against_perf(f"{count:,} mappings", recording, [], repeats, 256)
    return [*results, harness.check("they are a million", count >= 10**6)]


def unpack_ceph() -> Path:
    """Downloads and unpacks it; nothing is installed."""
    root, archives = WORK / "root", WORK / "archives"
    if not root.exists():
        (archives / "partial").mkdir(parents=True, exist_ok=True)
        options = ["-o", "Debug::NoLocking=1", "-o", f"Dir::Cache::archives={archives}"]
        fetch = [tool("apt-get"), "-y", "--download-only", "--no-install-recommends", *options]
        run([*fetch, "install", "ceph-base", "ceph-base-dbg", "librados2-dbg"])
        for archive in archives.glob("*.deb"):
            run([tool("dpkg-deb"), "-x", archive, root])
            archive.unlink()
    return root


def large(repeats: int) -> list[bool]:
    root, recording = unpack_ceph(), WORK / "ceph.data"
    if not recording.exists():
        flags: Command = ["--call-graph", "dwarf", "-F", 10000, "-m", "64M"]
        recordings.perf_record(recording, flags, ["bash", "-ec", CEPH, "bash", WORK])
    return against_perf("Ceph", recording, ["--debug-dir", root / "usr/lib/debug"], repeats, 350)


def busy_program() -> Path:
    (WORK / "busy.c").write_text(BUSY)
    run([tool("gcc"), "-O2", "-g", WORK / "busy.c", "-o", WORK / "busy"])
    return WORK / "busy"


def crowd(kind: str, count: int) -> Command:
    recording = WORK / f"{kind}-{count}.data"
    if not recording.exists():
        driver = harness.ROOT / "tests/drivers/make_crowds.py"
        run([sys.executable, driver, kind, count, recording, busy_program()])
    return [perfmill(), "convert", recording, "--jit-dir", WORK, "--to", "folded", "-o", "-"]


def many_inputs(repeats: int) -> None:
    recording = WORK / "short.data"
    recordings.perf_record(recording, ["-g", "-F", 8000], [busy_program()])
    merge: Command = [perfmill(), "convert", "--no-inline", *[recording] * 200, "-o", OUT]
    costs = harness.compare({"-j1": [*merge, "-j1"], "-j2": [*merge, "-j2"]}, repeats)
    harness.print_costs(f"200 times {recordings.recorded_samples(recording)} samples", costs)


def crowds(repeats: int) -> list[bool]:
    processes = {f"{count:,} processes": crowd("processes", count) for count in (50_000, 500_000)}
    costs = harness.compare(processes, repeats)
    harness.print_costs("To folded stacks", costs)
    few, many = costs.values()
    sizes = {"copies": 100_000, "binaries": 100_000, "idle_jit": 2 * 10**6, "busy_jit": 2 * 10**6}
    others = {f"{count:,} {kind}": crowd(kind, count) for kind, count in sizes.items()}
    harness.print_costs("To folded stacks, once", harness.compare(others, 1))
    many_inputs(repeats)
    growth = many.peak_mb / few.peak_mb
    return [harness.check(f"{growth:.2f} times the memory (at most 1.2)", growth <= 1.2)]


def small(_repeats: int) -> list[bool]:
    commands: dict[str, Command] = {"cat /proc/kallsyms": ["cat", "/proc/kallsyms"]}
    for name, event in (("with kernel frames", "cpu-clock"), ("without", "cpu-clock:u")):
        recording = WORK / f"{event}.data"
        flags: Command = ["-q", "-N", "-g", "-F", 1500, "-e", event, "-o", recording]
        run([tool("perf"), "record", *flags, busy_program()])
        commands[name] = [perfmill(), "convert", recording, "-o", OUT]
    commands["without, --no-inline"] = [*commands["without"], "--no-inline"]
    # An empty root hides the debug info of the C library, which few machines have.
    commands["without, and only its program"] = [
        *commands["without"],
        *("--symfs", harness.work_folder("scale/empty"), "--binary", WORK / "busy"),
    ]
    costs = harness.compare(commands, 41)
    harness.print_costs(f"{recordings.recorded_samples(recording)} samples", costs)
    ratio = costs["with kernel frames"].wall_s / costs["cat /proc/kallsyms"].wall_s
    return [
        harness.check(f"{ratio:.1f} times the reading of kallsyms (under 2)", ratio < 2),
        harness.check("under 10 ms without", costs["without"].wall_s < 0.01),
    ]


PARTS: dict[str, Callable[[int], list[bool]]] = {
    "floor": floors,
    "mappings": mappings,
    "large": large,
    "crowds": crowds,
    "small": small,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each command (5)")
    arguments = parser.parse_args()
    print(harness.describe_machine())
    chosen = [PARTS[arguments.only]] if arguments.only else PARTS.values()
    results = [met for part in chosen for met in part(arguments.repeats)]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
