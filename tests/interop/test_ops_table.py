"""The kernels of lib/kernels/table, against stock's."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from op_compare import graph, sample, steps

raw = tf.raw_ops
WHOLE_LINE, LINE_NUMBER = -2, -1
STATIC_TYPES = [
    *((tf.int32, v) for v in (tf.float32, tf.float64, tf.int32, tf.string)),
    *((tf.int64, v) for v in (tf.float32, tf.float64, tf.int32, tf.int64, tf.string)),
    *((tf.string, v) for v in (tf.float32, tf.float64, tf.int32, tf.int64, tf.string, tf.bool)),
]
MUTABLE_TYPES = [(k, v) for k, v in STATIC_TYPES if v != tf.string or k == tf.int64]
DENSE_TYPES = [(k, v) for k, v in STATIC_TYPES if v != tf.string] + [(tf.int64, tf.bool)]


def keys_of(dtype, numbers):
    numbers = np.array(numbers, np.int64)
    return numbers.astype("S").astype(object) if dtype == tf.string else numbers.astype(dtype.name)


def values_of(dtype, *shape, seed=0):
    values = sample(dtype, *shape, low=-99, high=99, seed=seed)
    return np.array(values, dtype.as_numpy_dtype)


class Table:
    """The ops on one table, in the version that its handle needs."""

    def __init__(self, feed, maker, key_dtype, value_dtype, **attrs):
        self.feed, self.key_dtype, self.value_dtype = feed, key_dtype, value_dtype
        if "Dense" not in maker:
            attrs["key_dtype"] = key_dtype
        self.handle = getattr(raw, maker)(value_dtype=value_dtype, **attrs)

    def call(self, name, **arguments):
        suffix = "V2" if self.handle.dtype == tf.resource else ""
        return getattr(raw, name + suffix)(table_handle=self.handle, **arguments)

    def keys(self, numbers):
        return self.feed(keys_of(self.key_dtype, numbers))

    def store(self, name, numbers, *shape, seed=0):
        values = values_of(self.value_dtype, *(shape or np.shape(numbers)), seed=seed)
        return self.call(name, keys=self.keys(numbers), values=self.feed(values))

    def find(self, numbers, *default_shape):
        default = self.feed(values_of(self.value_dtype, *default_shape, seed=9))
        return self.call("LookupTableFind", keys=self.keys(numbers), default_value=default)

    def remove(self, numbers):
        return self.call("LookupTableRemove", keys=self.keys(numbers))

    def size(self):
        return self.call("LookupTableSize")

    def export(self):
        return self.call("LookupTableExport", Tkeys=self.key_dtype, Tvalues=self.value_dtype)

    def sorted_export(self):
        keys, values = self.export()
        order = tf.argsort(tf.strings.to_number(keys) if keys.dtype == tf.string else keys)
        return tf.gather(keys, order), tf.gather(values, order)


def table_steps(maker, types, script, **attrs):
    name = f"{script.__name__}: {maker}, {types[0].name} -> {types[1].name}, {attrs}"
    return steps(name, lambda feed: script(Table(feed, maker, *types, **attrs)))


def dense_steps(types, script, maker="MutableDenseHashTableV2", empty=-1, deleted=-2, **attrs):
    attrs = {"initial_num_buckets": 4, "empty_key": keys_of(types[0], empty), **attrs}
    if maker != "MutableDenseHashTable":
        attrs["deleted_key"] = keys_of(types[0], deleted)
    return table_steps(maker, types, script, **attrs)


def size(table):
    return [table.size()]


def test_static_tables(compare):
    def initialize_and_read(table):
        return [
            table.size(),
            table.store("InitializeTable", [3, -1, 7]),
            table.store("LookupTableImport", [4, 5, 6]),  # Of the same size, so passed over.
            [table.find([[7, 8], [-1, 4]]), table.find(3), table.find([]), table.size()],
            table.sorted_export(),
        ]

    def misuse(table):
        other = table.feed(np.float64(1))
        return [
            table.find([1]),
            table.export(),
            table.store("InitializeTable", []),
            table.store("InitializeTable", [[1]]),
            table.store("InitializeTable", [1, 2], 3),
            table.store("InitializeTable", [1, 1]),
            table.call("InitializeTable", keys=table.keys([1]), values=other[None]),
        ]

    def misuse_when_full(table):
        return [
            table.call("InitializeTable", keys=table.keys([1, 1, 2]), values=["a", "a", "b"]),
            table.store("InitializeTable", [5]),
            table.store("LookupTableInsert", [1]),
            table.remove([1]),
            table.find([1, 2], 3),
            table.call("LookupTableFind", keys=["a"], default_value="b"),
            table.find([1, 2, 5]),
        ]

    texts = (tf.int64, tf.string)
    compare(
        [
            *(table_steps("HashTableV2", types, initialize_and_read) for types in STATIC_TYPES),
            table_steps("HashTable", texts, initialize_and_read),
            table_steps("HashTable", texts, misuse).failing(),
            table_steps("HashTableV2", texts, misuse).failing(),
            table_steps("HashTableV2", texts, misuse_when_full).failing(),
        ]
    )


def test_mutable_tables(compare):
    def churn(*shape):
        def script(table):
            many = np.arange(3000) * 7919 % 2003  # Some keys come twice.
            can_remove = table.handle.dtype == tf.resource
            return [
                [table.find([1], *shape), table.export()],
                table.store("LookupTableInsert", many, 3000, *shape),
                table.remove(many[::3] + 9) if can_remove else [],
                table.store("LookupTableInsert", [[-5, 1], [2, 9]], 2, 2, *shape, seed=1),
                [table.find(many - 9, *shape), table.find([[9, -9]], 1, 2, *shape), table.size()],
                table.sorted_export(),
                table.store("LookupTableImport", [5, 6], 2, *shape),
                table.sorted_export(),
                table.remove([5, 6]) if can_remove else [],
                table.store("LookupTableInsert", 8, *shape),
                table.sorted_export(),
            ]

        return script

    def misuse(table):
        return [
            table.store("LookupTableInsert", [1, 2], 2, 3),
            table.store("LookupTableInsert", [1, 2], 2),
            table.store("LookupTableImport", [1], 2, 2),
            table.store("InitializeTable", [1]),
            table.find([1], 3),
            table.call("LookupTableRemove", keys=["a"]),
            table.size(),
        ]

    floats = (tf.int64, tf.float32)
    rows = "MutableHashTableOfTensorsV2"
    compare(
        [
            *(table_steps("MutableHashTableV2", types, churn()) for types in MUTABLE_TYPES),
            *(table_steps(rows, types, churn(3), value_shape=[3]) for types in MUTABLE_TYPES[::2]),
            table_steps(rows, (tf.int64, tf.string), churn(2), value_shape=[2]),
            table_steps(rows, floats, churn(0), value_shape=[0]),
            table_steps("MutableHashTable", floats, churn()),
            table_steps("MutableHashTableOfTensors", floats, churn(2), value_shape=[2]),
            table_steps(rows, floats, misuse, value_shape=[2]).failing(),
            *(table_steps(rows, floats, size, value_shape=s).failing() for s in ([], [1, 1])),
        ]
    )


def test_dense_tables_have_stocks_buckets(compare):
    def grow(key_shape, value_shape):
        def script(table):
            count = 40
            keys = np.arange(count * np.prod(key_shape, dtype=int)).reshape(count, *key_shape)
            keys = keys * 48 - 100
            return [
                table.export(),
                table.store("LookupTableInsert", keys[:3], 3, *value_shape),
                table.store("LookupTableInsert", keys[2:20], 18, *value_shape),
                table.remove(keys[10:25:4]),
                [table.export(), table.size(), table.find(keys, *value_shape)],
                table.store("LookupTableInsert", keys, count, *value_shape, seed=1),
                [table.export(), table.size(), table.find(keys, *value_shape)],
            ]

        return script

    def misuse(table):
        return [
            *(table.store("LookupTableInsert", [key]) for key in (-1, -2)),
            *(table.find([key]) for key in (-1, -2)),
            table.remove([-2]),
            table.find([[1, 2], [3, 4]]),
            table.store("LookupTableInsert", [[1, 2], [3, 4]]),
            table.store("LookupTableImport", [[1]] * 4, 4, 2),
            table.size(),
        ]

    floats = (tf.int64, tf.float32)
    vectors = {"empty": [0, -1], "deleted": [-1, 0], "value_shape": [3], "max_load_factor": 0.5}
    wrong = [{"initial_num_buckets": n} for n in (2, 12)]
    wrong += [{"max_load_factor": 1.0}, {"deleted": -1}, {"deleted": [1]}, {"value_shape": [1, 1]}]
    wrong += [{"maker": "MutableDenseHashTable", "initial_num_buckets": 3}]
    compare(
        [
            *(dense_steps(types, grow([], [])) for types in DENSE_TYPES),
            *(dense_steps(types, grow([2], [3]), **vectors) for types in DENSE_TYPES[::3]),
            dense_steps(floats, misuse).failing(),
            *(dense_steps(floats, size, **attrs).failing() for attrs in wrong),
        ]
    )


def test_a_dense_table_moves_between_stock_and_tensord(compare):
    with tf.Graph().as_default(), compare.session() as ours, tf.Session() as stock:
        table = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "-", 8)
        words = [str(i) for i in range(300)]
        buckets = [tf.placeholder(tf.string), tf.placeholder(tf.int64)]
        restore = raw.LookupTableImportV2(
            table_handle=table.resource_handle, keys=buckets[0], values=buckets[1]
        )
        expected = np.full(300, -1)
        for turn, (writer, reader) in enumerate([(ours, stock), (stock, ours), (ours, stock)]):
            new = np.arange(100) + 100 * turn
            writer.run(table.insert([words[i] for i in new], new))
            writer.run(table.remove(tf.constant(words[turn::7])))
            expected[new] = new
            expected[turn::7] = -1
            reader.run(restore, dict(zip(buckets, writer.run(table.export()))))
            found, count = reader.run([table.lookup(tf.constant(words)), table.size()])
            np.testing.assert_array_equal(found, expected)
            assert count == np.sum(expected >= 0)


def test_the_first_dense_table_needs_no_deleted_key(compare):
    """Stock's asks for an input that the op does not have."""

    def build(feed):
        attrs = {"empty_key": np.int64(0), "initial_num_buckets": 4}
        table = Table(tf.constant, "MutableDenseHashTable", tf.int64, tf.float32, **attrs)
        with tf.control_dependencies([table.store("LookupTableInsert", range(1, 9))]):
            return table.find(range(1, 9))

    found = compare.where_stock_fails(graph("MutableDenseHashTable", build))
    np.testing.assert_array_equal(found, values_of(tf.float32, 8))


