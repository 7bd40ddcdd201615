"""What `record` opens on each kind of processor, against a stand-in with the kernel's rules."""

import json
import shlex

import pytest
from support.processors import IBS, OTHER_CORE, RAW, SOFTWARE, perfmill_on
from support.recorder import build, count_by, info, started, x86_only

ANY, USER, KERNEL, ANY_CALL = 8, 1, 2, 16
CALL_CHAIN = 1 << 5
# From the reports of AutoFDO's users, and from the kernel's guide to building it with AutoFDO.
SERVICE_LINE = "-e br_inst_retired.near_taken --branch-any -p {} --all-cpus -F 99 --call-graph fp"
KERNEL_LINE = "--pfm-events RETIRED_TAKEN_BRANCH_INSTRUCTIONS:k -a -N -b -c 500009 -- true"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    flags = ("-shared", "-fPIC", "-ldl", "-U_FORTIFY_SOURCE", "-U_FILE_OFFSET_BITS")
    return build(tmp_path_factory.mktemp("stand-in"), "stand_in_kernel.c", *flags)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("busy"), "busy.c")


@pytest.fixture
def on(library, tmp_path):
    def record(model, line, **options):
        return perfmill_on(model, library, tmp_path, "record", "-N", *shlex.split(line), **options)

    return record


@pytest.mark.parametrize(
    ("model", "encodings"),
    [
        ("skylake", [(RAW, 0x20C4)] * 4),
        ("crestmont", [(RAW, 0xC0C4)] * 4),
        ("hybrid", [(RAW, 0x20C4)] * 2 + [(OTHER_CORE, 0xC0C4)] * 2),
        ("zen4", [(RAW, 0xC4)] * 4),
        ("zen5", [(RAW, 0xC4)] * 4),
        ("brbe", [(OTHER_CORE, 0x21)] * 4),
    ],
)
def test_the_service_line_samples_taken_branches_of_that_process(model, encodings, on):
    with started("cat") as target:
        outcome = on(model, SERVICE_LINE.format(target.pid) + " true")
    assert outcome.on_each_cpu("type", "config") == encodings, outcome.said
    assert outcome.has_everywhere(pid=target.pid, freq=99, branches=ANY, exclude_kernel=0)
    assert all(one["sample_type"] & CALL_CHAIN for one in outcome.counters)
    assert "--pid overrides --all-cpus" in outcome.said


@pytest.mark.parametrize(
    ("model", "config"), [("zen3", 0xC4), ("zen4", 0xC4), ("zen5", 0xC4), ("skylake", 0x20C4)]
)
def test_the_kernel_line_samples_the_kernels_taken_branches(model, config, on):
    outcome = on(model, KERNEL_LINE)
    assert outcome.has_everywhere(type=RAW, config=config, period=500009, pid=-1, branches=ANY)
    assert outcome.has_everywhere(exclude_user=1, exclude_kernel=0)


@x86_only
@pytest.mark.parametrize("model", ["none", "zen2"])
def test_the_kernel_line_says_that_it_takes_hardware(model, on):
    outcome = on(model, KERNEL_LINE)
    assert "no hardware records its branches here: the kernel's branches cannot" in outcome.said
    assert outcome.status and not outcome.opened


