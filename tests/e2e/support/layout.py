"""Traced builds for the tests of probes, contexts, Propeller and BOLT."""

import functools
import random
import re

from support.tools import compile_program, perfmill, run, tool
from support.traces import trace

PATHS = ("layout/paths.c", "layout/other.c")
ROUNDS = 40


def traced_builds(tmp_path_factory):
    """For a fixture: traced(compiler, *flags) gives the trace of that build and its recording."""

    @functools.cache
    def build(compiler, *flags, sources=PATHS):
        folder = tmp_path_factory.mktemp("build")
        flags = ("-O2", "-g", "-Wl,-z,now", *flags)
        steps = trace(compile_program(folder / "app", *sources, compiler=compiler, flags=flags))
        return steps, steps.recording(folder / "perf.data", call_chains=True)

    return build


def refusal(*arguments, status=1):
    """The one line with which `convert` refuses."""
    result = perfmill("convert", *arguments, status=status)
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def section_span(binary, name):
    table = run(tool("readelf"), "-SW", binary).stdout
    found = re.search(rf"\] {re.escape(name)} .* [0-9a-f]{{16}} (\w+) (\w+)", table)
    return int(found[1], 16), int(found[2], 16)


def damaged_copies(binary, section, output, count=25):
    """Writes copies of BINARY to OUTPUT, one after another, with bytes of SECTION changed."""
    start, size = section_span(binary, section)
    generator = random.Random(section)
    for _ in range(count):
        content = bytearray(binary.read_bytes())
        at = start + generator.randrange(size)
        length = min(generator.choice([1, 1, 2, 9]), start + size - at)
        content[at : at + length] = bytes([generator.choice([0, 0x7F, 0xFF, 0x81])]) * length
        output.write_bytes(content)
        yield output
