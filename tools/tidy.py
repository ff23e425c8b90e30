#!/usr/bin/env python3
"""Runs clang-tidy on the C++ files that are new or changed, on those named, or on all."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent import futures

import compile_commands
import repo

CPP_FILES = ("*.cc", "*.h")


def sources_for(files: Iterable[str]) -> list[str]:
    """A header is checked through its own source, else its test, else a source that includes it."""
    texts = {path: (repo.ROOT / path).read_text() for path in repo.files(*CPP_FILES)}

    def source_for(path: str) -> str:
        stem = path.removesuffix(".h")
        reached = [path, *(own for own in (stem + ".cc", stem + "_test.cc") if own in texts)]
        for file in reached:  # Grows, breadth first.
            if file.endswith(".cc"):
                return file
            include = f'{file}"'
            reached += [user for user in texts if include in texts[user] and user not in reached]
        return path

    return sorted(set(map(source_for, files)))


def check(files: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Prints the findings, and yields a name and whether it passed for each source."""
    sources = sources_for(files)
    if not sources:
        return
    # A database of its own, since it covers only these sources and another run may be under way.
    with tempfile.TemporaryDirectory() as database:
        compiled = compile_commands.write(sources, database)
        command = [repo.linter("clang-tidy"), "-p", database, "--quiet"]

        def problems(source: str) -> str | None:
            if source not in compiled:
                return f"{source}: no Bazel target compiles this file\n"
            run = subprocess.run([*command, source], cwd=repo.ROOT, text=True, capture_output=True)
            return run.stdout + run.stderr if run.returncode else None

        with futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            for source, found in zip(sources, pool.map(problems, sources)):
                print(found or "", end="", flush=True)
                yield f"clang-tidy {source}", found is None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="check every file")
    parser.add_argument("files", nargs="*", metavar="FILE")
    args = parser.parse_args()
    named = [os.path.relpath(os.path.realpath(file), repo.ROOT) for file in args.files]
    files = repo.files(*CPP_FILES) if args.all else named or repo.changed_files(*CPP_FILES)
    results = [passed for _, passed in check(files)]
    print(f"{sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
