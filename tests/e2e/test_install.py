"""A new user's path: a fresh clone, the quickstart, and what it installs and packages."""

import errno
import os
import platform
import re
import shutil
from types import SimpleNamespace

import pytest
from support import names, pprof, stepper, traced
from support.pages import broken_links
from support.recorder import build, x86_only
from support.synth import Recording
from support.tools import PROGRAMS, ROOT, compile_program, missing, perf_record, run, tool

EXAMPLE = ROOT / "examples/primes"
SYMFS = EXAMPLE / "root"
# Each needs a library that is loaded late, to name that packet.
TRACES = {"I_ATOM": "simpleperf-etm/perf_etm.data"}
if platform.machine() == "x86_64":
    TRACES["PSBEND"] = "quipper-pt/perf.data.intel_pt-4.14"
FIRST_RELEASE = """pm_convert pm_error_code pm_error_free pm_error_message pm_records_close
    pm_records_next pm_records_open pm_records_peek pm_samples_close pm_samples_next
    pm_samples_open pm_version"""
DROP_INS = """perf_to_profile create_llvm_prof create_gcov dump_gcov profile_merger sample_merger
    profile_diff perfcollect"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The committed tree, built with Clang; then the clone is deleted and the install is moved."""
    if not (ROOT / ".git").exists():
        missing("this is not a git checkout")
    folder = tmp_path_factory.mktemp("install")
    clone, packages = folder / "a clone", folder / "packages"
    run(tool("git"), "clone", "-q", ROOT.as_uri(), clone)
    program = compile_program(folder / "app", "two_to_one.c", flags=("-O2", "-g", "-pthread"))
    perf_record(folder / "mine.data", program, 300, flags=("-z", "--call-graph", "dwarf"))
    env = {"CC": tool("clang-19"), "CFLAGS": "-Werror"}
    printed = run(
        clone / "scripts/quickstart", "mine.data", cwd=folder, env=env, timeout=900
    ).stdout
    shutil.copytree(clone / "out", folder / "out")
    example = run(clone / "scripts/quickstart", env=env, timeout=900)
    without_compiler = run(clone / "scripts/quickstart", env={"CC": "false"}, status=None)
    (clone / "examples/primes/root/opt/primes/primes").unlink()
    without_binary = run(clone / "scripts/quickstart", status=None)
    run("git", "checkout", ".", cwd=clone)
    run(
        clone / "scripts/build-portable",
        folder / "portable",
        env={"PERFMILL_BUILD": clone / "build"},
    )
    run("cmake", "--install", clone / "build", "--prefix", folder / "first")
    run("cpack", "-B", packages, cwd=clone / "build")
    shutil.rmtree(clone)
    prefix = (folder / "first").rename(folder / "moved")
    libraries = next(prefix.glob("lib*/**/libperfmill.a")).parent
    return SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def example_samples():
    script = ("script", "-f", "-G", "-F", "period", "-i", EXAMPLE / "perf.data")
    return len(run(tool("perf"), *script).stdout.split())


def total(path):
    return sum(sample.values[0] for sample in pprof.load(path).samples)


def converts_the_example(prefix, output):
    flags = ("--symfs", SYMFS, "-o", output)
    assert run(prefix / "bin/perfmill", "convert", EXAMPLE / "perf.data", *flags).stderr == ""
    assert all(sample.frames[-2:] == ["main", "_start"] for sample in pprof.load(output).samples)
    return total(output)


def test_quickstart_converts_the_users_recording(made):
    assert re.search(r"mine.data:\n +\d\d+\.\d%  churn\n", made.printed)
    assert total(made.folder / "out/profile.pb.gz") > 100
    assert "heavy" in (made.folder / "out/profile.html").read_text()


def test_quickstart_shows_the_example_and_the_optimization_loop(made):
    printed = made.example.stdout
    assert re.search(r"\d%  collatz_steps\n", printed) and "profile.html" in printed
    assert re.search(r"\d%  divides\n", printed), "it is inlined, so only DWARF names it"
    assert re.search(r"s after: \d+\.\d+ times as fast", printed)
    assert "warning" not in made.example.stderr


