"""Reads a trace.zip by PerfView's rules, refusing whatever its parser would get wrong."""

import re
import struct
import tempfile
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from support.tools import run, tool

HEAD = re.compile(
    r"(?P<comm>\S(?:.*?\S)?) +(?P<pid>\d+)/(?P<tid>\d+) +\[(?P<cpu>\d+)\] +(?P<time>\d+\.\d+): +"
    r"(?P<period>\d+) +(?P<event>[^:\s]+):(?P<rest>.*)"
)
FRAME = re.compile(r"\t *[0-9a-f]+ (?P<symbol>\S.*) \((?P<dso>[^()]+)\)")
SWITCH = re.compile(
    r"sched_switch: prev_comm=[^=]+ prev_pid=(\d+) prev_prio=\d+ prev_state=[A-Za-z] ==> "
    r"next_comm=[^=]+ next_pid=(\d+) next_prio=\d+"
)
EXIT = re.compile(r"sched_process_exit: comm=[^=]+ pid=(\d+) prio=\d+")
CTF_EVENT = re.compile(
    r"\[(?P<time>[\d.]+)\] (?:\S+ )?(?P<name>\S+): \{ cpu_id = \d+ \}, "
    r"\{ vpid = (?P<pid>-?\d+), vtid = (?P<tid>-?\d+), procname = \"(?P<comm>.*?)\" \}, "
    r"\{(?P<fields>.*)\}"
)

# Of the names in PerfView's table of CTF events, those that perfmill may write. It drops any other.
RUNTIME_EVENTS = """
    GCStart_V1 GCStart_V2 GCEnd_V1 GCRestartEEBegin_V1 GCRestartEEEnd_V1 GCSuspendEEBegin_V1
    GCSuspendEEEnd_V1 GCHeapStats_V1 GCCreateSegment_V1 GCFreeSegment_V1 GCAllocationTick_V3
    GCCreateConcurrentThread_V1 GCTerminateConcurrentThread_V1 GCFinalizersBegin_V1
    GCFinalizersEnd_V1 GCTriggered GCGenerationRange GCMarkWithType GCJoin_V2 GCPerHeapHistory_V3
    GCGlobalHeapHistory_V2 GCBulkRootEdge GCBulkRootConditionalWeakTableElementEdge GCBulkNode
    GCBulkEdge GCBulkSurvivingObjectRanges GCBulkMovedObjectRanges GCBulkRootStaticVar BulkType
    GCSampledObjectAllocationHigh GCSampledObjectAllocationLow SetGCHandle DestroyGCHandle
    FinalizeObject PinObjectAtGCTime IncreaseMemoryPressure DecreaseMemoryPressure
    IOThreadCreate_V1 IOThreadTerminate_V1 ThreadPoolWorkerThreadStart ThreadPoolWorkerThreadStop
    ThreadPoolWorkerThreadWait ThreadPoolWorkerThreadAdjustmentSample
    ThreadPoolWorkerThreadAdjustmentAdjustment ThreadPoolWorkerThreadAdjustmentStats
    ThreadPoolWorkingThreadCount ThreadPoolEnqueue ThreadPoolDequeue ThreadPoolIOEnqueue
    ThreadPoolIODequeue ThreadPoolIOPack ThreadCreating ThreadRunning ThreadCreated ThreadTerminated
    ExceptionThrown_V1 ExceptionThrownStop ExceptionCatchStart ExceptionCatchStop
    ExceptionFinallyStart ExceptionFinallyStop ExceptionFilterStart ExceptionFilterStop
    ContentionStart_V1 ContentionStart_V2 ContentionStop ContentionStop_V1 LockCreated
    MethodLoad_V1 MethodLoad_V2 MethodUnload_V1 MethodUnload_V2 MethodLoadVerbose_V1
    MethodLoadVerbose_V2 MethodUnloadVerbose_V1 MethodUnloadVerbose_V2 MethodJittingStarted_V1
    MethodJitInliningSucceeded MethodJitTailCallSucceeded MethodILToNativeMap ILStubGenerated
    ModuleLoad_V2 ModuleUnload_V2 DomainModuleLoad_V1 AssemblyLoad_V1 AssemblyUnload_V1
    AppDomainLoad_V1 AppDomainUnload_V1 RuntimeInformationStart EventSource
    TieredCompilationSettings TieredCompilationPause TieredCompilationResume
    TieredCompilationBackgroundJitStart TieredCompilationBackgroundJitStop
"""
PRIVATE_EVENTS = """
    GCDecision_V1 GCSettings_V1 GCOptimized_V1 GCFullNotify_V1 PrvGCMarkStackRoots_V1
    PrvGCMarkFinalizeQueueRoots_V1 PrvGCMarkHandles_V1 PrvGCMarkCards_V1 BGCBegin BGC1stNonConEnd
    BGC1stConEnd BGC2ndNonConBegin BGC2ndNonConEnd BGC2ndConBegin BGC2ndConEnd BGCPlanEnd
    BGCSweepEnd BGCDrainMark BGCRevisit BGCOverflow BGCAllocWaitBegin BGCAllocWaitEnd
    PrvFinalizeObject PinPlugAtGCTime MulticoreJit
"""
# PerfView finds their fields by place, so a payload must be just this.
PROCESS_EVENTS = {
    "sched_process_exec": r' filename = ".*", tid = -?\d+, old_tid = -?\d+ ',
    "sched_process_exit": r' comm = ".{0,15}", tid = -?\d+, prio = -?\d+ ',
}
KNOWN_EVENTS = {
    *PROCESS_EVENTS,
    *(f"DotNETRuntime:{name}" for name in RUNTIME_EVENTS.split()),
    *(f"DotNETRuntimePrivate:{name}" for name in PRIVATE_EVENTS.split()),
}


