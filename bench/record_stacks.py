#!/usr/bin/env python3
"""How whole and how large the stacks of `record -g` are, for programs without frame pointers.

Each program is recorded beside a busy loop for every core, so that the recorder has to wait for
its turns. Run it as an ordinary user too, whose rings are smaller. record_overhead.py measures
the slowdown of the same programs.
"""

import argparse
import contextlib
import json
import os
import resource
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import harness

LEAST_WHOLE = 0.98
MOST_GROWTH = 2
# Debian's python3 has no frame for main(), which only jumps to this function.
MAINS = {"main", "Py_BytesMain"}
PYTHON_WORK = """
import ast, difflib, json, re
text = open(difflib.__file__).read()
for _ in range(12):
    tree = ast.parse(text)
    compile(ast.unparse(tree), "", "exec")
    words = re.findall(r"\\w+", ast.dump(tree))
    json.loads(json.dumps([{word: len(word)} for word in sorted(words)], indent=1))
"""
SERVE_AND_LOAD = """
"$1" --bind 127.0.0.1 --port "$3" --save '' >/dev/null &
until "$2"-cli -p "$3" ping >/dev/null 2>&1; do sleep 0.01; done
"$2"-benchmark -p "$3" -q -n 100000 -P 16 -r 100000 -t set,get,lpush,sadd,zadd,hset >/dev/null
"$2"-cli -p "$3" shutdown nosave
wait
"""


def redis() -> harness.Command:
    """The server, and its own benchmark as the load."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = harness.tool("redis-server")
    return ["sh", "-c", SERVE_AND_LOAD, "sh", server, server.removesuffix("-server"), port]


def cpp() -> harness.Command:
    program = harness.work_folder("record") / "stacks_workload"
    if not program.exists():
        source = harness.ROOT / "bench/stacks_workload.cc"
        harness.run([harness.tool("g++"), "-O2", source, "-o", program])
    return [program, 50]


# By the name of the thread that counts.
PROGRAMS: dict[str, Callable[[], harness.Command]] = {
    "redis-server": redis,
    "python3": lambda: ["/usr/bin/python3", "-c", PYTHON_WORK],
    "stacks_workload": cpp,
}


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def record(name: str, flags: harness.Command) -> tuple[Path, int]:
    """The recording, and how many samples it lost."""
    data = harness.work_folder("record") / f"{name}-{flags[-1]}.data"
    command = PROGRAMS[name]()
    with busy_cores():
        harness.run([harness.perfmill(), "record", "-N", *flags, "-o", data, "--", *command])
    facts = json.loads(harness.run([harness.perfmill(), "info", "--json", data]))
    return data, facts["lost_samples"]


def count_whole(data: Path, name: str) -> tuple[int, int]:
    """The thread's samples that reach main() without a gap, and all of them."""
    text = harness.folded_samples(data)
    whole = total = 0
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        thread, *frames = stack.split(";")
        if thread == name:
            total += int(count)
            whole += int(count) * bool(MAINS & set(frames) and "[missing callers]" not in frames)
    return whole, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", action="append", choices=PROGRAMS, help="default: all")
    options = parser.parse_args()
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] // 1024
    print(f"User {os.geteuid()}, who may lock {limit} KiB, on {harness.describe_machine()}\n")
    print(
        "| Program | Samples | Reach `main` | With `--call-graph fp` | Lost | File, against `fp` |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    holds = True
    for name in options.program or PROGRAMS:
        data, lost = record(name, ["-g"])
        plain, _ = record(name, ["--call-graph", "fp"])
        whole, total = count_whole(data, name)
        plain_whole, plain_total = count_whole(plain, name)
        growth = data.stat().st_size / plain.stat().st_size
        shares = f"{whole / total:.1%} | {plain_whole / plain_total:.1%}"
        print(f"| {name} | {total} | {shares} | {lost} | {growth:.2f} |", flush=True)
        holds &= whole >= LEAST_WHOLE * total and not lost and growth <= MOST_GROWTH
    claim = f"{LEAST_WHOLE:.0%} whole, none lost, in at most {MOST_GROWTH} times the room"
    if not harness.check(claim, holds):
        sys.exit(1)


if __name__ == "__main__":
    main()
