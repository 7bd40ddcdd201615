"""Where binaries and debug files are found, and that no other file is ever taken for them."""

import os
import resource
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest
from support import names, synth
from support.names import build_app, id_path, leaves, recording_of, split_off_debug_file
from support.tools import missing, need_root, perf_record, perfmill, run, tool

NAMED = {"outer;middle;inner": 1}
UNNAMED = {"[app]": 1}
ABSENT = "/absent/bin/app"
ROUNDS = 20_000_000
# perf then reads build ids from the files once it has recorded, as older versions do by default.
IDS_AT_THE_END = ("--no-buildid-mmap",)


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """A program, and a build of it with the same layout and another name for its hot function."""
    folder = tmp_path_factory.mktemp("builds")
    app = build_app(folder / "one" / "app")
    rebuilt = build_app(folder / "two" / "app", "-DOUTER=wrong")
    return SimpleNamespace(app=app, rebuilt=rebuilt, address=names.innermost_address(app))


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


def sampled(builds, path, **options):
    return recording_of(builds.app, [builds.address], path, **options)


def top_function(found):
    return max(found, key=found.get).split(";")[0]


def test_a_missing_file_is_named_once(builds, tmp_path):
    found, warnings = leaves(sampled(builds, ABSENT), tmp_path)
    assert found == UNNAMED
    assert warnings.count(ABSENT) == 1


def test_a_rebuilt_file_is_refused_with_both_ids(builds, tmp_path):
    found, warnings = leaves(sampled(builds, builds.rebuilt), tmp_path)
    assert found == UNNAMED
    (line,) = (line for line in warnings.splitlines() if names.build_id(builds.app).hex() in line)
    assert names.build_id(builds.rebuilt).hex() in line


def test_binary_flag_matches_by_id_under_any_name(builds, tmp_path):
    renamed = place(builds.app, tmp_path / "renamed")
    flags = ("--binary", builds.rebuilt, "--binary", renamed)
    assert leaves(sampled(builds, builds.rebuilt), tmp_path, *flags)[0] == NAMED


def test_binary_flag_with_the_right_name_and_another_id_is_refused(builds, tmp_path):
    found, warnings = leaves(sampled(builds, ABSENT), tmp_path, "--binary", builds.rebuilt)
    assert found == UNNAMED
    assert names.build_id(builds.rebuilt).hex() in warnings
    found, warnings = leaves(sampled(builds, builds.app), tmp_path, "--binary", builds.rebuilt)
    assert found == NAMED
    assert names.build_id(builds.rebuilt).hex() in warnings


def test_binary_flag_matches_by_name_where_no_id_was_recorded(builds, tmp_path):
    recording = sampled(builds, ABSENT, identify=False)
    (tmp_path / "link").symlink_to(builds.app)
    for given in (builds.app, tmp_path / "link"):
        found, warnings = leaves(recording, tmp_path, "--binary", given)
        assert found == NAMED
        assert "matched by name" in warnings
    assert leaves(recording, tmp_path, "--binary", place(builds.app, tmp_path / "x"))[0] == UNNAMED


@pytest.mark.parametrize("flag", ["--binary", "--symfs", "--debug-dir", "--vmlinux", "--kallsyms"])
def test_a_bad_place_to_look_is_one_error(builds, tmp_path, flag):
    recording = sampled(builds, builds.app).save(tmp_path / "perf.data")
    (tmp_path / "junk").write_text("neither a folder nor symbols\n")
    for path in (tmp_path / "absent", tmp_path / "junk"):
        result = perfmill("convert", recording, flag, path, "-o", tmp_path / "x.folded", status=1)
        (line,) = result.stderr.splitlines()
        assert str(path) in line


