"""repeat_trace.py pt|spe BYTES OUTPUT PROGRAM ARGUMENT...

Runs a static PROGRAM under qemu-user once, and writes a recording in which it runs again and again
on two CPUs, until the trace has BYTES. It is for bench/traces.py.
"""

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from support import encoders, executions, synth, traced

CPUS = 2
SPE_PERIOD, SPE_RECORD_BYTES = 53, 64
# After so many ticks, the packets that hold only some bits of the clock say the same again.
CLOCK_CYCLE = 65536 * encoders.TSC_PER_CRYSTAL


def pt_pass(steps, code):
    """The trace, where its timestamps lie, and its last time."""
    unit = encoders.Pt(code, encoders.PtStyle(psb_bytes=4096), traced.START_NS).run(steps)
    stamps = re.finditer(re.escape(encoders.PSB + b"\x19"), unit.data)
    return unit.data, [found.end() for found in stamps], unit.tsc


def spe_pass(steps, code):
    form = (SPE_PERIOD, traced.START_NS)
    data = b"".join(encoders.spe_sample(steps, code, *form, size=SPE_RECORD_BYTES)[0])
    last = traced.START_NS + encoders.TICKS_PER_INSTRUCTION * len(steps)
    return data, range(SPE_RECORD_BYTES - 8, len(data), SPE_RECORD_BYTES), last


def shifted(data, stamps, ticks):
    copy = bytearray(data)
    for at in stamps:
        later = int.from_bytes(data[at : at + 7], "little") + ticks
        copy[at : at + 7] = later.to_bytes(7, "little")
    return copy


def main(kind, size, output, program, *arguments):
    processor = "x86_64" if kind == "pt" else "aarch64"
    code = executions.disassemble(program, processor)
    (steps,) = executions.under_qemu(program, code, *arguments, processor=processor)
    data, stamps, last = (pt_pass if kind == "pt" else spe_pass)(steps, code)
    span = ((last - traced.START_NS) // CLOCK_CYCLE + 2) * CLOCK_CYCLE
    if kind == "pt":
        recording = traced.pt_recording(encoders.PtStyle(), CPUS)
    else:
        recording = traced.spe_recording(CPUS, period=SPE_PERIOD)
    for cpu in range(CPUS):
        pid = synth.PID + cpu
        recording.load(program, pid)
        recording.start(pid, pid, cpu=cpu)
        recording.switch(pid, False, pid, cpu=cpu)
    passes = -(-int(size) // (CPUS * len(data)))
    with open(output, "wb") as file:
        start = file.write(recording.around(0)[0])
        for number in range(passes):
            later = shifted(data, stamps, number * span)
            for cpu in range(CPUS):
                time = last + number * span + 1000
                recording.mark(len(later), cpu, synth.PID + cpu, time=time, pid=synth.PID + cpu)
                recording.buffer(later, cpu, synth.PID + cpu)
            recording.round()
            file.writelines(recording.records)
            recording.records.clear()
        head, tail = recording.around(file.tell() - start)
        file.write(tail)
        file.seek(0)
        file.write(head)


if __name__ == "__main__":
    main(*sys.argv[1:])
