"""Optimizers that hand each table its gradient, at the point where they would apply it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import tensorflow.compat.v1 as v1
import tensorflow.compat.v2 as tf

from tensord.embedding import _stock
from tensord.embedding._proxy import table_of

_Optimizer = TypeVar("_Optimizer")
if TYPE_CHECKING:
    from tensord.embedding._table import Table

    _Pairs = list[tuple[Any, Any]]
    _Mixin = Any
else:
    _Mixin = object

# Where SyncReplicasOptimizer and the loss scalers keep the optimizer that does their updates.
_INNER_NAMES = ("_opt", "_optimizer", "inner_optimizer")


def _split(pairs: Iterable[tuple[Any, Any]]) -> tuple[list[tuple[Any, Table]], _Pairs]:
    """The tables that have a gradient, and the pairs of the other variables."""
    tables, others = [], []
    for gradient, variable in pairs:
        table = table_of(variable)
        if table is None:
            others.append((gradient, variable))
        elif gradient is not None:
            tables.append((gradient, table))
    if tables and tf.distribute.get_strategy().num_replicas_in_sync > 1:
        raise ValueError(f"Embedding table '{tables[0][1].name}' needs one replica for each worker")
    return tables, others


def _ordinary(variables: Iterable[Any]) -> list[Any]:
    return [variable for variable in variables if table_of(variable) is None]


def _with_gradients(pairs: _Pairs) -> _Pairs:
    return [pair for pair in pairs if pair[0] is not None]


def _values(gradient: Any) -> tf.Tensor:
    return gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient


def _like(gradient: Any, values: tf.Tensor) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
    return values


def _clip(optimizer: Any, tables: _Pairs, others: _Pairs, scale: Any) -> tuple[_Pairs, _Pairs]:
    """Unscales and clips the tables' gradients as a Keras optimizer will the others.

    A global norm is of both, so then the others come back clipped, and a second time does nothing.
    """
    shared = _with_gradients(others) if optimizer.global_clipnorm else []
    values = [_values(gradient) for gradient, _ in tables + shared]
    values = optimizer._clip_gradients([x if scale is None else x / scale for x in values])
    tables = [(_like(gradient, x), table) for (gradient, table), x in zip(tables, values)]
    shared = [
        (_like(gradient, x if scale is None else x * scale), variable)
        for (gradient, variable), x in zip(shared, values[len(tables) :])
    ]
    return tables, shared or others


def _apply(tables: _Pairs) -> list[tf.Operation]:
    updates = [table.apply_gradient(gradient) for gradient, table in tables]
    return [update for update in updates if update is not None]


class _Wrapped(_Mixin):
    """A base class of each wrapped optimizer, ahead of its own class."""


class _V1(_Wrapped):
    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None, **options: Any
    ) -> Any:
        tables, others = _split(grads_and_vars)
        if not tables:
            return super().apply_gradients(others, global_step, name, **options)
        updates = _apply(tables)
        if _with_gradients(others):
            train_ops = v1.get_collection_ref(v1.GraphKeys.TRAIN_OP)
            count = len(train_ops)
            updates.append(super().apply_gradients(others, global_step, name, **options))
            del train_ops[count:]  # It is only half of the step.
        elif global_step is not None:
            with tf.control_dependencies(updates):
                updates.append(global_step.assign_add(1, read_value=False))
        if tf.executing_eagerly():
            return None
        step = tf.group(updates, name=name or self.get_name())
        v1.add_to_collection(v1.GraphKeys.TRAIN_OP, step)
        return step


class _LegacyKeras(_Wrapped):
    """`tf_keras.optimizers.legacy`, and `tf.keras.optimizers` before 2.11."""

    def _create_all_weights(self, var_list: Sequence[Any]) -> None:
        super()._create_all_weights(_ordinary(var_list))

    def _distributed_apply(self, strategy: Any, pairs: Any, *more: Any, **options: Any) -> Any:
        tables, others = _split(pairs)
        with tf.control_dependencies(_apply(tables)):
            return super()._distributed_apply(strategy, others, *more, **options)


class _TfKeras(_Wrapped):
    def build(self, var_list: Sequence[Any]) -> None:
        super().build(_ordinary(var_list))

    def apply_gradients(self, grads_and_vars: Any, *more: Any, **options: Any) -> Any:
        tables, others = _split(grads_and_vars)
        if not tables:
            return super().apply_gradients(others, *more, **options)
        tables, others = _clip(self, tables, others, None)
        updates = _apply(tables)
        if _with_gradients(others):
            iterations = super().apply_gradients(others, *more, **options)
        else:
            iterations = self.iterations.assign_add(1)
        if _stock.executing_eagerly_outside_functions():
            return iterations
        return tf.group(iterations, *updates)


class _Keras3(_Wrapped):
    def build(self, variables: Sequence[Any]) -> None:
        if not self.built:
            object.__setattr__(self, "_built_for", list(variables))  # Keras must not track them.
        super().build(_ordinary(variables))

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        if trainable_variables is None:
            trainable_variables = vars(self).get("_built_for", ())
            if len(trainable_variables) != len(grads):
                return super().apply(grads)
        tables, others = _split(zip(grads, trainable_variables))
        if tables:
            if self.gradient_accumulation_steps:
                raise ValueError(
                    f"Embedding table '{tables[0][1].name}' cannot accumulate its gradients"
                )
            tables, others = _clip(self, tables, others, self.loss_scale_factor)
            _apply(tables)
        if tables and not _with_gradients(others):
            self._iterations.assign_add(1)
        else:
            super().apply([pair[0] for pair in others], [pair[1] for pair in others])


class _Keras3LossScale(_Wrapped):
    def check_finite(self, grads: Sequence[Any]) -> tf.Tensor:
        return super().check_finite([_values(gradient) for gradient in grads])

    def _overwrite_variable_with_gradient(self, variable: Any) -> bool:
        return table_of(variable) is None and super()._overwrite_variable_with_gradient(variable)


@functools.lru_cache(maxsize=None)
def _subclass(mixin: type, base: type) -> type:
    """It has the name of `base`, so that Keras stores it as that."""
    return type(base)(base.__name__, (mixin, base), {"__module__": base.__module__})


def _mixin_for(optimizer: Any, has_inner: bool) -> type:
    is_keras_3 = hasattr(type(optimizer), "stateless_apply")
    if has_inner:
        return _Keras3LossScale if is_keras_3 else _Wrapped
    if is_keras_3:
        return _Keras3
    if isinstance(optimizer, v1.train.Optimizer):
        return _V1
    if hasattr(optimizer, "_create_all_weights"):
        return _LegacyKeras
    if hasattr(optimizer, "_clip_gradients"):
        return _TfKeras
    raise TypeError(
        f"Want an optimizer of tf.compat.v1.train, tf_keras or Keras, not {optimizer!r}"
    )


def wrap(optimizer: _Optimizer) -> _Optimizer:
    """An optimizer that also hands each table its gradient, to be used instead of `optimizer`.

    It is of a subclass, and has the same settings and variables. Each table applies its gradient
    with its own optimizer, after this one's loss scaling, averaging and clipping.
    """
    if isinstance(optimizer, _Wrapped):
        return optimizer
    attributes = dict(getattr(optimizer, "__dict__", {}))
    inners = [attributes.get(name) for name in _INNER_NAMES]
    inner = next((each for each in inners if hasattr(each, "apply_gradients")), None)
    if inner is not None:
        wrapped_inner = wrap(inner)
        attributes = {k: wrapped_inner if v is inner else v for k, v in attributes.items()}
    base: Any = type(optimizer)
    wrapped: Any = object.__new__(_subclass(_mixin_for(optimizer, inner is not None), base))
    vars(wrapped).update(attributes)
    return wrapped
