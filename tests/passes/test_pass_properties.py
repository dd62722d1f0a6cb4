"""Random passes, in random order, on random sites of random graphs, against ONNX Runtime on the untouched file."""

import collections
import contextlib
from dataclasses import replace

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from hypothesis import settings
from onnx_models import Net
from oracle import run_onnx
from random_graphs import RandomNet, ints

from inspector import Conversion
from inspector.backends import TARGET_NAMES, target_named
from inspector.backends.onnx.writing import write_onnx
from inspector.conversion.history import run_step
from inspector.graph.editor import Scope
from inspector.graph.nodes import dims
from inspector.graph.origins import origin_of, set_origin
from inspector.passes import prune
from inspector.passes.base import Match, find_sites
from inspector.passes.recipe import recipe_for
from inspector.progress import Progress

GRAPHS = 5 * settings.default.max_examples
TOLERANCE = 1e-4
TARGETS = (*TARGET_NAMES, "mace-gpu")  # twice, since it has the most passes of its own


def run_with(model, names, feeds):
    """The model's outputs, and these inner tensors."""
    probed = onnx.ModelProto.FromString(model.SerializeToString())
    outputs = {each.name for each in model.graph.output}
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in outputs)
    return run_onnx(probed.SerializeToString(), feeds)


def assert_close(got, want, what):
    assert (got.shape, got.dtype) == (want.shape, want.dtype), what
    assert np.allclose(got, want, rtol=0, atol=TOLERANCE * np.abs(want).max(initial=1), equal_nan=True), what


def assert_shape_is_true(value, array, sizes):
    """Later passes rely on it. `sizes` gathers what each symbol stands for."""
    if (shape := dims(value)) is not None:
        pairs = zip(shape, array.shape, strict=True)
        claimed = [
            size if dim == "?" else dim if isinstance(dim, int) else sizes.setdefault(dim, size) for dim, size in pairs
        ]
        assert tuple(claimed) == array.shape, f"{value.name} is not {shape}"


def snapshot(model):
    origins = [origin_of(value) for node in model.graph for value in node.outputs]
    return ir.to_proto(model).SerializeToString(deterministic=True), origins


class Trial:
    """One graph, and the steps taken on it."""

    def __init__(self, net, *outputs):
        self.net, self.outputs, path = net, list(outputs), net.save(*outputs)
        self.source = onnx.load(path)
        self.tensors = {(node.name, i): name for node in self.source.graph.node for i, name in enumerate(node.output)}
        self.runs, self.is_rounded = [], False
        self.add_run(net.feeds)
        self.step = Conversion(path).current
        self.snapshots = {self.step: snapshot(self.step.model)}

    def add_run(self, feeds):
        self.runs.append((feeds, feeds | run_with(self.source, self.tensors.values(), feeds)))

    def apply(self, action, declines=lambda: False):
        """Returns how many sites were applied."""
        declined = [site.id for site, _ in find_sites(action, Scope(self.step.model))[0] if declines()]
        step = run_step(self.step, action, declined, Progress())
        assert step.failure is None, step.failure
        self.step, count = step, len(step.sites) - len(step.declined)
        self.is_rounded |= count > 0 and action.name == "half-precision"
        if count and action.name == "fix-shapes":
            del self.runs[1:]
        if step.model is not step.previous.model:
            self.snapshots[step] = snapshot(step.model)
            self.check_step()
        return count

    def check_step(self):
        model = onnx.ModelProto.FromString(self.snapshots[self.step][0])
        assert [each.name for each in model.graph.output] == self.outputs
        values = [value for node in self.step.model.graph for value in node.outputs if value.name]
        for feeds, expected in self.runs:
            got, sizes = run_with(model, [value.name for value in values], feeds), {}
            for name in self.outputs:
                self.compare(got[name], expected[name], f"the output {name} changed")
            for value in values:
                assert_shape_is_true(value, got[value.name], sizes)
                if origin := origin_of(value):
                    want = expected[origin.tensor]
                    want = want.transpose(origin.axes) if origin.axes else want
                    self.compare(got[value.name], want, f"{value.name} does not hold {origin}")

    def compare(self, got, want, what):
        if self.is_rounded:
            assert got.shape == want.shape, what
        else:
            assert_close(got, want, what)

    def finish(self):
        path = self.net.folder / "out.onnx"
        write_onnx(self.step.model, path)
        onnx.checker.check_model(path)
        for feeds, expected in self.runs:
            for name, got in run_onnx(path, feeds).items():
                self.compare(got, expected[name], f"the exported {name} changed")
        for step, before in self.snapshots.items():
            assert snapshot(step.model) == before, f"{step.label} was changed afterwards"


