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
# The task adds the name of the real node.
_NODE_NAME = "tensord_callback"
_NODE_TAG = re.compile(r"\s*\[\[(\{\{)?node " + _NODE_NAME + r"\b.*", re.DOTALL)


class Functions:
    """Thread-safe. python_caller.h gives the parts of a request and of a reply."""

    def __init__(self) -> None:
        self._compile = functools.lru_cache(_MAX_GRAPHS)(_compile)

    def call(self, request: list[bytes]) -> list[bytes]:
        if "tensorflow" not in sys.modules:
            return _failure(
                _NOT_FOUND,
                "The op calls Python, but the program that started this task has not imported "
                "TensorFlow. Place the op on a task of the program that built the graph",
            )
        try:
            return [b"%d" % _OK, *self._compile(*request[:4])(request[4:])]
        except Exception as error:
            if not hasattr(error, "error_code"):
                return _failure(_UNKNOWN, f"{type(error).__name__}: {error}")
            # Session.run raises the kernel's error again, with notes on where its graph was built.
            original: Any = error.__context__ or error
            return _failure(original.error_code, _NODE_TAG.sub("", original.message))


def _failure(code: int, message: str) -> list[bytes]:
    return [b"%d" % code, message.encode(errors="backslashreplace")]


def _compile(
    op: bytes, token: bytes, arg_types: bytes, result_types: bytes
) -> Callable[[list[bytes]], list[bytes]]:
    """The result takes and gives serialized TensorProtos."""
    tf = sys.modules["tensorflow"].compat.v1

    def read_types(numbers: bytes) -> list[Any]:
        return [tf.as_dtype(int(number)) for number in numbers.split(b",") if number]

    make = tf.raw_ops.EagerPyFunc if op == b"EagerPyFunc" else tf.raw_ops.PyFunc
    with tf.Graph().as_default() as graph:
        types = read_types(arg_types)
        feeds = [tf.placeholder(tf.string, []) for _ in types]
        args = [tf.io.parse_tensor(feed, dtype) for feed, dtype in zip(feeds, types)]
        make(input=args, token=token, Tout=read_types(result_types), name=_NODE_NAME)
        node = graph.get_operation_by_name(_NODE_NAME)
        fetches = [tf.io.serialize_tensor(result) for result in node.outputs]

    config = tf.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    session = tf.Session(graph=graph, config=config)
    # In a pool, functions that wait for each other could take all of its threads.
    on_this_thread = tf.RunOptions(inter_op_thread_pool=-1)

    def run(values: list[bytes]) -> list[bytes]:
        results = session.run(fetches or node, dict(zip(feeds, values)), on_this_thread)
        return results or []

    return run
