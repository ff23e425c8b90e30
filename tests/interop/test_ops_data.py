"""tf.data's datasets and iterators against stock TensorFlow."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.data.experimental.ops import distribute, from_list
from tensorflow.python.data.ops import dataset_ops, multi_device_iterator_ops

from op_compare import graph, sample, steps

Dataset = dataset_ops.DatasetV2
experimental = tf.data.experimental
raw = tf.raw_ops
AUTO = tf.data.AUTOTUNE
INT64 = {"output_types": [tf.int64], "output_shapes": [[]]}


def i64(value):
    return tf.constant(value, tf.int64)


def next_or_nothing(iterator):
    """Whether there is an element, and its tensors. The end is no error, so errors stand out."""
    optional = iterator.get_next_as_optional()

    def tensors():
        return tf.nest.flatten(optional.get_value(), expand_composites=True)

    types = [tensor.dtype for tensor in tensors()]

    def nothing():
        return [tf.zeros([], dtype) for dtype in types]

    return optional.has_value(), tf.cond(optional.has_value(), tensors, nothing, strict=True)


def reads(name, make, count=14):
    """The cardinality of `make()`, and then its first elements or errors."""

    def build(_):
        dataset = make()
        iterator = tf.data.make_initializable_iterator(dataset)
        return [dataset.cardinality(), iterator.initializer] + [next_or_nothing(iterator)] * count

    return steps(name, build)


def table(count=14, **makers):
    return [reads(name, make, count) for name, make in makers.items()]


def failing(**makers):
    return [case.failing() for case in table(**makers)]


def through(op, source, *inputs, spec=None, **attrs):
    """A raw op on `source`, for the versions that Python no longer emits."""
    spec = spec or source.element_spec
    flat = tf.nest.flatten(spec)
    if op != "PaddedBatchDataset":
        attrs["output_types"] = [each.dtype for each in flat]
    attrs["output_shapes"] = [each.shape for each in flat]
    function = getattr(raw, op).__wrapped__
    return dataset_ops._VariantDataset(function(source._variant_tensor, *inputs, **attrs), spec)


def traced(function):
    return tf.function(function).get_concrete_function(tf.TensorSpec([], tf.int64))


def fails_at(dataset, *bad, **options):
    def check(x):
        with tf.control_dependencies([tf.Assert(tf.reduce_all(tf.not_equal(x, i64(bad))), [x])]):
            return tf.identity(x)

    return dataset.map(check, **options)


def ragged_rows(count):
    return Dataset.range(count).map(lambda x: tf.range(x * 3 % 5))


def runs(x):
    return Dataset.from_tensors(x).repeat(x % 4)


def unoptimized(dataset):
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    return dataset.with_options(options)


def test_sources(compare):
    def sparse():
        return tf.SparseTensor([[0, 1], [2, 0], [2, 3]], [1.0, 2.0, 3.0], [4, 5])

    mixed = {"x": sample(np.float16, 3, 2), "s": sample(tf.string, 3), "b": sample(bool, 3, 0)}
    compare(
        table(
            empty_range=lambda: Dataset.range(5, 2),
            backwards=lambda: Dataset.range(10, -3, -4),
            float_range=lambda: Dataset.range(3, output_type=tf.float32),
            counter=lambda: Dataset.counter(3, -2, dtype=tf.int32),
            tensors=lambda: Dataset.from_tensors(mixed),
            slices=lambda: Dataset.from_tensor_slices(mixed),
            no_slices=lambda: Dataset.from_tensor_slices(sample(np.int32, 0, 2)),
            sparse_slices=lambda: tf.data.Dataset.from_sparse_tensor_slices(sparse()),
            listed=lambda: from_list.from_list([(1, "a"), (2, "b")]),
            window_op=lambda: dataset_ops._VariantDataset(
                raw.WindowOp(inputs=[i64(4), i64(5)], **INT64), tf.TensorSpec([], tf.int64)
            ),
        )
        + failing(
            no_step=lambda: Dataset.range(0, 4, 0),
            uneven_slices=lambda: Dataset.from_tensor_slices(
                tuple(tf.placeholder_with_default(tf.zeros([n]), [None]) for n in (2, 3))
            ),
        )
    )


def test_sequences(compare):
    def ten():
        return Dataset.range(10)

    sizes = (-1, 0, 3, 20)
    compare(
        [reads(f"take {n}", lambda n=n: ten().take(n)) for n in sizes]
        + [reads(f"skip {n}", lambda n=n: ten().skip(n)) for n in sizes]
        + [reads(f"repeat {n}", lambda n=n: Dataset.range(3).repeat(n)) for n in sizes]
        + table(
            shard=lambda: ten().shard(4, 1),
            repeat_nothing=lambda: ten().filter(lambda x: x < 0).repeat(),
            enumerated=lambda: ten().skip(7).enumerate(5),
            zipped=lambda: Dataset.zip((ten().repeat(), Dataset.range(4), ten().batch(2))),
            joined=lambda: Dataset.range(3).concatenate(Dataset.range(0)).concatenate(ten()),
            unique=lambda: ten().map(lambda x: x * x % 7).unique(),
            ignored=lambda: fails_at(ten(), 0, 4, 5).ignore_errors(),
            asserted=lambda: (
                ten().filter(lambda x: x < 4).apply(experimental.assert_cardinality(4))
            ),
            chosen=lambda: Dataset.choose_from_datasets(
                [Dataset.range(2), Dataset.range(10, 16)], Dataset.range(2).repeat(), False
            ),
            chosen_until_empty=lambda: Dataset.choose_from_datasets(
                [Dataset.range(2), Dataset.range(10, 16)], Dataset.range(2).repeat(), True
            ),
        )
        + failing(
            bad_shard=lambda: ten().shard(2, 2),
            no_shards=lambda: ten().shard(0, 0),
            bad_choice=lambda: Dataset.choose_from_datasets([ten(), ten()], Dataset.range(3)),
            zip_stays_in_step=lambda: Dataset.zip((fails_at(ten(), 2), fails_at(ten(), 4))),
            error_in_shard=lambda: fails_at(Dataset.range(20), 3, 9).shard(3, 1),
            error_while_skipping=lambda: fails_at(ten(), 1).skip(3),
        )
        + [
            reads(
                f"assert {n}",
                lambda n=n: ten().take(3).apply(experimental.assert_cardinality(n)),
                4,
            ).failing()
            for n in (2, 5)
        ]
    )


def test_functions(compare):
    def ten():
        return Dataset.range(10)

    def double():
        return traced(lambda x: 2 * x)

    compare(
        table(
            mapped=lambda: ten().map(lambda x: {"a": x * x, "b": tf.fill([x], 1.5)}),
            captured=lambda: (lambda k: ten().map(lambda x: x + k))(tf.add(i64(3), i64(4))),
            parallel=lambda: ten().map(lambda x: -x, 3),
            tuned=lambda: ten().map(lambda x: -x, AUTO).prefetch(AUTO),
            old_parallel=lambda: through("ParallelMapDataset", ten(), [], 2, double()),
            random_ops=lambda: ten().map(lambda x: tf.random.uniform([], seed=3)).repeat(2),
            filtered=lambda: ten().filter(lambda x: x % 3 > 0),
            take_while=lambda: ten().take_while(lambda x: tf.not_equal(x, 4)),
            scanned=lambda: ten().scan((i64(0), 1.0), lambda s, x: ((s[0] + x, s[1] * 2), s)),
            not_prefetched=lambda: ten().prefetch(0),
        )
        + failing(
            errors_keep_their_place=lambda: fails_at(ten(), 0, 3, num_parallel_calls=4).prefetch(2),
            no_parallelism=lambda: ten().map(lambda x: x, 0),
            bad_prefetch=lambda: ten().prefetch(-5),
            vector_predicate=lambda: ten().filter(
                lambda x: tf.placeholder_with_default(tf.fill([x], True), None)[..., 0:1][0]
            ),
        )
    )


def test_the_end_of_a_queue_in_a_function(compare):
    def build(preserve_cardinality):
        queue = tf.FIFOQueue(5, tf.int64, [[]])
        take = traced(lambda x: queue.dequeue())
        inputs = take.captured_inputs
        dataset = through(
            "MapDataset", Dataset.range(9), inputs, take, preserve_cardinality=preserve_cardinality
        )
        iterator = tf.data.make_initializable_iterator(dataset)
        start = [queue.enqueue_many([i64([7, 8])]), queue.close(), iterator.initializer]
        return start + [next_or_nothing(iterator)] * 3

    compare(
        [steps("ends", lambda _: build(False)), steps("fails", lambda _: build(True)).failing()]
    )


def test_batches(compare):
    def ten():
        return Dataset.range(10)

    vector = tf.TensorSpec([None], tf.int64)

    def words():
        return Dataset.from_tensor_slices(sample(tf.string, 7, 2))

    compare(
        table(
            batch=lambda: ten().batch(4),
            dropped=lambda: words().batch(3, True),
            all_in_one=lambda: ten().batch(10**6),
            old_batch=lambda: unoptimized(through("BatchDataset", ten(), 3, spec=vector)),
            parallel=lambda: ten().batch(3, num_parallel_calls=2),
            map_and_batch=lambda: ten().apply(experimental.map_and_batch(lambda x: (x, -x), 4)),
            padded=lambda: ragged_rows(7).padded_batch(3),
            padded_to_size=lambda: ragged_rows(7).padded_batch(3, [6], i64(-1), True),
            padded_matrices=lambda: (
                Dataset.range(5)
                .map(lambda x: (tf.fill([x, 4 - x], "a"), x))
                .padded_batch(2, padding_values=("pad", i64(0)))
            ),
            old_padded=lambda: unoptimized(
                through(
                    "PaddedBatchDataset",
                    ragged_rows(5),
                    2,
                    [i64([-1])],
                    [i64(9)],
                    spec=tf.TensorSpec([None, None], tf.int64),
                )
            ),
            unbatched=lambda: ragged_rows(6).unbatch(),
            unbatched_words=lambda: words().batch(2, True).unbatch(),
            rebatched=lambda: ten().batch(4).rebatch(3),
            rebatched_dropping=lambda: ten().batch(2).rebatch([3, 4], drop_remainder=True),
            rebatched_with_gaps=lambda: words().batch(4).rebatch([2, 0, 3]),
            for_replicas=lambda: distribute._LegacyRebatchDataset(ten().batch(4), 3),
        )
        + failing(
            no_size=lambda: ten().batch(0),
            different_shapes=lambda: ragged_rows(7).batch(2),
            too_long=lambda: ragged_rows(7).padded_batch(2, [3]),
            fused_error=lambda: fails_at(ten(), 1).batch(3),
            unfused_error=lambda: unoptimized(fails_at(ten(), 1).batch(3)),
            uneven_unbatch=lambda: ten().map(lambda x: (tf.range(x), tf.range(2))).unbatch(),
        )
    )


def test_sparse_and_ragged_components(compare):
    def sparse():
        return tf.SparseTensor([[0, 1], [2, 0], [2, 3]], ["a", "b", "c"], [4, 5])

    def ragged():
        return tf.ragged.constant([[[1, 2], []], [], [[3]]])

    compare(
        table(
            count=6,
            sparse=lambda: Dataset.from_tensor_slices(sparse()).shuffle(3, 1).batch(3),
            sparse_unbatched=lambda: Dataset.from_tensors(sparse()).unbatch().cache(),
            ragged=lambda: Dataset.from_tensor_slices(ragged()).map(lambda r: r * 2).batch(2),
            ragged_batch=lambda: ragged_rows(5).ragged_batch(2).unbatch(),
            sparse_batch=lambda: ragged_rows(5).sparse_batch(2, [6]),
            tight_sparse_batch=lambda: ten_matrices().sparse_batch(4, [None, 3]),
        )
        + failing(row_too_long=lambda: ragged_rows(5).sparse_batch(2, [3]))
    )


def ten_matrices():
    return Dataset.range(10).map(lambda x: tf.fill([x % 3, 2], tf.cast(x, tf.float32)))


def test_shuffles_give_the_same_order(compare):
    def six():
        return Dataset.range(6)

    def with_generator(op, *inputs):
        return through(op, six(), 4, 5, 6, *inputs, raw.DummySeedGenerator())

    compare(
        table(
            count=26,
            small_buffer=lambda: Dataset.range(20).shuffle(3, 7),
            whole=lambda: six().shuffle(tf.data.UNKNOWN_CARDINALITY, 7),
            reshuffled=lambda: six().shuffle(4, 1).repeat(),
            not_reshuffled=lambda: six().shuffle(4, 1, False).repeat(3),
            epochs_of_epochs=lambda: six().shuffle(9, 2).repeat(2).repeat(2),
            epochs_of_batches=lambda: six().shuffle(9, 2).batch(2).repeat(2).repeat(2),
            epochs_unfused=lambda: unoptimized(six().shuffle(9, 2).repeat(2).repeat(2)),
            twice=lambda: six().shuffle(3, 1).shuffle(4, 2).repeat(4),
            one_used_twice=lambda: (lambda d: Dataset.zip((d, d)))(six().shuffle(6, 3)),
            fused=lambda: six().apply(experimental.shuffle_and_repeat(4, 3, seed=8)),
            fused_nothing=lambda: Dataset.range(0).apply(
                experimental.shuffle_and_repeat(4, seed=8)
            ),
            some_epochs_empty=lambda: (
                six().shuffle(6, 1).take(1).filter(lambda x: x != 3).shuffle(2, 1).repeat()
            ),
            v3=lambda: with_generator("ShuffleDatasetV3").repeat(3),
            fused_v2=lambda: with_generator("ShuffleAndRepeatDatasetV2", 3),
            random=lambda: Dataset.random(5).take(3).repeat(2),
            rerandomized=lambda: (
                dataset_ops._VariantDataset(
                    raw.RandomDatasetV2(
                        seed=1,
                        seed2=2,
                        seed_generator=raw.DummySeedGenerator(),
                        rerandomize_each_iteration=True,
                        **INT64,
                    ),
                    tf.TensorSpec([], tf.int64),
                )
                .take(3)
                .repeat(2)
            ),
            sampled=lambda: Dataset.sample_from_datasets(
                [six(), Dataset.range(9, 20)], [0.3, 0.7], 4
            ),
        )
        + failing(no_buffer=lambda: six().shuffle(0, 1))
    )


def test_interleaving_gives_the_same_order(compare):
    def interleaved(cycle, block, calls):
        def make():
            return Dataset.range(11).interleave(runs, cycle, block, calls)

        return reads(f"cycle {cycle}, block {block}, {calls} calls", make, 17)

    def old(op, *inputs):
        inner = traced(lambda x: runs(x)._variant_tensor)
        return reads(op, lambda: through(op, Dataset.range(11), [], 3, 2, *inputs, inner), 17)

    def legacy(**options):
        return Dataset.range(11).apply(experimental.parallel_interleave(runs, 3, **options))

    compare(
        [interleaved(*each) for each in itertools.product((2, 5, AUTO), (1, 2), (None, 2, AUTO))]
        + [old(f"ParallelInterleaveDataset{version}", 2) for version in ("V2", "V3")]
        + [old("ParallelInterleaveDataset", False, 2, 1)]
        + table(
            count=17,
            flat=lambda: Dataset.range(11).flat_map(runs),
            long_cycle=lambda: Dataset.range(5).interleave(runs, 50),
            legacy=lambda: legacy(block_length=2),
            legacy_early=lambda: legacy(prefetch_input_elements=4),
            of_datasets=lambda: Dataset.from_tensor_slices(
                [Dataset.range(2), Dataset.range(5, 8)]
            ).interleave(lambda inner: inner, 2),
        )
        + failing(
            no_cycle=lambda: Dataset.range(3).interleave(runs, 0),
            too_many_calls=lambda: Dataset.range(3).interleave(runs, 2, 1, 3),
            inner_error=lambda: Dataset.range(3).interleave(
                lambda x: fails_at(Dataset.range(3), 1), 2
            ),
            parallel_error=lambda: Dataset.range(3).interleave(
                lambda x: fails_at(Dataset.range(3), 1), 2, 2, 2
            ),
            input_error=lambda: fails_at(Dataset.range(7), 2).interleave(runs, 2),
        )
    )


def test_windows_and_groups(compare):
    def windows(*args):
        def flatten(a, b):
            return Dataset.zip((a.batch(99), b.batch(99)))

        def pairs():
            return Dataset.range(9).map(lambda x: (x, [x, -x]))

        return reads(f"window{args}", lambda: pairs().window(*args).flat_map(flatten), 10)

    count = experimental.Reducer(
        lambda key: key * 100, lambda total, x: total + x, lambda total: -total
    )

    def by_three(x):
        return (x * 7) % 3

    def reduced_by_new_op():
        old = (
            Dataset.range(9)
            .apply(experimental.group_by_reducer(by_three, count))
            ._variant_tensor.op
        )
        attrs = {name: old.node_def.attr[name] for name in old.node_def.attr}
        new = old.graph.create_op(
            "GroupByReducerDataset", list(old.inputs), [tf.variant], attrs=attrs
        )
        return dataset_ops._VariantDataset(new.outputs[0], tf.TensorSpec([], tf.int64))

    compare(
        [
            windows(3),
            windows(3, 1, 2),
            windows(3, 1, 2, True),
            windows(2, 5),
            windows(20, 4, 1, True),
        ]
        + table(
            grouped=lambda: Dataset.range(20).group_by_window(by_three, lambda _, w: w.batch(9), 3),
            sized_by_key=lambda: Dataset.range(12).group_by_window(
                by_three, lambda _, w: w.batch(9), window_size_func=lambda key: key + 1
            ),
            bucketed=lambda: ragged_rows(15).bucket_by_sequence_length(tf.size, [2, 4], [4, 3, 2]),
            reduced=lambda: Dataset.range(9).apply(experimental.group_by_reducer(by_three, count)),
            reduced_by_new_op=reduced_by_new_op,
        )
        + failing(
            no_shift=lambda: Dataset.range(3).window(2, 0).flat_map(lambda w: w),
            error_in_window=lambda: (
                fails_at(Dataset.range(8), 3).window(2, 1).flat_map(lambda w: w.batch(2))
            ),
            empty_group=lambda: Dataset.range(3).group_by_window(by_three, lambda _, w: w, 0),
        )
    )


def test_a_cache_reads_its_source_once(compare):
    def noise():
        return Dataset.range(3).map(lambda x: tf.random.uniform([2], seed=1))

    compare(
        table(
            cached=lambda: noise().cache().repeat(3),
            partly_read=lambda: noise().cache().take(2).repeat(2),
            read_to_the_last=lambda: noise().cache().take(3).repeat(2),
            v2=lambda: through("CacheDatasetV2", noise(), "", raw.DummyMemoryCache()).repeat(2),
        )
    )


def test_annotations_change_no_element(compare):
    def ten():
        return Dataset.range(10)

    compare(
        table(
            count=3,
            model=lambda: through("ModelDataset", ten()),
            finalize=lambda: through("FinalizeDataset", ten()),
            optimize=lambda: through("OptimizeDataset", ten(), ["noop_elimination"]),
            optimize_v2=lambda: through(
                "OptimizeDatasetV2", ten(), *[tf.constant([], tf.string)] * 3
            ),
            pool=lambda: through("PrivateThreadPoolDataset", ten(), 1),
            intra_op=lambda: through("MaxIntraOpParallelismDataset", ten(), 1),
            wrapped=lambda: dataset_ops._VariantDataset(
                raw.UnwrapDatasetVariant(
                    input_handle=raw.WrapDatasetVariant(input_handle=ten()._variant_tensor)
                ),
                ten().element_spec,
            ),
        )
        + failing(bad_pool=lambda: through("PrivateThreadPoolDataset", ten(), -1))
    )


def test_whole_datasets(compare, tmp_path):
    def via_graph(op):
        dataset = Dataset.range(9).window(2).flat_map(lambda w: w.batch(2)).map(tf.reduce_sum)
        variant = raw.DatasetFromGraph(graph_def=op(input_dataset=dataset._variant_tensor))
        return dataset_ops._VariantDataset(variant, dataset.element_spec)

    def options_of(dataset):
        return raw.GetOptions(input_dataset=dataset._variant_tensor)

    def written(_):
        path = str(tmp_path / "records")
        lines = Dataset.from_tensor_slices(["a", "", "bc"])
        write = raw.DatasetToTFRecord(
            input_dataset=lines._variant_tensor, filename=path, compression_type=""
        )
        return [write, tf.io.read_file(path)]

    def stateful():
        return Dataset.range(2).map(lambda x: tf.random.uniform([]))._variant_tensor

    def total(dataset):
        return dataset.reduce((i64(0), 0.5), lambda s, x: (s[0] + x, s[1] * 2))

    def batch_size(dataset):
        return raw.ComputeBatchSize(input_dataset=dataset._variant_tensor)

    compare(
        [
            graph("reduce", lambda _: total(Dataset.range(9))),
            graph("reduce nothing", lambda _: total(Dataset.range(0))),
            graph("reduce fails", lambda _: total(fails_at(Dataset.range(9), 4))).failing(),
            graph("single", lambda _: Dataset.range(4).batch(4).get_single_element()),
            graph("none", lambda _: Dataset.range(0).get_single_element()).failing(),
            graph("two", lambda _: Dataset.range(2).get_single_element()).failing(),
            graph("no options", lambda _: raw.Size(input=options_of(Dataset.range(2)))),
            graph("batch size", lambda _: batch_size(Dataset.range(9).batch(4).prefetch(1))),
            graph("no batch size", lambda _: batch_size(Dataset.range(9))),
            graph("bad graph", lambda _: raw.DatasetFromGraph(graph_def="?").op).failing(),
            graph(
                "stateful graph",
                lambda _: raw.DatasetToGraphV2(input_dataset=stateful(), external_state_policy=2),
            ).failing(),
            reads("graph", lambda: via_graph(raw.DatasetToGraph)),
            reads("graph v2", lambda: via_graph(raw.DatasetToGraphV2)),
            steps("records", written),
        ]
    )


@pytest.mark.parametrize("policy", ["AUTO", "FILE", "DATA", "OFF", "HINT"])
def test_auto_sharding(compare, tmp_path, policy):
    files = [str(tmp_path / f"part-{n}") for n in range(5)]
    for n, path in enumerate(files):
        with open(path, "w") as file:
            file.write(f"{n}a\n{n}b\n")

    def sharded(dataset):
        number = getattr(experimental.AutoShardPolicy, policy)
        return through(
            "AutoShardDataset", dataset, 2, 1, auto_shard_policy=int(number), num_replicas=2
        )

    def lines(names):
        return names.interleave(tf.data.TextLineDataset, 2)

    hint = experimental.SHARD_HINT
    cases = table(
        files=lambda: sharded(lines(Dataset.from_tensor_slices(files)).batch(2).prefetch(1)),
        shuffled=lambda: sharded(lines(Dataset.from_tensor_slices(files).shuffle(5, 3))),
    )
    no_files = table(rebatched=lambda: sharded(Dataset.range(11).batch(4).rebatch([2, 2])))
    cases += [case.failing() if policy == "FILE" else case for case in no_files]
    if policy == "HINT":
        cases += table(hinted=lambda: sharded(Dataset.range(9).shard(hint, hint).batch(2)))
    compare(cases)


def test_iterators(compare):
    def one_shot(_):
        iterator = tf.data.make_one_shot_iterator(Dataset.range(2).map(lambda x: x + 1))
        return [iterator.get_next()] * 4

    def reinitialized(feed):
        iterator = tf.data.Iterator.from_structure(tf.int64, [None])
        element = iterator.get_next()
        first = iterator.make_initializer(Dataset.range(feed(np.int64(5))).batch(2))
        second = iterator.make_initializer(Dataset.range(4).shuffle(4, 1).batch(3))
        return [element, first, element, second, element, first, element, second] + [element] * 3

    def fed(from_string, make_handle):
        handle = make_handle(**INT64)
        start = raw.MakeIterator(dataset=Dataset.range(3)._variant_tensor, iterator=handle)
        again = from_string(
            string_handle=raw.IteratorToStringHandle(resource_handle=handle), **INT64
        )
        return [
            start,
            raw.IteratorGetNext(iterator=handle, **INT64),
            raw.IteratorGetNextSync(iterator=again, **INT64),
        ]

    def anonymous(make_handle):
        handle, *deleter = tf.nest.flatten(make_handle(**INT64))
        with tf.control_dependencies(
            [raw.MakeIterator(dataset=Dataset.range(4, 9)._variant_tensor, iterator=handle)]
        ):
            element = raw.IteratorGetNext(iterator=handle, **INT64)
        with tf.control_dependencies(element):
            return element, [raw.DeleteIterator(handle=handle, deleter=each) for each in deleter]

    def misfit(**spec):
        handle = raw.IteratorV2(shared_name="", container="", **spec)
        return raw.MakeIterator(dataset=Dataset.range(3)._variant_tensor, iterator=handle)

    def device(_):
        name = raw.IteratorGetDevice(resource=raw.AnonymousIteratorV3(**INT64))
        return tf.equal(name, "")

    def restored(_):
        first, second = (
            tf.data.make_initializable_iterator(Dataset.range(9).shuffle(4, 1).prefetch(2))
            for _ in range(2)
        )
        saved = raw.SerializeIterator(resource_handle=first._iterator_resource)
        copy = raw.DeserializeIterator(resource_handle=second._iterator_resource, serialized=saved)
        start = [first.initializer, second.initializer]
        return start + [first.get_next()] * 3 + [copy] + [next_or_nothing(second)] * 7

    def named(op):
        return lambda **spec: op(shared_name="", container="", **spec)

    compare(
        [
            steps("one shot", one_shot).failing(),
            steps("reinitialized", reinitialized).failing(),
            steps("handles", lambda _: fed(raw.IteratorFromStringHandleV2, named(raw.IteratorV2))),
            steps("old handles", lambda _: fed(raw.IteratorFromStringHandle, named(raw.Iterator))),
            graph(
                "bad handle",
                lambda _: raw.IteratorFromStringHandleV2(string_handle="?", **INT64).op,
            ).failing(),
            graph(
                "wrong type", lambda _: misfit(output_types=[tf.int32], output_shapes=[[]])
            ).failing(),
            graph(
                "wrong shape", lambda _: misfit(output_types=[tf.int64], output_shapes=[[2]])
            ).failing(),
            graph("device", device),
            steps("restored", restored),
        ]
        + [
            graph(op.__name__, lambda _, op=op: anonymous(op))
            for op in (raw.AnonymousIterator, raw.AnonymousIteratorV2, raw.AnonymousIteratorV3)
        ]
    )


def test_multi_device_iterators(compare):
    devices = ["/cpu:0", "/cpu:0"]

    def public(_):
        iterator = multi_device_iterator_ops.MultiDeviceIterator(
            Dataset.range(5), devices, source_device="/cpu:0"
        )
        return [iterator.initializer] + [each.get_next() for each in iterator._device_iterators] * 4

    def anonymous(op, incarnation_error=0):
        handle, *deleter = tf.nest.flatten(op(devices=devices, **INT64))
        incarnation = raw.MultiDeviceIteratorInit(
            dataset=Dataset.range(4, 9)._variant_tensor,
            multi_device_iterator=handle,
            max_buffer_size=2,
        )
        element = raw.MultiDeviceIteratorGetNextFromShard(
            multi_device_iterator=handle,
            shard_num=1,
            incarnation_id=incarnation + incarnation_error,
            **INT64,
        )
        with tf.control_dependencies(element):
            return element, [
                raw.DeleteMultiDeviceIterator(
                    multi_device_iterator=handle, iterators=[], deleter=each
                )
                for each in deleter
            ]

    compare(
        [
            steps("public", public).failing(),
            graph("anonymous", lambda _: anonymous(raw.AnonymousMultiDeviceIterator)),
            graph("anonymous v3", lambda _: anonymous(raw.AnonymousMultiDeviceIteratorV3)),
            graph("stale", lambda _: anonymous(raw.AnonymousMultiDeviceIteratorV3, 1)).failing(),
        ]
    )
