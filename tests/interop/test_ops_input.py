"""Parsing, readers and file datasets against stock."""

import functools
import gzip
import zlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

from op_compare import graph, op, sample, steps

NO_STRINGS = np.array([], object)


def feature(values):
    if values is None:
        return tf.train.Feature()
    values = np.asarray(values)
    kind = {"f": "float_list", "i": "int64_list", "S": "bytes_list"}[values.dtype.kind]
    return tf.train.Feature(**{kind: {"value": values.tolist()}})


def features(values):
    return tf.train.Features(feature={key: feature(each) for key, each in values.items()})


def example(**values):
    return tf.train.Example(features=features(values)).SerializeToString()


def sequence(context, **lists):
    message = tf.train.SequenceExample(context=features(context))
    for key, list_steps in lists.items():
        message.feature_lists.feature_list[key].feature.extend(map(feature, list_steps))
    return message.SerializeToString()


def delimited(number, body):
    return bytes([number * 8 + 2, len(body)]) + body


def raw_example(key, raw_feature):
    return delimited(1, delimited(1, delimited(1, key) + delimited(2, raw_feature)))


def shaped(feed, values):
    """Fed, but of a known rank, which Python's parsing functions need."""
    tensor = feed(np.array(values, object))
    tensor.set_shape(np.shape(values))
    return tensor


def components(value):
    return tf.nest.flatten(value, expand_composites=True)


def random_examples(count):
    random = np.random.default_rng(count)

    def one():
        values = {
            "ints": random.integers(-(2**63), 2**63 - 1, 2) >> random.integers(0, 64),
            "floats": random.normal(size=2 * random.integers(0, 4)),
            "words": random.normal(size=random.integers(0, 4)).astype("S20"),
            "unwanted": [1],
        }
        present = {key: each for key, each in values.items() if random.random() < 0.8}
        return example(label=[random.random()], **present)

    return [one() for _ in range(count)]


TYPES = {"ints": tf.int64, "floats": tf.float32, "words": tf.string}
SPECS = {
    "dense": {
        "label": tf.FixedLenFeature([], tf.float32),
        "ints": tf.FixedLenFeature([1, 2], tf.int64, [[7, 8]]),
        "floats": tf.FixedLenSequenceFeature([2], tf.float32, True, -1.0),
        "words": tf.FixedLenSequenceFeature([], tf.string, True, "pad"),
    },
    "sparse": {key: tf.VarLenFeature(dtype) for key, dtype in TYPES.items()},
    "ragged": {key: tf.io.RaggedFeature(dtype) for key, dtype in TYPES.items()},
    "mixed": {
        "words": tf.VarLenFeature(tf.string),
        "label": tf.FixedLenFeature([1], tf.float32),
        "floats": tf.io.RaggedFeature(tf.float32, row_splits_dtype=tf.int64),
        "absent": tf.FixedLenFeature([], tf.string, "none"),
    },
}


def parsing(name, serialized, spec):
    return graph(name, lambda feed: components(tf.io.parse_example(shaped(feed, serialized), spec)))


def test_parse_example(compare):
    batches = [random_examples(count) for count in (0, 1, 5, 2000)] + random_examples(3)
    compare(
        parsing(f"{name} {np.shape(batch)}", batch, spec)
        for name, spec in SPECS.items()
        for batch in batches
    )


def test_parse_example_encodings(compare):
    ints = {
        "unpacked": raw_example(b"x", delimited(3, b"\x08\x01\x08\xac\x02")),
        "concatenated": example(x=[1, 2], y=[3]) + example(x=[4, 5]),
        "then without a list": example(x=[1, 2]) + example(x=None),
        "without a list": example(x=None),
        "unknown fields": b"\x10\x05" + example(x=[1, 2]) + delimited(7, b"more"),
        "empty": b"",
    }
    specs = [tf.FixedLenFeature([2], tf.int64, [8, 9]), tf.VarLenFeature(tf.int64)]
    cases = [parsing(name, [each], {"x": spec}) for name, each in ints.items() for spec in specs]
    floats = raw_example(b"x", delimited(2, b"\x0d\0\0\x80\x3f\x0d\0\0\0\x40"))
    compare([*cases, parsing("unpacked floats", [floats], {"x": tf.VarLenFeature(tf.float32)})])


