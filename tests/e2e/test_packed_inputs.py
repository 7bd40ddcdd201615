"""Inputs inside gzip, zstd, xz, bzip2 and tar."""

import bz2
import gzip
import io
import lzma
import os
import random
import re
import tarfile

import pytest
from support import synth
from support.tools import compile_program, folded, perf_record, perfmill, run, tool

TEXT = 0x400000
STACKS = {("app", "[app]"): 3000}


def zstd(content, *flags):
    return run(tool("zstd"), "-q", *flags, input=content, text=False).stdout


def tar(members, form=tarfile.GNU_FORMAT):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=form) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def in_halves(pack):
    return lambda content: pack(content[: len(content) // 2]) + pack(content[len(content) // 2 :])


COMPRESSORS = {"gzip": gzip.compress, "zstd": zstd, "xz": lzma.compress, "bzip2": bz2.compress}
PACKERS = COMPRESSORS | {f"{name} twice": in_halves(pack) for name, pack in COMPRESSORS.items()}
PACKERS |= {
    "padded gzip": lambda content: gzip.compress(content) + bytes(700),
    "tar": lambda content: tar({"run/README": b"see page 5\n", "run/any": content}),
    "pax": lambda content: tar({"läuf/" + "x" * 200: content}, tarfile.PAX_FORMAT),
    "tar.xz": lambda content: lzma.compress(tar({"../../perf.data": content})),
    "gzip in tar.bz2": lambda content: bz2.compress(tar({"a.gz": gzip.compress(content)})),
}


def recording(samples=3000):
    made = synth.Recording()
    made.comm("app")
    made.mmap(TEXT, 0x100000, "/absent/app")
    numbers = random.Random(1)
    for _ in range(samples):
        made.sample(TEXT + numbers.randrange(0x100000))
    return made


def saved(folder, content):
    (folder / "input").write_bytes(content)
    return folder / "input"


@pytest.mark.parametrize("packer", PACKERS)
def test_recordings_are_read_from_files_and_pipes(packer, tmp_path):
    pack = PACKERS[packer]
    assert folded(saved(tmp_path, pack(recording().file_bytes())), "--strict")[0] == STACKS
    piped = pack(recording().pipe_bytes())
    flags = ("--strict", "--to", "folded", "-o", "-")
    assert perfmill("convert", "-", *flags, input=piped, text=False).stdout == b"app;[app] 3000\n"


@pytest.mark.parametrize(
    "command",
    ["report", "script", "dump", "info --json", "scrub -o -", "convert --to trace-zip -o -"],
)
def test_every_command_sees_the_recording_itself(command):
    plain = recording(50).file_bytes()
    expected = perfmill(*command.split(), "-", input=plain, text=False).stdout
    packed = gzip.compress(tar({"perf.data": plain}))
    assert perfmill(*command.split(), "-", input=packed, text=False).stdout == expected != b""


@pytest.mark.parametrize("form", ["folded", "pprof", "digest"])
def test_profiles_are_read_too(form, tmp_path):
    source = recording().save(tmp_path / "perf.data")
    profile = perfmill("convert", source, "--to", form, "-o", "-", text=False).stdout
    for packer in ("gzip", "zstd", "tar"):
        assert folded(saved(tmp_path, PACKERS[packer](profile)))[0] == STACKS


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_changed_byte_is_an_error(name, tmp_path):
    # Stored blocks decode whatever they hold, so only the checksum can tell.
    pack = (lambda content: gzip.compress(content, 0)) if name == "gzip" else COMPRESSORS[name]
    for content in (recording().pipe_bytes(), tar({"perf.data": recording().file_bytes()})):
        packed = bytearray(pack(content))
        packed[len(packed) // 2] ^= 1
        said = perfmill("report", saved(tmp_path, packed), status=1).stderr
        assert f"its {name} data" in said and "copy it again" in said


@pytest.mark.parametrize("name", ["gzip", "zstd", "xz", "tar"])
def test_what_comes_before_a_cut_is_used(name, tmp_path):
    packed = PACKERS[name](recording(20_000).pipe_bytes())
    path = saved(tmp_path, packed[: len(packed) * 3 // 4])
    stacks, said = folded(path)
    assert 10_000 < stacks["app", "[app]"] < 16_000 and "packed data is cut short" in said
    perfmill("report", path, "--strict", status=1)


def test_an_archive_needs_exactly_one_recording(tmp_path):
    one = recording(5).file_bytes()
    cases = {
        "2 recordings (a/perf.data, b/old.gz)": {
            "a/perf.data": one,
            "b/old.gz": gzip.compress(one),
        },
        "2 profiles (a, b)": {"a": b"main;f 1\n", "b": b"main;g 1\n"},
        "no recording or profile (its files: README)": {"README": b"hello\n"},
        "`perf archive`": {"usr/bin/app/1234/elf": b"\x7fELF"},
        "an empty tar archive": {},
    }
    for message, members in cases.items():
        path = saved(tmp_path, gzip.compress(tar(members)))
        assert message in perfmill("report", path, status=1).stderr
    both = saved(tmp_path, tar({"out.folded": b"main;f 1\n", "perf.data": one}))
    assert folded(both)[0] == {("app", "[app]"): 5}


def test_a_jit_map_in_the_archive_names_frames(tmp_path):
    made = synth.Recording()
    made.comm("app")
    made.mmap(TEXT, 0x1000, "//anon")
    made.sample(TEXT + 4)
    members = {"perf.data": made.file_bytes(), "tmp/perf-100.map": b"400000 10 compiled\n"}
    assert folded(saved(tmp_path, tar(members)))[0] == {("app", "compiled"): 1}


def test_a_folder_of_threads(tmp_path):
    program = compile_program(tmp_path / "app", "two_to_one.c", flags=("-O1", "-pthread"))
    folder = perf_record(tmp_path / "run.data", program, flags=("--threads", "-g"))
    expected = folded(folder)[0]
    members = {f"run.data/{path.name}": path.read_bytes() for path in folder.iterdir()}
    path = saved(tmp_path, zstd(tar(members)))
    assert folded(path, "--strict")[0] == expected and sum(expected.values()) > 10
    perfmill("convert", path, "-o", tmp_path / "copy.trace.zip")
    assert sum(folded(tmp_path / "copy.trace.zip")[0].values()) == sum(expected.values())
    members[f"run.data/data.{len(members) + 1}"] = b""
    assert "lacks 2 of its data.N files" in folded(saved(tmp_path, tar(members)))[1]


def test_a_kcore_folder_brings_its_kernel_names(tmp_path):
    made, kernel = synth.Recording(), 0xFFFFFFFF82A01000
    made.kernel(kernel, 1 << 24)
    made.sample(kernel + 0x110, misc=synth.KERNEL)
    symbols = f"{kernel:x} T _text\n{kernel + 0x100:x} T schedule\n{kernel + 0x200:x} T _etext\n"
    members = {"run/data": made.file_bytes(), "run/kcore_dir/kallsyms": symbols.encode()}
    assert [stack[-1] for stack in folded(saved(tmp_path, tar(members)))[0]] == ["schedule"]


def test_a_packed_recording_keeps_its_date(tmp_path):
    path = saved(tmp_path, gzip.compress(recording(5).file_bytes()))
    os.utime(path, (10**9, 10**9))
    assert re.search("captured on.* 2001", perfmill("script", "--header", path).stdout)


def test_endless_growth_is_refused(tmp_path):
    packed = zstd(recording(1).file_bytes()) + zstd(bytes(1 << 24)) * 4000
    assert "grows over 8192 times" in perfmill("report", saved(tmp_path, packed), status=1).stderr


def test_a_sum_does_not_replace_a_packed_recording(tmp_path):
    packed = gzip.compress(recording(5).file_bytes())
    path = saved(tmp_path, packed)
    perfmill("merge", path, "--to", "folded", "-o", path, status=2)
    assert path.read_bytes() == packed
