"""Tracepoint fields: real formats read as in perf, and no format or sample can do harm."""

import json
import random
import re

import pytest
from support.reading import ours, record_callers, tracepoint_recording
from support.tools import perfmill, run, tool

FIELDS = (
    "\tfield:int count;\toffset:8;\tsize:4;\tsigned:1;\n"
    "\tfield:__data_loc char[] name;\toffset:12;\tsize:4;\tsigned:0;\n"
    "\tfield:void * where;\toffset:16;\tsize:8;\tsigned:0;\n"
    "\tfield:u8 bytes[2];\toffset:24;\tsize:2;\tsigned:0;\n\nprint fmt: "
)
BY_NAME = "count={} name=text where=0xc0ffee bytes=ARRAY[01, fe]"
SOUND = {
    '"%d %s", REC->count, __get_str(name)': "2 text",
    '"%s", __print_symbolic(REC->count, { 1, "one" }, { 1 << 1, "two" })': "two",
    '"%s", __print_flags(REC->count | 4, "|", { 2, "B" }, { 4, "C" })': "B|C",
    '"%s", __print_hex(REC->bytes, REC->count)': "01 fe",
    '"%s %u", REC->count > 1 ? "many" : "few", (unsigned int)REC->bytes[1] / 2': "many 127",
    '"%s", REC->where': "constant",
    '"a\\nb\\n"': "a\\x0ab",
}


def with_sample(formats, order="<", count=2, strings=""):
    recording = tracepoint_recording([FIELDS + text + "\n" for text in formats], order, strings)
    raw = bytes(8) + recording.pack("iIQ", count, 5 << 16 | 26, 0xC0FFEE) + b"\1\xfetext\0"
    for event in range(len(formats)):
        recording.sample(0, event=event, raw=raw)
    return recording


@pytest.mark.parametrize("order", "<>")
def test_formats_are_followed_in_either_byte_order(order, tmp_path):
    recording = with_sample(SOUND, order, strings='0xc0ffee : "constant"\n0x1 : ""\n')
    path = recording.save(tmp_path / "data")
    result = perfmill("script", "-F", "trace", path)
    assert (result.stdout.splitlines(), result.stderr) == (list(SOUND.values()), "")
    fields = json.loads(ours("script", "--json", path).splitlines()[0])["fields"]
    assert fields == {"count": 2, "name": "text", "where": "0xc0ffee", "bytes": "01fe"}


def test_new_and_harmful_formats_show_fields_by_name_with_one_warning(tmp_path):
    formats = [
        '"%s", __print_dynamic_array(name, 1)',
        '"%d", 1 / REC->count',
        '"%d", REC->count % 0',
        '"%999999999d", REC->count',
        '"%*d", REC->where, 1',
        '"%n", REC->where',
        '"%d", REC->missing',
        '"%d", ' + "(" * 100_000,
        '"%d", 1' + "+1" * 100_000,
        '"%s", __print_hex(REC->bytes, REC->where * 4096)',
        '"%d", REC->count ? 1 : REC->bytes[1]',
        '"%d", 4 / 2 * 0',
        '"%d", REC->bytes[-REC->bytes[0]]',
        '"unclosed',
    ]
    result = perfmill("script", "-F", "trace", with_sample(formats, count=0).save(tmp_path / "d"))
    assert result.stdout.splitlines() == [BY_NAME.format(0)] * len(formats)
    assert len(result.stderr.splitlines()) == 1


def test_a_sample_cannot_point_outside_itself(tmp_path):
    formats = ['"%s", __print_hex(REC->bytes, REC->count)', '"%d", REC->bytes[REC->count]']
    recording = with_sample(formats, count=2**31 - 1)
    recording.sample(0, raw=bytes(8) + recording.pack("iI", 1, 0xFFFFFFFF))
    lines = ours("script", "-F", "trace", recording.save(tmp_path / "data")).splitlines()
    assert lines == [BY_NAME.format(2**31 - 1)] * 2 + ["count=1 name=? where=? bytes=?"]


def mutated(text, generator):
    pool = re.findall(r'\w+|"[^"]*"|->|\S', " ".join(SOUND) + " sizeof - ~ ! % & [ * 0 '")
    tokens = re.findall(r'\w+|"[^"]*"|->|\S', text)
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(tokens) + 1)
        tokens[at : at + generator.randint(0, 2)] = generator.sample(pool, generator.randint(0, 2))
    return " ".join(tokens)


OPERANDS = [
    "REC->count",
    "REC->where",
    "REC->bytes",
    "0",
    "7",
    "NAME",
    "'c'",
    "sizeof(int)",
    "__get_str(name)",
]
SHAPES = ["@ + @", "@ << @", "@ && @", "@ / 2", "(@)", "@ ? @ : @", "(void *)@", "-@", "!@"]
SHAPES += ["REC->bytes[@]", "__print_hex(@, @)", '__print_symbolic(@, { @, "a" })']


def well_formed(generator, depth=0):
    if generator.randrange(5) < depth + 1:
        return generator.choice(OPERANDS)
    return re.sub("@", lambda _: well_formed(generator, depth + 1), generator.choice(SHAPES))


def test_random_formats_give_one_line_each(tmp_path):
    generator = random.Random(5)
    formats = [mutated(generator.choice(list(SOUND)), generator) for _ in range(3000)]
    formats += [f'"%{generator.choice("dsp")}", {well_formed(generator)}' for _ in range(3000)]
    # libtraceevent loses a token when it gives up on some formats.
    (tmp_path / "leaks").write_text("leak:libtraceevent.so\n")
    leaks = {"LSAN_OPTIONS": f"suppressions={tmp_path / 'leaks'}:print_suppressions=0"}
    path = with_sample(formats).save(tmp_path / "data")
    result = perfmill("script", "-F", "trace", path, env=leaks)
    assert result.stdout.count("\n") == len(formats)
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.threads
def test_workers_print_alike(tmp_path):
    recording = with_sample(SOUND)
    recording.records *= 3000
    path = recording.save(tmp_path / "data")
    assert ours("script", "-j", "4", path) == ours("script", "-j", "1", path)


def test_the_kernels_tracepoints_read_as_in_perf(tmp_path):
    events = "sched:sched_switch,sched:sched_process_exec,kmem:kmalloc,timer:hrtimer_start"
    recording = record_callers(tmp_path, "data", event=events + ",raw_syscalls:sys_enter")
    arguments = ("script", "-F", "event,trace", "-i", recording)
    result = perfmill(*arguments)
    assert "gfp_flags=GFP_KERNEL" in result.stdout
    expected = run(tool("perf"), *arguments, env={"HOME": tmp_path}).stdout
    # The next thread can be anyone's, with bytes in its name that perf prints and we escape.
    stranger = re.compile(r"(?<=next_comm=).*?(?= next_pid=)", re.S)
    assert stranger.sub("", result.stdout) == stranger.sub("", expected)
