"""The MNN target. The source in ONNX Runtime is the oracle, and the written file runs in MNN."""

import dataclasses
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx_models import Net, save_text

from inspector import Conversion, InspectorError
from inspector.backends.mnn.format import net as mnn
from inspector.backends.mnn.format.kernels import kernel_of
from inspector.backends.mnn.runtime import MNN
from inspector.backends.mnn.target.ops import ONNX_OPS
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.tensor_files import Stored

IMAGE, VOLUME, LINE, ROWS = (2, 3, 6, 9), (2, 3, 4, 5, 6), (2, 3, 11), (2, 5)


def ints(*numbers):
    return np.array(numbers, np.int64)


def converted(net, *outputs, skip=(), **options):
    conversion = Conversion(net.save(*outputs), target="mnn", **options)
    conversion.run_all(skip=skip)
    return conversion


def small_cnn(net):
    x = net.op("Relu", net.conv(net.input(*IMAGE, declared=["n", 3, 6, 9]), name="a"), name="a/relu")
    x = net.op("Sigmoid", net.conv(x, 4, 5, name="b"), name="b/gate")
    x = net.op("Gemm", net.op("Flatten", x, name="flat"), net.array(70, 6), net.array(6), name="dense")
    return net.op("Softmax", net.op("Tanh", x, name="tanh"), name="scores")


def test_the_written_file_is_checked_layer_by_layer_in_mnn(net, cli, tmp_path):
    (folder := tmp_path / "модели ü").mkdir()
    conversion = converted(net, small_cnn(net))
    report = conversion.export(folder / "größe.MNN")
    assert (report.verdict, report.runtime[:4]) == ("match", "MNN ")
    assert [layer.source for layer in report.layers] == ["a/relu", "b", "b/gate", "flat", "tanh", "scores"]
    assert [file.name for file in folder.iterdir()] == ["größe.MNN"]
    assert cli("convert", conversion.work.file.path, folder / "cli.mnn", "--target", "mnn")[0] == 0
    program = "import sys, inspector.backends.mnn.worker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "_tools" in loaded
    assert not [name for name in loaded if name.startswith("MNN.tools")]


def test_a_wrongly_written_layer_is_the_only_fault(net, tmp_path):
    conversion = converted(net, small_cnn(net))
    write = conversion.work.target.write

    def spoil(model, path, progress):
        written = write(model, path, progress)
        weights = next(kernel_of(op).array for op in mnn.Net(path.read_bytes()).ops if op.outputs == ("b",))
        path.write_bytes(path.read_bytes().replace(weights.tobytes(), weights[::-1].tobytes()))
        return written

    conversion.work.target = dataclasses.replace(conversion.work.target, write=spoil)
    assert [layer.source for layer in conversion.export(tmp_path / "out.mnn").faults] == ["b"]


def test_a_wrong_layer_whose_result_is_an_output_and_is_read_is_the_only_fault(net, tmp_path):
    first = net.conv(net.input(*IMAGE), name="first")
    conversion = converted(net, first, net.conv(first, 4, name="second"))
    write = conversion.work.target.write

    def spoil(model, path, progress):
        written = write(model, path, progress)
        weights = next(kernel_of(op).array for op in mnn.Net(path.read_bytes()).ops if op.type == "Convolution")
        path.write_bytes(path.read_bytes().replace(weights.tobytes(), weights[::-1].tobytes()))
        return written

    conversion.work.target = dataclasses.replace(conversion.work.target, write=spoil)
    assert {layer.source for layer in conversion.export(tmp_path / "out.mnn").faults} == {"first"}


def test_a_fed_tensor_is_still_computed_while_its_readers_see_the_feed(net, tmp_path):
    y = net.op("Neg", net.conv(net.input(*IMAGE), name="conv"), name="y")
    converted(net, "conv", y, skip=["legalise"]).export(tmp_path / "out.mnn", verify=False)
    feeds = {"x": net.feeds["x"], "conv": net.array(2, 4, 4, 8)}
    for name, array in feeds.items():
        np.save(tmp_path / f"{name}.npy", array)
    stored = {name: Stored(tmp_path / f"{name}.npy") for name in feeds}
    run = Runner(MNN, tmp_path / "out.mnn").run(stored, ["conv", "y"], Progress(), folder=tmp_path / "run")
    np.testing.assert_allclose(np.load(run.files["conv"]), net.expected["conv"], atol=1e-5)
    np.testing.assert_array_equal(np.load(run.files["y"]), -feeds["conv"])


