"""What tf.data does over time: parallel work, cancellation, clean-up, saving and caches."""

import os
import pathlib
import signal

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.framework import dataset_options_pb2
from tensorflow.python.data.experimental.ops.global_shuffle_op import _global_shuffle
from tensorflow.python.data.ops import dataset_ops

from cluster import Cluster
from faults_support import eventually
from programs_common import assert_same, drain

Dataset = dataset_ops.DatasetV2
experimental = tf.data.experimental
raw = tf.raw_ops


@pytest.fixture(autouse=True)
def fresh_graph():
    with tf.Graph().as_default():
        yield


def connect(cluster, **options):
    config = tf.ConfigProto(operation_timeout_in_ms=60_000, **options)
    return tf.Session(cluster.target("worker"), config=config)


def read_all(sess, dataset, feeds=None):
    iterator = tf.data.make_initializable_iterator(dataset)
    sess.run(iterator.initializer, feeds)
    return drain(sess, iterator.get_next())


def from_graph(graph, spec):
    return dataset_ops._VariantDataset(raw.DatasetFromGraph(graph_def=graph), spec)


class Gate:
    """Functions that call `wait` say so, and then stay there until the test lets one through."""

    def __init__(self):
        self.arrivals, self.permits = (tf.FIFOQueue(100, tf.int64, [[]]) for _ in range(2))
        self.arrival, self.permit = (
            self.arrivals.dequeue(),
            self.permits.enqueue(tf.constant(0, tf.int64)),
        )

    def wait(self, x):
        with tf.control_dependencies([self.arrivals.enqueue(x)]):
            return x + self.permits.dequeue()


PARALLEL = {
    "map": lambda gate: Dataset.range(9).map(gate.wait, 3),
    "interleave": lambda gate: Dataset.range(9).interleave(
        lambda x: Dataset.from_tensors(x).map(gate.wait), 3, num_parallel_calls=3
    ),
    "function_of_interleave": lambda gate: Dataset.range(9).interleave(
        lambda x: Dataset.from_tensors(gate.wait(x)), 3, num_parallel_calls=3
    ),
}


def start_and_time_out(sess, iterator, element):
    sess.run(iterator.initializer)
    with pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(element, options=tf.RunOptions(timeout_in_ms=100))


@pytest.mark.parametrize("name", PARALLEL)
def test_calls_overlap_and_a_cancelled_wait_loses_nothing(cluster, name):
    gate = Gate()
    iterator = tf.data.make_initializable_iterator(PARALLEL[name](gate).prefetch(1))
    element = iterator.get_next()
    with connect(cluster) as sess:
        start_and_time_out(sess, iterator, element)
        assert len({sess.run(gate.arrival) for _ in range(3)}) == 3
        for _ in range(9):
            sess.run(gate.permit)
        assert drain(sess, element) == list(range(9))


@pytest.mark.parametrize("kind", ["map", "interleave"])
def test_without_determinism_a_stuck_element_is_overtaken(cluster, kind):
    gate = Gate()

    def first_waits(x):
        return tf.cond(tf.equal(x, 0), lambda: gate.wait(x), lambda: x)

    if kind == "map":
        dataset = Dataset.range(6).map(first_waits, 2)
    else:
        dataset = Dataset.range(6).interleave(
            lambda x: Dataset.from_tensors(first_waits(x)), 2, 1, 2
        )
    options = tf.data.Options()
    options.deterministic = False
    iterator = tf.data.make_initializable_iterator(dataset.with_options(options))
    element = iterator.get_next()
    with connect(cluster) as sess:
        sess.run(iterator.initializer)
        assert sorted(sess.run(element) for _ in range(5)) == [1, 2, 3, 4, 5]
        sess.run(gate.permit)
        assert drain(sess, element) == [0]


def test_a_prefetch_reads_no_further_than_its_buffer(cluster):
    seen = tf.FIFOQueue(100, tf.int64, [[]])

    def note(x):
        with tf.control_dependencies([seen.enqueue(x)]):
            return tf.identity(x)

    iterator = tf.data.make_initializable_iterator(Dataset.range(99).map(note).prefetch(3))
    with connect(cluster) as sess:
        sess.run(iterator.initializer)
        sess.run(iterator.get_next())
        assert sess.run(seen.dequeue_many(4)).tolist() == [0, 1, 2, 3]
        sess.run(iterator.initializer)
        assert sess.run(seen.size()) == 0


