"""The fuzz targets: for each parser, the commands that reach it, and seeds of our own."""

import gzip
import io
import lzma
import shutil
import struct
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from support import encoders, executions, synth, traced
from support.synth import Event, Recording
from support.tools import ROOT, perf_record, perfmill, run, tool

EXAMPLE = ROOT / "examples/primes"
TEXT, KERNEL = 0x400000, 0xFFFFFFFF81000000
OUT = "-q -j1 -o /dev/null"
SEARCH = "--symfs root"
# Made-up samples would not fit a binary's code, so only an id gets it past the search.
BUILD_ID = bytes(range(20))
WITH_ID = f"-Wl,--build-id=0x{BUILD_ID.hex()}"
PROGRAM = "--binary root/opt/primes/primes"


@dataclass
class Target:
    commands: list
    seeds: object  # called in the target's folder, where it may also leave fixed files
    file: str = "input"
    env: dict = field(default_factory=dict)


def converted(form, *flags):
    inputs = (EXAMPLE / "perf.data", "--symfs", EXAMPLE / "root")
    return perfmill("convert", *inputs, *flags, "--to", form, "-o", "-", text=False).stdout


def printed(*flags):
    command = ("script", EXAMPLE / "perf.data", "--symfs", EXAMPLE / "root", *flags)
    return perfmill(*command, text=False).stdout[:3000]


def eventful(order="<"):
    """A little of everything that a recording can hold."""
    fields = (1 << 25) - 1 & ~synth.WEIGHT
    rich = Event("rich", fields, read_format=0b11111, branch_sample_type=1 << 17 | 8)
    rich.user_registers, rich.interrupt_registers, rich.stack_size = 0x1FF, 3, 32
    plain = Event("plain", synth.BASIC | synth.IDENTIFIER | synth.CALLCHAIN, ids=(2, 3))
    recording = Recording(rich, plain, order=order)
    recording.raw(synth.ID_INDEX, recording.words([2, 2, 0, 0, 5, 3, 1, 1, 5, 0, 0, 77, 1]))
    recording.raw(synth.TIME_CONV, recording.words([31, 1 << 30, 5, 0, 0, 1]))
    recording.kernel(KERNEL, 0x1000, time=0)
    recording.kernel(KERNEL + 0x2000, 0x1000, "/m.ko", offset=0, time=0)
    recording.raw(synth.FINISHED_INIT)
    recording.comm("app", exec=True)
    recording.mmap(TEXT, 0x1000, "/opt/primes/primes")
    recording.build_id("/other", b"\1" * 20, stray_zeros=36)
    recording.fork(101, 100)
    recording.side(synth.KSYMBOL, recording.pack("QIHH", KERNEL + 0x4000, 9, 1, 0) + b"bpf\0" * 2)
    recording.side(synth.CGROUP_RECORD, recording.words([7]) + b"/slice\0\0")
    calls = [synth.CONTEXT_USER, TEXT + 0x140, TEXT + 0x150]
    more = {"registers": [TEXT + 0x140] * 9, "stack": bytes(32), "raw": b"1234", "cgroup": 7}
    more |= {"branches": [(TEXT + 0x160, TEXT + 0x140)] * 3, "read": [1, 1, 1, 50, 1, 0]}
    recording.sample(TEXT + 0x140, calls, **more)
    recording.round()
    waiting = [synth.CONTEXT_KERNEL, KERNEL, synth.CONTEXT_USER_DEFERRED, 5]
    recording.sample(KERNEL, waiting, event=1, misc=synth.KERNEL)
    recording.side(synth.CALLCHAIN_DEFERRED, recording.words([5, 1, TEXT + 0x140]))
    recording.sample(KERNEL, event=1, id=3, misc=synth.GUEST_KERNEL)
    recording.side(synth.LOST, recording.words([1, 10]))
    recording.exit(101)
    return recording


