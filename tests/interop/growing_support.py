"""What the tests of tensord.embedding share."""

import contextlib
import types

import numpy as np
import tensorflow.compat.v1 as tf

from programs_common import graph, replica, session
from tensord import embedding

KEYS = np.array([3, -7, 2**40 + 1, 2**63 - 1, -(2**63), 0, 12, 13], np.int64)


@contextlib.contextmanager
def driven(cluster, optimizer, dim=3, shards=2, prepare=None, **options):
    """A table in a session, with functions that drive it.

    Where `cluster` is None it is in this process, so stock runs the bodies.
    """
    with replica(cluster) if cluster else graph():
        devices = [f"/job:ps/task:{i % 2}" if cluster else "/cpu:0" for i in range(shards)]
        table = embedding.Table(dim, optimizer, "items", devices, **options)
        ids, values = tf.placeholder(tf.int64, [None]), tf.placeholder(tf.float32, [None, dim])
        update = table.apply_gradient(tf.IndexedSlices(values, ids))
        found, read = table(ids), table(ids, training=False)
        size, everything = table.size(), table.changes()
        if prepare:
            prepare(table)

        def train(keys, gradient=1.0):
            sess.run(update, {ids: keys, values: np.broadcast_to(gradient, [len(keys), dim])})

        def rows(keys):
            both = sess.run([found, read], {ids: keys})
            np.testing.assert_array_equal(*both)
            return both[0]

        with session(cluster) as sess:
            yield types.SimpleNamespace(
                table=table,
                session=sess,
                run=sess.run,
                train=train,
                rows=rows,
                size=lambda: sess.run(size),
                keys=lambda: sorted(sess.run(everything.keys)),
            )
