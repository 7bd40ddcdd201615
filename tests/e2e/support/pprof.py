"""Decodes profile.proto, independently of perfmill's own code, and runs the real pprof."""

import gzip
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

from support.tools import run, tool


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def message(data):
    """{field number: [values]}"""
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def packed(values):
    numbers = []
    for value in values:
        at = 0
        while not isinstance(value, int) and at < len(value):
            number, at = varint(value, at)
            numbers.append(number)
        numbers += [value] if isinstance(value, int) else []
    return numbers


def load(path):
    """The profile with every id and string resolved. Frames and locations are leaf first."""
    data = Path(path).read_bytes()
    top = message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    strings = [text.decode() for text in top[6]]
    assert strings[0] == ""

    def number(fields, field):
        return fields[field][-1] if fields[field] else 0

    def text(fields, field):
        return strings[number(fields, field)]

    def table(field, make):
        return {number(fields, 1): make(fields) for fields in map(message, top[field])}

    def mapping(m):
        place = {"start": number(m, 2), "limit": number(m, 3), "offset": number(m, 4)}
        return SimpleNamespace(
            **place, file=text(m, 5), build_id=text(m, 6), has_functions=bool(number(m, 7))
        )

    def function(f):
        names = {"name": text(f, 2), "system_name": text(f, 3)}
        return {**names, "file": text(f, 4), "start_line": number(f, 5)}

    def location(place):
        lines = [
            SimpleNamespace(**functions[number(line, 1)], line=number(line, 2))
            for line in map(message, place[4])
        ]
        owner = mappings[number(place, 2)] if number(place, 2) else None
        return SimpleNamespace(mapping=owner, address=number(place, 3), lines=lines)

    def sample(s):
        stack = [locations[id] for id in packed(s[1])]
        labels = {text(one, 1): text(one, 2) or number(one, 3) for one in map(message, s[3])}
        frames = [line.name for place in stack for line in place.lines]
        return SimpleNamespace(locations=stack, frames=frames, values=packed(s[2]), labels=labels)

    mappings, functions = table(3, mapping), table(5, function)
    locations = table(4, location)
    return SimpleNamespace(
        types=[(text(kind, 1), text(kind, 2)) for kind in map(message, top[1])],
        default_type=text(top, 14),
        samples=[sample(message(one)) for one in top[2]],
        mappings=list(mappings.values()),
        locations=list(locations.values()),
        comments=[strings[index] for index in packed(top[13])],
        duration_ns=number(top, 10),
        period=number(top, 12),
    )


def go(*arguments, **options):
    """Runs Go offline and without a C compiler."""
    env = {"GOTOOLCHAIN": "local", "GOPROXY": "off", "CGO_ENABLED": "0"} | options.pop("env", {})
    return run(tool("go", conda="go"), *arguments, env=env, timeout=600, **options)
