"""The pseudo-probes of LLVM 15 and older, whose addresses are encoded in another way."""

import re

import pytest
from support.layout import ROUNDS, traced_builds
from support.tools import PROGRAMS, perfmill, run, tool

PROBES = "-fpseudo-probe-for-profiling"

traced = pytest.fixture(traced_builds, scope="module", name="traced")


@pytest.mark.parametrize("sections", ["-fno-function-sections", "-ffunction-sections"])
def test_probes_of_clang_14_count_executions(traced, sections, tmp_path):
    steps, recording = traced("clang-14", PROBES, sections)
    profile = tmp_path / "app.prof"
    perfmill("convert", recording, "--binary", steps.binary, "-o", profile)
    text = perfmill("dump", profile).stdout
    entries = {name: int(n) for name, n in re.findall(r"^(\w+):\d+:\d+\n 1: (\d+)", text, re.M)}
    # A range between two stacks is in neither.
    assert entries["left"] == pytest.approx(2 * ROUNDS, rel=0.1)
    assert entries["right"] == pytest.approx(ROUNDS, rel=0.1)
    flags = (
        "-O2",
        "-g",
        PROBES,
        f"-fprofile-sample-use={profile}",
        "-Rpass-analysis=sample-profile",
    )
    source = PROGRAMS / "layout/paths.c"
    remarks = run(tool("clang-14"), *flags, "-c", source, "-o", tmp_path / "app.o").stderr
    assert f"Applied {entries['left']} samples from profile (ProbeId=1," in remarks