@pytest.mark.parametrize("identify", [True, False])
def test_symfs_replaces_the_host(builds, tmp_path, identify):
    root = tmp_path / "root"
    place(builds.app, root / ABSENT[1:])
    assert leaves(sampled(builds, ABSENT, identify=identify), tmp_path, "--symfs", root)[0] == NAMED
    for path in (builds.app, "/.." * len(root.parts) + str(builds.app)):
        recording = sampled(builds, path, identify=identify)
        assert leaves(recording, tmp_path, "--symfs", root)[0] == UNNAMED


def test_the_cache_that_perf_fills_outlives_a_rebuild(builds, tmp_path):
    binary = place(builds.app, tmp_path / "app")
    run(tool("perf"), "--buildid-dir", tmp_path / ".debug", "buildid-cache", "--add", binary)
    binary.unlink()
    recording = sampled(builds, place(builds.rebuilt, binary))
    found, warnings = leaves(recording, tmp_path)
    assert found == NAMED
    assert "build id" not in warnings
    (tmp_path / ".debug").rename(tmp_path / "moved")
    assert leaves(recording, tmp_path)[0] == UNNAMED
    assert leaves(recording, tmp_path, env={"PERF_BUILDID_DIR": tmp_path / "moved"})[0] == NAMED


@pytest.mark.parametrize("where", ["tree", "folder", "flag", "system", "beside", "hidden"])
def test_debug_files_are_found(builds, tmp_path, where):
    binary = place(builds.app, tmp_path / "root" / "bin" / "app")
    debug = tmp_path / "debug"
    debug_file, flags = {
        "tree": (id_path(debug, binary, ".debug"), ("--debug-dir", debug)),
        "folder": (debug / "any" / "name", ("--debug-dir", debug)),
        "flag": (debug / "name", ("--binary", debug / "name")),
        "system": (id_path(tmp_path / "root/usr/lib/debug", binary, ".debug"), ()),
        "beside": (binary.parent / "linked", ()),
        "hidden": (binary.parent / ".debug" / "linked", ()),
    }[where]
    split_off_debug_file(binary, debug_file, link=debug_file.name == "linked")
    flags += ("--symfs", tmp_path / "root")
    assert leaves(sampled(builds, "/bin/app"), tmp_path, *flags)[0] == NAMED
    assert leaves(sampled(builds, "/bin/app"), tmp_path, *flags, "--no-inline")[0] == {"outer": 1}


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_linked_debug_file_of_another_build_is_refused(tmp_path, identity):
    binary = build_app(tmp_path / "app", f"-Wl,--build-id={identity}")
    rebuilt = build_app(tmp_path / "rebuilt", f"-Wl,--build-id={identity}", "-DOUTER=wrong")
    recording = recording_of(binary, [names.innermost_address(binary)], identify=False)
    start, _ = names.functions(binary)["outer"]
    split_off_debug_file(binary, tmp_path / "app.dbg", link=True)
    assert leaves(recording, tmp_path)[0] == NAMED
    split_off_debug_file(rebuilt, tmp_path / "app.dbg")
    found, warnings = leaves(recording, tmp_path)
    assert found == {f"[app+{start:#x}]": 1}
    assert "app.dbg" in warnings


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_debug_file_alone_gives_names(tmp_path, linker):
    tool(f"ld.{linker}")
    binary = build_app(tmp_path / "app", f"-fuse-ld={linker}", "-Wl,--build-id")
    recording = recording_of(binary, [names.innermost_address(binary)], ABSENT)
    split_off_debug_file(binary, tmp_path / "debug" / "app.debug")
    found, warnings = leaves(recording, tmp_path, "--debug-dir", tmp_path / "debug")
    assert found == NAMED
    assert "only the debug file" in warnings


