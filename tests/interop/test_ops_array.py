"""The kernels of lib/kernels/array, against stock's."""

import itertools
import random

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from op_compare import graph, node, op, sample, steps

raw = tf.raw_ops
# One of each element size, and one that is not plain bytes.
MOVABLE = (np.uint8, np.float16, np.float32, np.int64, np.complex128, tf.string)
INDICES = (np.int32, np.int64)
CUBE = sample(np.float32, 3, 4, 5)
MATRIX = sample(np.float32, 2, 3)


def floats(*shape):
    return sample(np.float32, *shape)


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


def failing(*cases):
    return [case.failing() for case in cases]


def test_graph_ops(compare):
    compare(
        [
            graph("Const", lambda feed: [tf.constant(sample(t, 2, 3)) for t in MOVABLE]),
            graph("short Const", lambda feed: tf.constant([1, 2], shape=[2, 3])),
            op("IdentityN", input=[MATRIX, "a", 3]),
            op("PlaceholderWithDefault", input=MATRIX, shape=[None, 3]),
            op("EnsureShape", input=MATRIX, shape=[None, 3]),
            op("Print", input=MATRIX, data=[1], first_n=0),
            op("Assert", condition=True, data=["fine"]),
            *(op(name, input=MATRIX) for name in ("Snapshot", "StopGradient", "GuaranteeConst")),
            *failing(
                op("EnsureShape", input=MATRIX, shape=[None, 2]),
                op("Placeholder", dtype=tf.float32),
                op("Assert", condition=[True, True], data=["vector"]),
            ),
        ]
    )


def test_assert_messages(compare):
    data = ['a "b"\n', 0.1, np.float64(1 / 3), 1e-9, True, np.int8(-3), np.float16(0.1), CUBE]
    data += [floats(0, 2), floats(2, 2), ints([1, 2, 3, 4])]
    with tf.Graph().as_default():
        false = tf.placeholder_with_default(False, [])
        asserts = [raw.Assert(condition=false, data=data, summarize=n) for n in (-1, 1, 3, 5, 22)]
        with compare.session() as ours, tf.Session() as stock:
            for each in asserts:
                messages = []
                for session in (ours, stock):
                    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
                        session.run(each)
                    messages.append(
                        caught.value.message.split("assertion failed: ")[1].split("\n")[0]
                    )
                assert messages[0] == messages[1]


def test_print_appends_to_a_file(compare, tmp_path):
    path = tmp_path / "printed"
    with tf.Graph().as_default(), compare.session() as session:
        printing = tf.print("x is", tf.range(3), output_stream=f"file://{path}")
        session.run(printing)
        session.run(printing)
    assert path.read_text() == "x is [0 1 2]\n" * 2


def test_shapes(compare):
    empty = floats(0, 6)
    compare(
        [
            *(op(name, input=x) for name in ("Shape", "Size", "Rank") for x in (CUBE, empty, 1)),
            op("ShapeN", input=[CUBE, empty], out_type=tf.int64),
            *(
                op("Reshape", tensor=CUBE, shape=s)
                for s in ([-1], [2, -1, 5], ints([60], np.int64))
            ),
            *(op("Reshape", tensor=empty, shape=s) for s in ([-1, 3], [0, -1], [0, 2, -1], [7, 0])),
            op("Reshape", tensor=[1.0], shape=ints([])),
            *(op("ExpandDims", input=MATRIX, axis=axis) for axis in (-3, -1, 0, 2, [1])),
            *(op("Squeeze", input=floats(1, 2, 1), axis=axes) for axes in ([], [-1], [0, 0])),
            *(op("Bitcast", input=floats(3, 2), type=t) for t in (tf.uint8, tf.int32, tf.int64)),
            *failing(
                *(
                    op("Reshape", tensor=CUBE, shape=s)
                    for s in ([-1, -1], [7, -1], [-2, -30], [[60]])
                ),
                *(op("ExpandDims", input=MATRIX, axis=axis) for axis in (3, -4)),
                *(op("Squeeze", input=floats(1, 2), axis=axes) for axes in ([1], [2])),
                op("Bitcast", input=MATRIX, type=tf.int64),
            ),
        ]
    )


