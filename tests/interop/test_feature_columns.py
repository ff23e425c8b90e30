"""Feature columns and the preprocessing that Keras layers do, as whole graphs against stock."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2
from tensorflow.python.feature_column import sequence_feature_column as sequences

from op_compare import steps

fc = tf.feature_column
COUNTRIES = ["de", "fr", "jp", "us"]
SENTENCES = ["The quick, brown Fox!", "", "the dog; THE fox.", "Größe ist naïve"]


def initialized(name, build):
    """A case that initializes its variables and tables, and then fetches what `build` returns."""

    def with_initializers(feed):
        fetches = tf.nest.flatten(build(feed), expand_composites=True)
        return [[tf.global_variables_initializer(), tf.tables_initializer()], fetches]

    return steps(name, with_initializers)


def shaped(feed, value, dtype=None):
    array = np.array(value, dtype)
    return tf.ensure_shape(feed(array), array.shape)


def features(feed):
    def sparse(values, dtype):
        indices = np.array([[0, 0], [0, 1], [2, 0], [3, 0], [3, 1]])
        return tf.SparseTensor(indices, shaped(feed, values, dtype), [4, 2])

    return {
        "age": shaped(feed, [[18], [35], [52], [70]], np.float32),
        "country": shaped(feed, [["fr"], ["xx"], [""], ["us"]], object),
        "user": shaped(feed, [[2**40], [-1], [7], [9]], np.int64),
        "tags": sparse(["de", "jp", "new", "us", "de"], object),
        "items": sparse([3, 11, 0, 5, 3], np.int64),
        "weights": sparse([0.5, 2, 1, 3, 0.25], np.float32),
    }


def ramp(shape, dtype=tf.float32, partition_info=None):
    return tf.reshape(tf.sin(tf.range(np.prod(list(shape)), dtype=dtype)), shape)


@pytest.fixture
def vocabulary(tmp_path):
    path = tmp_path / "countries.txt"
    path.write_text("\r\n".join(COUNTRIES))
    return str(path)


@pytest.fixture
def categorical(vocabulary):
    ages = fc.bucketized_column(fc.numeric_column("age"), [20, 35, 60])
    listed = fc.categorical_column_with_vocabulary_list("tags", COUNTRIES, num_oov_buckets=3)
    return [
        ages,
        listed,
        fc.categorical_column_with_vocabulary_list("items", [3, 5], default_value=0),
        fc.categorical_column_with_vocabulary_file("country", vocabulary),
        fc.categorical_column_with_vocabulary_file("tags", vocabulary, 3, num_oov_buckets=2),
        fc.categorical_column_with_hash_bucket("tags", 17),
        fc.categorical_column_with_hash_bucket("user", 19, tf.int64),
        fc.categorical_column_with_identity("items", 8, default_value=7),
        fc.weighted_categorical_column(listed, "weights"),
        fc.crossed_column([ages, listed, "country"], 53),
        fc.crossed_column([fc.crossed_column(["user", "tags"], 5), "items"], 29, hash_key=5),
    ]


def input_layer(*columns):
    return initialized(str(columns), lambda feed: fc.input_layer(features(feed), columns))


def test_indicators(compare, categorical):
    scaled = fc.numeric_column("age", normalizer_fn=lambda years: years / 100)
    compare([input_layer(scaled, fc.indicator_column(c)) for c in categorical], rtol=1e-6)


def test_embeddings(compare, categorical):
    combiners = ["mean", "sum", "sqrtn"]
    cases = [
        input_layer(fc.embedding_column(c, 3, combiners[i % 3], ramp, max_norm=i % 2 or None))
        for i, c in enumerate(categorical)
    ]
    sharing = [fc.categorical_column_with_hash_bucket(key, 11) for key in ("tags", "country")]

    def shared(feed):
        columns = fc.shared_embedding_columns(sharing, 4, initializer=ramp)
        return fc.input_layer(features(feed), columns)

    compare([*cases, initialized("shared", shared)], rtol=1e-5, atol=1e-6)


def test_a_linear_model_trains(compare, categorical):
    def build(feed):
        columns = {column.name: column for column in categorical}.values()
        logits = fc.linear_model(features(feed), columns, sparse_combiner="mean")
        loss = tf.losses.sigmoid_cross_entropy([[1.0], [0.0], [0.0], [1.0]], logits)
        train = tf.train.FtrlOptimizer(0.1).minimize(loss)
        return [tf.global_variables_initializer(), tf.tables_initializer(), train, train, logits]

    compare(steps("linear_model", build), rtol=1e-4, atol=1e-6)


def test_sequences(compare, vocabulary):
    def padded(column):
        def build(feed):
            cache = sequences.fc.FeatureTransformationCache(features(feed))
            return tuple(column.get_sequence_dense_tensor(cache, None))

        return initialized(str(column), build)

    columns = [
        fc.sequence_categorical_column_with_hash_bucket("tags", 7),
        fc.sequence_categorical_column_with_identity("items", 12),
        fc.sequence_categorical_column_with_vocabulary_list("tags", COUNTRIES),
        fc.sequence_categorical_column_with_vocabulary_file("tags", vocabulary, num_oov_buckets=1),
    ]
    dense = [*map(fc.indicator_column, columns), fc.sequence_numeric_column("weights")]
    compare(map(padded, dense))


def test_text_preprocessing(compare, vocabulary):
    def tokens(feed):
        text = tf.strings.lower(shaped(feed, SENTENCES, object), "utf-8")
        text = tf.strings.regex_replace(text, "[[:punct:]]", "")
        return tf.strings.split(text, result_type="RaggedTensor")

    def vectorization(feed):
        words = tf.lookup.KeyValueTensorInitializer(["the", "fox", "the dog"], np.arange(3))
        ids = tf.lookup.StaticVocabularyTable(words, 5).lookup(
            tf.strings.ngrams(tokens(feed), [1, 2])
        )
        return ids, ids.to_tensor(-1, shape=[None, 6]), tf2.math.bincount(ids, minlength=8, axis=-1)

    def inverse_lookup(feed):
        source = tf.lookup.TextFileInitializer(vocabulary, tf.int64, -1, tf.string, -2)
        names = tf.lookup.StaticHashTable(source, "?").lookup(features(feed)["items"])
        return tf.strings.reduce_join(tf.sparse.to_dense(names), 1, separator="/")

    def characters(feed):
        letters = tf.strings.unicode_split(tokens(feed), "UTF-8")
        codes = tf.strings.unicode_decode(tokens(feed), "UTF-8")
        return (
            tf.strings.reduce_join(letters[:, :, :3], -1),
            tf.strings.unicode_encode(codes, "UTF-16-BE"),
            tf.strings.bytes_split(tokens(feed)),
        )

    def hashing(feed):
        users = features(feed)["user"]
        return (
            tf.strings.to_hash_bucket_strong(tokens(feed), 100, [1, 2]),
            tf.strings.to_hash_bucket_fast(tf.as_string(users), 100),
            tf.ragged.cross_hashed([tokens(feed), users], 100),
            tf.sparse.cross([tokens(feed).to_sparse(), users], separator="&"),
        )

    graphs = (vectorization, inverse_lookup, characters, hashing)
    compare(initialized(build.__name__, build) for build in graphs)


def test_adapting_a_vocabulary(compare):
    def build(feed):
        counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
        words = tf.strings.split(tf.strings.lower(shaped(feed, SENTENCES, object))).values
        distinct, _, seen = tf.unique_with_counts(words, tf.int64)
        update = counts.insert(distinct, counts.lookup(distinct) + seen)
        return [update, update, [counts.size(), counts.lookup(words)]]

    compare(steps("adapt", build))
