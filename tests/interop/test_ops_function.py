"""Functions, control flow and references, against stock TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import cond_v2, control_flow_ops, control_flow_util, while_v2

from op_compare import graph, op, sample, steps

SCALAR_INT, SCALAR_FLOAT = tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.float32)


def function(body, *specs):
    """A function that no one inlines. Raw ops take it in this form."""
    traced = tf.function(body, autograph=False, experimental_attributes={"_noinline": True})
    concrete = traced.get_concrete_function(*specs)
    concrete.add_to_graph(tf.get_default_graph())
    return concrete


def scalar(feed, value):
    return tf.reshape(feed(value), [])


def scale(factor):
    return function(lambda x: x * factor, SCALAR_FLOAT)


def test_functional_ops(compare):
    floats = {"Tout": [tf.float32]}

    def branch(condition):
        return lambda feed: tf.raw_ops.If(
            cond=feed(condition),
            input=[feed(3.0)],
            then_branch=scale(2),
            else_branch=scale(5),
            **floats,
        )

    def case(index):
        return lambda feed: tf.raw_ops.Case(
            branch_index=feed(index), input=[feed(3.0)], branches=[scale(2), scale(5)], **floats
        )

    def repeat(count):
        return lambda feed: tf.raw_ops.While(
            input=[feed(count), feed(1.0)],
            cond=function(lambda n, _: n, SCALAR_INT, SCALAR_FLOAT),
            body=function(lambda n, x: (n - 1, x * 1.01), SCALAR_INT, SCALAR_FLOAT),
        )

    def count(start, limit, delta):
        return lambda feed: tf.raw_ops.For(
            start=feed(start),
            limit=feed(limit),
            delta=feed(delta),
            input=[feed(0)],
            body=function(lambda i, total: total * 2 + i, SCALAR_INT, SCALAR_INT),
        )

    conditions = [True, False, 0, 2, 0.0, "", "text", [0], np.zeros(0, np.float32)]
    compare(
        [
            *(graph(f"If({value!r})", branch(value)) for value in conditions),
            *(op("ToBool", input=value) for value in conditions),
            *(graph(f"Case({index})", case(index)) for index in (-1, 0, 1, 2)),
            graph("Case of a vector", case([0, 1])).failing(),
            *(graph(f"While({turns})", repeat(turns)) for turns in (0, 1, 300)),
            *(graph(f"For{span}", count(*span)) for span in [(0, 5, 2), (5, 0, -1), (3, 3, 0)]),
            graph("For that never ends", count(0, 5, -1)).failing(),
        ]
    )


def test_calls(compare):
    def nested(feed):
        inner = scale(3)
        return function(lambda x: (inner(x) + inner(x + 1), x), SCALAR_FLOAT)(feed(2.0))

    def lowered_inside(feed):
        def collatz(start):
            def step(n, turns):
                return cond_v2.cond_v2(
                    tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1
                ), turns + 1

            return while_v2.while_loop(lambda n, _: n > 1, step, [start, 0])[1]

        return function(collatz, SCALAR_INT)(feed(27))

    def failing(feed):
        return function(lambda x: tf.check_numerics(x / 0, "inside"), SCALAR_FLOAT)(feed(1.0))

    def remote(feed):
        return tf.raw_ops.RemoteCall(
            target="/cpu:0", args=[feed(2.0)], Tout=[tf.float32], f=scale(4)
        )

    def stateful(feed):
        total = tf.Variable(0.0, use_resource=True)
        add = function(lambda x: total.assign_add(x), SCALAR_FLOAT)(feed(2.0))
        return [total.initializer, add, add, total.read_value()]

    def seeded(feed):
        draw = function(lambda: tf.random.uniform([3], seed=1))()
        return [draw, draw]

    compare(
        [
            graph("nested", nested),
            graph("a loop and a branch inside", lowered_inside),
            graph("an error inside", failing).failing(),
            graph("RemoteCall on the same device", remote),
            steps("a captured variable", stateful),
            steps("random state lasts from call to call", seeded),
        ]
    )


@pytest.mark.parametrize("functional", [False, True])
def test_frames(compare, monkeypatch, functional):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", functional)

    def nested_loops(parallel_iterations):
        def build(feed):
            limit, x = scalar(feed, 6), tf.reshape(feed(sample(np.float32, 3)), [3])

            def outer(i, value):
                def inner(j, y):
                    return j + 1, tf.cond(tf.equal(j % 2, 0), lambda: y * x, lambda: y + 1)

                return i + 1, tf.while_loop(lambda j, _: j < i, inner, [0, value])[1] / 4

            result = tf.while_loop(
                lambda i, _: i < limit, outer, [0, x], parallel_iterations=parallel_iterations
            )[1]
            return result, tf.gradients(result, x)

        return build

    def loop_in_a_branch(taken):
        return lambda feed: tf.cond(
            scalar(feed, taken),
            lambda: tf.while_loop(lambda i: i < 5, lambda i: i + 2, [0]),
            lambda: -1,
        )

    def merged(taken):
        return lambda feed: control_flow_ops.merge(control_flow_ops.switch(feed(1), feed(taken)))

    compare(
        [
            *(graph(f"nested loops, {n} at once", nested_loops(n)) for n in (1, 3, 32)),
            *(graph(f"a loop in a branch: {b}", loop_in_a_branch(b)) for b in (True, False)),
            *(graph(f"Merge: {b}", merged(b)) for b in (True, False)),
            graph("a vector predicate", merged([True, False])).failing(),
        ],
        rtol=1e-5,
    )


def test_references(compare, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)

    def counter():
        return tf.Variable(1, use_resource=False)

    def read_after_update(feed):
        v = counter()
        with tf.control_dependencies([v.assign_add(feed(1))]):
            return [v.initializer, tf.identity(v) * 10]

    def updated_in_a_loop(feed):
        v = counter()

        def body(i, total):
            with tf.control_dependencies([tf.assign_add(v, i)]):
                seen = total + v
            with tf.control_dependencies([seen]):
                return i + 1, seen

        loop = tf.while_loop(lambda i, _: i < 5, body, [0, 0], parallel_iterations=1)
        return [v.initializer, loop, v]

    def updated_in_a_branch(feed):
        v = counter()
        update = tf.cond(scalar(feed, True), lambda: v.assign_add(1), lambda: v.assign_add(100))
        return [v.initializer, update, v]

    def uninitialized(feed):
        v = counter()
        return [tf.is_variable_initialized(v), v + 1]

    cases = [read_after_update, updated_in_a_loop, updated_in_a_branch]
    compare([*(steps(f.__name__, f) for f in cases), steps("unset", uninitialized).failing()])
