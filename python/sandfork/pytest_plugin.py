"""Gives each test that asks for `sandbox` a fresh one. Installing sandfork registers this."""

from collections.abc import Iterator

import pytest

import sandfork


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "sandbox(**keywords): those of Environment.create_sandbox, for the fixture"
    )


@pytest.fixture(scope="session")
def sandbox_environment() -> sandfork.Environment:
    """The environment of the `sandbox` fixture: the default image, with no network. Override it."""
    return sandfork.Environment(network="deny-all")


@pytest.fixture
def sandbox(
    request: pytest.FixtureRequest, sandbox_environment: sandfork.Environment
) -> Iterator[sandfork.Sandbox]:
    """A copy of `sandbox_environment` for this test alone."""
    markers = reversed(list(request.node.iter_markers("sandbox")))
    keywords = {name: value for marker in markers for name, value in marker.kwargs.items()}
    with sandbox_environment.create_sandbox(**keywords) as box:
        yield box
