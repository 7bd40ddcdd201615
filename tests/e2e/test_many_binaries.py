"""So many binaries that some are unloaded and loaded again. Each keeps its own code and names."""

import struct
import subprocess

import pytest
from support import synth, traces
from support.recorder import x86_only
from support.tools import BUILD, compile_program, environment, folded, parse_folded, perfmill

pytestmark = x86_only
COUNT = 1500
BASE = 0x5500_0000_0000
FIRST_PID = 1000
CALL = b"\xe8"
SP_AND_IP = 1 << 7 | 1 << 8
BY_EXPRESSION = 4  # see nops.c


def name_of(number):
    return f"{number:04x}".replace("0", "o")


class Builds:
    """Programs that each have their own build id and their own name for leaf()."""

    def __init__(self, folder, count, flags=()):
        flags = ("-O1", "-g", "-Wl,-z,noseparate-code", *flags)
        program = compile_program(folder / "nops", "nops.c", flags=flags)
        image, old_id = program.read_bytes(), traces.build_id(program)
        symbols = traces.symbols(program)
        self.leaf = BASE + symbols["leaf"][0]
        self.return_address = BASE + image.index(CALL, symbols["main"][0]) + 5
        self.files = []
        for number in range(count):
            own = image.replace(b"leaf\0", name_of(number).encode() + b"\0")
            identifier = old_id and number.to_bytes(4, "big") + old_id[4:]
            path = folder / f"build-{number}"
            path.write_bytes(own.replace(old_id, identifier) if old_id else own)
            self.files.append((path, identifier))

    def sample(self, recording, number, distance):
        ip, stack = self.leaf + distance, struct.pack("<Q", self.return_address)
        dumps_stacks = recording.events[0].sample_type & synth.STACK_USER
        chain = [] if dumps_stacks else [synth.CONTEXT_USER, ip, self.return_address]
        recording.sample(ip, chain, FIRST_PID + number, registers=[0x7100, ip], stack=stack)

    def recording(self, rounds, dumps_stacks):
        """Each round has one sample in each program, at an address that is new."""
        dump = synth.REGS_USER | synth.STACK_USER if dumps_stacks else 0
        fields = synth.BASIC | synth.CALLCHAIN | dump
        event = synth.Event(sample_type=fields, user_registers=SP_AND_IP, stack_size=8)
        recording = synth.Recording(event)
        for pid, (path, identifier) in enumerate(self.files, FIRST_PID):
            recording.comm("job", pid, exec=True)
            recording.mmap(BASE, 1 << 16, str(path), pid=pid, build_id=identifier)
        for distance in range(rounds):
            for number in range(len(self.files)):
                self.sample(recording, number, distance)
            recording.round()
        return recording


def leaves_and_callers(stacks):
    return {stack[-2:]: count for stack, count in stacks.items()}


@pytest.mark.threads
@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("dumps_stacks", [True, False])
def test_each_is_read_again_when_it_comes_back(dumps_stacks, has_ids, tmp_path):
    builds = Builds(tmp_path, COUNT, () if has_ids else ("-Wl,--build-id=none",))
    path = builds.recording(6, dumps_stacks).save(tmp_path / "perf.data")
    stacks, said = folded(path, "-j1")
    assert leaves_and_callers(stacks) == {("main", name_of(n)): 6 for n in range(COUNT)}
    assert "changed" not in said
    assert folded(path, "-j8") == (stacks, said)
    printed = perfmill("script", path, "-j2", "-G", "-F", "ip,sym").stdout.split()[1::2]
    assert printed == [name_of(n) for n in range(COUNT)] * 6


@pytest.mark.threads
def test_each_and_its_copy_are_read_again_when_they_come_back(tmp_path):
    builds = Builds(tmp_path, COUNT // 2)
    for path, identifier in list(builds.files):
        path.with_suffix(".copy").hardlink_to(path)
        builds.files.append((path.with_suffix(".copy"), identifier))
    path = builds.recording(6, dumps_stacks=True).save(tmp_path / "perf.data")
    for jobs in ("-j1", "-j8"):
        found = leaves_and_callers(folded(path, jobs)[0])
        assert found == {("main", name_of(n)): 12 for n in range(COUNT // 2)}


def convert_across(change, builds, again, *flags):
    """Each program has a sample. After CHANGE has run, those numbered AGAIN have another."""
    recording, count = builds.recording(0, dumps_stacks=True), len(builds.files)
    for number in range(count):
        builds.sample(recording, number, BY_EXPRESSION)
    # Once all of these have gone into the pipe, the samples before them are done.
    for number in range(100_000):
        recording.sample(builds.leaf, pid=FIRST_PID + count - 1)
        if number % 1000 == 0:
            recording.round()
    first_part = recording.pipe_bytes()
    for number in again:
        builds.sample(recording, number, BY_EXPRESSION)
    command = [BUILD / "perfmill", "convert", "-", "-j1", "--to", "folded", "-o", "-", *flags]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        process.stdin.write(first_part)
        process.stdin.flush()
        change()
        rest = recording.pipe_bytes()[len(first_part) :]
        output, said = (text.decode() for text in process.communicate(rest, timeout=120))
    assert process.returncode == 0, said
    return output, said


def test_a_copy_that_goes_is_named_by_its_twin(tmp_path):
    builds = Builds(tmp_path, COUNT)
    (first, identifier), copy = builds.files[0], tmp_path / "copy"
    copy.hardlink_to(first)
    builds.files[1] = (copy, identifier)
    output, said = convert_across(copy.unlink, builds, [1])
    assert "vanished" not in said
    assert leaves_and_callers(parse_folded(output))["main", name_of(0)] == 3


def test_files_may_go_while_their_recording_is_read(tmp_path):
    count, held, replaced, moved = 9400, 300, 8400, 8401
    builds = Builds(tmp_path, count)
    paths = [path for path, _ in builds.files]
    (tmp_path / "kept").mkdir()

    def change():
        paths[held].unlink()
        paths[0].replace(paths[replaced])
        paths[moved].rename(tmp_path / "kept" / paths[moved].name)

    again, flags = (held, replaced, moved), ("--debug-dir", tmp_path / "kept")
    output, said = convert_across(change, builds, again, *flags)
    (warning,) = (line for line in said.splitlines() if "1 file changed or vanished" in line)
    assert warning.endswith(f": {paths[replaced]}")
    stacks = leaves_and_callers(parse_folded(output))
    assert stacks["main", name_of(held)] == stacks["main", name_of(moved)] == 2
    unnamed = f"[{paths[replaced].name}]"
    assert stacks[unnamed, unnamed] == stacks["[truncated]", unnamed] == 1
