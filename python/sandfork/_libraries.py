"""Which code is a library's and not the user's, and which of that is known to be pure.

Pure means that its result depends only on its arguments: it reads no file, variable, clock or
other state of the host. Whatever is not listed here is taken to be impure.
"""

import functools
import os
import sys
from collections.abc import Mapping
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

_PURE_MODULES = {
    *("abc", "base64", "binascii", "collections", "collections.abc", "copy", "dataclasses"),
    *("decimal", "enum", "fractions", "functools", "hashlib", "itertools", "json", "math", "re"),
    *("json.decoder", "json.encoder", "shlex", "string", "textwrap", "tomllib", "tomllib._parser"),
    *("urllib.parse", "_collections", "_functools", "_hashlib"),
    *("sandfork._errors", "sandfork._records"),
}
# Logging and sleeping are here since they return nothing that depends on the host.
_PURE_NAMES = {
    "argparse": {"Namespace"},
    "contextlib": {"ExitStack", "contextmanager", "suppress"},
    "datetime": {"timedelta"},
    "logging": {"debug", "error", "exception", "getLogger", "info", "warning"},
    "pathlib": {"PurePath", "PurePosixPath"},
    "posixpath": {"basename", "dirname", "isabs", "join", "normpath", "split", "splitext"},
    "time": {"sleep"},
    "types": {"SimpleNamespace"},
    "typing": {"Any", "Generic", "NamedTuple", "Protocol", "cast"},
    "uuid": {"UUID"},
}
# These read the host, or reach values by a name that the bytecode does not show.
_IMPURE_BUILTINS = {
    *("__import__", "breakpoint", "compile", "delattr", "dir", "eval", "exec", "getattr"),
    *("globals", "hash", "id", "input", "locals", "open", "setattr", "vars"),
}


def is_pure_module(name: str) -> bool:
    """Whether importing that name gives a module in which everything is pure."""
    module = sys.modules.get(name)
    return name in _PURE_MODULES and "." not in name and (not module or is_library(vars(module)))


def is_pure(module: str, qualified_name: str) -> bool:
    """Whether a library's function or class is known to be pure."""
    name = qualified_name.partition(".")[0]
    if module == "builtins":
        return name not in _IMPURE_BUILTINS
    # Python 3.13 defines the classes of pathlib in a module below it.
    return module in _PURE_MODULES or name in _PURE_NAMES.get(module.removesuffix("._local"), ())


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Whether the module that has these globals is Python's, sandfork's or an installed one."""
    return _is_library(namespace.get("__name__") or "", namespace.get("__file__"))


@functools.lru_cache(maxsize=1024)
def _is_library(module: str, file: str | None) -> bool:
    package = module.partition(".")[0]
    if file is None:
        return package in sys.stdlib_module_names
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    return is_installed or package == "sandfork" or file.startswith(_STANDARD_LIBRARY)
