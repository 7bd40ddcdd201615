"""No copy of a recording, and no flag, lets another build name its samples."""

import os
import shutil
import time
from copy import deepcopy

import pytest
from support import names, synth
from support.builds import ROUNDS, hottest, install, record
from support.recorder import let_it_work, ordinary_user, started, x86_only
from support.tools import folded, missing, perf_record, perfmill, run, tool

WITHOUT_IDS = ("-z", "--no-buildid-mmap")  # perf stores none in a file that it compresses
COPIES = {
    "scrubbed": ("scrub", "copy.data"),
    "plain": ("convert", "copy.data", "--to", "perf"),
    "filtered": ("convert", "copy.data", "--to", "perf", "--comm", "app"),
    "digest": ("convert", "copy.pmd"),
    "trace.zip": ("convert", "copy.trace.zip"),
    "scrubbed trace.zip": ("convert", "copy.trace.zip", "--comm", "app"),
}


def make_copies(recording, folder):
    """Every kind of copy, as {kind: path}."""
    copies = {}
    for number, (kind, (command, name, *flags)) in enumerate(COPIES.items()):
        copies[kind] = folder / f"{number}-{name}"
        perfmill(command, recording, *flags, "-o", copies[kind])
    for kind, command in (("piped", ("convert", "--to", "perf")), ("piped scrubbed", ("scrub",))):
        copies[kind] = folder / f"{kind}.data"
        copies[kind].write_bytes(perfmill(*command, recording, "-o", "-", text=False).stdout)
    copies["injected"] = folder / "injected.data"
    guest = perf_record(folder / "guest.data", "true")
    perfmill("inject", recording, "--guest", f"{guest},1", "-o", copies["injected"])
    return copies


def record_without_ids(recorder, path, app):
    if recorder == "perf":
        return perf_record(path, app, ROUNDS, flags=WITHOUT_IDS)
    return record(path, app, ROUNDS, flags=["-N"])


@pytest.mark.parametrize(("recorder", "has_id"), [("perf", True), ("perf", False), ("own", False)])
def test_copies_refuse_a_later_build(versions, tmp_path, recorder, has_id):
    app = install(versions[has_id, "first"], tmp_path / "app")
    copies = make_copies(record_without_ids(recorder, tmp_path / "perf.data", app), tmp_path)
    assert {hottest(copy) for copy in copies.values()} == {"outer"}
    install(versions[has_id, "renamed"], app)
    os.utime(app, (1, 1))
    assert {kind: hottest(copy) for kind, copy in copies.items()} == dict.fromkeys(copies, "app")
    right = install(versions[has_id, "first"], tmp_path / "any" / "name")
    assert hottest(copies["scrubbed"], "--binary", right) == "outer"
    assert hottest(copies["digest"], "--debug-dir", right.parent) == "outer"
    assert hottest(copies["plain"], "--binary", versions[has_id, "renamed"]) == "app"


def test_copies_made_after_a_rebuild_refuse_it_too(versions, tmp_path):
    app = install(versions[True, "first"], tmp_path / "app")
    recording = record_without_ids("perf", tmp_path / "perf.data", app)
    time.sleep(0.02)
    install(versions[True, "renamed"], app)
    copies = make_copies(recording, tmp_path)
    assert {kind: hottest(copy) for kind, copy in copies.items()} == dict.fromkeys(copies, "app")
    assert hottest(copies["scrubbed"], "--binary", versions[True, "first"]) == "outer"


def test_a_pprof_file_keeps_the_fingerprint(versions, tmp_path):
    app = install(versions[False, "first"], tmp_path / "app")
    run(tool("strip"), app)
    profile = tmp_path / "cpu.pb.gz"
    perfmill("convert", record_without_ids("perf", tmp_path / "perf.data", app), "-o", profile)
    install(versions[False, "reshaped"], app)
    assert hottest(profile) == "app"
    assert hottest(profile, "--binary", versions[False, "first"]) == "outer"


def test_perf_still_names_a_file_with_a_fingerprint(versions, tmp_path):
    recording = record(tmp_path / "perf.data", versions[False, "first"], ROUNDS)
    perfmill("scrub", recording, "-o", tmp_path / "scrubbed.data")
    for path in (recording, tmp_path / "scrubbed.data"):
        symbols = run(tool("perf"), "script", "-i", path, "-F", "ip,sym").stdout.split()[1::2]
        assert symbols.count("outer") > len(symbols) / 2


def test_the_file_that_ran_outranks_a_given_one_of_its_name(versions, tmp_path):
    recording = record_without_ids("perf", tmp_path / "perf.data", versions[True, "first"])
    other = versions[True, "renamed"]
    assert hottest(recording, "--binary", other) == "outer"
    output = ("--to", "llvm-text", "-o", tmp_path / "x")
    refused = perfmill("convert", recording, "--binary", other, *output, status=1)
    assert "wrong build" in refused.stderr


@x86_only
@pytest.mark.parametrize("flag", ["--binary", "--debug-dir", "--symfs"])
def test_without_any_id_the_addresses_must_fit(versions, tmp_path, flag):
    app = install(versions[True, "first"], tmp_path / "app")
    recording = perf_record(tmp_path / "perf.data", app, 5 * ROUNDS, flags=WITHOUT_IDS)
    app.unlink()
    for version, name in (("first", "outer"), ("reshaped", "app")):
        root = tmp_path / version
        given = install(versions[True, version], root / app.relative_to("/"))
        value = {"--binary": given, "--debug-dir": given.parent, "--symfs": root}[flag]
        assert hottest(recording, flag, value) == name
    assert "do not fit its instructions" in folded(recording, flag, value)[1]


