"""A ps that gets SIGTERM, with --state_dir: what its successor has, and what the others see."""

import contextlib
import functools
import os
import shutil
import signal
import threading

import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import sparse_ops

import programs_eager as eager
from faults_support import Background, soon
from launch_support import wait_for
from programs_common import graph, replica
from restart_support import (
    PS,
    WORKER,
    Restartable,
    Trainers,
    counters,
    counting_step,
    everything,
    on_ps,
)

NO_INLINE = {"_noinline": True}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Restartable(tmp_path_factory.mktemp("handover"), ps=2, workers=2) as running:
        yield running


@pytest.fixture
def job(shared_cluster):
    with graph():
        yield shared_cluster


def assert_handed_over(cluster, index, num_steps):
    last = cluster.log("ps", index).rpartition("Left the task's state")[2]
    assert f"with {num_steps} waiting steps" in last


@pytest.mark.parametrize("shared", [True, False], ids=["shared", "private"])
def test_the_successor_has_all_that_the_ps_held(job, shared):
    fill, reads = everything(shared)
    incarnation = job.incarnation()
    results = []
    for restarts in (0, 2):
        with job.session(shared=shared and restarts > 0) as sess:
            for op in fill:
                sess.run(op)
            for _ in range(restarts):
                job.restart(0)
            results.append(tf.nest.flatten(sess.run(reads)))
    np.testing.assert_equal(*results)
    assert job.incarnation() == incarnation and job.origin() == "handover"
    assert job.metrics("ps")["tensord_state_lost_resources"] == 0


def test_a_private_queue_stays_private_to_its_session(job):
    with tf.device(PS % 0):
        queue = tf.FIFOQueue(9, tf.int32)
        put, size = queue.enqueue(1), queue.size()
    with job.session() as first, job.session() as second:
        first.run(put)
        job.restart(0)
        assert (first.run(size), second.run(size)) == (1, 0)


def test_seeded_streams_and_samplers_go_on(job):
    with tf.device(PS % 0):
        seen = tf.constant([[3], [3], [7]], tf.int64)
        draws = [
            tf.random.uniform([3], seed=1),
            tf.random.shuffle(tf.range(9), seed=2),
            *tf.random.learned_unigram_candidate_sampler(seen, 1, 4, False, 10, seed=3),
        ]
    results = []
    for restarts in (False, True):
        with job.session(shared=False) as sess:
            results.append([])
            for _ in range(3):
                results[-1].append(sess.run(draws))
                if restarts:
                    job.restart(0)
    np.testing.assert_equal(*results)
    assert len({tuple(uniform) for uniform, *_ in results[0]}) == 3


def runs_with_and_without_restarts(job, setup, fetches, count=3):
    results = []
    for restarts in (False, True):
        with job.session(shared=False) as sess:
            sess.run(setup)
            results.append([])
            for turn in range(count):
                results[-1].append(sess.run(fetches))
                for _ in range(turn + 1 if restarts else 0):  # Some successors never use it.
                    job.restart(0)
    np.testing.assert_equal(*results)
    assert job.metrics("ps")["tensord_state_lost_resources"] == 0
    return results[0]


def test_seeded_streams_in_a_sessions_functions_go_on(job):
    draw = tf2.function(lambda: tf.random.uniform([3], seed=1), experimental_attributes=NO_INLINE)
    with tf.device(PS % 0):
        results = runs_with_and_without_restarts(job, [], draw())
    assert len({tuple(each) for each in results}) == 3


def test_iterators_go_on(job):
    with tf.device(PS % 0):
        numbers = tf.data.Dataset.range(5).shuffle(3, seed=1).repeat().map(lambda i: i * 2)
        once = tf.data.make_one_shot_iterator(numbers.batch(4).prefetch(2))
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), 0)
        words = tf.data.Dataset.from_tensor_slices(["b", "c", "a"]).map(table.lookup)
        looked_up, unused = (tf.data.make_initializable_iterator(words) for _ in "ab")
        setup = [table.initializer, looked_up.initializer]
        fetches = [once.get_next(), looked_up.get_next(), tf.size(unused.string_handle())]
        results = runs_with_and_without_restarts(job, setup, fetches)
    assert [word for _, word, _ in results] == [0, 0, 7]
    assert sorted(np.concatenate([batch for batch, _, _ in results])[5:10]) == [0, 2, 4, 6, 8]


