"""Uses tensord as other workspaces do, from copies of examples/embedding outside the checkout.

The sample analyses the whole example in each way to depend on tensord, but compiles only a small
test and one .proto file. A whole check compiles the library, unoptimized, and runs the example.
"""

import argparse
import contextlib
import pathlib
import sys
import tempfile
from collections.abc import Iterator

import bazel_tests
import example_programs
from consumer_workspace import Variant, Workspace

SMALL_TEST = "//:bundled_file_system_test"

# By Bazel's version. Each compiles its own copy of what the small test needs.
COMPILED_VARIANTS = {
    7: {
        "own libraries": Variant(overlay="own_libraries"),
        "git_repository": Variant(overlay="git", repository="ml_runtime"),
        "bzlmod, own libraries": Variant(overlay="own_libraries", bzlmod=True),
    },
    9: {"own libraries": Variant(overlay="own_libraries")},
}
# The sample only analyses these, and a whole check compiles them too.
PLAIN_VARIANTS = {
    7: {"bzlmod": Variant(bzlmod=True), "WORKSPACE": Variant()},
    9: {"bzlmod": Variant()},
}


def named(prefix: str, results: bazel_tests.Results) -> bazel_tests.Results:
    print(f"-- {prefix}", flush=True)
    yield from ((f"{prefix}: {name}", passed) for name, passed in results)


@contextlib.contextmanager
def scratch_workspace(bazel_version: int) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="tensord-consumers-") as scratch:
        workspace = Workspace(pathlib.Path(scratch).resolve(), bazel_version)
        try:
            yield workspace
        finally:
            workspace.shut_down()


def check_variant(workspace: Workspace, variant: Variant, compiles: bool) -> bazel_tests.Results:
    workspace.become(variant)
    yield "analysis", workspace.succeeds("build", "--nobuild", "//...")
    if compiles:
        yield from workspace.test(SMALL_TEST, f"@{variant.repository}//protobuf:error_codes")
    if variant.overlay == "own_libraries":
        path = workspace.bazel("cquery", "somepath(//:server, @highway//:own)")
        yield "the server links them", path.returncode == 0 and "highway//:own (" in path.stdout


def check_old_standard(workspace: Workspace, bazel_version: int) -> bazel_tests.Results:
    workspace.become(Variant())
    # Bazel 7 chooses C++14 by itself.
    flags = "common --noenable_bzlmod" if bazel_version == 7 else "build --cxxopt=-std=c++14"
    (workspace.folder / ".bazelrc").write_text(flags + "\n")
    log = workspace.bazel("build", "--nobuild", "//...").stdout
    yield "C++14 is one error", log.count("Error in fail: tensord needs C++17") == 1


def check_no_python(workspace: Workspace) -> bazel_tests.Results:
    fetched = list(workspace.output_base.glob("external/*tensord_*_env*"))
    yield "consumers install no Python environment", not fetched


def sample_of(bazel_version: int) -> bazel_tests.Results:
    with scratch_workspace(bazel_version) as workspace:
        for variants, compiles in (COMPILED_VARIANTS, True), (PLAIN_VARIANTS, False):
            for name, variant in variants[bazel_version].items():
                yield from named(name, check_variant(workspace, variant, compiles))
        yield from check_old_standard(workspace, bazel_version)
        yield from check_no_python(workspace)


def sample() -> bazel_tests.Results:
    for bazel_version in PLAIN_VARIANTS:
        yield from named(f"Bazel {bazel_version}", sample_of(bazel_version))


def whole(bazel_version: int) -> bazel_tests.Results:
    with scratch_workspace(bazel_version) as workspace:
        for name, variant in PLAIN_VARIANTS[bazel_version].items():
            yield from named(name, check_variant(workspace, variant, compiles=True))
        workspace.become(Variant())
        yield from workspace.test("//...")
        yield from example_programs.check(workspace.folder / "bazel-bin")
        yield from check_no_python(workspace)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--whole", type=int, choices=PLAIN_VARIANTS, help="with this Bazel, in place of the sample"
    )
    bazel_version = parser.parse_args().whole
    outcomes = list(whole(bazel_version) if bazel_version else sample())
    for name, passed in outcomes:
        print("passed:" if passed else "FAILED:", name)
    return 0 if all(passed for _, passed in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