def look_ahead():
    """Bursts of the example program, with one of each fact about them."""
    fields = synth.BASIC | synth.BRANCH_STACK
    recording = Recording(Event(sample_type=fields, branch_sample_type=9))
    pairs = ("computed_branches", "look-ahead", "burst_facts", "1")
    recording.features[28] = recording.pack("I", 2) + b"".join(map(recording.string, pairs))
    recording.comm("primes", exec=True)
    recording.mmap(TEXT, 0x10000, "/opt/primes/primes")
    for address in range(TEXT + 0x1100, TEXT + 0x1300, 43):
        recording.sample(address, branches=[(address + 24, address)] * 2)
    for number in (*range(9), 16, 32, 34, 48, 80):
        recording.side(11, recording.words([TEXT + 0x1140, 50, 0x4C41 << 48 | number << 32]))
    return recording.file_bytes()


def recordings(folder):
    made = perf_record(folder / "made.data", "true", flags=("-g", "--switch-events"))
    return [eventful().file_bytes(), eventful(">").file_bytes(), made.read_bytes(), look_ahead()]


def pipes(folder):
    packed = eventful()
    data = run(tool("zstd"), "-c", input=b"".join(packed.records), text=False).stdout
    packed.records = []
    packed.raw(synth.COMPRESSED, data[:99])
    packed.raw(synth.COMPRESSED2, packed.words([len(data) - 99]) + data[99:])
    return [eventful().pipe_bytes(), packed.pipe_bytes()]


FORMAT = b"""name: event\nID: 7\nformat:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n
\tfield:char comm[4];\toffset:8;\tsize:4;\tsigned:0;
\tfield:int state;\toffset:12;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] path;\toffset:16;\tsize:4;\tsigned:0;\n
print fmt: "%s %s %d %s", REC->comm, __get_str(path), REC->state / 2, REC->state ? \
__print_flags(REC->state, "|", { 1, "S" }, { 2, "D" }) : "R"\n"""


def tracepoints(folder):
    recording = Recording(Event("group:event", synth.BASIC | synth.RAW, type=2, config=7))
    recording.sample(TEXT, raw=struct.pack("<Q4siHH4s", 7, b"app", 3, 20, 4, b"/a/"))
    head = b"\x17\x08\x44tracing0.6\0\0\x08" + struct.pack("<I", 4096)
    head += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
    formats = struct.pack("<II", 0, 1) + b"group\0" + struct.pack("<IQ", 1, len(FORMAT)) + FORMAT
    recording.features[1] = head + formats + bytes(16)
    return [recording.file_bytes()]


def simpleperf(folder):
    first, second = eventful(), eventful()
    for recording in (first, second):
        recording.mmap(0x500000, 0x1000, "/lib.so")
        recording.sample(0x500010, event=1)
    entry = b"/lib.so\0" + struct.pack("<IQIQI", 2, 0, 1, 16, 8) + b"name\0" + bytes(8)
    first.features[128] = struct.pack("<I", len(entry)) + entry
    entry = b"\x0a\x07/lib.so\x10\x02\x22\x0a\x08\x10\x10\x08\x1a\x04name\x32\x02\x08\x00"
    second.features[132] = struct.pack("<I", len(entry)) + entry
    return [first.file_bytes(), second.file_bytes()]


def sweep(folder, path, module=False):
    """fixed.data, whose stack dumps and branches lie all over the start of a binary."""
    fields = synth.BASIC | synth.BRANCH_STACK | synth.REGS_USER | synth.STACK_USER
    recording = Recording(
        Event(sample_type=fields, branch_sample_type=8, user_registers=0x1FF, stack_size=64)
    )
    recording.mmap(TEXT, 0x10000, path, build_id=BUILD_ID)
    if module:
        recording.kernel(KERNEL, 0x1000, path + ".ko", offset=0)
    for address in range(TEXT, TEXT + 0x600, 43):
        branches = [(address + 24, address), (address + 90, address + 8)]
        dump = {"registers": [0x7000] * 8 + [address], "stack": recording.words([address + 9] * 8)}
        recording.sample(address, branches=branches, **dump)
        if module:
            recording.sample(KERNEL + address - TEXT, misc=synth.KERNEL)
    recording.save(folder / "fixed.data")


def binaries(*builds):
    def make(folder):
        sweep(folder, "/app", module=True)
        (folder / "root/app.ko").symlink_to("app")
        seeds = []
        for compiler, *flags in builds:
            linking = ("-O2", "-nostdlib", "-Wl,-z,noseparate-code", "-fPIC", "-w", WITH_ID)
            run(tool(compiler), EXAMPLE / "primes.c", *linking, *flags, "-o", folder / "seed")
            seeds.append((folder / "seed").read_bytes())
        return seeds

    return make


