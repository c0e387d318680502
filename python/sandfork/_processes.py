"""Commands that run while the caller does something else."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from . import _native
from ._handles import SandboxBase, alone
from ._records import (
    AnyPath,
    Command,
    Duration,
    OnBytes,
    Output,
    ProcessInfo,
    RunResult,
    TerminalSize,
)


class Process:
    """A background process. Iterating over it reads its output, once, until it exits."""

    _sandbox: SandboxBase

    def _unread(self, output: Output | None) -> None:
        if output is not None:
            with alone(self):
                _native.Process_unread(self, output)

    def __iter__(self) -> Iterator[Output]:
        return iter(self.read, None)

    def __repr__(self) -> str:
        return f"<sandfork.Process {self.id}>"

    # Generated: methods Process
    @property
    def id(self) -> str:
        """The id by which any client can attach to the process."""
        return _native.Process_id(self)

    @property
    def failed_to_start(self) -> bool:
        """Whether `start` found that the program is missing or cannot be run.

        `wait` then returns at once, with 127 or 126 and the reason on stderr.
        """
        return _native.Process_failed_to_start(self)

    def write(self, data: str | bytes) -> None:
        """Writes to the process's stdin, which needs `open_stdin` or a terminal."""
        _native.Process_write(self, data)

    def close_stdin(self) -> None:
        """Closes stdin, so that the process reads the end of its input."""
        _native.Process_close_stdin(self)

    def resize(self, size: TerminalSize) -> None:
        """Changes the size of the process's terminal."""
        _native.Process_resize(self, size)

    def signal(self, number: int) -> None:
        """Signals the process group, as a terminal does."""
        _native.Process_signal(self, number)

    def kill(self) -> None:
        """Kills the process and all that it started, and returns when they are gone."""
        _native.Process_kill(self)

    def logs(self) -> list[Output]:
        """Returns the output that is kept so far. It does not wait, and does not affect `read`."""
        return _native.Process_logs(self)

    def read(self, *, timeout: Duration | None = None) -> Output | None:
        """Waits for the next piece of output.

        It returns nothing after the exit.

        Args:
            timeout: Ends the wait with a timeout error after this long.
        """
        with alone(self):
            return _native.Process_read(self, locals())

    def wait(
        self,
        *,
        timeout: Duration | None = None,
        on_stdout: OnBytes | None = None,
        on_stderr: OnBytes | None = None,
        max_output: int = 16777216,
    ) -> RunResult:
        """Waits for the exit.

        The result has the output that `read` did not take. After a timeout, a later `wait` loses
        nothing.

        Args:
            timeout: Ends the wait with a timeout error after this long. The process runs on.
            on_stdout: Receives every byte of stdout as it comes, whatever `max_output` says.
            on_stderr: Receives every byte of stderr as it comes, whatever `max_output` says.
            max_output: How many bytes from the start of each stream the result keeps.
        """
        with alone(self):
            return _native.Process_wait(self, locals())

    # End of generated code.


class Processes:
    """A sandbox's background processes."""

    def __init__(self, sandbox: SandboxBase) -> None:
        self._sandbox = sandbox

    def start(
        self,
        command: Command,
        # Generated: keywords Processes.start
        *,
        env: Mapping[str, str] | None = None,
        cwd: AnyPath | None = None,
        user: str | None = None,
        timeout: Duration | None = None,
        open_stdin: bool = False,
        terminal: TerminalSize | None = None,
        follow: bool = False,
        # End of generated code.
    ) -> Process:
        """Starts a command in the background. It runs on when the `Process` is dropped.

        Only the last 2 MiB of each stream are kept for a `Process` that is not being read yet. With
        `follow`, it counts as being read from the start.
        """
        return self._own(_native.Processes_start(self._sandbox, command, locals()))

    def attach(self, process: str) -> Process:
        """Attaches to a process that any client started, by its id."""
        return self._own(_native.Processes_attach(self._sandbox, process))

    def _own(self, process: Process) -> Process:
        process._sandbox = self._sandbox
        return process

    # Generated: methods Processes
    def list(self) -> list[ProcessInfo]:
        """Lists the running processes and the latest that have exited, oldest first."""
        return _native.Processes_list(self._sandbox)

    # End of generated code.
