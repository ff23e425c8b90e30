"""Runs the sanitizers on what changed, in the time that the other stages leave.

Their builds go on beside the ordinary tests, on idle processors. Their own tests come last, when
nothing competes with them. A check that does not fit is listed, and counts as no result.
"""

import threading
import time

import bazel_tests
import repo
import sanitize
from time_limit import TimeLimit

STAGE_SECONDS = 10 * 60
# The stage ends this long after the run began, at the latest. A run is allowed an hour.
RUN_SECONDS = 54 * 60


class Stage:
    def __init__(self) -> None:
        self._run_deadline = time.monotonic() + RUN_SECONDS
        self._plan: sanitize.Plan | None = None
        self._build_limit = TimeLimit(in_background=True)
        self._builder: threading.Thread | None = None

    def choose(self) -> bazel_tests.Results:
        """Needs Bazel, so it comes before the tests."""
        self._plan = sanitize.Plan(repo.changed_files(), is_limited=True, samples=True)
        print(f"{len(self._plan.left_out)} checks")
        yield from ()

    def start_building(self) -> None:
        if self._plan:
            self._builder = threading.Thread(target=self._plan.build, args=[self._build_limit])
            self._builder.start()

    def stop_building(self) -> None:
        self._build_limit.deadline = 0
        if self._builder:
            self._builder.join()

    def results(self) -> bazel_tests.Results:
        if self._plan:
            yield from self._plan.run(min(STAGE_SECONDS, self._run_deadline - time.monotonic()))

    @property
    def num_left_out(self) -> int:
        return len(self._plan.left_out) if self._plan else 0
