"""Writes perf.data files from scratch, for cases that no recorder here can produce."""

import struct
from dataclasses import dataclass
from pathlib import Path

MMAP, LOST, COMM, EXIT, THROTTLE, UNTHROTTLE, FORK, READ_RECORD, SAMPLE, MMAP2 = range(1, 11)
LOST_SAMPLES, KSYMBOL, CGROUP_RECORD, CALLCHAIN_DEFERRED = 13, 17, 19, 22
ATTR, FINISHED_ROUND, ID_INDEX, TIME_CONV, FEATURE = 64, 68, 69, 79, 80
COMPRESSED, FINISHED_INIT, COMPRESSED2 = 81, 82, 83

KERNEL, USER, HYPERVISOR, GUEST_KERNEL, GUEST_USER = range(1, 6)

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK) = (
    1 << bit for bit in range(12)
)
(REGS_USER, STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR) = (
    1 << bit for bit in range(12, 20)
)
AUX, CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT = (1 << bit for bit in range(20, 25))
BASIC = IP | TID | TIME | PERIOD

CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = (2**64 - n for n in (128, 512, 640))
CONTEXT_GUEST_KERNEL, CONTEXT_GUEST_USER = 2**64 - 2176, 2**64 - 2560

SAMPLE_ID_ALL = 1 << 18
PID = 100


@dataclass
class Event:
    name: str = "cpu-clock"
    sample_type: int = BASIC
    ids: tuple = (1,)
    type: int = 1
    config: int = 0
    period: int = 1000
    read_format: int = 0
    flags: int = SAMPLE_ID_ALL
    branch_sample_type: int = 0
    user_registers: int = 0
    stack_size: int = 0
    interrupt_registers: int = 0
    max_stack: int = 0
    size: int = 128