def test_quickstart_fails_when_a_step_does(made):
    assert made.without_compiler.returncode != 0 and "divides" in made.without_compiler.stdout
    assert made.without_binary.returncode != 0 and "its own example" in made.without_binary.stderr


@pytest.fixture(scope="module")
def portable(made):
    """The unpacked tarball, alone in a folder that can serve as a root."""
    (tarball,) = (made.folder / "portable").iterdir()
    prefix = made.folder / "empty root" / "an odd: name"
    prefix.mkdir(parents=True)
    run("tar", "xf", tarball, "--strip-components=1", "-C", prefix)
    return prefix


def test_the_portable_tarball_needs_nothing_of_its_machine(portable, tmp_path, example_samples):
    root, inside = portable.parent, f"/{portable.name}"
    (root / "proc").mkdir()
    (root / "perfmill").symlink_to(f"{inside}/bin/perfmill")
    isolate = (tool("unshare"), "--mount", *(("--map-root-user",) if os.geteuid() else ()))
    if run(*isolate, "true", status=None).returncode:
        missing("no mount namespace can be made here")
    enter = (*isolate, "sh", "-c", 'mount --rbind /proc "$0/proc" && unshare -R "$0" "$@"', root)
    example = f"{inside}/share/doc/perfmill/examples/primes"
    flags = ("--symfs", f"{example}/root", "-o", "/out.pb.gz")
    assert run(*enter, "/perfmill", "convert", f"{example}/perf.data", *flags).stderr == ""
    assert total(root / "out.pb.gz") == example_samples
    assert any("divides" in sample.frames for sample in pprof.load(root / "out.pb.gz").samples)
    run(*enter, f"{inside}/bin/perf_to_profile", "-i", f"{example}/perf.data", "-o", "/out.pb")
    assert total(root / "out.pb") == example_samples
    (root / "wide.folded").write_text("main;gr\u00f6\u00dfe 3\n", "utf-16")
    run(*enter, "/perfmill", "convert", "/wide.folded", "-o", "/out.folded")
    assert (root / "out.folded").read_text("utf-8") == "main;gr\u00f6\u00dfe 3\n"
    for name, trace in TRACES.items():
        shutil.copy(traced.real_trace(trace), root / "traced.data")
        assert name in run(*enter, "/perfmill", "dump", "/traced.data").stdout


def test_the_portable_tarball_leaves_a_recorded_command_its_own_libraries(made, portable, tmp_path):
    script = f"env; cat /proc/self/maps; {made.program} 100"
    record = (portable / "bin/perfmill", "record", "-o", tmp_path / "perf.data", "--")
    printed = run(*record, "sh", "-c", script).stdout
    assert "libc.so" in printed and "lib/perfmill" not in printed and "GCONV_PATH" not in printed
    assert "heavy" in run(portable / "bin/perfmill", "report", tmp_path / "perf.data").stdout


def branches_of(perfmill, made, folder):
    """What the recorded program has mapped, and the branches that an agent alone computes."""
    deny = build(folder, "deny_events.c")
    script = f"cat /proc/self/maps; {made.program} 300"
    record = (deny, errno.EPERM, perfmill, "record", "-N", "--branches", "sh", "-c", script)
    maps = run(*record, cwd=folder).stdout
    return maps, run(tool("perf"), "script", "-F", "brstacksym", cwd=folder).stdout


@x86_only
def test_the_portable_tarball_brings_its_agent_and_the_decoder(made, portable, tmp_path):
    prefix = shutil.copytree(portable, tmp_path / "plain", symlinks=True)
    maps, branches = branches_of(prefix / "bin/perfmill", made, tmp_path)
    assert f"{prefix}/lib/perfmill/libZydis" in maps and f"{prefix}/lib/perfmill/libc" not in maps
    assert branches.count("heavy+") > 1000


@x86_only
def test_the_moved_tree_finds_its_agent(made, tmp_path):
    maps, branches = branches_of(made.prefix / "bin/perfmill", made, tmp_path)
    assert re.search(rf"{made.prefix}/lib.*/libperfmill-agent.so", maps)
    assert branches.count("heavy+") > 1000


