"""Propeller's files, judged by the programs that Clang and lld build from them."""

import re

import pytest
from support.layout import PATHS, damaged_copies, refusal, traced_builds
from support.tools import compile_program, drop_in, perfmill, run, tool
from support.traces import symbols, trace

MAP = "-fbasic-block-address-map"
THROWS = ("layout/throws.cpp",)

traced = pytest.fixture(traced_builds, scope="module", name="traced")


def convert(recording, binary, folder, *flags):
    """The two files."""
    arguments = ("--binary", binary, "--to", "propeller", "-o", f"{folder}/", *flags)
    perfmill("convert", recording, *arguments)
    return folder / "cc_profile.txt", folder / "ld_profile.txt"


def rebuild(compiler, files, *flags, sources=PATHS):
    clusters, order = files
    flags = (
        *("-O2", "-g", "-Wl,-z,now", "-ffunction-sections", f"-fuse-ld=lld-{compiler[-2:]}"),
        *(f"-Wl,--symbol-ordering-file={order}", "-Wl,--no-warn-symbol-ordering"),
        *(flags or [f"-fbasic-block-sections=list={clusters}"]),
    )
    return compile_program(clusters.with_name("app"), *sources, compiler=compiler, flags=flags)


def clusters_of(path):
    """{function: block ids}"""
    found = re.findall(r"^f (\S+).*\nc (.*)", path.read_text(), re.M)
    return {name: [int(word) for word in ids.split()] for name, ids in found}


def code_symbols(binary):
    """Names in the order of their addresses."""
    rows = (line.split() for line in run(tool("nm"), "-n", binary).stdout.splitlines())
    return [row[2] for row in rows if len(row) == 3 and row[1] in "tTW"]


def executed_symbols(steps):
    table = symbols(steps.binary)
    segment = re.search(r"LOAD +\w+ (\w+) .* R E", run(tool("readelf"), "-lW", steps.binary).stdout)
    base = steps.mappings[0][0] - int(segment[1], 16) // 4096 * 4096
    targets = {branch[1] - base for branch in steps.branches}
    return {
        name
        for name, (address, length) in table.items()
        if any(0 <= target - address < length for target in targets)
    }


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("clang-19", ()), ("clang-22", ()), ("clang-19", ("--cluster-version", "0"))],
)
def test_the_rebuilt_program_works_and_is_laid_out_as_told(traced, tmp_path, compiler, flags):
    steps, recording = traced(compiler, MAP)
    files = convert(recording, steps.binary, tmp_path, *flags)
    rebuilt = rebuild(compiler, files)
    assert run(rebuilt).stdout == run(steps.binary).stdout

    wanted = files[1].read_text().split()
    placed = [name for name in code_symbols(rebuilt) if name in wanted]
    assert placed.count("namesake") == placed.count("namesake.cold") == 2
    assert [name for name in placed if "namesake" not in name] == [
        name for name in wanted if "namesake" not in name
    ]
    assert "main.cold" in wanted and "unused" not in wanted
    assert abs(wanted.index("ping") - wanted.index("pong")) == 1

    after = trace(rebuilt)
    ran = executed_symbols(after)
    assert {"main", "shared"} <= ran and not any(name.endswith(".cold") for name in ran)
    assert len(after.branches) < len(steps.branches)


def test_link_time_optimization(traced, tmp_path):
    lto = ("-flto=thin", "-fuse-ld=lld-19", "-funique-internal-linkage-names")
    steps, recording = traced("clang-19", *lto, "-Wl,--lto-basic-block-address-map")
    files = convert(recording, steps.binary, tmp_path)
    rebuilt = rebuild("clang-19", files, *lto, f"-Wl,--lto-basic-block-sections={files[0]}")
    assert run(rebuilt).stdout == run(steps.binary).stdout
    assert "main.cold" in code_symbols(rebuilt)


def test_exceptions_still_find_a_landing_pad_that_never_ran(traced, tmp_path):
    steps, recording = traced("clang++-19", MAP, sources=THROWS)
    files = convert(recording, steps.binary, tmp_path)
    assert re.search(r"^f _ZN7CounterC[12]Ei _ZN7CounterC[12]Ei$", files[0].read_text(), re.M)
    rebuilt = rebuild("clang++-19", files, sources=THROWS)
    assert run(rebuilt, "both").stdout == run(steps.binary, "both").stdout
    assert "main.cold" in code_symbols(rebuilt) and "main.eh" not in code_symbols(rebuilt)


@pytest.mark.parametrize(
    "flags",
    [
        ("-mllvm", "-pgo-analysis-map=func-entry-count,bb-freq,br-prob"),
        ("-mllvm", "-emit-bb-hash"),
        ("-ffunction-sections", "-Wl,--gc-sections", "-fuse-ld=lld-22"),
    ],
    ids=lambda flags: flags[1],
)
def test_options_of_the_map_change_nothing(traced, tmp_path, flags):
    found = []
    for index, build in enumerate([(), flags]):
        steps, recording = traced("clang-22", MAP, *build)
        found.append(clusters_of(convert(recording, steps.binary, tmp_path / str(index))[0]))
    assert found[0] == found[1] and len(found[0]) > 10


