"""Times a git checkout, in a sandbox and on the host in turn. Prints JSON.

The sandbox and the host each use their own copy of git.

usage: work.py SANDFORK
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time

SANDFORK = sys.argv[1]
ROUNDS = 11
# Boost's headers are some 15,000 files, and are here wherever sandfork is built.
MAKE_REPOSITORY = """git init -q --bare origin.git && export GIT_DIR=$PWD/origin.git
git -C /usr/include --work-tree=. add boost
git --work-tree=. -c user.name=- -c user.email=- -c gc.auto=0 commit -qm . && git gc -q"""
CHECKOUT = "git clone -q --shared origin.git $NAME && git -C $NAME status -s"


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
    run(*outside, MAKE_REPOSITORY)
    run(SANDFORK, "cp", f"{folder}/origin.git", f"{box}:origin.git")
    run(SANDFORK, "snapshot", "rm", run(SANDFORK, "snapshot", "create", box))
    times: dict[str, list[float]] = {}
    # Nothing is deleted meanwhile, since ext4 is slow to use an inode again.
    for number in range(ROUNDS):
        for place, shell in (("checkout", inside), ("host checkout", outside)):
            taken = milliseconds_for(*shell, f"NAME=copy{number}; {CHECKOUT}")
            times.setdefault(place, []).append(taken)
    return times


with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
    sandbox = run(SANDFORK, "create", "--network", "deny-all", "--ttl", "20m")
    try:
        found = measure(scratch, sandbox)
    finally:
        run(SANDFORK, "rm", sandbox)
print(json.dumps({name: {"median_ms": statistics.median(each)} for name, each in found.items()}))
