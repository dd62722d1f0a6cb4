"""Most builtin ops are TensorFlow's under another name, so its rules lower them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.backend import BACKEND as TENSORFLOW
from inspector.backends.tflite.rules.dialect import rule
from inspector.errors import Refused
from inspector.graph.nodes import attribute, numpy_type, rank
from inspector.lowering.bodies import inlined
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Results

assert TENSORFLOW.dialect is not None
_RULES = TENSORFLOW.dialect.rules
_ALIKE = """
ABS ADD ADD_N ARG_MAX ARG_MIN ATAN2 BATCH_MATMUL=BatchMatMulV2 BATCH_TO_SPACE_ND=BatchToSpaceND BITWISE_XOR
BROADCAST_ARGS BROADCAST_TO BUCKETIZE CEIL COMPLEX_ABS COS CUMSUM DEPTH_TO_SPACE DIV ELU EQUAL EXP EXPAND_DIMS FILL
FLOOR FLOOR_DIV FLOOR_MOD GATHER_ND GREATER GREATER_EQUAL IMAG LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT
LOGICAL_OR LOGISTIC=Sigmoid LOG_SOFTMAX MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL
ONE_HOT PACK PAD PADV2=PadV2 POW RANGE RANK REAL REDUCE_ALL=All REDUCE_ANY=Any REDUCE_MAX=Max REDUCE_MIN=Min
REDUCE_PROD=Prod RELU RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 RFFT2D=RFFT2D ROUND
RSQRT SCATTER_ND SEGMENT_SUM SELECT SELECT_V2 SHAPE SIGN SIN SLICE SPACE_TO_BATCH_ND=SpaceToBatchND SPACE_TO_DEPTH
SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE SUB SUM TANH TILE TOPK_V2=TopKV2 TRANSPOSE UNIQUE UNPACK UNSORTED_SEGMENT_MAX
UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM WHERE ZEROS_LIKE
"""


def borrow(op: str, b: Lowering, inputs: Sequence[ir.Value] | None = None, **attributes: Any) -> Results:
    """The node passes for TensorFlow's op while that rule runs."""
    node = b.source
    own = node.op_type, dict(node.attributes), b.inputs
    node.op_type, b.inputs = op, list(b.inputs if inputs is None else inputs)
    b.editor.set_attributes(node, **attributes)
    try:
        return _RULES[op].lower(b)
    finally:
        node.op_type, kept, b.inputs = own
        node.attributes.clear()
        node.attributes.update(kept)


def _borrow_all() -> None:
    for entry in _ALIKE.split():
        ours, _, theirs = entry.partition("=")
        theirs = theirs or ours.title().replace("_", "")
        rule(ours, _RULES[theirs].becomes, _RULES[theirs].tolerance)(partial(borrow, theirs))


_borrow_all()


def _setting(b: Lowering, name: str, default: Any = 0) -> ir.Value:
    return b.weight(np.array(b.attr(name, default), np.int64), f"{b.source.name}/{name}")


@rule("CAST", "Cast")
def cast(b: Lowering) -> Results:
    return borrow("Cast", b, DstT=(numpy_type(b.source.outputs[0]) or np.dtype(object)).name)


@rule("CONCATENATION", "Concat")
def concatenation(b: Lowering) -> Results:
    return borrow("ConcatV2", b, [*b.inputs, _setting(b, "axis")])


@rule("GATHER", _RULES["GatherV2"].becomes)
def gather(b: Lowering) -> Results:
    return borrow("GatherV2", b, [*b.inputs, _setting(b, "axis")])


@rule("RESHAPE", "Reshape")
def reshape(b: Lowering) -> Results:
    has_shape = len(b.inputs) > 1 and rank(b.inputs[1]) in (1, None)
    return borrow("Reshape", b, b.inputs if has_shape else [b.inputs[0], _setting(b, "new_shape", [])])


@rule("SPLIT SPLIT_V", "Split")
def split(b: Lowering) -> Results:
    return borrow("Split" if b.source.op_type == "SPLIT" else "SplitV", b, num_split=len(b.source.outputs))


@rule("STRIDED_SLICE", _RULES["StridedSlice"].becomes)
def strided_slice(b: Lowering) -> Results:
    x, begin, end, strides = b.inputs
    return borrow("StridedSlice", b, [x, begin, b.op("Add", begin, end) if b.attr("offset", 0) else end, strides])


@rule("SOFTMAX", "Softmax")
def softmax(b: Lowering) -> Results:
    x, beta = b.inputs[0], b.attr("beta", 1.0)
    return borrow("Softmax", b, [x if beta == 1 else b.op("Mul", x, b.like(x, beta))])


@rule("LOCAL_RESPONSE_NORMALIZATION", "LRN")
def local_response_normalisation(b: Lowering) -> Results:
    return borrow("LRN", b, depth_radius=b.attr("radius"))


@rule("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "NonMaxSuppression, padded with zeros")
def non_max_suppression(b: Lowering) -> Results:
    return borrow(f"NonMaxSuppressionV{b.source.op_type[-1]}", b, pad_to_max_output_size=1)


@rule("RANDOM_STANDARD_NORMAL RANDOM_UNIFORM", _RULES["RandomUniform"].becomes)
def random(b: Lowering) -> Results:
    return borrow(b.source.op_type.title().replace("_", ""), b, dtype="float32")


@rule("WHILE", "Loop")
def loop(b: Lowering) -> Results:
    return borrow("While", b)


@rule("IF", "If")
def branch(b: Lowering) -> Results:
    return borrow("If", b, [b.op("Reshape", b.inputs[0], []), *b.inputs[1:]])


@rule("STABLEHLO_COMPOSITE", "the ops that define it")
def composite(b: Lowering) -> Results:
    if (body := attribute(b.source, "body")) is None:
        raise Refused("it has no definition")
    return inlined(b, body, b.inputs)
