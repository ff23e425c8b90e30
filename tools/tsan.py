"""The tests of the transport, the executor and variables, under ThreadSanitizer.

It must see every lock, so all that a test links is compiled again (--config=tsan). That happens
in an output base of its own, and so can go on while Bazel runs the ordinary tests.
"""

import contextlib
import dataclasses
import pathlib
import subprocess
from collections.abc import Sequence

import includes
import repo
from time_limit import TimeLimit

# As git reads these, a star also matches sub-folders.
TESTS = (
    "lib/executor/*_test.cc",
    "lib/framework/variable*_test.cc",
    "lib/kernels/state/*_test.cc",
    "platform/poller_test.cc",
    "platform/thread_*_test.cc",
    "runtime/link/*_test.cc",
    "runtime/net/*_test.cc",
    "runtime/rpc/*_test.cc",
)
SAMPLE = ("lib/framework/variable_lock_test.cc", "platform/thread_loan_test.cc")
# For a test that draws false reports from inside a prebuilt library, such as gRPC's.
OPT_OUT_TAG = "no-tsan"
# A test that links every kernel would need a second build of the whole project.
ALL_KERNELS = "//lib/kernels:builtin_ops"


def _bazel() -> list[str]:
    return ["tools/bazel", f"--output_base={repo.output_base()}/tsan"]


def shut_down() -> None:
    subprocess.run([*_bazel(), "shutdown"], cwd=repo.ROOT)


def restart_in_background() -> None:
    """A Bazel server keeps the priority with which it was started."""
    shut_down()
    server = repo.output("nice", "-n", "19", *_bazel(), "info", "server_pid")
    # It leads a session of its own, and many kernels share the processors out by session first.
    with contextlib.suppress(OSError):
        pathlib.Path(f"/proc/{server}/autogroup").write_text("19")


@dataclasses.dataclass(frozen=True)
class Check:
    label: str

    @property
    def name(self) -> str:
        return f"ThreadSanitizer {self.label}"

    def build(self, limit: TimeLimit) -> bool:
        return self._run_bazel("build", limit)

    def run(self, limit: TimeLimit) -> bool:
        return self._run_bazel("test", limit)

    def _run_bazel(self, verb: str, limit: TimeLimit) -> bool:
        flags = ["--config=tsan", "--experimental_convenience_symlinks=ignore"]
        return limit.run([*_bazel(), verb, *flags, self.label])


def checks_for(files: Sequence[str]) -> list[Check]:
    """The tests that depend on any of `files`, the nearest first."""
    labels = list(map(repo.label_of, includes.nearest_tests(repo.files(*TESTS), files)))
    if not labels:
        return []
    tests = f"set({' '.join(labels)})"
    query = f"{tests} ^ (rdeps({tests}, {ALL_KERNELS}) + attr(tags, {OPT_OUT_TAG}, {tests}))"
    unfit = repo.output(*_bazel(), "cquery", "--config=tsan", query).split()
    for label in sorted(set(labels) & set(unfit)):
        print(f"Never under ThreadSanitizer (every kernel, or the tag {OPT_OUT_TAG}): {label}")
    return [Check(label) for label in labels if label not in unfit]
