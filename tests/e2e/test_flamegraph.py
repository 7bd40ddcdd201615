"""Flame graphs and comparisons, with the page driven in a real browser."""

import random
import xml.etree.ElementTree as xml

import pytest
from support.browser import Chromium
from support.flame_page import choose, color_of, draw, levels, middle_of, table
from support.stored import write_pprof
from support.tools import corpus, perfmill

WEB, DISK = {"comm": "web", "pid": 7, "tid": 7}, {"comm": "disk", "pid": 7, "tid": 8}
SHOP = [
    ("main;serve;parse+next_token", (40, 400), WEB),
    ("main;serve;render;copy", (20, 2000), WEB),
    ("main;serve;render;render;jit!template", (10, 100), WEB),
    ("main;flush;copy", (15, 150), DISK),
    ("main;flush;kernel!sys_write", (10, 100), DISK),
    ("[truncated];deep", (5, 50), WEB),
]
SLOWER_SHOP = [
    ("main;serve;parse;next_token", (80, 1), WEB),
    ("main;serve;render;copy", (100, 1), WEB),
    ("main;compress", (20, 1), WEB),
]
HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "<!--<script>",
    "</title></text><script>alert(2)</script>]]>&amp;\"'",
    "line\nbreak\x1b[2J\u2028\uffff\udcff",
    "__proto__",
]
SPELLED_OUT = r"line\x0abreak\x1b[2J\xe2\x80\xa8" + "\uffff" + r"\xff"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def running_browser(tmp_path_factory):
    browser = Chromium(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def browser(running_browser):
    yield running_browser
    assert running_browser.complaints() == []
    assert [url.split(":")[0] for url in running_browser.requests()] == ["file"]


@pytest.fixture
def shop(browser, tmp_path):
    browser.open(draw(tmp_path, SHOP, "--weight", "samples"), "#split=")
    return browser


def boxes(path):
    """{tooltip: width in pixels}"""
    groups = xml.parse(path).getroot().iter(f"{SVG}g")
    return {one[0].text: float(one.find(f"{SVG}rect").get("width")) for one in groups}


def test_widths_follow_the_samples(shop):
    assert levels(shop)[:3] == [
        {"all": 100},
        {"main": 95, "[truncated]": 5},
        {"serve": 70, "flush": 25, "deep": 5},
    ]
    assert shop.text("#heading").split() == ["shop", "100", "samples", "of", "cpu"]


def test_zoom_by_mouse_keys_and_history(shop):
    shop.click(*middle_of(shop, "flush"))
    assert levels(shop)[2:] == [{"flush": 100}, {"copy": 60, "sys_write": 40}]
    assert [row[4] for row in table(shop)] == ["copy", "sys_write", "flush"]
    shop.press("ArrowLeft")
    assert levels(shop)[2] == {"serve": 100}
    shop.evaluate("new Promise(done => { addEventListener('popstate', done); history.back(); })")
    assert levels(shop)[2] == {"flush": 100}
    shop.press("Escape")
    assert len(levels(shop)[2]) == 3


def test_search_counts_each_stack_once_and_marks_the_boxes(shop):
    plain = color_of(shop, "render")
    shop.press("/", *"REND")
    assert shop.text("#matches") == "Matched: 30.00% (30 samples)"
    assert table(shop) == [["0", "0.00%", "30", "30.00%", "render", "shop"]]
    assert plain != color_of(shop, "render") and color_of(shop, "parse")[3] < 255
    shop.press("Escape", "/", *"/^(copy|deep)$/")
    assert shop.text("#matches") == "Matched: 40.00% (40 samples)"
    shop.press("Escape", "/", *"/x{9}/")
    assert shop.text("#matches") == "No match"


def test_inverted_view_starts_from_the_leaves(shop):
    shop.click_on("#invert")
    assert list(levels(shop)[1].items())[:2] == [("next_token", 40), ("copy", 35)]
    shop.click(*middle_of(shop, "copy"))
    assert levels(shop)[2] == {"render": 57, "flush": 43}


def test_table_sorts_and_marks(shop):
    assert table(shop)[0] == ["40", "40.00%", "40", "40.00%", "next_token", "shop"]
    shop.click_on("th:nth-child(3)")
    assert [row[4] for row in table(shop)[:2]] == ["main", "serve"]
    shop.click_on("#rows tr:nth-child(2)")
    assert shop.text("#matches") == "Matched: 70.00% (70 samples)"
    shop.click_on("th.name")
    names = [row[4] for row in table(shop)]
    assert names == sorted(names) and len(names) == 11


def test_the_page_opens_with_periods_that_vary(browser, tmp_path):
    browser.open(draw(tmp_path, SHOP), "#split=1")
    assert levels(browser)[1] == {"web": 91, "disk": 9}


def test_threads_and_periods_can_be_chosen(shop):
    shop.click_on("#split")
    assert levels(shop)[1] == {"web": 75, "disk": 25}
    choose(shop, "measure", "Time")
    assert levels(shop)[1] == {"web": 91, "disk": 9}
    choose(shop, "thread", "disk (tid 8)")
    assert levels(shop)[1] == {"disk": 100}
    assert shop.text("#summary") == "250 ns of cpu"


def test_events_are_never_added_up(browser, tmp_path):
    types = [(name + end, "count") for name in ("faults", "cycles") for end in ("_samples", "")]
    samples = [("main;touch", (3, 3, 0, 0)), ("main;spin", (0, 0, 9, 900))]
    browser.open(draw(tmp_path, samples, types=types))
    assert levels(browser)[2] == {"spin": 100}
    choose(browser, "series", "faults")
    assert levels(browser)[2] == {"touch": 100}


def test_kinds_of_frame_are_told_apart_in_both_themes(shop):
    names = ("parse", "next_token", "sys_write", "template", "[truncated]")
    light = [tuple(color_of(shop, name)) for name in names]
    assert "".join(shop.text("#totals").split()) == "user90.00%kernel10.00%"
    assert "".join(shop.text("#legend").split()) == "inlinedJITcutstack"
    shop.move(*middle_of(shop, "next_token"))
    assert "inlined" in shop.text("#tip") and "Self: 40.00%" in shop.text("#tip")
    shop.click_on("#theme")
    assert len({*light, *(tuple(color_of(shop, name)) for name in names)}) == 10
    assert shop.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 29)"


