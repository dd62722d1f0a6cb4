"""Reshapes that undo each other, directly or around another op."""

from functools import partial

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, dims, input_of, is_op, only_reader, produced_by, rank
from inspector.graph.onnx_ops import RESHAPES
from inspector.graph.origins import add_sources
from inspector.graph.shapes import constant_reshape_target
from inspector.passes.base import Findings, Match


def find(scope: Scope) -> Findings:
    for node in reversed(list(scope.nodes(*RESHAPES))):  # the last of a chain first, so that one site takes it all
        if match := _chain(node) or _around_softmax(scope, node) or _around_convolution(scope, node):
            yield match


def _chain(last: ir.Node) -> Match | None:
    chain = [last]
    while (node := produced_by(input_of(chain[-1]), *RESHAPES)) and only_reader(node.outputs[0]) is chain[-1]:
        chain.append(node)
    target = constant_reshape_target(dims(input_of(chain[-1])), dims(last.outputs[0]))
    if len(chain) < 2 or target is None:
        return None
    return Match(chain, f"{len(chain)} reshapes in a row amount to one.", partial(_shorten, chain, target))


def _shorten(chain: list[ir.Node], target: list[int], editor: Editor) -> None:
    builder = Builder(editor, chain[0])
    node = builder.node("Reshape", input_of(chain[-1]), target)
    editor.absorb(node, *reversed(chain))
    builder.take_identity(node, chain[0])


def _sandwich(last: ir.Node, *op_types: str) -> tuple[ir.Node, ir.Node] | None:
    """The reshape before, and the op between."""
    middle = produced_by(input_of(last), *op_types)
    if middle is None or only_reader(middle.outputs[0]) is not last or len(middle.outputs) > 1:
        return None
    first = produced_by(input_of(middle), *RESHAPES)
    return None if first is None else (first, middle)


def _around_softmax(scope: Scope, last: ir.Node) -> Match | None:
    if (found := _sandwich(last, "Softmax", "LogSoftmax")) is None:
        return None
    first, softmax = found
    outer, inner = dims(input_of(first)), dims(first.outputs[0])
    if not outer or not inner or outer != dims(last.outputs[0]) or outer[-1] != inner[-1]:
        return None
    if attribute(softmax, "axis", -1 if scope.opset >= 13 else 1) % len(inner) != len(inner) - 1:
        return None

    def rewrite(editor: Editor) -> None:
        editor.set_attributes(softmax, axis=len(outer) - 1)
        _unwrap(editor, first, softmax, last)

    return Match([softmax, first, last], "It works on the last axis with or without the reshapes around it.", rewrite)


def _around_convolution(scope: Scope, last: ir.Node) -> Match | None:
    """TensorFlow runs 1-D convolutions and pools as 2-D ones on an image of height or width 1."""
    if (found := _sandwich(last, "Conv", "ConvTranspose", "MaxPool", "AveragePool")) is None:
        return None
    first, node = found
    if not is_op(first, "Unsqueeze") or not is_op(last, "Squeeze") or rank(first.outputs[0]) != 4:
        return None
    added, dropped = ([axis % 4 for axis in scope.constants.argument(each, "axes") or ()] for each in (first, last))
    if added != dropped or added not in ([2], [3]):
        return None
    unit = added[0] - 2
    has_kernel = node.op_type.startswith("Conv")
    kernel = (dims(input_of(node, 1)) or ())[2:] if has_kernel else attribute(node, "kernel_shape")
    if len(kernel) != 2 or kernel[unit] != 1 or any(attribute(node, "pads", ())[unit::2]):
        return None
    if "output_shape" in node.attributes or (has_kernel and not scope.constants.is_constant(input_of(node, 1))):
        return None

    def rewrite(editor: Editor) -> None:
        if has_kernel:
            editor.set_input(node, 1, Builder(editor, node).op("Squeeze", input_of(node, 1), axes=added))
        for name in ("kernel_shape", "strides", "dilations", "pads", "output_padding"):
            if name in node.attributes:
                editor.set_attributes(node, **{name: list(attribute(node, name)[1 - unit :: 2])})
        _unwrap(editor, first, node, last)

    return Match([node, first, last], f"This is a 1-D {node.op_type} that runs as a 2-D one.", rewrite)


def _unwrap(editor: Editor, first: ir.Node, middle: ir.Node, last: ir.Node) -> None:
    editor.set_input(middle, 0, input_of(first))
    add_sources(middle, first)
    editor.absorb(middle, last)
