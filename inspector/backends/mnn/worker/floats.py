"""The same file with no op that computes in integers, and with the weights of its float twin."""

import struct
from typing import Any

import numpy as np

from inspector.backends.mnn.codes import formats_of
from inspector.backends.mnn.format.kernels import weight_name
from inspector.backends.mnn.format.net import Net, Op
from inspector.backends.mnn.format.schema import OP_TYPES, SETTINGS
from inspector.backends.mnn.format.tables import Table, packed

_NUMBERS, _TABLES = ({name: number for number, name in each.items()} for each in (OP_TYPES, SETTINGS))
_IN_FLOAT = {"ConvInt8": "Convolution", "DepthwiseConvInt8": "ConvolutionDepthwise"}


def without_integers(net: Net, weights: dict[str, np.ndarray]) -> Net:
    added, positions = bytearray(), {}
    from_zero = {name for name, held in (formats_of(net) or {}).items() if held.starts_at_zero}
    for index, op in enumerate(net.ops):
        if replacement := _replacement(op, weights, not from_zero.isdisjoint(op.outputs)):
            op_type, table, settings = replacement
            fields = {name: op.table[name] for name in ("inputs", "outputs", "layout")} | {"name": op.outputs[0]}
            data = packed("Op", fields | {"type": _NUMBERS[op_type], "table": _TABLES[table], "settings": settings})
            positions[index] = len(added) + Table(data, 0, "Op").position
            added += data + bytes(-len(data) % 8)
    whole = net.with_ops_from(bytes(added), positions)
    if any(each["range"] for each in net.root["described"]):  # the runtime quantises every tensor that has a range
        struct.pack_into("<I", whole, net.root.slots("described").start - 4, 0)
    return Net(bytes(whole))


def _replacement(op: Op, weights: dict[str, np.ndarray], has_relu: bool) -> tuple[str, str, dict[str, Any]] | None:
    """An op type, and the name and fields of the table with its settings."""
    if op.type in ("FloatToInt8", "Int8ToFloat"):
        return "ReLU", "ReLU", {"slope": 0.0 if has_relu else 1.0}
    if op.type == "EltwiseInt8":
        return "Eltwise", "Eltwise", {"operation": "SUM"}
    if op.settings is not None and op.settings.name == "Blob" and op.outputs[0] in weights:
        return (
            op.type,
            "Blob",
            {name: op.settings[name] for name in ("dims", "layout")} | {"float32": weights[op.outputs[0]]},
        )
    if op.settings is None or not op.outputs or (kernel := weights.get(weight_name(op, "weight"))) is None:
        return None
    window, bias = op.settings["window"].fields(), weights.get(weight_name(op, "bias"), op.settings["bias"])
    window["relu"] |= has_relu
    return _IN_FLOAT.get(op.type, op.type), "Convolution", {"window": window, "weight": kernel, "bias": bias}
