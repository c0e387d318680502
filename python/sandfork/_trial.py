"""One attempt at an eval that is a function."""

import dis
import traceback
from collections.abc import Callable
from pathlib import Path

from . import _native
from ._errors import InvalidInputError, NotFoundError
from ._handles import alone
from ._records import (
    Attempt,
    CheckResult,
    Event,
    SavedTurn,
)
from ._sandbox import Sandbox


class _Settled(BaseException):
    """Ends an eval early. It is no `Exception`, so that the eval's own handlers let it pass."""


class Trial:
    """One attempt, as an eval's function sees it.

    It is valid until the function returns, and only one thread at a time may use it.
    """

    def send(
        self, prompt: str, *, answer: Callable[[Event], str | None] | None = None
    ) -> SavedTurn:
        """Gives the agent a turn, and takes a snapshot.

        `answer` gets each `input.requested`. A turn that the agent ends early is returned too, so
        that what it left can be graded. The eval's function ends here at a further prompt, at a
        question that has no answer, and at a fault outside the agent.
        """
        with alone(self):
            turn = _native.Trial_send(self, prompt, answer)
        if turn is None:
            raise _Settled
        return turn

    def check(
        self,
        label: str,
        score: float,
        reason: str = "",
        *,
        weight: float | None = None,
        at_least: float = 1,
    ) -> CheckResult:
        """Records a score from 0 to 1, or a `bool`.

        A check with no `weight` is a gate, which decides the verdict of the attempt.
        """
        with alone(self):
            return _native.Trial_check(self, label, score, reason, locals())

    def judge(
        self, question: str, *, weight: float | None = None, at_least: float = 0.5
    ) -> CheckResult:
        """Records a check that the experiment's judge makes from the transcript and the diff."""
        with alone(self):
            return _native.Trial_judge(self, question, locals())

    # Generated: methods Trial
    @property
    def attempt(self) -> Attempt:
        """The record of the attempt so far, such as its `changes` and `usage`."""
        with alone(self):
            return _native.Trial_attempt(self)

    @property
    def sandbox(self) -> Sandbox:
        """The sandbox in which the agent works."""
        return _native.Trial_sandbox(self)

    @property
    def stopped(self) -> bool:
        """Whether the run was interrupted.

        Calls to sandboxes notice; your own loops must check this.
        """
        return _native.Trial_stopped(self)

    def start_over(self) -> None:
        """Makes the next prompt begin a new session of the agent, in the same sandbox."""
        with alone(self):
            _native.Trial_start_over(self)

    def fork(self) -> Sandbox:
        """Returns a sandbox to grade in.

        It has the prepared snapshot's files, the latest turn's workspace, and `/tests`.
        """
        with alone(self):
            return _native.Trial_fork(self)

    # End of generated code.


def _has_assertion(function: object) -> bool:
    """Whether a function has an `assert`, in any Python and after pytest has rewritten it."""
    code = getattr(function, "__code__", None)
    return code is not None and any(
        each.opname == "LOAD_ASSERTION_ERROR" or "AssertionError" in each.argrepr
        for each in dis.get_instructions(code)
    )


def run_eval_function(function: Callable[[Trial], object], trial: Trial) -> None:
    """Calls an eval's function, and records its failed assertions and reads as checks."""
    try:
        outcome = function(trial)
    except _Settled:
        return
    except AssertionError as failure:
        place = traceback.extract_tb(failure.__traceback__)[-1]
        label = f"assert at {Path(place.filename).name}:{place.lineno}"
        trial.check(label, False, str(failure) or place.line or "")
        return
    except (NotFoundError, InvalidInputError) as missing:
        # The file is missing, or is not one that can be read.
        calls = "files." if isinstance(missing, NotFoundError) else "files.read"
        if not missing.operation.startswith(calls) or not trial.attempt.turns:
            raise
        trial.check("leaves the files that the eval reads", False, str(missing))
        return
    # A returned value is refused, since `return result.ok` would pass whatever the result.
    if outcome is not None and not isinstance(outcome, CheckResult | SavedTurn):
        raise TypeError(f"an eval returns nothing, not {outcome!r}; use assert or trial.check")
    # Assertions that hold are a gate that has passed. Without one, every score would have to pass.
    attempt = trial.attempt
    has_no_gate = all(check.weight is not None for check in attempt.checks)
    if has_no_gate and (attempt.checks or attempt.ended_by) and _has_assertion(function):
        trial.check("its assertions hold", True)
