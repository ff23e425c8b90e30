"""Random access, global shuffles and fingerprints of datasets against stock TensorFlow."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.data.experimental.ops import from_list, global_shuffle_op, testing
from tensorflow.python.data.experimental.ops.random_access import at

from op_compare import graph, sample, steps
from test_ops_data import Dataset, failing, fails_at, i64, table

shuffled = global_shuffle_op._global_shuffle


def ten():
    return Dataset.range(10)


ACCESSIBLE = {
    "range": lambda: Dataset.range(20, 1, -2, output_type=tf.int32),
    "slices": lambda: Dataset.from_tensor_slices((sample(np.float32, 7, 2), sample(tf.string, 7))),
    "list": lambda: from_list.from_list([[1, 2], [3, 4], [5, 6]]),
    "repeated tensor": lambda: Dataset.from_tensors([1.5, 2.5]).repeat(3),
    "maps": lambda: ten().map(tf.square).prefetch(2).map(tf.negative, 2),
    "parts": lambda: Dataset.range(40).skip(3).shard(3, 1).take(6).repeat(2),
    "joined": lambda: Dataset.zip(ten().skip(6).concatenate(ten()), Dataset.range(5, 17)),
    "whole batches": lambda: Dataset.range(23).batch(3, drop_remainder=True),
    "cache": lambda: ten().cache(),
}


def elements_at(name, make, indices=(3, 0, 2, 1, 2, 6, 9, 12, -1, 1 << 62)):
    def build(_):
        dataset = make()
        return [at(dataset, index) for index in indices]

    return steps(name, build).failing()


def test_random_access(compare):
    makers = ACCESSIBLE | {
        "short batch": lambda: Dataset.range(20).batch(3),
        "shuffle": lambda: ten().shuffle(3, seed=5),
        "unbatched": lambda: Dataset.range(12).batch(4, True).unbatch(),
        "cached filter": lambda: ten().filter(lambda x: x % 3 > 0).cache(),
        "filter": lambda: ten().filter(lambda x: x > 2),
        "endless": lambda: ten().repeat(),
        "empty": lambda: ten().take(0),
        "failing map": lambda: fails_at(ten(), 2),
    }
    compare(elements_at(name, make) for name, make in makers.items())


def test_global_shuffles_give_the_same_order(compare):
    makers = {name: lambda make=make: shuffled(make(), 7) for name, make in ACCESSIBLE.items()}
    asserted = tf.data.experimental.assert_cardinality
    compare(
        table(
            **makers,
            one=lambda: shuffled(Dataset.range(1), 1),
            huge=lambda: shuffled(Dataset.range(10**15), 2),
            epochs=lambda: shuffled(Dataset.range(5), 3).repeat(),
            same_epochs=lambda: shuffled(Dataset.range(5), 3, False).repeat(),
            twice=lambda: shuffled(shuffled(ten(), 4).batch(2, True), 5),
            asserted=lambda: shuffled(ten().apply(asserted(10)), 8),
        )
    )
    compare(
        failing(
            count=1,
            empty=lambda: shuffled(Dataset.range(0), 1),
            filtered=lambda: shuffled(ten().filter(lambda x: x > 2), 1),
            shuffled_before=lambda: shuffled(ten().shuffle(2), 1),
            short_batch=lambda: shuffled(ten().batch(3), 1),
            endless=lambda: shuffled(ten().repeat(), 1),
            all_skipped=lambda: shuffled(ten().skip(-1), 1),
            too_few=lambda: shuffled(Dataset.range(1).apply(asserted(1000)), 1),
        )
    )


def test_fingerprints(compare):
    """With two functions or more, stock's own fingerprint changes from call to call."""

    def lines():
        return Dataset.from_tensor_slices(["a", "b"]).flat_map(tf.data.TextLineDataset)

    makers = {
        **{name: make for name, make in ACCESSIBLE.items() if name not in ("maps", "cache")},
        "scalars": lambda: Dataset.from_tensors((1.5, True, "a", 3, np.float64(2), [7])),
        "shuffle": lambda: ten().shuffle(4).prefetch(1).enumerate(),
        "map": lambda: ten().map(lambda x: (x * x, x - x * 2)),
        "parallel map": lambda: ten().map(tf.square, 2),
        "files": lines,
    }
    compare(graph(name, lambda _, make=make: make().fingerprint()) for name, make in makers.items())


def test_every_function_counts_in_a_fingerprint(compare):
    def build(_):
        def branches(x):
            return tf.cond(x > 2, lambda: x * x, lambda: x - i64(1))

        pairs = itertools.product((tf.square, tf.negative, branches), repeat=2)
        return [[ten().map(f).map(g).fingerprint() for _ in range(2)] for f, g in pairs]

    first, second = zip(*compare.alone(graph("two maps", build)))
    assert first == second and len(set(first)) == 9


def test_sleep(compare):
    compare(table(count=4, sleep=lambda: Dataset.range(3).apply(testing.sleep(10))))
