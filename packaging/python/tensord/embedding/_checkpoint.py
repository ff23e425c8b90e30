"""What Saver, Checkpoint and SavedModel see of a table."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow.compat.v2 as tf

from tensord.embedding import _stock
from tensord.embedding._shard import Shard

_this_thread = threading.local()


@contextlib.contextmanager
def without_state() -> Iterator[None]:
    """What this thread saves or exports meanwhile has only the rows' keys and values.

    In a graph, it applies to the savers that are built meanwhile.
    """
    before = getattr(_this_thread, "only_values", False)
    _this_thread.only_values = True
    try:
        yield
    finally:
        _this_thread.only_values = before


class SavedShards(_stock.SaveableObject):
    """A tensor for each part, whose name does not depend on which shard holds it."""

    def __init__(self, shards: Sequence[Shard], prefix: Any, name: Any) -> None:
        self._shards = [shard.here() for shard in shards]
        self._exported: dict[int, tf.Tensor] = {}
        # `tf.saved_model.save` would call a function again, eagerly, only to see its result's type.
        is_traced = _stock.is_saving_model() and not tf.executing_eagerly()
        specs = []
        for shard in self._shards:
            for part in shard.parts:
                take = functools.partial(self._take, shard, part)
                tensor, key = take() if is_traced else take, prefix + f"/part_{part:03}"
                specs.append(_stock.SaveSpec(tensor, "", key, tf.int32, shard.device))
        super().__init__(shards[0], specs, name)

    def _take(self, shard: Shard, part: int) -> tf.Tensor:
        """A save asks for each part once. One call gives all of a shard's, so of one moment."""
        if part not in self._exported:
            only_values = getattr(_this_thread, "only_values", False)
            self._exported.update(zip(shard.parts, shard.export_parts(only_values)))
        return self._exported.pop(part)

    def restore(self, restored_tensors: Sequence[tf.Tensor], restored_shapes: Any) -> tf.Operation:
        parts = iter(restored_tensors)
        imports = [shard.import_parts([next(parts) for _ in shard.parts]) for shard in self._shards]
        return tf.group(imports)
