#!/usr/bin/env python3
"""Times lines and inline frames for a recording of python3, beside standalone symbolizers.

perfmill does the whole conversion. The peers are given only the distinct addresses in python3.
"""

import argparse
import sys
from pathlib import Path

import harness

PYTHON = Path("/usr/bin/python3").resolve()
LOOK_UP = 'sed "s|$| $1|" "$2" | "$0" --addresses-from-stdin'


def record(output: Path) -> None:
    workload = Path(__file__).with_name("python_workload.py")
    flags: harness.Command = ["-q", "-N", "-e", "cpu-clock:u", "-F", 20000, "-o", output]
    harness.run([harness.tool("perf"), "record", *flags, "--", PYTHON, workload, 5])


def sampled_addresses(recording: Path) -> list[str]:
    """Distributions link python3 at a fixed address, so these are its link-time addresses."""
    text = harness.run([harness.tool("perf"), "script", "-F", "ip,dso", "-i", recording])
    return sorted({"0x" + line.split()[0] for line in text.splitlines() if str(PYTHON) in line})


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    folder = harness.work_folder("names")
    recording = folder / "python.data"
    record(recording)
    addresses = sampled_addresses(recording)
    (folder / "addresses").write_text("\n".join(addresses) + "\n")
    convert: harness.Command = [harness.perfmill(), "convert", recording]
    if "Py_INCREF" not in harness.run([*convert, "--to", "folded", "-o", "-"]):
        sys.exit(f"{PYTHON} has no debug info: run scripts/install-packages bench")

    convert = [*convert, "-o", folder / "python.pb.gz"]
    gsymutil, table = harness.newest("llvm-gsymutil"), folder / "python.gsym"
    debug_file = harness.debug_file(PYTHON)
    listed = f"@{folder / 'addresses'}"
    commands: dict[str, harness.Command] = {
        "perfmill convert": convert,
        "perfmill convert --no-inline": [*convert, "--no-inline"],
        "llvm-symbolizer": [harness.newest("llvm-symbolizer"), f"--obj={PYTHON}", listed],
        "llvm-gsymutil --convert": [gsymutil, "--convert", debug_file, "-o", table, "--quiet"],
        "llvm-gsymutil, looking up": ["sh", "-c", LOOK_UP, gsymutil, table, folder / "addresses"],
        "addr2line -fi": [harness.tool("addr2line"), "-fi", "-e", PYTHON, listed],
    }
    title = f"{len(addresses)} addresses in {PYTHON.name}; {harness.describe_machine()}"
    harness.print_costs(title, harness.compare(commands, repeats=5))


if __name__ == "__main__":
    main()
