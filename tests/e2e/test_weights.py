"""What a stack weighs: periods where they vary, and both halves of an event."""

import re

import pytest
from support import pprof, synth
from support.synth import Event, Recording
from support.tools import folded, perfmill

TEXT = 0x400000
A, B = ("app", "[a]"), ("app", "[b]")


def recording(path, *samples, names=("cycles",), type=0):
    """Each sample is (file, period) or (file, period, event)."""
    fields = synth.BASIC | synth.ID
    made = Recording(*(Event(name, fields, (i + 1,), type) for i, name in enumerate(names)))
    made.comm("app")
    made.mmap(TEXT, 0x1000, "/absent/a")
    made.mmap(TEXT + 0x1000, 0x1000, "/absent/b")
    for file, period, *event in samples:
        made.sample(TEXT + 0x1000 * "ab".index(file), period=period, event=sum(event))
    return made.save(path)


def digest_of(*inputs):
    path = inputs[0].with_name("+".join(each.stem for each in inputs) + ".pmd")
    perfmill("merge", *inputs, "-o", path)
    return path


def shares_in_picture(folder, *inputs):
    perfmill("convert", *inputs, "-o", folder / "out.svg")
    return dict(re.findall(r"<title>\[(\w)\] \((.*?)\)", (folder / "out.svg").read_text()))


@pytest.mark.parametrize("form", ["perf", "pprof", "digest", "script"])
def test_periods_that_vary_are_the_weights(form, tmp_path):
    source = recording(tmp_path / "in", ("a", 90), *[("b", 2)] * 5)
    command = ("script",) if form == "script" else ("convert", "--to", form)
    perfmill(*command, source, "-o", path := tmp_path / "stored")
    assert folded(path)[0] == {A: 90, B: 10}
    assert folded(path, "--weight", "samples")[0] == {A: 1, B: 5}
    assert shares_in_picture(tmp_path, path) == {"a": "90 events, 90.00%", "b": "10 events, 10.00%"}
    page = perfmill("convert", path, "--to", "flamegraph", "-o", "-").stdout
    assert '"weighsPeriods":1' in page


def test_equal_periods_leave_samples_and_two_rates_do_not(tmp_path):
    slow = recording(tmp_path / "slow", *[("a", 400)] * 3)
    fast = recording(tmp_path / "fast", *[("b", 10)] * 40)
    assert folded(slow, slow)[0] == {A: 6}
    assert shares_in_picture(tmp_path, slow) == {"a": "3 samples, 100.00%"}
    assert folded(slow, fast)[0] == {A: 1200, B: 400}
    assert "self samples" in perfmill("diff", slow, recording(tmp_path / "b", ("b", 400))).stdout
    assert re.search(r"-1200 +1200 +0 .* \[a\]", perfmill("diff", slow, fast).stdout)


def test_a_comparison_is_of_periods(tmp_path):
    before = recording(tmp_path / "before", ("a", 50), ("b", 50))
    after = recording(tmp_path / "after", ("a", 90), ("b", 10))
    assert re.search(r"\+40 +50 +90 .*\[a\]", perfmill("diff", before, after).stdout)
    shares = perfmill("diff", "--shares", before, after).stdout
    assert re.search(r"\+40.00 +50.00% +90.00% .*\[a\]", shares)


def test_text_without_periods_is_not_outweighed(tmp_path):
    (tmp_path / "text").write_text("app 100 1.5: cycles:\n\t10 [unknown] (/absent/b)\n\n")
    inputs = (recording(tmp_path / "in", ("a", 5000)), tmp_path / "text")
    for stacks, said in (folded(*inputs), folded(digest_of(*inputs))):
        assert stacks == {A: 1, B: 1} and "only some of the samples came with a period" in said


