"""What a team that trains recommenders with ParameterServerStrategy does.

Every test passes with LAYOUT=stock, but for those marked `beyond_stock`. test_eager_status.py has
the status page.
"""

import os
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.debug.lib import debug_events_reader

from cluster import Cluster, reserve_port
from faults_support import eventually
from programs_eager import WORKER, coordinate, failure_of, run

Dataset = tf.data.Dataset
FEATURES = np.random.RandomState(0).randn(64, 3).astype("float32")
LABELS = (FEATURES.sum(axis=1, keepdims=True) > 0).astype("float32")


@pytest.fixture(scope="module")
def tasks():
    """One worker, so that steps run in order."""
    with Cluster({"ps": 2, "worker": 1}) as running:
        yield running


def first_element(coordinator, source):
    iterator = iter(coordinator.create_per_worker_dataset(source))
    return coordinator.schedule(tf.function(lambda it: next(it)), args=(iterator,)).fetch().tolist()


# Input.


def read_from_data_service(spec):
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer(service.DispatcherConfig(port=reserve_port()))
    address = dispatcher.target.split("://")[1]
    worker = service.WorkerServer(service.WorkerConfig(address, port=reserve_port()))
    shared = service.distribute("distributed_epoch", dispatcher.target, job_name="train")
    batch = first_element(coordinate(spec)[1], lambda: Dataset.range(8).batch(4).apply(shared))
    del worker
    return batch


def test_workers_read_from_the_tf_data_service(tasks):
    assert run(read_from_data_service, tasks) == [0, 1, 2, 3]


def read_python_map(spec):
    def double(x):
        return tf.ensure_shape(tf.numpy_function(lambda v: v * 2, [x], tf.int64), [4])

    return first_element(coordinate(spec)[1], lambda: Dataset.range(8).batch(4).map(double))


def test_a_dataset_function_may_call_python(tasks):
    assert run(read_python_map, tasks) == [0, 2, 4, 6]


def small_model(keras, **compile_arguments):
    layer = keras.layers.Dense(1, "sigmoid", kernel_initializer="zeros")
    model = keras.Sequential([keras.Input([3]), layer])
    model.compile(keras.optimizers.SGD(0.5), "binary_crossentropy", **compile_arguments)
    return model


def batches():
    return Dataset.from_tensor_slices((FEATURES, LABELS)).batch(8)


def fit_on_python_input(spec):
    import tf_keras as keras

    local = small_model(keras)
    local.fit(batches(), steps_per_epoch=4, verbose=0)
    expected = local.get_weights()[0]
    with coordinate(spec)[0].scope():
        model = small_model(keras)

    def same(x):
        return tf.ensure_shape(tf.numpy_function(np.copy, [x], tf.float32), [None, 3])

    model.fit(batches().repeat().map(lambda x, y: (same(x), y)), steps_per_epoch=4, verbose=0)
    return model.get_weights()[0], expected


def test_fit_takes_a_plain_dataset_that_calls_python(tasks):
    """from_generator fails alike, but stock hangs on it too often to be a reference."""
    np.testing.assert_allclose(*run(fit_on_python_input, tasks), rtol=1e-4)


# Debugging.


def log_of_zero_with_numerics_checked(spec):
    tf.debugging.enable_check_numerics()
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        zero = tf.Variable(0.0)
    healthy = coordinator.schedule(tf.function(lambda: tf.exp(zero) - 3)).fetch()
    return healthy, failure_of(coordinator, tf.function(lambda: tf.math.log(zero)))


def test_enable_check_numerics_passes_a_healthy_step_and_stops_at_an_infinity(tasks):
    healthy, (kind, message) = run(log_of_zero_with_numerics_checked, tasks)
    assert (healthy, kind) == (-2.0, "InvalidArgumentError")
    assert "-Inf" in message


def look_up_an_unknown_user(spec):
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        table, user = tf.Variable(tf.ones([10, 2])), tf.Variable(36)

    def user_tower():
        return tf.gather(table, user, name="user_lookup")

    return failure_of(coordinator, tf.function(user_tower))


@pytest.fixture(scope="module")
def lookup_error(tasks):
    kind, message = run(look_up_an_unknown_user, tasks)
    assert kind == "InvalidArgumentError" and "36 is not in [0, 10)" in message
    return message


def test_a_failed_step_shows_the_python_line_that_made_the_op(lookup_error):
    assert "Detected at node user_lookup defined at" in lookup_error
    assert "in user_tower" in lookup_error


