"""Sparse tensors, sets, counts and searches, compared with stock."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry

from op_compare import graph, op, sample, steps

F32, F64, F16, BF16 = np.float32, np.float64, np.float16, tf.bfloat16.as_numpy_dtype
I32, I64, C64 = np.int32, np.int64, np.complex64
ENTRIES = [F32, I64, F16, np.int8, np.bool_, tf.string]
NUMBERS = [F32, F64, F16, BF16, I32, I64, np.int8, np.uint32, C64]
REALS = NUMBERS[:-1]
# Stock rounds half and bfloat16 after every step, and tensord only after the last.
TOLERANCES = {F32: 1e-5, C64: 1e-5, F64: 1e-13, F16: 2e-2, BF16: 2e-1}
HUGE = 2**62


def near(dtype, case):
    return case.within(TOLERANCES.get(dtype, 0), TOLERANCES.get(dtype, 0))


def sparse(dtype, *shape, density=0.4, seed=0, shuffled=False, **options):
    """Indices, values and shape."""
    indices = np.argwhere(sample(F32, *shape, low=0, high=1, seed=seed) < density)
    if shuffled:
        indices = np.random.default_rng(seed).permutation(indices)
    return indices, sample(dtype, len(indices), seed=seed, **options), I64(shape)


def listed(indices, shape, dtype=F32):
    indices = I64(indices).reshape(-1, len(shape))
    return indices, sample(dtype, len(indices), low=1), I64(shape)


def raw(name, *inputs, **attrs):
    """An op with its inputs in order; a tuple stands for consecutive ones."""
    flat = [x for each in inputs for x in (each if isinstance(each, tuple) else [each])]
    keys = [arg.name for arg in op_def_registry.get(name).input_arg]
    return op(name, **dict(zip(keys, flat, strict=True)), **attrs)


def fed(feed, parts):
    """A SparseTensor whose rank the client knows."""
    return tf.SparseTensor(
        *(tf.ensure_shape(feed(x), [None, *x.shape[1:]]) for x in parts[:2]),
        tf.ensure_shape(feed(parts[2]), parts[2].shape),
    )


def failing(cases):
    return [case.failing() for case in cases]


def malformed(dtype=F32):
    """Parts that disagree in rank or size."""
    indices, values, shape = sparse(dtype, 3, 4)
    return [
        (indices[0], values, shape),
        (indices, values[None], shape),
        (indices, values, shape[None]),
        (indices, values[1:], shape),
        (indices, values, I64([3, 4, 5])),
    ]


def test_fill_empty_rows(compare):
    def fill(parts, dtype=F32):
        return raw("SparseFillEmptyRows", parts, sample(dtype))

    cases = [fill(sparse(t, 9, 3, density=0.2), t) for t in ENTRIES]
    for shuffled, density in itertools.product((False, True), (0, 0.1, 1)):
        cases += [
            fill(sparse(F32, *s, density=density, shuffled=shuffled)) for s in ([9], [7, 2, 3])
        ]
    cases += [fill(listed([], [0, 3])), fill(listed([[1, HUGE - 1]], [4, HUGE]))]
    cases += failing(fill(listed([[row, 0]], [rows, 2])) for row, rows in [(2, 2), (-1, 2), (0, 0)])
    cases += failing(fill(parts) for parts in malformed()[:4])
    cases.append(raw("SparseFillEmptyRows", sparse(F32, 2, 2), [1.0]).failing())
    for t, places in itertools.product([F32, F64, F16, I64, C64], ([], [3, 0, 1], [0, 1, 2, 3, 4])):
        cases.append(near(t, raw("SparseFillEmptyRowsGrad", I64(places), sample(t, 5))))
    cases += failing(raw("SparseFillEmptyRowsGrad", I64(p), [1.0]) for p in ([-1], [1], [[0]]))
    compare(cases)


def test_reshape(compare):
    def reshape(shape, to):
        indices, _, shape = sparse(F32, *shape)
        return raw("SparseReshape", indices, shape, I64(to))

    good = [[4, 6], [24], [-1], [2, -1, 3], [1, 24, 1], [6, 4]]
    bad = [[5, 5], [-1, -1], [5, -1], [0, -1], [-2, -12], [[24]], [HUGE, HUGE]]
    compare(
        [reshape([4, 6], to) for to in good]
        + failing(reshape([4, 6], to) for to in bad)
        + [reshape([0, 3], [3, 0]), reshape([0, 3], [-1, 5]), reshape([1, 1], [])]
        + [raw("SparseReshape", I64([[1, 2**40 - 1]]), I64([2, 2**40]), I64([2**20, -1]))]
        + [raw("SparseReshape", I64([[0, 9]]), I64([2, 3]), I64([3, 2]))]
        + [raw("SparseReshape", I64([[0, 0]]), I64([0, 3]), I64([3, 0])).failing()]
        + [raw("SparseReshape", I64([[0]]), I64([2, 3]), I64([6])).failing()]
    )


def test_reorder_and_concat(compare):
    def concat(axis, *parts):
        return raw("SparseConcat", *(list(each) for each in zip(*parts)), concat_dim=axis)

    cases = [raw("SparseReorder", sparse(t, 4, 3, 5, shuffled=True)) for t in ENTRIES]
    cases += [raw("SparseReorder", sparse(F32, 4, 3, density=d)) for d in (0, 0.5)]
    cases.append(raw("SparseReorder", listed([[HUGE - 1, 0], [0, 5]], [HUGE, HUGE])))
    cases += failing(raw("SparseReorder", parts) for parts in malformed())
    cases += [concat(1, sparse(t, 3, 2), sparse(t, 3, 5), sparse(t, 3, 0)) for t in ENTRIES]
    for axis in (0, 1, -1):
        cases.append(concat(axis, *(sparse(F32, 3, 2, 4, seed=s, shuffled=True) for s in (1, 2))))
    a = sparse(F32, 3, 2)
    cases += failing(
        [concat(2, a, a), concat(0, a, sparse(F32, 3, 3)), concat(0, a, sparse(F32, 3))]
    )
    cases.append(concat(0, listed([], [HUGE, HUGE]), listed([], [HUGE, HUGE])).failing())
    compare(cases)


def test_slice_and_split(compare):
    def slice_with_gradient(start, size):
        def build(feed):
            x = fed(feed, sparse(F32, 5, 6, shuffled=True))
            part = tf.sparse.slice(x, feed(I64(start)), feed(I64(size)))
            gradient = tf.raw_ops.SparseSliceGrad(
                backprop_val_grad=part.values,
                input_indices=x.indices,
                input_start=I64(start),
                output_indices=part.indices,
            )
            return part, gradient

        return graph(f"slice {start} {size}", build)

    def split(axis, count, parts):
        return raw("SparseSplit", I64(axis), parts, num_split=count)

    windows = [
        ([0, 0], [5, 6]),
        ([1, 2], [3, 2]),
        ([3, 3], [9, 9]),
        ([7, 0], [1, 1]),
        ([1, 1], [0, 2]),
    ]
    x = sparse(F32, 5, 6)
    cases = [slice_with_gradient(*window) for window in windows]
    cases += [raw("SparseSlice", sparse(t, 5, 6), I64([1, 1]), I64([2, 4])) for t in ENTRIES]
    cases.append(raw("SparseSlice", x, I64([-1, 0]), I64([3, 2])))
    bad = [([0], [1, 1]), ([0, 0], [1]), ([0, 0], [1, -1])]
    cases += failing(raw("SparseSlice", x, I64(start), I64(size)) for start, size in bad)
    cases.append(raw("SparseSliceGrad", [1.0], I64([[0]]), I64([1]), I64([[0]])).failing())
    cases += [split(1, 2, sparse(t, 3, 5)) for t in ENTRIES]
    cases += [split(a, n, sparse(F32, 7, 5, 8)) for a in (0, 1, -1) for n in (1, 3, 5)]
    cases += failing([split(2, 1, x), split(-3, 1, x), split(0, 6, x), split([0], 1, x)])
    compare(cases)


@pytest.mark.parametrize("form", [tf.string, tf.variant], ids=str)
def test_serialization_round_trips(compare, form):
    def restore(serialized, dtype):
        return tf.raw_ops.DeserializeSparse(serialized_sparse=serialized, dtype=dtype)

    def serialize(feed, parts, many=False):
        keys = dict(zip(["sparse_indices", "sparse_values", "sparse_shape"], map(feed, parts)))
        serializer = tf.raw_ops.SerializeManySparse if many else tf.raw_ops.SerializeSparse
        return serializer(**keys, out_type=form)

    def stacked(dtype, batch, *items):
        def build(feed):
            serialized = tf.stack([serialize(feed, parts) for parts in items])
            return restore(tf.reshape(serialized, [*batch, 3]), dtype)

        return graph(f"stack {dtype} {batch} of {[parts[2] for parts in items]}", build)

    def rows(dtype, parts):
        return graph(f"rows of {parts}", lambda feed: restore(serialize(feed, parts, True), dtype))

    scalar = np.zeros((1, 0), I64), F32([7]), I64([])
    compare(
        [stacked(t, [], sparse(t, 2, 3)) for t in ENTRIES]
        + [stacked(t, [3], sparse(t, 2, 3), sparse(t, 4, 1), sparse(t, 0, 5)) for t in ENTRIES]
        + [stacked(F32, [2, 1, 2], *(sparse(F32, n) for n in (3, 9, 0, 4)))]
        + [stacked(F32, [], scalar), stacked(F32, [2], scalar, scalar)]
        + [rows(t, sparse(t, 6, 2, 2, density=0.2)) for t in ENTRIES]
        + [stacked(I32, [1], sparse(F32, 2)).failing()]
        + [stacked(F32, [2], sparse(F32, 2), sparse(F32, 2, 2)).failing()]
        + failing(rows(F32, x) for x in [sparse(F32, 4), sparse(F32, 4, 4, shuffled=True)])
        + failing(rows(F32, x) for x in [listed([[2, 0]], [2, 2]), listed([], [0, 2])])
    )


def test_serialized_strings(compare):
    def many(feed):
        serialized = tf.io.serialize_many_sparse(fed(feed, sparse(I64, 5, 3, density=0.2)))
        return tf.raw_ops.DeserializeManySparse(serialized_sparse=serialized, dtype=I64)

    junk = [["a", "b", "c"]], [["", "", ""]], [["a", "b"]], "a"
    compare(
        [raw("SerializeSparse", sparse(t, 2, 3)) for t in ENTRIES]
        + [raw("SerializeManySparse", sparse(t, 4, 2, density=0.2)) for t in ENTRIES]
        + failing(raw("SerializeSparse", parts) for parts in malformed()[:3])
        + [graph("many", many)]
        + failing(raw("DeserializeSparse", each, dtype=F32) for each in junk)
    )


def test_tensors_map(compare):
    keys = ["sparse_indices", "sparse_values", "sparse_shape"]

    def add(feed, parts, adder=tf.raw_ops.AddSparseToTensorsMap):
        return adder(**dict(zip(keys, map(feed, parts))), shared_name="map")

    def take(handles, dtype=F32):
        return tf.raw_ops.TakeManySparseFromTensorsMap(
            sparse_handles=handles, dtype=dtype, shared_name="map"
        )

    def singles(*items, dtype=F32):
        return steps("singles", lambda feed: [take([add(feed, x) for x in items], dtype)])

    def rows(parts, dtype):
        def build(feed):
            return [take(add(feed, parts, tf.raw_ops.AddManySparseToTensorsMap)[::-1], dtype)]

        return steps(f"rows of {dtype}", build)

    def taken_twice(feed):
        return [add(feed, sparse(F32, 3)), take(feed(I64([0]))), take(feed(I64([0])))]

    compare(
        [singles(sparse(F32, 2, 5), sparse(F32, 4, 1)), steps("twice", taken_twice).failing()]
        + [rows(sparse(t, 6, 3, density=0.2), t) for t in (F32, tf.string)]
        + failing([singles(sparse(F32, 2), sparse(F32, 2, 2)), singles(sparse(F32, 2), dtype=I32)])
        + [rows(listed([[0, 0]], [HUGE, HUGE]), F32).failing()]
    )


def test_two_sparse_operands(compare):
    def add_with_gradient(threshold):
        def build(feed):
            a, b = (fed(feed, sparse(F32, 4, 5, density=0.6, seed=seed)) for seed in (1, 2))
            total = tf.sparse.add(a, b, threshold)
            return total, tf.gradients(total.values**2, [a.values, b.values])

        return graph(f"SparseAddGrad above {threshold}", build)

    cases = [add_with_gradient(threshold) for threshold in (0.0, 2.0, 99.0)]
    for t in [F32, F64, I32, I64, np.int8, C64]:
        a, b = sparse(t, 4, 5, density=0.6), sparse(t, 4, 5, seed=1)
        cases += [raw("SparseAdd", a, b, np.real(t(threshold))) for threshold in (0, 2)]
    a, empty = sparse(F32, 3, 4), listed([], [3, 4])
    others = [sparse(F32, 3, 5), sparse(F32, 3), *malformed()[:4]]
    cases += [raw("SparseAdd", x, y, 0.0) for x in (a, empty) for y in (a, empty)]
    cases += failing(raw("SparseAdd", a, other, 0.0) for other in others)
    cases.append(raw("SparseAddGrad", [1.0], I64([[0]]), I64([[0, 0]]), I64([[0]])).failing())
    for name in ("SparseSparseMaximum", "SparseSparseMinimum"):
        cases += [raw(name, sparse(t, 4, 5), sparse(t, 4, 5, seed=1)) for t in REALS]
        cases.append(raw(name, a, empty))
        cases += failing(raw(name, a, other) for other in [*others, listed([[3, 0]], [3, 4])])
    compare(cases)


def test_sparse_and_dense_operands(compare):
    cases = []
    x = sparse(F32, 3, 4, 5)
    for name in ("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"):
        cases += [near(t, raw(name, sparse(t, 3, 4), sample(t, 4, low=1))) for t in REALS]
        for shape in ([], [1], [4, 1], [3, 1, 5], [3, 4, 5]):
            cases.append(near(F32, raw(name, x, sample(F32, *shape))))
        cases += failing(raw(name, x, sample(F32, *shape)) for shape in ([4], [1, 3, 4, 5]))
        cases.append(raw(name, listed([[0, 2]], [2, 2]), sample(F32, 2, 2)).failing())
    name = "SparseTensorDenseAdd"
    cases += [near(t, raw(name, sparse(t, 3, 4), sample(t, 3, 4))) for t in NUMBERS]
    cases.append(raw(name, I32([[1], [0], [1]]), [1.0, 2, 3], I32([2]), [5.0, 6]))
    cases += failing(raw(name, listed(i, [2, 2]), sample(F32, 2, 2)) for i in ([-1, 0], [1, 3]))
    cases.append(raw(name, x, sample(F32, 3, 4, 6)).failing())
    compare(cases)


def test_reductions_and_softmax(compare):
    cases = []
    x = sparse(F32, 3, 4, 5, density=0.2, shuffled=True)
    for kind, form in itertools.product(("Sum", "Max"), ("", "Sparse")):
        name = f"SparseReduce{kind}{form}"
        for axes, keep in itertools.product(
            ([], 0, [-1], [2, 0], [1, 1], [0, 1, 2]), (False, True)
        ):
            cases.append(near(F32, raw(name, x, I32(axes), keep_dims=keep)))
        types = NUMBERS if kind == "Sum" else REALS
        cases += [near(t, raw(name, sparse(t, 4, 5), [1])) for t in types]
        cases.append(raw(name, listed([], [2, 3]), [0]))
        cases += failing(raw(name, x, axes) for axes in ([3], [-4], [[0]]))
        cases.append(raw(name, listed([[1, 2]], [2**32, 2**31]), [0]).failing())
    for t in (F32, F64, F16):
        cases.append(near(t, raw("SparseSoftmax", sparse(t, 3, 4, 5, shuffled=True))))
    cases.append(raw("SparseSoftmax", listed([], [2, 2])))
    bad = [sparse(F32, 4), listed([[1, 1]], [-1, 1]), listed([[1, 1]], [2**32, 2**31])]
    compare(cases + failing(raw("SparseSoftmax", parts) for parts in bad))


def test_matrix_products(compare):
    def product(dtype, m, k, n, adjoint_a=False, adjoint_b=False):
        a = sparse(dtype, *([k, m] if adjoint_a else [m, k]), shuffled=True)
        b = sample(dtype, *([n, k] if adjoint_b else [k, n]))
        return near(dtype, raw(name, a, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b))

    name = "SparseTensorDenseMatMul"
    flags = list(itertools.product((False, True), repeat=2))
    cases = [product(t, 5, 4, 11, *f) for t in (F32, F64, F16, BF16, I32, C64) for f in flags]
    cases += [product(F32, *dims) for dims in [(0, 3, 2), (3, 0, 2), (3, 2, 0), (9, 7, 1)]]
    cases.append(product(F64, 300, 200, 67).within(1e-11, 1e-11))
    cases.append(raw(name, I32([[1, 0]]), [2.0], I64([2, 1]), [[3.0, 4]]))
    b = sample(F32, 2, 3)
    bad = [listed([1, 2], [3, 2]), listed([3, 0], [3, 2]), listed([0, -1], [3, 2])]
    bad += [sparse(F32, 3, 3), sparse(F32, 3, 2, 2)]
    cases += failing(raw(name, a, b) for a in bad)
    for t, (ta, tb) in itertools.product((F32, BF16), flags):
        options = dict(transpose_a=ta, transpose_b=tb, a_is_sparse=ta, b_is_sparse=True)
        cases.append(near(t, raw("SparseMatMul", sample(t, 4, 4), sample(F32, 4, 4), **options)))
    cases += failing(raw("SparseMatMul", b, other) for other in (b, b[0]))
    compare(cases)


def test_sets(compare):
    def values(dtype, *shape, seed=0):
        numbers = sample(I32, *shape, low=0, high=6, seed=seed)
        return numbers.astype("S1").astype(object) if dtype == tf.string else numbers.astype(dtype)

    def sets(dtype, *shape, seed=0, density=0.5):
        indices, _, shape = sparse(F32, *shape, seed=seed, density=density)
        return indices, values(dtype, len(indices), seed=seed), shape

    def each_form(kind, dtype, a, b):
        return [
            raw(f"{name}SetOperation", x(dtype, *a), y(dtype, *b, seed=1), set_operation=kind)
            for name, x, y in [
                ("DenseToDense", values, values),
                ("DenseToSparse", values, sets),
                ("SparseToSparse", sets, sets),
            ]
        ]

    cases = []
    for kind in ("a-b", "b-a", "intersection", "UNION"):
        for t in (I64, np.uint8, tf.string):
            cases += each_form(kind, t, [3, 2, 4], [3, 2, 3])
        cases += each_form(kind, I32, [3, 0], [3, 2]) + each_form(kind, I32, [0, 2], [0, 2])
    cases += failing(each_form("union", I32, [3, 2], [2, 2]) + each_form("union", I32, [3], [3]))
    cases += failing(each_form("xor", I32, [3, 2], [3, 2]))
    cases += [raw("SetSize", sets(t, 4, 3, 5, density=0.3)) for t in (I32, np.int8, tf.string)]
    unordered = listed([[0, 1], [0, 0], [1, 0]], [2, 2], I32)
    cases += [
        raw("SetSize", unordered, validate_indices=False),
        raw("SetSize", unordered).failing(),
    ]
    cases += failing(raw("SetSize", x) for x in [listed([2, 0], [2, 2], I32), *malformed(I32)])
    compare(cases)


def test_counts(compare):
    cases = []
    ids, splits = sample(I32, 12, low=0, high=9), I64([0, 5, 5, 12])
    for t, binary, weighted in itertools.product((F32, F64, I32, I64), (False, True), (0, 1)):
        weights, size = sample(t, 12 * weighted), I32(7)
        matrix = np.argwhere(np.ones((3, 4)))[::-1], ids, I64([5, 4])
        vector = np.arange(12)[:, None], ids, I64([12])
        dense = ids.reshape(3, 4).astype(I64), weights.reshape(3, 4) if weighted else weights
        lengths = dict(minlength=20) if t == F32 else dict(maxlength=6) if t == I32 else {}
        found = [
            raw("Bincount", ids, size, weights),
            raw("DenseBincount", ids, size, weights, binary_output=binary),
            raw("DenseBincount", dense[0], I64(7), dense[1], binary_output=binary),
            raw("SparseBincount", matrix, size, weights, binary_output=binary),
            raw("SparseBincount", vector, size, weights, binary_output=binary),
            raw("RaggedBincount", splits, ids, size, weights, binary_output=binary),
            raw("DenseCountSparseOutput", ids, weights, binary_output=binary, **lengths),
            raw("DenseCountSparseOutput", dense, binary_output=binary, **lengths),
            raw("SparseCountSparseOutput", matrix, weights, binary_output=binary, **lengths),
            raw("RaggedCountSparseOutput", splits, ids, weights, binary_output=binary, **lengths),
        ]
        cases += [near(t, case) for case in found]
    none = F32([])
    cases += [raw("DenseBincount", x, 3, none) for x in (1, I32([]), np.zeros((2, 0), I32))]
    cases += [raw("Bincount", ids, 0, none)]
    cases += [raw("DenseCountSparseOutput", I32([]), none, binary_output=False)]
    for name in ("Bincount", "DenseBincount"):
        bad = [([-1], 2, none), ([1], -1, none), ([1], [2], none), ([1], 2, [1.0, 2])]
        cases += failing(raw(name, inputs) for inputs in bad)
    for wrong in ([], [1, 12], [0, 11]):
        cases.append(raw("RaggedBincount", I64(wrong), ids, 3, none).failing())
        counted = raw("RaggedCountSparseOutput", I64(wrong), ids, none, binary_output=False)
        cases.append(counted.failing())
    outside = listed([2, 0], [2, 2], I32)
    cases.append(raw("SparseBincount", outside, 3, none).failing())
    cases.append(raw("SparseCountSparseOutput", outside, none, binary_output=True).failing())
    cases.append(raw("DenseCountSparseOutput", [-1], none, binary_output=True).failing())
    compare(cases)


def test_histogram(compare):
    name = "HistogramFixedWidth"
    cases = [raw(name, sample(t, 5, 9), t([-3, 2]), 4, dtype=I64) for t in (F32, F64, I32, I64)]
    for t, bins in itertools.product((F32, F64), (3, 7, 10, 100)):
        for low, high in [(0, 1), (0.1, 0.7), (-1.3, 2.9)]:
            cases.append(raw(name, np.linspace(low, high, bins + 1, dtype=t), t([low, high]), bins))
    cases += [raw(name, x, [0.0, 1], 2) for x in (F32([]), [np.inf, -np.inf, 1e30])]
    bad = [([1.0], [1.0, 1], 2), ([1.0], [0.0], 2), ([1.0], [0.0, 1], 0), ([np.nan], [0.0, 1], 2)]
    compare(cases + failing(raw(name, inputs) for inputs in bad))


def test_searches(compare):
    cases = []
    for name in ("LowerBound", "UpperBound"):
        for t, n in [*((t, 9) for t in REALS), *((F32, n) for n in (0, 1, 2, 8, 33))]:
            rows = np.sort(sample(I32, 3, n, low=0), axis=1).astype(t)
            cases.append(raw(name, rows, sample(I32, 3, 7, low=0, high=6).astype(t)))
        cases.append(raw(name, sample(F32, 1, 21), [[np.nan, np.inf, 0, 1]], out_type=I64))
        cases += failing(raw(name, sample(F32, 2, 3), sample(F32, *s)) for s in ([3, 3], [2]))
    for reverse in (False, True):
        cases += [raw("NthElement", sample(t, 2, 3, 40), 7, reverse=reverse) for t in REALS]
    cases += [raw("NthElement", sample(F32, *shape), 0) for shape in ([1], [0, 3])]
    cases += failing(raw("NthElement", [1.0, 2], n) for n in (-1, 2, [0]))
    compare(cases + [raw("NthElement", 1.0, 0).failing()])


def test_embedding_lookups_and_their_gradients(compare):
    def lookup(function, combiner, weighted, shards, shape, **options):
        def build(feed):
            safe = function is tf.nn.safe_embedding_lookup_sparse
            ids = sparse(I64, *shape, density=0.3 if safe else 0.9, low=-2 * safe, high=12)
            weights = ids[0], sample(F32, len(ids[1]), low=-1 if safe else 1), ids[2]
            tables = [feed(sample(F32, 12 // shards, 5, seed=i)) for i in range(shards)]
            tables = [tf.ensure_shape(table, [12 // shards, 5]) for table in tables]
            weights = fed(feed, weights) if weighted else None
            found = function(tables, fed(feed, ids), weights, combiner=combiner, **options)
            gradients = tf.gradients(found**2, [*tables, weights.values] if weighted else tables)
            return found, [tf.convert_to_tensor(gradient) for gradient in gradients]

        return graph(f"{function.__name__} {combiner} {weighted} {shards} {shape} {options}", build)

    plain, safe = tf.nn.embedding_lookup_sparse, tf.nn.safe_embedding_lookup_sparse
    cases = []
    for combiner, weighted in itertools.product(("sum", "mean", "sqrtn"), (False, True)):
        cases += [
            lookup(plain, combiner, weighted, 1, [6, 4]),
            lookup(plain, combiner, weighted, 3, [6, 4], max_norm=2.0),
            lookup(safe, combiner, weighted, 1, [9, 4]),
            lookup(safe, combiner, weighted, 2, [3, 4, 3], default_id=3),
        ]
    cases.append(lookup(plain, "mean", False, 1, [6, 4], allow_fast_lookup=True))
    compare(cases, rtol=1e-4, atol=1e-4)


def test_metrics(compare):
    def metric(name, labels, predictions, *arguments, **options):
        def build(feed):
            inputs = [
                fed(feed, x) if isinstance(x, tuple) else tf.ensure_shape(feed(x), x.shape)
                for x in (labels, predictions)
            ]
            value, update = getattr(tf.metrics, name)(*inputs, *arguments, **options)
            return [tf.local_variables_initializer(), update, update, value]

        return steps(f"{name} {arguments} {options}", build)

    def confusion(feed):
        return tf.math.confusion_matrix(
            feed(classes), feed(guesses), 6, weights=feed(sample(I32, 20))
        )

    scores = sample(F32, 20, 6, low=0, high=1)
    classes, guesses = (sample(I64, 20, low=0, high=6, seed=seed) for seed in (0, 1))
    cases = [graph("confusion_matrix", confusion)]
    for labels in (classes[:, None], sparse(I64, 20, 3, density=0.7, low=0, high=6)):
        cases += [
            metric("precision_at_k", labels, scores, 2),
            metric("recall_at_k", labels, scores, 3, class_id=1, weights=2.0),
            metric("average_precision_at_k", labels, scores, 3),
        ]
    cases += [
        metric("auc", classes > 2, scores[:, 0]),
        metric("auc", classes > 2, scores[:, 0], curve="PR", weights=scores[:, 1]),
        metric("sensitivity_at_specificity", classes > 2, scores[:, 0], 0.5),
        metric("mean_iou", classes, guesses, 6),
        metric("mean_per_class_accuracy", classes, guesses, 6),
    ]
    compare(cases, rtol=1e-5, atol=1e-6)


def test_functions_of_tf_sparse_with_gradients(compare):
    functions = {
        "to_dense": tf.sparse.to_dense,
        "transpose": lambda x: tf.sparse.transpose(x).values,
        "retain": lambda x: tf.sparse.retain(x, x.values > 0).values,
        "reduce_sum": lambda x: tf.sparse.reduce_sum(x, 1),
        "softmax": lambda x: tf.sparse.softmax(x).values,
        "times": lambda x: (x * sample(F32, 5)).values,
        "over": lambda x: (x / sample(F32, 4, 1)).values,
        "add": lambda x: tf.sparse.add(x, sample(F32, 4, 5)),
        "matmul": lambda x: tf.sparse.sparse_dense_matmul(x, sample(F32, 5, 3)),
        "fill": lambda x: tf.sparse.fill_empty_rows(x, x.values[0])[0].values,
        "slice": lambda x: tf.sparse.slice(x, [1, 1], [3, 3]).values,
    }

    def differentiated(name, function):
        def build(feed):
            x = fed(feed, sparse(F32, 4, 5))
            y = function(x)
            return y, tf.convert_to_tensor(tf.gradients(y**2, x.values)[0])

        return graph(name, build)

    compare([differentiated(*item) for item in functions.items()], rtol=1e-5, atol=1e-5)


def test_hostile_numbers_fail_only_their_step(compare):
    """Stock crashes on some of these, or takes all the memory, so they run on the task alone."""
    low, high = np.iinfo(I64).min, np.iinfo(I64).max
    wild = listed([[low, high], [high, low]], [2, 2])
    tall = listed([[0, 0]], [2**44, 1])
    ones = sample(F32, 2, 2)
    refused = [
        *(raw("SparseFillEmptyRows", x, 0.0) for x in (wild, tall, listed([], [-1, 1]))),
        *(raw("SerializeManySparse", x) for x in (wild, tall)),
        *(raw("AddManySparseToTensorsMap", x) for x in (wild, tall)),
        *(raw("SparseReduceSum", x, [1]) for x in (wild, tall)),
        raw("SparseSplit", I64(0), wild, num_split=2),
        raw("SparseDenseCwiseMul", wild, ones),
        raw("SparseDenseCwiseDiv", listed([0], [1], I32), [0]),
        raw("SparseTensorDenseAdd", wild, ones),
        raw("SparseTensorDenseMatMul", wild, ones),
        raw("SparseTensorDenseMatMul", listed([], [-1, 2]), ones),
        raw("SparseTensorDenseMatMul", listed([0, 0], [high, 2]), ones),
        raw("SparseSlice", listed([0], [high]), I64([low]), I64([low])),
        raw("SparseConcat", *([x, x] for x in listed([0], [high])), concat_dim=0),
        raw("SetSize", wild[0], [1, 2], wild[2], validate_indices=False),
        raw("SparseBincount", I64([[0, 0]]), [-5], I64([1, 1]), 3, F32([])),
        raw("SparseBincount", I64([[0, 0]]), [0], I64([1, 1]), 3, [1.0, 2]),
        raw("RaggedBincount", I64([0, 9, 1]), [0], 3, F32([])),
        raw("DenseCountSparseOutput", I64([high]), F32([]), binary_output=False),
    ]
    tolerated = [
        raw("SparseReorder", wild),
        raw("SparseReshape", wild[0], wild[2], I64([4, 1])),
        raw("SparseSlice", wild, I64([low, low]), I64([high, high])),
        raw("SparseConcat", *([x, x] for x in wild), concat_dim=1),
        raw("SparseAdd", wild, wild, 0.0),
        raw("SparseSoftmax", wild),
        raw("DenseToDenseSetOperation", *[np.zeros((2**40, 0), I32)] * 2, set_operation="a-b"),
    ]
    errors = tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError
    for case in refused:
        assert isinstance(compare.alone(case), errors), case.name
    for case in tolerated:
        assert not isinstance(compare.alone(case), tf.errors.OpError), case.name
