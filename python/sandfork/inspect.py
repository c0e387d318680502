"""The sandbox environment `sandfork` for Inspect. Installing sandfork registers this."""

import errno
import os
import shlex
from pathlib import Path
from typing import Literal, NoReturn, overload

from inspect_ai.util import (
    ComposeConfig,
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    is_compose_yaml,
    is_dockerfile,
    sandboxenv,
)

import sandfork
from sandfork import aio

__all__ = ["SandforkEnvironment"]

_PROJECT_FILE = "sandfork.toml"
# All but the first are the files that Inspect's Docker sandbox looks for. They are listed so that
# they can be refused, because ignoring one would score the task in the wrong image.
_CONFIG_FILES = [
    _PROJECT_FILE,
    *("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml", "Dockerfile"),
    ".compose.yaml",
]
# Inspect wants files read and written with a user's rights, where `Files` has root's. As root, our
# own commands must not come from a folder on the image's PATH that the agent can write to.
_OWN_ENV = {"PATH": "/usr/bin:/bin", "LC_ALL": "C"}
_READ = 'exec head -c "$2" <"$1"'
_WRITE = 'mkdir -p -- "$(dirname -- "$1")" && exec cat >"$1"'
_IS_RUNNABLE = 'p=$(command -v -- "$1") && [ -f "$p" ] && [ -x "$p" ] || exit 1'
_FILE_TIMEOUT = 120
# The shell and its tools report the cause of a failure only in these words.
_FILE_ERRORS = {
    "Permission denied": errno.EACCES,
    "Is a directory": errno.EISDIR,
    "Not a directory": errno.ENOTDIR,
    "No such file": errno.ENOENT,
    "no such file": errno.ENOENT,
}


def _refuse_dockers(config: str) -> NoReturn:
    raise sandfork.UnsupportedError(
        f"sandfork cannot run a task from {config}: it does not build a task's Dockerfile or read "
        f"Compose files. Describe the sandbox in a {_PROJECT_FILE} beside the task, or name an "
        'image, as in sandbox=("sandfork", IMAGE)'
    )


def _environment_of(config: SandboxEnvironmentConfigType | None) -> aio.Environment:
    if config is None:
        # Inspect looks for no file if only a sample names the sandbox. Its Docker sandbox then
        # looks in the working folder.
        config = next((name for name in _CONFIG_FILES if os.path.isfile(name)), None)
    if isinstance(config, ComposeConfig):
        _refuse_dockers("a ComposeConfig")
    if is_dockerfile(config) or is_compose_yaml(config):
        _refuse_dockers(config)
    if config is not None and not isinstance(config, str):
        raise TypeError(f"the configuration is an image, or the path of a {_PROJECT_FILE}")
    if config is None or Path(config).name != _PROJECT_FILE:
        if config is not None and Path(config).is_file():
            raise ValueError(f"sandfork reads a {_PROJECT_FILE}, not {config}")
        return aio.Environment(sandfork.Environment(image=config, network="deny-all"))
    return aio.Environment(sandfork.Environment.from_project(Path(config).resolve(True).parent))


@sandboxenv(name="sandfork")
class SandforkEnvironment(SandboxEnvironment):
    """`Task(sandbox="sandfork")`: each sample gets a copy of one template.

    The configuration is the path of a `sandfork.toml`, or an image, which then has no network.
    `sandbox().as_type(SandforkEnvironment).sandbox` is there to snapshot and fork.
    """

    def __init__(self, sandbox: aio.Sandbox) -> None:
        super().__init__()
        self.sandbox = sandbox

    @classmethod
    def config_files(cls) -> list[str]:
        # Inspect takes the first that exists. With Docker's names here, it also hands over the
        # Dockerfile or Compose file of a task or a sample that was written for another sandbox.
        return list(_CONFIG_FILES)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        await _environment_of(config).prepare()

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        environment = _environment_of(config)
        return {"default": cls(await environment.create_sandbox(labels={"inspect": task_name}))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls).sandbox.destroy()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        try:
            result = await self._run(cmd, input, cwd, env, user, timeout, limit)
        except SandboxUnavailableError as error:
            cause = error.__cause__
            lacks_path = (
                isinstance(cause, sandfork.NotFoundError) and cause._detail == "unusable_cwd"
            )
            if cwd is None or not lacks_path:
                raise
            return ExecResult(False, 1, "", str(error))
        if result.timed_out:
            output = result.stdout + result.stderr
            raise SandboxTimeoutError(f"timed out after {timeout} s", output, reason="command")
        if result.stdout_truncated or result.stderr_truncated:
            raise OutputLimitExceededError(
                SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, result.stdout + result.stderr
            )
        # A program may also exit with 126 by itself, which is an ordinary result.
        if result.exit_code == 126:
            probe = ["/bin/sh", "-c", _IS_RUNNABLE, "sh", cmd[0]]
            if (await self._run(probe, None, cwd, env, user, _FILE_TIMEOUT, limit)).exit_code == 1:
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(result.ok, result.exit_code, result.stdout, result.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self._on_file(_WRITE, file, user, contents)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        result = await self._on_file(_READ, file, user)
        if result.stdout_truncated:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return result.stdout_bytes.decode() if text else result.stdout_bytes

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        as_user = ["--user", user] if user else []
        command = ["sandfork", "exec", "-it", *as_user, self.sandbox.id, "--", "sh", "-l"]
        return SandboxConnection(type="sandfork", command=shlex.join(command))

    async def _on_file(
        self, script: str, file: str, user: str | None, contents: str | bytes | None = None
    ) -> sandfork.RunResult:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        command = ["/bin/sh", "-c", script, "sh", file, str(limit + 1)]
        result = await self._run(command, contents, None, _OWN_ENV, user, _FILE_TIMEOUT, limit)
        if result.timed_out:
            raise TimeoutError(f"{file!r} took over {_FILE_TIMEOUT} s; is it a pipe?")
        if result.ok:
            return result
        reason = result.stderr.strip().rpartition(": ")[2]
        known = (number for text, number in _FILE_ERRORS.items() if reason.startswith(text))
        raise OSError(next(known, errno.EIO), reason, file)

    async def _run(
        self,
        command: list[str],
        input: str | bytes | None,
        cwd: str | None,
        env: dict[str, str] | None,
        user: str | None,
        timeout: int | None,
        limit: int,
    ) -> sandfork.RunResult:
        try:
            return await self.sandbox.run(
                command, input=input, cwd=cwd, env=env, user=user, timeout=timeout, max_output=limit
            )
        except sandfork.NotFoundError as error:
            if error._detail == "missing_account":
                raise SandboxUserUnsupportedError(str(error)) from error
            raise SandboxUnavailableError(str(error)) from error
        except (sandfork.ConflictError, sandfork.UnavailableError) as error:
            raise SandboxUnavailableError(str(error)) from error
