"""Ray's driver for `sandfork eval --ray`. It carries jobs to nodes, and reads none of them.

Its connection to the command (src/evals/ray/) is descriptor 3. A message is one line of JSON,
and then as many bytes as its `size` says:

    out  {"nodes", "cpus"}               once it is connected
    in   {"files": N}                    files that several jobs need
    in   {"order": N, "files", "start"}  an attempt to make
    out  {"order": N}                    its outcome; or none, and the reason as "lost"
    out  {"order": N, "notice"}          something that the user should know meanwhile
    out  {"failure"}                     no more jobs can be carried out

When the connection closes, it cancels what is under way.
"""

import asyncio
import json
import logging
import socket
import sys
import time
from collections import Counter
from typing import Any

import ray

from sandfork._ray_node import KilledError, Reply, Status, make_attempt, near
from sandfork._ray_refusals import TRIES, Refusals

_RETRIES = 3
_SECONDS_TO_CANCEL = 20
_SECONDS_BETWEEN_LOOKS = 1
# This wait is long, since an autoscaler adds nodes only for tasks that are waiting.
_SECONDS_WITHOUT_NODES = 600
# What Ray raises when it has used up its retries.
_LOSSES = (
    KilledError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.WorkerCrashedError,
)


class _NotMadeError(Exception):
    """Makes one attempt `errored`, and lets the others go on."""


def _connect(address: str) -> None:
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if host and port.isdigit():
        # Ray itself would keep trying for minutes.
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    elif address != "auto":
        raise ValueError("give HOST:PORT, or auto")
    ray.init(address, logging_level=logging.ERROR, log_to_driver=False)


def _nodes_with_cpus() -> dict[str, float]:
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    cpus = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in nodes if node["Alive"]}
    return {node: count for node, count in cpus.items() if count >= 1}


def _last_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]


