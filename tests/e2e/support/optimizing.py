"""Small projects for `perfmill optimize`, and telling from their code that it had an effect."""

import re
import shutil

from support.tools import PROGRAMS, perfmill, run, tool

ROUNDS = 1_500_000
MAKEFILE = """\
CFLAGS = -O2 -Werror -frecord-gcc-switches
app: main.o work.o
\t$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^
clean:
\trm -f app *.o
"""


def make_project(tmp_path, files=None):
    """In a folder whose name would run a command if it were ever taken for shell code."""
    folder = tmp_path / "a $(touch hacked), it's"
    folder.mkdir()
    return fill(folder, files or {"Makefile": MAKEFILE})


def fill(folder, files):
    for source in (PROGRAMS / "optimize").iterdir():
        shutil.copy(source, folder)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def optimize(folder, build, train, *flags, **options):
    training = ("--train", train) if train else ()
    arguments = ("--build", build, *training, "--samples", 100, *flags)
    result = perfmill("optimize", *arguments, cwd=folder, **options)
    assert not (folder / "hacked").exists()
    return result


def callees(binary):
    """Which of hot() and cold() the function work() calls."""
    listing = run(tool("objdump"), "-dC", "--no-show-raw-insn", binary).stdout
    parts = re.findall(
        r"^\w+ <(?:\w+(?:\.|::))?work(?:\.[\w.]+)?>:\n(.*?)\n\n", listing, re.M | re.S
    )
    assert parts
    return set(re.findall(r"call .*<(?:\w+(?:\.|::))?(hot|cold)\b", "".join(parts)))


def is_in_hot_section(binary):
    """The linker puts GCC's .text.hot ahead of the start-up code."""
    names = re.findall(r" t (hot|frame_dummy)\b", run("nm", "-n", binary).stdout)
    return names[:1] == ["hot"] and "frame_dummy" in names


def is_optimized(binary):
    """The compiler has learnt which of the two functions runs."""
    return "hot" not in callees(binary) or is_in_hot_section(binary)


def is_plain(binary):
    return callees(binary) == {"hot", "cold"} and not is_in_hot_section(binary)
