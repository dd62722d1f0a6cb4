"""Both kinds of int8 file: with a range for each tensor, and with int8 ops that keep no scale between them."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tflite_models
from onnx_models import Net
from oracle import run_onnx
from quantised_models import feed_of, pictures

from inspector import Comparison


def converted(folder, source, framework="ONNX"):
    arguments = ["", "-f", framework, "--modelFile", source, "--MNNModel", "theirs.mnn"]
    subprocess.run([sys.executable, "-c", f"import _tools; _tools.mnnconvert({arguments})"], cwd=folder, check=True)
    return folder / "theirs.mnn"


@pytest.mark.parametrize(
    ("flips", "spread", "causes"), [(False, 1, set()), (False, 0.2, {"range-clipped"}), (True, 1, {None})]
)
def test_a_range_for_each_tensor(tmp_path, flips, spread, causes):
    first, second = np.random.default_rng(0).normal(0, 0.2, (2, 3, 3, 8, 8)).astype(np.float32)

    def net(kernel):
        return lambda x: tf.nn.conv2d(tf.nn.relu(tf.nn.conv2d(x, first, 1, "SAME") + 0.1), kernel, 2, "SAME")

    shape, kernel = (1, 12, 10, 8), second[::-1] if flips else second
    source = tflite_models.converted(net(second), shape, tmp_path / "source.tflite")
    tflite_models.converted(net(kernel), shape, tmp_path / "int8.tflite", "int8", spread)
    feed = feed_of(tmp_path, tflite_models.samples(shape, 3))
    report = Comparison(source, converted(tmp_path, "int8.tflite", "TFLITE"), feed=feed).compare()
    assert ({layer.cause for layer in report.faults}, report.verdict == "match") == (causes, not causes)
    assert report.covered_layers == 2 and report.layer_costs[0].range


def with_int8_ops(folder, flipped=None, narrow=None):
    """Three convolutions, quantised as MNN's first quantiser did it. Its converter makes the file from JSON."""
    net, sizes = Net(folder), [3, 12, 16, 8]
    x, layers = net.input(1, 3, 10, 14), []
    for number in range(3):
        layers.append((net.array(sizes[number + 1], sizes[number], 3, 3) / 6, net.array(sizes[number + 1]) / 4))
        x = net.op("Relu", net.op("Conv", x, *layers[-1], pads=[1] * 4), name=f"t{number}")
    tensors = run_onnx(net.save("t0", "t1", "t2", name="all.onnx"), {"x": pictures()[0]})
    steps = [1 / 127, *(tensors[f"t{n}"].max() * (0.15 if n == narrow else 1.2) / 127 for n in range(3))]

    def op(kind, number, table, settings):
        ends = {"inputIndexes": [number - 1] if number else [], "outputIndexes": [number]}
        return {"type": kind, "name": f"op{number}", "main_type": table, "main": settings, **ends}

    ops = [op("Input", 0, "Input", {"dims": [1, 3, 10, 14]})]
    ops.append(op("FloatToInt8", 1, "QuantizedFloatParam", {"tensorScale": [127.0] * 3}))
    for number, (kernel, bias) in enumerate(layers):
        kernel, own = kernel[..., ::-1] if number == flipped else kernel, np.abs(kernel).max((1, 2, 3)) / 127
        codes = {
            "weight": np.rint(kernel / own[:, None, None, None]).astype(int).ravel().tolist(),
            "bias": np.rint(bias / own / steps[number]).astype(int).tolist(),
            "scale": (own * steps[number] / steps[number + 1]).tolist(),
        }
        window = {"padX": 1, "padY": 1, "kernelX": 3, "kernelY": 3, "relu": True}
        window |= {"inputCount": sizes[number], "outputCount": sizes[number + 1]}
        ops.append(op("ConvInt8", number + 2, "Convolution2D", {"common": window, "symmetricQuan": codes}))
    ops.append(op("Int8ToFloat", 5, "QuantizedFloatParam", {"tensorScale": [float(steps[3])] * 8}))
    (folder / "net.json").write_text(json.dumps({"oplists": ops, "tensorName": ["x", "q", "a", "b", "c", "t2"]}))
    return net.save(x), converted(folder, "net.json", "JSON")


@pytest.mark.parametrize(
    ("fault", "blamed"), [({}, []), ({"flipped": 1}, [("b", None)]), ({"narrow": 0}, [("a", "range-clipped")])]
)
def test_int8_ops_get_their_scales_from_the_source(tmp_path, fault, blamed):
    report = Comparison(*with_int8_ops(tmp_path, **fault), feed=feed_of(tmp_path, pictures())).compare()
    assert [(layer.converted, layer.cause) for layer in report.faults] == blamed
    assert {"t0", "t1", "t2"} <= {layer.source for layer in report.layers}
    assert blamed or min(layer.accumulated_snr for layer in report.layers) > 25
    assert blamed or (report.verdict == "match" and report.output_costs[0].snr > 25)
