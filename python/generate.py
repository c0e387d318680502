"""Derives the API's schema file, and the generated regions of the Python package.

usage: generate.py [--check] SCHEMA_PROGRAM

A region starts with a line `# Generated: KIND [NAME]`, and ends with `# End of generated code.`
Each KIND is a method of `Regions`. Whatever a file defines by hand is not generated, so to replace
a generated method or record, write your own outside the region.
"""

import ast
import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

TOP = Path(__file__).resolve().parents[1]
PACKAGE = TOP / "python/sandfork"
SCHEMA_FILE = TOP / "docs/reference/api.schema.json"
REGION = re.compile(
    r"^(( *)# Generated: ([^\n]+)\n).*?^ *(# End of generated code\.\n)", re.MULTILINE | re.DOTALL
)

# How Python annotates these as a result, and as an argument.
SPELLINGS = {
    "base64": ("bytes", "str | bytes"),
    "boolean": ("bool", "bool"),
    "date-time": ("datetime", "datetime"),
    "integer": ("int", "int"),
    "null": ("None", "None"),
    "number": ("float", "float"),
    "path": ("str", "AnyPath"),
    "seconds": ("float", "Duration"),
    "size": ("int", "Size"),
    "string": ("str", "str"),
    "ClaudeCodePlugin": ("Plugin", "Plugin"),
    "HostPort": ("int | str", "int | str"),
    "Interval": ("tuple[float, float]", "tuple[float, float]"),
    "NetworkPolicy": ("NetworkPolicy", "NetworkMode | NetworkPolicy"),
    "Secret": ("str", "str"),
    "Skill": ("", "AnyPath | RepoSkills"),
    "SnapshotRef": ("str", "Snapshot | str"),
}
ALIASES = {
    "Callable[[Event], object]": "OnEvent",
    "Callable[[Progress], object]": "OnProgress",
    "Callable[[bytes], object]": "OnBytes",
    "Sequence[PrepareStep]": "Steps",
}
# These enums get a name in Python. The values of the others are written out where they are used.
NAMED_ENUMS = [
    "Ending",
    "EventType",
    "FileType",
    "NetworkMode",
    "PullPolicy",
    "Tool",
    "TurnStatus",
    "Verdict",
]
# Python has no class for these records: `Plugin` serves both agents, and `Eval` is written by hand.
NOT_IN_PYTHON = {"ClaudeCodeMarketplace", "ClaudeCodePlugin", "DefinedEval"}


def referent(schema: Schema) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def literal(value: object) -> str:
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def docstring(text: str, indent: int, arguments: tuple[tuple[str, str], ...] = ()) -> list[str]:
    """Wraps the text. If it needs several lines, its first sentence becomes a paragraph."""
    width = 100 - indent
    if len(text) + 6 <= width and not arguments:
        return [f'"""{text}"""']
    first, _, rest = text.replace(". ", ".\n", 1).partition("\n")
    lines = textwrap.wrap('"""' + first, width - 3) + (
        ["", *textwrap.wrap(rest, width)] if rest else []
    )
    if arguments:
        lines += ["", "Args:"]
    for name, doc in arguments:
        lines += textwrap.wrap(f"    {name}: {doc}", width, subsequent_indent=" " * 8)
    return [*lines, '"""']


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def members_of(node: ast.ClassDef) -> Iterator[tuple[str, ast.stmt]]:
    for member in node.body:
        if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
            yield member.name, member
        elif isinstance(member, ast.Assign):
            yield ast.unparse(member.targets[0]), member


def classes_of(source: str) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}


