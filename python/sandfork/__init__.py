"""Sandboxes that snapshot and fork in milliseconds, for coding agents and evals.

    with sandfork.create_sandbox(network="deny-all") as box:
        box.run("echo hi").stdout

`sandfork.aio` has the same for asyncio, and `sandfork.ray` for many machines.
"""

from dataclasses import is_dataclass as _is_dataclass
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import _native
from ._agent import Agent, Conversation
from ._coding_agents import bub_agent, claude_code_agent, codex_agent, command_agent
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
from ._evals import Eval, Experiment, run_evals
from ._files import Files, Watch
from ._network import Network, Ports
from ._own_agents import (
    FrameConverter,
    TurnContext,
    define_agent,
    define_sandbox_agent,
    turn_from_ai_sdk,
    ui_message_stream_agent,
)
from ._processes import Process, Processes
from ._records import (
    Ending,
    EventType,
    Exit,
    NetworkMode,
    NetworkPolicy,
    RunResult,
    TurnStatus,
    Verdict,
)
from ._runs import Runs
from ._sandbox import Provider, Sandbox, create_sandbox
from ._steps import Step
from ._trial import Trial

__version__ = _native.version
__all__ = [
    "Agent",
    "AuthenticationError",
    "CancelledError",
    "CommandError",
    "ConflictError",
    "Conversation",
    "DamagedError",
    "Ending",
    "Environment",
    "Eval",
    "EventType",
    "ExhaustedError",
    "Exit",
    "Experiment",
    "Files",
    "FrameConverter",
    "InvalidInputError",
    "Network",
    "NetworkMode",
    "NetworkPolicy",
    "NotAllowedError",
    "NotFoundError",
    "PathNotFoundError",
    "Ports",
    "Process",
    "Processes",
    "Provider",
    "RateLimitedError",
    "RunResult",
    "Runs",
    "Sandbox",
    "SandforkError",
    "Step",
    "StepFailedError",
    "TimedOutError",
    "Trial",
    "TurnContext",
    "TurnStatus",
    "UnavailableError",
    "UnsupportedError",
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

# Generated: exports
from ._records import (
    Attempt,
    Change,
    CheckResult,
    Comparison,
    Diagnosis,
    DiskUsage,
    EvalDifference,
    Event,
    ExperimentSummary,
    ExposedPort,
    FileEvent,
    FileInfo,
    Finding,
    Image,
    Judge,
    Limits,
    Marketplace,
    McpServer,
    Model,
    ModelApi,
    NetworkStatus,
    Output,
    Plugin,
    PreparedAgent,
    Prices,
    ProcessInfo,
    Progress,
    Refusal,
    RepoSkills,
    Run,
    SandboxInfo,
    SavedTurn,
    Snapshot,
    Span,
    TerminalSize,
    TokenUsage,
    Turn,
    Usage,
)

__all__ += [
    "Attempt",
    "Change",
    "CheckResult",
    "Comparison",
    "Diagnosis",
    "DiskUsage",
    "EvalDifference",
    "Event",
    "ExperimentSummary",
    "ExposedPort",
    "FileEvent",
    "FileInfo",
    "Finding",
    "Image",
    "Judge",
    "Limits",
    "Marketplace",
    "McpServer",
    "Model",
    "ModelApi",
    "NetworkStatus",
    "Output",
    "Plugin",
    "PreparedAgent",
    "Prices",
    "ProcessInfo",
    "Progress",
    "Refusal",
    "RepoSkills",
    "Run",
    "SandboxInfo",
    "SavedTurn",
    "Snapshot",
    "Span",
    "TerminalSize",
    "TokenUsage",
    "Turn",
    "Usage",
]
# End of generated code.

# Tracebacks and pickles then have the public names of the classes.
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
