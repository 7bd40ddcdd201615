"""The command line, the cluster, and what is said on standard error."""

import argparse
import contextlib
import dataclasses
import json
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfmill_fleet import VERSION

if TYPE_CHECKING:
    from perfmill_fleet.driver import Report

LOOPBACK = "127.0.0.1"
LINES_SHOWN = 20
EXAMPLES = """examples:
  perfmill-fleet digests/ -o profiles/ --debug-dir builds/
  perfmill-fleet zip://today::digests.zip -o profiles/ --labels comm --compiler none
  perfmill-fleet /shared/digests -o /shared/profiles --scheduler tcp://scheduler:8786
"""


def at_least(lowest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}")
        return int(text)

    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="perfmill-fleet",
        description="Merge a fleet's recordings and digests, and write profiles for each build id.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a file, a folder or an fsspec URL")
    add("-o", "--output", required=True, metavar="DIR", help="a folder or URL for the results")
    add("--work", metavar="DIR", help="for finished work that a rerun reuses (default: DIR/.work)")
    add("--scheduler", metavar="ADDRESS", help="join this Dask cluster instead of starting one")
    add("--workers", type=at_least(1), metavar="N", help="local processes (default: one per CPU)")
    add("--perfmill", metavar="PATH", help="the executable, as workers see it (default: on PATH)")
    add("--debug-dir", action="append", default=[], metavar="DIR", help="binaries; may repeat")
    add("--labels", metavar="NAME,...", help="the labels to keep, such as comm (default: all)")
    add(
        "--compiler",
        choices=("auto", "llvm", "llvm-text", "gcov", "none"),
        default="auto",
        help="the format of compiler profiles (default: that of each binary's compiler)",
    )
    add(
        "--min-samples",
        type=at_least(1),
        default=1,
        metavar="N",
        help="write no profiles for binaries with fewer samples",
    )
    add("--fan-in", type=at_least(2), default=128, metavar="N", help="files to a merge (128)")
    add("--strict", action="store_true", help="exit with 1 if any input was skipped")
    add("--version", action="version", version=f"%(prog)s (perfmill {VERSION})")
    return parser.parse_args()


def find_perfmill(arguments: argparse.Namespace) -> str:
    if arguments.perfmill:
        given: str = arguments.perfmill
        return os.path.abspath(given) if os.sep in given else given
    built = Path(__file__).resolve().parents[2] / "build" / "perfmill"
    is_installed = arguments.scheduler or shutil.which("perfmill")
    return "perfmill" if is_installed or not built.exists() else str(built)


@contextlib.contextmanager
def connect(arguments: argparse.Namespace) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    with contextlib.ExitStack() as stack:
        # Where an address is left open, Dask listens on every interface, and looks for its own
        # address by probing the route to a public host.
        cluster = arguments.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=arguments.workers or len(os.sched_getaffinity(0)),
                threads_per_worker=1,
                processes=True,
                protocol="tcp",
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.ERROR,
            )
        )
        yield stack.enter_context(Client(cluster))


def say(text: str) -> None:
    """File names may hold control characters, which must not reach a terminal."""
    printable = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
    print(f"perfmill-fleet: {printable}", file=sys.stderr)


def summarize(report: "Report", output: str) -> None:
    skipped = [f"skipped {name}: {reason}" for name, reason in report.skipped.items()]
    affected: dict[str, list[str]] = {}
    for binary in report.binaries:
        for problem in binary.problems:
            affected.setdefault(problem, []).append(binary.path)
    problems = [
        f"{paths[0]}{f' and {len(paths) - 1} more' if paths[1:] else ''}: {problem}"
        for problem, paths in affected.items()
    ]
    for lines in (skipped, list(report.warnings), problems):
        for line in lines[:LINES_SHOWN]:
            say(f"warning: {line}")
        if len(lines) > LINES_SHOWN:
            say(f"warning: and {len(lines) - LINES_SHOWN} more, which report.json lists")
    say(
        f"merged {report.inputs - len(report.skipped)} of {report.inputs} inputs, reusing "
        f"{report.reused_merges} of {report.merges} merges; the total and the profiles of "
        f"{len(report.binaries)} build ids are in {output}"
    )


def run(arguments: argparse.Namespace) -> int:
    from distributed import KilledWorker

    from perfmill_fleet.driver import Driver
    from perfmill_fleet.storage import FleetError, Place, list_inputs
    from perfmill_fleet.tasks import Settings

    try:
        output = Place.parse(arguments.output)
        settings = Settings(
            perfmill=find_perfmill(arguments),
            search_flags=tuple(
                f"--debug-dir={os.path.abspath(one)}" for one in arguments.debug_dir
            ),
            merge_flags=() if arguments.labels is None else (f"--labels={arguments.labels}",),
            compiler=arguments.compiler,
            work=Place.parse(arguments.work) if arguments.work else output / ".work",
            output=output,
        )
        inputs = list_inputs(arguments.inputs, [settings.work, output])
        with connect(arguments) as client:
            report = Driver(client, settings).run(inputs, arguments.fan_in, arguments.min_samples)
        (output / "report.json").write(json.dumps(dataclasses.asdict(report), indent=1).encode())
    except (FleetError, KilledWorker, OSError) as error:
        say(f"error: {error}")
        return 1
    summarize(report, str(output))
    return 1 if arguments.strict and report.skipped else 0


def main() -> int:
    arguments = parse_arguments()
    try:
        return run(arguments)
    except ModuleNotFoundError as error:
        say(f"error: {error}; install Dask's distributed package and fsspec for {sys.executable}")
        return 1
    except KeyboardInterrupt:
        say("interrupted; the same command goes on from the work that is finished")
        return 130