def test_bad_examples(compare):
    pair = tf.FixedLenFeature([2], tf.int64)
    cases = {
        "missing": (example(y=[1]), pair),
        "short": (example(x=[1]), pair),
        "long": (example(x=[1, 2, 3]), pair),
        "of another type": (example(x=[1.0, 2.0]), pair),
        "sparse of another type": (example(x=[b"a"]), tf.VarLenFeature(tf.int64)),
        "not whole items": (example(x=[1, 2, 3]), tf.FixedLenSequenceFeature([2], tf.int64, True)),
        "cut": (example(x=[1, 2])[:-1], pair),
        "unended number": (raw_example(b"x", delimited(3, delimited(1, b"\1\2\x80"))), pair),
        "endless number": (
            raw_example(b"x", delimited(3, b"\x0a\x0d" + b"\x80" * 11 + b"\1\1")),
            pair,
        ),
    }
    compare(
        parsing(name, batch, {"x": spec}).failing()
        for name, (bad, spec) in cases.items()
        for batch in ([bad], bad)
    )


def test_example_op_versions(compare):
    batch = random_examples(4)
    common = {
        "sparse_keys": ["words"],
        "dense_keys": ["label", "ints"],
        "dense_defaults": [np.zeros(0, np.float32), np.array([1, 2])],
        "sparse_types": [tf.string],
        "dense_shapes": [[], [2]],
    }
    v1 = common | {"serialized": batch, "names": NO_STRINGS}
    v2 = v1 | {"num_sparse": 1, "ragged_keys": ["floats"]}
    v2 |= {"ragged_value_types": [tf.float32], "ragged_split_types": [tf.int32]}
    wrong = [
        {"serialized": [batch]},
        {"names": ["one"]},
        {"dense_defaults": [np.zeros(0, np.float32), np.array([1, 2, 3])]},
    ]
    compare(
        [
            op("ParseExample", **v1),
            op("ParseExampleV2", **v2),
            op("ParseSingleExample", serialized=batch[0], num_sparse=1, **common),
            op("ParseSingleExample", serialized=batch, num_sparse=1, **common).failing(),
            op("ParseExampleV2", **v2 | {"dense_keys": ["label"]}).failing(),
            *(op("ParseExample", **v1 | change).failing() for change in wrong),
            *(op("ParseExampleV2", **v2 | change).failing() for change in wrong),
        ]
    )


def test_keys_may_change_between_steps(compare):
    with tf.Graph().as_default(), compare.session() as session:
        key = tf.placeholder(tf.string)
        parsed = tf.raw_ops.ParseExampleV2(
            serialized=[example(a=[1], b=[2])],
            names=[],
            sparse_keys=[key],
            dense_keys=[],
            ragged_keys=[],
            dense_defaults=[],
            num_sparse=1,
            sparse_types=[tf.int64],
            ragged_value_types=[],
            ragged_split_types=[],
            dense_shapes=[],
        )
        assert [session.run(parsed.sparse_values[0], {key: k})[0] for k in "aba"] == [1, 2, 1]


SEQUENCES = [
    sequence(
        {"id": [1], "tags": [b"a", b"b"]},
        pairs=[[1, 2], [3, 4]],
        words=[[b"x"], None, [b"y", b"z"]],
    ),
    sequence({"id": [2]}, pairs=[], scores=[[0.5], [1.5]]),
    sequence({"id": [3], "tags": [b"c"]}, pairs=[[5, 6]], words=[[b"w"]]),
]


def test_parse_sequence_example(compare):
    pairs = tf.FixedLenSequenceFeature([2], tf.int64)
    scores = tf.FixedLenSequenceFeature([], tf.float32, allow_missing=True)

    def case(serialized, varying, pairs=pairs):
        def build(feed):
            context = {"id": tf.FixedLenFeature([], tf.int64), "tags": varying}
            lists = {"pairs": pairs, "scores": scores, "words": varying}
            return components(
                tf.io.parse_sequence_example(shaped(feed, serialized), context, lists)
            )

        return graph(f"{np.shape(serialized)} {varying} {pairs}", build)

    sparse = tf.VarLenFeature(tf.string)
    compare(
        case(serialized, varying)
        for serialized in (SEQUENCES, *SEQUENCES)
        for varying in (sparse, tf.io.RaggedFeature(tf.string))
    )
    compare(
        bad.failing()
        for bad in [
            case([sequence({"id": [1]})], sparse),
            case([sequence({}, pairs=[])], sparse),
            case([SEQUENCES[0][:-1]], sparse),
            case(SEQUENCES, tf.VarLenFeature(tf.int64)),
            case(SEQUENCES, sparse, tf.FixedLenSequenceFeature([1], tf.int64)),
            case(SEQUENCES, sparse, tf.FixedLenSequenceFeature([2], tf.float32)),
        ]
    )


