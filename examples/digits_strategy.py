"""Trains the digit classifier with TensorFlow 2's ParameterServerStrategy and Keras layers.

    tools/bazel run //examples:digits_strategy [-- --epochs N --export FOLDER]

This process is the coordinator. Its 2 ps and 2 worker tasks are tensord, which only
`running_cluster` knows. digits.py says where the data comes from.
"""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Iterator

import tensorflow as tf

from digits import BATCH_SIZE, CLASSES, HIDDEN_UNITS, LEARNING_RATE, PIXELS, Digits, load_data
from local_cluster import ClusterSpec, add_server_flag, running_cluster
from local_job import exit_on_signals, reserve_address

STEPS_PER_EPOCH = 250


class Trainer:
    """The model's variables are on the ps job, and each step runs on whichever worker is free."""

    def __init__(self, spec: ClusterSpec, data: Digits) -> None:
        resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
            tf.train.ClusterSpec(spec), rpc_layer="grpc"
        )
        self.strategy = tf.distribute.ParameterServerStrategy(resolver)
        self.coordinator = tf.distribute.coordinator.ClusterCoordinator(self.strategy)
        with self.strategy.scope():
            self.model = tf.keras.Sequential(
                [
                    tf.keras.Input([PIXELS]),
                    tf.keras.layers.Dense(HIDDEN_UNITS, activation="relu"),
                    tf.keras.layers.Dense(CLASSES),
                ]
            )
            self.optimizer = tf.keras.optimizers.Adam(LEARNING_RATE)
            self.optimizer.build(self.model.trainable_variables)
            self.loss = tf.keras.metrics.Mean()
            # Keras reads and then writes its own counter, so concurrent steps would lose counts.
            self.steps = tf.Variable(0)

        def batches() -> tf.data.Dataset:
            examples = tf.data.Dataset.from_tensor_slices(tuple(data))
            return examples.shuffle(len(data.labels)).repeat().batch(BATCH_SIZE)

        self.iterator = iter(self.coordinator.create_per_worker_dataset(batches))
        self.step = tf.function(self._step)

    def _step(self, iterator: Iterator[tuple[tf.Tensor, tf.Tensor]]) -> None:
        self.strategy.run(self._learn, next(iterator))
        self.steps.assign_add(1)

    def _learn(self, images: tf.Tensor, labels: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, self.model(images))
            loss = tf.nn.compute_average_loss(losses)
        weights = self.model.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        self.loss.update_state(loss)

    def train_epoch(self) -> float:
        """Returns the mean loss."""
        self.loss.reset_state()
        for _ in range(STEPS_PER_EPOCH):
            self.coordinator.schedule(self.step, args=[self.iterator])
        self.coordinator.join()
        return float(self.loss.result())

    def evaluate(self, data: Digits) -> float:
        guesses = tf.argmax(self.model(data.images), axis=1).numpy()
        return float((guesses == data.labels).mean())

    def export(self, folder: str) -> None:
        module = tf.Module()
        module.weights = [weight.value for weight in self.model.variables]
        module.serve = tf.function(self.model, input_signature=[tf.TensorSpec([None, PIXELS])])
        tf.saved_model.save(module, folder)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--epochs", type=int, default=6, help=f"of {STEPS_PER_EPOCH} steps each (default: 6)"
    )
    parser.add_argument("--export", help="an absolute path for the trained SavedModel")
    add_server_flag(parser)
    args = parser.parse_args()
    training, held_out = load_data()

    with running_cluster(args.server) as spec, contextlib.ExitStack() as ports:
        # The tasks call back to the coordinator, so it has an address too.
        trainer = Trainer({**spec, "chief": [reserve_address(ports)]}, training)
        started = time.perf_counter()
        for epoch in range(1, args.epochs + 1):
            print(f"epoch {epoch}/{args.epochs}, loss {trainer.train_epoch():.4f}")
        seconds = time.perf_counter() - started

        steps = int(trainer.steps.numpy())
        print(f"{steps} steps in {seconds:.1f} s: {steps / seconds:.0f} steps per second")
        accuracy = trainer.evaluate(held_out)
        print(f"Held-out accuracy: {accuracy:.1%} of {len(held_out.labels)} images")
        if args.export:
            trainer.export(args.export)


if __name__ == "__main__":
    exit_on_signals()
    main()
    sys.stdout.flush()
    os._exit(0)  # Or TensorFlow would tidy up on the stopped tasks, and log each failure.
