"""A custom op's state in an eager context, when its ps restarts. $TENSORD has the test ops."""

import contextlib

import grpc
import pytest
import tensorflow.compat.v1 as tf

import wire
from restart_support import Restartable

CONTEXT = 7
DEVICE = "/job:ps/replica:0/task:0/device:CPU:0"


def test_a_kept_tensor_goes_on_and_other_state_fails_its_op(tmp_path):
    def connect():
        """It stays open, since a ps takes a context without a client for one that has ended."""
        return stack.enter_context(wire.Task(cluster.address("ps"))).eager

    def count(name):
        operation = {"id": -1, "name": name, "device": DEVICE}  # So the answer has the value.
        answer = connect().Enqueue(context_id=CONTEXT, queue=[{"operation": operation}])
        return int(tf.make_ndarray(answer.queue_response[0].tensor[0]))

    with Restartable(tmp_path) as cluster, contextlib.ExitStack() as stack:
        jobs = [{"name": job, "tasks": dict(enumerate(at))} for job, at in cluster.spec.items()]
        server = {"cluster": {"job": jobs}, "job_name": "ps"}
        connect().CreateContext(context_id=CONTEXT, server_def=server)
        assert [count("KeptCount"), count("OwnCount")] == [1, 1]
        for turn in (2, 3):
            cluster.restart(0)
            assert count("KeptCount") == turn
            with pytest.raises(grpc.RpcError, match="This OwnCount lost its state"):
                count("OwnCount")
            assert cluster.metrics("ps")["tensord_state_lost_resources"] == 1
