"""What a worker registers on a ps for a function, and sends it at each call.

The ps is behind a relay that records both. Graphs are those that Keras really makes, and the
expected values come from stock TensorFlow in the client's own process.
"""

import collections
import os
import types
from concurrent import futures

import grpc
import numpy as np
import pytest
import tensorflow as tf

import wire
from cluster import Cluster
from programs_common import assert_same, noise
from programs_eager import PS, coordinate, run

pytestmark = pytest.mark.skipif(
    os.environ.get("LAYOUT", "all") not in ("all", "worker"), reason="the worker is stock's"
)

IDS = np.random.RandomState(0).randint(6, size=(8, 3)).astype("int32")  # Many repeats.
LABELS = noise("labels", 8, 1)
STEPS = 4


class Relay(grpc.GenericRpcHandler):
    """Passes every call on to a task, which looks like a stock one from outside."""

    def __init__(self, address):
        self.graphs = {}  # By session and handle.
        self.feeds = collections.defaultdict(list)  # Likewise, how many each call sent.
        self.channel = grpc.insecure_channel(address, wire.CHANNEL_OPTIONS)
        self.server = grpc.server(futures.ThreadPoolExecutor(64), [self])
        self.address = "127.0.0.1:%d" % self.server.add_insecure_port("127.0.0.1:0")
        self.server.start()

    def service(self, details):
        path = details.method
        if path.endswith("/StreamingEnqueue"):
            stream = self.channel.stream_stream(path)
            return grpc.stream_stream_rpc_method_handler(lambda requests, _: stream(requests))
        return grpc.unary_unary_rpc_method_handler(lambda *call: self.forward(path, *call))

    def forward(self, path, request, context):
        try:
            response = self.channel.unary_unary(path)(request)
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
        if path.endswith("/GetStatus"):
            status = wire.pb.GetStatusResponse.FromString(response)
            status.DiscardUnknownFields()
            return status.SerializeToString()
        if path.endswith("/RegisterGraph"):
            handle = wire.pb.RegisterGraphResponse.FromString(response).graph_handle
            call = wire.pb.RegisterGraphRequest.FromString(request)
            self.graphs[call.session_handle, handle] = call.graph_def
        if path.endswith("/RunGraph"):
            call = wire.pb.RunGraphRequest.FromString(request)
            self.feeds[call.session_handle, call.graph_handle].append(len(call.send))
        return response

    def partitions(self, scope):
        """Those that have run, and have a node whose name contains `scope`."""
        return [
            types.SimpleNamespace(nodes=self.graphs[handle].node, feeds=feeds)
            for handle, feeds in self.feeds.items()
            if any(scope in node.name for node in self.graphs[handle].node)
        ]


def ops_of(partition):
    return collections.Counter(node.op for node in partition.nodes)


def signals_of(partition):
    """The transfers that carry only a control edge."""
    constants = {node.name for node in partition.nodes if node.op == "Const"}
    return sum(node.op == "_Send" and node.input[0] in constants for node in partition.nodes)


def new_model(keras, name):
    model = keras.Sequential(
        [
            keras.Input([3], dtype="int32"),
            keras.layers.Embedding(6, 4, name=name + "_table"),
            keras.layers.Flatten(),
            keras.layers.Dense(1),
        ]
    )
    shapes = [weight.shape for weight in model.weights]
    model.set_weights([noise("w%d" % i, *shape, scale=0.3) for i, shape in enumerate(shapes)])
    return model


def fit(name, scope, _call):
    import tf_keras as keras

    optimizers = keras.optimizers if name == "fit_current" else keras.optimizers.legacy
    with scope:
        model = new_model(keras, name)
        repeats = 2 if name == "fit_loop" else 1
        model.compile(optimizers.Adagrad(0.1), "mse", ["mae"], steps_per_execution=repeats)
    batches = tf.data.Dataset.from_tensors((IDS, LABELS)).repeat()
    history = model.fit(batches, steps_per_epoch=STEPS, verbose=0).history
    return model.get_weights(), history["loss"], history["mae"]


def custom_loop(name, scope, call):
    """Keras 3 cannot fit under this strategy. Its Adagrad has an If for sparse gradients."""
    import keras

    with scope:
        model = new_model(keras, name)
        variables = model.trainable_variables
        if name == "keras3_own":
            optimizer = keras.optimizers.Adagrad(0.1)
            optimizer.build(variables)
        else:
            optimizer = tf.compat.v1.train.AdagradOptimizer(0.1)
            variables = [variable.value for variable in variables]

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            errors = model(tf.constant(IDS)) - LABELS
            loss = tf.reduce_mean(errors**2)
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss, tf.reduce_max(errors)

    return call(step), model.get_weights()


