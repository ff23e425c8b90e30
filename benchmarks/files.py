"""Input from files, and checkpoints."""

import concurrent.futures
import functools
import glob
import os
import statistics
import tempfile

import numpy as np
import tensorflow.compat.v1 as tf

import workloads
from cluster import Cluster
from report import Report
from timing import JOBS, assert_same, isolated_session, seconds_of, timed
from workloads import WORKER

GIB_ROWS = (1 << 30) // (4 * 64)  # Of 64 floats.


def write_clicks(path: str) -> None:
    random = np.random.default_rng(0)
    with tf.io.TFRecordWriter(path) as records:
        for _ in range(10_000):
            example = tf.train.Example()
            features = example.features.feature
            features["dense"].float_list.value.extend(random.random(13))
            for column in range(26):
                features[f"id{column}"].int64_list.value.append(random.integers(100_000))
            features["words"].bytes_list.value.extend([b"click", b"model"] * random.integers(4))
            records.write(example.SerializeToString())


def parsed_batches(path: str) -> workloads.Step:
    features = {f"id{column}": tf.io.FixedLenFeature([], tf.int64) for column in range(26)}
    features["dense"] = tf.io.FixedLenFeature([13], tf.float32)
    features["words"] = tf.io.VarLenFeature(tf.string)
    batches = tf.data.TFRecordDataset(path).repeat().batch(512)
    batches = batches.map(lambda records: tf.io.parse_example(records, features), 2).prefetch(2)
    batch = tf.data.make_one_shot_iterator(batches).get_next()
    parts = [batch["dense"], batch["id25"], batch["words"].indices]
    return tf.stack([tf.reduce_sum(tf.cast(part, tf.float32)) for part in parts]), {}


def records(report: Report) -> None:
    """From TFRecord to parsed batches of 512."""
    with tempfile.NamedTemporaryFile() as file:
        write_clicks(file.name)
        with Cluster(JOBS, "stock") as stock, Cluster(JOBS, "all") as ours:
            with timed(functools.partial(parsed_batches, file.name), [stock, ours]) as runners:
                # The mean, since a prefetched batch comes at once and the next one late.
                report.compare("records", "ms", [runner.mean_ms for runner in runners], 1)


def sync(prefix: str) -> None:
    """A tensord task has done this already; stock leaves it to the system."""
    for path in glob.glob(prefix + ".*"):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


def checkpoints(report: Report) -> None:
    """Saving and restoring a variable of 1 GiB."""
    with (
        tf.Graph().as_default(),
        tempfile.TemporaryDirectory() as folder,
        Cluster(JOBS, "stock") as stock,
        Cluster(JOBS, "all") as ours,
    ):
        table = workloads.ps_variable(GIB_ROWS, 64)
        sample = tf.gather(table, [0, GIB_ROWS // 2, GIB_ROWS - 1])
        saver = tf.train.Saver(sharded=True, max_to_keep=1)
        sessions = [isolated_session(cluster) for cluster in (stock, ours)]
        saves: list[list[float]] = [[], []]
        syncs: list[list[float]] = [[], []]
        restores: list[list[float]] = [[], []]
        for session in sessions:
            session.run(table.initializer)
        for turn in range(6):
            session, path = sessions[turn % 2], f"{folder}/model{turn}"
            save = functools.partial(saver.save, session, path, write_meta_graph=False)
            saves[turn % 2].append(seconds_of(save))
            syncs[turn % 2].append(saves[turn % 2][-1] + seconds_of(functools.partial(sync, path)))
            restores[turn % 2].append(seconds_of(functools.partial(saver.restore, session, path)))
        assert_same([session.run(sample) for session in sessions], "checkpoints")
        rows = (
            ("save 1 GiB", saves, 0),
            ("  until on disk", syncs, 1),
            ("restore 1 GiB", restores, 1),
        )
        for name, times, target in rows:
            report.compare(name, "ms", [statistics.median(each) * 1e3 for each in times], target)
        for session in sessions:
            session.close()


def embedding_memory(report: Report) -> None:
    """The peak of a ps whose two tables of 1 GiB are trained while they are saved."""
    with (
        tf.Graph().as_default(),
        tempfile.TemporaryDirectory() as folder,
        Cluster(JOBS, "all") as ours,
        concurrent.futures.ThreadPoolExecutor(1) as background,
    ):
        tables = [workloads.ps_variable(GIB_ROWS, 64) for _ in range(2)]
        with tf.device(WORKER):
            ids = tf.random.uniform([512], maxval=GIB_ROWS, dtype=tf.int64)
            loss = tf.add_n([tf.nn.l2_loss(tf.nn.embedding_lookup(table, ids)) for table in tables])
            train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
        saver = tf.train.Saver(sharded=True, max_to_keep=1)
        with isolated_session(ours) as session:
            session.run(tf.global_variables_initializer())
            for _ in range(2):
                saving = background.submit(
                    saver.save, session, folder + "/model", write_meta_graph=False
                )
                while not saving.done():
                    session.run(train)
                saver.restore(session, saving.result())
        report.at_most("ps peak over its 2 GiB", ours.memory_mib("ps", field="VmHWM") / 2048, 1.15)
