"""Prints what py_func and its kin give on a server of this process, in any TensorFlow."""

import json
import re
import threading

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
CALLS_AT_ONCE = 12
SERVER = tf.train.Server.create_local_server(
    tf.ConfigProto(inter_op_parallelism_threads=2 * CALLS_AT_ONCE)
)
seen = {}


def describe(value):
    if isinstance(value, list):
        return [describe(each) for each in value]
    return repr([type(value).__name__, np.asarray(value).dtype.name, np.asarray(value).tolist()])


def check(name, build, runs=1):
    seen[name] = []
    with tf.Graph().as_default(), tf.Session(SERVER.target) as session:
        fetches = build()
        for _ in range(runs):
            try:
                seen[name].append(describe(session.run(fetches)))
            except tf.errors.OpError as error:
                reasons = re.findall(
                    r"on purpose|expects [\w ]+|Could not find callback", str(error)
                )
                assert "tensord_callback" not in str(error)
                seen[name].append([type(error).__name__, sorted(set(reasons))])


def echo(value, dtype, call):
    """Gives the value back, with what the function saw of it."""
    return call(
        lambda x: (x, repr(x).split("id=")[0]), [tf.constant(value, dtype)], [dtype, tf.string]
    )


def raising(error):
    def fail():
        raise error

    return fail


def gradient():
    x = tf.constant([1.0, -2.0])
    y = tf.py_function(lambda a: tf.reduce_sum(a**3), [x], tf.float32)
    return [y, *tf.gradients(y, x)]


def effects():
    calls = []
    with tf.control_dependencies([tf.py_func(lambda: calls.append(1), [], [])]):
        with tf.control_dependencies([tf.py_function(lambda: calls.append(1), [], [])]):
            return tf.py_func(lambda: np.int32(len(calls)), [], tf.int32)


def meeting():
    barrier = threading.Barrier(CALLS_AT_ONCE, timeout=100)
    return tf.add_n([tf.py_func(barrier.wait, [], tf.int64) for _ in range(CALLS_AT_ONCE)])


def nested():
    with tf.Graph().as_default():
        inner, session = tf.py_func(lambda: 5, [], tf.int64), tf.Session(SERVER.target)
    return tf.py_func(lambda: session.run(inner) + 1, [], tf.int64)


def large():
    doubled = tf.py_func(lambda x: x * 2, [tf.range(5_000_000, dtype=tf.int64)], tf.int64)
    return tf.reduce_sum(doubled)


def loop():
    def body(i):
        return tf.reshape(tf.py_func(lambda x: x + np.int32(3), [i], tf.int32), [])

    return tf.while_loop(lambda i: i < 100, body, [0])


def generated(rows, *args):
    def build():
        data = tf.data.Dataset.from_generator(rows, tf.int64, [], args).repeat(2)
        data = data.map(lambda x: tf.py_func(lambda v: v * 10, [x], tf.int64), 4)
        return tf.data.make_one_shot_iterator(data).get_next()

    return build


def broken_rows():
    yield 1
    raise ValueError("on purpose")


VALUES = [
    (1.5, tf.float32),
    ([[1, 2], [3, 4]], tf.int64),
    ([], tf.float64),
    ([True, False], tf.bool),
    ([0.5], tf.float16),
    ([200], tf.uint8),
    (True, tf.bool),
    (np.zeros([2, 0]), tf.int32),
    ([1 + 2j], tf.complex64),
    (b"a\0b\0", tf.string),
    ([[b"", b"\xff\0"]], tf.string),
]
ERRORS = [ValueError, TypeError, StopIteration, MemoryError, NotImplementedError, KeyError]

for kind, call in {"numpy": tf.py_func, "eager": tf.py_function}.items():
    check(f"{kind} values", lambda call=call: [echo(*value, call) for value in VALUES])
    for error in [*ERRORS, SystemExit]:
        fail = raising(error("on purpose"))
        check(f"{kind} {error.__name__}", lambda call=call, fail=fail: call(fail, [], tf.int64))
    check(f"{kind} too few", lambda call=call: call(lambda: 1, [], [tf.int64, tf.int64]))
check("wrong type", lambda: tf.py_func(lambda: 1.0, [], tf.int64))
check("unicode", lambda: tf.py_func(lambda: np.array(["é", "ab"]), [], tf.string))
check("transposed", lambda: tf.py_func(lambda x: x.T[::-1], [[[1, 2, 3], [4, 5, 6]]], tf.int32))
check("bfloat16", lambda: tf.py_func(lambda x: x, [tf.cast([1.5, 2], tf.bfloat16)], tf.bfloat16))
check("stateless", lambda: tf.py_func(lambda x: x + 1, [1.0], tf.float64, stateful=False))
check("unknown token", lambda: tf.raw_ops.PyFunc(input=[], token="absent", Tout=[tf.int64]))
check("gradient", gradient, runs=2)
check("effects", effects, runs=2)
check("meeting", meeting)
check("nested", nested)
check("large", large)
check("loop", loop)
check("generator", generated(lambda count: range(count), 2), runs=5)
check("broken generator", generated(broken_rows), runs=2)

# The program ends with a session open, and a generator that is read in the background.
endless = tf.data.Dataset.from_generator(lambda: iter(int, 1), tf.int64).prefetch(10**6)
left_open = tf.Session(SERVER.target)
left_open.run(tf.data.make_one_shot_iterator(endless).get_next())
print(json.dumps(seen), flush=True)
