"""The layer that is wrong gets the blame, and every node is accounted for."""

import json

import numpy as np
import pytest
from onnx_models import blamed, compare_texts
from tf_models import array

ATTENTION = """main (float[2,5,8] x) => (float[2,5,8] y) {
    q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)  kt = Transpose<perm = [0, 2, 1]>(k)
    scores = MatMul(q, kt)  scaled = Mul(scores, scale)  p = Softmax(scaled)  mixed = MatMul(p, v)
    out = MatMul(mixed, wo)  y = Tanh(out) }"""
FUSED = """main (float[2,5,8] x) => (float[2,5,8] y) {
    mixed = com.microsoft.Attention<num_heads = 1, scale = %s>(x, qkv, zeros)
    out = MatMul(mixed, wo)  y = Tanh(out) }"""
Q, K, V, OUT = array(4, 8, 8) / 3
WEIGHTS = {"wq": Q, "wk": K, "wv": V, "wo": OUT, "scale": 0.25, "qkv": np.hstack([Q, K, V]), "zeros": np.zeros(24)}


def test_swapped_queries_and_keys_blame_nothing_after_the_scores(tmp_path):
    report = compare_texts(tmp_path, ATTENTION, ATTENTION, **WEIGHTS | {"wq": (Q, K), "wk": (K, Q)})
    assert report.faults and set(blamed(report)) <= {"q", "k", "kt", "scores"}


def test_a_fused_attention_is_checked_and_blamed_as_one_layer(tmp_path):
    right = compare_texts(tmp_path, ATTENTION, FUSED % 0.25, **WEIGHTS)
    assert (right.verdict, right.covered_layers, right.weighted_layers) == ("match", 2, 2)
    assert blamed(compare_texts(tmp_path, ATTENTION, FUSED % 0.35, **WEIGHTS)) == ["mixed"]


def test_a_tensor_that_nearly_agrees_is_not_pardoned_by_the_next_pair(tmp_path):
    text = "main (float[3,6] x) => (float[3,6] y) { h = MatMul(x, w)  y = Sign(h) }"
    assert blamed(compare_texts(tmp_path, text, text, w=(array(6, 6), array(6, 6) * 1.0005))) == ["h"]


@pytest.mark.parametrize("wrong", ["1, 24", "5, 5"])
def test_a_wrong_reshape_is_blamed_whether_or_not_it_runs(tmp_path, wrong):
    text = """main (float[2,3,4] x) => (float[2,5] y) <int64[2] to = {%s}> {
        s = Sin(x)  flat = Reshape(s, to)  h = MatMul(flat, w)  y = Tanh(h) }"""
    assert blamed(compare_texts(tmp_path, text % "2, 12", text % wrong, w=array(12, 5))) == ["flat"]


def test_a_scan_in_the_place_of_a_cumulative_sum(tmp_path):
    source = "main (float[5,3] x) => (float[5,3] y) <int64 axis = {0}> { s = Sin(x)  c = CumSum(s, axis)  y = Exp(c) }"
    theirs = """main (float[5,3] x) => (float[5,3] y) { s = Sin(x)
        last, c = Scan<num_scan_inputs = 1, body = b (float[3] sum, float[3] row) => (float[3] new, float[3] out) {
            new = %s(sum, row)  out = Identity(new) }>(zeros, s)
        y = Exp(c) }"""
    assert compare_texts(tmp_path, source, theirs % "Add", zeros=np.zeros(3)).verdict == "match"
    assert blamed(compare_texts(tmp_path, source, theirs % "Sub", zeros=np.zeros(3))) == ["c"]


def test_layers_after_a_custom_op_are_paired_again(tmp_path):
    text = """main (float[3,6] x) => (float[3,6] y) {
        a = MatMul(x, w)  b = %s(a)  c = MatMul(b, v)  d = Sin(c)  e = MatMul(d, u)  y = Cos(e) }"""
    w, v, u = array(3, 6, 6)
    report = compare_texts(tmp_path, text % "Tanh", text % "acme.Mystery", w=w, v=v, u=u)
    statuses = {layer.converted: layer.status for layer in report.layers}
    assert (report.verdict, statuses["b"], statuses["c"], statuses["y"]) == ("incomplete", "unchecked", "ok", "ok")
    assert blamed(compare_texts(tmp_path, text % "Tanh", text % "acme.Mystery", w=w, v=v, u=(u, u.T))) == ["e"]


def test_an_extra_input_that_nothing_reads(tmp_path):
    text = "main (float[3,6] x%s) => (float[3,6] y) { y = Sin(x) }"
    assert compare_texts(tmp_path, text % "", text % ", int64[1,9] token_type_ids").verdict == "match"


