"""`record -g` unwinds while it records: the stacks are the calls that the program makes."""

import os
import resource
import shutil
from collections import Counter

import pytest
from support.collecting import Place
from support.perfview import TraceZip
from support.recorder import info, ordinary_user, record, script, started, wait_until, x86_only
from support.tools import BUILD, compile_program, folded, missing, perfmill, run, tool

TIMER = ("-e", "cpu-clock:u")
MS = 150
SECRET = b"a password on the stack"
CUT, GAP = "[truncated]", "[missing callers]"
OWN = {"main", "outer", "inner", "leaf", "recurse", "with_frame_of", "huge", "frameless", "hidden"}
OWN |= {"through", "compare", "thread", "handler", "plugin", "ask_the_time", CUT, GAP}
PLAIN = ("main", "outer", "inner", "leaf")
BARE = ("-fomit-frame-pointer",)


def build(path, *flags):
    common = ("-O2", "-D_GNU_SOURCE", "-pthread", "-ldl")
    return compile_program(path, "record/stacks.c", flags=(*common, *flags))


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bare") / "stacks", *BARE)


@pytest.fixture(scope="module")
def framed(tmp_path_factory):
    return build(tmp_path_factory.mktemp("framed") / "stacks", "-fno-omit-frame-pointer")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def paths_to(name, *arguments):
    """The stacks that hold NAME, by the program's own functions and the marks."""
    paths = Counter()
    for stack, count in folded(*arguments, "--no-inline")[0].items():
        if name in stack[1:]:
            paths[tuple(frame for frame in stack[1:] if frame in OWN)] += count
    return paths


def assert_all_are(path, *arguments):
    paths = paths_to(path[-1], *arguments)
    assert set(paths) == {path} and paths[path] > MS // 3


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        (("plain", MS), PLAIN),
        (("fork", MS), PLAIN),
        (("thread", MS), ("thread", *PLAIN[1:])),
        (("callback", MS), ("main", "compare", "inner", "leaf")),
        (("signal", MS), ("main", "handler", "inner", "leaf")),
        pytest.param(("builtin", MS), PLAIN, marks=x86_only),
        (("vdso", MS), ("main", "ask_the_time")),
        (("large", MS, 12000), ("main", "with_frame_of", "inner", "leaf")),
        (("deep", MS, 500), ("main", *["recurse"] * 500, "inner", "leaf")),
    ],
    ids=lambda value: value[0],
)
def test_stacks_are_whole_without_frame_pointers(arguments, path, bare, data):
    record(data, "-g", *TIMER, "sh", "-c", 'exec "$@"', "sh", bare, *arguments)
    assert_all_are(path, data)


def test_a_library_that_is_loaded_later_is_unwound(bare, data, tmp_path):
    library = build(tmp_path / "plugin.so", *BARE, "-DLIBRARY", "-shared", "-fPIC")
    record(data, "-g", *TIMER, bare, "dlopen", MS, library)
    assert_all_are(("main", "plugin", "inner", "leaf"), data)


def test_a_running_process_is_unwound_after_its_file_is_deleted(bare, data, tmp_path):
    copy = shutil.copy(bare, tmp_path)
    with started(copy, "wait", MS) as target:
        target.stdout.readline()
        os.unlink(copy)
        flags = ("-o", data, "-g", *TIMER, "-p", target.pid)
        with started(BUILD / "perfmill", "record", *flags) as recorder:
            wait_until(data.exists)
            target.stdin.close()
            assert recorder.wait(60) == 0
    assert_all_are(PLAIN, data, "--binary", bare)


def test_a_containers_program_is_unwound_though_its_first_process_is_gone(bare, data, tmp_path):
    inside = tmp_path / "inside"
    inside.mkdir()
    private = (tool("unshare"), "--mount", *(("--map-root-user",) if os.geteuid() else ()))
    mounts = f"mount -t tmpfs tmpfs {inside}"
    if run(*private, "sh", "-c", mounts, status=None).returncode:
        missing("this user may not make a mount namespace")
    runs = f"{inside}/stacks plain 0; {inside}/stacks wait {MS} <&-; {inside}/stacks plain 300"
    record(data, "-g", *TIMER, *private, "sh", "-c", f"{mounts}; cp {bare} {inside}; {runs}")
    assert paths_to("leaf", data, "--binary", bare)[PLAIN] > 200


def test_perf_reads_the_same_stacks_and_no_stack_data_is_stored(bare, data):
    record(data, "-g", "-z0", *TIMER, bare, "plain", MS)
    whole = paths_to("leaf", data)[PLAIN]
    names = [words[-1] for words in script(data, "ip,sym", "--no-inline")]
    paths = [tuple(names[at : at + 4]) for at, name in enumerate(names) if name == "leaf"]
    assert paths == [PLAIN[::-1]] * whole and whole > MS // 3
    fields = run(tool("perf"), "evlist", "-v", "-i", data).stdout
    assert "CALLCHAIN" in fields and "STACK_USER" not in fields and "REGS_USER" not in fields
    assert SECRET not in data.read_bytes()
    record(data, "--call-graph", "dwarf", *TIMER, bare, "plain", 20)
    assert SECRET in data.read_bytes()


