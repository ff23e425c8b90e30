"""Runs the programs of one file against a cluster, in the interpreter of the TensorFlow under test.

    PYTHON programs.py MODULE CLUSTER_JSON RESULTS_FILE NAME...

A program is a function `program_NAME()` that returns what is to equal stock's. This file and the
programs must run on Python 3.7.
"""

import importlib
import json
import os
import sys
import tempfile
import traceback

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])
CLUSTER = json.loads(sys.argv[2])


class NotInThisVersion(Exception):
    pass


def need(condition):
    if not condition:
        raise NotInThisVersion


def target(job="worker"):
    return "grpc://" + CLUSTER[job][0]


def here(name):
    """A path in the program's own folder."""
    return os.path.abspath(name)


def numbers(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


def config(**fields):
    return v1.ConfigProto(operation_timeout_in_ms=120000, allow_soft_placement=True, **fields)


def on_cluster(job="worker"):
    worker = "/job:%s/task:0" % job
    return v1.device(v1.train.replica_device_setter(cluster=CLUSTER, worker_device=worker))


def session(**fields):
    """With everything initialized."""
    s = v1.Session(target(), config=config(**fields))
    s.run([v1.global_variables_initializer(), v1.local_variables_initializer()])
    s.run(v1.tables_initializer())
    return s


def in_new_graph(program):
    v1.disable_v2_behavior()
    v1.Session.reset(target())
    with tf.Graph().as_default(), on_cluster():
        v1.set_random_seed(1)
        return program()


def write_examples(name="records", count=12):
    with tf.io.TFRecordWriter(here(name)) as writer:
        for i in range(count):
            example = tf.train.Example()
            feature = example.features.feature
            feature["x"].float_list.value.extend(numbers(2, seed=i))
            feature["label"].int64_list.value.append(i % 2)
            feature["words"].bytes_list.value.extend([b"a", b"b", b"c"][: 1 + i % 3])
            writer.write(example.SerializeToString())
    return here(name)


FEATURES = {
    "x": tf.io.FixedLenFeature([2], tf.float32),
    "label": tf.io.FixedLenFeature([], tf.int64),
    "words": tf.io.VarLenFeature(tf.string),
}


def plain(value):
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if hasattr(value, "to_list"):
        return value.to_list()
    return np.asarray(value).tolist()


def main():
    module = importlib.import_module(sys.argv[1])
    folder = os.path.dirname(sys.argv[3])
    for name in sys.argv[4:]:
        os.chdir(tempfile.mkdtemp(prefix=name, dir=folder))
        try:
            result = {"value": module.run(getattr(module, "program_" + name))}
        except NotInThisVersion:
            result = {}
        except Exception:
            result = {"error": traceback.format_exc()}
        with open(sys.argv[3], "a") as file:
            print(json.dumps([name, result], default=plain), file=file)
    os._exit(0)  # A coordinator's threads, or a failed program's, would keep the process.


if __name__ == "__main__":
    importlib.import_module("programs").main()  # The copy that the programs import.
