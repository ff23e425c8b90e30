"""Datasets of TF2 clients that reach beyond one task: by their tables, or by copy_to_device."""

import functools

import pytest
import tensorflow as tf

from programs_eager import PS, WORKER, connect, coordinate, run

Dataset = tf.data.Dataset
experimental = tf.data.experimental
lookup = tf.lookup

VOCABULARY = ["ant", "bee", "cat"]
WORDS = ["cat", "dog", "ant"]
IDS = [2, -1, 0]


def vocabulary_file(folder):
    path = folder / "vocabulary"
    path.write_text("\n".join(VOCABULARY))
    return str(path)


def from_file(folder):
    index = lookup.TextFileIndex
    return lookup.TextFileInitializer(
        vocabulary_file(folder), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )


def ids():
    return tf.range(3, dtype=tf.int64)


def pairs():
    return Dataset.from_tensor_slices((VOCABULARY, ids()))


def filled(table, values):
    table.insert(VOCABULARY, values)
    return table


def through_another_table(folder):
    inner = lookup.StaticHashTable(from_file(folder), -1)
    doubled = Dataset.from_tensor_slices(VOCABULARY).map(lambda word: (word, 2 * inner[word]))
    return experimental.table_from_dataset(doubled).lookup


def plus_a_variable(folder):
    table, offset = lookup.StaticHashTable(from_file(folder), -1), tf.Variable(10, dtype=tf.int64)
    return lambda words: table[words] + offset


# For each kind, what makes a function of words, and what that gives for WORDS.
LOOKUPS = {
    "file": (lambda folder: lookup.StaticHashTable(from_file(folder), -1).lookup, IDS),
    "buckets": (
        lambda folder: lookup.StaticVocabularyTable(from_file(folder), 1).lookup,
        [2, 3, 0],
    ),
    "tensors": (
        lambda _: (
            lookup.StaticHashTable(lookup.KeyValueTensorInitializer(VOCABULARY, ids()), -1).lookup
        ),
        IDS,
    ),
    "table_from_dataset": (
        lambda _: experimental.table_from_dataset(pairs(), vocab_size=3).lookup,
        IDS,
    ),
    "index_table_from_dataset": (
        lambda folder: (
            experimental.index_table_from_dataset(
                tf.data.TextLineDataset(vocabulary_file(folder)), num_oov_buckets=1
            ).lookup
        ),
        [2, 3, 0],
    ),
    "dataset_initializer": (
        lambda _: lookup.StaticHashTable(experimental.DatasetInitializer(pairs()), -1).lookup,
        IDS,
    ),
    "nested": (through_another_table, [4, -1, 0]),
    "mutable": (
        lambda _: (
            filled(lookup.experimental.MutableHashTable(tf.string, tf.int64, -1), ids()).lookup
        ),
        IDS,
    ),
    "mutable_rows": (
        lambda _: (
            filled(
                lookup.experimental.MutableHashTable(tf.string, tf.int64, [-1]), ids()[:, None]
            ).lookup
        ),
        [[2], [-1], [0]],
    ),
    "empty": (
        lambda _: lookup.experimental.MutableHashTable(tf.string, tf.int64, -1).lookup,
        [-1] * 3,
    ),
    "dense": (
        lambda _: (
            filled(
                lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "$"), ids()
            ).lookup
        ),
        IDS,
    ),
    "variable": (plus_a_variable, [12, 9, 10]),
    "keras": (
        lambda folder: tf.keras.layers.StringLookup(vocabulary=vocabulary_file(folder)),
        [3, 0, 1],
    ),
}


# Stock cannot send these tables' datasets to the workers that make their own tables.
INITIALIZED_FROM_A_DATASET = ["dataset_initializer", "nested"]


def words(look_up):
    return Dataset.from_tensors(WORDS).repeat().map(look_up)


@tf.function
def following(iterator):
    return next(iterator)


def first_element(coordinator, dataset_or_function):
    iterator = iter(coordinator.create_per_worker_dataset(dataset_or_function))
    return coordinator.schedule(following, args=[iterator]).fetch().tolist()


