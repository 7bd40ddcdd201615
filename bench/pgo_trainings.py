"""Training runs of several kinds: batch programs, a server, threads, and many short processes."""

import functools
import shlex
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
import pgo_steps
from pgo_steps import CLANG, PLAIN_FLAGS
from pgo_workloads import WORKLOADS, Workload, folder, unpack

SERVE_AND_LOAD = """
port=$1; shift
"$@" --bind 127.0.0.1 --port "$port" --save '' >/dev/null &
# Only the server is to be sampled.
unset PERFMILL_AGENT
until redis-cli -p "$port" ping >/dev/null 2>&1; do kill -0 $! || exit 1; sleep 0.05; done
redis-benchmark -p "$port" -q -n 100000 -P 16 -r 100000 -t set,get,incr,lpush,sadd,zadd,hset
redis-cli -p "$port" shutdown nosave
wait
"""


@dataclass(frozen=True)
class Training:
    name: str
    program: Path
    # From the words that start the program, the command of a whole run.
    command: Callable[[harness.Command], harness.Command]
    # All that decides what a run does, besides the program.
    inputs: object


def batch(workload: Workload, program: Path) -> Training:
    arguments = workload.training
    return Training(workload.name, program, lambda start: [*start, *arguments], arguments)


def plain_batch(name: str) -> Training:
    workload = WORKLOADS[name]()
    return batch(workload, pgo_steps.plain_build(workload))


def redis() -> Training:
    tree = unpack("redis")
    program = tree / "src/redis-server"
    if not program.exists():
        flags = f"OPTIMIZATION=-O2 {' '.join(PLAIN_FLAGS)}"
        settings = [f"CC={harness.tool(CLANG)}", flags, "MALLOC=libc", "USE_SYSTEMD=no"]
        harness.run(["make", "-C", program.parent, *settings, program.name])
    harness.tool("redis-benchmark")

    def command(start: harness.Command) -> harness.Command:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return ["sh", "-c", SERVE_AND_LOAD, "sh", probe.getsockname()[1], *start]

    return Training("redis", program, command, SERVE_AND_LOAD)


def openmp() -> Training:
    source = harness.ROOT / "bench/openmp_workload.c"
    workload = Workload("openmp", [str(source)], ["-fopenmp", "-lm"], training=[], timing=[])
    program = pgo_steps.build(workload, "plain", PLAIN_FLAGS, [source])
    # Under Valgrind, a thread that spins would keep the others waiting.
    settings = ["OMP_NUM_THREADS=4", "OMP_WAIT_POLICY=passive"]
    return Training("openmp", program, lambda start: ["env", *settings, *start], settings)


def build() -> Training:
    """make runs tcc on each of Lua's files, which takes a few milliseconds."""
    tcc = WORKLOADS["tcc"]()
    flags = [word for word in tcc.training if word.startswith("-")]
    sources = WORKLOADS["lua"]().sources
    rules = f"all: {' '.join(f'{source}.job' for source in sources)}\n"
    rules += f"%.job:\n\t$(CC) {shlex.join(flags)} $* -o $(*F).o\n"
    makefile = folder("build") / "Makefile"
    makefile.write_text(rules)

    def command(start: harness.Command) -> harness.Command:
        return ["make", "-r", "-j2", "-f", makefile, f"CC={shlex.join(map(str, start))}"]

    return Training("build", pgo_steps.plain_build(tcc), command, rules)


TRAININGS: dict[str, Callable[[], Training]] = {
    **{name: functools.partial(plain_batch, name) for name in WORKLOADS},
    "redis": redis,
    "openmp": openmp,
    "build": build,
}