@pytest.mark.parametrize(
    ("link", "record", "is_by_path"),
    [
        ("none", (), True),
        ("sha1", ("-B", *IDS_AT_THE_END), True),
        ("sha1", ("-z", *IDS_AT_THE_END), True),
        ("sha1", ("--buildid-mmap",), False),
        ("md5", (), False),
        ("0x" + "ab" * 8, (), False),
    ],
)
def test_without_an_id_the_path_serves_and_that_is_said(tmp_path, link, record, is_by_path):
    binary = build_app(tmp_path / "app", f"-Wl,--build-id={link}")
    recording = perf_record(tmp_path / "perf.data", binary, ROUNDS, flags=record)
    found, warnings = leaves(recording, tmp_path, "-v", "--no-inline")
    assert top_function(found) == "outer"
    said = [line for line in warnings.splitlines() if "matched by path" in line and "app" in line]
    assert len(said) == is_by_path


@pytest.mark.parametrize("change", ["replaced", "recreated", "overwritten"])
def test_without_an_id_a_changed_file_is_refused(builds, tmp_path, change):
    system = run("stat", "-f", "-c%T", tmp_path).stdout.strip()
    if change != "overwritten" and system not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip(f"the inodes of {system} prove nothing")
    binary = place(builds.app, tmp_path / "app")
    recording = perf_record(tmp_path / "perf.data", binary, ROUNDS, flags=["-z"])
    if change == "replaced":
        place(builds.rebuilt, tmp_path / "new").rename(binary)
    elif change == "recreated":
        binary.unlink()
        place(builds.rebuilt, binary)
    else:
        place(builds.rebuilt, binary)
    earlier = recording.stat().st_mtime - 10
    os.utime(recording if change == "overwritten" else binary, (earlier, earlier))
    found, warnings = leaves(recording, tmp_path)
    assert top_function(found) == "[app]"
    assert f"{binary} (" in warnings
    assert top_function(leaves(recording, tmp_path, "--binary", builds.app)[0]) == "outer"


def need_inodes_and_birth_times(folder):
    system = run("stat", "-f", "-c%T", folder).stdout.strip()
    if system not in ("ext2/ext3", "xfs", "btrfs") or run("stat", "-c%W", folder).stdout == "0\n":
        pytest.skip(f"the inodes of {system} prove nothing")


def leaf_names(found):
    return {stack.split(";")[0] for stack in found}


def test_an_id_that_perf_read_from_a_later_build_is_not_believed(builds, tmp_path):
    need_inodes_and_birth_times(tmp_path)
    binary = place(builds.app, tmp_path / "app")
    script = f"{binary} {ROUNDS}; rm {binary}; cp {builds.rebuilt} {binary}; sleep 0.05"
    recording = perf_record(tmp_path / "perf.data", "sh", "-c", script, flags=IDS_AT_THE_END)
    found, warnings = leaves(recording, tmp_path)
    assert top_function(found) == "[app]"
    assert f"{binary} (another file has that path now)" in warnings
    assert top_function(leaves(recording, tmp_path, "--binary", builds.app)[0]) == "outer"


def test_of_two_builds_at_one_path_only_the_last_has_perfs_id(builds, tmp_path):
    need_inodes_and_birth_times(tmp_path)
    binary = place(builds.rebuilt, tmp_path / "app")
    script = f"{binary} {ROUNDS}; rm {binary}; cp {builds.app} {binary}; {binary} {ROUNDS}"
    recording = perf_record(tmp_path / "perf.data", "sh", "-c", script, flags=IDS_AT_THE_END)
    assert {"[app]", "outer"} <= leaf_names(leaves(recording, tmp_path)[0])
    binary.unlink()
    warnings = leaves(recording, tmp_path, "--binary", builds.app)[1]
    assert "several files ran from one path" in warnings


def test_an_id_that_perf_read_from_outside_a_chroot_is_not_believed(builds, tmp_path):
    need_inodes_and_birth_times(tmp_path)
    if os.geteuid():
        missing("chroot needs root")
    namesake = place(builds.rebuilt, tmp_path / "app")
    root = tmp_path / "root"
    build_app(root / namesake.relative_to("/"), "-static")
    command = (tool("chroot"), root, namesake, ROUNDS)
    recording = perf_record(tmp_path / "perf.data", *command)
    assert top_function(leaves(recording, tmp_path)[0]) == "[app]"
    assert top_function(leaves(recording, tmp_path, "--symfs", root)[0]) == "outer"


