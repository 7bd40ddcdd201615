"""Recordings of very many processes, binaries or JIT functions."""

from support import synth, tools, traces

FIRST_PID = 1000
STRAY = 0x1234
JIT_CODE = 0x7F00_0000_0000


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


def copies(count, output, program):
    """Each process runs a link of its own to PROGRAM."""

    def link(number):
        path = output.with_suffix(".links") / str(number // 1000) / str(number)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(program)
        return path

    return write(count, output, program, link)


def binaries(count, output, program):
    """Without a build id, the copies of a file share nothing."""
    stripped = output.with_suffix(".program")
    flags = ("--strip-debug", "--remove-section=.note.gnu.build-id")
    tools.run(tools.tool("objcopy"), *flags, program, stripped)
    return copies(count, output, stripped)


def jit_functions(count, output, step):
    """A perf map beside OUTPUT names COUNT functions, and one in each STEP has a sample."""
    with open(output.with_name(f"perf-{synth.PID}.map"), "w") as names:
        for n in range(count):
            names.write(
                f"{JIT_CODE + 128 * n:x} 70 JS:*method{n} /srv/module{n % 5000}.js:{n % 900}\n"
            )
    recording = synth.Recording()
    for number in range(0, count, step):
        recording.sample(JIT_CODE + 128 * number + 8)
        if number % 1000 == 0:
            recording.round()
    return recording.save(output)


def idle_jit(count, output, _program):
    return jit_functions(count, output, 1000)


def busy_jit(count, output, _program):
    return jit_functions(count, output, 1)
