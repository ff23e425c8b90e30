"""Einsum, diagonals, factorizations and solvers."""

import itertools
import random

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample

CLOSE = {"rtol": 1e-3, "atol": 1e-4}
BOOLS = (False, True)
REALS = (np.float32, np.float64)
COMPLEXES = (np.complex64, np.complex128)
ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")


def whole(dtype, *shape, seed=0):
    """Sums of a few products of these are exact in every type."""
    values = sample(np.int32, *shape, low=0, high=3, seed=seed)
    return values.astype(tf.as_dtype(dtype).as_numpy_dtype)


def einsum(equation, *shapes, dtype=np.float32):
    inputs = [whole(dtype, *shape, seed=i) for i, shape in enumerate(shapes)]
    return op("Einsum", inputs=inputs, equation=equation)


def test_einsum(compare):
    types = (tf.float64, tf.float16, tf.bfloat16, tf.int32, tf.int64, tf.complex64)
    compare(
        [
            einsum("->", ()),
            einsum(",->", (), ()),
            einsum("ii->", (3, 3)),
            einsum("i->iii", (3,)),
            einsum("iji->jij", (3, 2, 3)),
            einsum("a...b->b...", (2, 3, 4, 5)),
            einsum("bqhd,bkhd->bhqk", (2, 40, 3, 16), (2, 50, 3, 16)),
            einsum("...ij,...jk->...ik", (5, 1, 2, 3), (4, 3, 2)),
            einsum("i...j,j...k->k...i", (2, 1, 3), (3, 5, 4, 2)),
            einsum("...i,i->...", (2, 3), (3,)),
            einsum("ij,jk->ik", (2, 0), (0, 3)),
            einsum("ij,jk->ik", (0, 2), (2, 3)),
            einsum("aab,bc->ac", (0, 0, 2), (2, 3)),
            einsum("ab->a", (2, 0)),
            *(einsum("bij,bjkl->bki", (2, 3, 4), (2, 4, 5, 2), dtype=t) for t in types),
        ]
    )


def test_random_einsums(compare):
    rng = random.Random(1)
    sizes = dict(zip("abcde", (2, 3, 1, 4, 5)))

    def case():
        terms = [
            "".join(rng.choices("abcde", k=rng.randrange(5))) for _ in range(rng.choice([1, 2, 2]))
        ]
        used = sorted(set("".join(terms)))
        output = "".join(rng.sample(used, rng.randrange(len(used) + 1)))
        return einsum(",".join(terms) + "->" + output, *([sizes[c] for c in t] for t in terms))

    compare(case() for _ in range(120))


def test_diag(compare):
    types = (tf.float32, tf.float16, tf.int64, tf.complex64)
    cases = [op("Diag", diagonal=sample(t, *s)) for t in types for s in ([3], [2, 3], [0])]
    cases += [op("DiagPart", input=sample(t, *s, *s)) for t in types for s in ([3], [2, 3], [0])]
    for t, shape in itertools.product(
        (tf.float32, tf.bool), ([2, 3, 4], [4, 3], [0, 2, 2], [2, 0])
    ):
        diagonal = sample(t, *shape[:-2], min(shape[-2:]), seed=1)
        cases.append(op("MatrixDiag", diagonal=diagonal))
        cases.append(op("MatrixDiagPart", input=sample(t, *shape)))
        cases.append(op("MatrixSetDiag", input=sample(t, *shape), diagonal=diagonal))
    compare(cases)


def band_ops(version, shape, k, **align):
    """Packs a band, and writes it to a fresh matrix and over another."""

    def build(feed):
        x, nine = feed(sample(np.float32, *shape)), feed(9.0)
        band = {"k": feed(k), **align}
        part, make, put = (
            getattr(tf.raw_ops, f"Matrix{name}V{version}")
            for name in ("DiagPart", "Diag", "SetDiag")
        )
        packed = part(input=x, padding_value=nine, **band)
        made = [
            make(diagonal=packed, num_rows=rows, num_cols=columns, padding_value=-nine, **band)
            for rows, columns in (shape[-2:], (-1, -1))
        ]
        return [packed, made, put(input=x * 2, diagonal=packed, **band)]

    return graph(f"V{version} {shape} k={k} {align}", build)


