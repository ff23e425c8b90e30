"""Checkpoints of tensord.embedding, between a tensord ps and stock's run of the bodies."""

import contextlib
import pathlib
import signal
import threading

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from cluster import Cluster
from growing_support import KEYS, driven
from programs_common import config, graph, in_threads, replica, rng, session
from restart_support import Restartable
from tensord import embedding

# Saved after `train` with the first 8 BATCHES, with Adam(0.1) and OPTIONS.
VERSION_1 = str(pathlib.Path(__file__).with_name("testdata") / "growing_table_v1")
OPTIONS = dict(dtype=tf.bfloat16, admit_after=2, evict_after=4, keep_evictions=20, seed=7)
BATCHES = np.append(KEYS, np.arange(100, 160))[rng("history").randint(68, size=(12, 20))]


def train(items, batches):
    for batch in batches:
        items.train(batch, np.sin(batch % 100)[:, None] + np.arange(3))


def save(items, prefix, sharded=True):
    saver = tf.train.Saver(sharded=sharded)
    return saver.save(items.session, str(prefix), write_meta_graph=False, write_state=False)


def restore(items, prefix):
    tf.train.Saver(items.table.saveables, sharded=True).restore(items.session, str(prefix))


def contents(items):
    changes = items.run(items.table.changes(0))
    order = np.argsort(changes.keys)
    return changes.keys[order], changes.rows[order], np.sort(changes.evicted), changes.step


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected):
        np.testing.assert_allclose(ours, theirs, rtol=2**-7)  # One place of a bfloat16.


@pytest.fixture(scope="module")
def uninterrupted(cluster):
    with driven(cluster, embedding.Adam(0.1), **OPTIONS) as items:
        train(items, BATCHES)
        return contents(items)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_training_goes_on_through_a_restart_of_the_ps(uninterrupted, tmp_path, how):
    with (
        Restartable(tmp_path, "--snapshot_seconds=0.05", ps=2) as job,
        driven(job, embedding.Adam(0.1), **OPTIONS) as items,
    ):
        for index, batches in enumerate([BATCHES[:4], BATCHES[4:8]]):
            train(items, batches)
            job.await_snapshot(index)
            job.restart(index, how=how)
        train(items, BATCHES[8:])
        assert_same(contents(items), uninterrupted)


@pytest.mark.parametrize(
    "writer, sharded, reader, shards",
    [("native", True, "bodies", 1), ("bodies", True, "native", 7), ("native", False, "native", 1)],
)
def test_training_goes_on_from_a_checkpoint_as_if_it_had_not_stopped(
    cluster, uninterrupted, tmp_path, writer, sharded, reader, shards
):
    """So it has the state, the steps, the keys that wait and those that were evicted."""
    places = {"native": cluster, "bodies": None}
    with driven(places[writer], embedding.Adam(0.1), **OPTIONS) as items:
        train(items, BATCHES[:8])
        prefix = save(items, tmp_path / "model", sharded)
    with driven(places[reader], embedding.Adam(0.1), shards=shards, **OPTIONS) as items:
        items.run(items.table.assign([999], [[1.0, 2.0, 3.0]]))
        restore(items, prefix)
        train(items, BATCHES[8:])
        assert_same(contents(items), uninterrupted)
    assert len(uninterrupted[0]) > 10 and len(uninterrupted[2]) > 3


@pytest.mark.parametrize("native", [True, False])
def test_a_checkpoint_of_version_1_still_opens(cluster, uninterrupted, native):
    with driven(cluster if native else None, embedding.Adam(0.1), shards=1, **OPTIONS) as items:
        restore(items, VERSION_1)
        train(items, BATCHES[8:])
        assert_same(contents(items), uninterrupted)
        assert items.rows([-1]).tolist() == [[0.038330078125, 0.0205078125, -0.048583984375]]


@pytest.mark.parametrize("native", [True, False])
def test_state_may_be_left_out_or_dropped_but_not_mistaken(cluster, tmp_path, native):
    def table(optimizer, dim=3):
        return driven(cluster if native else None, optimizer, dim, shards=1)

    with table(embedding.Adagrad(1.0)) as items:
        first = items.rows(KEYS)
        items.train(KEYS)
        trained, whole = items.rows(KEYS), save(items, tmp_path / "whole")
        with embedding.without_state():
            values = save(items, tmp_path / "values")
        restore(items, values)
        items.train(KEYS)  # The same step again, since the state is new.
        np.testing.assert_allclose(items.rows(KEYS) - trained, trained - first, rtol=1e-5)
    words = [sum(map(np.prod, dict(tf.train.list_variables(x)).values())) for x in (whole, values)]
    assert words[0] - words[1] == 3 * len(KEYS)
    with table(None) as items:
        restore(items, whole)
        np.testing.assert_array_equal(items.rows(KEYS), trained)
    with table(embedding.Adam()) as items:
        items.train([5])
        with pytest.raises(tf.errors.InvalidArgumentError, match="items.*checkpoint has"):
            restore(items, whole)
        assert items.keys() == [5]


