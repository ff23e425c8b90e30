"""Runs commands until a deadline, which another thread may bring forward."""

import contextlib
import dataclasses
import math
import os
import pathlib
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence

import repo

POLL_SECONDS = 0.1
# Bazel's client needs a moment to cancel what its server is doing.
STOP_SECONDS = 10


class OutOfTime(Exception):
    pass


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Stops the process and all that it started, such as a test's servers."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@dataclasses.dataclass
class TimeLimit:
    deadline: float = math.inf  # By time.monotonic().
    in_background: bool = False  # Commands then print nothing, and use only idle processors.

    def run(
        self,
        command: Sequence[str | pathlib.Path],
        cwd: pathlib.Path = repo.ROOT,
        env: Mapping[str, str] | None = None,
    ) -> bool:
        """Whether the command succeeded. `env` adds to this process's. Raises OutOfTime."""
        if time.monotonic() >= self.deadline:
            raise OutOfTime
        output = subprocess.DEVNULL if self.in_background else None
        process = subprocess.Popen(
            ["nice", "-n", "19", *command] if self.in_background else command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
        try:
            while time.monotonic() < self.deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(POLL_SECONDS) == 0
            raise OutOfTime
        finally:
            if process.returncode is None:
                _stop(process)
