"""Finds types of one name in one namespace.

The linker merges their inline members without a word. An optimized build may inline the clash away,
so the first to see the crash would be a user with an unoptimized one.
"""

import collections
import re
from collections.abc import Iterator

import repo

# clang-format indents nested types and leaves namespaces flush, so column 0 tells the scope.
SCOPE = re.compile(
    r"^namespace ?(?P<opened>[\w:]*) \{$|^(?P<closed>\}  // namespace)"
    r"|^(?:class|struct|enum class|enum) (?:ABSL_\w+ )?(?P<type>\w+)(?: final)? (?:\{|: )",
    re.MULTILINE,
)


def linked_types(source: str) -> Iterator[str]:
    """The full names of the types that it defines outside unnamed namespaces."""
    namespaces: list[str] = []
    for match in SCOPE.finditer(source):
        if match["opened"] is not None:
            namespaces.append(match["opened"])
        elif match["closed"]:
            namespaces.pop()
        elif all(namespaces):
            yield "::".join([*namespaces, match["type"]])


def are_unique() -> bool:
    """Prints each clash."""
    places = collections.defaultdict(set)
    for file in repo.files("*.h", "*.cc"):
        for name in linked_types((repo.ROOT / file).read_text()):
            places[name].add(file)
    clashes = {name: files for name, files in places.items() if len(files) > 1}
    for name, files in clashes.items():
        print(f"{name} is defined in {' and '.join(sorted(files))}")
    return not clashes
