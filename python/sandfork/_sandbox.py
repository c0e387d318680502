"""Sandboxes, and the providers on which they run. Each of the two classes returns the other."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Self

from . import _native
from ._errors import CommandError
from ._files import Files
from ._handles import SandboxBase
from ._network import Network, Ports
from ._processes import Processes
from ._records import (
    AnyPath,
    Change,
    Command,
    Diagnosis,
    DiskUsage,
    Duration,
    Finding,
    Image,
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


class Sandbox(SandboxBase):
    """A sandbox, from `create_sandbox`. It is safe to use from several threads and a forked child.

    Unless it is detached, it is destroyed at the end of its `with` block, when nothing refers to
    it any more, or when the process that created it ends, however that happens.
    """

    def __init__(self) -> None:
        raise TypeError("call sandfork.create_sandbox() to get a Sandbox")

    @property
    def files(self) -> Files:
        """The sandbox's files."""
        return Files(self)

    @property
    def processes(self) -> Processes:
        """The sandbox's background processes."""
        return Processes(self)

    @property
    def network(self) -> Network:
        """The sandbox's network policy and host ports."""
        return Network(self)

    @property
    def ports(self) -> Ports:
        """The sandbox's exposed ports."""
        return Ports(self)

    def run(
        self,
        command: Command,
        # Generated: keywords Sandbox.run
        *,
        input: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        cwd: AnyPath | None = None,
        user: str | None = None,
        timeout: Duration | None = None,
        on_stdout: OnBytes | None = None,
        on_stderr: OnBytes | None = None,
        max_output: int = 16777216,
        # End of generated code.
        check: bool = False,
    ) -> RunResult:
        """Runs a text with `/bin/sh -c`, or a list with no shell, and waits for its exit.

        The timeout and Ctrl-C kill the command and all it started. After a timeout the result has
        `timed_out` and the output so far. With `check`, one that is not `ok` is a `CommandError`.
        `on_stdout` and `on_stderr` get every byte as it comes, whatever `max_output` says.
        """
        result = _native.Sandbox_run(self, command, locals())
        if check and not result.ok:
            text = command if isinstance(command, str) else shlex.join(map(str, command))
            raise CommandError(text, result)
        return result

    def fork(self, *, detached: bool = False) -> Sandbox:
        """Returns a new sandbox with this one's files and settings, but none of its processes."""
        return self.fork_many(1, detached=detached)[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _native.Sandbox_leave(self)

    def __repr__(self) -> str:
        return f"<sandfork.Sandbox {self.id}>"

    # Generated: methods Sandbox
    @property
    def id(self) -> str:
        """The sandbox's id."""
        return _native.Sandbox_id(self)

    @property
    def cwd(self) -> str:
        """The folder in which its commands start."""
        return _native.Sandbox_cwd(self)

    @property
    def provider(self) -> Provider:
        """The provider on which it runs."""
        return _native.Sandbox_provider(self)

    def snapshot(
        self, name: str | None = None, *, sync: bool = False, on_progress: OnProgress | None = None
    ) -> Snapshot:
        """Saves the sandbox's files as they are at one instant.

        Args:
            name: A name for the snapshot.
            sync: Waits until the snapshot would survive a power cut.
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Sandbox_snapshot(self, locals())

    def fork_many(
        self, count: int, *, detached: bool = False, on_progress: OnProgress | None = None
    ) -> list[Sandbox]:
        """Makes several forks of one instant.

        Either all of them are made, or none.

        Args:
            count: How many forks to make.
            detached: Lets the forks outlive their handles and this process.
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Sandbox_fork_many(self, locals())

    def rollback(self, snapshot: Snapshot | str) -> None:
        """Kills the processes, and replaces the files with those of any snapshot."""
        _native.Sandbox_rollback(self, snapshot)

    def diff(
        self,
        since: Snapshot | str | None = None,
        *,
        patch: bool = False,
        within: AnyPath = "/",
        paths: Sequence[str] = (),
        binary: bool = False,
    ) -> list[Change]:
        """Returns what has changed in the sandbox's files.

        Args:
            since: The snapshot to compare with. Default: what the sandbox was created from.
            patch: Fills in the `patch` of each change.
            within: Only this folder counts, and the paths in patches are relative to it.
            paths: Only these paths count, and what is in them. Default: all.
            binary: Puts binary and large files in the patches too.
        """
        return _native.Sandbox_diff(self, locals())

    def info(self) -> SandboxInfo:
        """Returns the sandbox's status, and what it was created with."""
        return _native.Sandbox_info(self)

    def usage(self) -> Usage:
        """Returns its use of CPU, memory, processes and disk."""
        return _native.Sandbox_usage(self)

    def pause(self) -> None:
        """Freezes every process. New commands and file calls are refused until `resume`."""
        _native.Sandbox_pause(self)

    def resume(self) -> None:
        """Lets the processes of a paused sandbox carry on."""
        _native.Sandbox_resume(self)

    def stop(self) -> None:
        """Ends the processes and keeps the files."""
        _native.Sandbox_stop(self)

    def start(self) -> None:
        """Starts a stopped sandbox again."""
        _native.Sandbox_start(self)

    def destroy(self) -> None:
        """Removes the processes and the files, also of a detached sandbox. It can be repeated."""
        _native.Sandbox_destroy(self)

    # End of generated code.


class Provider:
    """A place where sandboxes run, with its snapshots and images.

    `name` is `local`, `docker`, `e2b`, `daytona`, `vercel`, `upstash`, `box` or `railway`. `home`
    is the store, by default `$SANDFORK_HOME`. `variables` are read in place of this process's, such
    as `E2B_API_KEY`.

    Wherever a call takes an id, a name works too. Listings are oldest first. A deletion returns
    whether there was anything to delete.
    """

    _handle: _native.Handle

    def __init__(
        self,
        name: str = "local",
        # Generated: keywords Provider.new
        *,
        home: AnyPath | None = None,
        variables: Mapping[str, str] | None = None,
        # End of generated code.
    ) -> None:
        self._handle = _native.Provider_new(name, locals())._handle

    def __repr__(self) -> str:
        return f"<sandfork.Provider {self.name}>"

    # Generated: methods Provider
    @property
    def name(self) -> str:
        """The provider's name, such as `local`."""
        return _native.Provider_name(self)

    def capabilities(self) -> dict[str, str]:
        """Returns what the provider can do, and in which mode. Anything else is unsupported."""
        return _native.Provider_capabilities(self)

    def diagnose(self) -> list[Diagnosis]:
        """Checks what the provider needs from this machine, as `sandfork doctor` does."""
        return _native.Provider_diagnose(self)

    def connect(self, sandbox: str) -> Sandbox:
        """Returns a sandbox that exists. It is detached, so it stays when the result is dropped."""
        return _native.Provider_connect(self, sandbox)

    def list_sandboxes(self, labels: Mapping[str, str] | None = None) -> list[SandboxInfo]:
        """Lists the sandboxes that have all of these labels."""
        return _native.Provider_list_sandboxes(self, labels)

    def destroy(self, sandbox: str) -> bool:
        """Removes a sandbox's processes and files."""
        return _native.Provider_destroy(self, sandbox)

    def list_snapshots(self) -> list[Snapshot]:
        """Lists the snapshots of all sandboxes, past and present."""
        return _native.Provider_list_snapshots(self)

    def find_snapshot(self, snapshot: Snapshot | str) -> Snapshot | None:
        """Looks up a snapshot by its id or name."""
        return _native.Provider_find_snapshot(self, snapshot)

    def delete_snapshot(self, snapshot: Snapshot | str) -> bool:
        """Deletes a snapshot. Sandboxes that were created from it keep their files."""
        return _native.Provider_delete_snapshot(self, snapshot)

    def diff(
        self,
        snapshot: Snapshot | str,
        since: Snapshot | str | None = None,
        *,
        patch: bool = False,
        within: AnyPath = "/",
        paths: Sequence[str] = (),
        binary: bool = False,
    ) -> list[Change]:
        """Returns what changed up to a snapshot.

        Args:
            since: The snapshot to compare with. Default: what the sandbox was created from.
            patch: Fills in the `patch` of each change.
            within: Only this folder counts, and the paths in patches are relative to it.
            paths: Only these paths count, and what is in them. Default: all.
            binary: Puts binary and large files in the patches too.
        """
        return _native.Provider_diff(self, snapshot, locals())

    def export_snapshot(
        self,
        snapshot: Snapshot | str,
        file: AnyPath,
        *,
        since: Snapshot | str | None = None,
        with_env: bool = False,
        on_progress: OnProgress | None = None,
    ) -> None:
        """Writes a snapshot's files and settings to one file.

        Args:
            since: Writes only what differs from this snapshot.
            with_env: Includes the values that were given as `env`, which are otherwise left out.
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        _native.Provider_export_snapshot(self, snapshot, file, locals())

    def import_snapshot(
        self,
        file: AnyPath,
        name: str | None = None,
        *,
        onto: Snapshot | str | None = None,
        on_progress: OnProgress | None = None,
    ) -> Snapshot:
        """Reads an exported snapshot.

        Its secrets, host ports and `allow` entries are left out.

        Args:
            name: Default: the name that it was exported with, if that is free.
            onto: For a file that was exported `since` a snapshot: this store's copy of that
                snapshot.
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_import_snapshot(self, file, locals())

    def pull_image(self, reference: str, *, on_progress: OnProgress | None = None) -> Image:
        """Pulls an image from its registry, with the user's logins.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_pull_image(self, reference, locals())

    def push_image(
        self,
        image: str,
        reference: str,
        *,
        with_env: bool = False,
        on_progress: OnProgress | None = None,
    ) -> str:
        """Pushes an image, or a snapshot by its id, and returns the reference with its digest.

        The values that were given as `env` are left out, unless `with_env` is set.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_push_image(self, image, reference, locals(), with_env)

    def build_image(
        self,
        context: AnyPath,
        name: str,
        *,
        trust_host_ca: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Image:
        """Builds an image from the `Dockerfile` in the folder `context`.

        Args:
            trust_host_ca: Lets `RUN` steps trust the certificates that this machine trusts.
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_build_image(self, context, name, locals())

    def tag_image(self, image: str, name: str) -> Image:
        """Gives an image one more name."""
        return _native.Provider_tag_image(self, image, name)

    def import_image(
        self, archive: AnyPath, name: str, *, on_progress: OnProgress | None = None
    ) -> Image:
        """Imports an OCI archive, a `docker save` file or a root filesystem tar.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_import_image(self, archive, name, locals())

    def list_images(self) -> list[Image]:
        """Lists the images, with one entry for each name."""
        return _native.Provider_list_images(self)

    def delete_image(self, image: str) -> bool:
        """Deletes an image. Sandboxes and snapshots keep their files."""
        return _native.Provider_delete_image(self, image)

    def disk_usage(self, *, on_progress: OnProgress | None = None) -> list[DiskUsage]:
        """Returns the space that the store takes, as `sandfork df` does.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_disk_usage(self, locals())

    def check(self, *, on_progress: OnProgress | None = None) -> list[Finding]:
        """Returns what in the store is damaged, or may be.

        It changes nothing.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_check(self, locals())

    def collect_garbage(self, *, on_progress: OnProgress | None = None) -> list[Finding]:
        """Removes what crashes left behind, and returns what that was.

        It is safe at any time.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Provider_collect_garbage(self, locals())

    def start_ahead(self, count: int) -> None:
        """From the next creation on, keeps up to 64 local sandboxes started ahead, so that later
        ones with the same limits are created sooner.

        0 ends them.
        """
        _native.Provider_start_ahead(self, count)

    # End of generated code.


def provider_of(provider: Provider | str) -> Provider:
    return Provider(provider) if isinstance(provider, str) else provider


# Generated: function create_sandbox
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

    One that is made `from_snapshot` inherits the settings that are not given here. A size is in
    bytes, or a text such as `512M`.

    Args:
        provider: The provider on which the sandbox runs, or its name.
        image: Any OCI image. Default: `default`, which is built on first use.
        pull_policy: When the image is fetched from its registry.
        from_snapshot: The snapshot to start from, in place of an image.
        name: Up to 64 letters, digits, `_`, `.` and `-`.
        cwd: The folder in which commands start. Default: `/workspace`.
        env: The variables that commands get.
        host_env: Variables whose values come from this process's, such as `Bearer ${TOKEN}`. A
            snapshot keeps that text and not the value, so a restore reads `TOKEN` again.
        user: `NAME`, `UID`, or either with `:GROUP`.
        network: Default: `allow-all`, which is the internet but not the host or its networks.
        host_ports: The TCP ports of the host's loopback that appear on the sandbox's. Each is a
            number, or `HOST:INSIDE`.
        secrets: Each is `VAR@URL`. The key in the host's `VAR` stays outside, and is added to the
            requests that the sandbox makes to `$VAR_URL`.
        trust_host_ca: Adds the certificates that this machine trusts.
        cpus: CPU time as a number of CPUs, so 0.5 is half of one.
        memory: The memory, in bytes. Past it, the largest process is killed.
        pids: The number of processes and threads.
        disk: The bytes in files that are added or changed.
        ttl: The sandbox is destroyed this long after its creation.
        idle: The sandbox stops itself after this long with no command, process or file call.
        labels: Up to 32 labels, by which sandboxes can be listed.
        durable: Makes `fsync` in the sandbox reach the disk.
        rename_assist: Lets programs rename directories of the image or snapshot. Default: on.
        detached: Lets the sandbox outlive its handle and this process, until it is destroyed.
        timeout: The time limit for the creation.
        on_progress: Receives steps and notices. Default: they go to the log of the client.
    """
    return _native.create_sandbox(locals())


# End of generated code.
