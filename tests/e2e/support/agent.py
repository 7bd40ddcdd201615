"""Running a program alone and with the agent in it."""

import json
from collections import Counter
from pathlib import Path

from support.recorder import LOOK_AHEAD, build
from support.tools import BUILD, compile_program, folded, perfmill, run

OFTEN = (*LOOK_AHEAD, "-F", 1000)


def build_target(folder, name, *flags, compiler="gcc"):
    flags = ("-O2", "-g", "-D_GNU_SOURCE", "-pthread", *flags)
    return compile_program(folder / name, f"agent/{name}.c", compiler=compiler, flags=flags)


def without_perf_events(folder):
    """A command prefix under which only an agent can take samples."""
    return (build(folder, "deny_events.c"), 1)


def compare(data, *command, prefix=(), flags=OFTEN, status=0, **options):
    """Asserts that COMMAND does the same when it is recorded. Returns the recorder's notes."""
    alone = run(*prefix, *command, status=status, **options)
    recorder = (*prefix, BUILD / "perfmill", "record", *flags, "-o", data, "--")
    recorded = run(*recorder, *command, status=None, **options)
    assert recorded.stdout == alone.stdout, recorded.stderr
    assert recorded.stderr.startswith(alone.stderr)
    assert recorded.returncode == status, recorded.stderr
    assert "LD_PRELOAD" not in recorded.stderr
    return recorded.stderr[len(alone.stderr) :]


def leaves(data):
    """Samples by the function that they fell into."""
    counts = Counter()
    for stack, count in folded(data, "--weight", "samples")[0].items():
        counts[stack[-1]] += count
    return counts


def sample_count(data):
    return json.loads(perfmill("info", data, "--json").stdout)["samples"]


def ask(server, line):
    """Gives an order to tests/programs/agent/server.c, and returns its answer."""
    print(line, file=server.stdin, flush=True)
    return int(server.stdout.readline())


def has_timers(pid):
    folder = Path(f"/proc/{pid}")
    return bool((folder / "timers").read_text()) or "[perf_event]" in (folder / "maps").read_text()
