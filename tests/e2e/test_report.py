"""`report` against perf's own tables, the corpus's counts, and recordings with known answers."""

import re
from collections import Counter

import pytest
from support import synth
from support.reading import ours, record_hot_code, rows, theirs
from support.synth import Event, Recording
from support.tools import corpus, manifest, perfmill

TEXT = 0x400000
WEIGHTS = "quipper/perf.data.weight_struct"
STACKS = "main;parse;read 50\nmain;parse 10\nmain;draw;read 30\nmain;draw;draw;fill 9\nidle 1\n"


def readable_rows():
    return [row for row in manifest() if row.get("record_types", "") != "-"]


@pytest.mark.parametrize("row", readable_rows(), ids=lambda row: row["file"])
def test_stats_match_the_manifest(row):
    text = ours("report", "--stats", corpus(row["file"]))
    aggregated = re.split(r"^\S.* stats:\n", text, flags=re.MULTILINE)[1]
    counts = dict(re.findall(r"(\w+) events: +(\d+)", aggregated))
    expected = dict(pair.split("=") for pair in row["record_types"].split())
    assert counts == expected | {"TOTAL": row["records"]}


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("recorded/perf-6.12/lost.data", "--skip-empty"),
        ("recorded/perf-6.1/leader-sampling.data", "--skip-empty"),
        ("quipper/perf.data.hybrid_topology", "--skip-empty"),
        ("quipper/perf.data.hybrid_topology", "--no-skip-empty"),
    ],
)
def test_stats_are_laid_out_as_perfs(name, flag, tmp_path):
    expected = theirs("report", "--stats", flag, "-i", corpus(name), home=tmp_path)
    # perf 6.12 has widened the names' column by 4, and knows more types than 6.3.
    expected = re.sub(r"(?m)^(?=.* events:)", "    ", expected)
    newer = r"(?m)^ *(CALLCHAIN_DEFERRED|COMPRESSED2|BPF_METADATA|SCHEDSTAT_\w+) events: +0 .*\n"
    assert re.sub(newer, "", ours("report", "--stat", flag, "-i", corpus(name))) == expected


@pytest.fixture(scope="module")
def callers(tmp_path_factory):
    return record_hot_code(tmp_path_factory.mktemp("callers"), "data", "-g", "--sample-cpu")


def own_rows(report):
    """Without the C library's rows: perf looks return addresses up one byte late, and for an
    address without a name its row for children shows another number than its row for self."""
    return sorted(row for row in rows(report) if not re.search(r"lib|ld-|\[unk", " ".join(row)))


@pytest.mark.parametrize(
    "flags",
    [
        "-n",
        "--no-children --show-total-period",
        "--sort comm",
        "--sort pid,cpu -n",
        "--sort dso,sym --percent-limit 5",
        "--no-children --sort dso,srcline",
        "--no-children --sort dso,srcfile",
        "--comms callers",
        "--comms callers --percentage relative",
        "--no-children --symbols leaf,direct",
        "--no-children --dsos callers",
    ],
)
def test_rows_are_perfs(callers, flags, tmp_path):
    arguments = ("--stdio", "--no-inline", "-g", "none", "-i", callers, *flags.split())
    report = ours("report", "--raw-chains", *arguments)
    expected = theirs("report", *arguments, home=tmp_path)
    assert own_rows(report) == own_rows(expected) != []
    for heading in ("# Samples:", "# Event count", "# Children", "# Overhead"):
        pattern = rf"(?m)^{heading}.*"
        assert "".join(re.findall(pattern, report)).split() == (
            "".join(re.findall(pattern, expected)).split()
        )
    percentages = [float(row[0][:-1]) for row in rows(report)]
    assert percentages == sorted(percentages, reverse=True)