@dataclass
class Sample:
    comm: str
    pid: int
    tid: int
    cpu: int
    ms: float
    event: str
    kind: str  # "cpu", "switch" or "exit"
    threads: tuple  # prev and next, or the one that exits
    frames: list = field(default_factory=list)  # (symbol, dso), leaf first

    def has(self, name):
        return any(name in symbol for symbol, _ in self.frames)

    @property
    def is_idle(self):
        """It was not recorded, but put in to end the sample before it."""
        return self.has("idle_or_not_recorded")


def parse_head(line):
    head = HEAD.fullmatch(line)
    assert head, f"not a sample: {line!r}"
    comm = head["comm"]
    assert not comm.startswith("#"), line
    assert not re.search(r"(^|\s)\d+/\d", comm), f"the name reads as ids: {line!r}"
    assert not (comm[0] in "-:" and " " in comm), line
    assert int(head["period"]) < 2**31, line
    kind, threads = "cpu", ()
    for name, pattern in (("switch", SWITCH), ("exit", EXIT)):
        if found := pattern.fullmatch(head["rest"]):
            kind, threads = name, tuple(map(int, found.groups()))
    assert kind != "cpu" or re.fullmatch(r"([a-zA-Z]*:)?", head["rest"]), line
    numbers = (int(head[name]) for name in ("pid", "tid", "cpu"))
    return Sample(comm, *numbers, float(head["time"]) * 1000, head["event"], kind, threads)


def parse_frame(line):
    frame = FRAME.fullmatch(line)
    assert frame, f"not a frame: {line!r}"
    symbol, dso = frame.groups()
    base = dso.rsplit("/", 1)[-1]
    assert base and not re.fullmatch(r"jitted-.*\.so", base), line
    if base.endswith(".map"):
        assert re.search(r"(^| )\[\S+\] \S", symbol), f"a map's frame names no assembly: {line!r}"
    return symbol, dso


def parse_text(data):
    text = data.decode("latin-1")
    assert text.endswith("\n\n") and "\r" not in text and "\0" not in text
    samples = []
    for block in text[:-2].split("\n\n"):
        head, *frames = block.split("\n")
        samples.append(parse_head(head))
        samples[-1].frames = [parse_frame(line) for line in frames]
    times = [sample.ms for sample in samples if not sample.is_idle]
    assert times == sorted(times)
    assert all(ms >= 0 for _, ms in cpu_weights(samples))
    mislabelled = [s for s, _, is_blocked in settled_samples(samples) if is_blocked and s.tid]
    assert not mislabelled, f"{len(mislabelled)} CPU samples show as blocked time"
    return samples


