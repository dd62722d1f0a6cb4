"""Put one LSTM, GRU or RNN node in the place of a Loop."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.loops import uncopied
from inspector.graph.nodes import all_nodes, attribute, dims, element_type, input_of, is_op, produced_by
from inspector.graph.origins import add_sources
from inspector.graph.permutations import Perm, permute
from inspector.graph.shapes import set_shape
from inspector.passes.recognise_recurrent.cells import Cell
from inspector.passes.recognise_recurrent.layers import COUNT, SEQUENCE, Layer, is_last_step, reversal_of

_USUAL = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}


def fuse(loop: ir.Node, layer: Layer, editor: Editor) -> None:
    b, cell = Builder(editor, loop), layer.cell
    x, is_backward = _sequence(b, loop, layer)
    units = len(cell.gates[0].bias)
    initial = [_initial_state(b, input_of(loop, index), x, units) for index in layer.initial]
    direction = "reverse" if is_backward else None
    node = b.node(
        cell.op, x, *_weights(cell), None, *initial, outputs=1 + len(initial), direction=direction, **_settings(cell)
    )
    add_sources(node, *all_nodes([loop]))
    steps, batch = (dims(x) or (None, None))[:2]
    set_shape(node.outputs[0], [steps, 1, batch, units])
    for value in node.outputs[1:]:
        set_shape(value, [1, batch, units])
    for index, meaning in layer.outputs.items():
        old = loop.outputs[index]
        if meaning == SEQUENCE:
            new = _all_steps(b, node, old, is_backward)
        elif meaning == COUNT:
            new = b.op("Cast", b.op("Max", input_of(loop), 0), to=element_type(old))
        else:
            new = b.op("Squeeze", node.outputs[1 + meaning], axes=[0])
        _take_over(editor, old, new)
    b.take_identity(node, loop)
    for each in b.created:
        editor.release(each.outputs[0])
    editor.remove(loop)
    editor.shapes_are_stale = True


def _take_over(editor: Editor, old: ir.Value, new: ir.Value) -> None:
    old.shape = old.shape if new.shape is None else new.shape
    editor.stand_in(old, new)


def _sequence(b: Builder, loop: ir.Node, layer: Layer) -> tuple[ir.Value, bool]:
    """As [steps, batch, features], and whether it is read from its end."""
    x, axis = input_of(layer.gather), attribute(layer.gather, "axis", 0)
    unreversed = reversal_of(x, axis, b.constants) if layer.is_backward else None
    x = b.transpose(unreversed or x, (axis, 1 - axis, 2))
    if not layer.takes_every_step:
        x = b.op("Gather", x, b.op("Range", 0, b.op("Reshape", input_of(loop), []), 1), axis=0)
    return x, unreversed is not None


def _initial_state(b: Builder, state: ir.Value, x: ir.Value, units: int) -> ir.Value | None:
    filled = produced_by(uncopied(state), "Expand")
    known = b.constants.get(state if filled is None else input_of(filled))
    if known is not None and not known.any():
        return None
    if dims(state) != ((dims(x) or "??")[1], units) or "?" in (dims(state) or ()):  # the loop would broadcast it
        state = b.op("Expand", state, b.op("Concat", b.op("Gather", b.op("Shape", x), [1]), [units], axis=0))
    return b.op("Unsqueeze", state, axes=[0])


def _weights(cell: Cell) -> list[np.ndarray | None]:
    kernel = np.concatenate([gate.kernel.T for gate in cell.gates])
    recurrent = np.concatenate([gate.recurrent.T for gate in cell.gates])
    bias = np.concatenate([*(gate.bias for gate in cell.gates), *(gate.recurrent_bias for gate in cell.gates)])
    return [kernel[None], recurrent[None], bias[None] if bias.any() else None]


def _settings(cell: Cell) -> dict[str, Any]:
    names = [function.name for function in cell.functions]
    return {
        "hidden_size": len(cell.gates[0].bias),
        "activations": None if names == _USUAL[cell.op] else names,
        "activation_alpha": [float(each.alpha) for each in cell.functions if each.alpha is not None] or None,
        "activation_beta": [float(each.beta) for each in cell.functions if each.beta is not None] or None,
        "linear_before_reset": 1 if cell.resets_after else None,
    }


def _all_steps(b: Builder, node: ir.Node, old: ir.Value, is_backward: bool) -> ir.Value:
    """The Loop's stacked results. Readers that only want the last, or turn them around again, get that directly."""
    steps = b.op("Squeeze", node.outputs[0], axes=[1])
    for reader, order in list(_slices_of(old, (0, 1, 2))):
        axis = order.index(0)
        if is_last_step(reader, axis, b.constants):
            _take_over(b.editor, reader.outputs[0], b.transpose(b.op("Identity", node.outputs[1]), order))
        elif is_backward and reversal_of(reader.outputs[0], axis, b.constants) is not None:
            _take_over(b.editor, reader.outputs[0], b.transpose(b.op("Identity", steps), order))
    return b.op("Slice", steps, [-1], [-(2**63)], [0], [-1]) if is_backward else steps


def _slices_of(value: ir.Value, order: Perm) -> Iterator[tuple[ir.Node, Perm]]:
    """With the order of the axes as each sees them."""
    for reader, index in value.uses():
        if index == 0 and reader.graph is value.graph:
            if is_op(reader, "Slice"):
                yield reader, order
            elif is_op(reader, "Identity"):
                yield from _slices_of(reader.outputs[0], order)
            elif is_op(reader, "Transpose") and (perm := attribute(reader, "perm")):
                yield from _slices_of(reader.outputs[0], permute(order, perm))
