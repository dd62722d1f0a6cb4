"""Bias fusion and batch-norm folding, against the faults that other converters have shipped."""

import numpy as np
import pytest

from inspector import Conversion


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("group", [1, 2, 4])
@pytest.mark.parametrize("epsilon", [1e-5, 0.3])
def test_conv_with_its_own_bias_groups_and_epsilon(net, bias, group, epsilon):
    y = net.batch_norm(net.conv(net.input(2, 4, 7, 9), 4, 8, bias, group=group), 8, epsilon=epsilon)
    assert net.convert(y).ops == {"Conv": 1}


@pytest.mark.parametrize(("inward", "group"), [(6, 1), (4, 2), (6, 3), (6, 6)])
def test_transposed_kernel_is_scaled_on_its_output_axis(net, inward, group):
    y = net.op(
        "ConvTranspose", net.input(1, inward, 4, 5), net.array(inward, 6 // group, 3, 2), net.array(6), group=group
    )
    assert net.convert(net.batch_norm(y, 6)).ops == {"ConvTranspose": 1}


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("bias_shape", [(5,), (1, 5), (3, 1), (3, 5), ()])
def test_gemm_with_alpha_and_beta(net, transposed, bias_shape):
    y = net.op(
        "Gemm", net.input(3, 5), net.array(5, 5), net.array(*bias_shape), alpha=0.7, beta=-1.8, transB=transposed
    )
    assert net.convert(net.batch_norm(net.op("Add", y, net.array(5)), 5)).ops == {"Gemm": 1}


def test_matmul_add_and_batch_norm_become_one_gemm(net):
    y = net.op("Add", net.array(4), net.op("MatMul", net.input(3, 6), net.array(6, 4)))
    assert net.convert(net.batch_norm(y)).ops == {"Gemm": 1}


def test_rank_three_matmul_takes_a_scale_but_not_a_batch_norm_on_another_axis(net):
    y = net.op("MatMul", net.input(2, 5, 3), net.array(3, 5))
    result = net.convert(net.batch_norm(net.op("Add", net.op("Mul", y, net.array(5)), net.array(5)), 5))
    assert result.ops == {"MatMul": 1, "Add": 1, "BatchNormalization": 1}


def test_a_chain_of_per_channel_arithmetic_is_one_site(net):
    y = net.batch_norm(net.conv(net.input(1, 3, 6, 8)))
    y = net.op("Sub", net.array(4, 1, 1), net.op("Div", net.op("Mul", net.array(1, 4, 1, 1), y), np.float32(3)))
    result = net.convert(y)
    (step,) = [step for step in result.conversion.steps if step.sites]
    assert (len(step.sites), len(step.sites[0].nodes), result.ops) == (1, 5, {"Conv": 1})


@pytest.mark.parametrize("op", ["Mul", "Add"])
def test_a_constant_along_the_width_is_not_taken_for_channels(net, op):
    y = net.op(op, net.conv(net.input(1, 3, 6, 5)), net.array(4))
    assert net.convert(y).ops == {"Conv": 1, op: 1}


def test_shared_weights_are_not_overwritten(net):
    x, kernel, bias = net.input(1, 3, 6, 8), net.weight(net.array(4, 3, 2, 3)), net.weight(net.array(4))
    first, second, plain = (net.op("Conv", x, kernel, bias, dilations=[d, 1]) for d in (1, 2, 3))
    result = net.convert(net.batch_norm(first), net.batch_norm(second), plain)
    assert result.ops == {"Conv": 3}
    while result.conversion.undo():
        net.check(result.conversion)


@pytest.mark.parametrize("follower", ["batch norm", "bias", "activation"])
@pytest.mark.parametrize("sharing", ["second reader, pool", "graph output"])
def test_a_tensor_that_others_see_is_not_fused_away(net, follower, sharing):
    conv = net.conv(net.input(1, 3, 6, 8), name="conv")
    name, y = {
        "batch norm": lambda: ("fold-batch-norm", net.batch_norm(conv)),
        "bias": lambda: ("fuse-bias", net.op("Add", conv, net.array(4, 1, 1))),
        "activation": lambda: ("fuse-activation", net.op("Relu", conv)),
    }[follower]()
    other = conv if sharing == "graph output" else net.op("GlobalMaxPool", conv, name="pool")
    assert sharing in net.convert(y, other, until="fuse-activation").refusals(name)


def test_no_fold_across_an_activation(net):
    result = net.convert(net.batch_norm(net.op("Relu", net.conv(net.input(1, 3, 6, 8), name="conv"), name="relu")))
    assert result.refusals("fold-batch-norm") == "the activation relu lies between it and conv"


def test_training_mode_does_not_fold(net):
    y = net.batch_norm(net.conv(net.input(2, 3, 6, 8)), training_mode=1, outputs=3)[0]
    result = net.convert(y)
    assert result.ops["BatchNormalization"] == 1
    assert "training mode" in result.refusals("fold-batch-norm")


def test_quantised_weights_stay_quantised(net):
    kernel = net.op("DequantizeLinear", (net.array(4, 3, 3, 2) * 40).astype(np.int8), np.float32(0.02))
    result = net.convert(net.batch_norm(net.op("Conv", net.input(1, 3, 6, 8), kernel)))
    assert result.ops["DequantizeLinear"] == 1
    assert "quantised" in result.refusals("fold-batch-norm")


def test_a_fold_that_overflows_half_precision_is_refused(net):
    net.dtype = np.float16
    y = net.op("Conv", net.input(1, 1, 2, 3, value=np.full((1, 1, 2, 3), 1e-3, "e")), np.full((1, 1, 1, 1), 900, "e"))
    y = net.op("BatchNormalization", y, *np.array([[500], [0], [0], [1]], "e"))
    assert "not be finite in float16" in net.convert(y, tolerance=5e-3).refusals("fold-batch-norm")


def test_an_unticked_site_stays_in_later_rounds(net):
    y = net.batch_norm(net.conv(net.batch_norm(net.conv(net.input(1, 3, 9, 8), name="first")), 4, name="second"))
    conversion = Conversion(net.save(y))
    conversion.run_all(until="fuse-bias")
    step = conversion.apply(decline=["fold-batch-norm:first"])
    conversion.run_all()
    assert (list(step.diff.changed), len(step.diff.removed)) == (["second"], 1)
    assert net.check(conversion).ops == {"Conv": 2, "BatchNormalization": 1}


def test_warnings_name_the_channels(net):
    variance = np.array([1, 1e-9, 1, 1], "f")
    y = net.op("BatchNormalization", net.conv(net.input(1, 3, 6, 8)), *np.ones((3, 4), "f"), variance, epsilon=1e-5)
    fold = Conversion(net.save(y)).run_all(until="fold-batch-norm").sites[0].detail
    flat, outlying, overflow = fold.warnings(np.array([7e4]))
    assert flat.channels == outlying.channels == (1,)
    assert "half precision" in overflow.text


@pytest.mark.parametrize("shape", [(2, 5), (2, 3, 5), (2, 3, 4, 5)])
@pytest.mark.parametrize("form", ["keras", "no gamma", "no beta", "textbook"])
def test_spelled_out_batch_norm_is_recognised_with_its_statistics(net, shape, form):
    x, (gamma, beta, mean, spread) = net.input(*shape), net.array(4, 5)
    deviation = net.op("Sqrt", net.op("Add", np.float32(1e-2), spread**2))
    if form == "textbook":
        y = net.op("Add", net.op("Mul", gamma, net.op("Div", net.op("Sub", x, mean), deviation)), beta)
    else:
        scale = net.op("Reciprocal", deviation)
        scale = scale if form == "no gamma" else net.op("Mul", scale, gamma)
        shifted = net.op("Mul", net.op("Neg", mean) if form == "no beta" else mean, scale)
        y = net.op("Add", shifted if form == "no beta" else net.op("Sub", beta, shifted), net.op("Mul", scale, x))
    result = net.convert(y)
    (node,) = [node for node in result.conversion.current.model.graph if node.op_type != "Transpose"]
    assert node.attributes["epsilon"].value == pytest.approx(1e-2)
    np.testing.assert_array_equal(node.inputs[3].const_value.numpy(), mean)


@pytest.mark.parametrize("opset", [9, 17])
def test_activations_fuse_and_export_as_standard_ops(net, opset):
    net.opset = opset
    y = net.op("Tanh", net.batch_norm(net.op("Relu", net.conv(net.input(1, 3, 8, 9)))))
    y = net.conv(y, 4, bias=False)
    y = net.op("Clip", y, min=0.0, max=6.0) if opset < 11 else net.op("Clip", y, np.float32(0), np.float32(6))
    result = net.convert(y, until="fuse-activation")
    fused = [node.op_type for node in result.conversion.current.model.graph]
    assert fused == ["FusedConv", "FusedBatchNormalization", "FusedConv"]
    assert result.ops.keys() - {"Constant"} == {"Conv", "Relu", "BatchNormalization", "Tanh", "Clip"}
