"""TensorFlow 2's ParameterServerStrategy. See programs.py."""

import functools
import glob

import numpy as np
import tensorflow as tf

from programs import CLUSTER, FEATURES, VERSION, here, need, numbers, write_examples

layers = tf.keras.layers


@functools.lru_cache(None)
def connect():
    cluster = tf.train.ClusterSpec({job: CLUSTER[job] for job in ("ps", "worker")})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
    halves = tf.distribute.experimental.partitioners.MinSizePartitioner(128, 2)
    strategy = tf.distribute.experimental.ParameterServerStrategy(resolver, halves)
    return strategy, tf.distribute.experimental.coordinator.ClusterCoordinator(strategy)


def run(program):
    need(VERSION >= (2, 4))
    return program(*connect())


def values(variables):
    return [tf.convert_to_tensor(variable).numpy() for variable in variables]


def set_weights(model):
    for i, variable in enumerate(model.trainable_weights):
        variable.assign(numbers(*variable.shape, seed=i))


def train(strategy, coordinator, make_model, optimizer, x):
    with strategy.scope():
        model = make_model()
        model(x)
        optimizer, mean = optimizer(), tf.keras.metrics.Mean()
    set_weights(model)

    def replica(batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(batch, training=True) - 1))
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        mean.update_state(loss)
        return loss

    @tf.function
    def step(iterator):
        return strategy.run(replica, (next(iterator),))

    @tf.function
    def data():
        return strategy.distribute_datasets_from_function(
            lambda _: tf.data.Dataset.from_tensor_slices(x).repeat().batch(2).prefetch(1)
        )

    iterator = iter(coordinator.create_per_worker_dataset(data))
    losses = [coordinator.schedule(step, (iterator,)).fetch() for _ in range(3)]
    return losses, mean.result().numpy(), values(model.weights)


def program_sharded_embedding(strategy, coordinator):
    return train(
        strategy,
        coordinator,
        lambda: tf.keras.Sequential(
            [layers.Embedding(20, 4), layers.Reshape([12]), layers.Dense(1)]
        ),
        lambda: tf.keras.optimizers.Adagrad(0.1),
        np.arange(12).reshape(4, 3) * 7 % 20,
    )


def program_convolutions(strategy, coordinator):
    return train(
        strategy,
        coordinator,
        lambda: tf.keras.Sequential(
            [
                layers.Conv2D(2, 2, activation="relu"),
                layers.BatchNormalization(),
                layers.MaxPool2D(),
                layers.Flatten(),
                layers.Dense(2, "relu"),
            ]
        ),
        lambda: tf.keras.optimizers.SGD(0.05, 0.9),
        numbers(4, 5, 5, 2),
    )


def program_recurrent_layer(strategy, coordinator):
    return train(
        strategy,
        coordinator,
        lambda: tf.keras.Sequential([layers.GRU(2)]),
        lambda: tf.keras.optimizers.Adam(0.1),
        numbers(4, 3, 2),
    )


def program_loop_and_branches(strategy, coordinator):
    with strategy.scope():
        a, b = tf.Variable(1.0), tf.Variable(0.0)

    @tf.function
    def step(count):
        for i in tf.range(count):
            if i % 2 == 0:
                a.assign(a * 2)
            b.assign_add(tf.switch_case(i % 3, [lambda: a + 1, lambda: a * a, lambda: -a]))
        return b + 0

    return coordinator.schedule(step, (tf.constant(5),)).fetch(), values([a, b])


def program_records_and_a_table(strategy, coordinator):
    path = write_examples()

    def data():
        start = tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([1, 2]))
        table = tf.lookup.StaticHashTable(start, 0)
        records = tf.data.TFRecordDataset([path]).shuffle(5, seed=1).repeat().batch(3)
        parsed = records.map(lambda batch: tf.io.parse_example(batch, FEATURES), 2)
        return parsed.map(lambda batch: table.lookup(batch["words"].values))

    iterator = iter(coordinator.create_per_worker_dataset(data))
    step = tf.function(lambda iterator: next(iterator))
    return [coordinator.schedule(step, (iterator,)).fetch() for _ in range(3)]


def program_state_in_the_coordinator(strategy, coordinator):
    with strategy.scope():
        on_ps = tf.Variable(2.0)
    with tf.device("/job:chief/task:0"):
        total = tf.Variable(1.0)
    step = tf.function(lambda: total.assign_add(on_ps * total))
    return [coordinator.schedule(step).fetch() for _ in range(2)], total.numpy()


def program_checkpoint_and_summaries(strategy, coordinator):
    with strategy.scope():
        table, step = tf.Variable(numbers(40, 2)), tf.Variable(3, dtype=tf.int64)
    checkpoint = tf.train.Checkpoint(table=table, step=step)
    path = tf.train.CheckpointManager(checkpoint, here("model"), 1).save()
    step.assign(9)
    checkpoint.restore(path).assert_consumed()
    writer = tf.summary.create_file_writer(here("logs"))
    with writer.as_default():
        tf.summary.scalar("step", step, step)
    writer.close()
    events = tf.compat.v1.train.summary_iterator(glob.glob("logs/*")[0])
    read = tf.train.load_variable(path, "table/.ATTRIBUTES/VARIABLE_VALUE")
    return values([step]), read, [event.step for event in events]


def program_error(strategy, coordinator):
    with strategy.scope():
        v = tf.Variable([1.0, 2.0])
    row = tf.function(lambda i: tf.gather(v, i))
    coordinator.schedule(row, (tf.constant(5),))
    try:
        coordinator.join()
    except tf.errors.OpError as error:
        return type(error).__name__, coordinator.schedule(row, (tf.constant(1),)).fetch()


def program_keras_fit(strategy, coordinator):
    need(VERSION >= (2, 5))
    with strategy.scope():
        model = tf.keras.Sequential(
            [layers.Embedding(20, 4, input_length=3), layers.Flatten(), layers.Dense(1, "sigmoid")]
        )
        model.compile("adam", "binary_crossentropy", ["AUC"], steps_per_execution=2)
    set_weights(model)
    x = np.arange(24).reshape(8, 3) * 7 % 20
    data = tf.keras.utils.experimental.DatasetCreator(
        lambda _: tf.data.Dataset.from_tensor_slices((x, x[:, 0] % 2)).repeat().batch(4)
    )
    callbacks = [tf.keras.callbacks.BackupAndRestore(here("backup"))]
    history = model.fit(data, epochs=2, steps_per_epoch=4, callbacks=callbacks, verbose=0)
    return list(history.history.values()), values(model.weights)