def test_anonymous_tables_are_new_in_each_step(compare):
    def count_twice(fill, *shape):
        def script(table):
            table.feed = tf.constant  # A placeholder that is fed loses its control inputs.
            before = table.size()
            with tf.control_dependencies([before]):
                stored = table.store(fill, [1, 2], 2, *shape)
            with tf.control_dependencies([stored]):
                return [[before, table.size(), table.find([2, 3], *shape)]] * 2

        return script

    types = (tf.string, tf.float32)
    insert = "LookupTableInsert"
    rows = "AnonymousMutableHashTableOfTensors"
    compare(
        [
            table_steps("AnonymousHashTable", types, count_twice("LookupTableImport")),
            table_steps("AnonymousMutableHashTable", types, count_twice(insert)),
            table_steps(rows, types, count_twice(insert, 2), value_shape=[2]),
            dense_steps(types, count_twice(insert), "AnonymousMutableDenseHashTable"),
        ]
    )


def test_sharing(compare):
    def build(feed):
        def table(value_dtype=tf.float32, maker="MutableHashTableV2", **attrs):
            return Table(feed, maker, tf.int64, value_dtype, **attrs)

        first = table(name="t", use_node_name_sharing=True)
        others = [table(shared_name="t"), table(maker="MutableHashTable", shared_name="t")]
        others += [table(), table(shared_name="t", container="elsewhere")]
        clashing = table(tf.int64, shared_name="t")
        return [
            first.store("LookupTableInsert", [1, 2]),
            [other.size() for other in others],
            clashing.size(),
            table(shared_name="_private").size(),
        ]

    def from_names(*names):
        def build(feed):
            handle = tf.Variable(feed(names), use_resource=False, validate_shape=False)
            return [handle.initializer, raw.LookupTableSize(table_handle=handle)]

        return steps(f"a handle of {names}", build)

    compare(
        case.failing() for case in (steps("sharing", build), from_names("a"), from_names("a", "b"))
    )


