"""The decorators that register a TensorFlow rule."""

from collections.abc import Callable, Iterable

import onnx_ir as ir

from inspector.backends.tensorflow.kinds import KINDS
from inspector.backends.tensorflow.rules.types import DOMAIN, DTYPES, PAIR, data_inputs, typed_inputs
from inspector.backends.tensorflow.rules.validity import check_dtypes
from inspector.graph.nodes import attribute, element_type
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Dialect, F, Function, Results

PASS_THROUGH = "CheckNumerics EnsureShape GuaranteeConst Identity PlaceholderWithDefault PreventGradient Print Snapshot"

_REASONS = {
    "Switch Merge RefSwitch RefMerge": "it is part of a branch or a loop of another form than tf.cond's",
    "Enter Exit LoopCond NextIteration": "it is part of a loop of another form than tf.while_loop's",
    "Variable VariableV2 VarHandleOp ReadVariableOp ResourceGather": (
        "the graph is not frozen, so the variable's value is not in the file"
    ),
    "PartitionedCall StatefulPartitionedCall": "the function that it calls was not inlined",
    "PyFunc PyFuncStateless EagerPyFunc": "it calls Python code, which is not in the file",
    PAIR: "ONNX has no complex tensors, and this one is an output or is read by an op that does not convert",
    "HashTableV2 MutableHashTableV2": "a table has no op in ONNX, and goes only when all its lookups are lowered",
    "Placeholder": "it is not among the model's inputs",
}
_ROLES = {
    "Conv": ("input", "filter"),
    "DepthwiseConv2dNative": ("input", "filter"),
    "BiasAdd": ("value", "bias"),
    "FusedBatchNorm": ("x", "gamma", "beta", "mean", "variance"),
    "Reshape": ("tensor", "shape"),
    "Pad": ("input", "paddings"),
    "StridedSlice": ("input", "begin", "end", "strides"),
    "Mean": ("input", "axes"),
    "MatMul": ("a", "b"),
    "Transpose": ("x", "perm"),
}


def _roles(node: ir.Node) -> tuple[str, ...]:
    is_known = "Backprop" not in node.op_type and not node.op_type.startswith("ConvertTo")
    return next((each for op, each in _ROLES.items() if is_known and node.op_type.startswith(op)), ())


def _is_identity(node: ir.Node) -> bool:
    """With a control input, a branch depends on the node."""
    return node.op_type in PASS_THROUGH.split() and 0 < len(node.inputs) == len(data_inputs(node))


def _callee(node: ir.Node) -> str:
    return attribute(node, "f", "") if node.op_type in ("PartitionedCall", "StatefulPartitionedCall") else node.op_type


_OVERLOADS: dict[tuple[str, ir.DataType | None], Function] = {}


def overload(ops: str, dtypes: Iterable[ir.DataType]) -> Callable[[F], F]:
    """Takes the place of the ops' rule for dtypes that ONNX's own ops lack."""

    def register(function: F) -> F:
        _OVERLOADS.update({(op, dtype): function for op in ops.split() for dtype in dtypes})
        return function

    return register


def _lower(usual: Function, b: Lowering) -> Results:
    """A rule gives way to overloads, and refuses rather than build an op on a dtype that it does not take."""
    dtypes = [*map(element_type, b.inputs), DTYPES.get(attribute(b.source, "DstT"))]
    keys = ((b.source.op_type, dtype) for dtype in dtypes)
    results = next((_OVERLOADS[key] for key in keys if key in _OVERLOADS), usual)(b)
    check_dtypes(b.created, b.editor.opset)
    return results


DIALECT = Dialect(
    DOMAIN,
    "TensorFlow",
    KINDS,
    typed_inputs,
    _is_identity,
    _REASONS,
    _roles,
    is_channels_last=True,
    callee=_callee,
    around=_lower,
)
rule = DIALECT.rule
one_to_one = DIALECT.one_to_one
