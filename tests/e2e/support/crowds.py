"""Recordings of very many processes, or of very many binaries."""

from support import synth, traces

FIRST_PID = 1000
STRAY = 0x1234


def write(count, output, program, path_of):
    """Each process has a sample in main(), with a stray address as its caller, and exits."""
    main = traces.symbols(program)["main"][0]
    recording = synth.Recording(synth.Event(sample_type=synth.BASIC | synth.CALLCHAIN))
    identifier = traces.build_id(program)
    recording.comm("make", 1)
    for number in range(count):
        pid, base = FIRST_PID + number, 0x5500_0000_0000 + (number << 16)
        recording.fork(pid, 1)
        recording.comm("job", pid, exec=True)
        recording.mmap(base, 1 << 16, str(path_of(number)), pid=pid, build_id=identifier)
        recording.sample(base + main, [synth.CONTEXT_USER, base + main, STRAY], pid)
        recording.exit(pid)
        if number % 100 == 0:
            recording.round()
    return recording.save(output)


def processes(count, output, program):
    return write(count, output, program, lambda _: program)


def binaries(count, output, program):
    def link(number):
        path = output.with_suffix(".links") / str(number // 1000) / str(number)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(program)
        return path

    return write(count, output, program, link)
