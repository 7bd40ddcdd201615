"""Recordings with hardware traces, as `perf record` writes them, and what tools print of them."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from support import encoders, executions, synth
from support.tools import CORPUS, compile_program, missing, perfmill, run, scratch_cache, tool
from support.traces import build_id

AUX, ITRACE_START, SWITCH, SWITCH_CPU_WIDE, TEXT_POKE = 11, 12, 14, 15, 20
AUXTRACE_INFO, AUXTRACE = 70, 71
TRUNCATED, UNFRAMED = 1, 0x100
PMU = 8
START_NS = 5_000_000_000
USER_ONLY, CONTEXT_SWITCH = 1 << 5 | 1 << 6, 1 << 26
NEOVERSE_V1 = 0x411FD401
FIELDS = synth.IP | synth.TID | synth.IDENTIFIER | synth.ADDR
BASE = 0x400000  # of a static program


def real_trace(name):
    path = CORPUS.parent / "traces" / name
    return path if path.exists() else missing(f"there is no {path}")


def perf(*arguments, **options):
    """$PERFMILL_PERF names another perf to compare with than the system's."""
    return run(os.environ.get("PERFMILL_PERF") or tool("perf"), *arguments, **options)


@dataclass
class Program:
    path: Path
    code: dict
    threads: list  # an execution of each

    @property
    def steps(self):
        return self.threads[0]


@functools.cache
def program(source="traces/walk.c", *arguments, processor="x86_64", flags=()):
    """SOURCE, built and run once."""
    folder = scratch_cache() / f"traced-{abs(hash((source, arguments, processor, flags)))}"
    folder.mkdir()
    path, compiler = folder / Path(source).stem, f"{processor}-linux-gnu-gcc"
    compile_program(path, source, compiler=compiler, flags=("-O2", "-g", "-static", *flags))
    code = executions.disassemble(path, processor)
    return Program(path, code, executions.under_qemu(path, code, *arguments, processor=processor))


class Traced(synth.Recording):
    """Its clock and the hardware's both count nanoseconds. CPUS is 0 for a trace per thread."""

    def __init__(self, name, config, arch, cpus, has_times, flags=USER_ONLY):
        fields = FIELDS | (synth.TIME if has_times else 0) | (synth.CPU if cpus else 0)
        flags |= synth.SAMPLE_ID_ALL | (CONTEXT_SWITCH if cpus else 0)
        super().__init__(synth.Event(name, fields, (1,), PMU, config, 1, flags=flags), arch=arch)
        self.features[7] = self.pack("II", max(cpus, 1), max(cpus, 1))
        self.cpus, self.offsets = cpus, {}
        self.raw(synth.TIME_CONV, self.words([0, 1, 0, 0, 0, 1]))

    def describe(self, kind, words):
        self.raw(AUXTRACE_INFO, self.pack("II", kind, 0) + self.words(words))

    def load(self, binary, pid=synth.PID, **more):
        """Starts a static program."""
        self.comm(Path(binary).name, pid, exec=True, **more)
        self.map_code(binary, pid, **more)

    def map_code(self, binary, pid=synth.PID, **more):
        segments = run(tool("readelf"), "-lW", binary).stdout
        for found in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", segments):
            offset, start, size = (int(number, 16) for number in found)
            lead = offset % 4096
            place = (start - lead, size + lead, str(binary), offset - lead)
            self.mmap(*place, pid=pid, build_id=build_id(binary), **more)

    def start(self, tid=synth.PID, pid=synth.PID, **more):
        self.side(ITRACE_START, self.pack("ii", pid, tid), 0, pid, tid, **more)

    def switch(self, tid, is_out, pid=synth.PID, **more):
        self.side(SWITCH, b"", is_out << 13, pid, tid, **more)

    def mark(self, size, cpu=0, tid=synth.PID, flags=0, time=None, pid=synth.PID):
        """The AUX record for the next SIZE bytes."""
        offset = self.offsets.get(("marked", cpu), 0)
        self.offsets["marked", cpu] = offset + size
        self.side(AUX, self.words([offset, size, flags]), 0, pid, tid, cpu=cpu, time=time)

    def buffer(self, data, cpu=0, tid=synth.PID, offset=None):
        offset = self.offsets.get(cpu, 0) if offset is None else offset
        self.offsets[cpu] = offset + len(data)
        padded = bytes(data) + bytes(-len(data) % 8)
        place = self.pack("IiiI", cpu, tid, cpu if self.cpus else -1, 0)
        self.raw(AUXTRACE, self.words([len(padded), offset, self.clock]) + place)
        self.records.append(padded)

    def trace(self, data, cpu=0, tid=synth.PID, flags=0, time=None, buffer_bytes=None):
        """Without BUFFER_BYTES a buffer ends at a PSB, if at all: perf wants whole packets."""
        self.mark(len(data), cpu, tid, flags, time or max(self.clock + 1000, 2 * START_NS))
        at = 0
        while at < len(data):
            end = at + buffer_bytes if buffer_bytes else data.find(encoders.PSB, at + 10_000)
            self.buffer(data[at : end if end > 0 else len(data)], cpu, tid)
            at = end if end > 0 else len(data)


