"""Every command and format against hostile names, special files, and a world that fails."""

import gzip
import json
import os
import re
import resource
import struct
import subprocess
import zipfile
from types import SimpleNamespace

import pytest
from support import names, pprof, synth
from support.tools import BUILD, environment, folded, perfmill, run, tool

# An escape sequence, a line of its own, a C1 control, a byte that is no UTF-8, and characters that
# turn the direction of writing.
HOSTILE = b"\x1b[2J\nFORGED\r\xc2\x9b\xff" + "\u202e\u2067\u200f\u061c\u2028".encode()
CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
NOT_TEXT = re.compile(CONTROLS + "|^FORGED", re.MULTILINE)
KERNEL_TEXT = 0xFFFFFFFF81000000

TEXT_COMMANDS = [
    "convert --to folded",
    "convert --to flamegraph",
    "convert --to llvm-text",
    "convert --to text-samples",
    "convert --to bolt",
    "info -v",
    "info --json",
    "dump",
    "script --header -I -F +cgroup,+srcline,+brstacksym --show-task-events --show-mmap-events "
    "--show-cgroup-events --show-bpf-events",
    "script --json -F +cgroup,+srcline --show-task-events --show-mmap-events",
    "report --header --no-branch-stack --sort comm,pid,cgroup,dso,sym,srcline,srcfile",
    "report -b -t , --sort symbol_from,dso_to",
    "report --stats",
    "diff perf.data",
]
BINARY_COMMANDS = [
    *(f"convert --to {name}" for name in ("pprof", "digest", "llvm", "gcov", "perf", "trace-zip")),
    "scrub",
    "inject --guest perf.data,7",
]


