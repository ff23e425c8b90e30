"""Quantized, 8-bit float and 4-bit tensors are stored, moved and cast."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import dtypes

from op_compare import graph, op, sample, steps, stock_session

QUANTIZED = (tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32)
FLOAT8 = (dtypes.float8_e5m2, dtypes.float8_e4m3fn)
FOUR_BIT = (dtypes.int4, dtypes.uint4)


def cast(x, dtype, **attrs):
    return tf.raw_ops.Cast(x=x, DstT=dtype, **attrs)


def shown(x):
    """In a type that the comparison understands."""
    return cast(x, tf.float64 if x.dtype in FLOAT8 else tf.int64)


def made(feed, dtype, *shape):
    return cast(feed(sample(np.float32 if dtype in FLOAT8 else np.int32, *shape, high=7)), dtype)


def test_casts(compare):
    def there_and_back(values, dtype, **attrs):
        name = f"{values.dtype} to {dtype.name} {attrs}"
        return graph(name, lambda feed: shown(cast(feed(values), dtype, **attrs)))

    every_half = np.arange(2**16, dtype=np.uint16).view(np.float16)
    near_ties = np.array([1.0625, 1.1875, 1.125, 464, 61440])[:, None] + [-1e-11, 0, 1e-11]
    cases = []
    for t, truncate in itertools.product(FLOAT8, (False, True)):
        for values in (every_half, every_half.astype(np.float32), near_ties):
            cases.append(there_and_back(values, t, Truncate=truncate))
    for t in QUANTIZED + FOUR_BIT:
        cases.append(there_and_back(sample(np.int64, 50, low=-(2**33), high=2**33), t))
    cases += [there_and_back(sample(np.float32, 9, low=0, high=99), t) for t in QUANTIZED]
    for a, b in (FLOAT8, FLOAT8[::-1], FOUR_BIT, FOUR_BIT[::-1], (tf.qint8, dtypes.int4)):
        cases.append(graph(f"{a} to {b}", lambda feed, a=a, b=b: shown(cast(made(feed, a, 9), b))))
    compare(cases)


@pytest.mark.parametrize("name", ["e4m3fnuz", "e4m3b11fnuz", "e5m2fnuz"])
def test_casts_that_stock_lacks_agree_with_numpy(compare, name):
    dtype = tf.as_dtype("float8_" + name)
    values = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    ours = compare.alone(graph(name, lambda feed: cast(cast(feed(values), dtype), tf.float32)))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(ours, values.astype(dtype.as_numpy_dtype).astype(np.float32))


@pytest.mark.parametrize("dtype", QUANTIZED + FLOAT8 + FOUR_BIT)
def test_feeds_constants_and_fetches_have_stocks_bytes(compare, dtype):
    values = sample(np.int32, 2, 3, low=0 if "u" in dtype.name else -4)
    values = values.astype(dtype.as_numpy_dtype)
    with tf.Graph().as_default(), compare.session() as ours, stock_session() as stock:
        fed = tf.placeholder(dtype)
        tensors = [tf.identity(fed), tf.constant(values, dtype), cast(shown(fed), dtype)]
        tensors.append(tf.constant(values.ravel()[:1], dtype, [4]))
        fetched = [[x.tobytes() for x in s.run(tensors, {fed: values})] for s in (ours, stock)]
    assert fetched[0] == fetched[1]


def test_moves(compare):
    def moves(dtype):
        def build(feed):
            x = made(feed, dtype, 4, 6)
            results = [tf.concat([x, x], 1), tf.stack([x, x]), tf.gather(x, [3, 0]), x[1:, ::-2]]
            return [shown(each) for each in results]

        return graph(dtype.name, build)

    def quantized_only(dtype):
        def build(feed):
            x = made(feed, dtype, 2, 4)
            bits = tf.bitcast(x, tf.uint8)
            again = tf.bitcast(bits, dtype)
            return [bits, tf.equal(x, again), tf.not_equal(x, tf.gather(again, 0))]

        return graph(dtype.name, build)

    def split(feed):
        return [shown(each) for each in tf.split(made(feed, dtypes.int4, 4, 6), 2, axis=1)]

    def text(feed):
        return [tf.strings.format("{}", made(feed, t, 5)) for t in (tf.qint8, dtypes.int4)]

    cases = [graph("text", text)] + [moves(t) for t in (tf.qint8, tf.qint32, *FLOAT8)]
    compare([*cases, *map(quantized_only, QUANTIZED), graph("split", split)])


@pytest.mark.parametrize("dtype", [tf.qint8, tf.qint32, dtypes.float8_e4m3fn, dtypes.int4])
def test_variables_are_saved_as_stock_reads_them(compare, tmp_path, dtype):
    prefix = str(tmp_path / "saved")

    def restored():
        return shown(tf.raw_ops.RestoreV2(prefix=prefix, **names, dtypes=[dtype])[0])

    def build(feed):
        handle = tf.raw_ops.VarHandleOp(dtype=dtype, shape=[3, 5])
        assign = tf.raw_ops.AssignVariableOp(resource=handle, value=made(feed, dtype, 3, 5))
        value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
        return [assign, tf.raw_ops.SaveV2(prefix=prefix, **names, tensors=[value]), restored()]

    names = {"tensor_names": ["v"], "shape_and_slices": [""]}
    compare(steps("save", build))
    compare(graph("both read what tensord saved", lambda feed: restored()))


def test_quantize_and_dequantize(compare):
    def case(dtype, mode, low, high, **attrs):
        def build(feed):
            x = tf.reshape(feed(sample(np.float32, 2, 3, 20)), [-1, 3, 20])
            codes, *bounds = tf.raw_ops.QuantizeV2(
                input=x, min_range=feed(low), max_range=feed(high), T=dtype, mode=mode, **attrs
            )
            same = {key: value for key, value in attrs.items() if key != "round_mode"}
            again = tf.raw_ops.Dequantize(
                input=codes, min_range=bounds[0], max_range=bounds[1], mode=mode, **same
            )
            # A float has too few digits for the last ones of a qint32.
            return [bounds, again] + [shown(codes)] * (dtype != tf.qint32)

        return graph(f"{dtype.name} {mode} [{low}, {high}] {attrs}", build)

    modes = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    # With oneDNN, stock rounds the first of these differently, and lacks the second.
    rewritten = [(tf.quint8, "MIN_FIRST"), (tf.qint32, "SCALED")]
    kinds = [kind for kind in itertools.product(QUANTIZED, modes) if kind not in rewritten]
    cases = [case(t, mode, -4.5, 4.25) for t, mode in kinds]
    cases += [
        case(t, mode, low, high)
        for t, mode in kinds
        if t.size == 1
        for low, high in ((-1.0, 3.0), (1.0, 2.0), (0.0, 0.0))
    ]
    cases += [case(tf.qint8, m, [-1.0, -2, -5], [3.0, 1, 5], axis=1) for m in modes[::2]]
    cases += [
        case(tf.qint8, "SCALED", -4.0, 2.0, narrow_range=True, round_mode="HALF_TO_EVEN"),
        case(tf.qint8, "SCALED", 2.0, 1.0).failing(),
        case(tf.qint8, "SCALED", [1.0, 1], [2.0, 2], axis=1).failing(),
        op(
            "QuantizeV2", input=[1.0], min_range=[1.0], max_range=[2.0], T=tf.qint8, axis=3
        ).failing(),
    ]
    compare(cases, rtol=1e-6, atol=2e-6)


def test_population_count(compare):
    types = (np.int8, np.uint16, np.int32, np.uint64)
    compare(op("PopulationCount", x=sample(t, 3, 9, low=-120, high=120)) for t in types)
