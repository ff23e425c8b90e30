"""Checkpoint, file and summary ops against stock's. test_checkpoints.py has the guarantees."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorboard.backend.event_processing import event_file_loader

from op_compare import graph, op, sample, steps

raw = tf.raw_ops
REALS = [tf.float32, tf.float64, tf.half, tf.bfloat16, tf.int8, tf.int16, tf.int32, tf.int64]
REALS += [tf.uint8, tf.uint16, tf.uint32, tf.uint64]
TYPES = [*REALS, tf.bool, tf.complex64, tf.complex128, tf.string]
RED = np.uint8([255, 0, 0, 255])


def run_stock(build):
    with tf.Graph().as_default(), tf.Session() as session:
        return session.run(build())


def save(prefix, names, specs, values):
    return raw.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=specs, tensors=values)


def restore(feed, prefix, name, spec="", dtype=tf.float32):
    return raw.RestoreV2(
        prefix=prefix, tensor_names=feed([name]), shape_and_slices=feed([spec]), dtypes=[dtype]
    )


def restoring(prefix, name, spec="", dtype=tf.float32):
    return graph(f"restore {name} {spec}", lambda feed: restore(feed, prefix, name, spec, dtype))


def test_save_and_restore_every_type(compare, tmp_path):
    def case(dtype, shape):
        prefix = str(tmp_path / f"new_folder/{dtype.name}{len(shape)}")

        def build(feed):
            saved = save(prefix, ["x"], [""], [feed(sample(dtype, *shape))])
            with tf.control_dependencies([saved]):
                return restore(feed, prefix, "x", dtype=dtype)

        return graph(f"{dtype.name}{shape}", build)

    compare(case(t, shape) for t in TYPES for shape in [(), (0, 3), (2, 3, 4)])


@pytest.mark.parametrize("dtype", [tf.float32, tf.uint8, tf.complex128])
def test_restore_any_slice_of_any_slices(compare, tmp_path, dtype):
    prefix, value = str(tmp_path / "sliced"), sample(dtype, 200, 6, 3, high=100)
    boxes = {"0,70:-:-": value[:70], "70,130:0,2:-": value[70:, :2]}
    boxes |= {"70,130:2,4:0,1": value[70:, 2:, :1], "70,130:2,4:1,2": value[70:, 2:, 1:]}
    names = ["cut"] * len(boxes) + ["whole"]
    specs = ["200 6 3 " + box for box in boxes] + [""]
    run_stock(lambda: save(prefix, names, specs, [*boxes.values(), value]))
    wanted = itertools.product(["-", "0,70", "69,2", "199,1"], ["-", "1,3"], ["-", "2,1"])
    specs = ["", *("200 6 3 " + ":".join(box) for box in wanted)]
    compare(restoring(prefix, name, spec, dtype) for name in ("cut", "whole") for spec in specs)


def test_bad_restores(compare, tmp_path):
    prefix = str(tmp_path / "model")
    run_stock(lambda: save(prefix, ["x", "part"], ["", "4 2 0,2:-"], [np.ones((2, 2), "f")] * 2))
    (tmp_path / "text").write_text("no checkpoint " * 10)
    specs = ["2 2", "-", "2 2 -", "2 3 -:-", "2 2 0,3:-", "2 2 0,0:-", "2 2 -1,1:-", "2 x -:-"]
    cases = [restoring(prefix, "x", spec) for spec in specs]
    cases += [restoring(prefix, "y"), restoring(prefix, "x", dtype=tf.int32)]
    cases += [restoring(prefix, "part"), restoring(prefix, "part", "4 2 1,2:-")]
    cases += [restoring(str(tmp_path / name), "x") for name in ("absent", "text")]
    arguments = dict(prefix=prefix, tensor_names=["x"], shape_and_slices=[""], dtypes=[tf.float32])
    changes = [{"prefix": [prefix] * 2}, {"tensor_names": "x"}, {"shape_and_slices": ["", ""]}]
    cases += [op("RestoreV2", **arguments | change) for change in changes]
    compare(case.failing() for case in cases)


def test_bad_saves(compare, tmp_path):
    arguments = dict(prefix=str(tmp_path / "model"), tensor_names=["x", "y"])
    arguments |= dict(shape_and_slices=["", ""], tensors=[np.ones(2, "f")] * 2)
    changes = [{"prefix": ["a", "b"]}, {"tensor_names": ["x"]}, {"tensor_names": ["x", "x"]}]
    changes += [{"shape_and_slices": ["", spec]} for spec in ("4 0,3", "4 3,2", "4 -:-", "?")]
    changes += [{"prefix": "unknown://folder/model"}]
    compare(op("SaveV2", **arguments | change).failing() for change in changes)


def save_v1(path, names, specs, values):
    return raw.SaveSlices(filename=path, tensor_names=names, shapes_and_slices=specs, data=values)


def test_the_v1_format_has_stocks_bytes_for_every_type(compare, tmp_path):
    def case(dtype, shape):
        path = str(tmp_path / f"{dtype.name}{len(shape)}")

        def build(feed):
            saved = raw.Save(filename=path, tensor_names=["x"], data=[feed(sample(dtype, *shape))])
            with tf.control_dependencies([saved]):
                restored = raw.Restore(file_pattern=path, tensor_name="x", dt=dtype)
                return restored, raw.ReadFile(filename=path)

        return graph(f"{dtype.name}{shape}", build)

    types = [dtype for dtype in TYPES if dtype not in (tf.bfloat16, tf.uint32, tf.uint64)]
    compare(case(t, shape) for t in types for shape in [(), (0, 3), (2, 3, 4)])


def test_the_v1_format_has_stocks_bytes_for_quantized_types(compare, tmp_path):
    def case(dtype):
        path = str(tmp_path / dtype.name)

        def build(feed):
            values = raw.Cast(x=feed([0, 5, -3, 127]), DstT=dtype)
            with tf.control_dependencies(
                [raw.Save(filename=path, tensor_names=["x"], data=[values])]
            ):
                restored = raw.Restore(file_pattern=path, tensor_name="x", dt=dtype)
                return raw.Cast(x=restored, DstT=tf.int64), raw.ReadFile(filename=path)

        return graph(dtype.name, build)

    compare(map(case, [tf.qint8, tf.quint8, tf.qint32]))


@pytest.mark.parametrize("dtype", [tf.float32, tf.string])
def test_restore_any_slice_of_v1_shards(compare, tmp_path, dtype):
    value, pattern = sample(dtype, 200, 6, high=100), str(tmp_path / "old-?")
    first = ["cut", "whole"], ["200 6 0,70:-", ""], [value[:70], value]
    second = ["cut"] * 2, ["200 6 70,130:0,2", "200 6 70,130:2,4"], [value[70:, :2], value[70:, 2:]]
    run_stock(lambda: [save_v1(pattern[:-1] + "0", *first), save_v1(pattern[:-1] + "1", *second)])
    wanted = itertools.product(["-", "0,70", "69,2", "199,1"], ["-", "1,3"])
    for spec in ["", *("200 6 " + ":".join(box) for box in wanted)]:
        compare(
            [restoring(pattern, name, spec, dtype) for name in ("cut", "whole")]
            + [
                op(
                    "RestoreSlice",
                    file_pattern=pattern,
                    tensor_name="cut",
                    shape_and_slice=spec,
                    dt=dtype,
                    preferred_shard=1,
                )
            ]
        )


def test_bad_v1_saves_and_restores(compare, tmp_path):
    path, ones = str(tmp_path / "old"), np.ones((2, 2), "f")
    arguments = dict(filename=path, tensor_names=["x", "part"], data=[ones] * 2)
    arguments |= dict(shapes_and_slices=["", "4 2 0,2:-"])
    compare(op("SaveSlices", **arguments))
    changes = [{"filename": [path] * 2}, {"tensor_names": ["x"]}, {"shapes_and_slices": [""]}]
    changes += [{"shapes_and_slices": ["", spec]} for spec in ("4 2 0,3:-", "4 2 3,2:-", "?")]
    changes += [{"filename": str(tmp_path / "absent/old")}]
    cases = [op("SaveSlices", **arguments | change) for change in changes]
    (tmp_path / "text").write_text("no checkpoint " * 10)
    arguments = dict(file_pattern=path, tensor_name="x", shape_and_slice="", dt=tf.float32)
    changes = [{"tensor_name": name} for name in ("y", "part")] + [{"dt": tf.int32}]
    changes += [{"shape_and_slice": spec} for spec in ("2 3 -:-", "2 2 0,3:-", "2 x -:-")]
    changes += [{"file_pattern": str(tmp_path / name)} for name in ("absent", "text")]
    changes += [{"file_pattern": [path] * 2}]
    cases += [op("RestoreSlice", **arguments | change) for change in changes]
    compare(case.failing() for case in [*cases, restoring(path, "y")])


def test_debug_summaries(compare):
    odd = [[1.0, 0.0, -2.0, np.inf], [np.nan, -np.inf, -np.inf, 3.0]]
    values = [np.array(odd, dtype) for dtype in (np.float16, np.float32, np.float64)]
    values += [np.float32(odd[0]), np.float32(2), sample(tf.float32, 0, 2)]
    values += [
        sample(tf.float32, 1, 2, 3, 1, 2, 1, 200),
        sample(tf.int32, 5),
        sample(tf.bool, 2, 3),
    ]
    compare(
        op("DebugNumericSummaryV2", input=x, tensor_debug_mode=mode, tensor_id=7, output_dtype=out)
        for x in values
        for mode, out in zip([2, 3, 4, 5, 8], itertools.cycle([tf.float32, tf.float64]))
    )
    changes = [{"tensor_debug_mode": 7}, {"tensor_debug_mode": 2, "tensor_id": 2**24 + 1}]
    compare(op("DebugNumericSummaryV2", input=1.0, **change).failing() for change in changes)


def test_debug_identity(compare, tmp_path):
    arguments = dict(output_slot=0, tensor_debug_mode=7, debug_urls=[f"file://{tmp_path}"])
    compare(op("DebugIdentityV2", input=sample(t, 2, 3), **arguments) for t in (tf.half, tf.string))
    compare(op("DebugIdentityV2", input=1.0, debug_urls=["other://"]).failing())


def test_merge(compare, tmp_path):
    def case(names, missing=0, **attrs):
        folder = tmp_path / f"{names}{missing}"
        folder.mkdir()
        parts = [str(folder / "parts" / str(i)) for i in range(len(names) + missing)]

        def build(feed):
            saves = [
                save(parts[i], [name], [f"4 {2 * i},2" if name == "s" else ""], [[i, 7.0]])
                for i, name in enumerate(names)
            ]
            merge = raw.MergeV2Checkpoints(
                checkpoint_prefixes=parts, destination_prefix=str(folder / "all"), **attrs
            )
            restores = [restore(feed, str(folder / "all"), name) for name in names]
            return [saves, merge, *restores, raw.MatchingFiles(pattern=str(folder / "parts*"))]

        return steps(folder.name, build)

    compare([case("ab"), case("ss", delete_old_dirs=False), case("a", 1, allow_missing_files=True)])
    failing = [case("aa"), case("b", 1), case("", 2, allow_missing_files=True)]
    failing += [op("MergeV2Checkpoints", checkpoint_prefixes="a", destination_prefix="b")]
    compare(each.failing() for each in failing)


def test_a_saver_lends_and_overwrites_variables(compare, tmp_path):
    def case(resource, rows):
        def build(feed):
            start = tf.reshape(tf.range(rows * 5.0), [rows, 5])
            table = tf.Variable(start, use_resource=resource)
            saver = tf.train.Saver([table], filename=str(tmp_path / "model")).saver_def
            change = tf.scatter_add(table, [0, rows - 1], 0.5).op
            error = tf.reduce_max(tf.abs(table - start))
            restored = tf.get_default_graph().get_operation_by_name(saver.restore_op_name)
            saved = tf.get_default_graph().get_tensor_by_name(saver.save_tensor_name)
            return [saved, table.initializer, saved, change, error, restored, error, change, error]

        return steps(f"{resource} {rows}", build).failing()

    compare(case(resource, rows) for resource in (False, True) for rows in (3, 1_000_000))

    # The task puts private ops into those graphs, which the client sees only in the partitions.
    with tf.Graph().as_default(), compare.session() as session:
        options, ran = tf.RunOptions(output_partition_graphs=True), set()
        for step in case(True, 3).build(None)[1:]:
            metadata = tf.RunMetadata()
            session.run(step, options=options, run_metadata=metadata)
            ran |= {node.op for part in metadata.partition_graphs for node in part.node}
    private = {"_LendVariableOp", "_RestoreOver"}
    assert private <= ran
    compare.ops_reached |= private


def test_shard_names(compare):
    name = dict(basename="a/b", shard=3, num_shards=123456)
    compare([op("ShardedFilename", **name), op("ShardedFilespec", basename="a", num_shards=2)])
    compare([op("ShardedFilename", **name | {"shard": [1]}).failing()])
    compare([op("ShardedFilespec", basename=["a"], num_shards=2).failing()])


def test_vocabulary_remapping(compare, tmp_path):
    files = dict(new="b\r\nz\r\na\r\nc", old="a\nb\nc\n", twice="a\nb\na\n", gap="a\n\nb\n")
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def case(new="new", old="old", offset=0, count=4, **attrs):
        paths = dict(new_vocab_file=str(tmp_path / new), old_vocab_file=str(tmp_path / old))
        return op(
            "GenerateVocabRemapping", new_vocab_offset=offset, num_new_vocab=count, **paths, **attrs
        )

    compare([case(), case(offset=1, count=2), case(count=0), case(old_vocab_size=2)])
    failing = [case(count=5), case(old="absent"), case(old="twice"), case(old="gap")]
    compare(each.failing() for each in [*failing, case(old_vocab_size=4)])


def test_matrix_remapping(compare, tmp_path):
    prefix, old = str(tmp_path / "old"), sample(np.float32, 90_000, 7)
    names, specs = ["m", "m", "ints", "row"], ["90000 7 -:0,3", "90000 7 -:3,4", "", ""]
    run_stock(lambda: save(prefix, names, specs, [old[:, :3], old[:, 3:], [[1]], [1.0]]))

    def case(rows, columns=(), fill=0, **changes):
        arguments = dict(ckpt_path=prefix, old_tensor_name="m", row_remapping=rows)
        arguments |= dict(col_remapping=columns, initializing_values=sample(np.float32, fill))
        arguments |= dict(num_rows=len(rows), num_cols=len(columns) or 7)
        return op("LoadAndRemapMatrix", **arguments | changes)

    shuffled = np.random.default_rng(0).permutation(90_000)
    compare([case(shuffled), case([5, -1, 2], fill=7), case([-1], fill=7), case([])])
    compare([case([89_999, -1, 0], [6, -1, 2], 5, max_rows_in_memory=20_000)])
    failing = [case([1, 1]), case([1], [2, 2]), case([-1], fill=6), case([1], fill=1)]
    failing += [case([1], num_rows=2), case([1], num_cols=3), case([1], [1], num_cols=2)]
    failing += [case([0], old_tensor_name=name) for name in ("ints", "row", "absent")]
    compare(each.failing() for each in failing)


def test_files(compare, tmp_path):
    for name in ("a/x.txt", "a/.y.txt", "a/z.bin", "b/x.txt", "b/c/x.txt", "empty"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"" if name == "empty" else b"\0\r\n" + name.encode())
    root = f"{tmp_path}/"
    patterns = ["*", "*/x.txt", "a/*.txt", "[ab]/?.*", "*/*/*", "a", "no/*", "empty/*", "*/"]
    compare(op("MatchingFiles", pattern=root + pattern) for pattern in patterns)
    compare([op("MatchingFiles", pattern=[root + "b/*", root + "*/x.txt"])])
    compare(op("MatchingFiles", pattern=bad).failing() for bad in ([["*"]], "unknown://a/*"))
    compare(op("ReadFile", filename=root + name) for name in ("a/x.txt", "empty"))
    compare(op("ReadFile", filename=bad).failing() for bad in (root + "no", root + "a", [root]))

    def write_and_read(feed):
        path = root + "new/folder/file"
        return [raw.WriteFile(filename=path, contents=feed(b"\0text")), raw.ReadFile(filename=path)]

    compare([steps("write", write_and_read)])
    bad = [(root + "a", ""), (root + "x", [""]), ([root + "x"], "")]
    compare(op("WriteFile", filename=name, contents=text).failing() for name, text in bad)


def serialized(*tags):
    return tf.Summary(value=[{"tag": tag, "simple_value": 1} for tag in tags]).SerializeToString()


def test_number_summaries(compare):
    compare(op("ScalarSummary", tags=["a", "b"], values=sample(t, 2)) for t in REALS)
    compare([op("ScalarSummary", tags="a", values=x) for x in (0.0, np.inf)])
    compare([op("ScalarSummary", tags="a", values=[1.0]).failing()])
    compare(op("HistogramSummary", tag="h", values=sample(t, 3, 3000)) for t in REALS)
    edges = [[], [0.0], [1e-12, -1e-12, 1e-13, 1.1e-12], [-1e150, 1e150, 1e20]]
    compare(op("HistogramSummary", tag="h", values=np.float64(x)) for x in edges)
    bad = [("h", [np.nan]), ("h", [-np.inf]), (["h"], [1.0])]
    compare(op("HistogramSummary", tag=tag, values=x).failing() for tag, x in bad)
    compare([op("MergeSummary", inputs=[serialized("a", ""), [serialized("b"), serialized("")]])])
    compare(
        op("MergeSummary", inputs=[serialized("a"), x]).failing() for x in (serialized("a"), "?")
    )


def test_tensor_summaries(compare):
    metadata = tf.SummaryMetadata(plugin_data={"plugin_name": "text"}).SerializeToString()
    compare(op("TensorSummary", tensor=sample(t, 2, 2), description="d") for t in TYPES)
    compare(
        op("TensorSummaryV2", tag="t", tensor=sample(t, *shape), serialized_summary_metadata=text)
        for t in (tf.float32, tf.string, tf.bool)
        for shape, text in [((), b""), ((0,), metadata), ((2, 3), metadata)]
    )
    compare([op("TensorSummaryV2", tag=["t"], tensor=1, serialized_summary_metadata="").failing()])


def pictures():
    spoilt = sample(np.float32, 2, 4, 5, 3)
    spoilt[0, 1, 2, 1], spoilt[1, 0, 0, 0] = np.nan, np.inf
    yield from (spoilt, np.zeros((1, 2, 2, 1), np.float32), sample(np.uint8, 4, 3, 2, 4, high=256))
    for dtype, low in itertools.product((tf.float32, tf.half, tf.float64), (0, -9)):
        yield sample(dtype, 2, 16, 16, 3, low=low)


def with_pixels(summary):
    """Two encoders need not make the same PNG, so this puts the pixels in its place."""
    for value in summary.value:
        if value.HasField("image"):
            png = value.image.encoded_image_string
            value.image.encoded_image_string = run_stock(
                lambda png=png: tf.io.decode_png(png)
            ).tobytes()
    return summary


def test_image_summaries(compare):
    def build():
        images = enumerate(pictures())
        return [raw.ImageSummary(tag="i", tensor=x, max_images=1 + i % 3) for i, x in images]

    with tf.Graph().as_default(), compare.session() as session:
        results = session.run(build()), run_stock(build)
    ours, stock = ([with_pixels(tf.Summary.FromString(x)) for x in each] for each in results)
    for index, (our_summary, stock_summary) in enumerate(zip(ours, stock, strict=True)):
        assert our_summary == stock_summary, index
    compare([op("ImageSummary", tag="i", tensor=sample(np.float32, 0, 2, 2, 3))])
    shapes = [(2, 2, 3), (1, 2, 2, 2), (1, 0, 2, 3)]
    compare(op("ImageSummary", tag="i", tensor=sample("float32", *x)).failing() for x in shapes)


def test_audio_summaries(compare):
    clips = [sample(np.float32, *shape, low=-1.2, high=1.2) for shape in [(4, 50), (2, 9, 3)]]
    compare(op("AudioSummaryV2", tag="a", tensor=x, sample_rate=0.2, max_outputs=1) for x in clips)
    compare(op("AudioSummaryV2", tag="a", tensor=x, sample_rate=8000.6) for x in clips)
    bad = [(clips[0], 0.0), (clips[0][0], 1.0), (clips[0], [1.0, 2.0])]
    compare(op("AudioSummaryV2", tag="a", tensor=x, sample_rate=r).failing() for x, r in bad)


def open_writer(folder, max_queue=100):
    writer = raw.SummaryWriter(shared_name=folder.name)
    return writer, raw.CreateSummaryFileWriter(
        writer=writer,
        logdir=str(folder),
        max_queue=max_queue,
        flush_millis=10**8,
        filename_suffix=".v2",
    )


def writes(writer):
    at = dict(writer=writer, step=7)
    metadata = tf.SummaryMetadata(display_name="name").SerializeToString()
    event = tf.Event(step=3, session_log={"status": "START"}).SerializeToString()
    return [
        raw.WriteSummary(**at, tag="t", tensor=[["a", "b"]], summary_metadata=metadata),
        raw.WriteSummary(**at, tag="u", tensor=1.5, summary_metadata=""),
        raw.WriteScalarSummary(**at, tag="s", value=np.int64(3)),
        raw.WriteHistogramSummary(**at, tag="h", values=sample(np.float32, 50)),
        raw.WriteHistogramSummary(**at, tag="b", values=[True, False, True]),
        raw.WriteImageSummary(**at, tag="i", tensor=next(pictures()), bad_color=RED),
        raw.WriteAudioSummary(**at, tag="a", tensor=sample("float32", 2, 9, 1), sample_rate=99.0),
        raw.WriteRawProtoSummary(**at, tensor=[serialized("x"), serialized("y")]),
        raw.WriteGraphSummary(**at, tensor=tf.GraphDef(node=[{"name": "n"}]).SerializeToString()),
        raw.ImportEvent(writer=writer, event=event),
    ]


def logged(folder):
    """As TensorBoard reads them."""
    (path,) = folder.glob("events.out.tfevents.*.v2")
    return list(event_file_loader.LegacyEventFileLoader(str(path)).Load())


def test_tensorboard_reads_the_same_events(compare, tmp_path):
    def events(folder, new_session):
        with tf.Graph().as_default(), new_session() as session:
            writer, create = open_writer(folder)
            for step in [create, create, *writes(writer), raw.CloseSummaryWriter(writer=writer)]:
                session.run(step)
        first, *rest = logged(folder)
        assert first.file_version == "brain.Event:2" and rest[0].wall_time >= first.wall_time > 1e9
        for event in rest:
            event.wall_time = 0
            with_pixels(event.summary)
        return rest

    assert events(tmp_path / "ours", compare.session) == events(tmp_path / "stock", tf.Session)


def test_events_wait_for_a_full_queue_a_flush_or_the_end(compare, tmp_path):
    with tf.Graph().as_default(), compare.session() as session:
        writer, create = open_writer(tmp_path, max_queue=1)
        write, flush = writes(writer)[0], raw.FlushSummaryWriter(writer=writer)
        counts = []
        for step in [
            create,
            write,
            write,
            write,
            flush,
            write,
            raw.DestroyResourceOp(resource=writer),
        ]:
            session.run(step)
            counts.append(len(logged(tmp_path)))
    assert counts == [1, 1, 3, 3, 4, 4, 5]


def test_summary_writer_errors(compare, tmp_path):
    def unopened_then_closed(feed):
        writer, create = open_writer(tmp_path / "closed")
        uses = [*writes(writer), raw.FlushSummaryWriter(writer=writer)]
        close = raw.CloseSummaryWriter(writer=writer)
        return [*uses, close, create, *uses, close, *uses]

    def bad_inputs(feed):
        writer, create = open_writer(tmp_path / "bad")
        at = dict(writer=writer, step=1)
        return [
            create,
            raw.ImportEvent(writer=writer, event="?"),
            raw.WriteGraphSummary(**at, tensor="?"),
            raw.WriteRawProtoSummary(**at, tensor="?"),
            raw.WriteHistogramSummary(**at, tag="h", values=[np.nan]),
            raw.WriteImageSummary(**at, tag="i", tensor=feed([1.0]), bad_color=RED),
        ]

    compare(steps(build.__name__, build).failing() for build in (unopened_then_closed, bad_inputs))
