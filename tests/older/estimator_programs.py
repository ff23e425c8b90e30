"""Estimators, trained by the chief and evaluated from their checkpoints. See programs.py."""

import json
import os

import tensorflow as tf

from programs import (
    CLUSTER,
    FEATURES,
    VERSION,
    here,
    need,
    numbers,
    target,
    v1,
    write_examples,
)

columns = v1.feature_column


def run(program):
    need(VERSION < (2, 16))
    v1.Session.reset(target("chief"))
    # In this environment Estimator starts no server, and uses the one at the chief's address.
    task = {"type": "chief", "index": 0}
    config = {"cluster": CLUSTER, "task": task, "environment": "google"}
    os.environ["TF_CONFIG"] = json.dumps(config)
    write_examples()
    return program()


def run_config(**options):
    return tf.estimator.RunConfig(here("model"), tf_random_seed=1, save_summary_steps=2, **options)


def examples():
    return tf.data.experimental.make_batched_features_dataset(
        here("records"), 4, FEATURES, label_key="label", shuffle=False
    )


def train(estimator, input_fn=examples, steps=4):
    tf.estimator.train_and_evaluate(
        estimator, tf.estimator.TrainSpec(input_fn, steps), tf.estimator.EvalSpec(input_fn)
    )
    folder = estimator.model_dir
    names = sorted(name for name, _ in tf.train.list_variables(folder) if name[0] != "_")
    return {name: tf.train.load_variable(folder, name) for name in names}


def words():
    return columns.categorical_column_with_vocabulary_list("words", ["a", "b"], num_oov_buckets=1)


def x():
    return columns.numeric_column("x", 2)


def program_linear_classifier():
    crossed = columns.crossed_column([columns.bucketized_column(x(), [0]), "words"], 6)
    estimator = tf.estimator.LinearClassifier([words(), crossed], config=run_config())
    return train(estimator), estimator.evaluate(examples, 2)


def program_dnn_regressor():
    estimator = tf.estimator.DNNRegressor(
        [3],
        [x(), columns.embedding_column(words(), 2)],
        config=run_config(),
        dropout=0.2,
        batch_norm=True,
    )
    train(estimator, steps=2)
    return train(estimator)  # From the first's checkpoint.


def program_wide_and_deep():
    estimator = v1.estimator.DNNLinearCombinedClassifier(
        linear_feature_columns=[words()],
        dnn_feature_columns=[x(), columns.embedding_column(words(), 2)],
        dnn_hidden_units=[3],
        input_layer_partitioner=v1.fixed_size_partitioner(2),
        config=run_config(),
    )
    return train(estimator), estimator.evaluate(examples, 2)


def model_fn(features, labels, mode):
    weights = v1.get_variable("weights", [2, 2], use_resource=True)
    logits = tf.matmul(features["x"], weights) + v1.get_variable("bias", [2], use_resource=True)
    loss = v1.losses.sparse_softmax_cross_entropy(labels, logits)
    v1.summary.histogram("logits", logits)
    step = v1.train.MomentumOptimizer(0.1, 0.9).minimize(loss, v1.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


def program_custom_with_a_warm_start():
    with tf.Graph().as_default(), v1.Session() as s:
        s.run(v1.Variable(numbers(2, 2), name="weights").initializer)
        path = v1.train.Saver().save(s, here("earlier/model"))
    start = tf.estimator.WarmStartSettings(path, "weights")
    return train(tf.estimator.Estimator(model_fn, config=run_config(), warm_start_from=start))


def dense_examples():
    data = {"x": numbers(8, 2)}, [0, 1] * 4
    return tf.data.Dataset.from_tensor_slices(data).repeat().batch(4)


def program_from_keras():
    with tf.Graph().as_default():
        inputs = tf.keras.Input([2], name="x")
        model = tf.keras.Model(inputs, tf.keras.layers.Dense(1, kernel_initializer="ones")(inputs))
        model.compile(v1.train.AdagradOptimizer(0.1), "mse")
        estimator = v1.keras.estimator.model_to_estimator(model, config=run_config())
    return train(estimator, dense_examples)


def program_with_a_strategy():
    need(VERSION >= (2, 0))  # Stock 1.14 fails to set this one up.
    strategy = v1.distribute.experimental.ParameterServerStrategy()
    estimator = tf.estimator.Estimator(model_fn, config=run_config(train_distribute=strategy))
    return train(estimator, dense_examples)
