"""What workers run. Tasks hand each other names only, and any of them may safely run twice."""

import contextlib
import json
import os
import posixpath
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from distributed import get_worker

from perfmill_fleet import published
from perfmill_fleet.storage import FleetError, Input, Place, fingerprint


class Refusal(FleetError):
    """perfmill ran, and found no usable result."""

    def __init__(self, message: str, code: str = "", input: str | None = None) -> None:
        super().__init__(message)
        self.code, self.input = code, input


@dataclass(frozen=True)
class Settings:
    perfmill: str
    search_flags: tuple[str, ...]
    merge_flags: tuple[str, ...]
    compiler: str
    work: Place
    output: Place

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [self.perfmill, *map(str, arguments)]
        try:
            result = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env={**os.environ, "PERFMILL_ERROR_FORMAT": "json"},
            )
        except OSError as error:
            raise FleetError(f"a worker cannot run perfmill ({error}); use --perfmill") from error
        if result.returncode == 0:
            return result
        reason = result.stderr.strip()
        with contextlib.suppress(json.JSONDecodeError):  # as after a crash
            fields = json.loads(reason.rpartition("\n")[2])
            reason = fields["message"]
            if result.returncode == 1:
                raise Refusal(reason, fields["code"], fields["input"])
        raise FleetError(f"perfmill ended with status {result.returncode}: {reason}")

    def produce(self, command: str, *arguments: object) -> list[str]:
        """Runs a command that makes a profile, on one thread, and returns its warnings."""
        said = self.run(command, "--jobs", 1, *self.search_flags, *arguments).stderr
        parts = (line.partition(": warning: ") for line in said.splitlines())
        return [text for _, is_warning, text in parts if is_warning]


@dataclass
class Part:
    """The sum of some inputs. Its name, in the work folder, follows from which they are."""

    name: str | None  # None when every input was skipped
    is_reused: bool = False
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by input
    warnings: list[str] = field(default_factory=list)


@dataclass
class Binary:
    build_id: str
    path: str
    samples: int
    is_kernel: bool
    found_at: str
    files: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """Inside the worker's own folder, which Dask clears up after a worker that was killed."""
    return tempfile.TemporaryDirectory(dir=get_worker().local_directory)


def read_version(settings: Settings) -> str:
    return settings.run("--version").stdout


def merge_skipping(settings: Settings, inputs: list[Input]) -> tuple[Part, bytes]:
    """Merges, and starts again without each input that perfmill refuses."""
    part = Part(None)
    with scratch_folder() as scratch:
        paths: dict[str, Input] = {}
        for one in inputs:
            try:
                paths[str(one.place.fetch(Path(scratch)))] = one
            except (FileNotFoundError, PermissionError) as error:
                part.skipped[str(one.place)] = f"cannot be read: {error}"
        output = Path(scratch, "sum.pmd")
        while paths:
            try:
                part.warnings = settings.produce(
                    "merge", *settings.merge_flags, *paths, "-o", output
                )
                return part, output.read_bytes()
            except Refusal as refusal:
                # Where no input has a sample, the error names none of them.
                all_are_empty = refusal.code == "empty" and refusal.input is None
                refused = [path for path in paths if all_are_empty or path == refusal.input]
                if not refused or refusal.code == "nomem":
                    raise
                for path in refused:
                    why = str(refusal).removeprefix(path).lstrip(": ")
                    part.skipped[str(paths.pop(path).place)] = why
    return part, b""


def merge_inputs(settings: Settings, key: str, inputs: list[Input]) -> Part:
    """An earlier result is reused once the inputs that it skipped have been tried again."""
    receipt = settings.work / f"{key}.json"
    if receipt.exists():
        part = Part(**json.loads(receipt.read()), is_reused=True)
        suspects = [one for one in inputs if str(one.place) in part.skipped]
        if not part.name or (settings.work / part.name).exists():
            retried, digest = merge_skipping(settings, suspects)
            if not digest:
                part.skipped = retried.skipped
                return part
    part, digest = merge_skipping(settings, inputs)
    if digest:
        part.name = f"{fingerprint([key, sorted(part.skipped)])}.pmd"
        (settings.work / part.name).write(digest)
    facts = {"name": part.name, "skipped": part.skipped, "warnings": part.warnings}
    receipt.write(json.dumps(facts).encode())
    return part


def merge_parts(settings: Settings, *parts: Part) -> Part:
    names = [part.name for part in parts if part.name]
    if len(names) < 2:
        return Part(names[0] if names else None, is_reused=True)
    name = f"{fingerprint(names)}.pmd"
    if (settings.work / name).exists():
        return Part(name, is_reused=True)
    with scratch_folder() as scratch:
        output = Path(scratch, "sum.pmd")
        paths = [(settings.work / one).fetch(Path(scratch)) for one in names]
        try:
            settings.produce("merge", *paths, "-o", output)
        except Refusal as refusal:
            raise FleetError(f"{refusal} (delete {settings.work} to start afresh)") from refusal
        (settings.work / name).write(output.read_bytes())
    return Part(name)


def publish(settings: Settings, digest: Path, name: str, *flags: object) -> list[str]:
    with scratch_folder() as scratch:
        output = Path(scratch, posixpath.basename(name))
        warnings = settings.produce("convert", digest, *flags, "-o", output)
        published.write(settings.output, name, output.read_bytes())
    return warnings


def publish_total(settings: Settings, total: Place, name: str) -> list[str]:
    with scratch_folder() as scratch:
        return publish(settings, total.fetch(Path(scratch)), name)


def list_binaries(settings: Settings, total: Place) -> list[Binary]:
    """One for each build id, however many paths it was seen under."""
    with scratch_folder() as scratch:
        dump = settings.run("dump", "--json", *settings.search_flags, total.fetch(Path(scratch)))
    binaries: dict[str, Binary] = {}
    for module in json.loads(dump.stdout)["modules"]:
        first = Binary(module["build_id"], module["path"], 0, module["is_kernel"], "")
        binary = binaries.setdefault(module["build_id"], first)
        binary.samples += module["samples"]
        binary.found_at = binary.found_at or module["binary"]
    return list(binaries.values())


def publish_binary(settings: Settings, total: Place, binary: Binary) -> Binary:
    """Writes the pprof file and the compiler profile of one build id."""
    folder = f"by-build-id/{binary.build_id}"
    binary.files, binary.problems = [f"{folder}/profile.pb.gz"], []
    with scratch_folder() as scratch:
        own = Path(scratch, "own.pmd")
        whole = total.fetch(Path(scratch))
        settings.produce("merge", whole, "--only-build-id", binary.build_id, "-o", own)
        publish(settings, own, binary.files[0])
        # Few rebuild their kernel, so its image is not missed.
        is_system = binary.is_kernel or binary.path.startswith("[")
        if settings.compiler == "none" or (is_system and not binary.found_at):
            return binary
        if not binary.found_at:
            binary.problems.append("no compiler profile: the binary was not found; use --debug-dir")
            return binary
        # With no --to, this ending makes perfmill follow the compiler that built the binary.
        choice = () if settings.compiler == "auto" else ("--to", settings.compiler)
        name = f"{folder}/profile.afdo"
        try:
            binary.problems += publish(settings, own, name, "--binary", binary.found_at, *choice)
            binary.files.append(name)
        except Refusal as refusal:
            binary.problems.append(f"no compiler profile: {refusal}")
    return binary
