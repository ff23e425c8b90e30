"""The numbers in a row, with stock ops. lib/kernels/growing/row_values.cc has the same bits.

A served model must see the rows that it was trained with, so none of this may change.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import tensorflow.compat.v2 as tf


def _signed(bits: int) -> int:
    return (bits + 2**63) % 2**64 - 2**63


NUM_PARTS = 120
_GOLDEN_RATIO = _signed(0x9E3779B97F4A7C15)
_MIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # SplitMix64's.
_HALF_OF_LAST_PLACE = 0x8000


def _high_bits(x: tf.Tensor, shift: int) -> tf.Tensor:
    """An unsigned shift."""
    shifted = tf.bitwise.right_shift(x, tf.constant(shift, tf.int64))
    return tf.bitwise.bitwise_and(shifted, tf.constant(2 ** (64 - shift) - 1, tf.int64))


def _mix(x: tf.Tensor) -> tf.Tensor:
    for shift, factor in _MIX_ROUNDS:
        x = tf.bitwise.bitwise_xor(x, _high_bits(x, shift))
        if factor != 1:
            x *= _signed(factor)
    return x


def _random_bits(salted_keys: tf.Tensor, dim: int) -> tf.Tensor:
    columns = tf.constant([_signed((i + 1) * _GOLDEN_RATIO) for i in range(dim)], tf.int64)
    return _mix(tf.expand_dims(_mix(salted_keys), 1) + columns)


def part_of(keys: tf.Tensor) -> tf.Tensor:
    """Which tensor of a checkpoint has each key. Part p is on shard p modulo their number."""
    return tf.cast(_high_bits(keys * _GOLDEN_RATIO, 33), tf.int32) % NUM_PARTS


def as_words(numbers: tf.Tensor) -> tf.Tensor:
    return tf.bitcast(numbers, tf.int32)


def number_in(records: tf.Tensor, column: int) -> tf.Tensor:
    """The int64 in two columns of a matrix of words."""
    return tf.bitcast(records[:, column : column + 2], tf.int64)


@dataclasses.dataclass(frozen=True)
class Initializer:
    """`center + scale * x`, where x is uniform within 1/2 of 0, or else standard normal with the
    probability `tail` cut from either end."""

    center: float
    scale: float
    normal: bool = False
    tail: float = 0.0

    @staticmethod
    def like(initializer: Any) -> Initializer:
        """From a name, a number, or an initializer of TensorFlow or of either Keras."""
        if isinstance(initializer, (int, float)):
            return Initializer(float(initializer), 0.0)
        is_name = isinstance(initializer, str)
        if isinstance(initializer, type):
            initializer = initializer()
        kind = initializer if is_name else type(initializer).__name__
        kind = kind.lower().replace("_", "").replace("random", "")
        config = initializer.get_config() if hasattr(initializer, "get_config") else {}
        if kind == "uniform":
            low, high = config.get("minval", -0.05), config.get("maxval", 0.05)
            high = 1.0 if high is None else high
            return Initializer((float(low) + float(high)) / 2, float(high) - float(low))
        if kind in ("normal", "truncatednormal"):
            tail = 0.0 if kind == "normal" else math.erfc(math.sqrt(2)) / 2  # Beyond 2 deviations.
            mean, stddev = config.get("mean", 0.0), config.get("stddev", 0.05)
            return Initializer(float(mean), float(stddev), True, tail)
        value = {"zeros": 0, "ones": 1, "constant": config.get("value")}.get(kind)
        if isinstance(value, (int, float)):
            return Initializer(float(value), 0.0)
        raise ValueError(
            "the initializer must be uniform, normal, truncated normal or one number, and cannot "
            f"depend on the number of rows, so not {initializer!r}"
        )


@dataclasses.dataclass(frozen=True)
class RowFormat:
    """How a table's values start, and how they are kept in 32-bit words."""

    dim: int
    bfloat16: bool
    initializer: Initializer
    seed: int

    @property
    def value_words(self) -> int:
        return (self.dim + 1) // 2 if self.bfloat16 else self.dim

    @property
    def salt(self) -> int:
        """So that the rows of near seeds are not each other's, shifted by a few keys."""
        bits = (self.seed + 1) * _GOLDEN_RATIO % 2**64
        for shift, factor in _MIX_ROUNDS:
            bits = (bits ^ bits >> shift) * factor % 2**64
        return _signed(bits)

    def new_values(self, keys: tf.Tensor) -> tf.Tensor:
        """In double, so that the order of the operations does not show."""
        start = self.initializer
        bits = _high_bits(_random_bits(keys + self.salt, self.dim), 40)
        share = (tf.cast(bits, tf.float64) + 0.5) * 2.0**-24
        x = (
            tf.math.ndtri(start.tail + share * (1 - 2 * start.tail))
            if start.normal
            else share - 0.5
        )
        return tf.cast(start.center + start.scale * x, tf.float32)

    def encode(
        self, values: tf.Tensor, addends: tf.Tensor | int = _HALF_OF_LAST_PLACE
    ) -> tf.Tensor:
        words = tf.bitcast(values, tf.int32)
        if not self.bfloat16:
            return words
        halves = tf.cast(tf.bitwise.right_shift(words + addends, 16), tf.int16)
        halves = tf.pad(halves, [[0, 0], [0, self.dim % 2]])
        return tf.bitcast(tf.reshape(halves, [-1, self.value_words, 2]), tf.int32)

    def encode_updated(self, values: tf.Tensor, keys: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Rounds up or down at random, so that updates below bfloat16's precision still add up."""
        if not self.bfloat16:
            return self.encode(values)
        bits = tf.cast(_random_bits(keys + step * _GOLDEN_RATIO, self.dim), tf.int32)
        return self.encode(values, tf.bitwise.bitwise_and(bits, 0xFFFF))

    def decode(self, words: tf.Tensor) -> tf.Tensor:
        if self.bfloat16:
            halves = tf.reshape(tf.bitcast(words, tf.int16), [-1, 2 * self.value_words])
            words = tf.bitwise.left_shift(tf.cast(halves[:, : self.dim], tf.int32), 16)
        return tf.bitcast(words, tf.float32)