def test_fills(compare):
    ranges = [(0, 10, 3), (5, -5, -2), (3, 3, 1), (-7, 100, 1)]
    hot = ints([[0, 2, -1], [3, 1, 1]])
    compare(
        [
            *(op("Fill", dims=[3, 50], value=sample(t)) for t in MOVABLE),
            *(op("Fill", dims=ints(dims, np.int64), value=1) for dims in ([], [0, 2], [300, 999])),
            *(op("ZerosLike", x=sample(t, 2, 3)) for t in MOVABLE),
            *(op("OnesLike", x=sample(t, 2, 3)) for t in (*MOVABLE[:-1], bool, tf.bfloat16)),
            *(
                op("Range", start=t(a), limit=t(b), delta=t(c))
                for t in (*INDICES, np.float32, np.float64)
                for a, b, c in ranges
            ),
            *(
                op("Range", start=t(0.3), limit=t(99.9), delta=t(0.1))
                for t in (np.float16, np.float32, np.float64)
            ),
            *(op("LinSpace", start=0.1, stop=7.0, num=n).within(1e-6) for n in (1, 2, 30)),
            *(
                op("OneHot", indices=i, depth=depth, on_value=on, off_value=off, axis=axis)
                for i, depth, axis in [
                    (hot, 3, -1),
                    (hot, 3, 0),
                    (hot, 4, 1),
                    (hot, 0, -1),
                    (1, 3, 0),
                ]
                for on, off in [(1.0, 0.5), ("on", "off")]
            ),
            op("OneHot", indices=ints([200], np.uint8), depth=201, on_value=1, off_value=0),
            *failing(
                op("Fill", dims=[-1], value=1),
                op("Fill", dims=[2], value=[1, 2]),
                *(op("Range", start=0, limit=5, delta=d) for d in (0, -1, [1, 1])),
                op("LinSpace", start=0.0, stop=1.0, num=0),
                op("OneHot", indices=hot, depth=-1, on_value=1, off_value=0),
                op("OneHot", indices=hot, depth=2, on_value=1, off_value=0, axis=3),
            ),
        ]
    )


def test_joining_and_splitting(compare):
    compare(
        [
            *(
                op("ConcatV2", values=[sample(t, 70, n, 2) for n in (1, 0, 3)], axis=-2)
                for t in MOVABLE
            ),
            op("ConcatV2", values=[floats(700, n) for n in (300, 1, 99)], axis=np.int64(1)),
            op("ConcatV2", values=[floats(n, 300) for n in (700, 1, 99)], axis=0),
            op("ConcatV2", values=[floats(0, 2), floats(0, 3)], axis=1),
            op("Concat", concat_dim=0, values=[MATRIX, MATRIX]),
            op("ConcatOffset", concat_dim=-2, shape=[[2, 2, 7], [2, 3, 7], [2, 5, 7]]),
            *(op("Pack", values=[CUBE, -CUBE], axis=axis) for axis in (0, 1, 3, -2)),
            *(op("Pack", values=values) for values in ([1, 2, 3], ["a"], [floats(0), floats(0)])),
            *(op("Unpack", value=CUBE, num=CUBE.shape[axis], axis=axis) for axis in (0, 1, -1)),
            *(
                op("Split", axis=axis, value=sample(t, 4, 6), num_split=2)
                for t in MOVABLE
                for axis in (0, -1)
            ),
            *(
                op("SplitV", value=CUBE, size_splits=sizes, axis=axis, num_split=len(sizes))
                for sizes, axis in [([1, -1, 1], 0), ([0, 5], -1), ([4, -1], 1)]
            ),
            *failing(
                op("ConcatV2", values=[MATRIX, floats(3, 2)], axis=0),
                op("ConcatV2", values=[MATRIX, floats(3)], axis=0),
                op("ConcatV2", values=[MATRIX, MATRIX], axis=2),
                op("ConcatOffset", concat_dim=0, shape=[[2, 2], [2, 3]]),
                op("Pack", values=[MATRIX, CUBE]),
                op("Unpack", value=CUBE, num=2),
                op("Split", axis=0, value=CUBE, num_split=2),
                *(
                    op("SplitV", value=CUBE, size_splits=sizes, axis=0, num_split=2)
                    for sizes in ([1, 1], [-1, -1], [4, -1], [5, -2], [3])
                ),
            ),
        ]
    )


