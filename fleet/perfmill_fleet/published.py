"""The profiles in the output folder, and which of them the driver wrote.

Each gets a receipt with its checksum. A profile that a later run does not write is stale, and is
deleted only if its receipt shows it to be the driver's own, unchanged.
"""

import contextlib
import hashlib
import posixpath
import re

from perfmill_fleet.storage import Place

RECEIPTS = ".written"
PROFILE = re.compile(r"by-build-id/[0-9a-f]+/profile\.(pb\.gz|afdo)")


def checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def write(output: Place, name: str, content: bytes) -> None:
    """The receipt comes first, so that a run that is killed leaves no profile without one."""
    if PROFILE.fullmatch(name):
        (output / RECEIPTS / name).write(checksum(content))
    (output / name).write(content)


def profiles_in(folder: Place) -> set[str]:
    top = folder / "by-build-id"
    folder.filesystem.invalidate_cache()
    names = (
        posixpath.relpath(f"/{path.lstrip('/')}", f"/{folder.path.lstrip('/')}")
        for path in folder.filesystem.find(top.path)
    )
    return set(filter(PROFILE.fullmatch, names))


def delete(file: Place) -> None:
    """Its folder goes too, if that holds nothing else."""
    file.filesystem.rm_file(file.path)
    folder = posixpath.dirname(file.path)
    with contextlib.suppress(FileNotFoundError):  # a bucket has no empty folders
        file.filesystem.invalidate_cache(folder)
        if not file.filesystem.ls(folder):
            file.filesystem.rmdir(folder)


def delete_stale(output: Place, fresh: set[str]) -> list[str]:
    """Returns the stale profiles that stay, because someone else wrote or changed them."""
    stale = profiles_in(output) - fresh
    for name in profiles_in(output / RECEIPTS) - fresh:
        receipt = output / RECEIPTS / name
        if name in stale and receipt.read() == checksum((output / name).read()):
            delete(output / name)
            stale.remove(name)
        delete(receipt)
    return sorted(stale)