def test_the_verdict_line_tells_of_another_axis_order_and_the_figures_are_labelled(tmp_path, cli):
    source = "main (float[1,5,7,3] x) => (float[1,5,7,3] y) { y = Sin(x) }"
    summary = compare_texts(tmp_path, source, source.replace("5,7,3", "3,5,7")).summary()
    assert "the input x has the axis order [0, 3, 1, 2]" in summary and "the output y has" in summary
    code, said = cli("compare", tmp_path / "0.onnx", tmp_path / "1.onnx", "--report", tmp_path / "r.json")
    assert code == 0 and said.splitlines()[-1].startswith(summary)
    assert {"local", "accumulated"} == json.loads((tmp_path / "r.json").read_text())["figures"].keys()


def test_a_clip_that_saturates_does_not_pardon_the_sum_before_it(tmp_path):
    text = """main (float[3,6] x) => (float[3,6] y) <float low = {-2}, float high = {-1}> {
        s = Sin(x)  h = Add(s, b)  y = Clip(h, low, high) }"""
    assert compare_texts(tmp_path, text, text, b=np.full(6, 3)).verdict == "match"
    assert compare_texts(tmp_path, text, text, b=(np.full(6, 3), np.full(6, 2))).verdict != "match"


def test_a_tensor_that_only_looks_like_another_leads_to_no_blame(tmp_path):
    """tanh(x) is nearly x here, so the swapped halves look unswapped. The sign has moved into the table."""
    text = """main (float[9,1] x) => (float[9,2] y) { a = Mul(x, tiny)  b = Tanh(a)  both = Concat<axis = 1>(a, b)
        %s  turned = Mul(swapped, table)  y = Add(both, turned) }"""
    source, theirs = "n = Neg(b)  swapped = Concat<axis = 1>(n, a)", "swapped = Concat<axis = 1>(b, a)"
    report = compare_texts(tmp_path, text % source, text % theirs, tiny=0.01, table=([0.8, 0.3], [-0.8, 0.3]))
    assert report.verdict == "match"


def test_a_bound_for_each_channel_does_not_pardon_the_sum_before_it(tmp_path):
    text = "main (float[40,3] x) => (float[40,3] y) { s = Sin(x)  h = Add(s, b)  y = Max(h, floor) }"
    assert compare_texts(tmp_path, text, text, b=([0, 0, 0], [0.5, 0, 0]), floor=[5, 6, 7]).verdict != "match"


@pytest.mark.parametrize(
    ("before", "activation", "verdict"),
    [
        ("Sinh(x)", "Clip(h, low, high)", "mismatch"),
        ("Neg(x)", "Clip(h, low, high)", "incomplete"),
        ("Cosh(x)", "LeakyRelu(h)", "incomplete"),
        ("Tanh(x)", "Clip(h, low, high)", "match"),
        ("Exp(x)", "Relu(h)", "match"),
    ],
)
def test_a_lost_activation_that_no_sample_reaches_is_a_doubt_unless_no_input_can(tmp_path, before, activation, verdict):
    text = f"main (float[3,6] x) => (float[3,6] y) {{ h = {before}  a = %s  y = Atan(a) }}"
    bounds = {"low": -5000, "high": 5000}
    assert compare_texts(tmp_path, text % activation, text % activation, **bounds).verdict == "match"
    assert compare_texts(tmp_path, text % activation, text % "Identity(h)", **bounds).verdict == verdict


def test_a_layer_that_is_blind_on_each_sample_for_another_reason_stays_in_doubt(tmp_path):
    text = "main (float[3,6] x) => (float[3,6] y) { r = Relu(x)  h = MatMul(r, w)  y = Add(h, x) }"
    w = np.vstack([np.zeros(6), array(5, 6)])
    np.save(tmp_path / "no input.npy", -np.abs(array(3, 6)))
    np.save(tmp_path / "no result.npy", np.abs(array(3, 6)) * np.float32([1, -1, -1, -1, -1, -1]))
    report = compare_texts(tmp_path, text, text, feed=[tmp_path / "no input.npy", tmp_path / "no result.npy"], w=w)
    assert (report.verdict, report.covered_layers) == ("incomplete", 0)


@pytest.mark.parametrize("added", ["Clip(h, low, high)", "Min(h, high)", "Max(h, low)"])
def test_a_bound_that_only_the_conversion_has_is_no_match_unless_no_input_can_reach_it(tmp_path, added):
    text, bounds = (
        "main (float[3,6] x) => (float[3,6] y) { h = %s(x)  a = %s  y = Atan(a) }",
        {"low": -9e3, "high": 9e3},
    )
    assert compare_texts(tmp_path, text % ("Neg", "Identity(h)"), text % ("Neg", added), **bounds).verdict != "match"
    assert compare_texts(tmp_path, text % ("Sin", "Identity(h)"), text % ("Sin", added), **bounds).verdict == "match"


def test_the_verdict_line_tells_of_renamed_inputs_that_changed_places(tmp_path):
    text = "main (float[3,6] %s, float[3,6] %s) => (float[3,6] y) { y = Sub(%s, %s) }"
    assert compare_texts(tmp_path, text % tuple("abab"), text % tuple("pqpq")).conditions == ()
    assert (
        "its input p stands for the source's b"
        in compare_texts(tmp_path, text % tuple("abab"), text % tuple("pqqp")).summary()
    )
