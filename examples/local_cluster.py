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


@contextlib.contextmanager
def running_cluster(server: str) -> Iterator[ClusterSpec]:
    """Runs one process for each task until the block ends, however it ends."""
    with contextlib.ExitStack() as cleanup:
        spec = {job: [reserve_address(cleanup) for _ in range(size)] for job, size in JOBS.items()}
        flag = ",".join(f"{job}|{';'.join(addresses)}" for job, addresses in spec.items())
        for job, addresses in spec.items():
            for index, address in enumerate(addresses):
                flags = [f"--cluster_spec={flag}", f"--job_name={job}", f"--task_id={index}"]
                # In a group of its own a task misses Ctrl-C, so the clients can stop first.
                task = cleanup.enter_context(subprocess.Popen([server, *flags], process_group=0))
                cleanup.callback(task.kill)
                await_task(task, address)
                print(f"/job:{job}/task:{index} is process {task.pid} at {address}")
        yield spec
