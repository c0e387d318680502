"""Measures what the clients of hosted services cost, against mock services.

usage: hosted.py SANDFORK [PROVIDER]...
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

SANDFORK = Path(sys.argv[1])
SERVE = Path(__file__).parent.parent / "tests/remote/mocks/serve.py"


def mebibytes_for(env: dict[str, str], *words: str) -> float:
    """Returns the peak memory of the command."""
    process = subprocess.Popen([SANDFORK, *words], env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{words} failed")
    return usage.ru_maxrss / 1024


@contextmanager
def mock_service(name: str, folder: str) -> Iterator[tuple[dict[str, str], str]]:
    """Starts a mock service, and gives the variables that point a client to it, and its URL."""
    with subprocess.Popen(
        [sys.executable, "-B", SERVE, name],
        env={**os.environ, "SANDFORK_PROGRAM": str(SANDFORK)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:
        assert server.stdout
        greeting = json.loads(server.stdout.readline())
        home = f"{folder}/{name}"
        yield {**os.environ, **greeting["variables"], "SANDFORK_HOME": home}, greeting["url"]


def measure_calls(name: str, folder: str) -> None:
    with mock_service(name, folder) as (env, url):
        speed = SANDFORK.with_name("sandfork-call-speed")
        added = subprocess.check_output([speed, name, url], env=env, text=True)
    print(f"{name}: adds {added.strip()} ms to a command", flush=True)


def measure_transfers(name: str, folder: str) -> None:
    with mock_service(name, folder) as (env, _):
        mebibytes_for(env, "create", "--provider", name, "--name", "large")
        up = mebibytes_for(env, "cp", f"{folder}/file", "large:file")
        print(f"{name}: uploads 1 GiB in {up:.0f} MiB", flush=True)
        down = mebibytes_for(env, "cp", "large:file", "-")
        print(f"{name}: downloads it in {down:.0f} MiB", flush=True)
        mebibytes_for(env, "rm", "large")


providers = sys.argv[2:] or ["e2b", "daytona", "vercel", "upstash", "box", "railway"]
with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
    for provider in providers:
        measure_calls(provider, scratch)
    with open(f"{scratch}/file", "wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(1024))
    # The transfers take minutes each, and only their memory counts.
    with ThreadPoolExecutor(len(providers)) as pool:
        list(pool.map(measure_transfers, providers, [scratch] * len(providers)))
