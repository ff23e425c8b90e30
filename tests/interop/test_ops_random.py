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


def test_multinomial_of_many_classes_and_draws(compare):
    """One row, which stock cannot shard."""
    rows = [sample(np.float64, 1, n, low=-9, high=9) for n in (1, 2, 7, 8, 9, 1001)]
    rows += [np.array([[np.nan, 3, np.inf, -900, 2, -np.inf]]), np.array([[-1e300, -1e300]])]
    compare(op("StatelessMultinomial", logits=x, num_samples=999, seed=[1, 2]) for x in rows)


def test_sobol(compare):
    def sobol(dim, count, skip, dtype=tf.float32):
        return op("SobolSample", dim=dim, num_results=count, skip=skip, dtype=dtype)

    # The last has a point whose Gray code is all ones, so it needs every direction.
    sizes = [(1, 1, 0), (5, 3000, 0), (40, 9, 1 << 25), (21200, 2, 0), (21200, 3, 0x2AAAAAA8)]
    compare(sobol(*size, dtype) for size in sizes for dtype in (tf.float32, tf.float64))
    bad = [(0, 1, 0), (21201, 1, 0), (1, 0, 0), (1, 1, -1), (1, 1, 2**31 - 2), ([1, 2], 1, 0)]
    compare(sobol(*arguments).failing() for arguments in bad)
    # From 2**30 points on, stock's are negative.
    late = sobol(3, 2, 2**31 - 4, tf.float64)
    np.testing.assert_array_equal(compare.alone(late), np.abs(compare.on_stock(late)))


def test_gamma_poisson_and_binomial(compare):
    cases = []
    for t in (np.float16, np.float32, np.float64):
        alpha = np.array([[0.05, 0.5, 1], [1.5, 7, 300]], t)
        rate = np.array([0, 0.5, 9.5, 10, 77, 3000], t)
        counts = np.array([[0], [7], [20], [1000]], t)
        probs = np.array([0, 0.01, 0.3, 0.5, 0.9, 1], t)
        cases += [
            three_runs("RandomGamma", shape=[40], alpha=alpha),
            op("StatelessRandomGammaV2", shape=[40, 2, 3], seed=[1, 2], alpha=alpha),
            op("StatelessRandomGammaV3", shape=[40, 2, 3], alpha=alpha, **KEY),
            three_runs("RandomPoissonV2", shape=[5, 8], rate=rate, dtype=t),
            op("StatelessRandomPoisson", shape=[900, 6], seed=[1, 2], lam=rate, dtype=tf.int64),
            op(
                "StatelessRandomBinomial", shape=[90, 4, 6], seed=[1, 2], counts=counts, probs=probs
            ),
        ]
    cases.append(three_runs("RandomGamma", shape=[0], alpha=2.0))
    cases.append(three_runs("RandomPoissonV2", shape=[3], rate=[2, 20], dtype=tf.int32))
    cases.append(three_runs("RandomPoissonV2", shape=[2], rate=[np.inf], dtype=tf.float32))
    compare(cases, rtol=1e-12)


def test_parameterized_truncated_normal(compare):
    """Small, because stock's samples change with the way that it shards them."""
    bounds = [(-2, 2), (-0.5, 0.3), (3, 3.2), (2, np.inf), (-np.inf, -3), (-9, -2)]
    cases = []
    for t in (np.float32, np.float64):
        for low, high in [*np.array(bounds, t), np.array(bounds, t).T]:
            common = {"means": t(0.25), "minvals": low, "maxvals": high}
            stateful = {"shape": [6, 5], "stdevs": t(0.75), **common}
            stateless = {"shape": [5, 6], "stddevs": t(0.75), "seed": [1, 2], **common}
            cases.append(three_runs("ParameterizedTruncatedNormal", **stateful))
            cases.append(op("StatelessParameterizedTruncatedNormal", **stateless))
    compare(cases, rtol=1e-5, atol=1e-6)


def with_generator(name, state=(-3, 5, 7), **arguments):
    """Two runs of an op on a generator's state, and the state that they leave."""

    def build(feed):
        variable = tf.Variable(np.array(state, np.int64), use_resource=True)
        draw = getattr(tf.raw_ops, name)(resource=variable.handle, **arguments)
        # While the variable shares its initial value, stock's binomial op fails to advance it.
        unshare = variable.assign_add(np.zeros_like(state), read_value=False)
        return [variable.initializer, unshare, draw, draw, variable.read_value()]

    return steps(f"{name} {state} {arguments}", build)


def test_generators(compare):
    draw = {"algorithm": 1, "shape": [3, 7]}
    names = ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal")
    cases = [with_generator(name, dtype=t, **draw) for name in names for t in FLOATS[:3]]
    cases += [
        with_generator("StatefulUniformFullInt", dtype=tf.uint32, **draw),
        with_generator("StatefulUniformInt", minval=-3, maxval=9, **draw),
        with_generator("StatefulRandomBinomial", counts=[9.0, 90.0] * 3 + [1], probs=0.4, **draw),
        with_generator("RngSkip", algorithm=1, delta=5),
        with_generator("RngReadAndSkip", alg=1, delta=2**60 + 1),
        with_generator("RngReadAndSkip", alg=3, delta=1),
        with_generator("RngReadAndSkip", alg=2, delta=1).failing(),
        with_generator("RngReadAndSkip", alg=9, delta=1).failing(),
        with_generator("RngReadAndSkip", state=(1, 2), alg=1, delta=1).failing(),
        with_generator("StatefulUniform", state=[[1, 2, 3]], **draw).failing(),
    ]

    def distinct(feed):
        values = tf.raw_ops.NonDeterministicInts(shape=feed([50]))
        return tf.size(tf.unique(values).y)

    compare([*cases, graph("NonDeterministicInts", distinct)])


