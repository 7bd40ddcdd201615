"""Runs a script in an emulated machine, where recording everything touches nobody else."""

import platform
import re
import shutil
import tarfile
from pathlib import Path

from support import tools

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin:{path}
{variables}
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
cd /out
sh -e /script >log 2>&1
echo $? >status
stty -F /dev/ttyS1 raw
tar -cz . >/dev/ttyS1
reboot -f
"""


def copy_with_libraries(program, root):
    """They keep their paths, so that a recording finds the same files outside."""
    listed = tools.run(tools.tool("ldd"), program, status=None).stdout
    for path in (str(program), *re.findall(r"(/\S+) \(0x", listed)):
        for name in {path, str(Path(path).resolve())}:
            inside = root / name.lstrip("/")
            inside.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, inside)


def make_initial_disk(folder, script, programs):
    root = folder / "root"
    for name in ("bin", "dev", "out", "proc", "sys", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    shutil.copy(tools.tool("busybox"), root / "bin")
    for program in programs:
        copy_with_libraries(program, root)
    sanitizers = {key: value for key, value in tools.environment().items() if "SAN_OPT" in key}
    variables = "\n".join(f"export {key}={value}" for key, value in sanitizers.items())
    path = ":".join(str(program.parent) for program in programs)
    (root / "init").write_text(INIT.format(path=path, variables=variables))
    (root / "init").chmod(0o755)
    (root / "script").write_text(script)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    with open(folder / "disk", "wb") as disk:
        tools.run(tools.tool("cpio"), "-o", "-H", "newc", input=names, stdout=disk, cwd=root)
    shutil.rmtree(root)
    return folder / "disk"


def run(folder, script, *programs):
    """Returns a folder with the files that SCRIPT made, and what it printed as `log`.

    The machine has two processors and no network, with busybox and PROGRAMS on its PATH.
    """
    kernel = tools.CONDA_TOOLS / "guest" / "vmlinuz"
    if platform.machine() != "x86_64" or not kernel.exists():
        tools.missing("there is no x86-64 kernel to boot (scripts/install-packages test)")
    disk = make_initial_disk(folder, script, programs)
    machine = ("-accel", "tcg", "-smp", 2, "-m", "1G", "-nodefaults", "-display", "none")
    boot = ("-kernel", kernel, "-initrd", disk, "-append", "console=ttyS0 panic=-1", "-no-reboot")
    ports = ("-serial", "file:console", "-serial", "file:out.tar.gz")
    tools.run(tools.tool("qemu-system-x86_64"), *machine, *boot, *ports, cwd=folder, timeout=400)
    disk.unlink()
    assert (folder / "out.tar.gz").stat().st_size, (folder / "console").read_text()[-2000:]
    with tarfile.open(folder / "out.tar.gz") as archive:
        archive.extractall(folder / "out")
    assert (folder / "out/status").read_text() == "0\n", (folder / "out/log").read_text()
    return folder / "out"
