"""The decorators that register a TensorFlow rule."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs, typed_inputs
from inspector.lowering.registry import Domain

PASS_THROUGH = "CheckNumerics EnsureShape GuaranteeConst Identity PlaceholderWithDefault PreventGradient Print Snapshot"

_REASONS = {
    "Switch Merge RefSwitch RefMerge If StatelessIf Case StatelessCase": (
        "it is part of a branch or a loop that depends on the data"
    ),
    "Enter Exit LoopCond NextIteration While StatelessWhile": "loops are not supported",
    "TensorListReserve TensorListFromTensor TensorListStack TensorArrayV3 TensorArrayScatterV3 TensorArrayGatherV3": (
        "it belongs to a loop, and loops are not supported"
    ),
    "Variable VariableV2 VarHandleOp ReadVariableOp ResourceGather": (
        "the graph is not frozen, so the variable's value is not in the file"
    ),
    "PartitionedCall StatefulPartitionedCall": "the function that it calls was not inlined",
    "PyFunc PyFuncStateless EagerPyFunc": "it calls Python code, which is not in the file",
    "Placeholder": "it is not among the model's inputs",
}


def _is_identity(node: ir.Node) -> bool:
    """With a control input, a branch depends on the node."""
    return node.op_type in PASS_THROUGH.split() and 0 < len(node.inputs) == len(data_inputs(node))


_domain = Domain(DOMAIN, "TensorFlow", typed_inputs, _is_identity, _REASONS)
rule = _domain.rule
one_to_one = _domain.one_to_one
