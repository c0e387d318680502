"""Agents of your own, and turning what an SDK sends into events."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

from . import _native
from ._agent import Agent, Hook
from ._errors import require_sync
from ._events import Ending, Event, OnEvent, TokenUsage, Turn, TurnStatus
from ._records import OnProgress
from ._sandbox import Sandbox
from ._steps import KeyedSteps, NativeSteps, Steps
from ._threads import alone

_T = TypeVar("_T")

Json: TypeAlias = str | bytes | Mapping[str, Any]


class TurnContext:
    """What an agent of your own gets for a turn, until its function returns."""

    @property
    def prompt(self) -> str:
        """Empty when there are `answers`."""
        return _native.turn_prompt(self)

    @property
    def answers(self) -> dict[str, str]:
        """By the `id` of each `input.requested`, after a turn that was `waiting`."""
        return _native.turn_answers(self)

    @property
    def sandbox(self) -> Sandbox:
        """Only for an agent from `define_sandbox_agent`."""
        sandbox = _native.turn_sandbox(self)
        if sandbox is None:
            raise AttributeError("only an agent from define_sandbox_agent has a sandbox")
        return sandbox

    @property
    def model(self) -> str:
        return _native.turn_model(self)

    @property
    def reasoning_effort(self) -> str:
        return _native.turn_reasoning_effort(self)

    @property
    def env(self) -> dict[str, str]:
        """For the agent's process: the variables of its `ModelApi`, and where to send traces."""
        return _native.turn_env(self)

    @property
    def stopped(self) -> bool:
        """The turn's time is up, or it was interrupted. Calls to sandboxes notice by themselves."""
        return _native.turn_is_stopped(self)

    @property
    def memory(self) -> str:
        """Yours from turn to turn, such as a session's id. It is part of `Conversation.state`."""
        return _native.turn_memory(self)

    @memory.setter
    def memory(self, text: str) -> None:
        _native.turn_remember(self, text)

    def emit(self, event: Event) -> None:
        """Adds it to the turn."""
        with alone(self):
            _native.turn_emit(self, event)

    def keep_frame(self, frame: str) -> None:
        """Adds a line that the agent's program wrote."""
        with alone(self):
            _native.turn_keep_frame(self, frame)

    def end_by(self, ending: Ending) -> None:
        """Says what cut the turn short, which decides its status. An `outage` is tried again."""
        with alone(self):
            _native.turn_end_by(self, ending)

    def add_usage(self, usage: TokenUsage) -> None:
        """Counts it for the turn."""
        with alone(self):
            _native.turn_add_usage(self, usage)


Send: TypeAlias = Callable[[TurnContext], Turn | TurnStatus | None]


@dataclass(frozen=True)
class ModelApi:
    """How an agent reaches its model. It gets both variables, and the key stays on the host."""

    key_variable: str
    base_url_variable: str
    default_base_url: str
    _: KW_ONLY
    key: str | None = field(default=None, repr=False)
    base_url: str | None = None


def _with_status(send: Send) -> Callable[[TurnContext], TurnStatus]:
    require_sync(send, "send")

    def take_turn(context: TurnContext) -> TurnStatus:
        outcome = send(context)
        if outcome is None:
            return "completed"
        return _native.turn_report(context, outcome) if isinstance(outcome, Turn) else outcome

    return take_turn


def define_agent(name: str, send: Send) -> Agent:
    """One that needs no sandbox, such as a service.

    `send` emits events and returns the status, or nothing for `completed`; or it returns a whole
    `Turn`. What it raises makes the turn `errored`.
    """
    return _native.define_agent(name, _with_status(send))._made_from(locals())


class _AgentWithFunctions(Agent):
    """One whose `install` has functions, which are examined whenever it is installed."""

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
    *,
    install: Steps = (),
    api: ModelApi | None = None,
    post_setup: Sequence[Hook] = (),
    pre_teardown: Sequence[Hook] = (),
) -> Agent:
    """The same for one that works in a sandbox. `install` is cached, as `prepare` is."""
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
    """An endpoint for the AI SDK's `useChat`. What `body` returns is sent beside `messages`."""
    as_json = None if body is None else lambda context: _text_of(body(context))
    return _native.ui_message_stream_agent(locals() | {"body": as_json})._made_from(locals())


def _text_of(value: Json) -> str | bytes:
    return value if isinstance(value, str | bytes) else json.dumps(value)


class FrameConverter:
    """For the Claude Agent SDK, the Codex SDK or pi. Use one for a whole conversation."""

    _handle: _native.Handle

    def __init__(self, sdk: Literal["claude", "codex", "pi"]) -> None:
        self._handle = _native.make_converter(sdk)._handle

    def read_turn(self, frames: Iterable[Json], *, on_event: OnEvent | None = None) -> Turn:
        """Takes frames up to the end of a turn. If they end too early or raise, it is `errored`."""
        texts = map(_text_of, frames)
        with alone(self):
            return _native.drive_frame_stream(self, lambda: next(texts, None), on_event)


def turn_from_ai_sdk(result: Json) -> Turn:
    """From the result of the AI SDK's `generateText` or `streamText`."""
    return _native.turn_from_ai_sdk(_text_of(result))
