"""Reading, writing, merging and comparing LLVM and GCC profiles."""

import random
import struct

import pytest
from support.source_profiles import lines_of, llvm_text, text_variants
from support.tools import corpus, drop_in, perfmill, run, tool

PLAIN = """\
hot:2000000:1000
 2.1: 100000
 7: 100000 tgt:99000 ns::odd name:12
 65535: 0
 8: callee.__uniq.7:200000
  1: 100000
  2.3: deeper:7
   0: 7
 8: other:1
  1: 1
tgt:99:99000
 1: 99
"""
PROBES = """\
main:300:1
 1: 100
 2: 100 leaf:100
 3: leaf:100
  1: 100
  !CFGChecksum: 77
  !Attributes: 2
 !CFGChecksum: 281479271677951
leaf:50:100
 1: 50
 !CFGChecksum: 77
"""
CONTEXTS = """\
[main:3.1 @ middle:2 @ leaf]:900:5
 1: 900
 !CFGChecksum: 77
 !Attributes: 1
[main:3 @ leaf]:100:5
 1: 100 far:3
 !CFGChecksum: 77
[main]:10:1
 1: 10
 !CFGChecksum: 5
"""
SAMPLES = {"plain": PLAIN, "probes": PROBES, "contexts": CONTEXTS}
CORPUS_PROFILES = [
    "llvm_autoprof.golden.binprof",
    "llvm_autoprof.golden.textprof",
    "llvm_testzero.golden.textprof",
    "test.lbr.llvm-profgen.txt",
]
# Our flags, and those that make llvm-profdata write the same.
FORMS = [
    (("--to", "llvm-text"), ("--text",)),
    (("--to", "llvm-binary"), ("--binary",)),
    (("--to", "llvm"), ("--extbinary",)),
    (("--to", "llvm", "--md5"), ("--extbinary", "--use-md5")),
    (("--to", "llvm", "--partial"), ("--extbinary", "--gen-partial-profile")),
]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in SAMPLES.items():
        (tmp_path / name).write_text(text)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def profdata(*arguments, version=19):
    return run(tool(f"llvm-profdata-{version}"), *arguments, "--sample").stdout


@pytest.mark.parametrize("name", [*CORPUS_PROFILES, "plain"])
def test_llvm_profiles_are_the_bytes_that_llvm_profdata_writes(name):
    source = name if name in SAMPLES else corpus("autofdo") / name
    for our_flags, their_flags in FORMS:
        perfmill("convert", source, *our_flags, "-o", "ours")
        profdata("merge", source, *their_flags, "-o", "theirs")
        if name == "plain" and "--md5" in our_flags:
            # llvm-profdata forgets this flag, without which Clang hashes other names.
            assert "uniq" in profdata("show", "--show-sec-info-only", "ours")
        else:
            assert read("ours") == read("theirs"), our_flags
        assert perfmill("dump", "theirs").stdout == llvm_text("theirs")


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize("name", SAMPLES)
def test_every_trait_survives_the_extensible_form_in_both_directions(name, version):
    for ours, theirs in (((), ()), (("--compress",), ("--compress-all-sections",))):
        perfmill("convert", name, *ours, "-o", "ours.prof")
        profdata("merge", name, "--extbinary", *theirs, "-o", "theirs.prof", version=version)
        assert llvm_text("ours.prof", version) == SAMPLES[name]
        assert perfmill("dump", "theirs.prof").stdout == SAMPLES[name]
        summaries = [
            profdata("show", "--detailed-summary", "--function=none", path, version=version)
            for path in ("ours.prof", "theirs.prof")
        ]
        assert summaries[0] == summaries[1] and "Total count" in summaries[0]


