"""`perfmill record` and `doctor`, judged by perf."""

import json
import os
import re
import resource
import signal
import struct
from pathlib import Path

import pytest
from support.recorder import (
    LOOK_AHEAD,
    build,
    count_by,
    info,
    let_it_work,
    ordinary_user,
    record,
    script,
    started,
    status_of,
    wait_until,
    x86_only,
)
from support.tools import (
    BUILD,
    corpus,
    folded,
    missing,
    need_root,
    perf_record,
    perfmill,
    run,
    tool,
)

# Counts and sizes below are the timer's, also on a machine whose default is the cycle counter.
TIMER = ("-e", "cpu-clock")
RATE = (*TIMER, "-F", 2000)
EVERY_FAULT = ("-e", "page-faults:u", "-c", 1)  # samples, however brief the command
MODES = {
    "plain": (),
    "period": ("-e", "cpu-clock:u", "-c", 500000),
    "frame pointers": ("-g",),
    "dwarf": ("--call-graph", "dwarf,1024"),
    "compressed": ("-g", "-z"),
    "switches": ("--switch-events", "--sample-cpu", "-k", "monotonic"),
    "branches": LOOK_AHEAD,
    "branches with stacks": (*LOOK_AHEAD, "-g", "-z"),
}


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("busy"), "busy.c")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def share(counts, name):
    return counts[name] / sum(counts.values())


@pytest.fixture(scope="module")
def share_by_perf(busy):
    recording = perf_record(busy.with_name("perf.data"), busy, "spin", 500, flags=("-F", "4000"))
    return share(count_by(recording, "sym"), "hot")


def until_finished(data):
    """Shell code that waits for the header to state the size of the data."""
    return f"until od -An -j48 -N8 {data} 2>/dev/null | grep -q '[1-9]'; do sleep 0.02; done"


def needs(capability):
    finding = json.loads(perfmill("doctor", "--json").stdout)[capability]
    if not finding["available"]:
        missing(finding["remedy"])


@pytest.mark.parametrize("mode", MODES)
def test_perf_finds_the_time_where_its_own_recording_does(mode, busy, share_by_perf, data):
    flags = MODES[mode]
    if "look-ahead" in flags:
        needs("look_ahead")
    said = record(data, *flags, *(() if "-c" in flags else RATE), busy, "spin", 400).stderr
    symbols = count_by(data, "sym")
    assert f"wrote {sum(symbols.values())} samples" in said
    assert sum(symbols.values()) > 300
    assert share(symbols, "hot") == pytest.approx(share_by_perf, abs=0.1)
    plain = ("--stdio", "--no-children", "--no-branch-stack", "-g", "none", "--sort", "sym")
    report = run(tool("perf"), "report", "-i", data, *plain).stdout
    assert float(re.search(r"([\d.]+)% +\[\.\] hot", report)[1]) == pytest.approx(
        100 * share_by_perf, abs=10
    )
    assert data.stat().st_mode & 0o777 == 0o600
    assert info(data)["computed_branches"] == ("look-ahead" in flags)


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_call_stacks_reach_main(method, busy, data):
    record(data, "--call-graph", method, *RATE, busy, "calls", 100)
    stacks, _ = folded(data, "--no-inline")
    assert sum(count for stack, count in stacks.items() if "main" in stack) > 0.8 * sum(
        stacks.values()
    )
    assert sum(words[-1] == "main" for words in script(data, "ip,sym", "--no-inline")) > 50


@pytest.mark.parametrize("flags", [(), ("-z",)])
def test_a_pipe_gets_the_recording_and_none_of_the_commands_output(flags, busy, data):
    with data.open("wb") as file:
        result = record("-", *flags, *RATE, "sh", "-c", f"echo hello; {busy} spin 150", stdout=file)
    assert "hello\n" in result.stderr
    assert info(data)["layout"] == "pipe"
    assert count_by(data, "sym")["hot"] > 100


