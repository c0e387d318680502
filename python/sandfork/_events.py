"""What an agent did in a turn, in the same terms for every agent."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

EventType: TypeAlias = Literal[
    "message",
    "thinking",
    "operation.started",
    "operation.finished",
    "skill.loaded",
    "input.requested",
    "context.injected",
    "compaction",
    "error",
]
Tool: TypeAlias = Literal[
    "unknown",
    "file_read",
    "file_write",
    "file_edit",
    "shell",
    "web_fetch",
    "web_search",
    "glob",
    "grep",
    "list_dir",
    "agent_task",
]
TurnStatus: TypeAlias = Literal["completed", "waiting", "failed", "errored"]
Ending: TypeAlias = Literal[
    "time",
    "memory",
    "disk",
    "output",
    "context",
    "refusal",
    "crash",
    "exit_status",
    "gave_up",
    "unanswered",
    "outage",
    "fault",
    "interrupted",
]
"""What ended a turn early. The last three lie outside the agent, and make the turn `errored`."""


@dataclass(frozen=True)
class Event:
    """Which fields count depends on `type`.

    A tool call is `operation.started`, with `id`, `name`, `tool` and `input`, and then
    `operation.finished`, with `id`, `outcome` and its output as `text`.
    """

    type: EventType
    text: str = ""
    _: KW_ONLY
    role: Literal["assistant", "user"] = "assistant"
    id: str = ""
    name: str = ""
    tool: Tool = "unknown"
    input: Any = None
    """As JSON has it: mostly a dict."""
    outcome: Literal["completed", "failed", "rejected"] = "completed"
    options: Sequence[str] = ()
    """The answers that an `input.requested` offers."""
    time: datetime | None = None
    is_optional: bool = False
    """For a question: the agent did not wait for the answer, so an empty one will do."""


OnEvent: TypeAlias = Callable[[Event], object]


@dataclass(frozen=True, kw_only=True)
class TokenUsage:
    """`input_tokens` are without the cached ones, and `output_tokens` with the reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_creation_tokens: int = 0
    reasoning_tokens: int = 0
    requests: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Span:
    """Of an OpenTelemetry trace."""

    trace_id: str
    id: str
    parent_id: str
    name: str
    start: datetime
    end: datetime
    failed: bool
    attributes: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Turn:
    """All that followed one prompt or one set of answers."""

    status: TurnStatus
    """`failed` is the agent's doing, as at a timeout. `errored` is not: the model's API, say."""
    reply: str
    """What the agent said after its last tool call."""
    error: str
    events: list[Event]
    frames: list[str]
    """What the agent's program wrote, line by line."""
    usage: TokenUsage
    spans: list[Span]
    scripted: bool
    timed_out: bool
    duration: float
    ended_by: Ending | None = None
    """What ended it before it was complete."""
    stderr: str = ""
    """The start and the end of what the agent's program wrote there."""