def test_sequence_op_versions(compare):
    common = {
        "feature_list_dense_missing_assumed_empty": ["scores"],
        "context_sparse_keys": ["tags"],
        "context_dense_keys": ["id"],
        "feature_list_sparse_keys": ["words"],
        "feature_list_dense_keys": ["pairs", "scores"],
        "context_dense_defaults": [np.int64(0)],
        "context_sparse_types": [tf.string],
        "feature_list_dense_types": [tf.int64, tf.float32],
        "feature_list_sparse_types": [tf.string],
        "context_dense_shapes": [[]],
        "feature_list_dense_shapes": [[2], []],
    }
    counts = {"Ncontext_sparse": 1, "Ncontext_dense": 1}
    counts |= {"Nfeature_list_sparse": 1, "Nfeature_list_dense": 2}
    required = common | {"feature_list_dense_missing_assumed_empty": ["other"]}
    batch = {"serialized": SEQUENCES, "debug_name": ["a", "b", "c"], **counts}
    single = "ParseSingleSequenceExample"
    compare(
        [
            op("ParseSequenceExample", **batch, **common),
            op("ParseSequenceExample", **batch, **required).failing(),
            *(op(single, serialized=each, debug_name="a", **common) for each in SEQUENCES),
            op(single, serialized=SEQUENCES[0], debug_name="a", **required).failing(),
            op(single, serialized=SEQUENCES, debug_name="a", **common).failing(),
        ]
    )


def test_decode_csv(compare):
    def csv(records, defaults, **attrs):
        return op("DecodeCSV", records=records, record_defaults=defaults, **attrs)

    every_type = [[1], np.int64([2]), [0.5], np.float64([0.25]), ["none"]]
    texts = [["t"], ["u"]]
    numbers = [
        "+1",
        " 2 ",
        "-0",
        "007",
        "1.0",
        "1e3",
        ".5",
        "5.",
        "0x10",
        "nan",
        "-Inf",
        "infinity",
    ]
    numbers += ["1e50", "1e-50", "2147483648", "-9223372036854775808", "1 2", "-", " ", "1f"]
    compare(
        [
            csv(["1,2,3.5,4.5,five", ",,,,", '"6","7","8","9","a,""b""\nc"'], every_type),
            csv([[f"{i},x" for i in range(3000)]] * 2, [0, ""]),
            csv(NO_STRINGS, texts),
            csv('a";b', texts, field_delim=";", use_quote_delim=False),
            csv(["NA,b", '"NA",""'], texts, na_value="NA"),
            csv(["a,b,c,d", "a,b,c,"], texts, select_cols=[1, 3]),
            csv(["a,b,c", "\r\na,b"], texts, select_cols=[0, 1]),
            *(
                csv(bad, texts).failing()
                for bad in ["", "a", "a,b,c", 'a",b', '"a"b,c', 'a,"b', "a,b\r"]
            ),
            csv(",1", [np.int32([]), [1]]).failing(),
            csv("1", [[1, 2]]).failing(),
            csv("1", [[[1]]]).failing(),
            csv("a,b", texts, field_delim=",,").failing(),
            *(csv("a,b", texts, select_cols=c).failing() for c in ([0], [1, 0], [-1, 0], [0, 5])),
            *(
                csv(text, [default]).maybe_failing()
                for text in numbers
                for default in every_type[:4]
            ),
        ]
    )


