"""A .bin file holds every layer's weights in order, with no index. So each layer's rule says how much it takes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inspector.backends.ncnn.format import Layer
from inspector.backends.ncnn.layers import CONVOLUTIONS, DECONVOLUTIONS
from inspector.errors import InspectorError

_TAGS = {0: "<f4", 0x0002C056: "<f4", 0x01306B47: "<f2", 0x000D4B38: "i1"}
"""Any other tag is followed by a table of 256 floats, and a byte for each weight."""
_TABLE_BYTES = 1024
_GATES = {"GRU": (3, 4), "LSTM": (4, 4), "RNN": (1, 1)}
"""How many matrices, and how many biases."""
KERNELS = (*CONVOLUTIONS.split(), *DECONVOLUTIONS.split(), "InnerProduct")
_REQUANTISES = 100


class Slot(NamedTuple):
    """One weight of a layer."""

    role: str
    shape: tuple[int, ...]
    is_tagged: bool = False
    """If so, four bytes before it say how it is stored. Otherwise it is float32."""


class Weight(NamedTuple):
    """One weight, and the bytes that it takes with its tag."""

    name: str
    array: np.ndarray
    raw: np.ndarray
    is_from_a_table: bool


def weights_of(layers: list[Layer], data: np.ndarray) -> tuple[dict[Layer, dict[str, Weight]], int]:
    """Each layer's by their roles, and how many bytes are left over."""
    found, start = dict[Layer, dict[str, Weight]](), 0
    for layer in layers:
        found[layer] = {}
        for slot in _slots(layer):
            name = (
                layer.outputs[0] if layer.type == "MemoryData" else f"{(layer.outputs or [layer.name])[0]} {slot.role}"
            )
            if min(slot.shape, default=0) < 0:
                raise InspectorError(f"its layer {layer.name} has a negative size.")
            found[layer][slot.role] = weight = _read(name, slot, data[start:], layer)
            start += weight.raw.size
    return found, data.size - start


def _read(name: str, slot: Slot, rest: np.ndarray, layer: Layer) -> Weight:
    count, start = math.prod(slot.shape), 4 * slot.is_tagged
    dtype = _TAGS.get(int.from_bytes(rest[:start].tobytes(), "little"))
    end = start + (count * np.dtype(dtype).itemsize if dtype else _TABLE_BYTES + count)
    if end + -end % 4 > rest.size:
        raise InspectorError(f"its weights file ends before the weights of {layer.name} do.")
    if dtype:
        array = rest[start:end].view(dtype)
    else:
        array = rest[start : start + _TABLE_BYTES].view("<f4")[rest[start + _TABLE_BYTES : end]]
    return Weight(name, array.reshape(slot.shape), rest[: end + -end % 4], not dtype)


def input_channels(layer: Layer) -> int | None:
    """For a convolution that holds its kernel."""
    if layer.type not in KERNELS or layer.type == "InnerProduct" or layer.settings.get("has_weight_input"):
        return None
    return _kernel_shape(layer)[1] * layer.settings.get("groups", 1)


def _kernel_shape(layer: Layer) -> tuple[int, ...]:
    get, axes = layer.settings.get, "w" if layer.type.endswith("1D") else "dhw" if layer.type.endswith("3D") else "hw"
    window = [] if layer.type == "InnerProduct" else [get(f"kernel_{axis}", get("kernel_w", 0)) for axis in axes]
    depth, rest = divmod(get("weight_count", 0), get("outputs", 0) * math.prod(window) or 1)
    if rest or not depth:
        raise InspectorError(f"the number of weights of its layer {layer.name} does not fit the layer's kernel.")
    return get("outputs", 0), depth, *window


