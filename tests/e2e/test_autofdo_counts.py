"""From samples to counts of ranges, addresses and branches, as text samples show them."""

import random
from collections import Counter

import pytest
from support import synth
from support.source_profiles import text_variants
from support.tools import corpus, drop_in, perfmill, run, tool
from support.traces import branch_event

BASE, LIBRARY = 0x5555_0000_0000, 0x7F00_0000_0000
WRONG_PATH = 1 << 24


def parse_samples(text):
    """[ranges, addresses, branches], each {(offset, ...): count}"""
    lines, blocks = iter(text.splitlines()), []
    for _ in range(3):
        rows = [next(lines).split(":") for _ in range(int(next(lines)))]
        places = (place.replace("->", "-").split("-") for place, _ in rows)
        keys = (tuple(int(offset, 16) for offset in place) for place in places)
        blocks.append({key: int(count) for key, (_, count) in zip(keys, rows)})
    return blocks


def count(*inputs, binary="app", **options):
    flags = ("--binary", binary, "--to", "text-samples", "-o", "-")
    result = perfmill("convert", *inputs, *flags, **options)
    return (*parse_samples(result.stdout), result.stderr)


def new_recording(*events, **options):
    recording = synth.Recording(*(events or [branch_event()]), **options)
    recording.mmap(BASE, 16 << 20, "/bin/app")
    recording.mmap(LIBRARY, 1 << 20, "/lib/libother.so")
    return recording


def stack(*entries):
    """Offsets into the program, newest first."""
    return [(BASE + source, BASE + target, *flags) for source, target, *flags in entries]


def test_reference_recording_gives_the_reference_counts():
    ranges, addresses, branches, _ = count(corpus("autofdo/test.lbr"), binary="test.binary")
    assert (len(ranges), sum(ranges.values())) == (357, 134677)
    assert sum((end - begin + 1) * runs for (begin, end), runs in ranges.items()) == 5390972
    assert (len(addresses), sum(addresses.values())) == (526, 8989)
    assert (len(branches), sum(branches.values())) == (253, 142946)


def test_sample_merger_adds_to_its_output_as_autofdo_s_does(tmp_path):
    inputs = ("--binary=test.binary", f"--profile={corpus('autofdo/test.lbr')}")
    for _ in range(2):
        drop_in("sample_merger", *inputs, "--output_file=ours.txt", cwd=tmp_path)
        run(tool("sample_merger"), *inputs, "--output_file=theirs.txt", cwd=tmp_path)
    ours, theirs = ((tmp_path / f"{name}.txt").read_text() for name in ("ours", "theirs"))
    assert ours == theirs and sum(parse_samples(ours)[0].values()) == 2 * 134677
    drop_in(
        "sample_merger",
        "--binary=absent",
        inputs[1],
        "--output_file=ours.txt",
        cwd=tmp_path,
        status=1,
    )
    assert (tmp_path / "ours.txt").read_text() == ours
    drop_in("sample_merger", "--profiler=text", "--profiles=ours.txt,theirs.txt", cwd=tmp_path)
    assert sum(parse_samples((tmp_path / "data.txt").read_text())[0].values()) == 4 * 134677


def test_stride_limit_of_the_repeated_entry_can_be_set(tmp_path):
    inputs = ("-binary", "test.binary", "-profile", corpus("autofdo/test.lbr"))
    drop_in("sample_merger", *inputs, "-strip_dup_backedge_stride_limit", "0x50", cwd=tmp_path)
    assert sum(parse_samples((tmp_path / "data.txt").read_text())[0].values()) == 134622


def test_arm_kernel_recording_has_autofdo_s_total():
    ranges, _, _, messages = count(corpus("autofdo/perf-kernel.data"), binary="vmlinux")
    assert sum(ranges.values()) == 1421 and "without the file vmlinux" in messages


def test_script_text_of_the_reference_recording_counts_the_same(tmp_path):
    recording = corpus("autofdo/test.lbr")
    expected = count(recording, binary="test.binary")[:3]
    for fields in ("ip,brstack", "ip,brstack,dso"):
        script = run(tool("perf"), "script", "-i", recording, "-F", fields, "--show-mmap-events")
        assert count("-", binary="test.binary", input=script.stdout)[:3] == expected


