"""Building blocks for the protocol tests."""

import collections
import contextlib
import random
import threading
import time
import uuid
from concurrent import futures

import grpc
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_util

import wire

Code = grpc.StatusCode
PATIENCE = 30  # Seconds. Only a failing test waits this long.
PS0, PS1 = "/job:ps/replica:0/task:0", "/job:ps/replica:0/task:1"
WORKER0, WORKER1 = "/job:worker/replica:0/task:0", "/job:worker/replica:0/task:1"
REAL, FAKE = "/job:real/replica:0/task:0", "/job:fake/replica:0/task:0"  # See FakeTask.beside.
CPU = "/device:CPU:0"
PAYLOAD_TRAILER = "grpc-status-details-bin"
DERIVED = b"type.googleapis.com/tensorflow.DerivedStatus"
POSSIBLY_RESTARTED = b"type.googleapis.com/tensorflow.distributed_runtime.WorkerPossiblyRestarted"


@pytest.fixture(autouse=True)
def graph():
    """Import this into a test module to give each test a default graph of its own."""
    with tf.Graph().as_default() as fresh:
        yield fresh


def unique(stem="name"):
    """Resources outlive sessions and the tests share a cluster, so each needs a name of its own."""
    return "%s_%s" % (stem, uuid.uuid4().hex[:12])


def random_id():
    return random.SystemRandom().randrange(1, 1 << 56)


def in_background(function, *args, **kwargs):
    future = futures.Future()

    def run():
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@contextlib.contextmanager
def op_error(kind, *fragments):
    """Expects a tf.errors exception whose message has all the fragments."""
    with pytest.raises(kind) as caught:
        yield caught
    for fragment in fragments:
        assert fragment in caught.value.message, "%.200r is not in %.2000r" % (
            fragment,
            caught.value.message,
        )


@contextlib.contextmanager
def rpc_error(code, *fragments):
    """Expects a gRPC status whose message has all the fragments."""
    with pytest.raises(grpc.RpcError) as caught:
        yield caught
    assert caught.value.code() == code, caught.value.details()
    for fragment in fragments:
        assert fragment in caught.value.details(), "%r is not in %r" % (
            fragment,
            caught.value.details(),
        )


def body_code(response):
    """The status_code field of a response, as a grpc.StatusCode."""
    return next(code for code in Code if code.value[0] == response.status_code)


# Graphs and sessions, as a Python client makes them.


def session(cluster, job="worker", index=0, **config):
    """A session on the default graph. The keywords are fields of ConfigProto."""
    return tf.Session(cluster.target(job, index), config=tf.ConfigProto(**config))


def cluster_def(**jobs):
    return tf.train.ClusterSpec(jobs).as_cluster_def()


@contextlib.contextmanager
def control_flow(version):
    """Version 1 builds Switch and Merge nodes. Version 2 builds If and While over functions."""
    before = control_flow_util.ENABLE_CONTROL_FLOW_V2
    control_flow_util.ENABLE_CONTROL_FLOW_V2 = version == 2
    try:
        yield
    finally:
        control_flow_util.ENABLE_CONTROL_FLOW_V2 = before


def counter(device, name=None):
    """An integer variable that starts at zero, and an op that adds one and yields the new value."""
    with tf.device(device):
        variable = tf.Variable(0, name=name or unique("counter"), use_resource=True)
        return variable, variable.assign_add(1)


def checked(device, condition, message):
    """1.0 on the device, or InvalidArgument with the message where the condition is false."""
    with tf.device(device):
        with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
            return tf.cast(condition, tf.float32)


def devices_of(client, fetches, feed=None):
    """Runs the fetches and tells which device each node was on."""
    metadata = tf.RunMetadata()
    client.run(fetches, feed, tf.RunOptions(output_partition_graphs=True), metadata)
    return {
        node.name: node.device for partition in metadata.partition_graphs for node in partition.node
    }


def once_reachable(function):
    """Calls the function until the caller's channel has reconnected to a restarted task."""
    deadline = time.monotonic() + 2 * PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(tf.errors.UnavailableError):
            return function()
        time.sleep(0.2)
    return function()


