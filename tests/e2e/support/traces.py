"""Branch recordings without branch hardware, made by single-stepping (25 us an instruction)."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from support import synth
from support.tools import driver, missing, run, tool

ANY_USER_BRANCH = 1 | 1 << 3


def build_id(binary):
    found = re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", binary).stdout)
    return bytes.fromhex(found[1]) if found else None


def symbols(binary):
    """{name: (address, size)}"""
    rows = (line.split() for line in run(tool("nm"), "-S", binary).stdout.splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


def branch_event(name="br_inst_retired.near_taken:u", more=0, **fields):
    fields = {"branch_sample_type": ANY_USER_BRANCH, "type": 4} | fields
    return synth.Event(name, synth.BASIC | synth.BRANCH_STACK | more, **fields)


@dataclass
class Trace:
    binary: Path
    mappings: list  # (start, size, path, offset) of code
    branches: list  # (from, to, size, change of the stack pointer), oldest first

    def stacks(self, depth=32):
        """(branch stack, call chain at its end), which together hold each range exactly once."""
        returns, pairs = [], []
        for index, (source, target, size, change) in enumerate(self.branches):
            pairs.append((source, target))
            if change == -8:
                returns.append(source + size)
            elif change == 8 and returns:
                returns.pop()
            # Neighbouring stacks share a branch. Where that is a return, no call counts twice.
            is_full = len(pairs) >= (depth if change == 8 else 4 * depth)
            if is_full or index == len(self.branches) - 1:
                yield pairs[::-1], [target, *reversed(returns)]
                pairs = pairs[-1:]

    def synthesize(self, depth=32, call_chains=False, build_ids=True, **options):
        event = branch_event(more=synth.CALLCHAIN if call_chains else 0)
        recording = synth.Recording(event, **options)
        recording.comm(self.binary.name[:15], exec=True)
        for start, size, path, offset in self.mappings:
            recording.mmap(start, size, path, offset)
            if build_ids and (identifier := build_id(path)):
                recording.build_id(path, identifier)
        for stack, chain in self.stacks(depth):
            recording.sample(chain[0], [synth.CONTEXT_USER, *chain], branches=stack)
        return recording

    def recording(self, path, **options):
        """Writes a perf.data file. OPTIONS: depth, call_chains, build_ids, order."""
        return self.synthesize(**options).save(path)


def trace(binary, *arguments):
    if platform.machine() != "x86_64":
        missing("single-stepping needs x86-64")
    log = Path(f"{binary}.steps")
    driver("single_step", log, binary, *arguments)
    result = Trace(Path(binary), [], [])
    for kind, *fields in (line.split(maxsplit=6) for line in log.read_text().splitlines()):
        if kind == "branch":
            result.branches.append(tuple(map(int, fields)))
        elif "x" in fields[1] and fields[-1].startswith("/"):
            start, end = (int(word, 16) for word in fields[0].split("-"))
            result.mappings.append((start, end - start, fields[-1], int(fields[2], 16)))
    return result
