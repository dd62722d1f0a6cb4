"""The decorators that register a TensorFlow rule."""

import onnx_ir as ir

from inspector.backends.tensorflow.kinds import KINDS
from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs, typed_inputs
from inspector.lowering.dialects import Dialect

PASS_THROUGH = "CheckNumerics EnsureShape GuaranteeConst Identity PlaceholderWithDefault PreventGradient Print Snapshot"

_REASONS = {
    "Switch Merge RefSwitch RefMerge": "it is part of a branch or a loop of another form than tf.cond's",
    "Enter Exit LoopCond NextIteration": "it is part of a loop of another form than tf.while_loop's",
    "Variable VariableV2 VarHandleOp ReadVariableOp ResourceGather": (
        "the graph is not frozen, so the variable's value is not in the file"
    ),
    "PartitionedCall StatefulPartitionedCall": "the function that it calls was not inlined",
    "PyFunc PyFuncStateless EagerPyFunc": "it calls Python code, which is not in the file",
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


DIALECT = Dialect(DOMAIN, "TensorFlow", KINDS, typed_inputs, _is_identity, _REASONS, _roles, is_channels_last=True)
rule = DIALECT.rule
one_to_one = DIALECT.one_to_one
