"""The ops that a reference run refuses. A model may come from a stranger, and a graph can do more than arithmetic."""

import re
from typing import Any

from tensorflow.python.framework import op_def_registry

_HARMLESS_STATE = re.compile(
    r"Random.*|TruncatedNormal|Multinomial|SampleDistortedBoundingBox(V2)?|Assert|Print|If|While|Case"
    r"|StatefulPartitionedCall|TensorArray.*|Stack(Push|Pop|Close)?V2"
)
_REACHES_OUTSIDE = re.compile(
    r".*(File|PyFunc|Dataset|Rpc|Vocab|Remap|Checkpoint|Reader|Collective|Send|Recv).*|ImmutableConst|Abort"
    r"|(Debug|Save|Restore|Xla).*"
)


def why_not_run(node: Any, library: Any) -> str | None:
    functions = {function.signature.name: function for function in library.function}
    pending = [node]
    while pending:
        current = pending.pop()
        is_call = current.op in functions or any(current.op == each.signature.name for each in library.function)
        if not is_call and (reason := why_unsafe(current.op)):
            return reason
        named = [each.name for value in current.attr.values() for each in (value.func, *value.list.func)]
        for name in (current.op, *named) if functions else ():
            if name in functions:
                pending += functions.pop(name).node_def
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
