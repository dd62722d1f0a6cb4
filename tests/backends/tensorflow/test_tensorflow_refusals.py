"""What ONNX cannot express is `unsupported`, with a reason. It is never an invalid graph or a mismatch."""

import numpy as np
import pytest
import tensorflow as tf
from tf_models import array, feeds_of, raw, save

from inspector import Conversion

X, WORDS = array(3, 8), np.array(["b", "a"], object)
CASES = {
    "complex output": (lambda x: tf.signal.rfft(x) * 2, X, "is an output"),
    "complex Tanh": (lambda x: tf.abs(tf.tanh(tf.complex(x, x))), X, "Tanh does not take complex64"),
    "complex Prod": (lambda x: tf.abs(tf.reduce_prod(tf.complex(x, x), 1)), X, "tensor(complex64)"),
    "string Add": (lambda x: x + x, WORDS, "Add does not take string"),
    "bfloat16 Sin": (lambda x: tf.cast(tf.sin(tf.cast(x, tf.bfloat16)), tf.float32), X, "Sin does not take bfloat16"),
    "long integers": (lambda x: tf.math.cumprod(x), np.arange(1, 5), "axis of fixed length"),
    "computed band": (lambda x: raw.MatrixDiagPartV3(input=x, k=tf.shape(x)[0], padding_value=0.0), X, "at run time"),
}


@pytest.mark.parametrize("case", CASES)
def test_is_unsupported(tmp_path, case):
    build, x, reason = CASES[case]
    path, _ = save(tmp_path, build, x, dynamic=True)
    np.savez(tmp_path / "feed.npz", **feeds_of([x.astype(str) if x.dtype == object else x]))
    conversion = Conversion(path, feed=tmp_path / "feed.npz")
    conversion.run_all()
    assert reason in " ".join(each.reason for each in conversion.unsupported())
    assert conversion.compare().verdict == "incomplete"


def test_a_complex_input_is_unsupported(tmp_path):
    conversion = Conversion(save(tmp_path, lambda z: tf.abs(z * z), X.astype(np.complex64))[0])
    conversion.run_all()
    assert "not made from real ones" in conversion.unsupported()[0].reason
