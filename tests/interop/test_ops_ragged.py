"""Ragged tensors, compared with stock."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample

F32, F64, I32, I64 = np.float32, np.float64, np.int32, np.int64
ENTRIES = [F32, I64, np.float16, np.bool_, tf.string]
# One to three levels of splits, and the number of values that they divide.
SPLITS = [
    ([[0, 2, 2, 5]], 5),
    ([[0, 2, 2, 4], [0, 1, 4, 4, 6]], 6),
    ([[0, 1, 1, 3], [0, 2, 2, 3], [0, 0, 3, 4]], 4),
    ([[0, 0, 0, 0]], 0),
]
BAD_SPLITS = [[], [1, 2], [0, 1], [0, 3]]  # For two values.


def examples():
    """Lists of splits, with their values."""
    for (splits, count), inner in itertools.product(SPLITS, ([], [2], [2, 3], [0])):
        yield [I64(level) for level in splits], sample(F32, count, *inner)
    for dtype in ENTRIES:
        yield [I32(level) for level in SPLITS[1][0]], sample(dtype, 6)


def fed(feed, splits, values):
    def known(x):
        return tf.ensure_shape(feed(x), [None, *x.shape[1:]])

    return tf.RaggedTensor.from_nested_row_splits(known(values), [known(x) for x in splits])


def parts(ragged):
    if isinstance(ragged, tf.RaggedTensor):
        return [*ragged.nested_row_splits, ragged.flat_values]
    return [ragged]


def test_to_sparse(compare):
    def convert(splits, values):
        return op("RaggedTensorToSparse", rt_nested_splits=splits, rt_dense_values=values)

    cases = [convert(*each) for each in examples()] + [convert([I64([0])], F32([]))]
    compare(cases + [convert([I64(splits)], [1.0, 2]).failing() for splits in BAD_SPLITS])


def test_to_tensor(compare):
    def convert(partitions, types, values, shape=-1, fill=None):
        return op(
            "RaggedTensorToTensor",
            shape=I64(shape),
            values=values,
            default_value=np.asarray(values.flat[0] if values.size else 9, values.dtype)
            if fill is None
            else fill,
            row_partition_tensors=partitions,
            row_partition_types=types,
        )

    def row_ids(splits):
        return np.repeat(np.arange(len(splits) - 1, dtype=splits.dtype), np.diff(splits))

    cases = []
    for splits, values in examples():
        depth, inner = len(splits), [-1] * (values.ndim - 1)
        by_ids = [splits[0].dtype.type(3), *map(row_ids, splits)]
        for shape in (-1, [2] + [1] * depth + inner, [5] + [4] * depth + inner):
            cases.append(convert(splits, ["ROW_SPLITS"] * depth, values, shape))
            cases.append(
                convert(by_ids, ["FIRST_DIM_SIZE"] + ["VALUE_ROWIDS"] * depth, values, shape)
            )
    outer, middle = (I64(level) for level in SPLITS[1][0])
    cases.append(convert([outer, row_ids(middle)], ["ROW_SPLITS", "VALUE_ROWIDS"], sample(F32, 6)))
    one, values = ([I64([0, 2, 2, 5])], ["ROW_SPLITS"]), sample(F32, 5, 2, 3)
    cases += [convert(*one, values, fill=sample(F32, *shape)) for shape in ([2, 3], [2, 1], [1])]
    cases.append(convert(*one, values, [0, -1, 2, 3]))
    bad = [convert(*one, values, fill=sample(F32, *shape)) for shape in ([4, 3], [1, 2, 3])]
    bad += [convert(*one, values, shape) for shape in (3, [3, 3], [3, 3, 2, 4], [-2, 1, 2, 3])]
    bad.append(convert([I64(2), I64([0, 2])], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"], F32([1, 2])))
    compare(cases + [case.failing() for case in bad])


def test_gather(compare):
    def gather(splits, values, indices, extra_rank=0):
        return op(
            "RaggedGather",
            params_nested_splits=splits,
            params_dense_values=values,
            indices=indices,
            OUTPUT_RAGGED_RANK=len(splits) + np.ndim(indices) - 1 + extra_rank,
        )

    picks = [I32(2), I32([2, 0, 1, 2]), I64([]), sample(I64, 2, 1, 3, low=0, high=3)]
    cases = [gather(*each, indices) for each in examples() for indices in picks]
    compare(cases + [gather([I64([0, 1, 2])], [1.0, 2], [i]).failing() for i in (-1, 2)])


def test_range(compare):
    def ranges(dtype, *inputs, **attrs):
        named = dict(zip(["starts", "limits", "deltas"], map(dtype, inputs)))
        return op("RaggedRange", **named, **attrs)

    cases = [ranges(t, [0, 5, 8, 9], [3, 3, 15, 0], [1, 1, 3, -4]) for t in (F32, F64, I32, I64)]
    cases += [ranges(t, 0.1, [1, 0.75], 0.1) for t in (F32, F64)]
    cases += [ranges(I32, 0, 4, 1, Tsplits=I32), ranges(I32, [], 4, 1)]
    cases.append(ranges(I32, 2**30, 2**31 - 1, 2**29))
    bad = [ranges(I32, 0, 4, 0), ranges(I32, [0], [1, 2], 1), ranges(I32, [[0]], 1, 1)]
    compare(cases + [case.failing() for case in [*bad, ranges(F32, 0.1, 1e30, 1e-10)]])


def test_fill_empty_rows(compare):
    def fill(ids, rows, dtype=F32):
        return op(
            "RaggedFillEmptyRows",
            value_rowids=I64(ids),
            values=sample(dtype, len(ids)),
            nrows=I64(rows),
            default_value=sample(dtype),
        )

    def gradient(places):
        return op("RaggedFillEmptyRowsGrad", reverse_index_map=I64(places), grad_values=[1.0, 2, 4])

    cases = [fill([1, 1, 3], 6, t) for t in ENTRIES]
    cases += [fill([2, 0, 2], 3), fill([0, 1], 2), fill([], 2), gradient([1])]
    compare(cases + [case.failing() for case in (fill([2], 2), fill([-1], 2), gradient([3]))])


def test_variants(compare):
    def round_trip(splits, values, batched, shape=None, **overrides):
        def build(feed):
            variants = tf.raw_ops.RaggedTensorToVariant(
                rt_nested_splits=[feed(level) for level in splits],
                rt_dense_values=feed(values),
                batched_input=batched,
            )
            if shape is not None:
                picks = sample(I32, *shape, low=0, high=3 if batched else 1)
                variants = tf.gather(tf.reshape(variants, [-1]), feed(picks))
            rank = len(splits) if shape is None else len(splits) - batched + len(shape)
            attrs = dict(
                input_ragged_rank=-1,
                output_ragged_rank=rank,
                Tvalues=tf.as_dtype(values.dtype),
                Tsplits=splits[0].dtype if splits else I64,
            )
            # The client checks what it can see of the rank.
            variants = tf.placeholder_with_default(variants, None)
            return tf.raw_ops.RaggedTensorFromVariant(encoded_ragged=variants, **attrs | overrides)

        return graph(f"{splits} {values.dtype}{values.shape} {batched} {shape} {overrides}", build)

    cases = []
    for each in examples():
        cases += [round_trip(*each, batched) for batched in (False, True)]
        cases += [round_trip(*each, False, [2]), round_trip(*each, True, [2, 3])]
    splits, values = [I64(level) for level in SPLITS[1][0]], sample(F32, 6, 2)
    cases += [round_trip([], values, batched) for batched in (False, True)]
    cases += [round_trip([], values, False, [2]), round_trip(splits, values, True, [0])]
    wrong = [
        {"Tvalues": I32},
        {"Tsplits": I32},
        {"input_ragged_rank": 2},
        {"output_ragged_rank": 3},
    ]
    compare(cases + [round_trip(splits, values, True, **each).failing() for each in wrong])


def test_gradients_through_variants(compare):
    def differentiated(name, function):
        def build(feed):
            x = fed(feed, [I64(level) for level in SPLITS[1][0]], sample(F32, 6, 2))
            y = parts(function(x))
            return y, tf.convert_to_tensor(tf.gradients(y[-1] ** 2, x.flat_values)[0])

        return graph(name, build)

    def decode(variants, rank):
        return tf.RaggedTensor._from_variant(variants, F32, rank, row_splits_dtype=I64)

    def used_twice(x):
        variant = x._to_variant()
        return decode(variant, 2).flat_values * decode(variant, 2).flat_values

    def with_zeros(x):
        return decode(tf.zeros_like(x._to_variant(), optimize=False), 2).flat_values + x.flat_values

    def joined_rows(feed):
        row = tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=[], rt_dense_values=feed([[1.0, 2]]), batched_input=False
        )
        return tf.raw_ops.RaggedTensorToVariantGradient(
            encoded_ragged_grad=tf.stack([row, row]),
            row_splits=feed(I64([0, 1, 2])),
            dense_values_shape=feed([2, 2]),
            Tvalues=F32,
        )

    compare(
        [
            differentiated("rows", lambda x: decode(x._to_variant(True), 2)),
            differentiated("twice", used_twice),
            differentiated("zeros", with_zeros),
            differentiated("map_fn", lambda x: tf.map_fn(lambda row: row * 3, x)),
            differentiated("gather", lambda x: tf.gather(x, [2, 0, 2])),
            differentiated("to_tensor", lambda x: x.to_tensor(shape=[3, 2, 2, 2])),
            differentiated("to_sparse", lambda x: x.to_sparse().values),
            differentiated("reduce_mean", lambda x: tf.reduce_mean(x, axis=1)),
            differentiated("concat", lambda x: tf.concat([x, x[:, :1]], axis=1)),
            differentiated("tile", lambda x: tf.tile(x, [2, 1, 2, 1])),
            graph("RaggedTensorToVariantGradient", joined_rows),
        ],
        rtol=1e-5,
    )


def test_hostile_splits_fail_only_their_step(compare):
    """Stock crashes on some of these, or takes all the memory, so they run on the task alone."""
    cases = []
    for splits in [*BAD_SPLITS, [0, 9, 2], [0, -(2**63), 2], [[0, 2]]]:
        given = dict(rt_nested_splits=[I64(splits)], rt_dense_values=[1.0, 2])
        cases += [
            op("RaggedTensorToSparse", **given),
            op("RaggedTensorToVariant", **given, batched_input=True),
            op(
                "RaggedGather",
                params_nested_splits=[I64(splits)],
                params_dense_values=[1.0, 2],
                indices=[0],
                OUTPUT_RAGGED_RANK=1,
            ),
        ]
    for partitions in ([[0, 2**40]], [[0, 9, 2]], [[]], [[0, 1], [0, 1, 2]]):
        cases.append(
            op(
                "RaggedTensorToTensor",
                shape=-1,
                values=[1.0, 2],
                default_value=0.0,
                row_partition_tensors=[I64(each) for each in partitions],
                row_partition_types=["ROW_SPLITS"] * len(partitions),
            )
        )
    empty_rows = dict(rt_nested_splits=[], rt_dense_values=np.zeros((2**40, 0), F32))
    cases += [
        op("RaggedTensorToVariant", **empty_rows, batched_input=True),
        op("RaggedRange", starts=I64(-(2**63)), limits=I64(2**63 - 1), deltas=I64(1)),
        op("RaggedRange", starts=0.0, limits=np.nan, deltas=1.0),
        op("RaggedRange", starts=I64(0), limits=I64(2**44), deltas=I64(1)),
    ]
    errors = tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError
    for case in cases:
        assert isinstance(compare.alone(case), errors), case.name
