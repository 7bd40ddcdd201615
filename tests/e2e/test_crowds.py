"""Very many processes or binaries, and very large debug info."""

import json
from collections import Counter

import pytest
from support import crowds, synth
from support.tools import BUILD, compile_program, folded, peak_mb, perfmill, run, tool

EXPECTED = ("job", "[truncated]", "main")


@pytest.fixture
def program(tmp_path):
    return compile_program(tmp_path / "walk", "traces/walk.c", flags=("-O2", "-g"))


def test_processes_that_have_exited_take_no_memory(program, tmp_path):
    few, many = (crowds.processes(n, tmp_path / f"{n}.data", program) for n in (15_000, 75_000))
    form = ("--to", "folded", "-o", "-", "-j1")
    assert peak_mb("convert", many, *form) < peak_mb("convert", few, *form) + 6
    assert folded(many)[0] == {EXPECTED: 75_000}


def test_copies_of_one_build_take_little_memory(program, tmp_path):
    few, many = (crowds.copies(n, tmp_path / f"{n}.data", program) for n in (1500, 4500))
    form = ("--to", "folded", "-o", "-", "-j1")
    assert peak_mb("convert", many, *form) < peak_mb("convert", few, *form) + 40
    assert folded(many)[0] == {EXPECTED: 4500}


