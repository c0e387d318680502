"""sandfork for asyncio: wrappers in which each call that waits is a coroutine.

Cancelling a task stops its call: a command is killed, and a half-made sandbox is removed.
Callbacks are plain functions, which run on the call's own thread. `sync` is the plain object.
"""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import sandfork

from ._in_thread import in_thread
from ._provider import provider_of

__all__ = [
    "Conversation",
    "Environment",
    "Files",
    "Network",
    "Ports",
    "Process",
    "Processes",
    "Provider",
    "Sandbox",
    "Watch",
    "call",
    "create_sandbox",
    "run_evals",
]

_P = ParamSpec("_P")
_Sync = TypeVar("_Sync")
_Result = TypeVar("_Result")
_Wrapped = TypeVar("_Wrapped")
_Scoped = TypeVar("_Scoped", bound="_Scope[Any]")


async def call(function: Callable[_P, _Result], /, *args: _P.args, **kwargs: _P.kwargs) -> _Result:
    """Runs any function that uses sandfork on a thread. Cancelling stops the calls it makes."""
    return await in_thread(functools.partial(function, *args, **kwargs))


class _Wrapper(Generic[_Sync]):
    def __init__(self, sync: _Sync) -> None:
        self.sync = sync

    def __repr__(self) -> str:
        return f"<async {self.sync!r}>"


class _Scope(_Wrapper[_Sync]):
    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        sync: Any = self.sync
        await call(sync.__exit__, *failure)


class _Opening(Coroutine[Any, Any, _Scoped]):
    """A coroutine whose result needs no `await` before `async with`."""

    def __init__(self, coroutine: Coroutine[Any, Any, _Scoped]) -> None:
        self._coroutine = coroutine

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any, None, _Scoped]:
        return self._coroutine.__await__()

    async def __aenter__(self) -> _Scoped:
        self._opened = await self
        return self._opened

    async def __aexit__(self, *failure: object) -> None:
        await self._opened.__aexit__(*failure)


def _wrapping(
    method: Callable[Concatenate[_Sync, _P], _Result],
    wrap: Callable[[_Result], _Wrapped],
    undo: Callable[[_Result], object] | None = None,
) -> Callable[Concatenate[_Wrapper[_Sync], _P], Coroutine[Any, Any, _Wrapped]]:
    @functools.wraps(method)
    async def coroutine(self: _Wrapper[_Sync], /, *args: _P.args, **kwargs: _P.kwargs) -> _Wrapped:
        return wrap(await in_thread(lambda: method(self.sync, *args, **kwargs), undo))

    return coroutine


def _awaiting(
    method: Callable[Concatenate[_Sync, _P], _Result],
) -> Callable[Concatenate[_Wrapper[_Sync], _P], Coroutine[Any, Any, _Result]]:
    return _wrapping(method, lambda result: result)


def _reading(
    method: Callable[Concatenate[_Sync, _P], _Result], unread: Callable[[_Sync, _Result], None]
) -> Callable[Concatenate[_Wrapper[_Sync], _P], Coroutine[Any, Any, _Result]]:
    """What arrives just as the task is cancelled is put back, for the next call to find."""

    @functools.wraps(method)
    async def coroutine(self: _Wrapper[_Sync], /, *args: _P.args, **kwargs: _P.kwargs) -> _Result:
        put_back = functools.partial(unread, self.sync)
        return await in_thread(lambda: method(self.sync, *args, **kwargs), put_back)

    return coroutine


def _opening(
    method: Callable[Concatenate[_Sync, _P], _Result],
    wrap: Callable[[_Result], _Scoped],
    undo: Callable[[_Result], object] | None = None,
) -> Callable[Concatenate[_Wrapper[_Sync], _P], _Opening[_Scoped]]:
    coroutine = _wrapping(method, wrap, undo)

    @functools.wraps(method)
    def opening(self: _Wrapper[_Sync], /, *args: _P.args, **kwargs: _P.kwargs) -> _Opening[_Scoped]:
        return _Opening(coroutine(self, *args, **kwargs))

    return opening