def test_a_program_that_was_split_can_be_profiled_again(traced, tmp_path):
    steps, recording = traced("clang-19", MAP)
    first = convert(recording, steps.binary, tmp_path / "first")
    again = trace(rebuild("clang-19", first, MAP, f"-fbasic-block-sections=list={first[0]}"))
    second = convert(again.recording(tmp_path / "again.data"), again.binary, tmp_path / "second")
    hot = [
        {name: set(ids) for name, ids in clusters_of(files[0]).items()} for files in (first, second)
    ]
    assert hot[0] == hot[1]


def test_splitting_and_reordering_can_be_had_alone(traced, tmp_path):
    steps, recording = traced("clang-19", MAP)
    both = clusters_of(convert(recording, steps.binary, tmp_path)[0])["main"]
    split = clusters_of(convert(recording, steps.binary, tmp_path, "--split-only")[0])["main"]
    assert sorted(split) == sorted(both) and split != both
    files = convert(recording, steps.binary, tmp_path, "--layout-only")
    whole = clusters_of(files[0])["main"]
    assert whole[: len(both)] == both and len(whole) > len(both)
    assert not any(name.endswith(".cold") for name in code_symbols(rebuild("clang-19", files)))


def test_the_command_of_the_kernel_documentation(traced, tmp_path):
    steps, recording = traced("clang-19", MAP)
    listing = tmp_path / "perf_file_list"
    listing.write_text(
        f"# two runs\n{recording}\n{steps.recording(tmp_path / 'b.data', depth=16)}\n"
    )
    files = (tmp_path / "k_cc_profile.txt", tmp_path / "k_ld_profile.txt")
    result = drop_in(
        "create_llvm_prof",
        *(f"--binary={steps.binary}", f"--profile=@{listing}", "--format=propeller"),
        *(
            "--propeller_output_module_name",
            f"--out={files[0]}",
            f"--propeller_symorder={files[1]}",
        ),
    )
    assert "warning" not in result.stderr
    text = files[0].read_text()
    assert text.count("\nm ") == text.count("\nf ") > 10
    assert "main.cold" in code_symbols(rebuild("clang-19", files))


def test_the_symbol_order_goes_beside_the_clusters(traced, tmp_path):
    _, recording = traced("clang-19", MAP)
    perfmill("convert", recording, "-o", tmp_path / "k_cc_profile.txt")
    perfmill("convert", recording, "--to", "propeller", "-o", tmp_path / "app.txt")
    assert "main\n" in (tmp_path / "k_ld_profile.txt").read_text()
    assert (tmp_path / "app.txt.order").read_text() == (tmp_path / "k_ld_profile.txt").read_text()


def test_neither_file_is_written_unless_both_are(traced, tmp_path):
    steps, recording = traced("clang-19", MAP)
    kept = tmp_path / "kept"
    kept.write_text("old")
    for clusters, order in [(kept, tmp_path / "no/such"), (tmp_path / "no/such", kept)]:
        refusal(recording, "--to", "propeller", "-o", clusters, "--symbol-order", order)
    refusal(recording, "--to", "propeller", "-o", kept, "--symbol-order", steps.binary, status=2)
    for name in ("kept", "new"):
        outputs = ("-o", tmp_path / name, "--symbol-order", f"{tmp_path}/./{name}")
        assert "a file each" in refusal(recording, "--to", "propeller", *outputs, status=2)
    assert kept.read_text() == "old"


def test_namesakes_without_debug_info_are_left_out(traced, tmp_path):
    _, recording = traced("clang-19", MAP, "-g0")
    result = perfmill("convert", recording, "--to", "propeller", "-o", "-")
    assert "f main\n" in result.stdout and "namesake" not in result.stdout
    assert "left out 2 functions" in result.stderr


def test_namesakes_from_one_source_file_are_left_out(traced, tmp_path):
    """Clang stops at a file that names a function and its unit twice."""
    flags = ("-O2", "-g", MAP, "-Dother_unit=second_copy", "-c")
    copy = compile_program(tmp_path / "copy.o", PATHS[1], compiler="clang-19", flags=flags)
    _, recording = traced("clang-19", MAP, sources=(*PATHS, copy))
    result = perfmill("convert", recording, "--to", "propeller", "-o", "-")
    assert re.findall(r"m .*/(.*)\nf namesake", result.stdout) == ["paths.c"]
    assert "left out 1 function " in result.stderr


def test_a_binary_without_a_map_is_refused(traced, tmp_path):
    _, recording = traced("clang-19")
    assert MAP in refusal(recording, "-o", tmp_path / "cc_profile.txt")
    assert not list(tmp_path.iterdir())


def test_a_damaged_map_never_crashes(traced, tmp_path):
    steps, recording = traced("clang-22", MAP)
    statuses = set()
    for copy in damaged_copies(steps.binary, ".llvm_bb_addr_map", tmp_path / "app", count=40):
        arguments = ("--binary", copy, "--to", "propeller", "-o", "-")
        statuses.add(perfmill("convert", recording, *arguments, status=None).returncode)
    assert statuses == {0, 1}
