"""PERFMILL_ERROR_FORMAT=json: errors for programs that run perfmill."""

import gzip
import json

import pytest
from support.tools import perfmill


def error_of(*arguments, status=1):
    said = perfmill(*arguments, status=status, env={"PERFMILL_ERROR_FORMAT": "json"}).stderr
    return json.loads(said.splitlines()[-1])


@pytest.mark.parametrize("output", ["sum.pmd", "sum.pb.gz"])
@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "system"),
        (b"", "empty"),
        (b"\0\1\2 no profile", "unsupported"),
        (gzip.compress(b"\x89PMD\r\n"), "corrupt"),
    ],
    ids=["missing", "empty", "no profile", "cut short"],
)
def test_an_error_has_a_code_and_names_its_input(tmp_path, content, code, output):
    good, bad = tmp_path / "good", tmp_path / 'good: "bad"\n'
    good.write_text("main;work 3\n")
    if content is not None:
        bad.write_bytes(content)
    error = error_of("merge", good, bad, "-o", tmp_path / output)
    assert (error["code"], error["input"]) == (code, str(bad))
    assert error["message"].startswith(str(bad))


def test_other_errors_name_no_input(tmp_path):
    good = tmp_path / "good"
    good.write_text("main;work 3\n")
    error = error_of("merge", good, "-o", tmp_path / "absent" / "sum.pmd")
    assert (error["code"], error["input"]) == ("system", None)
    error = error_of("merge", "--no-such-flag", status=2)
    assert (error["code"], error["input"]) == ("usage", None)
