"""Manual edits, the order of the passes, and users' own passes."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import save_text
from oracle import run_onnx
from window_user import user_fixture  # noqa: F401

from inspector import Conversion, InspectorError, open_project, save_project
from inspector.passes.plugins import GROUP, installed_passes


@pytest.fixture
def block(net):
    x = net.input(2, 3, 6, 8, declared=["batch", 3, "height", 8])
    y = net.op("LeakyRelu", net.batch_norm(net.conv(x, name="conv"), name="bn"), name="leaky", alpha=0.25)
    return Conversion(net.save(net.op("Tanh", y, name="tanh")))


def exported(conversion, net, feeds=None):
    report = conversion.export(net.folder / "out.onnx")
    onnx.checker.check_model(net.folder / "out.onnx", full_check=True)
    return report, run_onnx(net.folder / "out.onnx", feeds or net.feeds)


def test_an_attribute_edit_is_a_step_with_a_diff_a_fault_and_undo(block, net):
    step = block.edit("set-attribute", {"node": "leaky", "name": "alpha", "value": 1})
    assert step.diff.changed["leaky"].attributes == ("alpha",)
    assert [layer.source for layer in block.compare().faults] == ["leaky"]
    assert block.undo() and block.compare().verdict == "match"


def test_a_stride_edit_changes_the_shapes_after_it(block, net):
    block.edit("set-attribute", {"node": "conv", "name": "strides", "value": [1, 2]})
    report, got = exported(block, net)
    assert report.verdict == "mismatch" and got["tanh"].shape[3] == block.current.model.graph.outputs[0].shape[3]


def test_an_edit_in_a_body_leaves_no_stale_rank_after_its_loop(tmp_path):
    text = """main (float[2,3] x) => (float[4,1,3] y) <int64 rounds = {4}, int64[1] first = {0}> {
        y = Loop(rounds, "") <body = body (int64 i, bool go) => (bool on, float[1,3] row) {
            on = Identity(go)
            ["sum"] row = ReduceSum<keepdims = 1>(x, first)
        }>
    }"""
    conversion = Conversion(save_text(tmp_path / "loop.onnx", text))
    step = conversion.edit("set-attribute", {"node": "sum", "name": "keepdims", "value": 0})
    assert step.model.graph.outputs[0].shape is None
    assert conversion.export(tmp_path / "out.onnx").verdict == "mismatch"
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(run_onnx(tmp_path / "out.onnx", {"x": x})["y"], [x.sum(0)] * 4)


def test_a_bypassed_node_is_gone_and_its_reader_is_blamed(block, net):
    assert block.edit("bypass", {"node": "leaky"}).diff.removed == {"leaky"}
    assert [layer.source for layer in block.compare().faults] == ["tanh"]


def test_a_cut_is_checked_between_its_new_ends(block, net):
    block.run_all()
    block.edit("cut", {"inputs": ["bn"], "outputs": ["leaky"]})
    x = net.array(2, 4, 5, 3)[:, :, :, :1].repeat(block.current.model.graph.inputs[0].shape[3], 3)
    report, got = exported(block, net, {"bn": x})
    np.testing.assert_array_equal(got["leaky"], np.where(x > 0, x, x / 4))
    assert report.verdict == "match" and "part of the model: from bn to leaky" in report.notes[0]


def test_a_fixed_shape_reaches_the_export_and_the_random_input(block, net):
    block.edit("fix-shape", {"input": "x", "shape": [None, 3, 6, 8]})
    report, _ = exported(block, net)
    dims = onnx.load(net.folder / "out.onnx").graph.input[0].type.tensor_type.shape.dim
    assert (report.verdict, [dim.dim_value for dim in dims]) == ("match", [0, 3, 6, 8])


def test_switching_the_layout_and_back(block, net):
    want = run_onnx(block.work.file.path, net.feeds)["tanh"]
    block.run_all()
    block.edit("switch-layout", {"tensors": ["x", "tanh"], "to": "NHWC"})
    report, got = exported(block, net, {"x": net.feeds["x"].transpose(0, 2, 3, 1).copy()})
    assert report.verdict == "match"
    np.testing.assert_allclose(got["tanh"], want.transpose(0, 2, 3, 1), atol=1e-5)
    block.edit("switch-layout", {"tensors": ["x", "tanh"], "to": "NCHW"})
    block.run_all()
    assert [node.op_type for node in block.current.model.graph] == ["Conv", "LeakyRelu", "Tanh"]
    assert exported(block, net)[0].verdict == "match"


@pytest.mark.parametrize("is_target_first", [True, False])
@pytest.mark.parametrize(
    ("kind", "settings", "shape"),
    [
        ("fix-shape", {"input": "x", "shape": [2, 3, 6, 8]}, [2, 3, 6, 8]),
        ("fix-shape", {"input": "x", "shape": [2, 3, None, 8]}, [2, 3, 64, 8]),
        ("switch-layout", {"tensors": ["x"], "to": "NHWC"}, [1, 64, 8, 3]),
    ],
)
def test_a_target_with_static_shapes_keeps_an_edited_input(block, net, kind, settings, shape, is_target_first):
    block.set_target("nnir") if is_target_first else block.run_all()
    block.edit(kind, settings)
    if not is_target_first:
        block.set_target("nnir")
    block.run_all()
    save_project(block, net.folder / "work.giproj")
    replayed = open_project(net.folder / "work.giproj")
    assert (list(replayed.current.model.graph.inputs[0].shape), replayed.work.file.remarks) == (shape, ())
    assert replayed.export(net.folder / "out").verdict == "match"


def test_a_target_that_would_lose_an_edit_is_not_taken(block):
    block.set_target("onnx", fp16=True)
    cast = next(node for node in block.run_all().model.graph if node.op_type == "Cast")
    edited = block.edit("bypass", {"node": cast.name})
    with pytest.raises(InspectorError, match=r"\(Bypass node\) would be lost"):
        block.set_target("nnir")
    assert (block.current, block.work.target.name) == (edited, "onnx")


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("set-attribute", {"node": "conv", "name": "colour", "value": 1}, "no attribute colour"),
        ("set-attribute", {"node": "conv", "name": "strides", "value": "far"}, "does not take that value"),
        ("set-attribute", {"node": "conv", "name": "strides", "value": [1]}, "would be invalid"),
        ("set-attribute", {"node": "conv", "name": "group", "value": 10**20}, "does not take that value"),
        ("set-attribute", {"node": "leaky", "name": "alpha", "value": float("inf")}, "does not take that value"),
        ("set-attribute", {"node": "leaky", "name": "alpha", "value": float("nan")}, "does not take that value"),
        ("bypass", {"node": "nobody"}, "no node of that name"),
        ("cut", {"inputs": ["tanh"]}, "both an input and an output"),
        ("cut", {}, "would change nothing"),
        ("fix-shape", {"input": "x", "shape": [1, 3, 6, 9]}, "Reopen the model"),
        ("switch-layout", {"tensors": ["bn"], "to": "NHWC"}, "not an input or an output"),
        ("switch-layout", {"tensors": ["x"], "to": "CHW"}, "do not fit"),
    ],
)
def test_an_edit_that_cannot_be_made_leaves_no_step(block, kind, settings, message):
    with pytest.raises(InspectorError, match=message):
        block.edit(kind, settings)
    assert len(block.steps) == 1


def test_passes_can_be_reordered_disabled_and_repeated(block):
    named = block.work.passes.recipe.named
    block.work.passes.plan(
        [named(name) for name in ("simplify", "fold-batch-norm", "prune", "simplify")], ["fold-batch-norm"]
    )
    block.run_all()
    assert [step.name for step in block.steps[1:]] == ["simplify", "prune", "simplify"]
    assert "BatchNormalization" in [node.op_type for node in block.current.model.graph]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(module, text):
        (tmp_path / "mine-1.dist-info").mkdir()
        (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
        (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text(f"[{GROUP}]\nsquare = {module}:SQUARE\n")
        (tmp_path / f"{module}.py").write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        installed_passes.cache_clear()

    yield install
    installed_passes.cache_clear()


@pytest.fixture
def square(net, install):
    """Installs the documented pass, and returns a model that it applies to."""
    page = (Path(__file__).parents[2] / "docs" / "own-passes.md").read_text("utf-8")
    install("my_passes", re.search(r"```python\n(.*?)```", page, re.S)[1])
    return net.save(net.op("Pow", net.input(2, 5), net.weight(np.float32(2)), name="y"))


def test_the_documented_pass_is_listed_previewed_and_checked_in_the_window(square, user):
    window = user.window
    user.do("open", square)
    assert "Square by multiplying" in [entry.title for entry in window.timeline.table.rows]
    user.go_to_pass("square")
    assert window.workspace.is_previewing and window.graph_area.counts["changed"].text() == "~ 1 changed"
    assert [site.explanation for site in window.sites.table.rows] == ["A square is a product."]
    user.do("compare")
    assert window.layers.verdict.text().startswith("✓ Match") and "Square" in window.layers.subject.text()


def test_the_documented_pass_runs_from_an_entry_point_and_is_checked(net, square):
    conversion = Conversion(square)
    conversion.run_all()
    assert (conversion.current.name, net.check(conversion).ops) == ("square", {"Mul": 1})
    assert conversion.compare().verdict == "match"


def test_a_pass_that_cannot_be_loaded_shows_as_failed(block, install):
    install("broken_passes", "import nothing_of_this_name")
    conversion = Conversion(block.work.file.path)
    assert "nothing_of_this_name" in conversion.run_all().failure
