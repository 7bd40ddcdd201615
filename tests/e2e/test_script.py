"""`script` against the text that perf printed for the corpus, and against perf itself."""

import gzip
import json
import os
import re
import subprocess

import pytest
from support import synth
from support.reading import ours, record_callers, record_hot_code, theirs, words
from support.synth import Event, Recording
from support.tools import BUILD, CORPUS, corpus, environment, perfmill

EXPECTED = sorted(str(path.relative_to(CORPUS)) for path in CORPUS.glob("**/*script.gz"))
TEXT = 0x400000


def names_after_exit(expected, actual):
    """perf forgets a thread's name at its EXIT record, although samples may follow."""
    lines = list(zip(expected.splitlines(True), actual.splitlines(True), strict=True))
    changed = [(old, new) for old, new in lines if old != new]
    for old, new in changed:
        tid, rest = re.fullmatch(r" *:(\d+)( +\1 .*\n)", old).groups()
        assert new.endswith(rest)
        assert new.removesuffix(rest).strip() not in ("", f":{tid}")
    return len(changed)


def stored_event_name(expected, actual):
    """perf read a patched copy of this file, in which it found no name for the event."""
    assert actual == expected.replace(" cycles:uppp: ", " cycles:Pu: ")
    return actual.count("cycles:Pu")


def unwound_i386(expected, actual):
    """perf unwinds no 32-bit process on a 64-bit machine."""
    frames = re.compile(r"^\t.* \(/tmp/w/spin-i386\)\n", re.MULTILINE)
    assert frames.sub("", actual) == expected
    assert actual.count(" _start+") == actual.count("\n\n")
    return actual.count("\n\n")


def no_frame_past_the_dump(expected, actual):
    """Where the copy of the stack ends, perf prints a return address of 0, minus 1."""
    invented = "\tffffffffffffffff [unknown] ([unknown])\n"
    assert actual == expected.replace(invented, "")
    return expected.count(invented)


def stored_symbols(expected, actual):
    """simpleperf puts symbol tables into the file, which perf does not read."""
    lines = list(zip(expected.splitlines(), actual.splitlines(), strict=True))
    changed = [(old, new) for old, new in lines if old != new]
    for old, new in changed:
        before, after = old.split(" [unknown] ")
        assert re.fullmatch(rf"{re.escape(before)} .+\+0x[0-9a-f]+ {re.escape(after)}", new)
    return len(changed)


def user_frame_from_registers(expected, actual):
    """perf, built for x86, ignores Arm's registers. The kernel's names are simpleperf's."""
    user_frame = re.compile(r"^\t +[0-9a-f]+ .* \(/\S+/libc.so\)\n(?=\n)", re.MULTILINE)
    trimmed, count = user_frame.subn("", actual)
    return count, stored_symbols(expected, trimmed)


# Where we differ on purpose: the reason, and in how many places it applies.
DIFFERENCES = {
    "autofdo/perf-kernel.data": (names_after_exit, 9),
    "quipper/perf.data.armv7-3.4": (names_after_exit, 9),
    "quipper/perf.data.callgraph-3.8": (names_after_exit, 1),
    "quipper/perf.data.forkexit-3.8": (names_after_exit, 29),
    "quipper/perf.data.hw_and_sw-3.4": (names_after_exit, 1),
    "quipper/perf.data.throttle-3.8": (names_after_exit, 4),
    "linux-perf-data/sleep.compressed2.data": (stored_event_name, 7),
    "recorded/perf-6.12/dwarf-i386.data": (unwound_i386, 79),
    "recorded/perf-6.12/dwarf-short-stack.data": (no_frame_past_the_dump, 70),
    "simpleperf/perf_lbr.data": (stored_symbols, 19),
    "simpleperf/perf_no_unwind.data": (user_frame_from_registers, (8, 40)),
    "simpleperf/perf_with_add_counter.data": (stored_symbols, 26),
    "simpleperf/perf_with_arm_regs.data": (user_frame_from_registers, (1, 0)),
    "simpleperf/perf_with_jit_symbol.data": (stored_symbols, 2865),
    "simpleperf/perf_with_long_callchain.data": (stored_symbols, 107),
    "simpleperf/runtest_two_functions_arm64_perf.data": (stored_symbols, 6),
}