GO_TABLE = """
    .text
    .globl _start
_start: .fill 0x400, 1, 0x90
    .section .gopclntab, "a"
table: .long 0xfffffff1, 0x08010000
    .quad 1, 0, _start, names - table, 0, 0, 0, rows - table
names: .asciz "main.main"
rows: .long 0, 12, 0x400, 0, 0
"""


def go_tables(folder):
    sweep(folder, "/app")
    flags = ("-nostdlib", "-static", "-s", "-Wl,-z,noseparate-code", WITH_ID)
    run(tool("gcc"), *flags, "-xassembler", "-", "-o", folder / "seed", input=GO_TABLE)
    return [(folder / "seed").read_bytes()]


def kernel_symbols(folder):
    eventful().save(folder / "fixed.data")
    lines = (f"{KERNEL:x} T _text", f"{KERNEL + 8:x} t f", f"{KERNEL + 0x2000:x} t g\t[m]")
    return ["\n".join(lines).encode()]


def jit(seed):
    def make(folder):
        recording = Recording()
        recording.mmap(TEXT, 0x1000, "//anon")
        recording.mmap(0x500000, 0x1000, "/tmp/jit-100.dump")
        for address in range(TEXT, TEXT + 0x100, 16):
            recording.sample(address)
        recording.save(folder / "fixed.data")
        return [seed]

    return make


JITDUMP = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 100, 0, 0)
JITDUMP += (
    struct.pack("<IIQIIQQQQ", 0, 80, 5, 100, 100, TEXT, TEXT, 16, 1) + b"method\0\0" + bytes(16)
)
JITDUMP += struct.pack("<IIQIIQQQQQ", 1, 64, 9, 100, 100, TEXT, TEXT, TEXT + 32, 16, 1)

LLVM_TEXTS = (
    b"hot:2000:10\n 2.1: 100\n 7: 100 f:99 g:1\n 8: callee:200\n  1: 100\n !CFGChecksum: 5\n",
    b"[main:3 @ leaf]:100:5\n 1: 100\n !Attributes: 1\n",
)


def compiler_profiles(*forms):
    def make(folder):
        (folder / "seed").write_bytes(LLVM_TEXTS[0].split(b" !")[0])
        command = ("convert", folder / "seed", "-o", "-", "--to")
        return [perfmill(*command, *form.split(), text=False).stdout for form in forms]

    return make


def gcov_profiles(folder):
    return [converted("gcov", "--gcov-version", version) for version in (1, 2, 3)]


def packed_inputs(_):
    archive, recording = io.BytesIO(), Recording()
    recording.sample(TEXT)
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in (("a/perf.data", recording.file_bytes()), ("a/notes", b"text")):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    plain = archive.getvalue()[:4096]
    return [plain, lzma.compress(plain), gzip.compress(b"main;f 0.5 2\n")]


def digests(folder):
    command = ("convert", "-", "--symfs", EXAMPLE / "root", "--to", "digest", "-o", "-")
    seeds = []
    for sealed in (converted("digest"), perfmill(*command, input=look_ahead(), text=False).stdout):
        frame = sealed[sealed.index(b"\x28\xb5\x2f\xfd") : -4]
        seeds.append(run(tool("zstd"), "-dc", input=frame, text=False).stdout)
    return seeds


def sdt_notes(folder):
    source = "#include <sys/sdt.h>\nvoid f(int a, long *b) { DTRACE_PROBE3(p, n, a, b[2], 7); }"
    flags = ("-O2", "-shared", "-nostdlib", "-Wl,-z,noseparate-code")
    run(tool("gcc"), *flags, "-xc", "-", "-o", folder / "seed", input=source)
    return [(folder / "seed").read_bytes()]


