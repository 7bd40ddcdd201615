"""What `record` and `collect` leave: the earlier file, and their own when they are killed."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from support.collecting import Place
from support.perfview import TraceZip
from support.recorder import build, count_by, info, let_it_work, record, started, wait_until
from support.tools import BUILD, folded, perfmill

RATE = ("-e", "cpu-clock:u", "-F", 2000)
NEVER = ("-e", "major-faults:u", "-c", 10**6)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("busy"), "busy.c")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_last_recording_is_kept(busy, data):
    record(data, *RATE, busy, "spin", 20)
    for _ in range(2):
        last = data.read_bytes()
        said = record(data, *RATE, "sh", "-c", f"{busy} spin 20; exit 2", status=2).stderr
        assert f"kept as {data}.old" in said
        assert files_in(data.parent) == {"perf.data.old": last, "perf.data": data.read_bytes()}
        assert data.read_bytes() != last


def test_a_file_that_is_no_recording_is_never_replaced(busy, data):
    data.write_text("precious")
    assert "another kind of file" in record(data, *RATE, busy, "spin", 20).stderr
    for _ in range(2):
        last = data.read_bytes()
        record(data, *RATE, busy, "spin", 20)
        left = files_in(data.parent)
        assert left.pop("perf.data") != last
        assert left == {"perf.data.old": b"precious", "perf.data.old2": last}


def test_a_link_stays_and_the_file_behind_it_is_kept(busy, data):
    link = data.with_name("link")
    link.symlink_to(data.name)
    record(link, *RATE, busy, "spin", 20)
    first = data.read_bytes()
    record(link, *RATE, busy, "spin", 20)
    assert link.is_symlink() and data.read_bytes() != first
    assert data.with_name("perf.data.old").read_bytes() == first


def test_programs_and_the_commands_own_files_are_refused(busy, tmp_path):
    shutil.copy(busy, tmp_path / "app")
    (tmp_path / "job.sh").write_text("./app spin 20\n")
    before = files_in(tmp_path)
    for output, *command in [
        ("app", "./app", "spin", 20),
        ("app", "sh", "job.sh"),
        ("./job.sh", "sh", "job.sh"),
    ]:
        said = record(output, *command, cwd=tmp_path, status=2).stderr
        assert "give -o another name" in said
    assert files_in(tmp_path) == before


def test_no_samples_is_a_failure_and_the_earlier_file_gives_way(busy, data):
    record(data, *RATE, busy, "spin", 20)
    earlier = data.read_bytes()
    assert "no samples" in record(data, "-q", *NEVER, "true", status=1).stderr
    assert data.with_name("perf.data.old").read_bytes() == earlier
    assert info(data)["samples"] == 0
    record(data, *NEVER, "sh", "-c", "exit 3", status=3)
    with data.open("wb") as file:
        record("-", *NEVER, "true", stdout=file, status=1)
    with started("cat") as idle:
        record(data, *NEVER, "-p", idle.pid, "--duration", "10ms", status=1)
    record(data, *NEVER, "--switch-events", "sleep", "0.01")


def test_vain_attempts_leave_the_last_good_recording(busy, data):
    record(data, *RATE, "-z", busy, "spin", 20)
    good = data.read_bytes()
    for _ in range(2):
        record(data, *NEVER, "true", status=1)
    record(data, *NEVER, "--switch-events", "sleep", "0.01")
    assert data.with_name("perf.data.old").read_bytes() == good
    switches = data.read_bytes()
    record(data, *RATE, busy, "spin", 20)
    assert data.with_name("perf.data.old").read_bytes() == switches


def hot_samples(recording):
    stacks, _ = folded(recording, "--no-inline", status=None)
    return sum(count for stack, count in stacks.items() if stack[-1] == "hot")


@pytest.mark.parametrize("flags", [("-g",), ("-z",), ("--call-graph", "dwarf,1024")])
def test_a_killed_recorder_leaves_its_samples_with_their_description(flags, busy, data):
    events = ("-e", "cpu-clock:u,page-faults:u", "-F", 2000)
    with started(busy, "threads", 0, 1) as target:
        target.stdout.readline()
        arguments = ("-o", data, *events, *flags, "-p", target.pid)
        with started(BUILD / "perfmill", "record", *arguments):
            wait_until(lambda: data.exists() and hot_samples(data) > 100)
    facts = info(data)
    assert not facts["finished"] and facts["machine"]["hostname"] == os.uname().nodename
    assert [event["name"] for event in facts["events"]] == ["cpu-clock:u", "page-faults:u"]
    assert data.stat().st_mode & 0o777 == 0o600
    mended = data.with_name("mended.data")
    assert "was killed" in perfmill("convert", data, "-o", mended).stderr
    assert count_by(mended, "sym")["hot"] == hot_samples(data) > 100


def test_a_program_that_is_written_over_does_not_end_the_recording(busy, data, tmp_path):
    """The recorder is held, so that it meets the second run's samples when the file is empty."""
    shutil.copy(busy, tmp_path / "app")
    job = f"""./app spin 100; sleep 0.5
        kill -STOP $PPID; ./app calls 20; : >app; kill -CONT $PPID; sleep 0.5
        cp {busy} again; ./again calls 100"""
    record(data, "-g", "-e", "cpu-clock:u", "sh", "-c", job, cwd=tmp_path)
    assert info(data)["finished"]
    stacks, _ = folded(data, "--no-inline", "--comm", "again")
    whole = sum(count for stack, count in stacks.items() if "main" in stack)
    assert whole > 0.9 * sum(stacks.values()) > 20


def test_quit_finishes_the_file(busy, data):
    with started(busy, "threads", 0, 1) as target:
        target.stdout.readline()
        arguments = ("-o", data, *RATE, "-p", target.pid)
        with started(BUILD / "perfmill", "record", *arguments) as recorder:
            wait_until(data.exists)
            let_it_work(target.pid, 0.1)
            recorder.send_signal(signal.SIGQUIT)
            assert recorder.wait(60) == 0
    assert count_by(data, "sym")["hot"] > 50


def test_collect_keeps_the_last_archive_and_ends_well_on_quit(tmp_path, worker):
    place = Place(tmp_path)
    archives = []
    for number in (signal.SIGINT, signal.SIGQUIT):
        with place.collect("t", "-pid", worker.pid) as collector:
            worker.ask("spin")
            collector.finish(0, number)
        archives.append((place.out / "t.trace.zip").read_bytes())
    assert files_in(place.out) == dict(
        zip(("t.trace.zip.old", "t.trace.zip"), archives, strict=True)
    )


def test_the_samples_of_a_killed_collection_can_be_packed(tmp_path, worker):
    place = Place(tmp_path)
    with place.collect("t", "-pid", worker.pid) as collector:
        worker.ask("spin")
        (folder,) = place.temporary.iterdir()
        wait_until(lambda: info(Path(folder, "perf.data"))["samples"] > 100)
        collector.finish(-signal.SIGKILL, signal.SIGKILL)
    assert "was killed" in place.run("stop", "t", "-from", folder).stderr
    assert sum(s.has("heavy") for s in TraceZip(place.out / "t.trace.zip").samples) > 30