def test_slices(compare):
    compare(
        [
            *(op("Slice", input=sample(t, 4, 5), begin=[1, 2], size=[-1, 2]) for t in MOVABLE),
            *(
                op("Slice", input=CUBE, begin=[b, 0, 0], size=[n, 4, 5])
                for b, n in [(1, 2), (3, 0)]
            ),
            op(
                "TensorStridedSliceUpdate",
                input=MATRIX,
                begin=[1, 2],
                end=[2, 0],
                strides=[1, -1],
                value=[7.0],
            ),
            *failing(
                *(
                    op("Slice", input=MATRIX, begin=[0, b], size=[1, n])
                    for b, n in [(-1, 1), (2, 2)]
                ),
                op("Slice", input=MATRIX, begin=[0], size=[1]),
                op("StridedSlice", input=MATRIX, begin=[0], end=[1], strides=[0]),
                op("StridedSlice", input=MATRIX, begin=[0], end=[1, 1], strides=[1]),
                op("StridedSliceGrad", shape=[4], begin=[0], end=[2], strides=[1], dy=floats(3)),
            ),
        ]
    )


def random_subscript(rng):
    terms = rng.randrange(5)

    def vector(choices):
        return ints([rng.choice(choices) for _ in range(terms)])

    def mask(chance):
        return sum((rng.random() < chance) << i for i in range(terms))

    vectors = {"begin": vector(range(-5, 5)), "end": vector(range(-6, 7))}
    vectors["strides"] = vector((1, 1, 1, 2, -1, -2, 3))
    chances = {"begin": 0.5, "end": 0.5, "ellipsis": 0.12, "new_axis": 0.2, "shrink_axis": 0.2}
    return vectors, {f"{name}_mask": mask(chance) for name, chance in chances.items()}


def test_random_strided_slices_and_their_gradients(compare):
    def case(vectors, masks):
        def build(feed):
            arguments = {name: feed(value) for name, value in vectors.items()} | masks
            piece = raw.StridedSlice(input=feed(CUBE), **arguments)
            return piece, raw.StridedSliceGrad(shape=feed(CUBE.shape), dy=piece, **arguments)

        return graph(f"{vectors} {masks}", build).maybe_failing()

    rng = random.Random(1)
    compare(case(*random_subscript(rng)) for _ in range(150))


