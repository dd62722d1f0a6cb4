"""Rounding must pardon no fault, and a quantiser's habits must raise no alarm."""

import numpy as np
import onnx
import pytest
import quantised_models as models
from onnx import numpy_helper
from onnx_models import save_text
from onnxruntime.quantization import QuantType
from quantised_models import convnet, encoder, feed_of, pictures
from tf_models import array

from inspector import Comparison

DENSE = "main (float[9,64] x) => (float[9,96] y) { h = MatMul(x, w)  s = Add(h, b)  y = Tanh(s) }"
WEIGHTS, BIAS = array(64, 96) / 8, array(96) / 50
REDUCERS = {"int8": models.dynamic, "int4": models.packed, "float16": models.halved}


def faults(source, theirs, **options):
    report = Comparison(source, theirs, **options).compare()
    return report.verdict, [layer.source for layer in report.faults]


def edited(path, change):
    change(model := onnx.load(path))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("form", REDUCERS)
@pytest.mark.parametrize("fault", [None, "no bias", "scale", "rows"])
def test_a_fault_as_small_as_the_rounding_of_the_weights_is_found(tmp_path, form, fault):
    source = save_text(tmp_path / "source.onnx", DENSE, w=WEIGHTS, b=BIAS)
    step = {"int8": 0.01, "int4": 0.1, "float16": 0.002}[form]
    wrong = {
        "no bias": {"b": 0 * BIAS},
        "scale": {"w": WEIGHTS * np.float32(1 + 2 * step)},
        "rows": {"w": WEIGHTS[[1, 0, *range(2, 64)]]},
    }.get(fault, {})
    theirs = REDUCERS[form](save_text(tmp_path / "wrong.onnx", DENSE, **{"w": WEIGHTS, "b": BIAS} | wrong))
    expected = ("mismatch", ["s" if fault == "no bias" else "h"]) if fault else ("match", [])
    assert faults(source, theirs, feed=feed_of(tmp_path, [array(9, 64)])) == expected


def test_a_bias_of_zeros_in_float16_is_no_excuse_for_a_wide_layer(tmp_path):
    text = "main (float[2,2048] x) => (float[2,64] y) { y = Gemm(x, w, b) }"
    weights, bias = array(2048, 64), array(64) / 10
    source = save_text(tmp_path / "source.onnx", text, w=weights, b=bias)
    theirs = models.halved(save_text(tmp_path / "wrong.onnx", text, w=weights, b=0 * bias))
    assert faults(source, theirs) == ("mismatch", ["y"])


@pytest.mark.parametrize("place", [1, 2])
def test_a_product_that_reads_the_scale_or_zero_point_of_another_tensor(tmp_path, place):
    def cross(model):
        first, *_, last = (node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear")
        for node in model.graph.node:
            node.input[:] = [first.output[place] if name == last.output[place] else name for name in node.input]

    source = encoder(tmp_path)
    assert faults(source, edited(models.dynamic(source), cross)) == ("mismatch", ["b_down"])


def cast_the_codes(model):
    for index, node in reversed(list(enumerate(model.graph.node))):
        if node.op_type == "QuantizeLinear":
            cast = onnx.helper.make_node("Cast", [f"{node.output[0]}_raw"], node.output, to=onnx.TensorProto.INT8)
            node.output[0] += "_raw"
            model.graph.node.insert(index + 1, cast)


@pytest.mark.parametrize("ceiling", [None, 6, 1])
@pytest.mark.parametrize("habit", ["a pair for each reader", "symmetric", "casts"])
def test_the_habits_of_quantisers_raise_no_alarm(tmp_path, habit, ceiling):
    options = {"DedicatedQDQPair": habit == "a pair for each reader", "ActivationSymmetric": habit == "symmetric"}
    source, arrays = convnet(tmp_path, ceiling=ceiling), pictures()
    theirs = models.static(source, arrays, extra_options=options)
    theirs = edited(theirs, cast_the_codes) if habit == "casts" else theirs
    assert faults(source, theirs, feed=feed_of(tmp_path, arrays)) == ("match", [])


def test_a_dropped_clip_that_does_not_start_at_zero(tmp_path):
    text = "main (float[9,64] x) => (float[9,96] y) { h = MatMul(x, w)  c = Clip(h, low, high)  y = MatMul(c, v) }"
    source = save_text(tmp_path / "source.onnx", text, w=WEIGHTS, v=array(96, 96), low=-1, high=1)
    arrays = list(array(4, 9, 64))
    theirs = models.static(source, arrays, activation_type=QuantType.QUInt8)
    assert "Clip" not in [node.op_type for node in onnx.load(theirs).graph.node]
    assert faults(source, theirs, feed=feed_of(tmp_path, arrays)) == ("match", [])


@pytest.mark.parametrize(("root", "verdict"), [(2**0.5, "match"), (1.42, "mismatch")])
def test_a_rounded_constant_is_pardoned_and_a_wrong_one_is_not(tmp_path, root, verdict):
    text = """main (float[9,64] x) => (float[9,64] y) {
        d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half) }"""
    source = save_text(tmp_path / "source.onnx", text, root=2**0.5, one=1, half=0.5)
    theirs = models.halved(save_text(tmp_path / "other.onnx", text, root=root, one=1, half=0.5))
    assert numpy_helper.to_array(onnx.load(theirs).graph.initializer[0]).dtype == np.float16
    assert faults(source, theirs)[0] == verdict
