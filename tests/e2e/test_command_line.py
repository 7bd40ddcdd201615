"""What every command promises: exit statuses, messages, filters, and outputs that are whole."""

import json
import os
import re
import resource
import shutil
import subprocess

import pytest
from support.synth import BASIC, DATA_SRC, Event, Recording
from support.tools import BUILD, ROOT, drop_in, environment, folded, perfmill

TEXT = 0x400000
COMMANDS = sorted(path.stem for path in (ROOT / "src/job/commands").glob("*.c"))
DROP_INS = sorted(path.stem for path in (ROOT / "cli/compat").glob("*.c"))


@pytest.fixture
def recording(tmp_path):
    recording = Recording()
    for pid, tid, name in ((1, 1, "one"), (1, 2, "two words"), (3, 3, "three")):
        recording.comm(name, pid, tid, time=1)
        recording.mmap(TEXT, 0x1000, "//anon", pid=pid, time=1)
        for second in range(1, tid + 1):
            recording.sample(TEXT, pid=pid, tid=tid, time=second * 10**9 + 5 * 10**8)
    return recording.save(tmp_path / "perf.data")


def by_comm(*arguments, **options):
    return {stack[0]: count for stack, count in folded(*arguments, **options)[0].items()}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--pid", "1"), {"one": 1, "two words": 2}),
        (("--tid=2,3",), {"two words": 2, "three": 3}),
        (("--comm", "two words", "--comm", "one"), {"one": 1, "two words": 2}),
        (("--time", "2.5,3"), {"two words": 1, "three": 1}),
        (("--time", "2.500000001,"), {"three": 1}),
        (("--time", ",2", "--pid", "3", "--event", "cpu-clock"), {"three": 1}),
        (("--weight", "period", "--tid", "3"), {"three": 3000}),
    ],
)
def test_filters(recording, flags, expected):
    assert by_comm(recording, *flags) == expected


def test_inputs_add_up_from_files_folders_lists_and_weights(recording, tmp_path):
    (tmp_path / "folder").mkdir()
    os.link(recording, tmp_path / "folder/a")
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbf# inputs\r\n\r\nperf.data\r\n folder \r\n")
    inputs = (recording, "folder", "@list", "--weighted-input", "10,perf.data")
    assert by_comm(*inputs, cwd=tmp_path)["one"] == 14
    assert by_comm(cwd=tmp_path)["one"] == 1


@pytest.mark.parametrize("command", ["convert", "info"])
@pytest.mark.parametrize(
    "kind", ["absent", "empty", "junk", "header", "no records", "pipe header", "folder"]
)
def test_useless_input_gets_one_line_and_leaves_the_output_alone(tmp_path, command, kind):
    contents = {
        "empty": b"",
        "junk": bytes(range(256)) * 9,
        "header": Recording().file_bytes()[:104],
        "no records": Recording().file_bytes(),
        "pipe header": Recording().pipe_bytes()[:16],
    }
    path, output = tmp_path / "in", tmp_path / "out.pb.gz"
    if kind in contents:
        path.write_bytes(contents[kind])
    elif kind == "folder":
        path.mkdir()
    output.write_text("old")
    result = perfmill(command, path, "-o", output, status=1)
    assert result.stdout == "" and re.fullmatch(r"perfmill \w+: error: .{20,}\n", result.stderr)
    assert output.read_text() == "old" and len(list(tmp_path.iterdir())) <= 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [(("--pid", "77"), "no sample passes the filters"), (("--event", "cycles"), "has cpu-clock")],
)
def test_a_filter_that_leaves_nothing_is_an_error(recording, tmp_path, flags, words):
    assert (
        words in perfmill("convert", recording, *flags, "-o", tmp_path / "o.pprof", status=1).stderr
    )
    assert not (tmp_path / "o.pprof").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "name a command"),
        (("covnert",), "did you mean 'convert'"),
        (("--verison",), "there is no flag '--verison'; did you mean '--version'?"),
        (("version",), "did you mean '--version'"),
        (("--hlep",), "did you mean '--help'"),
        (("hlep",), "did you mean 'help'"),
        (("convert", "--symf", "x"), "did you mean --symfs"),
        (("convert", "-symfs", "x"), "did you mean --symfs"),
        (("convert",), "-o"),
        (("convert", "-o"), "needs a value"),
        (("convert", "-o", "out.txt"), "--to"),
        (("convert", "-o", "x", "--to", "pdf"), "pprof"),
        (("convert", "-o", "x.pprof", "-j", "0"), "from 1 to"),
        (("convert", "-o", "x.pprof", "--time", "5,1"), "START,END"),
        (("convert", "-o", "x.pprof", "--pid", "me"), "numbers"),
        (("convert", "-o", "x.pprof", "--labels", "colour"), "cgroup"),
        (("convert", "-o", "x.folded", "--weight", "kilos"), "samples or period"),
        (("convert", "-o", "perf.data", "--to", "pprof"), "is an input too"),
        (("merge", "perf.data", "-o", "perf.data", "--to", "pprof"), "is an input too"),
        (("info", "a", "b"), "one input"),
    ],
)
def test_bad_usage_exits_with_2_and_says_what_to_do(recording, arguments, words):
    assert words in perfmill(*arguments, status=2, cwd=recording.parent).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_examples(command):
    assert f"\n  {command} " in perfmill("--help").stdout
    text = perfmill(command, "--help").stdout
    assert (
        text.startswith(f"Usage: perfmill {command}")
        and f"perfmill {command}" in text.split("Examples:")[1]
    )