@pytest.mark.parametrize(
    "names",
    [
        ("cycles:u", "cycles:k"),
        ("cycles:Gpp", "cycles:H"),
        ("cpu_core/cycles/P", "cpu_atom/cycles/P"),
        ("cpu_core/cycles:Pu/", "cpu_atom/cycles:Pu/"),
        ("cpu/cycles,period=9/u", "cycles/period=7/k"),
        ("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"),
    ],
)
def test_halves_are_one_event(names, tmp_path):
    path = recording(tmp_path / "in", ("a", 10), ("a", 10), ("b", 70, 1), names=names)
    stacks, said = folded(path)
    assert stacks == {A: 20, B: 70} and "Left out" not in said
    perfmill("convert", path, "-o", tmp_path / "out.pb.gz")
    profile = pprof.load(tmp_path / "out.pb.gz")
    assert profile.types == [("samples", "count"), ("cycles", "count")]
    assert sum(sample.values[1] for sample in profile.samples) == 90
    perfmill("convert", path, "-o", tmp_path / "out.pmd")
    assert folded(tmp_path / "out.pmd")[0] == stacks
    assert folded(tmp_path / "out.pmd", "--event", names[1])[0] == {B: 1}
    assert "3 samples of cycles," in perfmill("diff", path, path).stdout


@pytest.mark.parametrize(
    "names",
    [
        ("cycles", "cycles:u"),
        ("cycles:uk", "cycles:k"),
        ("cycles:u", "instructions:k"),
        ("cpu_core/cycles/", "cycles"),
        ("cpu_core/event=0x3c/", "cpu_atom/event=0x3c/"),
        ("probe_app:hub", "probe_app:keep"),
    ],
)
def test_events_that_overlap_or_differ_stay_apart(names, tmp_path):
    path = recording(tmp_path / "in", ("a", 10), ("b", 70, 1), ("a", 10), names=names)
    for flags in ({}, {"input": perfmill("script", path).stdout}):
        stacks, said = folded("-" if flags else path, **flags)
        assert stacks == {A: 2} and f"Left out: {names[1]}" in said


def test_one_event_with_other_modifiers_in_another_input_is_added(tmp_path):
    as_root = recording(tmp_path / "root", ("a", 10))
    as_user = recording(tmp_path / "user", ("b", 10), names=("cycles:u",))
    assert folded(as_root, as_user)[0] == {A: 1, B: 1}
    both = recording(tmp_path / "both", ("a", 10), ("a", 10, 1), names=("cycles", "cycles:u"))
    assert "Left out" in folded(both, as_user)[1]


def test_a_digest_remembers_which_events_were_recorded_together(tmp_path):
    as_root = recording(tmp_path / "root", ("a", 10))
    as_user = recording(tmp_path / "user", ("b", 10), names=("cycles:u",))
    both = recording(tmp_path / "both", ("a", 10), ("a", 10, 1), names=("cycles", "cycles:u"))
    assert folded(digest_of(as_root, as_user))[0] == {A: 1, B: 1}
    mixed = digest_of(both, as_user)
    for inputs in ((both, as_user, as_root), (digest_of(mixed, as_root),)):
        stacks, said = folded(*inputs)
        assert stacks == {A: 2} and "Left out: cycles:u" in said
    assert digest_of(digest_of(as_user), digest_of(both)).read_bytes() == mixed.read_bytes()


def test_a_period_that_cannot_be_true_is_reported(tmp_path):
    path = recording(tmp_path / "in", ("a", 10**13), ("b", 10**6))
    perfmill("convert", path, "-o", tmp_path / "stored.pb.gz")
    perfmill("script", path, "-o", tmp_path / "text")
    commands = [(command, path) for command in ("report", "info", "script")]
    commands += [("report", tmp_path / "stored.pb.gz"), ("diff", tmp_path / "text", path)]
    for command in commands:
        assert perfmill(*command).stderr.count("claims a period") == 1
    perfmill("report", path, "--strict", status=1)
    fast = recording(tmp_path / "fast", ("a", 5 * 10**9), ("b", 1))
    slept = recording(tmp_path / "slept", ("a", 10**13), ("b", 1), names=("sched:sleep",), type=2)
    assert "period" not in folded(fast)[1] + folded(slept)[1]
