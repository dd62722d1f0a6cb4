"""A .tflite file as LiteRT's schema has it, and the names that we give its tensors. The worker uses both too."""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from inspector import limits
from inspector.errors import InspectorError, SignatureNeeded
from inspector.names import Names

IDENTIFIER = b"TFL3"
_DEFAULT_SIGNATURE = "serving_default"
_MOST_TENSORS_PER_OP = 8
BROKEN = (struct.error, IndexError, TypeError, ValueError, AttributeError, OverflowError)
"""What the generated code raises where an offset or an index leads nowhere."""


def names_of(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name.isupper()}


OPS = names_of(schema.BuiltinOperator)


def load(path: Path) -> Any:
    """The buffers are views of the file's bytes, also those that a large model keeps after the flatbuffer."""
    data = path.read_bytes()
    if data[4:8] != IDENTIFIER:
        raise InspectorError("it is not a TensorFlow Lite model.")
    _check_counts(packed := schema.Model.GetRootAs(data, 0))
    model = schema.ModelT.InitFromObj(packed)
    for buffer in (each for each in model.buffers or () if each.offset > 1):
        buffer.data, buffer.offset, buffer.size = np.frombuffer(data, np.uint8, buffer.size, buffer.offset), 0, 0
    return model


def _check_counts(model: Any) -> None:
    limits.check_node_count(model.SubgraphsLength())
    graphs = [model.Subgraphs(index) for index in range(model.SubgraphsLength())]
    limits.check_node_count(sum(each.OperatorsLength() for each in graphs))
    tables = model.BuffersLength() + model.OperatorCodesLength() + sum(each.TensorsLength() for each in graphs)
    if tables > _MOST_TENSORS_PER_OP * limits.MAX_NODES:
        raise InspectorError(f"it has {tables:,} tensors and buffers, which is past the limit.")


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def indices(vector: Any) -> list[int]:
    return [] if vector is None else [int(each) for each in vector]


def op_of(model: Any, operator: Any) -> tuple[str, bool]:
    """Its name, and whether it is a builtin one."""
    code = model.operatorCodes[operator.opcodeIndex]
    name = OPS.get(number := max(code.builtinCode, code.deprecatedBuiltinCode), f"BUILTIN_{number}")
    return (text(code.customCode) or name, False) if name == "CUSTOM" else (name, number in OPS)


class Entry(NamedTuple):
    """The subgraph that a run starts in."""

    signature: str | None
    subgraph: int
    names: list[str]
    """Of its tensors."""
    outputs: list[int]


def signatures_of(model: Any) -> tuple[str, ...]:
    return tuple(text(each.signatureKey) for each in model.signatureDefs or ())


def entry_of(model: Any, signature: str | None, names_outputs: bool) -> Entry:
    """Inputs are named by the signature's keys. So are outputs with `names_outputs`; else they keep their own names."""
    keys = signatures_of(model)
    if signature is None and keys:
        signature = keys[0] if len(keys) == 1 else _DEFAULT_SIGNATURE
    if signature is not None and signature not in keys:
        choices = f"Choose with --signature from: {', '.join(keys)}." if keys else "It has none at all."
        raise SignatureNeeded(f"it has no signature {signature}. {choices}", keys)
    chosen = model.signatureDefs[keys.index(signature)] if signature is not None else None
    graph, taken, names = model.subgraphs[chosen.subgraphIndex if chosen else 0], Names(), dict[int, str]()
    for each in [*(chosen.inputs or ()), *((chosen.outputs or ()) if names_outputs else ())] if chosen else ():
        if each.tensorIndex not in names:
            names[each.tensorIndex] = taken.claim(text(each.name) or "tensor")
    listed = [
        names.get(i) or taken.claim(text(each.name) or f"tensor_{i}") for i, each in enumerate(graph.tensors or ())
    ]
    outputs = [each.tensorIndex for each in chosen.outputs or ()] if chosen else indices(graph.outputs)
    return Entry(signature, chosen.subgraphIndex if chosen else 0, listed, list(dict.fromkeys(outputs)))
