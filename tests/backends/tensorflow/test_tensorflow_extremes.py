"""Tiny results and the ends of the integers, element by element against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import run_onnx
from tf_models import array, convert, raw, run_tf

SMALL = np.geomspace(1e-30, 0.99, 3000)
ARGUMENTS = {
    "Log1p": [*SMALL, *-SMALL, *np.geomspace(1, 1e37, 300), 0, -1, -2, np.inf, np.nan],
    "Expm1": [*SMALL, *-SMALL, *np.linspace(-110, 80, 900), 0, 800, np.inf, -np.inf, np.nan],
    "Erfc": [*SMALL, *-SMALL, *np.linspace(-6, 9, 6000), 4, 0, 12, 20, 26, 40, 1e30, np.inf, -np.inf, np.nan],
}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-12), ("float16", 2e-3)])
@pytest.mark.parametrize("op", ARGUMENTS)
def test_small_results_keep_their_digits(tmp_path, op, dtype, tolerance):
    def build(x):
        return getattr(raw, op)(x=x)

    path = convert(tmp_path, build, np.array([1e-4, 0.3], dtype), dynamic=True, tolerance=tolerance, verify=True).path
    with np.errstate(over="ignore"):
        x = np.array(ARGUMENTS[op]).astype(dtype)
    (got,), (want,) = run_onnx(path, {"x0:0": x}).values(), run_tf(build, x).values()
    np.testing.assert_allclose(got, want, tolerance, np.finfo(dtype).tiny, strict=True)


def test_gelu_keeps_the_form_that_runtimes_know(tmp_path):
    ops = convert(tmp_path, tf.nn.gelu, array(3, 5) * 3, verify=True).ops
    assert ops["Erf"] == 1 and ops.total() < 8


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
@pytest.mark.parametrize("op", ["FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod"])
def test_division_at_the_ends_of_the_integers(tmp_path, op, dtype):
    if op == "TruncateMod" and dtype in ("int8", "int16"):
        pytest.skip("TensorFlow has no such kernel")
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([low, low + 1, low + 2, -7, -1, 0, 1, 7, high - 1, high], dtype)[:, None]
    y = np.array([low, low + 1, -7, -3, -2, 1, 2, 3, 7, high], dtype)
    convert(tmp_path, lambda x, y: getattr(raw, op)(x=x, y=y), x, y)
