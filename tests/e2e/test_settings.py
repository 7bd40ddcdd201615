"""A setting takes effect, or is refused, or is said to have none. It is never just dropped."""

import os
import pty
import subprocess

import pytest
from support import names, synth
from support.tools import BUILD, environment, folded, parse_folded, perfmill

LLVM_TEXT = "main:30:1\n 1: 10\n 2: 20\n"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A folder with perf.data, which has 8 samples with branches, and what is made of it."""
    folder = tmp_path_factory.mktemp("settings")
    binary = names.build_app(folder / "app")
    fields = synth.BASIC | synth.BRANCH_STACK
    recording = synth.Recording(synth.Event("cycles", fields))
    recording.comm("app")
    identity = names.build_id(binary)
    recording.mmap(names.LOAD_ADDRESS, names.MAPPING_BYTES, binary, build_id=identity)
    ip = names.LOAD_ADDRESS + names.innermost_address(binary)
    for _ in range(8):
        recording.sample(ip, branches=[(ip + 1, ip)] * 3)
    recording.save(folder / "perf.data")
    (folder / "llvm.txt").write_text(LLVM_TEXT)
    outputs = {"digest": "a.digest", "text-samples": "samples.txt", "folded": "a.folded"}
    for form, name in outputs.items():
        perfmill("convert", "perf.data", "--to", form, "-o", name, cwd=folder)
    return folder


def command(folder, words, *more, **options):
    return perfmill(*words.split(), *more, cwd=folder, **options)


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("dump perf.data -j 2", "--jobs has no effect"),
        ("convert perf.data --to perf -j 2", "--jobs has no effect"),
        ("report perf.data --stats --comm other", "--comm has no effect on --stats"),
        ("report perf.data --stats --symbols other", "--symbols has no effect on --stats"),
        ("convert perf.data --to llvm-text --no-kernel", "--no-kernel has no effect"),
        ("convert perf.data --to trace-zip --no-kernel", "--no-kernel has no effect"),
    ],
)
def test_a_flag_without_effect_is_named(scene, tmp_path, words, warning):
    assert warning in command(scene, words, "-o", tmp_path / "out").stderr
    assert (tmp_path / "out").stat().st_size


def test_one_job_is_what_a_dump_has(scene):
    assert command(scene, "dump perf.data -j 1").stderr == ""


def test_scrub_takes_several_jobs(scene, tmp_path):
    assert "--jobs" not in command(scene, "scrub perf.data -j 2 -o", tmp_path / "out").stderr


def test_statistics_count_every_record(scene):
    plain = command(scene, "report perf.data --stats").stdout
    assert command(scene, "report perf.data --stats --comm other").stdout == plain


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("dump perf.data --json", "--json is for"),
        ("dump a.digest --at 0", "--at is for"),
        ("diff llvm.txt llvm.txt --comm app", "filter"),
        ("diff llvm.txt llvm.txt -o no.html", "is a table"),
        ("convert --weighted-input 2,perf.data -o no.trace.zip", "without a weight"),
        ("convert perf.data --jit-dir absent -o no.folded", "absent"),
        ("convert perf.data -o absent/no.folded", "absent/no.folded"),
    ],
)
def test_what_cannot_be_done_is_refused(scene, words, reason):
    result = command(scene, words, status=None)
    assert result.returncode in (1, 2) and result.stdout == ""
    assert reason in result.stderr and len(result.stderr.splitlines()) == 1
    assert not list(scene.glob("no.*"))


def test_endings_count_in_either_case(scene, tmp_path):
    for words in (
        "convert perf.data",
        "convert perf.data --to flamegraph",
        "diff a.folded a.folded",
    ):
        command(scene, words, "-o", tmp_path / "X.SVG")
        text = (tmp_path / "X.SVG").read_text()
        assert "<svg" in text and "<html" not in text


def test_a_merge_keeps_the_format_of_the_input_that_has_one(scene, tmp_path):
    command(scene, "merge perf.data samples.txt -o", tmp_path / "sum.txt")
    command(scene, "merge samples.txt samples.txt -o", tmp_path / "twice.txt")
    assert (tmp_path / "sum.txt").read_text() == (tmp_path / "twice.txt").read_text()
    assert (tmp_path / "sum.txt").read_text() != (scene / "samples.txt").read_text()


def test_a_sum_among_its_own_parts_is_refused(scene, tmp_path):
    (tmp_path / "part.folded").write_bytes((scene / "a.folded").read_bytes())
    assert command(tmp_path, "merge . -o sum.folded").stderr == ""
    assert sum(parse_folded((tmp_path / "sum.folded").read_text()).values()) == 8
    assert "count twice" in command(tmp_path, "merge . -o sum.folded", status=2).stderr
    assert sum(parse_folded((tmp_path / "sum.folded").read_text()).values()) == 8


def test_the_file_behind_standard_input_is_not_replaced(scene, tmp_path):
    before = (scene / "perf.data").read_bytes()
    (tmp_path / "copy").write_bytes(before)
    with open(tmp_path / "copy") as source:
        result = command(tmp_path, "convert - --to folded -o copy", stdin=source, status=2)
    assert "is an input too" in result.stderr
    assert (tmp_path / "copy").read_bytes() == before


@pytest.mark.parametrize(("form", "status"), [("pprof", 2), ("digest", 2), ("folded", 0)])
def test_only_text_goes_to_a_terminal(scene, form, status):
    screen, terminal = pty.openpty()
    words = [BUILD / "perfmill", "convert", scene / "perf.data", "--to", form, "-o", "-"]
    result = subprocess.run(words, stdout=terminal, stderr=subprocess.PIPE, env=environment())
    os.close(terminal)
    os.close(screen)
    assert result.returncode == status
    assert (b"the output is not text" in result.stderr) == bool(status)


def test_stored_inline_frames_are_said_to_stay(scene, tmp_path):
    command(scene, "convert perf.data -o", tmp_path / "a.pb.gz")
    stacks, warnings = folded(tmp_path / "a.pb.gz", "--no-inline")
    assert [stack[-1] for stack in stacks] == ["inner"]
    assert "--no-inline has no effect" in warnings


def test_a_limit_that_hides_every_row_is_pointed_out(tmp_path):
    recording = synth.Recording()
    for pid in (7, 8):
        recording.sample(0x1000, pid=pid)
    words = ("report", recording.save(tmp_path / "two.data"), "--sort", "pid", "--percent-limit")
    assert "no row reaches" in perfmill(*words, 60).stderr
    assert "no row reaches" not in perfmill(*words, 40).stderr


@pytest.mark.parametrize("form", ["pprof", "digest"])
@pytest.mark.parametrize("source", ["perf.data", "a.digest"])
def test_a_label_that_was_not_recorded_is_named(scene, tmp_path, source, form):
    words = f"convert {source} --to {form} -o {tmp_path / 'out'} --labels"
    assert "carries: cgroup\n" in command(scene, words, "comm,cgroup").stderr
    assert "--labels" not in command(scene, words, "comm").stderr


def test_text_that_only_looks_like_folded_stacks_gets_a_warning():
    assert "no line has a ';'" in folded("-", input="B 1130 1140 7 0\nF 1140 1150 7\n")[1]
    assert folded("-", input="main 2\nmain;work 7\n")[1].count("warning") == 0
