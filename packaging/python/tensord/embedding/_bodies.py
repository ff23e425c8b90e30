"""What each call does to one shard of a table, with stock ops. A tensord ps has kernels instead."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow.compat.v2 as tf

from tensord.embedding._optimizers import Optimizer
from tensord.embedding._rows import RowFormat, as_words, number_in

STEP_WORDS = 2


class Handles(NamedTuple):
    """A shard's four MutableHashTables. Each maps a key to 32-bit words."""

    rows: tf.Tensor  # The step that last wrote the row, and its values.
    state: tf.Tensor  # The optimizer's slots. A row that is not there has their initial values.
    waiting: tf.Tensor  # The step that last had the key, and how many have.
    evicted: tf.Tensor  # The step that took the key's row.


@dataclasses.dataclass(frozen=True)
class Policy:
    """Which keys have a row. Zero stands for none of a kind."""

    admit_after: int
    evict_after: int
    max_rows: int
    keep_evictions: int

    @property
    def evicts(self) -> bool:
        return bool(self.evict_after or self.max_rows)


def find(table: tf.Tensor, keys: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
    found = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=default)
    found.set_shape([None, default.shape[0]])
    return found


def export(table: tf.Tensor, width: int) -> tuple[tf.Tensor, tf.Tensor]:
    keys, words = tf.raw_ops.LookupTableExportV2(
        table_handle=table, Tkeys=tf.int64, Tvalues=tf.int32
    )
    return tf.reshape(keys, [-1]), tf.reshape(words, [-1, width])


def _insert(table: tf.Tensor, keys: tf.Tensor, step: tf.Tensor, *columns: tf.Tensor) -> None:
    words = tf.concat([as_words(tf.fill(tf.shape(keys), step)), *columns], 1)
    tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=keys, values=words)


def _remove(table: tf.Tensor, keys: tf.Tensor) -> None:
    tf.raw_ops.LookupTableRemoveV2(table_handle=table, keys=keys)


@dataclasses.dataclass(frozen=True)
class Bodies:
    """Within a function, the ops on one handle run in the order that they are written."""

    form: RowFormat
    optimizer: Optimizer
    policy: Policy

    @property
    def state_words(self) -> int:
        return self.optimizer.num_slots * self.form.dim

    @property
    def widths(self) -> Sequence[int]:
        """In the order of `Handles`."""
        rows = STEP_WORDS + self.form.value_words
        return rows, max(self.state_words, 1), STEP_WORDS + 1, STEP_WORDS

    def find(self, shard: Handles, keys: tf.Tensor) -> tf.Tensor:
        stored = self._stored(shard, keys)
        missing = tf.where(tf.equal(number_in(stored, 0), 0))
        new = self.form.encode(self.form.new_values(tf.gather_nd(keys, missing)))
        return self.form.decode(tf.tensor_scatter_nd_update(stored[:, STEP_WORDS:], missing, new))

    def state_of(self, shard: Handles, keys: tf.Tensor) -> tf.Tensor:
        initial = [value for value in self.optimizer.initial_slots for _ in range(self.form.dim)]
        return find(shard.state, keys, tf.bitcast(tf.constant(initial, tf.float32), tf.int32))

    def update(
        self, shard: Handles, keys: tf.Tensor, gradient: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        if self.policy.admit_after > 1:
            is_admitted = self._count(shard, keys, step)
            keys, gradient = (tf.boolean_mask(x, is_admitted) for x in (keys, gradient))
        slots = []
        if self.state_words:
            state = tf.bitcast(self.state_of(shard, keys), tf.float32)
            slots = tf.split(state, self.optimizer.num_slots, 1)
        values, *slots = self.optimizer.update(self.find(shard, keys), slots, gradient, rate)
        if slots:
            state = tf.bitcast(tf.concat(slots, 1), tf.int32)
            tf.raw_ops.LookupTableInsertV2(table_handle=shard.state, keys=keys, values=state)
        self._write(shard, keys, self.form.encode_updated(values, keys, step), step)
        self._evict(shard, step)

    def assign(self, shard: Handles, keys: tf.Tensor, values: tf.Tensor, step: tf.Tensor) -> None:
        self._write(shard, keys, self.form.encode(values), step)

    def remove(self, shard: Handles, keys: tf.Tensor, step: tf.Tensor) -> None:
        if self.policy.keep_evictions:
            _insert(shard.evicted, tf.boolean_mask(keys, self._has_row(shard, keys)), step)
        _remove(shard.rows, keys)
        _remove(shard.state, keys)

    def changed(self, shard: Handles, since: tf.Tensor) -> tf.Tensor:
        return self._newer(shard.rows, self.widths[0], since)

    def evicted(self, shard: Handles, since: tf.Tensor) -> tf.Tensor:
        return self._newer(shard.evicted, STEP_WORDS, since)

    @staticmethod
    def _newer(table: tf.Tensor, width: int, since: tf.Tensor) -> tf.Tensor:
        keys, words = export(table, width)
        return tf.boolean_mask(tf.concat([as_words(keys), words], 1), number_in(words, 0) > since)

    def _stored(self, shard: Handles, keys: tf.Tensor) -> tf.Tensor:
        """Steps count from 1, so 0 is that of a missing row."""
        return find(shard.rows, keys, tf.constant(0, tf.int32, [self.widths[0]]))

    def _has_row(self, shard: Handles, keys: tf.Tensor) -> tf.Tensor:
        return tf.not_equal(number_in(self._stored(shard, keys), 0), 0)

    def _write(self, shard: Handles, keys: tf.Tensor, words: tf.Tensor, step: tf.Tensor) -> None:
        _insert(shard.rows, keys, step, words)
        if self.policy.admit_after > 1:
            _remove(shard.waiting, keys)
        if self.policy.keep_evictions:
            _remove(shard.evicted, keys)

    def _count(self, shard: Handles, keys: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Notes the keys that must wait, and tells which need not."""
        counts = find(shard.waiting, keys, tf.constant([0, 0, 0]))[:, STEP_WORDS:] + 1
        waits = ~self._has_row(shard, keys) & (counts[:, 0] < self.policy.admit_after)
        _insert(shard.waiting, tf.boolean_mask(keys, waits), step, tf.boolean_mask(counts, waits))
        return ~waits

    def _evict(self, shard: Handles, step: tf.Tensor) -> None:
        def oldest(table: tf.Tensor, width: int, max_age: int, max_size: int) -> tf.Tensor:
            keys, words = export(table, width)
            steps = number_in(words, 0)
            count = tf.math.count_nonzero(steps <= step - max_age) if max_age else 0
            if max_size:
                count = tf.maximum(tf.size(keys, tf.int64) - max_size, count)
            return tf.gather(keys, tf.math.top_k(-steps, tf.cast(count, tf.int32)).indices)

        policy = self.policy
        if policy.keep_evictions:
            _remove(shard.evicted, oldest(shard.evicted, STEP_WORDS, policy.keep_evictions, 0))
        if policy.evicts:
            bounds = policy.evict_after, policy.max_rows
            if policy.admit_after > 1:
                _remove(shard.waiting, oldest(shard.waiting, self.widths[2], *bounds))
            self.remove(shard, oldest(shard.rows, self.widths[0], *bounds), step)
