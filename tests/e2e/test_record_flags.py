"""The flags that `record` shares with perf, and whom they record."""

import json
import os
import re
from collections import Counter
from contextlib import contextmanager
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
    x86_only,
)
from support.tools import BUILD, folded, missing, perfmill, run, tool

RATE = ("-e", "cpu-clock:u", "-F", 2000)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("busy"), "busy.c")


@pytest.fixture(scope="module")
def prefork(tmp_path_factory):
    return build(tmp_path_factory.mktemp("prefork"), "prefork.c")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def needs(capability):
    finding = json.loads(perfmill("doctor", "--json").stdout)[capability]
    if not finding["available"]:
        missing(finding["remedy"])


@contextmanager
def recording(data, *flags, command=(BUILD / "perfmill",), status=0):
    """Records while the block runs. The list that it yields then gets what was said."""
    said = []
    until_told = ("sh", "-c", "echo started; cat")
    with started(*command, "record", "-N", "-o", data, *flags, *until_told) as recorder:
        assert recorder.stdout.readline() == "started\n", recorder.stderr.read()
        yield said
        recorder.stdin.close()
        said.append(recorder.stderr.read())
        assert recorder.wait(60) == status, said


def planned(*flags):
    line = perfmill("record", "--dry-run", *flags, "true").stdout
    return dict(word.split("=") for word in line.split()[1:])


@pytest.mark.parametrize("flags", [(), pytest.param(LOOK_AHEAD, marks=x86_only)])
def test_the_workers_of_an_idle_master_are_recorded(flags, prefork, data):
    if flags:
        needs("look_ahead_attach")
    with started(prefork) as master:
        workers = master.stdout.readline().split()[1:]
        # A worker that is named too must not count twice.
        with recording(data, *RATE, *flags, "-p", f"{master.pid},{workers[0]}") as said:
            for worker in workers:
                let_it_work(worker, 0.1)
    assert "also recording 1 descendant of" in said[0]
    names = count_by(data, "sym")
    assert names["in_worker"] > 20 and names["in_grandchild"] > 20
    times = [float(words[-1][:-1]) for words in script(data, "tid,time") if words[0] == workers[0]]
    gaps = sorted(later - earlier for earlier, later in zip(times, times[1:], strict=False))
    assert gaps[len(gaps) // 4] > 0.0003


def test_each_burst_finds_the_workers(prefork, tmp_path):
    series = ("--every", "400ms", "--duration", "400ms", "--bursts", 2, "--output-dir", tmp_path)
    with started(prefork) as master:
        master.stdout.readline()
        perfmill("record", "-N", *RATE, "-p", master.pid, *series)
    digests = list(tmp_path.glob("*.pmd"))
    assert len(digests) == 2
    for digest in digests:
        assert {"in_worker", "in_grandchild"} <= {stack[-1] for stack in folded(digest)[0]}


def test_no_inherit_keeps_to_the_named_process(prefork, busy, data):
    with started(prefork) as master:
        worker, grandchild = master.stdout.readline().split()[1:]
        with recording(data, *RATE, "--no-inherit", "-p", worker):
            let_it_work(worker, 0.05)
            let_it_work(grandchild, 0.05)
    assert set(count_by(data, "tid")) == {worker}
    record(data, *RATE, "-i", busy, "fork", 60, busy, "calls", 60)
    assert len(count_by(data, "tid")) == 1 and count_by(data, "sym")["hot"] > 30


def test_a_descendant_that_may_not_be_recorded_is_named(prefork):
    with ordinary_user(prefork) as (as_user, folder):
        with started(*as_user, folder / "prefork", "hide") as master:
            worker, hidden = master.stdout.readline().split()[1:]
            command = (*as_user, folder / "perfmill")
            with recording(folder / "out", *RATE, "-p", master.pid, command=command) as said:
                let_it_work(worker, 0.05)
        assert re.search(f"left out .*: {hidden}$", said[0], re.M)
        assert set(perfmill("script", folder / "out", "-F", "tid").stdout.split()) == {worker}


def test_the_recorder_is_no_part_of_the_shell_that_it_records(data):
    flags = f"-N -o {data} -e cpu-clock:u --switch-events -p $$"
    result = run("sh", "-c", f"{BUILD}/perfmill record {flags} sleep 0.05; :")
    assert "descendant" not in result.stderr


def test_a_thread_is_recorded_alone(busy, data):
    with started(busy, "threads", 0, 2) as target:
        target.stdout.readline()
        threads = sorted(set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)})
        with recording(data, *RATE, "-t", threads[1], "-a") as said:
            for tid in threads:
                let_it_work(target.pid, 0.05, tid)
    assert set(count_by(data, "tid")) == {threads[1]}
    assert count_by(data, "sym")["hot"] > 20
    assert "--tid overrides --all-cpus" in said[0]


