"""Files in a folder that every worker can see, or behind any URL that fsspec knows."""

import hashlib
import posixpath
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem


class FleetError(Exception):
    """The run cannot go on. The message gives the cause and, where there is one, the remedy."""


def fingerprint(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Place:
    filesystem: Any
    path: str

    @classmethod
    def parse(cls, url: str) -> "Place":
        try:
            filesystem, path = fsspec.core.url_to_fs(url)
        except (ImportError, OSError, ValueError) as error:
            raise FleetError(f"{url}: {error}") from error
        return cls(filesystem, path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    def __str__(self) -> str:
        return self.path if self.is_local else str(self.filesystem.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Place":
        return Place(self.filesystem, posixpath.join(self.path, name))

    def exists(self) -> bool:
        self.filesystem.invalidate_cache(posixpath.dirname(self.path))
        return bool(self.filesystem.exists(self.path))

    def read(self) -> bytes:
        return bytes(self.filesystem.cat_file(self.path))

    def write(self, content: bytes) -> None:
        """The file appears whole or not at all, even if this process is killed."""
        folder = posixpath.dirname(self.path)
        self.filesystem.makedirs(folder, exist_ok=True)
        staged = posixpath.join(folder, f".{uuid.uuid4().hex}")
        self.filesystem.pipe_file(staged, content)
        self.filesystem.mv(staged, self.path)

    def fetch(self, scratch: Path) -> Path:
        """A local path for it, in ASCII, so that perfmill's errors can name it exactly in JSON."""
        if self.is_local and self.path.isascii() and self.path.isprintable():
            return Path(self.path)
        local = scratch / uuid.uuid4().hex
        if self.is_local:
            local.symlink_to(self.path)
        elif self.filesystem.isdir(self.path):
            local.mkdir()
            for path in self.filesystem.find(self.path, maxdepth=1):
                self.filesystem.get_file(path, str(local / posixpath.basename(path)))
        else:
            self.filesystem.get_file(self.path, str(local))
        return local


@dataclass(frozen=True)
class Input:
    place: Place
    size: int
    modified: str
    key: str  # changes when the file does


def describe(place: Place, files: list[dict[str, Any]]) -> Input:
    """File systems differ in what they call a file's time and its checksum."""
    times = ("mtime", "LastModified", "last_modified", "updated", "date_time")
    modified = max(next((str(file[name]) for name in times if name in file), "") for file in files)
    marks = [[file.get(name) for name in ("size", "ETag", "etag", "CRC")] for file in files]
    size = sum(file["size"] or 0 for file in files)
    return Input(place, size, modified, fingerprint([str(place), modified, marks]))


def inputs_below(root: Place, skipped_folders: list[Place]) -> Iterator[Input]:
    """Hidden files are left out, and a folder that `perf record --threads` wrote is one input."""
    found: dict[str, dict[str, Any]] = root.filesystem.find(root.path, detail=True)
    skipped = tuple(f"{one.path}/" for one in skipped_folders if one.filesystem == root.filesystem)
    groups: dict[str, list[dict[str, Any]]] = {}
    for path, file in sorted(found.items()):
        if "/." in "/" + path[len(root.path) :] or (path != root.path and path.startswith(skipped)):
            continue
        folder = posixpath.dirname(path)
        is_one_recording = f"{folder}/data" in found and f"{folder}/data.0" in found
        groups.setdefault(folder if is_one_recording else path, []).append(file)
    for path, files in groups.items():
        yield describe(Place(root.filesystem, path), files)


def list_inputs(urls: list[str], skipped_folders: list[Place]) -> list[Input]:
    """Oldest first, so that new files disturb as few of an earlier run's batches as they can."""
    inputs: dict[str, Input] = {}
    for url in urls:
        found = list(inputs_below(Place.parse(url), skipped_folders))
        if not found:
            raise FleetError(f"{url}: there are no input files there")
        inputs.update((one.key, one) for one in found)
    return sorted(inputs.values(), key=lambda one: (one.modified, one.key))
