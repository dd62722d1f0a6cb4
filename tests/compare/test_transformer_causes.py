"""Each fault is named, with its numbers, and ONNX Runtime finds the repaired file to be right."""

import numpy as np
import onnx
import pytest
import spelled_ops as spelled
from onnx_models import Net, save_text
from oracle import assert_same, run_onnx
from planted_faults import scramble

from inspector import Comparison, Conversion

F, SHAPE = np.float32, (2, 6, 8)


def block(folder, name, epsilon=1e-3, norm="divided", activation="erf", skips=True, **twists):
    net = Net(folder, 14)
    x = net.op("MatMul", net.input(*SHAPE, declared=["batch", 6, 8]), net.array(8, 8) / 2)
    y = spelled.attention(net, x, SHAPE, **{"mask": "added", "rotary": (False,)} | twists)
    y = net.op("MatMul", y, net.array(8, 8) / 2)
    x = spelled.norm(net, net.op("Add", x, y) if skips else y, [-1], [8], norm, epsilon)
    x = spelled.activation(net, net.op("MatMul", x, net.array(8, 12) / 2), activation)
    return net.save(net.op("MatMul", x, net.array(12, 3), name="y"), name=name)


def as_fused(path):
    (conversion := Conversion(path)).run_all()
    conversion.export(fused := path.with_suffix(".fused.onnx"), opset=24, verify=False)
    return fused


def scrambled(path):
    scramble(model := onnx.load(path))
    onnx.save(model, path)
    return path


def found_and_repaired(source, theirs, *feeds):
    """The causes with their sentences, and the repair's step."""
    comparison = Comparison(source, theirs)
    found = {fault.cause: fault.note for fault in comparison.compare().faults}
    step, repaired = comparison.repair(), source.with_name("repaired.onnx")
    assert comparison.export(repaired).verdict == "match"
    onnx.checker.check_model(repaired)
    assert onnx.load(repaired).opset_import[0].version == onnx.load(theirs).opset_import[0].version
    for feed in feeds:
        assert_same(run_onnx(repaired, feed), run_onnx(source, feed), 2e-5)
    return found, step


def inputs(*shapes):
    return [{"x": np.random.default_rng(1).standard_normal(shape, F)} for shape in shapes]


FAULTS = [
    ({"epsilon": 0.1}, "epsilon", "Its epsilon is 1e-1; the source has 1e-3"),
    ({"activation": "tanh"}, "gelu-approximation", "GELU's tanh approximation; the source has the exact GELU"),
    ({"activation": "quick"}, "gelu-approximation", "x · sigmoid(1.702 x); the source has the exact GELU"),
    ({"activation": "mish"}, "activation", "It applies Mish; the source has the exact GELU"),
    ({"factor": 8**-0.5, "scale": "both"}, "attention-scale", "0.354 (1/√8); the source by 0.5 (1/√4)"),
    ({"axis": 2}, "softmax-axis", "over axis 2"),
    ({"rotary": (True,)}, "rotary-layout", "It pairs neighbouring features"),
    ({"rotary": (True, False)}, "rotary-layout", "It pairs neighbouring features"),
    ({"mask": None}, "mask-dropped", "It lacks the mask"),
    ({"is_inverted": True}, "mask-inverted", "keeps what it should hide"),
    ({"order": (1, 0, 2)}, "weights-swapped", "are swapped"),
    ({"skips": False}, "op-missing", "The source's Add"),
]


@pytest.mark.parametrize("fuses", ["neither", "the source", "the conversion"])
@pytest.mark.parametrize(("fault", "cause", "words"), FAULTS, ids=lambda each: str(each)[:30])
def test_a_fault_is_named_however_either_side_is_spelled(tmp_path, fault, cause, words, fuses):
    source, theirs = block(tmp_path, "source.onnx"), block(tmp_path, "theirs.onnx", **fault)
    source = as_fused(source) if fuses == "the source" else source
    theirs = scrambled(as_fused(theirs) if fuses == "the conversion" else theirs)
    found, _ = found_and_repaired(source, theirs, *inputs(SHAPE, (3, 6, 8)))
    assert list(found) == [cause] and words in found[cause]


def test_a_batch_size_that_three_reshapes_have_fixed(tmp_path):
    files = block(tmp_path, "source.onnx"), scrambled(block(tmp_path, "theirs.onnx", batch=2))
    found, step = found_and_repaired(*files, *inputs(SHAPE, (3, 6, 8)))
    assert list(found) == ["baked-shape"] and "fixes at 2 what the source leaves open" in found["baked-shape"]
    assert len(step.sites) == 3


