"""Sources that round or have ties: a right conversion matches, and a wrong one does not."""

import re

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf_keras
from onnx import numpy_helper
from oracle import Exported
from tf_cases import CORNERS
from tf_models import array, convert, raw, save

from inspector import Comparison, Conversion

IMAGE, KERNEL = array(2, 12, 18, 3), array(2, 3, 3, 4)
fake_quant = tf.quantization.fake_quant_with_min_max_vars


def exported(folder, path, feeds, **options):
    np.savez(folder / "feed.npz", **feeds)
    conversion = Conversion(path, feed=folder / "feed.npz", **options)
    conversion.run_all()
    return Exported.of(conversion, folder / "out.onnx")


def faults(folder, source, converted):
    report = Comparison(source, converted, feed=folder / "feed.npz").compare()
    assert report.verdict == ("mismatch" if report.faults else "match")
    return [row.source for row in report.faults]


def network(low=-1.0, high=2.0, bits=8, narrow=False):
    """The mean of four values on a grid is often midway between two steps."""

    def build(x):
        pooled = tf.nn.avg_pool2d(fake_quant(x, -1.0, 2.0), 2, 2, "VALID")
        y = fake_quant(pooled, low, high, bits, narrow, name="second")
        return fake_quant(tf.nn.conv2d(y, fake_quant(KERNEL, -2.0, 2.5, narrow_range=True), 1, "SAME"), -6.0, 5.0)

    return build


def test_a_tie_may_go_either_way(tmp_path):
    path, _ = save(tmp_path, network(), IMAGE)
    result = exported(tmp_path, path, {"x0:0": IMAGE})
    assert (result.ops["QuantizeLinear"], result.ops["DequantizeLinear"], result.ops["Transpose"]) == (3, 4, 2)
    report = result.conversion.compare()
    assert report.verdict == "match"
    assert next(row for row in report.layers if row.source == "second:0").local_error > 1e-3
    assert faults(tmp_path, path, result.path) == []


@pytest.mark.parametrize("wrong", [{"high": 2.002}, {"low": -0.5}, {"bits": 7}, {"bits": 9}, {"narrow": True}], ids=str)
def test_another_grid_is_a_fault(tmp_path, wrong):
    converted = exported(tmp_path, save(tmp_path, network(**wrong), IMAGE)[0], {"x0:0": IMAGE}).path
    assert faults(tmp_path, save(tmp_path, network(), IMAGE)[0], converted) == ["second:0"]


def test_one_code_too_many_is_a_fault(tmp_path):
    def build(narrow):
        settings = {"range_given": True, "narrow_range": narrow, "name": "rounded"}
        return lambda x: tf.tanh(tf.quantization.quantize_and_dequantize_v2(x, -1.0, 1.0, **settings))

    converted = exported(tmp_path, save(tmp_path, build(False), IMAGE)[0], {"x0:0": IMAGE}).path
    assert faults(tmp_path, save(tmp_path, build(True), IMAGE)[0], converted) == ["rounded:0"]


def test_a_weight_at_a_tie_rounds_as_in_tensorflow(tmp_path):
    weights = np.arange(-7.5, 7, dtype=np.float32).reshape(3, 5) / 64
    convert(tmp_path, lambda x: x @ fake_quant(weights, -2.0, 127 / 64), array(4, 3), verify=True)


def test_the_first_version_of_quantise_and_dequantise(tmp_path):
    """TensorFlow runs it only in a graph of a version that old."""
    settings = {"input_min": -1.0, "input_max": 2.0, "range_given": True}
    path, names = save(tmp_path, lambda x: raw.QuantizeAndDequantizeV2(input=x, **settings), IMAGE)
    graph_def = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    node = next(node for node in graph_def.node if node.op == "QuantizeAndDequantizeV2")
    node.op, graph_def.versions.producer = "QuantizeAndDequantize", 21
    del node.input[1:]
    for key in ("axis", "narrow_range", "round_mode"):
        del node.attr[key]
    node.attr["input_min"].f, node.attr["input_max"].f = -1, 2
    path.write_bytes(graph_def.SerializeToString())
    assert exported(tmp_path, path, {"x0:0": IMAGE}, outputs=names).conversion.compare().verdict == "match"


def detector(overlap):
    return lambda boxes, scores: tf.image.combined_non_max_suppression(boxes, scores, 6, 15, overlap, 0.1)


@pytest.mark.parametrize("head", [tf.identity, tf.tanh], ids=["output", "inner"])
def test_equal_scores_leave_a_detector_unchecked(tmp_path, head):
    scores = np.round(np.abs(array(2, 12, 3)), 1) + 0.01
    path, _ = save(tmp_path, lambda *both: head(detector(0.3)(*both)[0]), CORNERS, scores)
    report = exported(tmp_path, path, {"x0:0": CORNERS, "x1:0": scores}).conversion.compare()
    assert report.verdict == "incomplete" and "equal scores" in str([row.note for row in report.layers])


def test_another_overlap_is_a_fault(tmp_path):
    scores = 0.5 + np.random.default_rng(0).permutation(72).astype(np.float32).reshape(2, 12, 3) * 1e-6
    path, _ = save(tmp_path, detector(0.05), CORNERS, scores)
    converted = exported(tmp_path, path, {"x0:0": CORNERS, "x1:0": scores}).path
    assert faults(tmp_path, save(tmp_path, detector(0.6), CORNERS, scores)[0], converted)


@pytest.mark.parametrize(("library", "name"), [(keras, "m.keras"), (tf_keras, "m.h5")])
def test_mixed_float16(tmp_path, library, name):
    """The pool has more terms than a running sum in float16 can take."""
    library.utils.set_random_seed(1)
    layers, half = library.layers, {"dtype": "mixed_float16"}
    x = y = library.Input((70, 90, 3), name="x")
    for layer in (
        layers.Conv2D(6, (3, 2), bias_initializer="random_normal", name="first", **half),
        layers.BatchNormalization(moving_mean_initializer="random_normal", **half),
        layers.ReLU(**half),
        layers.GlobalAveragePooling2D(**half),
        layers.Dense(5, **half),
        layers.Dense(3, name="last"),
    ):
        y = layer(y)
    library.Model(x, y).save(str(tmp_path / name))
    result = exported(tmp_path, tmp_path / name, {"x": array(2, 70, 90, 3)})
    assert result.conversion.compare().verdict == "match"
    assert faults(tmp_path, tmp_path / name, result.path) == []
    # The last layer is in float32, and is held to that.
    for shape, factor, blamed in (((6, 3, 3, 2), 1.02, "first|FusedBatchNorm"), ((5, 3), 1.0002, "last")):
        model = onnx.load(result.path)
        weight = next(each for each in model.graph.initializer if tuple(each.dims) == shape)
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * factor, weight.name))
        onnx.save(model, tmp_path / "wrong.onnx")
        (fault,) = faults(tmp_path, tmp_path / name, tmp_path / "wrong.onnx")
        assert re.search(blamed, fault)