@pytest.mark.parametrize(
    "damage, problem",
    [
        (lambda part: np.r_[2, part[1:]], "'items'.*version 2"),
        (lambda part: np.array([1, 4, 1, 3, 0, 0, 0]), "'items'.*rows of 4 bfloat16"),
        (lambda part: part[:-1], "'items'.*header says"),
        (lambda part: part[:3], "'items'.*no header"),
        (None, "Checksum does not match"),
    ],
    ids=["version", "width", "short", "headless", "bits"],
)
def test_a_damaged_checkpoint_leaves_the_table_as_it_was(cluster, tmp_path, damage, problem):
    reader, prefix = tf.train.load_checkpoint(VERSION_1), str(tmp_path / "model")
    tensors = {name: reader.get_tensor(name) for name in sorted(reader.get_variable_to_dtype_map())}
    victim = max(tensors, key=lambda name: tensors[name].size)
    if damage:
        tensors[victim] = damage(tensors[victim]).astype(np.int32)
    names, values = list(tensors), list(tensors.values())
    slices = [""] * len(names)
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=values)
    if not damage:
        data = tmp_path / "model.data-00000-of-00001"
        part = tensors[victim].tobytes()
        data.write_bytes(data.read_bytes().replace(part, part[:-1] + b"\x55"))
    with driven(cluster, embedding.Adam(0.1), shards=1, **OPTIONS) as items:
        items.run(items.table.assign([999], [[1.0, 2.0, 3.0]]))
        with pytest.raises(tf.errors.OpError, match=problem):
            restore(items, prefix)
        assert items.keys() == [999]


def test_a_save_during_training_is_of_one_moment_and_a_restore_is_streamed(tmp_path):
    """Each step adds 1 to the state of every 1000th key."""
    keys, prefix, stop = 400_000, str(tmp_path / "model"), threading.Event()
    with Cluster({"ps": 1, "worker": 1}) as cluster, replica(cluster):
        optimizer = embedding.Adagrad(0.0, initial_accumulator_value=1.0)
        table, ids = embedding.Table(16, optimizer, "items"), tf.placeholder(tf.int64, [None])
        step = table.apply_gradient(tf.IndexedSlices(tf.ones([tf.size(ids), 16]), ids))
        saver = tf.train.Saver(sharded=True)

        def work(thread):
            while thread and not stop.is_set():
                sess.run(step, {ids: np.arange(0, keys, 1000)})
            if not thread:
                with sess.graph.as_default(), contextlib.ExitStack() as cleanup:
                    cleanup.callback(stop.set)
                    saver.save(sess, prefix, write_meta_graph=False)

        with tf.Session(cluster.target("worker"), config=config()) as sess:
            sess.run(tf.global_variables_initializer())
            for start in range(0, keys, 10_000):
                sess.run(step, {ids: np.arange(start, start + 10_000)})
            before = cluster.memory_mib("ps")
            in_threads(work, 5)
            saver.restore(sess, prefix)
            assert sess.run(table.size()) == keys
            assert cluster.memory_mib("ps", field="VmHWM") - before < 0.3 * keys * 136 / 2**20
    reader = tf.train.load_checkpoint(prefix)
    parts = [reader.get_tensor(f"items/rows/part_{part:03}") for part in range(120)]
    records = np.concatenate([part[7:] for part in parts]).reshape(keys, 36)
    states, is_hot = records[:, 20:].view(np.float32), records[:, 0] % 1000 == 0
    assert (states[~is_hot] == 2).all() and len(np.unique(states[is_hot])) == 1


def test_a_graphs_saved_model_serves_without_its_cluster_or_state(cluster, tmp_path):
    with driven(cluster, embedding.Adagrad(1.0)) as items:
        items.train(KEYS)
        ids = tf.placeholder(tf.int64, [None])
        inputs, outputs = {"ids": ids}, {"rows": items.table(ids, training=False)}
        expected = items.rows(np.append(KEYS, 999))
        with embedding.without_state():
            tf.saved_model.simple_save(items.session, str(tmp_path / "model"), inputs, outputs)
    with graph(), session(None, initialize=False) as sess:
        tf.saved_model.load(sess, ["serve"], str(tmp_path / "model"))
        served = sess.run(outputs["rows"].name, {ids.name: np.append(KEYS, 999)})
    np.testing.assert_array_equal(served, expected)


@pytest.mark.parametrize("is_native", [True, False], ids=["tensord", "stock"])
def test_tensorflows_warm_start_takes_the_values_of_a_saved_table(cluster, is_native):
    with driven(cluster, embedding.Adam(0.1), **OPTIONS) as saved:
        restore(saved, VERSION_1)
        keys = saved.keys()
        rows = saved.rows(keys)

    with driven(
        cluster if is_native else None,
        embedding.Adagrad(1.0, initial_accumulator_value=3.0),
        shards=3,
        prepare=lambda _: tf.train.warm_start(VERSION_1),
        dtype=tf.bfloat16,
    ) as items:
        assert keys and items.keys() == keys and items.run(items.table.step) == 0
        np.testing.assert_array_equal(items.rows(keys), rows)
        items.train(keys)
        np.testing.assert_allclose(items.rows(keys), rows - 0.5, atol=2**-7)


def test_tensorflows_warm_start_reads_an_object_based_checkpoint(tmp_path):
    table = embedding.Table(3, embedding.SGD(), "old")
    table.assign([5, 6], np.eye(2, 3, dtype=np.float32))
    prefix = tf.train.Checkpoint(old=table).save(str(tmp_path / "model"))

    def prepare(new):
        names = {"old/variable/.ATTRIBUTES/VARIABLE_VALUE": new.variable}
        tf.train.init_from_checkpoint(prefix, names)

    with driven(None, embedding.SGD(), prepare=prepare) as items:
        np.testing.assert_array_equal(items.rows([5, 6]), np.eye(2, 3))


def test_tensorflows_warm_start_refuses_an_ordinary_embedding(tmp_path):
    with graph(), tf.Session() as sess:
        sess.run(tf.Variable(tf.zeros([0, 3]), name="old").initializer)
        prefix = tf.train.Saver().save(sess, str(tmp_path / "model"))
    with graph(), pytest.raises(ValueError, match="'items'.* only from another table"):
        embedding.Table(3, embedding.SGD(), "items")
        tf.train.warm_start(prefix, var_name_to_prev_var_name={"items/proxy": "old"})