@pytest.mark.parametrize(
    "flags",
    ["", "--no-children", "-G --no-children", "-g callee", "-g fractal,5", "-g graph,3,count"]
    + ["--no-children -s sym", "--no-children -g folded", "--no-children -g flat"],
)
def test_graphs_are_perfs(flags, tmp_path):
    """On stacks whose weights all differ, since perf leaves ties in the order of arrival."""
    leaf, recurse, one_round, main, start = 0x4010FE, 0x401140, 0x401055, 0x401012, 0x40102B
    stacks = {
        (leaf, recurse, recurse, one_round, main, start): 400,
        (leaf, recurse, one_round, main, start): 200,
        (leaf, one_round, main, start): 101,
        (leaf, main, start): 53,
        (recurse, recurse, one_round, main, start): 29,
        (one_round, main, start): 13,
        (leaf, start): 2,
    }
    recording = Recording(Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    recording.comm("spin")
    recording.mmap(0x401000, 0x1000, "/tmp/w/spin-static", offset=0x1000)
    for stack, count in stacks.items():
        for _ in range(count):
            recording.sample(stack[0], [synth.CONTEXT_USER, *stack])
    path = recording.save(tmp_path / "data")
    arguments = ("--stdio", "--no-inline", "--symfs", corpus("recorded/symfs"), "-i", path)

    def blocks(report):
        body = re.sub(r"(?m)^#.*\n", "", report).strip("\n")
        return sorted(block.strip("\n") for block in re.split(r"(?m)^(?= +[\d.]+%  )", body))

    report = theirs("report", *arguments, *flags.split(), home=tmp_path)
    # perf 6.3 leaves this flag of its remainder row uninitialized.
    expected = blocks(report.replace("[...] (inlined)", "[...]"))
    assert "one_round" in "".join(expected)
    assert blocks(ours("report", "--raw-chains", *arguments, *flags.split())) == expected


def test_inlined_functions_get_rows_and_frames(callers):
    report = ours("report", callers, "--sort", "sym")
    by_name = {row[2]: row[:2] for row in rows(report)}
    assert by_name["[.] mix (inlined)"][1] == "0.00%"
    assert 0 < float(by_name["[.] mix (inlined)"][0][:-1]) <= float(by_name["[.] leaf"][1][:-1])
    assert "inlined" not in ours("report", callers, "--no-inline")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (WEIGHTS, ""),
        (WEIGHTS, "--mem-mode -n"),
        (WEIGHTS, "--mem-mode --sort mem,tlb,locked,snoop -n"),
        (WEIGHTS, "--sort weight,ins_lat,p_stage_cyc -n"),
        (WEIGHTS, "--sort local_weight,local_ins_lat,local_p_stage_cyc,pid,cpu"),
        (WEIGHTS, "--sort local_weight,srcline"),
        ("quipper/perf.data.branch_stack_spec", ""),
        ("quipper/perf.data.branch_stack_spec", "-b --sort dso_to,mispredict,in_tx,abort -n"),
        ("quipper/perf.data.branch_stack_spec", "--sort addr_from,srcline_to"),
        ("quipper/perf.data.branch-4.14", "--no-branch-stack"),
        ("quipper/perf.data.raw-3.4", "--sort comm,dso"),
        ("quipper/perf.data.singleprocess-3.4", "-n"),
    ],
)
def test_corpus_rows_and_titles_are_perfs(name, flags, tmp_path):
    arguments = ("--stdio", "--symfs", tmp_path, "-i", corpus(name), *flags.split())
    report = ours("report", *arguments)
    # perf 6.3 names a cache level twice, as in "L3 or L3 hit". Later versions do not.
    expected = re.sub(r"(\S+) or \1 ", r"\1 ", theirs("report", *arguments, home=tmp_path))
    expected = expected.replace(" perf-ex  ", " perf-exec  ")  # cut to its title's width
    assert sorted(rows(report)) == sorted(rows(expected)) != []
    titles = r"(?m)^# (?:Overhead|Total weight|Event count).*"
    assert " ".join(re.findall(titles, report)).split() == (
        " ".join(re.findall(titles, expected)).split()
    )


@pytest.mark.parametrize(
    ("arch", "order", "titles"),
    [
        ("ppc64le", "<", "Finish Cyc,Global Finish_cyc,Dispatch Cyc,Global Dispatch_cyc"),
        ("ppc64", ">", "Finish Cyc,Global Finish_cyc,Dispatch Cyc,Global Dispatch_cyc"),
        ("x86_64", "<", "Local INSTR Latency,INSTR Latency,Local Retire Latency,Retire Latency"),
    ],
)
def test_weights_are_split_and_titled_by_the_recordings_architecture(arch, order, titles, tmp_path):
    fields = synth.BASIC | synth.WEIGHT_STRUCT | synth.DATA_SRC | synth.ADDR
    recording = Recording(Event("loads", fields, type=4), order=order, arch=arch)
    for access, instruction, stage in [(100, 20, 3)] * 3 + [(700, 9, 65535)]:
        recording.sample(TEXT, weight=access | instruction << 32 | stage << 48)
    path = recording.save(tmp_path / "data")
    keys = "local_weight,weight,local_ins_lat,ins_lat,local_p_stage_cyc,p_stage_cyc"
    lines = ours("report", "--mem-mode", "-n", "-t,", "--sort", keys, path).splitlines()
    assert "# Overhead,Samples,Local Weight,Weight," + titles in lines
    assert [line for line in lines if "%" in line] == [
        "70.00%,1,700,700,9,9,65535,65535",
        "30.00%,3,100,300,20,60,3,9",
    ]
    aliased = ours("report", "--sort", "local_retire_lat,retire_lat", path)
    assert aliased == ours("report", "--sort", "local_p_stage_cyc,p_stage_cyc", path)
    last = ours("script", "-F", "weight,ins_lat,p_stage_cyc", path).splitlines()[-1]
    assert last.split() == ["700", "9", "65535"]


