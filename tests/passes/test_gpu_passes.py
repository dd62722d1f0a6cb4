"""Winograd and the image copies, against ONNX Runtime on the untouched model, and taking them back."""

import numpy as np
import onnx_ir as ir
import pytest
from onnx_models import Net
from oracle import assert_same, run_onnx

from inspector import Conversion
from inspector.conversion.steps import Step
from inspector.graph.nodes import name_of
from inspector.graph.origins import origin_of, sources_of
from inspector.graph.precision import half_of
from inspector.passes import fuse_activation, plan_memory
from inspector.passes.base import run_pass
from inspector.passes.gpu import images, winograd
from inspector.passes.gpu.undo import without_gpu_steps
from inspector.passes.half_precision import half_precision
from inspector.progress import Progress


def conv(net, x, inward=3, outward=5, bias=True, kernel=(3, 3), **attributes):
    weights = [net.array(outward, inward // attributes.get("group", 1), *kernel), net.array(outward)]
    return net.op("Conv", x, *weights[: 1 + bias], **attributes)


def applied(model, *passes, declined=()):
    for each in passes:
        outcome = run_pass(each, model, declined, Progress())
        assert outcome.failure is None
        model = outcome.model
    return model


def assert_computes_the_same(net, model, tolerance=1e-5):
    ir.save(model, net.folder / "step.onnx")
    assert_same(run_onnx(net.folder / "step.onnx", net.feeds), net.expected, tolerance)


def opened(net, *outputs, **options):
    return Conversion(net.save(*outputs, **options)).work.file.model


def residual(net):
    first = net.op("Relu", conv(net, net.input(2, 3, 7, 10), pads=[1, 1, 1, 1], name="first"), name="relu")
    shared = net.weight(net.array(5, 5, 3, 3))
    second = net.op("Conv", first, shared, auto_pad="SAME_UPPER", name="second")
    third = net.op("Tanh", net.op("Mul", net.op("Conv", second, shared, pads=[1, 1, 1, 1]), np.float32(0.01)))
    return first, net.op("Add", third, first, name="sum")


@pytest.mark.parametrize("opset", [7, 11, 17, 21])
@pytest.mark.parametrize(
    ("shape", "padding", "bias"),
    [
        ((1, 3, 8, 6), {}, True),
        ((2, 3, 7, 10), {"pads": [1, 0, 2, 1]}, False),
        ((3, 3, 5, 4), {"auto_pad": "SAME_LOWER"}, True),
        ((1, 3, 3, 9), {"auto_pad": "VALID"}, True),
    ],
)
def test_winograd_computes_the_convolution(tmp_path, opset, shape, padding, bias):
    net = Net(tmp_path, opset)
    model = applied(opened(net, conv(net, net.input(*shape), bias=bias, **padding)), winograd.PASS)
    assert [node.op_type for node in model.graph] == ["WinogradTransform", "MatMul", "WinogradInverseTransform"]
    assert [origin_of(node.outputs[0]) is None for node in model.graph] == [True, True, False]
    assert_computes_the_same(net, model)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("activation", ["Relu", "Sigmoid", "Clip"])
def test_the_inverse_transform_applies_the_fused_activation(net, activation, bias):
    operands = [np.float32(0), np.float32(6)] if activation == "Clip" else []
    model = opened(net, net.op(activation, conv(net, net.input(1, 3, 6, 9), bias=bias), *operands))
    model = applied(model, fuse_activation.PASS, winograd.PASS, images.PASS)
    assert activation not in [node.op_type for node in model.graph]
    assert_computes_the_same(net, model)
    assert_computes_the_same(net, without_gpu_steps(model))


@pytest.mark.parametrize(
    ("shape", "options", "reason"),
    [
        ((1, 3, 8, 8), {"kernel": (3, 1)}, "its filter is 3×1, not 3×3"),
        ((1, 3, 8, 8), {"strides": [1, 2]}, "its stride is 1×2"),
        ((1, 3, 8, 8), {"dilations": [2, 2]}, "its dilation is 2×2"),
        ((1, 3, 8, 8), {"outward": 3, "group": 3}, "depthwise"),
        ((1, 4, 8, 8), {"inward": 4, "outward": 4, "group": 2}, "2 groups"),
        (("N", 3, 8, 8), {}, "shape is not known"),
        ((1, 1024, 4, 4), {"inward": 1024}, "1024 input channels need 16384 pixels"),
        ((1, 3, 4, 4), {"outward": 1024}, "1024 output channels need 16384 pixels"),
        ((1, 3, 257, 258), {}, "its tiles need 16384 pixels, which is not below the image limit of 16384"),
    ],
)
def test_winograd_names_the_rule_that_failed(net, shape, options, reason):
    x = net.input(*(1 if size == "N" else size for size in shape), declared=shape)
    outcome = run_pass(winograd.PASS, opened(net, conv(net, x, **options)), (), Progress())
    assert not outcome.sites
    assert reason in outcome.refusals[0].reason


def test_winograd_lists_other_filter_sizes_once_each(net):
    x = net.input(1, 3, 8, 8)
    pointwise = [conv(net, x, kernel=(1, 1)) for _ in range(3)]
    wide, strided = conv(net, x, kernel=(5, 5)), conv(net, x, strides=[2, 2])
    outcome = run_pass(winograd.PASS, opened(net, *pointwise, wide, strided), (), Progress())
    assert [(each.title, each.nodes, each.reason) for each in outcome.refusals] == [
        (strided, (strided,), "its stride is 2×2, not 1"),
        (f"{pointwise[0]}, and 2 more like it", tuple(pointwise), "its filter is 1×1, not 3×3"),
        (wide, (wide,), "its filter is 5×5, not 3×3"),
    ]


def described(model):
    return [
        (
            (node.name, node.op_identifier(), half_of(node), sources_of(node)),
            {name: attr.value for name, attr in node.attributes.items()},
            [(value.name, value.const_value and value.const_value.tobytes()) for value in node.inputs],
            [(value.name, origin_of(value), value.shape, value.dtype) for value in node.outputs],
        )
        for node in model.graph
    ] + [list(map(name_of, model.graph.outputs)), set(model.functions), set(model.graph.initializers)]


@pytest.mark.parametrize("half", [None, "weights", "everything"])
def test_any_subset_of_sites_runs_and_can_be_taken_back(net, half):
    start = applied(opened(net, *residual(net)), *([half_precision(half)] if half else []), fuse_activation.PASS)
    assert without_gpu_steps(start) is start
    random = np.random.default_rng(0)
    for share in (0, 0.3, 0.5, 0.7):
        model, tiled = start, set()
        for each in (winograd.PASS, images.PASS):
            sites = run_pass(each, model, (), Progress()).sites
            declined = {site.id for site in sites if random.random() < share}
            tiled |= {site.nodes[0] for site in sites if each is winograd.PASS and site.id not in declined}
            model = applied(model, each, declined=declined)
        assert_computes_the_same(net, model, 2e-2 if half else 1e-5)
        assert all(half_of(node) == half for node in model.graph if node.name.startswith("first/"))
        restored = without_gpu_steps(model)
        assert described(restored) == described(start)
        assert {node.name for node in restored.graph if node.meta.get("wino_block_size") == 2} == tiled


@pytest.mark.parametrize("half", [None, "weights", "everything"])
def test_every_step_compares_as_a_match(net, half):
    conversion = Conversion(net.save(*residual(net)))
    step = conversion.run_all()
    passes = [fuse_activation.PASS, winograd.PASS, images.PASS, plan_memory.IN_IMAGES]
    for each in [half_precision(half)] * bool(half) + passes:
        step = Step(each.name, each.title, applied(step.model, each), step)
        if each in passes[1:]:
            report = conversion.compare(step)
            assert (report.verdict, report.faults) == ("match", [])


def packings_in(model):
    return {node.inputs[0].name: str(image) for node in model.graph if (image := images.image_of(node))}


def test_each_tensor_gets_its_packing(net):
    x = net.op("Transpose", net.op("Neg", net.input(2, 8, 10, 3)), perm=[0, 3, 1, 2])
    x = conv(net, conv(net, x, outward=6, kernel=(1, 2)), 6, 6, False, group=6)
    x = net.op("Flatten", net.op("Mul", conv(net, x, 6, 5, False, name="tiled"), np.float32(2)))
    x = net.op("MatMul", net.op("Gemm", x, net.array(9, 100), transB=1), net.array(9, 7), name="y")
    model = applied(opened(net, x), winograd.PASS, images.PASS)
    assert packings_in(model) == {
        "x": "IN_OUT_CHANNEL 10×16",
        "w0": "CONV2D_FILTER 8×2",
        "w1": "ARGUMENT 2×1",
        "w2": "DW_CONV2D_FILTER 9×2",
        "tiled/winograd_filter": "WINOGRAD_FILTER 2×80",
        "w5": "IN_OUT_WIDTH 25×9",
        "w6": "IN_OUT_HEIGHT 7×3",
        "y/image": "IN_OUT_CHANNEL 2×2",
    }
    assert_computes_the_same(net, model)


def test_what_no_image_can_hold_stays_a_buffer(net):
    x = net.input(1, 2, 3, 4, 5)
    outcome = run_pass(images.PASS, opened(net, net.op("ArgMax", x, name="best")), (), Progress())
    assert not outcome.sites
    assert ["up to four axes" in outcome.refusals[0].reason, "best is int64" in outcome.refusals[1].reason] == [1, 1]


def test_images_over_the_limit_are_flagged(net):
    wide = conv(net, net.input(1, 4, 1, 16384), 4, 5, kernel=(1, 1), name="wide")
    model = opened(net, net.op("MatMul", net.op("ReduceMax", wide, axes=[3]), net.array(1, 16385), name="y"))
    expected = [
        "The image of wide is IN_OUT_CHANNEL 32768×1, over the limit of 16384.",
        "The image of w2 is IN_OUT_HEIGHT 16385×1, over the limit of 16384.",
    ]
    outcome = run_pass(images.PASS, model, (), Progress())
    assert images.images_over_limit(model)[:2] == images.images_over_limit(outcome.model)[:2] == expected
    assert ["over the limit" in site.explanation for site in outcome.sites] == [False, False, True, True]
