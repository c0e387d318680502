"""The plain values that pass to and from the library. Durations are in seconds, sizes in bytes.

Most of this file is generated from src/api/description/ by scripts/generate-api.
"""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias

Duration: TypeAlias = float | timedelta
Size: TypeAlias = int | str
AnyPath: TypeAlias = str | os.PathLike[str]
Command: TypeAlias = str | Sequence[AnyPath]

# Generated: enums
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
"""The kind of an event."""
FileType: TypeAlias = Literal["file", "directory", "symlink", "other"]
"""The type of an entry in a directory."""
NetworkMode: TypeAlias = Literal["deny-all", "allow-all"]
"""What happens to a destination that no entry of the policy names."""
PullPolicy: TypeAlias = Literal["if-not-present", "always", "never"]
"""When an image is fetched from its registry."""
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
"""What a tool does, whatever its agent calls it."""
TurnStatus: TypeAlias = Literal["completed", "waiting", "failed", "errored"]
"""How a turn ended."""
Verdict: TypeAlias = Literal["passed", "failed", "errored", "skipped", "ungraded"]
"""The outcome of an attempt or of a check."""
# End of generated code.


@dataclass(frozen=True, kw_only=True)
class Exit:
    """How a command ended."""

    # Generated: fields Exit
    exit_code: int
    """As a shell reports it: 128 + N after signal N, and 127 for a missing program."""
    signal: int
    """The signal that ended the command, or 0."""
    timed_out: bool
    """Whether the command was killed at its timeout."""
    out_of_memory: bool
    """Whether it was killed at the sandbox's memory limit."""
    out_of_disk: bool
    """Whether it was killed at the sandbox's disk limit."""
    duration: float
    """How long the command ran."""
    # End of generated code.

    @property
    def ok(self) -> bool:
        """Whether the command exited with 0 before its timeout."""
        return self.exit_code == 0 and not self.timed_out


@dataclass(frozen=True, kw_only=True)
class RunResult(Exit):
    """How a command ended, and what it wrote, up to `max_output` of each stream."""

    # Generated: fields RunResult
    stdout_bytes: bytes
    """What the command wrote to stdout."""
    stderr_bytes: bytes
    """What the command wrote to stderr."""
    stdout_truncated: bool
    """Whether some of stdout is missing."""
    stderr_truncated: bool
    """Whether some of stderr is missing."""
    # End of generated code.

    @property
    def stdout(self) -> str:
        """`stdout_bytes` read as UTF-8, with U+FFFD for bytes that are not."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        """`stderr_bytes` read as UTF-8, with U+FFFD for bytes that are not."""
        return self.stderr_bytes.decode(errors="replace")


class _NotGiven(tuple[str, ...]):
    """The default of `allow`. It differs from `allow=[]`, which is an empty allow list."""


@dataclass(frozen=True)
class NetworkPolicy:
    """What a sandbox may connect to.

    An entry is a name, `*.NAME`, an address or a CIDR, each with an optional `:PORT`. `deny` wins
    over `allow`, and `mode` decides for a destination that no entry names.

    A policy with only `deny` has no mode. It adds its entries to the policy in force, so it never
    opens anything. Any other policy replaces the one in force, and `mode` defaults to `"deny-all"`.
    """

    mode: NetworkMode | None = None
    allow: Sequence[str] = _NotGiven()
    deny: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.mode is None and not (self.deny and isinstance(self.allow, _NotGiven)):
            object.__setattr__(self, "mode", "deny-all")


# Generated: records
@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """One thing that a provider needs from this machine."""

    id: str
    """The name of the requirement."""
    verdict: Literal["ok", "warning", "failed"]
    """Whether it is met."""
    found: str
    """What was found on this machine."""
    fix: str
    """What to do about it, unless the verdict is `ok`."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A sandbox's limits. One that is unset does not apply."""

    cpus: float | None
    """CPU time as a number of CPUs, so 0.5 is half of one."""
    memory: int | None
    """The memory, in bytes. Past it, the largest process is killed."""
    pids: int | None
    """The number of processes and threads."""
    disk: int | None
    """The bytes in files that are added or changed."""
    ttl: float | None
    """The sandbox is destroyed this long after its creation."""


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    """A sandbox's status, and what it was created with."""

    id: str
    """The sandbox's id."""
    name: str
    """Its name, if it was given one."""
    status: Literal["running", "paused", "stopped"]
    """Whether it is running, paused or stopped."""
    image: str
    """The image that it began with."""
    from_snapshot: str
    """The id of the snapshot that it was created from, if any."""
    cwd: str
    """The folder in which its commands start."""
    user: str
    """The user that its commands run as."""
    env: dict[str, str]
    """The variables that its commands get."""
    labels: dict[str, str]
    """Its labels."""
    network: NetworkPolicy
    """The network policy in force."""
    host_ports: list[int | str]
    """The ports of the host that appear in it."""
    secrets: list[str]
    """The keys that it can use without seeing them."""
    limits: Limits
    """Its limits."""
    durable: bool
    """Whether `fsync` in it reaches the disk."""
    rename_assist: bool
    """Whether directories of its image or snapshot can be renamed."""
    detached: bool
    """Whether it outlives the process that created it."""
    idle: float | None
    """How long it may be unused before it stops itself."""
    created: datetime
    """When it was created."""
    damage: str
    """Why its files may not be whole. Empty if nothing is known to be wrong."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """The saved files of a sandbox. It stays until it is deleted."""

    id: str
    """The snapshot's id."""
    name: str
    """Its name, if it was given one."""
    source: str
    """The id of the sandbox that it was taken of."""
    image: str
    """The image that that sandbox began with."""
    created: datetime
    """When it was taken."""
    damage: str
    """Why it cannot be restored. Empty if nothing is known to be wrong."""


