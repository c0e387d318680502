"""Sandboxes as actors."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import ray
import sandfork
import sandfork.ray
from machines import KEY, wait_until


@pytest.fixture
def template(store, repository, cluster):
    environment = sandfork.Environment(image="base", network="deny-all", prepare=["echo 0 >log"])
    ray.init(cluster.address, log_to_driver=False)
    wait_until(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"])
    yield sandfork.ray.share(environment.prepare(), registry=repository)
    ray.shutdown()  # This ends the test's actors.


def on(node):
    return {"label_selector": {"ray.io/node-id": node.id}}


def stdout(box, command):
    return ray.get(box.run.remote(command, check=True), timeout=120).stdout


@pytest.mark.parametrize("place", [0, 1])
def test_a_fork_stays_with_its_layers_while_there_is_room(
    place, template, cluster, registry, repository
):
    home, away = cluster.nodes[place], cluster.nodes[1 - place]
    box = sandfork.ray.create_sandbox(from_snapshot=template, actor_options=on(home))
    stdout(box, "echo 1 >>log")
    (first,) = sandfork.ray.fork(box)
    assert ray.get(first.node.remote()) == home.id
    assert len({user for user, _ in registry.downloads(repository)}) == 1

    others = sandfork.ray.fork(box, 2)
    assert ray.get([each.node.remote() for each in others]) == [away.id] * 2
    for number, each in enumerate([first, *others], 2):
        assert stdout(each, f"echo {number} >>log; cat log") == f"0\n1\n{number}\n"
    assert set(Counter(registry.downloads(repository)).values()) == {1}


def test_a_snapshot_outlives_its_node_and_a_key_stays_out_of_sight(
    template, cluster, registry, model, monkeypatch
):
    third = cluster.add("third")
    monkeypatch.setenv("MODEL_KEY", KEY)
    box = sandfork.ray.create_sandbox(
        from_snapshot=template, secrets=[f"MODEL_KEY@{model.url}"], actor_options=on(third)
    )
    ask = 'curl -sf -H "Authorization: $MODEL_KEY" $MODEL_KEY_URL >>log; cat log'
    assert stdout(box, ask) == "0\n1\n"
    saved = ray.get(box.snapshot.remote())
    cluster.kill(third)

    box = sandfork.ray.create_sandbox(from_snapshot=saved)
    assert stdout(box, ask) == "0\n1\n2\n"
    box.rollback.remote(saved)
    assert ray.get(box.read_bytes.remote("log")) == b"0\n1\n"
    assert KEY.encode() not in registry.content() + cluster.logs()
    with sandfork.create_sandbox(from_snapshot=sandfork.ray.adopt(saved)) as here:
        assert here.files.read_text("log") == "0\n1\n"


def test_the_sandbox_ends_with_the_actor_and_gc_takes_the_rest(template, cluster):
    node = sandfork.Provider(home=cluster.nodes[1].home)
    box = sandfork.ray.create_sandbox(from_snapshot=template, actor_options=on(cluster.nodes[1]))
    box.write.remote("run", "echo $0", mode=0o755)
    where = box.call.remote(lambda box, word: (os.environ["SANDFORK_HOME"], box.run(word)), "./run")
    home, result = ray.get(where)
    assert (home, result.stdout) == (str(cluster.nodes[1].home), "./run\n")
    saved = ray.get(box.snapshot.remote())
    assert len(node.list_sandboxes()) == 1

    del box
    wait_until(lambda: node.list_sandboxes() == [])
    assert {template.id, saved.id} <= {each.id for each in node.list_snapshots()}
    subprocess.run(["sandfork", "gc"], env={**os.environ, "SANDFORK_HOME": home}, check=True)
    assert node.list_snapshots() == []


def test_mistakes_come_back_as_our_own_errors(template):
    box = sandfork.ray.create_sandbox(image="missing", pull_policy="never")
    with pytest.raises(sandfork.NotFoundError, match="no image 'missing'"):
        stdout(box, "true")
    box = sandfork.ray.create_sandbox(from_snapshot=template)
    with pytest.raises(sandfork.CommandError, match="exited with 3"):
        stdout(box, "exit 3")
    with pytest.raises(TypeError, match="sandfork.ray.share"):
        sandfork.ray.create_sandbox(from_snapshot=template.id)
    with pytest.raises(TypeError, match="detached"):
        sandfork.ray.create_sandbox(detached=True)


def test_the_example_of_the_manual(template, store, repository, monkeypatch):
    store.tag_image("base", "default")
    monkeypatch.setenv("SANDFORK_REGISTRY", repository)
    page = Path(__file__).parents[3] / "docs/guides/scaling.md"
    (example,) = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", example], text=True, timeout=300)
    with sandfork.create_sandbox(from_snapshot=printed.split()[-1]) as box:
        assert box.files.read_text("log") == "start\nstep\n2\n"
