"""Installing an agent in a sandbox, and talking to it."""

import atexit
import contextlib
import json
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeAlias, TypeVar

from . import _native
from ._environment import Environment
from ._errors import ConflictError
from ._handles import alone
from ._records import (
    Duration,
    Model,
    OnEvent,
    OnProgress,
    PreparedAgent,
    Turn,
)
from ._sandbox import Sandbox

_T = TypeVar("_T")

Hook: TypeAlias = str | Callable[[Sandbox], object]


def model_of(model: Model | str | None) -> Model | None:
    return Model(model) if isinstance(model, str) else model


class Conversation:
    """A conversation with an agent, from `Agent.start`.

    Only one thread at a time may use it. The end of its `with` block closes it.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Generated: methods Conversation
    def send(
        self,
        prompt: str,
        *,
        timeout: Duration | None = None,
        on_event: OnEvent | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Turn:
        """Gives the agent a prompt, and waits for the end of the turn.

        Args:
            timeout: Kills the agent after this long, and makes the turn `failed`.
            on_event: Receives each event as it happens.
            env: Variables for the agent's process.
        """
        with alone(self):
            return _native.Conversation_send(self, prompt, locals())

    def respond(
        self,
        answers: Mapping[str, str],
        *,
        timeout: Duration | None = None,
        on_event: OnEvent | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Turn:
        """Continues a turn that is `waiting`, with an answer for the `id` of each
        `input.requested`.

        Args:
            timeout: Kills the agent after this long, and makes the turn `failed`.
            on_event: Receives each event as it happens.
            env: Variables for the agent's process.
        """
        with alone(self):
            return _native.Conversation_respond(self, answers, locals())

    def start_over(self) -> None:
        """Makes the next prompt begin a new session of the agent, in the same sandbox."""
        with alone(self):
            _native.Conversation_start_over(self)

    def state(self) -> str:
        """Returns a text for `resume`, to carry on from here in a fork of the sandbox.

        It holds no key.
        """
        with alone(self):
            return _native.Conversation_state(self)

    def close(self) -> None:
        """Runs the `pre_teardown` hooks, once."""
        with alone(self):
            _native.Conversation_close(self)

    # End of generated code.


_conversations: weakref.WeakSet[Conversation] = weakref.WeakSet()


@atexit.register
def _close_conversations() -> None:
    """Closes open conversations at exit, while Python can still run their hooks."""
    with contextlib.ExitStack() as closing:
        for conversation in _conversations:
            # One that another thread is using, or that a parent process owns, is left open.
            closing.enter_context(contextlib.suppress(ConflictError))
            closing.callback(conversation.close)


class Agent:
    """A coding agent, from `claude_code_agent`, `codex_agent`, `define_agent` and the like."""

    _handle: _native.Handle
    # The agent's command, URL, functions and hooks, from which an experiment's revision is made.
    _behaviour: tuple[object, ...] = ()

    def _made_from(self, options: Mapping[str, Any]) -> Self:
        self._behaviour = tuple(map(options.get, ("run", "send", "url", "body")))
        for hooks in ("post_setup", "pre_teardown"):
            self._behaviour += (hooks, *(options.get(hooks) or ()))
        return self

    def _use(self, action: Callable[["Agent"], _T], on_progress: OnProgress | None) -> _T:
        """Calls `action` with this agent. A subclass first gives its steps their revisions."""
        return action(self)

    def _keyed(self, on_progress: OnProgress | None) -> "Agent":
        return self._use(lambda keyed: keyed, on_progress)

    def prepare(
        self, environment: Environment, *, on_progress: OnProgress | None = None
    ) -> PreparedAgent:
        """Returns the environment's template with the agent installed. The result is cached."""
        options = dict(locals())
        if not isinstance(environment, Environment):
            raise TypeError(f"`environment`: expected a sandfork.Environment, not {environment!r}")

        def prepare(agent: Agent) -> PreparedAgent:
            return environment._use(
                lambda keyed: _native.Agent_prepare(agent, keyed, options), on_progress
            )

        return self._use(prepare, on_progress)

    def install(self, sandbox: Sandbox, *, on_progress: OnProgress | None = None) -> Any:
        """Installs the agent in a sandbox that exists, and returns the manifest.

        It does nothing if exactly this installation is already there.
        """
        options = dict(locals())
        return json.loads(
            self._use(lambda keyed: _native.Agent_install(keyed, sandbox, options), on_progress)
        )

    def start(
        self,
        sandbox: Sandbox | None = None,
        *,
        model: Model | str | None = None,
        resume: str | None = None,
    ) -> Conversation:
        """Starts a conversation in a sandbox that has the agent, from `prepare` or `install`.

        It runs the `post_setup` hooks, unless it resumes the `state` of another conversation.
        """
        model = model_of(model)
        conversation = _native.Agent_start(self, sandbox, locals())
        _conversations.add(conversation)
        return conversation

    def __repr__(self) -> str:
        return f"<sandfork.Agent {self.name}>"

    # Generated: methods Agent
    @property
    def name(self) -> str:
        """The agent's name, such as `claude-code`."""
        return _native.Agent_name(self)

    # End of generated code.
