"""Describing a sandbox once, preparing it once, and making copies of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from . import _native
from ._errors import InvalidInputError
from ._provider import Provider, provider_of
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
from ._sandbox import Sandbox, with_limits
from ._steps import KeyedSteps, Steps

_T = TypeVar("_T")

_FROM_THE_ENVIRONMENT = dict.fromkeys(
    ["provider", "image", "pull_policy", "from_snapshot", "trust_host_ca", "rename_assist"]
)


class Environment:
    """An image and the steps that prepare it. Each step is cached as a snapshot.

    Args:
        prepare: Shell commands and functions, or just one. A function gets a sandbox with the
            files of the step before, and fails by raising. `Step` says when it runs again.
        project: The folder that may hold `sandbox/Dockerfile`, `sandbox/workspace/` and
            `sandbox/skills/`, and to which the sessions belong.
        host_env: As for `create_sandbox`. Records of attempts mask the values that it reads.
        network: With `secrets`, for the sandboxes that are made of it. Default: `allow-all`.
        prepare_network: With `prepare_secrets`, for the steps. Default: `allow-all`.
        memory: With `cpus`, `pids` and `disk`, the limits of the sandboxes that are made of it.
    """

    _handle: _native.Handle
    # Those of `_handle` match no entry of the cache, so prepare through `_use` or `_keyed`.
    _steps = KeyedSteps((), "prepare")

    def __init__(
        self,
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
    ) -> None:
        if project is not None and Path(project, "sandfork.toml").exists():
            raise InvalidInputError(f"{project} has a sandfork.toml; use Environment.from_project")
        provider = provider_of(provider)
        self._steps = KeyedSteps(prepare, "prepare")
        options = locals() | {"prepare": self._steps.unkeyed(), "ttl": None}
        self._handle = _native.make_environment(with_limits(options))._handle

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
        *,
        home: AnyPath | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Environment:
        """As the `sandfork.toml` in that folder has it. The keywords are for its `Provider`."""
        return _native.read_project(project, locals())

    @property
    def provider(self) -> Provider:
        return _native.environment_provider(self)

    def prepare(self, *, on_progress: OnProgress | None = None) -> Snapshot:
        """Makes the steps that are not cached, and returns the template."""
        options = dict(locals())
        return self._use(lambda keyed: _native.environment_prepare(keyed, options), on_progress)

    def create_sandbox(
        self,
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
    ) -> Sandbox:
        """A copy of the template. The keywords are those of `sandfork.create_sandbox`."""
        options = with_limits(locals() | _FROM_THE_ENVIRONMENT)
        return self._use(lambda keyed: _native.environment_create(keyed, options), on_progress)

    def open_session(
        self,
        session: str,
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
    ) -> Sandbox:
        """The sandbox of a named session, which is created or started if need be.

        It is detached and durable. It stops when `idle`, and the next call starts it again. With
        `parent`, it is that session's sandbox. All but `network` matter only for a new session.
        """
        options = with_limits(locals())
        return self._use(lambda keyed: _native.session_open(keyed, session, options), on_progress)

    def find_session(self, session: str) -> Sandbox | None:
        """A session's sandbox, without starting it."""
        return _native.session_find(self, session)

    def destroy_session(self, session: str) -> bool:
        """Removes a session, and returns whether there was one."""
        return _native.session_destroy(self, session)