class _Driver:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._task: Any = ray.remote(make_attempt)
        self._files: dict[int, object] = {}
        # For each snapshot that attempts start from, a node that has its layers.
        self._holders: dict[str, str] = {}
        self._nodes: set[str] = set()
        self._refusals = Refusals()
        # The latest reason for which a node has refused a job with these files.
        self._reasons: dict[int, str] = {}
        self._reported: set[str] = set()
        # Each task that Ray has, with the nodes that it avoids and what waits for it.
        self._running: dict[Any, tuple[set[str], asyncio.Future[Reply]]] = {}

    async def send(self, body: bytes = b"", **head: object) -> None:
        self._writer.write(json.dumps({**head, "size": len(body)}).encode() + b"\n" + body)
        await self._writer.drain()

    async def serve(self) -> None:
        self._nodes = set(_nodes_with_cpus())
        watcher = asyncio.create_task(self._watch_nodes())
        jobs: set[asyncio.Task[None]] = set()
        try:
            while line := await self._reader.readline():
                head = json.loads(line)
                body = await self._reader.readexactly(head["size"])
                if "order" not in head:
                    self._files[head["files"]] = ray.put(body)
                    continue
                jobs.add(job := asyncio.create_task(self._answer(head, body)))
                job.add_done_callback(jobs.discard)
        except (ConnectionError, asyncio.IncompleteReadError):
            pass  # The command was killed.
        watcher.cancel()
        running = list(self._running)
        for job in jobs:
            job.cancel()
        for task in running:
            ray.cancel(task)
        if running:
            ray.wait(running, num_returns=len(running), timeout=_SECONDS_TO_CANCEL)

    async def _watch_nodes(self) -> None:
        """Tracks the live nodes, since Ray would let a task wait for ever for one that is gone."""
        last_had_nodes = time.monotonic()
        try:
            while time.monotonic() - last_had_nodes < _SECONDS_WITHOUT_NODES:
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                self._nodes = set(await asyncio.to_thread(_nodes_with_cpus))
                if self._nodes or not self._running:
                    last_had_nodes = time.monotonic()
                for avoided, reply in self._running.values():
                    if self._nodes and self._nodes <= avoided:
                        reply.cancel()
            failure = f"the cluster has had no node with a CPU for {_SECONDS_WITHOUT_NODES} seconds"
        except Exception as error:  # noqa: BLE001
            failure = f"cannot list the nodes of the cluster: {_last_line(error)}"
        await self.send(failure=failure)

    async def _answer(self, head: dict[str, Any], job: bytes) -> None:
        try:
            outcome = await self._run_job(head, job)
        except _LOSSES as error:
            cause = type(getattr(error, "cause", error)).__name__
            lost = f"it was lost {1 + _RETRIES} times, the last with Ray's {cause}"
            await self.send(order=head["order"], lost=lost)
        except _NotMadeError as error:
            await self.send(order=head["order"], lost=str(error))
        except Exception as error:  # noqa: BLE001
            await self.send(failure=f"Ray cannot run sandfork on a node: {_last_line(error)}")
        else:
            await self.send(outcome, order=head["order"])

    async def _run_job(self, head: dict[str, Any], job: bytes) -> bytes:
        batch = head["files"]
        # Refusals can take longer than their pauses, so each job has a limit of its own too.
        tries: Counter[str] = Counter()
        while True:
            spent = {node for node, count in tries.items() if count >= TRIES}
            reply = await self._submit(head, job, await self._await_node(batch, spent))
            if reply is None:
                tries.clear()  # The nodes that refused it earlier are all that is left.
                continue
            if reply.status == Status.MADE:
                self._refusals.note_made(batch, reply.node)
                self._holders[head["start"]] = reply.node
                return reply.output
            if reply.status == Status.BROKEN:
                raise _NotMadeError(f"it failed on the node {reply.reason}")
            self._reasons[batch] = reply.reason
            tries[reply.node] += 1
            if reply.status == Status.UNREADABLE:
                tries[reply.node] = TRIES
                self._refusals.note_unreadable(batch, reply.node, time.monotonic())
                continue
            self._refusals.note_unfit(batch, reply.node, time.monotonic())
            if reply.node not in self._reported:
                self._reported.add(reply.node)
                await self.send(
                    order=head["order"], notice=f"for now, left out the node {reply.reason}"
                )

    async def _await_node(self, batch: int, spent: set[str]) -> set[str]:
        """Waits until some node may be asked, and returns those that may not."""
        while True:
            left = self._nodes - spent
            avoided = spent | self._refusals.to_avoid(batch, left, time.monotonic())
            if not self._nodes or not self._nodes <= avoided:
                return avoided
            if self._refusals.is_hopeless(batch, left):
                raise _NotMadeError(f"no node can make it; the last was {self._reasons[batch]}")
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async def _submit(self, head: dict[str, Any], job: bytes, avoided: set[str]) -> Reply | None:
        """Runs a job on Ray. Returns nothing if every node that could have taken it is gone."""
        holder = self._holders.get(head["start"])
        task = self._task.options(
            scheduling_strategy=near(None if holder in avoided else holder),
            label_selector={"ray.io/node-id": f"!in({','.join(avoided)})"} if avoided else None,
            max_retries=_RETRIES,
            retry_exceptions=[KilledError],
        ).remote(job, self._files[head["files"]])
        reply: asyncio.Future[Reply] = asyncio.ensure_future(_result_of(task))
        self._running[task] = avoided, reply
        try:
            await asyncio.wait([reply])
        finally:
            del self._running[task]
            reply.cancel()
        if not reply.cancelled():
            return reply.result()
        ray.cancel(task)
        return None


async def _result_of(task: Any) -> Reply:
    reply: Reply = await task
    return reply


async def _main(address: str) -> None:
    line = socket.socket(fileno=3)
    line.set_inheritable(False)
    driver = _Driver(*await asyncio.open_unix_connection(sock=line))
    try:
        _connect(address)
    except Exception as error:  # noqa: BLE001
        await driver.send(failure=f"cannot connect to Ray at '{address}': {_last_line(error)}")
        return
    cpus = _nodes_with_cpus()
    await driver.send(nodes=len(cpus), cpus=sum(map(int, cpus.values())))
    await driver.serve()
    ray.shutdown()


if __name__ == "__main__":
    asyncio.run(_main(sys.argv[1]))
