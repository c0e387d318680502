"""What sandboxes and providers report. Durations are in seconds, and sizes in bytes."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, TypeAlias

Duration: TypeAlias = float | timedelta
Size: TypeAlias = int | str
AnyPath: TypeAlias = str | os.PathLike[str]
Command: TypeAlias = str | Sequence[AnyPath]
NetworkMode: TypeAlias = Literal["allow-all", "deny-all"]
PullPolicy: TypeAlias = Literal["if-not-present", "always", "never"]
FileType: TypeAlias = Literal["file", "directory", "symlink", "other"]

DEFAULT_MAX_OUTPUT = 16 << 20


@dataclass(frozen=True, kw_only=True)
class Progress:
    """A `step` is what long work is doing now, and a `notice` something the user should read."""

    kind: Literal["step", "notice"]
    text: str


def log_progress(progress: Progress) -> None:
    """The native module puts this in place of a missing `on_progress`."""
    level = logging.WARNING if progress.kind == "notice" else logging.INFO
    logging.getLogger("sandfork").log(level, "%s", progress.text)


OnProgress: TypeAlias = Callable[[Progress], object]
OnBytes: TypeAlias = Callable[[bytes], object]


@dataclass(frozen=True, kw_only=True)
class Exit:
    """How a command ended."""

    exit_code: int
    """As a shell reports it: 128 + N after signal N, and 127 for a missing program."""
    signal: int
    timed_out: bool
    out_of_memory: bool
    out_of_disk: bool
    duration: float

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


@dataclass(frozen=True, kw_only=True)
class RunResult(Exit):
    """How a command ended, and what it wrote, up to `max_output` of each stream."""

    stdout_bytes: bytes
    stderr_bytes: bytes
    stdout_truncated: bool
    stderr_truncated: bool

    @property
    def stdout(self) -> str:
        """Read as UTF-8, with U+FFFD for what is not."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True, kw_only=True)
class Output:
    """A piece of a process's output. It may end in the middle of a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    dropped: int
    """How many bytes just before these were dropped because nobody read them."""


@dataclass(frozen=True, kw_only=True)
class ProcessInfo:
    """A background process. It has no `exit` while it runs."""

    id: str
    argv: list[str]
    pid: int
    started: datetime
    exit: Exit | None
    left_children: bool
    on_terminal: bool


@dataclass(frozen=True)
class TerminalSize:
    """Of the terminal that a process runs on."""

    rows: int = 24
    columns: int = 80


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """A file, a directory, or a symlink itself."""

    name: str
    type: FileType
    size: int
    mode: int
    uid: int
    gid: int
    modified: datetime
    link_target: str


@dataclass(frozen=True, kw_only=True)
class FileEvent:
    """A change in a watched directory, with its path from there."""

    kind: Literal["created", "written", "removed", "moved_away", "attributes"]
    path: str


@dataclass(frozen=True, kw_only=True)
class Change:
    """A path whose content, type, mode or owner differs."""

    kind: Literal["added", "modified", "deleted"]
    path: str
    type: FileType
    patch: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """The saved files of a sandbox. It stays until it is deleted."""

    id: str
    name: str
    source: str
    """The id of the sandbox that it was taken of."""
    image: str
    created: datetime
    damage: str
    """Why it cannot be restored. Empty if nothing is known to be wrong."""


class _NotGiven(tuple[str, ...]):
    """An empty list that the caller did not write. `allow=[]` is an allow list, and this is not."""


@dataclass(frozen=True)
class NetworkPolicy:
    """`mode` decides for what no entry names, and `deny` wins over `allow`.

    An entry is a name, `*.NAME`, an address or a CIDR, each with `:PORT` if you like.

    A policy with only `deny` has no mode. It adds its entries to the policy in force, so it never
    opens anything. Any other policy replaces the one in force, and `mode` defaults to `"deny-all"`.
    """

    mode: NetworkMode | None = None
    allow: Sequence[str] = _NotGiven()
    deny: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.mode is None and not (self.deny and isinstance(self.allow, _NotGiven)):
            object.__setattr__(self, "mode", "deny-all")


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """The attempts to reach one destination that were refused for one reason."""

    protocol: Literal["tcp", "udp", "dns"]
    host: str
    port: int
    reason: str
    count: int
    last: datetime


@dataclass(frozen=True, kw_only=True)
class ExposedPort:
    """Where a port of the sandbox is reached, and the headers that a request there needs."""

    port: int
    url: str
    headers: dict[str, str] = field(repr=False)
    any_user: bool = False
    fault: str = ""
    """Why the URL does not lead to the sandbox at present. Empty if it does."""


@dataclass(frozen=True, kw_only=True)
class NetworkStatus:
    """`refused` is since the last start. `fault` says why the network is closed regardless."""

    refused: list[Refusal]
    exposed: list[ExposedPort]
    fault: str


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A sandbox's limits. `None` is no limit."""

    cpus: float | None
    memory: int | None
    pids: int | None
    disk: int | None
    ttl: float | None


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a sandbox uses, counted as its limits count."""

    cpu_time: float
    memory: int
    pids: int
    disk: int
    memory_kills: int
    enforcement: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    """A sandbox's status, and what it was created with."""

    id: str
    name: str
    status: Literal["running", "paused", "stopped"]
    image: str
    from_snapshot: str
    cwd: str
    user: str
    env: dict[str, str]
    labels: dict[str, str]
    network: NetworkPolicy
    host_ports: list[int | str]
    secrets: list[str]
    limits: Limits
    durable: bool
    rename_assist: bool
    detached: bool
    idle: float | None
    created: datetime
    damage: str


@dataclass(frozen=True, kw_only=True)
class Image:
    """A root filesystem that sandboxes start from."""

    id: str
    name: str
    digest: str
    origin: Literal["imported", "pulled", "built", "recipe"]
    user: str
    env: dict[str, str]
    working_dir: str
    size: int
    created: datetime


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """One thing that a provider needs from this machine."""

    id: str
    verdict: Literal["ok", "warning", "failed"]
    found: str
    fix: str


@dataclass(frozen=True, kw_only=True)
class DiskUsage:
    """Of `images`, `snapshots`, `sandboxes` or `trash`."""

    kind: str
    count: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What was found about one thing in the store."""

    id: str
    message: str
