"""Compares `open` with `create`, `prepare` with `cp`, and an import with `docker load`.

Each round measures all of them in turn, as whole commands.

usage, as root, under tests/world/enter and with-docker: environments.py SANDFORK
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

ROUNDS = 40
IMPORT_ROUNDS = 3
FILES = 5000
PREPARE_ROUNDS = 3
PREPARE_FILES = (10_000, 100_000)
SANDFORK = sys.argv[1]
IMAGE = "127.0.0.1:5000/measured"

samples: dict[str, list[float]] = defaultdict(list)


def output(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.strip()


def timed(name: str, *command: str | Path, cwd: Path | None = None) -> str:
    start = time.perf_counter()
    printed = output(*command, cwd=cwd)
    samples[name].append(1000 * (time.perf_counter() - start))
    return printed


def make_project(folder: Path, files: int, per_folder: int = 50) -> Path:
    for number in range(files):
        path = folder / "sandbox/workspace" / str(number // per_folder) / f"{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"print({number})\n" * 100)
    (folder / "sandfork.toml").write_text('[environment]\nprepare = ["echo prepared > marker"]\n')
    return folder


def measure_opening(scratch: Path) -> None:
    small, large = make_project(scratch / "small", 1), make_project(scratch / "large", FILES)
    for project in (small, large):
        output(SANDFORK, "prepare", cwd=project)
    for _ in range(ROUNDS):
        for name, words, project in [
            ("create", ["create"], small),
            ("open", ["open", "measured"], small),
            (f"open, {FILES} files", ["open", "measured"], large),
        ]:
            time.sleep(0.1)  # Lets the last command's background maintenance finish.
            made = timed(name, SANDFORK, *words, cwd=project)
            timed(f"the first exec after {name}", SANDFORK, "exec", made, "--", "true")
            output(SANDFORK, "rm", made)
        timed(f"find on {FILES} files", "find", large, "-newer", large, "-size", "+1G")


def measure_preparing(scratch: Path, files: int, shape: str) -> None:
    what = f"{files} files, {shape}"
    project = make_project(scratch / what, files, files if shape == "flat" else 50)
    workspace = project / "sandbox/workspace"

    def prepare(name: str, folder: Path) -> None:
        os.sync()
        time.sleep(0.1)  # A file that has only just changed is read and copied again the next time.
        timed(f"{name}, {what}", SANDFORK, "prepare", cwd=folder)

    # Nothing is deleted meanwhile, since ext4 is slow to use an inode again.
    for number in range(PREPARE_ROUNDS):
        # A project at a new path, with new content, finds nothing in the cache.
        copy = scratch / f"{what}, {number}"
        (workspace / "round").write_text(copy.name)
        os.sync()
        timed(f"cp -a and sync, {what}", "sh", "-c", 'cp -a "$0" "$1" && sync', project, copy)
        prepare("the first prepare", copy)
        (copy / "sandbox/workspace/0/1.py").write_text("changed\n")
        prepare("prepare after a file is changed", copy)
        (copy / "sandbox/workspace/0/added.py").write_text("added\n")
        prepare("prepare after a file is added", copy)
        (copy / "sandbox/workspace/0/2.py").unlink()
        prepare("prepare after a file is removed", copy)


def measure_importing(scratch: Path) -> None:
    saved = scratch / "saved.tar"
    output(SANDFORK, "image", "push", "default", IMAGE)
    output("docker", "pull", IMAGE)
    output("docker", "save", "--output", saved, IMAGE)
    # Each import gets a new store, which has none of the layers.
    sandfork = ["env", f"SANDFORK_HOME={scratch / 'home'}", SANDFORK]
    for _ in range(IMPORT_ROUNDS):
        output("docker", "rmi", IMAGE)
        os.sync()
        timed("docker load", "docker", "load", "--input", saved)
        os.sync()
        timed("image import", *sandfork, "image", "import", saved, "measured")
        output(*sandfork, "image", "rm", "measured")
        output(*sandfork, "gc")
    print(f"The file has {saved.stat().st_size >> 20} MiB.")


with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
    measure_opening(Path(folder))
    measure_importing(Path(folder))
    for count in PREPARE_FILES:
        for layout in ("flat", "nested"):
            measure_preparing(Path(folder), count, layout)
output(SANDFORK, "gc")
print("| | Median |\n|---|---|")
for name, values in samples.items():
    print(f"| {name} | {statistics.median(values):.1f} ms |")
