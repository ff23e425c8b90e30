"""A stock client's work, for the tests of both packages."""

import numpy as np
import tensorflow.compat.v1 as tf


def assert_trains(target: str, ps: str, worker: str) -> None:
    """Fits a linear model whose weights are on the device `ps`, and checks what it learns."""
    inputs = np.random.default_rng(0).normal(size=(256, 64)).astype(np.float32)
    truth = np.linspace(-1, 1, 64 * 32, dtype=np.float32).reshape(64, 32)
    with tf.Graph().as_default():
        with tf.device(ps):
            weights = tf.Variable(tf.zeros(truth.shape))
        with tf.device(worker):
            errors = tf.matmul(inputs, weights) - inputs @ truth
            update = tf.train.GradientDescentOptimizer(10).minimize(tf.reduce_mean(errors**2))
        with tf.Session(target) as session:
            session.run(weights.initializer)
            for _ in range(100):
                session.run(update)
            np.testing.assert_allclose(session.run(weights), truth, atol=1e-3)