def test_the_address_restores_the_view(shop, tmp_path):
    shop.press("i", "ArrowDown", "/", *"tok")
    view = levels(shop), shop.text("#matches")
    shop.open(tmp_path / "graph.html", shop.evaluate("location.hash"))
    assert (levels(shop), shop.text("#matches")) == view
    shop.open(tmp_path / "graph.html", "#series=9&thread=x&measure=y&zoom=a.b&split=")
    assert levels(shop)[1] == {"main": 95, "[truncated]": 5}


def test_hostile_names_stay_text(browser, tmp_path):
    samples = [([name], (1, 1), {"comm": name}) for name in HOSTILE]
    browser.open(draw(tmp_path, samples, "--title", HOSTILE[0]))
    browser.click(*middle_of(browser, HOSTILE[0]))
    browser.move(*middle_of(browser, HOSTILE[0]))
    for place in ("#title", "#path", "#tip", "#rows"):
        assert HOSTILE[0] in browser.text(place)
    browser.press("Escape")
    assert {row[4] for row in table(browser)} == {*HOSTILE[:3], SPELLED_OUT, HOSTILE[4]}
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
    assert browser.complaints() == []

    picture = draw(tmp_path, samples, "--title", HOSTILE[2], name="graph.svg")
    tags = {element.tag.removeprefix(SVG) for element in xml.parse(picture).iter()}
    assert tags == {"svg", "style", "rect", "text", "g", "title"}
    for name in HOSTILE[:3]:
        assert f"{name} (1 sample, 20.00%)" in boxes(picture)
    browser.open(picture)
    assert browser.evaluate("document.querySelectorAll('g').length") == 11


def test_work_follows_the_screen_with_100_000_stacks(browser, tmp_path):
    """bench/fleet.py times this page; here, the work that it does is counted."""
    chance = random.Random(7)
    callers = [f"main;layer{i % 5};part{i % 50};step{i}" for i in range(500)]
    samples = [
        (f"{chance.choice(callers)};leaf{i % 400};end{i // 400}", (1, 1)) for i in range(10**5)
    ]
    browser.open(draw(tmp_path, samples))
    assert browser.text("#summary") == "100,000 samples of cpu"
    nodes = "(function count(n) { return (n.children ?? []).reduce((s, c) => s + count(c), 1); })"
    browser.press("/", *"end249")
    assert browser.text("#matches") == "Matched: 0.40% (400 samples)"
    browser.press("Escape", "ArrowDown", "ArrowDown")
    assert list(levels(browser)[2].values()) == [100]
    assert browser.evaluate("page.graph.levels.flat().length") < 2000
    assert browser.evaluate("document.querySelectorAll('*').length") < 2000
    assert browser.evaluate(f"{nodes}(page.tree.root)") < 100_000
    browser.press("i")
    assert len(levels(browser)[1]) == 250