@pytest.mark.parametrize(("total", "verdict"), [("Add(h, hidden)", "match"), ("Identity(h)", "mismatch")])
def test_a_feed_with_no_padding_does_not_hide_a_lost_mask(tmp_path, total, verdict):
    text = """main (float[1,8] x, float[1,8] mask) => (float[1,8] y) <float one = {1}, float low = {-1e4}> {
        h = MatMul(x, w)  gaps = Sub(one, mask)  hidden = Mul(gaps, low)  s = %s  y = Softmax(s) }"""
    np.savez(tmp_path / "feed.npz", **inputs((1, 8))[0], mask=np.ones((1, 8), F))
    files = texts(tmp_path, text, "Add(h, hidden)", total, w=random(8, 8))
    report = Comparison(*files, feed=tmp_path / "feed.npz").compare()
    assert report.verdict == verdict
    assert [(each.cause, each.sample) for each in report.faults] == [
        ("mask-dropped", "feed.npz, with its mask padded")
    ] * (verdict != "match")


def test_a_repair_leaves_the_rest_of_the_file_as_it_was(tmp_path):
    source, theirs = block(tmp_path, "source.onnx"), block(tmp_path, "theirs.onnx", activation="tanh")
    _, step = found_and_repaired(source, theirs)
    before, after = (
        {node.name: node for node in onnx.load(tmp_path / each).graph.node} for each in (theirs, "repaired.onnx")
    )
    changed = [before[name].op_type for name in before if before[name] != after.get(name)]
    assert sorted(changed) == ["Add", "Add", "Mul", "Mul", "Mul", "Mul", "Pow", "Tanh"] and len(step.sites) == 1


def texts(folder, text, right, wrong, opset=18, **weights):
    return [
        save_text(folder / f"{side}.onnx", text % each, opset, **weights) for side, each in enumerate((right, wrong))
    ]


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape) / 2


ROWS = "main (float[n,6,8] x) => (float[n,6,8] y) <int64[1] last = {2}, int64[1] middle = {1}> { h = MatMul(x, w) %s }"
QKV = "q = MatMul(h, w)  k = Tanh(h)  y = %s(q, k, h)"
FUSED_ATTENTION = "com.microsoft.MultiHeadAttention <num_heads = 2%s>"


@pytest.mark.parametrize(
    ("right", "wrong", "cause", "sentence"),
    [
        ("y = Elu(h)", "y = Selu(h)", "activation", "; the source has Elu (alpha 1)"),
        (
            "y = CumSum <reverse = 1> (h, last)",
            "y = CumSum(h, last)",
            "attribute",
            "Its CumSum's attribute reverse is 0; the source has 1",
        ),
        (
            "y = CumSum(h, last)",
            "y = CumSum(h, middle)",
            "constant",
            "Its CumSum's constant axis is 1; the source has 2",
        ),
        ("y = Sub(h, x)", "y = Sub(x, h)", "inputs-swapped", "Its Sub has x and h the wrong way round"),
        (
            "s = Add(h, x)  y = LayerNormalization <epsilon = 0.1> (s, g, g)",
            "y = com.microsoft.SkipLayerNormalization(h, x, g, g)",
            "epsilon",
            "Its epsilon is 1e-12; the source has 1e-1",
        ),
        (
            "s = Add(h, g)  y = Gelu(s)",
            "y = com.microsoft.FastGelu(h, g)",
            "gelu-approximation",
            "leave enable_gelu_approximation off in ONNX Runtime's optimiser",
        ),
        (
            QKV % "Attention <q_num_heads = 2, kv_num_heads = 2>",
            QKV % (FUSED_ATTENTION % ", scale = 0.25"),
            "attention-scale",
            "It scales its scores by 0.25 (1/√16); the source by 0.5 (1/√4)",
        ),
        (
            QKV % "Attention <q_num_heads = 2, kv_num_heads = 2, is_causal = 1>",
            QKV % (FUSED_ATTENTION % ""),
            "mask-dropped",
            "It is not causal",
        ),
    ],
)
def test_one_op_beside_the_sources(tmp_path, right, wrong, cause, sentence):
    files = texts(tmp_path, ROWS, right, wrong, 23, w=random(8, 8), g=random(8))
    found, _ = found_and_repaired(*files, *inputs(SHAPE, (1, 6, 8)))
    assert list(found) == [cause] and sentence in found[cause]


def test_a_runtimes_convolution_with_the_wrong_activation(tmp_path):
    text = "main (float[1,2,5,7] x) => (float[1,3,3,6] y) { %s }"
    sides = "h = Conv(x, w)  y = Tanh(h)", 'y = com.microsoft.FusedConv <activation = "Relu"> (x, w)'
    found, _ = found_and_repaired(*texts(tmp_path, text, *sides, w=random(3, 2, 3, 2)), *inputs((1, 2, 5, 7)))
    assert found == {"activation": "It applies Relu; the source has Tanh"}


def recurrent(folder, name, op, order, **attributes):
    net, count = Net(folder), len(order)
    w, r, b = net.array(2, count, 3, 5), net.array(2, count, 3, 3), net.array(2, 2, count, 3)
    weights = w[:, order].reshape(2, -1, 5), r[:, order].reshape(2, -1, 3), b[:, :, order].reshape(2, -1)
    y = net.op(
        op,
        net.input(4, 2, 5, declared=["length", 2, 5]),
        *weights,
        hidden_size=3,
        direction="bidirectional",
        **attributes,
    )
    return net.save(net.op("Tanh", y, name="y"), name=name)