class Watch(_Scope[sandfork.Watch]):
    """`sandfork.Watch`, for `async with` and `async for`."""

    read = _reading(sandfork.Watch.read, sandfork.Watch._unread)
    close = _awaiting(sandfork.Watch.close)

    async def __aiter__(self) -> AsyncIterator[sandfork.FileEvent]:
        while self.sync._handle is not None:
            for event in await self.read():
                yield event


class Files(_Wrapper[sandfork.Files]):
    """`sandfork.Files`."""

    read_bytes = _awaiting(sandfork.Files.read_bytes)
    read_text = _awaiting(sandfork.Files.read_text)
    write = _awaiting(sandfork.Files.write)
    list = _awaiting(sandfork.Files.list)
    stat = _awaiting(sandfork.Files.stat)
    exists = _awaiting(sandfork.Files.exists)
    mkdir = _awaiting(sandfork.Files.mkdir)
    move = _awaiting(sandfork.Files.move)
    remove = _awaiting(sandfork.Files.remove)
    upload = _awaiting(sandfork.Files.upload)
    download = _awaiting(sandfork.Files.download)
    watch = _opening(sandfork.Files.watch, Watch)


class Process(_Wrapper[sandfork.Process]):
    """`sandfork.Process`, for `async for`."""

    write = _awaiting(sandfork.Process.write)
    close_stdin = _awaiting(sandfork.Process.close_stdin)
    resize = _awaiting(sandfork.Process.resize)
    signal = _awaiting(sandfork.Process.signal)
    kill = _awaiting(sandfork.Process.kill)
    logs = _awaiting(sandfork.Process.logs)
    read = _reading(sandfork.Process.read, sandfork.Process._unread)
    wait = _awaiting(sandfork.Process.wait)

    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def failed_to_start(self) -> bool:
        return self.sync.failed_to_start

    async def __aiter__(self) -> AsyncIterator[sandfork.Output]:
        while (output := await self.read()) is not None:
            yield output


class Processes(_Wrapper[sandfork.Processes]):
    """`sandfork.Processes`."""

    start = _wrapping(sandfork.Processes.start, Process, sandfork.Process.kill)
    attach = _wrapping(sandfork.Processes.attach, Process)
    list = _awaiting(sandfork.Processes.list)


class Network(_Wrapper[sandfork.Network]):
    """`sandfork.Network`."""

    set_policy = _awaiting(sandfork.Network.set_policy)
    add_host_port = _awaiting(sandfork.Network.add_host_port)
    remove_host_port = _awaiting(sandfork.Network.remove_host_port)
    status = _awaiting(sandfork.Network.status)


class Ports(_Wrapper[sandfork.Ports]):
    """`sandfork.Ports`."""

    expose = _awaiting(sandfork.Ports.expose)
    close = _awaiting(sandfork.Ports.close)


def _one(sandbox: sandfork.Sandbox) -> Sandbox:
    return Sandbox(sandbox)


def _many(sandboxes: list[sandfork.Sandbox]) -> list[Sandbox]:
    return [Sandbox(sandbox) for sandbox in sandboxes]


def _destroy_all(sandboxes: list[sandfork.Sandbox]) -> None:
    for sandbox in sandboxes:
        sandbox.destroy()


def _if_any(sandbox: sandfork.Sandbox | None) -> Sandbox | None:
    return None if sandbox is None else Sandbox(sandbox)


class Sandbox(_Scope[sandfork.Sandbox]):
    """`sandfork.Sandbox`, for `async with`."""

    run = _awaiting(sandfork.Sandbox.run)
    snapshot = _awaiting(sandfork.Sandbox.snapshot)
    fork = _opening(sandfork.Sandbox.fork, _one, sandfork.Sandbox.destroy)
    fork_many = _wrapping(sandfork.Sandbox.fork_many, _many, _destroy_all)
    rollback = _awaiting(sandfork.Sandbox.rollback)
    diff = _awaiting(sandfork.Sandbox.diff)
    info = _awaiting(sandfork.Sandbox.info)
    usage = _awaiting(sandfork.Sandbox.usage)
    pause = _awaiting(sandfork.Sandbox.pause)
    resume = _awaiting(sandfork.Sandbox.resume)
    stop = _awaiting(sandfork.Sandbox.stop)
    start = _awaiting(sandfork.Sandbox.start)
    destroy = _awaiting(sandfork.Sandbox.destroy)

    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def cwd(self) -> str:
        return self.sync.cwd

    @property
    def provider(self) -> Provider:
        return Provider(self.sync.provider)

    @property
    def files(self) -> Files:
        return Files(self.sync.files)

    @property
    def processes(self) -> Processes:
        return Processes(self.sync.processes)

    @property
    def network(self) -> Network:
        return Network(self.sync.network)

    @property
    def ports(self) -> Ports:
        return Ports(self.sync.ports)