def test_a_very_deep_stack_scrolls(browser, tmp_path):
    samples = [(";".join(["main", *["recurse"] * 20_000, "bottom"]), (1, 1))]
    browser.open(draw(tmp_path, samples))
    browser.evaluate("graph.scrollTop = graph.scrollHeight")
    browser.settle()
    bottom = browser.evaluate("graph.getBoundingClientRect().bottom")
    browser.move(600, bottom - 5)
    assert browser.text("#tip").startswith("bottom\n")


def test_picture_has_the_same_widths(tmp_path):
    drawn = boxes(draw(tmp_path, SHOP, "--weight", "samples", name="graph.svg"))
    whole = drawn["all (100 samples, 100.00%)"]
    assert drawn["web (75 samples, 75.00%)"] == pytest.approx(0.75 * whole, abs=1)
    assert drawn["next_token (40 samples, 40.00%) inlined"] == pytest.approx(0.4 * whole, abs=1)
    assert "copy (2000 nanoseconds, 71.43%)" in boxes(draw(tmp_path, SHOP, name="graph.svg"))


def test_picture_of_a_recording(tmp_path):
    recording, symfs = corpus("recorded/perf-6.1/dwarf.data"), corpus("recorded/symfs")
    perfmill("convert", recording, "--symfs", symfs, "-o", tmp_path / "graph.svg")
    tips = list(boxes(tmp_path / "graph.svg"))
    assert any(tip.startswith("mix (") and tip.endswith("inlined") for tip in tips)
    assert {"one_round", "recurse", "with_alloca"} <= {tip.split()[0] for tip in tips}


def test_order_of_samples_does_not_show(tmp_path):
    for name in ("graph.html", "graph.svg"):
        first = draw(tmp_path, SHOP, name=name).read_bytes()
        assert draw(tmp_path, SHOP[::-1], name=name).read_bytes() == first


@pytest.fixture
def pair(tmp_path):
    old, new = write_pprof(tmp_path / "old", SHOP), write_pprof(tmp_path / "new", SLOWER_SHOP)
    return old, new, "--weight=samples", "--shares"


def test_diff_lists_the_largest_change_first(pair):
    lines = perfmill("diff", *pair).stdout.splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert rows[0] == [
        "+15.00",
        "35.00%",
        "50.00%",
        "+15.00",
        "35.00%",
        "50.00%",
        "35",
        "100",
        "copy",
    ]
    changes = {row[8]: (row[0], row[3]) for row in rows}
    assert changes["compress"] == ("+10.00", "+10.00") and changes["flush"] == ("+0.00", "-25.00")
    assert "next_token" not in changes, "inlined or not, it has the same share"
    assert "no function's amount changed" in perfmill("diff", pair[0], pair[0]).stdout


def test_diff_draws_what_grew_red_and_what_vanished_blue(browser, pair, tmp_path):
    perfmill("diff", *pair, "-o", tmp_path / "change.svg")
    assert "flush (25 samples, 25.00% → 0 samples, 0.00%)" in boxes(tmp_path / "change.svg")
    perfmill("diff", *pair, "-o", tmp_path / "change.html")
    browser.open(tmp_path / "change.html")
    grown, gone, same = (color_of(browser, name) for name in ("render", "flush", "parse"))
    assert grown[0] > grown[2] + 80 and gone[2] > gone[0] + 80 and same[0] == same[2]
    assert table(browser)[0][:3] + table(browser)[0][6:7] == ["+15.00", "35.00%", "50.00%", "copy"]
    choose(browser, "series", "Width: after")
    assert levels(browser)[2] == {"serve": 90, "compress": 10}


def test_nothing_to_draw_is_an_error(pair, tmp_path):
    empty, output = write_pprof(tmp_path / "empty", []), tmp_path / "graph.html"
    assert "no samples" in perfmill("convert", empty, "-o", output, status=1).stderr
    assert f"{empty} holds no samples" in perfmill("diff", pair[0], empty, status=1).stderr
    assert "--weight" in perfmill("convert", empty, "--weight=x", "-o", output, status=2).stderr
    assert not output.exists()


def test_bytes_are_not_called_samples(browser, tmp_path):
    types = (("inuse_space", "bytes"),)
    browser.open(draw(tmp_path, [("main;keep", (4096,))], types=types), "#measure=samples")
    assert browser.text("#summary") == "4,096 bytes of inuse_space"
    assert browser.evaluate("document.getElementById('measure').hidden")
    heap = tmp_path / "in.pb.gz"
    assert f"# before: {heap}, 4096 bytes of inuse_space\n" in perfmill("diff", heap, heap).stdout


def test_diff_writes_no_table_under_a_profile_s_name(pair, tmp_path):
    output = tmp_path / "change.pb.gz"
    assert "cannot be written as pprof" in perfmill("diff", *pair, "-o", output, status=2).stderr
    assert not output.exists()
