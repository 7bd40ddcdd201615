"""Go's compiler decides from our profile as it does from its own."""

import re
import shutil

import pytest
from support import pprof
from support.tools import PROGRAMS, perf_record, perfmill, run

DECISION = re.compile(r"^\S*main\.go:(\d+):\d+: ((?:inlining call to|PGO devirtualizing) .*)", re.M)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    shutil.copy(PROGRAMS / "pgo_decisions.go", folder / "main.go")
    pprof.go("build", "-o", "app", "main.go", cwd=folder)
    packages = ("list", "-export", "-f", "packagefile {{.ImportPath}}={{.Export}}")
    (folder / "importcfg").write_text(pprof.go(*packages, "os", "runtime/pprof", "syscall").stdout)
    return folder


def decisions(folder, *flags):
    """{(line, decision)} within the two functions that make the hot calls."""
    source = (folder / "main.go").read_text()
    first, last = (
        source[: source.index(f"func {name}(")].count("\n") for name in ("direct", "main")
    )
    compile = ("tool", "compile", "-p", "main", "-m", "-importcfg", "importcfg", *flags, "main.go")
    found = DECISION.findall(pprof.go(*compile, cwd=folder).stdout)
    return {(int(line), text) for line, text in found if first < int(line) <= last}


def test_the_documented_recipe_gives_gos_own_decisions(folder):
    run(folder / "app", "own.pprof", cwd=folder)
    perfmill("record", "-g", "--", "./app", cwd=folder)
    perfmill("convert", "-o", "default.pgo", cwd=folder)
    own = decisions(folder, "-pgoprofile", "own.pprof")
    assert decisions(folder, "-pgoprofile", "default.pgo") == own
    gained = [text for _, text in own - decisions(folder)]
    assert sum("devirtualizing" in text for text in gained) == 5
    assert gained.count("inlining call to twice") == 2
    assert "inlining call to value.mix" in gained
    assert "inlining call to cold" not in gained


def test_a_profile_without_calls_is_an_error(folder, tmp_path):
    path = perf_record(tmp_path / "perf.data", "timeout", "0.3", folder / "app", status=None)
    said = perfmill("convert", path, "-o", tmp_path / "default.pgo", status=1).stderr
    assert "no call to optimize" in said and "record -g" in said
    assert not (tmp_path / "default.pgo").exists()