class Recording:
    """Records are appended in file order. Times rise by themselves unless one is given."""

    def __init__(self, *events, order="<", arch="x86_64"):
        self.events = list(events) or [Event()]
        self.order = order
        self.records = []
        self.build_ids = []
        self.features = {3: self.string("elsewhere"), 6: self.string(arch)}
        self.clock = 1_000_000_000

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        body = padded(text, 64)
        return self.pack("I", len(body)) + body

    def raw(self, kind, body=b"", misc=0):
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def tick(self, time):
        self.clock = self.clock + 1000 if time is None else max(self.clock, time)
        return self.clock if time is None else time

    def side(self, kind, body, misc=USER, pid=PID, tid=None, time=None, event=0, id=None, cpu=0):
        """A kernel record with the id trailer of its event."""
        owner = self.events[event]
        identifier = self.pack("Q", owner.ids[0] if id is None else id)
        fields = (
            (TID, self.pack("ii", pid, pid if tid is None else tid)),
            (TIME, self.pack("Q", self.tick(time))),
            (ID, identifier),
            (STREAM_ID, identifier),
            (CPU, self.pack("iI", cpu, 0)),
            (IDENTIFIER, identifier),
        )
        if owner.flags & SAMPLE_ID_ALL:
            body += b"".join(value for bit, value in fields if owner.sample_type & bit)
        self.raw(kind, body, misc)

    def mmap(self, start, size, path, offset=0, pid=PID, misc=USER, build_id=None, prot=5, **more):
        identity = bytes(24)
        if build_id:
            identity = bytes([len(build_id), 0, 0, 0]) + build_id.ljust(20, b"\0")
            misc |= 1 << 14
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + identity
        self.side(MMAP2, body + self.pack("II", prot, 2) + padded(path), misc, pid, **more)

    def kernel(self, start, size, path="[kernel.kallsyms]_text", offset=None, **more):
        more = {"pid": -1, "misc": KERNEL} | more
        body = self.pack("iiQQQ", more["pid"], 0, start, size, start if offset is None else offset)
        self.side(MMAP, body + padded(path), **more)

    def comm(self, name, pid=PID, tid=None, exec=False, misc=USER, **more):
        body = self.pack("ii", pid, pid if tid is None else tid) + padded(name)
        self.side(COMM, body, misc | exec << 13, pid, tid, **more)

    def fork(self, pid, parent, tid=None, kind=FORK, misc=0, time=None):
        time = self.tick(time)
        body = self.pack("iiiiQ", pid, parent, pid if tid is None else tid, parent, time)
        self.side(kind, body, misc, parent, time=time)

    def exit(self, pid, tid=None, **more):
        self.fork(pid, pid, tid, EXIT, **more)

    def round(self):
        self.raw(FINISHED_ROUND)

    def sample(self, ip, chain=(), pid=PID, tid=None, time=None, misc=USER, event=0, **fields):
        """FIELDS: period, cpu, addr, id, read (words), raw, branches ((from, to[, flags])...),
        registers (words), abi, stack (bytes), weight, data_src, cgroup, aux."""
        owner = self.events[event]
        get = fields.get
        identifier = self.pack("Q", get("id", owner.ids[0] if owner.ids else 0))
        branches = [word for entry in get("branches", ()) for word in (*entry, 0)[:3]]
        hardware_index = [0] if owner.branch_sample_type & 1 << 17 else []
        registers = [get("abi", 2), *get("registers")] if get("registers") else [0]
        interrupt_registers = [2] + [7] * bin(owner.interrupt_registers).count("1")
        raw = get("raw", b"")
        raw += bytes(-(len(raw) + 4) % 8)
        parts = (
            (IDENTIFIER, identifier),
            (IP, self.pack("Q", ip)),
            (TID, self.pack("ii", pid, pid if tid is None else tid)),
            (TIME, self.pack("Q", self.tick(time))),
            (ADDR, self.pack("Q", get("addr", 0))),
            (ID, identifier),
            (STREAM_ID, identifier),
            (CPU, self.pack("II", get("cpu", 0), 0)),
            (PERIOD, self.pack("Q", get("period", owner.period))),
            (READ, self.words(get("read", ()))),
            (CALLCHAIN, self.words([len(chain), *chain])),
            (RAW, self.pack("I", len(raw)) + raw),
            (BRANCH_STACK, self.words([len(branches) // 3, *hardware_index, *branches])),
            (REGS_USER, self.words(registers)),
            (STACK_USER, self.stack_dump(get("stack", b""), owner.stack_size)),
            (WEIGHT | WEIGHT_STRUCT, self.pack("Q", get("weight", 0))),
            (DATA_SRC, self.pack("Q", get("data_src", 0))),
            (TRANSACTION, bytes(8)),
            (REGS_INTR, self.words(interrupt_registers)),
            (PHYS_ADDR, bytes(8)),
            (CGROUP, self.pack("Q", get("cgroup", 0))),
            (DATA_PAGE_SIZE, self.pack("Q", 4096)),
            (CODE_PAGE_SIZE, self.pack("Q", 2 << 20)),
            (AUX, self.pack("Q", len(get("aux", b""))) + get("aux", b"")),
        )
        self.raw(SAMPLE, b"".join(part for bit, part in parts if owner.sample_type & bit), misc)

    def stack_dump(self, stack, size):
        if not stack:
            return bytes(8)
        stack = stack[:size]
        return self.pack("Q", size) + stack.ljust(size, b"\0") + self.pack("Q", len(stack))

    def build_id(self, path, identifier, misc=USER, pid=-1, stray_zeros=0):
        """Adds to the build-id table. perf 6.12's bug is stray_zeros=36."""
        body = self.pack("i", pid) + identifier.ljust(20, b"\0") + bytes([len(identifier), 0, 0, 0])
        body += padded(path, 64)
        header = self.pack("IHH", 0, misc | 1 << 15, 8 + len(body))
        self.build_ids.append(header + body + bytes(stray_zeros))

    def attr(self, event):
        flags = event.flags if self.order == "<" else int(f"{event.flags:064b}"[::-1], 2)
        body = self.pack("IIQQ", event.type, event.size, event.config, event.period)
        body += self.pack("QQQ", event.sample_type, event.read_format, flags) + bytes(24)
        body += self.pack(
            "QQIi", event.branch_sample_type, event.user_registers, event.stack_size, 0
        )
        body += self.pack("QIH", event.interrupt_registers, 0, event.max_stack)
        return body.ljust(event.size, b"\0")[: event.size]

    def all_features(self):
        described = self.pack("II", len(self.events), self.events[0].size)
        for event in self.events:
            described += self.attr(event) + self.pack("I", len(event.ids))
            described += self.string(event.name) + self.words(event.ids)
        table = {2: b"".join(self.build_ids)} if self.build_ids else {}
        return dict(sorted(({12: described} | table | self.features).items()))

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def file_bytes(self):
        data = b"".join(self.records)
        head, tail = self.around(len(data))
        return head + data + tail

    def around(self, data_size):
        """What a file has before its records, and after them."""
        ids, attrs = b"", b""
        for event in self.events:
            attrs += self.attr(event) + self.pack("QQ", 104 + len(ids), 8 * len(event.ids))
            ids += self.words(event.ids)
        data_at = 104 + len(ids) + len(attrs)
        features = self.all_features()
        table, at = b"", data_at + data_size + 16 * len(features)
        for section in features.values():
            table += self.pack("QQ", at, len(section))
            at += len(section)
        bits = sum(1 << number for number in features)
        header = self.magic() + self.words([104, self.events[0].size + 16, 104 + len(ids)])
        header += self.words([len(attrs), data_at, data_size, 0, 0])
        header += self.words([bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)])
        return header + ids + attrs, table + b"".join(features.values())

    def pipe_bytes(self):
        bodies = [(ATTR, self.attr(event) + self.words(event.ids)) for event in self.events]
        bodies += [(FEATURE, self.pack("Q", n) + body) for n, body in self.all_features().items()]
        head = b"".join(self.pack("IHH", kind, 0, 8 + len(body)) + body for kind, body in bodies)
        return self.magic() + self.pack("Q", 16) + head + b"".join(self.records)

    def save(self, path):
        Path(path).write_bytes(self.file_bytes())
        return Path(path)


def padded(text, multiple=8):
    body = (text if isinstance(text, bytes) else str(text).encode()) + b"\0"
    return body + bytes(-len(body) % multiple)