@pytest.mark.parametrize("name", PARALLEL)
def test_initializing_again_ends_the_calls_that_wait(cluster, name):
    gate = Gate()
    iterator = tf.data.make_initializable_iterator(PARALLEL[name](gate).prefetch(1))
    with connect(cluster) as sess:
        start_and_time_out(sess, iterator, iterator.get_next())
        sess.run(gate.arrival)
        sess.run(iterator.initializer)
        sess.run(gate.permit)
        assert sess.run(gate.permits.size()) == 1


@pytest.mark.parametrize("ending", ["close", "close_isolated", "reset"])
def test_an_iterator_that_goes_gives_up_its_cache_file(cluster, tmp_path, ending):
    """The lock file lasts exactly as long as the pipeline, which here would never end by itself."""
    endless = (
        Dataset.range(5).repeat().filter(lambda x: x > 9).cache(str(tmp_path / "cache")).prefetch(1)
    )
    iterator = tf.data.make_initializable_iterator(
        endless, shared_name=None if ending == "close" else "it"
    )
    lock = tmp_path / "cache_0.lockfile"
    with connect(cluster, isolate_session_state=ending == "close_isolated") as sess:
        start_and_time_out(sess, iterator, iterator.get_next())
        assert eventually(lock.exists)
    if ending == "reset":
        assert lock.exists()
        tf.Session.reset(cluster.target("worker"))
    assert eventually(lambda: not os.listdir(tmp_path))


def test_a_task_stops_with_pipelines_at_work():
    gate = Gate()
    datasets = [PARALLEL["interleave"](gate), Dataset.range(5).repeat().filter(lambda x: x > 9)]
    with Cluster({"worker": 1}) as cluster:
        sess = connect(cluster)
        for index, dataset in enumerate(datasets):
            iterator = tf.data.make_initializable_iterator(
                dataset.prefetch(1), shared_name=f"it{index}"
            )
            start_and_time_out(sess, iterator, iterator.get_next())
        sess.close()
        os.kill(cluster.pid("worker"), signal.SIGTERM)
        assert cluster.processes["worker", 0].wait(60) == -signal.SIGTERM


def test_a_function_reads_a_variable_on_another_task(cluster):
    with tf.device("/job:ps/task:0"):
        scale = tf.get_variable("scale", initializer=tf.constant(3, tf.int64), use_resource=True)
    sharing = tf.ConfigProto.Experimental(share_cluster_devices_in_session=True)
    with tf.device("/job:worker/task:0"), connect(cluster, experimental=sharing) as sess:
        sess.run(scale.initializer)
        assert read_all(sess, Dataset.range(4).map(lambda x: x * scale, 2)) == [0, 3, 6, 9]


def test_a_dataset_crosses_between_tasks(cluster):
    with tf.device("/job:ps/task:1"):
        variant = tf.identity(Dataset.range(4).map(lambda x: x * x)._variant_tensor)
    with tf.device("/job:worker/task:0"), connect(cluster) as sess:
        dataset = dataset_ops._VariantDataset(variant, tf.TensorSpec([], tf.int64))
        assert sess.run(dataset.batch(9).get_single_element()).tolist() == [0, 1, 4, 9]


@pytest.mark.parametrize("depth", [4000, 5000])
def test_a_deep_pipeline_works_or_is_refused(cluster, depth):
    spec = {"output_types": [tf.int64], "output_shapes": [[]]}

    def deepen(n, dataset):
        return (n + 1, raw.SkipDataset(input_dataset=dataset, count=0, **spec))

    _, deep = tf.while_loop(
        lambda n, _: n < depth, deepen, (0, Dataset.range(7, 8)._variant_tensor)
    )
    copy = raw.DatasetFromGraph(graph_def=raw.DatasetToGraphV2(input_dataset=deep))
    element = raw.DatasetToSingleElement(dataset=copy, **spec)
    with connect(cluster) as sess:
        if depth == 4000:
            assert sess.run(element) == [7]
        else:
            with pytest.raises(tf.errors.ResourceExhaustedError, match="nested"):
                sess.run(element)


def runs(x):
    return Dataset.range(x % 4).shuffle(3, 2).repeat(2)


