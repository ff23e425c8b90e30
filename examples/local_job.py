"""Does a scheduler's part on this machine: runs a program as each task of a job, with TF_CONFIG.

The tasks run under `python -m tensord.run`, so install the wheel. The job ends with its chief.
"""

import argparse
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time


def exit_on_signals() -> None:
    """Leaves by an exception, which stops the tasks on its way out."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


def reserve_address(cleanup: contextlib.ExitStack) -> str:
    """A bound socket keeps others off the port, yet lets the task listen there."""
    holder = cleanup.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return "%s:%d" % holder.getsockname()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ps", type=int, default=1, help="how many tasks (default: 1)")
    parser.add_argument("--workers", type=int, default=2, help="how many tasks (default: 2)")
    parser.add_argument("--stock", action="store_true", help="without tensord, to compare")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    launcher = [] if args.stock else ["-m", "tensord.run"]
    command = [sys.executable, *launcher, args.program, *args.arguments]

    with contextlib.ExitStack() as cleanup:
        sizes = {"ps": args.ps, "worker": args.workers, "chief": 1}
        cluster = {
            job: [reserve_address(cleanup) for _ in range(n)] for job, n in sizes.items() if n
        }
        tasks = []
        for job, addresses in cluster.items():
            for index in range(len(addresses)):
                config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
                environment = {**os.environ, "TF_CONFIG": config}
                tasks.append(cleanup.enter_context(subprocess.Popen(command, env=environment)))
                cleanup.callback(tasks[-1].kill)
        # The others would wait for ever for a task that has failed.
        while tasks[-1].poll() is None and not any(task.poll() for task in tasks):
            time.sleep(0.1)
        return int(any(task.returncode for task in tasks))


if __name__ == "__main__":
    exit_on_signals()
    sys.exit(main())
