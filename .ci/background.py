"""Runs a stage in another process, on the processor time that the other stages leave idle."""

import multiprocessing
import os
import pathlib
import sys
import tempfile
from collections.abc import Callable
from concurrent import futures

import bazel_tests

NICENESS = 5


def _run(stage: Callable[[], bazel_tests.Results], log: str) -> list[tuple[str, bool]]:
    os.nice(NICENESS)
    with open(log, "a") as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    return list(stage())


class Stage:
    """Its output is held back until `results`, so that it does not mix with another stage's."""

    def __init__(self, stage: Callable[[], bazel_tests.Results]) -> None:
        self._stage = stage
        self._log = tempfile.NamedTemporaryFile()
        self._process = futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"))

    def start(self) -> None:
        self._outcome = self._process.submit(_run, self._stage, self._log.name)

    def results(self) -> bazel_tests.Results:
        self._process.shutdown()
        print(pathlib.Path(self._log.name).read_text(errors="replace"), end="")
        yield from self._outcome.result()
