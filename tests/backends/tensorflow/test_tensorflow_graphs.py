"""Whole GraphDefs: constants, ends, branches, functions, atrous blocks, and ops that cannot convert."""

import json

import numpy as np
import onnx
import pytest
import tensorflow as tf
from oracle import Exported, assert_same, run_onnx
from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs
from tf_models import array, convert, fused_batch_norm, graph_of, raw, save, v1

from inspector import Conversion, InspectorError
from inspector.conversion.exports import foreseen_problems
from inspector.progress import Progress

IMAGE = array(2, 9, 11, 3)


@pytest.fixture
def v1_control_flow():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


def write(folder, graph_def):
    (folder / "model.pb").write_bytes(graph_def.SerializeToString())
    return folder / "model.pb"


def ends(conversion):
    graph = conversion.work.file.model.graph
    return [value.name for value in graph.inputs], [value.name for value in graph.outputs]


@pytest.mark.parametrize("count", [0, 1, 3, 6, "content"])
@pytest.mark.parametrize(
    "name",
    [
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "bool",
        "complex64",
    ],
)
def test_constants_in_every_encoding(tmp_path, name, count):
    dtype = tf.as_dtype(name)
    numbers = np.array([3, -2, 0, 100, -7, 1]).astype(dtype.as_numpy_dtype)
    graph_def = graph_of(lambda x: [x, tf.constant(numbers[0], name="c")], [IMAGE])[0].as_graph_def()
    tensor = next(node for node in graph_def.node if node.name == "c").attr["value"].tensor
    tensor.CopyFrom(tf.make_tensor_proto(numbers[0]))
    (field,) = [field.name for field, _ in tensor.ListFields() if field.name.endswith("_val")]
    tensor.ClearField(field)
    tensor.tensor_shape.CopyFrom(tf.TensorShape([2, 3]).as_proto())
    if count == "content":
        tensor.tensor_content = numbers.tobytes()
    else:
        for number in numbers[:count]:
            getattr(tensor, field).extend(getattr(tf.make_tensor_proto(number), field))
    weights = Conversion(write(tmp_path, graph_def)).work.file.model.graph.initializers
    expected = tf.io.parse_tensor(tensor.SerializeToString(), dtype).numpy()
    assert weights["c:0"].const_value.numpy().tobytes() == expected.tobytes()
    assert weights["c:0"].const_value.numpy().dtype == expected.dtype


def test_string_constants_convert(tmp_path):
    path, _ = save(tmp_path, lambda x: tf.gather(tf.constant(["cat", "dög", "dög"]), tf.argmax(x, 1)), array(5, 3))
    conversion = Conversion(path)
    conversion.run_all()
    assert conversion.export(tmp_path / "out.onnx").verdict == "match"
    assert run_onnx(tmp_path / "out.onnx", {"x0:0": np.eye(5, 3, dtype="f")})["y0:0"].tolist()[:2] == ["cat", "dög"]