def test_rearranging(compare):
    compare(
        [
            *(op("Transpose", x=CUBE, perm=p) for p in itertools.permutations(range(3))),
            *(op("Transpose", x=sample(t, 2, 45, 67), perm=[0, 2, 1]) for t in MOVABLE),
            op("Transpose", x=floats(8, 30, 31, 33), perm=ints([0, 3, 1, 2], np.int64)),
            op("Transpose", x=floats(0, 3), perm=[1, 0]),
            *(op("InvertPermutation", x=ints([2, 0, 3, 1], t)) for t in INDICES),
            *(op("ReverseV2", tensor=CUBE, axis=ints(a)) for a in ([], [0], [-1], [0, 1, 2])),
            op("Reverse", tensor=CUBE, dims=[True, False, True]),
            op("ReverseSequence", input=CUBE, seq_lengths=[0, 4, 2], seq_dim=1),
            op("ReverseSequence", input=CUBE, seq_lengths=[3, 1, 2, 0, 3], seq_dim=0, batch_dim=2),
            *(
                op("Roll", input=CUBE, shift=s, axis=a)
                for s, a in [(1, 0), ([-7, 2, 1], [2, 1, -1])]
            ),
            *(op("Tile", input=sample(t, 2, 1, 3), multiples=[2, 20, 3]) for t in MOVABLE),
            *(op("Tile", input=MATRIX, multiples=m) for m in ([1, 1], [0, 2], [3, 1])),
            *(op("BroadcastTo", input=floats(3, 1), shape=s) for s in ([3, 1], [2, 3, 40], [3, 0])),
            op("BroadcastTo", input="a", shape=[2, 2]),
            *failing(
                *(op("Transpose", x=MATRIX, perm=p) for p in ([0], [1, 1], [0, 2])),
                *(op("InvertPermutation", x=x) for x in ([0, 0], [1, 2], 0)),
                *(op("ReverseV2", tensor=MATRIX, axis=a) for a in ([2], [1, -1])),
                op("ReverseSequence", input=CUBE, seq_lengths=[0, 5, 2], seq_dim=1),
                op("Roll", input=CUBE, shift=1, axis=3),
                *(op("Tile", input=MATRIX, multiples=m) for m in ([1], [1, -1])),
                *(op("BroadcastTo", input=MATRIX, shape=s) for s in ([3], [3, 3])),
            ),
        ]
    )


def test_padding(compare):
    paddings = [[1, 2], [0, 3], [2, 0]]
    modes = ("REFLECT", "SYMMETRIC")
    compare(
        [
            *(op("Pad", input=sample(t, 3, 4, 5), paddings=paddings) for t in MOVABLE),
            op("Pad", input=floats(0, 2), paddings=ints([[1, 1], [0, 1]], np.int64)),
            op("Pad", input=1.0, paddings=np.zeros((0, 2), np.int32)),
            op("PadV2", input=CUBE, paddings=paddings, constant_values=7.0),
            *(op("MirrorPad", input=CUBE, paddings=paddings, mode=mode) for mode in modes),
            op("MirrorPad", input=MATRIX, paddings=[[2, 2], [3, 3]], mode="SYMMETRIC"),
            *(
                op("MirrorPadGrad", input=sample(np.int32, 6, 7, 7), paddings=paddings, mode=mode)
                for mode in modes
            ),
            *failing(
                *(op("Pad", input=MATRIX, paddings=p) for p in ([[1, 1]], [[0, 0], [-1, 1]])),
                op("MirrorPad", input=MATRIX, paddings=[[2, 0], [0, 0]], mode="REFLECT"),
                op("MirrorPadGrad", input=MATRIX, paddings=[[2, 1], [0, 0]], mode="REFLECT"),
            ),
        ]
    )


def test_blocks(compare):
    image, margins = floats(12, 4, 6, 8), [[1, 1], [0, 6]]

    def blocks(name, block, margins):
        function = {"SpaceToBatchND": tf.space_to_batch_nd, "BatchToSpaceND": tf.batch_to_space_nd}[
            name
        ]
        return graph(
            f"{name} {block} {margins}", lambda feed: function(feed(image), block, margins)
        )

    compare(
        [
            blocks("SpaceToBatchND", [2, 3], margins),
            blocks("SpaceToBatchND", [3], [[2, 0]]),
            op("SpaceToBatch", input=image, block_size=2, paddings=margins),
            blocks("BatchToSpaceND", [2, 3], margins),
            op("BatchToSpace", input=image, block_size=2, crops=margins),
            op("SpaceToDepth", input=image, block_size=2),
            op("DepthToSpace", input=image, block_size=2),
            *failing(
                blocks("SpaceToBatchND", [3], [[0, 0]]),
                blocks("BatchToSpaceND", [5], [[0, 0]]),
                blocks("BatchToSpaceND", [2], [[5, 5]]),
                op("SpaceToDepth", input=image, block_size=4),
                op("DepthToSpace", input=image, block_size=3),
            ),
        ]
    )