def sampler(name, **attrs):
    true_classes = sample(np.int64, 6, 2, low=0, high=9)
    attrs = {"num_true": 2, "num_sampled": 9, "unique": True, **attrs}
    return three_runs(name + "CandidateSampler", true_classes=true_classes, **attrs)


def test_candidate_samplers(compare, tmp_path):
    vocabulary = tmp_path / "vocabulary.csv"
    vocabulary.write_bytes(b"\r\n".join(b"word%d,%d" % (i, i % 7) for i in range(30)))
    unigrams = sample(np.float32, 30, low=0, high=9).tolist()
    cases = []
    for unique in (False, True):
        for name in ("Uniform", "LogUniform", "LearnedUnigram", "ThreadUnsafeUnigram"):
            cases += [sampler(name, unique=unique, range_max=n) for n in (9, 16, 1001)]
        cases.append(sampler("All", unique=unique))
        fixed = {"unique": unique, "distortion": 0.75, "num_reserved_ids": 3}
        cases.append(sampler("FixedUnigram", range_max=33, unigrams=unigrams, **fixed))
        cases.append(sampler("FixedUnigram", range_max=33, vocab_file=str(vocabulary), **fixed))
    cases += [sampler(name, range_max=2**40 + 1) for name in ("Uniform", "LogUniform")]
    cases.append(sampler("FixedUnigram", range_max=15, unigrams=unigrams, num_shards=2, shard=1))
    for sampled in ([3, 1, 8, 3, 20], []):
        classes = {"true_classes": sample(np.int64, 6, 2, low=0), "sampled_candidates": sampled}
        cases.append(op("ComputeAccidentalHits", num_true=2, **classes))
        cases.append(op("ComputeAccidentalHits", num_true=3, **classes).failing())
    wrong = [
        sampler("Uniform", range_max=9, num_sampled=10),
        sampler("Uniform", range_max=9, num_true=1),
        sampler("LearnedUnigram", range_max=2, unique=False),
        sampler("All", num_sampled=2),
        sampler("FixedUnigram", range_max=30),
        sampler("FixedUnigram", range_max=31, unigrams=unigrams),
        sampler("FixedUnigram", range_max=30, vocab_file=str(tmp_path / "absent")),
    ]
    compare([*cases, *(case.failing() for case in wrong)], rtol=1e-6)


def test_bad_arguments(compare):
    normal = {"means": 0.0, "stdevs": 1.0, "minvals": -1.0, "maxvals": 1.0}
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
        op("RandomGamma", shape=[-1], alpha=1.0),
        op("RandomPoissonV2", shape=[[1]], rate=1.0),
        op("StatelessRandomGammaV2", shape=[3], seed=[1, 2], alpha=[1.0, 2.0]),
        op("StatelessRandomBinomial", shape=[2], seed=[1, 2], counts=[1.0] * 2, probs=[0.5] * 3),
        op("ParameterizedTruncatedNormal", shape=[2], **{**normal, "stdevs": 0.0}),
        op("ParameterizedTruncatedNormal", shape=[2], **{**normal, "means": [0.0] * 3}),
    ]
    compare(case.failing() for case in cases)


def index_shuffle(index, max_index, seed=(7, -2, 2**31 - 1), dtype=np.int64, **attrs):
    index, max_index = np.array(index, dtype), np.array(max_index, dtype)
    return op("RandomIndexShuffle", index=index, seed=np.array(seed), max_index=max_index, **attrs)


def test_index_shuffle(compare):
    limits = (0, 1, 9, 65535, 65537, 2**17, 10**9, 2**63 - 1)
    cases = [index_shuffle(range(min(n, 9) + 1), n, rounds=r) for n in limits for r in (4, 40)]
    cases += [index_shuffle(3, 2**31 - 1, dtype=t) for t in (np.int32, np.uint32)]
    cases += [
        index_shuffle(2**63 + 5, 2**64 - 1, seed=np.uint64([1, 2**40, 3]), dtype=np.uint64),
        index_shuffle(3, [5, 500, 5000]),
        index_shuffle(3, 99, seed=sample(np.int32, 4, 3, high=1000)),
        index_shuffle(6, 5).failing(),
        index_shuffle([1, 2], [5, 5, 5]).failing(),
        index_shuffle([[1]], 5).failing(),
        index_shuffle(1, 5, seed=(1, 2)).failing(),
    ]
    compare(cases)


def test_index_shuffle_permutes_where_stock_repeats_a_value(compare):
    indices = np.arange(2**16 + 1)
    assert np.array_equal(np.sort(compare.alone(index_shuffle(indices, 2**16))), indices)
