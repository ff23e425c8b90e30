"""TF2 programs beyond the basics: Keras, tables, SavedModel, asynchronous execution."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import ops

import programs_common as common
from programs_common import assert_learns, assert_same, noise
from programs_eager import PS, WORKER, connect, coordinate, run, whole


class KerasTrainer:
    def __init__(self, optimizer):
        layers = tf.keras.layers
        self.model = tf.keras.Sequential(
            [
                tf.keras.Input([4], dtype="int32"),
                layers.Embedding(20, 6),
                layers.Conv1D(5, 2, activation="relu"),
                layers.LayerNormalization(),
                layers.GRU(4),
                layers.BatchNormalization(),
                layers.Dense(2),
            ]
        )
        for index, weight in enumerate(self.model.trainable_variables):
            weight.assign(noise("w%d" % index, *weight.shape, scale=0.4))
        self.optimizer = tf.keras.optimizers.get(optimizer)
        self.optimizer.build(self.model.trainable_variables)
        self.accuracy = tf.keras.metrics.SparseCategoricalAccuracy()
        self.auc = tf.keras.metrics.AUC()

    def train(self, ids):
        labels = ids[:, 3] % 2
        with tf.GradientTape() as tape:
            logits = self.model(ids, training=True)
            losses = tf.keras.losses.sparse_categorical_crossentropy(labels, logits, True)
            loss = tf.nn.compute_average_loss(losses)
        weights = self.model.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        self.accuracy.update_state(labels, logits)
        self.auc.update_state(labels, tf.nn.softmax(logits)[:, 1])
        return loss

    def state(self):
        metrics = [metric.result().numpy() for metric in (self.accuracy, self.auc)]
        return metrics, [whole(weight.value) for weight in self.model.variables[:3]]


def keras_training(spec, optimizer):
    batches = [common.rng("ids").randint(20, size=(16, 4)).astype(np.int32)] * 6
    local = KerasTrainer(optimizer)
    step = tf.function(local.train)
    expected = [step(ids).numpy() for ids in batches], local.state()

    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        remote = KerasTrainer(optimizer)
    step = tf.function(lambda ids: strategy.run(remote.train, [ids]))
    losses = [coordinator.schedule(step, args=[tf.constant(ids)]).fetch() for ids in batches]
    return (losses, remote.state()), expected


def test_keras_layers_optimizer_and_metrics_train_as_in_one_process(cluster):
    optimizer = {"class_name": "Adam", "config": {"learning_rate": 0.02, "epsilon": 1e-3}}
    actual, expected = run(keras_training, cluster, optimizer)
    assert_same(actual, expected, rtol=5e-3, atol=5e-4)
    assert_learns(actual[0])


def adafactor(spec):
    """Its slots are on other tasks than their variable, though it asks for its ops to be there."""

    def trainer():
        weights = tf.keras.Variable(noise("w", 6, 3))
        optimizer = tf.keras.optimizers.Adafactor(0.1)
        optimizer.build([weights])
        return weights, lambda: optimizer.apply_gradients([(weights * 2, weights)])

    local, train = trainer()
    train()
    expected = local.numpy()
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        actual, train = trainer()
    coordinator.schedule(tf.function(lambda: strategy.run(train))).fetch()
    return actual.numpy(), expected


def test_an_op_goes_to_its_resource_rather_than_its_colocation_group(cluster):
    assert_same(*run(adafactor, cluster))


def tables(spec):
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        start = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2], tf.int64))
        vocabulary = tf.lookup.StaticHashTable(start, default_value=0)
    with tf.device(PS % 1):
        seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, default_value=-1)

    def dataset_fn():
        words = tf.data.Dataset.from_tensors(["b", "z", "a"]).repeat()
        return words.map(lambda batch: (batch, vocabulary.lookup(batch)))

    @tf.function
    def step(iterator):
        words, ids = next(iterator)
        seen.insert(words, ids + 10 * vocabulary.lookup(words))
        return ids

    iterator = iter(coordinator.create_per_worker_dataset(dataset_fn))
    ids = coordinator.fetch([coordinator.schedule(step, args=[iterator]) for _ in range(4)])
    return ids, seen.lookup(tf.constant(["a", "b", "y", "z"])).numpy()


def test_lookup_tables_serve_steps_and_input_pipelines(cluster):
    assert_same(run(tables, cluster), ([[2, 0, 1]] * 4, [11, 22, -1, 0]))


def distributed_dataset(spec):
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        total = tf.Variable(0, dtype=tf.int64)
    dataset = tf.data.Dataset.range(4).map(lambda x: x * x).repeat().batch(4).prefetch(1)
    iterator = iter(coordinator.create_per_worker_dataset(dataset))
    step = tf.function(lambda iterator: total.assign_add(tf.reduce_sum(next(iterator))))
    for _ in range(5):
        coordinator.schedule(step, args=[iterator])
    coordinator.join()
    return total.numpy()


def test_a_dataset_of_the_coordinator_is_copied_to_the_workers(cluster):
    assert run(distributed_dataset, cluster) == 5 * 14


def saved_model(spec, folder):
    strategy, coordinator = coordinate(spec, shards=2)
    model = tf.Module()
    with strategy.scope():
        model.table = tf.Variable(noise("table", 6, 3))
        model.bias = tf.Variable(0.0)
    model.serve = tf.function(
        lambda ids: tf.nn.embedding_lookup(model.table, ids) + model.bias,
        input_signature=[tf.TensorSpec([None], tf.int32)],
    )
    coordinator.schedule(tf.function(lambda: model.bias.assign_add(2.0))).fetch()
    tf.saved_model.save(model, folder)


def test_a_saved_model_from_the_cluster_serves_in_one_process(cluster, tmp_path):
    run(saved_model, cluster, str(tmp_path))
    model = tf.saved_model.load(str(tmp_path))
    served = model.serve(tf.constant([5, 0]))
    assert_same(served.numpy(), noise("table", 6, 3)[[5, 0]] + 2)


def asynchronous_execution(spec):
    tf.config.experimental.set_synchronous_execution(False)
    connect(spec)
    with tf.device(PS % 0):
        total = tf.Variable([0.0, 0.0])
    with tf.device(WORKER % 0):
        for step in range(50):
            total.assign_add(tf.fill([2], float(step)))
    before = total.numpy()
    with pytest.raises(tf.errors.InvalidArgumentError):
        with tf.device(WORKER % 1):
            tf.reshape(total + 1, [3])
        context.async_wait()
    context.async_clear_error()
    return before, (total * 2).numpy()


def test_asynchronous_ops_keep_their_order_and_report_errors_at_the_wait(cluster):
    assert_same(run(asynchronous_execution, cluster), ([1225.0] * 2, [2450.0] * 2))


def failed_update(spec):
    connect(spec)
    with tf.device(PS % 0):
        variable = tf.Variable([1.0, 2.0])
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.raw_ops.AssignAddVariableOp(resource=variable.handle, value=[1.0, 2.0, 3.0])
            variable.numpy()
        return variable.numpy()


def test_failure_of_an_op_without_outputs_is_not_lost(cluster):
    assert_same(run(failed_update, cluster), [1.0, 2.0])


def inputs_from_everywhere(spec):
    connect(spec)
    with tf.device("/job:chief"):
        own = tf.Variable(1.0)
    replicas = []
    for task in range(2):
        with tf.device(PS % task):
            replicas.append(tf.Variable(10.0 * (task + 1)))
    with tf.device(WORKER % 1):
        tensor = tf.constant(100.0) * 3
    packed = ops.pack_eager_tensors([replica.handle for replica in replicas])

    @tf.function
    def add_up(x):
        reads = []
        for task in range(2):
            with tf.device(PS % task):
                reads.append(tf.raw_ops.ReadVariableOp(resource=packed, dtype=tf.float32))
        doubled = tf.py_function(lambda value: value * 2, [x], tf.float32)
        return own.assign_add(1.0) + reads[0] - reads[1] + doubled

    with tf.device(WORKER % 0):
        return [add_up(tensor).numpy() for _ in range(2)]


def test_a_function_takes_packed_handles_remote_tensors_and_the_clients_own_state(cluster):
    assert run(inputs_from_everywhere, cluster) == [592, 593]
