"""Plans the tree of merges, hands it to Dask and gathers what came of it."""

import posixpath
import re
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
from distributed import as_completed

from perfmill_fleet import published, storage, tasks
from perfmill_fleet.storage import FleetError, Input, fingerprint
from perfmill_fleet.tasks import Binary, Part, Settings

BATCH_BYTES = 32 << 20
RETRIES = 2
WORK_FILE = re.compile(r"[0-9a-f]{32}\.(pmd|json)|\.[0-9a-f]{32}")

Item = TypeVar("Item")


@dataclass
class Report:
    inputs: int
    skipped: dict[str, str]
    merges: int
    reused_merges: int
    warnings: dict[str, int]
    binaries: list[Binary]


def batches(
    items: list[tuple[str, Item]], fan_in: int, size: Callable[[Item], int] = lambda _: 0
) -> Iterator[tuple[str, list[Item]]]:
    """Cuts (key, item) pairs into runs of about FAN_IN, each with a key of its own.

    The keys decide where the cuts fall, so an added or missing item changes its own run and not
    all that follow it, and the next run of the driver finds most of its work done.
    """
    shortest = max(2, fan_in // 2)
    start = total = 0
    for index, (key, item) in enumerate(items):
        length, total = index + 1 - start, total + size(item)
        is_cut = length >= shortest and int(key, 16) % shortest == 0
        if is_cut or length == 2 * fan_in or total >= BATCH_BYTES or index + 1 == len(items):
            run = items[start : index + 1]
            yield fingerprint(key for key, _ in run), [item for _, item in run]
            start, total = index + 1, 0


class Driver:
    def __init__(self, client: Any, settings: Settings) -> None:
        self.client = client
        self.settings = settings
        self.receipts: set[str] = set()
        # The code travels with the tasks, so a worker needs only Dask, fsspec and perfmill.
        for module in (published, storage, tasks):
            cloudpickle.register_pickle_by_value(module)

    def submit(self, task: Callable[..., object], *arguments: object) -> Any:
        settings = self.settings

        # Dask sends code only where plain pickle cannot name it, as with a local function.
        def call(*given: object) -> object:
            return task(settings, *given)

        key = f"{task.__name__}-{uuid.uuid4().hex}"
        return self.client.submit(call, *arguments, key=key, retries=RETRIES)

    def gather(self, futures: list[Any], what: str) -> list[Any]:
        for done, future in enumerate(as_completed(futures), 1):
            if future.status == "error":
                future.result()
            if sys.stderr.isatty():
                counter = f"{what}: {done} of {len(futures)}" if done < len(futures) else ""
                print(f"\r\033[K{counter}", end="", file=sys.stderr, flush=True)
        return list(self.client.gather(futures))

    def merge(self, inputs: list[Input], fan_in: int) -> list[Part]:
        """The result of every merge in the tree; the last one is the total."""
        version = self.submit(tasks.read_version).result()
        recipe = [version, self.settings.merge_flags, self.settings.search_flags]
        keyed = [(fingerprint([*recipe, one.key]), one) for one in inputs]
        level = [
            (key, self.submit(tasks.merge_inputs, key, batch))
            for key, batch in batches(keyed, fan_in, lambda one: one.size)
        ]
        self.receipts = {f"{key}.json" for key, _ in level}
        futures = [future for _, future in level]
        while len(level) > 1:
            upper = []
            for key, below in batches(level, fan_in):
                if len(below) > 1:
                    futures.append(self.submit(tasks.merge_parts, *below))
                upper.append((key, futures[-1] if len(below) > 1 else below[0]))
            level = upper
        return self.gather(futures, "merging")

    def forget_other_work(self, parts: list[Part]) -> None:
        work = self.settings.work
        needed = self.receipts | {part.name for part in parts}
        work.filesystem.invalidate_cache(work.path)
        for path in work.filesystem.ls(work.path, detail=False):
            name = posixpath.basename(path)
            if WORK_FILE.fullmatch(name) and name not in needed:
                work.filesystem.rm_file(path)

    def run(self, inputs: list[Input], fan_in: int, fewest_samples: int) -> Report:
        parts = self.merge(inputs, fan_in)
        skipped = dict(sorted(item for part in parts for item in part.skipped.items()))
        warnings = Counter(warning for part in parts for warning in part.warnings)
        if not parts[-1].name:
            name, reason = next(iter(skipped.items()))
            raise FleetError(f"none of the {len(inputs)} inputs is usable; {name}: {reason}")
        total = self.settings.work / parts[-1].name
        (self.settings.output / "all.pmd").write(total.read())
        whole = [self.submit(tasks.publish_total, total, f"all.{end}") for end in ("pb.gz", "html")]
        each = []
        for binary in self.submit(tasks.list_binaries, total).result():
            if binary.build_id and binary.samples >= fewest_samples:
                each.append(self.submit(tasks.publish_binary, total, binary))
        results = self.gather(whole + each, "writing profiles")
        warnings.update({*results[0], *results[1]})
        self.forget_other_work(parts)
        reused = sum(part.is_reused for part in parts)
        binaries = results[len(whole) :]
        fresh = {name for binary in binaries for name in binary.files}
        warnings.update(
            f"{name} is not from this run, and stays because the driver did not write it as it is"
            for name in published.delete_stale(self.settings.output, fresh)
        )
        return Report(
            len(inputs), skipped, len(parts), reused, dict(sorted(warnings.items())), binaries
        )
