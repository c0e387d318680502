"""A digest of a function and of all that it can read, which is the same in every process.

It follows the user's own code and data to any depth. It does not follow a library: what is known to
be pure there counts by its name, and anything else is a reason not to trust the digest.
"""

import argparse
import builtins
import collections
import dataclasses
import functools
import hashlib
import logging
import re
import string
import sys
import types
from collections.abc import Iterable
from datetime import timedelta
from enum import Enum
from pathlib import Path, PurePath
from typing import Any

from ._bytecode import Part, uses_of
from ._libraries import is_library, is_pure, is_pure_module

# Change this text whenever a digest that was computed before must no longer match.
_SCHEME = "sandfork's fingerprint 2"

_HOST_METHODS_OF_SANDBOX = {"download", "provider", "rollback", "snapshot", "upload"}
_HOST_METHODS_OF_PATH = set(dir(Path)) - set(dir(PurePath))
_FRAME_ATTRIBUTES = {"f_back", "f_builtins", "f_globals", "f_locals"}
_PLAIN_SPECIAL_ATTRIBUTES = {
    *("__call__", "__class__", "__enter__", "__exit__", "__init__", "__init_subclass__"),
    *("__name__", "__new__", "__post_init__", "__setattr__"),
}
# Python's own bookkeeping in a class. It differs between processes, or has no effect on a call.
_IGNORED_MEMBERS = {
    *("__annotate_func__", "__annotations__", "__annotations_cache__", "__dataclass_fields__"),
    *("__dataclass_params__", "__dict__", "__doc__", "__firstlineno__", "__module__"),
    *("__orig_bases__", "__parameters__", "__slotnames__", "__type_params__", "__weakref__"),
    *("__classdictcell__", "_abc_impl"),
}
_NAMED_TUPLE_MEMBERS = {
    *("__getnewargs__", "__new__", "__replace__", "__repr__"),
    *("_asdict", "_make", "_replace"),
}
_NAMED_TUPLE_FIELD = type(vars(collections.namedtuple("Sample", "field"))["field"])
_CACHED_FUNCTION = type(functools.cache(len))
_BUILTIN_METHODS = (
    types.ClassMethodDescriptorType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
)
_SCALARS = {str, bytes, bool, float, complex, type(None), type(...), range, timedelta}
# The libraries' classes whose instances have no state but their items and their attributes.
_TRANSPARENT = {
    *(object, str, bytes, int, float, tuple, frozenset, list, set, dict, bytearray),
    *(collections.Counter, collections.OrderedDict, collections.defaultdict, collections.deque),
    *argparse.Namespace.__mro__,
    *(string.Template, types.MappingProxyType, types.SimpleNamespace),
}
_STATELESS_MODULES = {"abc", "collections.abc", "enum", "typing", "sandfork._records"}
_UNBOUND = object()


@dataclasses.dataclass(frozen=True)
class Fingerprint:
    digest: str
    # Why the digest may not cover all that the function depends on. Empty if it does.
    gap: str


def fingerprint_of(function: object) -> Fingerprint:
    return _examine(function, _Walk(_package_of(function)))


class Digests:
    """Makes the digests of many functions, and examines a collection that they share only once."""

    def __init__(self) -> None:
        # This holds each collection too, so that no id is used twice.
        self._known: dict[int, tuple[str, object]] = {}

    def of(self, function: object) -> str:
        """The digest covers all that can be followed from the function, and ignores any gap."""
        return _examine(function, _Walk(_package_of(function), self)).digest

    def of_collection(self, value: object, package: str) -> str:
        if id(value) not in self._known:
            # This placeholder ends the recursion if the collection holds a function that reads it.
            self._known[id(value)] = "itself", value
            digest = _examine(value, _Walk(package, self)).digest
            self._known[id(value)] = digest, value
        return self._known[id(value)][0]


def _package_of(function: object) -> str:
    return str(getattr(innermost(function), "__module__", "")).partition(".")[0]


def _examine(function: object, walk: "_Walk") -> Fingerprint:
    try:
        walk.add(function)
    # The values are the user's: one may nest too deeply, or change size on another thread.
    except Exception as error:  # noqa: BLE001
        return Fingerprint("", f"it reads a value that cannot be examined ({type(error).__name__})")
    return walk.finish()


def innermost(function: object) -> object:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def _is_generated(member: object, owner: type, name: str) -> bool:
    """Whether `dataclass` or `namedtuple` wrote this method, from the fields alone."""
    if issubclass(owner, tuple) and "_fields" in vars(owner) and name in _NAMED_TUPLE_MEMBERS:
        namespace = getattr(getattr(member, "__func__", member), "__globals__", {})
        return str(namespace.get("__name__")).startswith(("collections", "namedtuple_"))
    code = getattr(getattr(member, "__wrapped__", member), "__code__", None)
    return isinstance(code, types.CodeType) and code.co_qualname.startswith("__create_fn__.")