def settled_samples(samples):
    """(sample, ms, is_blocked) for CPU samples. PerfView settles one when it reads the next of its
    CPU, by the time between them and the state of its thread then. It drops the last ones."""
    last, blocked = {}, set()
    for sample in samples:
        if sample.kind == "switch":
            blocked.add(sample.threads[0])
        if sample.kind != "cpu":
            blocked.discard(sample.threads[-1])
            continue
        if before := last.get(sample.cpu):
            yield before, sample.ms - before.ms, before.tid in blocked
        last[sample.cpu] = sample


def cpu_weights(samples):
    return ((sample, ms) for sample, ms, _ in settled_samples(samples))


def blocked_weights(samples):
    """(sample, ms): from a switch that names a thread as prev to one that names it as next."""
    blocked = {}
    for sample in samples:
        if sample.kind == "switch":
            previous, following = sample.threads
            blocked.setdefault(previous, sample)
            if since := blocked.pop(following, None):
                yield since, sample.ms - since.ms
    for since in blocked.values():
        yield since, max(sample.ms for sample in samples) - since.ms


def total_ms(weights, name):
    return sum(ms for sample, ms in weights if sample.has(name))


def declared_layouts(metadata):
    """{event: its fields}. The packets' headers are cut out of the text first."""
    text, at = b"", 0
    while at < len(metadata):
        content_bits, packet_bits = struct.unpack_from("<II", metadata, at + 24)
        text += metadata[at + 37 : at + content_bits // 8]
        at += packet_bits // 8
    pattern = r'\nevent \{\s+name = "([^"]+)";.*?struct \{(.*?)\t\};\n\};'
    return {name: " ".join(body.split()) for name, body in re.findall(pattern, text.decode(), re.S)}


class TraceZip:
    def __init__(self, path):
        self.path = Path(path)
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
            assert len(members) == len(archive.namelist())
        root = self.path.name.removesuffix(".zip") + "/"
        assert all(name.startswith(root) for name in members), list(members)
        self.members = {name.removeprefix(root): data for name, data in members.items()}
        text = self.members.get("perf.data.txt")
        self.samples = [] if text is None else parse_text(text)
        self.check_traces()
        if any(name.endswith("/metadata") for name in self.members):
            self.check_events()

    def check_traces(self):
        for name, data in self.members.items():
            folder, _, base = name.rpartition("/")
            if base == "metadata":
                assert data.startswith(b"\x57\x1d\xd1\x75"), "metadata must come in packets"
                assert folder.endswith("64-bit")
            elif folder + "/metadata" in self.members:
                assert re.fullmatch(r"channel\w*_\d+", base), name

    def check_events(self):
        names = {event["name"] for event in self.all_events}
        assert names & KNOWN_EVENTS, f"the archive fails to open, as it knows none of {names}"
        for name in declared_layouts(self.members.get("ctf/ust/64-bit/metadata", b"")):
            is_meant_for_it = name.startswith("DotNET") or name.split(":")[-1] in PROCESS_EVENTS
            assert name in KNOWN_EVENTS or not is_meant_for_it, f"it has no event {name}"
        for event in self.all_events:
            assert re.fullmatch(PROCESS_EVENTS.get(event["name"], ".*"), event["fields"]), event
            if event["name"] in KNOWN_EVENTS:
                derailing = r"(?<!\\)\\(f|r|x0e|x0f)"
                assert not re.search(derailing, event["fields"]), f"it misreads a string: {event}"

    @property
    def cpu_samples(self):
        """Those that were recorded, without the idle ones between."""
        return [s for s in self.samples if s.kind == "cpu" and not s.is_idle]

    @cached_property
    def all_events(self):
        """Every CTF event, as babeltrace2 reads it: a dict with name, time, pid and fields."""
        with tempfile.TemporaryDirectory() as folder:
            with zipfile.ZipFile(self.path) as archive:
                archive.extractall(folder)
            for hidden in list(Path(folder).rglob("metadata.tsdl")):
                hidden.rename(hidden.with_suffix(""))
            result = run(tool("babeltrace2"), "--clock-seconds", "--no-delta", folder)
        assert not result.stderr
        events = [CTF_EVENT.fullmatch(line) for line in result.stdout.split("\n")[:-1]]
        assert all(events), result.stdout[:2000]
        return [event.groupdict() for event in events]

    def events(self):
        """Those that were recorded, without the one that lets PerfView open the archive."""
        return [e for e in self.all_events if 'EventSourceName = "perfmill"' not in e["fields"]]

    def event_counts(self):
        return Counter(event["name"] for event in self.events())