class Provider(_Wrapper[sandfork.Provider]):
    """Wraps a `sandfork.Provider`, or makes the one of that name."""

    def __init__(self, sync: sandfork.Provider | str = "local") -> None:
        super().__init__(provider_of(sync))

    capabilities = _awaiting(sandfork.Provider.capabilities)
    diagnose = _awaiting(sandfork.Provider.diagnose)
    connect = _opening(sandfork.Provider.connect, Sandbox)
    list_sandboxes = _awaiting(sandfork.Provider.list_sandboxes)
    destroy = _awaiting(sandfork.Provider.destroy)
    list_snapshots = _awaiting(sandfork.Provider.list_snapshots)
    find_snapshot = _awaiting(sandfork.Provider.find_snapshot)
    delete_snapshot = _awaiting(sandfork.Provider.delete_snapshot)
    diff = _awaiting(sandfork.Provider.diff)
    export_snapshot = _awaiting(sandfork.Provider.export_snapshot)
    import_snapshot = _awaiting(sandfork.Provider.import_snapshot)
    pull_image = _awaiting(sandfork.Provider.pull_image)
    push_image = _awaiting(sandfork.Provider.push_image)
    build_image = _awaiting(sandfork.Provider.build_image)
    tag_image = _awaiting(sandfork.Provider.tag_image)
    import_image = _awaiting(sandfork.Provider.import_image)
    list_images = _awaiting(sandfork.Provider.list_images)
    delete_image = _awaiting(sandfork.Provider.delete_image)
    disk_usage = _awaiting(sandfork.Provider.disk_usage)
    check = _awaiting(sandfork.Provider.check)
    collect_garbage = _awaiting(sandfork.Provider.collect_garbage)

    @property
    def name(self) -> str:
        return self.sync.name


class Environment(_Wrapper[sandfork.Environment]):
    """Wraps a `sandfork.Environment`."""

    prepare = _awaiting(sandfork.Environment.prepare)
    create_sandbox = _opening(
        sandfork.Environment.create_sandbox, Sandbox, sandfork.Sandbox.destroy
    )
    open_session = _opening(sandfork.Environment.open_session, Sandbox)
    find_session = _wrapping(sandfork.Environment.find_session, _if_any)
    destroy_session = _awaiting(sandfork.Environment.destroy_session)

    @property
    def provider(self) -> Provider:
        return Provider(self.sync.provider)


class Conversation(_Scope[sandfork.Conversation]):
    """Wraps a `sandfork.Conversation`: `Conversation(await call(agent.start, box.sync))`."""

    send = _awaiting(sandfork.Conversation.send)
    respond = _awaiting(sandfork.Conversation.respond)
    start_over = _awaiting(sandfork.Conversation.start_over)
    state = _awaiting(sandfork.Conversation.state)
    close = _awaiting(sandfork.Conversation.close)


def _creating(function: Callable[_P, sandfork.Sandbox]) -> Callable[_P, _Opening[Sandbox]]:
    async def coroutine(*args: _P.args, **kwargs: _P.kwargs) -> Sandbox:
        return Sandbox(await in_thread(lambda: function(*args, **kwargs), sandfork.Sandbox.destroy))

    @functools.wraps(function)
    def opening(*args: _P.args, **kwargs: _P.kwargs) -> _Opening[Sandbox]:
        return _Opening(coroutine(*args, **kwargs))

    return opening


def _calling(function: Callable[_P, _Result]) -> Callable[_P, Coroutine[Any, Any, _Result]]:
    @functools.wraps(function)
    async def coroutine(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        return await call(function, *args, **kwargs)

    return coroutine


create_sandbox = _creating(sandfork.create_sandbox)
run_evals = _calling(sandfork.run_evals)
