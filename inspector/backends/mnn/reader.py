"""Turn a .mnn file into a graph of the `mnn` domain."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.base import Choice, ModelFile
from inspector.backends.mnn.codes import coded_weights, formats_of
from inspector.backends.mnn.format.kernels import HALVES, constant_of, kernel_of, weight_name
from inspector.backends.mnn.format.net import BROKEN, Net, Op, held_as
from inspector.backends.mnn.kinds import DIALECT
from inspector.backends.mnn.runtime import runner_of, why_unavailable
from inspector.backends.wiring import Wiring
from inspector.errors import InspectorError
from inspector.graph.formats import HALF, UNKNOWN_INTEGERS, set_format, set_rounding
from inspector.graph.kinds import Kind, kind_of, set_bounds
from inspector.graph.shapes import set_shape, set_type
from inspector.progress import Progress

_WEIGHTS = ("gamma", "beta", "slope", "scale", "bias")
_UNKNOWN_CODES = "Some of its ops compute in integers whose scales we cannot read"


def read_mnn(choice: Choice, progress: Progress) -> ModelFile:
    path, missing = choice.path, why_unavailable()
    net = Net(path.read_bytes())
    try:
        formats, wiring = formats_of(net), Wiring(DIALECT.domain)
        for op in net.ops:
            _add(op, wiring, formats is not None)
        has_side_file = any(op.settings and len(op.settings.fields().get("external", ())) for op in net.ops)
    except BROKEN as error:
        raise InspectorError("it is not an MNN model, or it is damaged.") from error
    weights = (Path(f"{path}.weight"),) if has_side_file else ()
    if weights and not weights[0].is_file():
        raise InspectorError(f"its weights are in {path.name}.weight, which is missing.")
    for name, held in (formats or {}).items():
        set_format(wiring.tensor(name), held)
    model = wiring.model(net.inputs, net.outputs)
    if any(each.dtype == ir.DataType.FLOAT16 for each in model.graph.initializers.values()):
        for node in (node for node in model.graph if Kind.CONTROL in kind_of(node)):
            set_rounding(node, HALF)  # we do not read its body, whose constants are halves too
    return ModelFile(
        path,
        "MNN",
        model,
        None if missing else replace(runner_of(path), drops_unit_axes=True),
        files=weights,
        missing_framework=missing,
        remarks=(_UNKNOWN_CODES,) if formats is None else (),
        precision="int8" if formats is None else None,
    )


def _add(op: Op, wiring: Wiring, has_scales: bool) -> None:
    fields = op.settings.fields() if op.settings else {}
    if op.type == "Input":
        value = wiring.tensor(op.outputs[0])
        set_type(value, ir.DataType.from_numpy(np.dtype(held_as(fields["dtype"]))))
        set_shape(value, [size if size > 0 else None for size in fields["dims"].tolist()] or None)
    elif op.type in ("Const", "TrainableParam") and (array := constant_of(op)) is not None:
        wiring.weight(op.outputs[0], array)
    else:
        weights = {role: fields[role] for role in _WEIGHTS if isinstance(fields.get(role), np.ndarray)}
        weights = {role: wiring.weight(weight_name(op, role), each) for role, each in weights.items() if each.size}
        if "window" in fields and (kernel := kernel_of(op)):
            weights = {"weight": wiring.weight(weight_name(op, "weight"), *kernel)} | weights
        elif "window" in fields and has_scales:
            weights = coded_weights(op, wiring) | weights
        attributes = _attributes(fields["window"].fields() if "window" in fields else fields)
        reads, roles = [*op.inputs, *(str(each.name) for each in weights.values())], ["input"] * len(op.inputs)
        name, is_lacking = next(iter(op.outputs), ""), op.type == "Extra"
        title = attributes.pop("type") if is_lacking else _title(op, attributes)
        node = wiring.layer(title, name, reads, op.outputs, attributes, [*roles, *weights], is_lacking)
        set_bounds(node, _bounds(op, attributes))
        if (packed := fields.get("packed")) and "weight" not in weights:
            set_rounding(node, HALF if packed["kind"] == HALVES else UNKNOWN_INTEGERS)


def _title(op: Op, attributes: dict[str, Any]) -> str:
    if op.type in ("BinaryOp", "UnaryOp") and "operation" in attributes:
        return f"{op.type}.{attributes.pop('operation')}"
    return f"{op.type}.NHWC" if op.type == "ConvertTensor" and not op.only_repacks else op.type


def _attributes(fields: dict[str, Any]) -> dict[str, Any]:
    found = {name: each for name, each in fields.items() if isinstance(each, int | float | str) and each != "none"}
    arrays = {name: each for name, each in fields.items() if isinstance(each, np.ndarray)}
    found |= {name: each.tolist() for name, each in arrays.items() if each.dtype == np.int32 and name not in _WEIGHTS}
    fused = [name for name in ("relu6", "relu") if found.pop(name, 0)]
    return found | ({"activation": fused[0]} if fused else {})


def _bounds(op: Op, attributes: dict[str, Any]) -> tuple[float, float] | None:
    if op.type == "ReLU6" or attributes.get("activation") == "relu6":
        return attributes.get("min", 0), attributes.get("max", 6)
    is_relu = attributes.get("activation") == "relu" or (op.type == "ReLU" and not attributes.get("slope"))
    return (0, math.inf) if is_relu else None