def gated_gradients(name, scope, call):
    """GradientTape makes no gates, but an optimizer's compute_gradients does."""
    import keras

    with scope:
        layer = keras.layers.Dense(
            1, use_bias=False, kernel_initializer="ones", name=name + "_table"
        )
        layer.build([None, 3])
    optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.01)

    def step():
        with tf.device(layer.kernel.value.device):  # So that the relay sees the products.
            loss = tf.reduce_mean(layer(tf.cast(IDS, tf.float32)) ** 2)
            gradients = optimizer.compute_gradients(loss, [layer.kernel.value])
        layer.kernel.assign_sub(0.01 * gradients[0][0])
        return loss

    return call(step), layer.get_weights()


CASES = {
    "fit_current": fit,
    "fit_legacy": fit,
    "fit_loop": fit,
    "keras3_own": custom_loop,
    "keras3_v1": custom_loop,
    "gated": gated_gradients,
    "unoptimized_v1": custom_loop,
    "unoptimized_gates": gated_gradients,
}


def train_each(spec, names):
    def call_here(step):
        function = tf.function(step)
        return [tf.nest.map_structure(float, function()) for _ in range(STEPS)]

    def call_there(step):
        function = tf.function(lambda: strategy.run(step))
        results = [coordinator.schedule(function).fetch() for _ in range(STEPS)]
        return tf.nest.map_structure(float, results)

    expected = {name: CASES[name](name, tf.device(None), call_here) for name in names}
    if names[0].startswith("unoptimized"):
        tf.config.optimizer.set_experimental_options({"dependency_optimization": False})
    strategy, coordinator = coordinate(spec)
    return {
        name: (CASES[name](name, strategy.scope(), call_there), expected[name]) for name in names
    }


@pytest.fixture(scope="module")
def ps():
    with Cluster({"ps": 1, "worker": 1}) as cluster:
        relay = Relay(cluster.address("ps"))
        relay.spec = {**cluster.spec, "ps": [relay.address]}
        yield relay
        relay.server.stop(0)
        relay.channel.close()


@pytest.fixture(scope="module")
def trained(ps):
    """Gives the partition of a case's training step, once its values have been checked."""
    values = {}

    def partition_of(name):
        if name not in values:
            if name.startswith("fit"):
                pytest.importorskip("tf_keras")
            kind = next((each for each in ("fit", "unoptimized") if name.startswith(each)), None)
            group = [case for case in CASES if case.startswith(kind or ("keras3", "gated"))]
            values.update(run(train_each, ps, group))
        assert_same(*values[name])
        return max(ps.partitions(name + "_table"), key=lambda partition: len(partition.feeds))

    return partition_of


@pytest.mark.parametrize("name", ["fit_current", "fit_legacy", "fit_loop", "keras3_v1"])
def test_duplicate_rows_are_summed_before_they_reach_the_ps(trained, name):
    ops = ops_of(trained(name))
    assert any("Sparse" in op or "Scatter" in op for op in ops)
    assert not ops["Unique"] and not ops["UnsortedSegmentSum"]


@pytest.mark.parametrize("name", ["fit_current", "fit_legacy", "keras3_own", "keras3_v1"])
def test_the_ps_sends_nothing_just_to_say_that_it_has_finished(trained, name):
    assert signals_of(trained(name)) == 0


def test_a_gate_does_not_keep_the_gradient_of_the_input(trained):
    assert ops_of(trained("gated"))["MatMul"] == 2


def test_the_optimizers_switch_turns_all_three_off(trained):
    partition = trained("unoptimized_v1")
    assert ops_of(partition)["Unique"] == 1
    assert signals_of(partition) > 0
    assert ops_of(trained("unoptimized_gates"))["MatMul"] == 3


@pytest.mark.parametrize("name", ["fit_current", "keras3_own"])
def test_a_call_sends_no_handles(trained, name):
    assert trained(name).feeds == [0] * STEPS


def add_to_either(spec):
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        calls, first, second = (tf.Variable(0.0) for _ in range(3))

    @tf.function
    def add(variable, amount):
        calls.assign_add(1.0, name="count_call")
        variable.assign_add(amount)

    concrete = add.get_concrete_function(first, tf.TensorSpec([]))
    for amount, variable in enumerate([first, first, second, first, second]):
        coordinator.schedule(concrete, [variable, tf.constant(10.0**amount)]).fetch()
    assert first.device == PS % 0
    return [each.numpy() for each in (calls, first, second)]


def test_only_a_handle_that_changes_between_calls_is_sent(ps):
    assert run(add_to_either, ps) == [5, 1011, 10100]
    assert [each.feeds for each in ps.partitions("count_call")] == [[0, 0], [1, 1, 1]]