def passes_of(target, shapes, fp16):
    """By a label that tells the targets' own passes apart."""
    common, target = recipe_for((prune.PASS,)), target_named(target)
    recipe = target.recipe(common, lambda value, _: shapes.get(value.name), fp16 and target.half_precision is not None)
    chosen = [each for each in recipe.passes if each not in target.before_lowering]
    return {each.name if each in common.passes else f"{target.name}: {each.name}": each for each in chosen}


def try_graph(folder, seed, planted=None):
    """Returns the sites applied, by pass."""
    net, applied = RandomNet(folder, seed), collections.Counter()
    trial = Trial(net, *net.outputs)
    shape = net.feeds["x"].shape
    if net.free_axes:
        with contextlib.suppress(Exception):  # a Reshape or a weight may tie the graph to its first sizes
            trial.add_run(
                net.feeds | {"x": net.array(*(size + (axis in net.free_axes) for axis, size in enumerate(shape)))}
            )
    passes = passes_of(TARGETS[seed % len(TARGETS)], {"x": shape}, net.chance(0.25))
    labels = [*passes, *(net.pick(*passes) for _ in range(4))]
    if net.chance(0.7):
        net.random.shuffle(labels)
    try:
        for label in labels:
            share = net.pick(0, 0, 0.3, 0.6)
            action = planted(passes[label]) if planted else passes[label]
            applied[label] += trial.apply(action, lambda share=share: net.chance(share))
        trial.finish()
    except Exception as error:
        error.add_note(f"Seed {seed}, after {[step.name for step in trial.step.history]}")
        error.add_note(str((trial.step.previous or trial.step).model.graph))
        raise
    return applied


def test_passes_keep_outputs_origins_and_earlier_steps(tmp_path):
    applied = sum((try_graph(tmp_path, seed) for seed in range(GRAPHS)), collections.Counter())
    print(f"{GRAPHS} graphs", *(f"{label}: {count}" for label, count in sorted(applied.items())), sep="\n")
    labels = {label for target in TARGET_NAMES for label in passes_of(target, {}, True)}
    assert {label: applied[label] for label in labels if applied[label] < 2} == {}


def wrong_epsilon(node, earlier):
    node.attributes["epsilon"] = ir.AttrFloat32("epsilon", 0.05)


def wrong_origin(node, earlier):
    set_origin(node.outputs[0], origin_of(node.inputs[0]))


def edit_of_an_earlier_step(node, earlier):
    earlier.graph.doc_string = "changed"


def crash(node, earlier):
    raise KeyError(node.name)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (wrong_epsilon, "the output .* changed"),
        (wrong_origin, "does not hold"),
        (edit_of_an_earlier_step, "was changed afterwards"),
        (crash, "failed at"),
    ],
)
def test_a_planted_fault_is_caught(tmp_path, fault, message):
    def planted(action):
        seen = []

        def find(scope):
            seen.append(scope.model)
            for node in scope.nodes("BatchNormalization"):
                yield Match([node], "", lambda editor, node=node: fault(node, seen[0]))

        return replace(action, find=find) if action.name == "fold-batch-norm" else action

    with pytest.raises(AssertionError, match=message):
        for seed in range(20):
            try_graph(tmp_path, seed, planted)


def test_a_fused_layer_passes_its_attributes_to_shape_inference(net):
    product = net.op("Gemm", net.input(5, 2), net.array(3, 5), transA=1, transB=1)
    trial = Trial(net, net.op("Relu", product))
    assert trial.apply(passes_of("mace-cpu", {}, False)["mace-cpu: fuse-activation"]) == 1
    trial.finish()


@pytest.mark.parametrize("opset", [9, 10, 11, 13])
@pytest.mark.parametrize("axes", [{}, {"axes": ints(0)}])
def test_a_slice_of_a_dynamic_axis_is_not_taken_for_a_no_op(tmp_path, opset, axes):
    net, bounds = Net(tmp_path, opset), {"starts": ints(0), "ends": ints(-1), **axes}
    cut = net.op_with(10, "Slice", net.input(5, 3, declared=["rows", "columns"]), bounds)
    trial = Trial(net, net.op("Relu", cut))
    assert trial.apply(recipe_for((prune.PASS,)).named("simplify")) == 0
    assert dims(trial.step.nodes[cut].outputs[0])[1] == "columns"
