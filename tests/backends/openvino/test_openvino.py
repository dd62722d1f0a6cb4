"""IR files from OpenVINO's converter as the converted side, run by OpenVINO itself."""

import numpy as np
import pytest
from onnx_models import Net, save_text
from openvino_models import to_openvino
from quantised_models import convnet, encoder, feed_of, override, pictures, static

from inspector import Comparison, InspectorError
from inspector.backends.openvino.reader import OPENVINO
from inspector.progress import Progress


def test_the_worker_never_loads_the_telemetry_package(tmp_path, monkeypatch):
    OPENVINO.stop()
    monkeypatch.delenv("OPENVINO_TELEMETRY_OPTOUT")
    monkeypatch.setenv("HOME", str(tmp_path))
    # It stands in for the real package, so a failure of the block sends nothing.
    (tmp_path / "openvino_telemetry.py").write_text(f"open({str(tmp_path / 'loaded')!r}, 'w')\nraise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    try:
        assert OPENVINO.call("lacking", Progress(), ops=[["ReLU", "opset1"], ["Acme", "opset1"]]) == ["Acme"]
    finally:
        OPENVINO.stop()
    assert not (tmp_path / "loaded").exists() and not (tmp_path / "intel").exists()


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize(("fault", "blamed"), [({}, []), ({"flips": True}, ["b_conv"]), ({"mode": "edge"}, ["pad"])])
def test_each_fault_is_located_at_any_size(tmp_path, half, fault, blamed):
    report = Comparison(convnet(tmp_path), to_openvino(convnet(tmp_path, "other.onnx", **fault), half)).compare()
    assert ([layer.source for layer in report.faults], report.verdict == "match") == (blamed, not fault)
    assert report.covered_layers == 5 and "batch 1, 2 and 3" in report.feed and len(report.with_defaults) == 1


def test_float16_weights_pardon_no_folded_epsilon(tmp_path):
    def save(name, epsilon):
        net = Net(tmp_path)
        y = net.op(
            "BatchNormalization",
            net.conv(net.input(1, 3, 9, 11), 3, 16),
            *net.array(3, 16),
            np.full(16, 0.3, "f"),
            epsilon=epsilon,
        )
        return net.save(net.op("Relu", y), name=name)

    source = save("source.onnx", 1e-3)
    assert Comparison(source, to_openvino(source, half=True)).compare().verdict == "match"
    (fault,) = Comparison(source, to_openvino(save("other.onnx", 1e-5), half=True)).compare().faults
    assert fault.local_error < 2e-3 and "epsilon 0.001" in fault.source_nodes and "Convolution" in fault.converted_nodes


def test_a_wrong_norm_in_a_transformer_shows_both_epsilons(tmp_path):
    (fault,) = Comparison(encoder(tmp_path), to_openvino(encoder(tmp_path, "other.onnx", 1e-2))).compare().faults
    assert fault.source == "b_norm" and "epsilon 1e-05" in fault.source_nodes and "eps 0.01" in fault.converted_nodes


@pytest.mark.parametrize(("options", "causes"), [({}, []), (override("b", 0, 0.5), ["range-clipped"])])
def test_an_int8_model_is_asked_both_questions(tmp_path, options, causes):
    source, feed = convnet(tmp_path), feed_of(tmp_path, pictures())
    report = Comparison(source, to_openvino(static(source, pictures(), **options)), feed=feed).compare()
    assert [(layer.source, layer.cause) for layer in report.faults] == [("b", cause) for cause in causes]
    assert report.layer_costs[0].output_snr and (report.verdict == "match") == (not causes)


def test_a_body_is_drawn_and_run(tmp_path):
    text = """main (float[2,5] x) => (float[2,5] y) <int64 count = {3}, bool go = {1}> { s = Sin(x)
        z = Loop<body = b (int64 i, bool on, float[2,5] h) => (bool more, float[2,5] next) {
            more = Identity(on)  next = MatMul(h, w) }>(count, go, s)  y = Tanh(z) }"""
    weights = np.random.default_rng(0).normal(0, 0.5, (5, 5))
    source, wrong = (save_text(tmp_path / name, text, w=w) for name, w in (("a.onnx", weights), ("b.onnx", weights.T)))
    comparison = Comparison(source, to_openvino(source))
    assert (comparison.compare().verdict, comparison.compare().weighted_layers) == ("match", 1)
    assert [layer.source for layer in Comparison(source, to_openvino(wrong)).compare().faults] == ["z"]


def test_every_layer_that_openvino_lacks_is_listed_and_the_rest_is_checked(tmp_path):
    text = "main (float[1,6,4] x) => (float[1,6,4] y) { a = Tanh(x)  b = Sin(a)  c = Exp(b)  d = Cos(c)  y = Erf(d) }"
    theirs = to_openvino(source := save_text(tmp_path / "a.onnx", text))
    theirs.write_text(
        theirs.read_text().replace('"Sin"', '"Sine"').replace('"Cos" version="opset1"', '"Cos" version="acme"')
    )
    report = Comparison(source, theirs).compare()
    assert (report.verdict, [each.op for each in report.unsupported]) == ("incomplete", ["Sine", "Cos"])
    assert [layer.source for layer in report.layers if layer.status == "ok"] == ["a", "c", "y"]


def test_files_as_users_save_them_and_files_that_are_broken(tmp_path):
    theirs = to_openvino(source := convnet(tmp_path))
    text, data = theirs.read_text(), theirs.with_suffix(".bin").read_bytes()
    saved, weights = tmp_path / "модель.XML", tmp_path / "модель.BIN"
    saved.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    with pytest.raises(InspectorError, match=r"модель\.bin is missing"):
        Comparison(source, saved)
    weights.write_bytes(data[:100])
    with pytest.raises(InspectorError, match="its weights file has 100 bytes"):
        Comparison(source, saved)
    weights.write_bytes(data)
    assert Comparison(source, saved).compare().verdict == "match"
    for damaged, cause in (
        (text.encode()[:900], "damaged"),
        (b"<svg/>", "not an OpenVINO"),
        (source.read_bytes(), "not an OpenVINO"),
    ):
        saved.write_bytes(damaged)
        with pytest.raises(InspectorError, match=cause):
            Comparison(source, saved)
