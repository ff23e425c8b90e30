"""Ordinary mistakes get a clear error, and leave every task up and every variable as it was.

`Rig.rejection` checks the second half for each test: both tasks alive, an earlier variable intact.
"""

import contextlib

import grpc
import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import wire
from faults_support import (
    MIB,
    PS,
    WORKER,
    graph_def,
    rig_in_use,  # noqa: F401 (fixture)
    shared_rig,  # noqa: F401 (fixture)
    soon,
    variable,
)

FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
FLOAT_INPUT = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
SQUARE_ON_PS = FLOAT_INPUT + 'node { name: "y" op: "Square" input: "x" device: "%s" %s }' % (
    PS,
    FLOAT,
)
FEED_ONE = {"x:0": tf.make_tensor_proto(1.0)}


def test_feed_of_the_wrong_dtype(shared_rig):
    feeds = {"x:0": tf.make_tensor_proto([1, 2, 3], tf.int64)}
    error = shared_rig.rejection(shared_rig.run_raw, graph_def(SQUARE_ON_PS), "y:0", feeds)
    assert error.code in ("INVALID_ARGUMENT", "INTERNAL")
    assert "float" in error.message.lower() and "int64" in error.message.lower()


def test_feed_whose_bytes_do_not_fill_its_shape(shared_rig):
    short = tf.make_tensor_proto(np.ones(1000, np.float32))
    short.tensor_content = short.tensor_content[:40]
    error = shared_rig.rejection(shared_rig.run_raw, graph_def(SQUARE_ON_PS), "y:0", {"x:0": short})
    assert error.code == "INVALID_ARGUMENT"


def test_update_of_the_wrong_shape(shared_rig):
    weights = variable([1.0, 2.0, 3.0])
    delta = tf.placeholder(tf.float32)
    session = shared_rig.initialized_session()
    error = shared_rig.rejection(session.run, weights.assign_add(delta), {delta: np.ones(5)})
    assert error.code == "INVALID_ARGUMENT" and "[3]" in error.message and "[5]" in error.message
    assert soon(session.run, weights).tolist() == [1, 2, 3]


def test_gather_outside_the_table(shared_rig):
    table = variable(np.ones((10, 4), np.float32))
    ids = tf.placeholder(tf.int64, [None])
    rows = tf.nn.embedding_lookup(table, ids)
    session = shared_rig.initialized_session()
    for bad_id in (10, -1, 1 << 40):
        error = shared_rig.rejection(session.run, rows, {ids: [3, bad_id]})
        assert error.code == "INVALID_ARGUMENT" and str(bad_id) in error.message


@pytest.mark.beyond_stock("applies the rows before the bad index, then reports the error")
def test_scatter_outside_the_table_changes_no_row(shared_rig):
    table = variable(np.zeros((10, 4), np.float32))
    ids = tf.placeholder(tf.int32, [3])
    update = tf.scatter_add(table, ids, tf.ones((3, 4)))
    session = shared_rig.initialized_session()
    error = shared_rig.rejection(session.run, update, {ids: [1, 2, 4321]})
    assert error.code == "INVALID_ARGUMENT" and "4321" in error.message
    assert not soon(session.run, table).any()


@pytest.mark.parametrize("use_resource", [False, True], ids=["ref", "resource"])
def test_variable_name_reused_with_another_dtype(shared_rig, use_resource):
    """A second program on the same ps happens to pick the same variable name."""
    first = variable([1.0, 2.0], use_resource=use_resource)
    session = shared_rig.initialized_session()
    with tf.Graph().as_default():
        second = variable(np.zeros(2, np.int64), use_resource=use_resource, name=first.op.name)
        update = tf.assign_add(second, np.ones(2, np.int64)).op
        error = shared_rig.rejection(shared_rig.session().run, update)
    assert error.code in ("INVALID_ARGUMENT", "INTERNAL") and "type" in error.message.lower()
    assert soon(session.run, first).tolist() == [1, 2]


def test_unknown_op(shared_rig):
    graph = graph_def(FLOAT_INPUT + 'node { name: "y" op: "HomeMadeOp" input: "x" }')
    error = shared_rig.rejection(shared_rig.run_raw, graph, "y:0", FEED_ONE)
    assert error.code == "NOT_FOUND" and "HomeMadeOp" in error.message


def test_missing_attr(shared_rig):
    graph = graph_def(FLOAT_INPUT + 'node { name: "y" op: "Square" input: "x" }')
    error = shared_rig.rejection(shared_rig.run_raw, graph, "y:0", FEED_ONE)
    assert error.code in ("INVALID_ARGUMENT", "NOT_FOUND") and "attr" in error.message.lower()


def test_cyclic_graph(shared_rig):
    graph = graph_def(
        FLOAT_INPUT
        + 'node { name: "y" op: "AddV2" input: "x" input: "z" %s }' % FLOAT
        + 'node { name: "z" op: "Square" input: "y" %s }' % FLOAT
    )
    error = shared_rig.rejection(shared_rig.run_raw, graph, "y:0", FEED_ONE)
    assert error.code == "INVALID_ARGUMENT" and "cycle" in error.message.lower()


