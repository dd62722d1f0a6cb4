"""Norms, activations, rotary embeddings and attention become one op, and ONNX Runtime finds the same numbers."""

import itertools

import numpy as np
import onnx
import pytest
import spelled_ops as spelled
from onnx_models import Net
from oracle import Exported, assert_same, run_onnx

from inspector import Conversion
from inspector.passes.recognising import recognised_as

SHAPE, OPEN = (2, 5, 6), ["batch", "length", 6]


def fused(net, y, other_size=None):
    """The export that keeps every fused op. It and the default one must be right, at both sizes."""
    exported = net.convert(y)
    assert onnx.load(exported.path).opset_import[0].version == net.opset
    for opset in (None, 24):
        exported = net.check(exported.conversion, opset=opset)
        if other_size:
            feeds = {"x": net.array(*other_size)}
            assert_same(run_onnx(exported.path, feeds), run_onnx(net.folder / "model.onnx", feeds))
    return exported


def described(exported):
    return [text for node in exported.conversion.current.model.graph if (text := recognised_as(node))]


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("spelling", spelled.NORMS)
def test_a_layer_norm_in_any_spelling(tmp_path, spelling, opset):
    net = Net(tmp_path, opset)
    exported = fused(net, spelled.norm(net, net.input(*SHAPE, declared=OPEN), [-1], [6], spelling), (3, 2, 6))
    is_centred = spelled.NORMS[spelling] == "centred"
    assert exported.ops == {"LayerNormalization" if is_centred else "RMSNormalization": 1}
    assert described(exported) == [f"{'a layer' if is_centred else 'an RMS'} norm over 6 features, with epsilon 0.001"]


def test_a_norm_over_the_channels_gets_transposes(net):
    exported = fused(net, spelled.norm(net, net.input(2, 6, 3, 5), [1], [6, 1, 1], "divided"))
    assert exported.ops == {"LayerNormalization": 1, "Transpose": 2}


def test_an_instance_norm(net):
    x = net.input(2, 3, 4, 5, declared=["batch", 3, "height", "width"])
    exported = fused(net, spelled.norm(net, x, [2, 3], [3, 1, 1], "scale and offset"), (1, 3, 7, 2))
    assert exported.ops == {"InstanceNormalization": 1}


@pytest.mark.parametrize("spelling", spelled.GROUP_NORMS)
def test_a_group_norm(net, spelling):
    x = net.input(2, 6, 4, 5, declared=["batch", 6, "height", "width"])
    exported = fused(net, spelled.group_norm(net, x, (2, 6, 4, 5), 2, spelling), (1, 6, 3, 7))
    assert exported.ops == {"GroupNormalization": 1}
    assert "6 channels in 2 groups" in described(exported)[0]


def test_an_epsilon_outside_the_root_is_refused(net):
    exported = fused(net, spelled.norm(net, net.input(*SHAPE), [-1], [6], "epsilon outside"))
    assert "added to the deviation" in exported.refusals("recognise-norm") and not described(exported)


def test_a_norm_whose_mean_is_an_output_is_refused(net):
    y = spelled.norm(net, net.input(*SHAPE), [-1], [6], "mean of squares")
    exported = net.convert(y, net.nodes[0].output[0])
    assert "is also a graph output" in exported.refusals("recognise-norm")


@pytest.mark.parametrize(("spelling", "op"), spelled.ACTIVATIONS.items())
def test_an_activation_in_any_spelling(tmp_path, spelling, op):
    net = Net(tmp_path, 13)
    x = net.input(*SHAPE, declared=OPEN, value=net.array(*SHAPE) * 4)
    assert fused(net, spelled.activation(net, x, spelling), (1, 9, 6)).ops == {op: 1}


def test_an_activation_that_is_only_close_is_refused(net):
    exported = fused(net, spelled.activation(net, net.input(*SHAPE), "erf of 0.7 x"))
    assert "is close to" in exported.refusals("recognise-activation") and "Gelu" not in exported.ops


def test_a_bound_that_the_input_never_reaches_still_counts(net):
    assert "HardSwish" not in fused(net, spelled.activation(net, net.input(*SHAPE), "hard swish up to 7")).ops


@pytest.mark.parametrize("is_interleaved", [False, True])
def test_a_rotary_embedding(net, is_interleaved):
    x = net.input(2, 3, 5, 8, declared=["batch", 3, 5, 8])
    exported = fused(net, spelled.rotary(net, x, (2, 3, 5, 8), is_interleaved), (3, 3, 5, 8))
    assert exported.ops["RotaryEmbedding"] == 1 and "Mul" not in exported.ops
    assert described(exported)[0].endswith("neighbours" if is_interleaved else "its two halves")


