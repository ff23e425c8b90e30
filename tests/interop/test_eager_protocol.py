"""EagerService on the wire: what a context holds, when it ends, and requests that are wrong."""

import itertools

import grpc
import numpy as np
import pytest
import tensorflow as tf

import wire
from cluster import Cluster
from faults_support import MIB, eventually

DEVICE = "/job:worker/replica:0/task:0/device:CPU:0"
FLOAT, INT32 = tf.float32.as_datatype_enum, tf.int32.as_datatype_enum
_ids = itertools.count(1)


@pytest.fixture(scope="module")
def lone():
    with Cluster({"worker": 1}) as cluster, wire.Task(cluster.address("worker")) as task:
        yield cluster, task


class Context:
    def __init__(self, lone, **fields):
        self.cluster, self.task = lone
        self.id = next(_ids)
        job = {"name": "worker", "tasks": {0: self.cluster.address("worker")}}
        server = {"cluster": {"job": [job]}, "job_name": "worker"}
        self.task.eager.CreateContext(context_id=self.id, server_def=server, **fields)

    def enqueue(self, *items):
        return self.task.eager.Enqueue(context_id=self.id, queue=items).queue_response

    def stream(self, *items):
        """One request for each item. Yields the responses."""
        request = wire.message_factory.GetMessageClass(
            wire.POOL.FindMessageTypeByName("tensorflow.eager.EnqueueRequest")
        )
        call = self.task.channel.stream_stream("/tensorflow.eager.EagerService/StreamingEnqueue")
        requests = [request(context_id=self.id, queue=[item]).SerializeToString() for item in items]
        return call(iter(requests), timeout=wire.TIMEOUT_SECONDS)

    def hold(self, mib):
        """Half in a tensor and half in a variable."""
        size, kind = mib * MIB // 8, {"type": FLOAT}
        fill = {"T": kind, "index_type": {"type": INT32}}
        anonymous = {"s": b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"}
        self.enqueue(
            operation(1, "Fill", [literal([size]), literal(1.0)], **fill),
            operation(2, "Fill", [literal([size]), literal(2.0)], **fill),
            operation(3, "VarHandleOp", dtype=kind, shape={"shape": {}}, shared_name=anonymous),
            operation(4, "AssignVariableOp", [handle(3), handle(2)], dtype=kind),
            {"handle_to_decref": {"op_id": 2}},
        )


def literal(value):
    return {"tensor": tf.make_tensor_proto(value)}


def handle(op_id, device=DEVICE):
    return {"remote_handle": {"op_id": op_id, "device": device, "dtype": FLOAT}}


def operation(op_id, name, inputs=(), device=DEVICE, **attrs):
    fields = {"id": op_id, "name": name, "device": device, "op_inputs": inputs, "attrs": attrs}
    return {"operation": fields}


def negate(op_id, value, **fields):
    return operation(op_id, "Neg", [value], T={"type": FLOAT}, **fields)


def error_of(call, *args, **kwargs):
    with pytest.raises(grpc.RpcError) as raised:
        call(*args, **kwargs)
    return raised.value.code().name


@pytest.mark.parametrize("end", ["closed", "expired"])
def test_a_context_that_ends_frees_its_tensors_and_variables(lone, end):
    cluster, task = lone
    before = cluster.memory_mib("worker")
    context = Context(lone, keep_alive_secs=2 if end == "expired" else 0)
    context.hold(mib=200)
    assert cluster.memory_mib("worker") > before + 150
    if end == "closed":
        task.eager.CloseContext(context_id=context.id)
    assert eventually(lambda: cluster.memory_mib("worker") < before + 50)
    assert error_of(task.eager.KeepAlive, context_id=context.id) == "ABORTED"


WRONG_ITEMS = {
    "unknown_op": (operation(1, "NoSuchOp"), "NOT_FOUND"),
    "missing_attr": (operation(1, "Neg", [literal(1.0)]), "INVALID_ARGUMENT"),
    "missing_input": (operation(1, "Neg", T={"type": FLOAT}), "INVALID_ARGUMENT"),
    "wrong_type": (negate(1, literal(1)), "INVALID_ARGUMENT"),
    "empty_input": (negate(1, {}), "INVALID_ARGUMENT"),
    "unknown_handle": (negate(1, handle(99)), "INVALID_ARGUMENT"),
    "handle_of_no_task": (negate(1, handle(99, "/job:no/replica:0/task:0")), "INVALID_ARGUMENT"),
    "foreign_device": (negate(1, literal(1.0), device="/job:ps/task:0"), "INVALID_ARGUMENT"),
    "malformed_device": (negate(1, literal(1.0), device="what"), "INVALID_ARGUMENT"),
    "bare_send": (operation(1, "_Send", [literal(1.0)]), "INVALID_ARGUMENT"),
    "loop_op": (
        operation(1, "Exit", [literal(1.0)], T={"type": FLOAT}),
        "INVALID_ARGUMENT",
    ),
    "short_tensor": (
        {"send_tensor": {"tensors": [{"dtype": FLOAT, "tensor_content": b"abc"}]}},
        "INVALID_ARGUMENT",
    ),
    "empty_pack": ({"send_packed_handle": {"op_id": 1}}, "INVALID_ARGUMENT"),
    "unknown_release": ({"handle_to_decref": {"op_id": 99}}, "INVALID_ARGUMENT"),
    "unknown_removal": ({"remove_function": {"function_name": "f"}}, "INVALID_ARGUMENT"),
    "nameless_function": ({"register_function": {"library": {}}}, "INVALID_ARGUMENT"),
    "empty_item": ({}, "INVALID_ARGUMENT"),
}


@pytest.mark.parametrize("name", WRONG_ITEMS)
def test_a_wrong_item_gets_an_error_and_the_context_goes_on(lone, name):
    item, code = WRONG_ITEMS[name]
    context = Context(lone)
    assert error_of(context.enqueue, item) == code
    (response,) = context.enqueue(negate(-1, literal([2.0])))
    np.testing.assert_array_equal(tf.make_ndarray(response.tensor[0]), [-2])


def test_a_function_takes_the_components_that_stock_made_of_it_along(lone):
    context = Context(lone)

    def register(name, is_component):
        function = {"signature": {"name": name}}
        fields = {"function_def": function, "is_component_function": is_component}
        context.enqueue({"register_function": fields})

    def removal(name):
        return {"remove_function": {"function_name": name}}

    own = ["save_1_partitioned_99_0", "save_1_partitioned_7_2"]
    others = ["save_12_partitioned_99_0", "save_1_partitioned_x_partitioned_99_0"]
    register("save_1", False)
    for name in own + others:
        register(name, True)
    context.enqueue(removal("save_1"))
    for name in own:
        assert error_of(context.enqueue, removal(name)) == "INVALID_ARGUMENT"
    context.enqueue(*map(removal, others))


def test_a_stream_answers_in_order_and_ends_at_its_first_error(lone):
    context = Context(lone)
    items = [negate(1, literal(1.0)), negate(2, handle(1)), negate(3, handle(9))]
    responses = context.stream(*items, negate(4, handle(2)))
    assert len([next(responses), next(responses)]) == 2
    assert error_of(next, responses) == "INVALID_ARGUMENT"
    assert error_of(context.enqueue, negate(5, handle(4))) == "INVALID_ARGUMENT"
