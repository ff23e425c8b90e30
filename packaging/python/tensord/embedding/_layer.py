"""A table as a layer of either Keras."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

import tensorflow.compat.v2 as tf

from tensord.embedding._proxy import RefusesPlainOptimizers
from tensord.embedding._table import Table


def layer_class(keras: Any) -> type:
    """The `Layer` of the module `keras` or `tf_keras`. `embedding.Layer` is that of `tf.keras`."""
    is_keras_3 = hasattr(keras.layers.Layer, "stateless_call")
    return _layer_class(keras.layers.Layer, keras.Variable if is_keras_3 else None)


@functools.lru_cache(maxsize=None)
def _layer_class(base: Any, keras_3_variable: Any) -> type:
    class Layer(base):
        """Looks its input up in `table`. With a `combiner`, it pools the ids of each example."""

        def __init__(self, table: Table, combiner: str | None = None, **options: Any) -> None:
            super().__init__(**options)
            self.table, self.combiner = table, combiner
            if keras_3_variable is not None:
                self.proxy = _keras_3_proxy(keras_3_variable, table)
                self.built = True

        def call(self, ids: Any, weights: Any = None, training: bool | None = None) -> Any:
            if self.combiner is None:
                rows = self.table(ids, training)
            else:
                rows = self.table.pooled(ids, weights, self.combiner, training)
            return tf.cast(rows, self.compute_dtype)

        def compute_output_shape(self, ids_shape: Any) -> Any:
            shape = (*(ids_shape if self.combiner is None else ids_shape[:1]), self.table.dim)
            return tf.TensorShape(shape) if keras_3_variable is None else shape

        def save_own_variables(self, store: Any) -> NoReturn:
            raise ValueError(
                f"Embedding table '{self.table.name}' does not fit Keras's own files. Save it with "
                "tf.train.Checkpoint, or in a SavedModel."
            )

    return Layer


def _keras_3_proxy(variable_class: Any, table: Table) -> Any:
    """Keras 3 trains only variables of its own class. Layers that share a table share this."""
    proxy = table.variable
    if not hasattr(proxy, "in_keras_3"):
        proxy_class = type("Proxy", (RefusesPlainOptimizers, variable_class), {})
        proxy.in_keras_3 = proxy_class(proxy, trainable=proxy.trainable, name="proxy")
        proxy.in_keras_3.embedding_table = table
    return proxy.in_keras_3