def test_symbol_list_and_flags_are_kept_or_said_to_be_lost():
    write("symbols", b"idle\nunused\n")
    marks = ("--prof-sym-list=symbols", "--profile-isfs", "--gen-partial-profile")
    profdata("merge", "plain", "--extbinary", *marks, "-o", "theirs.prof")
    perfmill("convert", "theirs.prof", "-o", "ours.prof")
    assert read("ours.prof") == read("theirs.prof")
    messages = perfmill("convert", "ours.prof", "--to", "llvm-text", "-o", "text").stderr
    assert all(lost in messages for lost in ("symbol list", "flow-sensitive", "partial"))
    assert (
        "extensible"
        in perfmill("convert", "probes", "--to", "llvm-binary", "-o", "x", status=1).stderr
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_merge_weighs_as_llvm_profdata_does_and_keeps_the_form(name):
    perfmill("merge", name, "--weighted-input", f"6,{name}", "-o", "sum")
    assert read("sum").decode() == profdata(
        "merge", name, f"--weighted-input=6,{name}", "--text", "-o", "-"
    )


def test_hashed_and_plain_names_add_up_in_either_order():
    perfmill("convert", "plain", "--md5", "-o", "hashed.prof")
    perfmill("merge", "hashed.prof", "hashed.prof", "-o", "expected.prof")
    for inputs in (("plain", "hashed.prof"), ("hashed.prof", "plain")):
        perfmill("merge", *inputs, "-o", "sum.prof")
        assert read("sum.prof") == read("expected.prof")
    assert ":4000000:2000\n" in llvm_text("sum.prof")


def test_a_mix_of_flow_sensitive_and_plain_profiles_gets_a_warning():
    profdata("merge", "plain", "--extbinary", "--profile-isfs", "-o", "flow.prof")
    for inputs in (("plain", "flow.prof"), ("flow.prof", "plain"), ("flow.prof", "flow.prof")):
        said = perfmill("merge", *inputs, "-o", "sum.prof").stderr
        assert ("only some of the inputs are flow-sensitive" in said) == ("plain" in inputs)


def test_unlike_profiles_are_not_added():
    gcov = corpus("autofdo/test.lbr.gcov")
    for inputs in (("plain", "probes"), ("probes", "contexts"), ("plain", gcov)):
        assert "do not go together" in perfmill("merge", *inputs, "-o", "x", status=1).stderr
    assert "recording" in perfmill("convert", gcov, "-o", "x.prof", status=1).stderr
    assert "recording" in perfmill("convert", "plain", "-o", "x.gcov", status=1).stderr


def test_another_version_of_a_function_is_left_out_and_counted():
    write("newer", PROBES.replace("Checksum: 281479271677951", "Checksum: 9").encode())
    assert "left out 1 function" in perfmill("merge", "probes", "newer", "-o", "sum").stderr
    assert b"main:300:1" in read("sum") and b"leaf:100:200" in read("sum")


def test_text_reads_the_same_however_it_was_saved():
    for variant in text_variants("# a comment\n" + PLAIN):
        write("variant", variant)
        assert perfmill("dump", "variant").stdout == PLAIN


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("f:1:1\n 65536: 1\n", "line 2: a line offset"),
        ("f:1:1\n 1: 1 target\n", "line 2: expected"),
        ("f:1:1\n 1: 1\nf:1\n", "line 3: expected"),
        ("[f @ g]:1:1\n", "line 1: expected"),
        ("f:0:0\n 1: 0\n", "empty"),
        ("f:1:1\n" + "".join(" " * depth + "1: g:1\n" for depth in range(1, 1002)), "1000 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused_and_the_old_output_stays(text, complaint):
    write("old.prof", b"old")
    result = perfmill("convert", "-", "-o", "old.prof", input=text, status=1)
    assert complaint in result.stderr and read("old.prof") == b"old"


def test_binary_profile_cut_between_two_functions_is_refused():
    perfmill("convert", "plain", "--to", "llvm-binary", "-o", "whole")
    for missing_bytes in range(1, 14):
        write("cut", read("whole")[:-missing_bytes])
        assert "cut short" in perfmill("dump", "cut", status=1).stderr


def test_reference_gcov_dumps_as_autofdo_does_in_every_version():
    source, expected = (
        corpus("autofdo/test.lbr.gcov"),
        corpus("autofdo/test.lbr.gcov.txt").read_text(),
    )
    assert perfmill("dump", source).stdout == expected
    assert drop_in("dump_gcov", "-gcov_version=1", source).stdout == expected
    for number, version in enumerate((2, 3, 2, 1)):
        perfmill("convert", source, "--gcov-version", version, "-o", f"{number}.gcov")
        source = f"{number}.gcov"
        assert read(source)[4] == version and lines_of(source) == lines_of("0.gcov")
    assert (
        "longest_match: total:163666 head:1548 timestamp: 0\n" in perfmill("dump", "1.gcov").stdout
    )
    assert run(tool("dump_gcov"), "-gcov_version=1", source).stdout == expected


@pytest.mark.parametrize("version", [2, 0x3430372A])
def test_gcov_that_old_autofdo_mislabels_is_read(version):
    original = corpus("autofdo/test.lbr.gcov")
    write("odd.gcov", b"adcg" + struct.pack("<I", version) + read(original)[8:])
    assert perfmill("dump", "odd.gcov").stdout == perfmill("dump", original).stdout


def test_a_line_s_smallest_count_is_written_last_for_gcc_12():
    perfmill("convert", corpus("autofdo/test.lbr.gcov"), "-o", "ours.gcov")
    larger, smaller = (
        struct.pack("<IIQ", 82 << 16 | part, 0, runs) for part, runs in ((0, 22415), (1, 5532))
    )
    assert larger + smaller in read("ours.gcov")


def test_profile_merger_adds_lines_and_targets():
    source = corpus("autofdo/test.lbr.gcov")
    drop_in("profile_merger", source, source)
    assert lines_of("fbdata.afdo") == {key: 2 * runs for key, runs in lines_of(source).items()}
    assert "longest_match:2094" in perfmill("dump", "fbdata.afdo").stdout
    drop_in("profile_merger", "fbdata.afdo", source, "-gcov_version=3")
    assert "total:490998 head:4644" in drop_in("dump_gcov", "fbdata.afdo").stdout


def test_profile_merger_takes_its_llvm_flags():
    common = ("--is_llvm", "plain", "--output_file=out")
    drop_in("profile_merger", *common)
    assert read("out")[0] == 0xFF and llvm_text("out") == PLAIN
    drop_in("profile_merger", *common, "--format=extbinary", "--split_layout", "--compress")
    assert "compressed,flat" in profdata("show", "--show-sec-info-only", "out")
    assert llvm_text("out") == perfmill("dump", "out").stdout == PLAIN
    drop_in(
        "profile_merger",
        *common,
        "--format=text",
        "--strip_symbols_regex=oth.*|ho",
        "--max_call_targets=1",
    )
    assert read("out").decode() == PLAIN.replace(" 8: other:1\n  1: 1\n", "").replace(
        " ns::odd name:12", ""
    )


def test_diff_shows_the_overlap_and_what_moved():
    write("a", b"f:75:1\n 1: 75\ng:25:1\n 1: 25\n")
    write("b", b"f:1000:1\n 1: 500\n 2: 500\nh:1000:1\n 1: 1000\n")
    first, _, *rows = perfmill("diff", "a", "b").stdout.splitlines()
    assert first == "similarity: 25.000% by line, 50.000% by function"
    assert [row.split() for row in rows] == [
        ["0.00%", "50.00%", "+50.00", "h"],
        ["75.00%", "50.00%", "-25.00", "f"],
        ["25.00%", "0.00%", "-25.00", "g"],
    ]
    assert drop_in("profile_diff", "a", "b").stdout == "0.5000\n"


def test_profile_diff_prints_what_autofdo_s_does():
    source = corpus("autofdo/test.lbr.gcov")
    drop_in("profile_merger", source, "--strip_symbols_regex=longest_match", "--output_file=b")
    arguments = ("-gcov_version=1", "-compare_function", source, "b")
    theirs = run(tool("profile_diff"), *arguments).stdout
    assert drop_in("profile_diff", *arguments).stdout == theirs
    reverse = drop_in("profile_diff", "-compare_function", "b", source).stdout
    assert reverse.endswith("0.0000% 100.0000% longest_match\n" + theirs.splitlines(True)[-1])


@pytest.mark.parametrize(
    "words",
    [
        ("-output_file", "out", "-format", "text", "-is_llvm", "plain"),
        ("plain", "--output-file=out", "--format=text", "--is_llvm=Yes", "--nocompress"),
        ("--flagfile=flags", "--undefok=later", "--later=1", "--", "plain"),
        ("--is_llvm", "1", "--flagfile", "flags", "plain"),
    ],
)
def test_drop_ins_take_the_flag_syntax_of_gflags(words):
    write("flags", b"# written on Windows\r\n--output_file=out\r\n\r\n-format=text\r\n")
    assert "warning" not in drop_in("profile_merger", *words).stderr
    assert read("out").decode() == PLAIN


@pytest.mark.parametrize(
    ("name", "words", "complaint"),
    [
        ("create_gcov", ("--binray=a",), "did you mean --binary?"),
        ("create_gcov", ("--use_lbr=maybe",), "true or false"),
        ("create_gcov", ("--gcov",), "needs a value"),
        ("create_gcov", ("stray",), "belongs to no flag"),
        ("create_gcov", ("--profiler=prefetch",), "not supported"),
        ("create_llvm_prof", (), "--out"),
        ("create_llvm_prof", ("--out=x", "--format=xml"), "--format"),
        ("profile_merger", ("plain", "--gcov_version=4"), "3 (GCC 16)"),
        ("profile_merger", ("--flagfile=circle",), "circle"),
        ("profile_diff", ("plain",), "two profiles"),
        ("dump_gcov", (), "one profile"),
    ],
)
def test_drop_ins_refuse_bad_usage(name, words, complaint):
    write("circle", b"--flagfile=circle")
    assert complaint in drop_in(name, *words, status=2).stderr
    assert f"Usage: {name}" in drop_in(name, "--help").stdout


def test_a_flag_without_effect_says_so():
    messages = drop_in("profile_merger", "plain", "--use_md5", "--merge_special_syms=0").stderr
    assert "--format=extbinary: --use_md5" in messages
    assert "no effect here: --merge_special_syms" in messages
    assert (
        "--gcov-version has no effect"
        in perfmill("convert", "plain", "--gcov-version=2", "-o", "a.afdo").stderr
    )


@pytest.mark.parametrize(
    "flags",
    [
        ("plain", "--to", "llvm-binary"),
        ("probes", "--to", "llvm"),
        ("contexts", "--to", "llvm", "--md5"),
        ("plain", "--to", "llvm", "--compress"),
        ("contexts", "--to", "llvm-text"),
        ("gcov", "--to", "gcov", "--gcov-version=3"),
    ],
    ids=" ".join,
)
def test_damaged_profiles_give_an_answer_or_one_error_line(flags):
    write("gcov", read(corpus("autofdo/test.lbr.gcov")))
    perfmill("convert", *flags, "-o", "whole")
    whole, generator = read("whole"), random.Random(5)
    for attempt in range(40):
        damaged = bytearray(whole)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(9, min(len(whole), 1500))
            damaged[at] = generator.choice([0, 1, 0x7F, 0xFF, generator.randrange(256)])
        write("damaged", damaged if attempt % 4 else whole[:at])
        result = perfmill("convert", "damaged", *flags[1:], "-o", "out", status=None, timeout=20)
        assert result.returncode == 0 or (result.returncode, result.stderr.count("\n")) == (1, 1)
