"""Every kind of text input gives the same result however an editor or a shell has saved it."""

import re

import pytest
from support import synth
from support.layout import traced_builds
from support.tools import drop_in, folded, perfmill

KERNEL, JIT_CODE, VM = 0xFFFFFFFF81000000, 0x7000000, 4242
KALLSYMS = f"{KERNEL:x} T _text\n{KERNEL + 0x1000:x} t idle\n{KERNEL + 0x2000:x} T _etext\n"
LLVM_TEXT = "café:30:1\n 1: 10\n 2.1: 15 callee:15\n 3: inner:5\n  1: 5\nlast:7:2\n 1: 7\n"
HEAD_COUNT = re.compile(r":\d+$", re.M)

SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: f"\n{text}  \n\n".encode(),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}

traced = pytest.fixture(traced_builds, scope="module", name="traced")


def every_saved_form(text, path):
    """Writes each form to PATH in turn, and yields its name."""
    for form, encode in SAVED_AS.items():
        path.write_bytes(encode(text))
        yield form


def llvm_text(*arguments):
    flags = ("-q", "--strict", "--to", "llvm-text", "-o", "-")
    return perfmill("convert", *arguments, *flags).stdout


@pytest.fixture
def recording(tmp_path):
    """A sample each in the kernel and in JIT code."""
    recording = synth.Recording()
    recording.kernel(KERNEL, 0x3000, time=0)
    recording.comm("app", time=0)
    recording.mmap(JIT_CODE, 0x1000, "//anon", time=0)
    recording.sample(KERNEL + 0x1010, misc=synth.KERNEL, time=1)
    recording.sample(JIT_CODE + 0x110, time=2)
    return recording.save(tmp_path / "my café.data")


@pytest.fixture(scope="module")
def program(traced):
    """Its binary, a recording of its branches, and the profile that this gives."""
    steps, recording = traced("gcc")
    profile = llvm_text(recording, "--binary", steps.binary)
    assert "\nshared:" in "\n" + profile
    return steps.binary, recording, profile


@pytest.mark.parametrize(
    "text",
    [
        "app;main;café 2\n",
        "app 1 2.5: 7 cycles:\n\t10 café (/a)\n\t20 main (/a)\n\n" * 2,
    ],
    ids=["folded", "script"],
)
def test_stacks(text, tmp_path):
    for form in every_saved_form(text, tmp_path / "input"):
        assert folded(tmp_path / "input") == ({("app", "main", "café"): 2}, ""), form


def test_llvm_profiles(tmp_path):
    for form in every_saved_form(LLVM_TEXT, tmp_path / "input"):
        assert llvm_text(tmp_path / "input") == LLVM_TEXT, form


@pytest.mark.parametrize(
    "printing",
    [
        ("script", "-F", "ip,brstack", "--show-mmap-events"),
        ("convert", "--to", "text-samples", "-o", "-"),
    ],
    ids=["brstack", "text samples"],
)
def test_branches(program, printing, tmp_path):
    binary, recording, profile = program
    text = perfmill(*printing, recording, "--binary", binary).stdout
    (tmp_path / "input").write_text(text)
    expected = llvm_text(tmp_path / "input", "--binary", binary)
    # Text samples lack the calls from other binaries, which only head counts show.
    assert HEAD_COUNT.sub("", expected) == HEAD_COUNT.sub("", profile)
    for form in every_saved_form(text, tmp_path / "input"):
        assert llvm_text(tmp_path / "input", "--binary", binary) == expected, form


def test_flag_files_and_lists_of_the_drop_ins(program, tmp_path):
    binary, recording, profile = program
    flags = f"# a comment\n--binary={binary}\n--profile=@list\n--out=out\n"
    lists = every_saved_form(f"{recording}\n", tmp_path / "list")
    for form, _ in zip(every_saved_form(flags, tmp_path / "flags"), lists, strict=True):
        drop_in("create_llvm_prof", "--flagfile=flags", cwd=tmp_path)
        assert (tmp_path / "out").read_text() == profile, form
        (tmp_path / "out").unlink()


def test_lists_of_inputs(recording, tmp_path):
    for form in every_saved_form(f"{recording}\n{recording}\n", tmp_path / "list"):
        assert sum(folded(f"@{tmp_path}/list")[0].values()) == 4, form


def test_kallsyms(recording, tmp_path):
    for form in every_saved_form(KALLSYMS, tmp_path / "kallsyms"):
        assert folded(recording, "--kallsyms", tmp_path / "kallsyms")[0]["app", "idle"] == 1, form


def test_guest_kallsyms(recording, tmp_path):
    both = tmp_path / "both.data"
    perfmill("inject", recording, "--guest", f"{recording},{VM}", "-o", both)
    for form in every_saved_form(KALLSYMS, tmp_path / "kallsyms"):
        stacks, _ = folded(both, "--event", "cpu-clock#2", "--guestkallsyms", tmp_path / "kallsyms")
        assert stacks["app", "idle"] == 1, form


def test_perf_maps(recording, tmp_path):
    text = f"{JIT_CODE:x} 100 first\n{JIT_CODE + 0x100:x} 100 void Café::Run()\n"
    for form in every_saved_form(text, tmp_path / "perf-100.map"):
        assert folded(recording, "--jit-dir", tmp_path)[0]["app", "void Café::Run()"] == 1, form
