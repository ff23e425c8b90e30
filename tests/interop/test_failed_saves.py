"""Sharded saves that fail where no tensord master sees it, and saves whose task is killed."""

import glob
import os
import signal

import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from cluster import Cluster
from faults_support import Background, eventually, soon
from programs_eager import PS, connect, run

TASKS = ["/job:ps/task:0", "/job:ps/task:1"]


def tree(folder):
    return sorted(glob.glob("**", root_dir=folder, recursive=True))


@pytest.fixture(scope="module")
def tasks():
    """The worker, and so each session's master, is stock."""
    with Cluster({"ps": 2, "worker": 1}, "ps") as running:
        yield running


@pytest.fixture
def graph():
    with tf.Graph().as_default():
        yield


def sharded_save(prefix, values):
    """Gives the saves of the parts, and their merge on the last task."""
    parts = [f"{prefix}_temp/part-0000{i}-of-00002" for i in range(2)]
    saves = []
    for task, part, name, value in zip(TASKS, parts, "ab", values):
        with tf.device(task):
            arguments = {"tensor_names": [name], "shape_and_slices": [""], "tensors": [value]}
            saves.append(tf.raw_ops.SaveV2(prefix=part, **arguments))
    with tf.device(TASKS[1]):
        return saves, lambda: tf.raw_ops.MergeV2Checkpoints(
            checkpoint_prefixes=parts, destination_prefix=str(prefix)
        )


def held_save(prefix):
    """A save whose merging task waits for a queue. Gives the merge and that queue."""
    with tf.device(TASKS[1]):
        queue = tf.FIFOQueue(1, tf.float32, shared_name=f"queue{abs(hash(prefix))}")
        saves, merge = sharded_save(prefix, [1.0, queue.dequeue()])
        with tf.control_dependencies(saves):
            return merge(), queue


def has_first_part(prefix):
    return os.path.exists(f"{prefix}_temp/part-00000-of-00002.index")


def test_under_a_stock_master_a_failure_of_the_merging_task_leaves_no_part(tasks, graph, tmp_path):
    merge, queue = held_save(tmp_path / "model")
    close, elsewhere = queue.close(), sharded_save(tmp_path / "next", [1.0, 2.0])[0][0]
    with tf.Session(tasks.target("worker")) as session:
        saving = Background(session.run, merge)
        assert eventually(lambda: has_first_part(tmp_path / "model"))
        soon(session.run, elsewhere)  # By now the first task's partition has ended.
        soon(session.run, close)
        assert isinstance(saving.error(), tf.errors.OutOfRangeError)
        assert eventually(lambda: not any("model" in path for path in tree(tmp_path)))
    assert has_first_part(tmp_path / "next")


def test_a_savers_failure_before_its_last_save_leaves_no_part(tasks, graph, tmp_path):
    with tf.device(TASKS[0]):
        ready = tf.Variable(1.0, name="ready", use_resource=True)
    with tf.device(TASKS[1]):
        tf.Variable(2.0, name="uninitialized", use_resource=True)
    saver = tf.train.Saver(sharded=True).saver_def
    feed = {saver.filename_tensor_name: str(tmp_path / "model")}
    with tf.Session(tasks.target("worker")) as session:
        soon(session.run, ready.initializer)
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(saver.save_tensor_name, feed)  # Registers the partitions.
        assert eventually(lambda: not tree(tmp_path)), tree(tmp_path)
        os.kill(tasks.pid("ps", 1), signal.SIGSTOP)
        try:
            saving = Background(session.run, saver.save_tensor_name, feed)
            assert eventually(lambda: has_first_part(tmp_path / "model"))
        finally:
            os.kill(tasks.pid("ps", 1), signal.SIGCONT)
        assert isinstance(saving.error(), tf.errors.FailedPreconditionError)
        assert eventually(lambda: not tree(tmp_path)), tree(tmp_path)


