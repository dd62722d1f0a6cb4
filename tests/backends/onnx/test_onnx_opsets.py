"""An export at another opset computes what the source does, or is refused."""

import numpy as np
import onnx
import pytest
from onnx_models import save_text
from oracle import Exported, run_onnx

from inspector import Conversion, InspectorError


def at_opset(folder, text, own, asked):
    conversion = Conversion(save_text(folder / "m.onnx", text, own))
    conversion.run_all()
    return Exported.of(conversion, folder / "out.onnx", opset=asked)


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < 28, reason="Mod takes floats from opset 28")
@pytest.mark.parametrize(("kind", "dtype"), [("float", "f4"), ("double", "f8"), ("float16", "f2"), ("int32", "i4")])
@pytest.mark.parametrize("asked", [13, 21])
def test_mod_keeps_the_divisors_sign(tmp_path, kind, dtype, asked):
    path = at_opset(
        tmp_path, f"g ({kind}[n, 1] x, {kind}[m] y) => ({kind}[n, m] z) {{ z = Mod(x, y) }}", 28, asked
    ).path
    x, y = np.array([[-7.5], [7.25], [0], [6], [-6]]).astype(dtype), np.array([3, -3, 2.5, -8]).astype(dtype)
    np.testing.assert_array_equal(run_onnx(path, {"x": x, "y": y})["z"], np.mod(x, y), strict=True)


def test_a_reshape_keeps_its_zeros(tmp_path):
    text = "g (float[a, b, c] x, int64[3] shape) => (float[?, ?, ?] y) { y = Reshape <allowzero = 1> (x, shape) }"
    path = at_opset(tmp_path, text, 18, 13).path
    for before, after in [
        ((0, 3, 4), (3, 4, 0)),
        ((2, 0, 4), (0, 0, 7)),
        ((2, 3, 4), (4, -1, 2)),
        ((2, 3, 0), (5, 0, 1)),
    ]:
        x = np.arange(np.prod(before), dtype="f").reshape(before)
        got = run_onnx(path, {"x": x, "shape": np.array(after)})["y"]
        np.testing.assert_array_equal(got, x.reshape(after), strict=True)


@pytest.mark.parametrize(("given", "target", "nodes"), [("2, 0, 4", "4, 2, 0", 3), ("n, 3, 4", "-1, 2, 2", 1)])
def test_a_constant_shape_needs_more_nodes_only_for_a_zero(tmp_path, given, target, nodes):
    text = f"g (float[{given}] x) => (float[?, ?, ?] y) <int64[3] s = {{{target}}}>"
    text += "{ y = Reshape <allowzero = 1> (x, s) }"
    exported, feed = at_opset(tmp_path, text, 18, 13), {"x": np.ones((2, 3 * (nodes == 1), 4), "f")}
    assert run_onnx(exported.path, feed)["y"].shape == run_onnx(tmp_path / "m.onnx", feed)["y"].shape
    assert (exported.ops.total() == 1) == (nodes == 1)


def test_a_scan_with_a_batch_axis_is_refused(tmp_path):
    text = """g (float[1, 2] start, float[1, 3, 2] x) => (float[1, 2] y) {
        y = Scan <num_scan_inputs = 1, body = b (float[2] sum, float[2] next) => (float[2] out) {
            out = Add(sum, next) }> ("", start, x) }"""
    with pytest.raises(InspectorError, match=r"y \(Scan\): it has a batch axis"):
        at_opset(tmp_path, text, 8, 13)
    assert not (tmp_path / "out.onnx").exists()
    assert at_opset(tmp_path, text, 8, None).ops == {"Scan": 1}
