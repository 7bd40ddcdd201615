"""Reads the Markdown pages: their links, headings and commands."""

import re

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def prose(page):
    return FENCED.sub("", page.read_text())


def blocks(page, language):
    return [body for kind, body in FENCED.findall(page.read_text()) if kind == language]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """(file, anchor) of each link into the project."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [
        f"{page.name}: {path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


def code(page):
    """Each line of shell, fenced, after a prompt or indented, and each span in backquotes."""
    text = prose(page)
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    lines += re.findall(r"^\$ (.*)", "".join(blocks(page, "console")), re.M)
    lines += re.findall(r"^    (\S.*)", text, re.M)
    spans = re.findall(r"`([^`]+)`", text)
    return [" ".join(piece.split(" #")[0].split()) for piece in lines + spans]