@pytest.mark.parametrize("order", "<>")
def test_ranges_lie_between_entries(tmp_path, order):
    recording = new_recording(order=order)
    recording.sample(BASE + 0x999, branches=stack((0x250, 0x900), (0x130, 0x200), (0x50, 0x100)))
    ranges, addresses, branches, _ = count(recording.save(tmp_path / "perf.data"), "--strict")
    assert ranges == {(0x200, 0x250): 1, (0x100, 0x130): 1}
    assert addresses == {(0x999,): 1}
    assert branches == {(0x250, 0x900): 1, (0x130, 0x200): 1, (0x50, 0x100): 1}


@pytest.mark.parametrize(
    ("entries", "kept", "reason"),
    [
        (stack((0x9000, 0x100), (0x9000, 0x100)), {}, "repeated"),
        (stack((0x180, 0x100), (0x180, 0x100)), {(0x100, 0x180): 1}, None),
        (stack((0x100, 0x10), (0x20, 0x200)), {}, "backwards"),
        (stack((0x100101, 0x10), (0x20, 0x100)), {}, "over 1 MiB"),
        (stack((0x100100, 0x10), (0x20, 0x100)), {(0x100, 0x100100): 1}, None),
        ([(LIBRARY + 0x200, BASE), *stack((0x20, 0x100))], {}, "another file"),
        (
            stack((0x180, 0x10), (0x140, 0x900, WRONG_PATH), (0x20, 0x100)),
            {(0x100, 0x180): 1},
            "speculatively",
        ),
        (stack((0x180, 0x10), (0x20, 0x100, 2**64 - 2**26)), {(0x100, 0x180): 1}, None),
    ],
)
def test_a_faulty_entry_costs_only_itself_and_is_counted(tmp_path, entries, kept, reason):
    recording = new_recording()
    for _ in range(3):
        recording.sample(BASE, branches=[*entries, *stack((0x8, 0x18)), (0, 0), *stack((1, 2))])
    ranges, _, _, messages = count(recording.save(tmp_path / "perf.data"), "-v")
    oldest = {(0x18, entries[-1][0] - BASE): 3}
    assert ranges == {key: 3 for key in kept} | oldest
    assert ("dropped 3 faulty branch records" in messages) == bool(reason)
    assert not reason or reason in messages


def test_filtered_branch_stacks_give_no_ranges(tmp_path):
    for calls_only in (1 << 4, 1 << 11):
        recording = new_recording(branch_event(branch_sample_type=1 | calls_only))
        recording.sample(BASE + 1, branches=stack((0x180, 0x10), (0x20, 0x100)))
        ranges, addresses, _, messages = count(recording.save(tmp_path / "perf.data"))
        assert not ranges and addresses == {(1,): 1} and "only some kinds of branch" in messages


def test_unlike_events_are_never_added_but_kinds_of_core_are(tmp_path):
    names = ("cpu_core/cycles/u", "cpu_atom/cycles/u", "page-faults")
    events = [synth.Event(name, synth.BASIC | synth.ID, (n + 1,)) for n, name in enumerate(names)]
    recording = new_recording(*events)
    for event in (0, 0, 0, 1, 2, 2):
        recording.sample(BASE + 1, event=event)
    path = recording.save(tmp_path / "perf.data")
    _, addresses, _, messages = count(path)
    assert addresses == {(1,): 4} and "left out: page-faults" in messages
    assert count(path, "--event", "page-faults")[1] == {(1,): 2}
    other = new_recording(synth.Event("instructions"))
    other.sample(BASE + 1)
    inputs = (path, other.save(tmp_path / "other.data"), "--to", "text-samples", "-o", "-")
    assert "cannot be added" in perfmill("convert", *inputs, status=1).stderr


def test_offsets_follow_the_mappings_of_their_time_and_process(tmp_path):
    recording = new_recording()
    entries = stack((0x180, 0x10), (0x20, 0x100))
    recording.fork(7, synth.PID)
    recording.sample(BASE, branches=entries)
    recording.mmap(BASE, 1 << 20, "/bin/app", offset=2**32 - 0x110)
    recording.sample(BASE, branches=entries)
    recording.sample(BASE, branches=entries, pid=7)
    recording.sample(BASE, branches=entries, misc=synth.GUEST_USER)
    recording.mmap(BASE, 1 << 20, "/bin/another")
    recording.sample(BASE, branches=entries)
    ranges = count(recording.save(tmp_path / "perf.data"))[0]
    assert ranges == {(0x100, 0x180): 2, (2**32 - 0x10, 2**32 + 0x70): 1}


