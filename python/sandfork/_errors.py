"""The exceptions, one for each of the library's error codes."""

import inspect
import traceback
from typing import ClassVar

from ._records import RunResult


class SandforkError(Exception):
    """The base of every error of sandfork.

    A command's non-zero exit is a result and not an error, unless you pass `check=True`.
    """

    code: ClassVar[str] = "internal"
    retryable: ClassVar[bool] = False
    """Whether the same call may succeed if it is made again."""
    provider: str = ""
    """The provider on which the call was made, such as `local`."""
    operation: str = ""
    """The call that failed, such as `create` or `files.read`."""
    # The library's `ErrorDetail`, such as "missing_path".
    _detail: str = "none"


class InvalidInputError(SandforkError, ValueError):
    """A bad option, name, path or archive."""

    code = "invalid_input"


class NotFoundError(SandforkError, LookupError):
    """No such sandbox, snapshot, image, process, user or file."""

    code = "not_found"


class ConflictError(SandforkError):
    """The name is taken, or the thing is in the wrong state for this call."""

    code = "conflict"


class UnsupportedError(SandforkError):
    """This provider or machine does not support the call."""

    code = "unsupported"


class NotAllowedError(SandforkError, PermissionError):
    """The machine or the provider does not allow it."""

    code = "permission"


class AuthenticationError(SandforkError):
    """The provider refused the credentials."""

    code = "authentication"


class ExhaustedError(SandforkError):
    """Disk, memory or processes ran out, or a stated limit was passed."""

    code = "exhausted"


class DamagedError(SandforkError):
    """Stored data is incomplete or corrupt."""

    code = "damaged"


class CancelledError(SandforkError):
    """The run or the turn for which the call was made has been stopped."""

    code = "cancelled"


class TimedOutError(SandforkError, TimeoutError):
    """A wait ran out. A command that reaches its own timeout has a result instead."""

    code = "timeout"
    retryable = True


class UnavailableError(SandforkError):
    """The provider cannot be reached just now."""

    code = "unavailable"
    retryable = True


class RateLimitedError(SandforkError):
    """The provider wants fewer calls."""

    code = "rate_limited"
    retryable = True


class StepFailedError(SandforkError):
    """A hook failed, or a step of `prepare` or of a Dockerfile did.

    If the step is a function, what it raised is the `__cause__`.
    """

    code = "step_failed"


_BY_CODE = {kind.code: kind for kind in SandforkError.__subclasses__()}


class PathNotFoundError(NotFoundError, FileNotFoundError):
    """No such file or directory in the sandbox."""


class CommandError(SandforkError):
    """A command that was run with `check=True` did not succeed."""

    code = "command_failed"

    def __init__(self, command: str, result: RunResult) -> None:
        super().__init__(command, result)
        self.command = command
        self.result = result

    def __str__(self) -> str:
        ending = "timed out" if self.result.timed_out else f"exited with {self.result.exit_code}"
        tail = (self.result.stderr.strip() or self.result.stdout.strip())[-500:]
        return f"{self.command!r} {ending}" + (f": {tail!r}" if tail else "")


# The native module calls the three functions below.


def make(code: str, message: str, provider: str, operation: str, detail: str) -> SandforkError:
    """Returns the exception for an `Error` of the library."""
    is_path = detail == "missing_path" and operation.startswith("files.")
    error = (PathNotFoundError if is_path else _BY_CODE.get(code, SandforkError))(message)
    error.provider = provider
    error.operation = operation
    error._detail = detail
    return error


def describe(error: BaseException) -> bytes:
    """Returns one line for a record: the exception, and its last frame outside this package."""
    text = " ".join(line.strip() for line in traceback.format_exception_only(error))
    places = [
        f" ({frame.f_code.co_filename.rpartition('/')[2]}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__package__") != __package__
    ]
    return (text + "".join(places[-1:])).encode(errors="replace")


def require_sync(function: object, name: str) -> None:
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"`{name}`: expected a plain function; nothing would await an async one")
