"""Replays of what users of parameter-server training have reported, with inputs of our own.

See cluster.py for TENSORD and LAYOUT. A TF2 program runs in a process of its own, because a process
connects to one cluster for good.
"""

import contextlib
import functools
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from cluster import Cluster, reserve_port

v1 = tf.compat.v1
Dataset = tf.data.Dataset
PS, WORKER = "/job:ps/replica:0/task:%d/device:CPU:0", "/job:worker/replica:0/task:%d/device:CPU:0"
PROGRAM_SECONDS = 150
PROGRAMS = {}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    """The tasks work in a folder of their own, so a relative path is not the client's."""
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        if "TENSORD" in os.environ:
            patch.setenv("TENSORD", os.path.abspath(os.environ["TENSORD"]))
        with pytest.MonkeyPatch.context() as start:
            start.chdir(tmp_path_factory.mktemp("tasks"))
            running = stack.enter_context(Cluster({"ps": 2, "worker": 2}))
        yield running


@contextlib.contextmanager
def session(tasks, worker=0, shared=False):
    """A new graph whose variables go to the ps tasks, and its session on a worker."""
    setter = v1.train.replica_device_setter(cluster=tasks.spec, worker_device=WORKER % worker)
    config = v1.ConfigProto(isolate_session_state=not shared, operation_timeout_in_ms=60_000)
    with tf.Graph().as_default(), v1.device(setter):
        with v1.Session(tasks.target("worker", worker), config=config) as sess:
            yield sess


def elements(sess, dataset):
    iterator = v1.data.make_initializable_iterator(dataset)
    following, found = iterator.get_next(), []
    sess.run(iterator.initializer)
    with contextlib.suppress(tf.errors.OutOfRangeError):
        while len(found) < 100:
            found.append(sess.run(following))
    return found


def write(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    return str(path)


def table_of_lines(path):
    lines = tf.lookup.TextFileIndex
    source = tf.lookup.TextFileInitializer(
        path, tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER
    )
    return tf.lookup.StaticHashTable(source, -1)


def ids_of(sess, path, words):
    table = table_of_lines(path)
    sess.run(v1.tables_initializer())
    return sess.run(table.lookup(tf.constant(words))).tolist()


def run_save(sess, prefix):
    """Saves a variable by the graph's own op, without the client's bookkeeping."""
    variable = v1.get_variable("weight", initializer=1.5)
    saver = v1.train.Saver(sharded=True).saver_def
    sess.run(variable.initializer)
    sess.run(saver.save_tensor_name, {saver.filename_tensor_name: prefix})


def in_a_coordinator(program):
    """Makes a test of program(strategy, coordinator, folder)."""
    PROGRAMS[program.__name__] = program

    @functools.wraps(program)
    def test(tasks, tmp_path):
        done = subprocess.run(
            [sys.executable, __file__, program.__name__, json.dumps(tasks.spec), str(tmp_path)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            timeout=PROGRAM_SECONDS,
        )
        assert done.returncode == 0, "exit status %d\n%s" % (done.returncode, done.stderr[-3000:])

    del test.__wrapped__  # pytest must see the fixtures of `test`.
    return test


def run_program(name, spec, folder):
    spec = tf.train.ClusterSpec({**json.loads(spec), "chief": ["127.0.0.1:%d" % reserve_port()]})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(spec, rpc_layer="grpc")
    partitioner = tf.distribute.experimental.partitioners.FixedShardsPartitioner(2)
    strategy = tf.distribute.ParameterServerStrategy(resolver, partitioner)
    PROGRAMS[name](strategy, tf.distribute.coordinator.ClusterCoordinator(strategy), folder)


def first_element(coordinator, dataset_or_function):
    iterator = iter(coordinator.create_per_worker_dataset(dataset_or_function))
    return coordinator.schedule(tf.function(lambda source: next(source)), args=[iterator]).fetch()


def some_words():
    return Dataset.from_tensors(["cat", "dog", "ant"]).repeat()


# Checkpoints


def test_save_fails_if_the_ps_lacks_the_checkpoints_directory(tasks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("volume/model")  # As if the volume were mounted for the client alone.
    with session(tasks) as sess:
        sess.run(v1.get_variable("weight", initializer=1.5).initializer)
        with pytest.raises(tf.errors.NotFoundError):
            v1.train.Saver(sharded=True).save(sess, "volume/model/ckpt")


@pytest.mark.parametrize("host", ["", "localhost"], ids=["no_host", "localhost"])
def test_save_to_a_file_uri_lands_at_its_path(tasks, tmp_path, host):
    with session(tasks) as sess:
        run_save(sess, "file://%s%s/ckpt" % (host, tmp_path))
    assert tf.train.load_variable(str(tmp_path / "ckpt"), "weight") == 1.5


def test_checkpoint_in_the_first_format_is_restored(tasks, tmp_path):
    with tf.Graph().as_default(), v1.Session() as local:
        local.run(v1.get_variable("weight", initializer=[3.0, 4.0]).initializer)
        prefix = v1.train.Saver(write_version=1).save(local, str(tmp_path / "old.ckpt"))
    with session(tasks) as sess:
        weight = v1.get_variable("weight", [2])
        v1.train.Saver().restore(sess, prefix)
        assert sess.run(weight).tolist() == [3, 4]


# Vocabularies and embeddings


def test_vocabulary_word_keeps_an_inner_carriage_return(tasks, tmp_path):
    with session(tasks) as sess:
        assert ids_of(
            sess, write(tmp_path / "words", b"up\rdown\nleft\r\n"), ["up\rdown", "updown", "left"]
        ) == [0, -1, 1]


@in_a_coordinator
def test_coordinators_dataset_may_use_a_vocabulary_file(strategy, coordinator, folder):
    with strategy.scope():
        table = table_of_lines(write(folder + "/words", b"ant\nbee\ncat\n"))
    assert first_element(coordinator, some_words().map(table.lookup)).tolist() == [2, -1, 0]


# Input


def test_prefetch_to_device_gives_the_elements(tasks):
    with session(tasks) as sess:
        dataset = Dataset.range(3).apply(tf.data.experimental.prefetch_to_device("/cpu:0"))
        assert elements(sess, dataset) == [0, 1, 2]


@in_a_coordinator
def test_workers_read_a_saved_dataset(strategy, coordinator, folder):
    Dataset.range(3).save(folder + "/data")
    loaded = first_element(coordinator, lambda: Dataset.load(folder + "/data").batch(3))
    assert loaded.tolist() == [0, 1, 2]


def test_question_mark_in_a_file_pattern_matches_an_accented_letter(tasks, tmp_path):
    paths = [write(tmp_path / name, b"").encode() for name in ("cafe.csv", "caf\u00e9.csv")]
    with session(tasks) as sess:
        assert sess.run(tf.io.matching_files(str(tmp_path / "caf?.csv"))).tolist() == paths


# Coordination


def test_moving_average_of_a_ref_variable_starts_at_its_value(tasks):
    """A stock master's graph has a race here, which a stock ps seldom loses at this size."""
    started = 0
    for _ in range(20):
        with session(tasks) as sess, contextlib.suppress(tf.errors.FailedPreconditionError):
            weight = v1.get_variable("weight", [6, 2], use_resource=False)
            averages = v1.train.ExponentialMovingAverage(0.5)
            averages.apply([weight])
            sess.run(v1.global_variables_initializer())
            np.testing.assert_array_equal(*sess.run([averages.average(weight), weight]))
            started += 1
    assert started >= 12


if __name__ == "__main__":
    run_program(*sys.argv[1:])
