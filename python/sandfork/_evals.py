"""Running experiments on evals."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from . import _native
from ._agent import Agent, model_of
from ._environment import Environment
from ._errors import InvalidInputError, require_sync
from ._fingerprint import Digests
from ._records import (
    AnyPath,
    Attempt,
    Duration,
    Judge,
    Model,
    OnProgress,
    Run,
)
from ._runs import project_of
from ._trial import Trial, run_eval_function


@dataclass(frozen=True)
class Experiment:
    """An agent with a model. The fields are the keys of `experiments/NAME.toml`."""

    name: str
    agent: Agent
    _: KW_ONLY
    model: Model | str | None = None
    environment: Environment | None = None
    """An environment that replaces all of the project's, its network too."""
    evals: Sequence[str] = ()
    attempts: int = 1
    timeout: Duration | None = None
    early_exit: bool = False
    budget: float | None = None
    judge: Judge | None = None
    retries: int = 2
    revision: str | None = None
    """`resume` is refused if this revision differs from the recorded one, unless either is empty.

    Default: a digest of the agent's command, URL, functions and hooks, and of all that they read.
    """


@dataclass(frozen=True)
class Eval:
    """An eval that is a function, which prompts the agent and checks its work.

    The function is called for each attempt, from several threads at once. A failed `assert` or gate
    fails the attempt, and so does reading a file that the agent did not write. Any other exception
    makes the attempt `errored`.
    """

    function: Callable[[Trial], object]
    _: KW_ONLY
    name: str | None = None
    """Default: the function's name."""
    workspace: AnyPath | None = None
    """A folder that the agent is given."""
    tests: AnyPath | None = None
    """A folder that only `Trial.fork` has."""
    timeout: Duration | None = None
    """Limits the agent's time in all turns, not the function's own. Default: 30 minutes."""
    carry: Sequence[str] = ()
    """The paths outside the workspace that `Trial.fork` takes from the agent. `/` is all."""
    revision: str | None = None
    """`resume` is refused if this revision differs from the recorded one, unless either is empty.

    Default: a digest of the function, and of all of your code and data that it reads.
    """


def _define_eval(given: Eval | Callable[[Trial], object], digests: Digests) -> dict[str, object]:
    task = given if isinstance(given, Eval) else Eval(given)
    if not callable(task.function):
        raise TypeError(f"`evals`: expected a function, not {task.function!r}; `only` takes names")
    require_sync(task.function, "evals")
    if not __debug__:
        raise InvalidInputError("Python's -O drops each `assert`, so an eval could pass wrongly")
    name = task.name or getattr(task.function, "__name__", "")
    revision = digests.of(task.function) if task.revision is None else task.revision
    run = functools.partial(run_eval_function, task.function)
    return vars(task) | {"name": name, "run": run, "revision": revision}


def _define_experiment(
    experiment: Experiment, project: Environment, digests: Digests, on_progress: OnProgress | None
) -> dict[str, object]:
    given = vars(experiment) | {"environment": experiment.environment or project}
    # The native module refuses a value of any other type by its name.
    with_steps = {key: each for key, each in given.items() if isinstance(each, Agent | Environment)}
    keyed = {key: each._keyed(on_progress) for key, each in with_steps.items()}
    if experiment.revision is None and isinstance(experiment.agent, Agent):
        given["revision"] = " ".join(map(digests.of, experiment.agent._behaviour))
    return given | keyed | {"model": model_of(experiment.model)}


def run_evals(
    experiments: Sequence[Experiment | str] | None = None,
    evals: Sequence[Eval | Callable[[Trial], object]] | None = None,
    # Generated: keywords run_evals
    *,
    only: Sequence[str] = (),
    tasks: AnyPath | None = None,
    baseline: str | None = None,
    parallel: int = 4,
    script: AnyPath | None = None,
    replay: AnyPath | None = None,
    record: AnyPath | None = None,
    on_attempt: Callable[[Attempt], object] | None = None,
    on_progress: OnProgress | None = None,
    # End of generated code.
    project: Environment | AnyPath = ".",
    resume: str | None = None,
    regrade: str | None = None,
) -> Run:
    """Runs experiments on evals, as `sandfork eval` does. Ctrl-C keeps the finished attempts.

    Args:
        experiments: Objects, or names of the project's files. Default: all of those files.
        evals: Default: the project's `evals/`, or Harbor's `tasks`.
        resume: A run to finish. Give it the same `experiments` and `evals` again.
        regrade: A run whose snapshots are checked again. Not for evals that are functions.
        on_attempt: Gets each attempt. This and `on_progress` run on any thread, one at a time.
    """
    options = dict(locals())
    for name in ("experiments", "evals"):
        if isinstance(options[name], str) or options[name] in ([], ()):
            raise InvalidInputError(f"`{name}`: expected a list of one or more, or None")
    if resume is not None and regrade is not None:
        raise InvalidInputError("give `resume` or `regrade`, not both")
    folder = project_of(project)._keyed(on_progress)
    chosen = list(experiments or ())
    digests = Digests()
    options["experiments"] = [each if isinstance(each, str) else each.name for each in chosen]
    options["defined_experiments"] = [
        _define_experiment(each, folder, digests, on_progress)
        for each in chosen
        if not isinstance(each, str)
    ]
    options["defined_evals"] = [_define_eval(each, digests) for each in evals or ()]
    if resume is not None:
        return _native.resume_evals(folder, resume, options)
    if regrade is not None:
        return _native.regrade_evals(folder, regrade, options)
    return _native.run_evals(folder, options)
