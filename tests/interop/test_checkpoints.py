"""What docs/checkpoints.md promises. lib/io/bundle_publishing_test.cc tries every fault."""

import os
import pathlib
import resource
import threading

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from faults_support import (
    MIB,
    PS,
    WORKER,
    Background,
    rig,  # noqa: F401 (fixture)
    rig_in_use,  # noqa: F401 (fixture)
    shared_rig,  # noqa: F401 (fixture)
    soon,
    variable,
)
from op_compare import sample

raw = tf.raw_ops
# Written by the first release that had checkpoints. It must never be written again.
FIRST_CHECKPOINT = pathlib.Path(__file__).parent / "testdata" / "first_checkpoint"
both_variable_kinds = pytest.mark.parametrize("use_resource", [False, True])

TYPES = "float32 float64 half bfloat16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
TYPES += " complex64 complex128"
TABLE = np.arange(9000, dtype=np.int16).reshape(3000, 3)
CONTENTS = {name: np.arange(6).astype(tf.as_dtype(name).as_numpy_dtype) for name in TYPES.split()}
CONTENTS |= {"words": np.array([b"", b"\0\xff", b"x" * 200], object), "table": TABLE}


def write_contents(session, prefix):
    """Two shards, with the table in three slices and a list in a variant."""
    whole = {name: value for name, value in CONTENTS.items() if name != "table"}
    whole["list"] = raw.TensorListFromTensor(tensor=TABLE[:2], element_shape=[3])
    slices = {"0,64:-": TABLE[:64], "64,2936:0,1": TABLE[64:, :1], "64,2936:1,2": TABLE[64:, 1:]}
    items = [(name, "", value) for name, value in whole.items()]
    items += [("table", "3000 3 " + box, value) for box, value in slices.items()]
    parts = [f"{prefix}_temp/{shard}" for shard in range(2)]
    for part, some in zip(parts, (items[:-1], items[-1:])):
        names, specs, values = map(list, zip(*some))
        session.run(
            raw.SaveV2(prefix=part, tensor_names=names, shape_and_slices=specs, tensors=values)
        )
    session.run(raw.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(prefix)))


def restore(prefix, name, dtype):
    return raw.RestoreV2(
        prefix=str(prefix), tensor_names=[name], shape_and_slices=[""], dtypes=[dtype]
    )[0]


def assert_has_contents(session, prefix):
    restored = session.run({name: restore(prefix, name, x.dtype) for name, x in CONTENTS.items()})
    for name, value in CONTENTS.items():
        assert restored[name].tolist() == value.tolist(), name
    rows = raw.TensorListStack(
        input_handle=restore(prefix, "list", tf.variant), element_shape=[3], element_dtype=tf.int16
    )
    assert session.run(rows).tolist() == TABLE[:2].tolist()


def stored(prefix, name="v"):
    return tf.train.load_checkpoint(str(prefix)).get_tensor(name)


def save(saver, session, prefix):
    return soon(saver.save, session, str(prefix), write_meta_graph=False, write_state=False)


def test_stock_reads_what_tensord_wrote(shared_rig, tmp_path):
    write_contents(shared_rig.session(), tmp_path / "model")
    with tf.Session() as stock:
        assert_has_contents(stock, tmp_path / "model")


def test_tensord_reads_what_stock_wrote(shared_rig, tmp_path):
    with tf.Session() as stock:
        write_contents(stock, tmp_path / "model")
    assert_has_contents(shared_rig.session(), tmp_path / "model")


def test_the_first_checkpoint_still_opens(shared_rig):
    assert_has_contents(shared_rig.session(), FIRST_CHECKPOINT)


def test_strings_can_be_sliced_anew(shared_rig, tmp_path):
    """Stock restores them only in the slices that were saved."""
    words, at = (
        sample(tf.string, 4, 3),
        dict(prefix=str(tmp_path / "model"), tensor_names=["w"] * 2),
    )
    session = shared_rig.session()
    specs = ["4 3 0,1:-", "4 3 1,3:-"]
    session.run(raw.SaveV2(**at, shape_and_slices=specs, tensors=[words[:1], words[1:]]))
    restored = raw.RestoreV2(**at, shape_and_slices=["", "4 3 -:1,1"], dtypes=[tf.string] * 2)
    assert [x.tolist() for x in session.run(restored)] == [words.tolist(), words[:, 1:2].tolist()]