def test_gathers(compare):
    def picks(*shape):
        return sample(np.int32, *shape, low=0, high=3)

    def from_reference(feed):
        table = tf.Variable(CUBE, use_resource=False)
        rows = tf.gather(table, feed([2, 0]))
        return [rows, table.initializer, [rows, raw.Shape(input=table)]]

    batched = [((3, 2), 1, 1), ((3, 2), 2, 1), ((3, 4, 2), 2, 2), ((3, 2), 1, -1), ((3,), -1, 1)]
    compare(
        [
            *(op("Gather", params=sample(t, 3, 2), indices=picks(20)) for t in MOVABLE),
            *(
                op("GatherV2", params=CUBE, indices=picks(*shape), axis=axis)
                for shape in [(), (0,), (2, 3)]
                for axis in (0, 1, -1)
            ),
            *(
                op("GatherV2", params=CUBE, indices=picks(*shape), axis=axis, batch_dims=batch)
                for shape, axis, batch in batched
            ),
            op("GatherV2", params=floats(7, 3, 16), indices=picks(5000).astype(np.int64), axis=1),
            *(
                op("GatherNd", params=CUBE, indices=picks(*s))
                for s in [(3,), (4, 1), (2, 2, 2), (2, 0)]
            ),
            op("GatherNd", params=MATRIX, indices=[[0, 1], [2, 0]], bad_indices_policy="IGNORE"),
            *failing(
                *(op("Gather", params=MATRIX, indices=i) for i in (2, [-1])),
                op("Gather", params=1.0, indices=0),
                op("GatherV2", params=MATRIX, indices=0, axis=2),
                op("GatherV2", params=MATRIX, indices=picks(3, 1), axis=1, batch_dims=1),
                *(op("GatherNd", params=MATRIX, indices=i) for i in (0, [0, 3], [0, 0, 0])),
                steps("from a reference", from_reference),
            ),
        ]
    )


def test_scatters(compare):
    rows = ints([[2], [0], [2]])
    compare(
        [
            *(
                op("ScatterNd", indices=rows, updates=sample(t, 3, 2), shape=[4, 2])
                for t in (np.float32, np.int64, np.complex64, bool)
            ),
            op("ScatterNd", indices=[[[0, 1], [1, 2]]], updates=[[1, 2]], shape=[2, 3]),
            op("ScatterNd", indices=np.zeros((0, 1), np.int32), updates=floats(0), shape=[4]),
            op(
                "ScatterNd", indices=rows, updates=[1, 2, 3], shape=[2], bad_indices_policy="IGNORE"
            ),
            *(
                op(
                    f"TensorScatter{how}",
                    tensor=sample(t, 4, 2),
                    indices=rows,
                    updates=sample(t, 3, 2),
                )
                for how in ("Update", "Add", "Sub", "Min", "Max")
                for t in (np.float32, np.int32)
            ),
            op("TensorScatterUpdate", tensor=["a", "b"], indices=[[1]], updates=["c"]),
            *(
                op(
                    "SparseToDense",
                    sparse_indices=i,
                    output_shape=s,
                    sparse_values=v,
                    default_value=d,
                )
                for i, s, v, d in [
                    ([[0, 1], [1, 0]], [2, 2], ["a", "b"], "-"),
                    ([0, 2], [4], 1.0, 0.5),
                    (1, [2], 1, 0),
                ]
            ),
            *failing(
                op("ScatterNd", indices=rows, updates=[1, 2, 3], shape=[2]),
                op("ScatterNd", indices=rows, updates=[1, 2], shape=[4]),
                op("TensorScatterAdd", tensor=MATRIX, indices=[[0]], updates=floats(1, 2)),
                *(
                    op(
                        "SparseToDense",
                        sparse_indices=i,
                        output_shape=[3],
                        sparse_values=1,
                        default_value=0,
                    )
                    for i in ([1, 0], [1, 1], [3], [[0, 0]])
                ),
            ),
        ]
    )


