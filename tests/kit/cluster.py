"""Starts a cluster of server processes on loopback.

TENSORD is the path of the server under test. LAYOUT says which tasks run it:

  all     every task (the default)
  ps      the ps job; the other jobs are stock TensorFlow
  worker  every job but ps, which is stock TensorFlow
  stock   none: the reference that results are compared with

STOCK_PYTHON is the interpreter for stock tasks (default: this one).
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Self

STOCK_SERVER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "stock_server.py")
START_SECONDS = 120
Task = tuple[str, int]
Spec = dict[str, list[str]]

_port_holders: list[socket.socket] = []


def reserve_port(host: str = "127.0.0.1") -> int:
    """A port that only a server which asks for it by number, with SO_REUSEADDR, can listen on.

    It is held until this process exits: tests that run side by side must not be given the same
    port, and a client whose task has died keeps dialling it.
    """
    holder = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host.strip("[]"), 0))
    _port_holders.append(holder)
    return holder.getsockname()[1]


class Cluster:
    """`with Cluster({"ps": 1, "worker": 2}) as c: tf.Session(c.target("worker", 0))`."""

    def __init__(
        self, jobs: dict[str, int], layout: str | None = None, flags: Sequence[str] = ()
    ) -> None:
        """`flags` go to the server under test only."""
        self.layout = layout or os.environ.get("LAYOUT", "all")
        self.flags = list(flags)
        self.spec = {
            job: ["127.0.0.1:%d" % reserve_port() for _ in range(count)]
            for job, count in jobs.items()
        }
        self.processes: dict[Task, subprocess.Popen[bytes]] = {}
        self._logs = tempfile.TemporaryDirectory(prefix="cluster-logs-")

    def __enter__(self) -> Self:
        tasks = [(job, i) for job, addresses in self.spec.items() for i in range(len(addresses))]
        try:
            for task in tasks:
                self._spawn(*task)
            for task in tasks:
                self._wait_until_listening(*task)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for task in list(self.processes):
            self.kill(*task)
        self._logs.cleanup()

    def address(self, job: str, index: int = 0) -> str:
        return self.spec[job][index]

    def target(self, job: str, index: int = 0) -> str:
        return "grpc://" + self.address(job, index)

    def spec_seen_by(self, job: str) -> Spec:
        """A subclass may put a relay between the tasks."""
        return self.spec

    def is_stock(self, job: str) -> bool:
        return {"all": False, "ps": job != "ps", "worker": job == "ps", "stock": True}[self.layout]

    def pid(self, job: str, index: int = 0) -> int:
        return self.processes[job, index].pid

    def alive(self, job: str, index: int = 0) -> bool:
        return self.processes[job, index].poll() is None

    def log(self, job: str, index: int = 0) -> str:
        with open(self._log_path(job, index), errors="replace") as log:
            return log.read()

    def memory_mib(self, job: str, index: int = 0, field: str = "VmRSS") -> float:
        """`field` is a row of /proc/PID/status: VmRSS now, VmHWM at the peak."""
        with open("/proc/%d/status" % self.pid(job, index)) as status:
            return next(int(row.split()[1]) for row in status if row.startswith(field)) / 1024

    def cpu_seconds(self, job: str, index: int = 0) -> float:
        with open("/proc/%d/stat" % self.pid(job, index)) as stat:
            fields = stat.read().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def kill(self, job: str, index: int = 0) -> None:
        process = self.processes.pop((job, index))
        process.kill()
        process.wait()

    def start(self, job: str, index: int = 0) -> None:
        """Starts a killed task again, on its old address."""
        self._spawn(job, index)
        self._wait_until_listening(job, index)

    def _log_path(self, job: str, index: int) -> str:
        return os.path.join(self._logs.name, "%s-%d" % (job, index))

    def _command(self, job: str) -> list[str]:
        if self.is_stock(job):
            return [os.environ.get("STOCK_PYTHON", sys.executable), STOCK_SERVER]
        if "TENSORD" not in os.environ:
            raise RuntimeError("set TENSORD to the server binary, or LAYOUT=stock")
        return [os.environ["TENSORD"]] + self.flags

    def _command_of_task(self, job: str, index: int) -> list[str]:
        """A subclass may start the tasks of one job in different ways."""
        return self._command(job)

    def _spawn(self, job: str, index: int) -> None:
        jobs = self.spec_seen_by(job).items()
        spec = ",".join("%s|%s" % (name, ";".join(tasks)) for name, tasks in jobs)
        flags = ["--cluster_spec=" + spec, "--job_name=" + job, "--task_id=%d" % index]
        command = self._command_of_task(job, index) + flags
        with open(self._log_path(job, index), "ab") as log:
            self.processes[job, index] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _wait_until_listening(self, job: str, index: int) -> None:
        host, port = self.address(job, index).split(":")
        deadline = time.monotonic() + START_SECONDS
        while self.alive(job, index) and time.monotonic() < deadline:
            try:
                socket.create_connection((host, int(port)), timeout=1).close()
                return
            except OSError:
                time.sleep(0.005)
        raise RuntimeError("%s:%d did not start:\n%s" % (job, index, self.log(job, index)))
