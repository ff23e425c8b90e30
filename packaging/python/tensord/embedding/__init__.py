"""Embedding tables that grow: a row for any id, with no collisions. See docs/growing_tables.md.

    items = embedding.Table(16, embedding.Adagrad(0.1), name="items")
    rows = items(ids)
    optimizer = embedding.wrap(optimizer)

The graphs hold only stock ops. A tensord ps runs them with kernels of its own.
"""

from typing import TYPE_CHECKING, Any

import tensorflow.compat.v2 as tf

from tensord.embedding._checkpoint import without_state
from tensord.embedding._layer import layer_class
from tensord.embedding._optimizers import FTRL, SGD, Adagrad, Adam
from tensord.embedding._table import Changes, Table
from tensord.embedding._wrap import wrap

if TYPE_CHECKING:
    Layer: Any

__all__ = [
    "FTRL",
    "SGD",
    "Adagrad",
    "Adam",
    "Changes",
    "Layer",
    "Table",
    "layer_class",
    "without_state",
    "wrap",
]


def __getattr__(name: str) -> Any:
    """`Layer` is made when it is first used, since importing Keras is slow."""
    if name == "Layer":
        return layer_class(tf.keras)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