def test_ends_are_found_past_savers_initialisers_and_asserts(tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        v1.placeholder(tf.float32, [], "unused")
        v1.get_variable("step", [], use_resource=False)
        with tf.control_dependencies([tf.Assert(tf.reduce_all(x < 1e9), [x])]):
            v1.summary.histogram("seen", tf.nn.relu(x, "out"))
        v1.global_variables_initializer()
        v1.train.Saver()
    conversion = Conversion(write(tmp_path, graph.as_graph_def()))
    assert (ends(conversion), foreseen_problems(conversion.work, Progress())) == ((["x:0"], ["out:0"]), [])
    assert conversion.run_all().node_count == 1
    assert conversion.compare().verdict == "match"


def test_attributes_left_at_their_defaults_and_nodes_out_of_order(tmp_path):
    def build(x):
        y = fused_batch_norm(tf.nn.conv2d(x, array(3, 2, 3, 4), 2, "SAME"), 4, epsilon=1e-4)[0]
        return tf.reduce_mean(tf.nn.leaky_relu(y)[:, 1:], [1, 2])

    meta = v1.MetaGraphDef(graph_def=graph_of(build, [IMAGE])[0].as_graph_def())
    strip_graph_default_valued_attrs(meta)
    meta.graph_def.node.reverse()
    conversion = Conversion(write(tmp_path, meta.graph_def))
    conversion.run_all()
    assert conversion.compare().verdict == "match"


def test_an_inner_input_gets_its_shape_from_the_part_cut_off(tmp_path):
    path, _ = save(tmp_path, lambda x: tf.exp(tf.tanh(tf.nn.max_pool2d(x, 2, 2, "SAME", name="pool"), "end")), IMAGE)
    conversion = Conversion(path, inputs={"pool": None}, outputs=["end"])
    assert ends(conversion) == (["pool:0"], ["end:0"])
    assert list(conversion.work.file.model.graph.inputs[0].shape) == [2, 5, 6, 3]
    conversion.run_all()
    assert conversion.compare().verdict == "match"


def test_an_input_of_unknown_rank_stays_dynamic(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.nn.conv2d(v1.placeholder(tf.float32, None, "x"), array(3, 2, 3, 4), 2, "SAME", name="y")
    conversion = Conversion(write(tmp_path, graph.as_graph_def()))
    conversion.run_all()
    assert conversion.export(tmp_path / "out.onnx").verdict == "match"
    assert run_onnx(tmp_path / "out.onnx", {"x:0": IMAGE})["y:0"].shape == (2, 5, 6, 4)


@pytest.mark.parametrize("default", [False, True])
def test_switches_on_a_constant_leave_one_branch(tmp_path, v1_control_flow, default):
    def build(x):
        flag = v1.placeholder_with_default(default, [])
        inner = lambda: tf.cond(tf.logical_not(flag), lambda: x * 2, lambda: tf.exp(x))  # noqa: E731
        return tf.cond(flag, inner, lambda: tf.tanh(x)) + tf.cond(
            flag, lambda: tf.constant(1.5), lambda: tf.constant(4.0)
        )

    assert convert(tmp_path, build, IMAGE, verify=True).ops == {"Exp" if default else "Tanh": 1, "Add": 1}


def test_nested_function_calls_and_a_constant_if(tmp_path):
    inner = tf.function(lambda x: tf.split(fused_batch_norm(tf.nn.conv2d(x, array(3, 2, 3, 4), 1, "SAME"), 4)[0], 2, 3))
    outer = tf.function(lambda x: (inner(x)[1] - tf.math.top_k(x, 2)[0], x))

    def build(x):
        y, same = outer(x)
        return tf.cond(v1.placeholder_with_default(False, []), lambda: y * 3, lambda: tf.abs(y)), same

    assert "BatchNormalization" not in convert(tmp_path, build, IMAGE, verify=True).ops


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("kind", ["conv", "depthwise", "conv1d", "batch norm inside"])
def test_atrous_blocks_become_one_dilated_convolution(tmp_path, padding, kind):
    def inside(x, *_):
        if kind == "conv1d":
            return tf.nn.conv1d(x, array(3, 3, 4), 1, "VALID")
        y = (tf.nn.depthwise_conv2d if kind == "depthwise" else tf.nn.conv2d)(x, array(3, 2, 3, 4), [1] * 4, "VALID")
        return fused_batch_norm(y + array(4), 4)[0] if kind == "batch norm inside" else y

    x, rates, kernel = (IMAGE[:, 0], [3], [3]) if kind == "conv1d" else (IMAGE, [2, 3], [3, 2])
    build = lambda x: tf.nn.with_space_to_batch(x, rates, padding, inside, filter_shape=kernel)  # noqa: E731
    assert convert(tmp_path, build, x, verify=True).ops == {"Conv": 1, "Transpose": 2}


@pytest.mark.parametrize(
    ("inside", "reason"),
    [
        (lambda x: tf.nn.conv2d(x + 1, array(2, 2, 3, 4), 1, "VALID"), "padding's zeros"),
        (lambda x: tf.nn.conv2d(x, array(3, 3, 3, 4), 1, "SAME"), "padding of its own"),
        (
            lambda x: fused_batch_norm(tf.nn.conv2d(x, array(2, 2, 3, 4), 1, "VALID"), 4, is_training=True)[0],
            "statistics",
        ),
    ],
)
def test_atrous_blocks_that_must_stay(tmp_path, inside, reason):
    def build(x):
        return tf.batch_to_space(inside(tf.space_to_batch(x, [2, 2], [[0, 1], [0, 1]])), [2, 2], [[0, 1], [0, 1]])

    assert reason in convert(tmp_path, build, IMAGE).refusals("fuse-atrous")


def with_unsupported_ops(x):
    y = tf.math.lgamma(tf.abs(tf.math.lgamma(tf.abs(x) + 1, "first")) + 1, "second")
    y = tf.nn.relu(fused_batch_norm(tf.nn.conv2d(y, array(3, 2, 3, 4), 1, "SAME"), 4)[0] * 2 + 1, "relu")
    return raw.HistogramFixedWidth(values=y, value_range=[0.5, 2.0], nbins=3, name="buckets")


def test_unsupported_ops_are_listed_with_a_cut_that_works(tmp_path, cli):
    path, out = save(tmp_path, with_unsupported_ops, IMAGE)[0], tmp_path / "out.onnx"
    code, said = cli("convert", path, out, "--report", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (code, report["verdict"], out.exists()) == (1, "incomplete", False)
    assert [each["node"] for each in report["unsupported"]] == ["first", "second", "buckets"]
    assert next(row for row in report["layers"] if row["source"] == "relu:0")["status"] == "ok"
    assert "first, second" in said and "add: --input second:0 --output relu:0" in said
    assert cli("convert", path, out, "--input", "second:0", "--output", "relu:0")[0] == 0


def test_keep_unsupported_exports_them_in_their_own_domain(tmp_path, cli):
    out = tmp_path / "out.onnx"
    assert cli("convert", save(tmp_path, with_unsupported_ops, IMAGE)[0], out, "--keep-unsupported")[0] == 1
    assert onnx.load(out).graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.INT32
    (node,) = [node for node in onnx.load(out).graph.node if node.op_type == "HistogramFixedWidth"]
    assert (node.domain, {a.name: a.s for a in node.attribute}["dtype"]) == ("tensorflow", b"int32")


@pytest.mark.parametrize(
    ("op", "reason"), [("AcmeOp", "does not know"), ("ReadFile", "never run"), ("PyFunc", "never run")]
)
def test_what_tensorflow_must_not_or_cannot_run_is_unchecked(tmp_path, op, reason):
    graph_def = graph_of(lambda x: tf.exp(tf.sin(tf.tanh(x, "before"), "odd"), "after"), [IMAGE])[0].as_graph_def()
    next(node for node in graph_def.node if node.name == "odd").op = op
    conversion = Conversion(write(tmp_path, graph_def))
    conversion.run_all()
    before, odd, after = conversion.compare().layers[-3:]
    assert (before.status, odd.status, after.status) == ("ok", "unchecked", "unchecked")
    assert reason in odd.note and "needs odd" in after.note


def test_a_half_lowered_graph_is_compared_but_never_matches(tmp_path):
    conversion = Conversion(save(tmp_path, lambda x: tf.exp(tf.sin(tf.tanh(x), "held")), IMAGE)[0])
    conversion.run_all(until="fuse-atrous")
    conversion.apply(decline=["lower:held"])
    report = conversion.compare()
    assert (report.verdict, [layer.status for layer in report.layers]) == ("incomplete", ["ok", "unchecked", "ok"])


@pytest.mark.parametrize("opset", [13, 15, 17, 21])
def test_the_export_has_the_opset_asked_for(tmp_path, opset):
    def build(x):
        y = tf.image.resize(tf.concat(tf.split(tf.nn.relu6(x), 3, 3)[::-1], 3), [5, 7])
        return tf.reshape(tf.reduce_mean(y, [1], keepdims=True), [tf.shape(x)[1] - 6, tf.shape(x)[0], -1])

    path = convert(tmp_path, build, IMAGE, dynamic=True, opset=opset).path
    assert [(each.domain, each.version) for each in onnx.load(path).opset_import] == [("", opset)]


def test_nodes_that_prevent_an_opset_are_named(tmp_path):
    conversion = Conversion(save(tmp_path, lambda x: -tf.bitwise.bitwise_and(x, 5, "mask"), np.arange(4))[0])
    conversion.run_all()
    with pytest.raises(InspectorError, match=r"mask \(BitwiseAnd\): that opset has no such op"):
        conversion.export(tmp_path / "out.onnx", opset=13)
    assert not (tmp_path / "out.onnx").exists()


def test_an_old_onnx_model_moves_to_a_later_opset(net):
    net.opset = 9
    y = net.op("Upsample", net.input(1, 2, 3, 4), np.array([1, 1, 2, 3], "f"), mode="linear")
    conversion = Conversion(net.save(net.op("ReduceMean", net.op("Softmax", y, axis=2), axes=[1])))
    conversion.run_all()
    assert_same(run_onnx(Exported.of(conversion, net.folder / "out.onnx", opset=18).path, net.feeds), net.expected)


def test_results_that_are_mostly_rounding_match_and_say_so(tmp_path):
    def build(x):
        return tf.reduce_mean(x - tf.reduce_mean(x, [1, 2], keepdims=True), [1, 2]), tf.sigmoid(x - 14)

    conversion = Conversion(save(tmp_path, build, IMAGE)[0])
    conversion.run_all()
    report = conversion.compare()
    assert report.verdict == "match"
    assert ["rounding" in layer.note for layer in report.layers if layer.is_output] == [True, True]
