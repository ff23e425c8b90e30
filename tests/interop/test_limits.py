"""Each limit refuses at once and names its flag, and the task works afterwards."""

import contextlib
import os
import resource

import grpc
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.debug.lib import debug_utils

import wire
from cluster import Cluster
from faults_support import MIB, PS, WORKER, Background, eventually, variable

MEMORY_MIB = 256
LIMITS = {
    "max_memory_mb": MEMORY_MIB,
    "max_graph_mb": 1,
    "max_graph_nodes": 1000,
    "max_nesting_depth": 20,
    "max_sessions": 5,
    "max_pending_transfers": 10,
}


@pytest.fixture(scope="module")
def allowed(tmp_path_factory):
    return tmp_path_factory.mktemp("allowed")


@pytest.fixture(scope="module")
def tasks(allowed):
    flags = [f"--{name}={value}" for name, value in LIMITS.items()]
    with Cluster({"ps": 1, "worker": 1}, "all", [*flags, f"--allowed_paths={allowed}"]) as running:
        yield running


@pytest.fixture
def session(tasks):
    with tf.Graph().as_default(), tf.Session(tasks.target("worker")) as opened:
        yield opened
    tf.Session.reset(tasks.target("worker"))
    assert_works(tasks)


def assert_works(tasks):
    with tf.Graph().as_default(), tf.Session(tasks.target("worker")) as session:
        assert session.run(tf.reduce_sum(ones(10))) == 10 * MIB // 4


def refused(flag):
    return pytest.raises(tf.errors.ResourceExhaustedError, match="--" + flag)