@dataclass(frozen=True, kw_only=True)
class Change:
    """A path whose content, type, mode or owner differs."""

    kind: Literal["added", "modified", "deleted"]
    """How the path has changed."""
    path: str
    """The path that has changed."""
    type: FileType
    """Its type now, or its former type if it was deleted."""
    patch: str
    """The change in git's format, if patches were asked for."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """A report from work that takes long."""

    kind: Literal["step", "notice"]
    """A `step` says what the work is doing now. A `notice` is for the user to read."""
    text: str
    """The report, in one line."""


@dataclass(frozen=True, kw_only=True)
class Image:
    """A root filesystem that sandboxes start from."""

    id: str
    """The image's id."""
    name: str
    """Its name, as short as Docker would show it."""
    digest: str
    """The hash of its OCI configuration, or else of the tar that it came from."""
    origin: Literal["imported", "pulled", "built", "recipe"]
    """Where it came from."""
    user: str
    """The user that its sandboxes get by default."""
    env: dict[str, str]
    """The variables that its sandboxes get."""
    working_dir: str
    """Its working folder, which a sandbox gets only if it is given as `cwd`."""
    size: int
    """The bytes in its files, shared or not."""
    created: datetime
    """When it was created."""


@dataclass(frozen=True, kw_only=True)
class DiskUsage:
    """The space that one kind of thing takes in the store."""

    kind: str
    """`images`, `snapshots`, `sandboxes` or `trash`."""
    count: int
    """How many there are."""
    bytes: int
    """The bytes that they take."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What was found about one thing in the store."""

    id: str
    """The id of the thing."""
    message: str
    """What was found."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a sandbox uses, counted as its limits count."""

    cpu_time: float
    """The CPU time since the sandbox was last started."""
    memory: int
    """The memory in use, in bytes."""
    pids: int
    """The number of processes and threads."""
    disk: int
    """The bytes in files that were added or changed."""
    memory_kills: int
    """How many processes were killed for memory since the last start."""
    enforcement: dict[str, str]
    """How each limit is enforced, by the limit's name."""


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """The attempts to reach one destination that were refused for one reason."""

    protocol: Literal["tcp", "udp", "dns"]
    """The protocol, which is `dns` for a name that was not looked up."""
    host: str
    """The name or the address."""
    port: int
    """The port, or 0 for `dns`."""
    reason: str
    """Why the attempts were refused."""
    count: int
    """How many attempts were refused."""
    last: datetime
    """When the latest was refused."""
    is_outage: bool = False
    """Whether the policy allowed them, but the host's resolver, proxy or network failed."""


@dataclass(frozen=True, kw_only=True)
class ExposedPort:
    """The address at which a port of the sandbox can be reached."""

    port: int
    """The port in the sandbox."""
    url: str
    """Its URL, without a slash at the end."""
    headers: dict[str, str] = field(repr=False)
    """The headers that each request needs. They may hold a token."""
    any_user: bool = False
    """Whether every user of the machine may connect."""
    fault: str = ""
    """Why the URL does not lead to the sandbox at present. Empty if it does."""


