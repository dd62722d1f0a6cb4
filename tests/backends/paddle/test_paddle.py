"""Paddle models in both encodings, with real Paddle as the oracle."""

import importlib.util
import json
import shutil

import numpy as np
import pytest
from oracle import Exported, assert_same, run_onnx
from paddle_models import SHAPE, SUFFIXES, build_all, cases, sides_for, sweeps

from inspector import Conversion, InspectorError
from inspector.backends.paddle.format.schema import ProgramDesc
from inspector.conversion.exports import foreseen_problems
from inspector.graph.nodes import attribute, dims, input_roles
from inspector.progress import Progress

pytestmark = pytest.mark.skipif(importlib.util.find_spec("paddle") is None, reason="needs the paddle extra")
each_encoding = pytest.mark.parametrize("encoding", SUFFIXES)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paddle")
    build_all(folder)
    return folder


@pytest.fixture
def folder(models, tmp_path, encoding):
    """A copy of a branching model."""
    return shutil.copytree(models / encoding / "foldable", tmp_path / "模型")


def export_and_check(path, case, out, **options):
    conversion = Conversion(path, feed=case / "inputs.npz", **options)
    conversion.run_all()
    exported = Exported.of(conversion, out)
    got = run_onnx(out, dict(np.load(case / "inputs.npz")))
    assert_same(got, dict(zip(got, np.load(case / "expected.npz").values(), strict=True)))
    return exported


@pytest.mark.parametrize(("encoding", "name"), [(each, name) for each in SUFFIXES for name in cases(each)])
def test_ops_compute_what_paddle_does(models, tmp_path, encoding, name):
    case = models / encoding / name
    report = export_and_check(case, case, tmp_path / "out.onnx").conversion.compare()
    assert report.verdict == "match", report.summary()
    assert not [layer.note for layer in report.layers if str(layer.note).startswith("No reference")]


@pytest.mark.parametrize(("encoding", "name"), [(each, name) for each in SUFFIXES for name in sweeps(each)])
def test_a_dynamic_export_is_right_at_every_size(models, tmp_path, encoding, name):
    conversion = Conversion(models / encoding / name)
    conversion.run_all()
    path = Exported.of(conversion, tmp_path / "out.onnx").path
    for index, sides in enumerate(sides_for(name)):
        x, *expected = np.load(models / encoding / name / f"size{index}.npz").values()
        for number, (got, want) in enumerate(zip(run_onnx(path, {"x": x}).values(), expected, strict=True)):
            np.testing.assert_allclose(got, want, 1e-5, 5e-5, err_msg=f"output {number} at {sides}", strict=True)
    report = conversion.compare()
    assert report.verdict == "match", report.summary()


@each_encoding
def test_the_source_shows_its_own_ops_with_slots_and_shapes(folder, encoding):
    conversion = Conversion(folder / f"model{SUFFIXES[encoding]}")
    assert foreseen_problems(conversion.work, Progress()) == []
    shaped = conversion.work.with_shapes(conversion.current, Progress())
    norm = next(node for node in shaped.model.graph if node.op_type == "batch_norm")
    assert norm.domain == "paddle"
    assert sorted(input_roles(norm)) == ["Bias", "Mean", "Scale", "Variance", "X"]
    assert [dims(value) for value in norm.outputs] == [SHAPE]


@each_encoding
def test_batch_norms_fold_and_the_one_that_cannot_takes_its_relu(folder, tmp_path):
    before = sorted(folder.iterdir())
    exported = export_and_check(folder, folder, tmp_path / "out.onnx")
    assert exported.ops == {"BatchNormalization": 1, "Relu": 2, "Conv": 2, "Add": 1, "Flatten": 1, "Gemm": 1}
    step = exported.conversion.run_all(until="fuse-activation")
    fused = [node for node in step.model.graph if node.op_type == "FusedBatchNormalization"]
    assert [attribute(node, "activation") for node in fused] == ["Relu"]
    report = exported.conversion.compare()
    assert (report.verdict, report.reference.split()[0]) == ("match", "PaddlePaddle")
    assert sorted(folder.iterdir()) == before


@each_encoding
def test_a_cut_at_inner_tensors_is_verified(folder):
    start, end = (node.outputs[0].name for node in Conversion(folder).current.model.graph if node.op_type == "relu")
    conversion = Conversion(folder, inputs={start: None}, outputs=[end])
    conversion.run_all()
    assert [node.op_type for node in conversion.current.model.graph] == ["Conv", "Relu"]
    assert conversion.compare().verdict == "match"


@each_encoding
def test_an_input_can_be_given_another_shape(models, encoding):
    conversion = Conversion(models / encoding / "pools", inputs={"x": (1, 4, 12, 9)})
    conversion.run_all()
    assert conversion.compare().verdict == "match"


@each_encoding
def test_an_unknown_op_stays_and_the_layers_after_it_are_checked(models, encoding):
    conversion = Conversion(models / encoding / "unknown")
    conversion.run_all()
    report = conversion.compare()
    assert [problem.op for problem in report.unsupported] == ["lgamma"]
    assert (report.verdict, report.layers[-1].status) == ("incomplete", "ok")


@each_encoding
def test_an_op_with_side_effects_is_never_run(models, encoding):
    conversion = Conversion(models / encoding / "printing")
    conversion.run_all()
    first, printed, last = conversion.compare().layers
    assert (first.status, printed.status, last.status) == ("ok", "unchecked", "unchecked")
    assert "never run" in printed.note


@each_encoding
def test_an_op_that_fails_in_paddle_costs_only_the_layers_after_it(folder):
    report = Conversion(folder, inputs={"x": (2, 4, 9, 9)}).compare()  # too wide for the fully connected layer
    notes = [layer.note for layer in report.layers if str(layer.note).startswith("No reference")]
    assert "Paddle says" in notes[0]
    assert 1 < len(notes) < 6 < len(report.layers)


