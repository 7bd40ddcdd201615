"""Programs that get rebuilt after they were recorded, and what their samples are then called."""

import shutil
from collections import Counter

from support.names import build_app
from support.tools import folded, perfmill

ROUNDS = 30_000_000
NO_ID = "-Wl,--build-id=none"
# The same code under another name, which only an id or a fingerprint tells apart.
RENAMED = ("-DOUTER=wrong",)
# Other code, which does not fit the recorded addresses either.
RESHAPED = ("-DOUTER=wrong", "-O0")


def install(source, target):
    """Writes over TARGET in place, as `cp` does, so that it keeps its inode."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


def build_versions(folder):
    """{(has_id, version): program}"""
    versions = {"first": (), "renamed": RENAMED, "reshaped": RESHAPED}
    return {
        (has_id, name): build_app(folder / f"{name}{has_id}" / "app", link, *flags)
        for has_id, link in ((True, "-Wl,--build-id"), (False, NO_ID))
        for name, flags in versions.items()
    }


def record(output, *command, flags=(), **options):
    perfmill("record", "-q", "-e", "cpu-clock:u", *flags, "-o", output, "--", *command, **options)
    return output


def hottest(recording, *flags, **options):
    """The function, or else the file, in which most samples lie."""
    leaves = Counter()
    for stack, count in folded(recording, "--no-inline", *flags, **options)[0].items():
        leaves[stack[-1].split("+")[0].strip("[]")] += count
    return leaves.most_common(1)[0][0]
