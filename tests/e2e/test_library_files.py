"""A program that links the library survives whatever happens to the binaries that it names."""

import shutil

import pytest
from support import names
from support.tools import driver, run, tool

WHOLE = "inner;middle;outer;\ninner;middle;across;\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    app = names.build_app(tmp_path_factory.mktemp("app") / "app")
    return app, [names.innermost_address(app, name) for name in ("outer", "across")]


def named(built, tmp_path, command, *objcopy):
    app, addresses = built
    shutil.copy(app, tmp_path / "app")
    run(tool("objcopy"), *objcopy, tmp_path / "app")
    recording = names.recording_of(tmp_path / "app", addresses).save(tmp_path / "perf.data")
    return driver("name_samples", recording, command, cwd=tmp_path)


@pytest.mark.parametrize("objcopy", [(), ("--compress-debug-sections",)])
@pytest.mark.parametrize("command", ["true", ": >app", "cp /bin/sh app", "rm app"])
def test_what_was_read_of_a_binary_stays(built, tmp_path, command, objcopy):
    result = named(built, tmp_path, command, *objcopy)
    assert (result.stdout, result.stderr) == (WHOLE, "")