def test_readers_and_stored_sparse_tensors_go_on(job, tmp_path):
    (tmp_path / "lines").write_text("head\none\ntwo\n")
    with tf.io.TFRecordWriter(str(tmp_path / "records"), "GZIP") as writer:
        for record in (b"x", b"yy"):
            writer.write(record)
    with tf.device(PS % 0):
        readers = [
            (tf.TextLineReader(skip_header_lines=1), "lines"),
            (tf.TFRecordReader(options=tf.io.TFRecordOptions("GZIP")), "records"),
            (tf.FixedLengthRecordReader(3, header_bytes=1, hop_bytes=2), "lines"),
            (tf.WholeFileReader(), "lines"),
        ]
        setup, fetches = [], []
        for reader, name in readers:
            paths = tf.FIFOQueue(9, tf.string, ())
            setup.append(paths.enqueue_many([[str(tmp_path / name)] * 3]))
            read = reader.read(paths)
            with tf.control_dependencies(list(read)):
                fetches.append([*read, reader.num_records_produced()])
        handles = tf.FIFOQueue(9, tf.int64, ())
        rows = sparse_ops._add_many_sparse_to_tensors_map(tf.sparse.eye(3), shared_name="rows")
        setup.append(handles.enqueue_many([rows]))
        row = sparse_ops._take_many_sparse_from_tensors_map(rows.op, handles.dequeue_many(1))
        results = runs_with_and_without_restarts(job, setup, [fetches, row.indices])
    assert [read[0][1] for read, _ in results] == [b"one", b"two", b"one"]
    assert [indices.tolist() for _, indices in results] == [[[0, 0]], [[0, 1]], [[0, 2]]]


def test_a_waiting_step_keeps_its_tensor_arrays_and_stacks(job):
    """The loop has stacked its values for the gradient, which waits for a factor."""
    tf.disable_control_flow_v2()
    try:
        with tf.device(PS % 0):
            x = tf.placeholder_with_default([1.0, 2.0, 3.0], [3])
            cubes = tf.map_fn(lambda each: each * each * each, x)
            begun, factors = tf.FIFOQueue(1, tf.int32, ()), tf.FIFOQueue(1, tf.float32, ())
            with tf.control_dependencies([begun.enqueue(tf.cast(cubes[2], tf.int32))]):
                factor = factors.dequeue()
            (slopes,) = tf.gradients(cubes, x, tf.fill([3], factor))
    finally:
        tf.enable_control_flow_v2()
    assert {"StackV2", "TensorArrayV3"} <= {op.type for op in x.graph.get_operations()}
    with job.session(shared=False) as sess:
        step = Background(sess.run, slopes)
        assert soon(sess.run, begun.dequeue()) == 27
        job.restart(0)
        assert_handed_over(job, 0, 1)
        sess.run(factors.enqueue(10.0))
        assert list(step.result()) == [30, 120, 270]


def test_a_summary_writer_loses_no_event(job, tmp_path):
    with tf.device(PS % 0):
        step = tf.placeholder(tf.int64, [])
        writer = tf2.summary.create_file_writer(str(tmp_path), max_queue=100, flush_millis=10**8)
        with writer.as_default():
            write = tf2.summary.write("loss", 0.5, step)
        close = writer.close()
    with job.session(shared=False) as sess:
        sess.run(writer.init())
        for number in range(1, 4):
            sess.run(write, {step: number})
            job.restart(0)
        sess.run(close)
    events = [e for file in tmp_path.iterdir() for e in tf.train.summary_iterator(str(file))]
    assert sorted(event.step for event in events if event.summary.value) == [1, 2, 3]


