#!/usr/bin/env python3
"""Measures the way from a stopped collection to its trace.zip, and the loading of jitdumps.

    bench/collect.py [stop] [node] [jitdump]    all of them by default

The peer is what the perfcollect script runs: perf inject --jit, perf script and zip.
"""

import os
import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import harness
from harness import Command, Cost, check, compare, perfmill, print_costs, run, tool

PROGRAMS = harness.ROOT / "tests" / "programs" / "collect"
DOTNET = harness.CONDA_TOOLS / "dotnet" / "lib" / "dotnet"
FIELDS = "comm,pid,tid,cpu,time,period,event,ip,sym,dso,trace"
PEER = "perf inject, script, zip"
TARGET = 5
ROUNDS = 3


def fresh_folder(name: str) -> Path:
    folder = harness.work_folder("collect") / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def peer_command(folder: Path) -> Command:
    """Works on FOLDER/perf.data. Each run has a build-id cache of its own, as each pid is new."""
    script = f"""
        cd "$0" && run=$(mktemp -d -p .) && mkdir $run/t.trace && ln perf.data $run/t.trace &&
        perf="{tool("perf")} --buildid-dir $PWD/$run/cache" && cd $run/t.trace &&
        $perf inject --jit -i perf.data -o perf-jit.data &&
        $perf script -i perf-jit.data -F {FIELDS} > perf.data.txt &&
        cd .. && {tool("zip")} -qr ../peer-${{run##*.}}.zip t.trace
    """
    return ["sh", "-c", script, folder]


def count_frames(path: Path, name: str) -> int:
    with zipfile.ZipFile(path) as archive:
        (member,) = (member for member in archive.namelist() if member.endswith(".data.txt"))
        with archive.open(member) as text:
            return sum(name.encode() in line for line in text)


def judge(title: str, folder: Path, costs: dict[str, Cost], function: str) -> bool:
    """A time counts only if both archives name the workload's function."""
    print_costs(title, costs)
    ours, theirs = costs.values()
    frames = [count_frames(next(folder.glob(f"{name}*.zip")), function) for name in ("t.", "peer")]
    print(f"\nFrames named {function}: {frames[0]} by perfmill, {frames[1]} by perf")
    shutil.rmtree(folder)
    is_fast = theirs.wall_s >= TARGET * ours.wall_s
    return check(f"at least {TARGET}x faster", is_fast and frames[0] >= frames[1] > 0)


def build_managed(folder: Path) -> Command:
    compiler = max(DOTNET.glob("sdk/*/Roslyn/bincore/csc.dll"))
    references = max(DOTNET.glob("packs/Microsoft.NETCore.App.Ref/*/ref/net*"))
    flags = [f"-r:{path}" for path in references.glob("System.*.dll")]
    output = folder / "Managed.dll"
    run(
        [
            DOTNET / "dotnet",
            compiler,
            "-optimize",
            *flags,
            f"-out:{output}",
            PROGRAMS / "Managed.cs",
        ]
    )
    shutil.copy(compiler.with_suffix(".runtimeconfig.json"), folder / "Managed.runtimeconfig.json")
    return [DOTNET / "dotnet", output]


