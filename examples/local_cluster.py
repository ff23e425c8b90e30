"""Starts the tensord tasks of the examples on this machine, and stops them."""

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator

from local_job import reserve_address

JOBS = {"ps": 2, "worker": 2}
START_SECONDS = 30

ClusterSpec = dict[str, list[str]]


def add_server_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        default=os.environ.get("TENSORD", "tensord"),
        help="the binary (default: $TENSORD, else tensord on PATH)",
    )


def await_task(task: subprocess.Popen[bytes], address: str) -> None:
    host, port = address.split(":")
    deadline = time.monotonic() + START_SECONDS
    while task.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((host, int(port)), timeout=1):
            return
        time.sleep(0.01)
    sys.exit(f"The task at {address} did not start.")


class LocalCluster(contextlib.ExitStack):
    """Runs one process for each task until its block ends, however it ends."""

    def __init__(self, server: str, *flags: str) -> None:
        super().__init__()
        self.spec = {job: [reserve_address(self) for _ in range(n)] for job, n in JOBS.items()}
        jobs = ",".join(f"{job}|{';'.join(addresses)}" for job, addresses in self.spec.items())
        self._command = [server, *flags, f"--cluster_spec={jobs}"]
        self.tasks: dict[tuple[str, int], subprocess.Popen[bytes]] = {}

    def start(self, job: str, index: int, *flags: str) -> None:
        command = [*self._command, *flags, f"--job_name={job}", f"--task_id={index}"]
        # In a group of its own a task misses Ctrl-C, so the clients can stop first.
        task = self.tasks[job, index] = self.enter_context(
            subprocess.Popen(command, process_group=0)
        )
        self.callback(task.kill)
        await_task(task, self.spec[job][index])
        print(f"/job:{job}/task:{index} is process {task.pid} at {self.spec[job][index]}")

    def start_all(self, more_flags: dict[tuple[str, int], list[str]] | None = None) -> None:
        for job, size in JOBS.items():
            for index in range(size):
                self.start(job, index, *(more_flags or {}).get((job, index), []))


@contextlib.contextmanager
def running_cluster(
    server: str, more_flags: dict[tuple[str, int], list[str]] | None = None
) -> Iterator[ClusterSpec]:
    with LocalCluster(server) as cluster:
        cluster.start_all(more_flags)
        yield cluster.spec