def test_variable_larger_than_memory(shared_rig):
    with tf.device(PS):
        table = variable(tf.random_uniform([1 << 30, 256]))
    with shared_rig.memory_cap():
        error = shared_rig.rejection(shared_rig.session().run, table.initializer)
        assert error.code == "RESOURCE_EXHAUSTED"


def test_constant_larger_than_memory(shared_rig):
    """One value stands for all the elements, so the graph itself is tiny."""
    with tf.device(PS):
        ones = tf.constant(1.0, shape=[1 << 20, 1 << 18])
        row = tf.gather(ones, tf.placeholder_with_default(0, []))
    with shared_rig.memory_cap():
        error = shared_rig.rejection(shared_rig.run_raw, row.graph.as_graph_def(), row.name)
        assert error.code in ("RESOURCE_EXHAUSTED", "INVALID_ARGUMENT")


@pytest.mark.beyond_stock("the task dies of SIGSEGV")
def test_recursion_without_a_base_case(shared_rig):
    graph = graph_def(
        FLOAT_INPUT
        + """
        node { name: "y" op: "Descend" input: "x" }
        library { function {
          signature {
            name: "Descend"
            input_arg { name: "n" type: DT_FLOAT }
            output_arg { name: "out" type: DT_FLOAT }
          }
          node_def { name: "flipped" op: "Neg" input: "n" %s }
          node_def { name: "deeper" op: "Descend" input: "flipped:y:0" }
          ret { key: "out" value: "deeper:out:0" }
        } }"""
        % FLOAT
    )
    with shared_rig.memory_cap():
        error = shared_rig.rejection(shared_rig.run_raw, graph, "y:0", FEED_ONE)
        assert error.code in ("RESOURCE_EXHAUSTED", "INVALID_ARGUMENT", "UNIMPLEMENTED")


def test_tensor_over_2_gib_between_tasks(shared_rig):
    """It does not fit one protobuf message. It may arrive or be refused, but ends no task."""
    count = tf.placeholder(tf.int32, [])
    with tf.device(PS):
        big = tf.fill([count, MIB // 4], 3.0)
    with tf.device(WORKER):
        largest = tf.reduce_max(big)
    with shared_rig.memory_cap(5000):
        try:
            feeds = {count.name: tf.make_tensor_proto(2050)}
            outcome = shared_rig.run_raw(
                big.graph.as_graph_def(), largest.name, feeds, seconds=90
            ).item()
        except grpc.RpcError as error:
            print("answer: %.400s" % error)
            outcome = error.code().name
        shared_rig.assert_unharmed()
        assert outcome in (
            3.0,
            "RESOURCE_EXHAUSTED",
            "INVALID_ARGUMENT",
            "OUT_OF_RANGE",
            "INTERNAL",
        )


@pytest.mark.parametrize("part", ["index", "data-00000-of-00001"])
def test_truncated_checkpoint(shared_rig, tmp_path, part):
    weights = variable(np.zeros(5000, np.float32))
    saver = tf.train.Saver([weights], sharded=True)
    session = shared_rig.initialized_session()
    prefix = soon(saver.save, session, str(tmp_path / "model"), write_meta_graph=False)
    soon(session.run, weights.assign(np.ones(5000, np.float32)))
    damaged = tmp_path / ("model." + part)
    damaged.write_bytes(damaged.read_bytes()[:30])
    error = shared_rig.rejection(saver.restore, session, prefix)
    assert error.code in ("DATA_LOSS", "OUT_OF_RANGE")
    assert (soon(session.run, weights) == 1).all()


def test_checkpoint_directory_that_cannot_be_written(shared_rig, tmp_path):
    weights = variable([1.0, 2.0])
    saver = tf.train.Saver([weights], sharded=True).saver_def
    session = shared_rig.initialized_session()
    # A plain file in the directory's place stops root too, unlike permission bits.
    (tmp_path / "occupied").write_text("not a directory")
    feeds = {saver.filename_tensor_name: str(tmp_path / "occupied" / "model")}
    error = shared_rig.rejection(session.run, saver.save_tensor_name, feeds)
    assert error.code in ("FAILED_PRECONDITION", "NOT_FOUND", "PERMISSION_DENIED")
    assert "occupied" in error.message


def test_requests_that_are_not_protobufs(shared_rig):
    answers = {}
    with wire.Task(shared_rig.address("ps")) as task:
        for service, name in ((task.master, "MasterService"), (task.worker, "WorkerService")):
            for method in wire.SERVICES["tensorflow." + name]:
                try:
                    getattr(service, method)(b'{"graph": "sent as JSON by mistake"}', timeout=5)
                    answers[method] = "OK"
                except grpc.RpcError as error:
                    answers[method] = error.code().name
    shared_rig.assert_unharmed()
    refusals = ("INTERNAL", "INVALID_ARGUMENT", "UNIMPLEMENTED")
    assert {method: code for method, code in answers.items() if code not in refusals} == {}


def test_http_health_checks_on_the_grpc_port(shared_rig):
    before = shared_rig.open_files("ps")
    for _ in range(200):
        with shared_rig.connect("ps") as connection, contextlib.suppress(ConnectionError):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            connection.recv(4096)
    shared_rig.assert_unharmed()
    assert shared_rig.open_files("ps") < before + 20
