"""What the agent could not sample is said, and is not blamed on an idle program."""

from support.agent import without_perf_events
from support.recorder import LOOK_AHEAD, started, x86_only
from support.tools import BUILD, perfmill, run, tool

pytestmark = x86_only


def counting(rounds):
    return f"i=0; while [ $i -lt {rounds} ]; do i=$((i + 1)); done"


def test_a_busy_program_without_an_agent_is_not_called_idle(tmp_path):
    record = (*without_perf_events(tmp_path), BUILD / "perfmill", "record", "-o", tmp_path / "data")
    notes = run(*record, "--", tool("env"), "-i", tool("sh"), "-c", counting(400000), status=None)
    assert "programs without an agent are missing" in notes.stderr
    assert "idle" not in notes.stderr


def test_short_children_of_a_service_are_reported_missing(tmp_path):
    denied = without_perf_events(tmp_path)
    variables = perfmill("agent").stdout.split()
    loop = f"echo; for n in $(seq 150); do sh -c '{counting(4000)}'; done"
    with started(*denied, tool("env"), *variables, tool("sh"), "-c", loop) as service:
        service.stdout.readline()
        flags = (*LOOK_AHEAD, "-p", service.pid, "-o", tmp_path / "data")
        notes = run(*denied, BUILD / "perfmill", "record", *flags, status=None).stderr
    assert "ended before their agents were woken" in notes