def test_decode_raw(compare):
    data = [bytes(range(1, 17)), bytes(range(20, 36))]
    types = [tf.uint8, tf.int16, tf.int32, tf.int64, tf.bfloat16, tf.float32, tf.float64]
    cases = [
        op("DecodeRaw", bytes=data, out_type=dtype, little_endian=little)
        for dtype in [*types, tf.half, tf.complex64]
        for little in (True, False)
    ]
    cases += [
        op(
            "DecodePaddedRaw",
            input_bytes=[*data, b"12345678", b""],
            fixed_length=length,
            out_type=dtype,
            little_endian=length == 8,
        )
        for dtype in types
        for length in (8, 24)
    ]
    cases += [op("DecodeRaw", bytes=each, out_type=tf.int16) for each in (NO_STRINGS, [b""], b"ab")]
    cases += [
        op("DecodeRaw", bytes=[b"\1\0\1\1"], out_type=tf.bool),
        op("DecodeRaw", bytes=[b"ab", b"abcd"], out_type=tf.int16).failing(),
        op("DecodeRaw", bytes=[b"abc"], out_type=tf.int16).failing(),
    ]
    cases += [
        op("DecodePaddedRaw", input_bytes=data, fixed_length=length, out_type=tf.int16).failing()
        for length in (0, 3, [2])
    ]
    compare(cases)


COMPRESSORS = {"": bytes, "ZLIB": zlib.compress, "GZIP": gzip.compress}


def test_decode_compressed(compare):
    def case(data, kind):
        return op("DecodeCompressed", bytes=data, compression_type=kind)

    texts = [b"", b"short", b"long" * 100_000]
    cases = [case([pack(text) for text in texts], kind) for kind, pack in COMPRESSORS.items()]
    compare([*cases, case(b"", "GZIP"), case(b"junk", "ZLIB").failing(), case(b"", "LZ").failing()])


def test_serialized_tensors(compare):
    values = [
        sample(t, *s) for t in (np.float32, np.int64, tf.bool, tf.half) for s in ([], [0], [2, 3])
    ]
    values += [np.array(["a", ""], object), np.array("a", object)]
    protos = [tf.make_tensor_proto(value) for value in values]
    ints = tf.make_tensor_proto([1]).SerializeToString()
    compare(
        [
            *(op("SerializeTensor", tensor=value) for value in values),
            *(
                op("ParseTensor", serialized=p.SerializeToString(), out_type=tf.as_dtype(p.dtype))
                for p in protos
            ),
            *(
                op("ParseTensor", serialized=bad, out_type=tf.int64).failing()
                for bad in (ints, [ints], b"bogus")
            ),
        ]
    )


def test_decode_json_example(compare):
    lists = ['"int64List": {"value": ["1", 2]}', '"bytes_list": {"value": ["YQ=="]}', ""]
    texts = ['{"features": {"feature": {"x": {%s}}}}' % each for each in lists]

    def numbers(feed):  # The bytes differ, as stock leaves numbers unpacked.
        serialized = tf.io.decode_json_example(shaped(feed, texts[:1]))
        return tf.io.parse_example(serialized, {"x": tf.FixedLenFeature([2], tf.int64)})

    compare(graph("numbers", numbers))
    compare(op("DecodeJSONExample", json_examples=each) for each in (texts[1:], "{}", NO_STRINGS))
    compare(op("DecodeJSONExample", json_examples=["{]"]).failing())


@pytest.fixture
def save(tmp_path):
    """Writes a new file and gives its path."""

    def write(data, compression=""):
        path = tmp_path / f"file{len(list(tmp_path.iterdir()))}"
        if isinstance(data, bytes):
            path.write_bytes(COMPRESSORS[compression](data))
        else:
            with tf.io.TFRecordWriter(str(path), compression) as writer:
                for record in data:
                    writer.write(record)
        return str(path)

    return write


def damaged_records(save):
    with open(save([b"first", b"second"]), "rb") as file:
        whole = file.read()
    return [
        save(whole[:-3]),
        save(whole[:-6] + b"?" + whole[-5:]),
        save(b"?" * 40),
    ]


def reading(name, make_reader, units, script):
    """Runs `script(reader, queue)` on a closed queue of those units."""

    def build(feed):
        queue = tf.FIFOQueue(99, tf.string, shapes=())
        return [queue.enqueue_many([units]), queue.close(), *script(make_reader(), queue)]

    return steps(name, build).maybe_failing()


def one_by_one(reader, queue):
    counts = [reader.num_records_produced(), reader.num_work_units_completed()]
    return [reader.read(queue), counts] * 9


def in_batches(reader, queue):
    counts = [reader.num_records_produced(), reader.num_work_units_completed()]
    return [reader.read_up_to(queue, 2), counts, reader.reset(), counts] + [
        reader.read_up_to(queue, 2),
        counts,
    ] * 4