class Regions:
    """Each public method returns the lines of one kind of region."""

    def __init__(self, schema: Schema, sources: dict[Path, str]) -> None:
        self._definitions = {name: schema["$defs"][name] for name in schema["x-order"]}
        self._calls = {call["name"]: call for call in schema["x-calls"]}
        self._sources = sources
        by_hand = {path: classes_of(REGION.sub("", text)) for path, text in sources.items()}
        self._async_by_hand = by_hand.pop(PACKAGE / "aio.py")
        self._by_hand = {name: node for each in by_hand.values() for name, node in each.items()}

    def enums(self) -> Iterator[str]:
        for name in NAMED_ENUMS:
            yield f"{name}: TypeAlias = Literal{self._definitions[name]['enum']}"
            yield from docstring(self._definitions[name]["description"], 0)

    def records(self) -> Iterator[str]:
        for name, record in self._generated_records():
            is_named = not any("x-positional" in each for each in record["properties"].values())
            yield f"@dataclass(frozen=True{', kw_only=True' * is_named})"
            yield f"class {name}({record.get('x-base', '')}):".replace("()", "")
            yield from indented([*docstring(record["description"], 4), "", *self.fields(name)])

    def fields(self, name: str) -> Iterator[str]:
        record = self._definitions[name]
        inherited = self._definitions.get(record.get("x-base"), {}).get("x-order", ())
        follows_positional = False
        for key in (key for key in record["x-order"] if key not in inherited):
            field = record["properties"][key]
            if follows_positional and "x-positional" not in field:
                yield "_: KW_ONLY"
            follows_positional = "x-positional" in field
            annotation, default = self._typed(field, record["x-role"], key in record["required"])
            if "x-sensitive" in field:
                default = f"field({f'default={default}, ' if default else ''}repr=False)"
            yield f"{key}: {annotation}" + (f" = {default}" if default else "")
            yield from docstring(field["description"], 4)

    def exports(self) -> Iterator[str]:
        names = sorted(name for name, _ in self._generated_records())
        yield f"from ._records import {', '.join(names)}"
        yield ""
        yield f"__all__ += {names}"

    def keywords(self, name: str) -> Iterator[str]:
        """Writes the keyword parameters of a function whose body is written by hand."""
        parameters = [text for text, _ in self._parameters(self._calls[name])]
        yield from (f"{each}," for each in parameters[parameters.index("*") :])

    def function(self, name: str) -> Iterator[str]:
        """Writes a whole function or method, which only calls the native module."""
        call = self._calls[name]
        owner, _, method = name.rpartition(".")
        parameters = list(self._parameters(call))
        values = [
            "locals()" if self._options(each) else each["title"] for each in call["parameters"]
        ]
        if owner:
            parameters[0] = ("self", "")
            values[0] = "self" if values[0] == "self" else f"self._{values[0]}"
        result = self._annotation(call["result"], False)
        body = [
            f"{'return ' * (result != 'None')}_native.{name.replace('.', '_')}({', '.join(values)})"
        ]
        if "exclusive" in call:
            body = ["with alone(self):", *indented(body)]
        if "property" in call:
            yield "@property"
        yield f"def {method}({', '.join(text for text, _ in parameters)}) -> {result}:"
        documented = tuple((text.partition(":")[0], doc) for text, doc in parameters if doc)
        yield from indented([*docstring(call["description"], 8 if owner else 4, documented), *body])

    def methods(self, owner: str) -> Iterator[str]:
        by_hand = dict(members_of(self._by_hand[owner]))
        for name, call in self._calls.items():
            its_owner, _, method = name.rpartition(".")
            if its_owner == owner and method not in by_hand and "internal" not in call:
                yield from self.function(name)

    def stubs(self) -> Iterator[str]:
        for name, call in self._calls.items():
            parameters = []
            for each in call["parameters"]:
                annotation = "_Options" if self._options(each) else self._annotation(each, True)
                parameters.append(f"{each['title']}: {annotation}")
            if name.partition(".")[0] in {"Files", "Network", "Ports", "Processes"}:
                parameters[0] = "sandbox: SandboxBase"
            result = self._annotation(call["result"], False)
            yield f"def {name.replace('.', '_')}({', '.join(parameters)}, /) -> {result}: ..."

    def coroutines(self, owner: str) -> Iterator[str]:
        """Writes the members of a class of `aio`, from those of the plain class of that name."""
        plain = next(
            (path.stem, node)
            for path, text in self._sources.items()
            if path.stem != "aio" and (node := classes_of(text).get(owner))
        )
        by_hand = dict(members_of(self._async_by_hand[owner]))
        properties = []
        for name, member in members_of(plain[1]):
            if name.startswith("_") or name in by_hand or not isinstance(member, ast.FunctionDef):
                continue
            result = ast.unparse(member.returns or ast.Constant(None))
            is_wrapped = not self._async_by_hand.keys().isdisjoint(re.findall(r"\w+", result))
            decorators = set(map(ast.unparse, member.decorator_list))
            if "property" in decorators:
                value = f"{result}(self.sync.{name})" if is_wrapped else f"self.sync.{name}"
                properties += ["@property", f"def {name}(self) -> {result}:", f"    return {value}"]
            elif is_wrapped and not decorators:
                sys.exit(f"{owner}.{name} returns {result}; say in aio.py how that is wrapped")
            elif not decorators:
                yield f"{name} = _awaiting({plain[0]}.{owner}.{name})"
        yield from properties

    def _generated_records(self) -> Iterator[tuple[str, Schema]]:
        for name, record in self._definitions.items():
            is_class = record.get("x-role", "options") != "options"
            if is_class and name not in self._by_hand and name not in NOT_IN_PYTHON:
                yield name, record

    def _options(self, parameter: Schema) -> Schema | None:
        record: Schema = self._definitions.get(referent(parameter), {})
        return record if record.get("x-role") == "options" else None

    def _flattened(self, record: Schema) -> Iterator[tuple[str, Schema]]:
        for key in record["x-order"]:
            field = record["properties"][key]
            if "x-flattened" in field:
                yield from self._flattened(self._definitions[referent(field)])
            else:
                yield key, field

    def _parameters(self, call: Schema) -> Iterator[tuple[str, str]]:
        """Yields the text and the documentation of each parameter, and `*` before the keywords."""
        keywords: list[tuple[str, str]] = []
        for parameter in call["parameters"]:
            if not (options := self._options(parameter)):
                text = f"{parameter['title']}: {self._annotation(parameter, True)}"
                text += f" = {literal(parameter['default'])}" if "default" in parameter else ""
                if keywords:
                    keywords.insert(0, (text, ""))
                else:
                    yield text, ""
                continue
            for key, field in self._flattened(options):
                annotation, default = self._typed(field, "input", key in options["required"])
                text = f"{key}: {annotation}" + (f" = {default}" if default else "")
                if "x-positional" in field:
                    yield text, field["description"]
                elif key not in call.get("without", ()):
                    keywords.append((text, field["description"]))
        if keywords:
            yield "*", ""
            yield from keywords

    def _typed(self, field: Schema, role: str, is_required: bool) -> tuple[str, str]:
        """Returns the annotation of a field, and its default unless it is required."""
        annotation = self._annotation(field, role == "input")
        default = field.get("default")
        if is_required:
            return annotation, ""
        if field.get("x-handle") == "Provider":
            return "Provider | str", repr("local")
        if field.get("type") == "array":
            return self._annotation(field, True), "()"
        if annotation == "Any":
            return annotation, "None"
        # As an argument, None stands for an empty text and for the library's own duration.
        if default is None or (role == "input" and (default == "" or annotation == "Duration")):
            return f"{annotation.removesuffix(' | None')} | None", "None"
        return annotation, literal(default)

    def _annotation(self, schema: Schema, is_argument: bool) -> str:
        def of(inner: Schema) -> str:
            return self._annotation(inner, is_argument)

        name = referent(schema) or schema.get("format") or str(schema.get("type"))
        values = schema.get("enum") or self._definitions.get(name, {}).get("enum")
        if name in SPELLINGS:
            text = SPELLINGS[name][is_argument]
        elif values and name not in NAMED_ENUMS:
            text = f"Literal{values}"
        elif "anyOf" in schema:
            text = " | ".join(map(of, schema["anyOf"]))
        elif callback := schema.get("x-callback"):
            given = ", ".join(self._annotation(each, False) for each in callback["parameters"])
            text = f"Callable[[{given}], {re.sub('^None$', 'object', of(callback['result']))}]"
            text = ALIASES.get(text, text) + " | None"
        elif name == "json":
            text = "dict[str, Any]" if "type" in schema else "Any"
        elif name == "array":
            text = f"{'Sequence' if is_argument else 'list'}[{of(schema['items'])}]"
        elif name == "object":
            text = (
                f"{'Mapping' if is_argument else 'dict'}[str, {of(schema['additionalProperties'])}]"
            )
        else:
            text = str(schema.get("x-handle", name))
        return ALIASES.get(text, text)