def test_variant_values(compare):
    def script(table):
        stored = raw.TensorListFromTensor(tensor=[1.0, 2.0], element_shape=-1)
        default = raw.TensorListFromTensor(tensor=[3.0], element_shape=-1)
        found = [
            table.call("LookupTableFind", keys=table.keys(key), default_value=default)
            for key in (1, 2)
        ]
        lengths = [raw.TensorListLength(input_handle=each) for each in found]
        insert = table.call("LookupTableInsert", keys=table.keys(1), values=stored)
        return [insert, lengths, table.remove([1]), lengths]

    types = (tf.int64, tf.variant)
    compare([table_steps("MutableHashTableV2", types, script), dense_steps(types, script)])


def test_vocabulary_files(compare, tmp_path):
    paths = (tmp_path / f"{i}.txt" for i in itertools.count())

    def load(content, types=(tf.string, tf.int64), maker="HashTableV2", **attrs):
        path = next(paths)
        if content is not None:
            path.write_bytes(content)
        attrs = {"key_index": WHOLE_LINE, "value_index": LINE_NUMBER, **attrs}

        def build(feed):
            table = Table(feed, maker, *types)
            initialize = table.call("InitializeTableFromTextFile", filename=str(path), **attrs)
            return [initialize, initialize, table.sorted_export()]

        return steps(f"{content} with {types}, {attrs}", build)

    columns = b"1\t10\t0.5\n2\t 20 \t-1e3\textra\n3\t30\t7\n"
    ints, longs = (tf.int32, tf.int32), (tf.int64, tf.int64)
    compare(
        [
            *(load(text) for text in (b"5\n4\n", b"5\r\n4\r\n", b"5\n4", b" 5\n4 \n")),
            load(b"5\n4\n", maker="HashTable", offset=10),
            load(b"5\n4\n", longs),
            load(b"a b\n\xff\n", (tf.int64, tf.string), key_index=-1, value_index=-2, offset=-3),
            *(load(b"5\n4\n\n", vocab_size=n) for n in (1, 2)),
            *(load(columns, t, key_index=1, value_index=0, offset=100) for t in (ints, longs)),
            *(
                load(columns, (tf.string, t), key_index=0, value_index=2)
                for t in (tf.float32, tf.float64, tf.string)
            ),
            load(
                b"1,a\n2,\n1,a\n", (tf.int64, tf.string), key_index=0, value_index=1, delimiter=","
            ),
            *(
                case.failing()
                for case in (
                    *(load(text) for text in (None, b"", b"5\n\n4\n", b"5\n5\n")),
                    *(load(b"5\n4\n", vocab_size=n) for n in (0, 3)),
                    load(b"5\nx\n", longs),
                    load(columns, key_index=3),
                    load(columns, key_index=0, delimiter="ab"),
                    load(columns, key_index=LINE_NUMBER),
                    load(columns, ints, key_index=0),
                    load(columns, (tf.string, tf.float32), value_index=WHOLE_LINE),
                    load(columns, (tf.string, tf.bool), value_index=0),
                    load(columns, maker="MutableHashTableV2"),
                )
            ),
        ]
    )


