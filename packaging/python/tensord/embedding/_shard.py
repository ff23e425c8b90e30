"""The part of a table that one device holds, and the marked calls that reach it.

Each call is of a function that is never inlined, and whose `api_implements` is a mark such as
"tensord.embedding:Find;table=items;version=1;dim=16". Stock runs the body. A tensord ps reads the
mark and runs a kernel (lib/graph/optimizer/growing_tables.h).
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v2 as tf

from tensord.embedding import _parts, _stock
from tensord.embedding._bodies import Bodies, Handles
from tensord.embedding._rows import NUM_PARTS

_MARK_VERSION = 1


class _HashTable(_stock.TrackableResource):
    """It has no device of its own, which a SavedModel would keep."""

    def __init__(self, shared_name: str, width: int) -> None:
        super().__init__()
        self._shared_name, self._width = shared_name, width
        self.is_eager = tf.executing_eagerly()
        self._resource_handle = self._create_resource()

    def _create_resource(self) -> tf.Tensor:
        return tf.raw_ops.MutableHashTableOfTensorsV2(
            shared_name=self._shared_name,
            key_dtype=tf.int64,
            value_dtype=tf.int32,
            value_shape=[self._width],
        )

    def _destroy_resource(self) -> None:
        if self.is_eager:
            tf.raw_ops.DestroyResourceOp(resource=self.resource_handle, ignore_lookup_error=True)

    def handle_here(self) -> tf.Tensor:
        """A SavedModel's graph cannot capture an eager handle, but can name the same table."""
        is_foreign = self.is_eager and not _stock.executing_eagerly_outside_functions()
        return self._create_resource() if is_foreign else self.resource_handle


class _MarkedFunction:
    def __init__(self, mark: str, body: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> None:
        def tensord_embedding(*arguments: tf.Tensor) -> Any:
            result = body(Handles(*arguments[:4]), *arguments[4:])
            return tf.constant(True) if result is None else result  # For a graph to wait for.

        self._specs = [tf.TensorSpec([], tf.resource)] * 4 + list(specs)
        self._function = self._trace(tensord_embedding, {"_noinline": True, "api_implements": mark})
        self._caller: Any = None

    def _trace(self, body: Callable[..., Any], attributes: dict[str, Any]) -> Any:
        with tf.Graph().as_default():  # Away from the caller's devices and strategy.
            if "experimental_attributes" in inspect.signature(tf.function).parameters:
                traced = tf.function(body, autograph=False, experimental_attributes=attributes)
            else:
                traced = _stock.function.defun_with_attributes(
                    body, attributes=attributes, autograph=False
                )
            return traced.get_concrete_function(*self._specs)

    def __call__(self, *arguments: tf.Tensor) -> Any:
        if not tf.executing_eagerly():
            return self._function(*arguments)
        if self._caller is None:  # A ps looks for marks among the calls in a graph.
            self._caller = self._trace(lambda *inputs: self._function(*inputs), {})
        return self._caller(*arguments)


class Shard:
    def __init__(
        self,
        table: str,
        unique_name: str,
        bodies: Bodies,
        place: tuple[int, int],
        device: str,
        functions: dict[str, _MarkedFunction],
    ) -> None:
        """`place` is its index and the number of shards, which share `functions`."""
        self._table, self._place, self._functions = table, place, functions
        self._device = device
        self.parts = list(range(place[0], NUM_PARTS, place[1]))
        if bodies.policy.max_rows:
            share = max(bodies.policy.max_rows * len(self.parts) // NUM_PARTS, 1)
            policy = dataclasses.replace(bodies.policy, max_rows=share)
            bodies = dataclasses.replace(bodies, policy=policy)
        self._bodies = bodies
        prefixes = ["tensord.embedding"] + ["tensord.embedding." + f for f in Handles._fields[1:]]
        with tf.device(self.device):
            self.resources = [
                _HashTable(f"{prefix}:{unique_name}:{place[0]}/{place[1]}", width)
                for prefix, width in zip(prefixes, bodies.widths)
            ]
        self.handles = Handles(*(resource.resource_handle for resource in self.resources))

    @property
    def device(self) -> str:
        return "" if _stock.is_saving_model() else self._device

    def here(self) -> Shard:
        """The same shard, for the graph that is being built."""
        shard = copy.copy(self)
        shard.handles = Handles(*(resource.handle_here() for resource in self.resources))
        return shard

    def read(self, keys: tf.Tensor) -> tf.Tensor:
        """As `find`, but with plain ops that name no device, so that they can be served."""
        return self._bodies.find(self.handles, keys)

    def size(self) -> tf.Tensor:
        return tf.raw_ops.LookupTableSizeV2(table_handle=self.handles.rows)

    def call(self, kernel: str, *arguments: tf.Tensor) -> tf.Tensor:
        """`kernel` is a method of `Bodies`."""
        dim = self._bodies.form.dim
        specs = [tf.TensorSpec([None, dim][: x.shape.rank], x.dtype) for x in arguments]
        if not tf.executing_eagerly():
            # Grappler would move a constant into the body, and drop it from the signature.
            arguments = tuple(tf.raw_ops.GuaranteeConst(input=x) for x in arguments)
        return self._call(kernel.capitalize(), {}, getattr(self._bodies, kernel), specs, arguments)

    def export_parts(self, only_values: bool) -> list[tf.Tensor]:
        fields = dict(shard=self._place[0], shards=self._place[1], only_values=only_values)
        body = functools.partial(_parts.export_parts, self._bodies, self.parts, only_values)
        return self._call("Export", fields, body, [], [])

    def import_parts(self, parts: Sequence[tf.Tensor]) -> tf.Tensor:
        body = functools.partial(_parts.import_parts, self._bodies, self._table)
        specs = [tf.TensorSpec([None], tf.int32)] * len(parts)
        return self._call("Import", {"parts": len(parts)}, body, specs, parts)

    def _call(
        self,
        kernel: str,
        fields: dict[str, Any],
        body: Callable[..., Any],
        specs: Sequence[tf.TensorSpec],
        arguments: Sequence[tf.Tensor],
    ) -> Any:
        mark = self._mark(kernel, fields)
        if mark not in self._functions:
            self._functions[mark] = _MarkedFunction(mark, body, specs)
        with tf.device(self.device):
            return self._functions[mark](*self.handles, *arguments)

    def _mark(self, kernel: str, more: dict[str, Any]) -> str:
        form, optimizer = self._bodies.form, self._bodies.optimizer
        fields = {
            "version": _MARK_VERSION,
            "dim": form.dim,
            "bfloat16": form.bfloat16,
            "state": optimizer.state,
            "seed": form.salt,
            **dataclasses.asdict(form.initializer),
            **optimizer.settings,
            **dataclasses.asdict(self._bodies.policy),
            **more,
        }
        numbers = (f"{name}={value + 0!r}" for name, value in fields.items())  # True is 1.
        return ";".join([f"tensord.embedding:{kernel}", f"table={self._table}", *numbers])