def test_steps_that_wait_go_on_where_they_were(job):
    """Each has changed something before it blocks, in a loop or in the midst of a batch."""
    count = on_ps(1, 0, "begun")
    with tf.device(PS % 0):
        tokens, batch, narrow = (tf.FIFOQueue(size, tf.int32, ()) for size in (9, 9, 2))
        by_reference = tf.Variable(10, use_resource=False)
        with tf.control_dependencies([count.assign_add(1)]):
            gathered = batch.dequeue_many(3)
        gathering = tf.assign_add(by_reference, tf.reduce_sum(gathered))
        filling = narrow.enqueue_many([tf.range(5)])

    def turn(i, total):
        with tf.device(PS % 0), tf.control_dependencies([count.assign_add(total * 0 + 100)]):
            token = tokens.dequeue()
        return i + 1, total * 10 + token

    with tf.device(WORKER % 0):
        looping = tf.while_loop(lambda i, _: i < 3, turn, [0, 0], parallel_iterations=2)[1]

    with job.session(shared=False) as sess:
        sess.run([tf.global_variables_initializer(), tokens.enqueue(1), batch.enqueue(4)])
        steps = [Background(sess.run, op) for op in (looping, gathering, filling)]
        wait_for(lambda: sess.run([count, narrow.size(), batch.size()]) == [201, 2, 0])
        job.restart(0, 1)
        assert_handed_over(job, 0, 3)
        job.restart(0)
        assert not any(step.done() for step in steps)
        sess.run([tokens.enqueue_many([[2, 3]]), batch.enqueue_many([[5, 6]])])
        assert list(soon(sess.run, narrow.dequeue_many(5))) == [0, 1, 2, 3, 4]
        assert [step.result() for step in steps] == [123, 25, None]
        assert sess.run([count, narrow.size()]) == [301, 0]


def test_ps_tasks_that_leave_together_do_not_wait_for_each_other(job):
    counts = counters(2)
    steps = [counting_step(counts), counting_step(counts[::-1])]
    with job.session(shared=False) as sess:
        sess.run(tf.global_variables_initializer())
        with Trainers([functools.partial(sess.run, step) for step in steps * 3]) as trainers:
            for _ in range(3):
                trainers.await_steps(50)
                job.restart(0, 1)
        assert sess.run(counts) == [trainers.steps] * 2
    assert "Not every step" not in job.log("ps", 0) + job.log("ps", 1)


