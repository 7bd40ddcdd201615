"""make_crowds.py processes|binaries COUNT OUTPUT PROGRAM

Writes a recording in which COUNT processes run PROGRAM and exit, or in which each runs a link of
its own to it. It is for bench/scale.py.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from support import crowds

if __name__ == "__main__":
    kind, count, output, program = sys.argv[1:]
    getattr(crowds, kind)(int(count), Path(output), Path(program))
