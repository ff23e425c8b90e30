"""The words of errors that programs match, TensorFlow's own tests among them."""

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, op

MATRIX = np.ones([2, 3], np.float32)
ROW = MATRIX[0]


def offsets(axis, second):
    return op("ConcatOffset", concat_dim=axis, shape=[[2, 3, 5], second])


def split(sizes, axis=1):
    return graph("SplitV", lambda feed: tf.split(feed(MATRIX), feed(sizes), feed(axis), num=2))


def test_errors_have_stocks_words(compare):
    table = {
        "1 is missing": op("Transpose", x=MATRIX, perm=[0, 0]),
        "axis 0 specified more than once": op("ReverseV2", tensor=MATRIX, axis=[0, -2]),
        "is out of valid range": op("ReverseV2", tensor=MATRIX, axis=[2]),
        "input must be 1-D or higher": op("Roll", input=1, shift=1, axis=0),
        "axis must be a scalar or a 1-D vector": op("Roll", input=ROW, shift=1, axis=[[0]]),
        "shift must be a scalar or a 1-D vector": op("Roll", input=ROW, shift=[[1]], axis=0),
        "shift and axis must have the same size": op("Roll", input=ROW, shift=[1], axis=[0, 0]),
        "is out of range": op("Roll", input=ROW, shift=1, axis=1),
        "Unable to broadcast tensor of shape": op("BroadcastTo", input=MATRIX, shape=[2, 1]),
        "Incompatible shapes": op("BroadcastTo", input=MATRIX, shape=[2, 4]),
        "Concat dim is out of range: 4 vs. 3": offsets(4, [2, 7, 5]),
        "should contain 3 elem": offsets(1, [2, 7, 5, 1]),
        "Input 1 has shape [2 7 9] and doesn't match input 0": offsets(1, [2, 7, 9]),
        "Determined shape must either match input": split([2, 2]),
        "Split size at index 1 must be >= 0": split([-1, -2]),
        "must have exactly one element": split([1, 2], axis=[0, 1]),
        "should evenly divide": graph("Split", lambda feed: tf.split(feed(MATRIX), 2, 1)),
        "[7] does not index into param shape [3]": op("GatherNd", params=ROW, indices=[[7]]),
        "but params is empty": op("GatherNd", params=MATRIX[:0], indices=[[0]]),
        "causing integer overflow": op("UnravelIndex", indices=1, dims=[2**30, 4]),
        "first dimensions of diagonal don't": op("MatrixSetDiag", input=MATRIX, diagonal=ROW),
        "are inconsistent": op("Betainc", a=ROW, b=MATRIX, x=ROW),
        "Expected scan axis in the range [-2, 2)": op("Cumsum", x=MATRIX, axis=2),
        "segment_ids should be the same size": op("SegmentSum", data=ROW, segment_ids=[0]),
        "labels must be 1-D": op("SparseSoftmaxCrossEntropyWithLogits", features=MATRIX, labels=0),
        "scientific and shortest format not": op("AsString", input=1, scientific=True),
        "precision not supported": op("AsString", input=1, precision=0),
        "Fill string must be one or fewer": op("AsString", input=1.0, fill="ab"),
        "num_classes should be positive": op("Multinomial", logits=MATRIX[:, :0], num_samples=1),
        "Invalid subdiagonal shape.": op(
            "TridiagonalMatMul", superdiag=[ROW], maindiag=[ROW], subdiag=MATRIX, rhs=MATRIX.T
        ),
    }
    lacking = [
        (words, str(outcome).partition("Original stack trace")[0][-300:])
        for words, case in table.items()
        for outcome in (compare.alone(case), compare.on_stock(case))
        if not isinstance(outcome, tf.errors.InvalidArgumentError) or words not in outcome.message
    ]
    assert not lacking, "\n".join(map(str, lacking))