def ones(mib, device=PS):
    with tf.device(device):
        return tf.fill([tf.placeholder_with_default(mib, []), MIB // 4], 1.0)


def text(mib):
    with tf.device(PS):
        count = tf.placeholder_with_default(mib * 1024, [])
        return tf.strings.reduce_join(tf.fill([count], "x" * 1024))


def test_variables_share_the_memory_limit(session):
    with tf.device(PS):
        first, second = (
            tf.Variable(ones(150), shape=tf.TensorShape(None), use_resource=True) for _ in range(2)
        )
    session.run(first.initializer)
    with refused("max_memory_mb"):
        session.run(second.initializer)
    session.run(tf.raw_ops.DestroyResourceOp(resource=first.handle))
    session.run(second.initializer)


def test_idle_blocks_make_way_for_other_sizes(session):
    for mib in (140, 200, 160):
        with tf.device(PS):
            assert session.run(tf.reduce_max(ones(mib))) == 1


def enqueue(value):
    return tf.FIFOQueue(1 << 30, value.dtype).enqueue(value)


def enqueue_scalars():
    return tf.FIFOQueue(1 << 30, tf.int32).enqueue_many(tf.range(50_000))


def insert_strings():
    table = tf.raw_ops.MutableHashTableV2(
        key_dtype=tf.int64, value_dtype=tf.string, shared_name="table"
    )
    key = tf.random.uniform([], maxval=1 << 62, dtype=tf.int64)
    return tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=key, values=text(2))


def cache_strings():
    texts = tf.data.Dataset.from_tensors(text(1)).repeat(2 * MEMORY_MIB)
    return texts.map(lambda each: each + "!").cache().reduce(0, lambda count, _: count + 1)


@pytest.mark.parametrize(
    "grow",
    [
        lambda: enqueue(text(2)),
        enqueue_scalars,
        insert_strings,
        cache_strings,
        lambda: tf.strings.length(text(400)),
        lambda: tf.strings.length(tf.tile([text(1)], [10_000])),
    ],
    ids=["queue of strings", "queue of scalars", "table", "dataset", "one string", "copies"],
)
def test_memory_outside_tensors_counts(tasks, session, grow):
    with tf.device(PS):
        step = grow()
    with refused("max_memory_mb"):
        for _ in range(MEMORY_MIB):
            session.run(step)
    assert tasks.memory_mib("ps", field="RssAnon") < MEMORY_MIB * 1.1


def test_graph_nodes_are_counted_over_all_additions(session):
    for _ in range(3):
        session.run([tf.no_op() for _ in range(300)])
    with refused("max_graph_nodes"):
        session.run([tf.no_op() for _ in range(300)])


def test_graph_bytes_are_counted_over_all_additions(session):
    session.run(tf.constant(np.arange(150_000, dtype=np.int32)).op)
    with refused("max_graph_mb"):
        session.run(tf.constant(np.arange(150_000, dtype=np.int32)).op)


@pytest.mark.parametrize(
    "flag, size, depth", [("max_graph_nodes", 1, 8), ("max_graph_mb", 100_000, 2)]
)
def test_a_graph_is_measured_again_once_inlined(session, flag, size, depth):
    def twice(inner):
        return tf.function(lambda x: inner(inner(x)), autograph=False)

    function = tf.function(lambda x: x + np.arange(size, dtype=np.int32), autograph=False)
    for _ in range(depth):
        function = twice(function)
    result = function(tf.placeholder_with_default(tf.zeros([size], tf.int32), [size]))
    with pytest.raises(tf.errors.ResourceExhaustedError, match="inlined.*--" + flag):
        session.run(result)


def test_calls_nest_as_deeply_as_allowed(session):
    def calls(depth):
        inner = calls(depth - 1) if depth > 1 else tf.negative
        return tf.function(
            lambda x: inner(x), autograph=False, experimental_attributes={"_noinline": True}
        )

    x = tf.placeholder_with_default(1.0, [])
    assert session.run(calls(20)(x)) == -1
    with refused("max_nesting_depth"):
        session.run(calls(21)(x))


def test_datasets_nest_as_deeply_as_allowed(session):
    dataset = tf.data.Dataset.range(3)
    for _ in range(25):
        dataset = dataset.take(3)
    with refused("max_nesting_depth"):
        session.run(tf.data.make_initializable_iterator(dataset).initializer)


def test_sessions_are_refused_until_one_closes(tasks):
    with wire.Task(tasks.address("worker")) as task:
        handles = [task.master.CreateSession().session_handle for _ in range(5)]
        with pytest.raises(grpc.RpcError, match=r"(?s)RESOURCE_EXHAUSTED.*--max_sessions"):
            task.master.CreateSession()
        for handle in handles:
            task.master.CloseSession(session_handle=handle)
    assert_works(tasks)


def test_waits_for_steps_that_never_start_are_bounded(tasks):
    with wire.Task(tasks.address("ps")) as task:
        device = task.worker.GetStatus().device_attributes[0]
        key = f"{device.name};{device.incarnation:016x};{WORKER};edge;0:0"
        for first in (1000, 2000):  # The second round shows that the first left nothing.
            steps = range(first, first + 13)
            waits = [
                Background(task.worker.RecvTensor, step_id=step, rendezvous_key=key)
                for step in steps
            ]
            assert eventually(lambda waits=waits: sum(wait.done() for wait in waits) == 3)
            for step in steps:
                task.worker.CleanupGraph(step_id=step)
            errors = [wait.error() for wait in waits]
            codes = sorted(error.code().name for error in errors)
            assert codes == ["ABORTED"] * 10 + ["RESOURCE_EXHAUSTED"] * 3
            assert sum("--max_pending_transfers" in error.details() for error in errors) == 3
    assert_works(tasks)


@pytest.fixture(scope="module")
def unlimited():
    with Cluster({"ps": 1, "worker": 1}, "all") as running:
        yield running


@contextlib.contextmanager
def address_space(tasks, job, spare_mib):
    """Makes the system refuse memory, which the task's own limit cannot foresee."""
    pid = tasks.pid(job)
    before = resource.prlimit(pid, resource.RLIMIT_DATA)
    cap = int(tasks.memory_mib(job, field="VmData") + spare_mib) * MIB
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_DATA, before)


