"""State on two ps tasks that shows which steps were applied, and a step that changes it."""

import numpy as np
import tensorflow as tf

import ledger
from restart_support import PS
from tensord import embedding

NUM_PS = 2
WIDTH = 17_000  # As doubles, enough for the path of large tensors.
BATCH, MAX_ROWS = 128, 6000
CONSTANT_ID = -1


def fresh_ids(start):
    """An endless pipeline of ids, none of which comes twice."""
    ids = tf.data.Dataset.range(start * 2**32, (start + 1) * 2**32).batch(BATCH)
    return ids.map(tf.autograph.experimental.do_not_convert(lambda each: each * 3)).prefetch(2)


def _on_each_ps(name, size, dtype):
    """In the order in which a strategy deals variables out."""
    variables = []
    for ps in range(NUM_PS):
        with tf.device(PS % ps):
            variables.append(tf.Variable(tf.zeros([size], dtype), name=f"{name}{ps}"))
        assert tf.DeviceSpec.from_string(variables[-1].device).task == ps
    return variables


class Model(tf.Module):
    def __init__(self, name, most_steps):
        super().__init__()
        self.marks = _on_each_ps(f"{name}/marks", most_steps, tf.int32)
        self.weights = _on_each_ps(f"{name}/weights", WIDTH, tf.float64)
        self.speeds = _on_each_ps(f"{name}/speeds", WIDTH, tf.float64)
        devices = [PS % ps for ps in range(NUM_PS)]
        self.table = embedding.Table(
            4, embedding.SGD(1.0), f"{name}/table", devices, initializer=0.0, max_rows=MAX_ROWS
        )

    def train(self, number, ids):
        """Every update is by 1, which goes from the table to the worker, and from ps to ps."""
        ids = tf.concat([ids, [CONSTANT_ID]], 0)
        rows = self.table(ids)
        one = tf.cast(tf.reduce_max(rows) <= 0, tf.int32)
        gradient = tf.fill([WIDTH], tf.cast(one, tf.float64))
        table_update = self.table.apply_gradient(tf.IndexedSlices(tf.ones_like(rows), ids))
        for marks, weights, speeds in zip(self.marks, self.weights, self.speeds):
            with tf.device(marks.device):
                unit = tf.constant(1, tf.float64)
                momentum = tf.raw_ops.ResourceApplyMomentum(
                    var=weights.handle, accum=speeds.handle, lr=unit, grad=gradient, momentum=unit
                )
                mark = tf.raw_ops.ResourceScatterAdd(
                    resource=marks.handle, indices=[number], updates=[one]
                )
                with tf.control_dependencies([momentum, mark]):
                    one = tf.identity(one)
        with tf.control_dependencies([table_update]):
            return tf.identity(one)

    def read(self):
        return {
            "marks": [each.read_value() for each in self.marks],
            "weights": [each.read_value() for each in self.weights],
            "speeds": [each.read_value() for each in self.speeds],
            "rows": self.table.size(),
            "constant_row": self.table(tf.constant([CONSTANT_ID], tf.int64)),
        }


def check(state, steps, faults, read):
    """`state` is what `Model.read` gave, at some moment within `read`."""
    steps, faults = list(steps), list(faults)
    kills, totals = [fault for fault in faults if fault.undone], []
    for ps in range(NUM_PS):
        wrong = ledger.miscounts(state["marks"][ps].tolist(), steps, ps, faults, read)
        assert not wrong, "\n".join(wrong[:10])
        least = sum(ledger.bounds(step, ps, kills)[0] for step in steps if step.ended <= read[0])
        most = sum(ledger.bounds(step, ps, kills)[1] for step in steps if step.began <= read[1])
        totals += [least, most]
        # One op changes both, so they agree only if they are of one moment.
        (count,), (weight,) = np.unique(state["speeds"][ps]), np.unique(state["weights"][ps])
        assert weight == -count * (count + 1) / 2, f"ps {ps} has {weight} beside {count}"
        assert least <= count <= most, f"ps {ps} has {count} updates, not {least} to {most}"
    (count,) = np.unique(-state["constant_row"])
    assert min(totals) <= count <= max(totals), f"a row has {count} updates, not within {totals}"
    assert min(min(totals), 1) <= state["rows"] <= MAX_ROWS, f"the table has {state['rows']} rows"
