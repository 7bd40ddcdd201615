"""A program whose waits are known, and recordings of context switches from scratch."""

import struct

from support import synth
from support.tools import compile_program

SWITCH, SWITCH_OUT, PREEMPTED, HAS_SWITCHES = 14, 1 << 13, 1 << 14, 1 << 26
MS = 10**6
START = 2000 * MS


def build_waits(folder):
    return compile_program(folder / "waits", "time/waits.c", flags=("-O2", "-g", "-pthread"))


def truth_in(printed):
    """{function or thread: nanoseconds}, as the program timed them."""
    return {name: int(ns) for name, ns in map(str.split, printed.splitlines())}


def time_in(stacks, name):
    return sum(ns for stack, ns in stacks.items() if name in stack)


def switching_thread(*steps):
    """One thread, which takes STEPS of ("run", "block" or "preempt", milliseconds), in a
    recording that another thread keeps open for as long."""
    recording = synth.Recording(synth.Event(period=MS, flags=synth.SAMPLE_ID_ALL | HAS_SWITCHES))
    recording.comm("app", exec=True, time=START)
    recording.mmap(1 << 20, 4096, "/absent/app", time=START)
    now = START
    for index, (state, ms) in enumerate(steps):
        if state == "run":
            if index:
                recording.side(SWITCH, b"", 0, time=now)
            for tick in range(ms):
                recording.sample(1 << 20, time=now + tick * MS + MS // 2)
        else:
            recording.side(SWITCH, b"", SWITCH_OUT | PREEMPTED * (state == "preempt"), time=now)
        now += ms * MS
    recording.side(synth.COMM, struct.pack("ii", 7, 7) + synth.padded("other"), pid=7, time=now)
    return recording
