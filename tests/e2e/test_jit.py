"""JIT code is named from perf maps and jitdumps: by time, in containers, and never wrongly."""

import itertools
import os
import random
import socket
from collections import Counter
from pathlib import Path

import pytest
from support import collecting, synth, tools
from support.collecting import Place, Target
from support.jit_files import CODE, Dump, Monotonic
from support.perfview import TraceZip

SECOND = 10**9


def record(folder, samples, kind=Monotonic, path="//anon", pid=synth.PID, host=None):
    """SAMPLES are (offset into the code, time)."""
    recording = kind()
    if host:
        recording.features[3] = recording.string(host)
    recording.comm("jit", pid=pid, time=1)
    recording.mmap(CODE, 1 << 32, path, pid=pid, time=2)
    recording.mmap(0x1000, 0x1000, f"/nowhere/jit-{pid}.dump", pid=pid, time=3)
    for offset, time in sorted(samples, key=lambda sample: sample[1]):
        recording.sample(CODE + offset, pid=pid, time=time)
    return recording.save(folder / "perf.data")


def names(*arguments):
    """The named leaves, and what was said."""
    stacks, said = tools.folded(*arguments)
    leaves = Counter()
    for stack, count in stacks.items():
        if not stack[-1].startswith(("[", "0x")):
            leaves[stack[-1]] += count
    return leaves, said


@pytest.mark.parametrize("order", "<>")
def test_a_jitdump_is_read_by_time(tmp_path, order):
    dump = Dump(order)
    first = dump.load("first", CODE, 0x100, 10 * SECOND)
    dump.record(2, 11 * SECOND, b"a line table")
    dump.load("second", CODE + 0x80, 0x100, 20 * SECOND)
    dump.move(first, CODE + 0x1000, 0x100, 30 * SECOND)
    dump.save(tmp_path)
    samples = [(0x90, 15), (0x10, 25), (0x90, 20), (0x17F, 25), (0x1010, 35)]
    unnamed = [(0x90, 5), (0x180, 25), (0x1010, 25)]
    path = record(tmp_path, [(offset, time * SECOND) for offset, time in samples + unnamed])
    assert names(path, "--jit-dir", tmp_path)[0] == {"first": 3, "second": 2}


@pytest.mark.threads
def test_overlapping_functions_agree_with_a_plain_search(tmp_path):
    generator = random.Random(6)
    loads = [("base", 0, 0x5000, SECOND)]
    for number, time in enumerate(generator.sample(range(2, 5000), 600)):
        size = generator.choice((1, 16, 200, 3000))
        loads.append((f"f{number}", generator.randrange(0x4000), size, time * SECOND))
    dump = Dump()
    for name, start, size, time in loads:
        dump.load(name, CODE + start, size, time)
    dump.save(tmp_path)
    offsets = [generator.randrange(0x4100) for _ in range(300)]
    samples = [
        (generator.choice(offsets), generator.randrange(1, 5100) * SECOND) for _ in range(9000)
    ]
    loads.sort(key=lambda load: -load[3])
    expected = Counter(
        next(name for name, start, size, at in loads if 0 <= offset - start < size and at <= time)
        for offset, time in samples
    )
    assert names(record(tmp_path, samples), "--jit-dir", tmp_path, "-j", 3)[0] == expected


def test_another_clock_gives_the_last_name_and_says_so(tmp_path):
    dump = Dump()
    dump.load("old", CODE, 16, 10 * SECOND)
    dump.load("new", CODE, 16, 20 * SECOND)
    dump.save(tmp_path)
    found, said = names(
        record(tmp_path, [(0, 15 * SECOND)], synth.Recording), "--jit-dir", tmp_path
    )
    assert found == {"new": 1} and "-k 1" in said


def test_cycle_counts_are_put_on_the_samples_clock(tmp_path):
    dump = Dump(flags=1)
    dump.load("old", CODE, 16, 10 * SECOND)
    dump.load("new", CODE, 16, 30 * SECOND)
    dump.save(tmp_path)

    def with_conversion():
        recording = synth.Recording()
        recording.raw(synth.TIME_CONV, recording.words([4, 8, SECOND]))  # half, plus a second
        return recording

    path = record(tmp_path, [(0, 15 * SECOND), (0, 17 * SECOND), (1, 18 * SECOND)], with_conversion)
    assert names(path, "--jit-dir", tmp_path)[0] == {"old": 1, "new": 2}


