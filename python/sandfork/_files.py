"""A sandbox's files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from . import _native
from ._errors import ConflictError
from ._records import AnyPath, Duration, FileEvent, FileInfo
from ._threads import alone

if TYPE_CHECKING:
    from ._sandbox import Sandbox


class Watch:
    """The changes in a directory, as an iterator. Until it is closed, the sandbox is not idle."""

    _handle: _native.Handle | None
    _sandbox: Sandbox
    _put_back: list[FileEvent] | None = None

    def read(self, *, timeout: Duration | None = None) -> list[FileEvent]:
        """Waits for at least one change, or raises `TimedOutError`."""
        if self._handle is None:
            raise ConflictError("this Watch is closed")
        with alone(self):
            events, self._put_back = self._put_back, None
            return events or _native.watch_read(self, {"timeout": timeout})

    def _unread(self, events: list[FileEvent]) -> None:
        self._put_back = events

    def close(self) -> None:
        """A `read` that another thread is in carries on."""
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

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def read_bytes(self, path: AnyPath) -> bytes:
        """Refuses a file over 1 GiB, which `download` takes."""
        return _native.files_read(self._sandbox, path)

    def read_text(self, path: AnyPath, encoding: str = "utf-8", errors: str = "strict") -> str:
        """Leaves line ends as they are."""
        return self.read_bytes(path).decode(encoding, errors)

    def write(self, path: AnyPath, content: str | bytes, *, mode: int | None = None) -> None:
        """Replaces the file in one step. Text is written as UTF-8."""
        _native.files_write(self._sandbox, path, content, locals())

    def list(self, path: AnyPath = ".") -> list[FileInfo]:
        """Sorted by name."""
        return _native.files_list(self._sandbox, path)

    def stat(self, path: AnyPath) -> FileInfo:
        """Of a symlink itself, unless the path ends with `/`."""
        return _native.files_stat(self._sandbox, path)

    def exists(self, path: AnyPath) -> bool:
        """True for a symlink that leads nowhere, too."""
        return _native.files_exists(self._sandbox, path)

    def mkdir(self, path: AnyPath) -> None:
        """Succeeds if the directory is already there."""
        _native.files_mkdir(self._sandbox, path)

    def move(self, source: AnyPath, target: AnyPath) -> None:
        """Replaces a file or an empty directory at `target`."""
        _native.files_move(self._sandbox, source, target)

    def remove(self, path: AnyPath, *, recursive: bool = False) -> None:
        """Succeeds if the path is already gone."""
        _native.files_remove(self._sandbox, path, locals())

    def upload(self, source: AnyPath, target: AnyPath) -> None:
        """Makes `target` a copy of a file or tree of the host, merging directories."""
        _native.files_upload(self._sandbox, source, target)

    def download(self, source: AnyPath, target: AnyPath) -> None:
        """The other way. It writes through no symlink at or below `target`."""
        _native.files_download(self._sandbox, source, target)

    def watch(self, path: AnyPath = ".", *, recursive: bool = False) -> Watch:
        """The changes in a directory from now on."""
        watch = _native.files_watch(self._sandbox, path, locals())
        watch._sandbox = self._sandbox
        return watch
