"""What `info` and `convert` make of the facts about look-ahead, in made-up recordings."""

import json
import re
import struct

import pytest
from support import synth
from support.recorder import build, info, x86_only
from support.tools import perfmill
from support.traces import build_id, symbols

pytestmark = x86_only

# The numbers of docs/recordings.md.
AUX_RECORD, MARK = 11, 0x4C41
SAMPLES, BY_AGENT, FROM_OUTSIDE, MADE_UP, COMPLETE, COVERED, REPAID, SAMPLED_NS, USER_NS = range(9)
CUT_AT_CALL, CUT_AT_INSTRUCTION, OVER_BUDGET, TOO_SLOW, NO_AGENT = 32, 34, 49, 54, 80
BASE, TICK, SECOND = 0x400000, 10**6, 10**9
ENOUGH = "enough samples, no more"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("verdict"), "skews.c", "-no-pie")


class Bursts(synth.Recording):
    """A recording of look-ahead in which PROGRAM has run."""

    def __init__(self, program, is_old=False, order="<"):
        fields = synth.BASIC | synth.BRANCH_STACK
        event = synth.Event("cpu-clock:u", fields, period=TICK, branch_sample_type=9)
        super().__init__(event, order=order)
        pairs = ["computed_branches", "look-ahead"] + ([] if is_old else ["burst_facts", "1"])
        self.features[28] = self.pack("I", len(pairs) // 2) + b"".join(map(self.string, pairs))
        self.at = {name: address for name, (address, _) in symbols(program).items()}
        self.comm("skews", exec=True)
        self.mmap(BASE, 0x10000, program, build_id=build_id(program))

    def fact(self, number, amount, address=0, pid=synth.PID):
        body = self.words([address, amount, MARK << 48 | number << 32])
        self.side(AUX_RECORD, body, pid=pid)

    def loop(self, function, samples, **fields):
        start = self.at[function]
        for _ in range(samples):
            self.sample(start, branches=[(start + 8, start)] * 4, **fields)

    def healthy(self, bursts=1000, samples=1000):
        self.loop("count", samples)
        for number, amount in ((SAMPLES, samples), (BY_AGENT, bursts), (COVERED, 70_000)):
            self.fact(number, amount)
        return self

    def skewed(self):
        self.healthy()
        self.fact(CUT_AT_CALL, 50_000, self.at["divide"] + 4)
        self.fact(REPAID, 50_000, self.at["divide"] + 4)
        self.fact(CUT_AT_INSTRUCTION, 30_000, self.at["fill"] + 4)
        return self


def advice(program, *inputs):
    flags = ("--binary", program, "--to", "gcov", "-o", "/dev/null")
    return perfmill("convert", *inputs, *flags).stderr


def is_skewed_in_fill(said):
    cause = r"lost 30% .* does not run in fill \(skews\).*; train a build that avoids it"
    return re.search(cause, said) and ENOUGH not in said


def test_the_parts_of_a_burst_count_once(program, tmp_path):
    assert ENOUGH in advice(program, Bursts(program).healthy().save(tmp_path / "a"))
    few = Bursts(program).healthy(bursts=250, samples=2000).save(tmp_path / "b")
    assert "too few samples: record about 4 times as long" in advice(program, few)
    assert ENOUGH in advice(program, few, few, few, few)


@pytest.mark.parametrize("order", "<>")
def test_skew_is_put_down_to_the_place_that_was_not_made_up_for(program, tmp_path, order):
    path = Bursts(program, order=order).skewed().save(tmp_path / "perf.data")
    assert is_skewed_in_fill(advice(program, path))
    bolt = perfmill("convert", path, "--binary", program, "--to", "bolt", "-o", "/dev/null")
    assert is_skewed_in_fill(bolt.stderr)
    assert is_skewed_in_fill(perfmill("info", path).stdout)
    bursts = info(path)["bursts"]
    assert (bursts["independent"], bursts["lost_share"]) == (1000, 0.3)
    assert [(place["function"], place["lost_share"]) for place in bursts["places"]] == [
        ("fill", 0.3)
    ]


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({TOO_SLOW: 250}, "20% of the ticks gave no sample, most as the output was too slow; low"),
        ({TOO_SLOW: 50, OVER_BUDGET: 5000}, ENOUGH),
        ({SAMPLED_NS: SECOND, USER_NS: 4 * SECOND}, "account for only 25% of the user time"),
        ({SAMPLED_NS: 3 * SECOND, USER_NS: 4 * SECOND}, ENOUGH),
        ({SAMPLED_NS: 3 * SECOND, USER_NS: 4 * SECOND, NO_AGENT: 1}, "75% .* loaded no agent"),
        ({SAMPLED_NS: 4 * SECOND, USER_NS: 4 * SECOND, NO_AGENT: 1}, ENOUGH),
        ({95: 2**64 - 1, 96: 5, 65535: 5}, ENOUGH),
    ],
)
def test_lost_ticks_and_unsampled_time(program, tmp_path, facts, words):
    recording = Bursts(program).healthy()
    for number, amount in facts.items():
        recording.fact(number, amount, pid=-1)
    said = advice(program, recording.save(tmp_path / "perf.data"))
    assert re.search(words, said)
    assert ("skewed" in said) == (ENOUGH not in said) == (words != ENOUGH)