def test_the_portable_tarball_has_the_licence_of_each_library(portable):
    licences = portable / "share/doc/perfmill/licenses"
    rows = re.findall(r"^(\S+) (\S+\.txt) \S+=\S+$", (licences / "README").read_text(), re.M)
    libraries = {path.name for path in portable.glob("lib/perfmill/lib*")}
    assert "libdw.so.1" in libraries
    assert libraries | {"libiberty.a", "xxhash.h"} <= {file for file, _ in rows}
    assert all("opyright" in (licences / text).read_text() for _, text in rows)
    assert (licences / "common-licenses/LGPL-2.1").is_file()


def test_the_moved_tree_runs_the_main_job(made, tmp_path, example_samples):
    assert converts_the_example(made.prefix, tmp_path / "out.pb.gz") == example_samples
    for name in DROP_INS.split():
        assert (made.prefix / "bin" / name).resolve() == made.prefix / "bin/perfmill"


def test_the_moved_tree_has_the_fleet_driver_and_what_its_docs_link_to(made):
    assert "--scheduler" in run(made.prefix / "bin/perfmill-fleet", "--help").stdout
    assert not list(made.prefix.rglob("__pycache__"))
    pages = list((made.prefix / "share/doc/perfmill").rglob("*.md"))
    assert len(pages) > 20 and [link for page in pages for link in broken_links(page)] == []


def test_the_packages_keep_the_drop_ins_apart(made, tmp_path, example_samples):
    (main,), (drop_ins,) = (
        made.packages.glob("perfmill_*.deb"),
        made.packages.glob("*-drop-ins_*.deb"),
    )
    assert "libdw1" in run(tool("dpkg-deb"), "-f", main, "Depends").stdout
    assert run("dpkg-deb", "-f", drop_ins, "Conflicts").stdout == "autofdo\n"
    run("dpkg-deb", "-x", main, tmp_path)
    commands = {path.name for path in (tmp_path / "usr/bin").iterdir()}
    assert commands == {"perfmill", "perfmill-fleet"}
    searched = run(tool("zsh"), "-fc", "print -l $fpath").stdout.split()
    assert any((tmp_path / folder.lstrip("/") / "_perfmill").exists() for folder in searched)
    assert converts_the_example(tmp_path / "usr", tmp_path / "out.pb.gz") == example_samples
    run("dpkg-deb", "-x", drop_ins, tmp_path)
    run(
        tmp_path / "usr/bin/perf_to_profile", "-i", EXAMPLE / "perf.data", "-o", tmp_path / "out.pb"
    )
    assert total(tmp_path / "out.pb") == example_samples
    run("tar", "xf", *made.packages.glob("*.tar.gz"), "-C", tmp_path)
    (unpacked,) = tmp_path.glob("perfmill-*")
    assert converts_the_example(unpacked, tmp_path / "out.pb.gz") == example_samples


@pytest.mark.parametrize(
    ("package", "page", "suggests", "completions"),
    [
        ("perfmill", "perfmill-fleet", "python3 (>= 3.10)", ["vendor-completions"]),
        ("perfmill-drop-ins", "create_gcov", "", []),
    ],
)
def test_the_packages_follow_debians_policy(made, tmp_path, package, page, suggests, completions):
    (deb,) = made.packages.glob(f"{package}_*.deb")
    assert run(tool("dpkg-deb"), "-f", deb, "Suggests").stdout.strip() == suggests
    run("dpkg-deb", "-R", deb, tmp_path / "root")
    run("md5sum", "--check", "DEBIAN/md5sums", cwd=tmp_path / "root")
    share = tmp_path / "root/usr/share"
    terms = (share / "doc" / package / "copyright").read_text()
    assert "The perfmill developers" in terms and "/usr/share/common-licenses/Apache-2.0" in terms
    assert {path.suffix for path in (share / "man/man1").iterdir()} == {".gz"}
    assert "SYNOPSIS" in run(tool("man"), page, env={"MANPATH": share / "man"}).stdout
    assert [path.parent.name for path in share.rglob("_perfmill")] == completions


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_c_example_builds_with_pkg_config(made, tmp_path, example_samples, linking):
    env = {"PKG_CONFIG_PATH": made.libraries / "pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", f"--{linking}", "perfmill", env=env).stdout
    if linking == "static":
        flags = flags.replace("-lperfmill", "-l:libperfmill.a")
    source, program = ROOT / "examples/api/count_records.c", tmp_path / "program"
    run("gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", source, *flags.split(), "-o", program)
    env = {"LD_LIBRARY_PATH": made.libraries} if linking == "shared" else {}
    printed = run(program, EXAMPLE / "perf.data", env=env).stdout
    assert printed.endswith(
        f" {example_samples} samples\n"
        "the first sample is compressed or in another file, so no offset leads to it\n"
    )
    plain = Recording()
    plain.comm("app", time=1)
    plain.sample(0x400000, time=7)
    plain.sample(0x400000, time=8)
    first = plain.records[1]
    assert run(program, plain.save(tmp_path / "plain.data"), env=env).stdout == (
        "3 records, 2 samples\n"
        f"at {plain.file_bytes().index(first):#x}: SAMPLE of {len(first)} bytes, time 7\n"
    )