RESUMABLE = {
    "sequence": lambda: (
        Dataset.range(9).skip(1).shard(2, 0).concatenate(Dataset.range(3)).repeat(3).take(19)
    ),
    "shuffles": lambda: Dataset.range(5).shuffle(9).shuffle(3).repeat(4),
    "parallel": lambda: Dataset.range(20).map(lambda x: x * x, 3).prefetch(4),
    "batches": lambda: (
        Dataset.range(40).batch(7).rebatch(3).unbatch().batch(2, num_parallel_calls=2)
    ),
    "interleave": lambda: Dataset.range(8).interleave(runs, 3, 2),
    "parallel_interleave": lambda: Dataset.range(8).interleave(runs, 3, 2, 2),
    "windows": lambda: Dataset.range(12).window(3, 2).shuffle(2, 1).flat_map(lambda w: w),
    "groups": lambda: Dataset.range(20).group_by_window(lambda x: x % 3, lambda _, w: w, 4),
    "cache": lambda: Dataset.random().take(6).cache().repeat(3),
    "global_shuffle": lambda: _global_shuffle(Dataset.range(6)).repeat(3),
    "parallel_global_shuffle": lambda: _global_shuffle(Dataset.range(20).map(tf.square, 2)),
    "scan": lambda: Dataset.zip((Dataset.range(20), Dataset.random())).scan(
        tf.constant(0, tf.int64), lambda total, x: (total + x[0], total + x[1])
    ),
}


@pytest.mark.parametrize("name", RESUMABLE)
def test_a_restored_iterator_goes_on_exactly_as_the_saved_one(cluster, name):
    saved, restored = (tf.data.make_initializable_iterator(RESUMABLE[name]()) for _ in range(2))
    state = raw.SerializeIterator(resource_handle=saved._iterator_resource)
    copy = raw.DeserializeIterator(resource_handle=restored._iterator_resource, serialized=state)
    from_saved, from_restored = saved.get_next(), restored.get_next()
    with connect(cluster) as sess:
        for count in (0, 1, 7, 13):
            sess.run([saved.initializer, restored.initializer])
            for _ in range(count):
                sess.run(from_saved)
            sess.run(copy)
            rest = drain(sess, from_saved)
            assert rest
            assert_same(drain(sess, from_restored), rest)


def first_format_pipeline():
    numbers = Dataset.range(12).map(lambda x: x * 3).skip(1).shard(2, 0).cache().repeat(2)
    rows = Dataset.from_tensor_slices(tf.range(8, dtype=tf.int64)).interleave(runs, 3, 2)
    windows = (
        Dataset.zip((numbers.shuffle(4, 1), rows)).window(2).flat_map(lambda a, b: a.concatenate(b))
    )
    return windows.batch(3).unbatch().prefetch(2)


def test_an_iterator_that_was_saved_in_the_first_format_goes_on(cluster):
    """The file has the state after five elements."""
    saved = (pathlib.Path(__file__).parent / "testdata" / "first_iterator_state").read_bytes()
    dataset = first_format_pipeline()
    iterator = tf.data.make_initializable_iterator(dataset)
    state = tf.io.parse_tensor(saved, tf.variant)
    with connect(cluster) as sess:
        sess.run(iterator.initializer)
        sess.run(
            raw.DeserializeIterator(resource_handle=iterator._iterator_resource, serialized=state)
        )
        rest = drain(sess, iterator.get_next())
        assert rest and rest == read_all(sess, dataset)[5:]


def saveable(dataset):
    iterator = tf.data.make_initializable_iterator(dataset)
    saver = tf.train.Saver([experimental.make_saveable_from_iterator(iterator)])
    return iterator.initializer, iterator.get_next(), saver


def test_a_checkpoint_keeps_the_position_for_tensord_alone(cluster, tmp_path):
    start, element, saver = saveable(Dataset.range(9).shuffle(4, 1))
    paths = {}
    for writer, sess in (("tensord", connect(cluster)), ("stock", tf.Session())):
        with sess:
            sess.run(start)
            sess.run(element)
            paths[writer] = saver.save(sess, str(tmp_path / writer), write_meta_graph=False)
            rest = drain(sess, element)
    with connect(cluster) as sess:
        sess.run(start)
        with pytest.raises(tf.errors.FailedPreconditionError, match="not saved by tensord"):
            saver.restore(sess, paths["stock"])
        saver.restore(sess, paths["tensord"])
        assert drain(sess, element) == rest


def test_the_state_of_another_pipeline_is_refused(cluster):
    saved, other = map(
        tf.data.make_initializable_iterator, (Dataset.range(9).take(3), Dataset.range(9).skip(3))
    )
    state = raw.SerializeIterator(resource_handle=saved._iterator_resource)
    with connect(cluster) as sess:
        sess.run([saved.initializer, other.initializer])
        with pytest.raises(tf.errors.FailedPreconditionError, match="another pipeline"):
            sess.run(
                raw.DeserializeIterator(resource_handle=other._iterator_resource, serialized=state)
            )
        assert sess.run(other.get_next()) == 3


