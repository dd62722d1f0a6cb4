"""An activation that was changed, lost or added."""

from functools import partial

import onnx_ir as ir

from inspector.compare.causes.facts import Activation, as_activation
from inspector.compare.causes.registry import Proposals, Suspect, cause
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.nodes import graph_of, input_of
from inspector.graph.origins import set_origin


@cause("activation")
def activation(suspect: Suspect) -> Proposals:
    used = as_activation(suspect.scope.constants, suspect.node)
    wanted = {str(each): each for each in map(suspect.facts.activation, suspect.candidates) if each}
    for right in wanted.values():
        if used is None:
            yield f"The source's {right} after it is missing", partial(_append, right)
        elif right != used:
            yield f"It applies {used}; the source has {right}", partial(_replace, right)
    if used is not None:
        yield f"It applies {used}; the source has no activation here", partial(_replace, None)


def _build(builder: Builder, right: Activation | None, x: ir.Value) -> ir.Node:
    if right is None:
        return builder.node("Identity", x)
    bounds = dict(zip(("min", "max"), right.bounds, strict=False))
    if builder.editor.opset >= 11:
        return builder.node(
            right.op_type, x, *(None if b is None else builder.like(x, b) for b in bounds.values()), **right.attributes
        )
    return builder.node(right.op_type, x, **bounds, **right.attributes)  # type: ignore[arg-type]


def _replace(right: Activation | None, editor: Editor, node: ir.Node) -> None:
    builder = Builder(editor, node)
    new = _build(builder, right, input_of(node))
    editor.stand_in(node.outputs[0], new.outputs[0])
    builder.take_identity(new, node)


def _append(right: Activation, editor: Editor, node: ir.Node) -> None:
    before = node.outputs[0]
    new = _build(Builder(editor, node), right, before)
    graph_of(node).insert_after(node, new)
    editor.stand_in(before, new.outputs[0])
    editor.set_input(new, 0, before)
    set_origin(before, None)
