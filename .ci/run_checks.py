"""Runs each stage, whatever the others found, and counts the results.

A result is a linter, a test case, a check of the example workspace, or a file under clang-tidy.
"""

import sys
import time
import traceback

import bazel_tests
import consumers
import lint
import repo
import tidy


def tidy_changes() -> bazel_tests.Results:
    yield from tidy.check(repo.changed_files(*tidy.CPP_FILES))


def main() -> int:
    results: list[tuple[str, bool]] = []
    stages = {
        "linters": lint.check(),
        "tests": bazel_tests.check(["tools/bazel", "test", "//..."], repo.ROOT),
        "consumers": consumers.check(),
        "clang-tidy": tidy_changes(),
    }
    for name, stage in stages.items():
        print(f"== {name}")
        started = time.monotonic()
        try:
            results += stage
        except Exception:
            traceback.print_exc()
            results.append((name, False))
        print(f"== {name} took {time.monotonic() - started:.0f} s")
    failed = [name for name, passed in results if not passed]
    for name in failed:
        print("FAILED:", name)
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
