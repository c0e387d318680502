"""The Ray task of `sandfork eval --ray`: it runs sandfork's node program on one job."""

import select
import socket
import struct
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sandfork import _native


class KilledError(Exception):
    """The node program died without a reply, as it does when its machine is going down."""


class Status(IntEnum):
    """`NodeStatus` of src/evals/ray/protocol.hpp, which says what each means."""

    MADE = 0
    UNFIT = 1
    UNREADABLE = 3
    BROKEN = 4


@dataclass(frozen=True)
class Reply:
    node: str
    host: str
    status: Status
    # The outcome, or else the reason why there is none.
    output: bytes

    @property
    def reason(self) -> str:
        return f"{self.host} ({self.node[:8]}): {self.output.decode(errors='replace')}"


def _run(job: bytes, files: bytes) -> tuple[int, bytes]:
    program = Path(_native.helper_folder(), "sandfork-heavy")
    pipe = subprocess.PIPE
    node = subprocess.Popen([program, "--node"], stdin=pipe, stdout=pipe)
    assert node.stdin and node.stdout
    try:
        with suppress(BrokenPipeError):
            for piece in job, files:
                node.stdin.writelines([struct.pack("=Q", len(piece)), piece])
            node.stdin.flush()
        # Ray cancels a task with an exception, which cannot reach into a system call.
        while not select.select([node.stdout], [], [], 0.2)[0]:
            pass
        output = node.stdout.read()
    finally:
        # The end of its stdin tells it to clean up. Ray would kill it if the task ended first.
        with suppress(BrokenPipeError):
            node.stdin.close()
        node.stdout.close()
        node.wait()
    return node.returncode, output


def make_attempt(job: bytes, files: bytes) -> Reply:
    node = ray.get_runtime_context().get_node_id()
    host = socket.gethostname()
    try:
        status, output = _run(job, files)
    except OSError as error:
        status, output = Status.UNFIT, str(error).encode()
    if status not in list(Status):
        raise KilledError(f"the node program on {host} ended with the status {status}")
    return Reply(node, host, Status(status), output)


def near(node: str | None) -> object:
    """Returns a scheduling strategy that prefers that node while it has room."""
    if node is None:
        return "DEFAULT"
    return NodeAffinitySchedulingStrategy(node, soft=True, _spill_on_unavailable=True)
