"""The text of `perf script`, and folded stacks, as inputs."""

import re
from collections import Counter

import pytest
from support.reading import ours, rows
from support.tools import corpus, folded, parse_folded, perfmill

SAVED_AS = {
    "LF": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.lstrip("\ufeff").replace("\n", "\r\n").encode("utf-16"),
    "padded": lambda text: ("\n\n" + text.lstrip("\ufeff").replace("\n", " \n")).encode(),
}
INFERNO = {
    "cpp-stacks-std-function": "collapsed",
    "go-stacks": "collapsed",
    "java-inline": "collapsed",
    "single-event": "collapsed",
    "single-line-stacks": "collapsed",
    "sourcepawn-jitdump": "collapsed-jit",
    "versioned-vmlinux": "collapsed-kernel",
}
RUST_ESCAPES = {"$LT$": "<", "$GT$": ">", "$u7b$": "{", "$u7d$": "}"}


def as_inferno_names(frame):
    """inferno tidies names for display, and splits those that a Java agent has joined."""
    for escape, character in RUST_ESCAPES.items():
        frame = frame.replace(escape, character)
    frame = re.sub(r"::h[0-9a-f]{16}$|(?<=::operator)\(\)$", "", frame)
    frame = frame.replace("[kernel.kallsyms]", "[[kernel.kallsyms]]")
    return [re.sub(r"^L(?=.*/)", "", name) for name in frame.split("->")]


def saved(text, style, folder):
    (folder / "input").write_bytes(SAVED_AS[style](text))
    return folder / "input"


@pytest.mark.parametrize("style", SAVED_AS)
@pytest.mark.parametrize("name", INFERNO)
def test_inferno_texts_give_its_stacks(name, style, tmp_path):
    path = saved(corpus(f"inferno/{name}.txt").read_text(), style, tmp_path)
    actual = Counter()
    for stack, period in folded(path, "--weight", "period")[0].items():
        actual[tuple(name for frame in stack for name in as_inferno_names(frame))] += period
    expected = corpus(f"inferno/{name}-{INFERNO[name]}.txt").read_text()
    assert actual == parse_folded(re.sub(r"_\[[ijk]\]", "", expected))


SWITCH, CLOCK, GENERIC = "sched:sched_switch", "cpu_clock", "event_name"
LONG = "comm;main;symbol1;symbol2;symbol3;"
PERFVIEW = {
    "corner_case_process_names": {
        GENERIC: "6;main;symbol2;symbol 77;main;symbol4;symbol3 main;symbol6;symbol5 "
        "k/2;main;symbol8;symbol7 k/[2];main;symbol10;symbol9 k:2;main;symbol12;symbol11"
    },
    "disk_io_no_stacks": {
        "block:block_rq_issue": "fio;blk_mq_start_request " * 2,
        "block:block_rq_complete": "swapper;blk_update_request " * 2,
    },
    "exec_process": {"sched:sched_process_exec": "probe-bcache;[unknown]"},
    "mixed_switches": {
        SWITCH: "comm1;symbol comm2;symbol comm3;symbol comm4;symbol",
        CLOCK: "comm5;symbol",
    },
    "ms_stack": {GENERIC: ["comm;type1 type2 [module] symbol(param[])"]},
    "no_stack_frames": {"event/call-graph=no/": "comm;[unknown]", "event": "comm;symbol"},
    "no_stack_frames2": {"cpu-clock": "mono;" + "[unknown];" * 125 + "[mono-sgen]"},
    "notimeblocked_induced": {SWITCH: "comm1;symbol comm2;symbol", CLOCK: "comm2;symbol"},
    "one_complete_switch": {SWITCH: "comm1;symbol comm2;symbol"},
    "one_complete_switch_format2": {SWITCH: "comm1;symbol comm2;symbol"},
    "one_incomplete_switch": {SWITCH: "comm1;symbol", CLOCK: "comm2;symbol"},
    "one_induced_switch": {SWITCH: "comm1;symbol", CLOCK: "comm2;symbol comm3;symbol"},
    "one_wakeup": {"sched:sched_wakeup": "swapper;ttwu_do_wakeup " * 2},
    "onegeneric": {GENERIC: "comm;symbol"},
    "space_sep_command": {
        GENERIC: ["comm and3 another part to the command line5 part3 part1;symbol"]
    },
    "two_small_generic": {GENERIC: "comm;main;symbol2;symbol comm2;main;symbol4;symbol3"},
    "twodifferentlongstacks": {GENERIC: f"{LONG}symbol4;symbol5 {LONG}symbol6;symbol7"},
    "twogenericsame": {GENERIC: "comm;symbol " * 2},
    "twogenericsamelongstacks": {GENERIC: f"{LONG}symbol4;symbol5 " * 2},
}


