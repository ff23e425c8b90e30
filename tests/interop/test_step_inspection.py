"""TensorFlow's own tools read the traces and the debugger dumps of a step."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.client import timeline
from tensorflow.python.debug.lib import debug_data, debug_utils
from tensorflow.python.ops import control_flow_util


@pytest.fixture
def doubling(monkeypatch):
    """A loop on a worker doubles a variable of a ps three times."""
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)

    def body(i, x):
        return i + 1, tf.multiply(x, 2, name="double")

    with tf.Graph().as_default():
        with tf.device("/job:ps/task:0"):
            start = tf.Variable([1.0, np.nan], name="start", use_resource=False)
        with tf.device("/job:worker/task:0"):
            yield tf.while_loop(lambda i, _: i < 3, body, [0, start], name="loop")[1]


def run(cluster, fetch, options):
    metadata = tf.RunMetadata()
    config = tf.ConfigProto(isolate_session_state=True)
    with tf.Session(cluster.target("worker"), config=config) as session:
        session.run(tf.global_variables_initializer())
        assert session.run(fetch, options=options, run_metadata=metadata)[0] == 8
    return metadata


def test_timeline_makes_a_chrome_trace(cluster, doubling):
    stats = run(cluster, doubling, tf.RunOptions(trace_level="FULL_TRACE")).step_stats
    trace = timeline.Timeline(stats).generate_chrome_trace_format(show_memory=True)
    ops = [event for event in json.loads(trace)["traceEvents"] if event["ph"] == "X"]
    doubles = [event for event in ops if event["args"]["name"] == "loop/double"]
    assert [event["name"] for event in doubles] == ["Mul"] * 3
    assert "input0" in doubles[0]["args"]


def test_debugger_opens_the_dumps_of_every_tensor(cluster, doubling, tmp_path):
    options = tf.RunOptions()
    debug_utils.watch_graph(options, doubling.graph, debug_urls=f"file://{tmp_path}")
    run(cluster, doubling, options)
    dump = debug_data.DebugDumpDir(str(tmp_path))
    assert dump.loaded_partition_graphs()
    assert [value[0] for value in dump.get_tensors("loop/double", 0, "DebugIdentity")] == [2, 4, 8]
    assert "start" in {datum.node_name for datum in dump.find(debug_data.has_inf_or_nan)}


def test_debugger_reads_summaries(cluster, doubling, tmp_path):
    options = tf.RunOptions()
    debug_ops = ["DebugNanCount", "DebugNumericSummary"]
    debug_utils.add_debug_tensor_watch(options, "start", 0, debug_ops, f"file://{tmp_path}")
    run(cluster, doubling, options)
    dump = debug_data.DebugDumpDir(str(tmp_path))
    counts, summary = (dump.get_tensors("start", 0, name)[0].tolist() for name in debug_ops)
    assert counts == [1]
    assert summary == [1, 2, 1, 0, 0, 0, 1, 0, 1, 1, 1, 0, 1, 1, 2]


@pytest.fixture
def calls(monkeypatch):
    """An inlined call, one that stays a call and makes another, a branch and a loop, by name."""
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", True)

    def opaque(body):
        return tf.function(body, autograph=False, experimental_attributes={"_noinline": True})

    inlined = tf.function(lambda x: (tf.square(x, name="inner") + 1, -x), autograph=False)
    deep = opaque(lambda x: tf.negative(x, name="deep"))
    with tf.Graph().as_default(), tf.device("/job:ps/task:0"):
        first, _ = inlined(tf.identity(tf.Variable([2.0])))
        second = opaque(lambda x: tf.abs(deep(x), name="shallow"))(first)
        branch = tf.cond(second[0] > 0, lambda: second + 1, lambda: second, name="branch")
        loop = tf.while_loop(lambda x: x[0] < 8, lambda x: x + 1, [branch], name="loop")
        yield {"inlined": first.op.name, "opaque": second.op.name, "result": tf.identity(loop)[0]}


def test_trace_has_the_nodes_of_functions_that_were_not_inlined(cluster, calls):
    stats = run(cluster, [calls["result"]], tf.RunOptions(trace_level="FULL_TRACE")).step_stats
    names = [
        node.node_name
        for device in stats.dev_stats
        if "job:ps" in device.device
        for node in device.node_stats
    ]
    assert calls["opaque"] in names
    assert [sum(name.endswith(inner) for name in names) for inner in ("shallow", "deep")] == [1, 1]
    assert timeline.Timeline(stats).generate_chrome_trace_format(show_memory=True)


def test_debugger_watches_calls_branches_and_loops_that_were_inlined(cluster, calls, tmp_path):
    options, inner = tf.RunOptions(), calls["inlined"] + "/inner"
    debug_utils.watch_graph(options, calls["result"].graph, debug_urls=f"file://{tmp_path}")
    debug_utils.add_debug_tensor_watch(options, inner, 0, debug_urls=f"file://{tmp_path}")
    run(cluster, [calls["result"]], options)
    dump = debug_data.DebugDumpDir(str(tmp_path))
    expected = {
        (inner, 0): 4,
        (calls["inlined"], 0): 5,
        (calls["inlined"], 1): -2,
        (calls["opaque"], 0): 5,
        ("branch", 0): 6,
        ("loop", 2): 8,
    }
    assert {key: dump.get_tensors(*key, "DebugIdentity")[0][0] for key in expected} == expected