@x86_only
@pytest.mark.parametrize(
    ("model", "ticks"), [("none", (SOFTWARE, 0)), ("guest", (RAW, 0x20C4)), ("zen2", (RAW, 0xC4))]
)
def test_without_branch_hardware_the_service_line_computes_them(model, ticks, on):
    with started("cat") as target:
        outcome = on(model, SERVICE_LINE.format(target.pid) + " true")
    rate = {"period": 10**9 // 99} if ticks[0] == SOFTWARE else {"freq": 99}
    assert outcome.has_everywhere(type=ticks[0], config=ticks[1], **rate)
    assert "computed by look-ahead" in outcome.said
    assert ("no counter for br_inst_retired.near_taken" in outcome.said) == (model == "none")


@x86_only
def test_a_period_in_branches_is_not_taken_for_nanoseconds(on):
    outcome = on("none", "-e r20c4:pp -b -c 10007 --no-agent true")
    assert outcome.has_everywhere(type=SOFTWARE, config=0, period=10**9 // 97)


@pytest.mark.parametrize(
    ("line", "period"),
    [
        ("-b true", 500009),
        ("-b -a true", 500009),
        ("-b -c 70001 true", 70001),
        ("-b -F 99 -e br_inst_retired.near_taken true", 5045545),
        ("-j any,u -e cpu/branch-brs/ true", 500009),
    ],
)
@pytest.mark.parametrize("as_user", [False, True])
def test_zen_3_samples_branches_at_a_period_of_taken_ones(line, period, as_user, on):
    outcome = on("zen3", line, as_user=as_user)
    if as_user and "-a" in line:
        assert outcome.status == 1 and not outcome.opened
        return
    assert outcome.has_everywhere(type=RAW, config=0xC4, period=period, exclude_kernel=as_user)
    assert all(one["branches"] & ANY for one in outcome.counters)


def test_zen_3_names_the_event_that_it_needs(on):
    said = on("zen3", "-e cycles --branch-source hardware true").said
    advice = said.split("; use ")[1]
    assert on("zen3", f"{advice} true").has_everywhere(config=0xC4, branches=ANY)


@pytest.mark.parametrize(
    ("model", "line", "as_user", "precision", "warns"),
    [
        ("zen3", "-e cycles:pp", False, 2, False),
        ("zen3", "-e cycles:P", False, 2, False),
        ("zen3", "-e cycles:ppp", False, 2, True),
        ("zen3", "-e cycles:upp", False, 0, True),
        ("zen3", "-e cycles:P", True, 0, False),
        ("zen2", "-e cycles:pp -a", False, 2, False),
        ("zen2", "-e cycles:pp", False, 0, True),
        ("zen4", "-e cycles:P -b", False, 0, False),
        ("skylake", "-e cycles:P", False, 3, False),
        ("guest", "-e cycles:P", False, 0, False),
    ],
)
def test_cycles_get_the_precision_that_there_is(model, line, as_user, precision, warns, on):
    outcome = on(model, f"{line} true", as_user=as_user)
    uses_ibs = model.startswith("zen") and precision > 0
    assert outcome.has_everywhere(type=0, precise_ip=precision, exclude_guest=not uses_ibs)
    assert ("has precision" in outcome.said) == warns
    assert "timer" not in outcome.said


@pytest.mark.parametrize(
    ("model", "event", "fields"),
    [
        ("zen4", "ibs_op//", {"type": IBS, "config": 0, "exclude_guest": 0}),
        ("zen4", "ibs_op/cnt_ctl=1/u", {"config": 1 << 19, "config2": 1, "exclude_kernel": 1}),
        ("zen4", "cpu/event=0x1c4,umask=2/k", {"config": 0x1000002C4, "exclude_user": 1}),
        ("zen4", "ex_ret_brn_tkn:upp", {"config": 0xC4, "precise_ip": 0}),
        ("skylake", "cpu/event=0xc0,inv,cmask=16/pp", {"config": 0x108000C0, "precise_ip": 2}),
        ("skylake", "cpu/mem-loads,ldlat=30/P", {"config": 0x1CD, "config1": 30}),
        ("skylake", "MEM-LOADS", {"config": 0x1CD, "config1": 3}),
        ("skylake", "cpu/r20c4,period=20011/", {"config": 0x20C4, "period": 20011}),
        ("skylake", "cpu/config=0x3c,freq=49/", {"config": 0x3C, "freq": 49}),
        ("skylake", "instructions/period=9973/u", {"type": 0, "config": 1, "period": 9973}),
        ("skylake", "br_misp_retired.all_branches:u", {"config": 0xC5, "exclude_kernel": 1}),
        ("skylake", "skl::BR_INST_RETIRED:NEAR_CALL:c=1", {"config": 0x10002C4}),
        ("skylake", "BR_INST_RETIRED:NEAR_TAKEN:precise=2:u", {"precise_ip": 2}),
        ("skylake", "cycles:G", {"exclude_guest": 0}),
        ("brbe", "br_retired", {"type": OTHER_CORE, "config": 0x21}),
    ],
)
def test_names_from_sysfs_and_libpfm4(model, event, fields, on):
    assert on(model, f"-e {event} true").has_everywhere(**fields)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("cpu/event=0x100/", "too big for 'event'"),
        ("cpu/colour=1/", "cpu has no term or event 'colour'"),
        ("cpu/event=x/", "takes a number"),
        ("cpu/period=0/", "above 0"),
        ("cpu/event=1", "between two slashes"),
        ("gpu/event=1/", "no PMU 'gpu'"),
        ("cpu/event=1/z", "the modifiers are"),
        ("BR_INST_RETIRED:SIDEWAYS", "neither the kernel nor libpfm4"),
    ],
)
def test_a_bad_name_says_what_is_wrong(event, message, on):
    outcome = on("skylake", f"-e {event} true")
    assert outcome.status == 2 and message in outcome.said