def test_a_killed_recorder_leaves_whole_stacks_and_no_stack_data(bare, data):
    with started(bare, "wait", 10**6) as target:
        target.stdout.readline()
        flags = ("-o", data, "-g", "-z0", *TIMER, "-p", target.pid)
        with started(BUILD / "perfmill", "record", *flags):
            target.stdin.close()
            wait_until(lambda: data.exists() and data.stat().st_size > 30000)
    assert not info(data)["finished"] and SECRET not in data.read_bytes()
    assert_all_are(PLAIN, data)


def test_frame_pointers_go_on_past_the_copy(framed, data):
    record(data, "-g", *TIMER, framed, "huge", MS)
    assert_all_are(("main", "through", "huge", "inner", "leaf"), data)


def test_the_warning_of_cut_stacks_has_the_remedy_for_their_cause(bare, framed, data):
    record(data, "-g", *TIMER, bare, "huge", MS)
    assert "could copy: build with frame pointers" in folded(data)[1]
    record(data, "-g", *TIMER, framed, "deep", MS, 10_000)
    said = folded(data)[1]
    assert "kernel.perf_event_max_stack" in said and "build with frame pointers" not in said


@pytest.mark.parametrize("copy", ["convert", "scrub"])
def test_cuts_and_gaps_show_in_the_file_and_its_copies(copy, bare, framed, data, tmp_path):
    for program, mode, path in [
        (bare, "huge", (CUT, "huge", "inner", "leaf")),
        (framed, "mixed", ("main", "through", GAP, "frameless", "huge", "inner", "leaf")),
    ]:
        record(data, "-g", *TIMER, program, mode, MS)
        perfmill(copy, data, "-o", tmp_path / "copy.data")
        for recording in (data, tmp_path / "copy.data"):
            assert_all_are(path, recording, "--binary", program)
            assert sum(words[-1] == "huge" for words in script(recording, "ip,sym")) > MS // 3


def test_deep_stacks_take_at_most_twice_the_room_of_frame_pointer_chains(bare, data):
    sizes = []
    for flags in (("--call-graph", "fp"), ("-g",)):
        record(data, *flags, *TIMER, bare, "deep", 2 * MS, 100)
        sizes.append(data.stat().st_size)
    assert sizes[1] <= 2 * sizes[0]
    assert sum(words[-1] == "main" for words in script(data, "ip,sym")) > MS


def test_call_graph_fp_keeps_the_kernels_chains(bare, data):
    record(data, "--call-graph", "fp", *TIMER, bare, "plain", MS)
    names = Counter(words[-1] for words in script(data, "ip,sym"))
    assert names["leaf"] > MS // 3 and not names["outer"]


def test_each_event_gets_its_stacks_and_keeps_its_fields(bare, data):
    record(data, "-g", "-e", "page-faults:u,cpu-clock:u", "-c", 10**6, bare, "plain", MS)
    assert_all_are(PLAIN, data, "--event", "cpu-clock")
    record(data, "-g", "-e", "page-faults:u", "-c", 1, bare, "large", 0, 40000)
    assert info(data)["lost_samples"] == 0
    assert paths_to("main", data)[("main",)] > 0


def test_an_ordinary_user_who_may_lock_no_more_memory_gets_whole_stacks(bare):
    def lock_nothing():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    with ordinary_user(bare) as (as_user, folder):
        command = (*as_user, "./perfmill", "record", "-g", "./stacks", "deep", MS, 200)
        run(*command, cwd=folder, preexec_fn=lock_nothing)
        assert_all_are(("main", *["recurse"] * 200, "inner", "leaf"), folder / "perf.data")


def test_samples_outlast_an_output_that_stalls(framed, data):
    """Their stacks would pile up, so past a limit they keep only their frame-pointer chains."""
    command = f"{framed} deep 100 2000; {framed} large 900 60000; echo done"
    flags = ("-o", "-", "-g", *TIMER)
    with started(BUILD / "perfmill", "record", *flags, "sh", "-c", command) as recorder:
        assert any(line == "done\n" for line in recorder.stderr)
        data.write_bytes(recorder.stdout.buffer.read())
        assert "came faster than stacks were unwound" in recorder.stderr.read()
    paths = paths_to("with_frame_of", data)
    assert paths[("main", "with_frame_of", "inner", "leaf")] > 700
    assert all(path[0] == "main" for path in paths)


def test_bursts_are_unwound(bare, tmp_path):
    series = ("--every", "10s", "--bursts", 1, "--output-dir", tmp_path)
    perfmill("record", *series, *TIMER, bare, "plain", MS)
    assert_all_are(PLAIN, *tmp_path.glob("*.pmd"))


def test_collections_are_unwound(bare, tmp_path):
    place = Place(tmp_path)
    with started(bare, "wait", MS) as target:
        target.stdout.readline()
        with place.collect("t", "-pid", target.pid) as collector:
            target.stdin.close()
            collector.finish(signal_number=None)
    samples = [s for s in TraceZip(place.out / "t.trace.zip").samples if s.has("leaf")]
    assert len(samples) > MS // 3 and all(s.has("outer") and s.has("main") for s in samples)
