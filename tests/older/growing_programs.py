"""tensord.embedding with an older TensorFlow. It must run on Python 3.7.

PYTHON growing_programs.py CLUSTER_JSON FOLDER
"""

import json
import os
import sys

import numpy as np
import tensorflow.compat.v1 as tf

from tensord import embedding

CLUSTER, FOLDER = json.loads(sys.argv[1]), sys.argv[2]
WORDS, LABELS = ["a", "b", "c", "d"], [1.0, -1.0, 2.0, 0.5]


def model_fn(features, labels, mode):
    is_served = mode == tf.estimator.ModeKeys.PREDICT
    table = embedding.Table(
        2, None if is_served else embedding.Adagrad(0.5), "words", admit_after=2
    )
    is_trained = mode == tf.estimator.ModeKeys.TRAIN
    assert len(table.devices) == (len(CLUSTER["ps"]) if is_trained else 1), table.devices
    scores = tf.reduce_sum(table(features["word"], is_trained), 1) + tf.get_variable("bias", [])
    if is_served:
        return tf.estimator.EstimatorSpec(mode, {"score": scores})
    loss, step = tf.reduce_mean(tf.square(scores - labels)), None
    if is_trained:
        optimizer = embedding.wrap(tf.train.GradientDescentOptimizer(0.1))
        step = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


def examples():
    return tf.data.Dataset.from_tensors(({"word": WORDS}, LABELS)).repeat()


def main():
    # In this environment Estimator starts no server, and uses the one at the chief's address.
    task = {"type": "chief", "index": 0}
    os.environ["TF_CONFIG"] = json.dumps(
        {"cluster": CLUSTER, "task": task, "environment": "google"}
    )
    estimator = tf.estimator.Estimator(model_fn, FOLDER)
    estimator.train(examples, max_steps=20)
    tf.Session.reset("grpc://" + CLUSTER["chief"][0])
    estimator.train(examples, max_steps=40)
    assert estimator.get_variable_value("words/step") == 40
    assert estimator.evaluate(examples, 1)["loss"] < 1e-3

    tf.Session.reset("grpc://" + CLUSTER["chief"][0])
    warm = tf.estimator.Estimator(model_fn, FOLDER + "/warm", warm_start_from=FOLDER)
    assert warm.train(examples, max_steps=1).evaluate(examples, 1)["loss"] < 1e-3

    def receiver():
        inputs = {"word": tf.placeholder(tf.string, [None])}
        return tf.estimator.export.ServingInputReceiver(inputs, inputs)

    exported = estimator.export_saved_model(FOLDER + "/export", receiver)
    with tf.Graph().as_default(), tf.Session() as session:
        signature = tf.saved_model.load(session, ["serve"], exported).signature_def[
            "serving_default"
        ]
        scores = session.run(
            signature.outputs["score"].name, {signature.inputs["word"].name: WORDS}
        )
    np.testing.assert_allclose(scores, LABELS, atol=0.05)


main()
