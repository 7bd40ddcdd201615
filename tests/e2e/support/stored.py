"""Writes pprof files and takes digests apart, from their specifications alone."""

import gzip
import struct
import zlib
from pathlib import Path
from types import SimpleNamespace

from support.pprof import varint
from support.tools import run, tool

CPU = (("samples", "count"), ("cpu", "nanoseconds"))
MAPPINGS = {"": "/bin/shop", "kernel": "[kernel.kallsyms]_text", "jit": "//anon"}
VERSION = 1
SIGNATURE = b"\x89PMD\r\n\x1a\n"


def number(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def field(tag, value):
    if isinstance(value, int):
        return number(tag << 3) + number(value)
    return number(tag << 3 | 2) + number(len(value)) + value


def fields(*values):
    return b"".join(field(tag, value) for tag, value in enumerate(values, 1))


def pprof_bytes(samples, types=CPU):
    """SAMPLES are (stack, values[, labels]). A stack is outermost first, as "main;a+b;kernel!c":
    b is inlined in a, and c is in the mapping "kernel". A list of frames is taken literally."""
    strings, functions, locations = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def location(frame, is_literal):
        if frame not in locations:
            mapping, _, names = ("", "", frame) if is_literal else frame.rpartition("!")
            names = [names] if is_literal else names.split("+")
            ids = [functions.setdefault(name, len(functions) + 1) for name in reversed(names)]
            id = len(locations) + 1
            owner = 0 if frame == "[truncated]" else list(MAPPINGS).index(mapping) + 1
            lines = b"".join(field(4, fields(function, 7)) for function in ids)
            locations[frame] = id, field(4, fields(id, owner, owner << 32 | id) + lines)
        return locations[frame][0]

    parts = [field(1, fields(string(name), string(unit))) for name, unit in types]
    for stack, values, *labels in samples:
        is_literal = not isinstance(stack, str)
        ids = [location(frame, is_literal) for frame in (stack if is_literal else stack.split(";"))]
        body = fields(b"".join(map(number, reversed(ids))), b"".join(map(number, values)))
        for key, value in (labels[0] if labels else {}).items():
            given = field(2, string(value)) if isinstance(value, str) else field(3, value)
            body += field(3, field(1, string(key)) + given)
        parts.append(field(2, body))
    for id, path in enumerate(MAPPINGS.values(), 1):
        parts.append(field(3, fields(id, id << 32, id + 1 << 32, 0, string(path), 0, 1)))
    parts += [body for _, body in locations.values()]
    parts += [field(5, fields(id, string(name), string(name))) for name, id in functions.items()]
    parts += [field(6, text.encode(errors="surrogateescape")) for text in strings]
    return b"".join(parts)


def write_pprof(path, samples, types=CPU):
    Path(path).write_bytes(gzip.compress(pprof_bytes(samples, types), 1))
    return Path(path)


def seal(content, version=VERSION, size=None):
    """A digest around CONTENT, which is stored as one uncompressed zstd block."""
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(content))
    frame += struct.pack("<I", len(content) << 3 | 1)[:3] + content
    sealed = SIGNATURE + struct.pack("<IQQ", version, size or len(content), len(frame)) + frame
    return sealed + struct.pack("<I", zlib.crc32(sealed))


def unseal(path):
    data = Path(path).read_bytes()
    signature, version, size, packed_size = struct.unpack_from("<8sIQQ", data)
    assert (signature, version, len(data)) == (SIGNATURE, VERSION, 32 + packed_size)
    assert data[-4:] == struct.pack("<I", zlib.crc32(data[:-4]))
    content = run(tool("zstd"), "-dc", input=data[28:-4], text=False).stdout
    assert len(content) == size
    return content


class DigestReader:
    """docs/digest.md, line by line."""

    def __init__(self, path):
        self.data, self.at, self.functions = unseal(path), 0, []
        self.strings = self.list(lambda: self.bytes(self.data.index(0, self.at) + 1 - self.at)[:-1])
        end = self.number() + self.at
        self.start_ns, self.duration_ns = self.number(), self.number()
        self.comments = self.list(self.string)
        self.events = self.list(lambda: (self.string(), self.string(), *self.numbers(2)))
        self.modules = self.list(lambda: (self.module(), self.number())[0])
        self.offset = 0
        self.locations = self.list(self.location)
        self.label_sets = self.list(lambda: dict(self.list(self.label)))
        self.stacks = self.list(self.stack)
        assert self.at == end
        end = self.number() + self.at
        self.parts = self.list(self.part)
        assert self.at == end == len(self.data)

    def bytes(self, size):
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self):
        value, self.at = varint(self.data, self.at)
        return value

    def numbers(self, count):
        return [self.number() for _ in range(count)]

    def list(self, item):
        return [item() for _ in range(self.number())]

    def string(self):
        return self.strings[self.number()].decode()

    def step(self):
        self.offset = (self.offset + self.number()) % 2**64
        return self.offset

    def module(self):
        kind, flags, path = self.number(), self.number(), self.string()
        build_id, place = self.bytes(self.number()).hex(), self.numbers(3)
        return SimpleNamespace(kind=kind, flags=flags, path=path, build_id=build_id, place=place)

    def line(self):
        index = self.number()
        if index == len(self.functions):
            self.functions.append((self.string(), self.string(), self.string(), self.number()))
        return (self.functions[index][0], *self.numbers(2))

    def location(self):
        return self.modules[self.number()].path, self.step(), self.list(self.line)

    def label(self):
        key, text, _, is_number, value = *(self.string() for _ in range(3)), *self.numbers(2)
        return key, value if is_number else text

    def stack(self):
        event, labels = self.events[self.number()][0], self.label_sets[self.number()]
        samples, periods = self.numbers(2)
        frames = self.list(lambda: self.locations[self.number()])
        return SimpleNamespace(
            event=event, labels=labels, samples=samples, periods=periods, frames=frames
        )

    def count(self):
        _, start, _, distance = self.number(), self.step(), self.number(), self.number()
        return start, start + (distance >> 1 ^ -(distance & 1)), self.numbers(4)[0]

    def counts(self):
        self.offset = 0
        return self.list(self.count)

    def part(self):
        event, _, _ = self.string(), self.number(), self.list(self.module)
        addresses, ranges, branches = (self.counts() for _ in range(3))
        return SimpleNamespace(event=event, addresses=addresses, ranges=ranges, branches=branches)
