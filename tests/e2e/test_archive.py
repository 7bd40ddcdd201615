"""An archive gives the names that its recording gave, once everything else is gone."""

import shutil
import zipfile

import pytest
from support import names, synth, tools
from support.builds import NO_ID, ROUNDS, hottest, install, record
from support.tools import folded, perf_record, perfmill, run, tool


def archive(recording, *flags):
    path = recording.with_suffix(".zip")
    perfmill("archive", recording, *flags, "-o", path)
    return path


def build_with(parts, folder):
    app = folder / "app"
    split = ("-gsplit-dwarf", "-gdwarf-4") if parts in ("dwo", "dwp") else ()
    names.build_app(app, NO_ID if "no id" in parts else "-Wl,--build-id", *split)
    if parts == "dwp":
        run(tool("llvm-dwp-19"), "-e", app, "-o", folder / "app.dwp", cwd=folder)
        for path in folder.glob("*.dwo"):
            path.unlink()
    if parts == "dwz":
        run(tool("dwz"), "-m", folder / "shared", app, names.build_app(folder / "twin", "-O1"))
    if parts == "dwz" or "debug file" in parts:
        names.split_off_debug_file(app, folder / "app.dbg", link=True)
    return app


@pytest.mark.parametrize(
    "parts", ["plain", "no id", "debug file", "debug file, no id", "dwz", "dwo", "dwp"]
)
def test_names_and_lines_outlive_the_files(tmp_path, parts):
    app = build_with(parts, tmp_path / "build")
    recording = record(tmp_path / "perf.data", app, ROUNDS, flags=["-g"])
    outputs = (("--to", "folded"), ("--to", "llvm-text"))
    expected = [perfmill("convert", recording, *to, "-o", "-").stdout for to in outputs]
    assert "outer;middle;inner" in expected[0]
    packed = archive(recording)
    shutil.rmtree(app.parent)
    tools.use_empty_cache()
    assert hottest(recording) == "app"
    nowhere = ("--symfs", tmp_path, "--strict")
    assert [
        perfmill("convert", packed, *nowhere, *to, "-o", "-").stdout for to in outputs
    ] == expected


def test_the_cached_copy_of_a_program_is_not_its_debug_file(tmp_path):
    app = names.build_app(tmp_path / "app", "-Wl,--build-id=0x" + "7e" * 20, "-g0")
    packed = archive(record(tmp_path / "perf.data", app, ROUNDS))
    members = [name for name in zipfile.ZipFile(packed).namelist() if "7e" * 19 in name]
    assert [name.rsplit("/", 1)[1] for name in members] == ["elf"]


@pytest.mark.parametrize(
    "flags", [("-z",), ("-B", "--threads"), ("--call-graph", "dwarf"), ("--buildid-mmap",)], ids=str
)
def test_perfs_recordings(versions, tmp_path, flags):
    app = install(versions[True, "first"], tmp_path / "app")
    recording = perf_record(tmp_path / "perf.data", app, ROUNDS, flags=flags)
    expected = folded(recording)[0]
    packed = archive(recording)
    install(versions[True, "renamed"], app)
    assert folded(packed)[0] == expected and hottest(packed) == "outer"


def test_every_command_reads_it(versions, tmp_path):
    app = install(versions[True, "first"], tmp_path / "app")
    before = archive(record(tmp_path / "before.data", app, ROUNDS, flags=["-N"]))
    install(versions[True, "renamed"], app)
    after = archive(record(tmp_path / "after.data", app, ROUNDS, flags=["-N"]))
    app.unlink()
    assert "outer" in perfmill("report", before).stdout
    assert "outer" in perfmill("script", before).stdout
    assert "SAMPLE" in perfmill("dump", before).stdout
    assert "missing" not in perfmill("info", before).stdout
    for command in (("diff",), ("merge", "--to", "folded", "-o", "-")):
        both = perfmill(*command, before, after, "--no-inline").stdout
        assert "outer" in both and "wrong" in both
    assert "wrote" in perfmill("scrub", before, "-o", tmp_path / "scrubbed.data").stderr
    perfmill("convert", before, "-o", tmp_path / "x.trace.zip")
    with zipfile.ZipFile(tmp_path / "x.trace.zip") as trace:
        assert b"outer" in trace.read("x.trace/perf.data.txt")
    piped = perfmill("archive", "-", "-o", "-", input=before.read_bytes(), text=False).stdout
    assert b"outer" in perfmill("report", "-", input=piped, text=False).stdout


