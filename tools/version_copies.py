"""Checks that each file that repeats tensord's version has that of MODULE.bazel."""

import re

import repo

FILES = ["README.md", "deploy/*", "docs/*.md", "examples/*"]

_MODULE = re.compile(r'^module\([^)]*version = "([^"]+)"', re.MULTILINE)
# An image's tag, a package's name, or what `tensord --version` prints. Not an IP address.
_COPY = re.compile(r"\btensord(?:-[a-z]+)*[-: ]v?(\d+\.\d+\.\d+)(?!\.?\d)")


def agree() -> bool:
    """Prints each copy that differs."""
    module = _MODULE.search((repo.ROOT / "MODULE.bazel").read_text())
    if not module:
        print("MODULE.bazel states no version")
        return False
    copies = [
        (f"{file}:{number}", version)
        for file in repo.files(*FILES)
        for number, line in enumerate((repo.ROOT / file).read_text(errors="replace").split("\n"), 1)
        for version in _COPY.findall(line)
    ]
    for place, version in copies:
        if version != module[1]:
            print(f"{place}: this says {version}, but MODULE.bazel says {module[1]}")
    return {version for _, version in copies} == {module[1]}
