"""Steps over a network with delay, which loopback hides."""

import contextlib

import workloads
from cluster import Cluster, Spec, reserve_port
from relay import Relay
from report import Report
from timing import JOBS, Runner, runners_of, take_turns

DELAY_MS = 1
# So long that the step's work no longer hides any round trip.
LONG_DELAYS_MS = 20, 40


class RelayedCluster(Cluster):
    """Tasks reach each other through a relay. The client's connection is direct."""

    def __init__(self, layout: str) -> None:
        super().__init__(JOBS, layout)
        self._relayed = {job: ["127.0.0.1:%d" % reserve_port()] for job in JOBS}
        self.relay = Relay({self._relayed[job][0]: self.address(job) for job in JOBS})

    def spec_seen_by(self, job: str) -> Spec:
        return self._relayed | {job: self.spec[job]}


def time_with_delay(
    millis: float, clusters: list[RelayedCluster], runners: list[Runner]
) -> list[float]:
    for cluster, runner in zip(clusters, runners):
        cluster.relay.delay.value = millis / 1e3
        cluster.relay.num_messages.value = 0
        runner.forget_times()
    take_turns(runners)
    return [runner.step_ms for runner in runners]


def delay(report: Report) -> None:
    """With 1 ms each way between the tasks. Our lead, in milliseconds, must survive it."""
    with contextlib.ExitStack() as stack:
        clusters = [stack.enter_context(RelayedCluster(layout)) for layout in ("stock", "all")]
        for cluster in clusters:
            stack.callback(cluster.relay.close)
        for build in workloads.many_variables, workloads.sparse_training:
            with runners_of(build, clusters) as runners:
                prompt = time_with_delay(0, clusters, runners)
                late = time_with_delay(DELAY_MS, clusters, runners)
                report.compare(f"delayed {build.__name__}", "ms", late)
                kept = (late[0] - late[1]) / (prompt[0] - prompt[1])
                report.at_least("  share of the lead that is kept", kept, 0.9)
                counts = [
                    c.relay.num_messages.value / r.num_steps for c, r in zip(clusters, runners)
                ]
                report.compare("  messages per step", "", counts)
                slow, slower = (time_with_delay(ms, clusters, runners) for ms in LONG_DELAYS_MS)
                added = 2 * (LONG_DELAYS_MS[1] - LONG_DELAYS_MS[0])
                report.compare(
                    "  round trips per step", "", [(b - a) / added for a, b in zip(slow, slower)]
                )
