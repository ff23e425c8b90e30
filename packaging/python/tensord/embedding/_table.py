"""A table, over all its shards."""

from __future__ import annotations

import os
import re
import uuid
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow.compat.v1 as v1
import tensorflow.compat.v2 as tf

from tensord.embedding import _inputs, _parts, _stock, _warm_start
from tensord.embedding._bodies import Bodies, Policy
from tensord.embedding._checkpoint import SavedShards
from tensord.embedding._optimizers import SGD, Optimizer
from tensord.embedding._proxy import Proxy
from tensord.embedding._rows import NUM_PARTS, Initializer, RowFormat, number_in, part_of
from tensord.embedding._shard import Shard

_MAX_DIM = 2**16


class Changes(NamedTuple):
    """To bring a copy up to date, `assign` the rows and then `remove` the evicted keys."""

    keys: tf.Tensor
    rows: tf.Tensor
    evicted: tf.Tensor
    step: tf.Tensor  # The `since` of the next time.


def _count(name: str, value: Any, most: int = 2**62) -> int:
    """Zero for None."""
    if value is None:
        return 0
    if not hasattr(value, "__index__") or not 1 <= value <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}")
    return int(value)


def _on_cpu(device: str) -> str:
    spec = tf.DeviceSpec.from_string(device)
    return (
        device
        if spec.device_type == "CPU"
        else spec.replace(device_type="CPU", device_index=0).to_string()
    )