def test_bands(compare):
    shapes, bands = ([2, 4, 6], [5, 3]), (0, [-1], [1, 2], [-2, 1], [-3, -1])
    cases = [band_ops(2, shape, k) for shape in shapes for k in bands]
    cases += [band_ops(3, s, k, align=a) for s in shapes for k in bands[2:] for a in ALIGNMENTS]
    cases += [
        op("MatrixBandPart", input=sample(t, *shape), num_lower=lower, num_upper=upper)
        for t, shape in ((tf.float32, [2, 6, 3]), (tf.bool, [3, 5]), (tf.int64, [0, 3, 3]))
        for lower, upper in ((-1, 0), (0, -1), (1, 2), (-1, -1), (3, 0))
    ]
    compare(cases)


def regular(dtype, *shape):
    return sample(dtype, *shape, low=-1, high=1) + np.eye(shape[-1], dtype=dtype) * 3


def positive(dtype, *shape):
    x = regular(dtype, *shape)
    return x @ np.swapaxes(x, -1, -2).conj()


def values_of(case):
    """Stock leaves the elements of the other outputs undefined."""

    def build(feed):
        values, *unused = case.build(feed)[0]
        return [values, [tf.shape(each) for each in unused]]

    return graph(case.name, build)


SQUARES = ([1, 1], [2, 3, 4, 4], [20, 20], [0, 2, 2], [2, 0, 0])


def test_square_matrices(compare):
    cases = []
    for t, shape in itertools.product(REALS, SQUARES):
        cases.append(op("Cholesky", input=np.tril(positive(t, *shape))))
        cases += [op("MatrixInverse", input=regular(t, *shape), adjoint=a) for a in BOOLS]
        for name in ("MatrixDeterminant", "LogMatrixDeterminant", "Lu"):
            cases.append(op(name, input=sample(t, *shape, low=-1, high=1)))
        cases.append(values_of(op("SelfAdjointEigV2", input=sample(t, *shape), compute_v=False)))
    singular = np.ones([2, 2], np.float32)
    cases += [op(n, input=singular) for n in ("MatrixDeterminant", "LogMatrixDeterminant")]

    def indefinite(feed):  # Stock leaves the upper triangle undefined.
        return tf.linalg.band_part(tf.linalg.cholesky(feed(-singular)), -1, 0)

    cases.append(graph("indefinite", indefinite))
    cases.append(op("Lu", input=sample(np.float32, 5, 5), output_idx_type=tf.int64))
    cases.append(op("MatrixInverse", input=regular(np.float16, 3, 3)).within(1e-2, 1e-3))
    cases += [op("SelfAdjointEigV2", input=sample(np.float64, *shape)) for shape in SQUARES]
    compare(cases, **CLOSE)


def test_qr_and_svd(compare):
    shapes = ([1, 1], [2, 5, 3], [3, 5], [4, 4], [0, 2, 3], [3, 0])
    cases = [
        op(name, input=sample(t, *shape), full_matrices=full)
        for name, t, shape, full in itertools.product(("Qr", "Svd"), REALS, shapes, BOOLS)
    ]
    cases.append(op("Qr", input=sample(np.float32, 130, 70)))
    cases.append(values_of(op("Svd", input=sample(np.float32, 2, 40, 30), compute_uv=False)))
    cases.append(op("Svd", input=np.full([2, 2], np.nan)))

    def rebuild(feed):
        s, u, v = tf.linalg.svd(feed(sample(np.float64, 30, 40)))
        return tf.matmul(u * s, v, transpose_b=True)

    def initialize(feed):
        return tf.orthogonal_initializer(seed=3)([12, 20])

    compare([*cases, graph("rebuild", rebuild), graph("orthogonal", initialize)], **CLOSE)


def test_solvers(compare):
    cases = []
    for t, shape, adjoint in itertools.product(REALS, SQUARES, BOOLS):
        system = {
            "matrix": regular(t, *shape),
            "rhs": sample(t, *shape[:-1], 3),
            "adjoint": adjoint,
        }
        cases.append(op("MatrixSolve", **system))
        cases += [op("MatrixTriangularSolve", lower=lower, **system) for lower in BOOLS]
    matrix, rhs = regular(np.float32, 2, 1, 3, 3), sample(np.float32, 4, 3, 2)
    cases.append(op("MatrixTriangularSolve", matrix=matrix, rhs=rhs))
    cases.append(op("MatrixTriangularSolve", matrix=[[0.0]], rhs=[[1.0]]))
    for shape, fast in itertools.product(([2, 5, 3], [3, 5], [3, 0]), BOOLS):
        matrix, rhs = sample(np.float32, *shape), sample(np.float32, *shape[:-1], 2)
        cases.append(op("MatrixSolveLs", matrix=matrix, rhs=rhs, l2_regularizer=0.5, fast=fast))
    ones = np.ones([3, 2])
    cases.append(op("MatrixSolveLs", matrix=ones, rhs=ones, l2_regularizer=0, fast=False))
    compare(cases, **CLOSE)


