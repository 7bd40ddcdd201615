"""What `record` and `doctor` advise is tried out, in the emulated machine where it takes root."""

import errno
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from support import tools, virtual_machine
from support.recorder import build, ordinary_user
from support.tools import BUILD, missing, run, tool

# For each refused row, the user runs the commands of its remedy and asks again.
SCRIPT = r"""
perfmill=$(which perfmill)
export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
mkdir /etc && echo user:x:1000:1000::/:/bin/sh >/etc/passwd
sudo() { "$@"; }
doctor() { su user -c "$perfmill doctor --json" >$1 || true; }
sysctl -q kernel.perf_event_paranoid=3 kernel.kptr_restrict=2
doctor before
for row in perf_events kernel_names tracepoints; do
    sysctl -q kernel.perf_event_paranoid=3 kernel.kptr_restrict=2
    grep "\"$row\"" before | grep -o '`[^`]*`' | tr -d '`' >commands
    . ./commands
    doctor after-$row
done

mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/web
taskset 1 sh -c 'echo $$ >/sys/fs/cgroup/web/cgroup.procs; exec grouped 1000000' &
grouped=$!
taskset 2 su user -c "exec $(which owned) 1000000" &
owned=$!
sleep 1
perfmill record -N -F 200 --duration 0.5 -o group.data -G web
perfmill record -N -F 200 --duration 0.5 -o user.data -u user
perfmill record -N -F 200 --duration 0.5 -o cpu.data -C 1
kill $grouped $owned

echo 0 >/sys/devices/system/cpu/cpu1/online
plug='c=/sys/devices/system/cpu/cpu1/online; echo 1 >$c; sleep 2; taskset 2 first 300
    echo 0 >$c; echo 1 >$c; sleep 2; taskset 2 second 300'
perfmill record -N -F 200 -e cpu-clock,faults -g -a -o plugged.data sh -c "$plug"
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    programs = [
        tools.compile_program(folder / name, "two_to_one.c", flags=("-O1", "-g"))
        for name in ("grouped", "owned", "first", "second")
    ]
    return virtual_machine.run(folder, SCRIPT, BUILD / "perfmill", *programs)


def commands_in(path):
    stacks, _ = tools.folded(path, "--event", "cpu-clock", "--no-inline")
    found = Counter()
    for stack, count in stacks.items():
        found[stack[0]] += count if stack[-1] in ("heavy", "light") else 0
    return +found


@pytest.mark.parametrize("row", ["perf_events", "kernel_names", "tracepoints"])
def test_each_remedy_of_doctor_unlocks_its_row(row, results):
    before, after = (json.loads((results / at).read_text()) for at in ("before", f"after-{row}"))
    assert (before[row]["available"], after[row]["available"]) == (False, True), before[row]


@pytest.mark.parametrize(
    ("name", "command"), [("group", "grouped"), ("user", "owned"), ("cpu", "owned")]
)
def test_a_group_a_user_or_a_cpu_is_recorded_alone(name, command, results):
    found = commands_in(results / f"{name}.data")
    assert set(found) == {command} and found[command] > 10


def test_cpus_that_come_and_go_are_recorded(results):
    whole_system = commands_in(results / "plugged.data")
    assert whole_system["first"] > 2 and whole_system["second"] > 2


@pytest.mark.parametrize("number", [errno.EPERM, errno.EACCES, errno.ENOSYS])
def test_a_seccomp_filter_is_named_as_the_cause(number, tmp_path):
    denied = (build(tmp_path, "deny_events.c"), number, BUILD / "perfmill")
    said = run(*denied, "record", "--no-agent", "true", cwd=tmp_path, status=1).stderr
    assert "a seccomp filter denies" in said and "--cap-add" in said
    assert "paranoid" not in said and "user space only" not in said
    findings = json.loads(run(*denied, "doctor", "--json", status=None).stdout)
    for row in ("perf_events", "kernel", "system_wide", "hardware_counters"):
        assert "seccomp" in findings[row]["remedy"]


def test_root_in_a_container_is_not_told_to_be_root():
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if os.geteuid() or paranoia != 2:
        pytest.skip("it takes root, and kernel.perf_event_paranoid at 2")
    contained = (tool("setpriv"), "--inh-caps=-all", "--bounding-set")
    if run(*contained, "-all", "true", status=None).returncode:
        missing("capabilities cannot be dropped here")

    def kernel_row(capabilities):
        doctor = (BUILD / "perfmill", "doctor", "--json")
        return json.loads(run(*contained, f"-all,+dac_override{capabilities}", *doctor).stdout)

    remedy = kernel_row("")["kernel"]["remedy"]
    assert "run as root" not in remedy and "on the host" in remedy
    capability = re.search(r"--cap-add (\w+)", remedy)[1].lower()
    assert kernel_row(f",+{capability}")["kernel"]["available"]


def test_the_dynamic_loader_is_never_to_get_a_capability():
    """The portable tarball starts perfmill through its loader."""
    headers = run(tool("readelf"), "-l", BUILD / "perfmill").stdout
    loader = re.search(r"interpreter: (.*)\]", headers)[1]
    with ordinary_user() as (user, folder):
        doctor = (folder / "perfmill", "doctor")
        if "setcap" not in run(*user, *doctor, status=None).stdout:
            pytest.skip("no capability would help this user")
        said = run(*user, loader, *doctor, status=None).stdout
    assert "kernel.perf_event_paranoid" in said and "setcap" not in said
