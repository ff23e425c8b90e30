"""What a task costs while it does nothing."""

import time

import numpy as np

import workloads
from cluster import Cluster
from report import Report
from timing import JOBS, timed

IDLE_SECONDS = 5
LAUNCHES = 5  # The first may have to read the program from the disk.


def start(layout: str) -> tuple[float, float]:
    started = time.perf_counter()
    with Cluster({"ps": 1}, layout) as cluster:
        return (time.perf_counter() - started) * 1e3, cluster.memory_mib("ps")


def footprint(report: Report) -> None:
    """Start-up, idle memory, and the CPU that tasks use between the steps of an open session."""
    launches = [[start("stock"), start("all")] for _ in range(LAUNCHES)]
    (stock_ms, stock_mib), (our_ms, our_mib) = np.median(launches, axis=0)
    report.compare("start", "ms", [stock_ms, our_ms], 30)
    report.compare("idle memory", "MiB", [stock_mib, our_mib], 10)
    with Cluster(JOBS, "all") as ours, timed(workloads.ps_round_trip, [ours]):
        before = [ours.cpu_seconds(job) for job in JOBS]
        time.sleep(IDLE_SECONDS)
        used = max(ours.cpu_seconds(job) - seconds for job, seconds in zip(JOBS, before))
        report.at_most("idle CPU, % of a core", 100 * used / IDLE_SECONDS, 0.5)
