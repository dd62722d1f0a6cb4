import numpy as np
import onnx
from oracle import run_onnx

from inspector import Conversion
from inspector.graph.precision import widened


def two_layers(net, gain=1.0):
    first = net.op("Conv", net.input(1, 3, 6, 8), net.weight(net.array(4, 3, 3, 2) * gain), name="first")
    return net.save(net.op("Conv", net.op("Relu", first, name="relu"), net.weight(net.array(5, 4, 1, 1)), name="last"))


def at_the_pass(path):
    conversion = Conversion(path, fp16=True)
    while conversion.next_pass != "half-precision":
        conversion.apply()
    return conversion


def weight_types(path):
    graph = onnx.load(path).graph
    types = {each.name: onnx.helper.tensor_dtype_to_np_dtype(each.data_type).name for each in graph.initializer}
    return [types[node.input[1]] for node in graph.node if node.op_type == "Conv"]


def test_layers_run_in_float16_between_float32_ends(net, cli):
    path = two_layers(net)
    assert cli("convert", path, net.folder / "out.onnx", "--fp16")[0] == 0
    ops = [node.op_type for node in onnx.load(net.folder / "out.onnx").graph.node]
    assert (ops, weight_types(net.folder / "out.onnx")) == (["Cast", "Conv", "Relu", "Conv", "Cast"], ["float16"] * 2)
    got, want = (run_onnx(each, net.feeds)["last"] for each in (net.folder / "out.onnx", path))
    assert got.dtype == np.float32 and 1e-5 < np.abs(got - want).max() / np.abs(want).max() < 5e-3


def test_an_unticked_site_stays_float32_and_keeps_its_tolerance(net):
    conversion = at_the_pass(two_layers(net))
    conversion.apply(decline=["half-precision:last"])
    report = conversion.export(net.folder / "out.onnx")
    assert (report.verdict, weight_types(net.folder / "out.onnx")) == ("match", ["float16", "float32"])
    tolerances = {layer.source: layer.tolerance for layer in report.layers}
    assert tolerances == {"first": 5e-3, "relu": 5e-3, "last": 64 * np.finfo("f").eps}


def test_a_weight_that_overflows_stays_float32_and_an_activation_is_a_fault(net, cli):
    code, said = cli("convert", two_layers(net, gain=1e6), net.folder / "out.onnx", "--fp16")
    assert "first stays float32" in said and "overflows float16" in said
    assert code == 1 and "fault     relu -> relu: [overflow] It overflows float16" in said


def test_widening_undoes_all_but_the_rounding(net):
    conversion = at_the_pass(two_layers(net))
    graph = widened(conversion.apply().model).graph
    assert [(node.op_type, node.outputs[0].name, node.outputs[0].dtype.name) for node in graph] == [
        ("Conv", "first", "FLOAT"),
        ("Relu", "relu", "FLOAT"),
        ("Conv", "last", "FLOAT"),
    ]
