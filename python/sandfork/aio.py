"""sandfork for asyncio: wrappers in which each call that waits is a coroutine.

Cancelling a task stops its call: a command is killed, and a half-made sandbox is removed.
Callbacks are plain functions, which run on the call's own thread. `sync` is the plain object.
"""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from . import _agent, _environment, _evals, _files, _network, _processes, _records, _sandbox
from ._in_thread import in_thread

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
    """A coroutine that can also be used in `async with` directly, without an `await`."""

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
    """Wraps a read. What arrives just as the task is cancelled is put back for the next read."""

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


class Watch(_Scope[_files.Watch]):
    """The asyncio form of `sandfork.Watch`, for `async with` and `async for`."""

    read = _reading(_files.Watch.read, _files.Watch._unread)

    async def __aiter__(self) -> AsyncIterator[_records.FileEvent]:
        while self.sync._handle is not None:
            for event in await self.read():
                yield event

    # Generated: coroutines Watch
    close = _awaiting(_files.Watch.close)
    # End of generated code.


class Files(_Wrapper[_files.Files]):
    """The asyncio form of `sandfork.Files`."""

    watch = _opening(_files.Files.watch, Watch)

    # Generated: coroutines Files
    read_text = _awaiting(_files.Files.read_text)
    read_bytes = _awaiting(_files.Files.read_bytes)
    write = _awaiting(_files.Files.write)
    list = _awaiting(_files.Files.list)
    stat = _awaiting(_files.Files.stat)
    exists = _awaiting(_files.Files.exists)
    mkdir = _awaiting(_files.Files.mkdir)
    move = _awaiting(_files.Files.move)
    remove = _awaiting(_files.Files.remove)
    upload = _awaiting(_files.Files.upload)
    download = _awaiting(_files.Files.download)
    # End of generated code.


class Process(_Wrapper[_processes.Process]):
    """The asyncio form of `sandfork.Process`, for `async for`."""

    read = _reading(_processes.Process.read, _processes.Process._unread)

    async def __aiter__(self) -> AsyncIterator[_records.Output]:
        while (output := await self.read()) is not None:
            yield output

    # Generated: coroutines Process
    write = _awaiting(_processes.Process.write)
    close_stdin = _awaiting(_processes.Process.close_stdin)
    resize = _awaiting(_processes.Process.resize)
    signal = _awaiting(_processes.Process.signal)
    kill = _awaiting(_processes.Process.kill)
    logs = _awaiting(_processes.Process.logs)
    wait = _awaiting(_processes.Process.wait)

    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def failed_to_start(self) -> bool:
        return self.sync.failed_to_start

    # End of generated code.


class Processes(_Wrapper[_processes.Processes]):
    """The asyncio form of `sandfork.Processes`."""

    start = _wrapping(_processes.Processes.start, Process, _processes.Process.kill)
    attach = _wrapping(_processes.Processes.attach, Process)

    # Generated: coroutines Processes
    list = _awaiting(_processes.Processes.list)
    # End of generated code.


class Network(_Wrapper[_network.Network]):
    """The asyncio form of `sandfork.Network`."""

    # Generated: coroutines Network
    set_policy = _awaiting(_network.Network.set_policy)
    add_host_port = _awaiting(_network.Network.add_host_port)
    remove_host_port = _awaiting(_network.Network.remove_host_port)
    status = _awaiting(_network.Network.status)
    # End of generated code.


class Ports(_Wrapper[_network.Ports]):
    """The asyncio form of `sandfork.Ports`."""

    # Generated: coroutines Ports
    expose = _awaiting(_network.Ports.expose)
    close = _awaiting(_network.Ports.close)
    # End of generated code.


def _one(sandbox: _sandbox.Sandbox) -> Sandbox:
    return Sandbox(sandbox)


def _many(sandboxes: list[_sandbox.Sandbox]) -> list[Sandbox]:
    return [Sandbox(sandbox) for sandbox in sandboxes]


def _destroy_all(sandboxes: list[_sandbox.Sandbox]) -> None:
    for sandbox in sandboxes:
        sandbox.destroy()


def _if_any(sandbox: _sandbox.Sandbox | None) -> Sandbox | None:
    return None if sandbox is None else Sandbox(sandbox)