def test_tables_for_the_other_pairing_are_refused(net):
    exported = fused(net, spelled.rotary(net, net.input(2, 3, 5, 8), (2, 3, 5, 8), True, has_right_tables=False))
    assert "the same angle" in exported.refusals("recognise-rotary")


@pytest.mark.parametrize(
    ("scale", "mask", "heads"),
    list(
        zip(
            itertools.cycle([*spelled.SCALES, "both"]),
            spelled.MASKS * 2,
            itertools.cycle([(2, 2), (4, 2), (3, 1)] * 2 + [(1, 1)]),
        )
    ),
)
def test_an_attention(net, scale, mask, heads):
    x = net.input(*SHAPE, declared=["batch", 5, 6] if mask == "causal" else OPEN)
    y = spelled.attention(net, x, SHAPE, *heads, scale, mask)
    exported = fused(net, y, (3, 5 if mask == "causal" else 1, 6))
    assert exported.ops["Attention"] == 1 and "Softmax" not in exported.ops
    assert "Transpose" not in exported.ops or heads[1] == 1
    kind = {None: "no mask", "causal": "causal"}.get(mask, "additive mask")
    assert described(exported)[0].startswith(str(heads[0])) and described(exported)[0].endswith(f"scale 0.5, {kind}")


@pytest.mark.parametrize("mask", ["added", "chosen", "guarded"])
@pytest.mark.parametrize("fill", [-1e9, np.finfo(np.float32).min])
def test_a_query_with_every_key_hidden(net, mask, fill):
    value = net.array(*SHAPE)
    value[1, :, 0] = -2
    twists = {} if mask == "guarded" else {"fill": fill}
    y = spelled.attention(net, net.input(*SHAPE, value=value), SHAPE, mask=mask, **twists)
    assert fused(net, y).ops["Attention"] == 1


@pytest.mark.parametrize(
    ("twists", "reason"),
    [
        ({"axis": 2}, "not over the last axis"),
        ({"cap": True}, "capped by a Tanh"),
        ({"mask": "chosen", "fill": -5}, "masked scores are set to -5"),
    ],
)
def test_what_is_not_quite_an_attention_is_refused(net, twists, reason):
    exported = fused(net, spelled.attention(net, net.input(*SHAPE), SHAPE, **twists))
    assert reason in exported.refusals("fuse-attention") and "Attention" not in exported.ops


def block(net):
    x = spelled.norm(net, net.input(1, 5, 8), [-1], [8], "divided")
    x = net.op("Add", x, spelled.attention(net, x, (1, 5, 8), mask="causal", rotary=(False,)))
    x = spelled.activation(net, spelled.norm(net, x, [-1], [8], "rms"), "tanh")
    return net.save(spelled.activation(net, spelled.activation(net, x, "silu"), "hard swish"))


@pytest.mark.parametrize(("source", "export"), [(13, 25), (25, None)])
def test_swish_is_spelled_out_in_opsets_where_onnx_runtime_lacks_it(tmp_path, source, export):
    net = Net(tmp_path, source)
    (conversion := Conversion(net.save(spelled.activation(net, net.input(2, 5), "silu")))).run_all()
    assert conversion.export(tmp_path / "out.onnx", opset=export).verdict == "match"
    assert_same(run_onnx(tmp_path / "out.onnx", net.feeds), net.expected)


def test_an_export_says_what_it_has_spelled_out(tmp_path):
    (conversion := Conversion(block(net := Net(tmp_path, 13)))).run_all()
    report = conversion.export(tmp_path / "out.onnx", opset=20)
    assert report.notes == (
        "Spelled out, since its opset lacks them: Attention, RMSNormalization, RotaryEmbedding, Swish. "
        "Opset 24 keeps them whole",
    )
    assert {"LayerNormalization", "Gelu", "HardSwish"} <= set(Exported(conversion, tmp_path / "out.onnx").ops)
    assert_same(run_onnx(tmp_path / "out.onnx", net.feeds), net.expected)


@pytest.mark.parametrize("target", ["mnn", "mace-cpu"])
def test_a_target_keeps_the_ops_that_it_has_and_spells_out_the_rest(tmp_path, target):
    pytest.importorskip("flatbuffers")
    (conversion := Conversion(block(Net(tmp_path, 13)), target=target)).run_all()
    ops = {node.op_type for node in conversion.current.model.graph}
    kept = ops & {"LayerNormalization", "Gelu", "HardSwish", "Attention", "Swish", "RMSNormalization"}
    assert kept == ({"LayerNormalization", "Gelu", "HardSwish"} if target == "mnn" else set())
    assert conversion.export(tmp_path / ("out.mnn" if target == "mnn" else "out")).verdict == "match"
