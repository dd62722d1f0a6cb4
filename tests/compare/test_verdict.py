"""Faults planted by a pass must show at the right layer, and never as a match."""

import csv
import json

import numpy as np
import onnx_ir as ir
import pytest

from inspector import Conversion, Step
from inspector.graph.editor import Editor, Scope
from inspector.passes.base import Match, Pass, run_pass
from inspector.progress import Progress
from inspector.workers.measure import measure


@pytest.fixture
def conversion(net):
    y = net.input(1, 4, 9, 11)
    for block in "abc":
        y = net.batch_norm(net.conv(y, 4, name=f"conv_{block}", pads=[1, 0, 1, 1]), name=f"bn_{block}", epsilon=1e-3)
        y = net.op("Relu", y, name=f"relu_{block}")
    conversion = Conversion(net.save(net.op("Sigmoid", y, name="left"), net.op("Tanh", y, name="right")))
    conversion.run_all()
    return conversion


def sabotage(conversion, edit):
    editor = Editor(Scope(conversion.current.model.clone()))
    edit(editor, {node.name: node for node in editor.model.graph})
    editor.finish()
    return conversion.compare(Step("planted", "Planted", editor.model, conversion.current))


def blamed(report):
    assert report.verdict == "mismatch"
    return [layer.source for layer in report.faults]


def scale_weights(editor, node, factor):
    editor.set_input(node, 1, node.inputs[1].const_value.numpy() * np.float32(factor))


def test_a_right_conversion_matches(conversion):
    report = conversion.compare()
    assert (report.verdict, {layer.status for layer in report.layers}) == ("match", {"ok"})
    assert [layer.source for layer in report.layers if layer.node == "conv_b"] == ["bn_b"]


def test_a_wrong_fold_is_a_fault_and_what_follows_only_inherits(conversion):
    report = sabotage(conversion, lambda editor, nodes: scale_weights(editor, nodes["conv_b"], 1.001))
    statuses = {layer.source: layer.status for layer in report.layers}
    assert blamed(report) == ["bn_b"]
    assert (statuses["relu_a"], statuses["relu_b"], statuses["bn_c"]) == ("ok", "inherited", "inherited")


def test_all_faults_show_in_one_run(conversion):
    report = sabotage(conversion, lambda editor, nodes: [scale_weights(editor, nodes[f"conv_{b}"], -1) for b in "ac"])
    assert blamed(report) == ["bn_a", "bn_c"]


def test_a_dropped_last_op(net):
    conversion = Conversion(net.save(net.op("Softmax", net.conv(net.input(1, 3, 6, 8), name="conv"), name="out")))
    assert blamed(sabotage(conversion, lambda editor, nodes: editor.bypass(nodes["out"]))) == ["out"]


def test_swapped_outputs_whose_origins_are_still_true(conversion):
    def swap(editor, nodes):
        left, right = editor.model.graph.outputs
        left.name, right.name = right.name, left.name

    assert sorted(blamed(sabotage(conversion, swap))) == ["left", "right"]


def test_a_rewired_input(conversion):
    report = sabotage(
        conversion, lambda editor, nodes: editor.set_input(nodes["conv_c"], 0, nodes["relu_a"].outputs[0])
    )
    assert blamed(report) == ["bn_c"]


def test_a_missing_output(conversion):
    assert blamed(sabotage(conversion, lambda editor, nodes: editor.model.graph.outputs.pop())) == ["right"]


def test_a_wrong_shape_is_found_though_the_whole_model_cannot_run(conversion):
    def narrow(editor, nodes):
        editor.set_input(nodes["conv_a"], 1, nodes["conv_a"].inputs[1].const_value.numpy()[:3])
        editor.set_input(nodes["conv_a"], 2, None)

    report = sabotage(conversion, narrow)
    assert blamed(report) == ["bn_a"]
    assert report.faults[0].note == "The shape is 1×3×9×11, not 1×4×9×11"


def test_a_layer_that_cannot_run_is_a_fault_and_the_rest_is_still_checked(conversion):
    report = sabotage(conversion, lambda editor, nodes: editor.set_attributes(nodes["conv_b"], group=3))
    assert blamed(report) == ["bn_b"]
    assert all(layer.local_error is not None for layer in report.layers if layer.source != "bn_b")


def test_errors_under_the_tolerance_that_add_up_are_a_fault(net):
    y = net.input(2, 3)
    for _ in range(400):
        y = net.op("Mul", y, np.full(3, 1.001, "f"))
    conversion = Conversion(net.save(y))
    report = sabotage(conversion, lambda editor, nodes: [scale_weights(editor, n, 1 + 3.3e-6) for n in nodes.values()])
    assert blamed(report) == [y]