def test_readers(compare, save):
    texts = [save(b"head\na\r\n\nb"), save(b""), save(b"head\nc\n")]
    fixed = b"HHaaabbbcccdFF"
    readers = {
        "lines": (tf.TextLineReader, texts),
        "lines after a header": (lambda: tf.TextLineReader(1), texts),
        "a missing file": (tf.TextLineReader, [texts[1] + "-missing", texts[0]]),
        "whole files": (tf.WholeFileReader, texts),
        "identity": (tf.IdentityReader, ["a", "b", "c"]),
        "hops": (lambda: tf.FixedLengthRecordReader(3, 2, 2, hop_bytes=2), [save(fixed)]),
        "long hops": (lambda: tf.FixedLengthRecordReader(2, hop_bytes=5), [save(fixed)]),
    }
    for kind in COMPRESSORS:
        readers["records " + kind] = (
            lambda kind=kind: tf.TFRecordReader(options=tf.io.TFRecordOptions(kind)),
            [save(records, kind) for records in ([b"a", b"", b"ccc"], [], [b"d"])],
        )
        readers["fixed " + kind] = (
            lambda kind=kind: tf.FixedLengthRecordReader(3, 2, 2, encoding=kind),
            [save(fixed, kind), save(b"HHeeeFF", kind)],
        )
    compare(
        reading(name, make_reader, units, script)
        for name, (make_reader, units) in readers.items()
        for script in (one_by_one, in_batches)
    )
    compare(
        reading(path, tf.TFRecordReader, [path], lambda reader, queue: [reader.read(queue)] * 2)
        for path in damaged_records(save)
    )


def test_reader_state(compare):
    def script(reader, queue):
        saved = tf.Variable("")
        read, state = reader.read(queue), reader.serialize_state()
        restore = reader.restore_state(saved)
        return [
            read,
            saved.assign(state),
            read,
            restore,
            state,
            read,
            state,
            reader.restore_state("?"),
        ]

    def unsupported(reader, queue):
        return [reader.serialize_state(), reader.restore_state("")]

    compare(reading("identity", tf.IdentityReader, ["a", "b", "c"], script))
    compare(reading("lines", tf.TextLineReader, ["a"], unsupported).failing())


def test_waiting_reads_end_with_their_step_and_lose_nothing(compare, save):
    with tf.Graph().as_default(), compare.session() as session:
        queue = tf.FIFOQueue(9, tf.string)
        reader = tf.TextLineReader()
        lines = [reader.read(queue).value for _ in range(40)]
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(lines, options=tf.RunOptions(timeout_in_ms=50))
        enqueue = queue.enqueue(save(b"".join(b"%d\n" % i for i in range(40))))
        assert sorted(map(int, session.run([lines, enqueue])[0])) == list(range(40))


def iterating(name, make_dataset, count):
    """Asks for `count` elements, and goes on after an error."""

    def build(feed):
        iterator = tf.data.make_initializable_iterator(make_dataset())
        element = components(iterator.get_next())
        return [iterator.initializer] + [element] * count

    return steps(name, build).maybe_failing()


def rest_of(session, element):
    found = []
    try:
        while True:
            found.append(session.run(element))
    except tf.errors.OutOfRangeError:
        return found


def read_all(compare, make_dataset):
    with tf.Graph().as_default(), compare.session() as session:
        return rest_of(session, tf.data.make_one_shot_iterator(make_dataset()).get_next())


def raw_dataset(op_name, spec=tf.TensorSpec([], tf.string), **arguments):  # noqa: B008
    return tf.data.experimental.from_variant(getattr(tf.raw_ops, op_name)(**arguments), spec)


