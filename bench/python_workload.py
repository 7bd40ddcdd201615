"""Keeps the interpreter busy with its own library's source for the seconds given."""

import ast
import collections
import difflib
import io
import itertools
import json
import pickle
import re
import sys
import sysconfig
import time
import tokenize
from pathlib import Path


def work_on(path: Path) -> None:
    text = path.read_text(encoding="utf-8", errors="replace")
    tree = ast.parse(text)
    compile(tree, path, "exec")
    tokens = [token.string for token in tokenize.generate_tokens(io.StringIO(text).readline)]
    words = collections.Counter(re.findall(r"\w+", text))
    pickle.loads(pickle.dumps(json.loads(json.dumps([sorted(tokens), words]))))
    list(difflib.unified_diff(text.splitlines(), ast.unparse(tree).splitlines()))


def main() -> None:
    for path in itertools.cycle(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))):
        work_on(path)
        if time.process_time() > float(sys.argv[1]):
            return


if __name__ == "__main__":
    main()
