"""Where the kernel denies perf events, as in a container, the agent takes plain samples."""

import errno
import json
import os
import re
from collections import Counter

import pytest
from support.isolation import without_network
from support.recorder import NOBODY, build, count_by, info, ordinary_user, script, x86_only
from support.tools import BUILD, compile_program, folded, need_root, run, tool

pytestmark = x86_only
NO_FRAME_POINTERS = ("-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")
SECOND_NS = 10**9


@pytest.fixture(scope="module")
def deny(tmp_path_factory):
    return build(tmp_path_factory.mktemp("deny"), "deny_events.c")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    path = tmp_path_factory.mktemp("app") / "app"
    return compile_program(path, "two_to_one.c", flags=NO_FRAME_POINTERS)


@pytest.fixture
def record(deny, tmp_path):
    """Records into perf.data in the test's folder."""

    def denied(*arguments, number=errno.EPERM, **options):
        return run(deny, number, BUILD / "perfmill", "record", *arguments, cwd=tmp_path, **options)

    return denied


def nanoseconds(recording):
    return folded(recording, "--no-inline", "--weight", "period")[0]


def by_place(stacks, index):
    found = Counter()
    for stack, weight in stacks.items():
        found[stack[index]] += weight
    return found


def test_an_ordinary_user_gets_whole_stacks_and_true_times(deny, app):
    with ordinary_user(deny, app) as (user, folder):
        denied = (*user, folder / deny.name, errno.EPERM, folder / "perfmill")
        said = run(*denied, "record", "-N", "-g", "--", "./app", 1500, cwd=folder).stderr
        stacks = nanoseconds(folder / "perf.data")
    assert "agent" in said and "a seccomp filter denies" in said and "warning" not in said
    leaves = by_place(stacks, -1)
    assert leaves["heavy"] / leaves["light"] == pytest.approx(2, rel=0.35)
    assert sum(leaves.values()) == pytest.approx(1.5 * SECOND_NS, rel=0.25)
    for stack in stacks:
        if stack[-1] in ("heavy", "light"):
            assert stack[:2] == ("app", "_start") and stack[-3:-1] == ("main", "work")


@pytest.mark.parametrize("number", [errno.EPERM, errno.EACCES, errno.ENOSYS])
def test_perf_reads_the_file_with_its_build_ids(number, record, app, tmp_path):
    record(app, 300, number=number)
    recording = tmp_path / "perf.data"
    functions = count_by(recording, "sym")
    assert functions["heavy"] > 10 and functions["light"] > 2
    assert sum(functions.values()) == info(recording)["events"][0]["samples"]
    build_id = re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", app).stdout)[1]
    assert f"{build_id} {app}" in run(tool("perf"), "buildid-list", "-i", recording).stdout


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_each_kind_of_stack_reaches_perf_whole(method, record, app, tmp_path):
    record("-z0", "--call-graph", method, app, 300)
    frames = Counter(words[1] for words in script(tmp_path / "perf.data", "ip,sym", "--no-inline"))
    assert frames["main"] >= frames["heavy"] + frames["light"] > 20
    assert by_place(nanoseconds(tmp_path / "perf.data"), -2)["work"] > 0.15 * SECOND_NS


def test_threads_have_their_names(record, app, tmp_path):
    record("-g", app, 400, "threads")
    threads = by_place(nanoseconds(tmp_path / "perf.data"), 0)
    for start in ("first", "second"):
        (name,) = (name for name in threads if name.startswith(start))
        assert threads[name] == pytest.approx(0.4 * SECOND_NS, rel=0.3)


def test_a_fork_and_an_exec_are_followed(record, app, tmp_path):
    other = compile_program(tmp_path / "other", "two_to_one.c", flags=("-O1", "-g"))
    record("-g", app, 300, "fork-exec", other)
    places = {(stack[0], stack[-1]) for stack in nanoseconds(tmp_path / "perf.data")}
    assert {("app", "before_exec"), ("other", "heavy")} <= places
    assert ("app", "heavy") not in places and ("other", "before_exec") not in places


def test_a_library_in_the_place_of_another_has_its_own_names(record, tmp_path):
    libraries = [
        build(tmp_path, "busy.c", "-shared", "-fPIC", f"-DHOT={name}", name=f"{name}.so")
        for name in ("first", "second")
    ]
    record(build(tmp_path, "busy.c"), "libraries", 300, *libraries)
    leaves = by_place(nanoseconds(tmp_path / "perf.data"), -1)
    assert leaves["first"] == pytest.approx(leaves["second"], rel=0.35)
    assert leaves["first"] > 0.2 * SECOND_NS


def test_time_in_the_kernel_goes_to_the_call_that_entered_it(record, tmp_path):
    copy = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=2000")
    record("-g", *copy)
    leaves = by_place(nanoseconds(tmp_path / "perf.data"), -1)
    reading = sum(weight for name, weight in leaves.items() if "read" in name)
    assert reading > 0.8 * sum(leaves.values()) > 0.05 * SECOND_NS


def test_a_rate_that_cannot_be_had_is_said(record, app, tmp_path):
    said = record("-F", 5000, app, 200).stderr
    hz = re.search(r"warning: sampling at (\d+) Hz, the most", said)[1]
    assert f"sample_freq }}: {hz}," in run(tool("perf"), "evlist", "-v", cwd=tmp_path).stdout


def test_a_higher_rate_of_bursts_is_advised_only_where_it_can_be_had(record, app):
    assert "record longer, or raise -F\n" in record("--branches", "-F", 50, app, 200).stderr
    assert "record longer\n" in record("--branches", "-F", 2000, app, 200).stderr


def test_a_child_in_another_network_namespace_is_named(record, app):
    said = record(*without_network(app, 1500), status=None).stderr
    assert re.search(r"warning: .*app \(is in another network namespace\)", said)


def test_a_delay_leaves_out_the_start(record, app, tmp_path):
    record(
        "-D",
        1500,
        "sh",
        "-c",
        f"{app} 30 && sleep 2 && exec dd if=/dev/urandom of=/dev/null count=400 bs=64k",
    )
    assert set(by_place(nanoseconds(tmp_path / "perf.data"), 0)) - {"sh", "sleep"} == {"dd"}


def test_a_static_program_is_refused_before_it_runs(record, tmp_path):
    static = compile_program(tmp_path / "static", "two_to_one.c", flags=("-O2", "-static"))
    said = record(static, 60000, status=1).stderr
    assert "linked statically" in said and "--cap-add" in said
    assert not (tmp_path / "perf.data").exists()


@pytest.mark.parametrize("flags", [("-e", "page-faults"), ("--switch-events",), ("--no-agent",)])
def test_what_an_agent_cannot_do_is_refused(flags, record, app):
    assert "a seccomp filter denies" in record(*flags, app, status=1).stderr


def test_doctor_agrees(deny):
    findings = json.loads(run(deny, errno.EPERM, BUILD / "perfmill", "doctor", "--json").stdout)
    available = {row for row, finding in findings.items() if finding["available"]}
    assert available - {"kernel_names"} == {"timer", "agent", "look_ahead"}


def test_an_agent_that_a_third_user_left_beside_the_command_is_not_loaded():
    need_root("to give a file to another user")
    with ordinary_user() as (_, folder):
        command = (folder / "perfmill", "agent")
        assert f"LD_PRELOAD={folder}/" in run(*command).stdout
        os.chown(folder / "libperfmill-agent.so", NOBODY, NOBODY)
        assert f"{folder}/" not in run(*command, status=None).stdout
