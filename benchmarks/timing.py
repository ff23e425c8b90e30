"""Times one graph on several clusters, which take turns so that noise hits them all."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from cluster import Cluster
from workloads import WORKER, Step

JOBS = {"ps": 1, "worker": 1}
ROUNDS, ROUND_SECONDS = 15, 0.2


def isolated_session(cluster: Cluster) -> tf.Session:
    return tf.Session(cluster.target("worker"), config=tf.ConfigProto(isolate_session_state=True))


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


class Runner:
    """One graph's session on one cluster."""

    def __init__(self, cluster: Cluster, step: Step) -> None:
        self.cluster = cluster
        self.session = isolated_session(cluster)
        self.session.run(tf.global_variables_initializer())
        fetch, feeds = step
        call = self.session.make_callable(fetch, list(feeds))
        self.run: Callable[[], np.ndarray] = lambda: call(*feeds.values())
        self.values: list[np.ndarray] = []
        self.first_ms = seconds_of(lambda: self.values.append(self.run())) * 1e3
        self.values += [self.run() for _ in range(3)]
        self._seconds: list[float] = []
        self._cpu_seconds = np.zeros(2)  # Of the ps and of the client.

    def time_round(self) -> list[float]:
        """The seconds of each step of this round."""
        first = len(self._seconds)
        self._cpu_seconds -= self.cluster.cpu_seconds("ps"), time.process_time()
        deadline = time.perf_counter() + ROUND_SECONDS
        while time.perf_counter() < deadline:
            self._seconds.append(seconds_of(self.run))
        self._cpu_seconds += self.cluster.cpu_seconds("ps"), time.process_time()
        return self._seconds[first:]

    @property
    def num_steps(self) -> int:
        return len(self._seconds)

    @property
    def step_ms(self) -> float:
        return statistics.median(self._seconds) * 1e3

    @property
    def mean_ms(self) -> float:
        return statistics.fmean(self._seconds) * 1e3

    @property
    def ps_cpu_ms(self) -> float:
        return self._cpu_seconds[0] / self.num_steps * 1e3

    @property
    def client_cpu_ms(self) -> float:
        return self._cpu_seconds[1] / self.num_steps * 1e3


def assert_same(values: Sequence[object], name: str) -> None:
    for other in values[1:]:
        np.testing.assert_allclose(other, values[0], rtol=2e-3, atol=1e-5, err_msg=name)


def take_turns(runners: Sequence[Runner]) -> None:
    for _ in range(ROUNDS):
        for runner in runners:
            runner.time_round()


@contextlib.contextmanager
def runners_of(build: Callable[[], Step], clusters: Sequence[Cluster]) -> Iterator[list[Runner]]:
    """A runner for each cluster, once all have given the same values."""
    with tf.Graph().as_default():
        with tf.device(WORKER):
            step = build()
        runners = [Runner(cluster, step) for cluster in clusters]
    assert_same([runner.values for runner in runners], repr(build))
    yield runners
    for runner in runners:
        runner.session.close()


@contextlib.contextmanager
def timed(build: Callable[[], Step], clusters: Sequence[Cluster]) -> Iterator[list[Runner]]:
    with runners_of(build, clusters) as runners:
        take_turns(runners)
        yield runners
