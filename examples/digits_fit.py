"""An ordinary Keras `Model.fit` under ParameterServerStrategy. No line of it knows of tensord.

    python examples/local_job.py examples/digits_fit.py

Each task runs this file, and TF_CONFIG says which it is. From TensorFlow 2.16 on it needs the
tf-keras package, as Keras 3 cannot fit under this strategy. digits_data.py describes the data.
"""

import argparse
import os

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import tensorflow as tf

from digits_data import CLASSES, PIXELS, add_data_flag, add_noise, load

BATCH_SIZE = 64
STEPS_PER_EPOCH = 250


def augment(images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.reshape(tf.numpy_function(add_noise, [images], tf.float32), [-1, PIXELS]), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=4, help=f"of {STEPS_PER_EPOCH} steps each")
    add_data_flag(parser)
    args = parser.parse_args()

    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if resolver.task_type in ("ps", "worker"):
        tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id).join()
        return

    training, (images, labels) = load(args.data)
    with tf.distribute.ParameterServerStrategy(resolver).scope():
        layers = [tf.keras.layers.Dense(128, "relu"), tf.keras.layers.Dense(CLASSES, "softmax")]
        model = tf.keras.Sequential([tf.keras.Input([PIXELS]), *layers])
        optimizer = tf.keras.optimizers.Adam(0.003)
        model.compile(optimizer, "sparse_categorical_crossentropy", steps_per_execution=10)
    examples = tf.data.Dataset.from_tensor_slices(training).shuffle(2000).repeat()
    batches = examples.batch(BATCH_SIZE).map(augment).prefetch(2)
    model.fit(batches, epochs=args.epochs, steps_per_epoch=STEPS_PER_EPOCH, verbose=2)
    accuracy = (model(images).numpy().argmax(axis=1) == labels).mean()
    print(f"Held-out accuracy: {accuracy:.1%} after {args.epochs} epochs")


if __name__ == "__main__":
    main()