def test_cache_files_and_graphs_pass_between_tensord_and_stock(cluster, tmp_path):
    def pairs(count):
        return Dataset.range(count).map(lambda x: (x, tf.fill([x], "a")))

    with connect(cluster) as ours, tf.Session() as stock:
        for name, writer, reader in (("ours", ours, stock), ("stock", stock, ours)):
            expected = read_all(writer, pairs(12).cache(str(tmp_path / name)))
            assert_same(read_all(reader, pairs(0).cache(str(tmp_path / name))), expected)
            graph = writer.run(raw.DatasetToGraphV2(input_dataset=pairs(12)._variant_tensor))
            fed = tf.placeholder(tf.string)
            copy = from_graph(fed, pairs(0).element_spec)
            assert_same(read_all(reader, copy, {fed: graph}), expected)


def test_a_graph_has_its_own_copy_of_what_the_dataset_captured(cluster):
    count = tf.Variable(10, dtype=tf.int64, use_resource=True)
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    dataset = Dataset.range(2).map(lambda x: (count.assign_add(1), table.lookup(x)))
    key, fed = tf.constant(1, tf.int64), tf.placeholder(tf.string)
    copy = from_graph(fed, dataset.element_spec)
    with connect(cluster, isolate_session_state=True) as ours, tf.Session() as stock:
        for writer in ours, stock:
            writer.run([count.initializer, table.insert(key, 5 * key)])
            graph = writer.run(raw.DatasetToGraphV2(input_dataset=dataset._variant_tensor))
            writer.run(table.insert(key, 6 * key))
            for reader in ours, stock:
                assert read_all(reader, copy, {fed: graph}) == [(11, -1), (12, 5)]
            assert writer.run(count) == 10


def test_a_graphs_table_ends_with_its_dataset():
    keys = tf.range(1 << 19, dtype=tf.int64)  # A table of them takes over 16 MiB.
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, keys), -1)
    dataset = Dataset.range(7, 8).map(table.lookup)
    graph = raw.DatasetToGraphV2(input_dataset=dataset._variant_tensor)
    only = from_graph(graph, dataset.element_spec).get_single_element()
    with Cluster({"worker": 1}, flags=["--max_memory_mb=200"]) as small, connect(small) as sess:
        sess.run(table.initializer)
        assert [sess.run(only) for _ in range(12)] == [7] * 12


def test_a_graph_whose_vocabulary_is_gone_says_so(cluster, tmp_path):
    path = tmp_path / "vocabulary"
    path.write_text("ant\n")
    lines = tf.lookup.TextFileInitializer(str(path), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(lines, -1)
    dataset = Dataset.from_tensors("ant").map(table.lookup)
    with tf.Session() as stock:
        stock.run(table.initializer)
        graph = stock.run(raw.DatasetToGraphV2(input_dataset=dataset._variant_tensor))
    path.unlink()
    with connect(cluster) as sess, pytest.raises(tf.errors.NotFoundError, match=str(path)):
        read_all(sess, from_graph(graph, dataset.element_spec))


def test_prefetch_to_another_device_of_the_task():
    with tf.device("/cpu:0"):
        dataset = Dataset.range(3).apply(experimental.prefetch_to_device("/cpu:1"))
    with tf.device("/cpu:1"), Cluster({"worker": 1}, flags=["--cpu_devices=2"]) as own:
        with connect(own) as sess:
            assert read_all(sess, dataset) == [0, 1, 2]


@pytest.mark.parametrize("target", ["/job:ps/task:0", "/job:worker/task:1"])
def test_the_source_of_a_copy_to_device_ends_with_its_reader(cluster, tmp_path, target):
    def times_open():
        folder = pathlib.Path("/proc/%d/fd" % cluster.pid("ps"))
        return [link.resolve() for link in folder.iterdir()].count(path)

    path, source = tmp_path / "lines", "/job:ps/task:0"
    path.write_text("line\n" * 100_000)
    with tf.device(source):
        copy = tf.data.TextLineDataset(str(path)).apply(experimental.copy_to_device(target, source))
    with tf.device(target):
        iterator = tf.data.make_initializable_iterator(copy)
        line = iterator.get_next()
    with connect(cluster) as sess:
        for _ in range(3):
            sess.run(iterator.initializer)
            assert sess.run(line) == b"line"
        assert eventually(lambda: times_open() == 1)
    assert eventually(lambda: times_open() == 0)


def test_later_options_override_earlier_ones(cluster):
    first, second = tf.data.Options(), tf.data.Options()
    first.deterministic, first.experimental_slack, second.deterministic = True, True, False
    dataset = Dataset.range(3).with_options(first).batch(2).with_options(second)
    with connect(cluster) as sess:
        merged = dataset_options_pb2.Options.FromString(
            sess.run(raw.GetOptions(input_dataset=dataset._variant_tensor))
        )
    assert (merged.deterministic, merged.slack) == (False, True)
