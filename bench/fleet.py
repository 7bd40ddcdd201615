#!/usr/bin/env python3
"""Measures digests, merges, the Dask driver and the flame graph page: the figures of the docs.

    bench/fleet.py [size] [merge] [growth] [host] [dask] [page]    all of them by default

The workload is Debian's Python, whose stacks are deep and varied.
"""

import importlib
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
from harness import Command, check, compare, perfmill, print_costs, run, tool

WORKLOAD = """
import glob, json, os, random, re, sys, sysconfig, time, zlib
paths = glob.glob(sysconfig.get_path("stdlib") + "/*.py")
while time.process_time() < float(sys.argv[1]):
    text = open(random.choice(paths)).read()
    compile(text, "module", "exec")
    json.loads(json.dumps(re.findall(r"\\w+", text)))
    zlib.compress(text.encode() + os.urandom(20000), 1)
"""
BURSTS = 20
WORK = harness.work_folder("fleet")


def test_support(name: str) -> Any:
    """The browser, the network namespace and the pprof writer are the tests'."""
    sys.path.insert(0, str(harness.ROOT / "tests" / "e2e"))
    return importlib.import_module(f"support.{name}")


def workload(seconds: float) -> Command:
    return ["/usr/bin/python3", "-c", WORKLOAD, str(seconds)]


def record(name: str, seconds: float, frequency: int, stack_bytes: int) -> Path:
    path = WORK / name
    if not path.exists():
        flags: Command = ["-F", frequency, "--call-graph", f"dwarf,{stack_bytes}"]
        run([perfmill(), "record", *flags, "-o", path, "--", *workload(seconds)])
    return path


def bursts() -> list[Path]:
    """Digests of 1,000 samples each: a core that is busy for ten seconds, at 99 Hz."""
    digests = [WORK / f"burst-{number}.pmd" for number in range(BURSTS)]
    for digest in digests:
        if not digest.exists():
            recording = record("burst.data", 1, 999, 32768)
            run([perfmill(), "convert", recording, "--labels", "comm", "-o", digest])
            recording.unlink()
    return digests


def folder_of(count: int) -> Path:
    """COUNT digests. They repeat the bursts, so that the distinct stacks stay the same."""
    folder, digests = WORK / f"digests-{count}", bursts()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(count):
        os.link(digests[number % BURSTS], folder / f"{number}.pmd")
    return folder


def describe(digest: Path) -> str:
    facts = json.loads(run([perfmill(), "dump", "--json", digest]))
    samples = sum(event["samples"] for event in facts["events"])
    return f"{samples:,} samples, {facts['stacks']:,} stacks, {digest.stat().st_size:,} bytes"


def measure_size() -> None:
    recording, digest = record("large.data", 16, 3999, 8192), WORK / "large.pmd"
    costs = compare(
        {
            "to a digest": [perfmill(), "convert", recording, "-o", digest],
            "digest to pprof": [perfmill(), "convert", digest, "-o", WORK / "late.pb.gz"],
            "straight to pprof": [perfmill(), "convert", recording, "-o", WORK / "direct.pb.gz"],
        }
    )
    size = recording.stat().st_size
    print_costs(f"A recording of {size / 1e6:.0f} MB; its digest: {describe(digest)}", costs)
    ratio = size / digest.stat().st_size
    check(f"the digest is at least 100 times smaller ({ratio:.0f})", ratio >= 100)
    same = (WORK / "late.pb.gz").read_bytes() == (WORK / "direct.pb.gz").read_bytes()
    check("both ways give the same pprof file", same)


def measure_merge() -> None:
    total = WORK / "total.pmd"
    merges: dict[str, Command] = {
        f"{count:,} digests": [perfmill(), "merge", folder_of(count), "-o", total]
        for count in (100, 1000, 10000)
    }
    costs = compare(merges)
    print_costs(f"Merging digests of {describe(bursts()[0])}; the sum: {describe(total)}", costs)
    some, many = costs["1,000 digests"], costs["10,000 digests"]
    check("ten times the digests take at most 12 times as long", many.cpu_s <= 12 * some.cpu_s)
    check("and at most a fifth more memory", many.peak_mb <= 1.2 * some.peak_mb)

    profiles = [WORK / f"{digest.stem}.pb.gz" for digest in bursts()]
    for digest, profile in zip(bursts(), profiles):
        run([perfmill(), "convert", digest, "-o", profile])
    go: Command = ["env", "CGO_ENABLED=0", "GOTOOLCHAIN=local", "GOPROXY=off", tool("go", "go")]
    pprof: Command = [*go, "tool", "pprof", "-proto", "-symbolize=none", "-output"]
    output = WORK / "total.pb.gz"
    run([*pprof, output, profiles[0]])  # the first use builds the tool
    peers: dict[str, Command] = {
        "perfmill, from digests": [perfmill(), "merge", *bursts() * 10, "-o", output],
        "perfmill, from pprof files": [perfmill(), "merge", *profiles * 10, "-o", output],
        "pprof -proto": [*pprof, output, *profiles * 10],
    }
    print_costs(f"{10 * BURSTS} profiles to one pprof file", compare(peers))


