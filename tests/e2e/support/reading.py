"""What the tests of script and report share: a recorded program, and made-up tracepoints."""

import mmap
import re
import struct

from support import names, synth
from support.tools import compile_program, perf_record, perfmill, run, tool

COMMON_FIELDS = (
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
)


def record_callers(folder, name, *flags, event="cpu-clock:u", **recorder):
    program = folder / "callers"
    if not program.exists():
        options = ("-O1", "-g", "-fno-omit-frame-pointer", "-pthread")
        compile_program(program, "inspect/callers.c", flags=options)
    return perf_record(folder / name, program, flags=flags, event=event, **recorder)


def record_hot_code(folder, name, *flags):
    """Without the odd sample in the loader, a PLT or the C library, which only some runs have,
    and which perf names in its own way: by a section, or by another version of the symbol."""
    # By the perf of theirs(), which cannot read what a newer one writes.
    path = record_callers(folder, name, *flags, conda="perf")
    data = bytearray(path.read_bytes())
    start, size = struct.unpack_from("<QQ", data, 40)
    records, at = [], start
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        records.append((kind, data[at : at + length]))
        at += length
    code = names.code_segment(folder / "callers")
    (base,) = (
        struct.unpack_from("<Q", record, 16)[0]
        for kind, record in records
        if kind == synth.MMAP2 and b"/callers\0" in record and record[64] & mmap.PROT_EXEC
    )
    functions = names.functions(folder / "callers")

    def is_hot(sample):
        address = struct.unpack_from("<Q", sample, 8)[0] - base + code.address
        return any(0 <= address - at < n for at, n in (functions["leaf"], functions["direct"]))

    kept = b"".join(record for kind, record in records if kind != synth.SAMPLE or is_hot(record))
    # The table of features follows the records. What it points at can stay where it is.
    table = data[at : at + 16 * int.from_bytes(data[72:104], "little").bit_count()]
    data[start : start + len(kept) + len(table)] = kept + table
    struct.pack_into("<Q", data, 48, len(kept))
    path.write_bytes(data)
    return path


def ours(command, *arguments, **options):
    return perfmill(command, *arguments, **options).stdout


def theirs(command, *arguments, home):
    """perf 6.3, which reads newer files than Debian's. HOME keeps any ~/.perfconfig out."""
    return run(tool("perf", conda="perf"), command, *arguments, env={"HOME": home}).stdout


def file_offsets(text):
    """A chain in a file mapped at 0x1000. Older perf prints offsets, and newer perf addresses."""
    return [int(word, 16) & ~0x1000 for word in text.split()]


def words(text):
    """The lines without their padding, whose width differs between versions of perf."""
    return [line.split() for line in text.splitlines()]


def rows(report):
    """The table's rows, each split into its cells."""
    lines = (line for line in report.splitlines() if re.match(r" +\d+\.\d\d%  ", line))
    return [tuple(re.split(r"  +", line.strip())) for line in lines]


def tracepoint_recording(formats, order="<", strings=""):
    """A recording with an event for each format, whose text starts after its common fields."""
    fields = synth.BASIC | synth.RAW | synth.IDENTIFIER
    numbers = range(1, len(formats) + 1)
    events = [synth.Event(f"t:e{n}", fields, (n,), type=2, config=n) for n in numbers]
    recording = synth.Recording(*events, order=order)

    def sized(layout, body):
        return struct.pack(order + layout, len(body)) + body

    data = b"\x17\x08\x44tracing0.5\0" + bytes([order == ">", 8]) + recording.pack("I", 4096)
    data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) + recording.pack("II", 0, 1)
    data += b"t\0" + recording.pack("I", len(formats))
    for number, text in zip(numbers, formats):
        whole = f"name: e{number}\nID: {number}\nformat:\n{COMMON_FIELDS}{text}"
        data += sized("Q", whole.encode("latin-1"))
    recording.features[1] = data + bytes(4) + sized("I", strings.encode())
    return recording
