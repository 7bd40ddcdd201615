"""The programs that the PGO benchmarks optimize, from the distribution's source packages."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness

LUA_PROGRAM = harness.ROOT / "bench" / "pgo_workload.lua"


@dataclass(frozen=True)
class Workload:
    name: str
    sources: list[str]
    flags: list[str]
    # Arguments of the program. A profile is never judged on the input that made it.
    training: list[str]
    timing: list[str]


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
        timing=["--memdb", "--size", "35"],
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
        timing=[str(LUA_PROGRAM), "2", "5"],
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
        timing=[*compile_only, *[str(generate(database, "sqlite3.c"))] * 8],
    )


WORKLOADS: dict[str, Callable[[], Workload]] = {"sqlite": sqlite, "lua": lua, "tcc": tcc}
