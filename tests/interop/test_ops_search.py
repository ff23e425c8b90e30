"""Decoding, ranking, clustering and dual ascent, against stock."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample, steps

BOOLS = (False, True)


def test_ctc_beam_search(compare):
    good = {"inputs": sample(np.float32, 12, 3, 5), "sequence_length": [12, 7, 2]}
    good |= {"beam_width": 6, "top_paths": 3}
    changes = [{"merge_repeated": False}, {"sequence_length": [0, 1, 0], "top_paths": 1}]
    changes += [
        {"inputs": sample(np.float64, 20, 3, 4, seed=seed), "beam_width": width, "top_paths": 2}
        for seed, width in itertools.product(range(5), [2, 3, 50])
    ]
    bad = [{"top_paths": 7}, {"sequence_length": [0, 1, 1]}, {"sequence_length": [13, 1, 1]}]
    compare((op("CTCBeamSearchDecoder", **good | change) for change in changes), rtol=1e-5)
    compare(op("CTCBeamSearchDecoder", **good | change).failing() for change in bad)


def sequences(name, dtype, *shape, seed):
    lengths = sample(np.int64, *shape[:-1], 1, low=0, high=shape[-1] + 1, seed=seed)
    indices = np.argwhere(np.arange(shape[-1]) < lengths)
    values = sample(np.int32, len(indices), low=0, high=3, seed=seed)
    values = values.astype("S1").astype(object) if dtype is object else values.astype(dtype)
    return {f"{name}_indices": indices, f"{name}_values": values, f"{name}_shape": shape}


def test_edit_distance(compare):
    def case(dtype, guesses, truths, **attrs):
        inputs = sequences("hypothesis", dtype, *guesses, seed=1)
        return op("EditDistance", **inputs | sequences("truth", dtype, *truths, seed=2) | attrs)

    cases = [
        case(dtype, *shapes, normalize=normalizes)
        for dtype in (np.int32, np.float32, object)
        for shapes in [((20, 6), (20, 4)), ((3, 4, 2), (4, 3, 3))]
        for normalizes in BOOLS
    ]
    cases += [case(np.int32, (3, 3), (3, 3, 3)).failing()]
    cases += [case(np.int32, (9, 5), (1, 5), hypothesis_shape=[2, 5]).failing()]
    compare(cases, rtol=1e-6)


def test_isotonic_regression(compare):
    types = [(np.float32, tf.float32), (np.float64, tf.float64), (np.int32, tf.float64)]
    compare(
        (
            op("IsotonicRegression", input=x.astype(dtype), output_dtype=output)
            for dtype, output in types
            for x in (sample(float, 3, 2, 30), sample(float, 40) - np.arange(40), np.ones((2, 0)))
        ),
        rtol=1e-5,
        atol=1e-6,
    )


def top_k(x, **attrs):
    """The client wants to know the shape."""

    def build(feed):
        return tf.raw_ops.ApproxTopK(input=tf.ensure_shape(feed(x), x.shape), **attrs)

    return graph(f"ApproxTopK {x.dtype} {x.shape} {attrs}", build)


def test_approx_top_k(compare):
    cases = [top_k(sample(np.float32, 3, 200), k=k) for k in (1, 7, 200)]
    cases += [top_k(np.float16([1, 5, 3]), k=k) for k in (2, 3)]
    compare(cases)


def test_approx_top_k_has_the_forms_that_stock_leaves_to_xla(compare):
    x = sample(np.float32, 2, 30, 3)
    least = top_k(x, k=4, reduction_dimension=1, is_max_k=False)
    values, indices = compare.where_stock_fails(least)
    np.testing.assert_array_equal(values, np.sort(x, axis=1)[:, :4])
    np.testing.assert_array_equal(indices, np.argsort(x, axis=1)[:, :4])

    shapes = [(100,), (6000,), (2, 129), (2, 300), (2, 6000)]
    with tf.Graph().as_default(), compare.session() as session:
        outputs = [
            tf.math.approx_max_k(tf.zeros(shape), k, -1, recall, whole, aggregate_to_topk=False)[0]
            for shape in shapes
            for k, recall, whole in [(1, 0.9, -1), (9, 0.5, -1), (60, 0.95, -1), (9, 0.95, 10**5)]
        ]
        assert [each.shape for each in session.run(outputs)] == [each.shape for each in outputs]


def test_clustering(compare):
    points = sample(np.float32, 50, 6)
    start = "KmeansPlusPlusInitialization"
    cases = [
        op(start, points=points, num_to_sample=7, seed=seed, num_retries_per_sample=retries)
        for seed, retries in itertools.product([0, 1, 99], [-1, 0, 3])
    ]
    cases += [op("KMC2ChainInitialization", distances=points[:, 0] + 4, seed=s) for s in range(5)]
    cases += [op("NearestNeighbors", points=points, centers=-points[:9], k=k) for k in (1, 3, 12)]
    cases += [
        op(start, points=points, num_to_sample=51, seed=0, num_retries_per_sample=0).failing(),
        op("NearestNeighbors", points=points, centers=points[:, :2], k=1).failing(),
    ]
    compare(cases, rtol=1e-4)


def sdca_inputs(labels):
    """No two examples share a feature, so their order does not matter."""
    return {
        "sparse_example_indices": [[0, 0, 2], [1]],
        "sparse_feature_indices": [[10, 30, 20], [5]],
        "sparse_feature_values": [[0.5, -2.0, 1.5]],
        "dense_features": [np.diag(np.float32([1, 0, -3]))],
        "example_weights": [1.0, 0.5, 2.0],
        "example_labels": labels,
        "sparse_indices": [[30, 20, 10], [5]],
        "sparse_weights": [[0.3, -0.2, 0.9], [0.7]],
        "dense_weights": [[0.1, 0.2, -0.3]],
        "example_state_data": np.outer([0.2, -0.4, 0.0], [1, 0, 0, 0]).astype(np.float32),
        "l1": 0.1,
        "l2": 2.0,
        "num_loss_partitions": 2,
        "num_inner_iterations": 1,
    }


def test_sdca(compare):
    good = sdca_inputs([1.0, 0.0, 1.0])
    losses = ["logistic", "squared", "hinge", "smooth_hinge", "poisson"]
    cases = [op("SdcaOptimizer", **good, loss_type=f"{x}_loss", adaptative=False) for x in losses]
    good |= {"loss_type": "logistic_loss", "adaptive": False}
    bad = [{"example_labels": [1.0, 2.0, 0.0]}, {"example_state_data": [[0.0] * 4]}]
    bad += [{"sparse_feature_indices": [[10, 31, 20], [5]]}, {"dense_weights": [[1.0]]}]
    cases.append(op("SdcaOptimizerV2", **good))
    cases += [op("SdcaOptimizerV2", **good | change).failing() for change in bad]

    def shrink(feed):
        weights = [tf.Variable(sample(np.float32, n), use_resource=False) for n in (9, 1)]
        step = tf.train.sdca_shrink_l1([each._ref() for each in weights], l1=3, l2=2)
        return [tf.global_variables_initializer(), step, weights]

    names = [bytes(sample(np.uint8, size, high=256)) for size in range(420)]
    cases += [steps("shrink", shrink), op("SdcaFprint", input=np.array(names, object))]
    compare(cases, rtol=1e-5, atol=1e-6)


def test_adaptive_sdca_visits_every_example_once(compare):
    def run(adaptive):
        inputs = sdca_inputs([1.0, 0.0, 1.0]) | {"loss_type": "hinge_loss", "adaptive": adaptive}
        return tf.nest.flatten(compare.alone(op("SdcaOptimizerV2", **inputs)))

    np.testing.assert_equal(run(True), run(False))


def test_the_gradients_of_ranking_ops(compare):
    def build(feed):
        x = tf.ensure_shape(feed(sample(np.float32, 3, 20)), [3, 20])
        outputs = [tf.compat.v2.nn.isotonic_regression(x)[0], tf.math.approx_max_k(x, 4)[0]]
        return [tf.gradients(output, x, output) for output in outputs]

    compare(graph("gradients", build), rtol=1e-5, atol=1e-6)
