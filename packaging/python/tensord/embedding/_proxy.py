"""The variable that stands for a table among the trainable variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from tensord.embedding import _stock

if TYPE_CHECKING:
    from tensord.embedding._table import Table


class RefusesPlainOptimizers:
    """Each kind of optimizer reads one of these before it would update a variable. A wrapped one
    never gets so far."""

    embedding_table: Table

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            f"Embedding table '{self.embedding_table.name}' got its gradient from an optimizer "
            "that was not wrapped. Use `optimizer = tensord.embedding.wrap(optimizer)`."
        )

    constraint = overwrite_with_gradient = true_dtype = property(_refuse)

    # Keras's get_weights() and its files go through this, and would silently have no rows.
    def numpy(self) -> NoReturn:
        raise ValueError(
            f"Embedding table '{self.embedding_table.name}' is no array, so Keras's weights and "
            "files cannot hold it. Save it with tf.train.Checkpoint, or in a SavedModel."
        )


class Proxy(RefusesPlainOptimizers, _stock.ResourceVariable):
    """It has no rows. Its gradient is an IndexedSlices of the table's keys, which so passes through
    scaling, clipping and averaging like that of any embedding."""

    # This is how tf.train.warm_start gives a variable its value. It would leave the table empty.
    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_initializer_op" and "embedding_table" in vars(self):
            value = self.embedding_table._initializer_like(value)
        super().__setattr__(name, value)

    def set_initializer(self, initializer: Any) -> None:
        super().__setattr__("_initializer_op", initializer)


def table_of(variable: Any) -> Table | None:
    return variable.embedding_table if isinstance(variable, RefusesPlainOptimizers) else None
