"""What users give a table, as tensors."""

from __future__ import annotations

import os
from typing import Any

import tensorflow.compat.v1 as v1
import tensorflow.compat.v2 as tf


def as_keys(table: str, ids: Any) -> tf.Tensor:
    """In the shape of `ids`."""
    ids = tf.convert_to_tensor(ids, dtype_hint=tf.int64)
    if ids.dtype == tf.string:
        fingerprints = tf.raw_ops.Fingerprint(data=tf.reshape(ids, [-1]), method="farmhash64")
        return tf.reshape(tf.bitcast(fingerprints, tf.int64), tf.shape(ids))
    if ids.dtype == tf.uint64:
        return tf.bitcast(ids, tf.int64)
    if ids.dtype.is_integer:
        return tf.cast(ids, tf.int64)
    raise TypeError(
        f"Embedding table '{table}': ids must be integers or strings, not {ids.dtype.name}"
    )


def as_bags(table: str, bags: Any) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The items of a ragged, sparse or dense matrix, the row of each, and the number of rows."""
    if isinstance(bags, v1.SparseTensorValue):
        bags = tf.SparseTensor.from_value(bags)
    if not isinstance(bags, (tf.SparseTensor, tf.RaggedTensor)):
        bags = tf.convert_to_tensor(bags, dtype_hint=tf.int64)
    if bags.shape.rank not in (2, None):
        raise ValueError(
            f"Embedding table '{table}': a pooled lookup wants [batch, ids], not {bags.shape}"
        )
    if isinstance(bags, tf.SparseTensor):
        return bags.values, bags.indices[:, 0], bags.dense_shape[0]
    if not isinstance(bags, tf.RaggedTensor):
        bags = tf.RaggedTensor.from_tensor(bags)
    return bags.values, bags.value_rowids(), bags.nrows()


def read_vocabulary(vocabulary: Any, dtype: tf.DType) -> tf.Tensor:
    """The ids themselves, or a file with one on each line."""
    if not isinstance(vocabulary, (str, os.PathLike)):
        return vocabulary
    text = tf.io.read_file(os.fspath(vocabulary))
    text = tf.strings.regex_replace(text, "^\ufeff|\\s+$", "")
    lines = tf.strings.strip(tf.raw_ops.StringSplitV2(input=[text], sep="\n").values)
    return lines if dtype == tf.string else tf.strings.to_number(lines, tf.int64)
