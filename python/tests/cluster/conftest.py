"""scripts/test-ray runs these tests, as root, in a network namespace that has only loopback."""

import os
import re
import shutil
import socket
import subprocess
import uuid
from pathlib import Path

import pytest
import sandfork
from machines import Cluster, Model, Registry


def packets_without_a_route():
    names, values = Path("/proc/net/snmp").read_text().splitlines()[:2]
    return int(values.split()[names.split().index("OutNoRoutes")])


@pytest.fixture(scope="session", autouse=True)
def closed_network():
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "WORLD" not in os.environ:
        pytest.exit("these tests start Ray, so run them with scripts/test-ray", returncode=2)
    yield
    assert packets_without_a_route() == 0, "something tried to reach another machine"


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"), 5000)
    os.environ["REGISTRY_AUTH_FILE"] = registry.login("driver")
    yield registry
    registry.process.kill()
    registry.process.wait()


@pytest.fixture
def repository(registry):
    return f"{registry.host}/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, registry):
    cluster = Cluster(tmp_path_factory.mktemp("nodes"), registry)
    # By default Ray takes 20 seconds to give a node up.
    quick_health_checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
    cluster.add("head", include_dashboard=False, _system_config=quick_health_checks)
    cluster.add("second")
    yield cluster
    cluster.close()


@pytest.fixture
def model():
    with Model() as model:
        yield model
        model.released.set()
        model.shutdown()


@pytest.fixture(scope="session")
def programs():
    """Returns the programs of a small image, with their libraries."""
    names = ["sh", "cat", "chmod", "curl", "grep", "head", "ls", "mkdir", "rm", "sleep", "tail"]
    paths = [shutil.which(name, path="/usr/bin") for name in names]
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", *paths], text=True))
    return sorted({"/bin/sh", *paths, *libraries})


@pytest.fixture
def store(tmp_path, monkeypatch, programs):
    """The local provider, with the image `base`, whose layer no node has seen."""
    monkeypatch.setenv("SANDFORK_HOME", str(tmp_path / "store"))
    (tmp_path / "mark").write_text(f"only in the image {uuid.uuid4()}")
    archive = tmp_path / "base.tar"
    tar = ["tar", "-chf", archive, "--owner=0", "--group=0", "-C", tmp_path, "mark", "-C", "/"]
    subprocess.run([*tar, *(path[1:] for path in programs)], check=True)
    provider = sandfork.Provider()
    provider.import_image(archive, "base")
    yield provider
    assert provider.check() == []
    provider.collect_garbage()