def test_build_ids_are_those_of_the_files_that_ran(busy, data):
    record(data, busy, "spin", 20, env={"PATH": ""})
    wanted = re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", busy).stdout)[1]
    assert f"{wanted} {busy}\n" in run(tool("perf"), "buildid-list", "-i", data).stdout


def test_a_build_id_outside_the_note_segment_is_found(busy, data, tmp_path):
    content = bytearray(busy.read_bytes())
    segments_at, size, count = struct.unpack_from("<32xQ14xHH", content)
    for at in range(segments_at, segments_at + size * count, size):
        if struct.unpack_from("<I", content, at) == (4,):  # PT_NOTE
            struct.pack_into("<I", content, at, 0)
    program = tmp_path / "like-go"
    program.write_bytes(content)
    program.chmod(0o755)
    record(data, program, "spin", 20)
    wanted = re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", busy).stdout)[1]
    assert f"{wanted} {program}\n" in run(tool("perf"), "buildid-list", "-i", data).stdout


def test_groups_of_events_are_groups_to_perf(busy, data):
    events = "task-clock:u,{cpu-clock,page-faults}:u,{minor-faults:u,major-faults:u}"
    record(data, "-e", events, busy, "spin", 100)
    listed = run(tool("perf"), "evlist", "-g", "-i", data).stdout.split()
    assert listed == [
        "task-clock:u",
        "{cpu-clock:u,page-faults:u}",
        "{minor-faults:u,major-faults:u}",
    ]
    assert all(event["samples"] for event in info(data)["events"][:4])


def test_wildcards_name_tracepoints(data):
    needs("tracepoints")
    record(data, "-e", "sched:sched_process_[ef][xo][er]?", "sh", "-c", "/bin/true; /bin/true; :")
    samples = {event["name"]: event["samples"] for event in info(data)["events"]}
    assert samples == {"sched:sched_process_exec": 3, "sched:sched_process_fork": 2}
    assert "no tracepoint matches" in record(data, "-e", "nothing:*", "true", status=2).stderr


def test_tracepoints_count_every_hit_beside_other_events(data):
    needs("tracepoints")
    events = ("-e", "cpu-clock:u,sched:sched_process_exec", "-e", "sched:sched_process_fork")
    record(data, *events, "sh", "-c", "/bin/true; /bin/true; /bin/true; :")
    text = run(tool("perf"), "script", "-i", data).stdout
    assert text.count("sched:sched_process_exec: filename=/bin/true") == 3
    assert text.count("sched:sched_process_fork: comm=sh") == 3


def test_a_period_thins_out_software_events(busy, data):
    for period in (1, 10):
        record(data, "-e", "page-faults:u", "-c", period, busy, "touch", 0, 5000)
        assert info(data)["samples"] == pytest.approx(5000 / period, rel=0.1)


def test_kernel_samples_have_names(data):
    needs("kernel_names")
    record(
        data,
        "-e",
        "cpu-clock:k",
        "-F",
        2000,
        "dd",
        "if=/dev/urandom",
        "of=/dev/null",
        "bs=1M",
        "count=60",
    )
    assert {words[0] for words in script(data, "misc")} == {"K"}
    assert share(count_by(data, "dso"), "([kernel.kallsyms])") > 0.9
    assert share(count_by(data, "sym"), "[unknown]") < 0.1


def test_switch_events_show_a_sleep(data):
    record(data, "--switch-events", "sleep", "0.05")
    text = run(tool("perf"), "script", "-i", data, "--show-switch-events").stdout
    assert "PERF_RECORD_SWITCH OUT" in text and "PERF_RECORD_SWITCH IN" in text


