"""An ordinary Estimator job, for TensorFlow 1.14 to 2.15. No line of it knows of tensord.

    python examples/local_job.py examples/digits_estimator.py --model_dir /tmp/digits

Each task runs this file, and TF_CONFIG says which it is. digits_data.py describes the data.
"""

import argparse

import tensorflow.compat.v1 as tf

from digits_data import CLASSES, PIXELS, add_data_flag, add_noise, load

BATCH_SIZE = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model_dir", required=True, help="an absolute path that all tasks share")
    parser.add_argument("--steps", type=int, default=1500)
    add_data_flag(parser)
    args = parser.parse_args()
    training, held_out = load(args.data)

    def augment(images: tf.Tensor, labels: tf.Tensor) -> object:
        noisy = tf.numpy_function(add_noise, [images], tf.float32)
        return {"pixels": tf.reshape(noisy, [-1, PIXELS])}, labels

    def training_input() -> tf.data.Dataset:
        examples = tf.data.Dataset.from_tensor_slices(training).shuffle(2000).repeat()
        return examples.batch(BATCH_SIZE).map(augment).prefetch(2)

    def held_out_input() -> tf.data.Dataset:
        return tf.data.Dataset.from_tensors(({"pixels": held_out[0]}, held_out[1]))

    estimator = tf.estimator.DNNClassifier(
        hidden_units=[128],
        feature_columns=[tf.feature_column.numeric_column("pixels", [PIXELS])],
        n_classes=CLASSES,
        optimizer=lambda: tf.train.AdamOptimizer(0.003),
        model_dir=args.model_dir,
    )
    tf.estimator.train_and_evaluate(
        estimator,
        tf.estimator.TrainSpec(training_input, args.steps),
        tf.estimator.EvalSpec(held_out_input),
    )
    if estimator.config.is_chief:
        scores = estimator.evaluate(held_out_input)
        print(f"Held-out accuracy: {scores['accuracy']:.1%} after {scores['global_step']} steps")


if __name__ == "__main__":
    main()