def test_the_examples_build_with_cmake(made, tmp_path, example_samples):
    run("cmake", "-S", ROOT / "examples/api", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={made.prefix}")
    run("cmake", "--build", tmp_path)
    assert (
        f" {example_samples} samples"
        in run(tmp_path / "count_records", EXAMPLE / "perf.data").stdout
    )
    arguments = (EXAMPLE / "perf.data", tmp_path / "out.pb.gz", f"symfs={SYMFS}", "no-inline")
    rows = [
        line.split() for line in run(tmp_path / "hot_functions", *arguments).stdout.splitlines()
    ]
    assert {name for _, name in rows[:2]} == {"is_prime", "collatz_steps"}
    assert sum(int(count) for count, _ in rows) == total(tmp_path / "out.pb.gz") == example_samples


def test_cmake_finds_the_headers_through_a_link_to_the_libraries(made, tmp_path, example_samples):
    root, build = tmp_path / "root", tmp_path / "build"
    shutil.copytree(made.prefix, root / "usr", symlinks=True)
    libraries = made.libraries.relative_to(made.prefix)
    (root / libraries.parts[0]).symlink_to(f"usr/{libraries.parts[0]}")
    package = root / libraries / "cmake/perfmill"
    run("cmake", "-S", ROOT / "examples/api", "-B", build, f"-Dperfmill_DIR={package}")
    run("cmake", "--build", build, "--target", "count_records")
    printed = run(build / "count_records", EXAMPLE / "perf.data").stdout
    assert f" {example_samples} samples\n" in printed


def test_the_released_interface_has_not_changed(made):
    listed = run("nm", "-D", "--defined-only", made.libraries / "libperfmill.so.0").stdout
    exported = set(re.findall(r" [B-Z] (\S+)", listed))
    first = {name for name in exported if name.endswith("@@PERFMILL_0.1")}
    assert first == {f"{name}@@PERFMILL_0.1" for name in FIRST_RELEASE.split()}
    headers = "".join(path.read_text() for path in (made.prefix / "include/perfmill").iterdir())
    assert {name.split("@")[0] for name in exported} == set(
        re.findall(r"^PM_API .*?(\w+)\(", headers, re.M)
    )
    run("gcc", "-fsyntax-only", "-I", made.prefix / "include", PROGRAMS / "first_release_abi.c")


def test_the_static_library_takes_no_names_from_its_users(made):
    listed = run("nm", "-g", "--defined-only", made.libraries / "libperfmill.a").stdout
    assert not re.findall(r"^\w+ \w (?!pm_)(\S+)", listed, re.M)


def test_every_command_has_a_clean_man_page(made):
    names = [f"perfmill-{path.stem}" for path in (ROOT / "src/job/commands").glob("*.c")]
    env = {"MANPATH": made.prefix / "share/man", "MANWIDTH": 200}
    for name in ["perfmill", "perfmill-fleet", *names, *DROP_INS.split()]:
        page = run(tool("man"), "--warnings", name, env=env)
        assert page.stderr == "" and "SYNOPSIS" in page.stdout
    assert "--symfs DIR" in run("man", "perfmill-convert", env=env).stdout
    assert "--prof_sym_list" in run("man", "create_llvm_prof", env=env).stdout
    assert "perfmill-start - Begin tracing .NET" in run("man", "perfmill-start", env=env).stdout


def test_the_fleet_drivers_man_page_has_the_flags_and_examples_of_its_help(made):
    env = {"MANPATH": made.prefix / "share/man", "MANWIDTH": 200}
    page = run(tool("man"), "perfmill-fleet", env=env).stdout
    text = run(made.prefix / "bin/perfmill-fleet", "--help").stdout
    flag, example = re.compile(r"--[-a-z]+"), re.compile(r"^ +(perfmill-fleet \S*/.*)", re.M)
    options = page.split("\nOPTIONS\n")[1].split("\nFILES\n")[0]
    assert set(flag.findall(options)) == set(flag.findall(text))
    assert example.findall(page) == example.findall(text) != []


BASH = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _perfmill "$1"; printf '%s\\n' "${COMPREPLY[@]}"
"""
ZSH = """_describe() { print -l -- ${(M)${${(P)2}%%:*}:#$PREFIX*} }
    file=$1; shift; words=("$@") CURRENT=$# PREFIX=$@[-1]; source $file"""


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("con", "convert"),
        ("convert --symf", "--symfs"),
        ("convert --to fol", "folded"),
        ("info --js", "--json"),
        ("convert --outp", "--output"),
        ("collect -thr", "-threadtime"),
    ],
)
def test_completion(made, typed, expected):
    words = (made.prefix / "bin/perfmill", *typed.split())
    bash = made.prefix / "share/bash-completion/completions/perfmill"
    assert run("bash", "-c", BASH, "bash", bash, *words).stdout.split() == [expected]
    zsh = made.prefix / "share/zsh/site-functions/_perfmill"
    assert run(tool("zsh"), "-fc", ZSH, "zsh", zsh, *words).stdout.split() == [expected]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("--v", "--version"),
        ("he", "help"),
        ("help con", "convert"),
        ("convert --to = fo", "folded"),  # how bash splits --to=fo
        ("convert --to=fo", "--to=folded"),
        ("record -- ls -", ""),
        ("record -- ls --to fo", ""),
        ("record -g ls -", ""),
        ("record -o out ls -", ""),
        ("record -go out --dur", "--duration"),
        ("record -o out --call-graph fp -e cycles : u --event = sched : x --dur", "--duration"),
    ],
)
def test_bash_completion_of_a_command_under_the_home_folder(made, typed, expected):
    bash = made.prefix / "share/bash-completion/completions/perfmill"
    words = ("~/bin/perfmill", *typed.split())
    result = run("bash", "-c", BASH, "bash", bash, *words, env={"HOME": made.prefix})
    assert (result.stdout.split(), result.stderr) == (expected.split(), "")


