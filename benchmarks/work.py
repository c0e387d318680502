"""Times a git checkout and a compile, in a sandbox and on the host in turn. Prints JSON.

The two use their own copies of git and g++, so the host should be the image's release of Debian.

usage: work.py SANDFORK
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SANDFORK = sys.argv[1]
PROJECT = Path(__file__).parent.parent
ROUNDS = 11
# Boost's headers are some 15,000 files, and are here wherever sandfork is built.
MAKE_REPOSITORY = f"""git init -q --bare origin.git && export GIT_DIR=$PWD/origin.git
git -C /usr/include --work-tree=. add boost && git -C {PROJECT} --work-tree=. add src/base include
git --work-tree=. -c user.name=- -c user.email=- -c gc.auto=0 commit -qm . && git gc -q"""
WORK = {
    "checkout": "git clone -q --shared origin.git $NAME && git -C $NAME status -s",
    "compile": "cd $NAME && g++ -std=c++20 -O1 -Iinclude -Isrc -c src/base/text/strings.cpp",
}


def run(*words: str) -> str:
    return subprocess.check_output(words, text=True).strip()


def milliseconds_for(*words: str) -> float:
    run("sync")
    start = time.perf_counter()
    run(*words)
    return 1000 * (time.perf_counter() - start)


def measure(folder: str, box: str) -> dict[str, list[float]]:
    inside = (SANDFORK, "exec", box, "--", "sh", "-ec")
    outside = ("env", "-C", folder, "PATH=/usr/bin", "sh", "-ec")
    run(*inside, "sudo apt-get update -qq; sudo apt-get install -qq g++ 2>&1")
    run(SANDFORK, "network", box, "--network", "deny-all")
    run(*outside, MAKE_REPOSITORY)
    run(SANDFORK, "cp", f"{folder}/origin.git", f"{box}:origin.git")
    run(SANDFORK, "snapshot", "rm", run(SANDFORK, "snapshot", "create", box))
    times: dict[str, list[float]] = {}
    # Nothing is deleted meanwhile, since ext4 is slow to use an inode again.
    for number in range(ROUNDS):
        for name, script in WORK.items():
            for place, shell in ((name, inside), (f"host {name}", outside)):
                taken = milliseconds_for(*shell, f"NAME=copy{number}; {script}")
                times.setdefault(place, []).append(taken)
    return times


with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
    sandbox = run(SANDFORK, "create", "--trust-host-ca", "--ttl", "20m")
    try:
        found = measure(scratch, sandbox)
    finally:
        run(SANDFORK, "rm", sandbox)
print(json.dumps({name: {"median_ms": statistics.median(each)} for name, each in found.items()}))