@pytest.mark.parametrize(
    "job, device, copies",
    [("worker", WORKER, 0.5), ("worker", WORKER, 1.5), ("ps", PS, 0.5), ("worker", PS, 0.5)],
    ids=["to a message", "to the wire", "to a link", "from a link"],
)
def test_a_copy_that_the_system_refuses_fails_its_step(job, device, copies):
    """Of strings, since numbers are sent from where they lie."""
    with (
        Cluster({"ps": 1, "worker": 1}, "all") as tasks,
        tf.Graph().as_default(),
        tf.Session(tasks.target("worker")) as session,
    ):
        with tf.device(device):
            text = tf.placeholder(tf.string, [])
            table = variable(tf.fill([160], text), device, use_resource=False)
            last = table[-1]
        session.run(table.initializer, {text: b"x" * MIB})
        with address_space(tasks, job, 160 * copies):
            with pytest.raises(tf.errors.ResourceExhaustedError):
                session.run(table)
        assert session.run(last) == b"x" * MIB


@pytest.mark.parametrize("device", [WORKER, PS])
def test_a_fetch_too_large_for_the_wire_fails_its_step(unlimited, device):
    with tf.Graph().as_default(), tf.Session(unlimited.target("worker")) as session:
        with tf.device(device):
            untouched = tf.raw_ops.Empty(
                shape=tf.placeholder_with_default([2049, MIB], [2]), dtype=tf.uint8
            )
        with pytest.raises(tf.errors.ResourceExhaustedError, match="2 GiB"):
            session.run(untouched)
    assert_works(unlimited)


def read_records(path):
    return tf.data.TFRecordDataset(path).reduce(0, lambda count, _: count + 1)


def write_summary(path):
    writer = tf.raw_ops.SummaryWriter(shared_name=path)
    return tf.raw_ops.CreateSummaryFileWriter(
        writer=writer, logdir=path, max_queue=0, flush_millis=0, filename_suffix=""
    )


FILE_OPS = {
    "write": lambda folder: tf.io.write_file(folder + "/new/file", "text"),
    "read": lambda folder: tf.io.read_file(folder + "/empty"),
    "match": lambda folder: tf.io.matching_files(folder + "/*"),
    "records": lambda folder: read_records(folder + "/empty"),
    "print": lambda folder: tf.print("text", output_stream=f"file://{folder}/log"),
    "summary": lambda folder: write_summary(folder + "/events"),
    "save": lambda folder: tf.raw_ops.SaveV2(
        prefix=folder + "/model", tensor_names=["v"], shape_and_slices=[""], tensors=[1.0]
    ),
}


@pytest.mark.parametrize("name", FILE_OPS)
def test_ops_reach_only_allowed_paths(session, allowed, tmp_path, name):
    for folder in (allowed, tmp_path):
        (folder / "empty").touch()
    link = allowed / f"{name}_link"
    link.symlink_to(tmp_path)
    session.run(FILE_OPS[name](str(allowed)))
    for outside in (tmp_path, link, allowed / os.path.relpath(tmp_path, allowed)):
        with pytest.raises(tf.errors.PermissionDeniedError, match="--allowed_paths"):
            session.run(FILE_OPS[name](str(outside)))
    assert os.listdir(tmp_path) == ["empty"]


def test_debug_dumps_reach_only_allowed_paths(session, allowed, tmp_path):
    value = tf.negative(tf.placeholder_with_default(1.0, []))

    def dump(folder):
        options = tf.RunOptions()
        debug_utils.watch_graph(options, session.graph, debug_urls=f"file://{folder}")
        session.run(value, options=options)

    dump(allowed / "dump")
    assert os.listdir(allowed / "dump")
    with pytest.raises(tf.errors.PermissionDeniedError, match="--allowed_paths"):
        dump(tmp_path)
    assert os.listdir(tmp_path) == []
