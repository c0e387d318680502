"""Functions as steps of `prepare`, and when the cached result of one may be reused.

A function is examined each time that its template is needed, since that is when it would run.
"""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from ._errors import ConflictError, SandforkError, require_sync
from ._fingerprint import fingerprint_of, innermost
from ._records import OnProgress, Progress, log_progress
from ._sandbox import Sandbox

_T = TypeVar("_T")


@dataclass(frozen=True)
class Step:
    """A step that runs again only when `revision` changes.

    A bare function runs again when its code changes, or any of your own code or data that it reads.
    If it may depend on more, such as `os.environ`, a file of the host or a library, it runs again
    for each `Environment`, and so in each process. Use this class to cache such a function.
    """

    function: Callable[[Sandbox], object]
    revision: str


AnyStep: TypeAlias = str | Step | Callable[[Sandbox], object]
Steps: TypeAlias = AnyStep | Sequence[AnyStep]


@dataclass(frozen=True)
class _Callback:
    """The members of the library's `PrepareStep`."""

    function: Callable[[Sandbox], object]
    revision: str
    nonce: str = ""


NativeSteps: TypeAlias = list[str | _Callback]


class _ChangedError(ConflictError):
    """Keeps a step's result out of the cache, since its revision no longer describes it."""

    steps: object = None


@dataclass
class _Function:
    function: Callable[[Sandbox], object]
    # The digest and the nonce together are the cache key.
    digest: str = ""
    nonce: str = ""
    # The key holds for as long as the function has this digest. None if there is no key yet.
    seen: str | None = None
    # Whether what it reads has ever changed between examining it and the end of its run.
    is_unstable: bool = False

    @property
    def name(self) -> str:
        function = innermost(self.function)
        return str(getattr(function, "__name__", type(function).__name__))

    def examine(self) -> str:
        """Gives the step a new cache key if it has changed.

        Returns a notice the first time that the step turns out not to be cacheable.
        """
        fingerprint = fingerprint_of(self.function)
        if fingerprint.digest == self.seen:
            return ""
        gap = fingerprint.gap or ("a value that it reads changes" if self.is_unstable else "")
        is_news = gap and not self.nonce
        self.digest = self.seen = fingerprint.digest
        self.nonce = os.urandom(16).hex() if gap else ""
        if not is_news:
            return ""
        return (
            f"the step `{self.name}` runs again in each process, since {gap}; "
            "to cache it, give it as Step(function, revision)"
        )


class KeyedSteps:
    """The steps of one environment or agent."""

    def __init__(self, given: Steps, name: str) -> None:
        steps = [given] if isinstance(given, str | Step) or callable(given) else given
        self._steps = [_read_step(step, name) for step in steps]
        self._functions = [step for step in self._steps if isinstance(step, _Function)]
        self._running = 0
        self._lock = threading.RLock()

    @property
    def has_functions(self) -> bool:
        """Whether any step is a bare function. If none is, `unkeyed` and `keyed` are equal."""
        return bool(self._functions)

    def unkeyed(self) -> NativeSteps:
        """Returns steps in which no function matches an entry of the cache."""
        return [
            _Callback(step.function, step.name, os.urandom(16).hex())
            if isinstance(step, _Function)
            else step
            for step in self._steps
        ]

    def keyed(self, on_progress: OnProgress | None = None) -> NativeSteps:
        """Returns steps whose revisions describe the functions as they are now."""
        with self._lock:
            # A step that is running may be halfway through changing what it reads.
            due = [each for each in self._functions if not self._running or each.seen is None]
            notices = [step.examine() for step in due]
            keyed = self._with_revisions()
        for notice in filter(None, notices):
            (on_progress or log_progress)(Progress(kind="notice", text=notice))
        return keyed

    def use(self, action: Callable[[NativeSteps], _T], on_progress: OnProgress | None) -> _T:
        """Calls `action` with the keyed steps, and again if a revision went stale meanwhile."""
        while True:
            try:
                return action(self.keyed(on_progress))
            except SandforkError as error:
                cause = error.__cause__ or error
                if not isinstance(cause, _ChangedError) or cause.steps is not self:
                    raise

    def _with_revisions(self) -> NativeSteps:
        keyed: NativeSteps = []
        # The key of a step covers those before it, so no step after a nonce is shared either.
        is_shared = True
        for step in self._steps:
            if not isinstance(step, _Function):
                keyed.append(step)
                continue
            is_shared = is_shared and not step.nonce
            run = (
                functools.partial(self._run_shared, step, step.digest)
                if is_shared
                else functools.partial(self._run_private, step)
            )
            keyed.append(_Callback(run, f"{step.name} {step.digest}", step.nonce))
        return keyed

    def _run_shared(self, step: _Function, digest: str, sandbox: Sandbox) -> None:
        self._require_unchanged(step, digest)
        step.function(sandbox)
        self._require_unchanged(step, digest)

    def _require_unchanged(self, step: _Function, digest: str) -> None:
        if fingerprint_of(step.function).digest == digest:
            return
        with self._lock:
            # The step gets a nonce at its next examination, so it cannot fail in this way again.
            if not step.is_unstable:
                step.is_unstable, step.seen = True, None
        error = _ChangedError(f"a value that the step `{step.name}` reads has changed meanwhile")
        error.steps = self
        raise error

    def _run_private(self, step: _Function, sandbox: Sandbox) -> None:
        with self._lock:
            self._running += 1
        try:
            step.function(sandbox)
        finally:
            with self._lock:
                self._running -= 1
                # What a step has changed itself is no reason to run it, or a later one, again.
                for each in itertools.dropwhile(lambda each: not each.nonce, self._functions):
                    each.seen = each.seen and fingerprint_of(each.function).digest


def _read_step(step: AnyStep, name: str) -> str | _Callback | _Function:
    if isinstance(step, str):
        return step
    if isinstance(step, Step):
        return _Callback(step.function, step.revision)
    if not callable(step):
        raise TypeError(f"`{name}`: expected a command, a function or a Step, not {step!r}")
    require_sync(step, name)
    return _Function(step)
