"""Inspect's own checks of a sandbox environment, and a whole task."""

import re

import inspect_ai
import pytest
import sandfork
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import ComposeConfig, ComposeService
from inspect_ai.util._sandbox.docker.docker import DockerSandboxEnvironment
from inspect_ai.util._sandbox.self_check import *
from sandfork.inspect import SandforkEnvironment

# The checks add users with this command, which the default image lacks.
ADDUSER = r"""printf '#!/bin/sh\nfor name; do :; done\n[ $name = --help ] || exec useradd -m $name' |
    sudo install -m755 /dev/stdin /usr/local/bin/adduser"""


@pytest.fixture
async def sandbox_env(tmp_path):
    config = tmp_path / "sandfork.toml"
    config.write_text(f"[environment]\nnetwork = 'deny-all'\nprepare = ['''{ADDUSER}''']")
    environments = await SandforkEnvironment.sample_init("check", str(config), {})
    yield environments["default"]
    await SandforkEnvironment.sample_cleanup("check", str(config), environments, False)


async def test_a_missing_folder_fails_only_the_command(sandbox_env):
    result = await sandbox_env.exec(["true"], cwd="/home/user/absent", user="root")
    assert (result.success, "absent" in result.stderr) == (False, True)


async def test_only_a_program_that_cannot_be_run_is_a_permission_error(sandbox_env):
    result = await sandbox_env.exec(["sh", "-c", "echo 'sandfork: no' >&2; exit 126"])
    assert result.returncode == 126
    with pytest.raises(PermissionError):
        await sandbox_env.exec(["/etc/passwd"])


def test_a_task_runs_its_tool_in_a_closed_sandbox(tmp_path, unique, monkeypatch):
    monkeypatch.setattr(
        "socket.getaddrinfo", lambda host, *_, **__: pytest.fail(f"asks for {host}")
    )

    def answer(messages, *_):
        if messages[-1].role == "tool":
            output = ModelOutput.from_content("mockllm", messages[-1].text)
        else:
            command = "cat given.txt made.txt; ls /sys/class/net"
            output = ModelOutput.for_tool_call("mockllm", "bash", {"command": command})
        output.usage = ModelUsage()  # Otherwise Inspect would download a tokenizer.
        return output

    sample = Sample("Go", target="a\nb\nlo", files={"given.txt": "a\n"}, setup="echo b >made.txt")
    task = inspect_ai.Task(
        [sample],
        solver=[use_tools(bash()), generate()],
        scorer=includes(),
        sandbox="sandfork",
        name=unique,
    )
    model = get_model("mockllm/model", custom_outputs=answer)
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path), display="none", epochs=2)
    assert (log.status, log.error) == ("success", None)
    assert log.results.scores[0].metrics["accuracy"].value == 1
    assert sandfork.Provider().list_sandboxes({"inspect": unique}) == []


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    """Runs a task in `tmp_path`, which is then the task's folder. Returns its log."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))

    def run(of_task="sandfork", of_sample=None, of_eval=None):
        task = inspect_ai.Task([Sample("Go", sandbox=of_sample)], solver=[], sandbox=of_task)
        options = {"log_dir": str(tmp_path / "logs"), "display": "none", "sandbox": of_eval}
        return inspect_ai.eval(task, model="mockllm/model", **options)[0]

    return run


def assert_refused(log, name):
    assert (log.status, log.results) == ("error", None)
    assert re.search(f"cannot run a task from .*{name}:", log.error.message)


@pytest.mark.parametrize("name", [*DockerSandboxEnvironment.config_files(), ".compose.yaml"])
def test_a_file_for_docker_beside_the_task_is_refused_by_name(evaluate, tmp_path, name):
    (tmp_path / name).write_text("")
    assert_refused(evaluate(), name)


COMPOSE = ComposeConfig(services={"default": ComposeService(image="python")})


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"of_task": ("sandfork", "sub/web.Dockerfile")}, "web.Dockerfile"),
        ({"of_task": ("sandfork", "absent-compose.yaml")}, "absent-compose.yaml"),
        ({"of_task": ("sandfork", COMPOSE)}, "ComposeConfig"),
        ({"of_task": ("docker", "sub/web.Dockerfile"), "of_eval": "sandfork"}, "web.Dockerfile"),
        ({"of_task": ("docker", COMPOSE), "of_eval": "sandfork"}, "ComposeConfig"),
        ({"of_sample": ("docker", "sub/web.Dockerfile")}, "web.Dockerfile"),
    ],
)
def test_a_configuration_for_docker_is_refused_by_name(evaluate, tmp_path, keywords, name):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/web.Dockerfile").write_text("FROM python")
    assert_refused(evaluate(**keywords), name)


def test_only_a_sandfork_toml_or_an_image_takes_the_place_of_a_dockerfile(evaluate, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM python")
    assert_refused(evaluate(of_task=None, of_sample="sandfork"), "Dockerfile")
    assert evaluate(("sandfork", "default")).status == "success"
    (tmp_path / "sandfork.toml").write_text("[environment]\nnetwork = 'deny-all'")
    assert evaluate().status == "success"
