"""scripts/check-layers, on made-up trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check-layers"
TABLE = "# a comment\nbase:\ncli: job\njob: base\n    base/text\nbase/text: base\n"
TREE = {
    "scripts/layers.txt": TABLE,
    "src/base/error.h": "",
    "src/base/error.c": '#include "base/error.h"\n#include <stdio.h>\n',
    "src/base/text/scan.h": '#include "base/error.h"\n',
    "src/job/job.h": '#include "base/error.h"\n#include "base/text/scan.h"\nstruct pm_job;\n',
    "cli/main.c": '#include "job/job.h"\n#include "perfmill/perfmill.h"\nstruct pm_job *job;\n',
}


def check(root, changes, *flags):
    for name, text in (TREE | changes).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, SCRIPT, *flags, root]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_tree_that_follows_its_table_passes(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, result.stderr) == (0, "")


FAULTS = {
    "unlisted include": (
        {"cli/help.c": '\n#include "base/error.h"\n'},
        ["cli/help.c:2 includes base/error.h", "add base to the row of cli"],
    ),
    "unused need": ({"cli/main.c": ""}, ["cli does not use job. Take it out"]),
    "unknown folder": (
        {"cli/commands/run.c": '#include "job/job.h"\n'},
        ["Add the row 'cli/commands: job'"],
    ),
    "folder that is gone": ({"scripts/layers.txt": TABLE + "old: base\n"}, ["lists old,"]),
    "circle of folders": (
        {
            "src/base/notes.c": '#include "base/text/scan.h"\n',
            "scripts/layers.txt": TABLE.replace("\nbase:", "\nbase: base/text"),
        },
        [
            "folders form a circle",
            "src/base/notes.c:1 includes base/text/scan.h",
            "src/base/text/scan.h:1 includes base/error.h",
        ],
    ),
    "circle of modules": (
        {
            "src/base/error.c": '#include "notes.h"\n',
            "src/base/notes.h": '#include "base/map.h"\n',
            "src/base/map.h": "",
            "src/base/map.c": '#include "base/error.h"\n',
        },
        [
            "modules form a circle",
            "src/base/error.c:1 includes base/notes.h",
            "src/base/notes.h:1 includes base/map.h",
            "src/base/map.c:1 includes base/error.h",
        ],
    ),
    "job below its layer": (
        {"src/base/notes.c": "int pm_jobs;\nstruct pm_job *job;\n"},
        ["src/base/notes.c:2 names pm_job"],
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_reported_once_with_its_place(tmp_path, fault):
    changes, phrases = FAULTS[fault]
    result = check(tmp_path, changes)
    assert result.returncode == 1
    assert len([line for line in result.stderr.splitlines() if not line.startswith(" ")]) == 1
    for phrase in phrases:
        assert phrase in result.stderr


def test_the_printed_table_fits_the_tree(tmp_path):
    names = [f"a_folder_with_a_long_name_{i}" for i in range(9)]
    tree = {f"src/{name}/x.h": "" for name in names}
    tree["cli/all.c"] = "".join(f'#include "{name}/x.h"\n' for name in names)
    table = check(tmp_path, tree, "--print").stdout
    assert "\njob: base base/text\n" in table
    assert max(map(len, table.splitlines())) <= 100
    assert check(tmp_path, tree).returncode == 1
    assert check(tmp_path, tree | {"scripts/layers.txt": table}).returncode == 0
