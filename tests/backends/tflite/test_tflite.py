"""A .tflite file as a source, held to LiteRT, and as the conversion of a Keras model."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from oracle import Exported, run_onnx
from tflite_models import KINDS, converted, run_litert, samples, small_net

from inspector import Comparison, Conversion, InspectorError

SHAPE = (1, 12, 10, 3)
KERNEL = samples((2, 4, 6), 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("tflite"), small_net()
    model.save(folder / "net.keras")
    np.save(folder / "feed.npy", samples(SHAPE)[3])
    for kind in KINDS:
        converted(model, SHAPE, folder / f"{kind}.tflite", kind)
    return folder


def exported(file, tmp_path):
    conversion = Conversion(file)
    conversion.run_all()
    return Exported.of(conversion, tmp_path / "m.onnx")


def windows(x):
    return (
        *(
            tf.nn.conv2d(x, KERNEL, 1, "SAME", dilations=2),
            tf.nn.relu6(tf.nn.conv2d(x, KERNEL[:, :, :2], (2, 1), "VALID")),
        ),
        *(tf.nn.depthwise_conv2d(x, KERNEL[..., :2], (1, 2, 2, 1), "SAME"), tf.nn.max_pool2d(x, (3, 2), 2, "SAME")),
        *(tf.image.resize(x, (9, 14)), tf.image.resize(x, tf.shape(x)[1:3] * 2, "nearest"), tf.nn.depth_to_space(x, 2)),
        *(tf.pad(x, [(0, 0), (1, 2), (0, 1), (0, 0)], "REFLECT"), tf.nn.local_response_normalization(x, 1)),
    )


def elements(x):
    return (
        *(tf.nn.gelu(x, True), x * tf.nn.relu6(x + 3) / 6, tf.nn.l2_normalize(x, -1), tf.nn.softmax(x)),
        *(
            tf.clip_by_value(x, -1, 1),
            tf.where(x > 0, x // 0.3, tf.nn.elu(x)),
            tf.math.rsqrt(tf.abs(x) + 1),
            tf.cumsum(x, 1),
        ),
        *(tf.reduce_max(x, (1, 2)), tf.argmax(x, 2), *tf.math.top_k(x, 2), tf.one_hot(tf.argmin(x, 3), 4)),
    )


def moves(x):
    return (
        *(
            x[:, ::-1, 1:5:2, 0],
            *tf.split(x, [1, 3], 3),
            *tf.unstack(x, axis=3),
            tf.stack([x, -x], 2),
            tf.tile(x, (1, 2, 1, 1)),
        ),
        *(tf.gather(x, [2, 0], axis=2), tf.matmul(x, x, transpose_b=True), tf.reshape(x, (-1, 4)) @ KERNEL[0, 0]),
    )


def control(x):
    grown = tf.while_loop(lambda n, y: n < tf.shape(x)[1], lambda n, y: (n + 1, tf.tanh(y) + x), (0, x))[1]
    return (tf.cond(tf.reduce_mean(x) > 0, lambda: grown * 2, lambda: tf.abs(grown)),)


@pytest.mark.parametrize("function", [windows, elements, moves, control])
def test_the_export_computes_what_litert_does(function, tmp_path):
    file = converted(function, (None, None, None, 4), tmp_path / "m.tflite")
    result = exported(file, tmp_path)
    for x in (samples((7, 10, 4), 1), samples((12, 9, 4), 2)):
        for (name, got), want in zip(run_onnx(result.path, {"image": x}).items(), run_litert(file, x), strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), name
            np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-5, err_msg=name)
    assert result.conversion.compare().verdict == "match"


@pytest.mark.parametrize("kind", KINDS)
def test_each_precision_converts(folder, kind, tmp_path):
    result, x = exported(folder / f"{kind}.tflite", tmp_path), samples(SHAPE)[0]
    (got,), (want,) = run_onnx(result.path, {"image": x}).values(), run_litert(folder / f"{kind}.tflite", x)
    np.testing.assert_allclose(got, want, atol=1e-5 if "float" in kind else 0.04)
    assert (result.ops["QuantizeLinear"] > 0) == kind.startswith("int")
    assert result.conversion.compare().verdict == "match"


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_conversion_matches_in_each_precision(folder, kind):
    report = Comparison(folder / "net.keras", folder / f"{kind}.tflite", feed=folder / "feed.npy").compare()
    assert report.verdict == "match", report.notes


@pytest.mark.parametrize("kind", ["float", "int8"])
def test_a_wrong_layer_is_named_with_what_to_change(folder, kind, tmp_path):
    wrong = converted(small_net(slope=0.7), SHAPE, tmp_path / "m.tflite", kind)
    comparison = Comparison(folder / "net.keras", wrong, feed=folder / "feed.npy")
    (fault,) = comparison.compare().faults
    assert "leaky" in fault.source and fault.cause == "activation" and "has this activation" in fault.note
    with pytest.raises(InspectorError, match="convert it again"):
        comparison.repair()
    with pytest.raises(InspectorError, match="not ONNX"):
        comparison.keep_in_float([fault.converted])


def test_calibration_on_other_inputs_is_named(folder, tmp_path):
    wrong = converted(small_net(), SHAPE, tmp_path / "m.tflite", "int8", spread=0.1)
    faults = Comparison(folder / "net.keras", wrong, feed=folder / "feed.npy").compare().faults
    assert {fault.cause for fault in faults} == {"range-clipped"} and "representative_dataset" in faults[0].note


def test_a_range_that_tflite_prescribes_is_not_blamed(tmp_path):
    def network(x):
        return tf.nn.softmax(tf.reshape(tf.nn.conv2d(x, KERNEL / 100, 1, "SAME"), (1, -1)))

    shape = (1, 12, 14, 4)
    graph = tf.function(network).get_concrete_function(tf.TensorSpec(shape, name="image")).graph
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.save(tmp_path / "feed.npy", samples(shape)[0])
    file = converted(network, shape, tmp_path / "m.tflite", "int8")
    report = Comparison(tmp_path / "m.pb", file, feed=tmp_path / "feed.npy").compare()
    assert report.verdict == "incomplete" and "keeps an SNR of only" in report.notes[0]


def test_a_flex_op_is_unchecked_and_the_layers_after_it_are_not(tmp_path):
    def network(x, last):
        return last(tf.nn.conv2d(tf.math.erf(tf.nn.conv2d(x, KERNEL[..., :4], 1, "SAME")), KERNEL, 1, "SAME"))

    shape = (1, 5, 6, 4)
    graph = tf.function(lambda x: network(x, tf.tanh)).get_concrete_function(tf.TensorSpec(shape, name="image")).graph
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for last, verdict in ((tf.tanh, "incomplete"), (tf.sigmoid, "mismatch")):
        file = converted(lambda x, last=last: network(x, last), shape, tmp_path / f"{verdict}.tflite", flex=True)
        report = Comparison(tmp_path / "m.pb", file).compare()
        assert (report.verdict, [fault.source for fault in report.faults]) == (
            verdict,
            ["Identity:0"] * (last is tf.sigmoid),
        )
    assert "FlexErf" in [node.op_type for node in Conversion(file).current.model.graph]


def test_converting_imports_no_framework(folder, tmp_path):
    heavy = "{'tensorflow', 'ai_edge_litert.interpreter'}"
    code = f"import sys, inspector.cli as c; c.main(sys.argv[1:]); print({heavy} & set(sys.modules))"
    command = [sys.executable, "-c", code, "convert", folder / "int8.tflite", tmp_path / "m.onnx", "--no-verify"]
    assert subprocess.check_output(command, text=True).endswith("set()\n") and (tmp_path / "m.onnx").exists()
