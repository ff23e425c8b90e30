"""What it costs to open sessions that see every task."""

import pathlib

import tensorflow.compat.v1 as tf

from cluster import Cluster
from report import Report

SIZES = 10, 40
# Each session must reach each task, so four times the workers make 15 times the calls.
MOST_GROWTH = 16


def cpu_ms(cluster: Cluster) -> float:
    """Of all tasks. Unlike /proc/PID/stat, this is not counted in ticks of 10 ms."""
    threads = [
        thread
        for process in cluster.processes.values()
        for thread in pathlib.Path(f"/proc/{process.pid}/task").iterdir()
    ]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e6


def opening_ms(num_workers: int) -> float:
    """The tasks' CPU time for a session on each worker, without device filters, and one step."""
    with Cluster({"ps": 1, "worker": num_workers}, "all") as cluster, tf.Graph().as_default():
        with tf.device("/job:ps"):
            one = tf.random.uniform([], 1, 1)
        before = cpu_ms(cluster)
        sessions = [tf.Session(cluster.target("worker", i)) for i in range(num_workers)]
        assert [session.run(one) for session in sessions] == [1] * num_workers
        cost = cpu_ms(cluster) - before
        for session in sessions:
            session.close()
        return cost


def peers(report: Report) -> None:
    few, many = map(opening_ms, SIZES)
    name = f"sessions of {SIZES[1]} workers ({many:.0f} ms of CPU) over {SIZES[0]}"
    report.at_most(name, many / few, MOST_GROWTH)
