"""Recording every processor, in an emulated machine that runs nothing but the test's programs."""

import re
from collections import Counter

import pytest
from support import tools, virtual_machine
from support.perfview import TraceZip, blocked_weights
from support.tools import perfmill

# `early` runs before the recorder does, so only /proc can say what it is. `late` comes after.
SCRIPT = """
ln -s "$(which perfmill)" /bin/perfcollect
early 1000000 &
sleep 1
perfmill record -a -g -F 200 -- late 1500
cp /proc/kallsyms .
perfmill record -a --duration 1 -F 200 -o timed.data
perfmill record --every 4s --duration 1s -F 200 --bursts 2 --output-dir digests
perfcollect start background -threadtime -frequency 200
sleep 1
perfcollect stop background
mkdir /etc && echo user:x:1000:1000::/:/bin/sh >/etc/passwd
for level in 3 2; do
    echo $level >/proc/sys/kernel/perf_event_paranoid
    su user -c "$(which perfmill) doctor" >doctor-$level || true
done
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    flags = ("-O1", "-g", "-fno-omit-frame-pointer")
    programs = [
        tools.compile_program(folder / name, "two_to_one.c", flags=flags)
        for name in ("early", "late")
    ]
    return virtual_machine.run(folder, SCRIPT, tools.BUILD / "perfmill", *programs)


def samples_in(stacks, command, function):
    return sum(n for stack, n in stacks.items() if stack[0] == command and function in stack)


def test_running_and_new_programs_are_named_as_perf_names_them(results):
    stacks, _ = tools.folded(results / "perf.data", "--no-inline")
    ours = Counter()
    for stack, count in stacks.items():
        ours[stack[0], stack[-1]] += count
    fields = ("-G", "-F", "comm,ip,sym")
    lines = tools.run(tools.tool("perf"), "script", "-i", results / "perf.data", *fields).stdout
    theirs = Counter((line.split()[0], line.split()[-1]) for line in lines.splitlines())
    for command in ("early", "late"):
        for function in ("heavy", "light"):
            assert ours[command, function] == theirs[command, function] > 10
    assert sum(stacks.values()) == sum(theirs.values())


def test_every_processor_is_sampled_and_the_idle_kernel_is_named(results):
    path = results / "timed.data"
    processors = Counter(perfmill("script", path, "-F", "cpu").stdout.split())
    assert set(processors) == {"[000]", "[001]"} and min(processors.values()) > 20
    text = perfmill("script", path, "--kallsyms", results / "kallsyms", "-F", "comm,ip,sym").stdout
    assert len(re.findall(r"swapper .*(halt|idle)", text)) > 20


def test_each_burst_of_the_whole_host_gives_a_digest(results):
    digests = list((results / "digests").iterdir())
    assert len(digests) == 2
    for digest in digests:
        stacks, _ = tools.folded(digest)
        assert samples_in(stacks, "early", "heavy") > 10
        assert samples_in(stacks, "swapper", "do_idle") > 10


def test_a_collection_without_a_pid_has_running_and_blocked_time(results):
    trace = TraceZip(results / "background.trace.zip")
    assert sum(one.comm == "early" and one.has("heavy") for one in trace.cpu_samples) > 10
    slept_ms = sum(ms for one, ms in blocked_weights(trace.samples) if one.comm == "sleep")
    assert slept_ms > 900


def test_doctor_offers_the_capability_only_where_debians_kernel_heeds_it(results):
    said = {level: (results / f"doctor-{level}").read_text() for level in (2, 3)}
    assert "perf_event_paranoid=0" in said[2] and "cap_perfmon" in said[2]
    assert "perf_event_paranoid=2" in said[3] and "cap_perfmon" not in said[3]


def test_doctor_tells_an_ordinary_user_the_true_cause_of_no_branches(results):
    assert re.search(r"Branches from hardware +no +no LBR", (results / "doctor-2").read_text())
