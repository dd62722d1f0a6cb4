import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from oracle import run_onnx
from PIL import Image

import inspector
from inspector.passes import linear_layers
from ui.state.places import sample_path

TF_SAMPLE, ONNX_SAMPLE = sample_path("mobile_net.pb"), sample_path("residual_net.onnx")


def ops_of(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_convert_verifies_and_reports(cli, tmp_path):
    code, said = cli("convert", TF_SAMPLE, tmp_path / "öut.ONNX", "--report", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (code, report["verdict"], report["reference"].split()[0]) == (0, "match", "TensorFlow")
    assert said.splitlines()[-1].startswith(f"Match: {len(report['layers'])} of")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["r.json", "öut.ONNX"]


def test_a_mismatch_is_written_and_exits_with_1(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(linear_layers.LinearLayer, "bias", lambda layer, constants: np.zeros(layer.channels))
    code, said = cli("convert", ONNX_SAMPLE, tmp_path / "out.onnx")
    assert (code, (tmp_path / "out.onnx").exists()) == (1, True)
    assert "fault     stem.bn" in said


def test_skip_and_until(cli, tmp_path):
    out = tmp_path / "out.onnx"
    assert cli("convert", ONNX_SAMPLE, out, "--no-verify", "--skip", "fold-batch-norm")[0] == 0
    assert "BatchNormalization" in ops_of(out) and "Pad" not in ops_of(out)
    assert cli("convert", ONNX_SAMPLE, out, "--no-verify", "--until", "fold-batch-norm")[0] == 0
    assert "BatchNormalization" not in ops_of(out) and "Pad" in ops_of(out)


def test_no_verify_never_reports_a_match(cli, tmp_path):
    cli("convert", ONNX_SAMPLE, tmp_path / "out.onnx", "--no-verify", "--report", tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["verdict"] == "incomplete"


def test_a_cut_with_a_fixed_shape(cli, tmp_path):
    out = tmp_path / "out.onnx"
    assert cli("convert", ONNX_SAMPLE, out, "--input", "layer1.relu=2,16,5,7", "--output", "head.bn")[0] == 0
    assert run_onnx(out, {"layer1.relu": np.ones((2, 16, 5, 7), "f")})["head.bn"].shape == (2, 32, 3, 4)


@pytest.mark.parametrize("name", ["feed.npy", "feed.npz", "feed.PNG"])
def test_a_feed_fixes_no_dimension(cli, tmp_path, name):
    np.save(tmp_path / "feed.npy", np.ones((2, 3, 48, 64)))
    np.savez(tmp_path / "feed.npz", image=np.ones((3, 3, 48, 64), "f"))
    Image.new("RGB", (30, 20), "teal").save(tmp_path / "feed.PNG")
    code, said = cli("convert", ONNX_SAMPLE, tmp_path / "out.onnx", "--feed", tmp_path / name)
    assert (code, f"on {name}" in said) == (0, True)
    assert onnx.load(tmp_path / "out.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"


def test_info_and_passes(cli):
    assert "image:0  float32  1×96×128×3" in cli("info", TF_SAMPLE)[1]
    assert "refused head/bn: head/conv has a second reader, aux/pool" in cli("passes", TF_SAMPLE)[1]


def test_external_data_and_metadata_carry_over(cli, tmp_path):
    model = onnx.load(ONNX_SAMPLE)
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    assert cli("convert", tmp_path / "m.onnx", tmp_path / "out.onnx")[0] == 0
    (tmp_path / "m.data").unlink()
    exported = onnx.load(tmp_path / "out.onnx")
    assert (exported.metadata_props[0].value, exported.opset_import[0].version) == ("a,b", 17)
    assert "its weights file m.data is missing" in cli("info", tmp_path / "m.onnx")[1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.onnx", None, "No such file"),
        ("a.onnx", b"", "empty"),
        ("a.onnx", ONNX_SAMPLE.read_bytes()[:5000], "cut short"),
        ("a.pb", TF_SAMPLE.read_bytes()[:5000], "cut short"),
        ("a.pb", ONNX_SAMPLE.read_bytes(), "an ONNX model, so its name should end in .onnx"),
        ("a.onnx", b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("a.pbtxt", b"node { name: ", "line 1"),
        ("a.pbtxt", 'node { name: "a" }'.encode("utf-16"), "not UTF-8"),
        ("a.pbtxt", b'node { name: "a" op: "Relu" input: "b" }', "a reads b, which nothing produces"),
        ("a.pbtxt", b'node { name: "a" op: "Relu" input: "a" }', "cycle"),
        ("a.pbtxt", b'node { name: "a" op: "NoOp" } node { name: "a" op: "NoOp" }', "two nodes are named a"),
        ("a.h5", b"weights", "not a Keras model"),
        ("a.tflite", b"TFL3", "TensorFlow Lite"),
        ("a.xyz", b"model", "supported format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_one_message(cli, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    (tmp_path / "out.onnx").write_text("earlier")
    code, said = cli("convert", tmp_path / name, tmp_path / "out.onnx")
    assert (code, len(said.splitlines()), (tmp_path / "out.onnx").read_text()) == (2, 1, "earlier")
    assert name in said and cause in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--skip", "fold"], "no pass named fold"),
        (["--output", "logit"], "Did you mean logits"),
        (["--input", "image=1,2"], "has 4 dimensions"),
        (["--input", "image=a"], "is not NAME"),
        (["--report", "r.txt"], "must end in"),
        (["--opset", "9"], "from 13"),
        (["--feed", "name.npz"], "it holds other, and the model's inputs are image"),
        (["--feed", "shape.npz"], "image is 1×3×4, and the model takes batch×3×48×64"),
    ],
)
def test_bad_usage(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    np.savez("name.npz", other=np.ones(3))
    np.savez("shape.npz", image=np.ones((1, 3, 4)))
    code, said = cli("convert", ONNX_SAMPLE, "out.onnx", *arguments)
    assert (code, cause in said, (tmp_path / "out.onnx").exists()) == (2, True, False)


def test_the_source_is_never_overwritten(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(ONNX_SAMPLE.read_bytes())
    assert cli("convert", tmp_path / "m.onnx", tmp_path / "m.onnx")[0] == 2
    assert (tmp_path / "m.onnx").read_bytes() == ONNX_SAMPLE.read_bytes()


def test_converting_a_frozen_graph_loads_no_framework_and_no_qt(tmp_path):
    program = "import sys; from inspector.cli import main; main(sys.argv[1:]); print(sorted(sys.modules))"
    arguments = ["convert", TF_SAMPLE, tmp_path / "out.onnx", "--no-verify"]
    loaded = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).splitlines()[-1]
    assert "'onnx_ir'" in loaded and not any(f"'{name}'" in loaded for name in ("tensorflow", "onnxruntime", "PySide6"))


def test_the_public_names():
    public = "Comparison Conversion ImageSettings InspectorError Layer Match Pass Report Step open_project save_project"
    assert [getattr(inspector, name).__name__ for name in inspector.__all__] == public.split()
