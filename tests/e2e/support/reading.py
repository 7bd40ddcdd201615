"""What the tests of script and report share: a recorded program, and made-up tracepoints."""

import re
import struct

from support import synth
from support.tools import compile_program, perf_record, perfmill, run, tool

COMMON_FIELDS = (
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
)


def record_callers(folder, name, *flags, event="cpu-clock:u"):
    program = folder / "callers"
    if not program.exists():
        options = ("-O1", "-g", "-fno-omit-frame-pointer", "-pthread")
        compile_program(program, "inspect/callers.c", flags=options)
    return perf_record(folder / name, program, flags=flags, event=event)


def ours(command, *arguments, **options):
    return perfmill(command, *arguments, **options).stdout


def theirs(command, *arguments, home):
    """perf 6.3, which reads newer files than Debian's. HOME keeps any ~/.perfconfig out."""
    return run(tool("perf", conda="perf"), command, *arguments, env={"HOME": home}).stdout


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
