"""Functions, control flow and references, against stock TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework.function import Defun
from tensorflow.python.ops import cond_v2, control_flow_ops, control_flow_util, while_v2

from op_compare import graph, op, sample, steps

raw = tf.raw_ops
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


def defun(body, num_arguments=1, name="function", **options):
    """An old-style function of floats, whose gradient is a SymbolicGradient node."""
    name = tf.get_default_graph().unique_name(name)
    return Defun(*[tf.float32] * num_arguments, func_name=name, **options)(lambda *x: body(*x))


def test_gradients_of_defuns(compare):
    def through_defun(name, formula, **options):
        def build(feed):
            inputs = [feed(sample(np.float32, 2, 3, low=0.5)), feed(sample(np.float32, 3, low=1))]
            y = defun(formula, 2, **options)(*inputs)
            return y, tf.gradients(y * y, inputs)

        return graph(name, build)

    def nested(a, b):
        return defun(lambda x: x * tf.sin(x), name="inner")(a + b)

    def declared(feed):
        doubled = defun(lambda _, dy: 2 * dy, 2)
        x = feed([1.0, 2.0])
        return tf.gradients(defun(tf.floor, grad_func=doubled)(x), x)

    compare(
        [
            through_defun("arithmetic", lambda a, b: (a + b) * a / b - tf.square(-a)),
            through_defun("an unused argument", lambda a, _: tf.tanh(a), noinline=True),
            through_defun("a call inside", nested),
            graph("a declared gradient", declared),
        ],
        rtol=1e-5,
        atol=1e-5,
    )


FORMULAS = [
    *(lambda a, b, f=f: f(a - b) for f in (tf.abs, tf.cos, tf.exp, tf.expm1, tf.sigmoid, tf.sign)),
    *(lambda a, b, f=f: f(a - b) for f in (tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.selu)),
    *(lambda a, b, f=f: f(a - b) for f in (tf.nn.softplus, tf.nn.l2_loss, tf.stop_gradient)),
    *(lambda a, b, f=f: f(a * b) for f in (tf.log, tf.log1p, tf.sqrt, tf.rsqrt, tf.reciprocal)),
    *(tf.maximum, tf.minimum, tf.pow, tf.squared_difference, tf.nn.bias_add),
    lambda a, b: raw.Softmax(logits=a) + raw.LogSoftmax(logits=a * b),
    lambda a, b: raw.MatMul(a=a, b=a * b, transpose_a=True),
    lambda a, b: raw.MatMul(a=a, b=a * b, transpose_b=True),
    lambda a, b: raw.MatMul(a=tf.transpose(a, [1, 0]), b=a * b),
    lambda a, b: tf.reduce_sum(a, -1, keepdims=True) * tf.reduce_mean(a * b, 0),
    lambda a, b: tf.reduce_max(a * b, [1]) * tf.reduce_min(a),
    lambda a, b: tf.concat([a, tf.expand_dims(b, 0), a], -2),
    lambda a, b: tf.stack(tf.unstack(a, 3, axis=1)[::-1], 1) * b,
    lambda a, b: tf.split(a * b, 3, 1)[1] * tf.slice(a, [0, 1], [-1, 1]),
    lambda a, b: tf.reshape(a, [3, 2])[::-1, 1] * tf.add_n([b, b, tf.fill([3], b[0])]),
    lambda a, b: tf.where(a > b, a, a * b),
    lambda a, b: tf.cast(tf.cast(a, tf.float64) ** 2, tf.float32) * b,
    lambda a, b: raw.SparseSoftmaxCrossEntropyWithLogits(features=a * b, labels=[2, 0])[0],
    lambda a, b: raw.SoftmaxCrossEntropyWithLogits(features=a, labels=tf.nn.softmax(a * b))[0],
]


def test_differentiating_a_body_gives_what_python_gives(compare):
    """Stock cannot differentiate all these ops at run time, so its Python gradients stand in."""
    with tf.Graph().as_default(), compare.session() as session:
        inputs = [tf.constant(sample(np.float32, *shape, low=0.5)) for shape in ((2, 3), (3,))]
        for index, formula in enumerate(FORMULAS):
            function = defun(formula, 2)
            actual, expected = session.run(
                [
                    tf.gradients(tf.sin(f(*inputs)), inputs, unconnected_gradients="zero")
                    for f in (function, formula)
                ]
            )
            for pair in zip(actual, expected):
                np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-4, err_msg=f"formula {index}")

        v = tf.Variable([1.0, 2.0, 3.0], use_resource=True)
        session.run(v.initializer)
        (captured,) = session.run(tf.gradients(defun(lambda x: x * v * v)(inputs[1]), v))
        np.testing.assert_allclose(captured, session.run(2 * v * inputs[1]), rtol=1e-6)

        unknown = tf.gradients(defun(tf.cumsum)(inputs[0]), inputs[0])
        with pytest.raises(tf.errors.UnimplementedError, match="cannot differentiate Cumsum"):
            session.run(unknown)
