"""The .pt2 file: what is read of it, what is never run, and its comparison with a conversion."""

import importlib.util
import json
import os
import pickle
import subprocess
import sys
import zipfile

import onnx
import pytest
import torch
from oracle import assert_same, run_onnx
from torch_models import Program, saved, small_net

from inspector import Comparison, Conversion, InspectorError
from inspector.backends.pytorch import writes
from inspector.graph.modules import modules_of


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return small_net(tmp_path_factory.mktemp("pt2") / "net.pt2")


def changed(file, path, member, change):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(member) else old.read(name))
    return path


def converted(file):
    conversion = Conversion(file)
    conversion.run_all()
    return conversion


def test_it_is_drawn_in_its_own_ops_and_modules_and_our_pass_folds_its_norms(file):
    conversion = converted(file)
    norm = next(node for node in conversion.steps[0].model.graph if node.op_type == "batch_norm")
    assert [(each.path, each.kind) for each in modules_of(norm)][-2:] == [
        ("layers.net.1", "Block"),
        ("layers.net.1.norm", "BatchNorm2d"),
    ]
    assert sum(len(step.sites) for step in conversion.steps if step.name == "fold-batch-norm") == 2
    assert conversion.compare().verdict == "match"


def test_converting_imports_no_framework(file, tmp_path):
    code = "import sys, inspector.cli as c; c.main(sys.argv[1:]); print({'torch', 'tensorflow'} & set(sys.modules))"
    command = [sys.executable, "-c", code, "convert", file, tmp_path / "m.onnx", "--no-verify"]
    assert subprocess.check_output(command, text=True).endswith("set()\n") and (tmp_path / "m.onnx").exists()


def test_without_pytorch_the_verdict_is_incomplete_and_says_how_to_install_it(file, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: None if name == "torch" else find(name, *rest))
    report = converted(file).compare()
    assert report.verdict == "incomplete" and "pip install 'graph-inspector[torch]'" in " ".join(report.notes)


def test_training_mode_is_named(tmp_path):
    report = converted(small_net(tmp_path / "m.pt2", is_training=True)).compare()
    assert "exported in training mode" in " ".join(report.notes) and not report.faults


def test_a_fault_comes_with_its_cause_and_its_source_line(file, tmp_path):
    converted(file).export(tmp_path / "m.onnx", verify=False)
    model = onnx.load(tmp_path / "m.onnx")
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Tanh"
    onnx.save(model, tmp_path / "m.onnx")
    comparison = Comparison(file, tmp_path / "m.onnx")
    (fault,) = comparison.compare().faults
    assert fault.cause == "activation" and fault.source_line.endswith("return torch.relu_(y)")
    comparison.repair()
    assert comparison.compare().verdict == "match"


def test_another_input_size_replaces_the_stored_ones(file, tmp_path):
    conversion = Conversion(file, inputs={"x": (None, 3, 11, 9)}, outputs=["relu_"])
    conversion.run_all()
    assert conversion.export(tmp_path / "m.onnx").verdict == "match"
    assert list(conversion.current.model.graph.outputs[0].shape)[1:] == [4, 5, 4]


def test_an_op_outside_the_list_is_never_called(file, tmp_path):
    def saving(data):
        program = json.loads(data)
        node = next(each for each in program["graph_module"]["graph"]["nodes"] if "flatten" in each["target"])
        node["target"] = "torch.ops.aten.save.default"
        node["inputs"] = [
            node["inputs"][0] | {"name": "item"},
            {"name": "filename", "arg": {"as_string": str(tmp_path / "ran")}},
        ]
        return json.dumps(program)

    report = converted(changed(file, tmp_path / "m.pt2", "model.json", saving)).compare()
    assert report.verdict == "incomplete" and not (tmp_path / "ran").exists()


def test_pickles_are_never_loaded(file, tmp_path):
    class Alarm:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    report = converted(changed(file, tmp_path / "m.pt2", "model.pt", lambda data: pickle.dumps(Alarm()))).compare()
    assert report.verdict == "match" and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        (
            "weights_config.json",
            lambda data: data.replace(b'"use_pickle": false', b'"use_pickle": true'),
            "is a pickle",
        ),
        ("weight_0", lambda data: data[:-4], "lies outside"),
        ("weights_config.json", lambda data: data.replace(b'"as_int": 48', b'"as_int": 99999999999'), "the limit is"),
        ("model.json", lambda data: data[:-9], "damaged or cut off"),
        ("byteorder", lambda data: b"big", "big-endian"),
    ],
)
def test_a_broken_file_is_refused(file, tmp_path, member, change, message):
    with pytest.raises(InspectorError, match=message):
        Conversion(changed(file, tmp_path / "m.pt2", member, change))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["m.pt", "m.pth", "m.pt2"])
@pytest.mark.parametrize(
    ("save", "what"),
    [
        (lambda module, path: torch.save(module.state_dict(), path), "torch.save"),
        (lambda module, path: torch.save(module, path, _use_new_zipfile_serialization=False), "torch.save"),
        (lambda module, path: torch.jit.trace(module, torch.ones(2)).save(path), "TorchScript"),
    ],
)
def test_other_pytorch_files_get_the_line_that_makes_a_pt2(tmp_path, name, save, what):
    save(torch.nn.Linear(2, 3), tmp_path / name)
    with pytest.raises(InspectorError, match=rf"{what}.*torch\.export\.save\(torch\.export\.export\(model\.eval"):
        Conversion(tmp_path / name)


def test_a_write_that_the_reader_misses_is_a_mismatch(tmp_path, monkeypatch):
    def write(x):
        y = x * 2
        y[0].sin_()
        return y

    file = saved(Program(write), torch.randn(2, 5), tmp_path / "m.pt2")
    assert converted(file).compare().verdict == "match"
    monkeypatch.setattr(writes, "_VIEWS", ())
    assert converted(file).compare().verdict == "mismatch"


def test_weights_are_read_by_their_strides(tmp_path):
    conv, x = torch.nn.Conv2d(3, 4, (2, 3)).to(memory_format=torch.channels_last), torch.randn(1, 3, 5, 6)
    module = Program(lambda x, conv: conv(x), conv=conv)
    converted(saved(module, x, tmp_path / "m.pt2")).export(tmp_path / "m.onnx", verify=False)
    assert_same(run_onnx(tmp_path / "m.onnx", {"x": x.numpy()}), {"conv2d": module(x).detach().numpy()})
