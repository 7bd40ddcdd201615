"""Made-up jitdumps, and recordings on their clock."""

import struct

from support import synth

CODE = 0x7F00_0000_0000
USE_CLOCKID = 1 << 25
CLOCK_ID_AT = 92


class Dump:
    def __init__(self, order="<", flags=0):
        self.order = order
        self.parts = [struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, synth.PID, 0, flags)]

    def record(self, kind, time, body):
        self.parts.append(struct.pack(self.order + "IIQ", kind, 16 + len(body), time) + body)

    def load(self, name, start, size, time, pid=synth.PID):
        index = len(self.parts)
        fields = struct.pack(self.order + "2I4Q", pid, pid, start, start, size, index)
        self.record(0, time, fields + name.encode() + b"\0" + bytes(min(size, 16)))
        return index

    def move(self, index, start, size, time):
        self.record(1, time, struct.pack(self.order + "2I5Q", 1, 1, start, 0, start, size, index))

    def save(self, folder, cut=0):
        data = b"".join(self.parts)
        (folder / f"jit-{synth.PID}.dump").write_bytes(data[: len(data) - cut])


class Monotonic(synth.Recording):
    """As from `perf record -k 1`."""

    def attr(self, event):
        plain = super().attr(synth.Event(**vars(event) | {"flags": event.flags | USE_CLOCKID}))
        return plain[:CLOCK_ID_AT] + struct.pack("<i", 1) + plain[CLOCK_ID_AT + 4 :]
