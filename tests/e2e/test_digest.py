"""Digests: the same results as the recordings, however they were merged, and nothing private."""

import json
import random
import shutil
import socket
import struct
from pathlib import Path

import pytest
from support import pprof, synth
from support.hosts import BUILD_IDS, build_service, made_up_recording
from support.stored import VERSION, DigestReader, seal, unseal, write_pprof
from support.tools import ROOT, corpus, drop_in, folded, manifest, perf_record, perfmill, run, tool

SAMPLES = ROOT / "tests" / "digests"


def digest(source, *flags, output=None):
    output = output or Path(f"{source}.pmd")
    perfmill("convert", source, *flags, "-o", output)
    return output


def converted(*arguments, to):
    return perfmill("convert", *arguments, "--to", to, "-o", "-", text=False).stdout


def described(path, *flags):
    return json.loads(perfmill("dump", "--json", path, *flags).stdout)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return build_service(tmp_path_factory.mktemp("service"))


@pytest.fixture(scope="module")
def recordings(service):
    """Two of each kind."""

    def record(kind, run):
        path = service.parent / f"{kind}{run}.data"
        if kind == "branches":
            perfmill("record", "--branches", "-F", 499, "-o", path, "--", service, 300)
            return path
        flags = ("-F", "999", "--call-graph", kind)
        return perf_record(path, service, 200, "hush-hush", flags=flags)

    return {kind: [record(kind, run) for run in (1, 2)] for kind in ("fp", "dwarf", "branches")}


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    return [made_up_recording(folder / f"{seed}.data", seed) for seed in range(9)]


@pytest.mark.parametrize("kinds", ["fp dwarf", "branches", "fp branches"])
def test_merged_digests_convert_like_their_recordings(kinds, recordings, service, tmp_path):
    inputs = [path for kind in kinds.split() for path in recordings[kind]]
    perfmill("merge", *map(digest, inputs), "-o", tmp_path / "all.pmd")
    for to in (
        "pprof",
        "folded",
        "flamegraph",
        "callgrind",
        "llvm",
        "llvm-text",
        "gcov",
        "text-samples",
    ):
        untimed = ["--no-timeline"] if to == "flamegraph" else []  # a digest has no times
        direct = converted(*inputs, "--binary", service, *untimed, to=to)
        assert converted(tmp_path / "all.pmd", "--binary", service, to=to) == direct, to
        assert to in ("pprof", "llvm", "text-samples") or b"parse" in direct


def test_layout_profiles_come_from_digests_too(recordings, service):
    inputs, flags = recordings["branches"], ("--binary", service)
    assert converted(*map(digest, inputs), *flags, to="bolt") == converted(
        *inputs, *flags, to="bolt"
    )


def test_drop_ins_take_digests(recordings, service, tmp_path):
    recording, output = recordings["branches"][0], tmp_path / "out"
    commands = {
        "create_llvm_prof": (f"--binary={service}", f"--out={output}", "--profile"),
        "create_gcov": (f"--binary={service}", f"--gcov={output}", "--profile"),
        "perf_to_profile": ("-f", "-o", output, "-i"),
    }
    for name, flags in commands.items():
        results = []
        for source in (recording, digest(recording)):
            drop_in(name, *flags, source)
            is_pprof = name == "perf_to_profile"  # whose comments hold the command line
            results.append(pprof.load(output).samples if is_pprof else output.read_bytes())
        assert results[0] == results[1] and results[0], name


def test_kernel_frames_can_be_left_out_late(tmp_path):
    source, search = corpus("recorded/perf-6.1/tracepoints.data"), ("--symfs", tmp_path)
    stored = digest(source, *search, output=tmp_path / "one.pmd")
    user_only, _ = folded(stored, *search, "--no-kernel")
    assert user_only == folded(source, *search, "--no-kernel")[0] != folded(stored, *search)[0]


def test_corpus_digests_convert_like_their_recordings(tmp_path):
    for row in (row for row in manifest() if int(row["samples"])):
        source, search = corpus(row["file"]), ("--symfs", corpus("recorded/symfs"))
        stored = digest(source, *search, output=tmp_path / "one.pmd")
        assert converted(stored, *search, to="pprof") == converted(source, *search, to="pprof"), row


