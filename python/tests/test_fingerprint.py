"""When a function of `prepare` gets another key, and when it gets none that can be trusted."""

import random
import re
import sys
import types

import pytest
from sandfork._fingerprint import Digests, fingerprint_of

HEAD = """
import abc, argparse, collections, contextlib, dataclasses, enum, functools, json, logging, os
import pathlib, random, re, shlex, string, subprocess, sys, textwrap, time, types, typing
"""

# Each is one way for a value to reach a function: it defines `NEW()`, which returns `OLD()`.
WAYS = [
    "def NEW(): return OLD()",
    "NEW = lambda value=OLD(): value",
    "def NEW(*, value=OLD()): return value",
    "def NEW(): return NEW_below\nNEW_below = OLD()",
    "NEW = (lambda value: lambda: [value for _ in 'x'][0])(OLD())",
    "NEW = functools.partial(lambda value: value, OLD())",
    "NEW = functools.partial(lambda value: value, value=OLD())",
    "NEW = functools.partial({'a': OLD()}.get, 'a')",
    "NEW = functools.cache(OLD)",
    "def NEW(): return NEW.value\nNEW.value = OLD()",
    "def NEW_d(f): return functools.wraps(f)(lambda: OLD())\n@NEW_d\ndef NEW(): pass",
    "@contextlib.contextmanager\ndef NEW_c(): yield OLD()\ndef NEW():\n with NEW_c() as v: return v",
    "class NEW_C:\n def __init__(s): s.v = OLD()\ndef NEW(): return NEW_C().v",
    "class NEW_C:\n def _p(s): return OLD()\n def get(s): return s._p()\nNEW = NEW_C().get",
    "class NEW_C:\n def __call__(s): return s.__dict\nNEW = NEW_C()\nNEW._NEW_C__dict = OLD()",
    (
        "class NEW_C:\n __slots__ = ('v',)\n def get(s): return s.v\nNEW_i = NEW_C()\nNEW_i.v = OLD()"
        "\nNEW = NEW_i.get"
    ),
    (
        "class NEW_B(abc.ABC):\n _v = OLD()\nclass NEW_C(NEW_B):\n @classmethod"
        "\n def get(c): return c._v\nNEW = NEW_C.get"
    ),
    (
        "class NEW_B:\n def get(s): return OLD()\nclass NEW_C(NEW_B):\n def get(s): return super().get()"
        "\nNEW = NEW_C().get"
    ),
    "class NEW_C:\n v = property(lambda s: OLD())\ndef NEW(): return NEW_C().v",
    "class NEW_M(type):\n v = OLD()\nclass NEW_C(metaclass=NEW_M): pass\ndef NEW(): return NEW_C.v",
    "class NEW_C(list): pass\nNEW_i = NEW_C([OLD()])\ndef NEW(): return NEW_i[0]",
    "class NEW_C(enum.Enum):\n A = OLD()\ndef NEW(): return NEW_C.A.value",
    "class NEW_C(enum.StrEnum):\n A = OLD()\nNEW_i = NEW_C.A\ndef NEW(): return str(NEW_i)",
    "class NEW_C(typing.NamedTuple):\n v: str = OLD()\ndef NEW(): return NEW_C().v",
    "NEW_i = collections.namedtuple('C', 'v')(OLD())\ndef NEW(): return NEW_i.v",
    (
        "@dataclasses.dataclass(frozen=True)\nclass NEW_C:\n v: str\nNEW_i = NEW_C(OLD())"
        "\ndef NEW(): return NEW_i.v"
    ),
    (
        "@dataclasses.dataclass(slots=True)\nclass NEW_C:\n v: str = dataclasses.field("
        "default_factory=OLD)\ndef NEW(): return NEW_C().v"
    ),
    "NEW_m = types.ModuleType('mine')\nNEW_m.v = OLD()\ndef NEW(): return NEW_m.v",
    "NEW_m = types.ModuleType('mine')\nNEW_m.get = OLD\nNEW = (lambda m: lambda: m.get())(NEW_m)",
    "NEW_i = argparse.Namespace(v=OLD())\ndef NEW(): return NEW_i.v",
    "NEW_i = [{OLD()}, 'a', 'b']\nNEW_i.append(NEW_i)\ndef NEW(): return max(NEW_i[0])",
    "NEW_i = collections.deque([OLD().encode()])\ndef NEW(): return NEW_i[0].decode()",
    "NEW_i = re.compile(' ' * 300 + OLD())\ndef NEW(): return NEW_i.pattern.strip()",
    "NEW_i = pathlib.Path(OLD())\ndef NEW(): return os.path.basename(str(NEW_i))",
    "NEW_i = string.Template(OLD())\ndef NEW(): return NEW_i.substitute()",
    "def NEW():\n import json\n return json.loads(json.dumps(shlex.quote(OLD())))",
    "def NEW():\n class C:\n  v = OLD()\n return C.v",
    "NEW_log = logging.getLogger('a')\ndef NEW():\n NEW_log.info('a'); time.sleep(0); return OLD()",
]


def source_of(ways, value):
    parts = [f"def f0(): return {value!r}"]
    for number, way in enumerate(ways):
        parts.append(way.replace("OLD", f"f{number}").replace("NEW", f"f{number + 1}"))
    return HEAD + "\n".join(parts) + f"\nstep = lambda box: f{len(ways)}()\n"


def load(source, monkeypatch):
    module = types.ModuleType("theirs")
    monkeypatch.setitem(sys.modules, "theirs", module)
    exec(source, vars(module))  # noqa: S102
    return module.step