@dataclass(frozen=True, kw_only=True)
class NetworkStatus:
    """What a sandbox's network has refused, and what it exposes."""

    refused: list[Refusal]
    """The latest refusals since the sandbox was last started, oldest first."""
    exposed: list[ExposedPort]
    """The ports that are exposed."""
    fault: str
    """Why the network is closed whatever the policy says. Empty if it is not."""


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """A file, a directory, or a symlink itself."""

    name: str
    """The last part of its path."""
    type: FileType
    """What kind of entry it is."""
    size: int
    """Its size in bytes."""
    mode: int
    """Its permission bits."""
    uid: int
    """The id of its owner."""
    gid: int
    """The id of its group."""
    modified: datetime
    """When its content last changed."""
    link_target: str
    """The path that a symlink holds."""


@dataclass(frozen=True, kw_only=True)
class FileEvent:
    """A change in a watched directory."""

    kind: Literal["created", "written", "removed", "moved_away", "attributes"]
    """What happened. A move is `moved_away` and then `created`."""
    path: str
    """The path, relative to the watched directory."""


@dataclass(frozen=True)
class TerminalSize:
    """The size of the terminal that a process runs on."""

    rows: int = 24
    """The height, in lines."""
    columns: int = 80
    """The width, in characters."""


@dataclass(frozen=True, kw_only=True)
class ProcessInfo:
    """The state of a background process."""

    id: str
    """The id by which a client can attach to the process."""
    argv: list[str]
    """The program and its arguments."""
    pid: int
    """The process id inside the sandbox."""
    started: datetime
    """When the process started."""
    exit: Exit | None
    """How the process ended. It is unset while the process runs."""
    left_children: bool
    """Whether it has exited, but something that it started still runs."""
    on_terminal: bool
    """Whether it runs on a terminal."""


@dataclass(frozen=True, kw_only=True)
class Output:
    """A piece of a process's output. It may end in the middle of a character."""

    stream: Literal["stdout", "stderr"]
    """The stream that it was written to."""
    data: bytes
    """The bytes that were written."""
    dropped: int
    """How many bytes just before these were dropped because nobody read them."""


@dataclass(frozen=True)
class McpServer:
    """An MCP server, which has either a `command` or a `url`."""

    name: str
    """The name by which the agent knows the server."""
    _: KW_ONLY
    command: str | None = None
    """A program that runs in the sandbox."""
    args: Sequence[str] = ()
    """The program's arguments."""
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """The program's variables, which the agent can read."""
    url: str | None = field(default=None, repr=False)
    """A URL that is reached from the host, so `localhost` is the host's."""
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    """The headers for that URL, which stay on the host."""


@dataclass(frozen=True)
class Marketplace:
    """A repository of plugins."""

    name: str
    """The marketplace's name."""
    source: str
    """A repository as for skills, or a folder of the project that starts with `./`."""
    _: KW_ONLY
    ref: str | None = None
    """A tag, branch or commit. Default: the default branch."""
    sparse: Sequence[str] = ()
    """Fetches only these paths. Only codex uses this."""


@dataclass(frozen=True)
class Plugin:
    """A plugin of claude-code or codex."""

    name: str
    """The plugin's name."""
    marketplace: Marketplace
    """The marketplace that has it."""


@dataclass(frozen=True)
class ModelApi:
    """How an agent reaches its model.

    The agent gets both variables, and the key stays on the host.
    """

    key_variable: str
    """The variable for the key, in the sandbox and on the host."""
    base_url_variable: str
    """The variable for the base URL, in the sandbox and on the host."""
    default_base_url: str
    """The base URL if the host does not set that variable."""
    _: KW_ONLY
    key: str | None = field(default=None, repr=False)
    """A key that wins over the host's variable."""
    base_url: str | None = None
    """A base URL that wins over the host's variable."""


@dataclass(frozen=True, kw_only=True)
class PreparedAgent:
    """A template with an agent in it."""

    snapshot: Snapshot
    """The template."""
    setup: dict[str, Any]
    """The manifest of what was installed."""