def _slots(layer: Layer) -> Iterator[Slot]:
    kind, get = layer.type, layer.settings.get
    outputs, count, int8 = get("outputs", 0), get("count", 0), get("int8", 0)
    if kind in KERNELS and not get("has_weight_input"):
        yield Slot("weight", _kernel_shape(layer), True)
        yield from [Slot("bias", (outputs,))] * bool(get("has_bias"))
        scales = outputs if "DepthWise" not in kind else get("groups", 1) if int8 % _REQUANTISES == 1 else 1
        yield from [Slot("weight scale", (scales,)), Slot("input scale", (1,))] * bool(int8)
        yield from [Slot("output scale", (1,))] * (int8 > _REQUANTISES and kind != "InnerProduct")
    elif kind == "Embed":
        yield Slot("weight", (get("weight_count", 0) // max(outputs, 1), outputs), True)
        yield from [Slot("bias", (outputs,))] * bool(get("has_bias")) + [Slot("scale", (1,))] * bool(int8)
    elif kind in ("BatchNorm", "GroupNorm", "InstanceNorm", "LayerNorm", "RMSNorm") and get("affine", 1):
        roles = {"BatchNorm": "gamma mean variance beta", "RMSNorm": "gamma"}.get(kind, "gamma beta")
        yield from (Slot(role, (get("channels", 0),)) for role in roles.split())
    elif kind in ("Bias", "Normalize", "PReLU", "Padding", "Scale") and count > 0:
        yield Slot("weight", (count,))
        yield from [Slot("bias", (count,))] * bool(get("has_bias"))
    elif kind in ("Dequantize", "Quantize", "Requantize"):
        sizes = get("count", 1), get("output_count", int(kind == "Requantize")), get("bias_count", 0)
        yield from (Slot(role, (size,)) for role, size in zip(("scale", "output", "bias"), sizes, strict=True) if size)
    elif kind == "MemoryData" and (shape := tuple(get(axis, 0) for axis in "cdhw" if get(axis))):
        yield Slot("data", shape, not get("storage", 1))
    elif kind in _GATES:
        yield from _recurrent_slots(layer)
    elif kind in ("Gemm", "MultiHeadAttention"):
        if int8 > 2:
            raise InspectorError(f"its layer {layer.name} has weights in blocks, which we cannot read.")
        yield from _gemm_slots(layer) if kind == "Gemm" else _attention_slots(layer)


def _recurrent_slots(layer: Layer) -> Iterator[Slot]:
    get, (gates, biases) = layer.settings.get, _GATES[layer.type]
    outputs, ways = get("outputs", 0), 2 if get("direction") == 2 else 1
    rows = gates * (hidden := get("hidden_size", outputs))
    yield Slot("weight", (ways, rows, get("weight_count", 0) // max(ways * rows, 1)), True)
    yield Slot("bias", (ways, biases, hidden), True)
    yield Slot("recurrence", (ways, rows, outputs), True)
    yield from [Slot("projection", (ways, outputs, hidden), True)] * (hidden != outputs)
    yield from [Slot("scales", (2, ways, rows))] * bool(get("int8"))


def _gemm_slots(layer: Layer) -> Iterator[Slot]:
    get = layer.settings.get
    m, n, k = (get(size, 0) for size in "mnk")
    yield from [Slot("A", (k, m) if get("transpose_a") else (m, k), True)] * get("has_a", 0)
    yield from [Slot("B", (n, k) if get("transpose_b") else (k, n), True)] * get("has_b", 0)
    if get("has_c") and get("c_layout") != -1:
        yield Slot("C", [(1,), (m,), (m, 1), (m, n), (n,)][get("c_layout", 0)], True)
    if get("int8"):
        yield from [Slot("A scale", (m,))] * get("has_a", 0) + [Slot("B scale", (1,))] * get("has_b", 0)


def _attention_slots(layer: Layer) -> Iterator[Slot]:
    get, size = layer.settings.get, layer.settings.get("size", 0)
    query = get("weight_count", 0) // max(size, 1)
    shapes = (size, query), (size, get("key_size", size)), (size, get("value_size", size)), (query, size)
    for role, shape in zip(("query", "key", "value", "output"), shapes, strict=True):
        yield from (Slot(role, shape, True), Slot(f"{role} bias", shape[:1]))
    yield from [Slot("scales", (3 * size + 1,))] * bool(get("int8"))
