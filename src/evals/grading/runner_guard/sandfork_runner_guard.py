"""Keeps the modules that an agent added to the workspace from replacing those of a test runner.

Python imports this file as it starts. It leaves `sys.path` alone, and decides for each import that
finds such a module who is asking: a runner gets the installed module, while a test or the agent's
own program gets the agent's. The file `added` beside it lists the workspace and then those modules.

It must work from Python 3.6 on. It imports only what Python has loaded already, because anything
else could come from the workspace.
"""

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from importlib.machinery import ModuleSpec
    from types import FrameType
    from typing import Any

FOLDER = os.path.dirname(__file__)
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
HIDDEN_TESTS = "/tests/"
RUNNERS = ("unittest", "pytest", "_pytest", "doctest")
# Checks run these tools with `python -m`. An agent's own module may have one of their names.
TOOLS = ("coverage", "nose", "nose2", "nox", "tox", "pip", "venv", "mypy", "ruff", "flake8")
# A function that uses one of these imports what its caller names, such as a test or a patch target.
LOADERS = {"__import__", "_gcd_import", "import_module", "find_spec"}

# The rules for which module an import may get.
AGENTS_MODULE, INSTALLED_IF_ANY, INSTALLED_ONLY = range(3)

bootstrap: "Any" = sys.modules["_frozen_importlib"]
path_finder: "Any" = sys.modules["_frozen_importlib_external"].PathFinder
find_on_path: "Callable[..., ModuleSpec | None]" = path_finder.find_spec
added: "set[str]" = set()
# The installed modules that are in `sys.modules` where the agent's would have been.
substitutes: "set[str]" = set()


