"""Trains one model with growing tables and with hashed ones, and prints their quality and memory.

It reads handwritten digits as a recommender reads a click: as a bag of sparse ids. Each id crosses
two nearby pixels and their grey levels, and its row has a score for each digit. digits_data.py
says where the data is from.
"""

import argparse
import contextlib
import http.client
import itertools
import re
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

import digits_data
from digits_data import CLASSES, PIXELS
from local_cluster import ClusterSpec, add_server_flag, running_cluster
from local_job import reserve_address
from tensord import embedding

BATCH, RATE = 32, 0.05
Lookup = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]  # Gives scores, and the table's rows.


def crosses(images: np.ndarray) -> np.ndarray:
    """612 ids for each image, spread over all of int64."""
    first, second = np.array(
        [
            (a, b)
            for a, b in itertools.combinations(range(PIXELS), 2)
            if abs(a // 8 - b // 8) <= 2 and abs(a % 8 - b % 8) <= 2
        ]
    ).T
    levels = np.rint(images * 16).astype(np.int64)
    return (first << 56) + (second << 48) + (levels[:, first] << 8) + levels[:, second]


def growing(admit_after: int) -> Lookup:
    def lookup(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        table = embedding.Table(
            CLASSES, embedding.Adagrad(RATE), "crosses", initializer=0, admit_after=admit_after
        )
        return table.pooled(ids, combiner="sum"), table.size()

    return lookup


def hashed(rows: int) -> Lookup:
    def lookup(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        table = tf.get_variable("crosses", [rows, CLASSES], initializer=tf.zeros_initializer())
        fingerprints = tf.bitcast(tf.fingerprint(tf.reshape(ids, [-1])), tf.int64)
        buckets = tf.reshape(fingerprints % rows, tf.shape(ids))
        return tf.reduce_sum(tf.nn.embedding_lookup(table, buckets), 1), tf.constant(rows)

    return lookup


def bytes_held(status_addresses: list[str]) -> int:
    """By the variables and the tables of the ps tasks."""
    total = 0
    for address in status_addresses:
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            connection.request("GET", "/metrics")
            metrics = connection.getresponse().read().decode()
        total += sum(
            map(int, re.findall(r"(?m)^tensord_(?:variable|table)_bytes\S* (\d+)", metrics))
        )
    return total


def train_and_report(
    name: str, lookup: Lookup, args: argparse.Namespace, spec: ClusterSpec, status: list[str]
) -> None:
    train, held_out = [(crosses(images), labels) for images, labels in digits_data.load(args.data)]
    with tf.Graph().as_default(), tf.device(tf.train.replica_device_setter(cluster=spec)):
        ids, labels = tf.placeholder(tf.int64, [None, None]), tf.placeholder(tf.int64, [None])
        scores, size = lookup(ids)
        loss = tf.losses.sparse_softmax_cross_entropy(labels, scores)
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(scores, 1), labels), tf.float32))
        step = embedding.wrap(tf.train.AdagradOptimizer(RATE)).minimize(loss)
        config = tf.ConfigProto(isolate_session_state=True)
        with tf.Session("grpc://" + spec["worker"][0], config=config) as session:
            session.run(tf.global_variables_initializer())
            for _, at in itertools.product(range(args.epochs), range(0, len(train[0]), BATCH)):
                session.run(
                    step, {ids: train[0][at : at + BATCH], labels: train[1][at : at + BATCH]}
                )
            results = session.run([accuracy, loss, size], {ids: held_out[0], labels: held_out[1]})
            mib = bytes_held(status) / 2**20
            print("{:32}{:9.1%}{:10.3f}{:11,}{:9.1f}".format(name, *results, mib))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--epochs", type=int, default=1)
    digits_data.add_data_flag(parser)
    add_server_flag(parser)
    args = parser.parse_args()
    tf.logging.set_verbosity(tf.logging.ERROR)
    with contextlib.ExitStack() as cleanup:
        status = [reserve_address(cleanup) for _ in range(2)]
        flags = {("ps", i): ["--http_port=" + at.split(":")[1]] for i, at in enumerate(status)}
        spec = cleanup.enter_context(running_cluster(args.server, flags))
        print(f"{'Table':32}{'Accuracy':>9}{'Log loss':>10}{'Rows':>11}{'MiB':>9}")
        for name, lookup in {
            "growing": growing(admit_after=1),
            "growing, admit_after=3": growing(admit_after=3),
            **{f"hashed, 2^{bits}": hashed(2**bits) for bits in (10, 13, 17, 21)},
        }.items():
            train_and_report(name, lookup, args, spec, status)


if __name__ == "__main__":
    main()
