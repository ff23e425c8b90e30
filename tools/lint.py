#!/usr/bin/env python3
"""Runs the formatters and the quick linters on every file. tools/tidy.py runs the slow one."""

import argparse
import subprocess
import sys
from collections.abc import Iterator

import doc_snippets
import repo
import type_names
import version_copies


def check(fix: bool = False) -> Iterator[tuple[str, bool]]:
    """Prints the findings, and yields each check's name and whether it passed."""
    cpp = repo.files("*.cc", "*.h", "*.proto")
    starlark = repo.files("BUILD", "*/BUILD", "WORKSPACE*", "*/WORKSPACE", "*.bazel", "*.bzl")
    buildifier_mode = ["-lint=fix"] if fix else ["-mode=check", "-lint=warn"]
    commands = {
        "clang-format": ["-i", *cpp] if fix else ["--dry-run", "--Werror", *cpp],
        "buildifier": [*buildifier_mode, *starlark],
        "ruff format": [] if fix else ["--diff"],
        "ruff check": ["--fix"] if fix else [],
        "mypy": [],
    }
    for name, arguments in commands.items():
        program, *verb = name.split()
        run = subprocess.run([repo.linter(program), *verb, *arguments], cwd=repo.ROOT)
        yield name, run.returncode == 0
    yield "doc snippets", doc_snippets.check()
    yield "type names", type_names.are_unique()
    yield "version", version_copies.agree()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="rewrite what the tools can mend")
    failed = [name for name, passed in check(parser.parse_args().fix) if not passed]
    print("Failed: " + ", ".join(failed) if failed else "All clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
