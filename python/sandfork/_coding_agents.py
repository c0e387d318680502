"""The agents that sandfork knows.

Paths start from `project`. A hook is a shell command, or a function that gets the sandbox. Keys
stay on the host.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from . import _native
from ._agent import Agent, Hook
from ._records import AnyPath, Duration


@dataclass(frozen=True)
class McpServer:
    """Has a `command`, which runs in the sandbox, or a `url`, which is reached from the host."""

    name: str
    _: KW_ONLY
    command: str | None = None
    args: Sequence[str] = ()
    env: Mapping[str, str] | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class RepoSkills:
    """From `owner/name` on GitHub, or from what `git clone` takes. A local skill is its path."""

    source: str
    _: KW_ONLY
    ref: str | None = None
    skills: Sequence[str] = ()


@dataclass(frozen=True)
class Marketplace:
    """`source` is as for skills, or a folder that starts with `./`. `sparse` is for codex."""

    name: str
    source: str
    _: KW_ONLY
    ref: str | None = None
    sparse: Sequence[str] = ()


@dataclass(frozen=True)
class Plugin:
    """Of claude-code or codex."""

    name: str
    marketplace: Marketplace


def claude_code_agent(
    *,
    project: AnyPath = ".",
    version: str | None = None,
    api_key: str | None = None,
    base_url: str | None = None,
    mcp_servers: Sequence[McpServer] = (),
    skills: Sequence[AnyPath | RepoSkills] = (),
    plugins: Sequence[Plugin] = (),
    settings_file: AnyPath | None = None,
    post_setup: Sequence[Hook] = (),
    pre_teardown: Sequence[Hook] = (),
    background_grace: Duration | None = None,
) -> Agent:
    """By default with `ANTHROPIC_API_KEY` or another of its logins, and `ANTHROPIC_BASE_URL`."""
    return _native.claude_code_agent(locals())._made_from(locals())


def codex_agent(
    *,
    project: AnyPath = ".",
    version: str | None = None,
    api_key: str | None = None,
    base_url: str | None = None,
    mcp_servers: Sequence[McpServer] = (),
    skills: Sequence[AnyPath | RepoSkills] = (),
    plugins: Sequence[Plugin] = (),
    config_file: AnyPath | None = None,
    post_setup: Sequence[Hook] = (),
    pre_teardown: Sequence[Hook] = (),
    background_grace: Duration | None = None,
) -> Agent:
    """By default with `CODEX_API_KEY` or another of its logins, and `CODEX_BASE_URL`."""
    return _native.codex_agent(locals())._made_from(locals())


def bub_agent(
    *,
    project: AnyPath = ".",
    version: str | None = None,
    api_key: str | None = None,
    api_base: str | None = None,
    skills: Sequence[AnyPath | RepoSkills] = (),
    python_plugins: Sequence[str] = (),
    post_setup: Sequence[Hook] = (),
    pre_teardown: Sequence[Hook] = (),
    background_grace: Duration | None = None,
) -> Agent:
    """By default with `BUB_API_KEY` and `BUB_API_BASE`. A plugin is a requirement for pip."""
    return _native.bub_agent(locals())._made_from(locals())


def command_agent(
    run: str, *, post_setup: Sequence[Hook] = (), pre_teardown: Sequence[Hook] = ()
) -> Agent:
    """A shell command that gets each prompt on stdin. Its stdout is the reply."""
    return _native.command_agent(locals())._made_from(locals())
