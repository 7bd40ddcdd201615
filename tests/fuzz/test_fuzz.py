"""Runs each fuzz target: see scripts/fuzz. Findings are kept in findings/TARGET/ and replayed."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support.tools import BUILD, run
from targets import TARGETS, prepare

SECONDS = int(os.environ.get("PERFMILL_FUZZ_SECONDS", "0"))
LIMITS = ("-timeout=10", "-rss_limit_mb=1024", "-close_fd_mask=3")
FINDINGS = Path(__file__).parent / "findings"


def fuzz(folder, env, *arguments):
    env |= {"ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=12"}
    command = (BUILD / "tests/fuzzer", *LIMITS, *arguments)
    result = run(*command, cwd=folder, env=env, status=None, timeout=SECONDS + 600)
    assert result.returncode == 0, f"in {folder}:\n{result.stderr[-5000:]}"
    return result.stderr


@pytest.mark.parametrize("name", TARGETS)
def test_target(name):
    folder = BUILD / "fuzz" / name
    if not SECONDS:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    env = prepare(TARGETS[name], folder)
    seeds = sorted((folder / "corpus").glob("seed-*"))
    fuzz(folder, env | {"FUZZ_CHECKS_SEEDS": 1}, *seeds)
    for finding in FINDINGS.glob(f"{name}/*"):
        shutil.copy(finding, folder / "corpus")
    length = (f"-max_total_time={SECONDS}",) if SECONDS else ("-seed=1", "-runs=200")
    log = fuzz(folder, env, *length, "corpus")
    print(name, re.findall(r"#\d+\s+DONE\s+cov: \d+", log)[-1])