@pytest.mark.parametrize("way", WAYS)
def test_a_value_counts_by_whichever_way_it_comes(way, monkeypatch):
    # From Python 3.13, a function's bytecode has the line number of a class inside it.
    moved = "" if sys.version_info >= (3, 13) and "\n class" in way else "# moved\n"
    one, again, two = (
        fingerprint_of(load(comment + source_of([way], value), monkeypatch))
        for comment, value in [("", "one"), (moved, "one"), ("", "two")]
    )
    assert (one.gap, one) == ("", again)
    assert one.digest != two.digest


@pytest.mark.parametrize("way", WAYS)
def test_a_value_counts_where_collections_are_examined_once(way, monkeypatch):
    # The list holds the function that reads it.
    shared = "ALL = [step]\nstep = lambda box: ALL[0](box)\nALL.append(step)"
    digests = Digests()
    one, again, two = (
        digests.of(load(source_of([way], value) + shared, monkeypatch))
        for value in ("one", "one", "two")
    )
    assert one == again != two


def test_functions_with_one_trusted_digest_have_one_result(monkeypatch):
    chance = random.Random(1)
    results = {}
    for _ in range(150):
        ways = chance.choices(WAYS, k=chance.randint(2, 5))
        for value in "one", "two":
            step = load(source_of(ways, value), monkeypatch)
            fingerprint = fingerprint_of(step)
            assert step(None) == value
            if not fingerprint.gap:
                assert results.setdefault(fingerprint.digest, value) == value, ways
    assert len(results) > 200


def test_a_digest_is_the_same_in_another_process(monkeypatch, program):
    source = source_of([way for way in WAYS if "cache" not in way], "one")
    source += (
        "SET = {'a', 'b', 'c', ('d', 1)}\nstep = lambda box, f=step: (SET, box in {'e', 'f'})\n"
    )
    child = program(
        f"import types; sys.modules['theirs'] = m = types.ModuleType('theirs')\n"
        f"exec({source!r}, vars(m)); print(sandfork._fingerprint.fingerprint_of(m.step).digest)"
    )
    digest = fingerprint_of(load(source, monkeypatch)).digest
    assert (len(digest), child.communicate()) == (20, (digest + "\n", ""))


@pytest.mark.parametrize(
    "pair",
    [
        ("1", "True"),
        ("1", "1.0"),
        ("0.0", "-0.0"),
        ("[1]", "(1,)"),
        ("'a'", "b'a'"),
        ("[[1], 2]", "[[1, 2]]"),
        ("[[]] * 2", "[[], []]"),
        ("{1: 1, 2: 2}", "{2: 2, 1: 1}"),
        ("10 ** 5000", "10 ** 5000 + 1"),
        ("json.dumps", "json.loads"),
        ("str.upper", "str.lower"),
        ("re.I", "re.M"),
        ("lambda a, b: a", "lambda b, a: b"),
    ],
)
def test_values_that_look_alike_are_told_apart(pair, monkeypatch):
    steps = [load(f"{HEAD}V = {value}\nstep = lambda box: V", monkeypatch) for value in pair]
    one, two = map(fingerprint_of, steps)
    assert (one.gap, two.gap) == ("", "")
    assert one.digest != two.digest


@pytest.mark.parametrize(
    ("source", "gap"),
    [
        ("def step(box): os.environ['A']", "_Environ"),
        ("def step(box): os.getenv('A')", "os.getenv"),
        ("def step(box): os.path.exists('a')", "exists"),
        ("def step(box): open('a')", "`open`"),
        ("def step(box): pathlib.Path('a').read_text()", ".read_text"),
        ("P = pathlib.Path('a')\ndef step(box): P.read_bytes()", ".read_bytes"),
        ("read = pathlib.Path('a').read_text\ndef step(box): read()", "read_text"),
        ("def step(box): box.files.upload('a', 'b')", ".upload"),
        ("def step(box): box.rollback('name')", ".rollback"),
        ("def step(box): subprocess.run('true')", "subprocess.run"),
        ("def step(box): time.time()", "time.time"),
        ("def step(box): random.random()", "Random"),
        ("import pytest\ndef step(box): pytest.approx(1)", "approx"),
        ("def step(box): import mine", "imports `mine`"),
        ("def step(box): from . import json", "imports `.`"),
        ("def step(box): from .json import a", "imports `.json`"),
        ("def step(box): globals()['A']", "globals"),
        ("def step(box): eval('A')", "eval"),
        ("def step(box): step.__globals__['A']", "__globals__"),
        ("def step(box): sys.modules['mine'].A", ""),
        ("m = types.ModuleType('mine')\ndef step(box): alias = m; alias.A", "module `mine`"),
        ("i = iter([1])\ndef step(box): next(i)", "list_iterator"),
        ("def step(box):\n global A\n A = 1", "assigns to `A`"),
        ("L = []\ndef step(box): L.append(1)", "may change"),
        ("class C:\n def step(s, box): s.a = 1\nstep = C().step", "may change"),
        ("f = functools.cache(lambda: 1); f()\ndef step(box): f()", "cached results"),
        ("L = []\nfor _ in range(5000): L = [L]\ndef step(box): L", "RecursionError"),
    ],
)
def test_what_no_digest_can_cover_is_named(source, gap, monkeypatch):
    assert re.search(re.escape(gap) or ".", fingerprint_of(load(HEAD + source, monkeypatch)).gap)
