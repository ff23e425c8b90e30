"""DecodeProtoV2 and EncodeProto against stock."""

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from op_compare import graph, op

Field = descriptor_pb2.FieldDescriptorProto
SIGNED, UNSIGNED = [0, -1, 2**31 - 1, -(2**31)], [0, 300, 2**32 - 1]
# For each type of field: the types of tensor that hold it, and values. The last is a default.
KINDS = {
    "double": ([tf.float64], [-0.1, 2.5]),
    "float": ([tf.float32, tf.float64], [3.25, -1.5]),
    "bool": ([tf.bool], [False, True]),
    "string": ([tf.string], ["", "word"]),
    **dict.fromkeys(["int32", "sint32", "sfixed32"], ([tf.int32], SIGNED)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], ([tf.int64], [-(2**63), *SIGNED])),
    **dict.fromkeys(["uint32", "fixed32"], ([tf.uint32, tf.uint64], UNSIGNED)),
    **dict.fromkeys(["uint64", "fixed64"], ([tf.uint64], [2**64 - 1, *UNSIGNED])),
}


def describe():
    file = text_format.Parse(
        """name: "all.proto" package: "t"
        enum_type { name: "Color" value { name: "R" number: 3 } value { name: "B" number: -2 } }
        message_type {
          name: "All" extension_range { start: 200 end: 300 }
          field { name: "color" number: 100 type: TYPE_ENUM type_name: ".t.Color" }
          field { name: "inner" number: 101 label: LABEL_REPEATED
                  type: TYPE_MESSAGE type_name: ".t.All" }
        }
        extension { name: "extra" number: 200 type: TYPE_INT32 extendee: ".t.All" }""",
        descriptor_pb2.FileDescriptorProto(),
    )
    fields = file.message_type[0].field
    for kind, (_, values) in KINDS.items():
        forms = {
            "one": {"default_value": str(values[-1]).lower()},
            "many": {"label": Field.LABEL_REPEATED},
            "packed": {"label": Field.LABEL_REPEATED, "options": {"packed": kind != "string"}},
        }
        for form, more in forms.items():
            wire_type = Field.Type.Value("TYPE_" + kind.upper())
            fields.add(name=f"{form}_{kind}", number=len(fields), type=wire_type, **more)
    return file


FILE = describe()
DESCRIPTORS = descriptor_pb2.FileDescriptorSet(file=[FILE]).SerializeToString()
SCHEMA = {"message_type": "t.All", "descriptor_source": b"bytes://" + DESCRIPTORS}


def messages():
    pool = descriptor_pool.DescriptorPool()
    pool.Add(FILE)
    make = message_factory.GetMessageClass(pool.FindMessageTypeByName("t.All"))
    full = make(color=-2, inner=[make(one_int32=5), make()])
    for kind, (_, values) in KINDS.items():
        lists = {f"many_{kind}": values, f"packed_{kind}": values[::-1]}
        full.MergeFrom(make(**{f"one_{kind}": values[0]}, **lists))
    return [full, make(), make(many_int32=[7], one_string="x"), full]


def fields(choice):
    names = [f"{form}_{kind}" for form in ("packed", "one", "many") for kind in KINDS]
    types = [types[choice] for types, _ in KINDS.values()] * 3
    return [*names, "inner", "color"], [*types, tf.string, tf.int32]


def batch(items):
    return np.array(items, object).reshape(2, 2)


def test_decode_and_encode(compare):
    binary = [message.SerializeToString() for message in messages()]
    # Two messages in a row are their merger.
    binary[3] += binary[2]
    text = [text_format.MessageToString(message) for message in messages()]

    def case(choice, items, **attrs):
        names, types = fields(choice)

        def build(feed):
            sizes, values = tf.io.decode_proto(
                feed(batch(items)), field_names=names, output_types=types, **SCHEMA, **attrs
            )
            return sizes, values, tf.io.encode_proto(sizes, values, names, **SCHEMA)

        return graph(f"types {choice} {attrs}", build)

    cases = [case(0, binary), case(-1, binary), case(0, binary, sanitize=True)]
    compare([*cases, case(0, text, message_format="text")])


def test_a_negative_int32_keeps_its_sign_in_an_int64(compare):
    wide = {"field_names": ["many_int32", "many_sint32", "many_sfixed32"], **SCHEMA}
    wide |= {"bytes": messages()[0].SerializeToString(), "output_types": [tf.int64] * 3}
    _, values = compare.alone(op("DecodeProtoV2", **wide))
    np.testing.assert_array_equal(values, [SIGNED] * 3)


def test_where_descriptors_come_from(compare, tmp_path):
    (tmp_path / "all.desc").write_bytes(DESCRIPTORS)
    extension = {"bytes": [b"\xc0\x0c\x09"], "field_names": ["t.extra"], "output_types": [tf.int32]}
    extension |= {"message_type": "t.All"}
    value = tf.Summary.Value(simple_value=2.5, image=tf.Summary.Image(height=3))
    local = {"field_names": ["simple_value", "image"], "output_types": [tf.float32, tf.string]}
    local |= {"bytes": value.SerializeToString(), "message_type": "tensorflow.Summary.Value"}
    cases = [
        op("DecodeProtoV2", **extension, descriptor_source=str(tmp_path / "all.desc")),
        op("DecodeProtoV2", **extension, descriptor_source=str(tmp_path / "none")).failing(),
        op("DecodeProtoV2", **extension, descriptor_source="bytes://\7").failing(),
        op("DecodeProtoV2", **extension).failing(),
        op("DecodeProtoV2", **local),
    ]
    compare(cases)


def test_bad_protos(compare):
    decode = {"bytes": [b""], "field_names": ["many_int32"], "output_types": [tf.int32], **SCHEMA}
    bad = [{"bytes": [b"This is no message"], "sanitize": each} for each in (False, True)]
    bad += [{"bytes": [b"nothing: 1"], "message_format": "text"}, {"message_format": "json"}]
    bad += [{"field_names": ["none"]}, {"output_types": [tf.float32]}, {"output_types": []}]
    cases = [op("DecodeProtoV2", **decode | change) for change in bad]
    encode = {"sizes": [[1]], "values": [[[1]]], "field_names": ["many_int32"], **SCHEMA}
    bad = [{"sizes": [[2]]}, {"sizes": [1]}, {"values": [[1]]}, {"values": [[[1.0]]]}]
    cases += [op("EncodeProto", **encode | change) for change in bad]
    compare(case.failing() for case in cases)


def test_deeply_nested_text_is_refused(compare):
    text = {"bytes": b"inner {" * 100_000, "message_format": "text"}
    error = compare.alone(op("DecodeProtoV2", **text, field_names=[], output_types=[], **SCHEMA))
    assert isinstance(error, tf.errors.DataLossError)
