"""Each layer's tolerance follows from its own arithmetic."""

import numpy as np
import pytest
from onnx_models import blamed, compare_texts
from tf_models import array

from inspector import Comparison


def test_one_gelu_for_the_other(tmp_path):
    text = 'main (float[8,50] x) => (float[8,50] y) { h = MatMul(x, w)  g = Gelu<approximate = "%s">(h)  y = Neg(g) }'
    report = compare_texts(tmp_path, text % "none", text % "tanh", 20, w=array(50, 50))
    assert report.faults[0].local_error < 1e-4
    assert blamed(report) == ["g"]
    assert Comparison(tmp_path / "0.onnx", tmp_path / "1.onnx", tolerance=1e-3).compare().verdict == "match"


def test_an_epsilon_that_moves_the_result_by_less_than_1e_4(tmp_path):
    text = "main (float[2,4,5,6] x) => (float[2,4,5,6] y) { y = BatchNormalization<epsilon = %s>(x, g, b, m, v) }"
    g, b, m = array(3, 4)
    report = compare_texts(tmp_path, text % "1e-3", text % "1e-5", g=g, b=b, m=m, v=[9, 12, 10, 15])
    assert blamed(report) == ["y"] and report.faults[0].local_error < 1e-4


def test_large_boxes_do_not_hide_the_scores_beside_them(tmp_path):
    text = """main (float[1,4,50] x) => (float[1,8,50] y) {
        boxes = Mul(x, size)  s = Sigmoid(x)  scores = Mul(s, gain)  y = Concat<axis = 1>(boxes, scores) }"""
    assert blamed(compare_texts(tmp_path, text, text, size=640, gain=(1, 1.001))) == ["scores"]


@pytest.mark.parametrize(("factor", "verdict"), [(1, "match"), (1.01, "mismatch")])
def test_a_layer_that_magnifies_rounding_gets_room_for_that_alone(tmp_path, factor, verdict):
    text = "main (float[4,9] x) => (float[4,9] y) { %s  y = Sin(far) }"
    source, theirs = text % "far = Mul(x, a)", text % "half = Mul(x, b)  far = Mul(half, c)"
    report = compare_texts(tmp_path, source, theirs, a=3000, b=3000 / 7, c=7 * factor)
    assert report.verdict == verdict


def test_a_chaotic_model_is_no_mismatch_for_its_own_conditioning(tmp_path):
    def chain(step):
        steps = (f"{step.format(n=n)}  x{n + 1} = Sin(m{n})" for n in range(16))
        return f"main (float[4,9] x0) => (float[4,9] x16) {{ {'  '.join(steps)} }}"

    source, theirs = chain("m{n} = Mul(x{n}, a)"), chain("m{n} = Div(x{n}, b)")
    report = compare_texts(tmp_path, source, theirs, a=7, b=np.float32(1 / 7))
    assert report.verdict == "match" and report.layers[-1].error > 1e-3
    assert "rounding in the inputs alone" in report.layers[-1].note


@pytest.mark.parametrize(("shift", "verdict"), [(0, "match"), (2e-3, "mismatch")])
def test_constants_that_cancel_in_the_source_and_are_folded_in_the_conversion(tmp_path, shift, verdict):
    source = "main (float[40,3] x) => (float[40,3] y) { up = Gemm(x, w, big)  y = Sub(up, big) }"
    theirs = "main (float[40,3] x) => (float[40,3] y) { y = Gemm(x, w, rest) }"
    weights = {"w": np.eye(3) + 0.3, "big": [0, 900, 0], "rest": [0, shift, 0]}
    assert compare_texts(tmp_path, source, theirs, **weights).verdict == verdict
