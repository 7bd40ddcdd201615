"""make_crowds.py processes|copies|binaries|idle_jit|busy_jit COUNT OUTPUT PROGRAM

Writes a recording with COUNT of these, as tests/e2e/support/crowds.py describes them. It is for
bench/scale.py.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from support import crowds

if __name__ == "__main__":
    kind, count, output, program = sys.argv[1:]
    getattr(crowds, kind)(int(count), Path(output), Path(program))
