"""What all TFLite's rules share. A rule sees floats only: quantised inputs are dequantised before it, and after it come
the fused activation and the quantising of its results."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.tflite.kinds import KINDS
from inspector.errors import Refused
from inspector.graph.formats import Format, format_of
from inspector.graph.nodes import attribute, input_of, name_of, subgraphs
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Dialect, Function, Results

DOMAIN, CUSTOM_DOMAIN = "tflite", "tflite.custom"
BOUNDS = {"RELU": (0.0, math.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}

_REASONS = {
    "ASSIGN_VARIABLE CALL_ONCE READ_VARIABLE VAR_HANDLE": "it keeps state from one run to the next, and ONNX has none",
    "DENSIFY": "we do not read weights that are stored sparsely",
}
_ROLES = dict.fromkeys(("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D"), ("input", "filter", "bias")) | {
    "FULLY_CONNECTED": ("input", "weights", "bias"),
    "TRANSPOSE_CONV": ("shape", "filter", "input", "bias"),
    "RESHAPE": ("input", "shape"),
    "STRIDED_SLICE": ("input", "begin", "end", "strides"),
    "MEAN": ("input", "axes"),
    "PAD": ("input", "paddings"),
}


def note_formats(node: ir.Node) -> None:
    """Lowering replaces tensors and copies bodies, so a node holds those of its own."""
    sides = (
        {index: held for index, each in enumerate(side) if each and (held := format_of(each))}
        for side in (node.inputs, node.outputs)
    )
    node.meta["formats"] = tuple(sides)


def input_formats(node: ir.Node) -> dict[int, Format]:
    return node.meta.get("formats", ({}, {}))[0]


def output_formats(node: ir.Node) -> dict[int, Format]:
    return node.meta.get("formats", ({}, {}))[1]


def _range(held: Format) -> dict[str, object]:
    assert held.scale is not None
    zero_point = np.broadcast_to(held.zero_point, held.scale.shape).astype(
        held.dtype if held.dtype.isbuiltin == 1 else np.int8
    )
    return {"scale": held.scale, "zero_point": zero_point, "axis": held.axis if held.scale.ndim else None}


def dequantised(b: Lowering, index: int) -> ir.Value:
    """One of the node's inputs, by its place among them all."""
    value, held = input_of(b.source, index), input_formats(b.source).get(index)
    if held is None:
        return value
    if held.dtype == np.int64 and (bias := b.constants.get(value)) is not None:  # DequantizeLinear does not take these
        return b.weight(held.decoded(bias), name_of(value))
    settings = _range(held)
    return b.op("DequantizeLinear", value, settings["scale"], settings["zero_point"], axis=settings["axis"])


def _quantised(b: Lowering, result: ir.Value, held: Format | None) -> ir.Value:
    if held is None:
        return result
    settings = _range(held)
    return b.op("QuantizeLinear", result, settings["scale"], settings["zero_point"], axis=settings["axis"])


def activated(b: Lowering, x: ir.Value, name: str) -> ir.Value:
    if name in ("RELU", "TANH"):
        return b.op(name.title(), x)
    if name not in BOUNDS:
        raise Refused(f"there is no rule for its activation {name}")
    return b.op("Clip", x, *(b.like(x, bound) for bound in BOUNDS[name]))


def _in_floats(usual: Function, b: Lowering) -> Results:
    if subgraphs(b.source):  # it only hands its inputs on to a body
        return usual(b)
    b.inputs = [dequantised(b, index) for index, value in enumerate(b.source.inputs) if value is not None]
    lowered, node = usual(b), b.source
    results = [lowered] if isinstance(lowered, ir.Value) else list(lowered)
    if (name := attribute(node, "activation")) and "LSTM" not in node.op_type and results[0] is not None:
        results[0] = activated(b, results[0], name)
    formats = output_formats(node)
    return [result and _quantised(b, result, formats.get(index)) for index, result in enumerate(results)]


DIALECT = Dialect(
    DOMAIN,
    "TFLite",
    KINDS,
    reasons=_REASONS,
    roles=lambda node: _ROLES.get(node.op_type, ()),
    is_channels_last=True,
    around=_in_floats,
)
rule = DIALECT.rule