def pool(op, kernel, **settings):
    return lambda n, x: n.op(op, x, kernel_shape=kernel, **settings)


LEGALISED = {
    "old softmax": (IMAGE, 11, lambda n, x: n.op("Softmax", x)),
    "old log-softmax": (IMAGE, 9, lambda n, x: n.op("LogSoftmax", x, axis=2)),
    "gemm": (ROWS, 17, lambda n, x: n.op("Gemm", x, n.array(2, 4), n.array(4), alpha=0.5, beta=2.0, transA=1)),
    "backwards": (IMAGE, 17, lambda n, x: n.op("Slice", x, ints(2, 1), ints(-(2**63), 5), ints(-1, 2), ints(-1, 2))),
    "conv 1-d": (LINE, 11, lambda n, x: n.op("Conv", x, n.array(4, 3, 3), n.array(4), pads=[1, 2], strides=[2])),
    "deconv 1-d": (LINE, 17, lambda n, x: n.op("ConvTranspose", x, n.array(3, 4, 3), strides=[2], output_padding=[1])),
    "conv 3-d": (VOLUME, 9, lambda n, x: n.op("Conv", x, n.array(4, 3, 3, 2, 2), pads=[0, 1, 0, 1, 0, 1])),
    "same lower": (IMAGE, 17, lambda n, x: n.conv(x, auto_pad="SAME_LOWER", strides=[2, 1])),
    "uneven mean": (IMAGE, 17, pool("AveragePool", [3, 3], pads=[0, 1, 2, 0], count_include_pad=1)),
    "max 3-d": (VOLUME, 17, pool("MaxPool", [2, 2, 3], pads=[0, 0, 1, 1, 0, 1], strides=[1, 2, 1])),
    "mean 3-d": (VOLUME, 17, pool("AveragePool", [3, 2, 2], pads=[1, 0, 0, 1, 1, 1], strides=[2, 1, 2])),
    "full mean 3-d": (VOLUME, 17, pool("AveragePool", [3, 2, 2], pads=[1, 0, 0, 1, 1, 1], count_include_pad=1)),
    "gelu": (IMAGE, 20, lambda n, x: n.op("Gelu", x)),
    "mish": (IMAGE, 18, lambda n, x: n.op("Mish", x)),
    "groups": ((2, 6, 4, 5), 21, lambda n, x: n.op("GroupNormalization", x, *n.array(2, 6), num_groups=2)),
}


@pytest.mark.parametrize("case", LEGALISED)
def test_what_mnn_gets_wrong_is_rewritten_or_else_refused(case, tmp_path):
    shape, opset, build = LEGALISED[case]
    net = Net(tmp_path, opset)
    y = build(net, net.input(*shape))
    conversion = converted(net, y)
    net.check(Conversion(conversion.work.file.path))
    assert conversion.compare().verdict == conversion.export(tmp_path / "out.mnn").verdict == "match"
    (problem,) = converted(net, y, skip=["legalise"]).unsupported()
    assert (problem.node, "legalise" in problem.reason) == (y, True)


@pytest.mark.parametrize(
    "build",
    [
        lambda n, x: n.op("BatchNormalization", x, *n.array(3, 3), np.full(3, 1e-5, np.float32)),
        lambda n, x: n.op("LogSoftmax", x),
        pool("AveragePool", [3, 2]),
        lambda n, x: n.op("ArgMax", x, axis=1),
        lambda n, x: n.op("Greater", x, np.float32(0)),
        lambda n, x: n.op("Conv", n.op("Conv", x, n.array(32, 3, 1, 1)), n.array(32, 32, 5, 5), pads=[9] * 4),
    ],
    ids=["epsilon", "axis", "strides", "int64", "bool", "winograd"],
)
def test_defaults_and_dtypes_keep_their_meaning(net, build, tmp_path):
    assert converted(net, build(net, net.input(*IMAGE))).export(tmp_path / "out.mnn").verdict == "match"


