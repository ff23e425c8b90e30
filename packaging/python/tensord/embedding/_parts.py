"""A shard to and from the tensors of a checkpoint, with stock ops. The format is in the docs."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow.compat.v1 as v1
import tensorflow.compat.v2 as tf

from tensord.embedding._bodies import STEP_WORDS, Bodies, Handles, export
from tensord.embedding._rows import NUM_PARTS, RowFormat, as_words, number_in, part_of

_VERSION = 1
_KEY_WORDS = 2
_HEADER_WORDS = 7
_SLOTS_BY_STATE = (0, 1, 2, 2)


def export_parts(
    bodies: Bodies, parts: Sequence[int], only_values: bool, shard: Handles
) -> list[tf.Tensor]:
    keys, words = export(shard.rows, bodies.widths[0])
    if bodies.state_words and not only_values:
        words = tf.concat([words, bodies.state_of(shard, keys)], 1)
    kinds = [(keys, words)]
    for table, width in zip(shard[2:], bodies.widths[2:]):
        kinds.append((keys[:0], words[:0]) if only_values else export(table, width))

    counts, pieces, part_sizes = [], [], _HEADER_WORDS
    for keys, words in kinds:
        owners = part_of(keys)
        records = tf.gather(tf.concat([as_words(keys), words], 1), tf.argsort(owners))
        count = tf.gather(
            tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, NUM_PARTS), parts
        )
        sizes = tf.cast(count, tf.int64) * tf.shape(records, tf.int64)[1]
        counts.append(count)
        part_sizes += sizes
        pieces.append(tf.split(tf.reshape(records, [-1]), sizes, num=len(parts)))
    form = bodies.form
    layout = [_VERSION, form.dim, int(form.bfloat16), 0 if only_values else bodies.optimizer.state]
    headers = tf.concat([tf.constant([layout] * len(parts)), tf.stack(counts, 1)], 1)
    # A few ops for all parts, since stock takes seconds to optimize some for each.
    words = tf.concat(
        [x for part in zip(tf.unstack(headers, len(parts)), *pieces) for x in part], 0
    )
    return tf.split(words, part_sizes, num=len(parts))


def import_parts(bodies: Bodies, table: str, shard: Handles, *parts: tf.Tensor) -> None:
    """With no parts, it empties the shard."""

    def replace(handle: tf.Tensor, keys: tf.Tensor, words: tf.Tensor) -> None:
        words = v1.placeholder_with_default(words, None)  # 1.14 would want the shape of the keys.
        tf.raw_ops.LookupTableImportV2(table_handle=handle, keys=keys, values=words)

    if not parts:
        for handle, width in zip(shard, bodies.widths):
            replace(handle, tf.zeros([0], tf.int64), tf.zeros([0, width], tf.int32))
        return

    rows, waiting, evicted = _records_in(bodies.form, bodies.optimizer.state, table, parts)
    row_words = _KEY_WORDS + bodies.widths[0]
    keys = number_in(rows, 0)
    replace(shard.rows, keys, rows[:, _KEY_WORDS:row_words])
    if bodies.state_words:
        state = tf.reshape(rows[:, row_words:], [-1, bodies.state_words])
        replace(shard.state, keys[: tf.shape(state)[0]], state)
    for handle, records in ((shard.waiting, waiting), (shard.evicted, evicted)):
        replace(handle, number_in(records, 0), records[:, _KEY_WORDS:])


def values_in(form: RowFormat, table: str, parts: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """The keys and the values of the rows, whichever optimizer they had."""
    rows = _records_in(form, 0, table, parts)[0]
    words = rows[:, _KEY_WORDS + STEP_WORDS :][:, : form.value_words]
    return [number_in(rows, 0), form.decode(tf.reshape(words, [-1, form.value_words]))]


def _records_in(
    form: RowFormat, state: int, table: str, parts: Sequence[tf.Tensor]
) -> list[tf.Tensor]:
    """A matrix each for the rows, the waiting keys and the evicted ones."""
    words = tf.concat(parts, 0)
    starts = tf.cumsum(tf.concat(tf.shape_n(parts, tf.int64), 0), exclusive=True)
    headers = tf.gather(words, starts[:, None] + tf.range(_HEADER_WORDS, dtype=tf.int64))
    with tf.control_dependencies([_check(form, state, table, headers)]):
        headers = tf.cast(tf.identity(headers), tf.int64)
    state_words = tf.gather(tf.constant(_SLOTS_BY_STATE, tf.int64), headers[0, 3]) * form.dim
    row_words = _KEY_WORDS + STEP_WORDS + form.value_words
    widths = [row_words + state_words, _KEY_WORDS + STEP_WORDS + 1, _KEY_WORDS + STEP_WORDS]
    sizes = tf.pad(
        headers[:, 4:] * tf.stack(widths), [[0, 0], [1, 0]], constant_values=_HEADER_WORDS
    )
    pieces = tf.split(words, tf.reshape(sizes, [-1]), num=4 * len(parts))
    return [
        tf.reshape(tf.concat(pieces[1 + kind :: 4], 0), [-1, width])
        for kind, width in enumerate(widths)
    ]


def _check(form: RowFormat, state: int, table: str, headers: tf.Tensor) -> tf.Operation:
    wanted = [_VERSION, form.dim, int(form.bfloat16)]
    fits = tf.reduce_all(tf.equal(headers[:, :3], wanted))
    if state:
        fits &= tf.reduce_all(tf.equal(headers[:, 3], state) | tf.equal(headers[:, 3], 0))
    message = (
        f"Embedding table '{table}': its format's version, its width, whether it has bfloat16 and "
        f"its optimizer are {[*wanted, state]}, but the checkpoint has"
    )
    return tf.raw_ops.Assert(condition=fits, data=[message, headers[0, :4]], summarize=4)