class _Walk:
    def __init__(self, package: str, shared: Digests | None = None) -> None:
        self._shared = shared
        # The function's own package is the user's even if it is installed.
        is_ours = package == "sandfork" or package in sys.stdlib_module_names
        self._package = None if is_ours else package
        self._hash = hashlib.sha256(f"{_SCHEME} {sys.version}".encode())
        # The dict holds each object too, so that no id is used twice.
        self._seen: dict[int, tuple[int, object]] = {}
        self._gaps: list[str] = []
        self._attributes: set[str] = set()
        self._changed: set[Part] = set()
        self._changeable: set[Part] = set()
        self._has_path = False

    def finish(self) -> Fingerprint:
        special = {name for name in self._attributes if name[:2] == name[-2:] == "__"}
        risky = _HOST_METHODS_OF_SANDBOX | _FRAME_ATTRIBUTES | (special - _PLAIN_SPECIAL_ATTRIBUTES)
        if self._has_path:
            risky |= _HOST_METHODS_OF_PATH
        self._gaps += (f"it uses `.{name}`" for name in sorted(self._attributes & risky))
        if self._changed & self._changeable:
            self._gaps.append("it may change an object outside itself")
        return Fingerprint(self._hash.hexdigest()[:20], next(iter(self._gaps), ""))

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind is bytes:
            self._hash.update(b"bytes %d:" % len(value))
            self._hash.update(value)
        elif kind is str:
            self._write("str " + value)
        elif kind is int:
            self._write(hex(value))
        elif kind in _SCALARS:
            self._write(repr(value))
        elif kind is tuple:
            self._add_all("tuple", value)
        elif kind is frozenset:
            self._add_all("frozenset", sorted(value, key=repr))
        elif kind is types.CodeType:
            self._add_code(value)
        elif id(value) in self._seen:
            self._write(f"object {self._seen[id(value)][0]} again")
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_object(value)

    def _write(self, text: str) -> None:
        self._hash.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    def _add_all(self, label: str, values: Iterable[object]) -> None:
        self._write(label)
        for value in values:
            self.add(value)
        self._write("end")

    def _is_users(self, namespace: dict[str, Any]) -> bool:
        package = str(namespace.get("__name__")).partition(".")[0]
        return package == self._package or not is_library(namespace)

    def _is_users_class(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        return module is None or self._is_users(vars(module))

    def _add_by_name(self, module: str, name: str) -> None:
        self._write(f"library {module} {name}")
        if not is_pure(module, name):
            known = module == "builtins" or name == "open"
            self._gaps.append(f"it uses `{name if known else f'{module}.{name}'}`")

    def _add_code(self, code: types.CodeType) -> None:
        shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        self._write(f"code {shape} {names} {code.co_code!r} {code.co_exceptiontable!r}")
        self.add(code.co_consts)

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        if kind is types.FunctionType:
            self._add_function(value)
        elif issubclass(kind, type):
            self._add_class(value)
        elif issubclass(kind, types.ModuleType):
            self._write(f"module {value.__name__}")
            if not is_pure_module(value.__name__):
                self._gaps.append(f"it uses the module `{value.__name__}` as a whole")
        elif kind is types.BuiltinFunctionType and isinstance(value.__self__, types.ModuleType):
            self._add_by_name(value.__module__ or value.__self__.__name__, value.__name__)
        elif kind in _BUILTIN_METHODS:
            self._add_by_name(value.__objclass__.__module__, value.__qualname__)
        elif (parts := self._parts_of(value)) is not None:
            self._add_all(kind.__name__, parts)
        else:
            self._add_instance(value)

    def _parts_of(self, value: Any) -> Iterable[object] | None:
        """Handles the built-in objects that consist of a few known values."""
        kind = type(value)
        if kind is types.MethodType:
            return value.__func__, value.__self__
        if kind in (types.BuiltinMethodType, types.MethodWrapperType):
            self._attributes.add(value.__name__)
            return value.__qualname__, value.__self__
        if kind in (functools.partial, functools.partialmethod):
            return value.func, value.args, tuple(value.keywords.items())
        if kind in (staticmethod, classmethod):
            return [value.__func__]
        if kind is property:
            return value.fget, value.fset, value.fdel
        if kind is functools.cached_property:
            self._gaps.append(f"it has the cached property `{value.attrname}`")
            return [value.func]
        if kind is _CACHED_FUNCTION:
            if value.cache_info().currsize > 0:
                self._gaps.append(f"`{value.__name__}` has cached results")
            return [value.__wrapped__]
        if kind is types.MemberDescriptorType:
            return [value.__name__]
        if kind is re.Pattern:
            return value.pattern, value.flags
        if kind is slice:
            return value.start, value.stop, value.step
        if kind is _NAMED_TUPLE_FIELD:
            return [value.__reduce__()[1][0]]
        if self._is_users_class(kind):
            return None
        if issubclass(kind, Enum):
            return kind.__module__, value.name, value.value
        if issubclass(kind, PurePath):
            self._has_path |= issubclass(kind, Path)
            return [str(value)]
        # What a step writes to these objects has no effect on the sandbox.
        is_output = issubclass(kind, logging.Logger) or value is sys.stdout or value is sys.stderr
        return [] if is_output else None

    def _add_function(self, function: types.FunctionType) -> None:
        code, namespace = function.__code__, function.__globals__
        cells = dict(zip(code.co_freevars, map(_content_of, function.__closure__ or ())))
        if not self._is_users(namespace):
            self._add_by_name(namespace["__name__"], code.co_qualname)
            # A decorator of a library holds the user's function in one of these.
            is_known = is_pure(namespace["__name__"], code.co_qualname)
            held = cells.values() if is_known else [vars(function).get("__wrapped__")]
            self._add_all("wrapping", held)
            return
        uses = uses_of(code)
        self._attributes |= uses.attributes
        self._changed |= uses.changes
        self._gaps += (f"it assigns to `{name}`" for name in uses.assigned)
        self._gaps += (f"it imports `{each}`" for each in uses.imports if not is_pure_module(each))
        keywords = tuple((function.__kwdefaults__ or {}).items())
        own = function.__name__, code, function.__defaults__, keywords, *vars(function).items()
        self._add_all("function", own)
        for name, *attributes in uses.global_paths:
            self._add_path(namespace.get(name, vars(builtins).get(name, _UNBOUND)), attributes)
        for name, content in cells.items():
            for path in [path for path in uses.cell_paths if path[0] == name] or [[name]]:
                self._add_path(content, path[1:])

    def _add_path(self, value: object, attributes: list[str]) -> None:
        """Follows a name. Of a module, only the attribute that is read counts."""
        for name in attributes:
            if not isinstance(value, types.ModuleType) or name not in vars(value):
                break
            self._changeable.add("attribute")
            value = vars(value)[name]
        if value is _UNBOUND:
            self._write("unbound")
        elif self._shared and type(value) in (list, dict, set, tuple):
            self._write(self._shared.of_collection(value, self._package or ""))
        else:
            self.add(value)

    def _add_class(self, kind: type) -> None:
        if not self._is_users_class(kind):
            if kind in (Path, type(Path())):
                self._has_path = True
                self._write("Path")
            else:
                self._add_by_name(kind.__module__, kind.__qualname__)
            return
        self._changeable.add("attribute")
        members = [
            (name, member)
            for name, member in vars(kind).items()
            if name not in _IGNORED_MEMBERS and not _is_generated(member, kind, name)
        ]
        self._add_all("class", [kind.__name__, type(kind), kind.__bases__, *members])
        if "__dataclass_params__" in vars(kind):
            self._write(repr(vars(kind)["__dataclass_params__"]))
            for field in vars(kind)["__dataclass_fields__"].values():
                options = field.init, field.repr, field.compare, field.hash, field.kw_only
                given = field.default, field.default_factory, *field.metadata.items()
                values = [_UNBOUND if each is dataclasses.MISSING else each for each in given]
                self._add_all("field", [field.name, str(field.type), options, *values])

    def _add_instance(self, value: Any) -> None:
        kind = type(value)
        if value is _UNBOUND:
            self._write("unbound")
            return
        opaque = [
            base
            for base in kind.__mro__
            if base not in _TRANSPARENT
            and base.__module__ not in _STATELESS_MODULES
            and not self._is_users_class(base)
        ]
        if opaque:
            self._gaps.append(f"it reads a value of the type `{kind.__qualname__}`")
            if not self._is_users_class(kind):
                self._write(f"opaque {kind.__module__} {kind.__qualname__}")
                return
        self._write("instance")
        if self._is_users_class(kind):
            self.add(kind)
        else:
            self._write(f"{kind.__module__} {kind.__qualname__}")
        self._add_all("items", self._items_of(value))
        attributes = _attributes_of(value)
        if attributes:
            self._changeable.add("attribute")
        self._add_all("attributes", attributes)

    def _items_of(self, value: Any) -> list[object]:
        """Reads items with the built-in class's methods, since a subclass may replace them."""
        if isinstance(value, list | set | dict | bytearray | collections.deque):
            self._changeable.add("item")
        if isinstance(value, collections.defaultdict):
            self._changed.add("item")  # Reading a key adds it.
            return [value.default_factory, *dict.items(value)]
        if isinstance(value, collections.deque):
            return [value.maxlen, *collections.deque.__iter__(value)]
        if isinstance(value, types.MappingProxyType):
            return [*value.items()]
        for mapping in (collections.OrderedDict, dict):
            if isinstance(value, mapping):
                return [*mapping.items(value)]
        base: Any
        for base in (set, frozenset):
            if isinstance(value, base):
                return sorted(base.__iter__(value), key=repr)
        for base in (list, tuple):
            if isinstance(value, base):
                return [*base.__iter__(value)]
        scalars = (str, bytes, bytearray, int, float)
        return [base.__repr__(value) for base in scalars if isinstance(value, base)]


def _attributes_of(value: object) -> list[tuple[str, object]]:
    found = list(getattr(value, "__dict__", {}).items())
    for base in type(value).__mro__:
        for name, member in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(member, types.MemberDescriptorType):
                try:
                    found.append((name, member.__get__(value)))
                except AttributeError:
                    found.append((name, _UNBOUND))
    return found


def _content_of(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND
