"""Commands that run while the caller does something else."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from . import _native
from ._records import (
    DEFAULT_MAX_OUTPUT,
    AnyPath,
    Command,
    Duration,
    OnBytes,
    Output,
    ProcessInfo,
    RunResult,
    TerminalSize,
)
from ._threads import alone

if TYPE_CHECKING:
    from ._sandbox import Sandbox


class Process:
    """A background process. Iterating over it reads its output, once, until it exits."""

    _sandbox: Sandbox

    @property
    def id(self) -> str:
        return _native.process_id(self)

    @property
    def failed_to_start(self) -> bool:
        """Whether `start` found that the program is missing or cannot be run.

        `wait` then returns at once, with 127 or 126 and the reason on stderr.
        """
        return _native.process_failed_to_start(self)

    def write(self, data: str | bytes) -> None:
        """To its stdin, which needs `open_stdin` or a terminal."""
        _native.process_write(self, data)

    def close_stdin(self) -> None:
        """The process then reads the end of its input."""
        _native.process_close_stdin(self)

    def resize(self, size: TerminalSize) -> None:
        """For one that is on a terminal."""
        _native.process_resize(self, size)

    def signal(self, number: int) -> None:
        """Signals its process group, as a terminal does."""
        _native.process_signal(self, number)

    def kill(self) -> None:
        """Kills it and all it started, and returns when they are gone."""
        _native.process_kill(self)

    def logs(self) -> list[Output]:
        """The output that is kept so far. Does not wait, and does not affect `read`."""
        return _native.process_logs(self)

    def read(self, *, timeout: Duration | None = None) -> Output | None:
        """The next piece of output, or `None` after the exit. Raises `TimedOutError`."""
        with alone(self):
            return _native.process_read(self, locals())

    def _unread(self, output: Output | None) -> None:
        if output is not None:
            with alone(self):
                _native.process_unread(self, output)

    def wait(
        self,
        *,
        timeout: Duration | None = None,
        on_stdout: OnBytes | None = None,
        on_stderr: OnBytes | None = None,
        max_output: int = DEFAULT_MAX_OUTPUT,
    ) -> RunResult:
        """The result has the output that `read` did not take.

        After a `TimedOutError` the process runs on, and a later `wait` loses nothing.
        """
        with alone(self):
            return _native.process_wait(self, locals())

    def __iter__(self) -> Iterator[Output]:
        return iter(self.read, None)

    def __repr__(self) -> str:
        return f"<sandfork.Process {self.id}>"


class Processes:
    """A sandbox's background processes."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def start(
        self,
        command: Command,
        *,
        env: Mapping[str, str] | None = None,
        cwd: AnyPath | None = None,
        user: str | None = None,
        timeout: Duration | None = None,
        open_stdin: bool = False,
        terminal: TerminalSize | None = None,
        follow: bool = False,
    ) -> Process:
        """Returns once it has started. It runs on when the `Process` is dropped.

        Only the last 2 MiB of each stream are kept for a `Process` that is not being read yet. With
        `follow`, it counts as being read from the start.
        """
        return self._own(_native.processes_start(self._sandbox, command, locals()))

    def attach(self, process: str) -> Process:
        """To the id of one that any client started."""
        return self._own(_native.processes_attach(self._sandbox, process))

    def list(self) -> list[ProcessInfo]:
        """Oldest first: those that are running, and the latest that have exited."""
        return _native.processes_list(self._sandbox)

    def _own(self, process: Process) -> Process:
        process._sandbox = self._sandbox
        return process
