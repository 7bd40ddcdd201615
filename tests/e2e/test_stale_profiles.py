"""`check` tells whether a profile fits a build, and `convert` carries a stale one over."""

import functools
import json
import re
import shutil

import pytest
from support import pprof
from support.source_profiles import compiler_path, lines_of
from support.tools import PROGRAMS, perfmill, run, tool

SOURCE = (PROGRAMS / "stale/branches.c").read_text()
KINDS = {
    "clang": ("clang-19", "-fprofile-sample-use", "-fdebug-info-for-profiling"),
    "probes": ("clang-19", "-fprofile-sample-use", "-fpseudo-probe-for-profiling"),
    "blocks": ("clang-19", "", "-ffunction-sections", "-fbasic-block-address-map"),
    "gcc": ("gcc", "-fauto-profile"),
    "gcc-16": ("gcc-16", "-fauto-profile"),
}
BY_LINES = ["clang", "gcc", "gcc-16"]


def insert(text, before, source=SOURCE):
    assert source.count(before) == 1
    return source.replace(before, text + before)


COMMENTED = insert("\t// one\n\t// two\n", "\tif (round %")
EDITS = {
    "two comments": (COMMENTED, "pick"),
    "one line in a function without calls": (insert("\n", "\tsink = x;\n\tif"), "leaf"),
    "a line less": (SOURCE.replace("+ 1;\n\telse", "+ 1; else"), "pick"),
    "a line before an inlined call": (insert("\n", "\t\tx = pick"), "main"),
    "swapped calls": (
        re.sub(r"= (rare|common)", lambda m: "= rare" if "common" in m[0] else "= common", SOURCE),
        "pick",
    ),
    "another name": (SOURCE.replace("leaf", "twig"), "leaf"),
}


def build(kind, path, source, *flags, profile=None, name="app.c"):
    compiler, use, *own = KINDS[kind]
    (path.parent / name).write_text(source)
    options = ("-O2", "-g", *own, *flags, *([f"{use}={profile}"] if profile else []))
    run(compiler_path(compiler), *options, name, "-o", path, cwd=path.parent)
    return path


def record(binary, *flags):
    data, profile = binary.with_suffix(".data"), binary.with_suffix(".afdo")
    perfmill("record", "--branches", "-F", "2000", "-o", data, "--", binary)
    perfmill("convert", data, "--binary", binary, *flags, "-o", profile)
    return profile


def check(profile, binary, *flags, status=0):
    """The share that fits, and {function: cause} of the rest."""
    result = perfmill("check", profile, "--binary", binary, "--json", *flags, status=status)
    report = json.loads(result.stdout)
    assert report["fits"] == (status == 0)
    return report["fit_percent"], {row["name"]: row["cause"] for row in report["stale_functions"]}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    @functools.cache
    def make(kind):
        binary = build(kind, tmp_path_factory.mktemp(kind) / "old", SOURCE)
        return binary, record(binary)

    return make


def taken_share(code, function):
    """How often LLVM thinks that the first branch of FUNCTION goes its first way."""
    body = code[re.search(rf"^define .*{function}", code, re.M).start() :].split("\n}")[0]
    node = re.search(r"br i1 .*!prof (!\d+)", body)[1]
    weights = re.search(rf'^{node} = !{{!"branch_weights", i32 (\d+), i32 (\d+)', code, re.M)
    return int(weights[1]) / (int(weights[1]) + int(weights[2]))


def rare_share(kind, folder, source, profile, name="app.c"):
    """How often the compiler thinks that pick() calls rare()."""
    if not kind.startswith("gcc"):
        code = build(
            kind, folder / "app.ll", source, "-S", "-emit-llvm", profile=profile, name=name
        )
        return taken_share(code.read_text(), r"@\w*pick")
    dump = folder / "blocks"
    build(kind, folder / "app.o", source, "-c", f"-fdump-tree-optimized={dump}", profile=profile)
    blocks = re.findall(r"<bb \d+> \[[a-z ]*count: (\d+)[^\n]*\n(.*?)\n\n", dump.read_text(), re.S)
    rare, common = (
        max(int(count) for count, code in blocks if f"= {callee} (" in code)
        for callee in ("rare", "common")
    )
    return rare / (rare + common)


