"""Runs `perfmill record` on processors that are not here: see record/stand_in_kernel.c."""

import os
from dataclasses import dataclass

from support.tools import BUILD, SANITIZER_STATUS, run

SOFTWARE, RAW, OTHER_CORE, IBS = 1, 4, 10, 11
DUMMY = 9

INTEL = {
    "format/event": "config:0-7",
    "format/umask": "config:8-15",
    "format/inv": "config:23",
    "format/cmask": "config:24-31",
    "format/ldlat": "config1:0-15",
    "events/cpu-cycles": "event=0x3c",
}
AMD = {"type": RAW, "format/event": "config:0-7,32-35", "format/umask": "config:8-15"}
SKYLAKE = INTEL | {
    "type": RAW,
    "caps/pmu_name": "skylake",
    "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
}
IBS_OP = {"type": IBS, "format/cnt_ctl": "config:19"}

# The vendor, libpfm4's table where Debian 12's has one, and the files of each PMU.
MODELS = {
    "none": ("GenuineIntel", "skl", {}),
    "skylake": ("GenuineIntel", "skl", {"cpu": SKYLAKE}),
    "guest": ("GenuineIntel", "skl", {"cpu": SKYLAKE}),
    "crestmont": ("GenuineIntel", None, {"cpu": SKYLAKE | {"caps/pmu_name": "crestmont"}}),
    "hybrid": (
        "GenuineIntel",
        None,
        {
            "cpu_core": INTEL | {"type": RAW, "cpus": "0-1", "events/slots": "event=0,umask=4"},
            "cpu_atom": INTEL | {"type": OTHER_CORE, "cpus": "2-3"},
        },
    ),
    "zen2": ("AuthenticAMD", "amd64_fam17h_zen2", {"cpu": AMD, "ibs_op": IBS_OP}),
    "zen3": (
        "AuthenticAMD",
        "amd64_fam19h_zen3",
        {"cpu": AMD | {"events/branch-brs": "event=0xc4"}, "ibs_op": IBS_OP},
    ),
    "zen4": (
        "AuthenticAMD",
        "amd64_fam19h_zen4",
        {"cpu": AMD, "ibs_op": IBS_OP | {"format/swfilt": "config2:0"}},
    ),
    "zen5": ("AuthenticAMD", None, {"cpu": AMD, "ibs_op": IBS_OP}),
    "brbe": (
        "",
        None,
        {
            "armv9_pmuv3": {
                "type": OTHER_CORE,
                "cpus": "0-3",
                "format/event": "config:0-15",
                "events/br_retired": "event=0x0021",
            }
        },
    ),
}


@dataclass
class Outcome:
    status: int
    said: str
    printed: str
    opened: list  # the fields of each event that was connected to a ring

    @property
    def counters(self):
        return [one for one in self.opened if (one["type"], one["config"]) != (SOFTWARE, DUMMY)]

    def on_each_cpu(self, *fields):
        """These fields of the one event that counts, for CPU 0, 1, 2 and 3."""
        found = {one["cpu"]: tuple(one.get(field) for field in fields) for one in self.counters}
        return [found.get(cpu) for cpu in range(4)]

    def has_everywhere(self, **fields):
        assert self.on_each_cpu(*fields) == [tuple(fields.values())] * 4, self.said
        return True


def describe(root, model, online):
    vendor, _, pmus = MODELS[model]
    files = {
        "proc/cpuinfo": f"vendor_id\t: {vendor}",
        "sys/devices/system/cpu/online": online,
        "sys/devices/system/cpu/present": "0-3",
        "sys/bus/event_source/devices/software/type": SOFTWARE,
    }
    for pmu, contents in pmus.items():
        files |= {f"sys/bus/event_source/devices/{pmu}/{k}": v for k, v in contents.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def perfmill_on(model, library, folder, *arguments, as_user=False, online="0-3"):
    root, log = folder / model, folder / "opened"
    describe(root, model, online)
    log.write_text("")
    variables = {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:verify_asan_link_order=0",
        "LIBPFM_FORCE_PMU": MODELS[model][1] or "perf",
        "STAND_IN_MODEL": model,
        "STAND_IN_ROOT": root,
        "STAND_IN_LOG": log,
        "STAND_IN_LAST_CPU": 3,
    } | ({"STAND_IN_USER": 1} if as_user else {})
    cpu = max(os.sched_getaffinity(0))
    result = run(
        BUILD / "perfmill",
        *arguments,
        env=variables,
        cwd=folder,
        status=None,
        preexec_fn=lambda: os.sched_setaffinity(0, {cpu}),
    )
    lines = (line.split() for line in log.read_text().splitlines())
    opened = [{k: int(v) for k, v in (word.split("=") for word in line)} for line in lines]
    return Outcome(result.returncode, result.stderr, result.stdout, opened)