@pytest.mark.parametrize(("complete", "is_skewed"), [(0, False), (500, True)])
def test_dense_system_calls_skew_only_beside_other_code(program, tmp_path, complete, is_skewed):
    recording = Bursts(program).healthy()
    for number, amount in ((MADE_UP, 9000), (COMPLETE, complete), (CUT_AT_CALL, 30_000)):
        recording.fact(number, amount)
    assert ("skewed" in advice(program, recording.save(tmp_path / "perf.data"))) == is_skewed


def test_cuts_in_another_program_or_time_do_not_count(program, tmp_path):
    recording = Bursts(program).healthy()
    until = f"0,{recording.clock / SECOND:.9f}"
    recording.comm("other", pid=7, exec=True)
    recording.mmap(BASE, 0x1000, "/absent/other", pid=7)
    recording.fact(CUT_AT_CALL, 10**6, BASE + 0x10, pid=7)
    path = recording.save(tmp_path / "a")
    assert ENOUGH in advice(program, path)
    assert "in other+0x10" in info(path)["bursts"]["skew"]
    recording.fact(CUT_AT_CALL, 10**6)
    assert "skewed" in advice(program, recording.save(path))
    assert ENOUGH in advice(program, path, "--time", until)


def test_empty_and_short_bursts_are_no_faults(program, tmp_path):
    recording = Bursts(program).healthy()
    start = recording.at["count"]
    for branches in ([], [(start + 8, start)], [(start + 0x2000, start)] * 2):
        for _ in range(300):
            recording.sample(start, branches=branches)
    said = advice(program, recording.save(tmp_path / "perf.data"))
    assert "100.0% of 1900 samples" in said and "warning" not in said


def test_the_earlier_look_ahead_is_skewed_and_weighed_by_its_periods(program, tmp_path):
    recording = Bursts(program, is_old=True)
    recording.loop("count", 1000)
    recording.loop("divide", 100, period=10 * TICK)
    path = recording.save(tmp_path / "perf.data")
    said = advice(program, path)
    assert "of 1100 samples" in said and "an earlier perfmill" in said and ENOUGH not in said
    assert "an earlier perfmill" in info(path)["bursts"]["skew"]
    text = perfmill("convert", path, "--binary", program, "--to", "bolt", "-o", "-").stdout
    assert [line.split()[3] for line in text.splitlines() if line[0] == "B"] == ["4000"] * 2


@pytest.mark.parametrize(
    "command",
    [
        ("convert", "--to", "perf"),
        ("convert", "--to", "digest"),
        ("convert", "--to", "digest", "--only-build-id"),
        ("scrub",),
        ("scrub", "--hide-aslr"),
        ("archive",),
    ],
    ids=" ".join,
)
def test_copies_keep_the_verdict(program, tmp_path, command):
    path = Bursts(program).skewed().save(tmp_path / "perf.data")
    identifier = [build_id(program).hex()] if "--only-build-id" in command else []
    copy = tmp_path / ("copy.tar.gz" if "archive" in command else "copy")
    perfmill(*command, *identifier, path, "-o", copy)
    assert is_skewed_in_fill(advice(program, copy))


def test_merged_digests_add_up_in_any_order(program, tmp_path):
    digests = [tmp_path / "good.pmd", tmp_path / "bad.pmd"]
    for digest, recording in zip(digests, (Bursts(program).healthy(), Bursts(program).skewed())):
        perfmill("convert", recording.save(tmp_path / "perf.data"), "-o", digest)
    sums = [tmp_path / "a.pmd", tmp_path / "b.pmd"]
    perfmill("merge", *digests, "-o", sums[0])
    perfmill("merge", *digests[::-1], "-o", sums[1])
    assert sums[0].read_bytes() == sums[1].read_bytes()
    assert "lost 18%" in advice(program, sums[0])
    assert json.loads(perfmill("info", sums[0], "--json").stdout)["bursts"]["independent"] == 2000


def test_scrub_shows_no_address_that_it_hides_elsewhere(program, tmp_path):
    recording = Bursts(program).skewed()
    secrets = (0x7F12345678, recording.at["fill"] + 4)
    recording.fact(CUT_AT_CALL, 1, secrets[0])
    recording.fact(CUT_AT_CALL, 1, secrets[1], pid=-1)
    perfmill("scrub", recording.save(tmp_path / "a"), "--hide-aslr", "-o", tmp_path / "b")
    assert not any(struct.pack("<Q", word) in (tmp_path / "b").read_bytes() for word in secrets)
