"""Recording with perfmill, and reading the result back with perf."""

import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.tools import BUILD, compile_program, environment, perfmill, run, tool

LOOK_AHEAD = ("--branch-source", "look-ahead")
NOBODY = 65534
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="look-ahead needs x86-64")


def build(folder, source, *flags, name=None):
    compiler = "g++" if source.endswith(".cc") else "gcc"
    common = ("-O2", "-g", "-fno-omit-frame-pointer", "-D_GNU_SOURCE", "-pthread", "-lm")
    output = folder / (name or Path(source).stem)
    return compile_program(output, f"record/{source}", compiler=compiler, flags=(*common, *flags))


def record(output, *arguments, **options):
    return perfmill("record", "-o", output, *arguments, **options)


def script(recording, fields, *flags):
    """The words of each line that `perf script` prints. perf must have nothing to complain of."""
    result = run(tool("perf"), "script", "-i", recording, "-F", fields, *flags)
    assert result.stderr == ""
    return [line.split() for line in result.stdout.splitlines() if line.strip()]


def count_by(recording, field):
    """Samples by one field, such as sym or tid."""
    fields = f"ip,{field}" if field in ("sym", "dso") else field
    return Counter(words[-1] for words in script(recording, fields, "-G"))


def info(recording):
    return json.loads(perfmill("info", recording, "--json").stdout)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@contextmanager
def started(*command, **options):
    """A process with pipes on all sides, which does not outlive the block."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    words = [str(word) for word in command]
    with subprocess.Popen(words, env=environment(), text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def let_it_work(pid, seconds, tid=None):
    """Returns once the process, or its thread TID, has used that much more CPU time."""
    stat = Path(f"/proc/{pid}/task/{tid}/stat" if tid else f"/proc/{pid}/stat")

    def used():
        return int(stat.read_text().rsplit(")", 1)[1].split()[11]) / os.sysconf("SC_CLK_TCK")

    goal = used() + seconds
    wait_until(lambda: used() >= goal)


def sandboxes_of(pid):
    """The recorder's confined children, but for the one with which its main thread tries it."""
    try:
        workers = [task for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid)]
        children = [int(one) for task in workers for one in (task / "children").read_text().split()]
        filters = int(status_of(pid)["Seccomp_filters"])
        return [child for child in children if int(status_of(child)["Seccomp_filters"]) > filters]
    except OSError:  # one of them has just ended
        return []


@contextmanager
def ordinary_user(*programs):
    """Yields a command prefix and a folder, with perfmill and PROGRAMS, for such a user."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o777)
        companions = [*BUILD.glob("libperfmill-*.so"), *BUILD.glob("perfmill-sandbox")]
        for program in (BUILD / "perfmill", *companions, *programs):
            shutil.copy(program, name)
        switch = [tool("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        yield (switch if os.geteuid() == 0 else []), Path(name)
