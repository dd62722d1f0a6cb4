"""The ops that a reference run refuses. A model may come from a stranger, and a graph can do more than arithmetic."""

import re
from typing import Any

from tensorflow.python.framework import op_def_registry

_HARMLESS_STATE = re.compile(
    r"Random.*|TruncatedNormal|Multinomial|SampleDistortedBoundingBox(V2)?|Assert|Print|If|While|Case|"
    r"CheckNumerics(V2)?|GuaranteeConst|StatefulPartitionedCall|TensorArray.*|Stack(Push|Pop|Close)?V2|"
    r"LookupTable(Find|Size)V2"
)
_REACHES_OUTSIDE = re.compile(
    r".*(File|PyFunc|Dataset|Rpc|Vocab|Remap|Checkpoint|Reader|Collective|Send|Recv).*|ImmutableConst|Abort"
    r"|(Debug|Save|Restore|Xla).*"
)
_RESTORING = re.compile(
    r"Restore(V2)?|VarHandleOp|Variable(V2)?|Assign(VariableOp)?|ReadVariableOp|(Mutable)?(Dense)?HashTable(OfTensors)?V2"
    r"|LookupTableImportV2"
)


def why_not_run(node: Any, library: Any, is_restoring: bool = False) -> str | None:
    """Looks into the functions that the node calls, too."""
    functions = {function.signature.name: function for function in library.function}
    pending, seen = [node], set[str]()
    while pending:
        current = pending.pop()
        is_call = current.op in functions and op_def_registry.get(current.op) is None
        is_allowed = is_call or (is_restoring and _RESTORING.fullmatch(current.op))
        if not is_allowed and (reason := why_unsafe(current.op)):
            return reason
        if functions:
            named = {each.name for value in current.attr.values() for each in (value.func, *value.list.func)}
            for name in {current.op, *named}.intersection(functions) - seen:
                seen.add(name)
                pending += functions[name].node_def
    return None


def why_unsafe(op: str) -> str | None:
    definition = op_def_registry.get(op)
    if definition is None:
        return f"TensorFlow does not know the op {op}"
    if _REACHES_OUTSIDE.fullmatch(op):
        return f"{op} can touch files or the network or call other code, so it is never run"
    if definition.is_stateful and not _HARMLESS_STATE.fullmatch(op):
        return f"{op} works on state that is not in the file"
    return None
