"""What the tests of call stacks share."""

from collections import Counter

from support import pprof
from support.tools import compile_program, folded, perfmill

DWARF = ("--call-graph", "dwarf", "-F", "999", "-m", "512")
TRUNCATED = "[truncated]"
GAP = "[missing callers]"
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
LOCAL = "-DWITHOUT_LIBRARY_CALLS"


def stacks_of(recording, *flags, **options):
    """{(root, ..., leaf): count} without inline frames, and what was said."""
    stacks, said = folded(recording, "--no-inline", *flags, **options)
    counts = Counter()
    for stack, count in stacks.items():
        counts[stack[1:]] += count
    return counts, said


def ending_in(stacks, leaf):
    found = [stack for stack in stacks if stack[-1] == leaf]
    assert found, stacks
    return found


def assert_whole(stacks, *functions):
    """Each stack reaches the entry point, and has FUNCTIONS in a row."""
    for stack in stacks:
        assert stack[0] == "_start", stack
        assert f";{';'.join(functions)};" in f";{';'.join(stack)};"


def build(folder, processor, *flags, compiler=None):
    return compile_program(
        folder / "stepped",
        "unwind/stepped.c",
        compiler=compiler or processor.compiler,
        flags=("-O2", "-fno-pie", "-no-pie", "-Wl,--build-id", *flags),
    )


def converted(recording, folder, *flags):
    """The samples in the order of their snapshots, and what was said."""
    path = recording.save(folder / "perf.data")
    result = perfmill("convert", path, "-o", folder / "out.pb.gz", "--no-inline", *flags)
    samples = pprof.load(folder / "out.pb.gz").samples
    return sorted(samples, key=lambda sample: sample.labels["tid"]), result.stderr


def addresses(sample):
    return [hex(location.address) for location in sample.locations]
