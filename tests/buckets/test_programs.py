"""Whole jobs that save, rotate and resume in a bucket. No task is given a path on a disk."""

import multiprocessing
import os
import re

import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from bucket_support import cluster_with
from cluster import reserve_port

STEPS = 3

# A TensorFlow 2 client connects to one cluster for good, so each is forked from an unused one.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tensorflow"])


@pytest.fixture(scope="module", params=["all", "ps"])
def job(request, store):
    with cluster_with(store.environment(), {"ps": 2, "worker": 1}, request.param) as running:
        yield running


@pytest.fixture(scope="module")
def records(store):
    path = f"s3://{store.bucket}/input"
    with tf.io.TFRecordWriter(path) as writer:
        writer.write(b"2")
    return path


def restart_the_ps(job):
    for task in range(2):
        job.kill("ps", task)
        job.start("ps", task)


def numbers_from(records):
    return tf.data.TFRecordDataset(records).repeat().map(tf.strings.to_number)


def assert_keeps(store, folder, stem, numbers):
    names = [name for name in store.client.names(folder) if name.startswith(stem + "-")]
    kinds = rf"{stem}-(\d+)\.(index|meta|data-\d+-of-\d+)"
    assert {int(re.fullmatch(kinds, name)[1]) for name in names} == numbers
    assert store.client.unfinished_uploads(store.bucket) == []


def train_in_a_session(job, url, records):
    with tf.Graph().as_default():
        with tf.device(tf.train.replica_device_setter(2, worker_device="/job:worker/task:0")):
            step = tf.train.get_or_create_global_step()
            sharding = tf.fixed_size_partitioner(2)
            table = tf.get_variable(
                "table", [4], initializer=tf.zeros_initializer(), partitioner=sharding
            )
            amount = tf.data.make_one_shot_iterator(numbers_from(records)).get_next()
            loss = -amount * tf.reduce_sum(tf.convert_to_tensor(table))
            tf.summary.scalar("amount", amount)
            train = tf.train.GradientDescentOptimizer(1).minimize(loss, step)
            values = tf.convert_to_tensor(table)
        with tf.train.MonitoredTrainingSession(
            job.target("worker"),
            checkpoint_dir=url,
            scaffold=tf.train.Scaffold(saver=tf.train.Saver(sharded=True, max_to_keep=2)),
            save_checkpoint_steps=1,
            save_summaries_steps=1,
        ) as session:
            for _ in range(STEPS):
                session.run(train)
            return session.run(values)


def test_a_saver_under_a_monitored_session(store, job, records, folder, url):
    np.testing.assert_array_equal(train_in_a_session(job, url, records), [2 * STEPS] * 4)
    assert_keeps(store, folder, "model.ckpt", {STEPS - 1, STEPS})
    restart_the_ps(job)
    np.testing.assert_array_equal(train_in_a_session(job, url, records), [4 * STEPS] * 4)
    # A new Saver takes over the list of checkpoints, so the first run's go too.
    assert_keeps(store, folder, "model.ckpt", {2 * STEPS - 1, 2 * STEPS})
    paths = tf.io.gfile.glob(url + "/events.*")
    events = [event for path in paths for event in tf.train.summary_iterator(path)]
    assert any(value.tag == "amount" for event in events for value in event.summary.value)


def train_under_the_strategy(spec, url, records, environment, results):
    os.environ.clear()
    os.environ.update(environment)
    tf2.experimental.register_filesystem_plugin(os.path.abspath(os.environ["S3_PLUGIN"]))
    tasks = tf2.train.ClusterSpec({**spec, "chief": [f"127.0.0.1:{reserve_port()}"]})
    resolver = tf2.distribute.cluster_resolver.SimpleClusterResolver(tasks, rpc_layer="grpc")
    sharding = tf2.distribute.experimental.partitioners.FixedShardsPartitioner(2)
    strategy = tf2.distribute.ParameterServerStrategy(resolver, sharding)
    coordinator = tf2.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        table = tf2.Variable(tf2.zeros([4]))
    manager = tf2.train.CheckpointManager(tf2.train.Checkpoint(table=table), url, max_to_keep=2)
    manager.restore_or_initialize()
    numbers = iter(coordinator.create_per_worker_dataset(lambda: numbers_from(records)))

    @tf2.function
    def step(numbers):
        table.assign_add(tf2.fill([4], next(numbers)))

    for _ in range(STEPS):
        coordinator.schedule(step, args=[numbers])
        coordinator.join()
        manager.save()
    results.put(tf2.convert_to_tensor(table).numpy())
    results.close()
    results.join_thread()
    os._exit(0)


def test_a_checkpoint_manager_under_the_strategy(store, job, records, folder, url):
    for run in (1, 2):
        results = processes.Queue()
        arguments = [job.spec, url, records, store.environment(), results]
        coordinator = processes.Process(
            target=train_under_the_strategy, args=arguments, daemon=True
        )
        coordinator.start()
        coordinator.join()
        assert coordinator.exitcode == 0
        np.testing.assert_array_equal(results.get(), [2 * run * STEPS] * 4)
        assert_keeps(store, folder, "ckpt", {run * STEPS - 1, run * STEPS})
        restart_the_ps(job)
