"""Runs programs that look for a network by themselves where there is none but loopback."""

import functools

from support.tools import missing, run, tool


@functools.cache
def namespace_command():
    loopback = ["sh", "-c", f'{tool("ip")} link set lo up && exec "$@"', "-"]
    for flags in (["--net", "--map-root-user"], ["--net"]):
        command = [tool("unshare"), *flags, *loopback]
        if run(*command, "true", status=None).returncode == 0:
            return command
    return None


def without_network(*command):
    prefix = namespace_command() or missing("this user may not make a network namespace")
    return [*prefix, *map(str, command)]
