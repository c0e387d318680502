"""Measures what snapshots do to another program that writes to the store's filesystem.

The neighbour rewrites the same 256 MiB for five seconds, as a build does with its temporary files.
Meanwhile a sandbox gets ten snapshots a second. Each case is measured in turn, three times.

usage: neighbour.py SANDFORK
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SANDFORK = sys.argv[1]
SECONDS = 5
FILE_MIB = 256
# Each case is the command that changes the sandbox, and whether a snapshot follows it.
CASES = {
    "no snapshots": ("date > small", False),
    "snapshots of one small file": ("date > small", True),
    "no snapshots of 1,000 files": ("touch $(seq 1000)", False),
    "snapshots of 1,000 files": ("touch $(seq 1000)", True),
}


def run(*words: str) -> str:
    return subprocess.check_output(words, text=True).strip()


def dirtied_mib() -> float:
    """Returns how much this thread has given the kernel to write. A page that is still waiting to
    be written does not count again."""
    lines = Path("/proc/thread-self/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["write_bytes"]) / 2**20


def be_neighbour(folder: str) -> tuple[float, float, float]:
    """Returns the MiB a second, the MiB that reach the disk, and the longest write in ms."""
    block = os.urandom(2**20)
    times: list[float] = []
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        before, end = dirtied_mib(), time.perf_counter() + SECONDS
        while (start := time.perf_counter()) < end:
            os.pwrite(file.fileno(), block, len(times) % FILE_MIB * len(block))
            times.append(time.perf_counter() - start)
        return len(times) / SECONDS, dirtied_mib() - before - FILE_MIB, 1000 * max(times)


def measure(folder: str, change: str, takes_snapshots: bool) -> tuple[float, float, float]:
    box = run(SANDFORK, "create", "--network", "deny-all", "--ttl", "5m")
    snapshots = [run(SANDFORK, "snapshot", "create", box, "--sync")]
    try:
        run(SANDFORK, "exec", "--detach", box, "--", "sleep", "300")
        os.sync()
        with ThreadPoolExecutor() as pool:
            neighbour = pool.submit(be_neighbour, folder)
            while not neighbour.done():
                run(SANDFORK, "exec", box, "--", "sh", "-c", change)
                if takes_snapshots:
                    snapshots.append(run(SANDFORK, "snapshot", "create", box))
                time.sleep(0.1)
            return neighbour.result()
    finally:
        run(SANDFORK, "rm", box)
        run(SANDFORK, "snapshot", "rm", *snapshots)
        subprocess.run([SANDFORK, "gc"], check=True, capture_output=True)


found: dict[str, list[tuple[float, float, float]]] = {name: [] for name in CASES}
for _ in range(3):
    for name, case in CASES.items():
        found[name].append(measure(os.environ["SANDFORK_HOME"], *case))
for name, rounds in found.items():
    speed, written, stall = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name}: {speed:,.0f} MiB/s, {written:,.0f} MiB forced to disk, longest {stall:.0f} ms")