def test_a_raw_event_reaches_every_core_of_a_hybrid(on, busy, tmp_path):
    outcome = on("hybrid", f"-e r20c4:u,cycles:u {busy} spin 100")
    assert outcome.status == 0, outcome.said
    raw = [(one["cpu"], one["type"]) for one in outcome.counters if one["config"] == 0x20C4]
    assert raw == [(0, RAW), (1, RAW), (2, OTHER_CORE), (3, OTHER_CORE)]
    events = info(tmp_path / "perf.data")["events"]
    assert [event["name"] for event in events] == ["r20c4:u", "cycles:u"]
    assert all(event["samples"] > 30 for event in events)
    assert count_by(tmp_path / "perf.data", "sym").most_common(1)[0][0] == "hot"


@pytest.mark.parametrize(
    ("event", "warns"),
    [("cpu_core/cycles/", False), ("slots", True), ("L1-dcache-load-misses", True)],
)
def test_an_event_of_one_core_type_still_sees_all_mappings(event, warns, on):
    outcome = on("hybrid", f"-e {event} true")
    assert [one["cpu"] for one in outcome.counters] == [0, 1]
    assert [one["cpu"] for one in outcome.opened if one["mmap"]] == [0, 1, 2, 3]
    assert ("taskset -c 0-1" in outcome.said) == warns


@pytest.mark.parametrize("model", ["skylake", "zen4", "brbe"])
def test_branch_filters_reach_the_hardware(model, on):
    assert on(model, "-j any_call,u true").has_everywhere(branches=ANY_CALL | USER)
    assert on(model, "-j k true").has_everywhere(branches=ANY | KERNEL)
    assert on(model, "-b true", as_user=True).has_everywhere(type=0, branches=ANY, freq=999)


@pytest.mark.parametrize("model", ["zen4", "brbe"])
def test_only_intel_keeps_call_stacks_in_hardware(model, on):
    assert (
        "keeps no call stacks in hardware for it; use -g" in on(model, "--call-graph lbr true").said
    )


def test_a_command_is_followed_onto_a_cpu_that_comes_online_later(on, busy, tmp_path):
    outcome = on("skylake", f"{busy} spin 100", online="0-2")
    assert outcome.has_everywhere(type=0)
    assert count_by(tmp_path / "perf.data", "sym")["hot"] > 30


def test_chosen_cpus_are_sampled_and_the_others_report_mappings(on):
    outcome = on("skylake", "-C 0,2-3 true")
    assert outcome.on_each_cpu("pid") == [(-1,), None, (-1,), (-1,)]
    assert [one["cpu"] for one in outcome.opened if one["mmap"]] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("model", "counters", "branches"),
    [("none", False, False), ("guest", True, False), ("zen3", True, True), ("hybrid", True, True)],
)
def test_doctor_knows_the_hardware(model, counters, branches, library, tmp_path):
    outcome = perfmill_on(model, library, tmp_path, "doctor", "--json", as_user=True)
    findings = json.loads(outcome.printed)
    assert findings["hardware_counters"]["available"] == counters
    assert findings["hardware_branches"]["available"] == branches
