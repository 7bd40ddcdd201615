"""Running `collect` on programs that do known work when they are asked to."""

import contextlib
import json
import os
import select
import signal
import subprocess
from pathlib import Path

from support import tools

PROGRAMS = tools.PROGRAMS / "collect"
DOTNET_ROOT = tools.CONDA_TOOLS / "dotnet" / "lib" / "dotnet"
FRAME_POINTERS = ("-O1", "-g", "-fno-omit-frame-pointer", "-pthread")
TIMEOUT_S = 60


def need_root():
    if os.geteuid() != 0:
        tools.missing("this takes root")


def has_input(pipe, timeout_s):
    return bool(select.select([pipe], [], [], timeout_s)[0])


def read_line(pipe):
    """The pipe is unbuffered, so that select() sees all that is left."""
    assert has_input(pipe, TIMEOUT_S), "no answer"
    return pipe.readline().decode()


class Child:
    def __init__(self, *command, env=None, **options):
        self.process = subprocess.Popen([str(w) for w in command], env=env, bufsize=0, **options)
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)


class Target(Child):
    """A program that says "ready", and answers each line of input with one."""

    def __init__(self, *command, **options):
        super().__init__(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        assert read_line(self.process.stdout) == "ready\n"

    def ask(self, command):
        self.process.stdin.write(command.encode() + b"\n")
        return read_line(self.process.stdout).strip()

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(TIMEOUT_S) == 0

    def child_pid(self):
        return int(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text())


class Place:
    """A current folder and a TMPDIR for the collector, which gets an empty PATH."""

    def __init__(self, root, prefix=(), **variables):
        self.out, self.temporary = root / "out", root / "tmp"
        self.out.mkdir(exist_ok=True)
        self.temporary.mkdir(exist_ok=True)
        self.prefix = prefix
        self.variables = {"PATH": "", "TMPDIR": self.temporary} | variables

    def command(self, name, *arguments):
        """The folder is entered after the prefix, which may change what is mounted there."""
        return (*self.prefix, tools.tool("env"), "-C", self.out, tools.BUILD / name, *arguments)

    def run(self, *arguments, name="perfmill", **options):
        return tools.run(*self.command(name, *arguments), env=self.variables, **options)

    def collect(self, *arguments, name="perfmill"):
        return Collector(self, name, *arguments)


class Collector(Child):
    """A `collect` that has said that it is recording."""

    def __init__(self, place, name, *arguments):
        assert "-pid" in arguments or "-PID" in arguments, "tests record their own processes only"
        command = place.command(name, "collect", *arguments)
        env = tools.environment(**place.variables)
        super().__init__(*command, env=env, stderr=subprocess.PIPE)
        self.said = ""
        while "collecting from" not in self.said:
            line = read_line(self.process.stderr)
            assert line, self.said
            self.said += line

    def finish(self, status=0, signal_number=signal.SIGINT):
        if signal_number:
            self.process.send_signal(signal_number)
        self.said += self.process.communicate(timeout=TIMEOUT_S)[1].decode()
        assert self.process.returncode == status, self.said
        return self.said


@contextlib.contextmanager
def private_mounts(*mounts):
    """Yields a command prefix that enters new tmpfs MOUNTS (path, size), and their root."""
    need_root()
    script = "".join(f"mount -t tmpfs -o size={size} none '{path}' && " for path, size in mounts)
    with Target(tools.tool("unshare"), "-m", "sh", "-c", script + "echo ready && exec cat") as keep:
        yield (tools.tool("nsenter"), f"--mount=/proc/{keep.pid}/ns/mnt"), f"/proc/{keep.pid}/root"


def processes_with(variable, value):
    """The pids whose environment has this variable: all that a test's commands left running."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"{variable}={value}".encode() in path.read_bytes().split(b"\0"):
                found.append(int(path.parent.name))
    return found


def build_c(folder, name, *flags):
    source = PROGRAMS / f"{name}.c"
    return tools.compile_program(folder / name, source, flags=(*FRAME_POINTERS, *flags))


def build_dotnet(folder):
    """The command that runs Managed.cs, compiled without a project or a package source."""
    if not (DOTNET_ROOT / "sdk").exists():
        tools.missing("dotnet is not installed (scripts/install-packages test)")
    host = DOTNET_ROOT / "dotnet"
    compiler = max(DOTNET_ROOT.glob("sdk/*/Roslyn/bincore/csc.dll"))
    references = max(DOTNET_ROOT.glob("packs/Microsoft.NETCore.App.Ref/*/ref/net*"))
    names = ["Runtime", "Console", "Threading", "Threading.Thread", "Diagnostics.Tracing"]
    names += ["Runtime.InteropServices"]
    flags = [f"-r:{references}/System.{name}.dll" for name in names]
    output = folder / "Managed.dll"
    env = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1, "DOTNET_EnableDiagnostics": 0}
    source = PROGRAMS / "Managed.cs"
    tools.run(host, compiler, "-nologo", "-optimize", *flags, f"-out:{output}", source, env=env)
    options = {
        "framework": {"name": "Microsoft.NETCore.App", "version": references.name[3:] + ".0"},
        "configProperties": {"System.Globalization.Invariant": True},
    }
    output.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return host, output
