"""Programs that get no agent, although the command did, are sampled from outside or named."""

import re
from collections import Counter

import pytest
from support.recorder import LOOK_AHEAD, build, record, script, started, wait_until, x86_only
from support.tools import BUILD, perfmill, tool

pytestmark = x86_only
OFTEN = (*LOOK_AHEAD, "-F", 500)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def busy(folder):
    return build(folder, "busy.c")


@pytest.fixture(scope="module")
def static(folder):
    return build(folder, "busy.c", "-static", name="static")


@pytest.fixture(scope="module")
def stray(folder):
    return build(folder, "stray.c")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def seconds_by_program(recording):
    seconds = Counter()
    for name, period in script(recording, "comm,period"):
        seconds[name] += int(period) / 1e9
    return seconds


def test_a_static_child_is_sampled_and_no_thread_twice(busy, static, data):
    said = record(data, *OFTEN, "sh", "-c", f"{static} spin 800; {busy} spin 400").stderr
    assert re.search(r"sampled from outside.*static \(is linked statically\)", said)
    assert "moments: static (is linked statically)\n" in said
    seconds = seconds_by_program(data)
    assert 0.2 < seconds["static"] < 0.9
    assert 0.2 < seconds["busy"] < 0.5


@pytest.mark.parametrize(
    ("command", "name", "reason"),
    [
        ("env -i {busy} spin 800", "busy", "was started without the agent's variables"),
        ("{stray} filter {busy} spin 800", "busy", "filters its system calls"),
        ("{stray} clone", "stray", "has threads that the agent cannot follow"),
    ],
)
def test_other_strays_are_sampled_too(command, name, reason, busy, stray, data):
    said = record(data, *OFTEN, "sh", "-c", command.format(busy=busy, stray=stray)).stderr
    assert re.search(rf"sampled from outside.*{name} \({reason}\)", said)
    assert 0.1 < seconds_by_program(data)[name] < 0.9


def test_short_static_children_are_sampled(static, data):
    loop = f"for i in $(seq 150); do {static} spin 5; done"
    assert re.search("sampled from outside.*static", record(data, *OFTEN, "sh", "-c", loop).stderr)
    assert seconds_by_program(data)["static"] > 0.15


def test_nothing_is_said_where_every_program_has_an_agent(busy, data):
    loop = f"for i in $(seq 20); do {busy} spin 5; done; {busy} threads 200 2"
    assert "without an agent" not in record(data, *OFTEN, "sh", "-c", loop).stderr


@pytest.mark.parametrize("flags", [LOOK_AHEAD, ("-g",)])
def test_without_perf_events_a_stray_is_named(flags, busy, static, data):
    deny = ("-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=perf_event_open")
    command = f"{busy} spin 100; {static} spin 500"
    with started(
        tool("strace"),
        *deny,
        "-e",
        "inject=perf_event_open:error=EPERM",
        "-E",
        "ASAN_OPTIONS=detect_leaks=0",
        *(BUILD / "perfmill", "record", "-o", data, *flags, "sh", "-c", command),
    ) as recorder:
        said = recorder.communicate(timeout=60)[1]
    assert re.search(r"warning: .* are missing; allow perf events.*static \(is linked", said)


def test_the_agent_in_a_program_that_a_service_starts_is_woken(busy, data):
    variables = perfmill("agent").stdout.split()
    commands = f"echo; read line; {busy} spin 600; true"
    with started("env", *variables, "sh", "-c", commands) as service:
        service.stdout.readline()
        arguments = ("record", "-o", data, *OFTEN, "-p", service.pid)
        with started(BUILD / "perfmill", *arguments) as recorder:
            wait_until(data.exists)
            service.stdin.close()
            said = recorder.communicate(timeout=60)[1]
    assert "outside" not in said
    assert 0.1 < seconds_by_program(data)["busy"] < 0.7