def test_parts_may_be_merged_by_a_later_step_while_other_saves_go_on(tasks, graph, tmp_path):
    saves, merge = sharded_save(tmp_path / "model", [1.0, 2.0])
    held, queue = held_save(tmp_path / "held")
    written, merged, release = tf.group(saves), merge(), queue.enqueue(3.0)
    with tf.Session(tasks.target("worker")) as session:
        saving = Background(session.run, held)
        assert eventually(lambda: has_first_part(tmp_path / "held"))
        soon(session.run, written)
        soon(session.run, release)
        saving.result()
    with tf.Session(tasks.target("worker")) as session:
        soon(session.run, merged)
    for prefix, last in ("model", 2), ("held", 3):
        reader = tf.train.load_checkpoint(str(tmp_path / prefix))
        assert [reader.get_tensor(name) for name in "ab"] == [1, last]


def save_without_one_variable(spec, folder, lost):
    connect(spec)
    variables = []
    for task in range(2):
        with tf2.device(PS % task):
            variables.append(tf2.Variable(1.0))
    checkpoint = tf2.train.Checkpoint(variables=variables)
    checkpoint.write(folder + "/good")
    good = tree(folder)
    tf2.raw_ops.DestroyResourceOp(resource=variables[lost].handle)
    with pytest.raises(tf2.errors.OpError):
        checkpoint.write(folder + "/bad")
    return good


@pytest.mark.parametrize("lost", [0, 1])
def test_an_object_checkpoint_that_fails_on_one_task_leaves_no_part_of_a_ps(tasks, tmp_path, lost):
    good = run(save_without_one_variable, tasks, str(tmp_path), lost)
    assert "good.index" in good
    # The client writes the last part itself. A ps that had not begun its own does not know where.
    of_client = ["bad_temp", "bad_temp/part-00002-of-00003"]
    allowed = {path.split(".")[0] for path in good}.union(of_client)
    assert eventually(lambda: all(path.split(".")[0] in allowed for path in tree(tmp_path)))


def merge_where_there_is_no_room(spec, folder):
    """The client merges, and cannot: a directory has the name of the index."""
    connect(spec)
    with tf2.device(PS % 0):
        checkpoint = tf2.train.Checkpoint(variable=tf2.Variable(1.0))
    os.makedirs(folder + "/model.index/taken")
    with pytest.raises(tf2.errors.OpError):
        checkpoint.write(folder + "/model")
    return tree(folder)


def test_the_parts_are_gone_when_the_client_hears_that_its_merge_failed(tasks, tmp_path):
    left = run(merge_where_there_is_no_room, tasks, str(tmp_path))
    assert not any("_temp" in path for path in left), left


def test_the_next_save_sweeps_what_killed_tasks_left(tasks, graph, tmp_path):
    held, _ = held_save(tmp_path / "killed")
    saves, merge = sharded_save(tmp_path / "next", [1.0, 2.0])
    with tf.device(TASKS[1]), tf.control_dependencies(saves):
        following = merge()
    with tf.device(TASKS[0]):
        large = tf.zeros([tf.placeholder_with_default(64 << 20, [])])
        arguments = {"tensor_names": ["a"], "shape_and_slices": [""], "tensors": [large]}
        unsharded = tf.raw_ops.SaveV2(prefix=str(tmp_path / "whole"), **arguments)
    with tf.Session(tasks.target("worker")) as session:
        failing = [Background(session.run, held)]
        assert eventually(lambda: has_first_part(tmp_path / "killed"))
        failing.append(Background(session.run, unsharded))
        while not failing[1].done() and not any(tmp_path.glob("whole*.tempstate*")):
            pass
        for task in range(2):
            tasks.kill("ps", task)
        for task in range(2):
            tasks.start("ps", task)
        assert all(each.error() for each in failing)
    assert has_first_part(tmp_path / "killed") and any(tmp_path.glob("whole*.tempstate*"))
    with tf.Session(tasks.target("worker")) as session:
        soon(session.run, following)
    assert all(path.startswith("next.") for path in tree(tmp_path)), tree(tmp_path)
