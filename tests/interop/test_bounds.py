"""The bounds on abandoned sessions and on eager ops, none of which may lose data."""

import grpc
import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

import programs_eager as eager
import wire
from cluster import Cluster
from faults_support import MIB, PS, WORKER, eventually

JOBS = {"ps": 1, "worker": 1}
ISOLATED = {"isolate_session_state": True}


def in_a_variable(size=1):
    variable = tf.Variable(tf.random_uniform([size], 7, 8, tf.int32))
    return variable.initializer, variable[0]


def in_a_table():
    table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.int32)
    store = tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=1, values=7)
    return store, tf.raw_ops.LookupTableFindV2(table_handle=table, keys=1, default_value=0)


def in_a_queue():
    queue = tf.FIFOQueue(1, tf.int32, shapes=[()])
    return queue.enqueue(7), queue.dequeue()


class Abandoned:
    """A session that has stored a 7, and whose client has hung up."""

    def __init__(self, cluster, store=in_a_variable, config=ISOLATED, device=PS):
        self.address = cluster.address("worker")
        with tf.Graph().as_default() as graph, tf.device(device):
            put, self.read = store()
        with wire.Task(self.address) as task:
            opened = task.master.CreateSession(graph_def=graph.as_graph_def(), config=config)
            self.handle = opened.session_handle
            task.master.RunStep(session_handle=self.handle, target=[put.name])

    def value(self):
        """Or the code of the error."""
        with wire.Task(self.address) as task:
            try:
                reply = task.master.RunStep(session_handle=self.handle, fetch=[self.read.name])
            except grpc.RpcError as error:
                return error.code().name
        return tf.make_ndarray(reply.tensor[0].tensor)

    def is_logged(self, cluster, job, flag):
        return any(self.handle in line and flag in line for line in cluster.log(job).splitlines())


def test_only_sessions_without_state_count_toward_the_limit():
    with Cluster(JOBS, flags=["--max_abandoned_sessions=1"]) as cluster:
        owners = [Abandoned(cluster), Abandoned(cluster, in_a_table, {})]
        owners.append(Abandoned(cluster, in_a_queue, {}))
        sharers = [Abandoned(cluster, config={}) for _ in range(6)]
        for gone in sharers[:3]:
            assert eventually(lambda s=gone: s.is_logged(cluster, "worker", "--max_abandoned"))
            assert gone.value() == "ABORTED"
        assert [owner.value() for owner in owners] == [7, 7, 7]


def test_a_worker_keeps_the_state_of_a_master_that_has_no_connection():
    with tf.Graph().as_default() as graph, tf.device(PS):
        tf.raw_ops.VariableV2(shape=[], dtype=tf.int32)
    with Cluster({"ps": 1}, flags=["--max_abandoned_sessions=0"]) as cluster:

        def register(task, handle, **fields):
            task.worker.RegisterGraph(
                session_handle=handle, create_worker_session_called=True, **fields
            )

        for handle in "owner", "sharer", "last":
            with wire.Task(cluster.address("ps")) as task:
                isolate = handle == "owner"
                task.worker.CreateWorkerSession(
                    session_handle=handle, isolate_session_state=isolate
                )
                register(task, handle, graph_def=graph.as_graph_def())
        assert eventually(lambda: "Closing the session sharer" in cluster.log("ps"))
        with wire.Task(cluster.address("ps")) as task:
            register(task, "owner")


def test_a_session_with_state_goes_by_its_age():
    flags = ["--abandoned_session_seconds=1", "--peer_timeout_seconds=1"]
    with Cluster({"worker": 1}, flags=flags) as cluster:
        old = Abandoned(cluster, device=WORKER)
        assert eventually(lambda: old.is_logged(cluster, "worker", "--abandoned_session_seconds"))
        assert old.value() == "ABORTED"


