"""Finding and running perfmill, the outside tools, and the corpus."""

import atexit
import csv
import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PERFMILL_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "tests" / "programs"
CORPUS = Path(os.environ.get("PERFMILL_CORPUS", ROOT.parent / "shared" / "corpus"))
CONDA_TOOLS = Path(os.environ.get("PERFMILL_TOOLS", Path.home() / ".cache/perfmill/tools"))

# Sanitizers exit with 1 by default, which a test would take for a clean refusal.
SANITIZER_STATUS = 99


def missing(reason):
    """Skips the test, or fails it in CI, where nothing may be missing."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def tool(name, conda=None):
    """A program on PATH, or in the environment made from scripts/packages/CONDA.conda."""
    path = shutil.which(name, path=CONDA_TOOLS / conda / "bin" if conda else None)
    return path or missing(f"{name} is not installed (scripts/install-packages test)")


def need_linker(flags):
    """Skips the test if FLAGS ask for a linker that is not installed."""
    for flag in flags:
        if flag.startswith("-fuse-ld="):
            tool(flag.replace("-fuse-ld=", "ld."))


def corpus(name=""):
    if not (CORPUS / "manifest.tsv").exists():
        missing(f"no corpus at {CORPUS} (set PERFMILL_CORPUS)")
    return CORPUS / name


def manifest(kind="recording"):
    """The corpus's rows for parametrize. Without a corpus, one row whose corpus() call says so."""
    if not (CORPUS / "manifest.tsv").exists():
        return [{"file": "absent", "samples": "1"}]
    with open(CORPUS / "manifest.tsv", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["kind"] == kind]


@functools.cache
def scratch_cache():
    """A folder that stands in for ~/.debug until the tests end, with a perf config that says so."""
    folder = Path(tempfile.mkdtemp(prefix="perfmill-cache-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def use_empty_cache():
    """Points perfmill and perf, however a test starts them, at a cache with nothing in it."""
    shutil.rmtree(scratch_cache() / "cache", ignore_errors=True)
    config = scratch_cache() / "perfconfig"
    config.write_text(f"[buildid]\n\tdir = {scratch_cache() / 'cache'}\n")
    os.environ["PERF_CONFIG"] = str(config)
    os.environ.pop("PERF_BUILDID_DIR", None)


def environment(**changes):
    base = {key: value for key, value in os.environ.items() if key != "DEBUGINFOD_URLS"}
    for sanitizer in ("ASAN", "UBSAN", "LSAN", "TSAN"):
        base[f"{sanitizer}_OPTIONS"] = f"exitcode={SANITIZER_STATUS}"
    if "HOME" in changes:  # the test has a home of its own, and means the cache in it
        base.pop("PERF_CONFIG", None)
    return base | {key: str(value) for key, value in changes.items()}


use_empty_cache()


def run(*command, status=0, env=None, text=True, timeout=180, **options):
    """Runs a command and asserts its exit status, unless that is None. ENV adds variables."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(
        [str(word) for word in command],
        stderr=subprocess.PIPE,
        env=environment(**(env or {})),
        text=text,
        errors="backslashreplace" if text else None,
        timeout=timeout,
        **options,
    )
    assert result.returncode != SANITIZER_STATUS, result.stderr
    assert status in (None, result.returncode), f"{command}: {result.returncode}\n{result.stderr}"
    return result


def perfmill(*arguments, **options):
    return run(BUILD / "perfmill", *arguments, **options)


def drop_in(name, *arguments, **options):
    return run(BUILD / name, *arguments, **options)


def driver(name, *arguments, **options):
    """Runs a program built from tests/drivers."""
    return run(BUILD / "tests" / name, *arguments, **options)


def compile_program(output, *sources, compiler="gcc", flags=("-O2", "-g")):
    """Builds sources, which are named relative to tests/programs."""
    run(tool(compiler), *(PROGRAMS / source for source in sources), *flags, "-o", output)
    return Path(output)


def need_root(reason):
    if os.geteuid():
        missing(f"it takes root {reason}")


def flags_of_an_ordinary_user(event, flags):
    """Newer kernels deny such a user the kernel's part of a chain, which older perf asks for."""
    if re.search(r"\b(sched|syscalls|raw_syscalls):", f"{event} {flags}"):
        need_root("to record tracepoints")
    has_chains = any(str(flag).startswith(("-g", "--call-graph")) for flag in flags)
    return ["--user-callchains"] if has_chains else []


def perf_record(output, *command, flags=(), event="cpu-clock:u", conda=None, **options):
    """Records COMMAND with perf, leaving the user's build-id cache alone."""
    events = ("-e", event) if event else ()
    if os.geteuid():
        flags = (*flags, *flags_of_an_ordinary_user(event, flags))
    arguments = ("-q", "-N", "--no-bpf-event", *events, *flags, "-o", output)
    run(tool("perf", conda), "record", *arguments, "--", *command, **options)
    return Path(output)


def parse_folded(text):
    """{(comm, root, ..., leaf): count}"""
    lines = (line.rsplit(" ", 1) for line in text.splitlines())
    return {tuple(stack.split(";")): int(count) for stack, count in lines}


def folded(*arguments, **options):
    """The stacks that `convert` gives, and what it said on standard error."""
    result = perfmill("convert", *arguments, "--to", "folded", "-o", "-", **options)
    return parse_folded(result.stdout), result.stderr


def peak_mb(*arguments):
    """The most memory that perfmill takes, without what AddressSanitizer holds back."""
    options = environment().get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    measured = (tool("time"), "-f", "%M", BUILD / "perfmill", *arguments)
    return int(run(*measured, env={"ASAN_OPTIONS": options}).stderr.split()[-1]) / 1024
