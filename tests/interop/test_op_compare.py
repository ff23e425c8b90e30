"""The differential tests are only as good as their comparison, so it is tested too."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from op_compare import Comparer, graph, op, sample, steps

MATRIX = sample(np.float32, 2, 3)


def test_equal_results_pass(compare):
    types = (tf.bool, tf.uint8, tf.int64, tf.half, tf.bfloat16, tf.complex64, tf.string)
    compare(op("Identity", input=sample(t, *shape)) for t in types for shape in ((), (0,), (2, 3)))
    compare([op("Neg", x=[np.nan, np.inf]), op("Pack", values=[1, 2]), op("Identity", input="a")])


def test_equal_errors_pass_only_where_expected(compare):
    mismatched = op("MatMul", a=MATRIX, b=MATRIX)
    compare(mismatched.failing())
    with pytest.raises(pytest.fail.Exception, match=r"MatMul\(a=float32.*\n.*not marked failing"):
        compare(mismatched)
    with pytest.raises(pytest.fail.Exception, match="is marked failing"):
        compare(op("Neg", x=MATRIX).failing())


def test_different_values_fail_beyond_the_tolerance(compare):
    unseeded = graph("unseeded", lambda feed: tf.random_uniform(feed([50])))
    compare(unseeded.within(0, 1))
    with pytest.raises(pytest.fail.Exception, match="1 of 2 cases.*\nunseeded\n.*of 50 differ"):
        compare([op("Neg", x=MATRIX), unseeded], atol=1e-3)


def test_only_the_ops_that_run_count_as_reached(compare):
    def build(feed):
        x = feed(MATRIX)
        tf.cos(x)
        return [tf.function(tf.sin)(x), tf.tan(tf.matmul(x, x))]

    fresh = Comparer(compare.cluster)
    fresh(steps("a call, then a failure", build).failing(), rtol=1e-5)
    assert {"Sin", "PartitionedCall", "BatchMatMulV2"} <= fresh.ops_reached
    assert not {"Cos", "Tan", "Placeholder"} & fresh.ops_reached


def test_steps_run_in_order_on_fresh_state(compare):
    def build(feed):
        v = tf.Variable(feed([1.0, 2.0]), validate_shape=False)
        return [v.read_value(), v.initializer, v.assign_add(feed([3.0, 4.0])), v.read_value()]

    compare([steps("read before the initializer", build).failing()] * 2)
