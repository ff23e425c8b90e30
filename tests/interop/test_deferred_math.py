"""Chains of elementwise ops on tensors so large that the executor runs them piece by piece."""

import functools

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, sample, steps

SHAPE = (521, 509)  # Over the threshold, and no whole number of pieces.


def chain(name, formula, dtype=np.float32, other_shape=SHAPE):
    x, y = sample(dtype, *SHAPE, low=1, high=2), sample(dtype, *other_shape, low=1, high=2, seed=1)
    return graph(name, lambda feed: formula(feed(x), feed(y)))


def long_chain(x, y):
    for _ in range(40):
        x = tf.sqrt(x + y)
    return x


def reads_twice(x, y):
    shared = tf.exp(-x)
    return [shared * shared + y, tf.square(shared - x), x]


def in_loop(x, y):
    return tf.while_loop(lambda i, _: i < 3, lambda i, z: (i + 1, tf.tanh(z * y) + 1), [0, x])


def in_branch(x, y):
    return tf.cond(tf.size(x) < 0, lambda: tf.sqrt(x * y), lambda: tf.log(x / y) - 1)


def test_a_chain_gives_what_its_nodes_give_one_by_one(compare):
    def adam(x, y):
        return 0.5 * x / (tf.sqrt(y) + 0.125)

    cases = [chain(f.__name__, f) for f in (adam, long_chain, reads_twice, in_loop, in_branch)]
    cases += [chain("double", adam, np.float64), chain("half", adam, np.float16).within(2e-3)]
    cases += [chain(f"other {s}", adam, other_shape=s) for s in [(), (509,), (521, 1), (2, *SHAPE)]]
    cases += [chain("mismatch", adam, other_shape=SHAPE[::-1]).failing()]
    compare(cases, rtol=1e-5, atol=1e-6)


def test_any_elementwise_op_may_be_in_a_chain(compare):
    unary = [tf.nn.leaky_relu, tf.nn.elu, tf.nn.softplus, tf.sin, tf.lgamma, tf.floor]
    binary = [tf.math.floormod, tf.atan2, tf.math.xlogy, tf.pow, tf.math.squared_difference]
    cases = []
    for dtype in np.float32, np.float64:
        for op in unary:
            cases += [chain(f"{op} {dtype}", lambda x, y, op=op: op(x * 3) + op(-y * 0.01), dtype)]
        for op in binary:
            cases += [chain(f"{op} {dtype}", lambda x, y, op=op: op(x + 1, y) + 1, dtype)]
    cases += [chain("predicate", lambda x, y: tf.cast(x + 1 < y * 2, tf.float32) * x)]
    compare(cases, rtol=1e-4, atol=1e-5)


def test_a_chain_may_end_in_an_assignment(compare):
    def updates(use_resource, feed):
        start = sample(np.float32, *SHAPE, low=1, high=2)
        x, y = (tf.Variable(tf.constant(start + i), use_resource=use_resource) for i in (0, 1))
        fresh = tf.Variable(tf.sqrt(x * 2), use_resource=use_resource)
        changes = [x.assign(x * 0.5), x.assign(y * 3), x.assign(x * x + y), fresh.initializer]
        changes += [y.assign_sub(0.25 * x / (tf.sqrt(fresh) + 1)), y.assign_add(y * 0.125)]
        wrong_shape = x.assign_add(tf.abs(feed(start.T)))
        return [x.initializer, y.initializer, *changes, wrong_shape, [x, y, fresh]]

    def earlier_read(feed):
        x = tf.Variable(tf.constant(sample(np.float32, *SHAPE)), use_resource=True)
        before = x.read_value()
        with tf.control_dependencies([x.assign(before * 0.5)]):
            return [x.initializer, [before + 1, x.read_value()]]

    cases = [steps(f"resource={r}", functools.partial(updates, r)).failing() for r in (False, True)]
    compare([*cases, steps("earlier_read", earlier_read)], rtol=1e-5, atol=1e-6)
