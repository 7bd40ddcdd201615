"""`diff` by amounts, its test of noise, and `--fail-above`."""

import json
import random

import pytest
from support.tools import perfmill

BASE = {"parse": 2000, "render": 1000, "rare": 10}


def profile(path, counts):
    path.write_text("".join(f"app;main;{name} {count}\n" for name, count in counts.items()))
    return path


@pytest.fixture
def compare(tmp_path):
    def run_diff(changes, *flags, before=BASE, status=0):
        sides = profile(tmp_path / "old", before), profile(tmp_path / "new", before | changes)
        output = tmp_path / "change.json"
        said = perfmill("diff", *sides, *flags, "-o", output, status=status).stderr
        return json.loads(output.read_text()) | {"said": said}

    return run_diff


def own_changes(result):
    return {one["name"]: one["self"] for one in result["functions"] if one["self"]["change"]}


def test_only_what_changed_is_listed(compare):
    result = compare({"parse": 500})
    assert result["functions"][0]["name"] == "parse"
    assert {name: one["change"] for name, one in own_changes(result).items()} == {"parse": -1500}


def test_everything_twice_as_slow_shows(compare):
    result = compare({name: 2 * count for name, count in BASE.items()})
    assert result["growth_percent"] == 100
    beyond = {name: one["exceeds_noise"] for name, one in own_changes(result).items()}
    assert beyond == {"parse": True, "render": True, "rare": False}


def test_the_gate_fails_on_the_total(compare):
    slower = {"parse": 2400, "render": 1200}
    assert compare(slower, "--fail-above", 10, status=1)["gate"]["total_fails"]
    assert compare(slower, "--fail-above", 25)["gate"]["passes"]


def test_a_function_cannot_hide_behind_another_that_got_faster(compare):
    traded = {"parse": 1500, "render": 1500}
    result = compare(traded, "--fail-above", 10, status=1)
    assert result["gate"]["failed_functions"] == ["render"] and "render" in result["said"]
    assert compare(traded, "--fail-above", 10, "--symbol", "parse")["gate"]["passes"]


def test_a_clone_is_the_function_that_it_was_made_from(tmp_path):
    old = {"hash.constprop.0.isra.0": 400, "hash.cold": 100, "f(int) [clone .part.0]": 9}
    others = {"store.part.Read": 3000, "store.coldStart": 1}
    sides = (
        profile(tmp_path / "old", old | others),
        profile(tmp_path / "new", {"hash": 800, "f(int)": 9} | others),
    )
    result = json.loads(perfmill("diff", *sides, "--json", "--fail-above", 20, status=1).stdout)
    assert list(own_changes(result)) == result["gate"]["failed_functions"] == ["hash"]
    for name in others:
        perfmill("diff", *sides, "--fail-above", 20, "--symbol", name)


def test_a_name_that_is_in_neither_profile_cannot_pass(tmp_path):
    same = profile(tmp_path / "same", BASE)
    said = perfmill("diff", same, same, "--fail-above", 10, "--symbol", "prase", status=1).stderr
    assert "prase" in said


def test_chance_among_many_functions_does_not_fail_the_gate(compare):
    chance = random.Random(1)
    names, weights = [f"f{n}" for n in range(300)], [1 / (n + 1) for n in range(300)]

    def draw():
        drawn = chance.choices(names, weights, k=3000)
        return {name: 1 + drawn.count(name) for name in names}

    for _ in range(10):
        assert compare(draw(), "--fail-above", 10, before=draw())["gate"]["passes"]
