"""Collective ops: their results beside stock's, and groups across tasks, sessions and failures."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from cluster import Cluster
from op_compare import sample

raw = tf.raw_ops
WORKERS = 3
_keys = itertools.count(1)


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default():
        yield


@pytest.fixture(scope="module")
def workers():
    with Cluster({"worker": WORKERS}, "all") as running:
        yield running


def session(cluster, task=0, graph=None, **experimental):
    config = tf.ConfigProto(operation_timeout_in_ms=60_000, experimental=experimental)
    return tf.Session(cluster.target("worker", task), graph, config)


def on(task):
    return tf.device(f"/job:worker/task:{task}/device:CPU:0")


def new_keys(size):
    return {"group_size": size, "group_key": next(_keys), "instance_key": next(_keys)}


def reduce(value, keys, merge_op="Add", final_op="Id", **attrs):
    return raw.CollectiveReduceV2(
        input=value, ordering_token=[], merge_op=merge_op, final_op=final_op, **keys, **attrs
    )


def in_threads(*calls):
    """The result or the op error of each call."""

    def outcome(call):
        try:
            return call()
        except tf.errors.OpError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(outcome, calls))


def between_graphs(cluster, ops):
    """Runs the i-th op from a new session of the i-th task."""

    def client(task, op):
        with session(cluster, task, op.graph) as own:
            return own.run(op)

    return in_threads(*[lambda pair=pair: client(*pair) for pair in enumerate(ops)])


def every_collective(devices):
    """One of each kind for each device, in a single graph."""
    group = {"group_size": len(devices), "group_key": 1000}
    results = []
    for rank, device in enumerate(devices):
        keys = (dict(group, instance_key=key) for key in itertools.count(1000))
        with tf.device(device):
            for dtype, shape in [
                (np.float32, (70_001,)),
                (np.int64, (2, 3)),
                (np.float64, ()),
                (np.float16, (5,)),
            ]:
                # Small whole numbers, so that the order of a reduction does not matter.
                value = tf.constant(sample(np.int32, *shape, seed=rank).astype(dtype))
                for merge, final in [("Add", "Div"), ("Mul", "Id"), ("Min", "Id"), ("Max", "Id")]:
                    results.append(reduce(value, next(keys), merge, final))
            value = tf.constant(sample(np.int32, 2, 3, seed=rank))
            results += [
                raw.CollectiveReduce(
                    input=value, merge_op="Add", final_op="Div", subdiv_offsets=[0], **next(keys)
                ),
                raw.CollectiveGather(input=value, shape=[2, 3], **next(keys)),
                raw.CollectiveGatherV2(input=value, ordering_token=[], **next(keys)),
            ]
            if rank == 1:
                results.append(raw.CollectiveBcastSend(input=value, shape=[2, 3], **next(keys)))
                results.append(raw.CollectiveBcastSendV2(input=value > 0, **next(keys)))
            else:
                results.append(raw.CollectiveBcastRecv(T=tf.int32, shape=[2, 3], **next(keys)))
                results.append(raw.CollectiveBcastRecvV2(T=tf.bool, shape=[2, 3], **next(keys)))
    return results


def test_results_equal_stocks(workers):
    with (
        tf.Graph().as_default(),
        tf.Session(config=tf.ConfigProto(device_count={"CPU": WORKERS})) as stock,
    ):
        expected = stock.run(every_collective([f"/device:CPU:{i}" for i in range(WORKERS)]))
    ops = every_collective([f"/job:worker/task:{i}" for i in range(WORKERS)])
    with session(workers) as client:
        for _ in range(2):
            for op, got, want in zip(ops, client.run(ops), expected, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-6, err_msg=op.name, strict=True)


@pytest.mark.parametrize("graph_key", [0, 77], ids=["unrelated_steps", "graph_key"])
def test_replicas_in_their_own_sessions_stay_in_step(workers, graph_key):
    keys, x = new_keys(WORKERS), tf.placeholder(tf.float32)
    options = tf.RunOptions(experimental={"collective_graph_key": graph_key})
    totals = []
    for task in range(WORKERS):
        with on(task):
            totals.append(reduce(x * (task + 1), keys))

    def client(task):
        with session(workers, task, x.graph) as own:
            return [own.run(totals[task], {x: step}, options) for step in range(20)]

    histories = in_threads(*[lambda task=task: client(task) for task in range(WORKERS)])
    assert histories == [[6 * step for step in range(20)]] * WORKERS


def test_concurrent_steps_of_one_session_do_not_mix(workers):
    keys, x = new_keys(2), tf.placeholder(tf.int32)
    totals = []
    for task in (1, 2):
        with on(task):
            totals.append(reduce(x, keys))
    with session(workers, collective_group_leader="/job:worker/replica:0/task:2") as client:
        results = in_threads(*[lambda n=n: client.run(totals, {x: n}) for n in range(16)])
    assert results == [[2 * n, 2 * n] for n in range(16)]


def test_members_may_run_in_concurrent_steps_of_one_session_under_a_graph_key(workers):
    keys = new_keys(2)
    options = tf.RunOptions(experimental={"collective_graph_key": 78})
    totals = []
    for task in (1, 2):
        with on(task):
            totals.append(reduce(task, keys))
    with session(workers) as client:

        def member(total):
            return [client.run(total, options=options) for _ in range(20)]

        assert (
            in_threads(*[lambda total=total: member(total) for total in totals]) == [[3] * 20] * 2
        )


def test_iterations_of_a_loop_reduce_separately(workers):
    keys = new_keys(2)

    def client(task):
        with tf.Graph().as_default(), on(task):
            _, total = tf.while_loop(
                lambda i, _: i < 8,
                lambda i, total: (i + 1, total * 3 + reduce(i * (task + 1), keys)),
                (0, 0),
            )
            with session(workers, task) as own:
                return own.run(total)

    expected = sum(3 * i * 3 ** (7 - i) for i in range(8))
    assert in_threads(lambda: client(0), lambda: client(1)) == [expected] * 2


def test_large_tensor_travels_in_pieces(workers):
    keys, size = new_keys(WORKERS), 5_000_001
    errors = []
    for task in range(WORKERS):
        with on(task):
            ramp = tf.range(tf.placeholder_with_default(size, []))
            errors.append(tf.reduce_max(tf.abs(reduce(ramp + task, keys) - 3 * ramp - 3)))
    with session(workers) as client:
        assert client.run(errors) == [0] * WORKERS


@pytest.mark.parametrize(
    ("value", "size", "error", "text"),
    [
        ([1.0, 2.0], 2, tf.errors.InvalidArgumentError, "Shape mismatch"),
        ([1], 2, tf.errors.InternalError, "Data type mismatch"),
        ([1.0], 3, tf.errors.InternalError, "but that group has size"),
    ],
)
def test_a_mismatch_fails_every_member(workers, value, size, error, text):
    keys = new_keys(2)
    with on(0):
        usual = reduce([1.0], keys)
    with on(1):
        odd = reduce(value, dict(keys, group_size=size))
    for outcome in between_graphs(workers, [usual, odd]):
        assert isinstance(outcome, error) and text in outcome.message


def test_a_timeout_or_a_failed_step_leaves_the_instance_usable(workers):
    keys, x = new_keys(2), tf.placeholder(tf.float32)
    with on(0):
        impatient, first = reduce(x, keys, timeout_seconds=0.05), reduce(x, keys)
    with on(1):
        second = reduce(tf.check_numerics(x, "poisoned"), keys)
    with session(workers) as client:
        with pytest.raises(tf.errors.DeadlineExceededError, match="Collective has timed out"):
            client.run(impatient, {x: 100})
        with pytest.raises(tf.errors.InvalidArgumentError, match="poisoned"):
            client.run([first, second], {x: np.nan})
        assert client.run([first, second], {x: 1}) == [2, 2]


def test_failed_steps_never_disturb_their_retries(workers):
    keys, random = new_keys(WORKERS), np.random.default_rng(1)
    feeds, totals = [tf.placeholder(tf.float32) for _ in range(WORKERS)], []
    for task, x in enumerate(feeds):
        with on(task):
            checked = tf.reduce_max(tf.check_numerics(x, "poisoned"))
        with on((task + 1) % WORKERS):
            totals.append(reduce(checked, keys))
    with session(workers) as client:
        for step in range(200):
            # A RunGraph with a large feed begins later than those that follow it.
            sizes = random.choice([1, 1_100_000], WORKERS, p=[0.9, 0.1])
            values = [np.full(size, step, np.float32) for size in sizes]
            feed = dict(zip(feeds, values, strict=True))
            if random.random() < 0.5:
                assert client.run(totals, feed) == [WORKERS * step] * WORKERS
                continue
            values[random.integers(WORKERS)][0] = np.nan
            with pytest.raises(tf.errors.InvalidArgumentError, match="poisoned"):
                client.run(totals, feed)


@pytest.mark.parametrize("victim", [0, 1], ids=["leader", "member"])
def test_a_dead_task_fails_the_wait_and_its_successor_rejoins(victim):
    keys, ops = new_keys(2), []
    for task in range(2):
        with on(task):
            ops.append(reduce(task + 1, keys))
    with (
        Cluster({"worker": 2}, "all") as cluster,
        session(cluster, 1 - victim) as survivor,
        session(cluster, victim) as doomed,
    ):
        both = [lambda: survivor.run(ops[1 - victim]), lambda: doomed.run(ops[victim])]
        assert in_threads(*both) == [3, 3]
        doomed.close()
        cluster.kill("worker", victim)
        with pytest.raises(tf.errors.UnavailableError):
            survivor.run(ops[1 - victim])
        cluster.start("worker", victim)
        assert between_graphs(cluster, ops) == [3, 3]


def test_a_group_with_a_stock_member_is_refused():
    keys, ops = new_keys(2), []
    for job in ("ps", "worker"):
        with tf.device(f"/job:{job}/task:0"):
            ops.append(reduce(1, keys))
    with Cluster({"ps": 1, "worker": 1}, "worker") as cluster:
        for named in ("", "/job:ps/replica:0/task:0"):
            with session(cluster, collective_group_leader=named) as client:
                with pytest.raises(tf.errors.UnimplementedError, match="stock TensorFlow task"):
                    client.run(ops[1])
                with pytest.raises(
                    tf.errors.UnimplementedError, match="only one of them is tensord"
                ):
                    client.run(ops)


def test_a_stock_member_in_another_session_is_noticed():
    mixed, apart = new_keys(2), new_keys(2)
    with tf.device("/job:ps/task:0"):
        on_stock = reduce(1, mixed)
        stock_alone = reduce(5, dict(apart, group_size=1))
    with on(0):
        on_tensord, first = reduce(1, mixed), reduce(1, apart)
        impatient = reduce(1, apart, timeout_seconds=3)
    with on(1):
        second = reduce(2, apart)
    with (
        Cluster({"ps": 1, "worker": 2}, "worker") as cluster,
        ThreadPoolExecutor(1) as pool,
        session(cluster) as client,
        session(cluster, 1) as other,
    ):
        # Asking about a whole group of the same key neither refuses ours nor disturbs theirs.
        assert other.run(stock_alone) == 5
        with pytest.raises(tf.errors.DeadlineExceededError):
            client.run(impatient)
        assert other.run(stock_alone) == 5
        assert client.run([first, second]) == [3, 3]

        pool.submit(other.run, on_stock)
        with pytest.raises(tf.errors.UnimplementedError, match="also begun to form at /job:ps"):
            client.run(on_tensord)
