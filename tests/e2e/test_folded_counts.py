"""Folded stacks with fractions, two counts, and names that look like comments."""

import pytest
from support.reading import ours, rows
from support.tools import folded, perfmill


def refolded(*inputs, **options):
    return perfmill("convert", *inputs, "--to", "folded", "-o", "-", **options).stdout


@pytest.mark.parametrize(
    ("parse", "emit"),
    [("0.06", "0.04"), ("1.2", ".8"), ("3", "2.000"), ("6e-07", "4E-7"), ("1.5e+06", "1000000.0")],
)
def test_fractions_keep_their_shares(parse, emit):
    text = f"main;parse {parse}\nmain;emit {emit}\n"
    table = rows(ours("report", "-", "--no-children", "-g", "none", input=text))
    assert [(row[0], row[-1]) for row in table] == [("60.00%", "[.] parse"), ("40.00%", "[.] emit")]


def test_fractions_add_up_exactly_through_any_format(tmp_path):
    texts = ["a;b 0.30000000000000004\na;c 2\n", "a;b 0.0000005\n", "a;b 1\n"]
    for form in ("folded", "pprof", "digest"):
        paths = [tmp_path / f"{form}{i}" for i in range(len(texts))]
        for path, text in zip(paths, texts):
            perfmill("convert", "-", "--to", form, "-o", path, input=text)
        assert refolded(*paths) == "a;b 1.3000005\na;c 2\n"


def test_huge_and_tiny_counts():
    assert refolded("-", input="a;b 1e18\na;c 0.75\n") == "a;b 1000000000000000000\na;c 1\n"
    stacks, said = folded("-", input="a;b 1\na;c 1e-12\na;d 1e30\n")
    assert stacks == {("a", "b"): 1} and "below a billionth" in said and "skipped 1 line" in said


def test_two_counts_are_before_and_after():
    text = "main;parse 30 50\nmain;op 1 7 9\nmain;gone 10 0\n"
    assert folded("-", input=text)[0] == {("main", "parse"): 50, ("main", "op 1"): 9}
    assert "took the second" in perfmill("report", "-", input=text).stderr
    assert ours("report", "-", input=text).count("# Samples:") == 1
    before = folded("-", "--event", "before", input=text)[0]
    assert before == {("main", "parse"): 30, ("main", "op 1"): 7, ("main", "gone"): 10}


def test_a_number_is_part_of_the_name_unless_every_line_has_two():
    text = "pool;worker 7 1\n" * 5000 + "pool;idle 3\n"
    assert folded("-", input=text) == ({("pool", "worker 7"): 5000, ("pool", "idle"): 3}, "")


def test_thread_names_that_look_like_comments_or_indentation():
    stacks = " lead;main 2\n#;main 4\n# worker;main;f 3\n"
    assert refolded("-", input="# made by hand; version 2\n# total 9\n" + stacks) == stacks
    assert refolded("-", input=" lead;main 2\n") == " lead;main 2\n"
