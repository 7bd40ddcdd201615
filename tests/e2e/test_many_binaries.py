"""So many binaries that some are closed and opened again. Each keeps its own code and names."""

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


class Builds:
    """COUNT programs, each with its own build id and its own name for leaf(), as l000."""

    def __init__(self, folder, flags=()):
        program = compile_program(folder / "nops", "nops.c", flags=("-O1", "-g", *flags))
        image, old_id = program.read_bytes(), traces.build_id(program)
        symbols = traces.symbols(program)
        self.leaf = BASE + symbols["leaf"][0]
        self.return_address = BASE + image.index(CALL, symbols["main"][0]) + 5
        self.files = []
        for number in range(COUNT):
            own = image.replace(b"leaf\0", b"l%03x\0" % number)
            identifier = old_id and number.to_bytes(4, "big") + old_id[4:]
            path = folder / f"build-{number}"
            path.write_bytes(own.replace(old_id, identifier) if old_id else own)
            self.files.append((path, identifier))

    def recording(self, rounds, dumps_stacks):
        """Each round has one sample in each program, at an address that is new."""
        dump = synth.REGS_USER | synth.STACK_USER if dumps_stacks else 0
        fields = synth.BASIC | synth.CALLCHAIN | dump
        event = synth.Event(sample_type=fields, user_registers=SP_AND_IP, stack_size=8)
        recording = synth.Recording(event)
        for pid, (path, identifier) in enumerate(self.files, FIRST_PID):
            recording.comm("job", pid, exec=True)
            recording.mmap(BASE, 1 << 16, str(path), pid=pid, build_id=identifier)
        stack = struct.pack("<Q", self.return_address)
        for ip in range(self.leaf, self.leaf + rounds):
            chain = [] if dumps_stacks else [synth.CONTEXT_USER, ip, self.return_address]
            for pid in range(FIRST_PID, FIRST_PID + COUNT):
                recording.sample(ip, chain, pid, registers=[0x7100, ip], stack=stack)
            recording.round()
        return recording


def leaves_and_callers(stacks):
    return {stack[-2:]: count for stack, count in stacks.items()}


@pytest.mark.threads
@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("dumps_stacks", [True, False])
def test_each_is_read_again_when_it_comes_back(dumps_stacks, has_ids, tmp_path):
    builds = Builds(tmp_path, () if has_ids else ("-Wl,--build-id=none",))
    path = builds.recording(6, dumps_stacks).save(tmp_path / "perf.data")
    stacks, said = folded(path, "-j1")
    assert leaves_and_callers(stacks) == {("main", f"l{n:03x}"): 6 for n in range(COUNT)}
    assert "changed" not in said
    assert folded(path, "-j8") == (stacks, said)
    printed = perfmill("script", path, "-j2", "-G", "-F", "ip,sym").stdout.split()[1::2]
    assert printed == [f"l{n:03x}" for n in range(COUNT)] * 6


def test_a_file_that_is_replaced_meanwhile_gives_no_names(tmp_path):
    builds = Builds(tmp_path)
    recording = builds.recording(1, dumps_stacks=True)
    # Once all of these have gone into the pipe, the samples before them are done.
    for number in range(100_000):
        recording.sample(builds.leaf, pid=FIRST_PID + COUNT - 1)
        if number % 1000 == 0:
            recording.round()
    command = [BUILD / "perfmill", "convert", "-", "-j1", "--to", "folded", "-o", "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        process.stdin.write(recording.pipe_bytes())
        process.stdin.flush()
        replaced = builds.files[300][0]
        replaced.unlink()
        replaced.write_bytes(builds.files[301][0].read_bytes())
        output, said = (text.decode() for text in process.communicate(timeout=120))
    assert process.returncode == 0
    assert f"1 file changed while in use (try again once nothing writes there): {replaced}" in said
    stacks = leaves_and_callers(parse_folded(output))
    assert stacks["[build-300]", "[build-300]"] == 1
    assert stacks["main", f"l{301:03x}"] == 1
