"""What MNN's converter cannot take."""

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.target.legalise import flaw_of
from inspector.graph.editor import Scope
from inspector.graph.functions import OWN_DOMAIN, is_standard
from inspector.graph.nodes import all_nodes, attribute, element_type, is_read, name_of, present_inputs
from inspector.graph.onnx_ops import QUANTISERS

_LISTED = """
Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization BitShift Cast CastLike Ceil
Celu Clip Compress Concat ConcatFromSequence Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace
DequantizeLinear Det Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand Expm1 EyeLike Flatten Floor GRU
Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample
HardSigmoid HardSwish Identity If InstanceNormalization LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log Log1p
LogSoftmax Loop LpNormalization LpPool MatMul Max MaxPool MaxRoiPool MaxUnpool Mean MeanVarianceNormalization Min Mod
Mul Neg NegativeLogLikelihoodLoss NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow QuantizeLinear RNN RandomNormal
RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign Round
STFT Scatter ScatterElements ScatterND Selu SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert
SequenceLength Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax SoftmaxCrossEntropyLoss Softplus Softsign
SpaceToDepth Split SplitToSequence Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu Unique
Unsqueeze Upsample Where Xor
"""
ONNX_OPS = frozenset(_LISTED.split())
"""Those that MNN 3.6 converts. They are listed here so that asking needs no worker, and no MNN."""
_USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


def problems(model: ir.Model) -> dict[str, str]:
    scope = Scope(model)
    if not any(map(is_read, model.graph.inputs)):
        ends = (value.producer() for value in model.graph.outputs)
        return {name_of(node): "MNN cannot run a model that reads no input" for node in ends if node is not None}
    return {name_of(node): reason for node in all_nodes(model.graph) if (reason := _why_refused(scope, node))}


def _why_refused(scope: Scope, node: ir.Node) -> str | None:
    if node.domain == OWN_DOMAIN and not is_standard(node):
        return None
    try:
        flaw = flaw_of(scope, node)
    except (ValueError, IndexError, TypeError):
        return "its inputs and attributes do not fit together"
    if flaw:
        return f"{flaw.reason}, so it needs the legalise pass" if flaw.rewrite else flaw.reason
    if not is_standard(node) or node.op_type not in ONNX_OPS:
        return f"MNN's converter has no {node.op_type}"
    return _why_wrong(node) or _why_too_wide(node)


def _why_wrong(node: ir.Node) -> str | None:
    op = node.op_type
    if op == "MaxPool" and any(map(is_read, node.outputs[1:])):
        return "MNN numbers the indices of a MaxPool in another way"
    if op in ("MaxPool", "AveragePool") and max(attribute(node, "dilations", [1])) > 1:
        return "MNN has no dilated pooling"
    if op in ("Shrink", "Unique"):
        return f"MNN's {op} gives other numbers"
    if op == "ScatterElements" and attribute(node, "reduction", "none") != "none":
        return "MNN's ScatterElements gives other numbers if it has a reduction"
    if op == "DequantizeLinear" and element_type(present_inputs(node)[0]) == ir.DataType.INT32:
        return "MNN crashes on a layer with a quantised bias"
    if op == "LpPool" and _has_partial_windows(node):
        return "MNN's LpPool miscounts uneven padding, and has no dilation or ceil_mode"
    if op in QUANTISERS and ir.DataType.UINT8 in map(element_type, (*present_inputs(node), *node.outputs)):
        return "MNN quantises to int8 only"
    return _why_recurs_wrongly(node) if op in _USUAL_ACTIVATIONS else None


def _why_recurs_wrongly(node: ir.Node) -> str | None:
    op, usual = node.op_type, _USUAL_ACTIVATIONS[node.op_type]
    advice = "If it was a Loop, skip recognise-recurrent"
    if attribute(node, "direction") == "reverse":
        return f"MNN's {op} does not run backward alone. {advice}"
    if list(attribute(node, "activations", usual)) not in (usual, usual * 2):
        return f"MNN's {op} is only known to be right with its usual activations. {advice}"
    if op == "GRU" and not attribute(node, "linear_before_reset"):
        return f"MNN's GRU gives other numbers unless it resets after the product. {advice}"
    return None


def _has_partial_windows(pool: ir.Node) -> bool:
    pads, is_same = list(attribute(pool, "pads", ())), attribute(pool, "auto_pad", "").startswith("SAME")
    is_uneven = is_same or pads[: len(pads) // 2] != pads[len(pads) // 2 :]
    return is_uneven or bool(attribute(pool, "ceil_mode", 0)) or max(attribute(pool, "dilations", [1])) > 1


def _why_too_wide(node: ir.Node) -> str | None:
    """The bounds of a Slice or a Clip may be of any size, since cutting them down changes nothing."""
    for value in () if node.op_type in ("Slice", "Clip", "Loop") else present_inputs(node):
        if value.const_value is not None and element_type(value) == ir.DataType.INT64:
            numbers = value.const_value.numpy()
            if not np.array_equal(numbers, numbers.astype(np.int32)):
                return f"MNN holds integers in 32 bits, which {value.name} overflows"
    return None