def is_package_folder(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_installed(path: str) -> bool:
    return path.startswith((STANDARD_LIBRARY, FOLDER)) or is_package_folder(path)


def is_added(path: str) -> bool:
    """Whether the agent added this file, or a symlink that leads to it."""
    if not path or is_installed(path):
        return False
    if not added:
        with open(FOLDER + "/added", "rb") as file:
            workspace, *paths = os.fsdecode(file.read()).split("\0")
        for top in {workspace, os.path.realpath(workspace)}:
            added.update(os.path.join(top, each) for each in paths)
    for each in {os.path.abspath(path), os.path.realpath(path)}:
        while each not in added and each.strip("/"):
            each = os.path.dirname(each)
        if each in added:
            return True
    return False


def is_agents(spec: "ModuleSpec | None") -> bool:
    if spec is None:
        return False
    if spec.has_location:
        return is_added(spec.origin or "")
    # A folder without `__init__.py` has no code of its own, but `python -m` can run it.
    return any(is_added(each + "/__main__.py") for each in spec.submodule_search_locations or ())


def callers() -> "Iterator[FrameType]":
    """Yields the stack from the innermost frame, without the import system and this file."""
    frame: "FrameType | None" = sys._getframe()  # noqa: UP037
    while frame is not None:
        code = frame.f_code
        is_machinery = code.co_filename.startswith("<frozen importlib._bootstrap")
        is_finder = code.co_name == "find_spec" or frame.f_globals is globals()
        # Code that is given to `exec`, as by `namedtuple`, counts as that of its caller.
        is_generated = code.co_filename == "<string>" and frame.f_back is not None
        if not (is_machinery or is_finder or is_generated):
            yield frame
        frame = frame.f_back


def file_of(frame: "FrameType") -> str:
    is_frozen = frame.f_code.co_filename.startswith("<frozen ")
    return STANDARD_LIBRARY if is_frozen else str(frame.f_globals.get("__file__", ""))


def package_of(frame: "FrameType") -> str:
    name = frame.f_globals.get("__package__") or frame.f_globals.get("__name__")
    return str(name).partition(".")[0]


def is_library(frame: "FrameType") -> bool:
    """Whether the frame runs installed code, such as the launcher /usr/bin/pytest-3."""
    folder, name = os.path.split(file_of(frame))
    is_launcher = folder.endswith("/bin") and name.partition("-")[0] in (
        "pytest",
        "py.test",
        *TOOLS,
    )
    return is_launcher or is_installed(file_of(frame))


def is_loading_plugins() -> bool:
    return any(frame.f_code.co_name == "load_setuptools_entrypoints" for frame in callers())


def rule_for_loader(name: str, loader: "FrameType") -> int:
    """Returns the rule for a library that imports a module by a name that it was given."""
    is_tool = name in TOOLS and package_of(loader) == "runpy"
    is_own_part = any(package_of(frame) == name and is_library(frame) for frame in callers())
    if is_tool or is_own_part or name.startswith(("_", "pytest_")) or is_loading_plugins():
        return INSTALLED_IF_ANY
    return AGENTS_MODULE


def rule_for(name: str) -> int:
    """Returns the rule for the import of this top-level module, which is under way."""
    if name in RUNNERS:
        program = getattr(sys.modules.get("__main__"), "__file__", "")
        return AGENTS_MODULE if is_added(program) else INSTALLED_ONLY
    frames = list(callers())
    if not frames:
        return INSTALLED_IF_ANY
    importer = frames[0]
    if not is_library(importer):
        return AGENTS_MODULE
    if importer.f_code.co_name != "<module>" and LOADERS.intersection(importer.f_code.co_names):
        return rule_for_loader(name, importer)
    for frame in frames:
        if not is_library(frame):
            # A test or the agent's program has called a library, and the library imports.
            is_testing = any(runner in sys.modules for runner in RUNNERS)
            is_standard = not is_package_folder(file_of(importer))
            return INSTALLED_IF_ANY if is_testing and is_standard else AGENTS_MODULE
        if package_of(frame) in ("site", *RUNNERS, *TOOLS):
            return INSTALLED_ONLY
    return INSTALLED_IF_ANY


def giving_way(load: "Callable[..., object]") -> "Callable[..., object]":
    """Wraps an import function, so that a test gets the agent's module and not its substitute."""

    def wrapper(name: str, *arguments: object, **keywords: object) -> object:
        top = name.partition(".")[0]
        if top in substitutes and rule_for(top) == AGENTS_MODULE:
            substitutes.discard(top)
            for loaded in [each for each in sys.modules if each.partition(".")[0] == top]:
                del sys.modules[loaded]
        return load(name, *arguments, **keywords)

    return wrapper


def note_substitute(name: str) -> None:
    substitutes.add(name)
    if bootstrap._gcd_import.__module__ != __name__:
        bootstrap._gcd_import = giving_way(bootstrap._gcd_import)
        vars(builtins)["__import__"] = giving_way(builtins.__import__)


def choose(name: str, agents: "ModuleSpec | None", path: "Sequence[str]") -> "ModuleSpec | None":
    rule = rule_for(name)
    if rule == AGENTS_MODULE and not name.startswith("test"):
        return agents
    others = [entry for entry in path if not is_agents(find_on_path(name, [entry]))]
    installed = find_on_path(name, others)
    if rule == AGENTS_MODULE:
        is_hidden_test = installed and (installed.origin or "").startswith(HIDDEN_TESTS)
        return installed if is_hidden_test else agents
    if installed is None:
        return agents if rule == INSTALLED_IF_ANY else None
    if name not in RUNNERS:
        note_substitute(name)
    return installed


def hide_added_plugins(loader: "Any") -> None:
    """Once this loader has run `importlib.metadata`, pytest sees no entry points of the agent's."""
    run_module = loader.exec_module

    def exec_module(module: "Any") -> None:
        run_module(module)
        read = module.PathDistribution.read_text

        def read_text(self: "Any", filename: str) -> object:
            is_planted = filename == "entry_points.txt" and is_added(f"{self._path}/{filename}")
            return None if is_planted and is_loading_plugins() else read(self, filename)

        module.PathDistribution.read_text = read_text

    loader.exec_module = exec_module


def find_spec(
    _cls: object, fullname: str, path: "Sequence[str] | None" = None, target: object = None
) -> "ModuleSpec | None":
    spec = find_on_path(fullname, path, target)
    if "." not in fullname and is_agents(spec):
        spec = choose(fullname, spec, sys.path if path is None else path)
    is_metadata = fullname in ("importlib.metadata", "importlib_metadata")
    if is_metadata and spec and is_installed(spec.origin or "") and hasattr(spec.loader, "path"):
        hide_added_plugins(spec.loader)
    return spec


def cache_own_bytecode() -> None:
    """Under PYTHONDONTWRITEBYTECODE, every start of Python would compile this file again."""
    spec: "Any" = sys.modules[__name__].__spec__  # noqa: UP037
    if sys.dont_write_bytecode and os.access(FOLDER, os.W_OK) and not os.path.exists(spec.cached):
        sys.dont_write_bytecode = False
        spec.loader.get_code(__name__)
        sys.dont_write_bytecode = True


# pytest's import hook calls this method directly, so a finder on `sys.meta_path` would be skipped.
path_finder.find_spec = classmethod(find_spec)
cache_own_bytecode()
