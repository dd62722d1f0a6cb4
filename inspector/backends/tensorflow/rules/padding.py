"""Padding."""

from typing import Any

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.lowering.context import INT64_MIN, Lowering


def onnx_pads(b: Lowering, pairs: ir.Value) -> Any:
    """TensorFlow lists a pair per axis; ONNX lists all the beginnings, then all the ends."""
    known = b.constants.get(pairs)
    if known is None:
        return b.op("Reshape", b.transpose(b.int64(pairs), (1, 0)), [-1])
    return known.T.ravel().tolist()


@rule("Pad PadV2", "Pad")
def pad(b: Lowering) -> ir.Value:
    return b.op("Pad", b.inputs[0], onnx_pads(b, b.inputs[1]), *b.inputs[2:])


@rule("MirrorPad", "Pad; in SYMMETRIC mode, Concat of reversed slices")
def mirror_pad(b: Lowering) -> ir.Value:
    x, pads = b.inputs[0], onnx_pads(b, b.inputs[1])
    if b.attr("mode") == "REFLECT":
        return b.op("Pad", x, pads, mode="reflect")
    pairs = b.constant(1, "padding").tolist()
    if max(pads, default=0) <= 1:
        return b.op("Pad", x, pads, mode="edge")
    for axis, (before, after) in enumerate(pairs):
        head = [b.op("Slice", x, [before - 1], [INT64_MIN], [axis], [-1])] if before else []
        tail = [b.op("Slice", x, [-1], [-1 - after], [axis], [-1])] if after else []
        if head or tail:
            x = b.op("Concat", *head, x, *tail, axis=axis)
    return x