@pytest.mark.parametrize(
    ("script_text", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -USR1 $$", 138)]
)
def test_exit_status_and_output_are_the_commands(script_text, status, data):
    command = ("sh", "-c", f"cat; echo err >&2; {script_text}")
    result = record(data, "-q", *EVERY_FAULT, *command, status=status, input="in\n")
    assert (result.stdout, result.stderr) == ("in\n", "err\n")
    assert info(data)["finished"]


def test_the_command_inherits_nothing_from_the_recorder(data):
    signals = "grep -E '^Sig(Blk|Ign)|^Cpus_allowed:' /proc/self/status"
    shows = f"{signals}; ls /proc/self/fd; ulimit -n; nice"
    assert record(data, *EVERY_FAULT, "sh", "-c", shows).stdout == run("sh", "-c", shows).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_file_and_reaches_the_command(number, busy, data):
    with started(
        BUILD / "perfmill", "record", "-o", data, *RATE, busy, "threads", 0, 1
    ) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        command = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())
        let_it_work(command, 0.1)
        recorder.send_signal(number)
        assert recorder.wait(60) == 0
    assert not Path(f"/proc/{command}").exists()
    assert count_by(data, "sym")["hot"] > 50


def test_duration_ends_the_recording_but_not_the_command(data):
    waits = f"{until_finished(data)}; exit 5"
    said = record(data, *EVERY_FAULT, "--duration", "0.1", "sh", "-c", waits, status=5).stderr
    assert "waiting for the command" in said


@pytest.mark.parametrize("flags", [(), pytest.param(LOOK_AHEAD, marks=x86_only)])
def test_attaching_records_every_thread_and_leaves_it_running(flags, busy, data):
    with started(busy, "threads", 0, 3) as target:
        target.stdout.readline()
        until_told = ("sh", "-c", "echo started; cat")
        arguments = ("-o", data, *flags, *RATE, "-p", target.pid, *until_told)
        with started(BUILD / "perfmill", "record", *arguments) as recorder:
            assert recorder.stdout.readline() == "started\n"
            workers = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
            for tid in workers:
                let_it_work(target.pid, 0.1, tid)
            recorder.stdin.close()
            assert recorder.wait(60) == 0
        assert len(workers) == 3 and set(count_by(data, "tid")) - {str(target.pid)} == workers
        assert count_by(data, "sym").most_common(1)[0][0] == "hot"
        assert set(count_by(data, "comm")) == {"busy"}
        target.stdin.close()
        assert target.wait(60) == 0


def test_recording_ends_with_the_process_attached_to(busy, data):
    with started(busy, "threads", 0, 1) as target:
        target.stdout.readline()
        ends = ("sh", "-c", f"kill {target.pid}; {until_finished(data)}")
        record(data, "-p", target.pid, *ends, status=None)
    assert info(data)["finished"]


@pytest.mark.parametrize("afterwards", [0, 300])
def test_losses_are_reported(afterwards, busy, data):
    # Without work afterwards, the ring is still full when the command ends.
    ending = f"kill -CONT $PPID; {busy} spin {afterwards}" if afterwards else ":"
    stalls = f"kill -STOP $PPID; {busy} spin 100; echo $$; {ending}"
    flags = ("-o", data, "-m", 1, *TIMER, "-F", 4000, "-g")
    with started(BUILD / "perfmill", "record", *flags, "sh", "-c", stalls) as recorder:
        shell = recorder.stdout.readline().strip()
        if not afterwards:
            wait_until(lambda: status_of(shell)["State"].startswith("Z"))
            recorder.send_signal(signal.SIGCONT)
        lost = int(re.search(r"lost (\d+) records", recorder.stderr.read())[1])
    assert lost > 100
    assert info(data)["lost_samples"] == lost