def test_a_cut_jitdump_gives_way_to_the_map_from_where_it_stops(tmp_path):
    dump = Dump()
    dump.load("early", CODE, 16, 10 * SECOND)
    dump.load("only dumped", CODE + 32, 16, 20 * SECOND)
    dump.load("lost", CODE, 16, 30 * SECOND)
    dump.save(tmp_path, cut=9)
    path = record(tmp_path, [(0, 15 * SECOND), (0, 35 * SECOND), (32, 35 * SECOND)])
    assert "cut short" in names(path, "--jit-dir", tmp_path)[1]
    (tmp_path / "perf-100.map").write_text(f"{CODE:x} 10 mapped\n")
    assert names(path, "--jit-dir", tmp_path)[0] == {"early": 1, "mapped": 1, "only dumped": 1}


def test_damaged_jitdumps_never_crash(tmp_path):
    dump = Dump()
    for number in range(8):
        dump.move(dump.load(f"f{number}", CODE + 16 * number, 16, SECOND), CODE, 8, 2 * SECOND)
    whole = b"".join(dump.parts)
    path = record(tmp_path, [(offset, 3 * SECOND) for offset in range(0, 200, 8)])
    generator = random.Random(1)
    for _ in range(30):
        data = bytearray(whole[: generator.randrange(len(whole))])
        for at in generator.sample(range(len(data)), len(data) // 40):
            data[at] = generator.choice((0, 0xFF, generator.randrange(256)))
        (tmp_path / "jit-100.dump").write_bytes(data)
        assert sum(tools.folded(path, "--jit-dir", tmp_path)[0].values()) == 25


@pytest.mark.parametrize("path", ["//anon", "/memfd:doublemapper (deleted)", "/app/System.dll"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_perf_map_names_each_kind_of_memory(tmp_path, path, encoding):
    lines = [f"{CODE:x} 20 replaced", "", f"0x{CODE:X} 10 int32 [A] B::C(x)", "no numbers"]
    lines += [f"{CODE + 64:x}\t0x10\tJS:*café a.js:1  ", f"{CODE + 99:x} 0 empty"]
    (tmp_path / "perf-100.map").write_bytes("\r\n".join(lines).encode(encoding))
    recording = record(tmp_path, [(0, 5), (16, 6), (64, 7), (99, 8)], path=path)
    found, said = names(recording, "--jit-dir", tmp_path)
    assert found == {"int32 [A] B::C(x)": 1, "replaced": 1, "JS:*café a.js:1": 1}
    assert "skipped 1 malformed function" in said


@pytest.fixture
def local_map():
    """In /tmp, for a pid that no process can have."""
    pid = 2**23 + os.getpid()
    path = Path(f"/tmp/perf-{pid}.map")
    path.write_text(f"{CODE:x} 10 local\n")
    yield pid, path
    path.unlink()


def test_a_local_map_is_used_only_where_it_can_belong(tmp_path, local_map):
    pid, path = local_map
    found, said = names(record(tmp_path, [(0, 5)], pid=pid))
    assert not found and "recorded on another host" in said
    recording = record(tmp_path, [(0, 5)], pid=pid, host=socket.gethostname())
    assert names(recording)[0] == {"local": 1}
    os.utime(path, (10**9, 10**9))
    found, said = names(recording)
    assert not found and "older than the process" in said
    assert names(recording, "--jit-dir", "/tmp")[0] == {"local": 1}


def test_symfs_holds_another_machines_map(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-100.map").write_text(f"{CODE:x} 10 theirs\n")
    assert names(record(tmp_path, [(0, 5)]), "--symfs", tmp_path)[0] == {"theirs": 1}


def share_of(stacks, name):
    return sum(count for stack, count in stacks.items() if name in stack[-1]) / sum(stacks.values())


@pytest.mark.parametrize("flag", ["--perf-prof", "--perf-basic-prof"])
def test_node_is_named_in_perfs_recording_and_in_a_collection(tmp_path, flag):
    place = Place(tmp_path)
    command = (tools.tool("node"), flag, "--no-turbo-inlining", collecting.PROGRAMS / "split.js")
    with Target(*command, cwd=tmp_path) as node, place.collect("t", "-pid", node.pid) as collector:
        node.ask("go")
        node.end()
        collector.finish(signal_number=None)
    Path(f"/tmp/perf-{node.pid}.map").unlink(missing_ok=True)
    trace = TraceZip(place.out / "t.trace.zip")
    assert any(sample.has("heavy") for sample in trace.cpu_samples)
    recording = tools.perf_record(
        tmp_path / "p", *command, flags=("-k1",), input="go\n", cwd=tmp_path
    )
    results = [tools.folded(source)[0] for source in (trace.path, recording)]
    for line in tools.run(tools.tool("perf"), "script", "-Fpid", "-i", recording).stdout.split()[
        :1
    ]:
        Path(f"/tmp/perf-{line}.map").unlink(missing_ok=True)
    for stacks in results:
        assert share_of(stacks, "heavy") > 0.4
        assert 2 < share_of(stacks, "heavy") / share_of(stacks, "light") < 4.5


def test_a_jit_in_a_pid_namespace_is_named(tmp_path):
    collecting.need_root()
    place = Place(tmp_path)
    collecting.build_c(tmp_path, "tiny_jit")
    script = "mount -t tmpfs none /tmp && exec ./tiny_jit"
    with Target(
        tools.tool("unshare"), "-mpf", "--kill-child", "sh", "-c", script, cwd=tmp_path
    ) as jit:
        with place.collect("t", "-pid", jit.child_pid()) as collector:
            jit.ask("go")
            collector.finish()
        (tmp_path / "raw").write_bytes(TraceZip(place.out / "t.trace.zip").members["perf.data"])
        assert share_of(tools.folded(tmp_path / "raw")[0], "compiled at run time") > 0.8
        jit.end()
    assert share_of(tools.folded(place.out / "t.trace.zip")[0], "compiled at run time") > 0.8
    assert share_of(tools.folded(tmp_path / "raw")[0], "compiled at run time") > 0.8
    tools.use_empty_cache()
    assert "JIT code has no names" in tools.folded(tmp_path / "raw")[1]


def test_a_worker_keeps_its_function_however_many_siblings_use_the_address(tmp_path):
    recording, dump, worker = Monotonic(), Dump(), 999
    recording.comm("app")
    recording.mmap(CODE, 1 << 20, "//anon")
    recording.mmap(0x1000, 0x1000, f"/nowhere/jit-{synth.PID}.dump")
    dump.load("inherited", CODE + 64, 64, recording.tick(None))
    recording.fork(worker, synth.PID)
    dump.load("own", CODE, 64, recording.tick(None), worker)
    for pid in range(1000, 6000):
        recording.fork(pid, synth.PID)
        dump.load("siblings", CODE, 128, recording.tick(None), pid)
        recording.sample(CODE, pid=pid)
        recording.exit(pid)
        recording.sample(CODE, pid=worker)
        recording.sample(CODE + 64, pid=worker)
    dump.save(tmp_path)
    found = names(recording.save(tmp_path / "perf.data"), "--jit-dir", tmp_path)[0]
    assert found == {"own": 5000, "inherited": 5000, "siblings": 5000}


@pytest.mark.threads
def test_code_is_inherited_through_any_number_of_forks(tmp_path):
    recording = synth.Recording()
    recording.mmap(CODE, 1 << 20, "//anon")
    for parent, pid in itertools.pairwise([synth.PID, *range(1000, 3000)]):
        recording.fork(pid, parent)
        recording.exit(parent)
    recording.sample(CODE, pid=pid)
    (tmp_path / f"perf-{synth.PID}.map").write_text(f"{CODE:x} 40 inherited\n")
    assert names(recording.save(tmp_path / "perf.data"), "--jit-dir", tmp_path)[0] == {
        "inherited": 1
    }
