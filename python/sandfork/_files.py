"""A sandbox's files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self

from . import _native
from ._errors import ConflictError
from ._handles import SandboxBase, alone
from ._records import (
    AnyPath,
    Duration,
    FileEvent,
    FileInfo,
)


class Watch:
    """The changes in a directory, as an iterator. Until it is closed, the sandbox is not idle."""

    _handle: _native.Handle | None
    _sandbox: SandboxBase
    _put_back: list[FileEvent] | None = None

    def read(self, *, timeout: Duration | None = None) -> list[FileEvent]:
        """Waits for at least one change, or raises `TimedOutError`."""
        if self._handle is None:
            raise ConflictError("this Watch is closed")
        with alone(self):
            events, self._put_back = self._put_back, None
            return events or _native.Watch_read(self, {"timeout": timeout})

    def _unread(self, events: list[FileEvent]) -> None:
        self._put_back = events

    def close(self) -> None:
        """Ends the watch. A `read` that another thread has begun carries on."""
        self._handle = None

    def __iter__(self) -> Iterator[FileEvent]:
        while self._handle is not None:
            yield from self.read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Files:
    """The files that a sandbox's commands see.

    A relative path starts at the sandbox's `cwd`, and symlinks resolve inside the sandbox. Calls
    have the rights of its root. What they create belongs to its user, missing parents included.
    """

    def __init__(self, sandbox: SandboxBase) -> None:
        self._sandbox = sandbox

    def read_text(self, path: AnyPath, encoding: str = "utf-8", errors: str = "strict") -> str:
        """Returns a file's content as text, with its line ends unchanged."""
        return self.read_bytes(path).decode(encoding, errors)

    def watch(self, path: AnyPath = ".", *, recursive: bool = False) -> Watch:
        """Reports the changes in a directory from now on."""
        watch = _native.Files_watch(self._sandbox, path, locals())
        watch._sandbox = self._sandbox
        return watch

    # Generated: methods Files
    def read_bytes(self, path: AnyPath) -> bytes:
        """Returns a file's content. For a file over 1 GiB, use `download`."""
        return _native.Files_read_bytes(self._sandbox, path)

    def write(self, path: AnyPath, content: str | bytes, *, mode: int | None = None) -> None:
        """Replaces a file in one step.

        Text is written as UTF-8.

        Args:
            mode: The permission bits. Default: those of the file that is replaced, or 0644.
        """
        _native.Files_write(self._sandbox, path, content, locals())

    def list(self, path: AnyPath = ".") -> list[FileInfo]:
        """Lists a directory, sorted by name."""
        return _native.Files_list(self._sandbox, path)

    def stat(self, path: AnyPath) -> FileInfo:
        """Describes a path. A symlink is not followed, unless the path ends with `/`."""
        return _native.Files_stat(self._sandbox, path)

    def exists(self, path: AnyPath) -> bool:
        """Returns whether a path exists. A symlink that leads nowhere does."""
        return _native.Files_exists(self._sandbox, path)

    def mkdir(self, path: AnyPath) -> None:
        """Creates a directory. It succeeds if the directory is already there."""
        _native.Files_mkdir(self._sandbox, path)

    def move(self, source: AnyPath, target: AnyPath) -> None:
        """Renames a path, and replaces a file or an empty directory at `target`."""
        _native.Files_move(self._sandbox, source, target)

    def remove(self, path: AnyPath, *, recursive: bool = False) -> None:
        """Removes a path.

        It succeeds if the path is already gone.

        Args:
            recursive: Removes a directory with all that is in it.
        """
        _native.Files_remove(self._sandbox, path, locals())

    def upload(self, source: AnyPath, target: AnyPath) -> None:
        """Makes `target` a copy of a file or tree of the host, merging directories."""
        _native.Files_upload(self._sandbox, source, target)

    def download(self, source: AnyPath, target: AnyPath) -> None:
        """Copies a file or tree to the host. It writes through no symlink at or below `target`."""
        _native.Files_download(self._sandbox, source, target)

    # End of generated code.