@pytest.mark.parametrize("style", ["LF", "CRLF"])
@pytest.mark.parametrize("name", PERFVIEW)
def test_perfview_texts_give_the_samples_that_they_show(name, style, tmp_path):
    path = saved(corpus(f"perfview/script/{name}.perf.data.dump").read_text(), style, tmp_path)
    tables = re.findall(r"Samples: (\d+)  of event '(.*)'", ours("report", path))
    assert {event for _, event in tables} == set(PERFVIEW[name])
    for event, stacks in PERFVIEW[name].items():
        stacks = stacks.split() if isinstance(stacks, str) else stacks
        expected = Counter(tuple(stack.split(";")) for stack in stacks)
        assert (str(len(stacks)), event) in tables
        # This name also selects "event/call-graph=no/", so its sample is read from the table.
        if event == "event":
            assert rows(ours("report", path))[-1][-3:] == ("comm", "module", "[.] symbol")
        else:
            assert folded(path, "--event", event, "--strict") == (expected, "")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("perf-6.12/dwarf.data", ""),
        ("perf-6.12/dwarf.data", "--header --ns -F +pid,+srcline,+misc,+dsoff,+uregs"),
        ("perf-6.12/dwarf.data", "-F comm,ip,sym"),
        ("perf-6.12/zstd.data", "--show-task-events --show-mmap-events -F -time"),
        ("perf-6.12/namespaces.data", "--show-namespace-events"),
        ("perf-6.12/regs.data", "-F +iregs,-event"),
        ("perf-6.12/data-addr.data", "-F +addr"),
        ("perf-6.12/tracepoints.data", "--event sched:sched_switch"),
    ],
)
def test_text_converts_to_the_stacks_of_its_recording(name, flags):
    source = (corpus("recorded/" + name), "--symfs", corpus("recorded/symfs"))
    text = ours("script", *source, *flags.split())
    source += tuple(flags.split()) if flags.startswith("--event") else ()
    if "\n\t    " not in text:  # only chains show inlined functions
        source += ("--no-inline",)
    assert folded("-", "--strict", input=text)[0] == folded(*source)[0]


def test_filters_and_lines_apply_to_text():
    source = (corpus("recorded/perf-6.12/zstd.data"), "--symfs", corpus("recorded/symfs"))
    text = ours("script", *source, "--ns", "-F", "+pid,+srcline")
    for flags in (("--comm", "worker one"), ("--time", "1063.9,1064"), ("--pid", "7745")):
        assert folded("-", *flags, input=text)[0] == folded(*source, *flags)[0]
    by_line = ("--no-children", "-g", "none", "--dsos", "tasks", "--sort", "srcline")
    expected = rows(ours("report", *source, *by_line))
    assert rows(ours("report", "-", *by_line, input=text)) == expected != []


def test_stray_lines_are_counted_and_fatal_when_strict():
    text = "Warning:\nProcessed 9 events and lost 1 chunks!\n\napp 1 2.5: 7 cycles:\n\t10 f (/a)\n"
    stacks, warnings = folded("-", "--weight", "period", input=text)
    assert stacks == {("app", "f"): 7}
    assert "skipped 2 lines unlike a sample of `perf script`, from line 1 on" in warnings
    perfmill("report", "-", "--strict", input=text, status=1)


@pytest.mark.parametrize("style", SAVED_AS)
def test_folded_stacks_read_back_and_add_up(style, tmp_path):
    text = "# made by hand\njava;a b;op 1(int) 5\n\njava;a b;op 1(int)  2\nx;y 0\nlone 3"
    expected = {("java", "a b", "op 1(int)"): 7, ("lone",): 3}
    assert folded(saved(text, style, tmp_path)) == (expected, "")


def test_folded_stacks_survive_pprof_and_merge(tmp_path):
    path = corpus("inferno/go-stacks-collapsed.txt")
    expected = parse_folded(path.read_text())
    perfmill("convert", path, "-o", tmp_path / "profile.pb.gz")
    assert folded(tmp_path / "profile.pb.gz")[0] == expected
    perfmill("merge", path, path, "-o", tmp_path / "sum")
    assert parse_folded((tmp_path / "sum").read_text()) == {k: 2 * n for k, n in expected.items()}


def test_odd_folded_lines_are_reported():
    deep = ";".join(["frame"] * 5000)
    stacks, warnings = folded("-", input=f"{deep} 1\na;b 2.0\na;c -1\n")
    assert stacks == {tuple(deep.split(";")): 1, ("a", "b"): 2}
    assert "skipped 1 line without a count at the end, from line 3 on" in warnings
    too_deep = perfmill("report", "-", input="f;" * 70_000 + "g 1\n", status=1)
    assert "more than 65536 frames" in too_deep.stderr


def test_other_text_is_refused():
    for text in ("Dear reader,\nsee page 5\n", "12:30: started\n", "a,b\n1,2\n"):
        assert "not a perf.data recording" in perfmill("report", "-", input=text, status=1).stderr
