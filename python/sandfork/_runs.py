"""Reading, removing, exporting and importing a project's saved runs."""

from . import _native
from ._environment import Environment
from ._records import (
    AnyPath,
    Attempt,
    OnProgress,
    Run,
)


def project_of(project: Environment | AnyPath) -> Environment:
    return project if isinstance(project, Environment) else Environment.from_project(project)


class Runs:
    """The saved runs of a project. The start of an id is enough to name a run."""

    def __init__(self, project: Environment | AnyPath = ".") -> None:
        self._project = project_of(project)

    def attempt(self, listed: Attempt) -> Attempt:
        """Reads all of an attempt that a `Run` lists, except its frames."""
        return _native.Runs_attempt(
            self._project, listed.run, listed.experiment, listed.eval, listed.number
        )

    # Generated: methods Runs
    def ids(self) -> list[str]:
        """Lists the ids of the runs, oldest first."""
        return _native.Runs_ids(self._project)

    def read(self, run: str = "") -> Run:
        """Reads a run, by default the latest."""
        return _native.Runs_read(self._project, run)

    def remove(self, run: str) -> None:
        """Removes a run, with the snapshots that no other run has."""
        _native.Runs_remove(self._project, run)

    def export_to(
        self,
        run: str,
        file: AnyPath,
        *,
        with_env: bool = False,
        on_progress: OnProgress | None = None,
    ) -> None:
        """Writes a run's records and snapshots as one file.

        The values that were given as `env` are left out, unless `with_env` is set.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        _native.Runs_export_to(self._project, run, file, locals(), with_env)

    def import_from(self, file: AnyPath, *, on_progress: OnProgress | None = None) -> str:
        """Reads an exported run, and returns its id.

        Args:
            on_progress: Receives steps and notices. Default: they go to the log of the client.
        """
        return _native.Runs_import_from(self._project, file, locals())

    def report(self, run: str = "") -> str:
        """Returns the page of `sandfork view`, as HTML that needs no other file."""
        return _native.Runs_report(self._project, run)

    def junit(self, run: str = "") -> str:
        """Returns JUnit XML with a test case for each attempt."""
        return _native.Runs_junit(self._project, run)

    # End of generated code.
