"""Makes flame graph pages, and reads what an open one shows."""

import json

from support.stored import write_pprof
from support.tools import perfmill


def draw(folder, samples, *flags, name="graph.html", **options):
    source = write_pprof(folder / "in.pb.gz", samples, **options)
    perfmill("convert", source, *flags, "-o", folder / name)
    return folder / name


def levels(browser):
    """For each level of the graph, {name: percent of its width}."""
    return browser.evaluate("""page.graph.levels.map(level => Object.fromEntries(level.map(box => [
        box.node ? page.profile.functions[box.node.frame >> 1].name : "...",
        Math.round(100 * box.width / page.graph.width)])))""")


def middle_of(browser, name):
    """Where the first box of this name is in the window."""
    return browser.evaluate(f"""page.graph.levels.flatMap((level, depth) => level
        .filter(box => page.profile.functions[box.node?.frame >> 1]?.name === {json.dumps(name)})
        .map(box => [canvas.getBoundingClientRect().x + box.x + box.width / 2,
                     canvas.getBoundingClientRect().y + (depth + 0.5) * ROW_HEIGHT
                     - graph.scrollTop]))[0]""")


def color_of(browser, name):
    x, y = middle_of(browser, name)
    return browser.evaluate(f"""((bounds, copy) => {{
        copy.drawImage(canvas, bounds.x - {int(x)}, bounds.y - {int(y)} + 7);
        return [...copy.getImageData(0, 0, 1, 1).data];
    }})(canvas.getBoundingClientRect(), new OffscreenCanvas(1, 1).getContext("2d"))""")


def table(browser):
    return browser.evaluate("[...rows.children].map(row => [...row.cells].map(c => c.textContent))")


def choose(browser, control, label):
    browser.evaluate(f"""(select => {{
        select.value = [...select.options].find(one => one.text === {json.dumps(label)}).value;
        select.dispatchEvent(new Event("change"));
    }})(document.getElementById("{control}"))""")