def test_an_identical_file_that_came_later_keeps_the_id(builds, tmp_path):
    binary = place(builds.app, tmp_path / "app")
    # A copy is told from the original by being written in less time than its samples span.
    script = f"{binary} {ROUNDS}; sleep 2; {binary} {ROUNDS}"
    recording = perf_record(tmp_path / "perf.data", "sh", "-c", script)
    place(builds.app, tmp_path / "new").rename(binary)
    assert top_function(leaves(recording, tmp_path)[0]) == "outer"
    copy = shutil.copyfile(recording, tmp_path / "copy.data")
    assert top_function(leaves(copy, tmp_path)[0]) == "outer"


def test_a_file_with_callers_only_is_matched_by_inode_without_a_warning(builds, tmp_path):
    need_inodes_and_birth_times(tmp_path)
    # The samples are in main(), whose caller is in libc: perf lists only the program's id.
    app = build_app(tmp_path / "app", "-no-pie")
    event = f"mem:{names.functions(app)['main'][0]:#x}:xu"
    flags = ("-c", "1", "--call-graph", "dwarf")
    command = ("sh", "-c", f"{app} 1; sleep 0.02; {app} 1")
    recording = perf_record(tmp_path / "perf.data", *command, event=event, flags=flags)
    found, warnings = leaves(recording, tmp_path, "--no-inline", "--comm", "app")
    assert [stack.split(";")[:2] for stack in found] == [["_start", "__libc_start_main"]]
    assert warnings == ""


def test_without_an_id_a_local_file_for_another_hosts_is_said_to_be_a_guess(builds, tmp_path):
    recording = sampled(builds, builds.app, identify=False)
    found, warnings = leaves(recording, tmp_path)
    assert found == NAMED and "another host" in warnings
    assert "another host" not in leaves(recording, tmp_path, "--symfs", "/")[1]


def test_a_program_built_during_a_directory_recording_is_not_taken_for_newer(builds, tmp_path):
    binary = tmp_path / "app"
    script = f"sleep 0.05; cp {builds.app} {binary}; {binary} {ROUNDS}"
    recording = perf_record(tmp_path / "perf.data", "sh", "-c", script, flags=("--threads", "-B"))
    assert top_function(leaves(recording, tmp_path)[0]) == "outer"


def test_a_file_that_is_newer_than_a_recording_without_a_host_is_refused(builds, tmp_path):
    binary = place(builds.rebuilt, tmp_path / "app")
    recording = sampled(builds, binary, identify=False)
    del recording.features[3]  # as when the recorder is killed
    path = recording.save(tmp_path / "perf.data")
    os.utime(path, (binary.stat().st_mtime - 1,) * 2)
    found, warnings = leaves(path, tmp_path)
    assert found == UNNAMED and "modified after the recording" in warnings


def test_without_an_id_another_architecture_is_refused(builds, tmp_path):
    found, warnings = leaves(sampled(builds, builds.app, identify=False, arch="s390x"), tmp_path)
    assert found == UNNAMED
    assert "another architecture" in warnings


def test_the_successor_of_a_deleted_file_needs_its_id(builds, tmp_path):
    path = f"{builds.app} (deleted)"
    assert leaves(sampled(builds, path), tmp_path)[0] == NAMED
    found, warnings = leaves(sampled(builds, path, identify=False), tmp_path)
    assert not any("outer" in stack for stack in found)
    assert "deleted while it ran" in warnings


