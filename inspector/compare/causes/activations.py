"""An activation that was changed, lost or added."""

from functools import partial

import onnx_ir as ir

from inspector.compare.causes.facts import Activation, as_activation
from inspector.compare.causes.registry import Proposals, Suspect, add_after, cause
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.fused import add_op, spell_out
from inspector.graph.nodes import attribute, input_of, optional_input


@cause("activation")
def activation(suspect: Suspect) -> Proposals:
    node, used = suspect.node, as_activation(suspect.scope.constants, suspect.node)
    wanted = (as_activation(each.constants, each.node) for each in suspect.counterparts)
    for right in {str(each): each for each in wanted if each}.values():
        if used is not None and str(right) != str(used):
            name = "gelu-approximation" if used.is_gelu and right.is_gelu else "activation"
            yield f"It applies {used}; the source has {right}", partial(_replace, right), name
        elif used is None and isinstance(fused := attribute(node, "activation"), str):
            yield f"It applies {fused}; the source has {right}", partial(_append, right)
        elif used is None:
            yield f"The source's {right} after it is missing", partial(_append, right)
    if used is not None:
        yield f"It applies {used}; the source has no activation here", partial(_replace, None)


def _build(builder: Builder, right: Activation | None, x: ir.Value) -> ir.Node:
    if right is None:
        return builder.node("Identity", x)
    if not right.bounds:
        return add_op(builder, right.op_type, x, **right.attributes)
    if builder.editor.opset >= 11:
        return builder.node("Clip", x, *(None if each is None else builder.like(x, each) for each in right.bounds))
    return builder.node("Clip", x, min=right.bounds[0], max=right.bounds[1])


def _replace(right: Activation | None, editor: Editor, node: ir.Node) -> None:
    builder, x = Builder(editor, node), input_of(node)
    bias = optional_input(node, 1) if node.op_type != "Clip" else None  # a runtime's own op may add one first
    new = _build(builder, right, x if bias is None else builder.op("Add", x, bias))
    editor.stand_in(node.outputs[0], new.outputs[0])
    builder.take_identity(new, node)
    if new.domain:
        spell_out(editor, new)


def _append(right: Activation, editor: Editor, node: ir.Node) -> None:
    editor.set_attributes(node, activation=None, activation_params=None)
    new = add_after(editor, node, lambda builder, x: _build(builder, right, x))
    if new.domain:
        spell_out(editor, new)
