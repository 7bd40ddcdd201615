"""`optimize` reaches the compiler through each build system, and changes the code that it makes."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.optimizing import ROUNDS, callees, fill, is_optimized, is_plain, make_project, optimize
from support.tools import BUILD, PROGRAMS, perfmill, run, tool

REBUILD = "make clean && make"
TRAIN = f"./app {ROUNDS}"


def shell(folder, command, **options):
    return run("sh", "-c", command, cwd=folder, **options).stdout


def printed_flags(result):
    return result.stdout.split(":\n")[1].splitlines()[0]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", "-flto"), ("clang-19", "-flto=thin")],
)
def test_a_makefile_with_its_own_flags_and_lto(tmp_path, compiler, flags):
    linker = "-fuse-ld=lld" if "thin" in flags else ""
    env = {"CC": f"{tool(compiler)} {flags}", "LDFLAGS": linker}
    folder = make_project(tmp_path)
    expected = shell(folder, f"make -s && {TRAIN}", env=env)
    assert is_plain(folder / "app")
    result = optimize(folder, REBUILD, TRAIN, env=env)
    assert is_optimized(folder / "app") and shell(folder, TRAIN) == expected
    again = f"$CC -O2 $LDFLAGS {printed_flags(result)} main.c work.c -o again"
    shell(folder, again, env=env)
    assert is_optimized(folder / "again")


def test_gcc_12_is_kept_from_unrolling_loops(tmp_path):
    folder = make_project(tmp_path)
    result = optimize(folder, REBUILD, TRAIN, env={"CC": tool("gcc-12")})
    assert printed_flags(result).endswith(" -fno-unroll-loops")
    assert b" -fno-unroll-loops" in (folder / "app").read_bytes()


def test_gcc_16_gets_the_passes_that_its_own_counters_would_turn_on(tmp_path):
    gcc = tool("gcc", conda="gcc16")
    result = optimize(make_project(tmp_path), REBUILD, TRAIN, env={"CC": gcc})

    def loop_passes(*flags):
        listing = run(gcc, "-Q", "--help=optimizers", "-O2", *flags).stdout
        return re.findall(r"^.*(?:loop|commoning|vect-cost).*$", listing, re.M)

    ours = loop_passes(*shlex.split(printed_flags(result)))
    assert ours == loop_passes("-fprofile-use") != loop_passes("-fauto-profile")


# At -O2 both compilers replace this branch with arithmetic.
ONE_IN_EIGHT = """\
__attribute__((noinline)) unsigned pick(unsigned x, unsigned y)
{
	if (x % 8 == 0)
		y += 3;
	return y * 5;
}
int main(void)
{
	volatile unsigned y = 0;
	for (unsigned x = 0; x < 100000000; x++)
		y = pick(x, y);
}
"""


@pytest.mark.parametrize("compiler", ["gcc-12", "clang-14", "clang-19", "clang-22"])
def test_the_recorded_build_keeps_the_branches_of_the_source(tmp_path, compiler):
    folder = make_project(tmp_path, {"app.c": ONE_IN_EIGHT})
    result = optimize(folder, f"{tool(compiler)} -O2 app.c -o app", "./app")
    (profile,) = (folder / "profiles").iterdir()
    perfmill("check", profile, "--binary", folder / "app")
    is_gcc = compiler.startswith("gcc")
    as_text = (BUILD / "perfmill", "convert", "--to", "llvm-text", "-o", "-")
    text = run(*((BUILD / "dump_gcov",) if is_gcc else as_text), profile).stdout
    pick = re.search(r"^pick.*\n((?: .*\n)+)", text, re.M)[1]
    counts = {int(line): int(count) for line, count in re.findall(r"(\d+): (\d+)", pick)}
    assert counts[2] / counts[3] == pytest.approx(8, rel=0.2)
    assert ("use-profi" in printed_flags(result)) == (not is_gcc)


def test_a_program_that_links_only_when_inlined_is_recorded_as_it_is(tmp_path):
    steps = "x = (x ^ x >> 7) * 77; " * 8
    source = f"inline unsigned mix(unsigned x) {{ {steps} return x; }}\n"
    source += "unsigned twice(unsigned x) { return mix(x) + mix(~x); }\n"
    folder = make_project(tmp_path, {"inline.c": source})
    result = optimize(folder, "gcc -O2 main.c work.c inline.c -o app", TRAIN)
    assert "building again" in result.stderr and is_optimized(folder / "app")


def test_ccache_neither_hides_the_profile_nor_keeps_its_objects(tmp_path):
    env = {"CC": f"{tool('ccache')} gcc", "CCACHE_DIR": tmp_path / "cache"}
    folder = make_project(tmp_path)
    shell(folder, "make", env=env)
    optimize(folder, REBUILD, TRAIN, env=env)
    assert is_optimized(folder / "app")
    shell(folder, REBUILD, env=env)
    assert is_plain(folder / "app")


def test_a_stripped_and_installed_program_ends_up_stripped(tmp_path):
    folder = make_project(tmp_path)
    build = f"{REBUILD} && gcc -s *.o -o linked && install -s -D -m 555 linked bin/app"
    optimize(folder, build, f"bin/app {ROUNDS}")
    assert is_optimized(folder / "app")
    assert ".symtab" not in run("readelf", "-S", folder / "bin/app").stdout


def test_programs_that_share_an_object_share_a_profile(tmp_path):
    folder = make_project(tmp_path)
    (folder / "second.c").write_text((folder / "main.c").read_text().replace("%u", "= %u"))
    build = f"{REBUILD} && mkdir -p other && gcc -O2 second.c work.o -o other/app"
    result = optimize(folder, build, f"{TRAIN} && other/app {ROUNDS // 2}")
    assert result.stderr.count(" in app") == 2
    assert is_optimized(folder / "app") and is_optimized(folder / "other/app")


def test_autotools_with_a_library_that_only_a_test_program_runs(tmp_path):
    files = {
        "configure.ac": "AC_INIT([app],[1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
        "LT_INIT([disable-static])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "lib_LTLIBRARIES = libwork.la\nlibwork_la_SOURCES = work.c\n"
        "check_PROGRAMS = app\napp_SOURCES = main.c\napp_LDADD = libwork.la\n"
        f"check-local: app\n\t{TRAIN}\n",
    }
    tool("libtoolize")
    folder = fill(tmp_path, files)  # automake refuses odd characters in its folder's name
    shell(folder, f"{tool('autoreconf')} -i && ./configure CFLAGS=-O2")
    optimize(folder, REBUILD, "make check")
    assert is_optimized(folder / ".libs/libwork.so")
    shell(folder, "make check")


@pytest.mark.parametrize(("compiler", "configures_first"), [("clang-19", True), ("gcc", False)])
def test_cmake_keeps_its_cached_flags_and_compiler(tmp_path, compiler, configures_first):
    lists = (
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_library(work SHARED work.c)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app work)\n"
    )
    (tmp_path / "a b").mkdir()
    folder = fill(tmp_path / "a b", {"CMakeLists.txt": lists})
    env = {"CC": tool(compiler), "CFLAGS": "-O2 -Delsewhere=renamed"}
    configure, build = f"{tool('cmake')} -B out", "cmake --build out --clean-first"
    if configures_first:
        shell(folder, configure, env=env)
    build = build if configures_first else f"{configure} && {build}"
    optimize(folder, build, f"out/app {ROUNDS}", env=env)
    assert is_optimized(folder / "out/libwork.so")
    assert "renamed" in run("nm", folder / "out/libwork.so").stdout
    shell(folder, "cmake --build out --clean-first")
    assert is_plain(folder / "out/libwork.so")


def test_meson_with_a_static_library(tmp_path):
    script = (
        "project('app', 'c', default_options: ['optimization=2', 'debug=false'])\n"
        "executable('app', 'main.c', link_with: static_library('work', 'work.c'))\n"
    )
    folder = fill(tmp_path, {"meson.build": script})
    shell(folder, f"{tool('meson')} setup out", env={"CC": "gcc"})
    optimize(folder, "ninja -C out -t clean && ninja -C out", f"out/app {ROUNDS}")
    assert is_optimized(folder / "out/app")


def mixing(first, statement):
    return "".join(statement.format(n % 13 + 3, 1000003 + 2 * n) for n in range(first, first + 48))


RUST_MIX = "x = (x ^ x >> {}).wrapping_mul({});\n"
RUST = f"""
#[cfg(not(mine))] compile_error!("the project's flags are lost");
fn hot(mut x: u32) -> u32 {{ {mixing(0, RUST_MIX)} x }}
fn cold(mut x: u32) -> u32 {{ {mixing(100, RUST_MIX)} x }}
#[inline(never)]
fn work(mut x: u32, rounds: u32) -> u32 {{
    for i in 0..rounds {{
        if rounds != 7 {{
            x = hot(x ^ i);
        }} else {{
            x = cold(x ^ i);
        }}
    }}
    x
}}
fn main() {{
    let rounds = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{{}}", work(hot(cold(rounds)), rounds));
}}
"""


@pytest.mark.parametrize("place", ["RUSTFLAGS", "build", "target.'cfg(unix)'"])
def test_cargo_keeps_the_projects_flags(tmp_path, place):
    cargo = shlex.quote(tool("cargo"))
    files = {"Cargo.toml": '[package]\nname="app"\nversion="0.1.0"\n', "src/main.rs": RUST}
    env = {"CARGO_HOME": tmp_path / "home"}
    if place == "RUSTFLAGS":
        cargo = f"RUSTFLAGS='--cfg mine' {cargo}"
    else:
        files[".cargo/config.toml"] = f"[{place}]\nrustflags = '--cfg mine'\n"
    folder = make_project(tmp_path, files)
    build = f"{cargo} build --release --offline"
    shell(folder, build, env=env)
    assert is_plain(folder / "target/release/app")
    result = optimize(folder, build, f"{cargo} run --release --offline {ROUNDS}", env=env)
    assert is_optimized(folder / "target/release/app")
    assert "profile-sample-use=" in printed_flags(result)


GO_MIX = "x = (x ^ x>>{}) * {}\n"
GO = f"""//go:build mine
package main
func hot(x uint32) uint32 {{ {mixing(0, GO_MIX)} return x }}
func cold(x uint32) uint32 {{ {mixing(100, GO_MIX)} return x }}
//go:noinline
func work(x uint32, rounds uint32) uint32 {{
    for i := uint32(0); i < rounds; i++ {{
        if rounds != 7 {{
            x = hot(x + i)
        }} else {{
            x = cold(x + i)
        }}
    }}
    return x
}}
func main() {{ println(work(1, {ROUNDS})) }}
"""


def test_go_keeps_its_stored_flags(tmp_path):
    go = Path(tool("go", conda="go"))
    files = {"app/go.mod": "module app\ngo 1.21\n", "app/main.go": GO, "env": "GOFLAGS=-tags=mine"}
    folder = make_project(tmp_path, files)
    env = {
        "PATH": f"{go.parent}:{os.environ['PATH']}",
        "GOENV": folder / "env",
        "GOTOOLCHAIN": "local",
        "CGO_ENABLED": "0",
    }
    shell(folder, "go build -C app", env=env)
    assert is_plain(folder / "app/app")
    optimize(folder, "go build -C app", "app/app", env=env)
    assert is_optimized(folder / "app/app")
    for flag, said in (("-pgo=off", "go did not read"), ("-ldflags=-w", "has no debug info")):
        build = f"go build -C app {flag}"
        assert said in optimize(folder, build, "app/app", env=env, status=1).stderr


def test_a_digest_from_production_replaces_training(tmp_path):
    folder = make_project(tmp_path)
    shell(folder, "gcc -O2 -g main.c work.c -o app")
    perfmill("record", "-N", "-b", "-F", 2000, "-o", "in.data", "./app", 2 * ROUNDS, cwd=folder)
    perfmill("convert", "in.data", "-o", "in.pmd", cwd=folder)
    (folder / "deployed").mkdir()
    shutil.move(folder / "app", folder / "deployed")
    optimize(folder, REBUILD, None, "--profile", "in.pmd", "--binary", "deployed")
    assert is_optimized(folder / "app")


def test_a_recording_of_older_sources_is_carried_over(tmp_path):
    source = (PROGRAMS / "stale/branches.c").read_text()
    folder = make_project(tmp_path, {"app.c": source})
    build = f"{tool('clang-19')} -O2 -g -fdebug-info-for-profiling app.c -o app"
    shell(folder, build)
    perfmill("record", "-N", "-b", "-F", 2000, "./app", cwd=folder)
    perfmill("convert", "-o", "old.prof", cwd=folder)
    (folder / "app.c").write_text(source.replace("\tif (round %", "\n\n\tif (round %"))
    result = optimize(folder, build, None, "--profile", "perf.data")
    assert "warning" not in result.stderr
    perfmill("check", "old.prof", "--binary", "app", cwd=folder, status=1)
    perfmill("check", "profiles/clang.prof", "--binary", "app", cwd=folder)


def test_a_recording_of_another_program_is_called_stale(tmp_path):
    folder = make_project(tmp_path)
    shell(folder, f"gcc -O2 -g {shlex.quote(str(PROGRAMS))}/stale/branches.c -o other")
    perfmill("record", "-N", "-b", "-F", 2000, "./other", cwd=folder)
    said = optimize(folder, REBUILD, None, "--profile", "perf.data").stderr
    assert re.search(r"warning: .* is stale: .*not in the build", said)


def test_an_installation_whose_path_no_preload_can_hold(tmp_path):
    prefix = tmp_path / "my tools: $HOME"
    run(tool("cmake"), "--install", BUILD, "--prefix", prefix)
    folder = make_project(tmp_path)
    command = (prefix / "bin/perfmill", "optimize", "--build", REBUILD, "--train", TRAIN)
    said = run(*command, "--samples", 100, cwd=folder).stderr
    assert is_optimized(folder / "app") and "warning" not in said
    assert "lasting path" in run(prefix / "bin/perfmill", "agent", status=1).stderr


def test_probes_propeller_and_bolt_build_on_each_other(tmp_path):
    tool("llvm-bolt-19")
    tool("ld.lld-19")
    folder = make_project(tmp_path)
    env = {"CC": tool("clang-19")}
    expected = shell(folder, f"make -s && {TRAIN}", env=env)
    result = optimize(folder, REBUILD, TRAIN, "--recipe", "probes,propeller,bolt", env=env)
    sections = run("readelf", "-SW", folder / "app").stdout
    assert ".pseudo_probe" in sections and ".bolt.org.text" in sections
    assert "hot" not in callees(folder / "app") and shell(folder, TRAIN) == expected
    assert "f work" in (folder / "profiles/cc_profile.txt").read_text()
    env["CC"] += " -O2 main.c work.c -o app"
    shell(folder, f"$CC {printed_flags(result)} && {result.stdout.splitlines()[-1]}", env=env)
    assert shell(folder, f"./app.bolt {ROUNDS}") == expected
