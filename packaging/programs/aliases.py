"""Starts servers in each way that a program may, under the launcher, in any TensorFlow."""

import importlib
import multiprocessing
import socket
import sys
from unittest import mock


def is_tensord(server):
    """Only tensord runs py_func on a thread of this name."""
    import threading

    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default(), tf.Session(server.target) as session:
        name = session.run(tf.py_func(lambda: threading.current_thread().name, [], tf.string))
    return name == b"tensord-py_func"


def serve_in_a_child():
    import tensorflow as tf

    assert is_tensord(tf.distribute.Server.create_local_server())


def main():
    assert "tensorflow" not in sys.modules
    child = multiprocessing.get_context("spawn").Process(target=serve_in_a_child)
    child.start()
    child.join()
    assert child.exitcode == 0

    import tensorflow as tf

    v1 = tf.compat.v1
    server_lib = importlib.import_module("tensorflow.python.training.server_lib")

    class Subclass(tf.distribute.Server):
        pass

    def one(job):
        return {job: ["localhost:0"]}

    for kind in [tf.distribute.Server, v1.train.Server, server_lib.Server, Subclass]:
        server = kind(one("worker"))
        assert is_tensord(server) and isinstance(server, kind)
        assert server.server_def.job_name == "worker"
    late = v1.train.Server.create_local_server(start=False)
    target = late.target
    late.start()
    assert late.target == target and is_tensord(late)
    del late
    assert v1.Session(target, tf.Graph()).list_devices()

    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        taken.listen()
        try:
            v1.train.Server({"ps": ["%s:%d" % taken.getsockname()]})
            raise AssertionError("it started on a port that is taken")
        except tf.errors.UnknownError as error:
            assert "Could not start gRPC server" in error.message
    try:
        v1.train.Server(one("ps"), protocol="absent")
        raise AssertionError("it started with an unknown protocol")
    except tf.errors.NotFoundError:
        pass

    context = importlib.import_module("tensorflow.python.eager.context").Context
    with mock.patch.object(context, "list_physical_devices", return_value=["a GPU"]):
        worker, ps = v1.train.Server(one("worker")), v1.train.Server(one("ps"))
        hiding = v1.train.Server(one("worker"), config=v1.ConfigProto(device_count={"GPU": 0}))
    assert not is_tensord(worker) and is_tensord(ps) and is_tensord(hiding)


if __name__ == "__main__":
    main()