def ruff(path: Path, source: str, *arguments: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--no-cache", f"--stdin-filename={path}"]
    return subprocess.check_output(command, input=source, text=True, cwd=TOP)


def derive(schema_text: str) -> dict[Path, str]:
    """Returns the content that each derived file should have."""
    # aio.py comes last, because it is derived from the other files as they should be.
    paths = sorted(PACKAGE.glob("*.py*"), key=lambda path: path.stem == "aio")
    sources = {path: path.read_text() for path in paths if path.suffix in {".py", ".pyi"}}
    regions = Regions(json.loads(schema_text), sources)

    def fill(match: re.Match[str]) -> str:
        start, indent, request, end = match.groups()
        kind, *names = request.split()
        lines = getattr(regions, kind)(*names)
        return start + textwrap.indent("".join(f"{each}\n" for each in lines) + end, indent)

    for path, source in sources.items():
        if REGION.search(source):
            sources[path] = ruff(path, REGION.sub(fill, source), "format")
    return {**sources, SCHEMA_FILE: schema_text}


def main(arguments: list[str]) -> None:
    derived = derive(subprocess.check_output(arguments[-1], text=True))
    stale = [
        path for path, text in derived.items() if not path.exists() or path.read_text() != text
    ]
    if "--check" not in arguments:
        for path in stale:
            path.write_text(derived[path])
    elif stale:
        names = ", ".join(str(path.relative_to(TOP)) for path in stale)
        sys.exit(
            f"these files do not match src/api/description/: {names}; run scripts/generate-api"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