def test_a_full_disk_keeps_what_fits_and_lets_the_command_finish(busy, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    private = (
        tool("unshare"),
        "--mount",
        *(("--map-root-user",) if os.geteuid() else ()),
        "sh",
        "-c",
    )
    mounts = f"mount -t tmpfs -o size=600k tmpfs {disk}"
    if run(*private, mounts, status=None).returncode:
        missing("this user may not mount a small disk")
    command = f"sh -c '{busy} spin 300; echo done'"
    records = (
        f"{BUILD}/perfmill record -e cpu-clock --call-graph dwarf -o {disk}/perf.data {command}"
    )
    result = run(
        *private, f"{mounts}; {records}; status=$?; cp {disk}/* {tmp_path}; exit $status", status=1
    )
    assert result.stdout == "done\n"
    assert re.search("No space left on device.*kept as a valid file", result.stderr)
    assert count_by(tmp_path / "perf.data", "sym")["hot"] > 20


def test_a_compressed_file_is_valid_when_cut_by_a_size_limit(busy, data):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    data.write_text("precious")
    # A round is compressed as a whole, and a small ring keeps it far below the limit.
    flags = ("-o", data, "-z", "-m", 1, *RATE)
    with started(
        BUILD / "perfmill", "record", *flags, busy, "spin", 0, preexec_fn=limit
    ) as recorder:
        assert any("is kept as" in line for line in recorder.stderr)
        recorder.stdin.close()
        assert recorder.wait(60) == 1
    assert count_by(data, "sym")["hot"] > 20
    assert data.stat().st_mode & 0o777 == 0o600
    assert data.with_name("perf.data.old").read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("/no/such/command",), 127, "cannot run /no/such/command: No such file"),
        (("/etc/passwd",), 126, "Permission denied"),
        (("-p", 2**31 - 1), 1, "there is no process"),
        ((), 2, "name what to record"),
        (("-e", "cpu-clok", "true"), 2, "did you mean cpu-clock"),
        (("-e", "cpu-clock:x", "true"), 2, "the modifiers are"),
        (("-e", "{cs,faults", "true"), 2, "lacks its closing }"),
        (("-e", "{cs,{faults}}", "true"), 2, "a group of events is written"),
        (("-e", "{cs,faults}:S", "true"), 2, "the modifiers are"),
        (("-e", "cpu-*", "true"), 2, "wildcards are for tracepoints"),
        (("--always-stop", "true"), 2, "needs --branches"),
        (("-F", 0, "true"), 2, "--freq takes"),
        (("-F", 9, "-c", 9, "true"), 2, "not both"),
        (("-m", 0, "true"), 2, "--mmap-pages takes"),
        (("--call-graph", "dwarf,99999", "true"), 2, "1 to 65528 bytes"),
        (("--call-graph", "guess", "true"), 2, "fp, dwarf or lbr"),
        (("-b", "--call-graph", "lbr", "true"), 2, "not both"),
        (("-b", "--burst", 5000, "true"), 2, "from 2 to 2048"),
        (("--duration", "soon", "true"), 2, "--duration"),
    ],
)
def test_a_failed_start_says_why_and_leaves_the_output_alone(arguments, status, message, data):
    data.write_text("precious")
    assert message in record(data, *arguments, status=status).stderr
    assert data.read_text() == "precious"


@pytest.mark.parametrize("output", ["/dev/full", "/no/such/folder/perf.data"])
def test_the_command_is_not_run_when_nothing_can_be_written(output):
    assert record(output, "echo", "ran", status=1).stdout == ""


def planned(*flags):
    lines = perfmill("record", "--dry-run", *flags).stdout.splitlines()
    return [dict(word.split("=") for word in line.split()[1:]) for line in lines]


