"""Real recordings against the values that other tools computed for them."""

import gzip
import json
import re
from collections import Counter

import pytest
from support import pprof
from support.tools import corpus, folded, manifest, perfmill

RECORDINGS = manifest()
WITH_SAMPLES = [row for row in RECORDINGS if row["samples"] != "0"]


def file_of(row):
    return row["file"]


def search(tmp_path, row):
    return "--symfs", corpus("recorded/symfs") if "recorded/" in row["file"] else tmp_path


def expanded_totals(row):
    """Leader sampling gives a sample for each counter that moved."""
    noted = re.search(r"(\d+) lines, periods adding to (\d+)", row["notes"])
    return tuple(map(int, noted.groups() if noted else (row["samples"], row["period_sum"])))


@pytest.mark.parametrize("row", RECORDINGS, ids=file_of)
def test_info_gives_the_manifests_counts(row, tmp_path):
    path = corpus(row["file"])
    info = json.loads(perfmill("info", "--json", path, *search(tmp_path, row)).stdout)
    for field in ("samples", "records", "period_sum"):
        assert info[field] == int(row[field]), field
    pairs = (pair.split("=") for pair in row["record_types"].split())
    assert info["record_types"] == {name: int(count) for name, count in pairs}
    assert sum(event["samples"] for event in info["events"]) == info["samples"]
    assert sum(event["period_sum"] for event in info["events"]) == info["period_sum"]
    listed = path.with_name(path.name + ".buildids")
    if listed.exists() and info["build_ids"]:
        expected = {tuple(line.split(None, 1)) for line in listed.read_text().splitlines()}
        found = {(entry["build_id"].ljust(40, "0"), entry["path"]) for entry in info["build_ids"]}
        assert {(id.ljust(40, "0"), name) for id, name in expected} <= found


@pytest.mark.parametrize("row", WITH_SAMPLES, ids=file_of)
def test_every_sample_arrives_in_the_pprof_file(row, tmp_path):
    output = tmp_path / "out.pb.gz"
    perfmill("convert", corpus(row["file"]), "-o", output, *search(tmp_path, row))
    samples = pprof.load(output).samples
    counts = sum(sum(sample.values[0::2]) for sample in samples)
    periods = sum(sum(sample.values[1::2]) for sample in samples)
    assert (counts, periods) == expanded_totals(row)


def test_a_recording_without_samples_converts_to_nothing(tmp_path):
    output = tmp_path / "out.pb.gz"
    result = perfmill("convert", corpus("recorded/perf-6.12/stat.data"), "-o", output, status=1)
    assert "no samples" in result.stderr
    assert not output.exists()


def named_in_symfs(frames):
    return tuple(name for name, path in frames if path.startswith("/tmp/w/") and name)


def perfs_stacks(path):
    """Counts by (comm, tid, the frames in our own programs), from perf's text."""
    stacks = Counter()
    frame = re.compile(r"[0-9a-f]+ (?:\[unknown\]|(\S+)\+0x[0-9a-f]+) \((.*)\)$")
    text = gzip.decompress(path.read_bytes()).decode()
    for block in re.split(r"\n(?=[^\t\n])", text):
        head = re.match(r"\s*(.*?) +(\d+) +(?:\[\d+\] +)?\d+\.\d+:", block)
        frames = (frame.search(line) for line in block.splitlines())
        stacks[head[1], int(head[2]), named_in_symfs(f.groups() for f in frames if f)] += 1
    return stacks


FRAME_POINTER_RECORDINGS = [
    row
    for row in WITH_SAMPLES
    if re.match("recorded/|absent", row["file"]) and not re.search("dwarf|tracepoints", row["file"])
]


@pytest.mark.parametrize("row", FRAME_POINTER_RECORDINGS, ids=file_of)
def test_stacks_match_perfs_text(row, tmp_path):
    output = tmp_path / "out.pb.gz"
    flags = ("--no-inline", "--raw-chains", *search(tmp_path, row))
    perfmill("convert", corpus(row["file"]), "-o", output, *flags)
    ours = Counter()
    for sample in pprof.load(output).samples:
        places = (place for place in sample.locations if place.mapping and place.lines)
        frames = named_in_symfs((place.lines[0].name, place.mapping.file) for place in places)
        ours[sample.labels["comm"], sample.labels["tid"], frames] += sum(sample.values[0::2])
    expected = perfs_stacks(corpus(row["file"] + ".script.gz"))
    if "s390x" in row["file"]:
        # perf prints nothing for an empty chain, where we know the sample's own address.
        assert Counter(key[:2] for key in ours.elements()) == Counter(
            key[:2] for key in expected.elements()
        )
        assert any(frames == ("leaf",) for _, _, frames in ours)
    else:
        assert ours == expected


@pytest.mark.threads
@pytest.mark.parametrize(
    "name",
    [
        "perf_data_converter/with-callchain.perf.data",
        "perf_data_converter/multi-event-single-process.perf.data",
        "quipper/perf.data.forkexit-3.8",
        "recorded/perf-6.12/dwarf-zstd.data",
    ],
)
@pytest.mark.parametrize("form", ["pprof", "folded"])
def test_bytes_do_not_depend_on_jobs_or_sort_memory(name, form):
    def convert(*flags):
        common = ("--symfs", corpus("recorded/symfs"), "--to", form, "-o", "-")
        result = perfmill("convert", corpus(name), *common, *flags, text=False)
        return result.stdout, result.stderr

    assert convert("-j1") == convert("-j8") == convert("-j3", "--sort-memory", "1")


@pytest.mark.parametrize(
    "name", ["recorded/perf-6.12/pipe-zstd.data", "quipper/perf.data.callgraph-3.8"]
)
def test_standard_input_reads_like_the_file(name):
    flags = ("--symfs", corpus("recorded/symfs"), "--to", "pprof", "-o", "-")
    piped = perfmill("convert", "-", *flags, input=corpus(name).read_bytes(), text=False)
    assert piped.stdout == perfmill("convert", corpus(name), *flags, text=False).stdout


def test_a_directory_may_be_named_by_its_data_file():
    directory = corpus("recorded/perf-6.12/threads-zstd.data")
    assert folded(directory / "data")[0] == folded(directory)[0]


def test_machine_facts_are_decoded():
    def machine(name):
        return json.loads(perfmill("info", "--json", corpus(name)).stdout)["machine"]

    assert list(machine("quipper/perf.data.hybrid_topology")["hybrid_pmus"]) == [
        "cpu_core",
        "cpu_atom",
    ]
    assert [
        node["node"] for node in machine("quipper/perf.data.numatopology-3.2")["numa_nodes"]
    ] == [0, 1]
    oldest, newest = machine("quipper/perf.data.i686-3.4"), machine("recorded/perf-6.12/zstd.data")
    assert oldest["cores"] and not oldest["cpus"]
    assert newest["cpus"] == [{"core": n, "die": 0, "socket": 0} for n in (0, 1)]


def test_a_32_bit_process_on_an_aarch64_kernel_has_one_frame_at_its_own_address(tmp_path):
    path = corpus("simpleperf/perf_with_arm_regs.data")
    (sample,) = perfmill("script", "-F", "ip", "-i", path).stdout.strip().split("\n\n")
    assert "0" not in sample.split()
