"""What TLS costs a step."""

import pathlib
import tempfile

from cluster import Cluster
from identity import member_flags
from report import Report
from steps import CASES
from timing import JOBS, timed

MOST_SLOWDOWN = {
    "ps_round_trip": 1.15,
    "sparse_training": 1.15,
    "many_variables": 1.2,
    "dense_training": 1.25,
    "bulk_transfer": 1.8,
}


def tls(report: Report) -> None:
    """A step's time with TLS between the tasks, over its time in plain text."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(JOBS, "all") as plain,
        Cluster(JOBS, "all", member_flags(pathlib.Path(folder))) as secured,
    ):
        for name, limit in MOST_SLOWDOWN.items():
            with timed(CASES[name].build, [plain, secured]) as runners:
                report.at_most(f"tls {name}", runners[1].step_ms / runners[0].step_ms, limit)