def measure_stop_once(folder: Path, program: Command) -> dict[str, Cost]:
    # perf needs all of these to name .NET's code; perfmill needs none.
    variables = {
        "DOTNET_PerfMapEnabled": "1",
        "DOTNET_PerfMapStubGranularity": "2",
        "DOTNET_EnableWriteXorExecute": "0",
        "DOTNET_PerfMapJitDumpPath": str(folder),
    }
    words = [str(word) for word in program]
    with subprocess.Popen(
        words, env=os.environ | variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as target:
        assert target.stdin and target.stdout
        target.stdout.readline()
        ours: Command = ["env", f"TMPDIR={folder}", perfmill()]
        run([*ours, "start", "t", "-pid", target.pid, "-nolttng"])
        for command in (b"split\n", b"library\n", b"events\n") * 7:
            target.stdin.write(command)
            target.stdout.readline()
        costs = {"perfmill stop": harness.measure([*ours, "stop", folder / "t"])}
    with zipfile.ZipFile(folder / "t.trace.zip") as archive:
        (folder / "perf.data").unlink(missing_ok=True)
        (folder / "perf.data").write_bytes(archive.read("t.trace/perf.data"))
    for old in folder.glob("peer*.zip"):
        old.unlink()
    return costs | {PEER: harness.measure(peer_command(folder))}


def measure_stop() -> bool:
    """`stop` also ends the EventPipe trace and converts it, which the peer has no part in."""
    folder = fresh_folder("stop")
    program = build_managed(folder)
    rounds = [measure_stop_once(folder, program) for _ in range(ROUNDS)]
    medians = {
        label: sorted((costs[label] for costs in rounds), key=lambda c: c.wall_s)[ROUNDS // 2]
        for label in rounds[0]
    }
    return judge("10 s of a small .NET program, at 1000 Hz", folder, medians, "Managed::Heavy")


def measure_node() -> bool:
    folder = fresh_folder("node")
    workload = """
        function descend(n) { return n < 2 ? n : descend(n - 1) + descend(n - 2); }
        while (process.cpuUsage().user < 20e6) descend(30);
    """
    record: Command = [perfmill(), "record", "-g", "-k", "1", "--sample-cpu", "-F", 10000]
    node: Command = [tool("node"), "--perf-prof", "-e", workload]
    run(["env", "-C", folder, *record, "-e", "cpu-clock", "--", *node])
    ours: Command = [perfmill(), "convert", folder / "perf.data", "-o", folder / "t.trace.zip"]
    costs = compare({"perfmill convert": ours, PEER: peer_command(folder)}, ROUNDS)
    return judge("20 s of Node with deep stacks, at 10,000 Hz", folder, costs, "descend")


def write_jitdump(folder: Path, count: int, step: int) -> Command:
    """COUNT functions STEP bytes apart, and a recording with a sample in the last."""
    base, pid = 0x7F00_0000_0000, 100
    with open(folder / f"jit-{pid}.dump", "wb") as dump:
        dump.write(struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, pid, 0, 0))
        for index in range(count):
            start = base + step * (index * 7919 % count)
            name = f"void [App] Type::Method{index}()\0".encode()
            body = struct.pack("<2I4Q", pid, pid, start, start, 128, index) + name + bytes(128)
            dump.write(struct.pack("<IIQ", 0, 16 + len(body), index + 1) + body)
    attr = struct.pack("<IIQQQ", 1, 64, 0, 1, 3).ljust(64, b"\0")
    recording = b"PERFILE2" + struct.pack("<QIHH", 16, 64, 0, 72) + attr
    (folder / "perf.data").write_bytes(
        recording + struct.pack("<IHHQII", 9, 2, 24, start, pid, pid)
    )
    command: Command = [perfmill(), "convert", folder / "perf.data", "--jit-dir", folder]
    command = [*command, "--to", "folded", "-o", "-"]
    assert f"Method{count - 1}()" in run(command)
    return command


def measure_jitdump() -> bool:
    counts = (50_000, 200_000, 800_000)
    is_linear = True
    for title, step in (("at scattered addresses", 128), ("all at one address", 0)):
        folders = [fresh_folder(f"jitdump-{count}") for count in counts]
        commands = {f"{n:,}": write_jitdump(f, n, step) for n, f in zip(counts, folders)}
        costs = compare(commands, 5)
        print_costs(f"A jitdump of this many functions, {title}", costs)
        _, middle, large = costs.values()
        is_linear &= large.cpu_s < 6 * middle.cpu_s
        for folder in folders:
            shutil.rmtree(folder)
    return check("four times the functions take under six times as long", is_linear)


def main() -> int:
    parts = {"stop": measure_stop, "node": measure_node, "jitdump": measure_jitdump}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    os.environ["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"
    harness.ENVIRONMENT.update(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    print(harness.describe_machine())
    return 0 if all([parts[name]() for name in sys.argv[1:] or parts]) else 1


if __name__ == "__main__":
    sys.exit(main())