@pytest.mark.parametrize("kind", ["clang", "gcc", "probes"])
def test_an_unchanged_function_fits_however_it_is_built(recorded, tmp_path, kind):
    old, profile = recorded(kind)
    assert check(profile, old) == (100, {})
    lower = build(kind, tmp_path / "lower", "\n\nint added(void) { return 1; }\n" + SOURCE)
    assert check(profile, lower) == (100, {})
    inlined = SOURCE.replace("__attribute__((noinline))", "")
    check(profile, build(kind, tmp_path / "optimized", inlined, "-O3", "-flto", profile=profile))
    assert (
        "warning"
        not in perfmill("convert", profile, "--binary", lower, "-o", tmp_path / "a.afdo").stderr
    )


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", BY_LINES)
def test_an_edit_fails_and_names_its_function(recorded, tmp_path, kind, edit):
    source, function = EDITS[edit]
    new = build(kind, tmp_path / "new", source)
    percent, stale = check(recorded(kind)[1], new, status=1)
    assert function in stale and "common" not in stale
    check(recorded(kind)[1], new, "--fail-below", int(percent))


@pytest.mark.parametrize("kind", BY_LINES)
def test_a_carried_profile_gives_the_right_weights(recorded, tmp_path, kind):
    old, profile = recorded(kind)
    new, carried = build(kind, tmp_path / "new", COMMENTED), tmp_path / "carried.afdo"
    right = rare_share(kind, tmp_path, SOURCE, profile)
    assert right < 0.1 < rare_share(kind, tmp_path, COMMENTED, profile)
    flags = (profile, "--binary", new, "-o", carried)
    assert "pick (lines moved)" in perfmill("convert", *flags, "--strict", status=1).stderr
    assert not carried.exists()
    for more in (("--strict", "--old-binary", old), ()):
        perfmill("convert", *flags, *more)
        assert check(carried, new) == (100, {})
        assert rare_share(kind, tmp_path, COMMENTED, carried) == right


def test_merge_notices_two_versions_and_carries_only_the_old_one(recorded, tmp_path):
    old, stale = recorded("clang")
    new = build("clang", tmp_path / "new", COMMENTED)
    fresh, output = record(new), tmp_path / "sum.prof"
    perfmill("merge", "--strict", stale, stale, "-o", output)
    said = perfmill("merge", "--strict", stale, fresh, "-o", output, status=1).stderr
    assert "different versions" in said and "pick (lines moved)" in said
    perfmill("merge", "--strict", stale, fresh, "--binary", new, "--old-binary", old, "-o", output)
    assert lines_of(output).keys() == lines_of(fresh).keys()
    assert lines_of(output).total() == lines_of(stale).total() + lines_of(fresh).total()
    other = build("clang", tmp_path / "other", EDITS["another name"][0])
    said = perfmill(
        "convert", stale, "--old-binary", new, "--binary", other, "-o", output, status=1
    ).stderr
    assert "fits --old-binary" in said


@pytest.mark.parametrize("kind", ["clang", "gcc", "probes"])
def test_a_folder_stands_for_the_binaries_in_it(recorded, tmp_path, kind):
    profile = recorded(kind)[1]
    (tmp_path / "out/bin").mkdir(parents=True)
    said = perfmill("check", profile, "--binary", tmp_path, status=1).stderr
    assert "no program or library in" in said
    build(kind, tmp_path / "out/other", "int main(int count, char **words) { return count > 1; }")
    build(kind, tmp_path / "out/bin/app", SOURCE)
    assert check(profile, tmp_path) == (100, {})
    build(kind, tmp_path / "out/bin/app", EDITS["another name"][0])
    assert check(profile, tmp_path, status=1)[1]["leaf"] == "missing"


def test_check_says_what_carrying_over_would_win_back(recorded, tmp_path):
    old, profile = recorded("clang")
    flags = ("--binary", build("clang", tmp_path / "new", COMMENTED), "--old-binary", old)
    report = json.loads(perfmill("check", profile, *flags, "--json", status=1).stdout)
    assert report["fit_percent"] < 95 < report["carried_fit_percent"]


LOCAL_TEMPLATE = """\
namespace {
enum mode { quick, slow };
template <mode> struct tag {};
template <class T> unsigned mix(unsigned x, T)
{
	x ^= x >> 7;
	x *= 77;
	x ^= x >> 5;
	x *= 79;
	return x + 1;
}
}
int main()
{
	volatile unsigned x = 1;
	for (int i = 0; i < 30000000; i++)
		x = mix(x, tag<slow>());
}
"""


def test_a_local_template_fits_where_gcc_has_inlined_it(tmp_path):
    old = build("gcc", tmp_path / "old", LOCAL_TEMPLATE, "-fno-inline", name="app.cc")
    new = build("gcc", tmp_path / "new", LOCAL_TEMPLATE, name="app.cc")
    assert check(record(old), new) == (100, {})


def test_hashed_names_are_checked_too(recorded, tmp_path):
    old, profile = recorded("clang")
    perfmill("convert", profile, "--md5", "-o", tmp_path / "md5.prof")
    assert check(tmp_path / "md5.prof", old) == (100, {})
    check(tmp_path / "md5.prof", build("clang", tmp_path / "new", COMMENTED), status=1)


