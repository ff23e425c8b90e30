"""Keras's optimizers on a few rows of a large table, under ParameterServerStrategy.

The figure is the CPU time of all tasks, since the coordinator's Python bounds the time of so small
a step.
"""

import importlib
import multiprocessing
import time
from concurrent import futures
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from cluster import Cluster, Spec, reserve_port
from report import Report
from timing import JOBS, assert_same

ROWS, WIDTH, IDS = 1_000_000, 16, 800
SECONDS = 3


class Case(NamedTuple):
    package: str
    optimizer: str
    options: dict[str, float]
    target: float


CASES = {
    "Keras 3 Adagrad": Case("keras", "Adagrad", {}, 20),
    "Keras 3 Adam": Case("keras", "Adam", {}, 6),
    "Keras 3 Adagrad, global_clipnorm": Case("keras", "Adagrad", {"global_clipnorm": 1}, 20),
    "Keras 3 RMSprop": Case("keras", "RMSprop", {}, 6),
    "tf_keras Adam": Case("tf_keras", "Adam", {}, 3),
}


class Result(NamedTuple):
    values: np.ndarray
    first_ms: float
    cpu_ms: float


def cpu_seconds(pids: list[int]) -> float:
    """From each process's own clock, since a tick of /proc is longer than many steps."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def measure(
    case: Case, coordinator: tf.distribute.coordinator.ClusterCoordinator, pids: list[int]
) -> Result:
    keras = importlib.import_module(case.package)
    with coordinator.strategy.scope():
        start = keras.initializers.Constant(0.5)
        table = keras.layers.Embedding(ROWS, WIDTH, embeddings_initializer=start)
        table.build([None])
        optimizer = getattr(keras.optimizers, case.optimizer)(0.01, **case.options)
        optimizer.build(table.trainable_variables)

    def train(number: tf.Tensor) -> tf.Tensor:
        # The first steps share rows, so that their losses show the updates.
        rows = tf.where(number < 0, IDS, ROWS)
        ids = tf.random.stateless_uniform([IDS], [number, 7], 0, rows, tf.int32)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(table(ids) - tf.cast(ids[:, None] % 2, tf.float32)))
        variables = table.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    step = tf.function(lambda number: coordinator.strategy.run(train, [number]))
    step.get_concrete_function(tf.constant(0))

    def run(number: int) -> float:
        return float(coordinator.schedule(step, args=[tf.constant(number)]).fetch())

    started = time.perf_counter()
    losses = [run(-1)]
    first_ms = (time.perf_counter() - started) * 1e3
    losses += [run(number) for number in (-2, -3, -4)]
    steps, cpu_before, deadline = 0, cpu_seconds(pids), time.perf_counter() + SECONDS
    while time.perf_counter() < deadline:
        run(steps := steps + 1)
    return Result(np.array(losses), first_ms, (cpu_seconds(pids) - cpu_before) / steps * 1e3)


def coordinate(spec: Spec, pids: list[int]) -> list[Result]:
    cluster = tf.train.ClusterSpec({**spec, "chief": ["127.0.0.1:%d" % reserve_port()]})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
    distribution = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(distribution)
    return [measure(case, coordinator, pids) for case in CASES.values()]


def keras_tables(report: Report) -> None:
    runs = []
    for layout in "stock", "all":
        with (
            Cluster(JOBS, layout) as cluster,
            futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            pids = [cluster.pid(job) for job in JOBS]
            runs.append(process.submit(coordinate, cluster.spec, pids).result())
    for (name, case), results in zip(CASES.items(), zip(*runs)):
        assert_same([result.values for result in results], name)
        report.compare(name, "ms", [result.cpu_ms for result in results], case.target)
        report.compare("  first step", "ms", [result.first_ms for result in results], 1)
