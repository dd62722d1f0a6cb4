"""The small ops that TensorFlow has no rule for."""

import onnx_ir as ir

from inspector.backends.tflite.rules.dialect import activated, rule
from inspector.graph.fused import add_op
from inspector.lowering.context import Lowering

_LEAST_LENGTH = 1e-6


@rule("QUANTIZE DEQUANTIZE", "QuantizeLinear or DequantizeLinear; for float16 weights, a weight")
def requantise(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    if x.dtype == ir.DataType.FLOAT16 and (array := b.constants.get(x)) is not None:
        return b.weight(array.astype("float32"), f"{b.source.name}/value")
    return b.cast(x, ir.DataType.FLOAT)


@rule("RELU_0_TO_1 RELU_N1_TO_1", "Clip")
def clip(b: Lowering) -> ir.Value:
    return activated(b, b.inputs[0], b.source.op_type)


@rule("GELU", "Gelu")
def gelu(b: Lowering) -> ir.Value:
    return add_op(b, "Gelu", b.inputs[0], approximate="tanh" if b.attr("approximate", 0) else None).outputs[0]


@rule("HARD_SWISH", "HardSwish")
def hard_swish(b: Lowering) -> ir.Value:
    return b.op("HardSwish", b.inputs[0])


@rule("PRELU", "PRelu")
def prelu(b: Lowering) -> ir.Value:
    return b.op("PRelu", *b.inputs)


@rule("L2_NORMALIZATION", "ReduceL2, Max, Div")
def unit_length(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    return b.op("Div", x, b.op("Max", b.op("ReduceL2", x, axes=[-1]), b.like(x, _LEAST_LENGTH)))


@rule("EMBEDDING_LOOKUP", "Gather")
def embedding(b: Lowering) -> ir.Value:
    return b.op("Gather", b.inputs[1], b.inputs[0])


@rule("DYNAMIC_UPDATE_SLICE", "Pad of the update and of a mask, Where")
def update_slice(b: Lowering) -> ir.Value:
    x, update, starts = b.inputs
    room = b.op("Sub", b.op("Shape", x), b.op("Shape", update))
    before = b.op("Min", b.op("Max", b.as_vector(starts), 0), room)
    pads = b.op("Concat", before, b.op("Sub", room, before), axis=0)
    inside = b.op("Pad", b.op("Expand", b.like(x, 1), b.op("Shape", update)), pads)
    result = b.op("Where", b.op("Cast", inside, to=ir.DataType.BOOL), b.op("Pad", update, pads), x)
    result.shape = x.shape
    return result
