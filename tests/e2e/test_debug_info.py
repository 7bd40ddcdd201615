"""Lines and inline frames from every form of DWARF, with llvm-symbolizer as the reference."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from support import names, pprof
from support.names import assert_agrees_with_llvm, build_app, lookup
from support.tools import PROGRAMS, missing, perfmill, run, tool

COMPILERS = ["gcc", "clang-19"]


def line_of(source, text):
    lines = (PROGRAMS / "names" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def frames_by_address(binary, reference, *debug_directories):
    answers, warnings = lookup(binary, names.code_addresses(reference), *debug_directories)
    return [answer.frames for answer in answers], warnings


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build_app(tmp_path_factory.mktemp("app") / "app")


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    output = tmp_path_factory.mktemp("templates") / "app"
    return build_app(output, compiler="g++", sources=["templates.cpp"])


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gdwarf64"])
def test_every_version_reads(tmp_path, compiler, flags):
    assert_agrees_with_llvm(build_app(tmp_path / "app", flags, compiler=compiler))


@pytest.mark.parametrize("target", ["i386", "aarch64", "s390x", "powerpc", "armv7a"])
def test_either_word_size_and_byte_order_reads(tmp_path, target):
    flags = (f"--target={target}-linux-gnu", "-nostdlib", "-shared", "-fPIC", "-fuse-ld=lld")
    binary = build_app(tmp_path / "app", *flags, compiler="clang-19", sources=["driver.c"])
    answers = assert_agrees_with_llvm(binary)
    assert {answer.symbol for answer in answers.values()} == set(names.functions(binary))


def test_frames_tell_where_functions_are_declared_and_called(app):
    (answer,), _ = lookup(app, [names.innermost_address(app)])
    header, main = (str(PROGRAMS / "names" / name) for name in ("mix.h", "main.c"))
    assert [(f.name, f.declaration_file, f.declaration_line) for f in answer.frames] == [
        ("inner", header, line_of("mix.h", "long inner(")),
        ("middle", header, line_of("mix.h", "long middle(")),
        ("outer", main, line_of("main.c", "long OUTER(")),
    ]
    assert (answer.frames[2].file, answer.frames[2].line) == (main, line_of("main.c", "middle("))


def test_an_answer_holds_up_to_its_end(app):
    start, size = names.code_segment(app)[1:]
    answers, _ = lookup(app, range(start, start + size))
    for index, answer in enumerate(answers):
        assert answer.end > start + index
        assert all(other.frames == answer.frames for other in answers[index : answer.end - start])
    assert len({answer.end for answer in answers}) < size / 3


def test_discriminators_of_rows_and_calls_are_kept(tmp_path):
    binary = build_app(tmp_path / "app", "-fdebug-info-for-profiling", compiler="clang-19")
    stacks = [answer.frames for answer in assert_agrees_with_llvm(binary).values()]
    assert any(frames[0].discriminator for frames in stacks if frames)
    assert any(frame.discriminator for frames in stacks for frame in frames[1:])


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections_read_as_plain_ones(app, tmp_path, method):
    packer = "llvm-objcopy-19" if method == "zstd" else "objcopy"
    run(tool(packer), f"--compress-debug-sections={method}", app, tmp_path / "app")
    name = ".zdebug_info" if method == "zlib-gnu" else ".debug_info"
    assert names.section(tmp_path / "app", name)[1] < names.section(app, ".debug_info")[1]
    assert frames_by_address(tmp_path / "app", app) == frames_by_address(app, app)


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_dwz_changes_nothing_and_its_missing_file_is_named(app, tmp_path, flags):
    for name in ("one", "two"):
        shutil.copy(app, tmp_path / name)
    run(tool("dwz"), *flags, "-m", "common.debug", "one", "two", cwd=tmp_path)
    expected = frames_by_address(app, app)
    assert frames_by_address(tmp_path / "one", app) == expected

    (tmp_path / "debug").mkdir()
    (tmp_path / "common.debug").rename(tmp_path / "debug" / "renamed")
    assert frames_by_address(tmp_path / "one", app, tmp_path / "debug") == expected
    frames, warnings = frames_by_address(tmp_path / "one", app)
    assert frames != expected[0]
    assert "common.debug" in warnings


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("layout", ["-fno-function-sections", "-ffunction-sections"])
def test_split_units_read_from_dwo_and_dwp(tmp_path, compiler, version, layout):
    plain = build_app(tmp_path / "plain", version, layout, compiler=compiler)
    split = build_app(tmp_path / "split", version, layout, "-gsplit-dwarf", compiler=compiler)
    assert_agrees_with_llvm(split, plain)

    parts = sorted(tmp_path.glob("*.dwo"))
    assert len(parts) == 2
    if (compiler, version) == ("gcc", "-gdwarf-5"):
        return  # GNU dwp knows no version 5, and llvm-dwp never finishes on GCC's
    packer = "dwp" if version == "-gdwarf-4" else "llvm-dwp-19"
    run(tool(packer), *parts, "-o", tmp_path / "split.dwp")
    for part in parts:
        part.unlink()
    assert_agrees_with_llvm(split, plain)


def test_missing_stale_and_blocking_dwo_files_are_named(tmp_path):
    binary = build_app(tmp_path / "app", "-gsplit-dwarf")
    address = names.innermost_address(binary)
    main, other = sorted(tmp_path.glob("*.dwo"))
    (tmp_path / "moved").mkdir()
    main.rename(tmp_path / "moved" / main.name)
    for replace in (lambda: None, lambda: shutil.copy(other, main), lambda: os.mkfifo(main)):
        main.unlink(missing_ok=True)
        replace()
        (answer,), warnings = lookup(binary, [address])
        assert str(main) in warnings
        assert (answer.symbol, len(answer.frames)) == ("outer", 1)
        assert answer.frames[0].line
    (answer,), warnings = lookup(binary, [address], tmp_path / "moved")
    assert (len(answer.frames), warnings) == (3, "")


@pytest.mark.parametrize(("compiler", "linker"), [("gcc", "bfd"), ("clang-19", "lld")])
def test_link_time_inlining_crosses_units(tmp_path, compiler, linker):
    binary = build_app(tmp_path / "app", "-flto", f"-fuse-ld={linker}", compiler=compiler)
    answers = assert_agrees_with_llvm(binary, least_depth=4).values()
    frames = next(answer.frames for answer in answers if len(answer.frames) == 4)
    assert [(frame.name, Path(frame.declaration_file).name) for frame in frames] == [
        ("inner", "mix.h"),
        ("middle", "mix.h"),
        ("across", "other.c"),
        ("f", "main.c"),
    ]


def test_code_without_debug_info_keeps_its_symbol(tmp_path):
    run(tool("gcc"), "-c", PROGRAMS / "names" / "bare.s", "-o", tmp_path / "bare.o")
    binary = build_app(tmp_path / "app", tmp_path / "bare.o", compiler="clang-19")
    assert ".debug_aranges" not in run(tool("readelf"), "-SW", binary).stdout
    addresses = [names.functions(binary)["sized"][0], names.innermost_address(binary)]
    found, _ = names.leaves(names.recording_of(binary, addresses), tmp_path)
    assert found == {"sized": 1, "outer;middle;inner": 1}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_discarded_functions_cover_nothing(tmp_path, linker, version):
    tool(f"ld.{linker}")
    flags = (version, "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}")
    plain = build_app(tmp_path / "plain", *flags)
    binary = build_app(tmp_path / "app", *flags, "-DWITH_UNUSED")
    assert "unused" not in names.functions(binary)
    answers, warnings = lookup(binary, names.code_addresses(binary))
    expected = assert_agrees_with_llvm(plain).values()
    assert ([answer.frames for answer in answers], warnings) == ([e.frames for e in expected], "")


@pytest.mark.parametrize("damage", ["version", "abbreviations", "entries", "lines"])
def test_a_bad_unit_costs_only_itself(app, tmp_path, damage):
    binary = Path(shutil.copy(app, tmp_path / "app"))
    info, lines = (names.section(app, name)[0] for name in (".debug_info", ".debug_line"))
    place = {
        "version": info + 4,
        "abbreviations": info + 8,
        "entries": info + 12,
        "lines": lines + 4,
    }
    names.patch(binary, place[damage], "<H", 0x7FFF)
    address = names.innermost_address(app, "across")
    answers, warnings = lookup(binary, [names.innermost_address(app), address])
    assert answers[0].symbol == "outer"
    assert answers[1] == lookup(app, [address])[0][0]
    assert str(binary) in warnings


def cut_short(path):
    os.truncate(path, path.stat().st_size - 1000)


def spoil_compressed_info(binary):
    run(tool("objcopy"), "--compress-debug-sections=zlib", binary)
    names.patch(binary, names.section(binary, ".debug_info")[0] + 40, "<Q", 0)


def spoil_unit_header(binary):
    names.patch(binary, names.section(binary, ".debug_info")[0] + 4, "<H", 0x7FFF)


def with_debug_file(spoil):
    def prepare(binary):
        names.split_off_debug_file(binary, binary.with_suffix(".debug"), link=True)
        spoil(binary.with_suffix(".debug"))

    return prepare


@pytest.mark.parametrize(
    "spoil",
    [
        cut_short,
        spoil_compressed_info,
        spoil_unit_header,
        with_debug_file(cut_short),
        with_debug_file(spoil_compressed_info),
        with_debug_file(lambda path: path.write_text("<html>Not found</html>")),
    ],
)
def test_debug_info_that_cannot_be_read_is_not_called_absent(app, tmp_path, spoil):
    binary = Path(shutil.copy(app, tmp_path / "app"))
    recording = tmp_path / "perf.data"
    names.recording_of(binary, [names.innermost_address(app)] * 10).save(recording)
    command = ("convert", recording, "--binary", binary, "--to", "llvm-text", "-o", "-")
    assert "outer:" in perfmill(*command).stdout
    spoil(binary)
    complaint = perfmill(*command, status=1).stderr
    assert f"the debug info of {binary} cannot be read" in complaint
    assert "no debug info" not in complaint


def test_damaged_files_never_crash(app, tmp_path):
    split = build_app(tmp_path / "split", "-gsplit-dwarf", compiler="clang-19")
    package = tmp_path / "split.dwp"
    run(tool("llvm-dwp-19"), "-e", split, "-o", package)
    copy = Path(shutil.copy(app, tmp_path / "app"))
    generator = random.Random(1)
    for binary, victim in ((copy, copy), (split, package)):
        addresses = names.code_addresses(binary, 5)
        original = victim.read_bytes()
        for _ in range(40):
            data = bytearray(original)
            for _ in range(generator.choice((3, 40))):
                data[generator.randrange(len(data))] = generator.choice((0, 1, 0x7F, 0x80, 0xFF))
            victim.write_bytes(data)
            answers, complaint = lookup(binary, addresses, status=None)
            assert len(answers) == len(addresses) or "ELF" in complaint


def test_templates_and_lambdas_read(templates):
    answers = assert_agrees_with_llvm(templates, least_depth=6).values()
    assert all(answer.frames[-1].name for answer in answers if "UlPKc" in answer.symbol)


def test_cpp_frames_are_demangled_and_overloads_differ(templates, tmp_path):
    recording = names.recording_of(templates, names.code_addresses(templates))
    perfmill("convert", recording.save(tmp_path / "perf.data"), "-o", tmp_path / "out.pb.gz")
    places = pprof.load(tmp_path / "out.pb.gz").locations
    stacks = {tuple((line.name, line.system_name) for line in place.lines) for place in places}
    assert (("shapes::measure(double)", "_ZN6shapesL7measureEd"),) in stacks
    assert (
        ("shapes::Box<int>::area(int)", "_ZN6shapes3BoxIiE4areaEi"),
        ("shapes::measure(int)", "_ZN6shapesL7measureEi"),
    ) in stacks


def test_overloads_differ_in_a_json_report(templates, tmp_path):
    path = names.recording_of(templates, names.code_addresses(templates)).save(tmp_path / "in")
    (event,) = json.loads(perfmill("report", path, "--json").stdout)["events"]
    rows = [(row["symbol"], row["signature"]) for row in event["rows"]]
    assert ("main", "main") in rows
    assert sorted(full for brief, full in rows if brief == "shapes::measure") == [
        "shapes::measure(double)",
        "shapes::measure(int)",
    ]


def test_go_functions_have_full_names_and_start_lines(tmp_path):
    binary = tmp_path / "app"
    pprof.go("build", "-o", binary, PROGRAMS / "names" / "generic.go", cwd=tmp_path)
    start, size = names.functions(binary)["main.sum[go.shape.int]"]
    recording = names.recording_of(binary, range(start, start + size))
    perfmill("convert", recording.save(tmp_path / "perf.data"), "-o", tmp_path / "out.pb.gz")
    places = pprof.load(tmp_path / "out.pb.gz").locations
    assert [
        ("main.(*counter).add", line_of("generic.go", ") add(")),
        ("main.sum[go.shape.int]", line_of("generic.go", "func sum")),
    ] in [[(line.name, line.start_line) for line in place.lines] for place in places]


def test_a_stripped_go_program_is_named_by_its_own_table(tmp_path):
    binary, source = tmp_path / "app", PROGRAMS / "names" / "generic.go"
    pprof.go("build", "-o", binary, source, cwd=tmp_path)
    spans = {n: span for n, span in names.functions(binary).items() if n.startswith("main.")}
    run(tool("strip"), binary)
    addresses = [at for start, size in spans.values() for at in (start, start + size - 1)]
    answers, _ = lookup(binary, addresses)
    assert [answer.symbol for answer in answers] == [name for name in spans for _ in range(2)]
    assert "main.sum[go.shape.int]" in spans


@pytest.fixture
def python_debug_file():
    binary = Path("/usr/bin/python3").resolve()
    digits = names.build_id(binary).hex()
    path = Path("/usr/lib/debug/.build-id", digits[:2], digits[2:] + ".debug")
    return (binary, path) if path.exists() else missing("python3-dbg is not installed")


def test_a_distribution_build_reads(python_debug_file):
    assert_agrees_with_llvm(*python_debug_file, step=997, least_depth=6)


@pytest.mark.threads
def test_any_number_of_threads_gives_the_same_names(python_debug_file, tmp_path):
    binary, debug_file = python_debug_file
    recording = names.recording_of(binary, names.code_addresses(debug_file, 997))
    command = ("convert", recording.save(tmp_path / "perf.data"), "--to", "pprof", "-o", "-")
    one, many = (perfmill(*command, "-j", jobs, text=False).stdout for jobs in (1, 8))
    assert one == many
    assert len(one) > 50_000


def test_no_inline_leaves_debug_info_unread(app, tmp_path):
    binary = Path(shutil.copy(app, tmp_path / "app"))
    names.patch(binary, names.section(app, ".debug_info")[0] + 4, "<H", 99)
    recording = names.recording_of(binary, [names.innermost_address(app)])
    assert "cannot be read" in names.leaves(recording, tmp_path)[1]
    found, warnings = names.leaves(recording, tmp_path, "--no-inline")
    assert found == {"outer": 1}
    assert "cannot be read" not in warnings
