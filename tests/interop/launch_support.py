"""For tests that start servers one by one, each with its own flags, environment or certificate."""

import contextlib
import os
import subprocess
import time

import grpc
import tensorflow.compat.v1 as tf

from cluster import START_SECONDS, reserve_port

CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
HEALTH = "/grpc.health.v1.Health/Check"
GET_STATUS = "/tensorflow.WorkerService/GetStatus"
LIST_DEVICES = "/tensorflow.MasterService/ListDevices"
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def new_address(host="127.0.0.1"):
    return f"{host}:{reserve_port()}"


def wait_for(condition):
    deadline = time.monotonic() + START_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Servers(contextlib.ExitStack):
    """Kills its servers at the end."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.count = 0

    def start(self, *flags, launcher=(), **environment):
        """Gives the process once it listens. Its log() is what it has printed so far."""
        self.count += 1
        path = self.folder / f"server-{self.count}.log"
        with path.open("wb") as log:
            command = [*launcher, os.path.abspath(os.environ["TENSORD"]), *flags]
            process = subprocess.Popen(command, stderr=log, env=os.environ | environment)
        self.callback(process.wait)
        self.callback(process.kill)
        process.log = path.read_text
        wait_for(lambda: "Started server" in process.log() or process.poll() is not None)
        assert process.poll() is None, process.log()
        return process


def failure_to_start(*flags, **environment):
    result = subprocess.run(
        [os.environ["TENSORD"], *flags],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=START_SECONDS,
        check=False,
    )
    assert result.returncode == 1
    return result.stderr


def call(address, method, credentials=None):
    """The reply to an empty request on a new connection, or the error's code."""
    with (
        grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)
        if credentials
        else grpc.insecure_channel(address, CHANNEL_OPTIONS)
    ) as channel:
        try:
            return channel.unary_unary(method)(b"", timeout=START_SECONDS)
        except grpc.RpcError as error:
            return error.code()


def assert_trains(address, ps="/job:ps/task:0", size=3):
    """A stock client has the worker at `address` update a variable on `ps`."""
    with tf.Graph().as_default():
        with tf.device(ps):
            weights = tf.Variable(tf.ones([size]))
        with tf.device("/job:worker/task:0"):
            step = weights.assign_add(weights * 2)
        config = tf.ConfigProto(operation_timeout_in_ms=START_SECONDS * 1000)
        with tf.Session("grpc://" + address, config=config) as session:
            session.run(weights.initializer)
            session.run(step)
            assert (session.run(step) == 9).all()