def nettraces(folder):
    def text(words):
        return (words + "\0").encode("utf-16-le")

    def begin(name, version):
        return b"\5\5\1" + struct.pack("<III", version, version, len(name)) + name + b"\6"

    def add_block(data, name, events):
        body = struct.pack("<HHQQ", 20, 1, 0, 9)
        body += b"".join(bytes([0x81, id, 1, len(event)]) + event for id, event in events)
        data += begin(name, 2) + struct.pack("<I", len(body))
        return data + bytes(-len(data) % 4) + body + b"\6"

    def metadata(id, event, version):
        provider = text("Microsoft-Windows-DotNETRuntime")
        numbers = struct.pack("<QIII", 1, version, 4, 0)
        return 0, struct.pack("<I", id) + provider + struct.pack("<I", event) + text("") + numbers

    data = b"Nettrace" + struct.pack("<I", 20) + b"!FastSerialization.1" + begin(b"Trace", 4)
    data += struct.pack("<8HQQ4I", 2026, 1, 4, 1, 0, 0, 0, 0, 0, 10**9, 8, 7, 2, 1) + b"\6"
    data = add_block(data, b"MetadataBlock", [metadata(1, 2, 1), metadata(2, 143, 1)])
    method = struct.pack("<QQQIII", 1, 2, TEXT, 16, 3, 8) + text("T") + text("M") + text("void ()")
    return [add_block(data, b"EventBlock", [(1, bytes(10)), (2, method + bytes(2))]) + b"\1"]


BRANCH_TEXT = b"""PERF_RECORD_MMAP2 1/1: [0x400000(0x1000) @ 0 00:00 0 0]: r-xp /opt/primes/primes
  400150 0x400160/0x400140/P/-/-/0  0x400170/0x400150/M/-/-/0\n"""

STACK_COMMANDS = [
    f"convert input --to {form} {SEARCH} {OUT}" for form in ("pprof", "flamegraph", "digest")
]
STACK_COMMANDS += [f"report input {SEARCH} {OUT}"]
PROFILE_COMMANDS = [f"merge input input {OUT}", f"dump input {OUT}", f"diff input input {OUT}"]
BRANCH_COMMANDS = [
    f"convert input --to {form} {PROGRAM} {OUT}" for form in ("llvm", "gcov", "bolt")
]
RECORDING_COMMANDS = [
    f"{command} input {SEARCH} {OUT}"
    for command in (
        "convert --to pprof",
        "convert --to digest",
        "convert --to llvm",
        "convert --to perf",
        "convert --to trace-zip",
        "info --json",
        "script --header --show-mmap-events --show-task-events",
        "report",
        "dump",
        "scrub",
    )
]
FIXED = f"convert fixed.data {SEARCH} {OUT}"
CLANG = ("clang-19", "-g", "-static")


def hardware_trace(kind):
    """Short parts of a real execution, whose program stays beside the input."""

    def seeds(folder):
        program = traced.program(processor="x86_64" if kind == "pt" else "aarch64")
        shutil.copy(program.path, folder / "walk")
        parts = list(executions.slices(program.steps[20000:], 700))[:2]
        return [seed.file_bytes() for seed in TRACE_SEEDS[kind](program, parts)]

    return seeds


def with_buffers(recording, program, buffers, **more):
    recording.load(program.path)
    recording.start()
    recording.switch(synth.PID, False)
    for data in buffers:
        recording.trace(data, time=2 * traced.START_NS, **more)
    return recording


def pt_seeds(program, parts):
    for style, is_snapshot in (
        (encoders.PtStyle(counts_cycles=True, psb_bytes=80, traces_kernel=True), False),
        (encoders.PtStyle(has_clock=False, defers_targets=True, tnt_bits=47), True),
    ):
        buffers = [encoders.Pt(program.code, style, traced.START_NS).run(p).data for p in parts]
        yield with_buffers(traced.pt_recording(style, 1, is_snapshot), program, buffers)


def spe_seeds(program, parts):
    for ticks in (0, traced.START_NS):
        records = encoders.spe_sample(parts[0], program.code, 20, ticks, tid=synth.PID)[0]
        records.append(encoders.spe_record(TEXT, b"\x49\x00", data=8, source=14))
        recording = traced.spe_recording(has_clock=bool(ticks), lists_cores=bool(ticks))
        yield with_buffers(recording, program, [b"".join(records)])


def coresight_seeds(program, parts):
    buffers = [encoders.etm(part, program.code, synth.PID, traced.START_NS) for part in parts]
    yield with_buffers(traced.etm_recording(1, True, True), program, buffers, flags=traced.UNFRAMED)
    framed = [encoders.frames({0x10: buffers[0], 0x12: buffers[1]})]
    yield with_buffers(traced.etm_recording(2), program, framed)


