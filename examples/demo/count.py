"""Prints, as JSON, how many lines the repository has in each kind of file."""

import json
import subprocess
from collections import Counter
from pathlib import Path

names = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")
lines: Counter[str] = Counter()
for path in filter(Path.is_file, map(Path, names)):
    lines[path.suffix or "(none)"] += path.read_bytes().count(b"\n")
print(json.dumps(lines))
