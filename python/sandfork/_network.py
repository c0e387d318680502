"""What a sandbox can reach, and what can reach it."""

from __future__ import annotations

from . import _native
from ._handles import SandboxBase
from ._records import (
    ExposedPort,
    NetworkMode,
    NetworkPolicy,
    NetworkStatus,
)


class Network:
    """Controls what a sandbox can connect to."""

    def __init__(self, sandbox: SandboxBase) -> None:
        self._sandbox = sandbox

    # Generated: methods Network
    def set_policy(self, policy: NetworkMode | NetworkPolicy) -> None:
        """Replaces the policy, or adds to it if `policy` has only `deny`.

        The connections that the new policy forbids are reset.
        """
        _native.Network_set_policy(self._sandbox, policy)

    def add_host_port(self, port: int | str) -> None:
        """Makes a TCP port of the host's loopback appear on the sandbox's.

        `HOST:INSIDE` gives the port another number inside. It replaces any host port that has the
        same number inside.
        """
        _native.Network_add_host_port(self._sandbox, port)

    def remove_host_port(self, inside: int) -> None:
        """Removes the host port that has this number inside, and resets its connections."""
        _native.Network_remove_host_port(self._sandbox, inside)

    def status(self) -> NetworkStatus:
        """Returns the connections that were refused, and the ports that are exposed."""
        return _native.Network_status(self._sandbox)

    # End of generated code.


class Ports:
    """Makes a sandbox's ports reachable from outside."""

    def __init__(self, sandbox: SandboxBase) -> None:
        self._sandbox = sandbox

    # Generated: methods Ports
    def expose(
        self,
        port: int,
        *,
        listen: int | None = None,
        any_user: bool = False,
        until_stop: bool = False,
    ) -> ExposedPort:
        """Makes a TCP port of the sandbox's loopback reachable, under any policy.

        A URL on this machine works again after a restart, and no snapshot or fork inherits it.

        Args:
            listen: The port of the host's loopback. Default: the one it has, or else a free one.
            any_user: Lets every user of the machine connect, not only you, root and your sandboxes.
                A provider whose URLs are public exposes no port without it.
            until_stop: Closes the port when the sandbox stops, unless it was already exposed.
        """
        return _native.Ports_expose(self._sandbox, port, locals())

    def close(self, port: int) -> None:
        """Undoes `expose`, and resets the port's connections."""
        _native.Ports_close(self._sandbox, port)

    # End of generated code.