TRACE_SEEDS = {"pt": pt_seeds, "spe": spe_seeds, "coresight": coresight_seeds}
TRACE_COMMANDS = [
    f"script input --itrace=i50ibeglM --binary walk {OUT}",
    f"convert input --to text-samples --binary walk {OUT}",
    f"convert input --to firefox --binary walk {OUT}",
    f"dump input {OUT}",
]

TARGETS = {
    **{kind: Target(TRACE_COMMANDS, hardware_trace(kind)) for kind in TRACE_SEEDS},
    "recording": Target(RECORDING_COMMANDS, recordings),
    "pipe": Target(RECORDING_COMMANDS, pipes),
    "rewriting": Target(
        [
            f"scrub input --hide-aslr --hash-names --hash-paths --hash-key k {SEARCH} {OUT}",
            f"inject input --guest input,100 {OUT}",
        ],
        recordings,
    ),
    "tracepoints": Target(
        [f"script input {SEARCH} {OUT}", f"script --json input {SEARCH} {OUT}"], tracepoints
    ),
    "simpleperf": Target([f"convert input --to folded {SEARCH} {OUT}"], simpleperf),
    "elf": Target(
        [f"{FIXED} --to pprof"],
        binaries(
            ("gcc", "-g", "-shared"),
            ("gcc", "-gdwarf-4", "-gz", "-static"),
            ("gcc", "-g", "-r"),
            CLANG,
        ),
        "root/app",
    ),
    "go-symbols": Target([f"{FIXED} --to folded"], go_tables, "root/app"),
    "probes-and-blocks": Target(
        [
            f"{FIXED} --binary root/app --to {form}"
            for form in ("llvm", "gcov", "bolt", "propeller --symbol-order order")
        ],
        binaries((*CLANG, "-fpseudo-probe-for-profiling", "-fbasic-block-address-map")),
        "root/app",
    ),
    "kallsyms": Target([f"{FIXED} --to folded --kallsyms input"], kernel_symbols),
    "perf-map": Target(
        [f"{FIXED} --to folded --jit-dir ."], jit(b"0x400000 20 f\n400010 8 g h\n"), "perf-100.map"
    ),
    "jitdump": Target([f"{FIXED} --to folded --jit-dir ."], jit(JITDUMP), "jit-100.dump"),
    "pprof": Target(
        STACK_COMMANDS, lambda _: [converted("pprof"), gzip.decompress(converted("pprof"))]
    ),
    "digest": Target(STACK_COMMANDS + BRANCH_COMMANDS, digests, env={"FUZZ_SEALS_DIGEST": 1}),
    "folded": Target(STACK_COMMANDS, lambda _: [converted("folded")[:999].rsplit(b"\n", 1)[0]]),
    "script-text": Target(STACK_COMMANDS, lambda _: [printed(), printed("-G")]),
    "packed": Target([f"convert input --to folded {OUT}"], packed_inputs),
    "trace-zip": Target(
        [f"convert input --to folded {SEARCH} {OUT}"], lambda _: [converted("trace-zip")]
    ),
    "branch-text": Target(BRANCH_COMMANDS, lambda _: [BRANCH_TEXT, converted("text-samples")]),
    "nettrace": Target(["@nettrace"], nettraces),
    "sdt-notes": Target(["@sdt"], sdt_notes),
    "llvm-text": Target(PROFILE_COMMANDS, lambda _: LLVM_TEXTS),
    "llvm-binary": Target(
        PROFILE_COMMANDS, compiler_profiles("llvm", "llvm-binary", "llvm --compress --md5")
    ),
    "gcov": Target(PROFILE_COMMANDS, gcov_profiles),
}


def prepare(target: Target, folder: Path):
    """Lays out the folder that the fuzzer runs in, and returns its environment."""
    shutil.rmtree(folder / "root", ignore_errors=True)
    shutil.copytree(EXAMPLE / "root", folder / "root")
    (folder / "corpus").mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds(folder)):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    return {"FUZZ_FILE": target.file, "FUZZ_COMMANDS": "\n".join(target.commands)} | target.env