class Gate:
    """`value` blocks until `open` runs, and is then 7. `reached` waits for a step to come to it."""

    def __init__(self, device):
        with tf.device(device):
            arrivals = tf.FIFOQueue(10, tf.float32, shapes=[()], shared_name=unique("arrivals"))
            keys = tf.FIFOQueue(10, tf.float32, shapes=[()], shared_name=unique("keys"))
            with tf.control_dependencies([arrivals.enqueue(0.0)]):
                self.value = keys.dequeue()
            self.reached = arrivals.dequeue()
            self.open = keys.enqueue(7.0)


# Raw MasterService calls.


def named(values):
    return [{"name": name, "tensor": tf.make_tensor_proto(value)} for name, value in values.items()]


def unpack(named_tensors):
    return {entry.name: tf.make_ndarray(entry.tensor).tolist() for entry in named_tensors}


class RawSession(contextlib.AbstractContextManager):
    """A session on the default graph, with no client library to check or tidy the requests."""

    def __init__(self, address, **config):
        self._task = wire.Task(address)
        self.master = self._task.master
        created = self.master.CreateSession(
            graph_def=tf.get_default_graph().as_graph_def(),
            config=config,
            target="grpc://" + address,
        )
        self.handle, self.version = created.session_handle, created.graph_version

    def call(self, method, **fields):
        return getattr(self.master, method)(session_handle=self.handle, **fields)

    def run(self, fetch=(), feed=None, **fields):
        return unpack(self.call("RunStep", fetch=fetch, feed=named(feed or {}), **fields).tensor)

    def __exit__(self, *_):
        with self._task, contextlib.suppress(grpc.RpcError):  # The test may have closed it.
            self.call("CloseSession")


# Raw WorkerService calls.

Device = collections.namedtuple("Device", "name incarnation")
# In no cluster, so nothing can be pushed to it.
PEER = Device("/job:peer/replica:0/task:0" + CPU, 1)


def key(source, destination, name, frame=0, iteration=0):
    ends = "%s;%016x;%s" % (source.name, source.incarnation, destination.name)
    return "%s;%s;%d:%d" % (ends, name, frame, iteration)


def payloads(error):
    """The encoded status payloads of a failed call."""
    return dict(error.trailing_metadata()).get(PAYLOAD_TRAILER, b"")


def fail_as_derived(context, code, message):
    """Ends a FakeTask's call with a status that is marked as derived from another failure."""
    entry = b"\x0a%c%s\x12\x00" % (len(DERIVED), DERIVED)
    context.set_trailing_metadata([(PAYLOAD_TRAILER, b"\x0a%c%s" % (len(entry), entry))])
    context.abort(code, message)


def _attr(value):
    if isinstance(value, tf.DType):
        return tf.AttrValue(type=value.as_datatype_enum)
    if isinstance(value, list):
        return tf.AttrValue(list={"type": [dtype.as_datatype_enum for dtype in value]})
    if isinstance(value, tf.TensorShape):
        return tf.AttrValue(shape=value.as_proto())
    if isinstance(value, str):
        return tf.AttrValue(s=value.encode())
    return tf.AttrValue(**{{bool: "b", int: "i", float: "f"}.get(type(value), "tensor"): value})


class Partition:
    """One task's share of a graph, node by node. As on the wire, default attrs are left out."""

    def __init__(self, device):
        self.device = device
        self.graph_def = tf.GraphDef(versions={"producer": tf.GRAPH_DEF_VERSION})

    def node(self, op, *inputs, **attrs):
        name = unique(op.strip("_"))  # A worker may know a stateful node by its name alone.
        attrs = {attr: _attr(value) for attr, value in attrs.items()}
        self.graph_def.node.add(name=name, op=op, input=inputs, device=self.device.name, attr=attrs)
        return name

    def add_input(self, name, tensor):
        next(node for node in self.graph_def.node if node.name == name).input.append(tensor)

    def const(self, value, dtype):
        return self.node("Const", dtype=dtype, value=tf.make_tensor_proto(value, dtype))

    def feed(self, name, dtype):
        return self.recv(name, dtype, self.device, client_terminated=True)

    def fetch(self, name, tensor, dtype):
        self.send(name, tensor, dtype, self.device, client_terminated=True)

    def recv(self, name, dtype, source, *inputs, op="_Recv", **attrs):
        return self.node(
            op, *inputs, tensor_type=dtype, **self._edge(name, source, self.device), **attrs
        )

    def send(self, name, tensor, dtype, destination, op="_Send", **attrs):
        self.node(op, tensor, T=dtype, **self._edge(name, self.device, destination), **attrs)

    @staticmethod
    def _edge(name, source, destination):
        signed = (source.incarnation + (1 << 63)) % (1 << 64) - (1 << 63)
        ends = {"send_device": source.name, "recv_device": destination.name}
        return dict(ends, tensor_name=name, send_device_incarnation=signed)


