"""A fault in a Loop or an If is found at its node in the body."""

import numpy as np
import pytest
from onnx_models import compare_texts, save_text
from oracle import run_onnx
from tf_models import array
from window_user import user_fixture  # noqa: F401

from inspector import Comparison, Conversion

CELL = """main (float[20,2,4] x) => (float[20,2,4] y) <int64 count = {20}, bool on = {1}, int64 late = {14}> {
    s = Sin(x)
    last, all = Loop(count, on, zeros) <body = cell (int64 i, bool go, float[2,4] h)
        => (bool more, float[2,4] new, float[2,4] out) {
        more = Identity(go)  step = Gather(s, i)
        ["from_input"] a = MatMul(step, w)  ["from_state"] b = MatMul(h, u)
        sum = Add(a, b)  ["squash"] new = %s  out = Identity(new) }>
    y = Exp(all) }"""
RIGHT, (W, U) = CELL % "Tanh(sum)", array(2, 4, 4) / 2
ZEROS = np.zeros((2, 4))


@pytest.mark.parametrize(
    ("weights", "node", "iteration"),
    [({"w": (W, W.T), "u": U}, "from_input", 1), ({"w": W, "u": (U, U.T)}, "from_state", 2)],
)
def test_wrong_weights_show_at_the_first_iteration_that_uses_them(tmp_path, weights, node, iteration):
    (fault,) = compare_texts(tmp_path, RIGHT, RIGHT, zeros=ZEROS, **weights).faults
    assert (fault.converted, fault.node, fault.iteration, fault.cause) == ("all", node, iteration, "kernel-transposed")
    comparison = Comparison(tmp_path / "0.onnx", tmp_path / "1.onnx")
    comparison.repair()
    assert comparison.export(tmp_path / "fixed.onnx").verdict == "match"
    fixed, source = (run_onnx(tmp_path / name, {"x": array(20, 2, 4)})["y"] for name in ("fixed.onnx", "0.onnx"))
    np.testing.assert_allclose(fixed, source, 1e-5)


def test_a_fault_that_only_a_late_iteration_shows(tmp_path):
    clamped = RIGHT.replace("step = Gather(s, i)", 'j = Min(i, late)  ["pick"] step = Gather(s, j)')
    (fault,) = compare_texts(tmp_path, RIGHT, clamped, zeros=ZEROS, w=W, u=U).faults
    assert fault.iteration == 16 and "from iteration 16 on" in fault.note


def test_a_fault_in_the_branch_that_is_taken(tmp_path):
    text = """main (float[2,4] x, bool flag) => (float[2,4] y) { y = If(flag) <
        then_branch = a () => (float[2,4] t) { s = Sin(x)  ["dense"] m = MatMul(s, w)  t = Cos(m) },
        else_branch = b () => (float[2,4] e) { e = Abs(x) }> }"""
    (fault,) = compare_texts(tmp_path, text, text, w=(W, W * 1.01)).faults
    assert (fault.node, fault.iteration) == ("dense", None) and fault.note.startswith("In its branch, m is wrong")


def test_an_edit_in_our_own_loop_is_located(tmp_path):
    conversion = Conversion(save_text(tmp_path / "m.onnx", RIGHT, zeros=ZEROS, w=W, u=U))
    conversion.edit("bypass", {"node": "squash"})
    (fault,) = conversion.compare().faults
    assert fault.iteration == 1 and fault.node in conversion.current.nodes


def test_the_window_goes_into_the_body(user, tmp_path):
    compare_texts(tmp_path, RIGHT, RIGHT, zeros=ZEROS, w=W, u=(U, U.T))
    user.window.open_model(tmp_path / "0.onnx", tmp_path / "1.onnx")
    user.wait()
    user.wait()
    workspace = user.window.workspace
    assert workspace.selected == "from_state" and workspace.view.path
    assert "from iteration 2 on" in user.window.faults.list.item(0).text()
