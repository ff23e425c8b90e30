"""Runs a TF2 program in a process of its own, because a process connects to one cluster for good.

    result = run(program, cluster, tmp_path)    # calls program(cluster.spec, tmp_path) over there

`program` is a top-level function of a test module. Its arguments and result are pickled.
"""

import contextlib
import multiprocessing
import os
import signal
import traceback

import tensorflow as tf

from cluster import reserve_port

PS, WORKER = "/job:ps/replica:0/task:%d/device:CPU:0", "/job:worker/replica:0/task:%d/device:CPU:0"
PROGRAM_SECONDS = 150

# Each program is forked from a process that has imported TensorFlow but never used it.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["tensorflow"])


def _serve(answer, program, arguments):
    os.setpgid(0, 0)
    try:
        answer.send((program(*arguments), None))
    except BaseException:
        answer.send((None, traceback.format_exc()))


def run_alone(program, *arguments):
    """Also ends any task that the program has started and left."""
    question, answer = _processes.Pipe(duplex=False)
    process = _processes.Process(target=_serve, args=(answer, program, arguments))
    process.start()
    answer.close()
    try:
        assert question.poll(PROGRAM_SECONDS), "the program did not end"
        result, failure = question.recv()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
    assert failure is None, failure
    return result


def run(program, cluster, *arguments):
    return run_alone(program, cluster.spec, *arguments)


def with_chief(spec):
    """The client is a task too: the servers call back to it for tensors."""
    chief = spec.get("chief") or ["127.0.0.1:%d" % reserve_port()]
    return tf.train.ClusterSpec({**spec, "chief": chief})


def connect(spec):
    tf.config.experimental_connect_to_cluster(with_chief(spec), job_name="chief")


def coordinate(spec, shards=None):
    """A ParameterServerStrategy, which splits variables in any `shards`, and its coordinator."""
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        with_chief(spec), rpc_layer="grpc"
    )
    partitioner = shards and tf.distribute.experimental.partitioners.FixedShardsPartitioner(shards)
    strategy = tf.distribute.ParameterServerStrategy(resolver, partitioner)
    return strategy, tf.distribute.coordinator.ClusterCoordinator(strategy)


def failure_of(coordinator, function):
    try:
        coordinator.schedule(function)
        coordinator.join()
    except tf.errors.OpError as error:
        return type(error).__name__, error.message
    return None, ""


def parts(variable):
    return getattr(variable, "variables", [variable])


def whole(variable):
    """The value of a variable, sharded or not."""
    return tf.convert_to_tensor(variable).numpy()
