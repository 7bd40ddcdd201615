"""`convert` finds the binaries that want a profile, and names the flags of their compilers."""

import re
import shlex
import shutil

import pytest
from support import pprof
from support.source_profiles import lines_of
from support.tools import PROGRAMS, perfmill, run, tool

WORK = """
unsigned NAME(unsigned x) {
    for (long i = 0; i < ROUNDS; i++) {
        x = x * 2654435761u + i;
        __asm__ volatile("" : "+r"(x));
    }
    return x;
}
"""
MAIN = "unsigned work(unsigned);\nint main(void) { return work(1) == 7; }\n"
BUSY_SHELL = "for ((i = 0; i < 60000; i++)); do :; done"


def build(path, compiler, text, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = ("-O2", "-g", "-fno-inline", "-DROUNDS=100000000", "-x", "c", "-", "-x", "none")
    run(tool(compiler), *options, *flags, "-o", path, input=text)


def record(folder, *command, flags=("--branches",)):
    """Records, and gives the arguments of the command that `record` suggests."""
    said = perfmill("record", *flags, "-F", "1000", "--", *command, cwd=folder).stderr
    return shlex.split(re.search(r"next: perfmill (.*)", said)[1])


def functions(profile):
    return {key[0] for key, count in lines_of(profile).items() if count}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A shell runs a thin program over a library, and two programs of one name."""
    top = tmp_path_factory.mktemp("project")
    library = top / "tree/lib/libwork.so"
    build(library, "gcc", WORK, "-DNAME=work", "-shared", "-fPIC", "-DROUNDS=400000000", "-w")
    build(top / "tree/cli", "gcc", MAIN, library)
    build(top / "tree/a/test", "gcc", MAIN + WORK, "-DNAME=first", "-Dwork=first")
    build(top / "tree/b/test", "clang-19", MAIN + WORK, "-DNAME=second", "-Dwork=second")
    build(top / "outside", "gcc", MAIN + WORK, "-DNAME=third", "-Dwork=third")
    script = f"{BUSY_SHELL}; tree/cli; tree/a/test; tree/b/test; ./outside"
    return top, record(top, "bash", "-c", script, flags=("--branches", "-o", "it's here.data"))


def test_the_suggested_command_profiles_the_users_binaries(project):
    top, suggested = project
    said = perfmill(*suggested, cwd=top).stderr
    assert functions(top / "profile.afdo") - {"main"} == {"work", "first", "third"}
    assert "test needs another kind of profile" in said and "-fauto-profile=profile.afdo" in said


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_build_tree_gets_a_profile_for_each_binary(project, tmp_path, is_copy):
    top, suggested = project
    tree = shutil.copytree(top / "tree", tmp_path / "copy") if is_copy else top / "tree"
    said = perfmill(
        "convert", top / suggested[1], "--binary", tree, "-o", "p/", cwd=tmp_path
    ).stderr
    found = {path.name: functions(path) - {"main"} for path in (tmp_path / "p").iterdir()}
    found.pop("cli.gcov", None)
    assert found == {
        "libwork.so.gcov": {"work"},
        "a_test.gcov": {"first"},
        "b_test.prof": {"second"},
    }
    assert "-fauto-profile=p/a_test.gcov" in said and "-fprofile-sample-use=p/b_test.prof" in said


def test_a_tree_in_which_nothing_ran_is_an_error(project, tmp_path):
    top, suggested = project
    flags = ("--binary", tmp_path, "-o", tmp_path / "p.afdo")
    said = perfmill("convert", top / suggested[1], *flags, status=1).stderr
    assert f"no sample lies in a binary of {tmp_path}; the samples lie in" in said


def test_without_debug_info_the_suggestion_still_works(tmp_path):
    build(tmp_path / "app", "gcc", MAIN + WORK, "-DNAME=work", "-g0")
    perfmill(*record(tmp_path, "./app"), cwd=tmp_path)
    assert "work" in (tmp_path / "profile.html").read_text()
    said = perfmill("convert", "-o", "app.afdo", cwd=tmp_path, status=1).stderr
    assert "app has no debug info" in said


def test_rustc_takes_the_flags_of_the_hint(tmp_path):
    source = "fn main() { for i in 0..300_000_000u64 { std::hint::black_box(i); } }"
    (tmp_path / "app.rs").write_text(source)
    run(tool("rustc"), "-O", "-g", "app.rs", cwd=tmp_path)
    said = perfmill(*record(tmp_path, "./app"), cwd=tmp_path).stderr
    variables = re.search(r"compile with (.*)", said)[1]
    script = f"export {variables}; rustc -O -g $RUSTFLAGS --emit=llvm-ir app.rs"
    run("bash", "-c", script, cwd=tmp_path)
    assert re.search(r'"function_entry_count", i64 \d', (tmp_path / "app.ll").read_text())


def test_a_go_program_gets_the_profile_that_go_reads(tmp_path):
    shutil.copy(PROGRAMS / "pgo_decisions.go", tmp_path / "main.go")
    pprof.go("build", "-o", "app", "main.go", cwd=tmp_path)
    record(tmp_path, "./app", flags=("-g",))
    assert "go build -pgo=p/app.pgo" in perfmill("convert", "-o", "p/", cwd=tmp_path).stderr
    edges = pprof.go("tool", "preprofile", "-i", "p/app.pgo", cwd=tmp_path).stdout
    assert "main.direct\nmain.twice\n" in edges
    said = perfmill("convert", "-o", "app.afdo", cwd=tmp_path, status=1).stderr
    assert "built by Go" in said and "-o default.pgo" in said
