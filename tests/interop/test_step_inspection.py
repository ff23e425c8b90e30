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
