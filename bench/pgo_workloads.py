"""The programs that the PGO benchmarks optimize, from the distribution's source packages."""

import getpass
import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
import pgo_inputs

PROGRAMS = harness.ROOT / "bench/pgo_programs"
LUA_PROGRAM = PROGRAMS / "mix.lua"
CRATES = Path("/usr/share/cargo/registry")
# The client is left an orphan, so that its CPU time does not count as the server's.
WITH_CLIENT = '("$0" -IS "$1" socket "$3" "$4" &); exec "$2" -s socket'


@dataclass(frozen=True)
class Workload:
    name: str
    sources: list[str]
    flags: list[str]
    # Arguments of the program. A profile is never judged on the input that made it.
    training: list[str]
    timing: list[str]
    language: str = "c"
    # Words that come before the program in each run.
    launcher: Sequence[str] = ()


def folder(name: str = "") -> Path:
    return harness.work_folder(f"pgo/{name}")


def source_repository() -> str:
    """A deb-src line for the first of this machine's repositories that holds the distribution."""
    wanted = ["--format", "$(REPO_URI) $(RELEASE)", "Identifier: Packages", "Component: main"]
    targets = harness.run([harness.tool("apt-get"), "indextargets", *wanted]).splitlines()
    release = re.search(r"^VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text(), re.M)
    for target in targets:
        if release and target.split()[1] == release[1]:
            return f"deb-src {target} main\n"
    sys.exit("apt knows no repository of this distribution: run apt-get update")


def unpack(package: str) -> Path:
    """Downloads a source package once, through a private list that leaves the system's alone."""
    tree = folder("sources") / package
    if tree.exists():
        return tree
    apt, downloads = folder("apt"), folder(f"downloads/{package}")
    (apt / "lists/partial").mkdir(parents=True, exist_ok=True)
    (apt / "sources.list").write_text(source_repository())
    settings = {
        "Dir::Etc::SourceList": apt / "sources.list",
        "Dir::Etc::SourceParts": os.devnull,
        "Dir::State::Lists": apt / "lists",
        "Dir::Cache": apt,
    }
    apt_get = ["apt-get", *(f"-o{key}={value}" for key, value in settings.items())]
    harness.run([*apt_get, "update"])
    harness.run(["env", "-C", downloads, *apt_get, "source", package])
    next(path for path in downloads.iterdir() if path.is_dir()).rename(tree)
    shutil.rmtree(downloads)
    return tree


def generate(tree: Path, target: str, *configure_flags: str) -> Path:
    if not (tree / target).exists():
        harness.run(["env", "-C", tree, "sh", "configure", *configure_flags])
        harness.run(["make", "-C", tree, target])
    return tree / target


def lua_sources() -> list[str]:
    files = sorted((unpack("lua5.4") / "src").glob("*.c"))
    return [str(path) for path in files if path.name != "luac.c"]


def sqlite() -> Workload:
    tree = unpack("sqlite3")
    return Workload(
        "sqlite",
        [str(generate(tree, "sqlite3.c")), str(tree / "test/speedtest1.c")],
        [f"-I{tree}", "-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "-lm"],
        training=["--memdb", "--size", "20"],
        timing=["--memdb", "--size", "10"],
    )


def lua() -> Workload:
    sources = lua_sources()
    # Debian's patches include this header, which its packaging generates.
    (Path(sources[0]).parent / "lua5.4-deb-multiarch.h").write_text(
        '#define DEB_HOST_MULTIARCH ""\n'
    )
    return Workload(
        "lua",
        sources,
        ["-flto", "-DLUA_USE_POSIX", "-lm"],
        training=[str(LUA_PROGRAM), "1", "3"],
        timing=[str(LUA_PROGRAM), "2", "2"],
    )


def tcc() -> Workload:
    """It trains on compiling Lua, itself and SQLite's shell, and is timed on SQLite."""
    tree, database = unpack("tcc"), unpack("sqlite3")
    generate(tree, "config.h")
    multiarch = harness.run(["gcc", "-print-multiarch"]).strip()
    compile_only = ["-w", f"-B{tree}", f"-I{tree}/include", f"-I/usr/include/{multiarch}", "-c"]
    others = [*lua().sources, str(tree / "tcc.c"), str(generate(database, "shell.c"))]
    return Workload(
        "tcc",
        [str(tree / "tcc.c")],
        ["-lm", "-ldl", "-lpthread"],
        training=[*compile_only, f"-I{tree}", f"-I{database}", *others * 4],
        timing=[*compile_only, *[str(generate(database, "sqlite3.c"))] * 3],
    )


def made_input(make: Callable[[int], bytes], seed: int) -> str:
    path = folder("inputs") / f"{make.__name__}-{seed}"
    if not path.exists():
        path.write_bytes(make(seed))
    return str(path)


def mujs() -> Workload:
    tree, script = unpack("mujs"), str(PROGRAMS / "mix.js")
    return Workload(
        "mujs",
        [str(tree / "one.c"), str(tree / "main.c")],
        ["-lm"],
        training=[script, "1", "20"],
        timing=[script, "2", "12"],
    )


def pugixml() -> Workload:
    sources = unpack("pugixml") / "src"
    return Workload(
        "pugixml",
        [str(sources / "pugixml.cpp"), str(PROGRAMS / "catalog.cc")],
        [f"-I{sources}", "-DNDEBUG"],
        training=[made_input(pgo_inputs.xml_catalog, 1), "300"],
        timing=[made_input(pgo_inputs.xml_catalog, 2), "100"],
        language="c++",
    )


def stb() -> Workload:
    return Workload(
        "stb",
        [str(PROGRAMS / "images.c")],
        [f"-I{unpack('libstb')}", "-DNDEBUG", "-lm"],
        training=["85", *[made_input(pgo_inputs.picture, 1)] * 12],
        timing=["75", *[made_input(pgo_inputs.picture, 2)] * 4],
    )


def memcached() -> Workload:
    tree = unpack("memcached")
    generate(tree, "config.h", "--disable-extstore", "--disable-docs")
    names = """memcached hash jenkins_hash murmur3_hash slabs items assoc thread daemon stats_prefix
        util cache bipbuffer base64 logger crawler itoa_ljust slab_automove authfile restart
        proto_text proto_bin"""
    # The thread that maintains the LRU lists would work for as long as the client takes.
    settings = "--threads 1 --enable-shutdown --max-reqs-per-event 1000 -o no_lru_maintainer"
    script = f"{WITH_CLIENT} -u {getpass.getuser()} {settings}"
    return Workload(
        "memcached",
        [str(tree / f"{name}.c") for name in names.split()],
        [f"-I{tree}", "-DHAVE_CONFIG_H", "-DNDEBUG", "-pthread", "-levent"],
        training=[made_input(pgo_inputs.cache_requests, 1), "100"],
        timing=[made_input(pgo_inputs.cache_requests, 2), "20"],
        launcher=["sh", "-c", script, sys.executable, str(PROGRAMS / "client.py")],
    )


def json() -> Workload:
    """Its sources are the crate and the program."""
    crate = max(CRATES.glob("json-0.*"), default=None)
    if not crate:
        sys.exit("librust-json-dev is not installed: run scripts/install-packages bench")
    return Workload(
        "json",
        [str(crate / "src/lib.rs"), str(PROGRAMS / "catalog.rs")],
        ["--edition=2018"],
        training=[made_input(pgo_inputs.json_catalog, 1), "300"],
        timing=[made_input(pgo_inputs.json_catalog, 2), "100"],
        language="rust",
    )


# The benchmarks of accuracy and of layout use only these.
WORKLOADS: dict[str, Callable[[], Workload]] = {"sqlite": sqlite, "lua": lua, "tcc": tcc}
ALL_WORKLOADS = WORKLOADS | {make.__name__: make for make in (mujs, pugixml, stb, memcached, json)}
