"""Steps over a network with delay, which loopback hides."""

import contextlib
import dataclasses
import statistics
from collections.abc import Sequence

import workloads
from cluster import Cluster, Spec, reserve_port
from relay import Relay
from report import Report
from timing import JOBS, ROUNDS, Runner, runners_of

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


@dataclasses.dataclass
class Sample:
    """One cluster's steps at one delay."""

    seconds: list[float] = dataclasses.field(default_factory=list)
    num_messages: int = 0

    @property
    def step_ms(self) -> float:
        return statistics.median(self.seconds) * 1e3


def time_with_delays(
    delays_ms: Sequence[float], relays: Sequence[Relay], runners: Sequence[Runner]
) -> list[list[Sample]]:
    """By delay, then by cluster. The delays take turns too, since their times are subtracted."""
    table = [[Sample() for _ in runners] for _ in delays_ms]
    for _ in range(ROUNDS):
        for millis, samples in zip(delays_ms, table):
            for relay, runner, sample in zip(relays, runners, samples):
                relay.delay.value = millis / 1e3
                relay.num_messages.value = 0
                sample.seconds += runner.time_round()
                sample.num_messages += relay.num_messages.value
    return table


def delay(report: Report) -> None:
    """With 1 ms each way between the tasks. We must stay twice as fast as stock."""
    with contextlib.ExitStack() as stack:
        clusters = [stack.enter_context(RelayedCluster(layout)) for layout in ("stock", "all")]
        relays = [stack.enter_context(contextlib.closing(each.relay)) for each in clusters]
        for build in workloads.many_variables, workloads.sparse_training:
            with runners_of(build, clusters) as runners:
                (late,) = time_with_delays([DELAY_MS], relays, runners)
                report.compare(f"delayed {build.__name__}", "ms", [s.step_ms for s in late], 2)
                counts = [s.num_messages / len(s.seconds) for s in late]
                report.compare("  messages per step", "", counts)
                slow, slower = time_with_delays(LONG_DELAYS_MS, relays, runners)
                added = 2 * (LONG_DELAYS_MS[1] - LONG_DELAYS_MS[0])
                trips = [(b.step_ms - a.step_ms) / added for a, b in zip(slow, slower)]
                report.compare("  round trips per step", "", trips)
                for relay in relays:
                    relay.delay.value = 0
