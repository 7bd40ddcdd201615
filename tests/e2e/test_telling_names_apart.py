"""Code of one name is kept apart, and names are looked for where the program had them."""

import os

import pytest
from support import names, synth
from support.layout import traced_builds
from support.tools import perfmill

PID = 0x3FFFFF + 7  # above any that Linux gives out


@pytest.mark.parametrize("flags", [(), ("-gdwarf-4",), ("-gsplit-dwarf",), ("-flto",)])
def test_inlined_lambdas_of_gcc_have_names_of_their_own(tmp_path, flags):
    binary = names.build_app(tmp_path / "app", *flags, compiler="g++", sources=["lambdas.cpp"])
    spans = [span for name, span in names.functions(binary).items() if "Task2go" in name]
    addresses = [at for start, size in spans for at in range(start, start + size)]
    stacks, _ = names.leaves(names.recording_of(binary, addresses), tmp_path)
    assert {stack.split(";")[1] for stack in stacks if ";" in stack} == {
        "space::Task::go::{lambda:19}::operator()",
        "space::Task::go::{lambda:20}::operator()",
        "(anonymous namespace)::Grid::at",
    }


def test_an_absolute_link_below_symfs_stays_below_it(tmp_path):
    root = tmp_path / "root"
    binary = names.build_app(root / "opt" / "app-1")
    recording = names.recording_of(binary, [names.innermost_address(binary)], path="/opt/app")
    names.split_off_debug_file(binary, root / "store" / "app.debug")
    (root / "opt" / "app").symlink_to("/opt/app-1")
    names.id_path(root / "usr/lib/debug", binary, ".debug").symlink_to("/store/app.debug")
    stacks, warnings = names.leaves(recording, tmp_path, "--symfs", root)
    assert (stacks, warnings) == ({"outer;middle;inner": 1}, "")


def test_a_link_from_symfs_to_a_file_of_this_machine_is_followed(tmp_path):
    binary = names.build_app(tmp_path / "built" / "app")
    recording = names.recording_of(binary, [names.innermost_address(binary)], path="/opt/app")
    (tmp_path / "root" / "opt").mkdir(parents=True)
    (tmp_path / "root" / "opt" / "app").symlink_to(binary)
    stacks, _ = names.leaves(recording, tmp_path, "--symfs", tmp_path / "root")
    assert stacks == {"outer;middle;inner": 1}


def test_an_empty_perf_map_is_as_good_as_none(tmp_path):
    recording = synth.Recording()
    recording.comm("jit", pid=PID)
    recording.mmap(0x10000, 0x1000, "//anon", pid=PID)
    recording.sample(0x10010, pid=PID)
    perf_map = tmp_path / f"perf-{PID}.map"
    perf_map.write_text("")
    assert "JIT code has no names" in names.leaves(recording, tmp_path, "--jit-dir", tmp_path)[1]
    perf_map.write_text("10000 100 compiled\n")
    assert names.leaves(recording, tmp_path, "--jit-dir", tmp_path) == ({"compiled": 1}, "")


def test_a_program_without_a_build_id_is_told_how_to_get_one(tmp_path):
    binary = names.build_app(tmp_path / "app", "-Wl,--build-id=none")
    recording = names.recording_of(binary, [names.innermost_address(binary)], identify=False)
    recording.features[3] = recording.string(os.uname().nodename)
    stacks, warnings = names.leaves(recording, tmp_path)
    assert stacks == {"outer;middle;inner": 1} and "link with -Wl,--build-id" in warnings


def test_the_linker_is_given_each_name_once(tmp_path_factory, tmp_path):
    steps, recording = traced_builds(tmp_path_factory)("clang-19", "-fbasic-block-address-map")
    perfmill(
        "convert", recording, "--binary", steps.binary, "--to", "propeller", "-o", f"{tmp_path}/"
    )
    order = (tmp_path / "ld_profile.txt").read_text().split()
    assert "namesake" in order and len(order) == len(set(order))
