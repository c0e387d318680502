"""Runs one turn of bub, with the prompt on stdin and a line of JSON on stdout for each step.

bub writes its tape only at the end of a turn, so this is also a plugin that listens to its hooks.
usage: bub_reporter.py SESSION responses|own
"""

# mypy: disable-error-code="import-not-found, untyped-decorator, misc"
import contextlib
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from bub import hookimpl
from bub.builtin.model_runner import ModelRunner
from bub.builtin.shell_manager import shell_manager
from bub.skills import discover_skills

# Whatever bub and its plugins print must not come between the frames.
frames = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)


def say(kind: str, **fields: object) -> None:
    frames.write(json.dumps({"type": kind, **fields}, default=str) + "\n")


class Reporter:
    framework: Any = None
    finish_reason: str | None = None

    def __init__(self, framework: Any) -> None:
        Reporter.framework = framework
        self.ids = itertools.count(1)
        self.running: list[tuple[int, Any]] = []

    def start(self, call: Any) -> tuple[int, Any]:
        self.running.append((next(self.ids), call))
        say("tool_call", id=self.running[-1][0], name=call.tool, input=call.arguments)
        return self.running[-1]

    @hookimpl
    def after_llm_call(self, request: Any, result: Any, state: Any) -> None:
        status = getattr(result.error, "status_code", None)
        say(
            "reply",
            text=result.text,
            calls=len(result.tool_calls or ()),
            usage=result.usage,
            finish_reason=Reporter.finish_reason,
            error=result.error and f"{result.error} {getattr(result.error, 'code', None) or ''}",
            # An error in a stream has the stream's own status.
            status=None if status == 200 else status,
        )
        Reporter.finish_reason = None

    @hookimpl
    def before_tool_call(self, call: Any, state: Any) -> None:
        self.start(call)

    @hookimpl
    def after_tool_call(self, call: Any, result: Any, state: Any) -> None:
        # Another plugin may have changed the call, or answered it before we heard of it.
        alike = [each for each in self.running if each[1].tool == call.tool]
        same = [each for each in alike if each[1] == call]
        started = (same or alike or [self.start(call)])[0]
        self.running.remove(started)
        error = result.error and (result.error.__cause__ or result.error)
        say("tool_result", id=started[0], output=result.result, error=error)


def hear_finish_reasons() -> None:
    """No hook says why a reply ended, but bub shows each piece of it to its tracing."""
    trace = getattr(ModelRunner, "_trace_response", lambda _: None)

    def hear(response: Any) -> None:
        for choice in response.choices:
            Reporter.finish_reason = choice.finish_reason or Reporter.finish_reason
        trace(response)

    ModelRunner._trace_response = staticmethod(hear)


def use_responses() -> None:
    """Lets an API key use the client for OpenAI's Responses that bub has for ChatGPT logins."""
    from any_llm.providers.openai.base import BaseOpenAIProvider
    from bub.builtin.codex_provider import CodexCompletionChunkMapper, OpenaiCodexProvider

    class Responses(OpenaiCodexProvider):
        _init_client = BaseOpenAIProvider._init_client

        async def _response_stream_to_completion_chunks(
            self, events: AsyncIterator[Any], *, model: str
        ) -> AsyncIterator[Any]:
            mapper = CodexCompletionChunkMapper(model=model)
            async for event in events:
                # bub's own version drops the reason for these two, and part of the usage.
                if event.type == "response.failed":
                    raise RuntimeError(
                        f"{event.response.error.code}: {event.response.error.message}"
                    )
                if event.type not in ("response.completed", "response.incomplete"):
                    for chunk in mapper.map_event(event):
                        yield chunk
                    continue
                last = mapper._terminal_chunk(response=event.response)
                if usage := event.response.usage:
                    last.usage.prompt_tokens_details = usage.input_tokens_details
                    last.usage.completion_tokens_details = usage.output_tokens_details
                if cut := event.response.incomplete_details:
                    is_filtered = cut.reason == "content_filter"
                    last.choices[0].finish_reason = "content_filter" if is_filtered else "length"
                yield last

    create = ModelRunner.create_llm_client

    def choose(candidate: Any, arguments: dict[str, Any]) -> Any:
        if candidate.provider.value != "openai":
            return create(candidate, arguments)
        return Responses(**arguments, default_instructions=None)

    ModelRunner.create_llm_client = staticmethod(choose)


async def keep_shells(scope: object) -> None:
    """Takes the place of the clean-up in which bub ends its background commands."""


def is_running(process: Any) -> bool:
    with contextlib.suppress(ChildProcessError):
        return os.waitpid(process.pid, os.WNOHANG)[0] == 0
    return False


def adopt_background_commands() -> list[Any]:
    """Gives their output a reader that outlives this process, and returns those that still run."""
    shells = shell_manager._shells.values()
    processes = [getattr(shell.process, "process", shell.process) for shell in shells]
    for process, stream in itertools.product(processes, (1, 2)):
        pipe = process._transport.get_pipe_transport(stream)
        if not pipe.is_closing():
            source = pipe.get_extra_info("pipe")
            os.set_blocking(source.fileno(), True)
            nowhere = subprocess.DEVNULL
            subprocess.Popen(
                ["cat"], stdin=source, stdout=nowhere, stderr=nowhere, start_new_session=True
            )
    return [process for process in processes if is_running(process)]


def main() -> None:
    from bub.__main__ import app

    framework = Reporter.framework
    if not hasattr(framework._plugin_manager.hook.after_llm_call.spec, "name"):
        sys.exit("this version lacks the hooks that sandfork listens to")
    hear_finish_reasons()
    if sys.argv[2] == "responses":
        use_responses()
    shell_manager._close_scope = keep_shells
    say(
        "init",
        skills=[skill.name for skill in discover_skills(Path.cwd())],
        broken_plugins={
            name: status.detail
            for name, status in framework._plugin_status.items()
            if not status.is_success
        },
    )
    # It comes only if all is well with that.
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    failure = None
    try:
        app(["run", "--session-id", sys.argv[1], "--", prompt], standalone_mode=False)
    except Exception as error:  # noqa: BLE001
        failure = f"{type(error).__name__}: {error}"
    background = adopt_background_commands()
    if background:
        from opentelemetry import trace

        # This process may be killed from here on.
        getattr(trace.get_tracer_provider(), "force_flush", lambda: None)()
    say("end", error=failure, background=len(background))
    while background := [process for process in background if is_running(process)]:
        time.sleep(0.05)
    say("idle")


main()