def test_sync_replicas_apply_each_round_once(job):
    def train(task, ready, stop):
        with replica(job, task, scope="sync"):
            weights = [tf.get_variable(name, initializer=0.0) for name in "ab"]
            step = tf.train.get_or_create_global_step()
            optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1), 2, 2)
            update = optimizer.minimize(-tf.add_n(weights), step)
            with job.session(task) as sess:
                if task == 0:
                    sess.run(tf.global_variables_initializer())
                    sess.run(optimizer.chief_init_op)
                    sync = optimizer.get_chief_queue_runner().enqueue_ops[0]
                    rounds = Background(lambda: [sess.run(sync) for _ in range(stop)])
                ready.wait()
                sess.run(optimizer.local_step_init_op)
                ready.wait()
                for turn in range(stop):
                    sess.run(update)
                    if task == 1 and turn % 5 == 2:  # Meanwhile the chief waits for this replica.
                        job.restart(*[(0,), (1,), (0, 1)][turn // 5])
                    ready.wait()
                return task == 0 and rounds.result() and sess.run([step, weights])

    ready = threading.Barrier(2, timeout=60)
    replicas = [Background(train, task, ready, 15) for task in range(2)]
    assert [each.result(60) for each in replicas] == [[15, [15, 15]], False]


def test_the_page_says_what_is_awaited_and_a_flag_bounds_the_wait(tmp_path):
    with Restartable(tmp_path, "--restart_wait_seconds=1") as cluster, graph():
        count = on_ps(0, 7, "count")
        with cluster.session() as sess:
            sess.run(count.initializer)
            sess.run(count)
            cluster.stop(0)
            step = Background(sess.run, count)
            assert "task:0</code> at <code>%s</code> <b>is restarting" % cluster.address(
                "ps"
            ) in cluster.page("worker")
            assert any("peer_awaited_seconds{" in name for name in cluster.metrics("worker"))
            assert isinstance(step.error(), tf.errors.UnavailableError)
            assert "(--restart_wait_seconds)" in cluster.log("worker")

            # A successor that sees the same files elsewhere, as another host does.
            shutil.move(cluster.state_dir, tmp_path / "mounted")
            cluster.flags.append(f"--state_dir={tmp_path / 'mounted'}")
            cluster.start("ps")
            assert sess.run(count) == 7


def test_a_ps_that_is_killed_without_snapshots_is_not_waited_for(job):
    count = on_ps(1, 7, "count")
    with job.session(shared=False) as sess:
        sess.run(count.initializer)
        job.stop(1, how=signal.SIGKILL)
        assert isinstance(Background(sess.run, count).error(), tf.errors.UnavailableError)
        job.start("ps", 1)


def test_a_resource_that_cannot_be_written_ends_its_session_and_no_other(job):
    kept = on_ps(0, 7, "kept")
    with tf.device(PS % 0):
        noisy = tf.data.Dataset.range(9).map(lambda i: i * tf.random.uniform([], 1, 9, tf.int64, 1))
        element = tf.data.make_one_shot_iterator(noisy).get_next()
    with job.session() as reading, job.session() as other:
        other.run(kept.initializer)
        assert reading.run(element) == 0
        job.restart(0)
        with pytest.raises(tf.errors.AbortedError):
            reading.run(element)
        assert other.run(kept) == 7
    assert "Lost in the restart: " in job.log("ps") and "IteratorResource" in job.log("ps")
    assert job.metrics("ps")["tensord_state_lost_resources"] == 1


def test_a_step_that_cannot_be_left_fails_and_the_state_is_kept(tmp_path):
    with Restartable(tmp_path, "--drain_seconds=0") as cluster, graph():
        count = on_ps(0, 0, "count")
        with tf.device(PS % 0), tf.control_dependencies([count.assign_add(1)]):
            endless = tf.while_loop(lambda x: x < 1, lambda x: x * 2, [tf.identity(0.0)])
        with cluster.session() as sess:
            sess.run(count.initializer)
            step = Background(sess.run, endless)
            wait_for(lambda: sess.run(count) == 1)
            cluster.restart(0)
            assert isinstance(step.error(), tf.errors.UnavailableError)
            assert sess.run(count) == 1


def ask_for_restart(folder, name):
    """For a program in another process. The ps is down when this returns."""
    open(f"{folder}/{name}", "w").close()
    wait_for(lambda: not os.path.exists(f"{folder}/{name}"))


@contextlib.contextmanager
def restarts_on_request(cluster, folder, *names):
    def operate():
        for name in names:
            wait_for((folder / name).exists)
            cluster.stop(0)
            (folder / name).unlink()
            threading.Event().wait(0.3)
            cluster.start("ps", 0)

    operator = Background(operate)
    yield
    operator.result()


def use_handles_and_functions(spec, folder):
    strategy, coordinator = eager.coordinate(spec)
    with strategy.scope():
        kept, dropped = tf2.Variable([1.0, 2.0]), tf2.Variable(3.0)
    with tf2.device(eager.PS % 0):
        held = kept * 10
        double = tf2.function(lambda x: 2 * x)
        double(held)
    step = tf2.function(lambda: kept.assign_add([1.0, 1.0]))
    coordinator.schedule(step).fetch()

    ask_for_restart(folder, "first")
    results = [kept.numpy()]  # The coordinator itself calls the ps while that is away.
    with tf2.device(eager.PS % 0):
        results.append(double(held).numpy())
    with strategy.scope():
        later = tf2.Variable(4.0)
    del dropped
    ask_for_restart(folder, "second")
    results += [coordinator.schedule(step).fetch(), later.numpy()]
    return results


def test_a_context_keeps_its_tensors_and_functions(tmp_path):
    with Restartable(tmp_path) as cluster:
        with restarts_on_request(cluster, tmp_path, "first", "second"):
            results = eager.run(use_handles_and_functions, cluster, str(tmp_path))
        np.testing.assert_equal(results, [[2, 3], [20, 40], [3, 4], 4])
        assert "Lost in the restart" not in cluster.log("ps")


def draw_on_the_ps(spec, folder, restarts):
    strategy, coordinator = eager.coordinate(spec)
    tf2.random.set_seed(5)
    with strategy.scope():
        scale = tf2.Variable(1.0)

    def draw(seed):
        with tf2.device(eager.PS % 0):
            return tf2.random.uniform([], seed=seed) * scale

    whole, in_part, scheduled = (tf2.function(functools.partial(draw, seed)) for seed in (2, 3, 4))
    with tf2.device(eager.PS % 0):
        iterator = iter(tf2.data.Dataset.range(9))
    rounds = []
    for name in restarts:
        with tf2.device(eager.PS % 0):
            drawn = [draw(1), whole(), next(iterator)]
        drawn += [in_part(), coordinator.schedule(scheduled).fetch()]
        rounds.append([float(each) for each in drawn])
        if name:
            ask_for_restart(folder, name)
    return rounds


def test_a_contexts_seeded_streams_and_iterators_go_on(tmp_path):
    """Those of an op, of a whole function, and of the parts that a stock task and ours register."""
    with Restartable(tmp_path) as cluster:
        expected = eager.run(draw_on_the_ps, cluster, str(tmp_path), [None] * 3)
        with restarts_on_request(cluster, tmp_path, "first", "second"):
            drawn = eager.run(draw_on_the_ps, cluster, str(tmp_path), ["first", "second", None])
    assert drawn == expected
    assert all(len(set(stream)) == 3 for stream in zip(*drawn))


def read_epochs_on_the_ps(spec, folder, restarts):
    eager.coordinate(spec)
    numbers = tf2.data.Dataset.range
    with tf2.device(eager.PS % 0):
        shuffled = numbers(8).shuffle(8, seed=1)
        derived = shuffled.map(lambda i: i + 100)
        options = tf2.data.Options()
        options.experimental_optimization.inject_prefetch = False  # It would race for the seeds.
        endless = iter(shuffled.repeat().batch(12).with_options(options))
        cached = numbers(8).shuffle(8, seed=2).cache()
        unseeded = numbers(20).shuffle(20, reshuffle_each_iteration=False)
        nested = iter(numbers(9).flat_map(lambda i: numbers(5).shuffle(5, seed=i + 1)))
        idle = iter(shuffled.with_options(options))
        epochs, orders = [], set()
        for name in restarts:
            # The iterator's position is older than what the first of these has drawn.
            for dataset in (shuffled, derived, cached):
                epochs.append(np.array(list(dataset)).tolist())
            epochs += [next(endless).numpy().tolist(), [int(next(nested)) for _ in range(3)]]
            orders.add(tuple(int(each) for each in unseeded))
            for each in name:
                ask_for_restart(folder, each)
        # It has been through every restart unused, and must not take the seeds back.
        epochs += [np.array(list(each)).tolist() for each in (idle, shuffled)]
    return epochs, len(orders)


def test_a_contexts_datasets_go_on_counting_their_epochs(tmp_path):
    """The handles and iterators that shared a shuffle still do. One successor uses none of them."""
    with Restartable(tmp_path) as cluster:
        expected = eager.run(read_epochs_on_the_ps, cluster, str(tmp_path), [""] * 3)
        with restarts_on_request(cluster, tmp_path, *"abcd"):
            assert (
                eager.run(read_epochs_on_the_ps, cluster, str(tmp_path), ["a", "b", "cd"])
                == expected
            )
        assert "Lost in the restart" not in cluster.log("ps")
    epochs, num_unseeded_orders = expected
    assert len({tuple(each) for each in epochs[:15:5]}) == 3
    assert epochs[2] == epochs[7] and num_unseeded_orders == 1
