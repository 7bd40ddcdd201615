"""The pre-aggregated profile, judged by what perf2bolt makes of the recording itself."""

from pathlib import Path

import pytest
from support import synth
from support.layout import ROUNDS, refusal, traced_builds
from support.tools import perfmill, run, tool
from support.traces import symbols

RELOCATIONS = "-Wl,--emit-relocs"

traced = pytest.fixture(traced_builds, scope="module", name="traced")


def fdata(version, binary, output, *inputs):
    # The program goes by the name that it is called by, which the link on PATH does not have.
    perf2bolt = Path(tool(f"llvm-bolt-{version}")).resolve().with_name("perf2bolt")
    tool("perf")
    run(perf2bolt, binary, *inputs, "-o", output)
    return sorted(output.read_text().splitlines())


def aggregate(recording, binary, output, *flags):
    perfmill("convert", recording, "--binary", binary, "--to", "bolt", "-o", output, *flags)
    return output


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize("build", [("clang-19",), ("gcc", "-no-pie")], ids=" ".join)
def test_perf2bolt_makes_the_same_fdata(traced, tmp_path, build, version):
    steps, _ = traced(*build, RELOCATIONS)
    # Stacks that end on every kind of branch, some of them mispredicted.
    recording = steps.synthesize()
    pairs = [(source, target, source % 3 == 0) for source, target, _, _ in steps.branches]
    for start in range(0, len(pairs) - 16, 7):
        recording.sample(pairs[start + 15][1], branches=pairs[start : start + 16][::-1])
    path = recording.save(tmp_path / "perf.data")
    ours = aggregate(path, steps.binary, tmp_path / "profile.txt")
    expected = fdata(version, steps.binary, tmp_path / "direct.fdata", "-p", path)
    assert fdata(version, steps.binary, tmp_path / "ours.fdata", "--pa", "-p", ours) == expected
    assert len(expected) > 40
    assert any(line.split()[-2] != "0" for line in expected)


@pytest.mark.parametrize("version", [19, 22])
def test_bolt_builds_a_working_program(traced, tmp_path, version):
    steps, recording = traced("clang-19", RELOCATIONS)
    profile = aggregate(recording, steps.binary, tmp_path / "profile.txt")
    lines = fdata(version, steps.binary, tmp_path / "app.fdata", "--pa", "-p", profile)
    assert any(line.endswith(f" 1 right 0 0 {ROUNDS}") for line in lines)
    options = ("-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions")
    output = tmp_path / "app.bolt"
    data = f"-data={tmp_path / 'app.fdata'}"
    run(tool(f"llvm-bolt-{version}"), steps.binary, "-o", output, data, *options)
    assert run(output).stdout == run(steps.binary).stdout
    assert "namesake.cold.0" in symbols(output)


def test_inputs_add_up_with_their_weights(traced, tmp_path):
    steps, recording = traced("clang-19", RELOCATIONS)
    thrice = aggregate(recording, steps.binary, tmp_path / "a.txt", recording, recording, "-j", "1")
    weighted = aggregate(
        recording, steps.binary, tmp_path / "b.txt", "--weighted-input", f"2,{recording}"
    )
    assert thrice.read_text() == weighted.read_text()
    assert f" {symbols(steps.binary)['right'][0]:x} {3 * ROUNDS} 0\n" in thrice.read_text()


def test_a_binary_without_relocations_gets_a_warning(traced):
    steps, recording = traced("clang-19")
    result = perfmill("convert", recording, "--binary", steps.binary, "--to", "bolt", "-o", "-")
    assert "link it with -Wl,--emit-relocs" in result.stderr


@pytest.mark.parametrize("form", ["bolt", "propeller"])
def test_plain_samples_are_refused(traced, tmp_path, form):
    steps, _ = traced("clang-19")
    recording = synth.Recording()
    recording.mmap(*steps.mappings[0])
    recording.sample(steps.branches[0][0])
    output = tmp_path / "kept"
    output.write_text("old")
    path = recording.save(tmp_path / "plain.data")
    message = refusal(path, "--binary", steps.binary, "--to", form, "-o", output)
    assert "no branch stacks" in message and "perfmill record --branches" in message
    assert output.read_text() == "old"
    inputs = (traced("clang-19")[1], *[path] * 50, "--binary", steps.binary)
    mixed = perfmill("convert", *inputs, "--to", "bolt", "-o", "-")
    assert "left out 50 samples without a branch stack" in mixed.stderr


def test_the_binary_is_not_overwritten(traced):
    steps, recording = traced("clang-19")
    before = steps.binary.read_bytes()
    refusal(recording, "--to", "bolt", "-o", steps.binary, status=2)
    assert steps.binary.read_bytes() == before