@pytest.mark.parametrize("labels", [(), ("--labels", "comm")])
def test_any_order_and_grouping_gives_the_same_bytes(labels, hosts, tmp_path):
    expected = converted(*hosts, *labels, to="digest")
    assert converted(*hosts, *labels, "-j", "3", to="digest") == expected
    digests = [digest(path, output=tmp_path / f"{path.stem}.pmd") for path in hosts]
    for seed in range(12):
        chance = random.Random(seed)
        pile = [chance.choice(pair) for pair in zip(hosts, digests)]
        for step in range(len(pile)):
            chance.shuffle(pile)
            taken = [pile.pop() for _ in range(min(len(pile), chance.randint(2, 4)))]
            pile.append(tmp_path / f"step{step}.pmd")
            perfmill("merge", *taken, *labels, "-o", pile[-1])
            if len(pile) == 1:
                break
        assert pile[0].read_bytes() == expected, f"seed {seed}"
    assert converted(pile[0], to="pprof") == converted(*hosts, *labels, to="pprof")


def test_merge_takes_folders_lists_weights_and_its_own_output(hosts, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    parts = [digest(hosts[0], output=tmp_path / "in/a.pmd")]
    parts += [digest(hosts[1], output=tmp_path / "in/deep/b.pmd")]
    (tmp_path / "list").write_text(f"{parts[1]}\r\n\r\n{parts[0]}\r\n")
    expected = converted(*hosts[:2], to="digest")
    for source in (tmp_path / "in", f"@{tmp_path}/list"):
        perfmill("merge", source, "-o", tmp_path / "sum")
        assert (tmp_path / "sum").read_bytes() == expected
    tripled, _ = folded("--weighted-input", f"3,{parts[0]}")
    assert tripled == {stack: 3 * count for stack, count in folded(hosts[0])[0].items()}
    perfmill("merge", *parts, "-o", parts[0])
    assert parts[0].read_bytes() == expected


@pytest.mark.parametrize("flag", ["--comm=batch job", "--pid=1001,1004", "--event=cycles"])
def test_filters_choose_what_they_would_of_the_recordings(flag, hosts, tmp_path):
    inputs = [path for path in hosts if "event" not in flag or b"cycles" in path.read_bytes()]
    perfmill("merge", *inputs, "-o", tmp_path / "all.pmd")
    flags = (flag, "--weight=samples")
    chosen, _ = folded(tmp_path / "all.pmd", *flags)
    assert chosen == folded(*inputs, *flags)[0] and 0 < sum(chosen.values()) < 40 * len(inputs)


def test_filters_that_a_digest_cannot_honour_are_refused(recordings, service, tmp_path):
    stored = digest(recordings["fp"][0], "--labels", "comm", output=tmp_path / "one.pmd")
    for flags in (["--pid", "1"], ["--time", "1,2"]):
        assert f"so {flags[0]} cannot" in folded(stored, *flags, status=1)[1]
    flags = ("--comm", "service", "--binary", service, "-o", tmp_path / "out.gcov")
    assert "not by thread" in perfmill("convert", stored, *flags, status=1).stderr


def test_without_ids_the_stacks_of_many_processes_are_one(tmp_path):
    for pid in range(1, 21):
        recording = synth.Recording()
        recording.comm("web", pid)
        recording.mmap(pid << 20, 0x1000, "/srv/app", pid=pid, build_id=BUILD_IDS[0])
        recording.sample(pid << 20 | 0x10, pid=pid)
        recording.save(tmp_path / f"{pid}.data")
    whole = digest(tmp_path, output=tmp_path / "all.pmd")
    assert described(whole)["stacks"] == 20
    (stack,) = DigestReader(digest(whole, "--labels", "comm")).stacks
    assert (stack.labels, stack.samples) == ({"comm": "web"}, 20)


def test_one_binary_can_be_taken_out(hosts, tmp_path):
    perfmill("merge", *hosts, "-o", tmp_path / "all.pmd")
    own = digest(tmp_path / "all.pmd", "--only-build-id", BUILD_IDS[1].hex())
    modules = {one["build_id"]: one for one in described(own)["modules"]}
    assert set(modules) == {BUILD_IDS[0].hex(), BUILD_IDS[1].hex()}
    assert modules[BUILD_IDS[1].hex()] in described(tmp_path / "all.pmd")["modules"]
    arguments = ("--only-build-id", "abcd", "-o", tmp_path / "none.pmd")
    assert "abcd" in perfmill("merge", own, *arguments, status=1).stderr


def test_names_come_late_and_only_from_the_right_build(tmp_path):
    service = build_service(tmp_path)
    recording = perf_record(tmp_path / "perf.data", service, 200, flags=("-g",))
    stored, (expected, _) = digest(recording), folded(recording)
    assert any("parse" in stack for stack in expected) and b"parse" not in unseal(stored)
    (tmp_path / "debug").mkdir()
    shutil.move(service, tmp_path / "debug/renamed")
    build_service(tmp_path, compiler="clang-19")
    stacks, warnings = folded(stored)
    assert not any("parse" in stack for stack in stacks) and str(service) in warnings
    assert folded(stored, "--debug-dir", tmp_path / "debug")[0] == expected
    found = [
        one["binary"] for one in described(stored, "--debug-dir", tmp_path / "debug")["modules"]
    ]
    assert str(tmp_path / "debug/renamed") in found


def test_kernel_and_jit_names_travel_with_it(tmp_path):
    text, recording = 0xFFFFFFFF81000000, synth.Recording()
    (tmp_path / "kallsyms").write_text(
        f"{text:x} T _text\n{text + 0x100:x} T do_work\n{text + 0x200:x} T _etext\n"
    )
    (tmp_path / f"perf-{synth.PID}.map").write_text("7000 100 LazyCompile:handler\n")
    recording.kernel(text, 0x1000)
    recording.comm("node")
    recording.mmap(0x7000, 0x1000, "//anon")
    recording.sample(text + 0x110, misc=synth.KERNEL)
    recording.sample(0x7010)
    search = ("--kallsyms", tmp_path / "kallsyms", "--jit-dir", tmp_path)
    stored = digest(recording.save(tmp_path / "perf.data"), *search)
    (tmp_path / f"perf-{synth.PID}.map").unlink()
    leaves = {stack[-1].removesuffix("_[k]").removesuffix("_[j]") for stack in folded(stored)[0]}
    assert leaves == {"do_work", "LazyCompile:handler"}


def test_nothing_private_gets_in(recordings, tmp_path):
    # The machine's own name may be short enough to turn up in any bytes by chance.
    own, host = socket.gethostname().encode(), b"a-private-host"
    field = struct.pack("<I64s", 64, own), struct.pack("<I64s", 64, host)
    recording = tmp_path / "perf.data"
    recording.write_bytes(recordings["dwarf"][0].read_bytes().replace(*field))
    content = unseal(digest(recording))
    for secret in (b"the-password-on-the-stack", b"hush-hush", host):
        assert secret in recording.read_bytes()
        assert secret not in content
    assert 100 * digest(recording).stat().st_size < recording.stat().st_size


def test_the_documented_format_is_the_real_one(tmp_path):
    layout = synth.BASIC | synth.CALLCHAIN | synth.BRANCH_STACK
    recording = synth.Recording(synth.Event("cycles", layout, type=0, branch_sample_type=8))
    recording.comm("web")
    recording.mmap(0x10000, 0x1000, "/srv/app", offset=0x2000, build_id=BUILD_IDS[0])
    for _ in range(2):
        branches = [(0x10080, 0x10010), (0x10020, 0x10040)]
        recording.sample(0x10010, [synth.CONTEXT_USER, 0x10010, 0x10101], branches=branches)
    stored = DigestReader(digest(recording.save(tmp_path / "perf.data")))
    (stack,), (part,) = stored.stacks, stored.parts
    assert (stack.event, stack.samples, stack.periods) == ("cycles", 2, 2000)
    assert stack.frames == [("/srv/app", 0x2010, []), ("/srv/app", 0x2100, [])]
    assert stack.labels == {"comm": "web", "pid": synth.PID, "tid": synth.PID}
    assert stored.modules[0].build_id == BUILD_IDS[0].hex()
    assert part.branches == [(0x2020, 0x2040, 2), (0x2080, 0x2010, 2)]
    assert (0x2040, 0x2080, 2) in part.ranges


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.pmd")), ids=lambda path: path.stem)
def test_every_version_is_still_read(sample, tmp_path):
    assert (
        converted(sample, "--event", "cycles", "--weight", "samples", to="folded")
        == sample.with_suffix(".folded").read_bytes()
    )
    assert described(sample) == json.loads(sample.with_suffix(".json").read_text())


def test_the_current_version_is_written_as_it_always_was(tmp_path):
    sample = SAMPLES / f"version-{VERSION}.pmd"
    assert unseal(digest(sample, output=tmp_path / "again.pmd")) == unseal(sample)


def test_damaged_and_newer_digests_are_refused_by_name(hosts, tmp_path):
    good = digest(hosts[0], output=tmp_path / "good.pmd")
    whole, bad, output = good.read_bytes(), tmp_path / "bad.pmd", tmp_path / "sum.pmd"
    output.write_text("earlier")

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :]

    places = [*range(4, 8), *range(12, 30, 3), len(whole) // 2, len(whole) - 1]
    cases = [(flipped(at), "damaged") for at in places]
    cases += [(whole[:size], "cut short") for size in (4, 11, 27, 40, len(whole) - 1)]
    cases += [(whole + whole, "other bytes follow"), (whole.replace(b"\r\n", b"\n"), "damaged")]
    cases += [(whole[:8] + struct.pack("<I", 99) + whole[12:], "version 99, which is newer")]
    cases += [
        (seal(b"short", size=2**30), "stated size"),
        (seal(b"x", size=2**60), "at most 2 GiB"),
    ]
    for content, expected in cases:
        bad.write_bytes(content)
        said = perfmill("merge", good, bad, "-o", output, status=1).stderr
        assert f"{bad}: " in said and expected in said and said.count("\n") == 1
    assert output.read_text() == "earlier"


def test_hostile_content_with_a_good_checksum_does_no_harm(tmp_path):
    content, chance, statuses = unseal(SAMPLES / f"version-{VERSION}.pmd"), random.Random(3), set()
    for case in range(150):
        changed = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            changed[chance.randrange(len(changed))] = chance.choice([0, 1, 7, 0x7F, 0x80, 0xFF])
        (tmp_path / "bad.pmd").write_bytes(seal(bytes(changed)))
        to = ("digest", "pprof", "flamegraph")[case % 3]
        command = ("convert", tmp_path / "bad.pmd", "--to", to, "-o", tmp_path / "out")
        statuses.add(perfmill(*command, status=None).returncode)
    assert statuses == {0, 1}


def test_pprof_accepts_what_a_digest_gives(recordings, tmp_path):
    perfmill("convert", digest(recordings["dwarf"][0]), "-o", tmp_path / "out.pb.gz")
    top = pprof.go("tool", "pprof", "-top", "-symbolize=none", tmp_path / "out.pb.gz").stdout
    assert "parse" in top and "scramble (inline)" in top


def test_llvm_accepts_what_a_digest_gives(recordings, service, tmp_path):
    stored = digest(recordings["branches"][0])
    perfmill("convert", stored, "--binary", service, "-o", tmp_path / "out.prof")
    shown = run(tool("llvm-profdata-19"), "show", "--sample", tmp_path / "out.prof").stdout
    assert "Function: parse" in shown


def test_info_and_report_take_a_digest(hosts, tmp_path):
    stored = digest(hosts[1], output=tmp_path / "one.pmd")
    events = json.loads(perfmill("info", "--json", stored).stdout)["events"]
    assert sum(event["samples"] for event in events) == 40
    assert f"# Samples: {events[0]['samples']} " in perfmill("report", stored).stdout


def test_what_a_digest_lacks_for_compilers_is_named(recordings, service, tmp_path):
    recording, flags = recordings["branches"][0], ("--binary", service, "--to=llvm", "-o-")
    said = perfmill("convert", digest(recording), "--context", *flags, status=1).stderr
    assert "a digest keeps branches without their calling contexts" in said
    stacks_only = digest(write_pprof(tmp_path / "go", [("main", (1, 10))]))
    said = perfmill("convert", recording, stacks_only, *flags, status=1).stderr
    assert f"{stacks_only}: the digest has call stacks but no counts for compilers" in said
