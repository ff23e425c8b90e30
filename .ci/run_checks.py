"""Runs each stage, whatever the others found, and counts the results.

A result is a linter, the build, a test case, a check of the example workspace, a file under
clang-tidy, or a test under a sanitizer.
"""

import pathlib
import subprocess
import sys
import time
import traceback

import background
import bazel_tests
import consumers
import example_programs
import lint
import repo
import sanitizers
import tidy

TARGETS = ["//...", "@embedding_example//..."]
# The tests wait for half of their time, so there are three places for each two processors.
TEST_PLACES = ["--jobs=HOST_CPUS*1.5", "--local_resources=cpu=HOST_CPUS*1.5"]


def build() -> bazel_tests.Results:
    run = subprocess.run(["tools/bazel", "build", "--keep_going", *TARGETS], cwd=repo.ROOT)
    yield "build", run.returncode == 0


def example() -> bazel_tests.Results:
    programs = pathlib.Path(repo.output("tools/bazel", "info", "bazel-bin"))
    yield from consumers.named(
        "example", example_programs.check(programs / "external/embedding_example")
    )


def with_bazel_9() -> bazel_tests.Results:
    """Analyses every target. tools/slow_tests.sh builds the server."""
    bazel = ["env", "TENSORD_BAZEL=9", "tools/bazel"]
    flags = ["--nobuild", "--keep_going", "--experimental_convenience_symlinks=ignore"]
    run = subprocess.run([*bazel, "build", *flags, *TARGETS], cwd=repo.ROOT)
    subprocess.run([*bazel, "shutdown"], cwd=repo.ROOT)
    yield "Bazel 9: analysis of this repository", run.returncode == 0


def other_builds() -> bazel_tests.Results:
    yield from with_bazel_9()
    yield from consumers.sample()


def tests_beside(other: background.Stage, sanitizer_stage: sanitizers.Stage) -> bazel_tests.Results:
    """`other` and the sanitizers' builds use the processor time that the tests leave."""
    other.start()  # It forks, so it comes before any thread.
    sanitizer_stage.start_building()
    try:
        yield from bazel_tests.check(["tools/bazel", "test", *TEST_PLACES, *TARGETS], repo.ROOT)
    finally:
        sanitizer_stage.stop_building()


def tidy_changes() -> bazel_tests.Results:
    yield from tidy.check(repo.changed_files(*tidy.CPP_FILES))


def main() -> int:
    results: list[tuple[str, bool]] = []
    consumer_stage = background.Stage(other_builds)
    sanitizer_stage = sanitizers.Stage()
    stages = {
        "linters": lint.check(),
        "build": build(),
        "example": example(),
        "choice of sanitizer checks": sanitizer_stage.choose(),
        "tests": tests_beside(consumer_stage, sanitizer_stage),
        "consumers": consumer_stage.results(),
        "clang-tidy": tidy_changes(),
        "sanitizers": sanitizer_stage.results(),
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
    if sanitizer_stage.num_left_out:
        print(f"NOT RUN: {sanitizer_stage.num_left_out} sanitizer checks, which are listed above")
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
