"""What the classes that hold an object of the library have in common."""

import contextlib
import threading
from collections.abc import Iterator

from ._errors import ConflictError


class SandboxBase:
    """The base of `Sandbox`. Its parts, such as `Files`, name this to avoid an import cycle."""


@contextlib.contextmanager
def alone(owner: object) -> Iterator[None]:
    """Raises `ConflictError` if `owner` is in another call.

    It does not wait, because that call may last for ever, or may be the caller's own.
    """
    lock = vars(owner).setdefault("_in_use", threading.Lock())
    if not lock.acquire(blocking=False):
        raise ConflictError(f"this {type(owner).__name__} is busy with another call")
    try:
        yield
    finally:
        lock.release()
