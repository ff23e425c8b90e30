"""What the tests of buckets share."""

import contextlib
import os
import time
import unittest.mock

import numpy as np
import tensorflow.compat.v1 as tf

from cluster import Cluster

MIB = 1 << 20


@contextlib.contextmanager
def cluster_with(environment, jobs=None, layout="all", flags=()):
    """Its tasks have just that environment. A value of None is left out."""
    cluster = Cluster(jobs or {"worker": 1}, layout, flags)
    chosen = {name: value for name, value in environment.items() if value is not None}
    with contextlib.ExitStack() as stack:
        with unittest.mock.patch.dict(os.environ, chosen, clear=True):
            stack.enter_context(cluster)
        yield cluster


def session_on(cluster):
    config = tf.ConfigProto(isolate_session_state=True)
    return tf.Session(cluster.target("worker"), config=config)


def run(cluster, fetches, **options):
    with session_on(cluster) as session:
        return session.run(fetches, **options)


def noise(size, seed=0):
    return np.random.default_rng(seed).bytes(size)


def ramp(mebibytes, start=0):
    """A tensor of that size, made on the task."""
    return tf.range(start, start + mebibytes * MIB // 4)


def save(prefix, value):
    return tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=["v"], shape_and_slices=[""], tensors=[value]
    )


def holds(prefix, value):
    names = {"tensor_names": ["v"], "shape_and_slices": [""]}
    (stored,) = tf.raw_ops.RestoreV2(prefix=prefix, dtypes=[value.dtype], **names)
    return tf.reduce_all(tf.equal(stored, value))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