@pytest.mark.parametrize("job, device", [("ps", PS), ("worker", WORKER)], ids=["ps", "master"])
def test_the_oldest_abandoned_sessions_go_when_their_memory_is_needed_and_no_sooner(job, device):
    def large():
        return in_a_variable(100 * MIB // 4)

    with Cluster(JOBS, flags=["--max_memory_mb=380"]) as cluster, tf.Graph().as_default():
        with tf.device(device):
            put, read = in_a_variable()
        with tf.Session(cluster.target("worker"), config=tf.ConfigProto(**ISOLATED)) as live:
            live.run(put)
            sessions = [Abandoned(cluster, large, device=device) for _ in range(6)]
            assert live.run(read) == 7
        assert [each.value() for each in sessions] == ["ABORTED"] * 3 + [7] * 3
        logged = [each.is_logged(cluster, job, "--max_memory_mb") for each in sessions]
        assert logged == [True] * 3 + [False] * 3


def test_no_abandoned_session_goes_for_a_tensor_that_cannot_fit_anyway():
    with Cluster(JOBS, flags=["--max_memory_mb=300"]) as cluster, tf.Graph().as_default():
        abandoned = Abandoned(cluster)
        with tf.device(PS):
            put, _ = in_a_variable(100 * MIB // 4)
            too_large = tf.reduce_sum(tf.random_uniform([250 * MIB // 4]))
        with tf.Session(cluster.target("worker")) as live:
            live.run(put)
            with pytest.raises(tf.errors.ResourceExhaustedError):
                live.run(too_large)
        assert abandoned.value() == 7


def test_abandoned_sessions_do_not_lock_new_ones_out():
    with Cluster(JOBS, flags=["--max_sessions=3"]) as cluster:
        sessions = [Abandoned(cluster) for _ in range(5)]
        assert [each.value() for each in sessions] == ["ABORTED"] * 2 + [7] * 3
        assert sessions[0].is_logged(cluster, "worker", "--max_sessions")


def resident_mib(pid):
    with open(f"/proc/{pid}/statm") as statm:
        return int(statm.read().split()[1]) / 256


def state_amid_passing_ops(spec, pid):
    """Also gives the growth for 1,000 ops that each have a stream of their own."""

    def draw(seed):
        return tf2.raw_ops.RandomUniform(shape=[2], dtype=tf2.float32, seed=seed, seed2=1)

    def private_table():
        return tf2.raw_ops.MutableHashTableV2(key_dtype=tf2.int32, value_dtype=tf2.int32)

    def look_up(table):
        return int(tf2.raw_ops.LookupTableFindV2(table_handle=table, keys=1, default_value=0))

    eager.connect(spec)
    with tf2.device(eager.WORKER % 0):
        draws = [draw(1).numpy()]
        table = private_table()
        tf2.raw_ops.LookupTableInsertV2(table_handle=table, keys=1, values=7)
        sizes = []
        for first in 2, 1002:
            for seed in range(first, first + 1000):
                draw(seed)
            draws.append(draw(1).numpy())
            sizes.append(resident_mib(pid))
        found = [look_up(table)]
        del table
        found.append(look_up(private_table()))
    return draws, found, sizes[1] - sizes[0]


def test_eager_ops_that_make_room_keep_their_streams_and_tables():
    outcomes = {}
    for layout in "all", "stock":
        with Cluster({"worker": 1}, layout) as cluster:
            outcomes[layout] = eager.run(state_amid_passing_ops, cluster, cluster.pid("worker"))
    draws, found, growth = outcomes["all"]
    np.testing.assert_array_equal(draws, outcomes["stock"][0])
    assert len({tuple(each) for each in draws}) == 3
    assert found == outcomes["stock"][1] == [7, 7]
    assert growth < 3


def test_an_idle_task_gives_back_the_gaps_in_its_heap():
    """Two queues are filled in turns, so emptying one frees no end of the heap."""
    count, size = 4000, 4096

    def repeat(make_ops):
        def body(i):
            with tf.control_dependencies(make_ops(i)):
                return i + 1

        return tf.while_loop(lambda i: i < count, body, [0], parallel_iterations=1)

    with Cluster({"worker": 1}) as cluster, tf.Graph().as_default():
        queues = [tf.FIFOQueue(count, tf.int32) for _ in range(2)]

        def enqueue_in_turn(i):
            with tf.control_dependencies([queues[0].enqueue(tf.fill([size], i))]):
                return [queues[1].enqueue(tf.fill([size], i + 1))]

        fill = repeat(enqueue_in_turn)
        empty_one = repeat(lambda _: [queues[0].dequeue()])
        with tf.Session(cluster.target("worker")) as session:
            session.run(fill)
            full, freed = cluster.memory_mib("worker"), count * size * 4 / MIB
            session.run(empty_one)
            assert eventually(lambda: cluster.memory_mib("worker") < full - freed / 2, 60)
            assert (session.run(queues[1].dequeue()) == 1).all()