def test_every_node_that_mnn_cannot_take_is_named(cli, tmp_path):
    net = Net(tmp_path, 18)
    x = net.input(*IMAGE)
    outputs = [
        net.op("Hardmax", x, name="lacking"),
        net.op("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 2], name="dilated"),
        net.op("Resize", x, "", "", ints(2, 3, 4, 5), mode="linear", antialias=1, name="smoothed"),
        net.op("Add", net.op("Cast", x, to=7), ints(2**40), name="wide"),
    ]
    conversion = converted(net, *outputs)
    assert [problem.node for problem in conversion.unsupported()] == outputs
    code, said = cli("convert", conversion.work.file.path, tmp_path / "out.mnn", "--target", "mnn")
    assert (code, "no Hardmax" in said, (tmp_path / "out.mnn").exists()) == (1, True, False)


def test_the_list_of_ops_is_the_converters():
    assert {op for op in MNN.call("onnx_ops", Progress()) if onnx.defs.has(op)} == ONNX_OPS


def test_a_failed_conversion_is_an_error_though_an_old_file_is_there(tmp_path):
    (tmp_path / "in.onnx").write_bytes(b"")
    (tmp_path / "out.mnn").write_bytes(b"old")
    with pytest.raises(InspectorError, match="converter failed"):
        MNN.call("convert", Progress(), folder=str(tmp_path), source="in.onnx", result="out.mnn")


def test_a_missing_extra_says_how_to_install_it(net, cli, tmp_path, monkeypatch):
    source = net.save(small_cnn(net))
    assert cli("convert", source, tmp_path / "a.mnn", "--target", "mnn", "--no-verify")[0] == 0
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    for command in (
        ["convert", source, tmp_path / "a.mnn", "--target", "mnn"],
        ["compare", source, tmp_path / "a.mnn"],
    ):
        code, said = cli(*command)
        assert (code, "graph-inspector[mnn]" in said) == (2, True)


def test_only_ticked_layers_are_stored_as_half_and_nothing_is_clipped(net, tmp_path):
    x = net.conv(net.conv(net.input(*IMAGE), name="ticked"), 4, name="unticked")
    x = net.op("Conv", x, net.array(4, 4, 1, 1) * 1e5, name="large")
    y = net.op("Add", x, net.array(2, 7) * 1e6)
    conversion = Conversion(net.save(y), target="mnn", fp16=True)
    while conversion.next_pass != "half-precision":
        conversion.apply()
    conversion.apply(["half-precision:unticked"])
    report = conversion.export(tmp_path / "out.mnn")
    ops = mnn.Net((tmp_path / "out.mnn").read_bytes()).ops
    assert [kernel_of(op).array.dtype for op in ops if op.type == "Convolution"] == ["float16", "float32", "float32"]
    assert report.verdict == "match"
    assert [layer.local_error < 1e-6 for layer in report.layers] == [False, True, True, True]


def test_half_precision_halves_the_file(net, tmp_path):
    y = net.op("Gemm", net.input(2, 100), net.array(100, 90), net.array(90))
    for name, fp16 in (("wide", False), ("half", True)):
        assert converted(net, y, fp16=fp16).export(tmp_path / name).verdict == "match"
    assert (tmp_path / "half").stat().st_size < 0.6 * (tmp_path / "wide").stat().st_size


def test_an_old_softmax_of_unknown_rank_is_flattened_once(tmp_path):
    text = """main (float[2,3,4] x, int64[n] s) => (float[2,3,4] y) {
        h = Reshape(x, s)  p = Softmax <axis = 1> (h)  y = Add(p, x) }"""
    conversion = Conversion(save_text(tmp_path / "model.onnx", text, 11), target="mnn")
    step = conversion.run_all()
    assert not any(each.failure for each in conversion.steps)
    assert [node.op_type for node in step.model.graph].count("Flatten") == 1


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_a_gelu_that_mnn_moves_above_a_reshape_is_no_fault(form, tmp_path):
    text = f"""main (float[10,8] x) => (float[2,5,6] y) <int64[3] shape = {{2, 5, 12}}> {{
        h = Gemm(x, w, b)  r = Reshape(h, shape)  g = Gelu<approximate = "{form}">(r)  y = MatMul(g, v) }}"""
    draw = np.random.default_rng(0).standard_normal
    file = save_text(tmp_path / "m.onnx", text, 20, w=draw((8, 12)), b=draw(12), v=draw((12, 6)))
    conversion = Conversion(file, target="mnn")
    conversion.run_all()
    assert conversion.export(tmp_path / "m.mnn").verdict == "match"
