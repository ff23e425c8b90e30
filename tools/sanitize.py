#!/usr/bin/env python3
"""Runs ThreadSanitizer over the transport, the executor and variables, and AddressSanitizer over
the kernels: on the files that are new or changed, on those named, or on all."""

import argparse
import collections
import contextlib
import itertools
import math
import os
import sys
import time
from collections.abc import Iterator, Sequence

import asan
import repo
import tsan
from time_limit import OutOfTime, TimeLimit

SANITIZERS = ("address", "thread")
Check = asan.Check | tsan.Check


class Plan:
    """The checks for some files, those nearest to them first.

    A sanitizer that has none gets its fixed sample if `samples` is set, to show that it still runs.
    """

    def __init__(
        self,
        files: Sequence[str],
        *,
        is_limited: bool,
        samples: bool,
        sanitizers: Sequence[str] = SANITIZERS,
    ) -> None:
        repo.output_base()  # Asked now, as Bazel may be busy during `build`.
        self._address: collections.deque[Check] = collections.deque()
        self._thread: collections.deque[Check] = collections.deque()
        if "address" in sanitizers:
            self._address += asan.checks_for(files, is_limited)
            if samples and not self._address:
                self._address += asan.checks_for(asan.SAMPLE, is_limited)
        if "thread" in sanitizers:
            self._thread += tsan.checks_for(files)
            if samples and not self._thread:
                self._thread += (tsan.Check(repo.label_of(test)) for test in tsan.SAMPLE)

    @property
    def left_out(self) -> list[Check]:
        """The checks that have not run."""
        return [*self._address, *self._thread]

    def build(self, limit: TimeLimit) -> None:
        """Compiles ahead of `run`, which reports any error. It needs no lock of the main Bazel."""
        tsan.restart_in_background()
        with contextlib.suppress(OutOfTime):
            for pair in itertools.zip_longest(self._address, self._thread):
                for check in filter(None, pair):
                    check.build(limit)
        tsan.shut_down()

    def run(self, seconds: float) -> Iterator[tuple[str, bool]]:
        """Yields each check's name and whether it passed. It only prints those left out."""
        started = time.monotonic()
        # Each sanitizer gets half of the time, and what the other does not need.
        share = 0.5 if self._thread else 1
        try:
            for queue, end in (self._address, share), (self._thread, 1), (self._address, 1):
                limit = TimeLimit(started + end * seconds)
                with contextlib.suppress(OutOfTime):
                    while queue and time.monotonic() < limit.deadline:
                        print(f"-- {queue[0].name}", flush=True)
                        passed = queue[0].run(limit)
                        yield queue.popleft().name, passed
        finally:
            tsan.shut_down()
        for check in self.left_out:
            print("NOT RUN, for lack of time:", check.name)
        if self.left_out:
            print(f"{len(self.left_out)} checks did not run. tools/sanitize.py has no time limit.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="check every file")
    parser.add_argument("--only", choices=SANITIZERS, help="run one sanitizer")
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help="stop then, with status 2 if checks remain"
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="a source, header, test or folder")
    args = parser.parse_args()
    paths = [os.path.relpath(os.path.realpath(file), repo.ROOT) for file in args.files]
    for path in paths:
        if path.startswith("..") or not repo.files(path):
            parser.error(f"{path} is not a file or folder of this checkout")
    is_named = args.all or bool(paths)
    plan = Plan(
        repo.files(*([] if args.all else paths)) if is_named else repo.changed_files(),
        is_limited=math.isfinite(args.minutes),
        samples=not is_named,
        sanitizers=[args.only] if args.only else SANITIZERS,
    )
    if not plan.left_out:
        parser.error("no test that runs under a sanitizer depends on these files")
    results = list(plan.run(60 * args.minutes))
    failed = [name for name, passed in results if not passed]
    for name in failed:
        print("FAILED:", name)
    print(
        f"{len(results) - len(failed)} passed, {len(failed)} failed, {len(plan.left_out)} not run"
    )
    return 1 if failed else 2 if plan.left_out else 0


if __name__ == "__main__":
    sys.exit(main())
