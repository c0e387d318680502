"""The places where sandboxes run, with their snapshots and images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from . import _native
from ._records import (
    AnyPath,
    Change,
    Diagnosis,
    DiskUsage,
    Finding,
    Image,
    OnProgress,
    SandboxInfo,
    Snapshot,
)

if TYPE_CHECKING:
    from ._sandbox import Sandbox


class Provider:
    """`local`, `docker`, `e2b`, `daytona`, `vercel`, `upstash`, `box` or `railway`.

    `home` is the store, by default `$SANDFORK_HOME`. `variables` are read in place of this
    process's, such as `E2B_API_KEY`. Wherever a call takes an id, a name works too. Listings are
    oldest first. A deletion returns whether there was anything to delete.
    """

    _handle: _native.Handle

    def __init__(
        self,
        name: str = "local",
        *,
        home: AnyPath | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._handle = _native.make_provider(name, locals())._handle

    @property
    def name(self) -> str:
        return _native.provider_name(self)

    def capabilities(self) -> dict[str, str]:
        """What it can do, and in which mode. Anything else is an `UnsupportedError`."""
        return _native.capabilities(self)

    def diagnose(self) -> list[Diagnosis]:
        """As `sandfork doctor`."""
        return _native.diagnose(self)

    def connect(self, sandbox: str) -> Sandbox:
        """The result is detached: the sandbox stays when it is dropped."""
        return _native.connect(self, sandbox)

    def list_sandboxes(self, labels: Mapping[str, str] | None = None) -> list[SandboxInfo]:
        """Those that have all of these labels."""
        return _native.list_sandboxes(self, labels or {})

    def destroy(self, sandbox: str) -> bool:
        """Removes a sandbox's processes and files."""
        return _native.destroy_sandbox(self, sandbox)

    def list_snapshots(self) -> list[Snapshot]:
        """Of all its sandboxes, past and present."""
        return _native.list_snapshots(self)

    def find_snapshot(self, snapshot: str) -> Snapshot | None:
        """By its id or name."""
        return _native.find_snapshot(self, snapshot)

    def delete_snapshot(self, snapshot: Snapshot | str) -> bool:
        """Sandboxes that were created from it keep their files."""
        return _native.delete_snapshot(self, snapshot)

    def diff(
        self,
        snapshot: Snapshot | str,
        since: Snapshot | str | None = None,
        *,
        patch: bool = False,
        within: AnyPath = "/",
        paths: Sequence[str] = (),
        binary: bool = False,
    ) -> list[Change]:
        """What changed up to a snapshot: since another, or else since its source was created."""
        return _native.diff_snapshot(self, snapshot, locals())

    def export_snapshot(
        self,
        snapshot: Snapshot | str,
        file: AnyPath,
        *,
        since: Snapshot | str | None = None,
        with_env: bool = False,
        on_progress: OnProgress | None = None,
    ) -> None:
        """Writes all its files and settings, or only what differs from `since`.

        The values that were given as `env` are left out, unless `with_env` is set.
        """
        _native.export_snapshot(self, snapshot, file, locals())

    def import_snapshot(
        self,
        file: AnyPath,
        name: str | None = None,
        *,
        onto: Snapshot | str | None = None,
        on_progress: OnProgress | None = None,
    ) -> Snapshot:
        """Leaves out secrets, host ports and `allow` entries. `onto` is the copy of `since`."""
        return _native.import_snapshot(self, file, locals())

    def pull_image(self, reference: str, *, on_progress: OnProgress | None = None) -> Image:
        """Asks the registry, with the user's logins."""
        return _native.pull_image(self, reference, locals())

    def push_image(
        self,
        image: str,
        reference: str,
        *,
        with_env: bool = False,
        on_progress: OnProgress | None = None,
    ) -> str:
        """Pushes an image, or a snapshot by its id. Returns the reference with its digest.

        The values that were given as `env` are left out, unless `with_env` is set.
        """
        return _native.push_image(self, image, reference, locals(), with_env)

    def build_image(
        self,
        context: AnyPath,
        name: str,
        *,
        trust_host_ca: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Image:
        """From the `Dockerfile` in that folder."""
        return _native.build_image(self, context, name, locals())

    def tag_image(self, image: str, name: str) -> Image:
        """Gives it one more name."""
        return _native.tag_image(self, image, name)

    def import_image(
        self, archive: AnyPath, name: str, *, on_progress: OnProgress | None = None
    ) -> Image:
        """From an OCI archive, a `docker save` file or a root filesystem tar."""
        return _native.import_image(self, archive, name, locals())

    def list_images(self) -> list[Image]:
        """One for each name."""
        return _native.list_images(self)

    def delete_image(self, image: str) -> bool:
        """Sandboxes and snapshots keep their files."""
        return _native.delete_image(self, image)

    def disk_usage(self, *, on_progress: OnProgress | None = None) -> list[DiskUsage]:
        """As `sandfork df`."""
        return _native.disk_usage(self, locals())

    def check(self, *, on_progress: OnProgress | None = None) -> list[Finding]:
        """What in the store is damaged, or may be. Changes nothing."""
        return _native.check(self, locals())

    def collect_garbage(self, *, on_progress: OnProgress | None = None) -> list[Finding]:
        """Removes what crashes left behind, and returns what that was. Safe at any time."""
        return _native.collect_garbage(self, locals())

    def __repr__(self) -> str:
        return f"<sandfork.Provider {self.name}>"


def provider_of(provider: Provider | str) -> Provider:
    return Provider(provider) if isinstance(provider, str) else provider
