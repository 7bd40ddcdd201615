"""Steps through a program's main() under qemu-user, and takes a stack dump at each instruction.

The true callers come from watching calls and returns, so they owe nothing to unwind tables.
"""

import socket
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass

from support import synth
from support.tools import run, tool

DUMP_SIZE = 8192
MMAP_DATA = 1 << 13
TRAMPOLINE_SIZE = 9
GDB_SIGUSR1, GDB_SIGUSR2 = 30, 31


@dataclass(frozen=True)
class Processor:
    name: str
    compiler: str
    root: str  # of its C library
    machine: str  # as a recording names it
    word: int
    perf_mask: int
    perf_order: tuple  # the debugger's number for each bit of the mask
    sp: int
    pc: int
    link: int | None = None


X86_64 = Processor(
    "x86_64", "gcc", "/", "x86_64", 8, 0xFF01FF, (*range(8), 16, *range(8, 16)), sp=7, pc=16
)
I386 = Processor(
    "i386", "i686-linux-gnu-gcc", "/usr/i686-linux-gnu", "i686", 4, 0x1FF,
    (0, 3, 1, 2, 6, 7, 5, 4, 8), sp=4, pc=8,
)  # fmt: skip
AARCH64 = Processor(
    "aarch64", "aarch64-linux-gnu-gcc", "/usr/aarch64-linux-gnu", "aarch64", 8, 2**33 - 1,
    tuple(range(33)), sp=31, pc=32, link=30,
)  # fmt: skip


@dataclass
class Snapshot:
    registers: list
    stack: bytes
    frames: list  # addresses to look up, from the leaf to the caller of main


@dataclass
class Mapping:
    start: int
    end: int
    offset: int
    path: str
    is_code: bool = False


class Debugger:
    """A client of the GDB remote protocol."""

    def __init__(self, connection, processor):
        self.connection = connection
        self.processor = processor

    def ask(self, request):
        self.connection.sendall(f"${request}#{sum(request.encode()) % 256:02x}".encode())
        reply = b""
        while reply[-3:-2] != b"#":
            more = self.connection.recv(65536)
            assert more, "qemu has gone"
            reply += more
        self.connection.sendall(b"+")
        return reply[reply.index(b"$") + 1 : -3].decode()

    def words(self, data, count):
        return list(struct.unpack_from(f"<{count}{'Q' if self.processor.word == 8 else 'I'}", data))

    def registers(self):
        return self.words(bytes.fromhex(self.ask("g")), self.processor.pc + 1)

    def memory(self, start, end):
        pieces = (self.ask(f"m{at:x},{min(2000, end - at):x}") for at in range(start, end, 2000))
        return bytes.fromhex("".join(pieces))