MODES = ["NO_TENSOR", "CURT_HEALTH", "CONCISE_HEALTH", "FULL_HEALTH", "SHAPE", "FULL_TENSOR"]


def dump_in_each_mode(spec, folder):
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        values = tf.Variable([[1.0, 0.0, -1.0]])
    for mode in MODES:
        writer = tf.debugging.experimental.enable_dump_debug_info(
            f"{folder}/{mode}", mode, circular_buffer_size=-1, op_regex="Log"
        )
        coordinator.schedule(tf.function(lambda: tf.math.log(values), autograph=False)).fetch()
        writer.FlushNonExecutionFiles()
        tf.debugging.experimental.disable_dump_debug_info()


def dumped_values(folder):
    with debug_events_reader.DebugDataReader(str(folder)) as reader:
        reader.update()
        traces = reader.graph_execution_traces()
        assert {(trace.op_type, trace.device_name) for trace in traces} <= {("Log", WORKER % 0)}
        return [reader.graph_execution_trace_to_tensor_value(trace) for trace in traces]


@pytest.mark.beyond_stock("a task keeps its debug events in a buffer that no one flushes")
def test_dump_debug_info_has_the_values_of_the_workers(tasks, tmp_path):
    run(dump_in_each_mode, tasks, tmp_path)
    dumped = {mode: dumped_values(tmp_path / mode) for mode in MODES}
    np.testing.assert_equal(dumped.pop("FULL_TENSOR")[0], [[0, -np.inf, np.nan]])
    # A summary starts with the debugger's number for the tensor.
    assert {mode: [each[1:].tolist() for each in dumped[mode]] for mode in dumped} == {
        "NO_TENSOR": [[]],
        "CURT_HEALTH": [[1]],
        "CONCISE_HEALTH": [[3, 1, 0, 1]],
        "FULL_HEALTH": [[-1, 1, 2, 3, 1, 0, 1, 0, 1, 0]],
        "SHAPE": [[1, 2, 3, 1, 3, 0, 0, 0, 0]],
    }


def dump_a_long_loop(spec, folder):
    coordinator = coordinate(spec)[1]
    writer = tf.debugging.experimental.enable_dump_debug_info(
        str(folder), "FULL_TENSOR", circular_buffer_size=2, op_regex="Log"
    )

    @tf.function(autograph=False)
    def count():
        def step(x, _):
            return x + 1, tf.math.log(x)

        return tf.while_loop(lambda x, _: x <= 50, step, [1.0, 0.0], parallel_iterations=1)

    coordinator.schedule(count).fetch()
    writer.FlushNonExecutionFiles()


@pytest.mark.beyond_stock("a task never writes its circular buffer")
def test_the_circular_buffer_of_a_dump_is_written_when_the_steps_pause(tasks, tmp_path):
    run(dump_a_long_loop, tasks, tmp_path)
    assert eventually(lambda: np.allclose(dumped_values(tmp_path)[-1:] or 0, np.log(50)))
    values = dumped_values(tmp_path)
    assert len(values) < 50
    np.testing.assert_allclose(values[-2:], np.log([49, 50]), rtol=1e-6)


# Getting started.


def start_with_the_coordination_service(spec):
    os.environ["TF_PSS_ENABLE_COORDINATION_SERVICE"] = "1"
    with pytest.raises(tf.errors.UnimplementedError) as raised:
        coordinate(spec)
    return raised.value.message


@pytest.mark.beyond_stock("it has a coordination service")
def test_the_coordination_service_is_refused_at_the_start_by_name(tasks):
    message = run(start_with_the_coordination_service, tasks)
    assert "Unset TF_PSS_ENABLE_COORDINATION_SERVICE" in message


def train_and_export_gru(spec, folder):
    import tf_keras as keras

    with coordinate(spec)[0].scope():
        model = keras.Sequential([keras.Input([3, 1]), keras.layers.GRU(1)])
        model.compile("sgd", "mse")
    model.fit(batches().map(lambda x, y: (x[..., None], y)), steps_per_epoch=1, verbose=0)
    model.save(folder)


@pytest.mark.beyond_stock("it has no such command")
def test_check_accepts_a_gru_model_that_has_just_trained(tasks, tmp_path):
    """Keras saves a cuDNN variant beside each GRU and LSTM, which no CPU task ever runs."""
    run(train_and_export_gru, tasks, str(tmp_path))
    done = subprocess.run(
        [os.environ["TENSORD"], "check", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
