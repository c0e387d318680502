"""Compares the relay with slirp4netns, and the broker with a direct request.

Each round measures all of them in turn, with curl, on the servers of the tests' world.

usage, as root: tests/world/enter python3 benchmarks/network.py SANDFORK
"""

import contextlib
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROUNDS = 15
MEBIBYTES = 1024
REQUESTS = 20
SERVER = "198.51.100.10"
SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
SANDFORK = sys.argv[1]

Prefix = list[str]


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextlib.contextmanager
def sandbox(*options: str) -> Iterator[Prefix]:
    name = output([SANDFORK, "create", *options])
    try:
        yield [SANDFORK, "exec", name, "--"]
    finally:
        output([SANDFORK, "rm", name])


@contextlib.contextmanager
def slirp() -> Iterator[Prefix]:
    """Runs slirp4netns with the MTU that its manual gives for the best speed."""
    with subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout
        holder.stdout.readline()
        ready, its_end = os.pipe()
        options = ["--configure", "--mtu=65520", f"--ready-fd={its_end}", str(holder.pid), "tap0"]
        with subprocess.Popen(
            ["slirp4netns", *options],
            pass_fds=[its_end],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as stack:
            os.close(its_end)
            os.read(ready, 1)
            try:
                yield ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
            finally:
                stack.terminate()


def curl(prefix: Prefix, figure: str, url: str, count: int = 1) -> list[float]:
    """Returns one figure for each of `count` requests on one connection."""
    command = f'curl -fsS -H "x-api-key: $KEY" -w "%{{{figure}}} "' + f" -o /dev/null {url}" * count
    return [float(word) for word in output([*prefix, "sh", "-c", command]).split()]


def download(prefix: Prefix, host: str) -> float:
    return curl(prefix, "speed_download", f"{host}/mebibytes?count={MEBIBYTES}")[0] / 2**20


def first_bytes(prefix: Prefix, url: str) -> tuple[float, float]:
    """Returns the milliseconds for a new connection, and the median of later requests on it."""
    first, *later = curl(prefix, "time_starttransfer", url, REQUESTS)
    return 1000 * first, 1000 * statistics.median(later)


def measure() -> dict[str, list[float]]:
    samples: dict[str, list[float]] = defaultdict(list)
    with (
        slirp() as peer,
        sandbox() as open_box,
        sandbox("--allow", "one.test") as listed,
        sandbox("--secret", "KEY@http://one.test") as plain,
        sandbox("--secret", "KEY@https://one.test") as secure,
    ):
        for number in range(1, ROUNDS + 1):
            print(f"\rRound {number} of {ROUNDS}", end="", file=sys.stderr)
            samples["download on the host, MiB/s"].append(download([], SERVER))
            samples["download through slirp4netns, MiB/s"].append(download(peer, SERVER))
            samples["download with allow-all, MiB/s"].append(download(open_box, SERVER))
            samples["download with an allow list, MiB/s"].append(download(listed, "one.test"))
            for name, prefix, url in [
                ("HTTP on the host", [], "http://one.test/guarded"),
                ("HTTP through the broker", plain, "$KEY_URL/guarded"),
                ("HTTPS on the host", [], "https://one.test/guarded"),
                ("HTTPS through the broker", secure, "$KEY_URL/guarded"),
            ]:
                first, later = first_bytes(prefix, url)
                samples[f"first byte, {name}, new connection, ms"].append(first)
                samples[f"first byte, {name}, kept connection, ms"].append(later)
            for name, options, url in [
                ("HTTP with allow-all", [], "http://one.test"),
                (
                    "HTTP through the broker",
                    ["--secret", "KEY@http://one.test"],
                    "$KEY_URL/guarded",
                ),
                (
                    "HTTPS through the broker",
                    ["--secret", "KEY@https://one.test"],
                    "$KEY_URL/guarded",
                ),
            ]:
                with sandbox(*options) as new:
                    first, _ = first_bytes(new, url)
                samples[f"first byte, {name}, new sandbox, ms"].append(first)
    print(file=sys.stderr)
    return samples


os.environ["KEY"] = "sk-world-0123456789abcdef"
# The host's curl gets the same certificates to read as the broker: the system's, and the world's.
bundle = Path(os.environ["WORLD"], "bundle.pem")
bundle.write_text(SYSTEM_BUNDLE.read_text() + bundle.with_name("ca.pem").read_text())
os.environ["CURL_CA_BUNDLE"] = str(bundle)
print("| | Median |\n|---|---|")
for name, values in measure().items():
    print(f"| {name} | {statistics.median(values):.2f} |")