@dataclass(frozen=True)
class Prices:
    """A model's prices, in US dollars for a million tokens."""

    input: float
    """The price of input tokens."""
    output: float
    """The price of output tokens."""
    cache_read: float | None = None
    """The price of tokens that are read from a cache. Default: `input`."""
    cache_creation: float | None = None
    """The price of tokens that are written to a cache. Default: `input`."""


@dataclass(frozen=True)
class Model:
    """A model, or a file that answers in its place."""

    name: str | None = None
    """The model's name. Default: the agent's own choice."""
    _: KW_ONLY
    reasoning_effort: str | None = None
    """How much the model reasons. Default: the agent's own choice."""
    prices: Prices | None = None
    """The prices from which the cost is computed."""
    script: AnyPath | None = None
    """A script that answers in place of the model."""
    replay: AnyPath | None = None
    """A recording that answers in place of the model."""
    record: AnyPath | None = None
    """A file to which the model's answers are added, for `replay`."""


@dataclass(frozen=True)
class Event:
    """One thing that happened in a turn.

    Which fields count depends on `type`. A tool call is `operation.started`, with `id`, `name`,
    `tool` and `input`, and then `operation.finished`, with `id`, `outcome` and its output as
    `text`.
    """

    type: EventType
    """The kind of the event."""
    text: str = ""
    """The message, question or error, or a tool's output."""
    _: KW_ONLY
    role: Literal["assistant", "user"] = "assistant"
    """Who wrote a message."""
    id: str = ""
    """The id of a tool call or of a request for input."""
    name: str = ""
    """The name of a tool or of a skill."""
    tool: Tool = "unknown"
    """What the tool does."""
    input: Any = None
    """The tool's input as a JSON value, which is usually an object."""
    outcome: Literal["completed", "failed", "rejected"] = "completed"
    """How a tool call ended."""
    options: Sequence[str] = ()
    """The answers that an `input.requested` offers."""
    time: datetime | None = None
    """When sandfork learnt of the event."""
    is_optional: bool = False
    """For a question: the agent did not wait for the answer, so an empty one will do."""


@dataclass(frozen=True, kw_only=True)
class TokenUsage:
    """The tokens that a model has used, and their cost."""

    input_tokens: int = 0
    """The input tokens, without those that were read from a cache or written to one."""
    output_tokens: int = 0
    """The output tokens, including the reasoning tokens."""
    cache_read_tokens: int = 0
    """The tokens that were read from a cache."""
    cache_creation_tokens: int = 0
    """The tokens that were written to a cache."""
    reasoning_tokens: int = 0
    """The output tokens that were spent on reasoning."""
    requests: int = 0
    """The number of requests to the model."""
    cost_usd: float | None = None
    """The cost at the prices that were given, or else as the agent reports it."""


@dataclass(frozen=True, kw_only=True)
class Span:
    """A span of an OpenTelemetry trace. Its ids are in hexadecimal."""

    trace_id: str
    """The id of the trace."""
    id: str
    """The id of the span."""
    parent_id: str
    """The id of its parent span, if any."""
    name: str
    """The name of the span."""
    start: datetime
    """When it began."""
    end: datetime
    """When it ended."""
    failed: bool
    """Whether its status is an error."""
    attributes: dict[str, str]
    """Its attributes, as texts."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """All that followed one prompt or one set of answers."""

    status: TurnStatus
    """`failed` is the agent's doing, as at a timeout. `errored` has a cause outside the agent."""
    reply: str
    """What the agent said after its last tool call."""
    error: str
    """Why the turn failed or errored. Empty if it did not."""
    events: list[Event]
    """What the agent did, in order."""
    frames: list[str]
    """What the agent's program wrote, line by line."""
    usage: TokenUsage
    """The tokens of this turn alone."""
    spans: list[Span]
    """The trace that the agent sent."""
    scripted: bool
    """Whether a script or a recording answered in place of the model."""
    timed_out: bool
    """Whether the turn reached its timeout."""
    duration: float
    """How long the turn took."""
    ended_by: Ending | None = None
    """What ended the turn before it was complete."""
    stderr: str = ""
    """The start and the end of what the agent's program wrote to stderr."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The result of one check of an attempt."""

    label: str
    """The name of the check."""
    verdict: Verdict
    """Its verdict, which is `errored` if the check could not be made."""
    score: float
    """Its score, from 0 to 1 except for a task's reward."""
    weight: float | None
    """Its share of the attempt's score.

    A check without one is a gate, which decides the verdict.
    """
    reason: str
    """Why it has that verdict."""
    stdout: str
    """The stdout of a `run` check, in an attempt from `Runs.attempt`."""
    stderr: str
    """The stderr of a `run` check, in an attempt from `Runs.attempt`."""
    outside_changes: list[str]
    """The agent's changes outside the workspace with which this gate would have passed."""


