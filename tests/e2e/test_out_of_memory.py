"""Whichever allocation fails, the run ends in an error and no output, or in the right output."""

import os

import pytest
from support.tools import ROOT, driver, perfmill

EXAMPLE = ROOT / "examples/primes"
SEARCH = ("--symfs", EXAMPLE / "root", "-j1")
# 1 tries every allocation.
STRIDE = os.environ.get("PERFMILL_STARVE_STRIDE", "7")


def starve(output, *command):
    result = driver(
        "starve", STRIDE, output, *command, "-q", "-o", output, status=None, timeout=900
    )
    assert result.returncode == 0, result.stdout
    errors = result.stderr.splitlines()
    assert len(errors) == int(result.stdout) > 0
    assert [line for line in errors if "memory" not in line] == []


@pytest.mark.parametrize("name", ["pb.gz", "folded", "html", "svg", "pmd", "prof", "gcov"])
def test_converting_a_recording(tmp_path, name):
    starve(tmp_path / f"out.{name}", "convert", EXAMPLE / "perf.data", *SEARCH)


@pytest.mark.parametrize("command", ["script", "report"])
def test_reading_a_recording(tmp_path, command):
    starve(tmp_path / "out", command, EXAMPLE / "perf.data", *SEARCH)


@pytest.mark.parametrize("name", ["pb.gz", "folded", "pmd", "prof", "gcov"])
def test_merging_profiles(tmp_path, name):
    perfmill("convert", EXAMPLE / "perf.data", *SEARCH, "-o", tmp_path / f"in.{name}")
    starve(tmp_path / f"out.{name}", "merge", *[tmp_path / f"in.{name}"] * 2, *SEARCH)