@x86_only
@pytest.mark.parametrize(("shift", "is_named"), [(0, True), (1, False)])
def test_return_addresses_must_follow_calls(versions, tmp_path, shift, is_named):
    app = versions[True, "first"]
    listing = run(tool("objdump"), "-d", "--no-show-raw-insn", "--disassemble=main", app).stdout
    rows = [line.split() for line in listing.splitlines() if line.startswith("  ")]
    starts = [int(row[0].rstrip(":"), 16) for row in rows]
    returns = [starts[at + 1 + shift] for at, row in enumerate(rows[:-2]) if row[1] == "call"]
    leaf = names.LOAD_ADDRESS + names.functions(app)["outer"][0]
    recording = names.recording_of(app, [], identify=False)
    recording.events[0].sample_type |= synth.CALLCHAIN
    for address in returns:
        recording.sample(leaf, [leaf, names.LOAD_ADDRESS + address])
    assert len(returns) > 2
    assert (hottest(recording.save(tmp_path / "perf.data")) == "outer") == is_named


@x86_only
def test_the_order_in_which_files_are_tested_changes_no_verdict(versions, tmp_path):
    """Looking for samples of the rare file reads on past many addresses that do not fit the app."""
    app = names.build_app(tmp_path / "app", "-static")
    rare = versions[True, "first"]
    listing = run(tool("objdump"), "-d", "-w", "-j", ".text", app).stdout
    rows = [line.split("\t") for line in listing.splitlines() if line.count("\t") == 2]
    starts = [int(row[0].strip(" :"), 16) for row in rows if len(row[1].split()) == 7]
    recording = names.recording_of(app, [], identify=False)
    code, rare_base = names.code_segment(rare), 2 * names.LOAD_ADDRESS
    recording.mmap(rare_base + code.address, code.size, rare, code.offset)
    verdicts = []
    for is_rare_first in (False, True):
        played = deepcopy(recording)
        if is_rare_first:
            played.sample(rare_base + names.functions(rare)["outer"][0])
        for address in starts[:100]:
            played.sample(names.LOAD_ADDRESS + address)
        played.comm("app")
        for address in starts[100:250]:
            played.sample(names.LOAD_ADDRESS + address + 3)
        stacks = folded(played.save(tmp_path / "perf.data"), "-j1")[0]
        verdicts.append({stack: count for stack, count in stacks.items() if stack[-1] != "outer"})
    assert verdicts[0] == verdicts[1] and sum(verdicts[0].values()) == 250


def build_server(folder):
    """A program that spins in a library, and a copy of that library."""
    library = folder / "libapp.so"
    flags = ("-shared", "-fPIC", "-Dmain=serve", "-Wl,--build-id")
    names.build_app(library, *flags)
    source = "unsigned long outer(unsigned long); int main(void) { return outer(0); }"
    link = (f"-L{folder}", "-lapp", f"-Wl,-rpath,{folder}")
    run(tool("gcc"), "-xc", "-", *link, "-o", folder / "server", input=source)
    return folder / "server", library, install(library, folder / "old" / "any-name")


def upgrade(library):
    library.unlink()
    names.build_app(library, "-shared", "-fPIC", "-Dmain=serve", "-DOUTER=wrong")


@pytest.mark.parametrize("recorder", ["perf", "own"])
def test_a_replaced_library_is_taken_from_its_process(tmp_path, recorder):
    if os.geteuid():
        pytest.skip("only root can open /proc/PID/map_files")
    server, library, _ = build_server(tmp_path)
    recording = tmp_path / "perf.data"
    with started(server) as process:
        let_it_work(process.pid, 0.02)
        upgrade(library)
        if recorder == "perf":
            perf_record(recording, "sleep", "0.3", flags=("-p", process.pid))
            assert hottest(recording) == "outer"
            perfmill("archive", recording, "-o", recording := tmp_path / "kept.zip")
        else:
            record(recording, "sleep", "0.3", flags=("-p", process.pid))
    assert hottest(recording) == "outer"


def test_an_ordinary_user_gets_the_id_of_a_replaced_library():
    if run("cat", "/proc/sys/kernel/yama/ptrace_scope", status=None).stdout not in ("", "0\n"):
        pytest.skip("Yama keeps an ordinary user from reading another process's memory")
    with ordinary_user() as (prefix, folder):
        server, library, old = build_server(folder)
        with started(*prefix, server) as process:
            let_it_work(process.pid, 0.02)
            upgrade(library)
            attach = ("-p", process.pid, "--duration", "0.3", "-o", folder / "perf.data")
            result = run(*prefix, folder / "perfmill", "record", *attach, env={"HOME": folder})
        assert "can no longer be opened" in result.stderr
        assert hottest(folder / "perf.data", "--binary", library) == "libapp.so (deleted)"
        assert hottest(folder / "perf.data", "--binary", old) == "outer"


@x86_only
def test_a_containers_file_is_accepted_when_the_host_has_the_same_build(versions, tmp_path):
    unshare = (tool("unshare"), "--map-root-user", "--mount")
    if run(*unshare, "true", status=None).returncode:
        missing("mount namespaces are not allowed")
    hosts = install(versions[True, "first"], tmp_path / "bin" / "app")
    inside = install(hosts, tmp_path / "container" / "app")
    time.sleep(0.02)
    script = f"mount --bind {inside.parent} {hosts.parent} && exec {hosts} {5 * ROUNDS}"
    recording = perf_record(tmp_path / "perf.data", *unshare, "sh", "-c", script)
    shutil.rmtree(inside.parent)
    assert hottest(recording) == "outer"
    perfmill("scrub", recording, "-o", tmp_path / "scrubbed.data")
    assert hottest(tmp_path / "scrubbed.data") == "outer"
