"""Trains a digit classifier on a cluster of 2 ps and 2 worker tasks, from two clients at once.

    tools/bazel run //examples:digits [-- --steps N]

Only `running_cluster` knows of tensord. The rest is ordinary between-graph replication.

The data is the 1,797 images of 8x8 pixels that scikit-learn ships, from "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), UCI Machine Learning Repository.
"""

import argparse
import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

JOBS = {"ps": 2, "worker": 2}
PIXELS, HIDDEN_UNITS, CLASSES = 64, 128, 10
BATCH_SIZE = 64
LEARNING_RATE = 0.003
STEPS_PER_REPORT = 250
START_SECONDS = 30

ClusterSpec = dict[str, list[str]]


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


def reserve_address(cleanup: contextlib.ExitStack) -> str:
    """A bound socket keeps others off the port, yet lets the task listen there."""
    holder = cleanup.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return "%s:%d" % holder.getsockname()


def await_task(task: subprocess.Popen[bytes], address: str) -> None:
    host, port = address.split(":")
    deadline = time.monotonic() + START_SECONDS
    while task.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((host, int(port)), timeout=1):
            return
        time.sleep(0.01)
    sys.exit(f"The task at {address} did not start.")


@contextlib.contextmanager
def running_cluster(server: str) -> Iterator[ClusterSpec]:
    """Runs one process for each task until the block ends, however it ends."""
    with contextlib.ExitStack() as cleanup:
        spec = {job: [reserve_address(cleanup) for _ in range(size)] for job, size in JOBS.items()}
        flag = ",".join(f"{job}|{';'.join(addresses)}" for job, addresses in spec.items())
        for job, addresses in spec.items():
            for index, address in enumerate(addresses):
                flags = [f"--cluster_spec={flag}", f"--job_name={job}", f"--task_id={index}"]
                # In a group of its own a task misses Ctrl-C, so the clients can stop first.
                task = cleanup.enter_context(subprocess.Popen([server, *flags], process_group=0))
                cleanup.callback(task.kill)
                await_task(task, address)
                print(f"/job:{job}/task:{index} is process {task.pid} at {address}")
        yield spec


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
    parser.add_argument(
        "--server",
        default=os.environ.get("TENSORD", "tensord"),
        help="the binary (default: $TENSORD, else tensord on PATH)",
    )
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
    # Leave by an exception, which stops the tasks on its way out.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    main()
