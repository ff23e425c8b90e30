"""`tensord ops` and `tensord check`, on files that stock TensorFlow writes."""

import os
import re
import subprocess

import pytest
import tensorflow as tf
from google.protobuf import json_format, text_format
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1

WILL_RUN = ["The model will run."]


def tensord(*arguments):
    command = [os.environ["TENSORD"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def check(path):
    """The lines of the verdict, which must agree with the exit status."""
    result = tensord("check", path)
    lines = result.stdout.splitlines()
    assert (result.returncode, result.stderr) == (0 if lines == WILL_RUN else 1, "")
    return lines


def refusal(*arguments):
    result = tensord(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1
    return result.stderr


@pytest.fixture
def write(tmp_path):
    """Under a name that tells nothing of the content."""

    def write_file(content):
        path = tmp_path / "model"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


def both_forms(message):
    return [message.SerializeToString(), text_format.MessageToString(message)]


@pytest.fixture(scope="module")
def training():
    """The meta graph of a program with variables, functions, loops and gradients."""
    with tf.Graph().as_default():
        x = v1.placeholder(tf.float32, [None, 3], name="x")
        weights = v1.get_variable("weights", [3, 3])
        hidden = tf.function(tf.nn.relu)(x @ weights)
        loss = tf.reduce_sum(tf.map_fn(tf.square, hidden))
        v1.train.AdamOptimizer().minimize(loss)
        meta_graph = v1.train.export_meta_graph()
    meta_graph.meta_info_def.any_info.Pack(meta_graph.graph_def.versions)
    meta_graph.graph_def.node[0].experimental_debug_info.original_node_names.append("old")
    meta_graph.graph_def.debug_info.files.append("train.py")
    return meta_graph


def test_help_mentions_both():
    assert re.findall(r"^  tensord (\w+)", tensord("--help").stdout, re.M) == ["ops", "check"]


@pytest.mark.parametrize("words", ["ops more", "check", "check a b", "check --quiet"])
def test_misuse_gets_the_usage(words):
    assert "usage: tensord " + words.split()[0] in refusal(*words.split())


def test_ops_lists_kernels_and_the_executors_own_ops():
    result = tensord("ops")
    assert result.returncode == 0
    types = dict(line.partition("  ")[::2] for line in result.stdout.splitlines())
    assert list(types) == sorted(types)
    assert types["NoOp"] == ""
    assert types["Switch"] == types["Tile"].split(";")[0] == "T: any"
    assert types["ApplyAdam"] == "T: float, double, complex64, bfloat16, complex128, half"
    assert "CrossReplicaSum" not in types
    assert [op for op, attrs in types.items() if re.search(r": (;|$)", attrs)] == []


def test_a_training_graph_will_run_in_every_form(training, write):
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1, meta_graphs=[training])
    text = text_format.MessageToString(training)
    for part in ["experimental_type", "collection_def", "[type.googleapis.com/"]:
        assert part in text
    for content in [
        *both_forms(training.graph_def),
        *both_forms(training),
        *both_forms(model),
        "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        text_format.MessageToString(training, as_one_line=True, pointy_brackets=True),
    ]:
        assert check(write(content)) == WILL_RUN


def test_text_may_have_any_field_that_stock_knows(write):
    def fill(message, depth):
        for field in message.DESCRIPTOR.fields:
            value = getattr(message, field.name)
            if field.message_type is None:
                repeated = field.label == field.LABEL_REPEATED
                one = {field.TYPE_STRING: "a", field.TYPE_BYTES: b"a"}.get(field.type, 1)
                value.append(one) if repeated else setattr(message, field.name, one)
            elif field.message_type.GetOptions().map_entry:
                key, item = field.message_type.fields
                key, one = ("a" if part.type == part.TYPE_STRING else 1 for part in (key, item))
                if item.message_type is None:
                    value[key] = one
                elif depth > 0:
                    fill(value[key], depth - 1)
            elif depth > 0:
                fill(value.add() if field.label == field.LABEL_REPEATED else value, depth - 1)
        return message

    model = fill(saved_model_pb2.SavedModel(), 6)
    graph = model.meta_graphs[0].graph_def
    fill(graph.node.add(name="n", op="Absent").attr["list"].list, 4)
    for content in both_forms(model):
        assert check(write(content))[0].startswith("Absent: no such op")


def tpu_sum(x, name=None):
    return tf.raw_ops.CrossReplicaSum(input=x, group_assignment=[[0]], name=name)


def test_lists_each_missing_op_or_type_with_a_node(write):
    with tf.Graph().as_default() as graph:
        matrix = v1.placeholder(tf.float32, [2, 2])
        tpu_sum(tpu_sum(matrix, name="first"))
        tf.function(lambda x: tf.raw_ops.TPUReplicatedInput(inputs=[x], name="inner"))(matrix)
        tf.raw_ops.ZerosLike(x=v1.placeholder(tf.qint8), name="small")
    graph_def = graph.as_graph_def()
    graph_def.node.add(name="future", op="Placeholder").attr["dtype"].type = 50
    graph_def.node.add(name="two\nlines", op="\x1b[2J")
    function = graph_def.library.function[0].signature.name
    for content in both_forms(graph_def):
        assert check(write(content)) == [
            r"\033[2J: no such op in TensorFlow, in this program or in the graph's functions"
            r" (node 'two\nlines')",
            "CrossReplicaSum: no kernel (node 'first', and 1 more)",
            "Placeholder: Value for attr 'dtype' of unknown type 50 is not in the list of allowed"
            " values (node 'future')",
            f"TPUReplicatedInput: no kernel (node 'inner' in function '{function}')",
            "ZerosLike: no kernel for T=qint8 (node 'small')",
            "The model will not run.",
        ]


@pytest.mark.parametrize(
    ("node", "complaint"),
    [
        ("op: 'NoOp' input: '^absent'", "Unknown input node 'absent'"),
        ("op: 'Neg'", "Neg: NodeDef missing attr 'T'"),
        ("op: 'PartitionedCall' attr { key: 'f' value { func { name: 'g' } } }", "function 'g'"),
        (
            "op: 'PrintV2' attr { key: 'output_stream' value { s: 'printer' } }",
            "PrintV2: Unknown output stream: printer",
        ),
    ],
)
def test_a_graph_that_a_task_would_refuse_will_not_run(write, node, complaint):
    assert complaint in check(write(f"node {{ name: 'n' {node} }}"))[0]


def test_a_graph_for_a_newer_tensorflow_will_not_run(write):
    graph_def = v1.GraphDef(node=[{"name": "n", "op": "Novel"}], versions={"min_consumer": 99999})
    assert check(write(graph_def.SerializeToString()))[0].startswith(
        "GraphDef min consumer version 99999 above current version"
    )


def test_checks_the_functions_of_a_saved_object(tmp_path, write):
    module = tf.Module()
    module.scale = tf.Variable(2.0)
    module.solve = tf.function(lambda x: tpu_sum(x * module.scale, "root"), [tf.TensorSpec([2, 2])])
    options = tf.saved_model.SaveOptions(save_debug_info=True)
    tf.saved_model.save(module, str(tmp_path / "saved"), options=options)
    lines = check(tmp_path / "saved")
    assert lines[0].startswith("CrossReplicaSum: no kernel (node 'root' in function '__inference_")
    model = saved_model_pb2.SavedModel.FromString((tmp_path / "saved/saved_model.pb").read_bytes())
    assert check(write(text_format.MessageToString(model))) == lines


def test_a_variant_for_gpus_counts_only_if_it_is_called(write):
    def graph_with_variant(device, is_called):
        with tf.Graph().as_default() as graph:
            helper = tf.function(lambda x: tf.raw_ops.Neg(x=x, name="only_there"))
            attributes = {"api_implements": "layer", "api_preferred_device": device}
            variant = tf.function(lambda x: helper(x), experimental_attributes=attributes)
            x = v1.placeholder(tf.float32)
            variant(x) if is_called else variant.get_concrete_function(x).add_to_graph()
        return write(text_format.MessageToString(graph.as_graph_def()).replace('"Neg"', '"Novel"'))

    assert check(graph_with_variant("GPU", False)) == WILL_RUN
    for device, is_called in [("GPU", True), ("CPU", False)]:
        assert "node 'only_there'" in check(graph_with_variant(device, is_called))[0]


@pytest.mark.parametrize("as_text", [False, True])
def test_checks_every_meta_graph(tmp_path, as_text):
    builder = v1.saved_model.Builder(str(tmp_path / "saved"))
    with tf.Graph().as_default(), v1.Session() as session:
        matrix = v1.placeholder(tf.float32, [2, 2])
        builder.add_meta_graph_and_variables(session, ["serve"])
        tpu_sum(matrix)
        builder.add_meta_graph(["train", "gpu"])
    builder.save(as_text)
    assert check(tmp_path / "saved") == [
        "[train, gpu] CrossReplicaSum: no kernel (node 'CrossReplicaSum')",
        "The model will not run.",
    ]


def test_an_unreadable_file_gets_the_cause_and_the_place(training, write, tmp_path):
    binary, text = both_forms(training.graph_def)
    for content, complaint in [
        ("", "it is empty"),
        (text.encode("utf-16"), "UTF-16"),
        (json_format.MessageToJson(training.graph_def), "JSON"),
        (text.replace("  op:", "  opp:", 1), 'line 3, column 6: Message type "tensorflow.NodeDef"'),
        (text[: text.index("  op:")], "line 3, column 1: the file ends"),
        (binary[:20], "byte 20: the file ends inside GraphDef.node"),
        (binary + b"\0", f"byte {len(binary)}: no field"),
    ]:
        assert f"{tmp_path}/model: " in (message := refusal("check", write(content)))
        assert complaint in message
    assert "no saved_model.pb" in refusal("check", tmp_path)
    assert "No such file" in refusal("check", tmp_path / "absent")
    assert "scheme 'none' not implemented" in refusal("check", "none://model.pb")


def test_each_part_of_a_checkpoint_is_known_for_one(tmp_path):
    prefix = tf.train.Checkpoint(value=tf.Variable(1.0)).save(str(tmp_path / "saved"))
    paths = [tmp_path, prefix, *tmp_path.iterdir()]
    assert len(paths) == 5
    for path in paths:
        assert "it is a checkpoint" in refusal("check", path)