def test_kernel_and_module_symbols_come_along(tmp_path):
    text, module = 0xFFFFFFFF9A000000, 0xFFFFFFFFC0100000
    lines = [f"{text:x} T _text", f"{text + 64:x} T schedule", f"{text + 128:x} T _etext"]
    (tmp_path / "list").write_text("\n".join([*lines, f"{module:x} t spin\t[wheel]\n"]))
    recording = synth.Recording()
    recording.kernel(text, 4096)
    recording.kernel(module, 4096, "[wheel]", 0)
    for address in (text + 70, module + 4):
        recording.sample(address, misc=synth.KERNEL)
    packed = archive(recording.save(tmp_path / "perf.data"), "--kallsyms", tmp_path / "list")
    (tmp_path / "list").unlink()
    assert {stack[-1].removesuffix("_[k]") for stack in folded(packed)[0]} == {"schedule", "spin"}


def test_it_says_what_is_private_and_can_leave_out_stack_memory(versions, tmp_path):
    flags = ("--call-graph", "dwarf")
    recording = perf_record(tmp_path / "perf.data", versions[True, "first"], ROUNDS, flags=flags)
    said = perfmill("archive", recording, "-o", tmp_path / "all.zip").stderr
    assert "private" in said and "stack memory" in said and "whole program" in said
    assert (tmp_path / "all.zip").stat().st_mode & 0o077 == 0
    perfmill("report", tmp_path / "all.zip", "--reject-stack-data", status=1)
    said = perfmill("archive", recording, "--no-unwind", "-o", tmp_path / "less.zip").stderr
    assert "stack memory" not in said
    assert hottest(tmp_path / "less.zip", "--reject-stack-data") == "outer"


def test_perf_reads_it_unpacked(versions, tmp_path):
    app = install(versions[True, "first"], tmp_path / "app")
    with zipfile.ZipFile(archive(record(tmp_path / "perf.data", app, ROUNDS))) as packed:
        packed.extractall(tmp_path / "unpacked")
    app.unlink()
    command = (
        tool("perf"),
        "--buildid-dir",
        tmp_path / "unpacked/.debug",
        "script",
        "-F",
        "ip,sym",
    )
    symbols = run(*command, cwd=tmp_path / "unpacked").stdout.split()[1::2]
    assert symbols.count("outer") > len(symbols) / 2


def repack(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            for member in change(name, old.read(name)):
                new.writestr(*member)
    return target


def test_members_are_no_paths_and_are_checked(versions, tmp_path):
    app = install(versions[True, "first"], tmp_path / "app")
    packed = archive(record(tmp_path / "perf.data", app, ROUNDS, flags=["-N"]))
    image = app.read_bytes()
    app.unlink()

    def swap(name, content):
        if content != image:
            return [(name, content)]
        others = [(path, image) for path in (str(app), "../../app", f"../{name}")]
        return [*others, (name, versions[True, "renamed"].read_bytes())]

    changed = repack(packed, tmp_path / "changed.zip", swap)
    scratch = tmp_path / "a" / "b"
    scratch.mkdir(parents=True)
    files = set(tmp_path.rglob("*"))
    assert hottest(changed, cwd=scratch, env={"TMPDIR": scratch}) == "app"
    assert set(tmp_path.rglob("*")) == files


def test_damage_is_told(versions, tmp_path):
    app = install(versions[True, "first"], tmp_path / "app")
    packed = archive(record(tmp_path / "perf.data", app, ROUNDS, flags=["-N"]))
    stored = repack(packed, tmp_path / "stored.zip", lambda *member: [member]).read_bytes()
    (tmp_path / "flipped.zip").write_bytes(stored.replace(b"started", b"Started"))
    assert (
        "cannot unpack" in perfmill("report", tmp_path / "flipped.zip", "--strict", status=1).stderr
    )
    (tmp_path / "cut.zip").write_bytes(stored[:-100])
    assert "cut short" in perfmill("report", tmp_path / "cut.zip", status=1).stderr


def test_the_output_is_never_a_file_that_it_holds(versions, tmp_path):
    app = install(versions[True, "first"], tmp_path / "app")
    recording = record(tmp_path / "perf.data", app, ROUNDS)
    for output in (app, recording):
        content = output.read_bytes()
        perfmill("archive", recording, "-o", output, status=2)
        assert output.read_bytes() == content


@pytest.mark.parametrize(("parts", "lost"), [("dwz", "shared"), ("dwo", "*.dwo"), ("dwp", "*.dwp")])
def test_a_missing_part_of_the_debug_info_is_no_success(tmp_path, parts, lost):
    app = build_with(parts, tmp_path / "build")
    recording = record(tmp_path / "perf.data", app, ROUNDS, flags=["-N"])
    (tmp_path / "moved").mkdir()
    for path in app.parent.glob(lost):
        path.rename(tmp_path / "moved" / path.name)
    profile = ("convert", recording, "--to", "llvm-text", "-o", "-")
    assert "--debug-dir" in perfmill(*profile, status=1).stderr.splitlines()[-1]
    folded(recording, "--strict", status=1)
    assert "middle" in perfmill(*profile, "--strict", "--debug-dir", tmp_path / "moved").stdout
