"""Saved runs, as plain records."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from . import _native
from ._environment import Environment
from ._events import Ending, TokenUsage, Turn
from ._records import AnyPath, Change, Limits, OnProgress

Verdict: TypeAlias = Literal["passed", "failed", "errored", "skipped", "ungraded"]


@dataclass(frozen=True, kw_only=True)
class SavedTurn(Turn):
    """With `snapshot` and `state`, a conversation can carry on from the end of this turn."""

    snapshot: str
    state: str
    patch: str


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """One with no `weight` is a gate, which decides the attempt's verdict."""

    label: str
    verdict: Verdict
    score: float
    weight: float | None
    reason: str
    stdout: str
    stderr: str
    """These two are of a `run` check, in an attempt from `Runs.attempt`."""
    outside_changes: list[str]
    """The agent's changes outside the workspace with which this gate would have passed."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One experiment's try at one eval. `number` counts from 1."""

    run: str
    experiment: str
    eval: str
    number: int
    agent: str
    model: str
    verdict: Verdict
    reason: str
    score: float | None
    checks: list[CheckResult]
    started: datetime
    duration: float
    usage: TokenUsage
    scripted: bool
    turns: list[SavedTurn]
    workspace: str
    changes: list[Change]
    """With paths from `workspace`."""
    patch: str
    setup: dict[str, Any] | None
    skills_installed: list[str]
    skills_loaded: list[str]
    base: str
    """The snapshot that its sandbox was created from."""
    provider: str
    ended_by: Ending | None
    """What ended the agent's work early. The attempt can pass all the same."""
    limits: Limits
    flags: list[str]
    """Ways in which the agent may have swayed its checks."""
    left_out_of_patch: str
    setup_output: str
    """Of a command that failed to set up the attempt or its grading."""
    total_usage: TokenUsage
    """`usage`, with that of the judge and of earlier tries."""
    retried: list[str]
    """Why each earlier try errored."""
    earlier_verdict: Verdict | None
    """The verdict before it was graded again."""


@dataclass(frozen=True, kw_only=True)
class ExperimentSummary:
    """Only graded attempts count in the rates and the means. Confidence intervals are at 95%."""

    name: str
    passed: int
    failed: int
    errored: int
    skipped: int
    ungraded: int
    missing: int
    """Attempts that were planned and never made."""
    left_out: int
    """The sum of `errored`, `skipped`, `ungraded` and `missing`."""
    pass_rate: float | None
    """The mean of the evals' own pass rates."""
    interval: tuple[float, float]
    """Of the pass rate on these evals alone."""
    clustered_interval: tuple[float, float] | None
    """Of the pass rate on other tasks like these. It takes two evals."""
    pass_rate_range: tuple[float, float]
    """The pass rate if the attempts that were left out had all failed, and had all passed."""
    evals: int
    early_exit: bool
    """If it is set, the pass rate counts only each eval's first graded attempt."""
    counted: int
    counted_passed: int
    k: int
    pass_at_k: float
    mean_score: float | None
    mean_duration: float
    usage: TokenUsage
    skills_loaded: dict[str, int]
    scripted: bool
    endings: dict[str, int]
    """How many attempts ended early, by what ended them."""
    flagged_passes: int
    retried: int
    changed_verdicts: int


@dataclass(frozen=True, kw_only=True)
class EvalDifference:
    """The counted attempts at an eval on which an experiment and its baseline differ."""

    eval: str
    passed: int
    counted: int
    baseline_passed: int
    baseline_counted: int
    difference: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Of an experiment with the baseline, over the evals at which both have a graded attempt."""

    experiment: str
    baseline: str
    pairs: int
    wins: int
    losses: int
    difference: float
    interval: tuple[float, float]
    is_clear: bool
    """There is a winner on these evals, whatever the attempts that were left out would give."""
    conclusion: str
    clustered_interval: tuple[float, float] | None
    is_clear_clustered: bool
    """There is a winner on other tasks like these."""
    clustered_conclusion: str
    evals: int
    differing_evals: list[EvalDifference]
    left_out: int
    difference_range: tuple[float, float]
    """The least and the greatest difference that the attempts that were left out could give."""
    could_be_overturned: bool


@dataclass(frozen=True, kw_only=True)
class Run:
    """Its attempts lack their events, replies, patches and `setup`, which `Runs.attempt` reads."""

    id: str
    started: datetime
    planned: int
    baseline: str
    attempts: list[Attempt]
    summaries: list[ExperimentSummary]
    comparisons: list[Comparison]


def project_of(project: Environment | AnyPath) -> Environment:
    return project if isinstance(project, Environment) else Environment.from_project(project)


class Runs:
    """The runs of a project. Wherever one is named, the start of its id will do."""

    def __init__(self, project: Environment | AnyPath = ".") -> None:
        self._project = project_of(project)

    def ids(self) -> list[str]:
        """Oldest first."""
        return _native.runs_ids(self._project)

    def read(self, run: str = "") -> Run:
        """By default the latest."""
        return _native.runs_read(self._project, run)

    def attempt(self, listed: Attempt) -> Attempt:
        """All of one that a `Run` lists, but for the frames."""
        return _native.runs_attempt(
            self._project, listed.run, listed.experiment, listed.eval, listed.number
        )

    def remove(self, run: str) -> None:
        """With the snapshots that no other run has."""
        _native.runs_remove(self._project, run)

    def export_to(
        self,
        run: str,
        file: AnyPath,
        *,
        with_env: bool = False,
        on_progress: OnProgress | None = None,
    ) -> None:
        """Writes the records and the snapshots as one file. `with_env` is as for a snapshot."""
        _native.runs_export(self._project, run, file, locals(), with_env)

    def import_from(self, file: AnyPath, *, on_progress: OnProgress | None = None) -> str:
        """Returns the run's id."""
        return _native.runs_import(self._project, file, locals())

    def report(self, run: str = "") -> str:
        """The page of `sandfork view`, as HTML that needs no other file."""
        return _native.runs_report(self._project, run)

    def junit(self, run: str = "") -> str:
        """XML with a test case for each attempt."""
        return _native.runs_junit(self._project, run)
