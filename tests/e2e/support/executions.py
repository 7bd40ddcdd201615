"""Every instruction that a program ran, as the truth that hardware traces are made from.

An execution is a list of addresses. None stands for a time in which nothing is traced, and a
Before for an interrupt. Instructions are told apart by objdump, so nothing here is perfmill's.
"""

import os
import re
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from support.tools import run, tool

PREFIXES = re.compile(r"^((bnd|notrack|repn?[ze]?|addr32|data16|lock|[cdefgs]s|rex\S*) +)+")
X86_FAR = ("syscall", "sysret", "iret", "vmresume")
A64_CONDITIONAL = ("b.", "cbz", "cbnz", "tbz", "tbnz")


class Instruction(NamedTuple):
    size: int
    kind: str = ""  # "if", "jump", "call", "return", "far", "repeat", or "" for any other
    target: int | None = None  # of a direct branch


@dataclass(frozen=True)
class Before:
    """An interrupt came when the instruction at ADDRESS was next."""

    address: int


ENTER_GUEST, LEAVE_GUEST = "enter guest", "leave guest"


def x86_kind(text):
    name = PREFIXES.sub("", text).split(" ")[0]
    if name.startswith(X86_FAR):
        return "far"
    for start, kind in (("call", "call"), ("ret", "return"), ("jmp", "jump"), ("j", "if")):
        if name.startswith(start):
            return kind
    return "repeat" if text.startswith("rep") else ""


def a64_kind(text):
    name = text.split()[0]
    kinds = {"b": "jump", "br": "jump", "bl": "call", "blr": "call", "ret": "return", "svc": "far"}
    return "if" if name.startswith(A64_CONDITIONAL) else kinds.get(name, "")


def disassemble(binary, processor="x86_64", bias=0):
    """{run-time address: Instruction}"""
    kind_of = x86_kind if processor == "x86_64" else a64_kind
    objdump = tool("objdump" if processor == "x86_64" else "aarch64-linux-gnu-objdump")
    code = {}
    for line in run(objdump, "-dw", "--insn-width=16", binary).stdout.splitlines():
        fields = line.split("\t", 2)
        if len(fields) < 3:
            continue
        kind = kind_of(fields[2])
        direct = kind and "*" not in fields[2] and re.search(r"\s([0-9a-f]+) <", fields[2])
        target = int(direct[1], 16) + bias if direct and kind != "repeat" else None
        size = len(fields[1].replace(" ", "")) // 2
        code[int(fields[0][:-1], 16) + bias] = Instruction(size, kind, target)
    return code


def under_qemu(binary, code, *arguments, processor="x86_64"):
    """The execution of each thread of a static BINARY, in the order in which they started."""
    qemu = tool(f"qemu-{processor}")
    one_by_one = "-one-insn-per-tb" if "one-insn" in run(qemu, "-h").stdout else "-singlestep"
    reader, writer = os.pipe()
    command = [qemu, one_by_one, "-d", "exec,nochain", "-D", f"/dev/fd/{writer}", binary]
    threads = defaultdict(list)
    with (
        subprocess.Popen([*command, *arguments], pass_fds=[writer], stdout=subprocess.DEVNULL),
        open(reader) as log,
    ):
        os.close(writer)
        for line in log:
            if not line.startswith("Trace"):
                continue
            steps, address = threads[line[6 : line.index(":")]], int(line.split("/")[1], 16)
            if not (steps and steps[-1] == address):  # as a repeated string instruction is
                steps += [address, None] if code[address].kind == "far" else [address]
    return list(threads.values())


def between_branches(start, branches, code):
    """The execution that begins at START and takes BRANCHES, up to the last one's target."""
    steps, address = [], start
    for source, target in branches:
        while address != source:
            steps += [address, None] if code[address].kind == "far" else [address]
            address += code[address].size
        steps.append(source)
        address = target
    return [*steps, Before(address), None]


def slices(steps, size):
    """STEPS as a timer cuts them, each part ending with an interrupt or a system call."""
    start = 0
    while start < len(steps):
        end = min(start + size, len(steps))
        if steps[end - 1] is None or steps[end] is None:
            end += steps[end - 1] is not None
            yield steps[start:end]
        else:
            yield [*steps[start:end], Before(steps[end]), None]
        start = end


def address_of(step):
    return step.address if isinstance(step, Before) else step


def transfers(steps, code):
    """Each step with what follows it, and whether control then does not just go on."""
    steps = [step for step in steps if not isinstance(step, str)]
    for step, following in zip([None, *steps], steps, strict=False):
        target = address_of(following)
        if step is None or isinstance(step, Before):
            yield step, target, True
        else:
            size, kind, _ = code[step]
            is_taken = kind in ("jump", "call", "return", "far") or target != step + size
            yield step, target, is_taken


def taken_branches(steps, code):
    """(from, to) as perf lists them, with 0 outside the trace."""
    found = transfers(steps, code)
    return [(address_of(step) or 0, target or 0) for step, target, is_taken in found if is_taken]


def instructions(steps):
    return [step for step in steps if isinstance(step, int)]


def exact_counts(executions, code):
    """How often each range ran and each branch was taken, interrupts and system calls aside."""
    ranges, branches = Counter(), Counter()
    for steps in executions:
        start = last = None
        for step, target, is_taken in transfers(steps, code):
            last = step if isinstance(step, int) else last
            if is_taken and last is not None:
                ranges[start, last] += 1
            if is_taken and isinstance(step, int) and code[step].kind != "far":
                branches[step, target] += 1
            if is_taken:
                start, last = target, None
    return ranges, branches


def as_text_samples(ranges, branches, base):
    """The counts in autofdo's text format, where BASE is the address of file offset 0."""
    lines = [str(len(ranges))]
    lines += [f"{a - base:x}-{b - base:x}:{count}" for (a, b), count in sorted(ranges.items())]
    lines += ["0", str(len(branches))]
    lines += [f"{a - base:x}->{b - base:x}:{count}" for (a, b), count in sorted(branches.items())]
    return "\n".join(lines) + "\n"


def parse_text_samples(text, base=0):
    def counts(separator):
        found = re.findall(rf"^(\w+){separator}(\w+):(\d+)$", text, re.MULTILINE)
        return Counter({(int(a, 16) + base, int(b, 16) + base): int(n) for a, b, n in found})

    return counts("-"), counts("->")