def test_system_wide_would_open_each_event_on_each_cpu():
    events = planned("-a", "-g", "-e", "cpu-clock:u,page-faults:u", "-F", 49)
    common = {
        "pid": "-1",
        "cpu": "each",
        "inherit": "0",
        "enable_on_exec": "0",
        "sample_freq": "49",
    }
    assert [event.items() >= common.items() for event in events] == [True, True]
    assert [(event["config"], event["mmap"]) for event in events] == [("0x0", "1"), ("0x2", "0")]
    assert {event["sample_type"] for event in events} == {"0x101a7"}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("autofdo/propeller_sample_1.perfdata1", ("-e", "cycles:u", "-F", 4000)),
        ("quipper/perf.data.branch-4.14", ("-e", "cycles:ppp", "-F", 4000)),
        ("quipper/perf.data.callgraph_and_branch-3.4", ("-a", "-g", "-F", 1000)),
        ("autofdo/test.lbr", ("-e", "r534088", "-c", 500000)),
    ],
)
def test_hardware_branch_attributes_are_those_of_real_recordings(name, flags):
    needs("kernel")
    content = corpus(name).read_bytes()
    (attrs_at,) = struct.unpack_from("<Q", content, 24)
    kind, config, rate, fields, bits, branches = struct.unpack_from(
        "<I4xQQQ8xQ24xQ", content, attrs_at
    )
    (event,) = planned("--branch-source", "hardware", *flags, "true")
    period_field = 0x100  # which perf leaves out for a fixed period
    wanted = {
        "type": kind,
        "config": config,
        "sample_freq" if bits >> 10 & 1 else "sample_period": rate,
        "sample_type": fields | period_field,
        "branch_sample_type": branches,
        "exclude_user": bits >> 4 & 1,
        "exclude_kernel": bits >> 5 & 1,
        "precise_ip": bits >> 15 & 3,
        "exclude_guest": bits >> 20 & 1,
    }
    assert {key: int(event[key], 0) for key in wanted} == wanted


def test_lbr_call_stacks_would_ask_for_the_user_call_stack():
    (event,) = planned("--call-graph", "lbr", "true")
    assert int(event["branch_sample_type"], 0) == 1 | 1 << 11 | 1 << 14 | 1 << 15


def test_fallbacks_are_said_and_agree_with_doctor(busy):
    with ordinary_user(busy) as (as_user, folder):
        findings = json.loads(run(*as_user, folder / "perfmill", "doctor", "--json").stdout)
        can = {key: finding["available"] for key, finding in findings.items()}
        said = run(*as_user, "./perfmill", "record", "./busy", "spin", 200, cwd=folder).stderr
        assert ("user space only" in said) != can["kernel"]
        assert ("the timer (cpu-clock) is used" in said) != can["hardware_counters"]
        (event,) = info(folder / "perf.data")["events"]
        assert event["name"].endswith(":u") != can["kernel"]
        assert event["samples"] > 100
        table = run(*as_user, folder / "perfmill", "doctor").stdout
        assert table.count(" yes\n") == sum(can.values())
        assert all(finding.get("remedy", "") in table for finding in findings.values())


@pytest.mark.parametrize("mode", MODES)
def test_an_ordinary_user_can_record_in_each_mode(mode, busy):
    flags = MODES[mode]
    if "look-ahead" in flags:
        needs("look_ahead")
    with ordinary_user(busy) as (as_user, folder):
        rate = () if "-c" in flags else RATE
        run(*as_user, "./perfmill", "record", *flags, *rate, "./busy", "spin", 100, cwd=folder)
        stacks, _ = folded(folder / "perf.data", "--no-inline")
    assert sum(count for stack, count in stacks.items() if stack[-1] == "hot") > 10


def test_another_users_process_is_refused(busy):
    if os.geteuid():
        pytest.skip("it takes root to start a process as another user")
    with started(busy, "threads", 0, 1) as target, ordinary_user() as (as_user, folder):
        result = run(*as_user, "./perfmill", "record", "-p", target.pid, cwd=folder, status=1)
        assert "not yours to record" in result.stderr
        assert not (folder / "perf.data").exists()


def test_samples_that_fit_have_the_mappings_from_a_later_cpus_buffer(tmp_path):
    need_root("to lock rings of 16 MiB")
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    spins = f"import os; os.sched_setaffinity(0, {{{first}}}); sum(range(10**7))"
    data = tmp_path / "perf.data"

    def start_on_the_last_cpu_with_little_room():
        os.sched_setaffinity(0, {last})
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    flags = ("-F", 10000, "-m", 4096, "-e", "cpu-clock:u", "--call-graph", "dwarf", "-o", data)
    command = (BUILD / "perfmill", "record", *flags, "--", "/usr/bin/python3", "-Sc", spins)
    run(*command, status=1, preexec_fn=start_on_the_last_cpu_with_little_room)
    found = count_by(data, "dso")
    assert sum(found.values()) > 10 and "([unknown])" not in found