@pytest.mark.parametrize("name", EXPECTED or ["absent.script.gz"])
def test_corpus_text_is_perfs_byte_for_byte(name, tmp_path):
    recording, kind, _ = name.rsplit(".", 2)
    root = corpus("recorded/symfs") if name.startswith("recorded/") else tmp_path
    inline = "--inline" if kind == "inline-script" else "--no-inline"
    flags = ("--no-itrace", inline, "--symfs", root, "-i", corpus(recording))
    actual = ours("script", "--raw-chains", *flags, text=False).decode()
    expected = gzip.decompress(corpus(name).read_bytes()).decode()
    if recording in DIFFERENCES:
        explain, count = DIFFERENCES[recording]
        assert explain(expected, actual) == count
    else:
        assert actual.splitlines(True) == expected.splitlines(True)


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    flags = ("-g", "-d", "-W", "--sample-cpu", "--switch-events", "-k", "1", "--user-regs=ax,sp")
    return record_hot_code(tmp_path_factory.mktemp("rich"), "data", *flags, "--data-page-size")


@pytest.mark.parametrize(
    "flags",
    [
        "-G",
        "-G --ns -F +pid,+misc,+tod,-period",
        "-G -F comm,addr,weight,ip,uregs,data_page_size",
        "-G -F sw:tid,time,ip,sym,dso -F -dso",
        "-G --reltime",
        "-G --deltatime",
        "-G --show-task-events --show-mmap-events --show-switch-events",
        "-G --show-round-events",
        "-G -c callers -S leaf,direct",
        f"-G --dsos callers -C 0-{os.cpu_count() - 1}",
        "-G -F ip,sym,srcline -S leaf",
    ],
)
def test_fields_and_flags_give_perfs_words(rich, flags, tmp_path):
    arguments = ("-i", rich, *flags.split())
    expected = words(theirs("script", *arguments, home=tmp_path).replace("/", " /"))
    assert len(expected) > 20
    assert words(ours("script", *arguments).replace("/", " /")) == expected


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("quipper/perf.data.branch_stack_spec", "-F ip,brstack"),
        ("quipper/perf.data.branch_stack_spec", "-F ip,brstackoff,dso"),
        ("quipper/perf.data.branch-4.14", "-F ip,brstacksym"),
        ("quipper/perf.data.ctx_switch_namespaces-4.14", "--show-switch-events --show-task-events"),
        ("recorded/perf-6.12/lost.data", "-F tid,time --show-lost-events"),
        ("recorded/perf-6.12/regs.data", "-F tid,iregs,uregs"),
        ("recorded/perf-6.12/all-cgroups.data", "-F time --show-cgroup-events"),
        ("recorded/perf-6.12/namespaces.data", "-F time --show-namespace-events"),
    ],
)
def test_hardware_fields_and_side_band_give_perfs_words(name, flags, tmp_path):
    arguments = ("-i", corpus(name), "--symfs", tmp_path, *flags.split())
    expected = words(theirs("script", *arguments, home=tmp_path))
    assert expected
    assert words(ours("script", *arguments)) == expected


@pytest.mark.parametrize(
    "name", ["recorded/perf-6.1/leader-sampling.data", "quipper/perf.data.hybrid_topology"]
)
def test_header_has_perfs_lines(name, tmp_path):
    expected = theirs("script", "--header-only", "-I", "-i", corpus(name), home=tmp_path)
    # perf 6.3 has lost the name of the first feature, and we do not list blocks of memory.
    expected = re.sub(r"# memory nodes.*\n(# +\d+ \[.*\n)*", "", expected)
    header = ours("script", "--header-only", "-I", corpus(name))
    assert header == expected.replace("(null)", "TRACING_DATA")
    assert ours("script", "-I", corpus(name)) == header + ours("script", corpus(name))


def test_json_holds_what_the_text_does(rich):
    objects = [json.loads(line) for line in ours("script", "--json", rich).splitlines()]
    rebuilt = ""
    for sample in objects:
        seconds, nanoseconds = divmod(sample["time_ns"], 10**9)
        rebuilt += "{comm} {pid}/{tid} [{cpu:03}]".format(**sample)
        rebuilt += f" {seconds}.{nanoseconds:09}: {sample['period']} {sample['event']}:\n"
        for frame in sample["stack"]:
            symbol = f"{frame['sym']}+{frame['symoff']:#x}" if "sym" in frame else "[unknown]"
            place = "inlined" if frame.get("inlined") else frame.get("dso", "[unknown]")
            rebuilt += f"{frame['address'][2:]} {symbol} ({place})\n"
        rebuilt += "\n"
    assert "mix+" in rebuilt
    assert words(rebuilt) == words(ours("script", "--ns", "-F", "+pid", rich))


