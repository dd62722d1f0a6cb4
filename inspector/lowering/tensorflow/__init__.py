"""Rules for TensorFlow's ops, one module per family."""

import importlib
import pkgutil

import onnx_ir as ir

from inspector.lowering.tensorflow.types import DOMAIN, typed_inputs

__all__ = ["DOMAIN", "typed_inputs", "why_no_rule"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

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


def why_no_rule(node: ir.Node) -> str:
    reasons = (reason for ops, reason in _REASONS.items() if node.op_type in ops.split())
    return next(reasons, f"there is no rule that turns {node.op_type} into ONNX ops")