def test_record_and_line_datasets(compare, save, tmp_path):
    data = tf.data
    cases = []
    for kind in COMPRESSORS:
        records = [save(each, kind) for each in ([b"a", b"", b"c" * 600_000], [], [b"d"])]
        texts = [save(each, kind) for each in (b"a\r\n\nb\rc\n", b"", b"no newline")]
        fixed = [save(each, kind) for each in (b"HaabbFF", b"HccFF")]
        cases += [
            iterating("records " + kind, lambda k=kind, f=records: data.TFRecordDataset(f, k), 5),
            iterating("lines " + kind, lambda k=kind, f=texts: data.TextLineDataset(f, k), 5),
            iterating(
                "fixed " + kind,
                lambda k=kind, f=fixed: data.FixedLengthRecordDataset(
                    f, 2, 1, 2, compression_type=k
                ),
                4,
            ),
        ]
    plain, good = save(b"aabbc"), save([b"a", b"b"])
    others = {
        "ragged end": lambda: data.FixedLengthRecordDataset(plain, 2),
        "no length": lambda: data.FixedLengthRecordDataset(plain, 0),
        "unknown compression": lambda: data.TextLineDataset(plain, "LZ"),
        "wrong compression": lambda: data.TextLineDataset(plain, "GZIP"),
        "missing": lambda: data.TextLineDataset(plain + "-missing"),
    }
    cases += [iterating(name, make, 1) for name, make in others.items()]
    cases += [
        iterating(f, lambda f=f: data.TFRecordDataset([f, good]), 4) for f in damaged_records(save)
    ]
    cases += [
        iterating(str(each), lambda p=each: raw_dataset("MatchingFilesDataset", patterns=p), count)
        for each, count in [
            ([f"{tmp_path}/file[12]", f"{tmp_path}/*e0"], 4),
            (f"{tmp_path}/none*", 1),
        ]
    ]
    compare(cases)


def test_versions_that_stock_reads_but_makes_no_iterator_for(compare, save):
    sizes = {"header_bytes": 1, "record_bytes": 2, "footer_bytes": 0, "buffer_size": 0}
    from_offset = {"compression_type": "", "buffer_size": 0, "byte_offsets": [17]}

    def whole(op_name, **arguments):
        return graph(
            op_name, lambda _: raw_dataset(op_name, **arguments).batch(9).get_single_element()
        )

    fixed = whole("FixedLengthRecordDataset", filenames=save(b"aabbc"), **sizes)
    compare([fixed, whole("TFRecordDatasetV2", filenames=[save([b"a", b"b"])], **from_offset)])


def test_csv_dataset(compare, save):
    def csv(text, defaults=(0, "none"), count=4, **options):
        path = save(text, options.get("compression_type", ""))
        make = functools.partial(
            tf2.data.experimental.CsvDataset, [path], list(defaults), **options
        )
        return iterating(f"{text[:40]} {options}", make, count)

    def old_version():
        spec = (tf.TensorSpec([], tf.int32),)
        options = {"compression_type": "", "buffer_size": 9, "header": False, "field_delim": ","}
        options |= {"use_quote_delim": True, "na_value": "", "select_cols": [1]}
        options |= {"record_defaults": [0], "output_shapes": [[]]}
        return raw_dataset("CSVDataset", spec, filenames=save(b"1,2\n"), **options)

    long_field = b'"' + b'line ""\r\n' * 50_000 + b'"'
    compare(
        [
            *(csv(end.join([b"1,a", b",", b'3,"x""y"', b""])) for end in (b"\n", b"\r\n", b"\r")),
            csv(b'1,"a\nb"\n2,' + long_field + b"\n3,"),
            csv(b"n;s\n1;NA\n", header=True, field_delim=";", na_value="NA"),
            csv(b"", header=True, count=1),
            csv(b"1,a\n", compression_type="GZIP"),
            csv(b'1,"a\n', use_quote_delim=False),
            csv(b"x,1,y,a,z\n", select_cols=[1, 3]),
            csv(b"x,1,y,a\n", exclude_cols=[0, 2]),
            csv(b"1\n\n3\n", [7]),
            csv(b"1,a\n\n2,b\n"),
            csv(b'x,a\n1\n1,a,b\n1,a"\n1,"a"b"\n2,b\n3,"open', count=8),
            csv(b",a\n", [tf.int32, tf.string]),
            csv(b"1,a\n", buffer_size=0).failing(),
            iterating("old version", old_version, 2),
        ]
    )


def test_parse_example_dataset(compare):
    def batches():
        return tf.data.Dataset.from_tensor_slices(
            random_examples(7) + [example(label=[1.0])[:-1]]
        ).batch(3)

    def old_version():
        return raw_dataset(
            "ParseExampleDataset",
            tf.TensorSpec([None], tf.float32),
            input_dataset=tf.data.experimental.to_variant(batches()),
            num_parallel_calls=1,
            dense_defaults=[0.0],
            sparse_keys=[],
            dense_keys=["label"],
            sparse_types=[],
            dense_shapes=[[]],
            output_types=[tf.float32],
            output_shapes=[[None]],
        )

    parse = tf.data.experimental.parse_example_dataset
    cases = [
        iterating(name, lambda s=spec: batches().apply(parse(s, 2)), 4)
        for name, spec in SPECS.items()
    ]
    compare([*cases, iterating("old version", old_version, 4)])


