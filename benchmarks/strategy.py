"""The click model under ParameterServerStrategy, on 2 workers and 2 ps.

A process connects to one cluster for good, so each cluster gets a coordinator process.
"""

import multiprocessing
import time
from concurrent import futures

import numpy as np
import tensorflow as tf

from cluster import Cluster, Spec, reserve_port
from report import Report
from timing import assert_same

JOBS = {"ps": 2, "worker": 2}
TABLES, ROWS, WIDTH, BATCH_SIZE = 26, 100_000, 16, 512
LAYERS = [TABLES * WIDTH, 256, 64, 2]
WARM_UP_STEPS, STEPS = 50, 400


class ClickModel:
    def __init__(self) -> None:
        self.variables: list[tf.Variable] = []
        self.tables = [self._variable(ROWS, WIDTH) for _ in range(TABLES)]
        shapes = zip(LAYERS, LAYERS[1:])
        self.layers = [(self._variable(*shape), self._variable(shape[1])) for shape in shapes]
        self.optimizer = tf.compat.v1.train.AdagradOptimizer(0.01)

    def _variable(self, *shape: int) -> tf.Variable:
        seed = [len(self.variables), 7]
        variable = tf.Variable(lambda: tf.random.stateless_normal(shape, seed, stddev=0.05))
        self.variables.append(variable)
        return variable

    def train(self, ids: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            x = tf.concat(list(map(tf.nn.embedding_lookup, self.tables, tf.unstack(ids))), 1)
            for depth, (kernel, bias) in enumerate(self.layers):
                x = tf.nn.bias_add(tf.matmul(tf.nn.relu(x) if depth else x, kernel), bias)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(ids[0] % 2, x))
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.variables), self.variables))
        return loss


def coordinate(spec: Spec) -> tuple[float, list[float]]:
    """Gives the seconds per step, and the losses of the first steps, which run one at a time."""
    cluster = tf.train.ClusterSpec({**spec, "chief": ["127.0.0.1:%d" % reserve_port()]})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
    distribution = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(distribution)
    with distribution.scope():
        model = ClickModel()
    ids = np.random.default_rng(0).zipf(1.2, (TABLES, BATCH_SIZE)) % ROWS
    batches = iter(
        coordinator.create_per_worker_dataset(lambda: tf.data.Dataset.from_tensors(ids).repeat())
    )
    step = tf.function(lambda batches: distribution.run(model.train, [next(batches)]))

    def seconds_for(count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            coordinator.schedule(step, args=[batches])
        coordinator.join()
        return time.perf_counter() - started

    losses = [float(coordinator.schedule(step, args=[batches]).fetch()) for _ in range(3)]
    seconds_for(WARM_UP_STEPS)
    return seconds_for(STEPS) / STEPS, losses


def strategy(report: Report) -> None:
    runs = []
    for layout in "stock", "all":
        with (
            Cluster(JOBS, layout) as cluster,
            futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            runs.append(process.submit(coordinate, cluster.spec).result())
    assert_same([losses for _, losses in runs], "strategy")
    report.compare("ParameterServerStrategy", "ms", [seconds * 1e3 for seconds, _ in runs], 2)
