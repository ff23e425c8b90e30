"""Which of the project's C++ files depend on which, judged by their #include lines."""

import functools
import re
from collections.abc import Iterable

import repo


@functools.cache
def _included() -> dict[str, list[str]]:
    pattern = re.compile(r'^#include "tensord/(.*)"', re.MULTILINE)
    files = repo.files("*.cc", "*.h")
    return {path: pattern.findall((repo.ROOT / path).read_text()) for path in files}


def _component(path: str) -> str:
    """A header and its source are one component. So are a .proto file and what it generates."""
    return re.sub(r"(\.grpc)?(\.pb)?\.(h|cc|proto)$", "", path)


def distances(test: str) -> dict[str, int]:
    """The components that a test's source reaches. Its own and the one it is named for are at 0."""
    found = {_component(test): 0, test.removesuffix("_test.cc"): 0}
    queue = list(found)
    for component in queue:  # Grows, breadth first.
        for suffix in ".h", ".cc":
            for other in map(_component, _included().get(component + suffix, [])):
                if other not in found:
                    found[other] = found[component] + 1
                    queue.append(other)
    return found


def nearest_tests(tests: Iterable[str], files: Iterable[str]) -> dict[str, int]:
    """The tests that reach any of `files`, and their distances: nearest first, then smallest."""
    wanted = set(map(_component, files))
    ranked = []
    for test in tests:
        reached = distances(test)
        if hits := wanted & reached.keys():
            ranked.append((min(reached[hit] for hit in hits), len(reached), test))
    return {test: distance for distance, _, test in sorted(ranked)}


def sources_that_compile(files: Iterable[str]) -> set[str]:
    """The sources among `files`, and those that include one of its headers, directly or not."""
    reached = set(files)
    while more := {
        path
        for path, headers in _included().items()
        if path not in reached and not reached.isdisjoint(headers)
    }:
        reached |= more
    return {path for path in reached if path.endswith(".cc")}
