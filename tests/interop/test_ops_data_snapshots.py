"""Dataset.save, load and snapshot, between tensord and stock TensorFlow."""

import itertools
import os

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.data.ops import dataset_ops, save_op

from op_compare import graph, on_device, sample, steps, stock_session
from programs_common import assert_same, drain
from test_ops_data import INT64, Dataset, failing, fails_at
from test_ops_data_service import mixed, start

raw = tf.raw_ops


@pytest.fixture
def sess(compare):
    with tf.Graph().as_default(), compare.session() as session:
        yield session


def one_by_one(shards):
    return shards.flat_map(lambda shard: shard)


def read_all(session, dataset):
    return drain(session, start(session, dataset))


def dense(dataset):
    return dataset.map(lambda *element: tf.nest.flatten(element, expand_composites=True))


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_saving_and_loading(compare, tmp_path):
    def saved(name, make, load=None, **options):
        path = str(tmp_path / name)

        def build(_):
            save = make().save(path, **options)
            loaded = Dataset.load(path, compression=options.get("compression"), **(load or {}))
            return [save, loaded.cardinality(), loaded.batch(100).get_single_element()]

        return steps(name, build)

    def checkpointable(_):
        path = str(tmp_path / "checkpointable")
        saving = save_op._SaveDataset(Dataset.range(7), path, lambda x: x % 2, "GZIP")
        loaded = Dataset.load(path, compression="GZIP", reader_func=one_by_one)
        return [each.reduce(np.int64(0), lambda s, x: s * 10 + x) for each in (saving, loaded)]

    def shard(feed):
        (directory,) = (tmp_path / "one shard").glob("*/*.shard")
        variant = raw.SnapshotDatasetReader(
            shard_dir=feed(str(directory)), start_index=2, version=2, **INT64
        )
        dataset = dataset_ops._VariantDataset(variant, tf.TensorSpec([], tf.int64))
        return dataset.batch(9).get_single_element()

    def nine():
        return Dataset.range(9)

    bad = str(tmp_path / "bad shard")
    compare(
        [
            saved("plain", nine),
            saved("unknown compression", nine, compression="NONE"),
            saved("shards", nine, shard_func=lambda x: x % 3 - 1),
            saved("reader", nine, {"reader_func": one_by_one}, shard_func=lambda x: 7 - x // 4),
            saved("empty", lambda: Dataset.range(0)).failing(),
            graph("bad shard", lambda _: nine().save(bad, shard_func=lambda x: [x, x])).failing(),
            steps("checkpointable", checkpointable),
        ]
    )
    with tf.Graph().as_default(), stock_session() as stock:
        stock.run(nine().save(str(tmp_path / "one shard")))
    compare(graph("shard", shard))
    compare(failing(count=1, missing=lambda: Dataset.load(str(tmp_path), nine().element_spec)))


@pytest.mark.parametrize("compression", [None, "GZIP", "ZLIB", "SNAPPY"])
def test_each_reads_what_the_other_has_saved(sess, tmp_path, compression):
    # More than a block of Snappy, which cannot shrink it.
    noise = sample(np.uint8, 3, 100_000, low=0, high=256)
    dataset = Dataset.zip(mixed(), Dataset.from_tensor_slices(noise)).enumerate()
    with stock_session() as stock:
        expected = read_all(stock, dense(dataset))
        for name, writer, reader in (("ours", sess, stock), ("stock", stock, sess)):
            path = str(tmp_path / name)
            writer.run(dataset.save(path, compression, shard_func=lambda i, _: i // 2))
            loaded = Dataset.load(path, compression=compression, reader_func=one_by_one)
            assert_same(read_all(reader, dense(loaded)), expected)


@pytest.mark.parametrize("compression", ["AUTO", "GZIP", None])
def test_each_finds_the_others_snapshot(sess, tmp_path, compression):
    source = tmp_path / "lines"
    lines = tf.data.TextLineDataset(str(source))
    with stock_session() as stock:
        for name, writer, reader in (("ours", sess, stock), ("stock", stock, sess)):
            dataset = lines.snapshot(str(tmp_path / name), compression)
            source.write_text("a\nb\nc\n")
            assert read_all(writer, dataset) == [b"a", b"b", b"c"]
            source.unlink()
            assert read_all(reader, dataset) == [b"a", b"b", b"c"]


def test_a_snapshot_is_written_and_then_read(compare, tmp_path):
    paths = (str(tmp_path / str(number)) for number in itertools.count())

    def build(*_):  # Once for each of the two.
        options = {"shard_func": lambda x: x % 2, "reader_func": one_by_one}
        dataset = Dataset.range(5).snapshot(next(paths), **options)
        return dataset.repeat(2).batch(10).get_single_element()

    compare(on_device("snapshot", build))


def test_pipelines_with_one_fingerprint_get_their_own_elements(sess, tmp_path):
    def first(x):
        return x + (x - x * x)

    def second(x):
        return x + (x * x - x)

    datasets = [Dataset.range(4).map(function) for function in (first, second)]
    assert len({sess.run(dataset.fingerprint()) for dataset in datasets}) == 1
    for dataset in datasets:
        assert read_all(sess, dataset.snapshot(str(tmp_path))) == read_all(sess, dataset)


def test_a_failed_save_leaves_the_one_before_it(sess, tmp_path):
    sess.run(Dataset.range(3).save(str(tmp_path)))
    before = files_in(tmp_path)
    with pytest.raises(tf.errors.InvalidArgumentError):
        sess.run(fails_at(Dataset.range(9), 5).save(str(tmp_path)))
    assert files_in(tmp_path) == before
    assert read_all(sess, Dataset.load(str(tmp_path))) == [0, 1, 2]


def test_what_stock_has_half_saved_is_refused(sess, tmp_path):
    with stock_session() as stock:
        stock.run(start(stock, save_op._SaveDataset(Dataset.counter(), str(tmp_path), None, None)))
    with pytest.raises(tf.errors.NotFoundError, match="still being saved, or its save has failed"):
        read_all(sess, Dataset.load(str(tmp_path)))


def test_damaged_or_misread_files_give_the_cause(sess, tmp_path):
    sess.run(Dataset.range(9).save(str(tmp_path), "GZIP"))
    with pytest.raises(tf.errors.DataLossError, match="it looks compressed"):
        read_all(sess, Dataset.load(str(tmp_path)))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"expected \(string\)"):
        read_all(sess, Dataset.load(str(tmp_path), tf.TensorSpec([], tf.string), "GZIP"))
    (path,) = tmp_path.glob("*/*/*.snapshot")
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(tf.errors.DataLossError, match=path.name):
        read_all(sess, Dataset.load(str(tmp_path), compression="GZIP"))


@pytest.mark.parametrize("num_lost", [0, 4, 100])
def test_a_restored_snapshot_has_each_element_once(sess, tmp_path, num_lost):
    """The last checkpoint is never restored. With 100, the run has been finished by then."""
    dataset = Dataset.range(12).snapshot(str(tmp_path), shard_func=lambda x: x % 3)
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    iterator = tf.data.make_initializable_iterator(dataset.with_options(options))
    element, handle = iterator.get_next_as_optional().has_value(), iterator._iterator_resource
    state = raw.SerializeTensor(tensor=raw.SerializeIterator(resource_handle=handle))
    sess.run(iterator.initializer)
    states = []
    for count in (3, 2, min(num_lost, 8)):
        for _ in range(count):
            sess.run(element)
        states.append(sess.run(state))
    restored = tf.io.parse_tensor(states[1], tf.variant)
    sess.run(raw.DeserializeIterator(resource_handle=handle, serialized=restored))
    assert drain(sess, iterator.get_next()) == [*range(5, 12)]
    assert len(list(tmp_path.glob("*/snapshot.metadata"))) == 1
    with stock_session() as stock:
        for reader in (sess, stock):
            assert sorted(read_all(reader, dataset)) == [*range(12)]
    assert len(list(tmp_path.glob("*/*/"))) == 1


def test_a_restored_load_goes_on_in_each_shard(sess, tmp_path):
    sess.run(Dataset.range(2000).save(str(tmp_path), "GZIP", shard_func=lambda x: x % 3))
    loaded = Dataset.load(str(tmp_path), compression="GZIP").batch(100)
    options = tf.data.Options()
    options.autotune.enabled = False  # Or all would have been read ahead.
    iterator = tf.data.make_initializable_iterator(loaded.with_options(options))
    element, handle = iterator.get_next(), iterator._iterator_resource
    sess.run(iterator.initializer)
    sess.run(element)
    state = sess.run(raw.SerializeTensor(tensor=raw.SerializeIterator(resource_handle=handle)))
    rest = drain(sess, element)
    restored = tf.io.parse_tensor(state, tf.variant)
    sess.run(raw.DeserializeIterator(resource_handle=handle, serialized=restored))
    assert len(rest) == 19
    assert_same(drain(sess, element), rest)
