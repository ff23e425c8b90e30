"""Clusters whose ps is in a network namespace of its own, where no setting for loopback helps."""

import itertools
import os
import subprocess
import sys

from cluster import Cluster

_ENTERED = "TENSORD_BENCH_NAMESPACE"
_networks = itertools.count(1)


def enter_namespace() -> None:
    """Starts this program again in a namespace with no route out. It needs root."""
    if _ENTERED not in os.environ:
        os.environ[_ENTERED] = "1"
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])
    _ip("link set lo up")


def _ip(*commands: str, launcher: tuple[str, ...] = ()) -> None:
    subprocess.run([*launcher, "ip", "-batch", "-"], input="\n".join(commands).encode(), check=True)


class TwoHostCluster(Cluster):
    """The workers share the client's host. A veth pair with an MTU of 1,500 leads to the other."""

    def __init__(self, jobs: dict[str, int], layout: str) -> None:
        super().__init__(jobs, layout)
        number = next(_networks)
        here, there = f"10.0.{number}.1", f"10.0.{number}.2"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        assert self._holder.stdin and self._holder.stdout
        self._holder.stdin.write(b"\n")
        self._holder.stdout.readline()  # So its namespace exists.
        self._enter = ("nsenter", f"--net=/proc/{self._holder.pid}/ns/net")
        _ip(
            f"link add veth{number} type veth peer name eth0 netns {self._holder.pid}",
            f"address add {here}/24 dev veth{number}",
            f"link set veth{number} up",
        )
        setup = f"address add {there}/24 dev eth0", "link set eth0 up", "link set lo up"
        _ip(*setup, launcher=self._enter)
        self.spec = {
            job: [address.replace("127.0.0.1", there if job == "ps" else here) for address in tasks]
            for job, tasks in self.spec.items()
        }

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._holder.communicate()

    def _command(self, job: str) -> list[str]:
        return [*(self._enter if job == "ps" else ()), *super()._command(job)]
