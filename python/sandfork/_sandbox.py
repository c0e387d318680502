"""Sandboxes."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Self

from . import _native
from ._errors import CommandError
from ._files import Files
from ._network import Network, Ports
from ._processes import Processes
from ._provider import Provider, provider_of
from ._records import (
    DEFAULT_MAX_OUTPUT,
    AnyPath,
    Change,
    Command,
    Duration,
    NetworkMode,
    NetworkPolicy,
    OnBytes,
    OnProgress,
    PullPolicy,
    RunResult,
    SandboxInfo,
    Size,
    Snapshot,
    Usage,
)


class Sandbox:
    """From `create_sandbox`. Safe to use from several threads, and from a forked child.

    Unless it is detached, it is destroyed at the end of its `with` block, when nothing refers to
    it any more, or when the process that created it ends, however that happens.
    """

    def __init__(self) -> None:
        raise TypeError("call sandfork.create_sandbox() to get a Sandbox")

    @property
    def id(self) -> str:
        return _native.sandbox_id(self)

    @property
    def cwd(self) -> str:
        return _native.sandbox_cwd(self)

    @property
    def provider(self) -> Provider:
        return _native.sandbox_provider(self)

    @property
    def files(self) -> Files:
        return Files(self)

    @property
    def processes(self) -> Processes:
        return Processes(self)

    @property
    def network(self) -> Network:
        return Network(self)

    @property
    def ports(self) -> Ports:
        return Ports(self)

    def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        cwd: AnyPath | None = None,
        user: str | None = None,
        timeout: Duration | None = None,
        check: bool = False,
        on_stdout: OnBytes | None = None,
        on_stderr: OnBytes | None = None,
        max_output: int = DEFAULT_MAX_OUTPUT,
    ) -> RunResult:
        """Runs a text with `/bin/sh -c`, or a list with no shell, and waits for its exit.

        The timeout and Ctrl-C kill the command and all it started. After a timeout the result has
        `timed_out` and the output so far. With `check`, one that is not `ok` is a `CommandError`.
        `on_stdout` and `on_stderr` get every byte as it comes, whatever `max_output` says.
        """
        result = _native.sandbox_run(self, command, locals())
        if check and not result.ok:
            text = command if isinstance(command, str) else shlex.join(map(str, command))
            raise CommandError(text, result)
        return result

    def snapshot(self, name: str | None = None, *, sync: bool = False) -> Snapshot:
        """The files at one instant. With `sync`, waits until it would survive a power cut."""
        return _native.sandbox_snapshot(self, locals())

    def fork(self, *, detached: bool = False) -> Sandbox:
        """A new sandbox with this one's files and settings, but none of its processes."""
        return self.fork_many(1, detached=detached)[0]

    def fork_many(self, count: int, *, detached: bool = False) -> list[Sandbox]:
        """Forks of one instant: all of them, or none."""
        return _native.sandbox_fork(self, locals())

    def rollback(self, snapshot: Snapshot | str) -> None:
        """Kills the processes, and replaces the files with those of any snapshot."""
        _native.sandbox_rollback(self, snapshot)

    def diff(
        self,
        since: Snapshot | str | None = None,
        *,
        patch: bool = False,
        within: AnyPath = "/",
        paths: Sequence[str] = (),
        binary: bool = False,
    ) -> list[Change]:
        """What changed in that folder since a snapshot, or else since the sandbox was created."""
        return _native.sandbox_diff(self, locals())

    def info(self) -> SandboxInfo:
        """Its status, and what it was created with."""
        return _native.sandbox_info(self)

    def usage(self) -> Usage:
        """Of CPU, memory, processes and disk."""
        return _native.sandbox_usage(self)

    def pause(self) -> None:
        """Holds every process still. New commands and file calls are refused."""
        _native.sandbox_pause(self)

    def resume(self) -> None:
        """Undoes `pause`."""
        _native.sandbox_resume(self)

    def stop(self) -> None:
        """Ends the processes and keeps the files."""
        _native.sandbox_stop(self)

    def start(self) -> None:
        """Undoes `stop`."""
        _native.sandbox_start(self)

    def destroy(self) -> None:
        """Removes the processes and the files, also of a detached sandbox. It can be repeated."""
        _native.sandbox_destroy(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _native.sandbox_leave(self)

    def __repr__(self) -> str:
        return f"<sandfork.Sandbox {self.id}>"


def with_limits(keywords: Mapping[str, object]) -> dict[str, object]:
    """The library has the limits as one option, where Python has a keyword for each."""
    return {**keywords, "limits": dict(keywords)}


def create_sandbox(
    *,
    provider: Provider | str = "local",
    image: str | None = None,
    pull_policy: PullPolicy = "if-not-present",
    from_snapshot: Snapshot | str | None = None,
    name: str | None = None,
    cwd: AnyPath | None = None,
    env: Mapping[str, str] | None = None,
    host_env: Mapping[str, str] | None = None,
    user: str | None = None,
    network: NetworkMode | NetworkPolicy | None = None,
    host_ports: Sequence[int | str] | None = None,
    secrets: Sequence[str] | None = None,
    trust_host_ca: bool = False,
    cpus: float | None = None,
    memory: Size | None = None,
    pids: int | None = None,
    disk: Size | None = None,
    ttl: Duration | None = None,
    idle: Duration | None = None,
    labels: Mapping[str, str] | None = None,
    durable: bool = False,
    rename_assist: bool | None = None,
    detached: bool = False,
    timeout: Duration | None = None,
    on_progress: OnProgress | None = None,
) -> Sandbox:
    """Returns a sandbox that is ready for commands.

    One that is made `from_snapshot` inherits what is not given here.

    Args:
        image: Any OCI image. Default: `default`, which is built on first use.
        host_env: Variables whose values come from this process's, such as
            `{"AUTH": "Bearer ${TOKEN}"}`. A snapshot keeps that text and not the value, so a
            restore reads `TOKEN` again.
        network: Default: `allow-all`, which is the internet but not the host or its networks.
        host_ports: TCP ports of the host's loopback that appear on the sandbox's. Each is a
            number, or `"HOST:INSIDE"` to give the port another number inside.
        secrets: Each is `VAR@URL`. The key in the host's `VAR` stays outside, and is added to the
            requests that the sandbox makes to `$VAR_URL`.
        memory: Bytes, or a text such as `512M`. So is `disk`.
        ttl: It is destroyed this long after its creation.
        idle: It stops itself after this long with no command, process or file call.
        durable: Makes `fsync` in the sandbox reach the disk.
        detached: It outlives its `with` block and this process, until `destroy`.
        timeout: For the creation.
    """
    provider = provider_of(provider)
    return _native.create_sandbox(with_limits(locals()))
