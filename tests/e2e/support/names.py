"""Asks perfmill and llvm-symbolizer about the addresses of a binary, and samples chosen ones."""

import json
import re
import struct
from collections import namedtuple
from pathlib import Path

from support import synth
from support.tools import PROGRAMS, driver, folded, run, tool

Frame = namedtuple("Frame", "name file line column discriminator declaration_file declaration_line")
Answer = namedtuple("Answer", "symbol end frames")
Segment = namedtuple("Segment", "offset address size")

LOAD_ADDRESS = 0x7F00_0000_0000
MAPPING_BYTES = 1 << 28


def functions(binary):
    """{name: (address, size)} of the code symbols."""
    rows = (line.split() for line in run(tool("llvm-nm-19"), "-S", binary).stdout.splitlines())
    return {r[3]: (int(r[0], 16), int(r[1], 16)) for r in rows if len(r) == 4 and r[2] in "tTwW"}


def code_addresses(binary, step=1):
    spans = functions(binary).values()
    return sorted({at for start, size in spans for at in range(start, start + size, step)})


def build_id(binary):
    notes = run(tool("readelf"), "-n", binary).stdout
    return bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])


def section(binary, name):
    """(file offset, size)"""
    table = run(tool("readelf"), "-SW", binary).stdout
    row = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", table)
    return int(row[1], 16), int(row[2], 16)


def code_segment(binary):
    table = run(tool("readelf"), "-lW", binary).stdout
    row = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ [R ][W ]E", table)
    return Segment(*(int(number, 16) for number in row.groups()))


def lookup(binary, addresses, *debug_directories, **options):
    """perfmill's answer for each link-time address, and its warnings."""
    text = "".join(f"{address:x}\n" for address in addresses)
    result = driver("lookup_addresses", binary, *debug_directories, input=text, **options)
    rows = map(json.loads, result.stdout.splitlines())
    answers = [Answer(r["symbol"], r["end"], [Frame(*f) for f in r["frames"]]) for r in rows]
    return answers, result.stderr


def llvm_lookup(binary, addresses):
    """llvm-symbolizer's frames for each address."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    output = run(
        tool("llvm-symbolizer-19"),
        "--output-style=JSON",
        "--no-demangle",
        f"--obj={binary}",
        input=text,
    ).stdout
    keys = (
        "FunctionName",
        "FileName",
        "Line",
        "Column",
        "Discriminator",
        "StartFileName",
        "StartLine",
    )
    stacks = (json.loads(line)["Symbol"] for line in output.splitlines())
    return [[Frame(*(frame[key] for key in keys)) for frame in stack] for stack in stacks]


def comparable(frames):
    """Without the outermost name, which llvm-symbolizer takes from the symbol table, and the file
    of the declaration, which it misses where GCC stores that in the abbreviation."""
    frames = [frame._replace(declaration_file="") for frame in frames]
    if not any(frame.line or frame.declaration_line for frame in frames):
        return []
    return [*frames[:-1], frames[-1]._replace(name="")]


def assert_agrees_with_llvm(binary, reference=None, step=1, least_depth=3):
    """Every address of BINARY has the frames that LLVM finds in REFERENCE, a build like it."""
    addresses = code_addresses(reference or binary, step)
    answers, warnings = lookup(binary, addresses)
    assert warnings == ""
    expected = llvm_lookup(reference or binary, addresses)
    for address, answer, frames in zip(addresses, answers, expected, strict=True):
        assert comparable(answer.frames) == comparable(frames), hex(address)
    assert max(len(answer.frames) for answer in answers) >= least_depth
    return dict(zip(addresses, answers, strict=True))


def recording_of(binary, addresses, path=None, identify=True, page_bytes=4096, **options):
    """A recording with a sample at each link-time address, as if BINARY had run from PATH."""
    recording = synth.Recording(**options)
    recording.comm("app")
    code = code_segment(binary)
    start, offset = (number & -page_bytes for number in (code.address, code.offset))
    identity = build_id(binary) if identify else None
    recording.mmap(LOAD_ADDRESS + start, MAPPING_BYTES, path or binary, offset, build_id=identity)
    for address in addresses:
        recording.sample(LOAD_ADDRESS + address)
    return recording


def leaves(recording, directory, *flags, env=None):
    """The stacks of a recording without the thread's name, as {"outer;inner": count}; warnings."""
    path = recording if isinstance(recording, Path) else recording.save(directory / "perf.data")
    stacks, warnings = folded(path, *flags, env={"HOME": directory} | (env or {}))
    return {";".join(stack[1:]): count for stack, count in stacks.items()}, warnings


def patch(path, offset, layout, *values):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(struct.pack(layout, *values))


def build_app(output, *flags, compiler="gcc", sources=("main.c", "other.c")):
    """Compiles beside OUTPUT, so that whatever else the compiler writes lands there too."""
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    paths = [PROGRAMS / "names" / source for source in sources]
    run(tool(compiler), "-O2", "-g", *paths, *flags, "-o", output, cwd=Path(output).parent)
    return Path(output)


def split_off_debug_file(binary, debug_file, link=False):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run(tool("objcopy"), "--only-keep-debug", binary, debug_file)
    flags = [f"--add-gnu-debuglink={debug_file}"] if link else []
    run(tool("objcopy"), "--strip-all", *flags, binary)


def innermost_address(binary, function="outer"):
    """An address of FUNCTION at which inner() is inlined in middle(), according to LLVM."""
    start, size = functions(binary)[function]
    addresses = range(start, start + size)
    stacks = zip(addresses, llvm_lookup(binary, addresses), strict=True)
    return next(address for address, frames in stacks if len(frames) == 3)


def id_path(root, binary, suffix):
    """Where a .build-id tree under ROOT keeps BINARY's file; its folder is made."""
    digits = build_id(binary).hex()
    path = root / ".build-id" / digits[:2] / (digits[2:] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
