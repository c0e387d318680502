"""Lets asyncio wait for a blocking call, and cancel it."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from typing import TypeVar

from . import _native

T = TypeVar("T")


async def in_thread(function: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
    """Runs `function` on a thread of its own, since in a pool long commands would delay others.

    Cancelling the task stops the call, and returns only when its command is dead. If the call
    returned a result all the same, `undo` gets it, because nobody else will.
    """
    loop = asyncio.get_running_loop()
    stop = _native.Stop()
    done = asyncio.Event()
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            results.append(stop.run(function))
        except BaseException as error:  # noqa: BLE001 - raised again below.
            errors.append(error)
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    try:
        await done.wait()
    except asyncio.CancelledError:
        stop.request()
        while not done.is_set():
            with contextlib.suppress(asyncio.CancelledError):  # anyio cancels again and again.
                await done.wait()
        if results and undo:
            undo(results[0])
        raise
    if errors:
        raise errors.pop()
    return results.pop()
