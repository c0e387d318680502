"""Snapshots that go from one store to another through a registry."""

import dataclasses
import json
import os
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sandfork
from machines import KEY
from sandfork.ray import adopt, share


@pytest.fixture
def other(tmp_path):
    provider = sandfork.Provider(home=tmp_path / "other")
    yield provider
    assert provider.check() == []


def change(script, start=None, **keywords):
    origin = {"from_snapshot": start} if start else {"image": "base", "network": "deny-all"}
    with sandfork.create_sandbox(**origin, **keywords) as box:
        box.run(script, check=True)
        return box.snapshot()


def output(provider, snapshot, script):
    with sandfork.create_sandbox(provider=provider, from_snapshot=snapshot) as box:
        return box.run(script, check=True).stdout


def test_it_arrives_with_its_id_settings_and_history(store, other, registry, repository):
    first = change("mkdir d e; echo 1 >d/old; echo 1 >gone", env={"TOKEN": KEY}, user="7")
    second = change("rm -r d gone; mkdir d; echo 2 >d/new", first)
    shared = pickle.loads(pickle.dumps(share(second, registry=repository)))
    assert KEY not in repr(shared)
    assert KEY.encode() not in registry.content()

    assert adopt(shared, "mine", provider=other) == dataclasses.replace(second, name="mine")
    assert other.check() == []
    assert registry.downloads(repository) == []
    assert output(other, "mine", "echo $TOKEN * d/*") == f"{KEY} d e d/new\n"
    assert other.diff("mine", patch=True) == store.diff(second, patch=True) != []


def test_a_layer_goes_up_once_and_down_once_however_many_ask(store, other, registry, repository):
    template = change("echo shared >shared")
    snapshots = [change(f"echo {number} >own", template) for number in range(4)]
    with ThreadPoolExecutor(8) as pool:
        shared = list(pool.map(lambda each: share(each, registry=repository), snapshots))
        read = pool.map(
            lambda each: output(other, adopt(each, provider=other), "cat own"), shared * 2
        )
        assert list(read) == ["0\n", "1\n", "2\n", "3\n"] * 2
    layers = {layer for each in snapshots for layer in registry.layers(repository, each.id)}
    assert len(layers) == 6
    for transfers in (
        registry.uploads(repository),
        [blob for _, blob in registry.downloads(repository)],
    ):
        assert Counter(blob for blob in transfers if blob in layers) == dict.fromkeys(layers, 1)


def test_what_comes_back_stands_on_the_layers_that_left(store, other, registry, repository):
    there = adopt(share(change("echo 1 >one"), registry=repository), provider=other)
    child = share(change("echo 2 >two", there, provider=other), registry=repository, provider=other)
    before = len(registry.downloads(repository))
    assert output(store, adopt(child), "cat one two") == "1\n2\n"
    *old, new = registry.layers(repository, child.id)
    assert old == registry.layers(repository, there.id)
    assert {blob for _, blob in registry.downloads(repository)[before:]} & {*old, new} == {new}


def test_a_registry_that_lacks_the_earlier_layers_gets_them(store, other, repository, registry):
    snapshot = change("echo 1 >one")
    share(snapshot, registry=repository)
    registry.forget_all()
    shared = share(change("echo 2 >two", snapshot), registry=repository)
    assert output(other, adopt(shared, provider=other), "cat one two") == "1\n2\n"


def test_a_long_episode_stays_within_the_layers_of_an_image(store, other, registry, repository):
    with sandfork.create_sandbox(image="base", network="deny-all") as box:
        box.run("echo 0 >log.0", check=True)
        first = box.snapshot()
        shipment = json.loads(share(first, registry=repository)._shipment)
        # As if each of many steps had been shared, and their layers merged since.
        for notes in (store_folder() / "layers").glob("*/shipped.json"):
            if json.loads(notes.read_text())["layers"] == shipment["layers"]:
                notes.write_text(json.dumps({"layers": shipment["layers"] * 128}))
        box.run("echo 1 >log.1", check=True)
        last = share(box.snapshot(), registry=repository)
    assert len(registry.layers(repository, last.id)) == 3
    assert output(other, adopt(last, provider=other), "cat log.*") == "0\n1\n"


def store_folder():
    return Path(os.environ["SANDFORK_HOME"], "store")


def test_it_can_be_deleted_and_adopted_again_at_once(store, repository):
    shared = share(change("echo 1 >one"), registry=repository)
    for _ in range(5):
        assert store.delete_snapshot(shared.id)
        assert output(store, adopt(shared), "cat one") == "1\n"
    store.collect_garbage()
    assert output(store, shared.id, "cat one") == "1\n"


def test_files_that_the_registry_lost_are_an_error_that_names_it(
    store, other, registry, repository
):
    shared = share(change("true"), registry=repository)
    registry.forget_all()
    with pytest.raises(sandfork.NotFoundError, match=f"files of {shared.id} from '{repository}'"):
        output(other, adopt(shared, provider=other), "true")
    assert other.delete_snapshot(shared.id)


@pytest.mark.parametrize("name", ["snapshots", "me/snapshots", "localhost/a:1", "localhost/A", ""])
def test_a_repository_needs_a_host_and_no_tag(name):
    with pytest.raises(sandfork.InvalidInputError, match="repository"):
        share("any", registry=name)
