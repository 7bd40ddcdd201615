"""`record --every`: a digest for each burst, in a folder of bounded size."""

import contextlib
import re
import shlex
import signal
import subprocess

import pytest
from support.hosts import build_service
from support.stored import DigestReader
from support.tools import BUILD, ROOT, environment, folded, perfmill

QUICKLY = ("--every", "300ms", "--duration", "200ms")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return build_service(tmp_path_factory.mktemp("service"))


@contextlib.contextmanager
def running(*command, **variables):
    """The service among them works until the end of its standard input."""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        list(map(str, command)), env=environment(**variables), **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def recording(folder, *arguments):
    (folder / "tmp").mkdir()
    command = (BUILD / "perfmill", "record", *QUICKLY, "--output-dir", folder / "out", *arguments)
    return running(*command, TMPDIR=folder / "tmp")


def next_digest(recorder):
    for line in recorder.stderr:
        if written := re.search(r"wrote (\S+\.pmd)", line):
            return written[1]
    pytest.fail("the recorder ended")


def has_frame(source, name):
    return any(name in stack for stack in folded(source)[0])


def test_each_burst_is_a_digest_until_a_signal(service, tmp_path):
    with running(service, 0) as target, recording(tmp_path, "-p", target.pid) as recorder:
        written = [next_digest(recorder) for _ in range(3)]
        recorder.send_signal(signal.SIGTERM)
        assert recorder.wait(60) == 0 and target.poll() is None
    assert sorted(map(str, (tmp_path / "out").iterdir()))[:3] == written
    assert not list((tmp_path / "tmp").iterdir()), "no recording is left behind"
    for path in written:
        assert has_frame(path, "parse")
        stacks = DigestReader(path).stacks
        assert all(one.labels == {"comm": "service"} for one in stacks)
        assert max(len(one.frames) for one in stacks) > 1


def test_it_ends_with_the_process(service, tmp_path):
    with running(service, 0) as target, recording(tmp_path, "-p", target.pid) as recorder:
        next_digest(recorder)
        target.stdin.close()
        assert recorder.wait(60) == 0


def test_a_command_is_followed_into_later_children(service, tmp_path):
    with recording(tmp_path, "--", service, 0, "fork") as recorder:
        assert not has_frame(next_digest(recorder), "help_out")
        print(file=recorder.stdin, flush=True)
        sightings = (
            path
            for path in (next_digest(recorder) for _ in range(40))
            if has_frame(path, "help_out")
        )
        assert next(sightings) != next(sightings), "the second of these began after the birth"
        recorder.stdin.close()
        assert recorder.wait(60) == 3


def test_only_its_own_oldest_digests_are_deleted(service, tmp_path):
    with running(service, 0) as target:
        command = ("record", *QUICKLY, "--output-dir", tmp_path, "-p", target.pid)
        perfmill(*command, "--bursts", 2)
        host = min(tmp_path.iterdir()).name.rsplit("-", 1)[0]
        others = {f"{host}-total.pmd", f"{host}-2-20200101T000000.000Z.pmd", "notes.txt"}
        old = [f"{host}-2020010{day}T000000.000Z.pmd" for day in (1, 2, 3)]
        for name in (*others, *old):
            (tmp_path / name).write_bytes(b"x" * 400_000)
        perfmill(*command, "--bursts", 2, "--max-disk", "1M")
        left = {path.name for path in tmp_path.iterdir()}
        assert left >= {*others, *old[1:]} and old[0] not in left
        said = perfmill(*command, "--bursts", 2, "--max-disk", "1").stderr
    (newest,) = {path.name for path in tmp_path.iterdir()} - others
    assert newest not in left and "only the newest is kept" in said


def test_an_idle_target_is_no_result(tmp_path):
    flags = ("--output-dir", tmp_path, "--bursts", 2, "-e", "major-faults:u", "-c", 10**6)
    with running("cat") as target:
        said = perfmill("record", *QUICKLY, *flags, "-p", target.pid, status=1).stderr
    assert "no burst had any samples" in said and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags, status, expected",
    [
        ("--every 1s", 2, "go together"),
        ("--output-dir out", 2, "go together"),
        ("--every 1s --duration 2s --output-dir out", 2, "longer than --every"),
        ("--every 1s --output-dir out -o x", 2, "leave out -o"),
        ("--every 1s --output-dir out --max-disk lots", 2, "such as 500M"),
        ("--every 1s --output-dir /dev/null/out", 1, "cannot make the folder"),
    ],
)
def test_mistakes_are_refused_before_the_command_runs(flags, status, expected, tmp_path):
    result = perfmill("record", *flags.split(), "--", "touch", "ran", cwd=tmp_path, status=status)
    assert expected in result.stderr and not list(tmp_path.iterdir())


def test_the_systemd_unit_has_flags_that_work(service, tmp_path):
    """It is aimed at one process here, and at a folder of the test's."""
    unit = (ROOT / "examples/systemd/perfmill-record.service").read_text().replace("\\\n", "")
    words = shlex.split(re.search(r"^ExecStart=\S+ (.*)", unit, re.MULTILINE)[1])
    words.remove("-a")
    words[words.index("--output-dir") + 1] = tmp_path
    said = perfmill(*words, "--", service, 600, env={"HOME": "/proc/read-only"}).stderr
    assert has_frame(tmp_path, "parse") and "no copies" not in said
