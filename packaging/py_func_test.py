"""Where py_func goes beyond stock's, or cannot work. launcher_test.py compares the rest."""

import queue
import subprocess
import sys
import threading

import pytest
import tensorflow.compat.v1 as tf

from cluster import Cluster

BRIEFLY = tf.RunOptions(timeout_in_ms=200)


@pytest.fixture
def server(tensord):
    with tf.Graph().as_default(), tensord.Server.create_local_server() as server:
        yield server


def time_out(session, fetch):
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(fetch, options=BRIEFLY)


def test_a_step_times_out_while_python_waits_and_others_go_on(server):
    release = threading.Event()
    stuck, quick = tf.py_func(release.wait, [], tf.bool), tf.py_func(lambda: 7, [], tf.int64)
    with tf.Session(server.target) as session:
        time_out(session, stuck)
        assert session.run(quick) == 7
        release.set()
        assert session.run([stuck, quick]) == [True, 7]


def test_closing_a_session_ends_a_step_that_waits_for_python(server):
    release, session = threading.Event(), tf.Session(server.target)

    def close_and_wait():
        threading.Thread(target=session.close).start()
        release.wait()

    with pytest.raises(tf.errors.CancelledError):
        session.run(tf.py_func(close_and_wait, [], []))
    release.set()


def test_a_generator_loses_nothing_to_steps_that_time_out(server):
    rows, is_waiting = queue.Queue(), threading.Event()

    def generate():
        while True:
            is_waiting.set()
            yield rows.get()

    row = tf.data.make_one_shot_iterator(tf.data.Dataset.from_generator(generate, tf.int64))
    row = row.get_next()
    with tf.Session(server.target) as session:
        while not is_waiting.is_set():
            time_out(session, row)
        time_out(session, row)
        for value in range(3):
            rows.put(value)
        assert [session.run(row) for _ in range(3)] == [0, 1, 2]
        time_out(session, row)
    rows.put(0)  # The session has closed without it.


def test_far_more_calls_than_cpus_may_wait_for_each_other(server):
    barrier = threading.Barrier(200, timeout=100)
    places = [tf.py_func(barrier.wait, [], tf.int64) for _ in range(200)]
    with tf.Session(server.target) as session:
        assert sorted(session.run(places)) == list(range(200))


def test_its_threads_end_with_the_server(tensord):
    before = set(threading.enumerate())
    with tf.Graph().as_default(), tensord.Server.create_local_server() as server:
        with tf.Session(server.target) as session:
            assert session.run(tf.py_function(tf.square, [3], tf.int32)) == 9
        added = [each for each in set(threading.enumerate()) - before if "tensord" in each.name]
    for thread in added:
        thread.join(60)
    assert added and not any(thread.is_alive() for thread in added)


def test_a_task_without_python_says_what_to_do():
    with Cluster({"ps": 1}, "all") as cluster, tf.Graph().as_default():
        with pytest.raises(tf.errors.NotFoundError, match="job:ps.*python -m tensord.run"):
            tf.Session(cluster.target("ps")).run(tf.py_func(lambda: 1, [], tf.int64))


def test_so_does_a_task_whose_python_has_no_tensorflow(site_packages):
    program = "import tensord; print(tensord.Server.create_local_server().target); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-uc", program], cwd=site_packages, **pipes) as parent:
        with tf.Graph().as_default(), tf.Session(parent.stdout.readline().strip()) as session:
            with pytest.raises(tf.errors.NotFoundError, match="has not imported TensorFlow"):
                session.run(tf.py_func(lambda: 1, [], tf.int64))
        parent.communicate("\n")
