"""Recordings as the hosts of a fleet would make them: one service, at differing addresses."""

import random

from support import synth
from support.tools import compile_program

SERVICE_FLAGS = ("-O2", "-g", "-fno-omit-frame-pointer", "-Wl,--build-id")
EVENTS = {"cpu-clock": (1, 0), "cycles": (0, 0), "page-faults": (1, 2)}  # type and config
BUILD_IDS = [bytes([n]) * 20 for n in (1, 2, 3)]


def build_service(folder, compiler="gcc"):
    return compile_program(folder / "service", "service.c", compiler=compiler, flags=SERVICE_FLAGS)


def made_up_recording(path, seed, samples=40):
    """Hosts differ in pid, load address, release of the library, events and branch stacks."""
    chance = random.Random(seed)
    has_branches = seed % 3 == 0
    layout = synth.BASIC | synth.CALLCHAIN | synth.IDENTIFIER | has_branches * synth.BRANCH_STACK
    names = chance.sample(list(EVENTS), chance.randint(1, 2))
    events = [
        synth.Event(name, layout, (id,), *EVENTS[name], branch_sample_type=8 * has_branches)
        for id, name in enumerate(names, 1)
    ]
    recording, pid = synth.Recording(*events), 1000 + seed
    bases = [chance.randrange(1, 2**16) << 24 | half << 20 for half in (0, 1)]
    recording.comm(chance.choice(["web", "batch job"]), pid, exec=True)
    recording.mmap(bases[0], 0x4000, "/srv/app", pid=pid, build_id=BUILD_IDS[0])
    recording.mmap(bases[1], 0x4000, "/srv/lib.so", pid=pid, build_id=BUILD_IDS[1 + seed % 2])

    def address():
        return chance.choice(bases) + 16 * chance.randint(1, 6)

    for _ in range(samples):
        chain = [address() for _ in range(chance.randint(1, 3))]
        branches = [(address() + 0x100, address()) for _ in range(4)]
        event, period = chance.randrange(len(events)), chance.randint(1, 5000)
        details = {"pid": pid, "event": event, "period": period, "branches": branches}
        recording.sample(chain[0], [synth.CONTEXT_USER, *chain], **details)
    return recording.save(path)
