"""Reading pprof files: perfmill's own, Go's, and broken ones."""

import gzip
import random
from collections import Counter

from support import pprof
from support.hosts import made_up_recording
from support.stored import field, pprof_bytes, write_pprof
from support.tools import corpus, drop_in, folded, perfmill

SAMPLES = [("main;parse+token", (3, 30), {"comm": "web"}), ("main;kernel!read", (1, 10))]
GO_PROGRAM = """package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

func usedNanoseconds() int64 {
	var used syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return used.Utime.Nano()
}

func main() {
	cpu, _ := os.Create("cpu" + os.Args[1])
	pprof.StartCPUProfile(cpu)
	for n := 0; n < 3e5 || usedNanoseconds() < 4e8; n++ {
		kept = append(kept[:min(len(kept), 5000)], make([]byte, 1000))
	}
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap" + os.Args[1])
	pprof.WriteHeapProfile(heap)
}
"""


def totals(*paths):
    """{(sample type, frames, labels): value}, summed over files by the tests' own decoder."""
    sums = Counter()
    for profile in map(pprof.load, paths):
        for sample in profile.samples:
            for kind, value in zip(profile.types, sample.values):
                sums[kind, tuple(sample.frames), tuple(sorted(sample.labels.items()))] += value
    return +sums


def test_profiles_written_by_go_are_added_up(tmp_path):
    (tmp_path / "main.go").write_text(GO_PROGRAM)
    for run in "12":
        pprof.go("run", "main.go", run, cwd=tmp_path)
    for kind in ("cpu", "heap"):
        parts = [tmp_path / f"{kind}{run}" for run in "12"]
        perfmill("merge", *parts, "-o", tmp_path / "sum")
        assert pprof.load(tmp_path / "sum").types == pprof.load(parts[0]).types
        assert totals(tmp_path / "sum") == totals(*parts) != {}
        assert "main.main" in pprof.go("tool", "pprof", "-top", "-cum", tmp_path / "sum").stdout
        pprof.go("tool", "pprof", "-top", "-diff_base", parts[0], tmp_path / "sum")
    heap = pprof.load(tmp_path / "sum")
    assert (heap.default_type, heap.period) == ("inuse_space", 512 * 1024)
    perfmill("merge", *parts, "-o", tmp_path / "sum.pmd")
    perfmill("convert", tmp_path / "sum.pmd", "-o", tmp_path / "late.pb.gz")
    assert (tmp_path / "late.pb.gz").read_bytes() == (tmp_path / "sum").read_bytes()


def test_the_default_column_is_the_last_unless_it_is_empty(tmp_path):
    types = (("alloc_space", "bytes"), ("inuse_space", "bytes"))
    for in_use, expected in ((7, 7), (0, 900)):
        heap = write_pprof(tmp_path / "heap", [("main", (900, in_use))], types)
        assert folded(heap)[0] == {("main",): expected}


def test_own_profiles_come_back_as_they_were(tmp_path):
    search = ("--symfs", corpus("recorded/symfs"))
    sources = [corpus(f"recorded/perf-6.1/{name}.data") for name in ("dwarf", "tracepoints")]
    sources += [made_up_recording(tmp_path / f"{seed}.data", seed) for seed in range(3)]
    first, second = tmp_path / "first.pb.gz", tmp_path / "second.pb.gz"
    for source in sources:
        perfmill("convert", source, *search, "-o", first)
        perfmill("convert", first, *search, "-o", second)
        assert (
            totals(second) == totals(first) and pprof.load(second).types == pprof.load(first).types
        )
        assert folded(first, *search)[0] == folded(source, *search)[0]


def test_a_profile_without_names_gets_them(tmp_path):
    source, bare = corpus("recorded/perf-6.1/buildid-mmap.data"), tmp_path / "bare.pb"
    drop_in("perf_to_profile", "-i", source, "-o", bare)
    stacks, _ = folded(bare, "--symfs", corpus("recorded/symfs"))
    assert any("leaf" in stack for stack in stacks)
    assert sum(stacks.values()) == sum(folded(source)[0].values())


def test_plain_gzipped_and_piped_read_alike(tmp_path):
    plain = pprof_bytes(SAMPLES)
    expected, _ = folded(write_pprof(tmp_path / "packed", SAMPLES))
    assert expected[("web", "main", "parse", "token")] == 3 and sum(expected.values()) == 4
    for content in (plain, gzip.compress(plain[:50]) + gzip.compress(plain[50:])):
        result = perfmill("convert", "-", "--to=folded", "-o-", input=content, text=False)
        assert b"web;main;parse;token 3\n" in result.stdout
    assert folded(tmp_path / "packed", "--comm", "web")[0] == {("web", "main", "parse", "token"): 3}


def test_faults_are_named(tmp_path):
    plain, path = pprof_bytes(SAMPLES), tmp_path / "bad"
    cases = {
        "cut short": gzip.compress(plain)[:-9],
        "cut short or malformed": plain[:-3],
        "an id that it lacks": plain + field(2, field(1, 99) + field(2, b"\1\1")),
        "a string that it lacks": plain + field(5, field(1, 99) + field(2, 999)),
        "used twice": plain + field(5, field(1, 1)),
        "wrong number of values": plain + field(2, field(1, 1) + field(2, 1)),
        "negative values": pprof_bytes([("main", (1, -5))]),
    }
    for expected, content in cases.items():
        path.write_bytes(content)
        said = folded(path, status=1)[1]
        assert f"{path}: " in said and expected in said


def test_hostile_bytes_do_no_harm(tmp_path):
    plain, chance, statuses = pprof_bytes(SAMPLES), random.Random(5), set()
    for case in range(120):
        changed = bytearray(plain)
        changed[chance.randrange(len(plain))] = chance.choice([0, 1, 2, 9, 0x7F, 0x80, 0xFF])
        (tmp_path / "bad").write_bytes(changed)
        to = ("digest", "pprof", "flamegraph")[case % 3]
        command = ("convert", tmp_path / "bad", "--to", to, "-o", tmp_path / "out")
        statuses.add(perfmill(*command, status=None).returncode)
    assert statuses == {0, 1}


def test_a_small_file_that_expands_without_end_is_refused_early(tmp_path):
    head = gzip.compress(b"\x0a\x04\x08\x00\x10\x00\x32\x00")
    (tmp_path / "in.pb.gz").write_bytes(head + gzip.compress(b"\x32\x00" * (4 << 20)) * 10)
    said = perfmill("convert", tmp_path / "in.pb.gz", "-o", tmp_path / "out.folded", status=1)
    assert "grows over 400 times" in said.stderr
