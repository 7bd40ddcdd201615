"""The pages and --help name only commands, flags, files and headings that exist."""

import functools
import re

import pytest
from support import pages
from support.tools import ROOT, drop_in, perfmill, run, tool

README = ROOT / "README.md"
TOPICS = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *TOPICS, *sorted(ROOT.glob("examples/**/*.md"))]
COMMANDS = sorted(path.stem for path in (ROOT / "src/job/commands").glob("*.c"))
DROP_INS = sorted(path.stem for path in (ROOT / "cli/compat").glob("*.c"))
FLAG = re.compile(r"(?<![^\s`(\[])--?([a-zA-Z][-\w]*)")
CALL = re.compile(rf"(?:^|[ |])(?:perfmill ([a-z]+)|({'|'.join(DROP_INS)}))(?= |$)([^|]*)")
PATH = re.compile(r"(?:\.ci|bench|cli|cmake|docs|examples|fleet|scripts|src|tests)/[-\w./]*(?= |$)")
# architecture.md has the reader write this one.
FILES_TO_COME = {"src/job/outputs/depths.c"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@functools.cache
def help_of(name):
    return (drop_in(name, "--help") if name in DROP_INS else perfmill(name, "--help")).stdout


def flags_in(help_text):
    """Those in the column of flags; descriptions and examples also name other programs' flags."""
    rows = re.findall(r"^ +(-\S+(?: -\S+)?)", help_text, re.M)
    return set(FLAG.findall(" ".join(rows)))


def unknown_words(lines):
    for line in lines:
        for command, other_name, rest in CALL.findall(line):
            name = command or other_name
            if name not in COMMANDS + DROP_INS:
                yield f"{name} in {line}"
                continue
            used = set(FLAG.findall(rest.split(" -- ")[0]))
            yield from (f"{flag} in {line}" for flag in used - flags_in(help_of(name)) - {"help"})


def test_the_check_finds_what_does_not_exist():
    lines = ["perfmill convert --colour -o x", "perf record -b | perfmill mill", "dump_gcov --to x"]
    assert [found.split()[0] for found in unknown_words(lines)] == ["colour", "mill", "to"]


@every_page
def test_commands_and_their_flags_exist(page):
    commands = [line for line in pages.code(page) if not re.match(r"(pkg-config|apt) ", line)]
    assert list(unknown_words(commands)) == []


@pytest.mark.parametrize("name", COMMANDS + DROP_INS)
def test_the_examples_of_help_use_flags_that_exist(name):
    examples = help_of(name).split("\nExamples:\n")[1].splitlines()
    assert examples and list(unknown_words(examples)) == []


def test_tables_of_flags_list_flags_that_exist():
    texts = [help_of(name) for name in COMMANDS + DROP_INS]
    texts.append(run(ROOT / "fleet/perfmill-fleet", "--help").stdout)
    known = set().union(*map(flags_in, texts))
    text = "".join(pages.prose(page) for page in PAGES)
    tables = re.findall(r"^\| Flag \|.*\n((?:\|.*\n)+)", text, re.M)
    cells = re.findall(r"^\| (`-.*?) \| ", "".join(tables), re.M)
    assert len(cells) > 50 and set(FLAG.findall(" ".join(cells))) - known == set()


def test_every_format_has_a_row():
    formats = re.findall(
        r"^  (\S+)", help_of("convert").split("Formats:")[1].split("\n\n")[0], re.M
    )
    cells = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/convert.md").read_text(), re.M)
    assert len(formats) > 10 and set(formats) <= set(re.findall(r"`(.*?)`", " ".join(cells)))


@every_page
def test_links_and_paths_lead_somewhere(page):
    assert pages.broken_links(page) == []
    paths = {found[0] for piece in pages.code(page) if (found := PATH.match(piece))}
    named = {path for path in paths - FILES_TO_COME if "NAME" not in path}
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_topic():
    assert set(TOPICS) <= {path for path, _ in pages.links(README)}


@pytest.mark.parametrize("name", ["architecture.md", "library.md"])
def test_the_c_in_a_page_compiles(name):
    (source,) = pages.blocks(ROOT / "docs" / name, "c")
    flags = ("-D_GNU_SOURCE", "-Wall", "-Werror", f"-I{ROOT}/src", f"-I{ROOT}/include")
    run(tool("gcc"), *flags, "-fsyntax-only", "-xc", "-", input=source)
