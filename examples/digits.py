"""Trains a digit classifier on a cluster of 2 ps and 2 worker tasks, from two clients at once.

    tools/bazel run //examples:digits [-- --steps N]

Only `running_cluster` knows of tensord. The rest is ordinary between-graph replication.

The data is the 1,797 images of 8x8 pixels that scikit-learn ships, from "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), UCI Machine Learning Repository.
"""

import argparse
import contextlib
import sys
import threading
import time
from concurrent import futures
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from local_cluster import JOBS, ClusterSpec, add_server_flag, running_cluster
from local_job import exit_on_signals

PIXELS, HIDDEN_UNITS, CLASSES = 64, 128, 10
BATCH_SIZE = 64
LEARNING_RATE = 0.003
STEPS_PER_REPORT = 250


class Digits(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


def load_data() -> tuple[Digits, Digits]:
    """Four fifths to train on, and one fifth that is held out."""
    images, labels = load_digits(return_X_y=True)
    train_images, test_images, train_labels, test_labels = train_test_split(
        images.astype(np.float32) / 16, labels, test_size=0.2, stratify=labels, random_state=0
    )
    return Digits(train_images, train_labels), Digits(test_images, test_labels)


def dense(inputs: tf.Tensor, units: int, name: str) -> tf.Tensor:
    kernel = tf.get_variable(f"{name}/kernel", [inputs.shape[-1], units])
    bias = tf.get_variable(f"{name}/bias", [units], initializer=tf.zeros_initializer())
    return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)


class Client:
    """One worker's graph and session. The clients share the variables, which are on the ps job."""

    def __init__(self, spec: ClusterSpec, index: int) -> None:
        self.index = index
        place = tf.train.replica_device_setter(
            cluster=spec, worker_device=f"/job:worker/task:{index}"
        )
        with tf.Graph().as_default(), tf.device(place):
            tf.set_random_seed(1)
            self.images = tf.placeholder(tf.float32, [None, PIXELS])
            self.labels = tf.placeholder(tf.int64, [None])
            hidden = tf.nn.relu(dense(self.images, HIDDEN_UNITS, "hidden"))
            logits = dense(hidden, CLASSES, "logits")
            self.loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(labels=self.labels, logits=logits)
            )
            hits = tf.equal(tf.argmax(logits, axis=1), self.labels)
            self.accuracy = tf.reduce_mean(tf.cast(hits, tf.float32))
            self.global_step = tf.train.get_or_create_global_step()
            self.update = tf.train.AdamOptimizer(LEARNING_RATE).minimize(
                self.loss, self.global_step
            )
            self.initialize = tf.global_variables_initializer()
            self.session = tf.Session("grpc://" + spec["worker"][index])

    def train(self, data: Digits, steps: int, stop: threading.Event) -> None:
        random = np.random.default_rng(self.index)
        for step in range(1, steps + 1):
            if stop.is_set():
                return
            batch = random.integers(len(data.labels), size=BATCH_SIZE)
            feeds = {self.images: data.images[batch], self.labels: data.labels[batch]}
            loss, _ = self.session.run([self.loss, self.update], feeds)
            if step % STEPS_PER_REPORT == 0:
                # One write, so that the clients' lines do not mix.
                sys.stdout.write(f"worker {self.index}: step {step}/{steps}, loss {loss:.4f}\n")

    def evaluate(self, data: Digits) -> float:
        return self.session.run(self.accuracy, {self.images: data.images, self.labels: data.labels})


def train_together(clients: list[Client], data: Digits, steps: int) -> None:
    stop = threading.Event()
    with futures.ThreadPoolExecutor(len(clients)) as pool:
        try:
            runs = [pool.submit(client.train, data, steps, stop) for client in clients]
            for run in futures.as_completed(runs):
                run.result()
        finally:
            stop.set()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=1500, help="for each client (default: 1500)")
    add_server_flag(parser)
    args = parser.parse_args()
    training, held_out = load_data()

    with running_cluster(args.server) as spec, contextlib.ExitStack() as sessions:
        clients = [Client(spec, index) for index in range(JOBS["worker"])]
        for client in clients:
            sessions.callback(client.session.close)
        chief = clients[0]
        chief.session.run(chief.initialize)

        started = time.perf_counter()
        train_together(clients, training, args.steps)
        seconds = time.perf_counter() - started

        steps = chief.session.run(chief.global_step)
        print(f"{steps} steps in {seconds:.1f} s: {steps / seconds:.0f} steps per second")
        print(f"Held-out accuracy: {chief.evaluate(held_out):.1%} of {len(held_out.labels)} images")


if __name__ == "__main__":
    exit_on_signals()
    main()