def split_debug_info(program, padding=0):
    """Returns a stripped copy and its debug file, whose strings get PADDING more bytes."""
    bare, debug_file, strings = (program.with_name(name) for name in ("bare", "info", "strings"))
    run(tool("objcopy"), f"--dump-section=.debug_str={strings}", program)
    strings.write_bytes(strings.read_bytes() + bytes(padding))
    run(tool("objcopy"), f"--update-section=.debug_str={strings}", program)
    run(tool("objcopy"), "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    run(tool("objcopy"), "--strip-all", program, bare)
    return bare, debug_file


def test_copies_of_a_stripped_build_share_its_debug_file(program, tmp_path):
    (tmp_path / "debug").mkdir()
    bare, debug_file = split_debug_info(program, 10 << 20)
    few, many = (crowds.copies(n, tmp_path / f"{n}.data", program) for n in (4, 40))
    bare.replace(program)
    debug_file.rename(tmp_path / "debug" / "walk.debug")
    form = ("--debug-dir", tmp_path / "debug", "--to", "folded", "-o", "-", "-j1")
    assert peak_mb("convert", many, *form) < peak_mb("convert", few, *form) + 10
    assert folded(many, *form[:2])[0] == {EXPECTED: 40}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_copies_keep_their_own_samples_and_count_once(build_id, tmp_path):
    flags = ("-O2", "-g", f"-Wl,--build-id={build_id}")
    program = compile_program(tmp_path / "walk", "traces/walk.c", flags=flags)
    path = crowds.copies(6, tmp_path / "perf.data", program)
    assert "links/0/5: " in perfmill("annotate", path, "--dsos", "5").stdout
    named = [word for n in range(6) for word in ("--binary", tmp_path / "perf.links/0" / str(n))]
    form = ("convert", path, "--to", "llvm-text", "-o", "-")
    assert perfmill(*form, *named).stdout == perfmill(*form, *named[:2]).stdout != ""


def test_programs_with_one_fixed_build_id_keep_their_own_names(program, tmp_path):
    def renamed(number):
        image = program.read_bytes().replace(b"\0main\0", b"\0fun%d\0" % number)
        (tmp_path / str(number)).write_bytes(image)
        return tmp_path / str(number)

    stacks = folded(crowds.write(5, tmp_path / "perf.data", program, renamed))[0]
    assert {stack[-1] for stack in stacks} == {f"fun{number}" for number in range(5)}


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_copy_with_damaged_debug_info_spoils_no_other(damaged, program, tmp_path):
    bad, zeros = tmp_path / "bad", tmp_path / "zeros"
    run(tool("objcopy"), f"--dump-section=.debug_info={zeros}", program)
    info = zeros.read_bytes()
    bad.write_bytes(program.read_bytes().replace(info, bytes(len(info))))
    path = crowds.write(2, tmp_path / "data", program, lambda n: bad if n == damaged else program)
    samples = perfmill("script", path, "-F", "tid,ip,srcline").stdout.strip().split("\n\n")
    assert ["walk.c:" in sample for sample in samples] == [n != damaged for n in range(2)]


def test_a_debug_file_beside_one_copy_names_that_copy(program, tmp_path):
    bare, debug_file = split_debug_info(program)
    path = crowds.copies(9, tmp_path / "perf.data", program)
    bare.replace(program)
    debug_file.rename(tmp_path / "perf.links" / "0" / "7.debug")
    assert folded(path)[0][EXPECTED] == 1


def test_archives_do_not_add_up_their_kernels_symbols(tmp_path):
    text, symbols = 0xFFFFFFFF81000000, tmp_path / "kallsyms"
    lines = (f"{text + 64 * n:x} T function_{n:040}\n" for n in range(1, 60_000))
    symbols.write_text(f"{text:x} T _text\n" + "".join(lines))
    recording = synth.Recording()
    recording.kernel(text, 1 << 22)
    recording.sample(text + 64, misc=synth.KERNEL)
    archives = [tmp_path / f"{number}.zip" for number in range(24)]
    perfmill("archive", recording.save(tmp_path / "data"), "--kallsyms", symbols, "-o", archives[0])
    for other in archives[1:]:
        other.hardlink_to(archives[0])
    form = ("--to", "folded", "-o", "-")
    assert peak_mb("convert", *archives, *form) < peak_mb("convert", *archives[:8], *form) + 20
    stacks = folded(*archives, archives[0])[0]
    assert [(stack[-1], count) for stack, count in stacks.items()] == [(f"function_{1:040}", 25)]


def test_there_may_be_more_binaries_than_mappings(program, tmp_path):
    path = crowds.copies(36_000, tmp_path / "perf.data", program)
    # This command closes none of them.
    binaries = json.loads(perfmill("info", "--json", path).stdout)["binaries"]
    assert Counter(one["status"] for one in binaries) == {"found": 36_000}


def test_binaries_that_are_not_in_use_take_little_memory(program, tmp_path):
    few, many = (crowds.binaries(n, tmp_path / f"{n}.data", program) for n in (9000, 12_000))
    for command in (("convert", "--to", "folded", "-o", "-"), ("script",), ("report",)):
        assert peak_mb(*command, "-j1", many) < peak_mb(*command, "-j1", few) + 25, command
    assert folded(many)[0] == {EXPECTED: 12_000}


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_large_debug_info_is_not_held_in_memory(method, program, tmp_path):
    path = crowds.processes(1, tmp_path / "perf.data", program)
    script = ("script", path, "-F", "ip,sym,srcline")
    expected, usual_mb = perfmill(*script).stdout, peak_mb(*script)
    assert "walk.c:" in expected
    strings = tmp_path / "strings"
    run(tool("objcopy"), f"--dump-section=.debug_str={strings}", program)
    with open(strings, "ab") as file:
        file.writelines(b"%d%s\0" % (number, b"x" * 1000) for number in range(100_000))
    run(tool("objcopy"), f"--update-section=.debug_str={strings}", program)
    run(tool("llvm-objcopy-19"), f"--compress-debug-sections={method}", program)
    assert program.stat().st_size < 2 << 20
    assert perfmill(*script).stdout == expected
    assert peak_mb(*script) < usual_mb + 30
    assert perfmill(*script, env={"TMPDIR": tmp_path / "absent"}).stdout == expected


def test_more_parts_than_open_files_name_the_remedy(program, tmp_path):
    (tmp_path / "folder").mkdir()
    crowds.processes(1, tmp_path / "folder" / "data", program)
    for number in range(100):
        (tmp_path / "folder" / f"data.{number}").touch()
    limited = (tool("prlimit"), "--nofile=64", BUILD / "perfmill")
    assert "raise `ulimit -n`" in run(*limited, "report", tmp_path / "folder", status=1).stderr