def partitioned_model(shards):
    """A table in slices on two devices, and a whole variable."""
    places = iter([PS, WORKER] * 3)
    with tf.device(lambda node: next(places) if node.type == "VarHandleOp" else node.device):
        table = tf.get_variable(
            "table",
            initializer=tf.zeros_initializer(),
            shape=TABLE.shape,
            dtype=tf.int16,
            partitioner=tf.fixed_size_partitioner(shards),
            use_resource=True,
        )
        return table, tf.get_variable("bias", initializer=0.0, use_resource=True)


def test_a_sharded_v1_saver_writes_what_stock_and_any_partitioning_can_restore(
    shared_rig, tmp_path
):
    table, bias = partitioned_model(3)
    session = shared_rig.session()
    session.run([bias.assign(1.5), table.assign(TABLE)])
    saver = tf.train.Saver(sharded=True, write_version=tf.train.SaverDef.V1)
    pattern = saver.save(session, str(tmp_path / "old"), write_meta_graph=False)
    assert pattern.endswith("old-?????-of-00002")
    assert sorted(os.listdir(tmp_path)) == [
        "checkpoint",
        "old-00000-of-00002",
        "old-00001-of-00002",
    ]
    with tf.Graph().as_default(), tf.Session() as stock:
        np.testing.assert_array_equal(stock.run(restore(pattern, "table", tf.int16)), TABLE)
    for warm_starts in (False, True):
        with tf.Graph().as_default():
            table, bias = partitioned_model(2)
            session = shared_rig.session()
            if warm_starts:
                tf.train.warm_start(pattern)
                session.run(tf.global_variables_initializer())
            else:
                tf.train.Saver(sharded=True).restore(
                    session, tf.train.latest_checkpoint(str(tmp_path))
                )
            np.testing.assert_equal(session.run([tf.identity(table), bias]), [TABLE, 1.5])


def test_a_damaged_v1_checkpoint_is_never_restored(shared_rig, tmp_path):
    path, value = tmp_path / "old[1]", sample(tf.float32, 20)
    session = shared_rig.session()
    session.run(raw.Save(filename=str(path), tensor_names=["v"], data=[value]))
    restored, whole = restore(path, "v", tf.float32), path.read_bytes()
    np.testing.assert_array_equal(session.run(restored), value)
    inside = whole.index(value.tobytes())
    for damaged in [whole[:-1], whole[:inside] + bytes(4) + whole[inside + 4 :], b""]:
        path.write_bytes(damaged)
        assert shared_rig.rejection(session.run, restored).code == "DATA_LOSS"


def test_a_failed_v1_save_leaves_the_earlier_file_and_no_other(shared_rig, tmp_path):
    path, session = str(tmp_path / "old"), shared_rig.session()
    session.run(raw.Save(filename=path, tensor_names=["a"], data=[1.0]))
    for names, second in [(["a", "b"], tf.constant(0, tf.bfloat16)), (["a", "a"], 3.0)]:
        shared_rig.rejection(
            session.run, raw.Save(filename=path, tensor_names=names, data=[2.0, second])
        )
    assert os.listdir(tmp_path) == ["old"]
    assert session.run(restore(path, "a", tf.float32)) == 1


def test_a_step_restores_the_v1_file_that_it_has_just_replaced(shared_rig, tmp_path):
    path, value = str(tmp_path / "old"), tf.constant(0.0)
    for _ in range(2):
        with tf.control_dependencies(
            [raw.Save(filename=path, tensor_names=["a"], data=[value + 1])]
        ):
            value = raw.Restore(file_pattern=path, tensor_name="a", dt=tf.float32)
    assert shared_rig.session().run(value) == 2


@pytest.mark.parametrize("scheme", ["hdfs", "azfs"])
def test_a_scheme_that_tensord_lacks_is_named(shared_rig, scheme):
    path = scheme + "://bucket/model"
    saving = raw.SaveV2(prefix=path, tensor_names=["v"], shape_and_slices=[""], tensors=[1.0])
    for step in (saving, restore(path, "v", tf.float32), raw.ReadFile(filename=path)):
        error = shared_rig.rejection(shared_rig.session().run, step)
        assert error.code == "UNIMPLEMENTED" and f"scheme '{scheme}'" in error.message


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("name", ["model", "next"])
def test_a_file_size_limit_only_fails_the_step(shared_rig, tmp_path, name, sharded):
    weights = variable(np.zeros(500_000, np.float32))
    saver = tf.train.Saver({"v": weights}, sharded=sharded)
    session = shared_rig.initialized_session()
    save(saver, session, tmp_path / "model")
    files = sorted(os.listdir(tmp_path))
    soon(session.run, weights.assign_add(np.ones(500_000, np.float32)))
    with shared_rig.limit("ps" if sharded else "worker", resource.RLIMIT_FSIZE, MIB):
        error = shared_rig.rejection(save, saver, session, tmp_path / name)
    assert error.code == "RESOURCE_EXHAUSTED" and name in error.message
    assert sorted(os.listdir(tmp_path)) == files and not stored(tmp_path / "model").any()
    assert stored(save(saver, session, tmp_path / name)).all()


