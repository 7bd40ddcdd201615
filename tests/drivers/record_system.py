"""record_system.py OUTPUT

Records all of an emulated machine that runs many short commands. Its kernel's symbols go to
`kallsyms` beside OUTPUT. It is for bench/recordings.py.
"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from support import tools, virtual_machine

SCRIPT = """
work='for round in $(seq 40); do
    find /sys/kernel /bin -type f | sort | gzip >/tmp/list.$$
    zcat /tmp/list.$$ | awk -F/ "{ n[\\$3]++ } END { for (k in n) print k }" | sha256sum
done'
perf record -N -a -g -e cpu-clock -F 2000 --no-bpf-event -- sh -c "($work) & ($work); wait"
cat /proc/kallsyms >kallsyms
"""


def main(output):
    with tempfile.TemporaryDirectory() as folder:
        made = virtual_machine.run(Path(folder), SCRIPT, Path(tools.tool("perf")))
        shutil.copyfile(made / "perf.data", output)
        shutil.copyfile(made / "kallsyms", Path(output).with_name("kallsyms"))


if __name__ == "__main__":
    main(*sys.argv[1:])
