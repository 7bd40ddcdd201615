"""pm_run() does what the command does."""

import json
import re
import subprocess

import pytest
from support import tools
from support.collecting import Place
from support.optimizing import ROUNDS, is_optimized, make_project
from support.perfview import TraceZip
from support.recorder import x86_only
from support.tools import BUILD, ROOT, driver, folded, perfmill

RECORDING = ROOT / "examples/primes/perf.data"
SYMFS = f"symfs={ROOT}/examples/primes/root"

# Those whose result is one file that depends on nothing but the arguments.
READERS = {
    "agent": ([], []),
    "annotate": ([SYMFS, "json"], [RECORDING]),
    "archive": ([SYMFS], [RECORDING]),
    "convert": ([SYMFS, "to=folded", "labels=none"], [RECORDING]),
    "diff": ([SYMFS], [RECORDING, RECORDING]),
    "doctor": (["json"], []),
    "dump": (["file-order"], [RECORDING]),
    "info": ([SYMFS, "json"], [RECORDING]),
    "inject": ([f"guest={RECORDING},4242"], [RECORDING]),
    "merge": ([SYMFS, "to=pprof", f"weighted-input=3,{RECORDING}"], [RECORDING]),
    "report": ([SYMFS, "sort=symbol", "call-graph=none", "quiet"], [RECORDING]),
    "script": ([SYMFS, "fields=+srcline", "max-stack=2"], [RECORDING]),
    "scrub": ([SYMFS, "hash-names", "hash-key=secret"], [RECORDING]),
}


def run(command, settings, operands, **options):
    return driver("run_command", command, *settings, "--", *operands, **options)


def test_every_command_is_tried_here():
    commands = set(re.findall(r"^  (\w+) ", perfmill("--help").stdout.split("Drop-in")[0], re.M))
    others = {"record", "collect", "start", "stop", "view", "install", "optimize", "check"}
    assert commands == {*READERS, *others}


@pytest.mark.parametrize("command", READERS)
def test_a_command_writes_the_same_file(tmp_path, command):
    settings, operands = READERS[command]
    settings = [*settings, "output=out"]
    perfmill(command, *(f"--{setting}" for setting in settings), *operands, cwd=tmp_path)
    expected = (tmp_path / "out").read_bytes()
    (tmp_path / "out").unlink()
    assert run(command, settings, operands, cwd=tmp_path).stdout == ""
    assert len(expected) > 50
    assert (tmp_path / "out").read_bytes() == expected


@x86_only
def test_optimize_runs_in_a_process_of_its_own(tmp_path):
    folder = make_project(tmp_path)
    settings = ["build=make clean && make", f"train=./app {ROUNDS}", "samples=100"]
    result = run("optimize", settings, [], cwd=folder)
    assert is_optimized(folder / "app") and "-fauto-profile=" in result.stdout
    assert result.stderr.endswith("status 0\n") and "perfmill optimize:" not in result.stderr
    failed = run("optimize", ["build=echo broken; false", "train=true"], [], cwd=folder, status=1)
    assert re.search(r"\| broken\n(.*\n)*error: .*exited with status 1", failed.stderr)


def test_optimize_stops_when_the_caller_says_so(tmp_path):
    settings = ["build=sleep 600", "train=true"]
    stop = {"env": {"STOP_AT_INPUT": "1"}, "input": "now", "timeout": 60}
    result = run("optimize", settings, [], cwd=tmp_path, status=1, **stop)
    assert "error: " in result.stderr


def test_check_prints_the_same(tmp_path):
    binary, profile = ROOT / "examples/primes/root/opt/primes/primes", tmp_path / "primes.gcov"
    perfmill("convert", RECORDING, "--binary", binary, "-o", profile)
    printed = run("check", [f"binary={binary}"], [profile]).stdout
    assert "100" in printed and printed == perfmill("check", profile, "--binary", binary).stdout


def test_without_an_output_the_result_is_printed():
    assert json.loads(run("info", [SYMFS, "json"], [RECORDING]).stdout)["events"]
    dry_run = run("install", ["dry-run"], [])
    assert dry_run.stdout == perfmill("install", "-dry-run").stdout


@pytest.mark.parametrize(
    ("command", "settings", "operands", "message"),
    [
        ("nonsense", [], [], "there is no command 'nonsense'"),
        ("report", ["to=folded"], [], "`perfmill report --help`"),
        ("report", ["help"], [], "there is no setting 'help'"),
        ("report", ["max-stack=deep"], [], "--max-stack takes a whole number"),
        ("report", [], ["a", "b"], "'b' is a second"),
        ("optimize", ["build=true"], [], "give either a typical run"),
        ("view", ["perfopt=-n"], ["a"], "run `report`"),
    ],
)
def test_bad_usage_is_an_error(command, settings, operands, message):
    assert message in run(command, settings, operands, status=1).stderr


def test_record_gives_the_programs_status_and_its_stacks(tmp_path):
    program = ["sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done; exit 7"]
    result = run("record", ["stacks", "output=a.data"], program, cwd=tmp_path)
    assert re.search(r"wrote \d+ samples.*status 7", result.stderr, re.S)
    stacks, _ = folded(tmp_path / "a.data")
    assert sum(n for stack, n in stacks.items() if "__libc_start" in ";".join(stack)) > 20


def test_the_stop_descriptor_ends_a_recording_and_its_program(tmp_path):
    script = "i=0; while :; do i=$((i+1)); [ $i = 200000 ] && echo busy; done"
    with subprocess.Popen(
        [BUILD / "tests/run_command", "record", "--", "sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=tmp_path,
        env=tools.environment(STOP_AT_INPUT="1"),
    ) as process:
        assert process.stdout.readline() == "busy\n"
        _, messages = process.communicate("stop", timeout=60)
    assert "status 0" in messages
    assert sum(folded(tmp_path / "perf.data")[0].values()) > 20


def test_a_collection_is_started_stopped_and_viewed(tmp_path, worker):
    place = Place(tmp_path)
    where = {"cwd": place.out, "env": {"TMPDIR": str(place.temporary)}}
    run("start", [f"pid={worker.pid}", "nolttng"], ["t"], **where)
    try:
        worker.ask("spin")
    finally:
        run("stop", [], ["t"], **where)
    assert sum(s.has("heavy") for s in TraceZip(place.out / "t.trace.zip").samples) > 60
    viewed = run("view", ["graphtype=caller"], ["t.trace.zip"], **where).stdout
    assert "heavy" in viewed
    assert viewed == place.run("view", "t.trace.zip", "-graphtype", "caller").stdout


def test_collect_runs_for_its_time(tmp_path):
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            run("collect", [f"pid={busy.pid}", "collectsec=1", "nolttng"], ["t"], cwd=tmp_path)
        finally:
            busy.kill()
    assert len(TraceZip(tmp_path / "t.trace.zip").samples) > 20
