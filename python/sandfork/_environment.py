"""Describing a sandbox once, preparing it once, and making copies of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from . import _native
from ._errors import InvalidInputError
from ._records import (
    AnyPath,
    Duration,
    NetworkMode,
    NetworkPolicy,
    OnProgress,
    PullPolicy,
    Size,
    Snapshot,
)
from ._sandbox import Provider, Sandbox
from ._steps import KeyedSteps, Steps

_T = TypeVar("_T")


class Environment:
    """An image and the steps that prepare it. Each step is cached as a snapshot.

    Args:
        prepare: Shell commands and functions, or just one. A function gets a sandbox with the
            files of the step before, and fails by raising. `Step` says when it runs again.
        project: The folder that may hold `sandbox/Dockerfile`, `sandbox/workspace/` and
            `sandbox/skills/`, and to which the sessions belong.
        host_env: See `create_sandbox`. Records of attempts mask the values that it reads.
        network: The policy of its sandboxes, which also get `secrets`. Default: `allow-all`.
        prepare_network: The policy of the steps, which get `prepare_secrets`. Default: `allow-all`.
        memory: A limit for its sandboxes, as are `cpus`, `pids` and `disk`.
    """

    _handle: _native.Handle
    # The function steps in `_handle` match no cache entry, so prepare through `_use` or `_keyed`.
    _steps = KeyedSteps((), "prepare")

    def __init__(
        self,
        # Generated: keywords Environment.new
        *,
        provider: Provider | str = "local",
        image: str | None = None,
        pull_policy: PullPolicy = "if-not-present",
        project: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        host_env: Mapping[str, str] | None = None,
        prepare: Steps = (),
        prepare_network: NetworkMode | NetworkPolicy | None = None,
        prepare_secrets: Sequence[str] = (),
        network: NetworkMode | NetworkPolicy | None = None,
        secrets: Sequence[str] = (),
        trust_host_ca: bool = False,
        cpus: float | None = None,
        memory: Size | None = None,
        pids: int | None = None,
        disk: Size | None = None,
        # End of generated code.
    ) -> None:
        if project is not None and Path(project, "sandfork.toml").exists():
            raise InvalidInputError(f"{project} has a sandfork.toml; use Environment.from_project")
        self._steps = KeyedSteps(prepare, "prepare")
        options = locals() | {"prepare": self._steps.unkeyed()}
        self._handle = _native.Environment_new(options)._handle

    def _keyed(self, on_progress: OnProgress | None) -> Environment:
        return self._use(lambda keyed: keyed, on_progress)

    def _use(self, action: Callable[[Environment], _T], on_progress: OnProgress | None) -> _T:
        if not self._steps.has_functions:
            return action(self)
        return self._steps.use(
            lambda steps: action(_native.environment_with_steps(self, steps)), on_progress
        )

    @staticmethod
    def from_project(
        project: AnyPath = ".",
        # Generated: keywords Environment.from_project
        *,
        home: AnyPath | None = None,
        variables: Mapping[str, str] | None = None,
        # End of generated code.
    ) -> Environment:
        """Returns the environment that the `sandfork.toml` in that folder describes.

        The keywords are those of `Provider`.
        """
        return _native.Environment_from_project(project, locals())

    def prepare(self, *, on_progress: OnProgress | None = None) -> Snapshot:
        """Runs the steps that are not cached, and returns the template."""
        options = dict(locals())
        return self._use(lambda keyed: _native.Environment_prepare(keyed, options), on_progress)

    def create_sandbox(
        self,
        # Generated: keywords Environment.create_sandbox
        *,
        name: str | None = None,
        cwd: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        host_env: Mapping[str, str] | None = None,
        user: str | None = None,
        network: NetworkMode | NetworkPolicy | None = None,
        host_ports: Sequence[int | str] | None = None,
        secrets: Sequence[str] | None = None,
        cpus: float | None = None,
        memory: Size | None = None,
        pids: int | None = None,
        disk: Size | None = None,
        ttl: Duration | None = None,
        idle: Duration | None = None,
        labels: Mapping[str, str] | None = None,
        durable: bool = False,
        detached: bool = False,
        timeout: Duration | None = None,
        on_progress: OnProgress | None = None,
        # End of generated code.
    ) -> Sandbox:
        """Creates a copy of the template. The keywords are those of `sandfork.create_sandbox`."""
        options = dict(locals())
        return self._use(
            lambda keyed: _native.Environment_create_sandbox(keyed, options), on_progress
        )

    def open_session(
        self,
        session: str,
        # Generated: keywords Environment.open_session
        *,
        from_snapshot: Snapshot | str | None = None,
        cwd: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        network: NetworkMode | NetworkPolicy | None = None,
        host_ports: Sequence[int | str] | None = None,
        secrets: Sequence[str] | None = None,
        cpus: float | None = None,
        memory: Size | None = None,
        pids: int | None = None,
        disk: Size | None = None,
        ttl: Duration | None = None,
        idle: Duration | None = 300,
        labels: Mapping[str, str] | None = None,
        parent: str | None = None,
        on_progress: OnProgress | None = None,
        # End of generated code.
    ) -> Sandbox:
        """Returns the sandbox of a named session, and creates or starts it if need be.

        The sandbox is detached and durable. It stops after `idle`, and the next call starts it
        again. With `parent`, it is that session's sandbox. Only `network` and `host_ports` affect a
        session that already exists.
        """
        options = dict(locals())
        return self._use(
            lambda keyed: _native.Environment_open_session(keyed, session, options), on_progress
        )

    # Generated: methods Environment
    @property
    def provider(self) -> Provider:
        """The provider on which its sandboxes run."""
        return _native.Environment_provider(self)

    def find_session(self, session: str) -> Sandbox | None:
        """Returns a session's sandbox, without starting it."""
        return _native.Environment_find_session(self, session)

    def destroy_session(self, session: str) -> bool:
        """Removes a session, and returns whether there was one."""
        return _native.Environment_destroy_session(self, session)

    # End of generated code.