def test_a_delay_skips_the_start_but_not_its_mappings(busy, data):
    phases = f"{busy} calls 20; sleep 1; exec {busy} spin 100"
    record(data, *RATE, "-g", "-D", 1000, "sh", "-c", phases)
    names = count_by(data, "sym")
    assert names["hot"] > 50
    assert names["inner"] + names["leaf"] + names["outer"] == 0


@pytest.mark.parametrize("flags", [(), pytest.param(LOOK_AHEAD, marks=x86_only)])
def test_delay_ranges_are_the_only_time_sampled(flags, busy, data):
    with started(busy, "threads", 0, 1) as target:
        target.stdout.readline()
        record(data, *RATE, *flags, "-D", "0-200,700-900", "-p", target.pid, "--duration", 1.3)
    times = [float(words[0][:-1]) for words in script(data, "time")]
    gaps = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]
    assert max(gaps) > 0.3 and times[-1] - times[0] < 1.15
    assert count_by(data, "sym").most_common(1)[0][0] == "hot"


@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_data_addresses_are_those_that_faulted(flags, busy, data):
    record(data, "-e", "page-faults:u", "-c", 1, "-d", "-T", *flags, busy, "touch", 0, 500)
    addresses = Counter(words[0] for words in script(data, "addr", "-G"))
    address, count = addresses.most_common(1)[0]
    assert count >= 500 and int(address, 16) and int(address, 16) % 4096 == 0


def test_a_filter_is_for_the_event_before_it(data):
    needs("tracepoints")
    events = ("-e", "sched:sched_process_fork", "-e", "sched:sched_process_exec")
    filters = ("--filter", 'filename ~ "/bin/*"', "--filter", 'filename != "/bin/echo"')
    record(data, *events, *filters, "/usr/bin/env", "sh", "-c", "/bin/true; /bin/echo; :")
    text = run(tool("perf"), "script", "-i", data).stdout
    assert [name for name in re.findall(r"filename=(\S+)", text) if "sh" not in name] == [
        "/bin/true"
    ]
    assert text.count("sched_process_fork") == 2
    bad = record(data, *events, "--filter", "colour == 1", "true", status=2)
    assert "does not take the filter 'colour == 1'" in bad.stderr


def test_max_size_ends_the_recording(busy, data):
    with started(busy, "threads", 0, 1) as target:
        target.stdout.readline()
        said = record(data, *RATE, "--max-size", "20K", "-p", target.pid).stderr
    assert "stopped early, at --max-size" in said
    assert 20 * 1024 <= data.stat().st_size < 100 * 1024 and info(data)["finished"]


@pytest.mark.parametrize(("size", "pages"), [("64K", None), ("50K", None), ("3", 4)])
def test_a_ring_has_the_size_asked_for(size, pages, data):
    page = os.sysconf("SC_PAGESIZE")
    shows = "grep perf_event /proc/$PPID/maps"
    maps = record(data, "-m", size, "--switch-events", "sh", "-c", shows).stdout
    ranges = re.findall(r"^(\w+)-(\w+)", maps, re.M)
    largest = max(int(end, 16) - int(start, 16) for start, end in ranges)
    assert largest == page + (pages * page if pages else 65536)


