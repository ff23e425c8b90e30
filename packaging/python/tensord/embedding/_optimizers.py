"""The optimizers of a table, whose state is kept beside each row. Their formulas are stock's."""

from __future__ import annotations

import math
from typing import Any

import tensorflow.compat.v2 as tf


class Optimizer:
    """`learning_rate` is a number, a scalar tensor or variable, or a function of the table's step,
    such as a Keras schedule."""

    state = 0  # Whose state a checkpoint has.
    num_slots = 0

    def __init__(self, learning_rate: Any, **settings: float) -> None:
        self.learning_rate = learning_rate
        self.settings = {name: float(value) for name, value in settings.items()}
        for name, value in self.settings.items():
            if not math.isfinite(value) or (value > 0 if name == "lr_power" else value < 0):
                raise ValueError(f"{type(self).__name__} cannot have {name}={value}")

    @property
    def initial_slots(self) -> list[float]:
        return [self.settings.get("initial_accumulator", 0.0), 0.0][: self.num_slots]

    def rate_at(self, step: tf.Tensor) -> tf.Tensor:
        """`step` is the number of updates so far."""
        rate = self.learning_rate
        return tf.cast(rate(step) if callable(rate) else rate, tf.float32)

    def update(
        self, values: tf.Tensor, slots: list[tf.Tensor], gradient: tf.Tensor, rate: tf.Tensor
    ) -> list[tf.Tensor]:
        """The new values, and then the new slots."""
        raise NotImplementedError


class SGD(Optimizer):
    def __init__(self, learning_rate: Any = 0.01) -> None:
        super().__init__(learning_rate)

    def update(
        self, values: tf.Tensor, slots: list[tf.Tensor], gradient: tf.Tensor, rate: tf.Tensor
    ) -> list[tf.Tensor]:
        return [values - gradient * rate]


class Adagrad(Optimizer):
    state = 1
    num_slots = 1

    def __init__(
        self,
        learning_rate: Any = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-7,
    ) -> None:
        super().__init__(
            learning_rate, initial_accumulator=initial_accumulator_value, epsilon=epsilon
        )

    def update(
        self, values: tf.Tensor, slots: list[tf.Tensor], gradient: tf.Tensor, rate: tf.Tensor
    ) -> list[tf.Tensor]:
        squares = slots[0] + tf.square(gradient)
        return [values - gradient * rate / (tf.sqrt(squares) + self.settings["epsilon"]), squares]


class FTRL(Optimizer):
    state = 2
    num_slots = 2

    def __init__(
        self,
        learning_rate: Any = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        super().__init__(
            learning_rate,
            lr_power=learning_rate_power,
            initial_accumulator=initial_accumulator_value,
            l1=l1_regularization_strength,
            l2=l2_regularization_strength,
            l2_shrinkage=l2_shrinkage_regularization_strength,
        )

    def update(
        self, values: tf.Tensor, slots: list[tf.Tensor], gradient: tf.Tensor, rate: tf.Tensor
    ) -> list[tf.Tensor]:
        exponent, l1 = -self.settings["lr_power"], self.settings["l1"]
        squares = slots[0] + tf.square(gradient)
        before, after = (
            tf.sqrt(x) if exponent == 0.5 else x**exponent for x in (slots[0], squares)
        )
        shrunk = gradient + 2 * self.settings["l2_shrinkage"] * values
        linear = slots[1] + (shrunk - (after - before) / rate * values)
        values = (tf.sign(linear) * l1 - linear) / (after / rate + 2 * self.settings["l2"])
        return [tf.where(tf.abs(linear) > l1, values, tf.zeros_like(values)), squares, linear]


class Adam(Optimizer):
    """Lazy: a row's moments move only in the steps that have its key."""

    state = 3
    num_slots = 2

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
    ) -> None:
        super().__init__(learning_rate, beta1=beta_1, beta2=beta_2, epsilon=epsilon)
        if max(beta_1, beta_2) >= 1:
            raise ValueError(f"Adam's betas must be below 1, not {beta_1} and {beta_2}")

    def rate_at(self, step: tf.Tensor) -> tf.Tensor:
        """With the correction of the moments' bias."""
        count = tf.cast(step + 1, tf.float64)
        first, second = (
            1 - tf.constant(self.settings[beta], tf.float64) ** count for beta in ("beta1", "beta2")
        )
        return super().rate_at(step) * tf.cast(tf.sqrt(second) / first, tf.float32)

    def update(
        self, values: tf.Tensor, slots: list[tf.Tensor], gradient: tf.Tensor, rate: tf.Tensor
    ) -> list[tf.Tensor]:
        mean = slots[0] + (gradient - slots[0]) * (1 - self.settings["beta1"])
        square = slots[1] + (tf.square(gradient) - slots[1]) * (1 - self.settings["beta2"])
        return [values - mean * rate / (tf.sqrt(square) + self.settings["epsilon"]), mean, square]
