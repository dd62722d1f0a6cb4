"""LSTM, GRU and plain RNN layers, and their cells."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from inspector.backends.pytorch.rules.dialect import rule
from inspector.errors import Refused
from inspector.lowering.context import Lowering

_GATES = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2], "RNN": [0]}
"""PyTorch's gates in ONNX's order."""


def _layer(
    b: Lowering, x: ir.Value, states: Sequence[ir.Value], directions: Sequence[Sequence[ir.Value]]
) -> Sequence[ir.Value]:
    """A direction has its two kernels, and perhaps its two biases."""
    op, units = b.source.op_type.partition("_")[0].upper(), b.static_shape(directions[0][1], "weights")[1]
    rows = [gate * units + unit for gate in _GATES[op] for unit in range(units)]

    def stacked(values: Sequence[ir.Value]) -> ir.Value:
        return b.op("Concat", *(b.op("Unsqueeze", b.op("Gather", each, rows), axes=[0]) for each in values), axis=0)

    kernel, recurrent, *biases = map(stacked, zip(*directions, strict=True))
    settings: dict[str, Any] = {"hidden_size": units, "direction": "bidirectional" if directions[1:] else None}
    if op == "GRU":
        settings["linear_before_reset"] = 1
    if "relu" in b.source.op_type:
        settings["activations"] = ["Relu"] * len(directions)
    bias = b.op("Concat", *biases, axis=1) if biases else None
    return b.node(op, x, kernel, recurrent, bias, None, *states, outputs=1 + len(states), **settings).outputs


@rule("lstm gru rnn_tanh rnn_relu", "an LSTM, GRU or RNN for each layer")
def layers(
    b: Lowering,
    x: ir.Value,
    hx: ir.Value | list[ir.Value],
    params: list[ir.Value],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[ir.Value]:
    ways, each = 1 + bidirectional, 4 if has_biases else 2
    if len(params) != num_layers * ways * each:
        raise Refused("it has a projection, which ONNX's LSTM lacks")
    if train and dropout and num_layers > 1:
        raise Refused("it was exported in training mode")
    order, states, ends = (1, 0, 2) if batch_first else (0, 1, 2), hx if isinstance(hx, list) else [hx], []
    x = b.transpose(x, order)
    for first in range(0, num_layers * ways, ways):
        own = [b.op("Slice", state, [first], [first + ways], [0]) for state in states] if num_layers > 1 else states
        y, *last = _layer(b, x, own, [params[way * each : (way + 1) * each] for way in range(first, first + ways)])
        x = b.op("Reshape", b.transpose(y, (0, 2, 1, 3)), [0, 0, -1]) if bidirectional else b.op("Squeeze", y, axes=[1])
        ends.append(last)
    return [b.transpose(x, order), *(b.op("Concat", *state, axis=0) for state in zip(*ends, strict=True))]


@rule("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", "an LSTM, GRU or RNN of one step")
def cell(
    b: Lowering,
    x: ir.Value,
    hx: ir.Value | list[ir.Value],
    w_ih: ir.Value,
    w_hh: ir.Value,
    b_ih: ir.Value | None = None,
    b_hh: ir.Value | None = None,
) -> list[ir.Value]:
    step, *states = (b.op("Unsqueeze", each, axes=[0]) for each in (x, *(hx if isinstance(hx, list) else [hx])))
    weights = [each for each in (w_ih, w_hh, b_ih, b_hh) if each is not None]
    return [b.op("Squeeze", each, axes=[0]) for each in _layer(b, step, states, [weights])[1:]]
