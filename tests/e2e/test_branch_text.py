"""llvm-profgen's counted branch text, and branch text among other lines."""

import pytest
from support.tools import perfmill

MAPPING = "PERF_RECORD_MMAP2 7/7: [0x400000(0x2000) @ 0 fe:01 12 0]: r-xp /absent/app\n"
ENTRIES = " 0x401050/0x401010/P/-/-/0  0x401030/0x401040/P/-/-/0\n"
FORMS = {
    "plain": f"          401014{ENTRIES}",
    "with a stack": f"\t          401014\n\t          401200\n{ENTRIES}",
}


def counts(text, **options):
    return perfmill(
        "convert", "-", "--to", "text-samples", "-o", "-", input=MAPPING + text, **options
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_count_stands_for_that_many_samples(form):
    sample = FORMS[form]
    counted = counts(f"5\n{sample}0\n{sample}{sample}2\n{sample.expandtabs()}")
    assert counted.stdout == counts(sample * 8).stdout and "could not be read" not in counted.stderr
    assert "\n1040-1050:8\n" in counted.stdout and "\n1014:8\n" in counted.stdout


def test_an_address_without_its_indentation_is_not_taken_for_a_count():
    assert "a count or an address" in counts(f"401014\n401200\n{ENTRIES}", status=1).stderr


def test_warnings_may_come_first():
    said = counts("Warning:\nProcessed 9 events and lost 1 chunks!\n" + FORMS["plain"])
    assert said.stdout == counts(FORMS["plain"]).stdout and "2 lines" in said.stderr
