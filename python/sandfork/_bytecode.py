"""What a function's code refers to, and what it may change, as its bytecode shows."""

import dis
import functools
from dataclasses import dataclass, field
from types import CodeType
from typing import Literal, TypeAlias

# What can be changed in place: an attribute of an object, or an item of a collection.
Part: TypeAlias = Literal["attribute", "item"]

_READS_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_READS_CELL = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_READS_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"}
_CONSTRUCTORS = {"__init__", "__post_init__", "__new__"}
_CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "insert", "pop"),
    *("popitem", "popleft", "remove", "reverse", "setdefault", "sort", "update"),
}


@dataclass
class Uses:
    """What one function uses, together with the functions, classes and comprehensions inside it."""

    # Each is a variable, and then the attributes that are read from it straight away.
    global_paths: list[list[str]] = field(default_factory=list)
    cell_paths: list[list[str]] = field(default_factory=list)
    # The names of all attributes that the function reads, from whatever object.
    attributes: set[str] = field(default_factory=set)
    imports: list[str] = field(default_factory=list)
    # The variables from outside that the function assigns to.
    assigned: list[str] = field(default_factory=list)
    # What the function changes in place, in its own objects or in others.
    changes: set[Part] = field(default_factory=set)


@functools.lru_cache(maxsize=1024)
def uses_of(code: CodeType) -> Uses:
    """Returns what the code uses. The result is cached, so the caller must not change it."""
    uses = Uses()
    pending = [code]
    while pending:
        inner = pending.pop()
        pending += (each for each in inner.co_consts if isinstance(each, CodeType))
        _add_reads(inner, uses)
        _add_changes(inner, code.co_freevars, uses)
    return uses


def _add_reads(code: CodeType, uses: Uses) -> None:
    path: list[str] = []
    before = [None, None]
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation == "EXTENDED_ARG":
            continue
        if operation in _READS_ATTRIBUTE:
            path.append(name)
            uses.attributes.add(name)
        elif operation in _READS_GLOBAL:
            uses.global_paths.append(path := [name])
        elif operation in _READS_CELL:
            uses.cell_paths.append(path := [name])
        else:
            path = []
        if operation == "IMPORT_NAME":
            # The two instructions before it load the level of a relative import, and the names.
            level = before[0] or 0
            uses.imports.append("." * level + name)
        before = [before[1], name]


def _add_changes(code: CodeType, captured: tuple[str, ...], uses: Uses) -> None:
    before = None
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        match instruction.opname:
            case "STORE_GLOBAL" | "DELETE_GLOBAL":
                uses.assigned.append(name)
            case "STORE_DEREF" | "DELETE_DEREF" if name in captured:
                uses.assigned.append(name)
            case "STORE_ATTR" | "DELETE_ATTR" if code.co_name not in _CONSTRUCTORS:
                uses.changes.add("attribute")
            case "STORE_SUBSCR" | "DELETE_SUBSCR" | "STORE_SLICE":
                uses.changes.add("item")
            # `files.remove` is a call to the sandbox, and changes no collection.
            case "LOAD_ATTR" | "LOAD_METHOD" if name in _CHANGING_METHODS and before != "files":
                uses.changes.add("item")
        before = name