def pt_recording(style, cpus=0, is_snapshot=False, has_times=None):
    config = style.has_clock * (0x400 | 0x200 | encoders.MTC_SHIFT << 14)
    config |= (not style.compresses_returns) * 0x800 | style.counts_cycles * 2
    has_times = style.has_clock if has_times is None else has_times
    flags = 0 if style.traces_kernel else USER_ONLY
    recording = Traced("intel_pt//", config, "x86_64", cpus, has_times, flags)
    words = [PMU, 0, 1, 0, 1, 0x400, 0x800, 2 * bool(cpus), is_snapshot, bool(cpus), 0x200, 0x3C000]
    recording.describe(1, [*words, encoders.TSC_PER_CRYSTAL, 1, 2, encoders.BUS_RATIO, 0])
    return recording


def one_thread(traced, style=None, data=None, **more):
    """A PT recording of the first thread of a Program, or of DATA in its place."""
    style = style or encoders.PtStyle()
    encoder = encoders.Pt(traced.code, style, START_NS)
    data = encoder.run(traced.steps).data if data is None else data
    recording = pt_recording(style, **more)
    recording.load(traced.path)
    recording.start()
    recording.trace(data, time=2 * START_NS)
    return recording


def scheduled(traced, style, cpus=2, slice_size=3001):
    """The threads of a Program take turns on CPUS, and each moves on to the next CPU each time.

    Returns the recording, and {tid: its execution with the interrupts}.
    """
    recording = pt_recording(style, cpus)
    recording.load(traced.path)
    tids = [synth.PID + number for number in range(len(traced.threads))]
    for tid in tids[1:]:
        recording.fork(synth.PID, synth.PID, tid)
    waiting = [
        (tid, executions.slices(steps, slice_size))
        for tid, steps in zip(tids, traced.threads, strict=True)
    ]
    units = [encoders.Pt(traced.code, style) for _ in range(cpus)]
    ran, now = {tid: [] for tid in tids}, START_NS
    while waiting:
        for cpu, (tid, parts) in enumerate(waiting[:cpus]):
            steps = next(parts, None)
            if not steps:
                waiting.remove((tid, parts))
                continue
            recording.start(tid, cpu=cpu, time=now + cpu)
            recording.switch(tid, False, cpu=cpu, time=now + cpu + 10)
            units[cpu].wait_until(now + 1000 + cpu)
            recording.switch(tid, True, cpu=cpu, time=units[cpu].run(steps).tsc + 1000)
            ran[tid] += steps
        waiting, now = waiting[1:] + waiting[:1], recording.clock + 1000
    for cpu, unit in enumerate(units):
        recording.trace(unit.data, cpu)
    return recording, ran


def spe_recording(cpus=1, has_clock=True, period=1, lists_cores=False):
    recording = Traced("arm_spe_0//", int(has_clock), "aarch64", cpus, has_clock)
    recording.events[0].period = period
    recording.events[0].sample_type |= synth.DATA_SRC | synth.WEIGHT
    words = [2, 4, PMU, max(cpus, 1)] if lists_cores else [PMU, bool(cpus)]
    for cpu in range(max(cpus, 1) * lists_cores):
        words += [0x1010101010101010, cpu, 4, NEOVERSE_V1, PMU, 256, 0]
    if not lists_cores:
        recording.features[9] = recording.string(f"{NEOVERSE_V1:#018x}")
    recording.describe(4, words)
    return recording


def etm_recording(cpus=1, is_ete=False, has_clock=False):
    config = 1 << 14 | has_clock << 28
    recording = Traced("cs_etm//", config, "aarch64", cpus, True)
    words = [1, PMU << 32 | cpus, 0]
    for cpu in range(cpus):
        registers = [0x41 | has_clock << 11, 0x10 + 2 * cpu, 0x28000EA1]
        registers += [0x4100FFF0 if is_ete else 0x4100F443, 0x488, 0, 0xCC]
        registers += [0x47705A13] * is_ete + [has_clock]
        magic = 0x5050505050505050 if is_ete else 0x4040404040404040
        words += [magic, cpu, len(registers), *registers]
    recording.describe(3, words)
    return recording


BRANCH_LINE = re.compile(r"^ *(-?\d+) +(?:([\d.]+): +)?(.*?) *(\w+) => +(\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Listed:
    tid: int
    time: str
    flags: str
    source: int
    target: int


def listed_branches(path, *flags, by=perfmill, has_times=True, letters="b"):
    fields = "tid,flags,ip,addr" + ",time" * has_times
    text = by("script", "-i", path, f"--itrace={letters}", "--ns", "-F", fields, *flags).stdout
    found = BRANCH_LINE.findall(text)
    return [Listed(int(t), time, how, int(a, 16), int(b, 16)) for t, time, how, a, b in found]


def pairs(listed, tid=None):
    return [(one.source, one.target) for one in listed if tid in (None, one.tid)]


def kinds(listed):
    """perf 6.1 has no word for the branch with which a trace starts."""
    return [one.flags.replace("tr strt jmp", "tr strt") for one in listed]


def counted(path, binary, *flags):
    """The ranges and the branches that `convert` finds in a static BINARY, and its messages."""
    form = ("--binary", binary, "--to", "text-samples", "-o", "-")
    result = perfmill("convert", path, *form, *flags)
    ranges, branches = executions.parse_text_samples(result.stdout, BASE)
    return ranges, branches, result.stderr