def test_partitions(compare):
    order = [[[4, 0]], 2, [1, 3, 0]]
    compare(
        [
            *(
                op(
                    "DynamicPartition",
                    data=sample(t, 4, 2),
                    partitions=[2, 0, 2, 0],
                    num_partitions=3,
                )
                for t in MOVABLE
            ),
            op("DynamicPartition", data=MATRIX, partitions=1, num_partitions=2),
            op("DynamicPartition", data=MATRIX, partitions=[[0, 1, 1]] * 2, num_partitions=2),
            *(
                op("DynamicStitch", indices=order, data=[sample(t, *np.shape(i), 2) for i in order])
                for t in MOVABLE
            ),
            op("ParallelDynamicStitch", indices=[[1], [0, 2]], data=[[1.0], [2.0, 3.0]]),
            op("DynamicStitch", indices=[ints([])], data=[floats(0, 3)]),
            *failing(
                *(
                    op("DynamicPartition", data=MATRIX, partitions=p, num_partitions=2)
                    for p in ([0, 2], [0])
                ),
                op("DynamicStitch", indices=[[-1, 0]], data=[MATRIX]),
                op("DynamicStitch", indices=[[0, 1], [2, 3]], data=[MATRIX, floats(2, 2)]),
            ),
        ]
    )


def test_searches(compare):
    bits = sample(np.int32, 6, 5, 2, low=0, high=2)
    types = (*INDICES, np.int8, np.float32, np.float16, bool, tf.string)
    compare(
        [
            *(op("UniqueWithCounts", x=sample(t, n)) for t in types for n in (0, 50)),
            op("Unique", x=sample(np.int64, 20000, low=-9000, high=9000) << 32, out_idx=tf.int64),
            op("Unique", x=[0.0, np.nan, -0.0, np.nan, 1.0]),
            *(op("UniqueWithCountsV2", x=bits[:2, :, :1], axis=[axis]) for axis in (0, 1, -1)),
            op("UniqueV2", x=bits[:, 0].astype(np.float32), axis=[0]),
            op("UniqueV2", x=[1, 1, 2], axis=ints([])),
            *(
                op("ListDiff", x=sample(t, 20), y=sample(t, 20)[:3])
                for t in (np.int64, np.float32, tf.string)
            ),
            *(
                op("Where", condition=sample(bool, *s))
                for s in [(9,), (0, 2), (4, 5), (2, 3, 1, 4)]
            ),
            op("Where", condition=bits.astype(np.float32)),
            *failing(
                op("Unique", x=bits), op("UniqueV2", x=bits, axis=[3]), op("ListDiff", x=1, y=[1])
            ),
        ]
    )


def test_optionals(compare):
    def value(optional, dtype=tf.float32):
        return raw.OptionalGetValue(optional=optional, output_types=[dtype], output_shapes=[None])

    def some(feed):
        return raw.OptionalFromValue(components=[feed(MATRIX)])

    compare(
        [
            graph("value", lambda feed: value(some(feed))),
            graph("zeros", lambda feed: value(raw.ZerosLike(x=some(feed)))),
            graph("sum", lambda feed: value(raw.AddN(inputs=[some(feed), some(feed)]))),
            graph(
                "has",
                lambda feed: [
                    raw.OptionalHasValue(optional=x) for x in (some(feed), raw.OptionalNone())
                ],
            ),
            graph("none", lambda feed: value(raw.OptionalNone())).failing(),
            graph("wrong type", lambda feed: value(some(feed), tf.int32)).failing(),
        ]
    )


