"""Op counts, parameters, sizes and MACs, against figures worked out from the layers' definitions."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from inspector import Conversion
from inspector.conversion.exports import foreseen_problems
from inspector.conversion.history import run_step
from inspector.conversion.summary import summarise
from inspector.passes import fuse_activation
from inspector.progress import Progress
from ui.state.places import sample_path


def summaries(path, runs=False, **options):
    conversion = Conversion(path, **options)
    foreseen_problems(conversion.work, Progress())
    if runs:
        conversion.run_all()
    return [summarise(step.model, {}, Progress()) for step in conversion.steps]


@pytest.mark.parametrize(
    ("op", "data", "weights", "attributes", "macs"),
    [
        ("Conv", (2, 6, 9, 7), [(4, 3, 3, 2)], {"group": 2, "strides": [2, 1]}, 2 * 4 * 4 * 6 * 3 * 3 * 2),
        ("ConvTranspose", (1, 3, 5, 4), [(3, 7, 2, 3)], {"strides": [2, 2]}, 3 * 5 * 4 * 7 * 2 * 3),
        ("MatMul", (2, 1, 3, 5), [(4, 5, 7)], {}, 2 * 4 * 3 * 5 * 7),
        ("Gemm", (5, 3), [(7, 5)], {"transA": 1, "transB": 1}, 3 * 5 * 7),
        ("Einsum", (2, 1, 3, 5), [(1, 4, 5, 7)], {"equation": "...ij, ...jk -> ...ik"}, 2 * 4 * 3 * 5 * 7),
        ("LSTM", (6, 2, 5), [(1, 12, 5), (1, 12, 3)], {"hidden_size": 3}, 6 * 2 * 12 * (5 + 3)),
        ("Mul", (2, 3), [(3,)], {}, 0),
    ],
)
def test_one_layer(net, op, data, weights, attributes, macs):
    result = net.op(op, net.input(*data), *(net.weight(net.array(*shape)) for shape in weights), **attributes)
    (summary,) = summaries(net.save(result))
    count = sum(np.prod(shape) for shape in weights)
    assert (summary.ops, summary.parameters, summary.size) == ({op: 1}, count, 4 * count)
    assert (summary.macs_text, summary.assumed) == (f"{macs:,}", {})


def two_convolutions(net, **options):
    x = net.input(1, 3, 8, 6, **options)
    for inward in (3, 4):
        x = net.op("Relu", net.op("Conv", x, net.weight(net.array(4, inward, 3, 3)), pads=[1, 1, 1, 1]))
    return net.save(x)


def test_dynamic_sizes_are_those_of_the_feed_also_after_fusing(net):
    conversion = Conversion(two_convolutions(net, declared=["n", 3, "h", "w"]))
    foreseen_problems(conversion.work, Progress())
    steps = run_step(conversion.current, fuse_activation.PASS, (), Progress()).history
    found = [summarise(step.model, {"x": (2, 3, 10, 5)}, Progress()) for step in steps]
    assert found[-1].ops == {"FusedConv": 2}
    assert {(each.macs_text, each.assumed_text) for each in found} == {(f"{2 * 50 * 4 * 7 * 9:,}", "x at 2×3×10×5")}


def test_winograd_takes_16_products_for_a_tile(net):
    conversion = Conversion(two_convolutions(net), target="mace-gpu")
    found = [summarise(step.model, {}, Progress()) for step in conversion.run_all(until="winograd").history]
    assert found[-1].ops["WinogradTransform"] == 2
    assert (found[0].macs, found[-1].macs, found[-1].uncounted) == (48 * 9 * 4 * 7, 12 * 16 * 4 * 7, 0)


def test_a_source_that_is_not_lowered_counts_as_its_conversion():
    found = summaries(sample_path("mobile_net.pb"), runs=True)
    assert found[0].ops["Conv2D"] and found[0].macs > 0
    assert {(each.macs, each.uncounted) for each in found} == {(found[-1].macs, 0)}


def test_a_size_that_depends_on_the_data_makes_it_a_lower_bound(net):
    rows = net.op("MatMul", net.input(4, 5), net.weight(net.array(5, 3)))
    found = net.op("Cast", net.op("Transpose", net.op("NonZero", rows)), to=1)
    (summary,) = summaries(net.save(net.op("MatMul", found, net.weight(net.array(2, 6)))))
    assert (summary.macs_text, summary.uncounted) == ("at least 60", 1)


def test_external_weights_are_not_read(net, monkeypatch):
    path = two_convolutions(net, declared=["n", 3, "h", "w"])
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)
    model, read = Conversion(path).work.file.model, []
    assert all(isinstance(each, ir.ExternalTensor) for each in model.graph.initializers.tensors())
    monkeypatch.setattr(ir.ExternalTensor, "_load", lambda tensor: read.append(tensor.name))
    summary = summarise(model, {"x": (1, 3, 8, 6)}, Progress())
    assert (summary.parameters, summary.macs, read) == (4 * 7 * 9, 48 * 4 * 7 * 9, [])


def test_info_prints_it(net, cli):
    printed = str(cli("info", two_convolutions(net, declared=["n", 3, 8, 6])))
    assert "4 nodes, 252 parameters in 1008 bytes" in printed
    assert "MACs: 12,096, with x at 1×3×8×6" in printed