@dataclass(frozen=True, kw_only=True)
class SavedTurn(Turn):
    """A recorded turn. With `snapshot` and `state`, a conversation can carry on from its end."""

    snapshot: str
    """The id of the snapshot from the end of the turn, if there is one."""
    state: str
    """The state of the conversation at the end of the turn."""
    patch: str
    """What the turn changed in the workspace."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One experiment's try at one eval."""

    run: str
    """The id of its run."""
    experiment: str
    """The name of the experiment."""
    eval: str
    """The name of the eval."""
    number: int
    """Which of the attempts at that eval it is, counted from 1."""
    agent: str
    """The name of the agent."""
    model: str
    """The name of the model."""
    verdict: Verdict
    """Its outcome."""
    reason: str
    """Why it did not pass."""
    score: float | None
    """The weighted score of its checks."""
    checks: list[CheckResult]
    """The results of its checks."""
    started: datetime
    """When it began."""
    duration: float
    """How long it took."""
    usage: TokenUsage
    """The tokens that the agent used."""
    scripted: bool
    """Whether a script or a recording answered in place of the model."""
    turns: list[SavedTurn]
    """The agent's turns."""
    workspace: str
    """The folder that the agent worked in."""
    changes: list[Change]
    """The files that the agent changed, with paths relative to `workspace`."""
    patch: str
    """The changes that git does not ignore, for `git apply`."""
    setup: dict[str, Any] | None
    """The manifest of what was installed, if the attempt got that far."""
    skills_installed: list[str]
    """The skills that the agent had."""
    skills_loaded: list[str]
    """The skills that the agent loaded."""
    base: str
    """The snapshot that its sandbox was created from."""
    provider: str
    """The provider on which its sandbox ran."""
    ended_by: Ending | None
    """What ended the agent's work early. The attempt can pass all the same."""
    limits: Limits
    """The limits of its sandbox."""
    flags: list[str]
    """Ways in which the agent may have swayed its checks."""
    left_out_of_patch: str
    """What `patch` lacks. Empty if it has every change."""
    setup_output: str
    """The output of a command that failed to set up the attempt or its grading."""
    total_usage: TokenUsage
    """`usage`, together with that of the judge and of earlier tries."""
    retried: list[str]
    """Why each earlier try errored."""
    earlier_verdict: Verdict | None
    """The verdict before it was graded again."""


@dataclass(frozen=True, kw_only=True)
class ExperimentSummary:
    """The totals of one experiment.

    Only graded attempts count in the rates and the means. Confidence intervals are at 95%.
    """

    name: str
    """The name of the experiment."""
    passed: int
    """How many attempts passed."""
    failed: int
    """How many attempts failed."""
    errored: int
    """How many attempts errored."""
    skipped: int
    """How many attempts were skipped."""
    ungraded: int
    """How many attempts had no check to grade them."""
    missing: int
    """How many attempts were planned and never made."""
    left_out: int
    """The sum of `errored`, `skipped`, `ungraded` and `missing`."""
    pass_rate: float | None
    """The mean of the evals' own pass rates."""
    interval: tuple[float, float]
    """The confidence interval of the pass rate on these evals alone."""
    clustered_interval: tuple[float, float] | None
    """The confidence interval on other tasks like these. It needs two evals."""
    pass_rate_range: tuple[float, float]
    """The pass rate if the attempts that were left out had all failed, and had all passed."""
    evals: int
    """How many evals have a graded attempt."""
    early_exit: bool
    """Whether the pass rate counts only each eval's first graded attempt."""
    counted: int
    """How many attempts the pass rate counts."""
    counted_passed: int
    """How many of the counted attempts passed."""
    k: int
    """The fewest graded attempts that an eval has."""
    pass_at_k: float
    """The chance that one of `k` attempts at an eval passes."""
    mean_score: float | None
    """The mean score of the attempts."""
    mean_duration: float
    """The mean duration of the attempts."""
    usage: TokenUsage
    """The tokens of all attempts, with their judges and their earlier tries."""
    skills_loaded: dict[str, int]
    """For each skill, how many graded attempts loaded it."""
    scripted: bool
    """Whether a script or a recording answered in place of the model."""
    endings: dict[str, int]
    """How many attempts ended early, by what ended them."""
    flagged_passes: int
    """How many attempts passed and have `flags`."""
    retried: int
    """How many attempts were retried after an error."""
    changed_verdicts: int
    """How many verdicts changed in a regrade or a retry."""