def test_probes_outlast_moved_lines_but_not_new_branches_or_paths(recorded, tmp_path):
    _, profile = recorded("probes")
    assert check(profile, build("probes", tmp_path / "new", COMMENTED)) == (100, {})
    source = insert("\tif (x == 9)\n\t\treturn;\n", "\tsink ^= 5")
    assert check(profile, build("probes", tmp_path / "new", source), status=1)[1] == {
        "leaf": "changed"
    }
    moved = build("probes", tmp_path / "new", SOURCE, name="moved.c")
    assert set(check(profile, moved, status=1)[1].values()) == {"renamed"}
    perfmill("convert", "--strict", profile, "--binary", moved, "-o", tmp_path / "new.prof")
    assert rare_share("probes", tmp_path, SOURCE, tmp_path / "new.prof", name="moved.c") < 0.1


def test_bolt_and_propeller_profiles_are_checked_by_their_code(recorded, tmp_path):
    old, _ = recorded("blocks")
    same = build("blocks", tmp_path / "same", COMMENTED)
    other = build("blocks", tmp_path / "other", SOURCE.replace("round % 100 == 0", "0"))
    for name in ("bolt", "propeller"):
        perfmill("convert", old.with_suffix(".data"), "--to", name, "-o", tmp_path / name)
        assert check(tmp_path / name, same) == (100, {})
        assert "changed" in check(tmp_path / name, other, status=1)[1].values()


def test_what_cannot_be_checked_says_why(recorded, tmp_path):
    old, profile = recorded("clang")
    for input, binary, cause in [
        (profile, build("clang", tmp_path / "bare", SOURCE, "-g0"), "has no debug info"),
        (profile, recorded("gcc")[0], "is for LLVM, but GCC built"),
        (recorded("probes")[1], old, "-fpseudo-probe-for-profiling"),
        (old.with_suffix(".data"), old, "`perfmill convert`"),
    ]:
        assert cause in perfmill("check", input, "--binary", binary, status=1).stderr
    assert "--binary" in perfmill("check", profile, status=2).stderr


@pytest.mark.parametrize("mangling", ["v0", "legacy"])
def test_a_rust_profile_is_carried_to_a_new_version(tmp_path, mangling):
    def rustc(version, name, *flags):
        """Cargo puts a crate's version into -Cmetadata."""
        options = ("-O", "-g", "-Zunstable-options", f"-Csymbol-mangling-version={mangling}")
        words = (*options, f"-Cmetadata={version}", *flags, PROGRAMS / "stale/generic.rs")
        run(tool("rustc"), *words, "-o", tmp_path / name, env={"RUSTC_BOOTSTRAP": 1})
        return tmp_path / name

    is_stable = "profile-sample-use" in run(tool("rustc"), "-Chelp").stdout
    use = f"-{'C' if is_stable else 'Z'}profile-sample-use="
    profile, carried = record(rustc("0.1.0", "old")), tmp_path / "new.prof"
    check(profile, rustc("0.1.0", "optimized", f"{use}{profile}"))
    new = rustc("0.1.1", "new")
    percent, stale = check(profile, new, status=1)
    assert percent == 0 and set(stale.values()) == {"renamed"}
    perfmill("convert", "--strict", profile, "--binary", new, "-o", carried)
    assert check(carried, new) == (100, {})
    code = rustc("0.1.1", "new.ll", f"{use}{carried}", "--emit=llvm-ir").read_text()
    main = code[re.search(r"^define .*7generic4main", code, re.M).start() :].split("\n}")[0]
    seldom, always = list(dict.fromkeys(re.findall(r"call .*(@\w*4step\w*)", main)))
    assert taken_share(code, seldom) < 0.1 and taken_share(code, always) > 0.9


def test_a_go_profile_goes_stale_when_calls_move(tmp_path):
    shutil.copy(PROGRAMS / "pgo_decisions.go", tmp_path / "main.go")
    app, profile = tmp_path / "app", tmp_path / "app.pgo"
    pprof.go("build", "-o", app, "main.go", cwd=tmp_path)
    perfmill("record", "-g", "--", app, cwd=tmp_path)
    perfmill("convert", "-o", profile, cwd=tmp_path)
    assert check(profile, app) == (100, {})
    pprof.go("build", f"-gcflags=-pgoprofile={profile}", "-o", app, "main.go", cwd=tmp_path)
    check(profile, app)
    source = (tmp_path / "main.go").read_text()
    (tmp_path / "main.go").write_text(re.sub(r"(func direct.*\n)", r"\1\n\n", source))
    pprof.go("build", "-o", app, "main.go", cwd=tmp_path)
    assert check(profile, app, status=1)[1] == {"main.direct": "moved"}