def test_a_limit_on_address_space_never_ends_the_process_inside_libdw(made, tmp_path):
    """The sanitizers cannot run under such a limit, so this takes the installed command."""
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    (tmp_path / "other.c").write_text("int other;\n")
    other = compile_program(
        tmp_path / "other.o", tmp_path / "other.c", flags=("-g", "-c", "-fcommon")
    )
    others = compile_program(tmp_path / "others.o", *[other] * 200, flags=("-r",))
    app = compile_program(tmp_path / "app", tmp_path / "main.c", *[others] * 150)
    recording = names.recording_of(app, [stepper.symbol_address(app, "main")])
    convert = (made.prefix / "bin/perfmill", "convert", recording.save(tmp_path / "perf.data"))
    outcomes = set()
    for size in range(8 << 20, 200 << 20, 3 << 20):
        limit = (tool("prlimit"), f"--as={size}")
        if run(*limit, convert[0], "--version", status=None).returncode:
            continue  # too little to load it
        result = run(*limit, *convert, "-j1", "--to", "folded", "-o", "-", status=None)
        is_clear = "perfmill convert: error" in result.stderr and "memory" in result.stderr
        outcomes.add((result.returncode, result.stdout, "" if is_clear else result.stderr))
    assert outcomes == {(0, "app;main 1\n", ""), (1, "", "")}