def hostile_recording(binary, address, samples=8):
    fields = synth.BASIC | synth.CALLCHAIN | synth.BRANCH_STACK | synth.CGROUP
    recording = synth.Recording(synth.Event(b"event" + HOSTILE, fields))
    for feature in (3, 4, 5, 8, 9):  # host name, release, version, processor, its id
        recording.features[feature] = recording.string(HOSTILE)
    recording.features[11] = recording.pack("I", 1) + recording.string(HOSTILE)
    recording.comm(HOSTILE[:15])
    recording.side(synth.CGROUP_RECORD, recording.pack("Q", 1) + synth.padded(b"/" + HOSTILE))
    symbol = recording.pack("QIHH", KERNEL_TEXT, 64, 1, 0) + synth.padded(HOSTILE)
    recording.side(synth.KSYMBOL, symbol, synth.KERNEL)
    recording.mmap(0x1000, 0x1000, b"/missing" + HOSTILE)
    path, identity = os.fsencode(binary), names.build_id(binary)
    recording.mmap(names.LOAD_ADDRESS, names.MAPPING_BYTES, path, build_id=identity)
    ip = names.LOAD_ADDRESS + address
    chain = (synth.CONTEXT_KERNEL, KERNEL_TEXT, synth.CONTEXT_USER, ip, 0x1800)
    recording.sample(KERNEL_TEXT, chain, misc=synth.KERNEL, cgroup=1)
    for _ in range(samples):
        recording.sample(ip, chain[2:], branches=[(ip + 1, ip)] * 3, cgroup=1)
    return recording


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A folder with perf.data, of a program whose path, sources and functions have bad names."""
    folder = tmp_path_factory.mktemp("hardening")
    plain = names.build_app(folder / "plain")
    address = names.innermost_address(plain)
    binary = folder / os.fsdecode(b"app" + HOSTILE)
    image = plain.read_bytes().replace(b"outer\0", b"o\x1b\n\xffr\0")
    binary.write_bytes(image.replace(b"inner\0", b"i\x1b\n\xffr\0").replace(b"n.c\0", b"\x1b.c\0"))
    hostile_recording(binary, address).save(folder / "perf.data")
    return SimpleNamespace(folder=folder, plain=plain, binary=binary, address=address)


def assert_is_text(result):
    assert result.stdout
    for said in (result.stdout, result.stderr):
        assert not NOT_TEXT.search(said.decode())


@pytest.mark.parametrize("command", TEXT_COMMANDS)
def test_names_from_a_recording_stay_text(scene, command):
    result = perfmill(*command.split(), "perf.data", "-o", "-", "-v", cwd=scene.folder, text=False)
    assert_is_text(result)


def test_names_stay_text_in_what_other_programs_print(scene, tmp_path):
    source = scene.folder / "perf.data"
    perfmill("convert", source, "-o", tmp_path / "p.pb.gz")
    strings = pprof.message(gzip.decompress((tmp_path / "p.pb.gz").read_bytes()))[6]
    perfmill("convert", source, "-o", tmp_path / "p.trace.zip")
    with zipfile.ZipFile(tmp_path / "p.trace.zip") as archive:
        stacks = archive.read("p.trace/perf.data.txt")
    perfmill("convert", source, "-o", tmp_path / "p.html")
    embedded = re.search(r'id="profile">(.*?)</script>', (tmp_path / "p.html").read_text(), re.S)
    page = json.loads(embedded[1])
    shown = [str(cell) for key in ("series", "threads", "functions") for cell in sum(page[key], [])]
    for text in (b"".join(strings).decode(), stacks.decode(), "".join(shown)):
        assert "FORGED" in text and not re.search(CONTROLS, text)


def test_a_name_from_a_recording_makes_a_plain_file_name(scene, tmp_path):
    perfmill("convert", scene.folder / "perf.data", "--to", "llvm", "-o", tmp_path)
    assert os.listdir(tmp_path) == ["app_[2J_FORGED________.prof"]


@pytest.mark.parametrize(
    ("stored", "commands"),
    [
        ("digest", ("dump", "dump --json", "report", "convert --to folded -o -")),
        ("pprof", ("report", "diff stored", "convert --to flamegraph -o -")),
        ("llvm", ("dump", "report", "merge --to llvm-text -o -")),
        ("gcov", ("dump", "report")),
    ],
)
def test_names_from_a_stored_profile_stay_text(scene, tmp_path, stored, commands):
    perfmill("convert", scene.folder / "perf.data", "--to", stored, "-o", tmp_path / "stored")
    for command in commands:
        assert_is_text(perfmill(*command.split(), "stored", "-v", cwd=tmp_path, text=False))


@pytest.mark.parametrize("command", TEXT_COMMANDS + BINARY_COMMANDS)
def test_a_full_disk_is_one_error_and_leaves_the_old_output(scene, tmp_path, command):
    output = tmp_path / "output"
    output.write_text("old")
    result = perfmill(
        *command.replace(" -v", "").split(),
        "perf.data",
        "-o",
        output,
        cwd=scene.folder,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8)),
    )
    assert re.fullmatch(r"perfmill \w+: error: .*cannot write: File too large\n", result.stderr)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"


@pytest.mark.parametrize("command", TEXT_COMMANDS + BINARY_COMMANDS)
def test_a_closed_standard_output_is_an_error(scene, command):
    """The first file that is opened would otherwise get its number, and the result with it."""
    words = (*command.split(), "perf.data", "-o", "-")
    result = perfmill(*words, cwd=scene.folder, status=1, preexec_fn=lambda: os.close(1))
    assert "standard output: cannot write" in result.stderr


def test_a_closed_standard_input_is_no_empty_recording():
    result = perfmill("info", "-", status=1, preexec_fn=lambda: os.close(0))
    assert "standard input: cannot read: Bad file descriptor" in result.stderr


def script_while(recording, change):
    """Calls CHANGE while `script` waits for its first lines to be read."""
    command = [BUILD / "perfmill", "script", "-j", "1", "--sort-memory", "1", recording]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        assert process.stdout.read(1)
        change()
        said = process.communicate(timeout=60)[1].decode()
    return process.returncode, said


def long_recording(scene, binary, last_address):
    recording = names.recording_of(binary, [scene.address])
    recording.records += [recording.records[-1] * 1000, b"D\0\0\0\0\0\x08\0"] * 200
    recording.sample(names.LOAD_ADDRESS + last_address)
    return recording


def test_a_recording_that_shrinks_is_an_error(scene, tmp_path):
    recording = long_recording(scene, scene.plain, scene.address).save(tmp_path / "perf.data")
    status, said = script_while(recording, lambda: os.truncate(recording, 4096))
    assert status == 1 and "shrank" in said


def test_a_binary_that_shrinks_is_an_error(scene, tmp_path):
    """As when `cp` replaces a program while its profile is being made."""
    binary = tmp_path / "app"
    binary.write_bytes(scene.plain.read_bytes())
    main = names.functions(binary)["main"][0]
    recording = long_recording(scene, binary, main).save(tmp_path / "perf.data")
    status, said = script_while(recording, lambda: os.truncate(binary, 0))
    assert status == 1 and re.fullmatch(r"perfmill: error: a binary .* shrank .*\n", said)


@pytest.mark.parametrize(
    "place",
    [
        "app.debug",
        "app.dwp",
        ".debug/.build-id/ID/elf",
        "usr/lib/debug/.build-id/ID.debug",
        "tmp/perf-100.map",
        "jit-100.dump",
        "proc/kallsyms",
    ],
)
def test_a_fifo_where_a_file_is_looked_for_does_not_block(scene, tmp_path, place):
    run(tool("objcopy"), "--strip-debug", scene.plain, tmp_path / "app")
    digits = names.build_id(scene.plain).hex()
    fifo = tmp_path / place.replace("ID", f"{digits[:2]}/{digits[2:]}")
    fifo.parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(fifo)
    recording = names.recording_of(scene.plain, [scene.address], path="/app")
    recording.mmap(0x1000, 0x1000, "//anon")
    recording.mmap(0x2000, 0x1000, "/jit-100.dump")
    recording.kernel(KERNEL_TEXT, 0x1000)
    recording.sample(0x1000)
    recording.sample(KERNEL_TEXT, misc=synth.KERNEL)
    stacks, _ = names.leaves(recording, tmp_path, "--symfs", tmp_path, "--debug-dir", tmp_path)
    assert stacks["outer"] == 1 and sum(stacks.values()) == 3


def claim_size(path, name, size):
    """Makes a section lie in a hole of that size. Section "" holds the number of sections."""
    image = bytearray(path.read_bytes())
    (table,), (count, strings) = (
        struct.unpack_from(*at) for at in (("Q", image, 40), ("HH", image, 60))
    )
    (text,) = struct.unpack_from("Q", image, table + 64 * strings + 24)
    for header in range(table, table + 64 * count, 64):
        start = text + struct.unpack_from("I", image, header)[0]
        if image[start : image.index(0, start)] == name.encode():
            struct.pack_into("QQ", image, header + 24, 1 << 20, size)
    struct.pack_into("H", image, 60, count if name else 0)
    path.write_bytes(image)
    os.truncate(path, (size if name else 64 * size) + (2 << 20))


@pytest.mark.parametrize(
    "section, size, frames, warning",
    [
        ("", 10**7, 1, "more than 1048576 sections"),
        (".symtab", 24 << 32, 3, "over 16 GiB"),
        (".symtab", 24 << 28, 3, "mostly a hole"),
        (".debug_info", 8 << 30, 1, "mostly a hole"),
        (".note.gnu.build-id", 100 << 30, 3, ""),
    ],
)
def test_a_huge_binary_costs_little(tmp_path, section, size, frames, warning):
    app = names.build_app(tmp_path / "app")
    path = names.recording_of(app, [names.innermost_address(app)]).save(tmp_path / "perf.data")
    claim_size(app, section, size)
    stacks, said = folded(path, "-v", timeout=60)
    assert [len(stack) - 1 for stack in stacks] == [frames] and warning in said


def test_a_huge_debug_file_is_not_summed_up(tmp_path):
    app = names.build_app(tmp_path / "app", "-Wl,--build-id=none")
    path = names.recording_of(app, [names.innermost_address(app)], identify=False).save(
        tmp_path / "perf.data"
    )
    names.split_off_debug_file(app, tmp_path / "app.debug", link=True)
    assert list(folded(path)[0]) == [("app", "outer", "middle", "inner")]
    os.truncate(tmp_path / "app.debug", 400 << 30)
    stacks, said = folded(path, timeout=60)
    assert [len(stack) for stack in stacks] == [2] and "app.debug" in said


def test_a_small_file_that_expands_without_end_is_refused_early(tmp_path):
    bomb = tmp_path / "module.ko.zst"
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + (4 << 3).to_bytes(3, "little") + b"\x7fELF"
    bomb.write_bytes(frame + ((128 << 13 | 2).to_bytes(3, "little") + b"\0") * 20_000)
    recording = synth.Recording()
    recording.mmap(0x1000, 0x1000, bomb)
    recording.sample(0x1000)
    assert "grows over 1100 times" in names.leaves(recording, tmp_path)[1]