@contextmanager
def debugged(processor, program):
    """Yields the debugger and the process, which waits at its first instruction."""
    qemu = [tool(f"qemu-{processor.name}"), "-L", processor.root]
    qemu += ["-E", f"LD_LIBRARY_PATH={processor.root}/lib"]
    qemu += ["-cpu", "max"] if processor is AARCH64 else []  # one that signs return addresses
    with (
        tempfile.TemporaryDirectory() as folder,  # a socket's path must be short
        subprocess.Popen(
            [*qemu, "-g", f"{folder}/socket", program], env={}, stdout=subprocess.PIPE
        ) as process,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        try:
            while connection.connect_ex(f"{folder}/socket"):
                assert process.poll() is None
                time.sleep(0.01)
            connection.settimeout(120)
            yield Debugger(connection, processor), process
        finally:
            process.kill()


def parse_mappings(text):
    mappings = []
    for fields in map(str.split, text.splitlines()):
        start, end = (int(number, 16) for number in fields[0].split("-"))
        path = fields[5] if len(fields) > 5 else "//anon"
        mappings.append(Mapping(start, end, int(fields[2], 16), path))
    return mappings


def symbol_address(program, name):
    lines = map(str.split, run(tool("nm"), "--defined-only", program).stdout.splitlines())
    return next(int(address, 16) for address, _, symbol in lines if symbol == name)


class Run:
    """PROGRAM is not position-independent, and prints its mappings before main().

    SIGNALS maps the name of a function to a signal that arrives at its second instruction.
    """

    def __init__(self, processor, program, signals=None):
        self.processor = processor
        self.snapshots = []
        main = symbol_address(program, "main")
        signals = {symbol_address(program, name): n for name, n in (signals or {}).items()}
        with debugged(processor, program) as (debugger, process):
            assert debugger.ask(f"Z0,{main:x},1") == "OK"
            assert debugger.ask("c").startswith("T05")
            assert debugger.ask(f"z0,{main:x},1") == "OK"
            self.mappings = parse_mappings(process.stdout.read().decode())
            self.save_vdso(debugger, program)
            self.follow(debugger, signals)
        # qemu reports the host's protections, and the host executes none of the guest's code.
        for address in {address for snapshot in self.snapshots for address in snapshot.frames}:
            self.mapping(address).is_code = True

    def save_vdso(self, debugger, program):
        """Newer qemu has the signal trampoline in a vDSO, which perf would keep as a file."""
        for one in self.mappings:
            if one.path == "[vdso]":
                one.path = f"{program}.vdso"
                with open(one.path, "wb") as file:
                    file.write(debugger.memory(one.start, one.end))

    def mapping(self, address):
        return next(one for one in self.mappings if one.start <= address < one.end)

    def follow(self, debugger, signals):
        cpu = self.processor
        callers = []  # (address to resume at, stack pointer then, address to look up)
        before, signal, trampoline = None, None, ()
        while True:
            now = debugger.registers()
            pc, sp = now[cpu.pc], now[cpu.sp]
            stack = debugger.memory(sp, min(self.mapping(sp).end, sp + DUMP_SIZE))
            link = now[cpu.link] if cpu.link else debugger.words(stack, 1)[0]
            sp_on_return = sp if cpu.link else sp + cpu.word
            if signal:
                callers.append((before[cpu.pc], before[cpu.sp], before[cpu.pc]))
                callers.append((link, sp_on_return, link))
                trampoline = range(link, link + TRAMPOLINE_SIZE)
            elif before and before[cpu.pc] in trampoline and pc not in trampoline:
                callers.pop()
            elif not before or self.has_called(before, pc, link, sp_on_return):
                callers.append((link, sp_on_return, link - 1))
            elif callers[-1][:2] == (pc, sp):
                callers.pop()
            if not callers:
                return
            self.snapshots.append(Snapshot(now, stack, [pc, *(c[2] for c in reversed(callers))]))
            signal = signals.pop(before[cpu.pc], None) if before else None
            stop = debugger.ask(f"vCont;S{signal:02x}" if signal else "s")
            assert stop.startswith("T05"), f"{stop} after {len(self.snapshots)} steps, at {pc:#x}"
            before = now

    def has_called(self, before, pc, link, sp_on_return):
        cpu = self.processor
        is_next = 0 < link - before[cpu.pc] <= (4 if cpu.link else 7)
        return is_next and pc != link and sp_on_return == before[cpu.sp]

    def recording(self, event=None, arch=None):
        """A recording that has the mappings, and no samples yet."""
        event = event or synth.Event(
            sample_type=synth.BASIC | synth.CALLCHAIN | synth.REGS_USER | synth.STACK_USER,
            user_registers=self.processor.perf_mask,
            stack_size=DUMP_SIZE,
        )
        recording = synth.Recording(event, arch=self.processor.machine if arch is None else arch)
        recording.comm("stepped", exec=True)
        for one in self.mappings:
            kind = {} if one.is_code else {"prot": 3, "misc": synth.USER | MMAP_DATA}
            recording.mmap(one.start, one.end - one.start, one.path, one.offset, **kind)
        return recording

    def add_samples(self, recording, snapshots=None):
        """Snapshot N becomes the only sample of thread N + 1000."""
        cpu = self.processor
        for tid, snapshot in enumerate(snapshots or self.snapshots, 1000):
            registers = [snapshot.registers[number] for number in cpu.perf_order]
            dump = {"registers": registers, "abi": cpu.word // 4, "stack": snapshot.stack}
            recording.sample(snapshot.frames[0], tid=tid, **dump)
        return recording
