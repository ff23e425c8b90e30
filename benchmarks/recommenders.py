"""Recommendation models at the sizes that people train. Build each under `tf.device(WORKER)`."""

import numpy as np
import tensorflow.compat.v1 as tf

from workloads import PS, Feeds, Step, class_loss, dense, fed, noise, ps_variable, train


def fresh_ids(shape: list[int], limit: int) -> tf.Tensor:
    """Others in each step, so that their rows are in no cache, but the same on every cluster."""
    return tf.random.uniform(shape, maxval=limit, dtype=tf.int64, seed=1)


def cold_rows() -> Step:
    """10 tables of 400,000 x 32, 1 GiB with Adagrad's slots, uniform ids, batch 4,096."""
    rows = [
        tf.nn.embedding_lookup(ps_variable(400_000, 32), column)
        for column in tf.unstack(fresh_ids([10, 4096], 400_000))
    ]
    return train(class_loss(dense(tf.concat(rows, 1), [2])), tf.train.AdagradOptimizer(0.01)), {}


def multi_hot() -> Step:
    """The mean of 20 to 40 uniform rows of 1,000,000 x 32 in 4 shards, batch 2,048, Adagrad."""
    feeds: Feeds = {}
    lengths = np.random.default_rng(0).integers(20, 41, 2048)
    places = np.argwhere(np.arange(40) < lengths[:, None])
    ids = tf.SparseTensor(fed(places, feeds), fresh_ids([len(places)], 1_000_000), [2048, 40])
    shards = [ps_variable(250_000, 32) for _ in range(4)]
    means = tf.nn.embedding_lookup_sparse(shards, ids, None, combiner="mean")
    loss = class_loss(dense(tf.reshape(means, [2048, 32]), [64, 2]))
    return train(loss, tf.train.AdagradOptimizer(0.01)), feeds


def dlrm() -> Step:
    """DLRM (Naumov et al., 2019): 26 tables of 100,000 x 32, dot interactions, batch 2,048."""
    feeds: Feeds = {}
    bottom = tf.nn.relu(dense(fed(noise(2048, 13, scale=1), feeds), [128, 64, 32]))
    ids = fed(np.random.default_rng(0).zipf(1.2, (26, 2048)) % 100_000, feeds)
    rows = [tf.nn.embedding_lookup(ps_variable(100_000, 32), column) for column in tf.unstack(ids)]
    features = tf.stack([bottom, *rows], 1)
    dots = tf.reshape(tf.matmul(features, features, transpose_b=True), [2048, -1])
    pairs = tf.gather(dots, np.flatnonzero(np.tri(27, k=-1)), axis=1)
    loss = class_loss(dense(tf.concat([bottom, pairs], 1), [256, 128, 2]))
    return train(loss, tf.train.AdagradOptimizer(0.01)), feeds


def wide_ftrl() -> Step:
    """A linear model under FTRL on 40 hashed string features and 20 crosses, batch 512."""
    feeds: Feeds = {}
    names = ["f%d" % i for i in range(40)]
    words = np.char.add("word", np.random.default_rng(0).zipf(1.2, (40, 512, 1)).astype(str))
    features = {name: tf.placeholder(tf.string, [512, 1]) for name in names}
    feeds.update(zip(features.values(), words.astype(bytes).astype(object)))
    columns = [
        *(tf.feature_column.categorical_column_with_hash_bucket(name, 100_000) for name in names),
        *(tf.feature_column.crossed_column(names[i : i + 2], 100_000) for i in range(0, 40, 2)),
    ]
    with tf.device(lambda op: PS if op.type == "VarHandleOp" else op.device):
        logits = tf.feature_column.linear_model(features, columns)
    labels = (np.arange(512) % 3 == 0).astype(np.float32)[:, None]
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits))
    return train(loss, tf.train.FtrlOptimizer(0.1, l1_regularization_strength=1e-4)), feeds
