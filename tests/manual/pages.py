"""The pages of the manual, and their fenced blocks.

As a program, it writes the C++ blocks to the file that it is given, for examples.cpp to include.
"""

import re
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).resolve().parents[2]
PAGES = [TOP / "README.md", TOP / "CONTRIBUTING.md", *sorted(TOP.glob("docs/**/*.md"))]
FENCED = re.compile(
    r"^(?: *<!-- not run: (?P<excuse>\S[^\n]*) -->\n)?"
    r" *(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<code>.*?)(?:^ *(?P=fence)$|\Z)",
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    line: int
    language: str
    code: str
    excuse: str | None


def blocks_of(page):
    text = page.read_text()
    return [
        Block(
            text.count("\n", 0, found.start("code")) + 1,
            found["language"],
            textwrap.dedent(found["code"]),
            found["excuse"],
        )
        for found in FENCED.finditer(text)
    ]


def examples_of(page):
    """`text` is for output and diagrams."""
    return [each for each in blocks_of(page) if not each.excuse and each.language != "text"]


def cpp_of(page):
    """Each block lies in the scope of the one before, so it can use its names or declare them again."""
    blocks = [each for each in examples_of(page) if each.language == "cpp"]
    opened = "".join(f'{{\n#line {each.line} "{page.name}"\n{each.code}' for each in blocks)
    return f'if (page == "{page.stem}") {opened}return;{"}" * len(blocks)}\n' if blocks else ""


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("".join(map(cpp_of, PAGES)))
