"""Runtimes and sanitizers have their own ideas about signals, stacks and threads."""

import pytest
from support import pprof
from support.agent import OFTEN, build_target, compare, leaves, sample_count
from support.recorder import record, x86_only
from support.tools import PROGRAMS, compile_program, run, tool

pytestmark = x86_only


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def compare_through_agent(data, *command, **options):
    notes = compare(data, *command, **options)
    assert "the agent stopped" not in notes
    assert "from outside" not in notes
    assert sample_count(data) >= 10


@pytest.mark.parametrize(
    ("compiler", "sanitizer"),
    [
        ("gcc", "address"),
        ("gcc", "thread"),
        ("clang-19", "address"),
        ("clang-19", "thread"),
        ("clang-19", "memory"),
    ],
)
def test_sanitizers(compiler, sanitizer, tmp_path, data):
    program = build_target(tmp_path, "sanitized", f"-fsanitize={sanitizer}", compiler=compiler)
    # Older sanitizers fail where addresses are as random as newer kernels make them.
    options = {"prefix": (tool("setarch"), "-R"), "env": {"TSAN_OPTIONS": "atexit_sleep_ms=0"}}
    compare_through_agent(data, program, 60, **options)
    assert leaves(data)["hot"] >= 10
    crashed = record(data, *OFTEN, "sh", "-c", f"setarch -R {program} 20 crash; true")
    assert "Sanitizer: SEGV" in crashed.stderr


def test_go_with_cgo(tmp_path, data):
    program = tmp_path / "with_cgo"
    source = PROGRAMS / "agent/with_cgo.go"
    pprof.go("build", "-o", program, source, env={"CGO_ENABLED": "1", "CC": tool("gcc")})
    compare_through_agent(data, program)
    assert leaves(data)["main.hot"] > 0


def test_a_program_that_needs_no_library_has_no_agent(tmp_path, data):
    """Such is a position-independent Go program without cgo."""
    source = tmp_path / "bare.c"
    source.write_text('void _start(void) { __asm__("syscall" :: "a"(231), "D"(0)); }')
    bare = compile_program(tmp_path / "bare", source, flags=("-nostdlib", "-pie", "-fPIE"))
    busy = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    assert "no use of the C library" in compare(data, "sh", "-c", f"{bare} && {busy}")


def test_java(data, tmp_path):
    run(tool("javac"), "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, PROGRAMS / "agent/Faults.java")
    compare_through_agent(data, tool("java"), "-XX:-UsePerfData", "-cp", tmp_path, "Faults")


def test_node(data):
    source = """
        const { execSync } = require("child_process");
        const deep = () => deep() + 1;
        let sum = 0;
        for (let i = 0; i < 100000; i++) sum += JSON.stringify({ i }).length;
        try { deep(); } catch (error) { console.log(error.name); }
        require("crypto").pbkdf2("a", "b", 50000, 8, "sha1", (error, key) =>
            console.log(sum, key.toString("hex"), String(execSync("echo child"))));"""
    compare_through_agent(data, tool("node"), "-e", source)


def test_python(data):
    source = """if True:
        import concurrent.futures, faulthandler, signal, subprocess
        faulthandler.enable()
        def work(count): return sum(i * i % 7 for i in range(count))
        signal.signal(signal.SIGPROF, lambda *_: print("alarm"))
        signal.setitimer(signal.ITIMER_PROF, 0.01)
        print(work(1000000))
        print(list(concurrent.futures.ThreadPoolExecutor(2).map(work, [300000] * 2)))
        print(subprocess.check_output(["echo", "child"]))"""
    compare_through_agent(data, "/usr/bin/python3", "-c", source)


def test_musl(tmp_path, data):
    compare_through_agent(data, build_target(tmp_path, "sanitized", compiler="musl-gcc"), 60)
    assert leaves(data)["hot"] >= 10