class Sandbox(_Scope[_sandbox.Sandbox]):
    """The asyncio form of `sandfork.Sandbox`, for `async with`."""

    fork = _opening(_sandbox.Sandbox.fork, _one, _sandbox.Sandbox.destroy)
    fork_many = _wrapping(_sandbox.Sandbox.fork_many, _many, _destroy_all)

    # Generated: coroutines Sandbox
    run = _awaiting(_sandbox.Sandbox.run)
    snapshot = _awaiting(_sandbox.Sandbox.snapshot)
    rollback = _awaiting(_sandbox.Sandbox.rollback)
    diff = _awaiting(_sandbox.Sandbox.diff)
    info = _awaiting(_sandbox.Sandbox.info)
    usage = _awaiting(_sandbox.Sandbox.usage)
    pause = _awaiting(_sandbox.Sandbox.pause)
    resume = _awaiting(_sandbox.Sandbox.resume)
    stop = _awaiting(_sandbox.Sandbox.stop)
    start = _awaiting(_sandbox.Sandbox.start)
    destroy = _awaiting(_sandbox.Sandbox.destroy)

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

    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def cwd(self) -> str:
        return self.sync.cwd

    @property
    def provider(self) -> Provider:
        return Provider(self.sync.provider)

    # End of generated code.


class Provider(_Wrapper[_sandbox.Provider]):
    """Wraps a `sandfork.Provider`, or makes the one of that name."""

    def __init__(self, sync: _sandbox.Provider | str = "local") -> None:
        super().__init__(_sandbox.provider_of(sync))

    connect = _opening(_sandbox.Provider.connect, Sandbox)

    # Generated: coroutines Provider
    capabilities = _awaiting(_sandbox.Provider.capabilities)
    diagnose = _awaiting(_sandbox.Provider.diagnose)
    list_sandboxes = _awaiting(_sandbox.Provider.list_sandboxes)
    destroy = _awaiting(_sandbox.Provider.destroy)
    list_snapshots = _awaiting(_sandbox.Provider.list_snapshots)
    find_snapshot = _awaiting(_sandbox.Provider.find_snapshot)
    delete_snapshot = _awaiting(_sandbox.Provider.delete_snapshot)
    diff = _awaiting(_sandbox.Provider.diff)
    export_snapshot = _awaiting(_sandbox.Provider.export_snapshot)
    import_snapshot = _awaiting(_sandbox.Provider.import_snapshot)
    pull_image = _awaiting(_sandbox.Provider.pull_image)
    push_image = _awaiting(_sandbox.Provider.push_image)
    build_image = _awaiting(_sandbox.Provider.build_image)
    tag_image = _awaiting(_sandbox.Provider.tag_image)
    import_image = _awaiting(_sandbox.Provider.import_image)
    list_images = _awaiting(_sandbox.Provider.list_images)
    delete_image = _awaiting(_sandbox.Provider.delete_image)
    disk_usage = _awaiting(_sandbox.Provider.disk_usage)
    check = _awaiting(_sandbox.Provider.check)
    collect_garbage = _awaiting(_sandbox.Provider.collect_garbage)
    start_ahead = _awaiting(_sandbox.Provider.start_ahead)

    @property
    def name(self) -> str:
        return self.sync.name

    # End of generated code.


class Environment(_Wrapper[_environment.Environment]):
    """Wraps a `sandfork.Environment`."""

    create_sandbox = _opening(
        _environment.Environment.create_sandbox, Sandbox, _sandbox.Sandbox.destroy
    )
    open_session = _opening(_environment.Environment.open_session, Sandbox)
    find_session = _wrapping(_environment.Environment.find_session, _if_any)

    # Generated: coroutines Environment
    prepare = _awaiting(_environment.Environment.prepare)
    destroy_session = _awaiting(_environment.Environment.destroy_session)

    @property
    def provider(self) -> Provider:
        return Provider(self.sync.provider)

    # End of generated code.


class Conversation(_Scope[_agent.Conversation]):
    """Wraps a `sandfork.Conversation`: `Conversation(await call(agent.start, box.sync))`."""

    # Generated: coroutines Conversation
    send = _awaiting(_agent.Conversation.send)
    respond = _awaiting(_agent.Conversation.respond)
    start_over = _awaiting(_agent.Conversation.start_over)
    state = _awaiting(_agent.Conversation.state)
    close = _awaiting(_agent.Conversation.close)
    # End of generated code.


def _creating(function: Callable[_P, _sandbox.Sandbox]) -> Callable[_P, _Opening[Sandbox]]:
    async def coroutine(*args: _P.args, **kwargs: _P.kwargs) -> Sandbox:
        return Sandbox(await in_thread(lambda: function(*args, **kwargs), _sandbox.Sandbox.destroy))

    @functools.wraps(function)
    def opening(*args: _P.args, **kwargs: _P.kwargs) -> _Opening[Sandbox]:
        return _Opening(coroutine(*args, **kwargs))

    return opening


def _calling(function: Callable[_P, _Result]) -> Callable[_P, Coroutine[Any, Any, _Result]]:
    @functools.wraps(function)
    async def coroutine(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        return await call(function, *args, **kwargs)

    return coroutine


create_sandbox = _creating(_sandbox.create_sandbox)
run_evals = _calling(_evals.run_evals)
