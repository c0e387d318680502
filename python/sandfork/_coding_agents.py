"""The coding agents that sandfork can install.

Paths are relative to `project`. A hook is a shell command, or a function that gets the sandbox.
API keys stay on the host.
"""

from collections.abc import Sequence

from . import _native
from ._agent import Agent, Hook
from ._records import (
    AnyPath,
    Duration,
    McpServer,
    Plugin,
    RepoSkills,
)


def claude_code_agent(
    # Generated: keywords claude_code_agent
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
    # End of generated code.
) -> Agent:
    """Returns the claude-code agent.

    By default it uses `ANTHROPIC_API_KEY` or another of its logins, and `ANTHROPIC_BASE_URL`.
    """
    return _native.claude_code_agent(locals())._made_from(locals())


def codex_agent(
    # Generated: keywords codex_agent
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
    # End of generated code.
) -> Agent:
    """Returns the codex agent.

    By default it uses `CODEX_API_KEY` or another of its logins, and `CODEX_BASE_URL`.
    """
    return _native.codex_agent(locals())._made_from(locals())


def bub_agent(
    # Generated: keywords bub_agent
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
    # End of generated code.
) -> Agent:
    """Returns the bub agent.

    By default it uses `BUB_API_KEY` and `BUB_API_BASE`. A plugin is a requirement for pip.
    """
    return _native.bub_agent(locals())._made_from(locals())


def command_agent(
    run: str,
    # Generated: keywords command_agent
    *,
    post_setup: Sequence[Hook] = (),
    pre_teardown: Sequence[Hook] = (),
    # End of generated code.
) -> Agent:
    """Returns an agent that is a shell command.

    The command gets each prompt on stdin, and its stdout is the reply.
    """
    return _native.command_agent(locals())._made_from(locals())
