"""Groups of standard ONNX ops that share a property."""

import functools

import onnx


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


ACTIVATIONS = names(
    "Celu Clip Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Sigmoid Softplus Softsign Swish Tanh"
)

SAME_TYPE_UNARY = ACTIVATIONS | names(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Floor Identity Log Neg Not Reciprocal "
    "Round Shrink Sign Sin Sinh Sqrt Tan ThresholdedRelu"
)
UNARY = SAME_TYPE_UNARY | names("Cast IsInf IsNaN")

COMPARISONS = names("Equal Greater GreaterOrEqual Less LessOrEqual")
BROADCASTING = COMPARISONS | names(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul Or Pow PRelu Sub Sum Where Xor"
)

REDUCTIONS = names(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
)
POOLS = names("AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool")
CONVOLUTIONS = names("Conv ConvTranspose")
NORMALISATIONS = names("BatchNormalization GroupNormalization InstanceNormalization LRN")
CHANNELS_FIRST = CONVOLUTIONS | POOLS | NORMALISATIONS | names("DepthToSpace SpaceToDepth Resize")

RESHAPES = names("Flatten Reshape Squeeze Unsqueeze")
RANDOM = names("Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
QUANTISERS = names("DequantizeLinear DynamicQuantizeLinear QuantizeLinear")

FUSED_SINCE = {
    "InstanceNormalization": 1,
    "HardSwish": 14,
    "LayerNormalization": 17,
    "Mish": 18,
    "Gelu": 20,
    "GroupNormalization": 21,
    "Attention": 23,
    "RMSNormalization": 23,
    "RotaryEmbedding": 23,
    "Swish": 24,
}
"""The ops that passes recognise and that can be spelled out again, with the first opset that has each."""
FUSED_UNTIL = {"Swish": 24}
"""ONNX Runtime has no kernel for these in later opsets, so a file that kept them there would not load."""


@functools.cache
def schema_of(op_type: str, opset: int, domain: str = "") -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except onnx.defs.SchemaError:
        return None


@functools.cache
def input_positions(op_type: str, opset: int) -> dict[str, int]:
    """An op's inputs by name. Arguments such as `axes` are attributes in one opset and inputs in the next."""
    schema = schema_of(op_type, opset)
    return {formal.name: index for index, formal in enumerate(schema.inputs)} if schema else {}
