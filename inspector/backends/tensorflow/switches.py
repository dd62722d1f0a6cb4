"""TensorFlow's Switch and Merge on a constant, as left by `is_training` flags."""

from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.evaluation import evaluate
from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs, set_control_count
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import input_of, is_op, is_read, name_of, present_inputs, produced_by
from inspector.passes.base import Findings, Match, counted


def find(scope: Scope) -> Findings:
    predicates = {node: _source(input_of(node, 1)) for node in scope.nodes("Switch", domain=DOMAIN)}
    computed = {name_of(value) for value in predicates.values() if value.producer() is not None}
    evaluated = evaluate(scope.model, computed) if computed else {}
    taken = {}
    for node, value in predicates.items():
        array = evaluated.get(name_of(value))
        choice = written_constant(value) if array is None else bool(array.any())
        if choice is not None:
            taken[node] = int(choice)
    if taken:
        explanation = f"A constant decides {counted(len(taken), 'Switch node')}, so only the branches taken stay."
        yield Match(list(taken), explanation, partial(_keep_taken_branches, taken))


def _source(value: ir.Value) -> ir.Value:
    while node := produced_by(value, "Identity", "PlaceholderWithDefault", "Switch", domain=DOMAIN):
        value = input_of(node)
    return value


def written_constant(condition: ir.Value) -> bool | None:
    """The truth of a scalar that is written in the file."""
    tensor = _source(condition).const_value
    return bool(tensor.numpy().item()) if tensor is not None and tensor.size == 1 else None


def _keep_taken_branches(taken: dict[ir.Node, int], editor: Editor) -> None:
    graph = editor.model.graph
    dead = _dead_tensors(graph, taken)
    if stranded := [value for value in graph.outputs if value in dead]:
        raise Refused(f"the output {stranded[0].name} is in a branch that is never taken")
    live_nodes = [node for node in graph if not dead.issuperset(node.outputs)]
    for node in live_nodes:
        _drop_settled_controls(editor, node, taken)
    for node in live_nodes:
        if node in taken:
            editor.replace(node.outputs[taken[node]], input_of(node))
        elif is_op(node, "Merge", domain=DOMAIN):
            _settle_merge(editor, node, dead)


def _dead_tensors(graph: ir.Graph, taken: dict[ir.Node, int]) -> set[ir.Value]:
    dead: set[ir.Value] = set()
    for node in graph:
        verdicts = [value in dead for value in present_inputs(node)]
        if any(verdicts) and (node.op_type != "Merge" or all(verdicts)):
            dead.update(node.outputs)
        elif node in taken:
            dead.add(node.outputs[1 - taken[node]])
    return dead


def _drop_settled_controls(editor: Editor, node: ir.Node, taken: dict[ir.Node, int]) -> None:
    data = data_inputs(node)
    controls = present_inputs(node)[len(data) :]
    pivots = [produced_by(value, "Identity", domain=DOMAIN) for value in controls]
    if controls and all(pivot is not None and input_of(pivot).producer() in taken for pivot in pivots):
        for value in controls:
            editor.release(value)
        node.resize_inputs(len(data))
        set_control_count(node, 0)


def _settle_merge(editor: Editor, merge: ir.Node, dead: set[ir.Value]) -> None:
    inputs = data_inputs(merge)
    live = [index for index, value in enumerate(inputs) if value not in dead]
    if len(live) == 1 < len(inputs):
        editor.replace(merge.outputs[0], inputs[live[0]])
        if is_read(merge.outputs[1]):
            editor.replace(merge.outputs[1], editor.weight(editor.model.graph, np.int32(live[0]), name_of(merge)))
