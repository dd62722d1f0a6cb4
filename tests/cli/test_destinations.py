"""What is never written, and that a slip costs no work."""

import os
import shutil

import onnx
import pytest
from caffe_models import write_block

from inspector import Conversion, InspectorError
from ui.state.places import sample_path


@pytest.fixture(autouse=True)
def _beside_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_path("residual_net.onnx"), "m.onnx")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("out.mnn", "--target mnn"),
        ("OUT.TFLITE", "End the name in .onnx"),
        ("out.onnx --target nnir", "Name a folder, or choose the ONNX target"),
        ("missing/out.onnx", "No such file"),
        ("out.onnx --report missing/r.json", "No such file"),
        ("out.onnx --report m.onnx/r.json", "Not a directory"),
    ],
)
def test_a_slip_is_refused_before_any_pass(cli, tmp_path, arguments, words):
    code, said = cli("convert", "m.onnx", *arguments.split())
    assert (code, words in said, len(said.splitlines()), len([*tmp_path.iterdir()])) == (2, True, 1, 1), said


def test_a_checkpoint_is_not_replaced(cli, tmp_path):
    (checkpoint := tmp_path / "iter_5000.caffemodel").write_text("weeks of training")
    code, said = cli("convert", write_block(tmp_path), checkpoint)
    assert code == 2 and "--weights" in said
    with pytest.raises(InspectorError, match="another format's"):
        Conversion("m.onnx").export(checkpoint)
    assert checkpoint.read_text() == "weeks of training"


def test_a_repair_does_not_replace_the_data_being_read(cli, tmp_path):
    onnx.save(onnx.load("m.onnx"), "theirs.onnx", save_as_external_data=True, location="theirs.onnx.data")
    before = (tmp_path / "theirs.onnx.data").read_bytes()
    code, said = cli("compare", "m.onnx", "theirs.onnx", "--repair", "theirs.onnx.data")
    assert code == 2 and "being read" in said and (tmp_path / "theirs.onnx.data").read_bytes() == before


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_only_a_plain_file_is_replaced(cli, tmp_path):
    os.mkfifo("pipe.onnx")
    (tmp_path / "link.json").symlink_to("elsewhere")
    assert "a pipe or a device" in cli("convert", "m.onnx", "pipe.onnx")[1] and (tmp_path / "pipe.onnx").is_fifo()
    assert "it is a link" in cli("convert", "m.onnx", "out.onnx", "--report", "link.json")[1]


@pytest.mark.parametrize("arguments", ["out", "out.v2", "fewer_params --target nnir --report fewer_params/r.json"])
def test_a_name_of_no_format_is_taken(cli, arguments):
    assert cli("convert", "m.onnx", *arguments.split(), "--no-verify")[0] == 0