@pytest.mark.threads
def test_more_branches_than_a_counter_holds_add_up_on_any_number_of_threads(tmp_path):
    generator = random.Random(3)
    recording, expected = new_recording(), Counter()
    for _ in range(3000):
        at, entries = generator.randrange(8 << 20), []
        for _ in range(50):
            end, target = at + generator.randrange(200), generator.randrange(8 << 20)
            expected[at, end] += bool(entries)
            entries.append((end, target))
            at = target
        recording.sample(BASE + at, branches=stack(*reversed(entries)))
    path = recording.save(tmp_path / "perf.data")
    alone = count(path, "-j", 1)
    assert alone[0] == +expected and count(path, "-j", 4) == alone


def test_text_samples_round_trip_and_merge_with_weights(tmp_path):
    source = corpus("autofdo/test_kernel_module.textprof")
    original = parse_samples(source.read_text())
    assert parse_samples(perfmill("dump", source).stdout) == original
    perfmill("merge", source, "--weighted-input", f"2,{source}", "-o", tmp_path / "sum")
    tripled = [{key: 3 * value for key, value in block.items()} for block in original]
    assert parse_samples((tmp_path / "sum").read_text()) == tripled


@pytest.mark.parametrize(
    "text",
    [
        "2\n10-20:3\n10-20:4\n1\n15:2\n1\n20->10:6\n",
        "PERF_RECORD_MMAP2 1/1: [0x1000(0x1000) @ 0 00:00 0 0]: r-xp /my dir/app\n"
        " 1015 0x1020/0x1010/P/-/-/0/ 0x1020/0x1010/M/-/-/0/\n"
        "\t1015\n\t1800\n 0x1020/0x1010/P/-/-/0 0x1020/0x1010/P/-/-/0\n",
    ],
    ids=["samples", "script"],
)
def test_text_reads_the_same_however_it_was_saved(tmp_path, text):
    expected = count("-", input=text)[:3]
    assert list(expected[0]) == [(0x10, 0x20)] and expected[1] == {(0x15,): 2}
    for variant in text_variants(text):
        (tmp_path / "input").write_bytes(variant)
        assert count(tmp_path / "input")[:3] == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("2\n10-20:3\n", "cut short"),
        ("1\n10-20:3\n1\n10-20:3\n0\n", "line 4: expected ADDRESS:COUNT"),
        (f"{2**63}\n10-20:3\n", "cut short"),
        ("0\n0\n0\n", "no samples"),
    ],
)
def test_bad_text_samples_are_refused(text, complaint):
    flags = ("--to", "text-samples", "-o", "-")
    assert complaint in perfmill("convert", "-", *flags, input=text, status=1).stderr


def test_counts_after_the_third_block_are_not_dropped_silently(tmp_path):
    one = "1\n10-20:3\n0\n1\n20->10:6\n// build_id: 0x12\n// /bin/app\n\n"
    flags = ("--to", "text-samples", "-o", "-", "--strict")
    assert "10-20:3" in perfmill("convert", "-", *flags, input=one).stdout
    assert "after the third block" in perfmill("convert", "-", *flags[:-1], input=2 * one).stderr
    perfmill("convert", "-", *flags, input=2 * one, status=1)
    (tmp_path / "one").write_text(one)
    (tmp_path / "two").write_text(2 * one)
    files = (f"--profile={tmp_path}/one", f"--output_file={tmp_path}/two")
    assert "would be lost" in drop_in("sample_merger", *files, status=1).stderr
    assert (tmp_path / "two").read_text() == 2 * one


@pytest.mark.parametrize("order", "<>")
def test_long_stacks_that_leave_the_program_count_entry_by_entry(tmp_path, order):
    recording, choose = new_recording(order=order), random.Random(5)
    ranges, branches = Counter(), Counter()
    for _ in range(700):
        # Code runs from each target to the source after it, in the program or in the library.
        starts = [
            choose.choices([BASE, LIBRARY], [9, 1])[0] + choose.randrange(1 << 19)
            for _ in range(300)
        ]
        entries = [(before + 4, start) for before, start in zip(starts, starts[1:])]
        recording.sample(BASE, branches=entries[::-1])
        ranges.update((at - BASE, at + 4 - BASE) for at in starts[1:-1] if at < LIBRARY)
        branches.update((a - BASE, b - BASE) for a, b in entries if max(a, b) < LIBRARY)
    counted = count(recording.save(tmp_path / "perf.data"), "-j1")
    assert (counted[0], counted[2]) == (ranges, branches)
