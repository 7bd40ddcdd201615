"""What the page shows and where, in two browsers and at three widths."""

import json

import pytest
from support import synth
from support.browser import Chromium, Firefox
from support.flame_page import color_of, draw, levels, middle_of, table
from support.stored import write_pprof
from support.tools import PROGRAMS, compile_program, perf_record, perfmill

TRUNK = ";".join(f"trunk{n}" for n in range(70))
LONG_NAME = "shop::checkout::ValidateBasketAgainstInventory"
DEEP = [
    (f"{TRUNK};serve;{LONG_NAME};copy", (4_000_000_000,)),
    (f"{TRUNK};serve;render+copy", (3_000_000_000,)),
    (f"{TRUNK};flush;kernel!sys_write", (2_000_000_000,)),
    (f"{TRUNK};flush;{TRUNK.replace('trunk', 'well')};bottom", (1_000_000_000,)),
    *[(f"{TRUNK};many;small{n}", (1000,)) for n in range(80)],
]
BEFORE = {"large": 5000, "sliver": 200, "faster": 4000, "same": 1000}
AFTER = {"large": 7000, "sliver": 600, "faster": 2500, "same": 1000}
COUNTS = (("samples", "count"),)


def two_phases():
    """For a second the thread "early" runs in one library, then "late" in another."""
    recording = synth.Recording(synth.Event(period=10**6))
    for number, name in enumerate(("early", "late"), 1):
        recording.comm(name, tid=synth.PID + number)
        recording.mmap(number << 20, 4096, f"/absent/{name}.so")
    for ms in range(2000):
        number = 1 + ms // 1000
        recording.sample(number << 20, tid=synth.PID + number, time=2 * 10**9 + ms * 10**6)
    return recording


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    draw(folder, DEEP, name="deep.html", types=COUNTS)
    sides = [
        write_pprof(folder / name, [(f"main;{f}", (n,)) for f, n in side.items()], COUNTS)
        for name, side in (("before", BEFORE), ("after", AFTER))
    ]
    perfmill("diff", *sides, "-o", folder / "diff.html")
    perfmill("convert", "-q", two_phases().save(folder / "time.data"), "-o", folder / "time.html")
    program = compile_program(folder / "loop", "annotate/loop.c")
    recording = perf_record(folder / "loop.data", program, 30_000_000)
    perfmill("convert", recording, "-o", folder / "lines.html")
    perfmill("convert", recording, "--source", "-o", folder / "source.html")
    return folder


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def running_browser(request, tmp_path_factory):
    browser = request.param(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()


@pytest.fixture(params=[400, 960, 1280])
def visit(request, running_browser, pages):
    def open_page(name, fragment=""):
        running_browser.open(pages / f"{name}.html", fragment)
        assert running_browser.evaluate("innerWidth") == request.param
        return running_browser

    running_browser.resize(request.param)
    yield open_page
    assert running_browser.evaluate("document.documentElement.scrollWidth") <= request.param
    assert running_browser.complaints() == []
    assert [url.split(":")[0] for url in running_browser.requests()] == ["file"]


def is_in_view(browser, name):
    graph = browser.bounds("#graph")
    return graph["top"] <= middle_of(browser, name)[1] <= graph["bottom"]


def cells(browser, selector):
    """(text, whether all of it can be seen)"""
    return browser.evaluate(f"""[...document.querySelectorAll({json.dumps(selector)})]
        .filter(cell => cell.offsetWidth).map(cell => [cell.textContent,
            cell.scrollWidth <= cell.clientWidth
                && Math.round(cell.getBoundingClientRect().right) <= innerWidth])""")


def names(browser):
    return [text for text, _ in cells(browser, "#rows .name")]


def test_it_opens_past_the_trunk_and_scrolls_to_what_is_marked(visit):
    page = visit("deep")
    assert is_in_view(page, "serve") and not is_in_view(page, "trunk0")
    page.press("/", *"bottom")
    assert is_in_view(page, "bottom")
    page.press("Escape")
    page.click_on("#rows tr:first-child")
    assert is_in_view(page, "copy")


def test_an_inverted_function_stays_in_view_with_its_callers(visit):
    page = visit("deep", "#invert=1")
    assert levels(page)[1]["copy"] == 70, "inlined or not, it is one function"
    assert table(page)[0][1:5:3] == ["70.00%", "copy"]
    page.click(*middle_of(page, "copy"))
    assert levels(page)[2] == {LONG_NAME: 57, "render": 43}
    assert all(is_in_view(page, name) for name in ("copy", LONG_NAME, "render"))


def test_names_counts_and_the_matched_share_can_be_read(visit):
    page = visit("deep", "#sort=total.down")
    assert all(is_whole for _, is_whole in cells(page, "#rows .number"))
    assert "10,000,080,000" in dict(cells(page, "#rows .number"))
    assert page.evaluate("""[...rows.querySelectorAll(".name div")].every(
        name => name.scrollWidth <= name.clientWidth && name.scrollHeight <= name.clientHeight)""")
    page.click(*middle_of(page, LONG_NAME))
    page.press("/", *"copy")
    path, matches = page.bounds("#path"), page.bounds("#matches")
    assert path["right"] <= matches["left"] or path["bottom"] <= matches["top"]
    assert cells(page, "#outcome")[0][1] and "40.00%" in page.text("#matches")


def test_a_comparison_names_functions_and_colours_the_largest_change_most(visit):
    page = visit("diff")
    assert page.bounds("#rows .name")["width"] >= 120
    assert all(is_whole for _, is_whole in cells(page, "#rows td"))
    assert names(page)[:3] == ["large", "faster", "sliver"]
    large, sliver = (color_of(page, name) for name in ("large", "sliver"))
    assert large[0] - large[2] > 2 * (sliver[0] - sliver[2]) > 0
    page.click_on("#columns th")
    page.click_on("#columns th")
    assert names(page)[0] == "faster"


def test_search_says_why_nothing_is_marked(visit):
    page = visit("deep")
    assert "kernel 20.00%" in page.text("#totals") and "user 80.00%" in page.text("#totals")
    page.press("/", *"module:kern")
    assert page.text("#matches").startswith("Matched: 20.00%")
    page.press("Escape", "/", *"/(/")
    assert page.text("#matches").startswith("Bad regular expression")
    page = visit("deep")
    page.click(*middle_of(page, "serve"))
    assert set(names(page)) == {"serve", LONG_NAME, "render", "copy"}
    page.press("/", *"sys_write")
    assert page.text("#matches").startswith("Outside the zoom: 20.00%")
    page.click_on("#remedy")
    assert is_in_view(page, "sys_write")


def test_the_table_works_by_keyboard_and_is_kept_in_the_address(visit):
    page = visit("deep")
    page.evaluate("functions.scrollTop = 500")
    page.click_on("th.name")
    assert page.evaluate("functions.scrollTop") == 0
    page.evaluate("[...columns.querySelectorAll('button')].findLast(b => b.offsetWidth).focus()")
    page.press("Tab", "ArrowDown", "Enter")
    shown = names(page), page.text("#rows [aria-selected=true] .name")
    assert shown[1] == "copy"
    page = visit("deep", page.evaluate("location.hash"))
    assert (names(page), page.text("#rows [aria-selected=true] .name")) == shown


def test_a_run_of_arrow_keys_is_one_step_of_history(visit):
    page = visit("deep")
    page.press(*["ArrowDown"] * 5)
    assert page.evaluate("page.focus.depth") == 5
    page.evaluate("new Promise(done => { addEventListener('popstate', done); history.back(); })")
    assert page.evaluate("page.focus.depth") == 0


def test_dragging_on_a_strip_selects_a_time(visit):
    page = visit("time", "#split=")
    assert levels(page)[1] == {"[early.so]": 50, "[late.so]": 50}
    assert [text for text, _ in cells(page, "#threads .label span")] == ["early", "late"]
    track = page.bounds("#threads .track")
    page.drag(*(track["x"] + part * track["width"] for part in (0.2, 0.6)), track["y"] + 5)
    selected = levels(page)[1]
    assert selected == pytest.approx({"[early.so]": 75, "[late.so]": 25}, abs=2)
    assert levels(visit("time", page.evaluate("location.hash")))[1] == selected
    assert visit("time", "#time=0.5-0.75").text("#summary") == "250 samples of cpu-clock"


def test_source_is_shown_only_where_it_was_asked_for(visit, pages):
    text = "sink = state / (i | 1);"
    lines = (PROGRAMS / "annotate/loop.c").read_text().splitlines()
    number = 1 + [line.strip() for line in lines].index(text)
    for name, expected in (("source", text), ("lines", "")):
        page = visit(name, "#source=1&search=name:/^work$/")
        page.click_on("#rows tr")
        rows = page.evaluate("""[...listing.querySelectorAll("tbody tr")]
            .map(row => [...row.cells].map(cell => cell.textContent.trim()))""")
        (row,) = (row for row in rows if row[2] == str(number))
        assert row[0].endswith("%") and row[3] == expected
    assert "sink = state" not in (pages / "lines.html").read_text()
