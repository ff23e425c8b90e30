"""Runs a task's PyFunc or EagerPyFunc node in this process's TensorFlow, which knows its token.

Stock's own kernel runs it, in a graph of its own, so values and errors are converted as in stock.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable
from typing import Any

_OK, _UNKNOWN, _NOT_FOUND = 0, 2, 5  # Status codes.
_MAX_GRAPHS = 256
_PROTO_TYPES = ("string", "resource", "variant")
# The task adds the name of the real node.
_NODE_NAME = "tensord_callback"
_NODE_TAG = re.compile(r"\s*\[\[(\{\{)?node " + _NODE_NAME + r"\b.*", re.DOTALL)


class Functions:
    """Thread-safe. python_caller.h gives the parts of a request and of a reply."""

    def __init__(self) -> None:
        self._compile = functools.lru_cache(_MAX_GRAPHS)(_compile)

    def close(self) -> None:
        """Drops the sessions. No call may be under way."""
        self._compile.cache_clear()

    def call(self, request: list[memoryview]) -> list[Any]:
        """The parts of the reply are buffers of bytes."""
        if "tensorflow" not in sys.modules:
            return _failure(
                _NOT_FOUND,
                "The op calls Python, but the program that started this task has not imported "
                "TensorFlow. Place the op on a task of the program that built the graph",
            )
        try:
            return [b"%d" % _OK, *self._compile(*map(bytes, request[:4]))(request[4:])]
        except sys.modules["tensorflow"].errors.OpError as error:
            return _failure(error.error_code, _NODE_TAG.sub("", error.message))
        except Exception as error:
            return _failure(_UNKNOWN, f"{type(error).__name__}: {error}")


def _failure(code: int, message: str) -> list[bytes]:
    return [b"%d" % code, message.encode(errors="backslashreplace")]


def _numbers(text: bytes | memoryview) -> list[int]:
    return [int(number) for number in bytes(text).split(b",") if number]


def _compile(
    op: bytes, token: bytes, arg_types: bytes, result_types: bytes
) -> Callable[[list[memoryview]], list[Any]]:
    """The result takes and gives two parts for each tensor."""
    np, tf = sys.modules["numpy"], sys.modules["tensorflow"].compat.v1
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    # In a pool, functions that wait for each other could take all of its threads.
    options = CallableOptions(target=[_NODE_NAME], run_options={"inter_op_thread_pool": -1})
    with tf.Graph().as_default() as graph:
        args, feed_types = [], []
        for dtype in map(tf.as_dtype, _numbers(arg_types)):
            is_proto = dtype.name in _PROTO_TYPES
            feed = tf.placeholder(tf.string if is_proto else dtype)
            options.feed.append(feed.name)
            feed_types.append(None if is_proto else dtype.as_numpy_dtype)
            args.append(tf.io.parse_tensor(feed, dtype) if is_proto else feed)
        make = tf.raw_ops.EagerPyFunc if op == b"EagerPyFunc" else tf.raw_ops.PyFunc
        make(input=args, token=token, Tout=_numbers(result_types), name=_NODE_NAME)
        for result in graph.get_operation_by_name(_NODE_NAME).outputs:
            is_proto = result.dtype.name in _PROTO_TYPES
            options.fetch.append((tf.io.serialize_tensor(result) if is_proto else result).name)

    config = tf.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    # What Keras uses in place of Session.run, whose Python takes longer than a small function.
    call = tf.Session(graph=graph, config=config)._make_callable_from_options(options)

    def run(parts: list[memoryview]) -> list[Any]:
        feeds = [
            np.ndarray(_numbers(dims), dtype, data) if dtype else np.array(bytes(data), object)
            for dtype, dims, data in zip(feed_types, parts[::2], parts[1::2])
        ]
        reply: list[Any] = []
        for result in call(*feeds):
            if isinstance(result, bytes):
                reply += [b"", result]
            else:
                dims = ",".join(map(str, np.shape(result))).encode()
                reply += [dims, np.ravel(result).view(np.uint8).data]
        return reply

    return run