def test_a_fault_inside_a_branch_shows_at_its_if(net):
    x = net.op("Relu", net.input(2, 3))
    branches = {name: net.subgraph(lambda: [net.op("Mul", x, net.array(3))]) for name in ("then_branch", "else_branch")}
    conversion = Conversion(net.save(net.op("If", net.input(name="c", value=np.array(True)), name="if", **branches)))
    assert "Only the branch" in conversion.compare().layers[-1].note
    inner = lambda editor, nodes: scale_weights(editor, nodes["if"].attributes["then_branch"].value[0], 2)  # noqa: E731
    assert blamed(sabotage(conversion, inner)) == ["if"]


def test_an_output_that_is_all_nan_is_not_a_match(net):
    report = Conversion(net.save(net.op("Log", net.op("Neg", net.op("Exp", net.input(2, 3)))))).compare()
    assert (report.verdict, report.layers[-1].status) == ("incomplete", "unchecked")


def test_random_ops_are_fed_from_the_reference(net):
    x = net.input(2, 3)
    report = Conversion(net.save(net.op("Add", x, net.op("RandomNormalLike", x)))).compare()
    assert (report.verdict, [layer.status for layer in report.layers]) == ("match", ["unchecked", "ok"])


def test_a_custom_op_leaves_the_verdict_incomplete(net):
    y = net.op("Relu", net.op("Mystery", net.op("Exp", net.input(3)), domain="acme"))
    report = Conversion(net.save(y, run=False)).compare()
    assert (report.verdict, [layer.status for layer in report.layers]) == (
        "incomplete",
        ["ok", "unchecked", "unchecked"],
    )
    assert [problem.op for problem in report.unsupported] == ["Mystery"]


def test_float16_layers_start_from_the_rounded_tensor(net):
    net.dtype = np.float16
    y = net.op("Softmax", net.op("Add", net.op("Mul", net.input(4, 50), np.float16(1.1)), np.float16(300)))
    report = Conversion(net.save(y)).compare()
    assert [layer.local_error for layer in report.layers] == [0, 0, 0]


@pytest.mark.parametrize(
    ("reference", "actual", "finding"),
    [
        ([1.0, 2.0], [1.0, np.nan], "NaN or Inf"),
        ([1.0, np.inf], [1.0, -np.inf], "NaN or Inf"),
        ([[1.0, 2.0]], [1.0, 2.0], "shape"),
        ([1.0], np.array([1], "f"), "dtype"),
        ([2**60, 1], [2**60 + 1, 1], "1 of 2 elements differ"),
    ],
)
def test_differences_that_no_tolerance_excuses(reference, actual, finding):
    difference = measure(np.array(reference), np.array(actual))
    assert finding in difference.finding
    assert difference.exceeds(1e9)


def test_every_element_counts_and_zeros_prove_little():
    reference = np.zeros(300_000, "f")
    actual = reference.copy()
    assert "all zeros" in measure(reference, actual).weakness
    actual[-1] = 1e-9
    assert measure(reference, actual).exceeds(1e-4)
    assert measure(np.array([-4.0, 1.0]), np.array([-4.0, 2.0])).error == 0.25


def test_a_pass_that_crashes_leaves_the_model_and_names_its_site(conversion):
    def crash(editor):
        editor.model.graph[0].op_type = "Broken"
        raise KeyError("oops")

    model = conversion.current.model
    before = ir.to_proto(model).SerializeToString()
    outcome = run_pass(
        Pass("p", "P", "", lambda scope: [Match([scope.model.graph[1]], "", crash)]), model, (), Progress()
    )
    assert (outcome.failure, outcome.model) == ("P failed at relu_a: KeyError: 'oops'", model)
    assert ir.to_proto(model).SerializeToString() == before


def test_reports_keep_names_as_text(net, tmp_path):
    name = '=SUM(1)<script>alert("ü")</script>'
    report = Conversion(net.save(net.op("Relu", net.input(2, 3), name=name))).compare()
    for suffix in ("json", "CSV", "html"):
        report.save(tmp_path / f"report.{suffix}")
    stored, page = json.loads((tmp_path / "report.json").read_text()), (tmp_path / "report.html").read_text("utf-8")
    assert (stored["format"], stored["verdict"], stored["layers"][0]["source"]) == (1, "match", name)
    assert stored["layers"][0].keys() >= {"converted", "status", "error", "local_error", "max_abs", "cosine", "cause"}
    assert next(csv.DictReader((tmp_path / "report.CSV").read_text("utf-8").splitlines()))["source"] == f"'{name}"
    assert "<script>" not in page and "&lt;script&gt;" in page and "<svg" in page and "http" not in page


def test_a_mean_that_cancels_is_still_checked_against_the_wrong_axis(net):
    x = net.input(5, 5)
    centred = net.op("Sub", x, net.op("ReduceMean", x, axes=[1]))
    conversion = Conversion(net.save(net.op("ReduceMean", centred, axes=[1], keepdims=0, name="mean")))
    assert blamed(sabotage(conversion, lambda editor, nodes: editor.set_attributes(nodes["mean"], axes=[0]))) == [
        "mean"
    ]
