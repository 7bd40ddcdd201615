"""Whichever allocation fails, the run ends in an error and no output, or in the right output."""

import os
import subprocess

import pytest
from support import names, synth
from support.tools import ROOT, driver, folded, perfmill
from support.waiting import switching_thread

EXAMPLE = ROOT / "examples/primes"
SEARCH = ("--symfs", EXAMPLE / "root", "-j1")
# 1 tries every allocation.
STRIDE = os.environ.get("PERFMILL_STARVE_STRIDE", "7")


def starve(output, *command, stride=STRIDE):
    result = driver(
        "starve", stride, output, *command, "-q", "-o", output, status=None, timeout=900
    )
    assert result.returncode == 0, result.stdout
    errors = result.stderr.splitlines()
    assert len(errors) == int(result.stdout) > 0
    assert [line for line in errors if "memory" not in line] == []


@pytest.mark.parametrize(
    "name",
    ["pb.gz", "folded", "html", "svg", "pmd", "prof", "gcov", "json.gz", "otlp", "callgrind"],
)
def test_converting_a_recording(tmp_path, name):
    starve(tmp_path / f"out.{name}", "convert", EXAMPLE / "perf.data", *SEARCH)


def test_searching_a_folder_for_a_stripped_programs_debug_file(tmp_path):
    app = names.build_app(tmp_path / "app")
    recording = names.recording_of(app, [names.innermost_address(app)], "/absent/app")
    names.split_off_debug_file(app, tmp_path / "debug" / "deep" / "names", link=True)
    app.rename(tmp_path / "debug" / "deep" / "code")
    search = (recording.save(tmp_path / "perf.data"), "--debug-dir", tmp_path / "debug", "-j1")
    assert folded(*search)[0] == {("app", "outer", "middle", "inner"): 1}
    starve(tmp_path / "out.folded", "convert", *search)


@pytest.mark.parametrize("is_running", [False, True])
def test_searching_for_the_names_of_generated_code(tmp_path, is_running):
    """A running process says in its environment where its map is."""
    variables = {"DOTNET_PerfMapJitDumpPath": str(tmp_path)}
    with subprocess.Popen("/bin/cat", stdin=subprocess.PIPE, env=variables) as process:
        recording = synth.Recording()
        recording.features[3] = recording.string(os.uname().nodename)
        recording.mmap(0x1000, 0x1000, "//anon", pid=process.pid)
        recording.sample(0x1008, pid=process.pid)
        (tmp_path / f"perf-{process.pid}.map").write_text("1000 10 generated\n")
        place = () if is_running else ("--jit-dir", tmp_path)
        search = (recording.save(tmp_path / "perf.data"), *place, "-j1")
        assert [stack[-1] for stack in folded(*search)[0]] == ["generated"]
        starve(tmp_path / "out.folded", "convert", *search, stride=1)


def test_counting_waits(tmp_path):
    recording = switching_thread(("run", 3), ("block", 5), ("run", 3)).save(tmp_path / "in.data")
    starve(tmp_path / "out.json.gz", "convert", recording, "--event", "wall", "-j1", stride=1)


def test_describing_a_recording(tmp_path):
    starve(tmp_path / "out", "info", EXAMPLE / "perf.data", *SEARCH, stride=1)


@pytest.mark.parametrize("command", ["script", "report", "annotate"])
def test_reading_a_recording(tmp_path, command):
    starve(tmp_path / "out", command, EXAMPLE / "perf.data", *SEARCH)


@pytest.mark.parametrize("name", ["pb.gz", "folded", "pmd", "prof", "gcov"])
def test_merging_profiles(tmp_path, name):
    perfmill("convert", EXAMPLE / "perf.data", *SEARCH, "-o", tmp_path / f"in.{name}")
    starve(tmp_path / f"out.{name}", "merge", *[tmp_path / f"in.{name}"] * 2, *SEARCH)