@dataclass(frozen=True, kw_only=True)
class EvalDifference:
    """The counted attempts at an eval on which an experiment and its baseline differ."""

    eval: str
    """The name of the eval."""
    passed: int
    """How many of the experiment's attempts passed."""
    counted: int
    """How many of the experiment's attempts count."""
    baseline_passed: int
    """How many of the baseline's attempts passed."""
    baseline_counted: int
    """How many of the baseline's attempts count."""
    difference: float
    """The experiment's pass rate less the baseline's."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """An experiment against the baseline, over the evals at which both have a graded attempt."""

    experiment: str
    """The name of the experiment."""
    baseline: str
    """The name of the baseline."""
    pairs: int
    """How many pairs of graded attempts have the same eval and number."""
    wins: int
    """The pairs in which only the experiment passed."""
    losses: int
    """The pairs in which only the baseline passed."""
    difference: float
    """The mean over the evals of the experiment's pass rate less the baseline's."""
    interval: tuple[float, float]
    """The confidence interval of the difference on these evals."""
    is_clear: bool
    """Whether there is a winner on these evals, whatever the attempts that were left out would
    give.
    """
    conclusion: str
    """The result on these evals, in words."""
    clustered_interval: tuple[float, float] | None
    """The confidence interval on other tasks like these. It needs two evals."""
    is_clear_clustered: bool
    """Whether there is a winner on other tasks like these."""
    clustered_conclusion: str
    """The result on other tasks like these, in words."""
    evals: int
    """How many evals were compared."""
    differing_evals: list[EvalDifference]
    """The evals with different rates, from the greatest gain to the greatest loss."""
    left_out: int
    """How many attempts the two left out at the evals that they share."""
    difference_range: tuple[float, float]
    """The least and the greatest difference that those attempts could give."""
    could_be_overturned: bool
    """Whether the attempts that were left out could overturn the result."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run of experiments on evals."""

    id: str
    """The run's id."""
    started: datetime
    """When it began."""
    planned: int
    """How many attempts it has when it is complete."""
    baseline: str
    """The experiment that the others are compared with, if any."""
    attempts: list[Attempt]
    """Its attempts, without the events, replies, patches and `setup` that `Runs.attempt` reads."""
    summaries: list[ExperimentSummary]
    """The totals of each experiment."""
    comparisons: list[Comparison]
    """Each other experiment against the baseline."""


@dataclass(frozen=True)
class Judge:
    """The model that answers `Trial.judge` and `judge` checks."""

    model: str | None = None
    """The model's name."""
    _: KW_ONLY
    api_key: str | None = field(default=None, repr=False)
    """Default: `ANTHROPIC_API_KEY` or `OPENAI_API_KEY`, to suit the model."""
    base_url: str | None = None
    """Default: `ANTHROPIC_BASE_URL` or `OPENAI_BASE_URL`, to suit the model."""
    script: AnyPath | None = None
    """A script that answers in place of the model."""
    prices: Prices | None = None
    """Default: the prices of the experiment's model."""


@dataclass(frozen=True)
class RepoSkills:
    """Skills from a git repository. A local skill is given as its path."""

    source: str
    """`owner/name` on GitHub, or anything that `git clone` takes."""
    _: KW_ONLY
    ref: str | None = None
    """A tag, branch or commit. Default: the default branch."""
    skills: Sequence[str] = ()
    """The skills to install. Required if the repository has several."""


# End of generated code.

OnBytes: TypeAlias = Callable[[bytes], object]
OnEvent: TypeAlias = Callable[[Event], object]
OnProgress: TypeAlias = Callable[[Progress], object]


def log_progress(progress: Progress) -> None:
    """Logs a report. The native module calls this when the caller gives no `on_progress`."""
    level = logging.WARNING if progress.kind == "notice" else logging.INFO
    logging.getLogger("sandfork").log(level, "%s", progress.text)