def test_complex_matrices(compare):
    cases = []
    for t, shape in itertools.product(COMPLEXES, ([1, 1], [2, 4, 4], [20, 20])):
        matrix, rhs = regular(t, *shape), sample(t, *shape[:-1], 3)
        cases.append(op("Cholesky", input=np.tril(positive(t, *shape))))
        cases += [op(name, input=matrix) for name in ("LogMatrixDeterminant", "Lu", "Qr")]
        cases.append(op("MatrixDeterminant", input=matrix))
        cases.append(op("MatrixInverse", input=matrix, adjoint=True))
        for name, adjoint in itertools.product(("MatrixSolve", "MatrixTriangularSolve"), BOOLS):
            cases.append(op(name, matrix=matrix, rhs=rhs, adjoint=adjoint))
    for shape, fast in itertools.product(([5, 3], [3, 5]), BOOLS):
        matrix, rhs = sample(np.complex64, *shape), sample(np.complex64, shape[0], 2)
        cases.append(op("MatrixSolveLs", matrix=matrix, rhs=rhs, l2_regularizer=0.5, fast=fast))

    def rebuild(feed, size):  # The vectors' phases are free.
        s, u, v = tf.linalg.svd(feed(sample(np.complex128, size, size + 2)))
        e, w = tf.linalg.eigh(feed(positive(np.complex128, size, size)))
        scaled = u * tf.cast(s, u.dtype)
        return [s, tf.matmul(scaled, v, adjoint_b=True), e, tf.matmul(w * e, w, adjoint_b=True)]

    cases += [graph(f"rebuild {n}", lambda feed, n=n: rebuild(feed, n)) for n in (3, 30)]
    compare(cases, **CLOSE)


def test_functions_of_matrices(compare):
    def eig(matrix):
        def build(feed):  # The vectors' phases are free.
            e, v = tf2.linalg.eig(feed(matrix))
            again = tf.matmul(v * e[..., None, :], tf.linalg.inv(v))
            values = [e, tf2.linalg.eigvals(feed(matrix))]
            if matrix.dtype == np.float32:  # Their order depends on rounding.
                values = [tf.sort(abs(each)) for each in values]
            return [values, again]

        return graph(f"Eig {matrix.dtype}{matrix.shape}", build)

    cases = []
    for t, shape in itertools.product(REALS + COMPLEXES, ([1, 1], [2, 4, 4], [2, 0, 0])):
        cases += [eig(sample(t, *shape)), op("MatrixSquareRoot", input=regular(t, *shape))]
        if t in COMPLEXES:
            cases.append(op("MatrixLogarithm", input=sample(t, *shape) * t(1000)))
    cases += [
        op("MatrixSquareRoot", input=[[0.0, -1], [1, 0]]),
        op("MatrixLogarithm", input=np.complex128([[2, 1, 0], [0, 2, 1], [0, 0, 2]])),
        op("Eig", input=np.full([3, 3], np.nan), Tout=tf.complex128).failing(),
        op("MatrixSquareRoot", input=np.ones([2, 3])).failing(),
    ]
    compare(cases, **CLOSE)


def test_a_matrix_without_a_root_or_logarithm_gives_nan(compare):
    """Stock never ends on some of these."""
    cases = [op("MatrixSquareRoot", input=[[-1.0, 0], [0, 4]])]
    for matrix in ([[0, 1], [0, 0]], [[np.inf, 0], [0, 1]], [[1e-300, 1e300], [0, 1e-300]]):
        cases.append(op("MatrixLogarithm", input=np.complex128(matrix)))
    for case in cases:
        assert np.isnan(compare.alone(case)).any(), case.name


