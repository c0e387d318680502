"""Sandboxes that snapshot and fork in milliseconds, for coding agents and evals.

    with sandfork.create_sandbox(network="deny-all") as box:
        box.run("echo hi").stdout

`sandfork.aio` has the same for asyncio, and `sandfork.ray` for many machines.
"""

from dataclasses import is_dataclass as _is_dataclass
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import _native
from ._agent import Agent, Conversation, Model, PreparedAgent, Prices
from ._coding_agents import (
    Marketplace,
    McpServer,
    Plugin,
    RepoSkills,
    bub_agent,
    claude_code_agent,
    codex_agent,
    command_agent,
)
from ._environment import Environment
from ._errors import (
    AuthenticationError,
    CancelledError,
    CommandError,
    ConflictError,
    DamagedError,
    ExhaustedError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    PathNotFoundError,
    RateLimitedError,
    SandforkError,
    StepFailedError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
)
from ._evals import Eval, Experiment, Judge, run_evals
from ._events import Ending, Event, EventType, Span, TokenUsage, Turn, TurnStatus
from ._files import Files, Watch
from ._network import Network, Ports
from ._own_agents import (
    FrameConverter,
    ModelApi,
    TurnContext,
    define_agent,
    define_sandbox_agent,
    turn_from_ai_sdk,
    ui_message_stream_agent,
)
from ._processes import Process, Processes
from ._provider import Provider
from ._records import (
    Change,
    Diagnosis,
    DiskUsage,
    Exit,
    ExposedPort,
    FileEvent,
    FileInfo,
    Finding,
    Image,
    Limits,
    NetworkMode,
    NetworkPolicy,
    NetworkStatus,
    Output,
    ProcessInfo,
    Progress,
    Refusal,
    RunResult,
    SandboxInfo,
    Snapshot,
    TerminalSize,
    Usage,
)
from ._runs import (
    Attempt,
    CheckResult,
    Comparison,
    EvalDifference,
    ExperimentSummary,
    Run,
    Runs,
    SavedTurn,
    Verdict,
)
from ._sandbox import Sandbox, create_sandbox
from ._steps import Step
from ._trial import Trial

__version__ = _native.version
__all__ = [
    "Agent",
    "Attempt",
    "AuthenticationError",
    "CancelledError",
    "Change",
    "CheckResult",
    "CommandError",
    "Comparison",
    "ConflictError",
    "Conversation",
    "DamagedError",
    "Diagnosis",
    "DiskUsage",
    "Ending",
    "Environment",
    "Eval",
    "EvalDifference",
    "Event",
    "EventType",
    "ExhaustedError",
    "Exit",
    "Experiment",
    "ExperimentSummary",
    "ExposedPort",
    "FileEvent",
    "FileInfo",
    "Files",
    "Finding",
    "FrameConverter",
    "Image",
    "InvalidInputError",
    "Judge",
    "Limits",
    "Marketplace",
    "McpServer",
    "Model",
    "ModelApi",
    "Network",
    "NetworkMode",
    "NetworkPolicy",
    "NetworkStatus",
    "NotAllowedError",
    "NotFoundError",
    "Output",
    "PathNotFoundError",
    "Plugin",
    "Ports",
    "PreparedAgent",
    "Prices",
    "Process",
    "ProcessInfo",
    "Processes",
    "Progress",
    "Provider",
    "RateLimitedError",
    "Refusal",
    "RepoSkills",
    "Run",
    "RunResult",
    "Runs",
    "Sandbox",
    "SandboxInfo",
    "SandforkError",
    "SavedTurn",
    "Snapshot",
    "Span",
    "Step",
    "StepFailedError",
    "TerminalSize",
    "TimedOutError",
    "TokenUsage",
    "Trial",
    "Turn",
    "TurnContext",
    "TurnStatus",
    "UnavailableError",
    "UnsupportedError",
    "Usage",
    "Verdict",
    "Watch",
    "bub_agent",
    "claude_code_agent",
    "codex_agent",
    "command_agent",
    "create_sandbox",
    "define_agent",
    "define_sandbox_agent",
    "run_evals",
    "turn_from_ai_sdk",
    "ui_message_stream_agent",
]

# So that tracebacks and pickles have the public names.
for _each in map(globals().get, __all__):
    if isinstance(_each, type) and (issubclass(_each, Exception) or _is_dataclass(_each)):
        _each.__module__ = __name__

if TYPE_CHECKING:
    from . import aio as aio
else:

    def __getattr__(name: str) -> object:
        """Loads `aio` on first use, since asyncio is slow to import."""
        if name != "aio":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _import_module(f"{__name__}.aio")
