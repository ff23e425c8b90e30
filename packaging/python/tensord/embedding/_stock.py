"""What the tables need of TensorFlow beyond its public interface, from 1.14 to 2.19."""

from __future__ import annotations

import sys
from typing import Any

import tensorflow.compat.v1 as v1
import tensorflow.compat.v2 as tf
from tensorflow.python.eager import function
from tensorflow.python.framework.ops import executing_eagerly_outside_functions
from tensorflow.python.ops.resource_variable_ops import ResourceVariable
from tensorflow.python.training.saving.saveable_object import SaveableObject, SaveSpec

try:
    from tensorflow.python.trackable.resource import TrackableResource
except ImportError:
    from tensorflow.python.training.tracking.tracking import TrackableResource

__all__ = [
    "ResourceVariable",
    "SaveSpec",
    "SaveableObject",
    "TrackableResource",
    "executing_eagerly_outside_functions",
    "function",
]


def is_saving_model() -> bool:
    """Whether `tf.saved_model.save` is tracing."""
    context = sys.modules.get("tensorflow.python.saved_model.save_context")
    return context is not None and context.in_save_context()


def ps_devices() -> list[str]:
    """Those of the eager cluster, the strategy or the `replica_device_setter`. Perhaps none."""
    if tf.executing_eagerly():
        devices = [device.name for device in tf.config.experimental.list_logical_devices("CPU")]
    elif tf.distribute.has_strategy():
        devices = tf.distribute.get_strategy().extended.parameter_devices
    else:
        return _devices_of_setter()
    specs = [tf.DeviceSpec.from_string(device) for device in devices]
    tasks = {spec.task: spec.to_string() for spec in reversed(specs) if spec.job == "ps"}
    return [tasks[task] for task in sorted(tasks)]


def _devices_of_setter() -> list[str]:
    for scope in v1.get_default_graph()._device_functions_outer_to_inner[::-1]:
        setter: Any = getattr(scope, "__self__", None)
        if getattr(setter, "_ps_tasks", 0):
            return [f"{setter._ps_device}/task:{task}" for task in range(setter._ps_tasks)]
    return []
