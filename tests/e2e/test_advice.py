"""A verdict holds for most samples, and a remedy is one that works for that program."""

import json
import re
import socket
from pathlib import Path

import pytest
from support import names, synth
from support.tools import PROGRAMS, folded, perfmill, run, tool


def verdicts(recording):
    """{title: (is served, remark)}"""
    text = perfmill("info", recording).stdout.partition("Good for\n")[2]
    rows = re.findall(r"  (yes|no ) {2}(.{18}) {2}(.*)", text)
    return {title.strip(): (word == "yes", remark) for word, title, remark in rows}


@pytest.mark.parametrize("call_graph", ["fp", "dwarf,32768"])
def test_java_is_whole_after_following_the_warnings(tmp_path, call_graph):
    run(tool("javac"), "-d", tmp_path, PROGRAMS / "names/Hot.java")
    path = tmp_path / "perf.data"

    def record(*options):
        flags = ("-N", "-e", "cpu-clock:u", "-F", "499", "--call-graph", call_graph, "-o", path)
        perfmill("record", *flags, "--", tool("java"), *options, "-cp", tmp_path, "Hot")
        try:
            return *folded(path), verdicts(path)
        finally:
            for thread in json.loads(perfmill("info", "--json", path).stdout)["threads"]:
                Path(f"/tmp/perf-{thread['pid']}.map").unlink(missing_ok=True)

    _, said, uses = record()
    assert not re.search("DOTNET|-fasynchronous|-fno-omit|--branches", said + str(uses))
    assert "have no name" in uses.pop("hot functions")[1]
    assert not any(is_served for is_served, _ in uses.values())
    stacks, _, uses = record(*re.findall(r"-XX:\+\w+", said))
    whole = sum(n for s, n in stacks.items() if "JavaMain" in s and "Hot.inner" in s[-1])
    assert whole > 0.6 * sum(stacks.values())
    assert uses["hot functions"] == (True, "perfmill report")


@pytest.mark.parametrize(
    "with_lines, without, expected",
    [
        (2, 98, (False, "for 2% of the samples: build bare with -g, or give --debug-dir")),
        (60, 40, (True, "for 60% of the samples")),
    ],
)
def test_lines_are_judged_by_the_share_of_samples(tmp_path, with_lines, without, expected):
    full = names.build_app(tmp_path / "full")
    bare = names.build_app(tmp_path / "bare", "-g0")
    recording = names.recording_of(full, [names.functions(full)["outer"][0]] * with_lines)
    recording.mmap(names.LOAD_ADDRESS, 1 << 20, bare, build_id=names.build_id(bare), pid=7)
    address = names.LOAD_ADDRESS + names.functions(bare)["outer"][0]
    for _ in range(without):
        recording.sample(address, pid=7)
    assert verdicts(recording.save(tmp_path / "perf.data"))["lines and inlining"] == expected


def test_a_missing_program_is_no_reason_to_build_with_debug_info(tmp_path):
    recording = synth.Recording()
    recording.mmap(0x1000, 0x1000, "/nowhere/app")
    recording.sample(0x1000)
    uses = verdicts(recording.save(tmp_path / "perf.data"))
    assert "100% of the samples have no name" in uses["hot functions"][1]
    assert "give the app that ran with --binary" in uses["lines and inlining"][1]


@pytest.mark.parametrize(
    "path, remedy", [("usr/bin/app", "debug package"), ("opt/app", "unstripped file with --binary")]
)
def test_only_a_packaged_file_is_said_to_have_a_debug_package(tmp_path, path, remedy):
    binary = names.build_app(tmp_path / path)
    recording = names.recording_of(binary, [names.functions(binary)["outer"][0]], path=f"/{path}")
    run(tool("strip"), binary)
    said = names.leaves(recording, tmp_path, "--symfs", tmp_path)[1]
    assert remedy in said and ("package" in said) == ("package" in remedy)


@pytest.mark.parametrize("recorder", ["6.1", "perfmill 1.0"])
def test_only_perfs_recordings_are_told_of_perfs_flag_for_build_ids(tmp_path, recorder):
    binary = names.build_app(tmp_path / "app", "-Wl,--build-id")
    recording = names.recording_of(binary, [names.functions(binary)["outer"][0]], identify=False)
    recording.features[3] = recording.string(socket.gethostname())
    recording.features[5] = recording.string(recorder)
    said = names.leaves(recording, tmp_path)[1]
    assert "matched by path" in said and ("--buildid-mmap" in said) == (recorder == "6.1")
