"""Measures what the Python package adds to a command, compared with C++ in the same sandbox."""

import asyncio
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import sandfork
from sandfork import aio

ROUNDS = 60
IN_A_ROUND = 20


def time_plain(box: sandfork.Sandbox) -> list[float]:
    times = []
    for _ in range(IN_A_ROUND):
        start = time.perf_counter()
        box.run(["true"])
        times.append(1000 * (time.perf_counter() - start))
    return times


async def time_awaited(box: aio.Sandbox) -> list[float]:
    times = []
    for _ in range(IN_A_ROUND):
        start = time.perf_counter()
        await box.run(["true"])
        times.append(1000 * (time.perf_counter() - start))
    return times


async def time_together(box: aio.Sandbox, count: int) -> float:
    start = time.perf_counter()
    await asyncio.gather(*(box.run(["sleep", "1"], check=True) for _ in range(count)))
    return time.perf_counter() - start


def measure(box: sandfork.Sandbox) -> dict[str, list[float]]:
    times: dict[str, list[float]] = defaultdict(list)
    command = ["sandfork-command-speed", box.id]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
        ThreadPoolExecutor(1) as thread,
    ):
        assert peer.stdout
        for _ in range(ROUNDS):
            print(IN_A_ROUND, file=peer.stdin, flush=True)
            times["C++"] += [float(each) for each in peer.stdout.readline().split()]
            times["the main thread"] += time_plain(box)
            times["another thread"] += thread.submit(time_plain, box).result()
            times["asyncio"] += asyncio.run(time_awaited(aio.Sandbox(box)))
    return times


with sandfork.create_sandbox(network="deny-all") as sandbox:
    medians = {name: median(times) for name, times in measure(sandbox).items()}
    for name, taken in medians.items():
        print(f"{name}: {taken:.2f} ms, {taken - medians['C++']:+.2f} ms")
    for number in (1, 100):
        seconds = asyncio.run(time_together(aio.Sandbox(sandbox), number))
        print(f"{number} of `sleep 1` at once: {seconds:.2f} s")