def test_patches(compare):
    pictures = floats(2, 5, 7, 3)

    def image(size, stride, rate, padding, images=pictures):
        window = {"ksizes": size, "strides": stride, "rates": rate}
        window = {key: [1, *value, 1] for key, value in window.items()}
        return op("ExtractImagePatches", images=images, padding=padding, **window)

    def volume(size, stride, padding):
        window = {"ksizes": [1, *size, 1], "strides": [1, *stride, 1], "padding": padding}
        return op("ExtractVolumePatches", input=sample(np.int64, 2, 3, 4, 5, 2), **window)

    windows = itertools.product([(1, 1), (2, 3)], [(1, 1), (3, 2)], [(1, 1), (2, 3)])
    compare(
        [
            *(image(*window, padding) for window in windows for padding in ("SAME", "VALID")),
            image((9, 9), (2, 2), (1, 1), "SAME"),
            image((6, 1), (1, 1), (1, 1), "VALID"),
            image((2, 2), (1, 1), (1, 1), "SAME", sample(np.uint8, 0, 2, 2, 1)),
            *(volume((2, 1, 3), (1, 2, 2), padding) for padding in ("SAME", "VALID")),
            image((9, 1), (1, 1), (1, 1), "VALID").failing(),
            image((1, 1), (1, 1), (1, 1), "VALID", CUBE).failing(),
        ]
    )


def test_unravel_index(compare):
    def unravel(indices, dims, dtype=np.int32):
        return op("UnravelIndex", indices=ints(indices, dtype), dims=ints(dims, dtype))

    compare(
        [
            *(unravel([0, 7, 23], [2, 3, 4], dtype) for dtype in INDICES),
            unravel(5, [3, 2]),
            *failing(
                unravel([6], [3, 2]),
                unravel([0], [3, 0]),
                unravel([0], [3, -1]),
                unravel([[0]], [3]),
                unravel([0], [2**16, 2**16]),
            ),
        ]
    )


def test_updates_of_values(compare):
    def inplace(name, rows, dtype=np.float32, width=2):
        def build(feed):
            x, v = raw.DeepCopy(x=feed(sample(dtype, 3, 2))), sample(dtype, 2, width, seed=1)
            return getattr(raw, "Inplace" + name)(x=x, i=feed(rows), v=feed(v))

        return graph(f"Inplace{name} of {rows} in {dtype}", build)

    names = ("Update", "Add", "Sub")
    compare(
        [
            *(inplace(name, rows) for name in names for rows in ([2, 0], [1, 1], [-1, 4])),
            inplace("Add", [0, 1], np.int64),
            inplace("Update", [0, 1], tf.string),
            op("ScatterNdNonAliasingAdd", input=MATRIX, indices=[[1], [1]], updates=MATRIX),
            *failing(
                inplace("Add", [0]), inplace("Add", [[0, 1]]), inplace("Add", [0, 1], width=3)
            ),
        ]
    )


def test_parallel_concat(compare):
    def whole(dtype):
        rows = [sample(dtype, 1, 2, seed=seed) for seed in range(3)]
        return graph(
            f"{dtype}",
            lambda f: raw.ParallelConcat(
                values=[tf.reshape(f(row), [1, 2]) for row in rows], shape=[3, 2]
            ),
        )

    def rewritten(*rows):
        """As a stock master sends it."""

        def build(feed):
            start = node("_ParallelConcatStart", shape=tf.TensorShape([2, 3]), dtype=tf.float32)
            updates = [
                node("_ParallelConcatUpdate", *start, feed(row), loc=loc, T=tf.float32)[0]
                for loc, row in enumerate(rows)
            ]
            with tf.control_dependencies(updates):
                return tf.identity(start[0])

        return graph(f"{len(rows)} updates", build)

    compare(
        [
            *map(whole, (np.float32, np.int64, tf.string)),
            rewritten(MATRIX[:1], MATRIX[1:]),
            rewritten(MATRIX[:1], MATRIX[1:], MATRIX[1:]).failing(),
        ]
    )
