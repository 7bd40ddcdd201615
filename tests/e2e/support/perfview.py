"""Reads a trace.zip by PerfView's rules, refusing whatever its parser would get wrong."""

import re
import tempfile
import zipfile
from collections import Counter
from dataclasses import dataclass, field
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
    times = [sample.ms for sample in samples]
    assert times == sorted(times)
    return samples


def cpu_weights(samples):
    """(sample, ms): the time to the next CPU sample on its CPU. The last ones are dropped."""
    last = {}
    for sample in samples:
        if sample.kind == "cpu":
            if before := last.get(sample.cpu):
                yield before, sample.ms - before.ms
            last[sample.cpu] = sample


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
        yield since, samples[-1].ms - since.ms


def total_ms(weights, name):
    return sum(ms for sample, ms in weights if sample.has(name))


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

    def check_traces(self):
        for name, data in self.members.items():
            folder, _, base = name.rpartition("/")
            if base == "metadata":
                assert data.startswith(b"\x57\x1d\xd1\x75"), "metadata must come in packets"
                assert folder.endswith("64-bit")
            elif folder + "/metadata" in self.members:
                assert re.fullmatch(r"channel\w*_\d+", base), name

    @property
    def cpu_samples(self):
        """Those that were recorded, without the idle ones between."""
        return [s for s in self.samples if s.kind == "cpu" and not s.has("idle_or_not_recorded")]

    def events(self):
        """Every CTF event, as babeltrace2 reads it: a dict with name, time, pid and fields."""
        with tempfile.TemporaryDirectory() as folder:
            with zipfile.ZipFile(self.path) as archive:
                archive.extractall(folder)
            result = run(tool("babeltrace2"), "--clock-seconds", "--no-delta", folder)
        assert not result.stderr
        events = [CTF_EVENT.fullmatch(line) for line in result.stdout.split("\n")[:-1]]
        assert all(events), result.stdout[:2000]
        return [event.groupdict() for event in events]

    def event_counts(self):
        return Counter(event["name"] for event in self.events())
