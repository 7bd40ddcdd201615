"""The Dask driver. Dask probes for a public address by itself, so it runs without a network."""

import json
import os
import shutil
import zipfile

import pytest
from support import pprof
from support.hosts import BUILD_IDS, build_service, made_up_recording
from support.isolation import without_network
from support.tools import BUILD, ROOT, perf_record, perfmill, run, tool

DRIVER = ROOT / "fleet" / "perfmill-fleet"

# Notes which worker runs each merge. The fifth one kills its worker, a process of this test's.
KILLING_PERFMILL = """#!/bin/sh
if [ "$1" = merge ]; then
	echo $PPID >> {folder}/workers
	if [ "$(wc -l < {folder}/workers)" -ge 5 ] && mkdir {folder}/killed 2>/dev/null; then
		kill -KILL $PPID
	fi
fi
exec {perfmill} "$@"
"""
# A cluster that was started apart from the driver, and that cannot import the driver's code.
OWN_CLUSTER = """
import subprocess, sys
from distributed import LocalCluster
here = dict(dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0")
with LocalCluster(host="127.0.0.1", n_workers=1, processes=True, **here) as cluster:
    joining = ["--scheduler", cluster.scheduler_address]
    status = subprocess.call([sys.executable, *sys.argv[1:], *joining])
sys.exit(status)
"""


def fleet(*arguments, output, executable=BUILD / "perfmill", launcher=(), **options):
    python = (tool("python", conda="dask"), "-B", *launcher)
    flags = ("-o", output, "--perfmill", executable, "--workers", 2)
    result = run(*without_network(*python, DRIVER, *arguments, *flags), timeout=400, **options)
    report = output / "report.json"
    return json.loads(report.read_text()) if report.exists() else None, result.stderr


def merged(*inputs):
    return perfmill("merge", *inputs, "--to", "digest", "-o", "-", text=False).stdout


@pytest.fixture
def hosts(tmp_path):
    (tmp_path / "in").mkdir()
    for seed in range(24):
        made_up_recording(tmp_path / f"in/{seed}.data", seed)
    return tmp_path / "in"


def test_the_version_is_that_of_perfmill():
    version = perfmill("--version").stdout.strip()
    assert run(DRIVER, "--version").stdout == f"perfmill-fleet ({version})\n"


def test_help_has_examples_that_use_its_flags():
    flags, examples = run(DRIVER, "--help").stdout.split("\nexamples:\n")
    assert [line.split()[0] for line in examples.splitlines()] == ["perfmill-fleet"] * 3
    assert {word for word in examples.split() if word[0] == "-"} <= set(flags.split())


def test_a_thousand_inputs_survive_the_death_of_a_worker(tmp_path):
    for seed in range(1000):
        path = tmp_path / f"in/rack{seed % 7}/{seed}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if seed < 10:
            perfmill("convert", made_up_recording(path, seed), "--to=digest", "-o", f"{path}.pmd")
            path.unlink()
        elif seed % 4:
            shutil.copy(tmp_path / f"in/rack{seed % 10 % 7}/{seed % 10}.pmd", path)
        else:
            made_up_recording(path, seed, samples=5)
    wrapper = tmp_path / "perfmill"
    wrapper.write_text(KILLING_PERFMILL.format(folder=tmp_path, perfmill=BUILD / "perfmill"))
    wrapper.chmod(0o755)
    report, _ = fleet(tmp_path / "in", "--fan-in", 16, output=tmp_path / "out", executable=wrapper)
    assert (tmp_path / "killed").exists()
    assert len(set((tmp_path / "workers").read_text().split())) >= 2
    assert (report["inputs"], report["skipped"]) == (1000, {})
    assert (tmp_path / "out/all.pmd").read_bytes() == merged(tmp_path / "in")


def test_bad_inputs_are_skipped_and_a_rerun_reuses_work(hosts, tmp_path):
    expected, output = merged(hosts), hosts / "results"
    bad = {"cut.pmd": expected[:-5], "empty": b"", "odd\n\x1b[2J: name": b"\0\1\2 no profile"}
    bad["zeros"] = bytes(32 << 20)  # being the oldest and this large, it is a batch by itself
    for name, content in bad.items():
        (hosts / name).write_bytes(content)
    os.utime(hosts / "zeros", (0, 0))
    (hosts / ".being-written").write_bytes(b"ignored")
    report, said = fleet(hosts, "--fan-in", 4, output=output)
    assert set(report["skipped"]) == {str(hosts / name) for name in bad}
    assert f"skipped {hosts}/cut.pmd: the digest is damaged" in said and "\x1b" not in said
    assert (output / "all.pmd").read_bytes() == expected

    again, _ = fleet(hosts, "--fan-in", 4, "--strict", output=output, status=1)
    assert again["reused_merges"] == again["merges"] > 3 and again["skipped"] == report["skipped"]

    for name in bad:
        (hosts / name).unlink()
    made_up_recording(hosts / "23.data", 99)
    changed, _ = fleet(hosts, "--fan-in", 4, "--strict", output=output)
    assert 0 < changed["reused_merges"] < changed["merges"]
    assert (output / "all.pmd").read_bytes() == merged(*hosts.glob("*.data"))
    assert len(list(output.glob(".work/*.pmd"))) <= changed["merges"], "old work is cleared away"


def test_profiles_for_each_build_id_from_a_url_on_a_given_cluster(hosts, tmp_path):
    services = {}
    for compiler in ("gcc", "clang-19"):
        (tmp_path / compiler).mkdir()
        services[compiler] = build_service(tmp_path / compiler, compiler)
        perf_record(hosts / f"{compiler}.data", services[compiler], 300, flags=("-g",))
    with zipfile.ZipFile(tmp_path / "bucket.zip", "w") as bucket:
        for path in hosts.iterdir():
            if path.stem in services or int(path.stem) % 3 == 0:
                bucket.write(path, f"today/{path.name}")
            else:
                path.unlink()
    url, output = f"zip://today::{tmp_path}/bucket.zip", tmp_path / "out"
    report, said = fleet(url, "--labels", "comm", output=output, launcher=("-c", OWN_CLUSTER))
    assert (output / "all.pmd").read_bytes() == merged(hosts, "--labels", "comm")

    binaries = {one["path"]: one for one in report["binaries"]}
    for compiler, to in (("gcc", "gcov"), ("clang-19", "llvm")):
        service, recording = services[compiler], hosts / f"{compiler}.data"
        stacks, for_compiler = (output / name for name in binaries[str(service)]["files"])
        leaves = {one.frames[0] for one in pprof.load(stacks).samples if one.frames}
        files = {one.file for one in pprof.load(stacks).mappings}
        assert "parse" in leaves and files & set(map(str, services.values())) == {str(service)}
        direct = ("convert", recording, "--binary", service, "--to", to, "-o", "-")
        assert for_compiler.read_bytes() == perfmill(*direct, text=False).stdout
    assert binaries["/srv/app"]["files"] == [f"by-build-id/{BUILD_IDS[0].hex()}/profile.pb.gz"]
    assert " and 2 more: no compiler profile: the binary was not found" in said


def test_nothing_usable_is_an_error(tmp_path):
    (tmp_path / "in").mkdir()
    assert "no input files" in fleet(tmp_path / "in", output=tmp_path / "out", status=1)[1]
    (tmp_path / "in/junk").write_bytes(b"\0junk")
    _, said = fleet(tmp_path / "in", output=tmp_path / "out", status=1)
    assert "none of the 1 inputs is usable" in said and not (tmp_path / "out/all.pmd").exists()