def test_json_has_the_chosen_fields_and_side_band(rich):
    flags = ("--json", "-G", "-F", "tid,uregs,ip,srcline", "--show-task-events", "-S", "leaf")
    objects = [json.loads(line) for line in ours("script", *flags, rich).splitlines()]
    assert {each["type"] for each in objects} == {"COMM", "FORK", "EXIT", "SAMPLE"}
    for sample in (each for each in objects if each["type"] == "SAMPLE"):
        assert set(sample) == {"type", "tid", "ip", "uregs"}
        assert set(sample["uregs"]) == {"AX", "SP"}
        assert sample["ip"]["file"].endswith("callers.c")
    branches = ours("script", "--json", "-F", "brstack", corpus("quipper/perf.data.branch-4.14"))
    assert sum(len(json.loads(line)["brstack"]) for line in branches.splitlines()) == 416


def test_page_faults_name_the_variable(tmp_path):
    recording = record_callers(tmp_path, "data", "-d", "-c", "1", event="page-faults:u")
    text = ours("script", "-F", "addr,sym,symoff", recording)
    offsets = {int(offset, 16) for offset in re.findall(r" untouched_pages\+(\w+)", text)}
    assert offsets >= {page << 12 for page in range(1, 64)}


def test_guest_lines_start_with_machine_and_processor(tmp_path):
    recording = Recording(Event(sample_type=synth.BASIC | synth.IDENTIFIER, ids=(1, 2)))
    recording.raw(synth.ID_INDEX, recording.words([2, 1, 0, 0, 5, 2, 1, 0, 5, 0, 0, 77, 3]))
    recording.sample(TEXT, id=1)
    recording.sample(TEXT, id=2, pid=9, misc=synth.GUEST_USER)
    path = recording.save(tmp_path / "data")
    lines = ours("script", "-F", "machine_pid,vcpu,tid", path).splitlines()
    assert lines == ["    100 ", "VM:   77 VCPU:003       9 "]
    guest = json.loads(ours("script", "--json", path).splitlines()[1])
    assert (guest["machine_pid"], guest["vcpu"], guest["pid"]) == (77, 3, 9)


def test_names_cannot_forge_a_line_or_drive_a_terminal(tmp_path):
    evil = "a\n\x1b[2J\tb"
    recording = Recording(Event(evil, synth.BASIC | synth.CALLCHAIN))
    recording.features[3] = recording.string(evil)
    recording.comm(evil)
    recording.mmap(TEXT, 0x1000, "/" + evil)
    recording.sample(TEXT, [synth.CONTEXT_USER, TEXT])
    path = recording.save(tmp_path / "data")
    shown = ("--show-task-events", "--show-mmap-events")
    text = ours("script", "--header", *shown, path)
    assert "\x1b" not in text + ours("report", "-s", "+pid,srcline", "--header", path)
    assert len([line for line in text.splitlines() if not line.startswith("#")]) == 5
    objects = [json.loads(line) for line in ours("script", "--json", *shown, path).splitlines()]
    assert (objects[2]["comm"], objects[2]["ip"]["dso"]) == (evil, "/" + evil)


@pytest.mark.threads
def test_any_number_of_threads_prints_the_same():
    recording = corpus("perf_data_converter/with-callchain.perf.data")
    assert ours("script", "-j", "4", recording) == ours("script", "-j", "1", recording)


def test_long_chains_are_cut_as_by_perf_but_not_silently():
    recording = corpus("simpleperf/perf_with_long_callchain.data")
    assert "cut 1 long call chain" in perfmill("script", recording).stderr
    assert ours("script", "--max-stack", "8192", recording).count("\n\t") == 1029
    assert ours("script", "--max-stack", "2", recording).count("\n\t") == 2


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-F comm,colour", 2, "no field 'colour'"),
        ("-F comm,+pid", 2, "mixes"),
        ("-F disk:comm", 2, "for one type of event"),
        ("-C 3-1", 2, "--cpu takes"),
        ("--json --header", 2, "info --json"),
        ("-F +brstack", 1, "stores it with -b"),
        ("-C 0", 1, "--sample-cpu"),
        ("-c nobody", 1, "no sample passes"),
    ],
)
def test_what_cannot_be_printed_is_refused(flags, status, message, tmp_path):
    recording = Recording()
    recording.sample(TEXT)
    result = perfmill("script", *flags.split(), recording.save(tmp_path / "data"), status=status)
    assert message in result.stderr
    assert not result.stdout


def test_a_reader_that_leaves_early_is_no_error_message():
    command = [BUILD / "perfmill", "script", corpus("perf_data_converter/with-callchain.perf.data")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        assert b"cpu-clock" in process.stdout.readline()
        process.stdout.close()
        said = process.stderr.read().splitlines()
    assert [line for line in said if b": warning: " not in line] == []