class Table(tf.Module):
    """An embedding with a row for each id that training has seen.

    Args:
      dim: The width of a row.
      optimizer: `SGD`, `Adagrad`, `FTRL` or `Adam` of this module. With None it is not trained.
      name: For checkpoints, errors and the status page.
      devices: One for each shard. By default, the ps tasks.
      initializer: Uniform, normal, truncated normal or constant: an initializer, or its name.
      seed: With a key, it decides that key's first values. By default the initializer's, or else
        one made of `name`.
      dtype: How values are stored: float32 or bfloat16. Lookups give float32.
      admit_after: A key gets its row in the step that has it for this many times.
      evict_after: A row is dropped when this many steps have not had its key.
      max_rows: Beyond this, the rows that were trained longest ago are dropped.
      keep_evictions: For how many steps `changes` can report a dropped row.
    """

    def __init__(
        self,
        dim: int,
        optimizer: Optimizer | None = None,
        name: str = "table",
        devices: Sequence[str] | None = None,
        *,
        initializer: Any = "uniform",
        seed: int | None = None,
        dtype: Any = tf.float32,
        admit_after: int = 1,
        evict_after: int | None = None,
        max_rows: int | None = None,
        keep_evictions: int | None = None,
    ) -> None:
        if seed is None:
            seed = getattr(initializer, "_init_seed", getattr(initializer, "seed", None))
        try:
            if not re.fullmatch(r"[A-Za-z0-9][\w./-]*", name, re.ASCII):
                raise ValueError("a name starts with a letter or digit, and may also have _ . / -")
            if not isinstance(optimizer, (Optimizer, type(None))):
                raise ValueError(f"the optimizer must be one of tensord.embedding, not {optimizer}")
            if tf.as_dtype(dtype) not in (tf.float32, tf.bfloat16):
                raise ValueError(
                    f"dtype must be float32 or bfloat16, not {tf.as_dtype(dtype).name}"
                )
            if devices is not None and (isinstance(devices, str) or not devices):
                raise ValueError(f"devices must be a list of some, not {devices!r}")
            form = RowFormat(
                _count("the width", dim or 0, _MAX_DIM),
                tf.as_dtype(dtype) == tf.bfloat16,
                Initializer.like(initializer),
                zlib.crc32(name.encode()) if seed is None else int(seed),
            )
            policy = Policy(
                _count("admit_after", admit_after, 2**31 - 1) or 1,
                _count("evict_after", evict_after),
                _count("max_rows", max_rows),
                _count("keep_evictions", keep_evictions),
            )
        except ValueError as error:
            raise ValueError(f"Embedding table '{name}': {error}") from None
        with tf.init_scope(), v1.name_scope(name) as scope:
            super().__init__(name="table")
            self._name, self._path = name, scope.rstrip("/")
            self._bodies = Bodies(form, optimizer or SGD(), policy)
            self._build(devices or _stock.ps_devices(), optimizer is not None)

    def _build(self, devices: Sequence[str], trainable: bool) -> None:
        devices = [_on_cpu(device) for device in devices[:NUM_PARTS]]
        # Made directly, since a strategy would partition or wrap them.
        strategy = tf.distribute.get_strategy() if tf.distribute.has_strategy() else None
        with tf.device(devices[0] if devices else "/device:CPU:0"):
            self.variable = Proxy(
                tf.zeros([0, self.dim]), trainable, name="proxy", distribute_strategy=strategy
            )
        self.variable.embedding_table = self
        with tf.device(self.variable.device):
            self.step = _stock.ResourceVariable(
                0, False, name="step", dtype=tf.int64, distribute_strategy=strategy
            )
        # The graphs of several workers share a table by its name. Eager tables are all distinct.
        unique_name = f"{self.name}:{uuid.uuid4().hex}" if tf.executing_eagerly() else self._path
        devices = devices or [self.variable.device]
        functions: dict[str, Any] = {}
        shards = [
            Shard(self.name, unique_name, self._bodies, (i, len(devices)), device, functions)
            for i, device in enumerate(devices)
        ]
        object.__setattr__(self, "_shards", shards)  # Only their resources are tracked.
        self._resources = [resource for shard in shards for resource in shard.resources]
        saveables = []
        if not tf.executing_eagerly():
            self._extend_initializer(lambda: [shard.import_parts([]) for shard in shards])
            for shard in shards:
                name = shard.handles.rows.op.name  # A meta graph lists it as a node.
                saveables.append(SavedShards([shard], self._path + "/rows", name))
            v1.get_collection_ref(v1.GraphKeys.SAVEABLE_OBJECTS).extend(saveables)
        object.__setattr__(self, "_saveables", saveables)

    _shards: list[Shard]
    _saveables: list[SavedShards]

    @property
    def dim(self) -> int:
        return self._bodies.form.dim

    @property
    def devices(self) -> list[str]:
        return [shard.device for shard in self._shards]

    @property
    def saveables(self) -> list[Any]:
        """What a `tf.train.Saver` that is given a `var_list` needs in it."""
        return [self.variable, self.step, *self._saveables]

    def __call__(self, ids: Any, training: bool | None = True) -> Any:
        """The rows of dense or ragged `ids`. A key without a row gives its first values.

        A lookup changes nothing: rows are added when its gradient is applied. With
        `training=False` it has no gradient. None, as Keras may pass, gives one, but otherwise is
        like False: its ops name no device, so that they can be served.
        """
        if isinstance(ids, tf.RaggedTensor):
            return ids.with_flat_values(self(ids.flat_values, training))
        if isinstance(ids, tf.SparseTensor):
            raise TypeError(f"Embedding table '{self.name}': use `pooled` for sparse ids")
        if training and _stock.is_saving_model():
            training = None
        with self._scope():
            ids = _inputs.as_keys(self.name, ids)
            keys = tf.reshape(ids, [-1])
            distinct, places = tf.unique(keys)
            found, positions = [], []
            for shard, its_keys, its_positions in self._deal(distinct, tf.range(tf.size(distinct))):
                found.append(shard.call("find", its_keys) if training else shard.read(its_keys))
                positions.append(its_positions)
            rows = found[0] if len(found) == 1 else tf.dynamic_stitch(positions, found)
            rows = tf.gather(tf.stop_gradient(rows), places)
            if (training or training is None) and self.variable.trainable:
                rows = self._with_gradient(rows, keys)
            rows = tf.reshape(rows, tf.concat([tf.shape(ids), [self.dim]], 0))
            rows.set_shape(ids.shape.concatenate([self.dim]))
            return rows

    def pooled(
        self, ids: Any, weights: Any = None, combiner: str = "mean", training: bool | None = True
    ) -> tf.Tensor:
        """One row for each row of `ids`, a sparse, ragged or dense matrix.

        An empty one gives zeros. `weights` are like `ids`. `combiner` is "sum", "mean" or "sqrtn",
        as in `tf.nn.embedding_lookup_sparse`.
        """
        if combiner not in ("sum", "mean", "sqrtn"):
            raise ValueError(
                f"Embedding table '{self.name}': the combiner must be sum, mean or sqrtn, not "
                f"{combiner!r}"
            )
        items, bags, count = _inputs.as_bags(self.name, ids)
        rows = self(items, training)
        with self._scope():
            if weights is None:
                factors = tf.ones([tf.size(bags), 1])
            else:
                factors = tf.cast(_inputs.as_bags(self.name, weights)[0], tf.float32)
                factors = tf.reshape(factors, [tf.size(bags), 1])
                rows *= factors
            pooled = tf.math.unsorted_segment_sum(rows, bags, count)
            if combiner == "mean":
                total = tf.math.unsorted_segment_sum(factors, bags, count)
            elif combiner == "sqrtn":
                total = tf.sqrt(tf.math.unsorted_segment_sum(tf.square(factors), bags, count))
            return pooled if combiner == "sum" else tf.math.divide_no_nan(pooled, total)

    def size(self) -> tf.Tensor:
        """The number of rows."""
        with self._scope():
            return tf.add_n([shard.size() for shard in self._shards])

    def apply_gradient(self, gradient: tf.IndexedSlices) -> tf.Operation:
        """Takes one step with the gradient of `variable`. A wrapped optimizer calls this."""
        if not isinstance(gradient, tf.IndexedSlices):
            raise TypeError(
                f"Embedding table '{self.name}': its gradient has been made dense, which loses the "
                "keys. Change only the `values` of the IndexedSlices, and leave the table's "
                "variable out of any penalty on all weights."
            )
        with self._scope():
            keys, places = tf.unique(tf.reshape(tf.cast(gradient.indices, tf.int64), [-1]))
            values = self._as_rows("its gradient", gradient.values)
            sums = tf.math.unsorted_segment_sum(values, places, tf.size(keys))
            step = tf.identity(self.step.read_value())
            rate = tf.reshape(self._bodies.optimizer.rate_at(step), [])
            updates = [
                shard.call("update", *columns, rate, step + 1)
                for shard, *columns in self._deal(keys, sums)
            ]
            with tf.control_dependencies(updates), tf.device(self.devices[0]):
                return self.step.assign_add(1, read_value=False)

    def assign(self, ids: Any, rows: Any) -> tf.Operation:
        """Sets the values of these ids, whether or not they have a row or have been admitted."""
        with self._scope():
            return self._assign(ids, rows, self.step + 1)

    def remove(self, ids: Any) -> tf.Operation:
        with self._scope():
            keys, step = tf.reshape(_inputs.as_keys(self.name, ids), [-1]), self.step + 1
            return tf.group([shard.call("remove", its, step) for shard, its in self._deal(keys)])

    def warm_start(
        self, checkpoint: Any, tensor_name: str, vocabulary: Any, id_dtype: Any = tf.string
    ) -> None:
        """Takes rows from an ordinary embedding: now if eager, and otherwise in the initializer.

        `vocabulary` has the id of each row: a sequence, or a file whose lines are of `id_dtype`.
        Further rows, such as buckets for unknown ids, are left out.
        """
        checkpoint = os.fspath(checkpoint)
        if tf.io.gfile.isdir(checkpoint):
            checkpoint = tf.train.latest_checkpoint(checkpoint) or checkpoint
        reader = tf.train.load_checkpoint(checkpoint)
        shape = reader.get_variable_to_shape_map().get(tensor_name)
        if shape is None or shape[1:] != [self.dim]:
            raise ValueError(
                f"Embedding table '{self.name}' has the width {self.dim}, but {checkpoint} has "
                + (f"no {tensor_name}" if shape is None else f"{tensor_name} in the shape {shape}")
            )
        dtype = reader.get_variable_to_dtype_map()[tensor_name]

        def load() -> tf.Operation:
            ids = _inputs.read_vocabulary(vocabulary, tf.as_dtype(id_dtype))
            keys = tf.reshape(_inputs.as_keys(self.name, ids), [-1])
            (rows,) = tf.raw_ops.RestoreV2(
                prefix=checkpoint, tensor_names=[tensor_name], shape_and_slices=[""], dtypes=[dtype]
            )
            rows = tf.cast(rows[: tf.size(keys)], tf.float32)
            step = self.step + 1 if tf.executing_eagerly() else tf.constant(1, tf.int64)
            return self._assign(keys, rows, step)

        with tf.init_scope(), self._scope():
            if tf.executing_eagerly():
                load()
            else:
                self._extend_initializer(load)

    def changes(self, since: Any = None) -> Changes:
        """The rows that were written after the step `since`, and the keys that lost theirs.

        With None, all rows. The key of a string is its fingerprint.
        """
        policy = self._bodies.policy
        if since is not None and policy.evicts and not policy.keep_evictions:
            raise ValueError(
                f"Embedding table '{self.name}' needs `keep_evictions` to report what it evicts"
            )
        with self._scope():
            step = tf.identity(self.step.read_value())
            start = tf.reshape(tf.cast(0 if since is None else since, tf.int64), [])
            with tf.control_dependencies([step]):
                rows = tf.concat([shard.call("changed", start) for shard in self._shards], 0)
            evicted = tf.zeros([0], tf.int64)
            if since is not None and policy.keep_evictions:
                with tf.control_dependencies([rows]):
                    evicted = self._evicted_since(start)
                with tf.control_dependencies([evicted]):
                    rows, step = tf.identity(rows), tf.identity(step)
            return Changes(number_in(rows, 0), self._bodies.form.decode(rows[:, 4:]), evicted, step)

    def _evicted_since(self, since: tf.Tensor) -> tf.Tensor:
        records = tf.concat([shard.call("evicted", since) for shard in self._shards], 0)
        kept = self._bodies.policy.keep_evictions
        with tf.control_dependencies([records]):
            is_known = since >= self.step.read_value() - kept
        problem = f"it keeps evictions for {kept} steps, so all its rows must be exported again"
        with tf.control_dependencies([self._assert(is_known, problem)]):
            return tf.identity(number_in(records, 0))

    def _assign(self, ids: Any, rows: Any, step: tf.Tensor) -> tf.Operation:
        keys = tf.reshape(_inputs.as_keys(self.name, ids), [-1])
        rows = self._as_rows("what is assigned", rows)
        problem = "there must be one row for each id"
        if not keys.shape.is_compatible_with(rows.shape[:1]):
            raise ValueError(f"Embedding table '{self.name}': {problem}")
        fits = tf.equal(tf.shape(rows)[0], tf.size(keys))
        with tf.control_dependencies([self._assert(fits, problem)]):
            # Grappler would infer the number of keys from that of the rows, and drop the check.
            rows = tf.gather(rows, tf.range(tf.size(keys)))
            dealt = self._deal(tf.identity(keys), rows)
        return tf.group([shard.call("assign", *columns, step) for shard, *columns in dealt])

    def _as_rows(self, what: str, rows: Any) -> tf.Tensor:
        rows = tf.convert_to_tensor(rows, dtype_hint=tf.float32)
        if rows.dtype != tf.float32 or not rows.shape.is_compatible_with([None, self.dim]):
            raise ValueError(
                f"Embedding table '{self.name}': {what} must be float32 of width {self.dim}, not "
                f"{rows.dtype.name} of shape {rows.shape}"
            )
        return tf.ensure_shape(rows, [None, self.dim])

    def _assert(self, condition: tf.Tensor, problem: str) -> tf.Operation:
        message = f"Embedding table '{self.name}': {problem}"
        return tf.raw_ops.Assert(condition=condition, data=[message])

    def _deal(self, keys: tf.Tensor, *more: tf.Tensor) -> list[tuple[Any, ...]]:
        """Each shard, with its keys and with their rows of the other tensors."""
        count = len(self._shards)
        if count == 1:
            return [(self._shards[0], keys, *more)]
        owners = part_of(keys) % count
        return list(
            zip(self._shards, *(tf.dynamic_partition(x, owners, count) for x in (keys, *more)))
        )

    def _with_gradient(self, rows: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        def gradient(of_rows: Any) -> tuple[tf.IndexedSlices, None]:
            shape = tf.constant([0, self.dim], tf.int64)
            return tf.IndexedSlices(tf.convert_to_tensor(of_rows), keys, shape), None

        tie = tf.custom_gradient(lambda _, values: (tf.identity(values), gradient))
        return tie(tf.convert_to_tensor(self.variable), rows)

    def _extend_initializer(self, build: Callable[[], Any]) -> None:
        with tf.control_dependencies([self.variable.initializer]):
            self.variable.set_initializer(tf.group(build()))

    def _initializer_like(self, restoring: tf.Operation) -> tf.Operation:
        """Takes the rows from where `restoring` takes `variable`. As with an ordinary embedding,
        the optimizer's state and the count of steps begin anew."""
        checkpoint, names = _warm_start.source_of(self.name, restoring)
        loads = []
        with self._scope(), tf.control_dependencies([self.variable.initializer]):
            for shard in self._shards:
                with tf.device(shard.device):
                    parts = tf.raw_ops.RestoreV2(
                        prefix=checkpoint,
                        tensor_names=[names[part] for part in shard.parts],
                        shape_and_slices=[""] * len(shard.parts),
                        dtypes=[tf.int32] * len(shard.parts),
                    )
                    keys, values = _parts.values_in(self._bodies.form, self.name, parts)
                    loads.append(shard.call("assign", keys, values, tf.constant(1, tf.int64)))
            return tf.group(loads)

    def _scope(self) -> Any:
        """Stock's errors name the node, and so the table."""
        return v1.name_scope(self.name + "_ops")

    def _gather_saveables_for_checkpoint(self) -> dict[str, Callable[..., SavedShards]]:
        return {"rows": lambda name=self._path + "/rows": SavedShards(self._shards, name, name)}