@pytest.mark.parametrize("compression", ["", "ZLIB", "GZIP", "SNAPPY"])
def test_each_side_reads_what_the_other_wrote(compare, tmp_path, compression):
    records = [b"a", b"", sample(np.float32, 200_000).tobytes()]
    with tf.Graph().as_default(), compare.session() as ours, tf.Session() as stock:
        for name, writer, reader in [("ours", ours, stock), ("stock", stock, ours)]:
            path = str(tmp_path / name)
            source = tf.data.Dataset.from_tensor_slices(records)
            writer.run(tf.data.experimental.TFRecordWriter(path, compression).write(source))
            element = tf.data.make_one_shot_iterator(
                tf.data.TFRecordDataset(path, compression)
            ).get_next()
            assert rest_of(reader, element) == records


def test_writing_a_dataset(compare, tmp_path):
    def writing(values, path):
        def build(feed):
            source = tf.data.experimental.to_variant(tf.data.Dataset.from_tensor_slices(values))
            return [
                tf.raw_ops.DatasetToTFRecord(
                    input_dataset=source, filename=str(path), compression_type=""
                )
            ]

        return steps(f"{values} to {path}", build)

    compare(
        [writing(["a"], tmp_path / "file"), writing(["a"], tmp_path / "no" / "folder").failing()]
    )


def test_positions_are_saved_and_restored(compare, save, tmp_path):
    rows = b"h\n1\n2\n3\n"
    makers = [
        lambda: tf.data.TFRecordDataset([save([b"a"], "GZIP"), save([b"b", b"c"], "GZIP")], "GZIP"),
        lambda: tf.data.TextLineDataset([save(b"\xef\xbb\xbf" + rows)] * 2),
        lambda: tf.data.FixedLengthRecordDataset(save(rows), 2, 2),
        lambda: tf.data.experimental.CsvDataset(save(rows), [0], header=True),
        lambda: raw_dataset("MatchingFilesDataset", patterns=f"{tmp_path}/file*"),
    ]
    for make in makers:
        with tf.Graph().as_default(), compare.session() as session:
            iterator = tf.data.make_initializable_iterator(make())
            element = iterator.get_next()
            saveable = tf.data.experimental.make_saveable_from_iterator(iterator)
            saver = tf.train.Saver([saveable])
            session.run(iterator.initializer)
            session.run(element)
            session.run(element)
            checkpoint = saver.save(session, str(tmp_path / "position"), write_meta_graph=False)
            rest = rest_of(session, element)
            saver.restore(session, checkpoint)
            assert rest and rest_of(session, element) == rest


def test_a_byte_order_mark_is_not_data(compare, save):
    path = save('\ufeff1,"é"\r\n2,b'.encode())
    assert read_all(compare, lambda: tf.data.TextLineDataset(path)) == ['1,"é"'.encode(), b"2,b"]
    rows = read_all(compare, lambda: tf.data.experimental.CsvDataset(path, [0, ""]))
    assert rows == [(1, "é".encode()), (2, b"b")]


def test_errors_name_the_file_and_the_cause(compare, save):
    def csv(path):
        return tf.data.experimental.CsvDataset(path, [0, ""], header=True)

    for make, path, message in [
        (csv, save("n,s\n1,a\n".encode("utf-16")), "is encoded as UTF-16"),
        (csv, save(b"n;s\n1;a\n"), "row 2: Expect 2 fields but have 1 in record: 1;a"),
        (csv, save(b"n,s\n1,a\n\n"), "row 3: .* a blank line"),
        (tf.data.TFRecordDataset, save([b"a"], "GZIP"), "set the type to GZIP"),
        (
            lambda path: tf.data.TextLineDataset(path, "GZIP"),
            save(gzip.compress(b"a\n" * 99)[:-9]),
            "is truncated",
        ),
    ]:
        with pytest.raises(tf.errors.OpError, match=f"{path}.*{message}"):
            read_all(compare, lambda make=make, path=path: make(path))
