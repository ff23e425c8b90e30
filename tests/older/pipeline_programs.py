"""Input pipelines in a session, under each version's names for their ops. See programs.py."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import function
from tensorflow.python.ops import functional_ops

from programs import FEATURES, VERSION, here, in_new_graph, session, v1, write_examples

X = v1.data.experimental
Dataset = v1.data.Dataset


def drain(s, element):
    elements = []
    while True:
        try:
            elements.append(s.run(element))
        except tf.errors.OutOfRangeError:
            return elements


def run(program):
    """A program that returns a dataset stands for its elements."""

    def elements():
        dataset = program()
        if isinstance(dataset, (list, tuple)):
            return dataset
        iterator = v1.data.make_initializable_iterator(dataset)
        with session() as s:
            s.run(iterator.initializer)
            return drain(s, iterator.get_next())

    return in_new_graph(elements)


def write_csv():
    with open("table.csv", "w") as file:
        file.write('id,name,score\n1,"a,b",0.5\n2,c,\n3,d,1.5\n')
    return here("table.csv")


def runs():
    return Dataset.range(1, 7).map(lambda n: tf.range(n))


def program_basics():
    evens = Dataset.range(20).filter(lambda x: tf.equal(x % 2, 0)).skip(1).shard(2, 1)
    squares = evens.map(lambda x: x * x, X.AUTOTUNE).cache().repeat(2)
    both = Dataset.zip((squares, evens.concatenate(evens))).apply(X.enumerate_dataset())
    return both.batch(3).prefetch(X.AUTOTUNE)


def program_interleave():
    def repeated(x):
        return Dataset.from_tensors(x).repeat(x)

    mixed = Dataset.range(5).interleave(repeated, 2, 2, num_parallel_calls=2)
    return mixed.apply(X.parallel_interleave(repeated, 3)).flat_map(repeated).batch(100)


def program_fused_map_and_batch():
    return Dataset.range(7).apply(X.map_and_batch(lambda x: x * 2, 3)).apply(X.unbatch())


def program_buckets():
    return runs().apply(X.bucket_by_sequence_length(lambda x: tf.shape(x)[0], [3], [2, 3]))


def program_dense_to_sparse():
    return runs().apply(X.dense_to_sparse_batch(4, [6]))


def program_windows():
    return Dataset.range(6).window(3, 2).flat_map(lambda window: window.batch(3))


def program_scan_take_while_and_unique():
    sums = Dataset.range(20).apply(X.scan(np.int64(0), lambda total, x: (total + x, total)))
    return sums.apply(X.take_while(lambda x: x < 30)).apply(X.unique())


def program_group_by_reducer():
    reducer = X.Reducer(lambda _: np.int64(0), lambda total, x: total + x, lambda total: total)
    return Dataset.range(9).apply(X.group_by_reducer(lambda x: x % 2, reducer))


def program_ignore_errors():
    texts = Dataset.from_tensor_slices(["1", "x", "3"])
    return texts.map(tf.strings.to_number).apply(X.ignore_errors())


def program_sampling():
    sources = [Dataset.from_tensors(i).repeat() for i in range(3)]
    return X.sample_from_datasets(sources, [0.2, 0.3, 0.5], seed=1).take(12).batch(12)


def epochs(dataset):
    """1.14 fuses a shuffle with the repeat after it, and that op's order has changed since."""
    batches = dataset.batch(10)
    return batches.map(tf.sort) if VERSION < (2, 0) else batches


def program_shuffle():
    return epochs(Dataset.range(10).shuffle(4, seed=1).repeat(2))


def program_shuffle_by_the_graphs_seed():
    return Dataset.range(10).shuffle(20).batch(10).repeat(2)


def program_shuffle_once():
    return Dataset.range(10).shuffle(4, seed=1, reshuffle_each_iteration=False).batch(10).repeat(2)


def program_shuffle_and_repeat():
    return epochs(Dataset.range(10).apply(X.shuffle_and_repeat(4, 2, seed=1)))


def program_csv():
    return X.make_csv_dataset(write_csv(), 2, label_name="id", num_epochs=1, shuffle=False)


def program_text_files():
    write_csv()
    return Dataset.list_files(here("*.csv"), shuffle=False).flat_map(v1.data.TextLineDataset)


def program_examples():
    files = [write_examples("a"), write_examples("b", 3)]
    return X.make_batched_features_dataset(
        files, 4, FEATURES, label_key="label", num_epochs=1, shuffle=False, reader_num_threads=2
    )


def program_written_records():
    write = X.TFRecordWriter(here("copy"), "GZIP").write(v1.data.TFRecordDataset(write_examples()))
    with session() as s:
        s.run(write)
    records = v1.data.TFRecordDataset(here("copy"), "GZIP")
    return records.map(lambda record: v1.parse_single_example(record, FEATURES)["x"])


def program_options():
    options = tf.data.Options()
    threading = options.threading if VERSION >= (2, 6) else options.experimental_threading
    threading.private_threadpool_size = 2
    threading.max_intra_op_parallelism = 1
    options.experimental_optimization.map_parallelization = True
    return Dataset.range(5).map(lambda x: x + 1).batch(2).with_options(options)


def program_whole_datasets():
    dataset = Dataset.range(5)
    total = dataset.reduce(np.int64(0), lambda total, x: total + x)
    with session() as s:
        return s.run([X.cardinality(dataset), total, X.get_single_element(dataset.batch(5))])


def program_table_and_variable():
    start = tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([1, 2]))
    with v1.device(None), tf.device("/job:worker/task:0"):
        table = tf.lookup.StaticHashTable(start, -1)
        scale = v1.Variable(np.int64(3), use_resource=True)
        return Dataset.from_tensor_slices(["b", "z"]).map(lambda x: table.lookup(x) * scale)


def program_iterator_handles():
    iterators = [v1.data.make_one_shot_iterator(Dataset.range(i, 9)) for i in (0, 5)]
    handle = v1.placeholder(tf.string, [])
    element = v1.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
    with session() as s:
        handles = s.run([iterator.string_handle() for iterator in iterators])
        return [s.run(element, {handle: each}) for each in handles * 2]


def program_saved_iterator():
    dataset = Dataset.range(9).apply(X.map_and_batch(lambda x: x + 1, 2))
    iterator = v1.data.make_one_shot_iterator(dataset)
    element, saver = iterator.get_next(), v1.train.Saver([X.make_saveable_from_iterator(iterator)])
    with session() as s:
        first, path = s.run(element), saver.save(s, here("iterator"))
        s.run(element)
        saver.restore(s, path)
        return first, drain(s, element)


def program_remote_iterator():
    """As in copy_to_device, the ps calls a function on the worker."""
    with v1.device(None), tf.device("/job:worker/task:0"):
        source = v1.data.make_one_shot_iterator(Dataset.range(4)).string_handle()

    @function.Defun(tf.string)
    def get_next(handle):
        return v1.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()

    with v1.device(None), tf.device("/job:ps/task:0"):
        worker = "/job:worker/replica:0/task:0/device:CPU:0"
        element = functional_ops.remote_call(worker, [source], [tf.int64], get_next)
    with session() as s:
        return drain(s, element)
