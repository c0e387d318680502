"""Agents of your own, and turning what an SDK sends into events."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from . import _native
from ._agent import Agent, Hook
from ._errors import require_sync
from ._handles import alone
from ._records import (
    Ending,
    Event,
    ModelApi,
    OnEvent,
    OnProgress,
    TokenUsage,
    Turn,
    TurnStatus,
)
from ._sandbox import Sandbox
from ._steps import KeyedSteps, NativeSteps, Steps

_T = TypeVar("_T")

Json: TypeAlias = str | bytes | Mapping[str, Any]


class TurnContext:
    """What an agent of your own gets for a turn, until its function returns."""

    @property
    def sandbox(self) -> Sandbox:
        """The sandbox of an agent from `define_sandbox_agent`. Other agents have none."""
        sandbox = _native.TurnContext_sandbox(self)
        if sandbox is None:
            raise AttributeError("only an agent from define_sandbox_agent has a sandbox")
        return sandbox

    @property
    def memory(self) -> str:
        """Yours from turn to turn, such as a session's id. It is part of `Conversation.state`."""
        return _native.TurnContext_memory(self)

    @memory.setter
    def memory(self, text: str) -> None:
        _native.TurnContext_set_memory(self, text)

    # Generated: methods TurnContext
    @property
    def prompt(self) -> str:
        """The prompt of the turn. It is empty when there are `answers`."""
        return _native.TurnContext_prompt(self)

    @property
    def answers(self) -> dict[str, str]:
        """After a turn that was `waiting`, the answer for the `id` of each `input.requested`."""
        return _native.TurnContext_answers(self)

    @property
    def model(self) -> str:
        """The name of the model that was asked for."""
        return _native.TurnContext_model(self)

    @property
    def reasoning_effort(self) -> str:
        """The reasoning effort that was asked for."""
        return _native.TurnContext_reasoning_effort(self)

    @property
    def env(self) -> dict[str, str]:
        """The variables for the agent's process.

        They come from its `ModelApi`, and say where to send traces.
        """
        return _native.TurnContext_env(self)

    @property
    def stopped(self) -> bool:
        """Whether the turn's time is up or it was interrupted.

        Calls to sandboxes notice by themselves.
        """
        return _native.TurnContext_stopped(self)

    def emit(self, event: Event) -> None:
        """Adds an event to the turn."""
        with alone(self):
            _native.TurnContext_emit(self, event)

    def keep_frame(self, frame: str) -> None:
        """Adds a line that the agent's program wrote to the turn's `frames`."""
        with alone(self):
            _native.TurnContext_keep_frame(self, frame)

    def end_by(self, ending: Ending) -> None:
        """Says what cut the turn short, which decides its status. An `outage` is retried."""
        with alone(self):
            _native.TurnContext_end_by(self, ending)

    def add_usage(self, usage: TokenUsage) -> None:
        """Adds tokens to the turn's usage."""
        with alone(self):
            _native.TurnContext_add_usage(self, usage)

    # End of generated code.


Send: TypeAlias = Callable[[TurnContext], Turn | TurnStatus | None]


def _with_status(send: Send) -> Callable[[TurnContext], TurnStatus]:
    require_sync(send, "send")

    def take_turn(context: TurnContext) -> TurnStatus:
        outcome = send(context)
        if outcome is None:
            return "completed"
        return (
            _native.TurnContext_report(context, outcome) if isinstance(outcome, Turn) else outcome
        )

    return take_turn


def define_agent(name: str, send: Send) -> Agent:
    """Returns an agent of your own that needs no sandbox, such as a service.

    `send` emits events and returns the status, or nothing for `completed`. It may instead return a
    whole `Turn`. An exception that it raises makes the turn `errored`.
    """
    return _native.define_agent(name, _with_status(send))._made_from(locals())


class _AgentWithFunctions(Agent):
    """An agent whose `install` has functions, which are examined whenever it is installed."""

    def __init__(self, options: dict[str, object], steps: KeyedSteps) -> None:
        self._options = options
        self._steps = steps
        self._handle = self._with_steps(steps.unkeyed())._handle

    def _with_steps(self, steps: NativeSteps) -> Agent:
        return _native.define_sandbox_agent(self._options | {"install": steps})

    def _use(self, action: Callable[[Agent], _T], on_progress: OnProgress | None) -> _T:
        return self._steps.use(lambda steps: action(self._with_steps(steps)), on_progress)


def define_sandbox_agent(
    name: str,
    send: Send,
    # Generated: keywords define_sandbox_agent
    *,
    install: Steps = (),
    api: ModelApi | None = None,
    post_setup: Sequence[Hook] = (),
    pre_teardown: Sequence[Hook] = (),
    # End of generated code.
) -> Agent:
    """Returns an agent of your own that works in a sandbox.

    `send` is as for `define_agent`. The steps of `install` are cached, like those of `prepare`.
    """
    given = dict(locals())
    options = given | {"send": _with_status(send)}
    steps = KeyedSteps(install, "install")
    if not steps.has_functions:
        return _native.define_sandbox_agent(options | {"install": steps.unkeyed()})._made_from(
            given
        )
    hooks = {name: copy.copy(options[name]) for name in ("post_setup", "pre_teardown")}
    return _AgentWithFunctions(options | hooks, steps)._made_from(given)


def ui_message_stream_agent(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: Callable[[TurnContext], Mapping[str, Any]] | None = None,
) -> Agent:
    """Returns an agent behind an endpoint for the AI SDK's `useChat`.

    The members of what `body` returns are sent beside `messages`.
    """
    as_json = None if body is None else lambda context: _text_of(body(context))
    return _native.ui_message_stream_agent(locals() | {"body": as_json})._made_from(locals())


def _text_of(value: Json) -> str | bytes:
    return value if isinstance(value, str | bytes) else json.dumps(value)


class FrameConverter:
    """Turns the frames of the Claude Agent SDK, the Codex SDK or pi into events.

    Use one converter for a whole conversation.
    """

    _handle: _native.Handle

    def __init__(self, sdk: Literal["claude", "codex", "pi"]) -> None:
        self._handle = _native.FrameConverter_new(sdk)._handle

    def read_turn(self, frames: Iterable[Json], *, on_event: OnEvent | None = None) -> Turn:
        """Reads frames up to the end of a turn.

        The turn has `failed` if they end too early, and is `errored` if their iterator raises.
        """
        texts = map(_text_of, frames)
        with alone(self):
            return _native.FrameConverter_read_turn(self, lambda: next(texts, None), on_event)


def turn_from_ai_sdk(result: Json) -> Turn:
    """Converts the result of the AI SDK's `generateText` or `streamText` to a turn."""
    return _native.turn_from_ai_sdk(_text_of(result))
