"""An IR's constants. One that is stored compressed, with the layers that expand it, is read as one weight."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from inspector.backends.openvino.format import DTYPES, Layer, Net
from inspector.errors import InspectorError
from inspector.graph.formats import Format, Rounding, integer_rounding

_BITS = {"i4": 4, "u4": 4, "i8": 8, "u8": 8, "i16": 16, "u16": 16, "i32": 32}
_FLOATS = ("f16", "bf16", "f32")


class Constant(NamedTuple):
    """A tensor's numbers. If they were stored as integer codes, with their bits and the size of a step."""

    array: np.ndarray
    bits: int = 0
    steps: np.ndarray | None = None

    @property
    def rounding(self) -> Rounding | None:
        steps = self.steps
        return None if steps is None else integer_rounding(self.bits, lambda: steps)


def constants_of(net: Net, data: np.ndarray) -> dict[str, Constant | None]:
    """A stage on the way to a weight is None once it has been used, since each takes as much memory as the weight."""
    found: dict[str, Constant | None] = {}
    readers = Counter(name for layer in net.layers for name in layer.inputs.values())
    for layer in sorted(net.layers, key=lambda each: each.type != "Const"):
        given = [constant for name in layer.inputs.values() if (constant := found.get(name))]
        if len(given) != len(layer.inputs) or len(layer.outputs) != 1:
            continue
        if constant := _stored(layer, data) if layer.type == "Const" else _expanded(layer, given):
            found[layer.outputs[0].tensor] = constant
            found |= {name: None for name in layer.inputs.values() if readers[name] == 1}
    return found


def format_at(layer: Layer, constants: dict[str, Constant]) -> Format | None:
    """For a FakeQuantize that rounds data to 8 bits and leaves its scale as it was."""
    x, *ends = layer.inputs.values()
    if layer.data.get("levels") not in ("255", "256") or x in constants or not constants.keys() >= set(ends):
        return None
    low, high, *results = np.broadcast_arrays(*(constants[name].array.astype(np.float32) for name in ends))
    axes = [axis - low.ndim for axis, size in enumerate(low.shape) if size > 1]
    if len(axes) > 1 or not np.allclose((low, high), results, 1e-3, 0) or not np.all(high > low):
        return None
    scale = (high - low).squeeze() / np.float32(int(layer.data["levels"]) - 1)
    zero_point = np.rint(-low.squeeze() / scale)
    return Format(np.dtype(np.uint8), layer.outputs[0].tensor, np.asarray(scale), zero_point, axes[0] if axes else 0)


def _stored(layer: Layer, data: np.ndarray) -> Constant | None:
    element_type, shape = layer.data["element_type"], layer.outputs[0].dims
    start, size, count = int(layer.data["offset"]), int(layer.data["size"]), math.prod(shape)
    if not 0 <= start <= start + size <= data.size:
        raise InspectorError(f"its weights file has {data.size:,} bytes, and {layer.name} ends at {start + size:,}.")
    if element_type not in DTYPES:
        return None
    raw = data[start : start + size]
    raw = np.stack([raw & 15, raw >> 4], -1).reshape(-1)[:count] if _BITS.get(element_type) == 4 else raw
    return Constant(raw.view(DTYPES[element_type]).reshape(shape), _BITS.get(element_type, 0))


def _expanded(layer: Layer, given: list[Constant]) -> Constant | None:
    """Convert alone for float16. For integers, Convert, Subtract, Multiply, and perhaps Reshape and Convert."""
    if not given or layer.outputs[0].element_type not in _FLOATS:
        return None
    first, *others = given
    if layer.type == "Convert" and (first.bits or first.array.dtype.name in ("float16", "bfloat16")):
        return first._replace(array=first.array.astype(np.float32)) if first.bits else first
    if not first.bits or len(others) != 1:
        return None
    other = others[0].array.astype(np.float32)
    if layer.type == "Subtract" and first.steps is None:
        return first._replace(array=first.array - other)
    if layer.type == "Multiply":
        array = first.array * other
        return Constant(
            array, first.bits, np.broadcast_to(other * (1 if first.steps is None else first.steps), array.shape)
        )
    if layer.type == "Reshape" and first.steps is not None:
        return Constant(
            first.array.reshape(layer.outputs[0].dims), first.bits, first.steps.reshape(layer.outputs[0].dims)
        )
    return None
