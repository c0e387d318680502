"""Installing an agent in a sandbox, and talking to it."""

import atexit
import contextlib
import json
import weakref
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, TypeAlias, TypeVar

from . import _native
from ._environment import Environment
from ._errors import ConflictError
from ._events import OnEvent, Turn
from ._records import AnyPath, Duration, OnProgress, Snapshot
from ._sandbox import Sandbox
from ._threads import alone

_T = TypeVar("_T")

Hook: TypeAlias = str | Callable[[Sandbox], object]


@dataclass(frozen=True)
class Prices:
    """In US dollars for a million tokens. Those of the cache default to `input`."""

    input: float
    output: float
    cache_read: float | None = None
    cache_creation: float | None = None


@dataclass(frozen=True)
class Model:
    """A model, or a file that answers in its place: a `script`, or a `replay` of a `record`."""

    name: str | None = None
    _: KW_ONLY
    reasoning_effort: str | None = None
    prices: Prices | None = None
    script: AnyPath | None = None
    replay: AnyPath | None = None
    record: AnyPath | None = None


def model_of(model: Model | str | None) -> Model | None:
    return Model(model) if isinstance(model, str) else model


@dataclass(frozen=True, kw_only=True)
class PreparedAgent:
    """A template with an agent in it, and the manifest of what was installed."""

    snapshot: Snapshot
    setup: dict[str, Any]


class Conversation:
    """From `Agent.start`, for one thread at a time. The end of its `with` block closes it."""

    def send(
        self,
        prompt: str,
        *,
        timeout: Duration | None = None,
        on_event: OnEvent | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Turn:
        """Waits for the end of the turn. The timeout kills the agent, and makes it `errored`."""
        with alone(self):
            return _native.conversation_send(self, prompt, locals())

    def respond(
        self,
        answers: Mapping[str, str],
        *,
        timeout: Duration | None = None,
        on_event: OnEvent | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Turn:
        """After a turn that is `waiting`: an answer for the `id` of each `input.requested`."""
        with alone(self):
            return _native.conversation_respond(self, answers, locals())

    def start_over(self) -> None:
        """The next prompt begins a new session, in the same sandbox."""
        with alone(self):
            _native.conversation_start_over(self)

    def state(self) -> str:
        """For `resume`, to carry on from here in a fork of the sandbox. It holds no key."""
        with alone(self):
            return _native.conversation_state(self)

    def close(self) -> None:
        """Runs the `pre_teardown` hooks, once."""
        with alone(self):
            _native.conversation_close(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_conversations: weakref.WeakSet[Conversation] = weakref.WeakSet()


@atexit.register
def _close_conversations() -> None:
    """Any later, Python could no longer run their hooks."""
    with contextlib.ExitStack() as closing:
        for conversation in _conversations:
            closing.enter_context(contextlib.suppress(ConflictError))  # A thread's, or a parent's.
            closing.callback(conversation.close)


class Agent:
    """From `claude_code_agent`, `codex_agent`, `bub_agent`, `define_agent` and the like."""

    _handle: _native.Handle
    # The agent's command, URL, functions and hooks, from which an experiment's revision is made.
    _behaviour: tuple[object, ...] = ()

    def _made_from(self, options: Mapping[str, Any]) -> Self:
        self._behaviour = tuple(map(options.get, ("run", "send", "url", "body")))
        for hooks in ("post_setup", "pre_teardown"):
            self._behaviour += (hooks, *(options.get(hooks) or ()))
        return self

    def _use(self, action: Callable[["Agent"], _T], on_progress: OnProgress | None) -> _T:
        """An agent whose `install` has functions replaces this, to give them their revisions."""
        return action(self)

    def _keyed(self, on_progress: OnProgress | None) -> "Agent":
        return self._use(lambda keyed: keyed, on_progress)

    @property
    def name(self) -> str:
        return _native.agent_name(self)

    def prepare(
        self, environment: Environment, *, on_progress: OnProgress | None = None
    ) -> PreparedAgent:
        """The environment's template with the agent installed, which is cached as that is."""
        options = dict(locals())
        if not isinstance(environment, Environment):
            raise TypeError(f"`environment`: expected a sandfork.Environment, not {environment!r}")

        def prepare(agent: Agent) -> PreparedAgent:
            return environment._use(
                lambda keyed: _native.agent_prepare(agent, keyed, options), on_progress
            )

        return self._use(prepare, on_progress)

    def install(self, sandbox: Sandbox, *, on_progress: OnProgress | None = None) -> Any:
        """Into a sandbox that exists, unless exactly this is there. Returns the manifest."""
        options = dict(locals())
        return json.loads(
            self._use(lambda keyed: _native.agent_install(keyed, sandbox, options), on_progress)
        )

    def start(
        self,
        sandbox: Sandbox | None = None,
        *,
        model: Model | str | None = None,
        resume: str | None = None,
    ) -> Conversation:
        """In a sandbox from `prepare` or `install`. Runs the `post_setup` hooks, unless it resumes."""
        model = model_of(model)
        conversation = _native.agent_start(self, sandbox, locals())
        _conversations.add(conversation)
        return conversation

    def __repr__(self) -> str:
        return f"<sandfork.Agent {self.name}>"
