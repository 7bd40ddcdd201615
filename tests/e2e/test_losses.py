"""Counts and warnings that could get lost: between runs, between formats, and in a pipe."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import synth
from support.tools import drop_in, folded, perfmill

RUNS = 6
WITH_RANGES = "1\n10-20:5\n1\n10:5\n1\n20->10:5\n"
PLAIN = "0\n1\n10:50\n0\n"


def at_once(command):
    with ThreadPoolExecutor(RUNS) as pool:
        list(pool.map(lambda _: command(), range(RUNS)))


def test_merges_into_one_sum_take_turns(tmp_path):
    new, total = tmp_path / "new.folded", tmp_path / "sum.pmd"
    new.write_text("".join(f"main;f{i} 1\n" for i in range(5000)))
    perfmill("convert", new, "-o", total)
    at_once(lambda: perfmill("merge", total, new, "-o", total))
    assert set(folded(total)[0].values()) == {RUNS + 1}
    assert sorted(tmp_path.iterdir()) == [new, total]


def test_so_do_the_drop_ins(tmp_path):
    new, total = tmp_path / "new", tmp_path / "sum"
    new.write_text("0\n5000\n" + "".join(f"{i + 1:x}:1\n" for i in range(5000)) + "0\n")
    flags = ("--profiler=text", f"--profile={new}", f"--output_file={total}")
    at_once(lambda: drop_in("sample_merger", *flags))
    assert total.read_text().count(f":{RUNS}\n") == 5000

    new.write_text("".join(f"f{i}:1:0\n 1: 1\n" for i in range(2000)))
    total.write_text(new.read_text())
    flags = ("--is_llvm", "--format=text", f"--output_file={total}")
    at_once(lambda: drop_in("profile_merger", total, new, *flags))
    assert total.read_text().count(f" 1: {RUNS + 1}\n") == 2000


def test_text_samples_say_what_a_profile_will_leave_out(tmp_path):
    ranges, plain = tmp_path / "ranges", tmp_path / "plain"
    ranges.write_text(WITH_RANGES)
    plain.write_text(PLAIN)
    warning = "leave out 50 samples without a branch stack"
    assert warning in perfmill("merge", ranges, plain, "-o", "-").stderr
    for alone in (ranges, plain):
        assert "warning" not in perfmill("merge", alone, alone, "-o", "-").stderr
    flags = ("--profiler=text", f"--profile={ranges}", f"--output_file={plain}")
    assert warning in drop_in("sample_merger", *flags).stderr


@pytest.mark.parametrize(
    "command", ["report", "script", "info", "convert --to folded -o -", "diff perf.data"]
)
def test_a_reader_that_leaves_ends_the_command_after_its_warnings(command, tmp_path):
    made = synth.Recording()
    made.mmap(0x400000, 0x1000, "/absent/app")
    for _ in range(20_000):
        made.sample(0x400000)
    made.save(tmp_path / "perf.data")
    words = (*command.split(), "perf.data")
    reader, writer = os.pipe()
    os.close(reader)
    said = perfmill(*words, cwd=tmp_path, stdout=writer, status=-signal.SIGPIPE).stderr
    # Python ignores the signal, and a command that inherits that is to report the failed write.
    failed = perfmill(*words, cwd=tmp_path, stdout=writer, restore_signals=False, status=1).stderr
    os.close(writer)
    assert "warning" in said and "/absent/app" in said and "error" not in said
    assert failed.startswith(said) and "cannot write: Broken pipe" in failed


@pytest.mark.parametrize("jobs", ["-j1", "-j4"])
def test_script_warns_of_what_it_had_counted_when_its_reader_left(jobs, tmp_path):
    made = synth.Recording(synth.Event("cycles", synth.BASIC | synth.CALLCHAIN))
    made.mmap(0x400000, 0x1000, "/absent/app")
    made.side(synth.LOST, made.words([0, 7]))
    made.sample(0x400000, [0x400010] * 127)
    for number in range(50_000):
        made.sample(0x400000, [0x400000])
        if number % 100 == 0:
            made.round()
    path = made.save(tmp_path / "perf.data")
    reader, writer = os.pipe()
    os.close(reader)
    said = perfmill("script", jobs, path, stdout=writer, status=-signal.SIGPIPE).stderr
    os.close(writer)
    assert "the kernel cut 1 call chain at its limit" in said
    assert "the kernel lost 7 samples" in said