def test_threads_and_processes_go_by_their_last_names(tmp_path):
    recording = Recording()
    recording.comm("first")
    recording.sample(TEXT)
    recording.comm("last")
    recording.comm("helper", tid=101)
    for tid in (100, 100, 101):
        recording.sample(TEXT, tid=tid)
    path = recording.save(tmp_path / "data")
    by_thread = [("75.00%", "100:last"), ("25.00%", "101:helper")]
    assert rows(ours("report", "-s", "tid", path)) == by_thread
    assert rows(ours("report", "-s", "tgid", path)) == [("100.00%", "100:last")]
    assert rows(ours("report", "-s", "tid", "--tid", "101", path)) == by_thread[1:]


@pytest.mark.parametrize("form", ["pprof", "digest", "script"])
def test_profiles_give_the_rows_of_their_recording(callers, form, tmp_path):
    profile = tmp_path / "profile"
    making = ("script", "-F", "+pid") if form == "script" else ("convert", "--to", form)
    perfmill(*making, callers, "-o", profile)
    for flags in (("-n",), ("--no-children", "--sort", "pid,dso"), ("--comm", "callers")):
        expected = own_rows(ours("report", callers, *flags))
        assert own_rows(ours("report", profile, *flags)) == expected != []
    assert "does not keep the key mem" in perfmill("report", profile, "-s", "mem", status=1).stderr


def test_folded_stacks_give_self_children_and_graphs():
    report = ours("report", "-", "--percent-limit", "20", input=STACKS)
    assert rows(report) == [
        ("99.00%", "0.00%", "[.] main"),
        ("80.00%", "80.00%", "[.] read"),
        ("60.00%", "10.00%", "[.] parse"),
        ("39.00%", "0.00%", "[.] draw"),
    ]
    assert "|--60.00%--parse\n" in report
    assert "fill" not in report
    innermost = ours("report", "-", "--max-stack", "2", "--symbols", "main", input=STACKS)
    assert rows(innermost) == [("10.00%", "0.00%", "[.] main")]


def test_compiler_profiles_list_their_functions():
    profile = "_Z4workv:300:7\n 1: 300\nmain:100:1\n 1: 100\n"
    expected = [("75.00%", "300", "7", "work"), ("25.00%", "100", "1", "main")]
    assert rows(ours("report", "-", input=profile)) == expected
    result = perfmill("report", "-", "--symbols", "absent", input=profile, status=1)
    assert "no function passes" in result.stderr


def test_perfs_print_limit_is_not_taken_for_the_least_percentage():
    result = perfmill("report", "-", "-g", "graph,0.5,20,caller", input=STACKS, status=2)
    assert "leave out '20'" in result.stderr


@pytest.mark.threads
def test_any_number_of_threads_gives_the_same_report():
    arguments = ("-s", "+pid", corpus("perf_data_converter/with-callchain.perf.data"))
    assert ours("report", "-j", "4", *arguments) == ours("report", "-j", "1", *arguments)


def test_dump_flag_is_the_dump_command():
    profile = "main:100:1\n 1: 100\n"
    assert ours("report", "-D", "-", input=profile) == ours("dump", "-", input=profile) != ""


def test_tracepoints_are_grouped_by_their_text():
    recording = corpus("recorded/perf-6.12/pipe-tracepoints.data")
    texts = Counter(ours("script", "-F", "trace", recording).splitlines())
    assert {row[2]: int(row[1]) for row in rows(ours("report", "-n", recording))} == texts


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--sort colour", 2, "no sort key 'colour'"),
        ("--percent-limit 101", 2, "0 to 100"),
        ("-g tree", 2, "not 'tree'"),
        ("--sort symbol_from", 1, "no event has branch stacks"),
        ("--mem-mode", 1, "perf mem record"),
        ("--symbols nothing", 1, "no sample passes"),
    ],
)
def test_what_cannot_be_shown_is_refused(flags, status, message, tmp_path):
    recording = Recording()
    recording.sample(TEXT)
    result = perfmill("report", *flags.split(), recording.save(tmp_path / "data"), status=status)
    assert message in result.stderr
    assert not result.stdout
