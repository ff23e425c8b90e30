"""Elementwise math, activations, reductions, rankings and segments, compared with stock."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample

F32, F64, F16, BF16 = np.float32, np.float64, np.float16, tf.bfloat16.as_numpy_dtype
I32, I64, C64 = np.int32, np.int64, np.complex64
FLOATS = [F32, F64, F16, BF16]
SIGNED = [np.int8, np.int16, I32, I64]
INTEGERS = [*SIGNED, np.uint8, np.uint16, np.uint32, np.uint64]
REALS = FLOATS + INTEGERS
NAN, INF = np.nan, np.inf
SPECIALS = [0.0, -0.0, 0.5, -0.5, 1, -1, 2, 2.5, -3, 30, -30, 1000, -1000, INF, -INF, NAN]

# Stock rounds half and bfloat16 after every step, and tensord only after the last.
TOLERANCES = {F32: (3e-6, 5e-7), F64: (1e-13, 1e-14), F16: (4e-3, 4e-3), BF16: (3e-2, 3e-2)}


def near(dtype, case, scale=1):
    rtol, atol = TOLERANCES.get(F32 if dtype == C64 else dtype, (0, 0))
    return case.within(rtol * scale, atol * scale)


def numbers(dtype, *shape, **options):
    """Random values; for floats without a shape, the special ones too."""
    if shape or dtype not in FLOATS:
        return sample(dtype, *(shape or (37,)), **options)
    return np.concatenate([np.array(SPECIALS, dtype), sample(dtype, 21, **options)])


def pairs(dtype):
    """Two vectors that hold every pair of numbers(dtype)."""
    return [grid.ravel() for grid in np.meshgrid(numbers(dtype), numbers(dtype, seed=1))]


def test_unary_functions_of_floats(compare):
    names = """
        Abs Neg Sign Square Reciprocal Sqrt Rsqrt Floor Ceil Round Exp Expm1 Log Log1p Sin Cos
        Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Lgamma Digamma Sigmoid IsNan
        IsInf IsFinite
    """.split()
    compare(near(t, op(name, x=numbers(t)), 4) for name in names for t in (F32, F64, F16))
    compare(op("Rint", x=numbers(t)) for t in (F32, F64))
    compare(near(BF16, op(name, x=numbers(BF16))) for name in ("Neg", "Exp", "Tanh", "IsNan"))


def test_unary_functions_of_integers(compare):
    def wide(dtype):
        return np.append(sample(dtype, 9, low=-100, high=100), dtype(np.iinfo(dtype).min))

    compare(op(name, x=wide(t)) for name in ("Abs", "Neg", "Sign", "Square") for t in SIGNED)
    compare(op("Invert", x=wide(t)) for t in INTEGERS)
    compare([op("LogicalNot", x=[True, False]), op("Neg", x=np.zeros((0, 3)))])


def test_activations_and_their_gradients(compare):
    cases = []
    for t in FLOATS:
        x, y = pairs(t)
        for name in ("Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "LeakyRelu"):
            cases.append(near(t, op(name, features=numbers(t))))
        for name in ("ReluGrad", "Relu6Grad", "LeakyReluGrad"):
            cases.append(near(t, op(name, gradients=x, features=y)))
        x, y = sample(t, 5, 7), sample(t, 5, 7, seed=1)
        cases += [near(t, op(n, gradients=x, features=y)) for n in ("SoftplusGrad", "SoftsignGrad")]
        cases += [near(t, op(n, gradients=x, outputs=y)) for n in ("EluGrad", "SeluGrad")]
        for name in ("TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad"):
            cases.append(near(t, op(name, y=x, dy=y), 4))
    for name in ("SqrtGrad", "RsqrtGrad", "ReciprocalGrad"):
        cases.append(op(name, y=[0, INF, NAN], dy=[0.0, 0, 0]))
    for t in (I32, np.uint8):
        cases += [op(name, features=numbers(t, high=9)) for name in ("Relu", "Relu6")]
        cases.append(op("ReluGrad", gradients=numbers(t), features=numbers(t, seed=1)))
    cases += [
        op("LeakyRelu", features=[-2.0, 2], alpha=3.0),
        op("LeakyReluGrad", gradients=[1.0, 1], features=[-2.0, 2], alpha=-0.5),
        op("TanhGrad", y=[1.0, 2], dy=[[1.0, 2]]),
        op("TanhGrad", y=[1.0, 2], dy=[1.0]).failing(),
        op("ReluGrad", gradients=[1.0, 2], features=[[1.0, 2]]).failing(),
    ]
    compare(cases)


def test_binary_functions_of_floats(compare):
    names = """
        AddV2 Sub Mul RealDiv Div FloorDiv TruncateDiv FloorMod Mod TruncateMod Pow Maximum Minimum
        SquaredDifference Atan2 DivNoNan MulNoNan Xdivy Xlogy Xlog1py Equal NotEqual Less LessEqual
        Greater GreaterEqual ApproximateEqual
    """.split()
    for t in (F32, F64):
        x, y = pairs(t)
        compare(near(t, op(name, x=x, y=y)) for name in names)
    for t in (F16, BF16):
        x, y = sample(t, 40, low=0.5), sample(t, 40, low=0.5, seed=1)
        compare(near(t, op(name, x=x, y=y)) for name in ("Add", "Mul", "RealDiv", "Pow", "Less"))
    x, y = sample(C64, 5), sample(C64, 5, seed=1)
    compare(near(C64, op(name, x=x, y=y)) for name in ("AddV2", "Sub", "Mul", "RealDiv", "Equal"))


def test_binary_functions_of_integers(compare):
    names = """
        AddV2 Sub Mul Div FloorDiv TruncateDiv FloorMod Maximum Minimum Equal Less BitwiseAnd
        BitwiseOr BitwiseXor LeftShift RightShift
    """.split()
    cases = []
    for t in INTEGERS:
        limits = np.iinfo(t)
        x = np.append(sample(t, 20, low=-128, high=128), np.array([limits.min + 1, limits.max], t))
        y = np.append(sample(t, 20, low=-9, high=70, seed=1) | 1, t(limits.max))
        cases += [op(name, x=x[:, None], y=y) for name in names]
    for t in (I32, I64):
        x, y = sample(t, 30, low=-50, high=50), sample(t, 30, low=-9, high=9) | 1
        cases += [op(name, x=x, y=y) for name in ("Mod", "TruncateMod", "SquaredDifference")]
        cases.append(op("Pow", x=x, y=abs(y)))
    # Stock reports this mistake as INTERNAL in TruncateDiv and TruncateMod, and tensord does not.
    for name in ("Div", "FloorDiv", "Mod", "FloorMod"):
        cases.append(op(name, x=[1, 2], y=[1, 0]).failing())
    cases += [
        op("Div", x=np.uint64([1]), y=np.uint64(0)).failing(),
        op("Div", x=np.zeros(0, I32), y=0),
        op("Pow", x=[2], y=[-1]).failing(),
    ]
    compare(cases)


def test_ids_divided_by_one_number(compare):
    cases = []
    for t, top in (I32, 2**31 - 1), (I64, 2**32 - 1):
        for y in 1, 2, 3, 7, 64, 100_000, 2**31 - 1, top, -3:
            ids = [0, 1, abs(y) - 1, abs(y), top // y * y - 1, top // y * y, top - 1, top]
            ids = np.append(np.clip(ids, 0, top), sample(I64, 500, low=0, high=top))
            for last in 5, -5, np.iinfo(t).max:
                x = np.append(ids, last).astype(t)
                cases += [op(name, x=x, y=t(y)) for name in ("FloorDiv", "FloorMod")]
    compare(cases)


def test_binary_functions_of_strings_and_booleans(compare):
    words, column = ["a", "", "a string too long to be stored inline"], [["a"], ["b"]]
    cases = [
        op(n, x=words, y=y) for n in ("Add", "Equal", "NotEqual") for y in ("a", words, column)
    ]
    for name in ("LogicalAnd", "LogicalOr", "Equal", "NotEqual"):
        cases.append(op(name, x=[True, False], y=[[True], [False]]))
    compare(cases)


def test_broadcasting(compare):
    shapes = [(), (1,), (3,), (2, 1), (2, 3), (4, 1, 3), (1, 2, 1), (0, 1, 1, 1)]
    cases = [
        op("Sub", x=sample(F32, *a), y=sample(F32, *b, seed=1))
        for a, b in itertools.product(shapes, shapes)
    ]
    for a, b in [((300, 1000), (1000,)), ((300, 3000), (300, 1)), ((9000, 1, 3), (7, 1))]:
        cases += [op(name, x=sample(F32, *a), y=sample(F32, *b)) for name in ("Mul", "Less")]
    cases += [op(name, x=[1, 2], y=[1, 2, 3]).failing() for name in ("AddV2", "Equal")]
    for name in ("Equal", "NotEqual"):
        cases.append(op(name, x=[1, 2], y=[1, 2, 3], incompatible_shape_error=False))
    compare(cases)


def test_broadcast_arguments(compare):
    shapes = [[], [1], [3], [1, 1, 3], [2, 1], [1, 2, 1], [0, 1]]
    compare(
        op(name, s0=np.array(a, t), s1=np.array(b, t)).maybe_failing()
        for name, t in [("BroadcastArgs", I64), ("BroadcastGradientArgs", I32)]
        for a, b in itertools.product(shapes, shapes)
    )
    compare(op("BroadcastArgs", s0=1, s1=[2]).failing())


def test_select(compare):
    def select(condition, then, otherwise):
        def build(feed):
            return tf.raw_ops.Select(condition=feed(condition), x=feed(then), y=feed(otherwise))

        return graph(
            f"Select({condition.shape}, {then.dtype}{then.shape}, {otherwise.shape})", build
        )

    cases = []
    for t in (F32, F64, F16, np.int8, bool, np.complex128, tf.string):
        then, otherwise = sample(t, 3, 4), sample(t, 3, 4, seed=1)
        cases += [select(sample(bool, *shape), then, otherwise) for shape in [(), (3,), (3, 4)]]
        cases.append(op("SelectV2", condition=sample(bool, 2, 1, 4), t=then, e=otherwise[:, :1]))
    matrix, big = sample(F32, 3, 4), sample(F32, 500, 700)
    cases += [
        op("SelectV2", condition=big > 0, t=big, e=0.0),
        op("SelectV2", condition=[[False]], t=1.0, e=2.0),
        op("SelectV2", condition=False, t=matrix, e=2.0),
        op("SelectV2", condition=[True, False], t=matrix, e=2.0).failing(),
        select(sample(bool, 4), matrix, matrix).failing(),
        select(sample(bool, 3, 1), matrix, matrix).failing(),
        select(sample(bool), matrix, matrix[0]).failing(),
    ]
    compare(cases)


def test_cast(compare):
    types = [*REALS, bool, C64]
    compare(
        op("Cast", x=sample(a, 40, low=0 if b in INTEGERS[4:] else -100, high=120), DstT=b)
        for a, b in itertools.product(types, types)
    )
    cases = [op("Cast", x=numbers(F32), DstT=t) for t in (F16, BF16, I32, I64, bool)]
    cases += [op("Cast", x=I64([2**40 + 300, -1]), DstT=t) for t in INTEGERS]
    for a, b in [(F32, BF16), (F32, F16), (F64, F32), (F64, F16), (F64, BF16), (F32, F64)]:
        cases.append(op("Cast", x=numbers(a), DstT=b, Truncate=True))
    compare([*cases, op("Cast", x=[1], DstT=tf.string).failing()])


def test_add_n_clip_and_bucketize(compare):
    cases = []
    for t, count in itertools.product((F32, F64, F16, I32, np.uint8, C64), (1, 2, 11)):
        cases.append(near(t, op("AddN", inputs=[sample(t, 3, 5, seed=i) for i in range(count)]), 8))
    for t in (F32, F16, I64):
        x, low = numbers(t), numbers(t, seed=1)[::-1]
        cases.append(op("ClipByValue", t=x, clip_value_min=t(-1), clip_value_max=t(2)))
        cases.append(op("ClipByValue", t=x, clip_value_min=low, clip_value_max=t(2)))
    for t in (F32, F64, I32, I64):
        cases.append(op("Bucketize", input=numbers(t), boundaries=[-1, 0, 0, 1.5]))
    cases += [
        near(F32, op("AddN", inputs=[sample(F32, 200001, seed=i) for i in range(3)]), 4),
        op("AddN", inputs=[[1.0, 2], [[1.0, 2]]]).failing(),
        op("ClipByValue", t=[1.0, 2], clip_value_min=[0.0], clip_value_max=1.0).failing(),
        op("Bucketize", input=[1], boundaries=[2, 1]).failing(),
    ]
    compare(cases)


def test_check_numerics(compare):
    cases = [op("CheckNumerics", tensor=sample(t, 50), message="m") for t in FLOATS]
    for name, t, bad in itertools.product(
        ("CheckNumerics", "CheckNumericsV2"), (F32, F16), (NAN, -INF)
    ):
        cases.append(op(name, tensor=np.append(sample(t, 50), t(bad)), message="m").failing())
    compare(cases)


def test_bias(compare):
    cases = []
    for data_format, shape in itertools.product(
        ("NHWC", "NCHW"), [(3, 5), (2, 3, 4), (8, 16, 20, 32), (2, 3, 2, 2, 4), (0, 3), (2, 0)]
    ):
        for t in (F32, I32):
            value = sample(t, *shape)
            bias = sample(t, shape[1 if data_format == "NCHW" else -1])
            cases.append(op("BiasAdd", value=value, bias=bias, data_format=data_format))
            gradient = op("BiasAddGrad", out_backprop=value, data_format=data_format)
            cases.append(gradient.within(1e-5, 1e-3))
    cases += [
        op("BiasAddV1", value=sample(F16, 2, 3), bias=sample(F16, 3)),
        op("BiasAdd", value=[1.0], bias=[1.0]).failing(),
        op("BiasAdd", value=[[1.0, 2]], bias=[1.0]).failing(),
        op("BiasAddGrad", out_backprop=[1.0]).failing(),
    ]
    compare(cases)


def test_reductions(compare):
    def reduce(name, x, axis, **options):
        return near(x.dtype.type, op(name, input=x, axis=np.array(axis, I32), **options), 8)

    names = ("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm")
    cases = []
    for name in names:
        for axis in ([], [0], [-1], 1, [0, 2], [2, 0, 1]):
            cases.append(reduce(name, sample(F32, 3, 4, 5), axis, keep_dims=axis in ([0], [0, 2])))
        for t in (F64, F16, BF16, I32, I64, np.int8, np.uint16):
            cases.append(reduce(name, sample(t, 3, 4), [1]))
        for t in (F32, F16, I32, np.int8):
            cases.append(reduce(name, sample(t, 0, 3), [0]))
        cases.append(reduce(name, sample(F32, 0, 3), [1]))
        cases += [reduce(name, F32([[1, NAN, 2], [1, INF, -3]]), axis) for axis in (0, 1)]
    cases += [reduce("EuclideanNorm", sample(C64, 3, 4), axis) for axis in ([], [1])]
    for name, axis in itertools.product(("All", "Any"), ([], [0], [1], [0, 1])):
        cases += [reduce(name, sample(bool, *shape), axis) for shape in [(2, 3), (0, 3)]]
    for axis in ([0], [1], [2], [0, 1], [0, 2], [0, 1, 2]):
        big = sample(F32, 300, 7, 130, low=0)
        cases += [reduce(name, big, axis).within(1e-4) for name in ("Mean", "Max")]
    cases += [near(t, op("L2Loss", t=sample(t, 3, 7)), 4) for t in FLOATS]
    cases += [op("L2Loss", t=sample(F32, size)).within(1e-5) for size in (0, 100001)]
    cases += [
        reduce("Sum", sample(C64, 3, 4), [0]),
        reduce("Mean", I32([2**31 - 1, 2**31 - 3]), [0]),
        reduce("Sum", sample(F32, 2), [1]).failing(),
        reduce("Sum", sample(F32, 2), [0, -1]).failing(),
        reduce("Sum", sample(F32), [0]).failing(),
    ]
    compare(cases)


def test_scans(compare):
    cases = []
    flags = (False, True)
    for name, exclusive, reverse in itertools.product(("Cumsum", "Cumprod"), flags, flags):
        for t, axis in [(F32, 0), (F32, -1), (F64, 1), (I32, 1), (F16, 2)]:
            x = sample(t, 3, 100, 4, low=-1.5, high=1.5)
            cases.append(near(t, op(name, x=x, axis=axis, exclusive=exclusive, reverse=reverse), 4))
    cases += [op("Cumsum", x=[1.0], axis=axis).failing() for axis in (1, [0])]
    compare([*cases, op("Cumsum", x=sample(F32, 2, 0), axis=0)])


def test_arg_max_and_min(compare):
    cases = []
    for name in ("ArgMax", "ArgMin"):
        for t, axis in itertools.product((F32, F64, F16, I64, np.uint8, bool), (0, -1)):
            cases.append(op(name, input=sample(t, 5, 100, 3), dimension=axis))
        cases += [
            op(name, input=sample(I32, 4, 9, 2), dimension=1, output_type=I32),
            op(name, input=[[NAN, 1, 3, 1], [2, NAN, -INF, INF]], dimension=1),
            op(name, input=sample(F32, 3, 0), dimension=0),
            op(name, input=sample(F32, 3, 0), dimension=1).failing(),
            op(name, input=[1.0], dimension=1).failing(),
        ]
    compare(cases)


def test_top_k(compare):
    cases = [
        op("TopKV2", input=sample(t, 2, 3, 200), k=k)
        for t, k in itertools.product((F32, F64, F16, I32, np.uint8), (0, 1, 7, 200))
    ]
    cases += [op("TopKV2", input=[1.0, 2], k=k).failing() for k in (-1, 3, [1])]
    scores = F32([[1, 2, 3], [3, 3, 1], [NAN, 2, 1], [1, -INF, 0], [1, 2, 3], [1, 2, 3]])
    for k in (0, 1, 2):
        cases.append(op("InTopKV2", predictions=scores, targets=[1, 1, 1, 0, 3, -1], k=k))
    cases += [
        op("TopKV2", input=[-INF, 0.0, -0.0, INF], k=4, index_type=I64),
        op("TopKV2", input=1.0, k=1).failing(),
        op("InTopK", predictions=scores, targets=I64([2, 2, 2, 2, 2, 0]), k=2),
        op("InTopKV2", predictions=scores, targets=[1], k=1).failing(),
    ]
    compare(cases)


def test_softmax_and_cross_entropy(compare):
    dense, sparse = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"
    cases = []
    for t, shape in [*((t, (5, 10)) for t in FLOATS), (F32, (300, 1001)), (F32, (0, 3))]:
        logits, labels = sample(t, *shape), sample(t, *shape, low=0, high=0.2)
        classes = sample(I64, shape[0], low=0, high=shape[1])
        cases += [near(t, op(name, logits=logits), 2) for name in ("Softmax", "LogSoftmax")]
        cases.append(near(t, op(dense, features=logits, labels=labels), 2))
        cases.append(near(t, op(sparse, features=logits, labels=classes), 2))
    masked = F32([[-INF, 1, 2], [1000, 0, -1000], [NAN, 0, 1], [-INF, -INF, -INF]])
    # What stock's Softmax makes of a row with NaN depends on whether oneDNN is on.
    cases += [op("Softmax", logits=masked[:2]), op("LogSoftmax", logits=masked)]
    cases += [op("Softmax", logits=sample(F32, *shape)) for shape in [(3,), (2, 3, 4), (2, 0)]]
    cases += [op(sparse, features=masked[:2], labels=[1, bad]).failing() for bad in (-1, 3)]
    cases += [
        op(sparse, features=masked, labels=[1, 2, 0, 0]),
        op(sparse, features=masked, labels=[1]).failing(),
        op(sparse, features=sample(F32, 0, 0), labels=I32([])).failing(),
        op(dense, features=masked, labels=[[0, 0.5, 0.5]]),
        op(dense, features=sample(F32, 2, 0), labels=sample(F32, 2, 0)),
        op(dense, features=[1.0], labels=[1.0]).failing(),
    ]
    compare(cases, *TOLERANCES[F32])


def test_sorted_and_unsorted_segments(compare):
    cases = []
    for t, row in [(F32, ()), (F32, (2, 3)), (F64, (2,)), (F16, (2,)), (I32, ()), (np.int8, (2,))]:
        data = sample(t, 6, *row)
        for kind in ("Sum", "Mean", "Prod", "Max", "Min"):
            cases.append(near(t, op(f"Segment{kind}", data=data, segment_ids=[1, 1, 1, 2, 5, 5])))
        for kind in ("Sum", "Prod", "Max", "Min"):
            ids = I64([3, 0, -1, 3, 0, 3])
            cases.append(
                near(t, op(f"UnsortedSegment{kind}", data=data, segment_ids=ids, num_segments=5))
            )

    def unsorted(data, ids, count):
        return op("UnsortedSegmentSum", data=data, segment_ids=ids, num_segments=count)

    big, ids = sample(F32, 5000, 200), sample(I32, 5000, low=0, high=300)
    cases += [
        op("SegmentMean", data=big, segment_ids=np.sort(ids)),
        op("SegmentSum", data=sample(F32, 0, 2), segment_ids=I32([])),
        unsorted(big, ids, 310),
        unsorted(sample(F32, 2, 2, 3), [[0, 1], [1, 1]], 2),
        unsorted([1.0, 2], 1, 2),
        unsorted(sample(F32, 0, 2), I32([]), 2),
        unsorted([1.0, 2], [0, 2], 2).failing(),
        unsorted([1.0, 2], [0], 2).failing(),
        unsorted([1.0], [0], -1).failing(),
    ]
    for bad in ([1, 0], [-1, 0], [0]):
        cases.append(op("SegmentSum", data=[1.0, 2], segment_ids=bad).failing())
    compare(cases, 1e-5, 1e-5)


def test_sparse_segments_and_their_gradients(compare):
    cases = []
    for kind, t in itertools.product(("Sum", "Mean", "SqrtN"), (F32, F64, F16)):
        name, data = f"SparseSegment{kind}", sample(t, 5, 3)
        members = {"indices": [4, 0, 4, 2, 1, 0], "segment_ids": I64([0, 0, 0, 2, 4, 4])}
        cases += [
            near(t, op(name, data=data, **members)),
            near(t, op(name + "WithNumSegments", data=data, num_segments=7, **members)),
            near(t, op(name + "Grad", grad=data, output_dim0=6, **members)),
            near(t, op(name + "GradV2", grad=data, dense_output_dim0=6, **members)),
        ]
    data, none = sample(F32, 2, 3), {"indices": I32([]), "segment_ids": I32([])}
    cases += [
        op("SparseSegmentSum", data=data, **none),
        op("SparseSegmentSumWithNumSegments", data=data, num_segments=2, **none),
        op("SparseSegmentSumGradV2", grad=data, dense_output_dim0=3, **none),
    ]
    for indices, ids in [([2], [0]), ([-1], [0]), ([0], [2]), ([0], [-1]), ([0, 1], [0])]:
        bad = {"indices": indices, "segment_ids": ids}
        cases.append(
            op("SparseSegmentSumWithNumSegments", data=data, num_segments=2, **bad).failing()
        )
        cases.append(op("SparseSegmentSumGrad", grad=data, output_dim0=2, **bad).failing())
    compare(cases)