def measure_host() -> None:
    with subprocess.Popen(list(map(str, workload(100)))) as target:
        try:
            commands: dict[str, Command] = {}
            for kind in ("fp", "dwarf,32768"):
                shutil.rmtree(WORK / kind, ignore_errors=True)
                series: Command = ["--every", "10s", "--bursts", 1, "--output-dir", WORK / kind]
                flags: Command = ["-p", target.pid, "-F", 99, "--call-graph", kind]
                commands[kind] = [perfmill(), "record", *flags, *series]
            print_costs("One burst of ten seconds at 99 Hz", compare(commands, repeats=2))
        finally:
            target.kill()
    for kind in commands:
        print(f"{kind}: {describe(next((WORK / kind).iterdir()))}")


def measure_dask() -> None:
    folder, output, local = folder_of(10000), WORK / "dask", WORK / "local.pmd"
    driver: Command = [tool("python", "dask"), "-B", harness.ROOT / "fleet" / "perfmill-fleet"]
    flags: Command = ["-o", output, "--workers", 2, "--perfmill", perfmill()]
    command = test_support("isolation").without_network(*driver, folder, *flags)
    shutil.rmtree(output, ignore_errors=True)
    merge: Command = [perfmill(), "merge", folder, "-o", local]
    costs = compare({"one local merge": merge, "two workers": command, "rerun": command}, repeats=1)
    print_costs("10,000 digests; the driver also writes the profiles of each build id", costs)
    check("both give the same digest", local.read_bytes() == (output / "all.pmd").read_bytes())


def made_up_stacks(count: int) -> list[tuple[str, tuple[int, int]]]:
    """Distinct stacks of 30 frames, which fan out among 5,000 functions."""
    chance, stacks = random.Random(1), set[str]()
    while len(stacks) < count:
        frames = [0]
        for _ in range(29):
            frames.append((frames[-1] * 31 + 1 + int(chance.expovariate(1.1))) % 5000)
        stacks.add(";".join(f"module{frame % 40}::function{frame}" for frame in frames))
    return [(stack, (1 + int(chance.paretovariate(1.5)), 1)) for stack in sorted(stacks)]


def measure_growth() -> None:
    merges: dict[str, Command] = {}
    for count in (100_000, 400_000):
        digest = WORK / f"distinct-{count}.pmd"
        profile = test_support("stored").write_pprof(WORK / "distinct.pb.gz", made_up_stacks(count))
        run([perfmill(), "convert", profile, "-o", digest])
        merges[describe(digest)] = [perfmill(), "merge", digest, digest, "-o", WORK / "total.pmd"]
    print_costs("Merging two digests whose stacks have 30 frames", compare(merges))


def measure_page() -> None:
    page = WORK / "page.html"
    profile = test_support("stored").write_pprof(WORK / "page.pb.gz", made_up_stacks(100_000))
    cost = harness.measure([perfmill(), "convert", profile, "-o", page])
    print(f"\n100,000 stacks: {page.stat().st_size / 1e6:.1f} MB, written in {cost.wall_s:.2f} s\n")
    browser = test_support("browser").Chromium(WORK / "chromium")
    steps: dict[str, Callable[[], object]] = {
        "open": lambda: browser.open(page),
        "point at a frame": lambda: (browser.move(200, 200), browser.settle()),
        "zoom in": lambda: browser.click(200, 200),
        "zoom out": lambda: browser.press("Escape"),
        "invert": lambda: browser.press("i"),
        "search, for each key": lambda: browser.press("/", "7"),
        "sort the table": lambda: browser.click_on("th.name"),
    }
    try:
        rounds = [{name: time_of(step) for name, step in steps.items()} for _ in range(3)]
    finally:
        browser.close()
    medians = {name: sorted(one[name] for one in rounds)[1] for name in steps}
    for name, seconds in medians.items():
        print(f"| {name} | {1000 * seconds:.0f} ms |")
    slowest = max(seconds for name, seconds in medians.items() if name != "open")
    check("the page answers every action within half a second", slowest < 0.5)


def time_of(step: Callable[[], object]) -> float:
    started = time.perf_counter()
    step()
    return time.perf_counter() - started


def main() -> None:
    parts = {
        "size": measure_size,
        "merge": measure_merge,
        "growth": measure_growth,
        "host": measure_host,
        "dask": measure_dask,
        "page": measure_page,
    }
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    print(harness.describe_machine())
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