def test_a_failed_shard_deletes_the_finished_ones(shared_rig, tmp_path):
    def shard(number, size):
        prefix = str(tmp_path / f"model_temp/part-0000{number}-of-00002")
        return raw.SaveV2(
            prefix=prefix, tensor_names=["v"], shape_and_slices=[""], tensors=[tf.zeros(size)]
        )

    session = shared_rig.session()
    with tf.device(PS), shared_rig.limit("ps", resource.RLIMIT_FSIZE, MIB):
        soon(session.run, shard(0, 1))
        shared_rig.rejection(session.run, shard(1, MIB))
    assert os.listdir(tmp_path) == []


def table_of(mib, use_resource=True):
    """Made in a step that leaves no copy of it."""
    with tf.device(PS):
        rows = tf.placeholder_with_default(mib * MIB // 256, [])
        table = tf.Variable(
            tf.fill([rows, 64], 0.0), validate_shape=False, use_resource=use_resource, name="v"
        )
        return table, tf.train.Saver({"v": table})


def test_a_kill_during_a_save_leaves_a_checkpoint(rig, tmp_path):
    table, saver = table_of(64)
    change = tf.scatter_add(table, [0], 1.0).op
    session = rig.initialized_session()
    save(saver, session, tmp_path / "model")
    soon(session.run, change)
    saving = Background(save, saver, session, tmp_path / "model")
    while not saving.done() and not any(tmp_path.glob("*.tempstate*")):
        pass
    rig.restart("ps")
    saving.error()
    assert stored(tmp_path / "model").sum() in (0, 64)
    session = rig.initialized_session()
    assert not stored(save(saver, session, tmp_path / "model")).any()


@both_variable_kinds
def test_a_table_in_training_is_saved_and_restored_with_no_copy(rig, tmp_path, use_resource):
    mib = 256
    table, saver = table_of(mib, use_resource)
    with tf.device(PS):
        rows = tf.random.uniform([500], 0, mib * MIB // 256, tf.int32)
        train = tf.scatter_add(table, rows, 1.0).op
    session = rig.initialized_session()
    stop = threading.Event()

    def keep_training():
        while not stop.is_set():
            session.run(train)

    soon(session.run, train)
    before = rig.memory_mib("ps")
    training = Background(keep_training)
    try:
        for _ in range(2):
            soon(saver.restore, session, save(saver, session, tmp_path / "model"))
    finally:
        stop.set()
    training.result()
    assert before > mib and rig.memory_mib("ps", field="VmHWM") < before + 0.1 * mib
    saved = stored(tmp_path / "model")
    assert saved.any() and (saved == saved[:, :1]).all(), "a row has half an update"


@both_variable_kinds
def test_a_damaged_checkpoint_changes_no_table(shared_rig, tmp_path, use_resource):
    table, saver = table_of(20, use_resource)
    change, total = tf.scatter_update(table, [0], sample("float32", 1, 64)), tf.reduce_sum(table)
    session = shared_rig.initialized_session()
    prefix = save(saver, session, tmp_path / "model")
    soon(session.run, change.op)
    before = soon(session.run, total)
    with open(prefix + ".data-00000-of-00001", "r+b") as data:
        data.seek(-1, os.SEEK_END)
        data.write(b"\1")
    assert shared_rig.rejection(saver.restore, session, prefix).code == "DATA_LOSS"
    assert soon(session.run, total) == before != 0


def test_a_read_that_precedes_an_update_is_what_is_saved(shared_rig, tmp_path):
    table, _ = table_of(20)
    with tf.device(PS):
        before = table.read_value()
        with tf.control_dependencies([before]):
            change = tf.scatter_add(table, [0], 1.0)
        with tf.control_dependencies([change.op]):
            saving = raw.SaveV2(
                prefix=str(tmp_path / "m"),
                tensor_names=["v"],
                shape_and_slices=[""],
                tensors=[before],
            )
    soon(shared_rig.initialized_session().run, saving)
    assert not stored(tmp_path / "m").any()