def test_banded_matrices(compare):
    cases = []
    for t, size in itertools.product((np.float32, np.complex128), (1, 2, 7)):
        bands, rhs = sample(t, 2, 3, size, low=1), sample(t, 2, size, 4)
        cases += [
            op("TridiagonalSolve", diagonals=bands, rhs=rhs, partial_pivoting=p) for p in BOOLS
        ]
        cases.append(op("TridiagonalSolve", diagonals=bands, rhs=rhs, perturb_singular=True))
        above, main, below = np.split(bands, 3, axis=1)
        cases.append(
            op("TridiagonalMatMul", superdiag=above, maindiag=main, subdiag=below, rhs=rhs)
        )
        for lower, adjoint in itertools.product(BOOLS, BOOLS):
            system = {"matrix": bands[0, :size], "rhs": rhs, "lower": lower, "adjoint": adjoint}
            cases.append(op("BandedTriangularSolve", **system))
    ones, swapped = np.ones([3, 2]), np.array([[1.0, 1], [0, 1], [1, 1]])
    cases += [
        op("TridiagonalSolve", diagonals=ones, rhs=ones[:2]),
        *(
            op("TridiagonalSolve", diagonals=swapped, rhs=ones[:2], partial_pivoting=p)
            for p in BOOLS
        ),
        op("TridiagonalSolve", diagonals=ones, rhs=ones).failing(),
        op("TridiagonalSolve", diagonals=ones[:2], rhs=ones[:2]).failing(),
        op("BandedTriangularSolve", matrix=ones[:1] * 0, rhs=ones[:2]).failing(),
        op("BandedTriangularSolve", matrix=ones[:0], rhs=ones[:2]).failing(),
    ]

    def inverse_iteration(feed):  # It solves singular systems on purpose.
        main, beside = (tf.reshape(feed(np.ones(n, np.float32)), [n]) for n in (5, 4))
        values, vectors = tf.linalg.eigh_tridiagonal(main, beside, eigvals_only=False)
        return [values, abs(vectors)]

    compare([*cases, graph("eigh_tridiagonal", inverse_iteration)], **CLOSE)


def test_cross(compare):
    types = (tf.float32, tf.float64, tf.int32, tf.uint8)
    compare(op("Cross", a=whole(t, 2, 4, 3), b=whole(t, 2, 4, 3, seed=1)) for t in types)


def test_bad_arguments(compare):
    square, wide, vector = (whole(np.float32, *shape) for shape in ([3, 3], [2, 3], [3]))
    ones = np.ones([2, 2], np.float32)
    make = {"diagonal": vector, "k": 0, "num_rows": -1, "num_cols": -1, "padding_value": 0.0}
    cases = [
        einsum("ij,jk->ik", (2, 3), (4, 2)),
        einsum("ii->i", (2, 3)),
        einsum("ijk->i", (2, 3)),
        einsum("...ijk->...i", (2, 3)),
        einsum("...i,...i->...", (2, 3), (4, 3)),
        einsum("...i->i", (2, 3)),
        op("Diag", diagonal=1.0),
        op("DiagPart", input=wide),
        op("DiagPart", input=vector),
        op("MatrixDiag", diagonal=1.0),
        op("MatrixDiagPart", input=vector),
        op("MatrixDiagPartV3", input=wide, k=3, padding_value=0.0),
        op("MatrixDiagPartV3", input=wide, k=[1, 0], padding_value=0.0),
        op("MatrixDiagPartV3", input=wide, k=[0, 0, 0], padding_value=0.0),
        op("MatrixDiagV3", **{**make, "num_rows": 2}),
        op("MatrixDiagV3", **{**make, "num_rows": 4, "num_cols": 4}),
        op("MatrixDiagV3", **{**make, "diagonal": square, "k": [0, 1]}),
        op("MatrixSetDiagV3", input=wide, diagonal=vector, k=0),
        op("MatrixBandPart", input=wide, num_lower=3, num_upper=0),
        op("MatrixBandPart", input=vector, num_lower=0, num_upper=0),
        op("Cross", a=ones, b=ones),
        op("Qr", input=vector),
        op("Svd", input=vector),
        op("MatrixInverse", input=ones),
        op("Lu", input=ones),
        op("SelfAdjointEigV2", input=square * np.nan),
        op("MatrixSolve", matrix=ones, rhs=ones),
        op("MatrixSolve", matrix=square, rhs=wide),
        op("MatrixSolve", matrix=square[None], rhs=square),
        op("MatrixTriangularSolve", matrix=wide, rhs=wide),
        op("MatrixSolveLs", matrix=ones * 0, rhs=ones, l2_regularizer=0),
        op("MatrixSolveLs", matrix=ones, rhs=ones, l2_regularizer=-1),
    ]
    names = ("Cholesky", "MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant")
    compare(case.failing() for case in [*cases, *(op(name, input=wide) for name in names)])
