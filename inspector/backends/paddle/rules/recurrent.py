"""Paddle's `rnn`: a stack of LSTM, GRU or plain recurrent layers, with time as the first axis."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import known, optional, slot
from inspector.errors import Refused
from inspector.lowering.context import Lowering

# The ONNX op, and where Paddle keeps each of ONNX's gates.
_CELLS = {"LSTM": ("LSTM", [0, 3, 1, 2]), "GRU": ("GRU", [1, 0, 2]), "RNN_TANH": ("RNN", [0]), "RNN_RELU": ("RNN", [0])}


@rule("rnn", "an LSTM, GRU or RNN for each layer, with the gates reordered")
def rnn(b: Lowering) -> list[ir.Value]:
    mode, layers, directions = b.attr("mode"), b.attr("num_layers", 1), 1 + b.attr("is_bidirec", 0)
    if mode not in _CELLS:
        raise Refused(f"its mode {mode} is unknown")
    if layers > 1 and b.attr("dropout_prob", 0) and not b.attr("is_test", 0):
        raise Refused("it is in training mode")
    op, gates = _CELLS[mode]
    settings: dict[str, Any] = {"hidden_size": b.attr("hidden_size")}
    settings["direction"] = "bidirectional" if directions == 2 else "forward"
    settings["linear_before_reset"] = 1 if op == "GRU" else None
    settings["activations"] = ["Relu"] * directions if mode == "RNN_RELU" else None
    # The input and hidden weights of every cell come first, and then their biases.
    arrays = [known(b, value, "weight") for value in slot(b, "WeightList")]
    arrays = [np.concatenate([np.split(array, len(gates))[gate] for gate in gates]) for array in arrays]
    if len(arrays) != 4 * layers * directions:
        raise Refused(f"it has {len(arrays)} weights, where its layers need {4 * layers * directions}")
    lengths = optional(b, "SequenceLength")
    lengths = None if lengths is None else b.cast(lengths, ir.DataType.INT32)
    x, final_states = b.inputs[0], []
    for layer in range(layers):
        first, end = layer * directions, (layer + 1) * directions
        weights, biases = (arrays[start + 2 * first : start + 2 * end] for start in (0, len(arrays) // 2))
        states = [b.op("Slice", state, [first], [end], [0]) for state in slot(b, "PreState")]
        stacked = np.stack(weights[::2]), np.stack(weights[1::2]), np.stack(biases).reshape(directions, -1)
        y, *ends = b.node(op, x, *stacked, lengths, *states, outputs=1 + len(states), **settings).outputs
        x = b.op("Reshape", b.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, directions * settings["hidden_size"]])
        final_states.append(ends)
    joined = [b.op("Concat", *states, axis=0) for states in zip(*final_states, strict=True)]
    return [x, *joined][: len(b.source.outputs)]