class WorkerSession(contextlib.AbstractContextManager):
    """Plays the master of one task. The keywords are fields of CreateWorkerSessionRequest."""

    def __init__(self, address, device_name=None, **fields):
        self._task = wire.Task(address)
        self.worker = self._task.worker
        self.handle = unique("session")
        self.scope = {"session_handle": self.handle, "create_worker_session_called": True}
        found = self.worker.GetStatus().device_attributes[0]
        self.device = Device(device_name or found.name, found.incarnation)
        self.worker.CreateWorkerSession(session_handle=self.handle, **fields)
        self._steps = []

    def step(self):
        self._steps.append(random_id())
        return self._steps[-1]

    def register(self, partition, **fields):
        fields = {**self.scope, **fields}
        return self.worker.RegisterGraph(graph_def=partition.graph_def, **fields).graph_handle

    def run(self, graph_handle, feed=None, fetch=(), step_id=None, **fields):
        """`feed` and `fetch` hold the names given to Partition.feed and Partition.fetch."""
        return self.worker.RunGraph(
            graph_handle=graph_handle,
            step_id=step_id or self.step(),
            send=named(
                {key(self.device, self.device, name): value for name, value in (feed or {}).items()}
            ),
            recv_key=[key(self.device, self.device, name) for name in fetch],
            **{**self.scope, **fields},
        )

    def values(self, *args, **kwargs):
        """Like run, but returns the fetched values by name."""
        return {
            name.split(";")[3]: value
            for name, value in unpack(self.run(*args, **kwargs).recv).items()
        }

    def pull(self, step_id, name, frame=0, iteration=0, **fields):
        """Plays PEER, and receives a tensor that a partition sends to it."""
        rendezvous_key = key(self.device, PEER, name, frame, iteration)
        return self.worker.RecvTensor(step_id=step_id, rendezvous_key=rendezvous_key, **fields)

    def __exit__(self, *_):
        with self._task:
            for step_id in self._steps:
                self.worker.CleanupGraph(step_id=step_id)
            self.worker.DeleteWorkerSession(session_handle=self.handle)


class FakeTask(grpc.GenericRpcHandler, contextlib.AbstractContextManager):
    """A WorkerService on loopback that looks like a stock task, but only records its requests.

    `script[METHOD] = function(request, context)` supplies the fields of a response as a dict.
    """

    def __init__(self):
        self.device = Device(FAKE + CPU, random_id())
        self.requests = collections.defaultdict(list)
        attributes = {
            "name": self.device.name,
            "device_type": "CPU",
            "incarnation": self.device.incarnation,
        }
        self.script = {
            "GetStatus": lambda *_: {"device_attributes": [attributes]},
            "RegisterGraph": lambda *_: {"graph_handle": unique("graph")},
        }
        self._server = grpc.server(futures.ThreadPoolExecutor(16), handlers=[self])
        self.address = "127.0.0.1:%d" % self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()

    def service(self, handler_call_details):
        _, service, method = handler_call_details.method.split("/")
        if service != "tensorflow.WorkerService" or method not in wire.SERVICES[service]:
            return None

        def handle(data, context):
            request = getattr(wire.pb, method + "Request").FromString(data)
            self.requests[method].append(request)
            fields = self.script.get(method, lambda *_: {})(request, context)
            return getattr(wire.pb, method + "Response")(**fields).SerializeToString()

        return grpc.unary_unary_rpc_method_handler(handle)

    def beside(self, address):
        """A ClusterDef with the task at the address as the job "real", and this one as "fake"."""
        return cluster_def(real=[address], fake=[self.address])

    def worker_session(self, address):
        """A session in which the task at the address has this one as its peer."""
        server_def = {"cluster": self.beside(address), "job_name": "real", "protocol": "grpc"}
        return WorkerSession(address, REAL + CPU, server_def=server_def)

    def __exit__(self, *_):
        self._server.stop(None).wait(PATIENCE)


@pytest.fixture
def fake():
    with FakeTask() as task:
        yield task