def test_version():
    assert re.fullmatch(r"perfmill \d+\.\d+\.\d+\n", perfmill("--version").stdout)


@pytest.mark.parametrize("name", DROP_INS)
def test_every_drop_in_has_a_version(name):
    version = perfmill("--version").stdout.strip()
    assert drop_in(name, "--version").stdout == f"{name} ({version})\n"


def test_an_output_keeps_its_mode_and_its_symbolic_link(recording, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link.folded"
    target.touch(0o640)
    link.symlink_to("target")
    perfmill("convert", recording, "-o", link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert "three;[anon] 3\n" in target.read_text()


def test_a_failed_write_is_an_error_and_leaves_the_old_output(recording, tmp_path):
    output = tmp_path / "out.folded"
    output.write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    result = perfmill("convert", recording, "-o", output, status=1, preexec_fn=limit)
    assert "out.folded: cannot write" in result.stderr and output.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [output, recording]
    full = perfmill("convert", recording, "--to", "pprof", "-o", "/dev/full", status=1)
    assert "No space left" in full.stderr


def test_a_killed_run_leaves_no_trace(recording, tmp_path):
    command = [BUILD / "perfmill", "convert", "-", "-o", tmp_path / "out.pb.gz"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment()) as process:
        rounds = Recording()
        for _ in range(400_000):
            rounds.round()
        process.stdin.write(rounds.pipe_bytes())  # more than a pipe holds, so it has started
        process.kill()
    assert list(tmp_path.iterdir()) == [recording]


def test_info_says_what_is_there_and_what_it_is_good_for(recording):
    text = perfmill("info", recording).stdout
    assert re.search(r"Samples +6 in 12 records", text) and re.search(r"2 +1 +2 +two words", text)
    assert re.search(r"no +call graphs +record with -g", text)
    found = json.loads(perfmill("info", "--json", recording).stdout)
    assert found["good_for"]["functions"] and not found["good_for"]["compiler_profiles"]
    assert found["threads"][0] == {"pid": 3, "tid": 3, "comm": "three", "samples": 3}
    assert (found["first_sample_ns"], found["last_sample_ns"]) == (15 * 10**8, 35 * 10**8)


@pytest.mark.parametrize(("source", "is_access"), [(0x5080021, False), (0x68100142, True)])
def test_info_promises_memory_accesses_only_where_samples_have_one(tmp_path, source, is_access):
    recording = Recording(Event(sample_type=BASIC | DATA_SRC))
    recording.sample(TEXT, data_src=source)
    found = json.loads(perfmill("info", "--json", recording.save(tmp_path / "perf.data")).stdout)
    assert found["good_for"]["memory"] == is_access


def test_no_output_replaces_a_list_of_inputs_or_a_file_that_a_flag_names(recording, tmp_path):
    kept = tmp_path / "kept"
    for text, arguments in (("perf.data", ("@kept",)), ("1 T _text", ("--kallsyms", "kept"))):
        kept.write_text(text)
        result = perfmill("convert", *arguments, "--to=pprof", "-o", kept, status=2, cwd=tmp_path)
        assert "is an input too" in result.stderr and kept.read_text() == text


@pytest.mark.parametrize(
    "command", ["convert --to=folded", "convert --to=perf", "scrub", "archive"]
)
def test_no_output_replaces_a_program(command, recording, tmp_path):
    program = tmp_path / "app"
    shutil.copy("/bin/sh", program)
    content = program.read_bytes()
    result = perfmill(*command.split(), "perf.data", "-o", program, status=2, cwd=tmp_path)
    assert "is a program" in result.stderr and program.read_bytes() == content
