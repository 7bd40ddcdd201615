"""`record` keeps what names its samples in perf's cache, within a bound and out of perf's way."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import names
from support.builds import NO_ID, ROUNDS, hottest, install, record
from support.recorder import NOBODY, x86_only
from support.tools import BUILD, environment, missing, perfmill, run, tool


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return {"HOME": tmp_path / "home"}


def entry(home, binary):
    digits = names.build_id(binary).hex()
    return home["HOME"] / ".debug/.build-id" / digits[:2] / digits[2:]


def padded(source, target, number, mib):
    """The program with another id, and with MIB more bytes at its end."""
    image = source.read_bytes().replace(names.build_id(source), bytes([number]) * 20)
    install(source, target).write_bytes(image + bytes(mib << 20))
    return target


@pytest.mark.parametrize("has_id", [True, False])
def test_record_fix_record_diff(versions, tmp_path, has_id):
    app = install(versions[has_id, "first"], tmp_path / "app")
    before = record(tmp_path / "before.data", app, ROUNDS)
    after = record(tmp_path / "after.data", install(versions[has_id, "renamed"], app), ROUNDS)
    result = perfmill("diff", before, after, "--no-inline")
    assert "outer" in result.stdout and "wrong" in result.stdout and "[app" not in result.stdout
    assert "app" not in result.stderr
    app.unlink()
    assert (hottest(before), hottest(after)) == ("outer", "wrong")


def test_perf_reads_lists_and_purges_the_copies(versions, tmp_path, home):
    app = install(versions[True, "first"], tmp_path / "app")
    recording = record(tmp_path / "perf.data", app, ROUNDS, env=home)
    kept = entry(home, app)
    assert (kept / "elf").stat().st_mode & 0o077 == 0
    assert f"{names.build_id(app).hex()} {app}" in perf(home, "buildid-cache", "--list")
    install(versions[True, "renamed"], app)
    symbols = perf(home, "script", "-i", recording, "-F", "ip,sym").split()[1::2]
    assert symbols.count("outer") > len(symbols) / 2
    perf(home, "buildid-cache", "--purge", app)
    assert not kept.is_symlink()


def perf(home, *arguments):
    return run(tool("perf"), *arguments, env=home).stdout


def test_a_program_without_debug_info_is_kept_once(versions, tmp_path, home):
    app = install(versions[True, "first"], tmp_path / "app")
    run(tool("strip"), "--strip-debug", app)
    record(tmp_path / "perf.data", app, ROUNDS, env=home)
    assert {path.name for path in entry(home, app).iterdir()} == {"elf", "kept-by-perfmill"}


def test_only_sampled_files_are_kept(versions, tmp_path, home):
    idle = names.build_app(tmp_path / "libidle.so", "-shared", "-fPIC", "-nostartfiles")
    app = versions[True, "first"]
    record(tmp_path / "perf.data", "env", f"LD_PRELOAD={idle}", app, ROUNDS, env=home)
    assert entry(home, app).exists() and not entry(home, idle).exists()


@pytest.mark.parametrize("way", ["flag", "variable", "config"])
def test_another_folder_can_be_named(versions, tmp_path, home, way):
    folder = tmp_path / "other cache"
    flags = ("--buildid-dir", folder) if way == "flag" else ()
    env = home | ({"PERF_BUILDID_DIR": folder} if way == "variable" else {})
    if way == "config":
        text = f'[tui]\n dir = /absent\n[buildid]\n\t# a remark\n\tdir = "{folder}" ; another\n'
        (home["HOME"] / ".perfconfig").write_text(text)
    app = install(versions[True, "first"], tmp_path / "app")
    recording = record(tmp_path / "perf.data", app, ROUNDS, flags=flags, env=env)
    app.unlink()
    assert (folder / ".build-id").exists() and not (home["HOME"] / ".debug").exists()
    assert hottest(recording, *flags, env=env) == "outer"


@pytest.mark.parametrize("flags", [("-N",), ("--buildid-dir", "/dev/null")])
def test_it_can_be_switched_off(versions, tmp_path, home, flags):
    arguments = ("-o", tmp_path / "perf.data", versions[True, "first"], ROUNDS)
    assert "cache" not in perfmill("record", *flags, *arguments, env=home).stderr
    assert not list(home["HOME"].iterdir())


def test_a_recording_into_a_pipe_keeps_its_files(versions, tmp_path):
    app = install(versions[False, "first"], tmp_path / "app")
    with open(tmp_path / "perf.data", "wb") as file:
        record("-", app, ROUNDS, stdout=file)
    perfmill("convert", tmp_path / "perf.data", "--to", "perf", "-o", tmp_path / "copy.data")
    install(versions[False, "renamed"], app)
    assert hottest(tmp_path / "copy.data") == "outer"


@pytest.mark.parametrize("link", ["-Wl,--build-id", NO_ID])
def test_a_debug_file_beside_the_binary_is_kept(tmp_path, link):
    app = names.build_app(tmp_path / "build" / "app", link)
    names.split_off_debug_file(app, app.with_suffix(".dbg"), link=True)
    recording = record(tmp_path / "perf.data", app, ROUNDS)
    shutil.rmtree(app.parent)
    assert hottest(recording) == "outer"


def test_a_hard_link_that_perf_made_is_not_relied_on(versions, tmp_path, home):
    app = install(versions[True, "first"], tmp_path / "app")
    perf(home, "buildid-cache", "--add", app)
    recording = record(tmp_path / "perf.data", app, ROUNDS, env=home)
    assert (entry(home, app) / "elf").samefile(app)
    install(versions[True, "renamed"], app)
    assert hottest(recording, env=home) == "outer"


def test_the_least_recently_used_go_but_never_what_others_put_there(versions, tmp_path, home):
    apps = [padded(versions[True, "first"], tmp_path / f"{n}" / "app", n, 12) for n in range(1, 7)]
    perfs, annotated, old, used_again, new, newest = apps
    perf(home, "buildid-cache", "--add", perfs)
    env = home | {"PERFMILL_CACHE_MIB": 46}
    for app in (annotated, used_again, old, used_again, new, newest):
        record(tmp_path / "perf.data", app, ROUNDS, env=env)
        if app == annotated:
            (entry(home, app) / "notes").write_text("mine")
    assert [app for app in apps if not (entry(home, app) / "elf").exists()] == [old]
    assert not (home["HOME"] / ".debug" / old.parent.relative_to("/")).exists()


def test_a_file_past_the_limit_is_named(versions, tmp_path, home):
    app = padded(versions[True, "first"], tmp_path / "app", 1, 2)
    env = home | {"PERFMILL_CACHE_MIB": 1}
    result = perfmill("record", "-o", tmp_path / "perf.data", app, ROUNDS, env=env)
    assert "PERFMILL_CACHE_MIB" in result.stderr and not entry(home, app).exists()


def test_recorders_share_the_cache(versions, tmp_path, home):
    apps = [padded(versions[True, "first"], tmp_path / f"app{n}", n, 1) for n in (1, 2)] * 3
    commands = [
        [
            BUILD / "perfmill",
            "record",
            "-q",
            "-e",
            "cpu-clock:u",
            "-o",
            f"{n}.data",
            app,
            f"{ROUNDS}",
        ]
        for n, app in enumerate(apps)
    ]
    options = {"cwd": tmp_path, "env": environment(**home), "stderr": subprocess.PIPE}
    recorders = [subprocess.Popen(command, **options) for command in commands]
    assert [recorder.communicate()[1] for recorder in recorders] == [b""] * len(apps)
    for app in apps:
        assert (entry(home, app) / "elf").read_bytes() == app.read_bytes()


def test_root_writes_nothing_into_another_users_home(versions, tmp_path, home):
    if os.geteuid() or run(tool("unshare"), "--mount", "true", status=None).returncode:
        pytest.skip("it takes root, and a mount namespace to hide root's own home")
    os.chown(home["HOME"], NOBODY, NOBODY)
    (tmp_path / "root").mkdir()
    perfmill_copy = install(BUILD / "perfmill", tmp_path / "perfmill")
    app = versions[True, "first"]
    script = f"mount --bind root ~root && {perfmill_copy} record -q -e cpu-clock:u {app} {ROUNDS}"
    run("unshare", "--mount", "sh", "-c", script, cwd=tmp_path, env=home)
    assert not list(home["HOME"].iterdir())
    assert (entry({"HOME": tmp_path / "root"}, app) / "elf").exists()
    flags = ("--buildid-dir", home["HOME"], "-o", tmp_path / "perf.data")
    assert "another user" in perfmill("record", *flags, app, ROUNDS).stderr
    assert not list(home["HOME"].iterdir())


def in_container(script):
    unshare = (tool("unshare"), "--map-root-user", "--mount")
    if run(*unshare, "true", status=None).returncode:
        missing("mount namespaces are not allowed")
    return (*unshare, "sh", "-c", script)


def test_a_containers_program_outlives_it(versions, tmp_path):
    inside = install(versions[True, "renamed"], tmp_path / "bin" / "app")
    script = f"mount -t tmpfs none {inside.parent}; cp {versions[True, 'first']} {inside}; "
    command = in_container(script + f"timeout 1 {inside} 0; true")
    assert hottest(record(tmp_path / "perf.data", *command)) == "outer"


JIT = """
import ctypes, mmap, os, time
memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
memory.write(bytes.fromhex("b9 00000001 ffc9 75fc c3"))  # counts down from 2^24
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
with open(f"/tmp/perf-{os.getpid()}.map", "w") as file:
    file.write(f"{address:x} 10 countdown\\n")
print(os.getpid())
while time.process_time() < 0.6:
    ctypes.CFUNCTYPE(None)(address)()
"""


@x86_only
@pytest.mark.parametrize("is_contained", [False, True])
def test_a_perf_map_is_kept(tmp_path, is_contained):
    command = (sys.executable, "-c", JIT)
    if is_contained:
        command = (*in_container('mount -t tmpfs none /tmp; exec "$@"'), "sh", *command)
    recording = tmp_path / "perf.data"
    pid = perfmill("record", "-e", "cpu-clock:u", "-o", recording, "--", *command).stdout.strip()
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=is_contained)
    assert hottest(recording) == "countdown"
    perfmill("archive", recording, "-o", tmp_path / "all.zip")
    assert hottest(tmp_path / "all.zip", "--buildid-dir", tmp_path) == "countdown"
