"""The time of a step on one ps and one worker."""

from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow.compat.v1 as tf

import recommenders
import workloads
from cluster import Cluster
from report import Report
from timing import JOBS, timed

NO_SLOWER = 0.9  # Stock against itself gives 0.93 to 1.07.


class Case(NamedTuple):
    build: Callable[[], workloads.Step]
    target: float  # Step time, every task ours.
    ps_cpu_target: float = 0  # The ps task's CPU time per step, under stock workers.


CASES = {
    case.build.__name__: case
    for case in [
        Case(workloads.null_step, 1.4),
        Case(workloads.ps_round_trip, 2, 1.5),
        Case(workloads.many_variables, 8, 1.5),
        Case(workloads.bulk_transfer, 2),
        Case(workloads.dense_training, 1.5, 1.5),
        Case(workloads.sparse_training, 4, 1.5),
        Case(workloads.conv_training, 1.1),
        Case(workloads.sparse_adam, 3),
        Case(workloads.small_ops, 3),
        Case(workloads.while_loop, 3),
        Case(recommenders.cold_rows, 4.5, 4),
        Case(recommenders.multi_hot, 5, 4.5),
        Case(recommenders.dlrm, 2.1, 4),
        Case(recommenders.wide_ftrl, 3.5, 3),
    ]
}


def step_times(
    report: Report, layout: str, names: list[str], start: Callable[[dict[str, int], str], Cluster]
) -> None:
    with start(JOBS, "stock") as stock, start(JOBS, layout) as ours:
        for name in names:
            case = CASES[name]
            with timed(case.build, [stock, ours]) as runners:
                target = case.target if layout == "all" else NO_SLOWER
                report.compare(name, "ms", [r.step_ms for r in runners], target)
                if layout == "all":
                    report.compare("  first step", "ms", [r.first_ms for r in runners], 1)
                    report.compare("  client's CPU", "ms", [r.client_cpu_ms for r in runners])
                if layout == "ps" and case.ps_cpu_target:
                    costs = [r.ps_cpu_ms for r in runners]
                    report.compare("  ps CPU per step", "ms", costs, case.ps_cpu_target)


class InProcessCluster(Cluster):
    """Stock, with its worker in this process. That worker cannot be stopped."""

    def __enter__(self) -> Self:
        self.start("ps")
        self._worker = tf.distribute.Server(self.spec, job_name="worker", task_index=0)
        return self

    def target(self, job: str, index: int = 0) -> str:
        return self._worker.target  # Only this spelling lets a session call it directly.


def in_process(report: Report) -> None:
    """Against stock with its worker inside the client, which spares it a hop."""
    targets = {"null_step": 0, "dense_training": 1, "sparse_training": 1, "conv_training": 1}
    with InProcessCluster(JOBS, "stock") as stock, Cluster(JOBS, "all") as ours:
        for name, target in targets.items():
            with timed(CASES[name].build, [stock, ours]) as runners:
                costs = [runner.step_ms for runner in runners]
                report.compare(f"in_process {name}", "ms", costs, target)