@pytest.mark.parametrize("flags", [(), ("-z",)])
def test_a_container_is_read_through_its_process_and_never_from_the_host(builds, tmp_path, flags):
    need_root("for perf to read a build id inside a container")
    unshare = (tool("unshare"), "--map-root-user", "--mount")
    if run(*unshare, "true", status=None).returncode:
        missing("mount namespaces are not allowed")
    binary = place(builds.rebuilt, tmp_path / "bin" / "app")
    script = 'mount --bind "$1" "$2" && exec "$2/app" 0'
    command = [*unshare, "sh", "-c", script, "sh", builds.app.parent, binary.parent]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"started\n"
            attach = ("-p", process.pid, *flags)
            recording = perf_record(tmp_path / "perf.data", "sleep", "0.3", flags=attach)
            assert top_function(leaves(recording, tmp_path)[0]) == "outer"
        finally:
            process.kill()
    assert top_function(leaves(recording, tmp_path)[0]) == "[app]"


def test_guest_programs_never_resolve_against_the_host(builds, tmp_path):
    recording = synth.Recording()
    recording.mmap(names.LOAD_ADDRESS, names.MAPPING_BYTES, builds.app, misc=synth.GUEST_USER)
    recording.sample(names.LOAD_ADDRESS + builds.address, misc=synth.GUEST_USER)
    assert not any("outer" in stack for stack in leaves(recording, tmp_path)[0])


def test_paths_of_things_that_are_no_programs_do_no_harm(builds, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "cut").write_bytes(builds.app.read_bytes()[:40])
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(1 << 40)
    recording = synth.Recording()
    paths = [tmp_path / "fifo", tmp_path / "cut", tmp_path / "huge", tmp_path, "/dev/null"]
    for index, path in enumerate(paths, 1):
        recording.mmap(index << 20, 4096, path)
        recording.sample(index << 20)
    found, warnings = leaves(recording, tmp_path, "-v")
    assert sum(found.values()) == len(paths)
    assert f"{tmp_path}/fifo: not a regular file" in warnings
    assert f"{tmp_path}/huge: not an ELF file" in warnings


def test_many_binaries_need_few_descriptors(builds, tmp_path):
    recording = synth.Recording()
    for index in range(1, 201):
        os.link(builds.app, tmp_path / f"app{index}")
        recording.mmap(index << 20, 1 << 20, tmp_path / f"app{index}")
        recording.sample((index << 20) + builds.address)
    result = perfmill(
        "convert",
        recording.save(tmp_path / "perf.data"),
        "--to",
        "folded",
        "-o",
        "-",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert result.stdout.endswith("outer;middle;inner 200\n")


@contextmanager
def debuginfod_server(folder):
    """Serves FOLDER on loopback, and gives the environment that points a client at it."""
    if "libdebuginfod.so.1" not in run("/sbin/ldconfig", "-p").stdout:
        missing("libdebuginfod is not installed")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield {
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                "DEBUGINFOD_CACHE_PATH": folder / "cache",
                "no_proxy": "127.0.0.1",
            }
        finally:
            server.shutdown()


def test_debuginfod_supplies_the_program_and_its_debug_file(builds, tmp_path):
    served = tmp_path / "buildid" / names.build_id(builds.app).hex()
    split_off_debug_file(place(builds.app, served / "executable"), served / "debuginfo")
    with debuginfod_server(tmp_path) as environment:
        assert leaves(sampled(builds, ABSENT), tmp_path)[0] == UNNAMED
        found, warnings = leaves(sampled(builds, ABSENT), tmp_path, env=environment)
    assert found == NAMED
    assert ABSENT not in warnings


def test_debuginfod_is_not_trusted_with_the_id(builds, tmp_path):
    for artifact in ("executable", "debuginfo"):
        place(builds.rebuilt, tmp_path / "buildid" / names.build_id(builds.app).hex() / artifact)
    with debuginfod_server(tmp_path) as environment:
        assert leaves(sampled(builds, ABSENT), tmp_path, env=environment)[0] == UNNAMED
    assert list((tmp_path / "cache").glob("*/executable"))
