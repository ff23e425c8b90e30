"""The click model on 8 workers and 2 ps, each worker with a client thread of its own."""

import contextlib
import threading
import time
from collections.abc import Callable

import tensorflow.compat.v1 as tf

import workloads
from cluster import Cluster
from report import Report
from timing import assert_same

JOBS = {"ps": 2, "worker": 8}
WARM_UP_SECONDS, SECONDS = 2, 5


class Replica:
    """One worker's graph and session. Replica 0 is the chief."""

    def __init__(self, cluster: Cluster, index: int, synchronous: bool) -> None:
        self.feeds: workloads.Feeds = {}
        self.optimizer = tf.train.AdagradOptimizer(0.01)
        if synchronous:
            self.optimizer = tf.train.SyncReplicasOptimizer(self.optimizer, JOBS["worker"])
        worker = "/job:worker/task:%d" % index
        with tf.Graph().as_default() as graph, tf.container("sync" if synchronous else "async"):
            with tf.device(workloads.PS):
                self.global_step = tf.train.create_global_step()
            with tf.device(worker):
                self.loss = workloads.click_loss(self.feeds, JOBS["ps"])
                train = self.optimizer.minimize(self.loss, self.global_step)
            config = tf.ConfigProto(device_filters=["/job:ps", worker])
            self.session = tf.Session(cluster.target("worker", index), graph, config)
            if index == 0:
                self.session.run(tf.global_variables_initializer())
            if synchronous:
                self.session.run(self.optimizer.local_step_init_op)
                self.optimizer.ready_for_local_init_op.mark_used()
            if synchronous and index == 0:
                self.session.run(self.optimizer.chief_init_op)
                self.session.run(self.optimizer.get_init_tokens_op())
        call = self.session.make_callable(train, list(self.feeds))
        self.loops = [lambda: call(*self.feeds.values())]
        if synchronous and index == 0:
            (aggregate,) = self.optimizer.get_chief_queue_runner().enqueue_ops
            self.loops.append(self.session.make_callable(aggregate))


def seconds_per_step(cluster: Cluster, synchronous: bool) -> tuple[float, float]:
    """Also gives the loss before training."""
    replicas = [Replica(cluster, i, synchronous) for i in range(JOBS["worker"])]
    chief = replicas[0]
    first_loss = chief.session.run(chief.loss, chief.feeds)
    closing = threading.Event()
    errors: list[Exception] = []

    def repeat(loop: Callable[[], object]) -> None:
        try:
            while not closing.is_set():
                loop()
        except Exception as error:
            if not closing.is_set():
                errors.append(error)

    def await_step(least: int) -> tuple[int, float]:
        while (step := chief.session.run(chief.global_step)) < least and not errors:
            time.sleep(0.005)
        return step, time.perf_counter()

    loops = [loop for replica in replicas for loop in replica.loops]
    threads = [threading.Thread(target=repeat, args=[loop]) for loop in loops]
    for thread in threads:
        thread.start()
    marks = [await_step(3 if synchronous else 3 * len(replicas))]
    for pause in WARM_UP_SECONDS, SECONDS:
        time.sleep(pause)
        marks.append(await_step(await_step(0)[0] + 1))
    closing.set()
    for replica in replicas:
        with contextlib.suppress(tf.errors.OpError):
            replica.session.close()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    (first, started), (last, ended) = marks[1:]
    return (ended - started) / (last - first), first_loss


def replicas(report: Report) -> None:
    """Time per global step, asynchronously and with SyncReplicasOptimizer."""
    with Cluster(JOBS, "stock") as stock, Cluster(JOBS, "all") as ours:
        for name, synchronous in ("asynchronous", False), ("synchronous", True):
            runs = [seconds_per_step(cluster, synchronous) for cluster in (stock, ours)]
            assert_same([loss for _, loss in runs], name)
            report.compare(f"8 workers, {name}", "ms", [seconds * 1e3 for seconds, _ in runs], 2)