@each_encoding
def test_without_paddle_the_export_is_written_and_incomplete(folder, tmp_path, cli, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: (name != "paddle" and find_spec(name)) or None)
    code, said = cli("convert", folder, tmp_path / "out.onnx", "--report", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (code, report["verdict"]) == (1, "incomplete")
    assert {layer["status"] for layer in report["layers"]} == {"ok"}
    assert "lowering went unchecked" in said
    assert "graph-inspector[paddle]" in said
    code, said = cli("compare", folder, tmp_path / "out.onnx")
    assert code == 1 and "lowering went unchecked" in said and "Incomplete" in said


@each_encoding
def test_weights_elsewhere_and_upper_case_names(folder, tmp_path, encoding):
    program = (folder / f"model{SUFFIXES[encoding]}").rename(folder / f"NET{SUFFIXES[encoding].upper()}")
    if encoding == "pir":
        program.write_text(json.dumps(json.loads(program.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    with pytest.raises(InspectorError, match=r"NET\.pdiparams is missing"):
        Conversion(folder)
    exported = export_and_check(program, folder, tmp_path / "out.onnx", weights=folder / "model.pdiparams")
    assert exported.conversion.compare().verdict == "match"
    (folder / "model.pdiparams").rename(folder / "NET.PDIPARAMS")
    export_and_check(folder, folder, tmp_path / "out.onnx")


@each_encoding
def test_bad_weights_name_the_variable_or_the_file(folder, models, encoding):
    weights = folder / "model.pdiparams"
    data = weights.read_bytes()
    for content, message in [
        (data[:-5], r"model\.pdiparams is cut short: it ends inside linear_0\.w_0"),
        (data[:5], "is cut short: it ends before batch_norm"),
        (b"", r"model\.pdiparams is empty"),
        (data + data, "holds more than"),
        (b"\x80\x04" + data, "not a Paddle inference weights file"),
        ((models / encoding / "conv" / weights.name).read_bytes(), r"do not fit: batch_norm\S+ is float32 \[6\]"),
    ]:
        weights.unlink()
        weights.write_bytes(content)
        with pytest.raises(InspectorError, match=message):
            Conversion(folder)


@each_encoding
def test_an_open_model_keeps_its_weights_when_the_file_is_written_again(folder):
    graph = Conversion(folder).current.model.graph
    before = {name: value.const_value.numpy().copy() for name, value in graph.initializers.items()}
    file = folder / "model.pdiparams"
    file.write_bytes(bytes(file.stat().st_size))
    assert any(array.any() for array in before.values())
    for name, array in before.items():
        np.testing.assert_array_equal(graph.initializers[name].const_value.numpy(), array)


@each_encoding
def test_a_damaged_program_is_refused(folder, encoding):
    program = folder / f"model{SUFFIXES[encoding]}"
    for content in (program.read_bytes()[:900], b"[1, 2]", b'{"base_code": {"magic": "pir"}}'):
        program.write_bytes(content)
        with pytest.raises(InspectorError, match=r"Paddle program|cut short"):
            Conversion(program)


@pytest.mark.parametrize("encoding", ["desc"])
def test_legacy_models_with_combined_and_separate_weights(folder, tmp_path):
    (folder / "model.pdmodel").rename(folder / "__model__")
    data = (folder / "model.pdiparams").rename(folder / "__params__").read_bytes()
    weights = export_and_check(folder, folder, tmp_path / "out.onnx").conversion.work.file.model.graph.initializers
    for name in sorted(weights):
        numbers = weights[name].const_value.tobytes()
        head, _, data = data.partition(numbers)
        (folder / name).write_bytes(head + numbers)
    (folder / "__params__").unlink()
    assert export_and_check(folder / "__model__", folder, tmp_path / "out.onnx").conversion.compare().verdict == "match"
    (folder / "conv2d_0.w_0").unlink()
    with pytest.raises(InspectorError, match=r"conv2d_0\.w_0 is missing"):
        Conversion(folder)
    program = folder / "__model__"
    program.write_bytes(program.read_bytes().replace(b"conv2d_0.w_0", b"../v2d_0.w_0"))
    with pytest.raises(InspectorError, match="outside the model's folder"):
        Conversion(folder)


def rewrite_ops(folder, change):
    desc = ProgramDesc.FromString((folder / "model.pdmodel").read_bytes())
    change(desc.blocks[0].ops)
    (folder / "model.pdmodel").write_bytes(desc.SerializeToString())


@pytest.mark.parametrize("encoding", ["desc"])
def test_a_variable_that_is_written_twice(folder, tmp_path):
    def work_in_place(ops):
        relu = next(op for op in ops if op.type == "relu")
        given, result = relu.inputs[0].arguments[0], relu.outputs[0].arguments[0]
        for slot in (slot for op in ops for slot in (*op.inputs, *op.outputs)):
            slot.arguments[:] = [given if name == result else name for name in slot.arguments]

    rewrite_ops(folder, work_in_place)
    assert export_and_check(folder, folder, tmp_path / "out.onnx").conversion.compare().verdict == "match"


@pytest.mark.parametrize("encoding", ["desc"])
def test_a_batch_norm_in_training_mode_is_refused(folder):
    def train(ops):
        for attr in next(op for op in ops if op.type == "batch_norm").attrs:
            if attr.name in ("is_test", "use_global_stats"):
                attr.b = False

    rewrite_ops(folder, train)
    assert [problem.reason for problem in foreseen_problems(Conversion(folder).work, Progress())] == [
        "it is in training mode"
    ]
