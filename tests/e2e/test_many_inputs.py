"""Small inputs are read side by side, and must add up as if they came one after another."""

import random
import resource
from collections import Counter

import pytest
from support import synth
from support.synth import Event, Recording
from support.tools import folded, perfmill

pytestmark = pytest.mark.threads

TEXT = 0x400000


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Recordings and digests, and the stacks of all."""
    folder, choose = tmp_path_factory.mktemp("many"), random.Random(4)
    paths, expected = [], Counter()
    for number in range(150):
        fields = synth.BASIC | synth.CALLCHAIN | synth.BRANCH_STACK
        recording = Recording(Event(sample_type=fields, branch_sample_type=8))
        recording.comm("app")
        recording.mmap(TEXT + (number << 12), 1 << 12, f"/absent/{number % 7}")
        for _ in range(20):
            chain = [TEXT + (number << 12) + choose.randrange(1, 9) for _ in range(3)]
            branches = [(chain[0] + 8, chain[1]), (chain[2], chain[0])]
            recording.sample(chain[0], [synth.CONTEXT_USER, *chain], branches=branches)
            expected[("app", *[f"[{number % 7}]"] * 3)] += 1
        paths.append(recording.save(folder / f"{number}.data"))
        if number % 30 == 7:
            paths[-1] = folder / f"{number}.pmd"
            perfmill("convert", folder / f"{number}.data", "-o", paths[-1])
    return paths, expected


def test_every_sample_arrives(inputs):
    paths, expected = inputs
    assert folded(*paths, "-j", 2)[0] == expected


@pytest.mark.parametrize("output", ["sum.pb.gz", "sum.pmd"])
def test_the_bytes_do_not_depend_on_the_threads(inputs, tmp_path, output):
    text = tmp_path / "between.folded"
    text.write_text("main;work 3\n")
    paths, results = [*inputs[0][:140], text, *inputs[0][140:]], set()
    for jobs in (1, 2, 64):
        said = perfmill("merge", *paths, "-j", jobs, "-o", tmp_path / output).stderr
        results.add(((tmp_path / output).read_bytes(), said))
    assert len(results) == 1


def test_the_first_input_that_fails_is_named(inputs, tmp_path):
    good = inputs[0]
    bad = [tmp_path / "first.pmd", tmp_path / "second.pmd"]
    for path in bad:
        path.write_bytes(good[7].read_bytes()[:-9])
    output = tmp_path / "sum.pb.gz"
    said = perfmill("merge", *good[:9], *bad, *good[9:], "-j", 8, "-o", output, status=1).stderr
    assert "first.pmd" in said and "second.pmd" not in said and not output.exists()


@pytest.mark.parametrize("counts", [(1, 50), (50, 1)])
def test_a_warning_about_one_input_is_shown_whichever_comes_first(tmp_path, counts):
    paths = []
    for unmapped in counts:
        recording = Recording()
        recording.mmap(TEXT, 1 << 12, "/absent/app")
        for number in range(1000):
            recording.sample(1 if number < unmapped else TEXT)
        paths.append(recording.save(tmp_path / f"{unmapped}.data"))
    assert "no recorded mapping holds the address of 51 samples" in folded(*paths, "-j1")[1]


def test_a_low_limit_on_open_files_is_enough(inputs):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))

    assert folded(*inputs[0], "-j", 64, preexec_fn=limit)[0] == inputs[1]
