"""Ops that recommenders use, each by itself on a worker.

Their inputs are variables of that worker and only a sample of each result is fetched, so that the
op is most of the step.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from cluster import Cluster
from report import Report
from timing import timed
from workloads import Step


def floats(*shape: int) -> tf.Variable:
    seed = [len(tf.global_variables()), 7]
    return tf.Variable(tf.random.stateless_uniform(shape, seed), use_resource=True)


def ids(limit: int, *shape: int, are_sorted: bool = False) -> tf.Variable:
    values = np.random.default_rng(shape).integers(0, limit, shape, np.int32)
    return tf.Variable(np.sort(values) if are_sorted else values, use_resource=True)


def some_of(*tensors: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.cast(tf.reshape(x, [-1])[:4], tf.float32) for x in tensors], 0)


def after(update: tf.Operation, variable: tf.Variable) -> tf.Tensor:
    with tf.control_dependencies([update]):
        return some_of(variable.sparse_read(np.arange(4)))


def gather_nd() -> tf.Tensor:
    return some_of(tf.gather_nd(floats(1000, 1000).value(), ids(1000, 1 << 20, 2)))


def unstack() -> tf.Tensor:
    return some_of(*tf.unstack(floats(1 << 16, 26), axis=1))


def scatter_add() -> tf.Tensor:
    weights = floats(1 << 20, 1)
    update = tf.raw_ops.ResourceScatterAdd(
        resource=weights.handle, indices=ids(1 << 20, 1 << 18), updates=floats(1 << 18, 1)
    )
    return after(update, weights)


def sparse_apply(optimizer: Callable[[float], tf.train.Optimizer]) -> tf.Tensor:
    weights = floats(1 << 20, 1)
    distinct = tf.Variable(np.random.default_rng(0).permutation(1 << 20)[: 1 << 18])
    method = optimizer(0.01)
    method._create_slots([weights])
    method._prepare()
    return after(method._resource_apply_sparse(floats(1 << 18, 1), weights, distinct), weights)


def categorical(rows: int, classes: int, draws: int) -> tf.Tensor:
    # Stock's later rows depend on its threads.
    return some_of(tf.random.stateless_categorical(floats(rows, classes), draws, [1, 2])[0])


def segment_max(width: int) -> tf.Tensor:
    count = (1 << 21) // width
    segments = ids(count // 8, count, are_sorted=True)
    return some_of(tf.segment_max(floats(count, width), segments))


def unsorted_segment_max(width: int) -> tf.Tensor:
    count = (1 << 21) // width
    return some_of(tf.unsorted_segment_max(floats(count, width), ids(4096, count), 4096))


def bincount(is_weighted: bool) -> tf.Tensor:
    weights = floats(1 << 21) if is_weighted else None
    return some_of(tf.math.bincount(ids(10_000, 1 << 21), weights))


def moving_averages(count: int, size: int) -> tf.Tensor:
    variables = [floats(size) for _ in range(count)]
    averages = tf.train.ExponentialMovingAverage(0.9)
    update = averages.apply([variable.value() for variable in variables])
    return after(update, tf.global_variables()[-1])


def clip_by_global_norm(count: int, size: int) -> tf.Tensor:
    clipped, _ = tf.clip_by_global_norm([floats(size).value() for _ in range(count)], 1.0)
    return some_of(*clipped) * 1e3


CASES: dict[str, Callable[[], tf.Tensor]] = {
    "gather_nd of scalars": gather_nd,
    "unstack of columns": unstack,
    "scatter_add, width 1": scatter_add,
    "sparse Adagrad, width 1": functools.partial(sparse_apply, tf.train.AdagradOptimizer),
    "sparse FTRL, width 1": functools.partial(sparse_apply, tf.train.FtrlOptimizer),
    "categorical, many classes": functools.partial(categorical, 256, 10_000, 1),
    "categorical, many draws": functools.partial(categorical, 256, 1000, 500),
    "segment_max, width 1": functools.partial(segment_max, 1),
    "segment_max, width 16": functools.partial(segment_max, 16),
    "unsorted_segment_max, width 1": functools.partial(unsorted_segment_max, 1),
    "unsorted_segment_max, width 16": functools.partial(unsorted_segment_max, 16),
    "bincount": functools.partial(bincount, is_weighted=False),
    "bincount with weights": functools.partial(bincount, is_weighted=True),
    "moving averages, 40 small": functools.partial(moving_averages, 40, 100_000),
    "moving averages, 4 large": functools.partial(moving_averages, 4, 4_000_000),
    "global-norm clipping, 40 small": functools.partial(clip_by_global_norm, 40, 100_000),
    "global-norm clipping, 4 large": functools.partial(clip_by_global_norm, 4, 4_000_000),
}


def step_of(build: Callable[[], tf.Tensor]) -> Step:
    tf.get_variable_scope().set_use_resource(True)
    return build(), {}


def single_ops(report: Report) -> None:
    jobs = {"ps": 1, "worker": 1}
    with Cluster(jobs, "stock") as stock, Cluster(jobs, "all") as ours:
        for name, build in CASES.items():
            with timed(functools.partial(step_of, build), [stock, ours]) as runners:
                report.compare(name, "ms", [runner.step_ms for runner in runners], 1)