def look_up_on_workers(spec, folder):
    strategy, coordinator = coordinate(spec)
    found = {"object": {}, "object from the ps": {}, "function": {}}
    for kind, (make, _) in LOOKUPS.items():
        found["object"][kind] = first_element(coordinator, words(make(folder)))
        with tf.device(PS % 0):
            found["object from the ps"][kind] = first_element(coordinator, words(make(folder)))
        if kind not in INITIALIZED_FROM_A_DATASET:
            with strategy.scope():
                look_up = make(folder)
            found["function"][kind] = first_element(coordinator, functools.partial(words, look_up))
    batches = words(LOOKUPS["file"][0](folder)).unbatch().batch(3)
    found["distributed"] = first_element(
        coordinator, strategy.experimental_distribute_dataset(batches)
    )
    return found


def test_a_coordinators_dataset_may_use_any_table(cluster, tmp_path):
    expected = {kind: result for kind, (_, result) in LOOKUPS.items()}
    assert run(look_up_on_workers, cluster, tmp_path) == {
        "object": expected,
        "distributed": IDS,
        "object from the ps": expected,
        "function": {k: v for k, v in expected.items() if k not in INITIALIZED_FROM_A_DATASET},
    }


def two_passes(source, target, transform):
    with tf.device(source):
        dataset = Dataset.range(3).map(lambda x: (x, tf.as_string(x))).apply(transform)
    with tf.device(target):
        return [(int(x), text.numpy()) for _ in range(2) for x, text in dataset]


TWO_PASSES = [(0, b"0"), (1, b"1"), (2, b"2")] * 2


def copy_within_tasks(spec):
    strategy, coordinator = coordinate(spec)
    worker, ps = WORKER % 1, PS % 0

    def batches(_=None):
        return Dataset.range(6).batch(3).apply(experimental.prefetch_to_device("/cpu:0"))

    @tf.function
    def total():
        with tf.device(worker):
            return batches().unbatch().reduce(tf.constant(0, tf.int64), tf.add)

    return [
        two_passes(worker, worker, experimental.prefetch_to_device("/cpu:0")),
        two_passes(ps, ps, experimental.copy_to_device(ps, ps)),
        int(total()),
        first_element(coordinator, batches),
        first_element(coordinator, lambda: strategy.distribute_datasets_from_function(batches)),
    ]


def test_a_dataset_is_copied_to_a_device_of_its_task(cluster):
    assert run(copy_within_tasks, cluster) == [TWO_PASSES, TWO_PASSES, 15, [0, 1, 2], [0, 1, 2]]


def copy_between_tasks(spec):
    connect(spec)
    source, target = WORKER % 0, PS % 1
    return [
        two_passes(source, target, experimental.prefetch_to_device(target)),
        two_passes(source, target, experimental.copy_to_device(target, source)),
    ]


@pytest.mark.beyond_stock("cannot send a dataset to another task")
def test_a_dataset_is_copied_to_another_task(cluster):
    assert run(copy_between_tasks, cluster) == [TWO_PASSES] * 2


def python_in_a_plain_dataset(spec):
    _, coordinator = coordinate(spec)
    rows = Dataset.from_generator(lambda: range(4), output_signature=tf.TensorSpec([], tf.int64))
    rows = rows.map(lambda x: tf.numpy_function(lambda v: v + 1, [x], tf.int64, stateful=False))
    rows = rows.map(lambda x: tf.ensure_shape(tf.py_function(tf.square, [x], tf.int64), []))
    iterator = iter(coordinator.create_per_worker_dataset(rows.batch(4)))
    return coordinator.schedule(tf.function(lambda it: next(it)), args=(iterator,)).fetch().tolist()


def test_each_kind_of_python_in_a_serialized_dataset_runs_in_the_coordinator(cluster):
    if cluster.is_stock("worker"):
        pytest.skip("a stock task keeps the device only of a stateful numpy_function")
    assert run(python_in_a_plain_dataset, cluster) == [1, 4, 9, 16]
