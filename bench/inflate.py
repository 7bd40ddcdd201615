#!/usr/bin/env python3
"""Grows a recording by playing its samples again and again, each pass later than the last.

Every count in the result is exactly the number of passes times the original's. That holds while
no process replaces a mapping after it was sampled; exits are left out, so that mappings last.
"""

import argparse
import math
import re
import struct
import sys
from pathlib import Path

EXIT, SAMPLE, FINISHED_ROUND, COMPRESSED, COMPRESSED2 = 4, 9, 68, 81, 83
IP, TID, TIME, IDENTIFIER = 1, 2, 4, 1 << 16
HEADER = struct.Struct("<16x5Q16x32s")
DATA_SIZE_AT = 48
SAMPLE_TYPE_AT = 24
RECORD_HEADER = struct.Struct("<I2xH")
SECTION = struct.Struct("<QQ")
WORD = struct.Struct("<Q")


class Recording:
    """A finished, uncompressed, little-endian perf.data file, held in memory."""

    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        if len(content) < HEADER.size or content[:16] != b"PERFILE2" + WORD.pack(HEADER.size):
            raise ValueError(f"{path} is not a little-endian perf.data file")
        attr_size, attrs_at, attrs_size, data_at, data_size, features = HEADER.unpack_from(content)
        self.head = bytearray(content[:data_at])
        self.tail = content[data_at + data_size :]
        self.data_size: int = data_size
        self.feature_count = int.from_bytes(features, "little").bit_count()
        self.first_pass = bytearray()
        self.later_pass = bytearray()
        self.time_places: list[int] = []  # in later_pass
        attrs = range(attrs_at, attrs_at + attrs_size, attr_size)
        time_at = time_place({WORD.unpack_from(content, at + SAMPLE_TYPE_AT)[0] for at in attrs})
        self.split(memoryview(content)[data_at : data_at + data_size], time_at)
        if not self.time_places:
            raise ValueError(f"{path} has no samples")

    def split(self, data: memoryview, time_at: int) -> None:
        at = 0
        while at < len(data):
            kind, size = RECORD_HEADER.unpack_from(data, at)
            if kind in (COMPRESSED, COMPRESSED2) or size < RECORD_HEADER.size:
                raise ValueError("the recording is compressed or damaged")
            if kind == SAMPLE:
                self.time_places.append(len(self.later_pass) + time_at)
            if kind in (SAMPLE, FINISHED_ROUND):
                self.later_pass += data[at : at + size]
            if kind != EXIT:
                self.first_pass += data[at : at + size]
            at += size

    def write(self, target: Path, passes: int) -> None:
        data_size = len(self.first_pass) + (passes - 1) * len(self.later_pass)
        WORD.pack_into(self.head, DATA_SIZE_AT, data_size)
        tail = bytearray(self.tail)
        for at in range(0, self.feature_count * SECTION.size, SECTION.size):
            offset, size = SECTION.unpack_from(tail, at)
            SECTION.pack_into(tail, at, offset + data_size - self.data_size, size)
        later = bytearray(self.later_pass)
        times = [WORD.unpack_from(later, at)[0] for at in self.time_places]
        span = max(times) - min(times) + 1

        unfinished = target.with_name(target.name + ".part")
        with unfinished.open("wb") as file:
            file.write(self.head + self.first_pass)
            for number in range(1, passes):
                for at, time in zip(self.time_places, times):
                    WORD.pack_into(later, at, time + number * span)
                file.write(later)
            file.write(tail)
        unfinished.replace(target)


def time_place(sample_types: set[int]) -> int:
    places = {
        8 + 8 * (fields & (IDENTIFIER | IP | TID)).bit_count() if fields & TIME else 0
        for fields in sample_types
    }
    if len(places) != 1 or 0 in places:
        raise ValueError("every event must have its time stamp at the same place")
    return places.pop()


def inflate(source: Path, target: Path, passes: int) -> None:
    Recording(source).write(target, passes)


def inflate_to_size(source: Path, target: Path, size: int) -> int:
    """Returns the number of passes that it took to reach SIZE bytes of records."""
    recording = Recording(source)
    lacking = max(0, size - len(recording.first_pass))
    passes = 1 + math.ceil(lacking / len(recording.later_pass))
    recording.write(target, passes)
    return passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("size", help="bytes, such as 200M or 2G, or passes, such as 10x")
    arguments = parser.parse_args()
    size = re.fullmatch(r"([1-9]\d*)([KMGx]?)", arguments.size)
    if not size:
        parser.error(f"{arguments.size} is no size")
    passes = number = int(size[1])
    try:
        if size[2] == "x":
            inflate(arguments.source, arguments.target, passes)
        else:
            unit = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9}[size[2]]
            passes = inflate_to_size(arguments.source, arguments.target, number * unit)
    except (OSError, ValueError, struct.error) as error:
        sys.exit(f"inflate.py: {error}")
    print(f"{passes} passes")


if __name__ == "__main__":
    main()
