"""Sandboxes as Ray actors, and snapshots that every node of the cluster can start from.

Each node needs this package and a store of its own. docs/guides/scaling.md has an example.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import ray

import sandfork

from . import _native
from ._ray_node import near
from ._records import AnyPath, Command, OnProgress
from ._sandbox import provider_of

__all__ = ["SandboxActor", "SharedSnapshot", "adopt", "create_sandbox", "fork", "share"]

_T = TypeVar("_T")


@dataclass(frozen=True)
class SharedSnapshot:
    """A snapshot whose files are in a registry. It outlives its sandbox, its node and the cluster.

    This object holds the snapshot's settings, including the sandbox's variables, so store it as
    carefully as you would those.
    """

    id: str
    registry: str
    node: str | None
    """The id of the Ray node that took it, and so has its layers."""
    _shipment: str = field(repr=False)


def _shared(descriptor: str, registry: str, node: str | None) -> SharedSnapshot:
    return SharedSnapshot(json.loads(descriptor)["snapshot"]["id"], registry, node, descriptor)


def _registry_or_default(registry: str | None) -> str:
    return registry or os.environ.get("SANDFORK_REGISTRY", "")


def _require(registry: str) -> str:
    if not registry:
        raise sandfork.InvalidInputError(
            "a shared snapshot needs a repository that every node can reach: "
            "give registry='HOST/NAME', or export SANDFORK_REGISTRY"
        )
    return registry


def share(
    snapshot: sandfork.Snapshot | str,
    *,
    registry: str | None = None,
    provider: sandfork.Provider | str = "local",
    on_progress: OnProgress | None = None,
) -> SharedSnapshot:
    """Pushes those layers of a snapshot of this machine that the registry lacks.

    `registry` is a repository, such as `registry.example/snapshots`. Default: `$SANDFORK_REGISTRY`.
    """
    registry = _require(_registry_or_default(registry))
    options = {"on_progress": on_progress}
    descriptor = _native.push_snapshot(provider_of(provider), snapshot, registry, options)
    return _shared(descriptor, registry, None)


def adopt(
    snapshot: SharedSnapshot,
    name: str | None = None,
    *,
    provider: sandfork.Provider | str = "local",
) -> sandfork.Snapshot:
    """Adds a shared snapshot to this machine, with the same id. Its first use fetches its files."""
    return _native.adopt_snapshot(provider_of(provider), snapshot._shipment, name or "")


@dataclass(frozen=True, repr=False)
class _Setup:
    registry: str
    start: SharedSnapshot | None
    keywords: dict[str, Any]
    keys: dict[str, str]


class SandboxActor:
    """One sandbox on some node, from `create_sandbox`. Call its methods with `.remote(...)`.

    The sandbox ends with the actor. If it could not be created, each call raises the reason.
    """

    def __init__(self, setup: _Setup) -> None:
        os.environ.update(setup.keys)
        self._registry = setup.registry
        self._provider = sandfork.Provider()
        self._created: sandfork.Sandbox | Exception
        try:
            start = self._adopt(setup.start) if setup.start else None
            self._created = sandfork.create_sandbox(
                provider=self._provider, from_snapshot=start, **setup.keywords
            )
        except Exception as error:  # noqa: BLE001
            self._created = error

    def _adopt(self, snapshot: SharedSnapshot) -> sandfork.Snapshot:
        return _native.adopt_snapshot_as_cache(self._provider, snapshot._shipment)

    def _sandbox(self) -> sandfork.Sandbox:
        if isinstance(self._created, Exception):
            raise self._created
        return self._created

    def run(self, command: Command, **keywords: Any) -> sandfork.RunResult:
        """Runs a command, like `Sandbox.run`."""
        return self._sandbox().run(command, **keywords)

    def read_bytes(self, path: AnyPath) -> bytes:
        """Reads a file, like `Files.read_bytes`."""
        return self._sandbox().files.read_bytes(path)

    def write(self, path: AnyPath, content: str | bytes, *, mode: int | None = None) -> None:
        """Writes a file, like `Files.write`."""
        self._sandbox().files.write(path, content, mode=mode)

    def call(self, function: Callable[..., _T], *arguments: Any, **keywords: Any) -> _T:
        """Calls `function(sandbox, ...)` on the node, where all of `Sandbox` is at hand."""
        return function(self._sandbox(), *arguments, **keywords)

    def snapshot(self) -> SharedSnapshot:
        """Takes a snapshot, and returns once the registry has it."""
        options = {"on_progress": None}
        descriptor = _native.push_sandbox(self._sandbox(), _require(self._registry), options)
        return _shared(descriptor, self._registry, self.node())

    def rollback(self, snapshot: SharedSnapshot) -> None:
        """Rolls back to a snapshot from any node, like `Sandbox.rollback`."""
        self._sandbox().rollback(self._adopt(snapshot))

    def node(self) -> str:
        """Returns the id of the actor's Ray node."""
        node: str = ray.get_runtime_context().get_node_id()
        return node


