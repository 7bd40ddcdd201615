"""Text that perf itself prints with other fields, and text that was handled on its way."""

import re

import pytest
from support.tools import compile_program, folded, perf_record, run, tool

MEMORY = "addr,data_src,weight,phys_addr,data_page_size,code_page_size"
FIELDS = [
    "ip,sym",
    "comm,ip,sym",
    "period,ip,sym,dso",
    "comm,period,ip,sym",
    "comm,pid,ip,sym,symoff",
    "comm,pid,tid,period,ip,sym,dso",
    "tid,period,ip,sym",
    "event,ip,sym",
    "comm,period,event,ip,sym,dso",
    "comm,tid,event,ip,sym",
    "time,ip,sym",
    "comm,cpu,period,ip,sym",
    "comm,tid,cpu,misc,tod,time,period,event,flags,ip,sym,dso",
    "comm,tid,period,ip,sym,insn,insnlen,uregs,iregs",
    "comm,period,ip,sym,srcline,srccode,insn",
    f"comm,period,ip,sym,{MEMORY}",
    f"comm,tid,time,period,event,ip,sym,dso,uregs,{MEMORY}",
]


@pytest.fixture(scope="module", params=["chains", "plain"])
def recording(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    flags = ("-O1", "-g", "-fno-omit-frame-pointer", "-pthread")
    program = compile_program(folder / "app", "named_threads.c", flags=flags)
    flags = "-F 4000 -k mono --sample-cpu -d -W --data-page-size --code-page-size -I --user-regs"
    flags = [*flags.split(), *(["-g"] if request.param == "chains" else [])]
    return perf_record(folder / "perf.data", program, flags=flags, event="page-faults:u")


def script(recording, fields):
    fields = fields.replace(",phys_addr", "")  # which only root may record
    return run(tool("perf"), "script", "-i", recording, "--no-inline", "-F", fields).stdout


def ours_only(text, weight, has_comm):
    """The program's own stacks; names elsewhere depend on whether the object is printed."""
    stacks, said = folded("-", "--strict", "--weight", weight, input=text)
    totals = {}
    for stack, count in stacks.items():
        callers = tuple(name for name in stack if name in ("main", "work", "touch"))
        key = (stack[0] if has_comm else "", callers, len(stack) - has_comm)
        totals[key] = totals.get(key, 0) + count
    assert said == ""
    return totals


@pytest.mark.parametrize("fields", FIELDS)
def test_any_fields_give_the_same_stacks(recording, fields):
    weight, has_comm = "period" if "period" in fields else "samples", "comm" in fields
    expected = {}
    usual = script(recording, "comm,tid,time,period,event,ip,sym,dso")
    for (comm, *rest), count in ours_only(usual, weight, True).items():
        key = (comm if has_comm else "", *rest)
        expected[key] = expected.get(key, 0) + count
    assert {"# worker 2", "dead"} <= {key[0] for key in expected} or not has_comm
    assert ours_only(script(recording, fields), weight, has_comm) == expected


SAMPLE = "app  4100 [001] 10.5: 7 cycles:\n\t  401010 leaf+0x1 (/a)\n\t  401100 main+0x2 (/a)\n\n"
BARE = "app \n\t          401010 leaf\n\t          401100 main\n\n"
OLD = "app 4100 cycles:\n\t401010 leaf (/a)\n\t401100 main (/a)\n\n"
FOREIGN = [
    "Warning:\nProcessed 9 events and lost 1 chunks!\n\nCheck IO/CPU overload!\n\n",
    "addr2line /bin/app: could not read first record\n",
    "\tat org.App.main(App.java:12)\n",
    "worker 12 error: no such file\n",
    "took 3 10.5: done\n",
    "12 files written\n",
]


@pytest.mark.parametrize("sample", [SAMPLE, OLD])
@pytest.mark.parametrize("foreign", FOREIGN)
def test_foreign_lines_are_skipped_wherever_they_are(sample, foreign):
    lines = sample.splitlines(keepends=True)
    text = "".join("".join([*lines[:at], foreign, *lines[at:]]) for at in range(5))
    stacks, said = folded("-", input=sample + text)
    assert stacks == {("app", "main", "leaf"): 6} and "Left out" not in said
    assert f"skipped {5 * len(re.findall('.+', foreign))} lines" in said


def test_much_foreign_text_may_come_first():
    assert folded("-", input="starting up\n" * 100 + SAMPLE)[0] == {("app", "main", "leaf"): 1}


def test_frames_that_lost_their_heading_join_no_other_stack():
    stacks, said = folded(
        "-", input=SAMPLE + SAMPLE.replace("app  4100 [001] 10.5: 7 cycles:", "?")
    )
    assert stacks == {("app", "main", "leaf"): 1} and "skipped 3 lines" in said


HANDLING = {
    "tabs expanded": lambda text: text.expandtabs(),
    "trimmed": lambda text: re.sub(r"(?m)^[ \t]+", "", text),
    "squeezed": lambda text: re.sub(r"[ \t]+", " ", text),
    "without empty lines": lambda text: text.replace("\n\n", "\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("handling", HANDLING)
@pytest.mark.parametrize("sample", [SAMPLE, OLD])
def test_text_survives_editors_and_mail(sample, handling):
    text = HANDLING[handling](sample * 3)
    assert folded("-", input=text) == ({("app", "main", "leaf"): 3}, "")


@pytest.mark.parametrize("handling", ["tabs expanded", "without empty lines"])
def test_so_does_text_with_bare_headings(handling):
    assert folded("-", input=HANDLING[handling](BARE * 3)) == ({("app", "main", "leaf"): 3}, "")


@pytest.mark.parametrize(
    "branches",
    [
        " 0x10(/a)/0x20(/a)/P/-/-/4/  0x30(/a)/0x40(/a)/M/-/-/0/",
        "f+0x1(/a)/g+0x2(/a)/P/-/-/4/ g+0x3(/a)/f+0x0(/a)/P/-/-/1/",
        "T<a, b>::f+0x1(/a)/g+0x2(/a)/P/-/-/4/",
    ],
)
def test_branches_are_no_part_of_a_name(branches):
    plain = f"             app  4100 10.5: 7 cycles:            401010 leaf+0x1 (/a){branches}\n"
    chain = SAMPLE[:-1] + branches + "\n"
    expected = {("app", "leaf"): 2, ("app", "main", "leaf"): 2}
    assert folded("-", input=2 * plain + 2 * chain) == (expected, "")
