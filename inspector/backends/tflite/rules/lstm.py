"""The fused LSTM. Its inputs are the data; four gates' weights, recurrent weights, peepholes and biases; a projection;
the two states; and the layer norms."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.backends.tflite.rules.dialect import input_formats, output_formats, rule
from inspector.errors import Refused
from inspector.graph.formats import coarsest, rounding_of, set_rounding
from inspector.graph.nodes import dims, input_of, optional_input
from inspector.graph.shapes import set_shape, set_type
from inspector.lowering.bodies import Body
from inspector.lowering.context import Lowering

_GATES = (0, 3, 1, 2)
"""ONNX's order, from input, forget, cell, output."""
_UNUSUAL = (*range(9, 12), 16, 17, *range(20, 24))


def _joined(b: Lowering, first: int, shape: Iterable[int], turned: bool = False) -> ir.Value:
    arrays, values = [], [input_of(b.source, first + gate) for gate in _GATES]
    for gate, value in zip(_GATES, values, strict=True):
        if (array := b.constants.get(value)) is None:
            raise Refused("its weights are computed at run time")
        arrays.append(held.decoded(array) if (held := input_formats(b.source).get(first + gate)) else array)
    joined = np.concatenate(arrays)
    weight = b.weight((joined.T if turned else joined).reshape(tuple(shape)), f"{b.source.name}/weights")
    if rounding := coarsest(*map(rounding_of, values)):
        set_rounding(weight, replace(rounding, steps=None))
    return weight


@rule("UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM; a Scan if it has steps enough for its cell to reach the clip")
def lstm(b: Lowering) -> ir.Value:
    node, is_time_major = b.source, b.attr("time_major", 0)
    if optional_input(node, 1) is None or any(optional_input(node, index) for index in _UNUSUAL):
        raise Refused("it has coupled gates, peepholes, a projection or layer norms")
    if b.attr("activation", "NONE") != "TANH" or b.attr("diagonal_recurrent_tensors", 0) or output_formats(node):
        raise Refused("only a cell with tanh and float results converts")
    order = (0, 1, 2) if is_time_major else (1, 0, 2)
    x, (units, features) = b.transpose(b.inputs[0], order), b.static_shape(input_of(node, 1), "weights")
    steps, clip = b.shape(x)[0], b.attr("cell_clip", 0.0)
    if clip > 0 and not (isinstance(steps, int) and steps <= clip):  # a step adds at most 1 to the cell
        return b.transpose(_clipped(b, x, units, clip), order)
    bias = b.op("Concat", _joined(b, 12, (1, -1)), np.zeros((1, 4 * units), np.float32), axis=1)
    y = b.op("LSTM", x, _joined(b, 1, (1, -1, features)), _joined(b, 5, (1, -1, units)), bias, hidden_size=units)
    return b.transpose(b.op("Squeeze", y, axes=[1]), order)


def _clipped(b: Lowering, x: ir.Value, units: int, clip: float) -> ir.Value:
    """ONNX's LSTM can clip the gates, but not the cell."""
    fed = b.op("Add", b.op("MatMul", x, _joined(b, 1, (-1, 4 * units), True)), _joined(b, 12, [-1]))
    kernel = _joined(b, 5, (-1, 4 * units), True)
    start = b.op("Expand", b.like(x, 0), b.vector([b.size(x, 1), units]))
    with Body(b, ir.Graph([], [], nodes=[], name="step")).attempt() as body:
        for name, width in (("hidden", units), ("cell", units), ("gates", 4 * units)):
            body.graph.inputs.append(value := ir.Value(name=b.editor.value_names.claim(f"{b.source.name}/{name}")))
            set_type(value, ir.DataType.FLOAT)
            set_shape(value, [None, width])
        (hidden, cell, gates), op = body.graph.inputs, body.b.op
        total = op("Add", gates, op("MatMul", hidden, kernel))
        i, o, f, c = body.b.node("Split", total, outputs=4, num_outputs=4, axis=1).outputs
        cell = op("Add", op("Mul", op("Sigmoid", f), cell), op("Mul", op("Sigmoid", i), op("Tanh", c)))
        cell = op("Clip", cell, b.like(x, -clip), b.like(x, clip))
        hidden = op("Mul", op("Sigmoid", o), op("Tanh", cell))
        graph = body.close([hidden, cell, hidden])
    y = b.node("Scan", start, start, fed, outputs=3, body=graph, num_scan_inputs=1).outputs[2]
    set_shape(y, [*(dims(x) or ())[:2], units])
    return y
