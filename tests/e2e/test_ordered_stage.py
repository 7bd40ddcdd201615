"""Outputs that depend on the order of the records are the same for any number of threads."""

import sys
import zipfile

import pytest
from support import synth
from support.synth import Event, Recording
from support.tools import ROOT, corpus, perfmill, run

pytestmark = pytest.mark.threads

SAMPLES = 20000  # for three batches
START_NS = 5 * 10**9
LOAD, LOAD_FROM_L1 = 0x2, 0x142


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """Arguments for a recording with several batches of stack dumps."""
    path = tmp_path_factory.mktemp("dumps") / "perf.data"
    source = corpus("recorded/perf-6.12/dwarf.data")
    run(sys.executable, ROOT / "bench" / "inflate.py", source, path, "12M")
    return path, "--symfs", corpus("recorded/symfs")


@pytest.fixture(scope="module")
def loads(tmp_path_factory):
    """A sample each microsecond. Only the second has a long data source."""
    recording = Recording(Event(sample_type=synth.BASIC | synth.DATA_SRC))
    for index in range(SAMPLES):
        source = LOAD_FROM_L1 if index == 1 else LOAD
        recording.sample(0x1000, time=START_NS + 1000 * index, data_src=source)
    return recording.save(tmp_path_factory.mktemp("loads") / "perf.data")


def test_scrub_unwinds_alike_on_any_number_of_threads(dumps, tmp_path):
    said = [perfmill("scrub", *dumps, "-j", n, "-o", tmp_path / str(n)).stderr for n in (1, 4)]
    assert (tmp_path / "1").read_bytes() == (tmp_path / "4").read_bytes()
    assert said[0].replace(str(tmp_path / "1"), str(tmp_path / "4")) == said[1]
    stacks = perfmill("convert", tmp_path / "4", *dumps[1:], "--to", "folded", "-o-").stdout
    assert "main;one_round;via_callback;callback;leaf" in stacks


def test_perfview_text_is_alike_on_any_number_of_threads(dumps, tmp_path):
    texts = []
    for jobs in (1, 4):
        perfmill("convert", *dumps, "-j", jobs, "-o", tmp_path / "a.trace.zip")
        with zipfile.ZipFile(tmp_path / "a.trace.zip") as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("perf.data.txt"))
            texts.append(archive.read(name))
    assert texts[0] == texts[1] and b" via_callback (" in texts[0]


@pytest.mark.parametrize(
    ("flag", "microseconds"),
    [("--reltime", range(SAMPLES)), ("--deltatime", [0] + [1] * (SAMPLES - 1))],
)
def test_relative_times_carry_over_from_batch_to_batch(loads, flag, microseconds):
    printed = perfmill("script", loads, flag, "-F", "time", "-j", 4).stdout.split()
    assert printed == [f"0.{count:06}:" for count in microseconds]


def test_data_sources_are_padded_to_the_widest_so_far(loads):
    lines = perfmill("script", loads, "-F", "data_src", "-j", 4).stdout.splitlines()
    first, *rest = map(len, lines)
    assert len(rest) == SAMPLES - 1 and len(set(rest)) == 1 and first < rest[0]
