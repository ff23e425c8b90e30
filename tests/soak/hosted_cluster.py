"""A cluster whose tasks are on the hosts of a Network, with the record of its faults."""

import os
import sys
import threading

from cluster import STOCK_SERVER, Cluster
from restart_support import Restartable

PEER_TIMEOUT = 4
# No fault ends these two processes.
LASTING = [("ps", 0), ("worker", 0)]
FLAGS = [
    "--snapshot_seconds=1",
    f"--peer_timeout_seconds={PEER_TIMEOUT}",
    "--drain_seconds=60",  # A save must fit, however busy the machine is.
    "--max_memory_mb=2048",
    # By default what dead clients leave would still be filling its bounds when the soak ends.
    "--max_abandoned_sessions=2",
    "--abandoned_session_seconds=30",
]


class HostedCluster(Restartable):
    """Two ps and three workers. The tasks in `at_client` share the client's host."""

    def __init__(self, name, network, folder, *flags, at_client=(), stock=()):
        folder.mkdir()
        super().__init__(folder, *FLAGS, *flags, ps=2, workers=3)
        self.name, self.network, self.files_dir, self.stock = name, network, folder, set(stock)
        self.faults = []
        # A restore voids a ps's snapshot, so that a kill just then would lose all its variables.
        self.snapshot_needed = threading.Lock()
        self.hosts = {}
        for job, addresses in self.spec.items():
            for index, address in enumerate(addresses):
                task, host = (job, index), f"{name}-{job[0]}{index}"
                self.hosts[task] = "client" if task in at_client else network.add(host)
                network.point(**{f"{host}.soak.test": self.hosts[task]})
                addresses[index] = address.replace("127.0.0.1", f"{host}.soak.test")

    def _command_of_task(self, job, index):
        enter = self.network.on(self.hosts[job, index]).split()
        if (job, index) in self.stock:
            return [*enter, sys.executable, STOCK_SERVER]
        return enter + self._command(job)

    def _wait_until_listening(self, job, index):
        base = Cluster if (job, index) in self.stock else Restartable
        base._wait_until_listening(self, job, index)

    def own_tasks(self):
        return [task for task in self.hosts if task not in self.stock]

    def running_steps(self, task):
        metrics = self.metrics(*task)
        return sum(value for name, value in metrics.items() if "tensord_running_steps" in name)

    def usage(self, task):
        """Mapped files are left out, since the system pages them in and out as it likes."""
        process, metrics = f"/proc/{self.pid(*task)}", self.metrics(*task)
        reusable = metrics["tensord_reusable_memory_bytes"] / 2**20
        return {
            "MiB": self.memory_mib(*task, field="RssAnon") - reusable,
            "threads": len(os.listdir(process + "/task")),
            "descriptors": len(os.listdir(process + "/fd")),
            "sessions": metrics["tensord_sessions"],
        }
