"""Write a Loop out round by round, or an If as the branch that it takes."""

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.nodes import all_graphs, all_nodes, graph_of, is_read, name_of

_MARK = " ⟨round⟩ "


def as_in_the_body(name: str) -> tuple[str, int | None]:
    """A written-out node's or tensor's own name, and the outermost round that it belongs to, from 1 on."""
    own, *rounds = name.split(_MARK)
    return own, int(rounds[0]) if rounds and rounds[0].isdecimal() else None


def unroll(editor: Editor, loop: ir.Node, rounds: int) -> None:
    """Whatever its condition would have said."""
    builder, body = Builder(editor, loop), loop.attributes["body"].as_graph()
    carried, scanned = list(loop.inputs[2:]), list[list[ir.Value]]()
    for number in range(rounds):
        given = [builder.value(each, f"{loop.name}/round") for each in (np.int64(number), np.True_)]
        results = _copy_in(loop, body, [*given, *carried], f"{_MARK}{number + 1}")[1:]
        carried = list(results[: len(carried)])
        scanned.append(results[len(carried) :])
    stacks = [
        builder.op("Concat", *(builder.op("Unsqueeze", each, axes=[0]) for each in column), axis=0)
        for column in zip(*scanned, strict=True)
    ]
    _replace(editor, loop, [*carried, *stacks])


def take_branch(editor: Editor, node: ir.Node, is_then: bool) -> None:
    branch = node.attributes["then_branch" if is_then else "else_branch"].as_graph()
    _replace(editor, node, list(_copy_in(node, branch, [], f"{_MARK}if")))


def _copy_in(node: ir.Node, body: ir.Graph, given: list[ir.Value | None], mark: str) -> list[ir.Value]:
    copy, graph = body.clone(allow_outer_scope_values=True), graph_of(node)
    nodes, weights, bound = list(copy), list(copy.initializers.values()), dict(zip(copy.inputs, given, strict=True))
    results = [bound.get(value) or value for value in copy.outputs]
    for formal, argument in bound.items():
        for reader, index in list(formal.uses()):
            reader.replace_input_with(index, argument)
    for inner in all_graphs(copy):
        for value in (
            *inner.inputs,
            *inner.initializers.values(),
            *(v for each in inner for v in each.outputs if v.name),
        ):
            tensor, value.const_value = value.const_value, None  # renaming would rename the shared tensor
            value.name, value.const_value = name_of(value) + mark, tensor
    for each in all_nodes(nodes):
        each.name = name_of(each) + mark
    copy.outputs.clear()
    copy.remove(nodes)
    for weight in weights:
        del copy.initializers[name_of(weight)]
        graph.register_initializer(weight)
    graph.insert_before(node, nodes)
    return results


def _replace(editor: Editor, node: ir.Node, results: list[ir.Value | None]) -> None:
    builder = Builder(editor, node)
    for output, result in zip(node.outputs, results, strict=False):
        if is_read(output):  # a copy only where the name must stay, since a list of tensors may have none
            editor.replace(output, builder.op("Identity", result) if output.is_graph_output() or not result else result)
    editor.remove(node)
