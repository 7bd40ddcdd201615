"""No cut or changed copy of a real recording crashes, hangs, leaks or takes a gigabyte."""

import os
import shutil

import pytest
from support.tools import SANITIZER_STATUS, corpus, driver, manifest

# Of each kind, for each recording. The thorough run is 200.
ROUNDS = os.environ.get("PERFMILL_DAMAGE_ROUNDS", "2")


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["file"])
def test_damaged_copies(row, tmp_path):
    original = corpus(row["file"])
    (tmp_path / "root").symlink_to(corpus("recorded/symfs"))
    target = "input"
    if original.is_dir():
        shutil.copytree(original, tmp_path / "input", copy_function=shutil.copyfile)
        (tmp_path / "input").chmod(0o755)
        original, target = original / "data.1", "input/data.1"
    env = {
        "FUZZ_FILE": target,
        "FUZZ_COMMANDS": "convert input --to pprof --symfs root -q -j1 -o /dev/null",
        "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:hard_rss_limit_mb=1024:quarantine_size_mb=32",
    }
    result = driver("damage", original, ROUNDS, cwd=tmp_path, env=env, timeout=1800)
    assert result.stdout == f"{ROUNDS}\n"