def test_rates_and_spaces_are_planned_as_in_perf():
    highest = Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text().strip()
    assert planned("-F", "max", "--buildid-mmap")["sample_freq"] == highest
    assert planned("--all-user")["exclude_kernel"] == "1"
    assert planned("--all-kernel")["exclude_user"] == "1"
    assert planned("--all-kernel", "-e", "cpu-clock:u")["exclude_user"] == "0"
    assert planned("-e", "cpu-clock/period=70000/P")["sample_period"] == "70000"


def test_a_name_term_labels_the_event(busy, data):
    record(data, "-e", "software/config=0,name=ticks/u,faults/period=1/u", busy, "spin", 30)
    assert set(count_by(data, "event")) == {"ticks:", "faults/period=1/u:"}


@x86_only
@pytest.mark.parametrize(
    ("kinds", "types"), [("any_call,u", {"CALL"}), ("any_ret,cond", {"RET", "COND"})]
)
def test_computed_branches_are_filtered(kinds, types, busy, data):
    needs("look_ahead")
    record(data, "-j", kinds, *LOOK_AHEAD, "-F", 2000, busy, "calls", 300)
    entries = [entry.split("/") for words in script(data, "brstack") for entry in words]
    found = Counter(entry[6] for entry in entries)
    assert set(found) - {"IND_CALL"} == types and min(found[kind] for kind in types) > 100


@x86_only
def test_the_line_of_autofdo_users_makes_a_profile_that_clang_applies(tmp_path, data):
    needs("look_ahead_attach")
    source = Path(__file__).parents[1] / "programs/record/prefork.c"
    clang = (tool("clang-19"), "-O2", "-g", "-w", "-fdebug-info-for-profiling", source)
    run(*clang, "-o", tmp_path / "server")
    line = "-e br_inst_retired.near_taken --branch-any -p {} --all-cpus -F 99 --call-graph fp"
    with started(tmp_path / "server") as master:
        worker = master.stdout.readline().split()[1]
        with recording(data, *line.format(master.pid).split()):
            let_it_work(worker, 0.3)
    profile = tmp_path / "server.prof"
    perfmill("convert", data, "--binary", tmp_path / "server", "--to", "llvm", "-o", profile)
    use = (f"-fprofile-sample-use={profile}", "-S", "-emit-llvm", "-o", "-")
    weights = re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', run(*clang, *use).stdout)
    ratios = [max(map(int, pair)) / (1 + min(map(int, pair))) for pair in weights]
    assert max(ratios) > 100  # the inner loop hardly ever ends


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (("-j", 4), 2, "-j picks branches and is not --jobs"),
        (("-j", "sideways"), 2, "takes any, any_call"),
        (("-t", 2**31 - 1), 1, "there is no thread"),
        (("-u", "no such user"), 2, "there is no user"),
        (("--dry-run", "-C", "0-99999"), 2, "--cpu takes a list"),
        (("--dry-run", "-C", "1-0"), 2, "--cpu takes a list"),
        (("--dry-run", "-G", ""), 2, "the name of a control group"),
        (("--dry-run", "-G", "no/such/group"), 1, "control group"),
        (("--dry-run", "-G", "a,b"), 2, "one group for each event"),
        (("-G", "a", "-p", 2**31 - 1), 2, "leave out -p"),
        (("-D", -1), 2, "--delay takes milliseconds"),
        (("-D", "5-9,7-20"), 2, "rising"),
        (("--filter", "a == 1"), 2, "after the -e"),
        (("-e", "cpu-clock", "--filter", "a == 1"), 2, "is for tracepoints"),
        (("--max-size", "big"), 2, "takes a size"),
        (("-m", "8T"), 2, "at most"),
        (("--all-user", "--all-kernel"), 2, "not both"),
    ],
)
def test_bad_usage_says_why(flags, status, message, data):
    assert message in record(data, *flags, "true", status=status).stderr
    assert not data.exists()


@pytest.mark.parametrize("command", ["stat", "top", "list"])
def test_commands_that_only_perf_has_are_left_to_it(command):
    said = perfmill(command, status=2).stderr
    assert f"run `perf {command}`" in said and "did you mean" not in said
