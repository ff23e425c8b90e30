"""What `tf.train.warm_start` and `init_from_checkpoint` mean for a table.

They replace the initializer of each variable with one that restores it. A table's variable has no
rows, so these are read from the checkpoint and the name that its new initializer refers to.
"""

from __future__ import annotations

import tensorflow.compat.v2 as tf

from tensord.embedding._rows import NUM_PARTS

# What ends the name of a table's variable, and what takes its place in those of its parts: in a
# Saver's checkpoint, and in a tf.train.Checkpoint's.
_ENDINGS = {"proxy": "rows", "variable/.ATTRIBUTES/VARIABLE_VALUE": ".ATTRIBUTES/rows"}


def source_of(table: str, initializer: tf.Operation) -> tuple[tf.Tensor, list[str]]:
    """The checkpoint that `initializer` reads, and the names of the saved table's parts there."""
    restore = initializer
    while restore.type in ("AssignVariableOp", "Identity"):
        restore = restore.inputs[-1].op
    if restore.type == "RestoreV2":
        name = tf.get_static_value(restore.inputs[1])[0].decode()
        for ending, rows in _ENDINGS.items():
            if name.endswith(ending):
                stem = name[: -len(ending)] + rows
                return restore.inputs[0], [f"{stem}/part_{part:03}" for part in range(NUM_PARTS)]
    raise ValueError(
        f"Embedding table '{table}': TensorFlow can warm-start it only from another table. For an "
        "ordinary embedding, leave it out of `vars_to_warm_start`, and call its own `warm_start`."
    )
