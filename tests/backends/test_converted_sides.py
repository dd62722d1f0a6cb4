"""Any format that opens can be the converted side."""

import numpy as np
import onnx
import onnx_ir as ir
import paddle_models
import pytest
import tflite_models
import torch_models
from caffe_models import write_block
from ncnn_models import block
from openvino_models import to_openvino
from quantised_models import convnet
from window_user import user_fixture  # noqa: F401

from inspector import Comparison, Conversion, InspectorError, open_project, save_project
from inspector.backends.base import Choice
from inspector.backends.mnn.runtime import MNN
from inspector.compare.samples.feed import Feed
from inspector.conversion.opening import open_file
from inspector.graph.kinds import Kind, kind_of
from inspector.progress import Progress
from inspector.workers.tensor_files import Stored
from ui.state.places import sample_path


def exported(model, path, **options):
    conversion = Conversion(model, **options)
    conversion.run_all()
    conversion.export(path, verify=False)
    return path


def paddle(folder):
    paddle_models.build_all(folder, ["channels_last"])
    return folder / "pir" / "channels_last"


def mnn_pair(folder):
    convnet(folder, "other.onnx", mode="edge")
    MNN.call("convert", Progress(), folder=str(folder), source="other.onnx", result="theirs.mnn")
    return convnet(folder), folder / "theirs.mnn"


RUNTIMES = {
    "mnn": mnn_pair,
    "openvino": lambda folder: (convnet(folder), to_openvino(convnet(folder, "other.onnx", mode="edge"))),
    "ncnn": lambda folder: block(folder, "padding counted"),
}
FRAMEWORKS = {
    "tensorflow": lambda folder: sample_path("mobile_net.pb"),
    "caffe": write_block,
    "paddle": paddle,
    "pytorch": lambda folder: torch_models.small_net(folder / "model.pt2"),
}
MODELS = FRAMEWORKS | {name: lambda folder, make=make: make(folder)[1] for name, make in RUNTIMES.items()}
MODELS |= {
    "onnx": convnet,
    "tflite": lambda folder: tflite_models.converted(
        tflite_models.small_net(), (1, 12, 10, 3), folder / "model.tflite"
    ),
}


def flip_first_kernel(source):
    model = onnx.load(source)
    kernel = next(each for each in model.graph.initializer if len(each.dims) == 4 and each.dims[3] > 1)
    kernel.raw_data = np.ascontiguousarray(onnx.numpy_helper.to_array(kernel)[..., ::-1, ::-1]).tobytes()
    onnx.save(model, source)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework_runs_its_own_file_and_its_faults_get_causes(tmp_path, name):
    theirs = FRAMEWORKS[name](tmp_path)
    source = exported(theirs, tmp_path / "source.onnx")
    report = Comparison(source, theirs).compare()
    assert report.verdict == "match" and "ONNX" not in report.runtime
    flip_first_kernel(source)
    assert [layer.cause for layer in Comparison(source, theirs).compare().faults] == ["kernel-flipped"]


@pytest.mark.parametrize("name", MODELS)
def test_a_fed_tensor_changes_its_readers_and_not_itself(tmp_path, name):
    """Every runner must keep to this, or each layer would be compared with its own reference and agree."""
    file = open_file(Choice(MODELS[name](tmp_path)), {}, (), {}, Progress(), "converted")
    graph, progress = file.model.graph, Progress()
    inner = next(node for node in graph if Kind.CONVOLUTION in kind_of(node)).outputs[0].name
    for value in graph.inputs:
        value.type = value.type or ir.TensorType(ir.DataType.FLOAT)  # an ncnn file does not say
    arrays, _ = Feed().samples(graph, {})[0].read(graph)
    feeds = {key: Stored(tmp_path / f"{number}.npy") for number, key in enumerate(arrays)}
    for key, array in arrays.items():
        np.save(feeds[key].file, array)
    fetch = [inner, graph.outputs[0].name]
    plain = {
        key: np.load(each) for key, each in file.runner.run(feeds, fetch, progress, folder=tmp_path / "a").files.items()
    }
    np.save(tmp_path / "other.npy", plain[inner] * -3 + 1)
    cut = file.runner.run(feeds | {inner: Stored(tmp_path / "other.npy")}, fetch, progress, folder=tmp_path / "b").files
    assert [np.allclose(np.load(cut[key]), plain[key], atol=1e-5) for key in fetch] == [True, False]


@pytest.mark.parametrize("target", ["mace-cpu", "mace-gpu", "nnir"])
def test_a_runtime_that_cannot_be_installed_is_read_back(tmp_path, target):
    source = exported(sample_path("mobile_net.pb"), tmp_path / "source.onnx")
    theirs = exported(source, tmp_path / "theirs", target=target)
    report = Comparison(source, theirs).compare()
    assert report.verdict == "match" and "our own reading" in report.notes[0]
    flip_first_kernel(source)
    assert [layer.cause for layer in Comparison(source, theirs).compare().faults] == ["kernel-flipped"]


def test_a_framework_that_is_not_installed_leaves_a_doubt(tmp_path, monkeypatch):
    theirs = torch_models.small_net(tmp_path / "model.pt2")
    source = exported(theirs, tmp_path / "source.onnx")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    report = Comparison(source, theirs).compare()
    assert report.verdict == "incomplete" and "[torch]" in report.doubts[0].text


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_without_its_runtime_a_file_is_drawn_and_not_compared(tmp_path, cli, monkeypatch, runtime):
    source, theirs = RUNTIMES[runtime](tmp_path)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    code, said = cli("info", theirs)
    assert code == 0 and "Convolution" in said and "only be looked at" in said and "No problems" in said
    for arguments, cause in (((source, theirs), f"[{runtime}]"), ((theirs, source), "we do not convert from")):
        code, said = cli("compare", *arguments)
        assert code == 2 and cause in said
    assert cli("convert", theirs, tmp_path / "out.onnx")[0] == 2


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_pins_and_tensors_and_projects(tmp_path, runtime):
    comparison = Comparison(*RUNTIMES[runtime](tmp_path))
    (fault,) = comparison.compare().faults
    expected, actual = comparison.layer_tensors(fault)
    assert np.abs(expected - actual).max() == pytest.approx(fault.max_abs, 1e-3)
    comparison.pin(fault.converted, None)
    save_project(comparison, tmp_path / "work.giproj")
    report = open_project(tmp_path / "work.giproj").compare()
    assert report.faults and fault.converted not in [layer.converted for layer in report.layers]
    with pytest.raises(InspectorError, match="ONNX"):
        comparison.repair()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_window_opens_it_alone_and_then_shows_the_fault_on_both_sides(user, tmp_path, runtime):
    window, (source, theirs) = user.window, RUNTIMES[runtime](tmp_path)
    user.do("open", theirs)
    assert "Convolution" in {box.title for box in window.canvas.scene.boxes}
    assert not window.commands["compare"].isEnabled()
    user.do("compare_with_source", source)
    assert window.layers.verdict.text().startswith("✕ Mismatch: 1 of")
    user.click_row(window.layers.table, [layer.status for layer in window.layers.table.rows].index("fault"))
    assert window.workspace.selected == window.checks.report.faults[0].node
    user.qtbot.waitUntil(lambda: "This faulty layer on both sides" in window.node_panel.toPlainText())
    assert [window.commands[name].isEnabled() for name in ("pin", "side_by_side", "repair")] == [True, True, False]
