"""A service that is started with the agent asleep, and recorded later as in a container."""

import os
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.agent import OFTEN, ask, build_target, has_timers, leaves, without_perf_events
from support.recorder import count_by, ordinary_user, started, status_of, wait_until, x86_only
from support.tools import need_root, run, tool

pytestmark = x86_only
BRIEFLY = ("--duration", "300ms")
STRANGER = ("setpriv", "--reuid=65533", "--regid=65533", "--clear-groups")
LISTENER = """if True:
    import socket, sys
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.bind("\\0" + sys.argv[1])
    server.listen()
    print("listening", flush=True)
    print(server.accept()[0].recv(100), flush=True)"""


@dataclass
class Host:
    folder: Path
    as_user: list

    @contextmanager
    def service(self, *orders, as_user=None):
        variables = run(self.folder / "perfmill", "agent").stdout.split()
        as_user = self.as_user if as_user is None else as_user
        with started(
            *as_user, *self.denied(), tool("env"), *variables, self.folder / "server"
        ) as server:
            for order in ("pid", *orders):
                ask(server, order)
            wait_until(lambda: sleeper_of(server.pid))
            yield server

    def denied(self):
        return (self.folder / "deny_events", 1)

    def recorder(self, pid, *flags, as_user=None):
        perfmill = (tool("env"), f"HOME={self.folder}", self.folder / "perfmill")
        return (*(as_user or self.as_user), *self.denied(), *perfmill, "record", "-p", pid, *flags)

    def record(self, pid, *flags):
        data = self.folder / f"{time.monotonic_ns()}.data"
        run(*self.recorder(pid, *flags, *BRIEFLY, "-o", data))
        os.chown(data, os.geteuid(), -1)  # or perf would not read it
        return data


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    programs = (build_target(folder, "server"), without_perf_events(folder)[0])
    with ordinary_user(*programs) as (as_user, home):
        yield Host(home, as_user)


def sleeper_of(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return next(
        (one.name for one in tasks if status_of(one.name)["Name"] == "perfmill-agent"), None
    )


def socket_name_of(recorder):
    own = {os.readlink(one) for one in Path(f"/proc/{recorder}/fd").iterdir()}
    rows = map(str.split, Path("/proc/net/unix").read_text().splitlines())
    return next(row[7][1:] for row in rows if f"socket:[{row[6]}]" in own and row[7:])


def is_asleep(pid):
    return not has_timers(pid) and "memfd:" not in Path(f"/proc/{pid}/maps").read_text()


def wake_ups_within(seconds, pid):
    sleeper = sleeper_of(pid)
    wait_until(lambda: status_of(sleeper)["State"].startswith("S"))
    before = int(status_of(sleeper)["voluntary_ctxt_switches"])
    time.sleep(seconds)
    return int(status_of(sleeper)["voluntary_ctxt_switches"]) - before


def test_it_sleeps_before_between_and_after_recordings(host):
    with host.service("idle", "busy") as server:
        assert is_asleep(server.pid)
        assert wake_ups_within(0.1, server.pid) == 0
        for flags in (OFTEN, ("-g", "-F", 1000), OFTEN):
            assert leaves(host.record(server.pid, *flags))["hot"] > 0
        assert ask(server, "rest") == 0
        wait_until(lambda: is_asleep(server.pid))
        assert wake_ups_within(1.2, server.pid) == 0
        assert ask(server, "pid") == server.pid


def test_forked_workers_are_woken_too(host):
    with host.service() as server:
        workers = {ask(server, "fork") for _ in range(2)}
        wait_until(lambda: all(map(sleeper_of, workers)))
        assert set(map(int, count_by(host.record(server.pid, *OFTEN), "pid"))) == workers


@pytest.mark.parametrize("flags", [OFTEN, ("-g", "-F", 1000)], ids=["branches", "plain"])
def test_every(flags, host):
    digests = host.folder / f"digests{len(flags)}"
    every = ("--every", "500ms", *BRIEFLY, "--output-dir", digests)
    with host.service("busy") as server, started(*host.recorder(server.pid, *flags, *every)):
        found = wait_until(lambda: len(all := sorted(digests.glob("[!.]*"))) >= 3 and all)
        for digest in found[:2]:
            assert "server" in run(host.folder / "perfmill", "info", digest).stdout


def test_a_second_recorder_is_turned_away_until_the_first_has_died(host):
    with host.service("busy") as server:
        with started(*host.recorder(server.pid, *OFTEN, "-o", host.folder / "first")) as first:
            wait_until(lambda: has_timers(server.pid))
            second = host.recorder(server.pid, *OFTEN, *BRIEFLY, "-o", host.folder / "second")
            assert "another recorder" in run(*second, status=1).stderr
            assert has_timers(server.pid)
            first.send_signal(signal.SIGKILL)
        assert leaves(host.record(server.pid, *OFTEN))["hot"] > 0


def test_an_idle_service_falls_asleep_when_its_recorder_dies(host):
    with host.service("idle") as server:
        with started(*host.recorder(server.pid, *OFTEN, "-o", host.folder / "dying")):
            wait_until(lambda: has_timers(server.pid))
        wait_until(lambda: is_asleep(server.pid))


def test_another_user_cannot_wake_it(host):
    need_root("to be two users")
    with host.service("busy") as server:
        data = host.folder / "stranger"
        run(*host.recorder(server.pid, *OFTEN, *BRIEFLY, "-o", data, as_user=STRANGER), status=1)
        assert is_asleep(server.pid)
        assert not data.exists()


def test_another_user_gets_nothing_in_the_place_of_a_dead_recorder(host):
    need_root("to be two users")
    with host.service() as server:
        with started(*host.recorder(server.pid, *OFTEN, "-o", host.folder / "dead")) as recorder:
            wait_until(lambda: has_timers(server.pid))
            name = socket_name_of(recorder.pid)
            server.send_signal(signal.SIGSTOP)  # or it would notice before the name is taken
            wait_until(lambda: status_of(sleeper_of(server.pid))["State"].startswith("T"))
        with started(*STRANGER, "/usr/bin/python3", "-c", LISTENER, name) as listener:
            assert listener.stdout.readline() == "listening\n"
            server.send_signal(signal.SIGCONT)
            assert listener.stdout.readline() == "b''\n"
        wait_until(lambda: is_asleep(server.pid))


def test_a_service_with_one_thread_can_enter_a_user_namespace(host):
    with started(*host.as_user, host.folder / "server") as alone, host.service() as server:
        assert ask(server, "unshare") == ask(alone, "unshare")
        wait_until(lambda: sleeper_of(server.pid))


def test_the_sleeper_keeps_no_right_that_the_service_drops(host):
    need_root("to have rights to drop")
    with host.service("drop", as_user=[]) as server:
        theirs, ours = status_of(server.pid), status_of(sleeper_of(server.pid))
        assert theirs["Gid"].split() == ["65534"] * 4
        for field in ("Uid", "Gid", "CapPrm", "CapEff"):
            assert ours[field] == theirs[field]


@pytest.mark.parametrize(
    ("mode", "flags"),
    [
        ("main_thread_ends_first", ()),
        ("filter_across_exec", ()),
        ("forks_from_thread", ("-fsanitize=thread",)),
    ],
)
def test_a_sleeping_agent_changes_nothing(mode, flags, host, tmp_path):
    command = (tool("setarch"), "-R", build_target(tmp_path, "awkward", "-O0", *flags), mode)
    variables = run(host.folder / "perfmill", "agent").stdout.split()
    assert run(tool("env"), *variables, *command, timeout=60).stdout == run(*command).stdout
