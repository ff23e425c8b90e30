"""Random ops give stock's numbers, bit for bit."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample, steps

FLOATS = (tf.float32, tf.float64, tf.float16, tf.bfloat16)
SHAPES = ([0, 3], [1], [3, 7], [70_001])  # The last is sharded.
KEY = {
    "key": np.array([0x0123456789ABCDEF], np.uint64),
    "counter": np.array([2**64 - 9, 5], np.uint64),  # Carries into the high half.
    "alg": 1,
}


def three_runs(name, **arguments):
    """A stateful op, whose stream must go on from run to run as stock's does."""
    case = op(name, seed=-87654321, seed2=2**40 + 1, **arguments)
    return steps(case.name, lambda feed: case.build(feed) * 3)


@pytest.mark.parametrize("name", ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"])
def test_stateful_floats(compare, name):
    compare(three_runs(name, shape=s, dtype=t) for t in FLOATS for s in ([3, 7], [70_001]))


@pytest.mark.parametrize(
    "name", ["StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"]
)
def test_stateless_floats(compare, name):
    seeds = (np.array([-1, 7], np.int32), np.array([2**40, 0], np.int64))
    compare(op(name, shape=[5], seed=seed) for seed in seeds)
    compare(op(name, shape=s, seed=[0, 0], dtype=t) for t in FLOATS for s in SHAPES)
    compare(op(name + "V2", shape=s, dtype=t, **KEY) for t in FLOATS for s in SHAPES)


def test_integers(compare):
    cases = []
    for t in (np.int32, np.int64, np.uint32, np.uint64):
        cases.append(op("StatelessRandomUniformFullInt", shape=[9], seed=[1, 2], dtype=t))
        cases.append(op("StatelessRandomUniformFullIntV2", shape=[70_001], dtype=t, **KEY))
    for t in (np.int32, np.int64):
        for low, high in ((-3, 10), (np.iinfo(t).min, np.iinfo(t).max)):
            bounds = {"shape": [3, 7], "minval": t(low), "maxval": t(high)}
            cases.append(three_runs("RandomUniformInt", **bounds))
            cases.append(op("StatelessRandomUniformInt", seed=[1, 2], **bounds))
            cases.append(op("StatelessRandomUniformIntV2", **bounds, **KEY))
    compare([*cases, three_runs("RandomUniformInt", shape=[0], minval=1, maxval=1)])


def test_keys(compare):
    compare(
        [
            op("StatelessRandomGetAlg"),
            op("StatelessRandomGetKeyCounter", seed=[-5, 6]),
            op("StatelessRandomGetKeyCounterAlg", seed=np.array([2**50, -1])),
            graph("normal", lambda feed: tf.random.stateless_normal([9], feed([3, 7]))),
        ]
    )


def test_shuffles(compare):
    values = [sample(np.float32, *s) for s in ([], [1], [1, 4], [0, 2], [4, 0], [10], [7, 2, 3])]
    values.append(sample(tf.string, 6))
    compare(three_runs("RandomShuffle", value=value) for value in values)
    compare(op("StatelessShuffle", value=value, **KEY) for value in values)


def test_multinomial(compare):
    """Small, because stock's samples change with the way that it shards many rows."""
    logits = [sample(t, 3, 5) for t in FLOATS]
    logits += [sample(np.float32, 0, 5), np.array([[0, -np.inf, 1]], np.float32)]
    compare(three_runs("Multinomial", logits=x, num_samples=3) for x in logits)
    compare(
        op("StatelessMultinomial", logits=x, num_samples=5, seed=[1, 2], output_dtype=tf.int32)
        for x in logits
    )


def test_bad_arguments(compare):
    cases = [
        op("RandomUniform", shape=[-1], dtype=tf.float32),
        op("RandomUniform", shape=[[1]], dtype=tf.float32),
        op("RandomUniformInt", shape=[1], minval=2, maxval=2),
        op("RandomUniformInt", shape=[1], minval=[1], maxval=2),
        op("StatelessRandomNormal", shape=[1], seed=[1, 2, 3]),
        op("StatelessRandomNormalV2", shape=[1], **{**KEY, "alg": 2}),
        op("StatelessRandomNormalV2", shape=[1], **{**KEY, "key": KEY["counter"]}),
        op("StatelessRandomNormalV2", shape=[1], **{**KEY, "counter": KEY["key"][:0]}),
        op("Multinomial", logits=[1.0], num_samples=1),
        op("Multinomial", logits=sample(np.float32, 2, 0), num_samples=1),
        op("Multinomial", logits=[[1.0]], num_samples=-1),
    ]
    compare(case.failing() for case in cases)
