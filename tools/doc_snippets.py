"""Checks that the code in the pages about the example workspace is the example's own."""

import re
import textwrap

import repo

PAGES = ["docs/custom_ops.md", "docs/embedding.md"]
EXAMPLE = "examples/embedding/"
NOT_CODE = {"sh", "text"}  # Commands and their output.

_BLOCK_OR_LINK = re.compile(
    rf"^```(?P<language>\w*)\n(?P<code>.*?)^```$|\]\(\.\./(?P<file>{EXAMPLE}[^)]+)\)",
    re.DOTALL | re.MULTILINE,
)


def is_excerpt(code: str, file: str) -> bool:
    """Whether `code` is consecutive lines of the file, apart from their common indentation."""
    if not (repo.ROOT / file).is_file():
        return False
    lines = (repo.ROOT / file).read_text().splitlines(keepends=True)
    count = code.count("\n")
    return any(textwrap.dedent("".join(lines[i : i + count])) == code for i in range(len(lines)))


def check() -> bool:
    """Prints each block of code that is not in the example's file last linked above it."""
    passed = True
    for page in PAGES:
        text, file = (repo.ROOT / page).read_text(), EXAMPLE
        for match in _BLOCK_OR_LINK.finditer(text):
            if match["file"]:
                file = match["file"]
            elif match["language"] not in NOT_CODE and not is_excerpt(match["code"], file):
                line = text.count("\n", 0, match.start()) + 1
                print(f"{page}:{line}: this code is not in {file}")
                passed = False
    return passed
