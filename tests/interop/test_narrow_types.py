"""Large tensors of small integers, half and bfloat16 are never widened whole."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from cluster import Cluster
from op_compare import stock_session

COLUMNS = 1000
# An input and an output of this size fit the limit, but not a wider copy of either.
LARGE_BYTES = 64_000_000
IMAGE_BYTES = 40_000_000  # Ops on images keep more beside their input and output.
MEMORY_MIB = 175
# Enough for several parts, ranges and tiles, of which the last is short.
SOME_ROWS = 4_300


def row_ids(x, segments):
    return tf.range(x.shape[0], dtype=tf.int64) * segments // x.shape[0]


def weights(x, *shape):
    return tf.cast(tf.reshape(tf.range(np.prod(shape)) % 3 - 1, shape), x.dtype)


def batch(x, *shape):
    return tf.reshape(x, [-1, *shape])


def picture(x):
    """One image, so that going through the batch in parts does not help."""
    return tf.reshape(x, [1, -1, 250, 4])


def pool_gradient(op, x, size=5):
    window = {"ksize": [1, size, size, 1], "strides": [1, size, size, 1], "padding": "SAME"}
    y = tf.raw_ops.MaxPool(input=x, **window)
    if op is tf.raw_ops.AvgPoolGrad:
        return op(orig_input_shape=x.shape, grad=y * size**2, **window)
    gradient = y if op is tf.raw_ops.MaxPoolGrad else x
    return op(orig_input=x, orig_output=y, grad=gradient, **window)


def argmax_gradient(x):
    window = {"ksize": [1, 3, 3, 1], "strides": [1, 6, 6, 1], "padding": "SAME"}
    y, argmax = tf.raw_ops.MaxPoolWithArgmax(input=x, **window)
    return tf.raw_ops.MaxPoolGradWithArgmax(input=x, grad=y, argmax=argmax, **window)


def dilation(x, gradient=None):
    given = {"input": x, "filter": weights(x, 2, 2, 4) + 1}
    window = {"strides": [1, 3, 3, 1], "rates": [1, 1, 1, 1], "padding": "SAME"}
    y = tf.raw_ops.Dilation2D(**given, **window)
    # Sums of these stay exact in float.
    return gradient(**given, out_backprop=y // 8, **window) if gradient else y


def batch_norm(x, is_training, gradient=False):
    x = batch(x, 10, 25, 4)
    scale, mean = tf.constant([1.0, 2.0, -1.0, 0.5]), tf.constant([4.0, 5.0, 3.0, 4.5])
    common = {"x": x, "scale": scale, "is_training": is_training}
    y = tf.raw_ops.FusedBatchNormV3(offset=scale, mean=mean, variance=mean, **common)
    if not gradient:
        return y[:3]
    saved = {"reserve_space_1": y[3], "reserve_space_2": y[4], "reserve_space_3": y[5]}
    return tf.raw_ops.FusedBatchNormGradV3(y_backprop=x, **saved, **common)[:3]


def conv_gradients(x):
    x = batch(x, 10, 25, 4)
    kernel = weights(x, 3, 3, 4, 4)
    window = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    dy = x[:, ::2, ::2] / 1024
    return (
        tf.nn.conv2d_backprop_input(x.shape, kernel, dy, **window),
        tf.nn.conv2d_backprop_filter(x, kernel.shape, dy, **window),
    )


def sparse(x, step=1):
    values = tf.reshape(x, [-1])
    # Through a value that is fed, so that the indices are not kept as a constant too.
    start = tf.cast(tf.minimum(values[0], 0), tf.int64)
    indices = tf.range(start, step * values.shape[0], step, tf.int64)
    return tf.SparseTensor(batch(indices, 1), values, [2**40])


ANY_TYPE = {
    "max": tf.reduce_max,
    "sum of rows": lambda x: tf.reduce_sum(x, 0),
    "sum of pairs": lambda x: tf.reduce_sum(tf.reshape(x, [-1, 2]), 1),
    "min of outer axes": lambda x: tf.reduce_min(tf.reshape(x, [-1, 10, 100]), [0, 2]),
    "mean": lambda x: tf.reduce_mean(x, 1),
    "norm": lambda x: tf.math.reduce_euclidean_norm(x, 1),
    "square": tf.square,
    "broadcast": lambda x: x * x[:, :1],
    "compare": lambda x: x < x[0],
    "add_n": lambda x: tf.add_n([x, x, x]),
    "bias": lambda x: tf.nn.bias_add(x, x[0]),
    "argmax": lambda x: tf.argmax(tf.reshape(x, [-1])),
    "top_k": lambda x: tf.math.top_k(x, 3).values,
    "cumsum": lambda x: tf.cumsum(x, 1),
    "segment_sum": lambda x: tf.segment_sum(x, row_ids(x, x.shape[0] - 7)),
    "unsorted_segment_max": lambda x: tf.unsorted_segment_max(
        x, row_ids(x, x.shape[0] - 7)[::-1], x.shape[0] - 7
    ),
    "sparse_segment_sum": lambda x: tf.sparse.segment_sum(x, [5, 1, 9], [0, 0, 2]),
    "cast": lambda x: tf.cast(x, tf.int8 if x.dtype.is_floating else tf.bool),
    "max_pool": lambda x: tf.nn.max_pool2d(tf.reshape(x, [-1, 10, 25, 4]), 2, 2, "SAME"),
    "einsum of one": lambda x: tf.einsum("ij->j", x),
    "einsum of two": lambda x: tf.einsum("ij,kj->ik", x, weights(x, 2, COLUMNS)),
    "einsum of a batch": lambda x: tf.einsum("bij,bkj->bik", *2 * [batch(x, 2, 500)]),
    "einsum of large matrices": lambda x: tf.einsum(
        "...ji,...jk->...ik", tf.reshape(x, [2, -1, 500]), weights(x, 1, x.shape[0], 2)
    ),
}
FLOATS_ONLY = {
    "softmax": tf.nn.softmax,
    "l2_loss": lambda x: tf.nn.l2_loss(x * 0.03125),
    "check_numerics": lambda x: tf.check_numerics(x, "x"),
    "matmul": lambda x: tf.matmul(weights(x, 2, COLUMNS), x, transpose_b=True),
    "long matmul": lambda x: tf.matmul(tf.reshape(x, [-1, 2]), x[:2, :2] * 0.5),
    "deep matmul": lambda x: tf.matmul(x, weights(x, x.shape[0], 2), transpose_a=True),
    "avg_pool gradient": lambda x: pool_gradient(tf.raw_ops.AvgPoolGrad, batch(x, 10, 25, 4)),
    "conv": lambda x: tf.nn.conv2d(
        tf.reshape(x, [-1, 10, 25, 4]), weights(x, 1, 1, 4, 2), 1, "SAME"
    ),
}
INTEGER_IMAGES = {
    "max_pool of one image": lambda x: tf.nn.max_pool2d(picture(x), 2, 3, "SAME"),
    "max_pool gradient": lambda x: pool_gradient(tf.raw_ops.MaxPoolGrad, picture(x)),
    "max_pool second gradient": lambda x: pool_gradient(tf.raw_ops.MaxPoolGradGrad, picture(x)),
    "max_pool with argmax": lambda x: argmax_gradient(picture(x)),
    "dilation": lambda x: dilation(picture(x)),
    "dilation gradient": lambda x: dilation(picture(x), tf.raw_ops.Dilation2DBackpropInput),
    "dilation filter gradient": lambda x: dilation(picture(x), tf.raw_ops.Dilation2DBackpropFilter),
    "bilinear resize": lambda x: tf.image.resize_bilinear(picture(x), [64, 64]),
    "area resize": lambda x: tf.image.resize_area(picture(x), [100, 50]),
    "nearest resize gradient": lambda x: tf.raw_ops.ResizeNearestNeighborGrad(
        grads=picture(x), size=[100, 50]
    ),
}
FLOAT_IMAGES = {
    "max_pool gradient": lambda x: pool_gradient(tf.raw_ops.MaxPoolGrad, batch(x, 10, 25, 4)),
    "conv gradients": conv_gradients,
    "batch norm": lambda x: batch_norm(x, is_training=True),
    "batch norm for inference": lambda x: batch_norm(x, is_training=False),
    "batch norm gradient": lambda x: batch_norm(x, is_training=True, gradient=True),
    "batch norm gradient for inference": lambda x: batch_norm(x, is_training=False, gradient=True),
}
# Each with a size in bytes at which its indices fit the limit, but no wide copy of the values.
SPARSE = {
    "sparse add": (2_400_000, lambda x: tf.sparse.add(sparse(x), sparse(x, 2)).values),
    "sparse max": (16_000_000, lambda x: tf.sparse.reduce_max(sparse(x))),
    "sparse sum": (16_000_000, lambda x: tf.sparse.reduce_sum(sparse(x))),
    "fill_empty_rows gradient": (
        40_000_000,
        lambda x: tf.raw_ops.SparseFillEmptyRowsGrad(
            reverse_index_map=[7, 2, 7], grad_values=tf.reshape(x, [-1])
        ),
    ),
    "sets": (8_000_000, lambda x: tf.sets.difference(x, x[:, :20]).values),
    "one set": (8_000_000, lambda x: tf.sets.union(tf.reshape(x, [1, -1]), x[:1] + 3).values),
}


def cases(dtype, table, large_bytes=None, *, by_stock):
    for name, entry in table.items():
        size, compute = (large_bytes, entry) if large_bytes else entry
        yield pytest.param(dtype, size, compute, by_stock, id=f"{dtype.name}-{name}")


# `by_stock` says who computes the expected value. In the others even the rounding must be equal.
each_case = pytest.mark.parametrize(
    "dtype, large_bytes, compute, by_stock",
    [
        *cases(tf.uint8, ANY_TYPE, LARGE_BYTES, by_stock=False),
        *cases(tf.half, ANY_TYPE | FLOATS_ONLY, LARGE_BYTES, by_stock=False),
        *cases(tf.uint8, INTEGER_IMAGES, IMAGE_BYTES, by_stock=True),
        *cases(tf.half, FLOAT_IMAGES, IMAGE_BYTES, by_stock=True),
        *cases(tf.int8, SPARSE, by_stock=True),
    ],
)


@pytest.fixture(scope="module")
def small_task():
    with Cluster({"worker": 1}, "all", [f"--max_memory_mb={MEMORY_MIB}"]) as running:
        yield running


@pytest.fixture(scope="module")
def task():
    with Cluster({"worker": 1}, "all") as running:
        yield running


@each_case
def test_an_op_needs_no_wide_copy(small_task, dtype, large_bytes, compute, by_stock):
    with tf.Graph().as_default():
        one = tf.placeholder_with_default(tf.ones([], dtype), [])
        large = compute(tf.fill([large_bytes // dtype.size // COLUMNS, COLUMNS], one))
        with tf.Session(small_task.target("worker")) as session:
            session.run([result.op for result in tf.nest.flatten(large)])


@each_case
def test_an_op_gives_what_the_wide_type_gives(task, dtype, large_bytes, compute, by_stock):
    rows = min(SOME_ROWS, large_bytes // 4 // COLUMNS)
    values = np.random.default_rng(0).integers(0, 10, [rows, COLUMNS], np.uint8)
    values[: rows // 3] //= 2  # So that the parts of a batch differ in their moments.
    wide = tf.float32 if dtype.is_floating else tf.int32
    with tf.Graph().as_default():
        fed = tf.placeholder(tf.uint8, values.shape)
        results = tf.nest.flatten(compute(tf.cast(fed, dtype)))
        expected = [
            tf.cast(each, result.dtype)
            for each, result in zip(tf.nest.flatten(compute(tf.cast(fed, wide))), results)
        ]
        with tf.Session(task.target("worker")) as ours, stock_session() as stock:
            actual = ours.run(results, {fed: values})
            wanted = (stock if by_stock else ours).run(expected, {fed: values})
    for got, want in zip(actual, wanted, strict=True):
        if by_stock and got.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=2e-3, atol=2e-3)
        else:
            assert (got.shape, got.tobytes()) == (want.shape, want.tobytes())