_Actor: Any = ray.remote(SandboxActor)


def _keys_for(keywords: dict[str, Any], start: SharedSnapshot | None) -> dict[str, str]:
    """Returns the variables of this process that the sandbox's secrets and `host_env` read."""
    inherited = json.loads(start._shipment)["snapshot"]["settings"] if start else {}
    if keywords.get("secrets") is not None:
        names = [secret.partition("@")[0].partition(":")[0] for secret in keywords["secrets"]]
    else:
        names = [secret["variable"] for secret in inherited.get("secrets", [])]
    for text in {**inherited.get("host_env", {}), **(keywords.get("host_env") or {})}.values():
        names += re.findall(r"(?<!\$)\$\{(\w+)", text)
    return {name: os.environ[name] for name in names if name in os.environ}


def create_sandbox(
    *,
    from_snapshot: SharedSnapshot | None = None,
    registry: str | None = None,
    actor_options: dict[str, Any] | None = None,
    **keywords: Any,
) -> ray.actor.ActorHandle[SandboxActor]:
    """Returns a `SandboxActor` at once. It starts when a node has a CPU to spare.

    Args:
        from_snapshot: The node that took it is preferred. Any other fetches the layers it lacks.
        registry: For its snapshots. Default: that of `from_snapshot`, or `$SANDFORK_REGISTRY`.
        actor_options: Ray's, such as `num_cpus`, which is 1 unless it is given.
        keywords: Those of `sandfork.create_sandbox`. A variable of a secret or of `host_env` is
            read here, or on the node if it is not set here.
    """
    if not isinstance(from_snapshot, SharedSnapshot | None):
        raise TypeError("`from_snapshot`: expected a SharedSnapshot, as from sandfork.ray.share")
    for name in keywords.keys() & {"provider", "detached"}:
        raise TypeError(f"`{name}`: an actor's sandbox is on its node, and ends with it")
    setup = _Setup(
        _registry_or_default(registry or (from_snapshot.registry if from_snapshot else None)),
        from_snapshot,
        keywords,
        _keys_for(keywords, from_snapshot),
    )
    strategy = near(from_snapshot.node if from_snapshot else None)
    options = {"num_cpus": 1, "scheduling_strategy": strategy, **(actor_options or {})}
    # By reference, since Ray's control store keeps the arguments of an actor, and these hold keys.
    actor: ray.actor.ActorHandle[SandboxActor] = _Actor.options(**options).remote(ray.put(setup))
    return actor


def fork(
    sandbox: ray.actor.ActorHandle[SandboxActor],
    count: int = 1,
    *,
    actor_options: dict[str, Any] | None = None,
) -> list[ray.actor.ActorHandle[SandboxActor]]:
    """Returns forks of one instant: on the sandbox's node while it has room, and then on others."""
    if count < 1:
        raise sandfork.InvalidInputError("`count` must be at least 1")
    taken: ray.ObjectRef[SharedSnapshot] = sandbox.snapshot.remote()
    snapshot = ray.get(taken)
    return [
        create_sandbox(from_snapshot=snapshot, actor_options=actor_options) for _ in range(count)
    ]