def test_initializing_from_a_dataset(compare):
    def load(table, *components):
        dataset = tf.data.experimental.to_variant(tf.data.Dataset.from_tensor_slices(components))
        return raw.InitializeTableFromDataset(table_handle=table.handle, dataset=dataset)

    def script(table):
        return [load(table, ["3", "1", "3"], [5, 6, 5]), table.sorted_export()]

    def clash(table):
        return [load(table, ["1", "1"], [1, 2])]

    types = (tf.string, tf.int32)
    compare([table_steps("HashTableV2", types, script)])
    compare([table_steps("HashTableV2", types, clash).failing()])
    # Stock crashes on some of these.
    with tf.Graph().as_default(), compare.session() as session:
        table = Table(tf.constant, "HashTableV2", *types)
        for components in ([["1"]], [["1"], [1.5]], [[["1"]], [[1]]]):
            with pytest.raises(tf.errors.InvalidArgumentError):
                session.run(load(table, *components))


def test_a_byte_order_mark_is_no_part_of_the_first_word(compare, tmp_path):
    path = tmp_path / "words.txt"
    with tf.Graph().as_default(), compare.session() as session:
        table = tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(str(path), tf.string, WHOLE_LINE, tf.int64, LINE_NUMBER),
            -1,
        )
        path.write_text("first\r\n\r\nsecond", "utf-8-sig")
        with pytest.raises(tf.errors.InvalidArgumentError, match="words.txt, line 2: empty line"):
            session.run(table.initializer)
        path.write_text("first\r\nsecond", "utf-8-sig")
        session.run(table.initializer)
        assert session.run(table.lookup(tf.constant(["first", "second"]))).tolist() == [0, 1]


def test_a_huge_table_or_result_fails_only_its_step(compare):
    with tf.Graph().as_default(), compare.session() as session:
        dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, 0, -1, -2, 2**50)
        words = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "x" * 2**22)
        for result in (dense.size(), words.lookup(tf.zeros([2**20], tf.int64))):
            with pytest.raises(tf.errors.ResourceExhaustedError):
                session.run(result)
        assert session.run(words.size()) == 0