@pytest.mark.parametrize(
    ("op", "order", "attributes", "cause", "sentence"),
    [
        ("LSTM", [0, 2, 3, 1], {}, "gate-order", "Its gates are in the order input, forget, cell, output; ONNX wants"),
        ("GRU", [1, 0, 2], {}, "gate-order", "Its gates are in the order reset, update, candidate; ONNX wants"),
        ("GRU", [0, 1, 2], {"linear_before_reset": 1}, "linear-before-reset", "It resets after the product"),
    ],
)
def test_a_recurrent_layer(tmp_path, op, order, attributes, cause, sentence):
    files = (
        recurrent(tmp_path, "source.onnx", op, sorted(order)),
        recurrent(tmp_path, "theirs.onnx", op, order, **attributes),
    )
    found, _ = found_and_repaired(*files, *inputs((7, 2, 5)))
    assert list(found) == [cause] and found[cause].startswith(sentence)


def test_a_traced_branch(tmp_path):
    text = "main (float[2,8] x) => (float[2,8] y) <float zero = {0}, float four = {4}> { %s  y = MatMul(h, w) }"
    branch = """low = ReduceMin <keepdims = 0> (x)  is_signed = Less(low, zero)
        h = If(is_signed) <then_branch = a () => (float[2,8] p) { p = Div(x, four) },
                           else_branch = b () => (float[2,8] q) { q = Identity(x) }>"""
    files, signed = texts(tmp_path, text, branch, "h = Div(x, four)", w=random(8, 8)), inputs((2, 8))[0]
    found, step = found_and_repaired(*files, signed, {"x": np.abs(signed["x"])})
    assert list(found) == ["traced-branch"] and "the then branch" in found["traced-branch"]
    assert step.sites[0].explanation.startswith("Graft")


def test_positions_that_were_stored_for_one_length(tmp_path):
    text = "main (float[n,8] x) => (float[n,8] y) <int64[1] zero = {0}> { %s  h = Add(x, p)  y = MatMul(h, w) }"
    sides = "count = Shape <end = 1> (x)  p = Slice(table, zero, count)", "p = Identity(few)"
    files = texts(tmp_path, text, *sides, table=random(99, 8), few=random(99, 8)[:5], w=random(8, 8))
    found, _ = found_and_repaired(*files, *inputs((5, 8), (9, 8)))
    assert list(found) == ["baked-shape"] and "a constant of 5×8" in found["baked-shape"]


def test_a_missing_output_comes_back_in_its_place_with_the_input_that_only_it_needs(tmp_path):
    both = "main (float[n,8] x, float[n,8] z) => (float[n,8] a, float[n,8] y) { y = MatMul(x, w)  a = Mul(y, z) }"
    files = texts(tmp_path, "%s", both, "main (float[n,8] x) => (float[n,8] y) { y = MatMul(x, w) }", w=random(8, 8))
    found, _ = found_and_repaired(*files, {"x": F(random(3, 8)), "z": F(random(4, 8)[:3])})
    assert list(found) == ["output-missing"]
    assert onnx.load(tmp_path / "repaired.onnx").graph.input[1].type.tensor_type.shape.dim[0].dim_param == "n"


def test_an_output_that_is_the_wrong_tensor_stays_right_for_its_readers(tmp_path):
    text = "main (float[3,8] x) => (float[3,8] a, float[3,8] y) { %s }"
    sides = "h = MatMul(x, w)  a = Tanh(h)  y = MatMul(h, w)", "a = MatMul(x, w)  y = MatMul(a, w)"
    found, _ = found_and_repaired(*texts(tmp_path, text, *sides, w=random(8, 8)), *inputs((3, 8)))
    assert len(found) == 1


def test_a_node_that_lacks_its_input_is_blamed_with_no_cause(tmp_path):
    text = "main (float[3,8] x) => (float[3,8] y) { h = MatMul(x, w)  y = Clip(%s) }"
    report = Comparison(*texts(tmp_path, text, 'h, "", top', '"", h, top', w=random(8, 8), top=0.5)).compare()
    assert [(fault.converted, fault.cause) for fault in report.faults] == [("y", None)]


def test_a_graft_in_another_rank_keeps_the_length_open(tmp_path):
    text = """main (float[n,m,8] x) => (float[n,m,8] y) <int64[4] heads = {0,0,2,4}> { %s }"""
    right = 'h = Reshape(x, heads)  p = MatMul(h, small)  y = Einsum <equation = "nmhd,hdf->nmf"> (p, big)'
    wrong = "p = MatMul(x, other)  y = MatMul(p, flat)"
    weights = {"small": random(4, 4), "big": random(2, 4, 8), "flat": random(2, 4, 8).reshape(8, 8)}
    files = texts(tmp_path, text, right, wrong, other=random(8, 8), **weights)
    found, step = found_and_repaired(*files, *inputs((2, 5, 8), (1, 3, 8)))
    assert list(found) == [None] and step.sites[0].explanation.startswith("Graft")
