"""install, with stand-ins for the package managers of other distributions."""

import os
import re
import shutil

import pytest
from support import tools

MANAGER = """#!/bin/sh
echo "${0##*/} $*" >> "$STAND_IN/calls"
for package; do :; done
case "$*" in
update) exit 0 ;;
"info -e "*) [ -e "$STAND_IN/has-$package" ]; exit ;;
esac
case " $AVAILABLE " in
*" $package "*) : > "$STAND_IN/has-$package" ;;
*) echo "Error: Unable to find a match: $package" >&2; exit 1 ;;
esac
"""
QUERY = """#!/bin/sh
for package; do :; done
[ -e "$STAND_IN/has-$package" ] && echo "install ok installed"
"""


class Distribution:
    def __init__(self, folder, manager, available):
        self.folder = folder
        for name, script in ((manager, MANAGER), ("rpm", QUERY), ("dpkg-query", QUERY)):
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)
        (folder / "calls").touch()
        self.env = {"PATH": folder, "STAND_IN": folder, "AVAILABLE": available}

    def install(self, *flags, name="perfmill"):
        return tools.drop_in(name, "install", *flags, env=self.env)

    def installed(self):
        return {path.name.removeprefix("has-") for path in self.folder.glob("has-*")}

    def calls(self):
        return (self.folder / "calls").read_text()


def unavailable(said):
    return re.findall(r"unavailable: (.*?) \(.*\), so \w+", said)


def test_fedora_lacks_only_the_kernel_modules(tmp_path):
    fedora = Distribution(tmp_path, "dnf", "perf lttng-tools lttng-ust babeltrace2")
    said = fedora.install().stderr
    assert fedora.installed() == {"perf", "lttng-tools", "lttng-ust", "babeltrace2"}
    assert "installed: perf, lttng-tools, lttng-ust, babeltrace2\n" in said
    assert unavailable(said) == ["the LTTng kernel modules"] and "Unable to find a match" in said
    fedora.env["AVAILABLE"] = "kmod-lttng-modules"
    again = fedora.install("-force", name="perfcollect").stderr
    assert "already installed: perf, lttng-tools" in again and not unavailable(again)


def test_rhel_8_lacks_the_tools_too_and_gets_no_outside_repository(tmp_path):
    rhel = Distribution(tmp_path, "yum", "perf lttng-ust babeltrace")
    said = rhel.install().stderr
    assert rhel.installed() == {"perf", "lttng-ust", "babeltrace"}
    assert unavailable(said) == ["the LTTng tools", "the LTTng kernel modules"]
    assert "EventPipe" in said and "`collect` is ready" in said
    assert all(re.fullmatch(r"yum install -y [\w-]+", call) for call in rhel.calls().splitlines())


@pytest.mark.parametrize(
    ("manager", "available"),
    [
        ("apt-get", f"linux-tools-{os.uname().release} lttng-tools liblttng-ust0"),
        ("zypper", "perf lttng-tools lttng-modules"),
        ("apk", "perf lttng-tools lttng-ust"),
        ("tdnf", "kernel-tools"),
    ],
)
def test_other_managers_install_what_they_have(tmp_path, manager, available):
    distribution = Distribution(tmp_path, manager, available)
    said = distribution.install().stderr
    assert distribution.installed() == set(available.split())
    assert len(unavailable(said)) == 5 - len(available.split())


def test_a_dry_run_changes_nothing(tmp_path):
    fedora = Distribution(tmp_path, "dnf", "perf")
    result = fedora.install("--dry-run")
    assert "dnf install -y lttng-tools\n" in result.stdout and "would install" in result.stderr
    assert not fedora.calls()


def test_without_a_manager_the_summary_says_what_still_works():
    said = tools.perfmill("install", env={"PATH": ""}).stderr
    assert len(unavailable(said)) == 5 and "`collect` is ready" in said


def test_debian_has_nothing_to_do_when_the_packages_are_there():
    if not shutil.which("apt-get"):
        pytest.skip("this is not Debian")
    plan = tools.perfmill("install", "--dry-run")
    assert re.search("already installed: .*lttng-tools, liblttng-ust.*, babeltrace2", plan.stderr)
    if plan.stdout:
        pytest.skip("it would change this machine")
    assert "installed: nothing" in tools.perfmill("install").stderr
