"""The package as a whole: its generated parts, its imports and its pytest plugin."""

import ast
import dataclasses
import graphlib
import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest
import sandfork
from sandfork import _native, aio

TOP = Path(__file__).parents[2]


def public(thing):
    return {name for name in vars(thing) if not name.startswith("_")}


def test_the_generated_files_are_up_to_date():
    program = TOP / "build/src/api/sandfork-api-schema"
    command = [sys.executable, TOP / "python/generate.py", "--check", program]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_handwritten_experiment_has_the_fields_and_defaults_of_the_schema():
    schema = json.loads((TOP / "docs/reference/api.schema.json").read_text())
    described = schema["$defs"]["Experiment"]["properties"]
    written = {each.name: each.default for each in dataclasses.fields(sandfork.Experiment)}
    assert written.keys() == described.keys()
    for name, field in described.items():
        if field.get("default", "") != "":
            assert written[name] == field["default"], name


def modules_imported_by(path, modules):
    """Imports inside functions and under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(filter(None, ["sandfork" * node.level, node.module]))
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, module, *_ in (f"{name}.".split(".") for name in names):
            if package == "sandfork":
                yield module if module in modules else "__init__"


def test_the_package_has_no_import_cycle():
    paths = list((TOP / "python/sandfork").glob("*.py"))
    modules = {path.stem for path in paths} | {"_native"}
    graph = {path.stem: set(modules_imported_by(path, modules)) for path in paths}
    assert "aio" in graph["__init__"] and "__init__" in graph["ray"]
    graphlib.TopologicalSorter(graph).prepare()


def test_the_stub_has_what_the_module_has():
    stub = ast.parse((TOP / "python/sandfork/_native.pyi").read_text())
    names = {node.name for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert names | {"version"} == public(_native)


@pytest.mark.parametrize("name", [name for name in aio.__all__ if name[0].isupper()])
def test_an_async_class_has_what_the_plain_one_has(name):
    assert public(getattr(aio, name)) == public(getattr(sandfork, name)) - {"from_project"}


def test_asyncio_is_loaded_only_when_it_is_used(program):
    child = program(
        "print('asyncio' in sys.modules, sandfork.aio.__name__, hasattr(sandfork, 'x'))"
    )
    assert child.communicate() == ("False sandfork.aio False\n", "")


def test_all_that_is_public_is_documented():
    things = [getattr(sandfork, name) for name in sandfork.__all__]
    methods = [vars(thing)[name] for thing in things for name in public(thing)]
    assert [
        each for each in things + methods if inspect.isfunction(each) and not each.__doc__
    ] == []


def test_the_fixture_gives_each_test_its_own_copy(pytester, provider, monkeypatch):
    pytester.makepyfile("""
        import pytest, sandfork

        @pytest.mark.parametrize("again", range(2))
        def test_fresh(sandbox, again):
            assert sandbox.run("mkdir new").ok
            assert sandbox.info().network.mode == "deny-all"

        class TestPrepared:
            @pytest.fixture
            def sandbox_environment(self):
                return sandfork.Environment(prepare="echo 1 >a")

            @pytest.mark.sandbox(env={"B": "2"})
            def test_prepared(self, sandbox):
                assert sandbox.run("cat a; echo $B").stdout.split() == ["1", "2"]
    """)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    before = provider.list_sandboxes()
    result = pytester.runpytest_subprocess("-p", "sandfork.pytest_plugin", "--strict-markers")
    result.assert_outcomes(passed=3)
    assert provider.list_sandboxes() == before


def test_the_search_of_the_example_passes_all_its_tests():
    printed = subprocess.check_output([sys.executable, TOP / "examples/best_of_n.py"], text=True)
    assert "so 5 of 5 pass" in printed
    assert "sum(values) / len(values)" in printed
