"""The graphs that the benchmark times. Build each under `tf.device(WORKER)`."""

import numpy as np
import tensorflow.compat.v1 as tf

PS, WORKER = "/job:ps/task:0", "/job:worker/task:0"
Feeds = dict[tf.Tensor, np.ndarray]
Step = tuple[tf.Tensor, Feeds]  # what to fetch, what to feed


def noise(*shape: int, scale: float = 0.05) -> np.ndarray:
    return (np.random.default_rng(shape).standard_normal(shape) * scale).astype(np.float32)


def ps_variable(*shape: int, num_ps: int = 1) -> tf.Variable:
    """The variables of a graph go to the ps tasks in turn."""
    number = len(tf.global_variables())
    with tf.device("/job:ps/task:%d" % (number % num_ps)):
        seed = [number, 7]
        return tf.Variable(tf.random.stateless_normal(shape, seed, stddev=0.05), use_resource=True)


def fed(value: np.ndarray, feeds: Feeds) -> tf.Tensor:
    placeholder = tf.placeholder(value.dtype, value.shape)
    feeds[placeholder] = value
    return placeholder


def train(loss: tf.Tensor, optimizer: tf.train.Optimizer) -> tf.Tensor:
    with tf.control_dependencies([optimizer.minimize(loss)]):
        return tf.identity(loss)


def dense(x: tf.Tensor, widths: list[int], num_ps: int = 1) -> tf.Tensor:
    for depth, width in enumerate(widths):
        x = tf.nn.relu(x) if depth else x
        x = tf.matmul(x, ps_variable(x.shape[-1], width, num_ps=num_ps))
        x = tf.nn.bias_add(x, ps_variable(width, num_ps=num_ps))
    return x


def class_loss(logits: tf.Tensor) -> tf.Tensor:
    labels = np.arange(logits.shape[0]) % logits.shape[1]
    return tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    )


def null_step() -> Step:
    """One add on one task: the cost of a step itself."""
    feeds: Feeds = {}
    return fed(noise(1), feeds) + 1, feeds


def ps_round_trip() -> Step:
    """One small variable, read from a ps and updated."""
    return train(
        tf.reduce_sum(tf.square(ps_variable(4))), tf.train.GradientDescentOptimizer(0.01)
    ), {}


def many_variables(count: int = 200) -> Step:
    """200 variables of 1 KiB, each read and updated: the cost per tensor that crosses tasks."""
    loss = tf.add_n([tf.nn.l2_loss(ps_variable(256)) for _ in range(count)])
    return train(loss, tf.train.GradientDescentOptimizer(0.01)), {}


def bulk_transfer(rows: int = 4096) -> Step:
    """A 64 MiB variable, read whole by the worker."""
    feeds: Feeds = {}
    with tf.device(PS):
        value = tf.identity(ps_variable(rows, 4096))
    return tf.slice(value, fed(np.array([rows - 96, 4000], np.int32), feeds), [2, 2]), feeds


def dense_training() -> Step:
    """A 784-1024-1024-10 perceptron, batch 128, Adam."""
    feeds: Feeds = {}
    loss = class_loss(dense(fed(noise(128, 784, scale=1), feeds), [1024, 1024, 10]))
    return train(loss, tf.train.AdamOptimizer(1e-4)), feeds


def click_loss(feeds: Feeds, num_ps: int = 1) -> tf.Tensor:
    ids = fed(np.random.default_rng(0).zipf(1.2, (26, 512)) % 100_000, feeds)
    rows = [
        tf.nn.embedding_lookup(ps_variable(100_000, 16, num_ps=num_ps), column)
        for column in tf.unstack(ids)
    ]
    return class_loss(dense(tf.concat(rows, 1), [256, 64, 2], num_ps))


def sparse_training() -> Step:
    """A click model: 26 tables of 100,000 x 16, batch 512, Adagrad."""
    feeds: Feeds = {}
    return train(click_loss(feeds), tf.train.AdagradOptimizer(0.01)), feeds


def sparse_adam() -> Step:
    """Adam on 256 rows of a 1,000,000 x 16 table. It decays the moments of every row."""
    feeds: Feeds = {}
    ids = fed(np.random.default_rng(0).integers(1_000_000, size=256), feeds)
    rows = tf.nn.embedding_lookup(ps_variable(1_000_000, 16), ids)
    return train(tf.reduce_sum(tf.square(rows - 1)), tf.train.AdamOptimizer(0.01)), feeds


def conv_training() -> Step:
    """Three 3x3 convolutions with pooling on 32x32 images, batch 32, momentum."""
    feeds: Feeds = {}
    x = fed(noise(32, 32, 32, 3, scale=1), feeds)
    for channels in (32, 64, 128):
        x = tf.nn.conv2d(x, ps_variable(3, 3, x.shape[-1], channels), 1, "SAME")
        x = tf.nn.max_pool2d(tf.nn.relu(tf.nn.bias_add(x, ps_variable(channels))), 2, 2, "VALID")
    loss = class_loss(dense(tf.reshape(x, [32, -1]), [10]))
    return train(loss, tf.train.MomentumOptimizer(1e-3, 0.9)), feeds


def small_ops() -> Step:
    """10,000 small ops in 10 chains: the executor's cost per node."""
    feeds: Feeds = {}
    chains = tf.unstack(fed(noise(10, 8, scale=1), feeds))
    for _ in range(500):
        chains = [tf.tanh(x) + y for x, y in zip(chains, chains[1:] + chains[:1])]
    return tf.add_n(chains), feeds


def while_loop() -> Step:
    """2,000 turns of a loop with a small body."""
    feeds: Feeds = {}
    start = fed(noise(8), feeds)
    return tf.while_loop(
        lambda i, _: i < 2000, lambda i, x: (i + 1, tf.tanh(x) + start), [0, start]
    )[1], feeds
