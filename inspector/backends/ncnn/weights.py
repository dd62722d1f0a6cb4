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
_KERNELS = (*CONVOLUTIONS.split(), *DECONVOLUTIONS.split(), "InnerProduct")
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
    if layer.type not in _KERNELS or layer.type == "InnerProduct" or layer.settings.get("has_weight_input"):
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
    """A slot of size 0 is one that this layer does not have."""
    rule = next((rule for types, rule in _RULES.items() if layer.type in types.split()), None)
    return (slot for slot in (rule(layer) if rule else ()) if 0 not in slot.shape)


def _kernel_slots(layer: Layer) -> Iterator[Slot]:
    get = layer.settings.get
    outputs, int8 = get("outputs", 0), get("int8", 0)
    if get("has_weight_input"):
        return
    yield Slot("weight", _kernel_shape(layer), True)
    yield Slot("bias", (outputs if get("has_bias") else 0,))
    if int8:
        by_group = get("groups", 1) if int8 % _REQUANTISES == 1 else 1
        yield Slot("weight scale", (by_group if "DepthWise" in layer.type else outputs,))
        yield Slot("input scale", (1,))
    if int8 > _REQUANTISES and layer.type != "InnerProduct":
        yield Slot("output scale", (1,))


def _embedding_slots(layer: Layer) -> Iterator[Slot]:
    get, outputs = layer.settings.get, layer.settings.get("outputs", 0)
    yield Slot("weight", (get("weight_count", 0) // max(outputs, 1), outputs), True)
    yield Slot("bias", (outputs if get("has_bias") else 0,))
    yield Slot("scale", (1 if get("int8") else 0,))


def _norm_slots(layer: Layer) -> Iterator[Slot]:
    channels = layer.settings.get("channels", 0) if layer.settings.get("affine", 1) else 0
    roles = {"BatchNorm": "gamma mean variance beta", "RMSNorm": "gamma"}.get(layer.type, "gamma beta")
    return (Slot(role, (channels,)) for role in roles.split())


def _vector_slots(layer: Layer) -> Iterator[Slot]:
    count = max(layer.settings.get("count", 0), 0)  # negative if it is an input
    yield Slot("weight", (count,))
    yield Slot("bias", (count if layer.settings.get("has_bias") else 0,))


def _quantiser_slots(layer: Layer) -> Iterator[Slot]:
    get = layer.settings.get
    yield Slot("scale", (get("count", 1),))
    yield Slot("output", (get("output_count", 1) if layer.type == "Requantize" else 0,))
    yield Slot("bias", (get("bias_count", 0),))


def _constant_slots(layer: Layer) -> Iterator[Slot]:
    shape = tuple(size for axis in "cdhw" if (size := layer.settings.get(axis)))
    yield Slot("data", shape or (0,), not layer.settings.get("storage", 1))


def _recurrent_slots(layer: Layer) -> Iterator[Slot]:
    get, (gates, biases) = layer.settings.get, _GATES[layer.type]
    outputs, ways = get("outputs", 0), 2 if get("direction") == 2 else 1
    rows = gates * (hidden := get("hidden_size", outputs))
    yield Slot("weight", (ways, rows, get("weight_count", 0) // max(ways * rows, 1)), True)
    yield Slot("bias", (ways, biases, hidden), True)
    yield Slot("recurrence", (ways, rows, outputs), True)
    if hidden != outputs:
        yield Slot("projection", (ways, outputs, hidden), True)
    if get("int8"):
        yield Slot("scales", (2, ways, rows))


def _gemm_slots(layer: Layer) -> Iterator[Slot]:
    get, is_int8 = layer.settings.get, _is_int8(layer)
    m, n, k = (get(size, 0) for size in "mnk")
    if get("has_a"):
        yield Slot("A", (k, m) if get("transpose_a") else (m, k), True)
    if get("has_b"):
        yield Slot("B", (n, k) if get("transpose_b") else (k, n), True)
    if get("has_c") and get("c_layout") != -1:
        yield Slot("C", [(1,), (m,), (m, 1), (m, n), (n,)][get("c_layout", 0)], True)
    yield Slot("A scale", (m if is_int8 and get("has_a") else 0,))
    yield Slot("B scale", (1 if is_int8 and get("has_b") else 0,))


def _attention_slots(layer: Layer) -> Iterator[Slot]:
    get, size, is_int8 = layer.settings.get, layer.settings.get("size", 0), _is_int8(layer)
    query = get("weight_count", 0) // max(size, 1)
    shapes = (size, query), (size, get("key_size", size)), (size, get("value_size", size)), (query, size)
    for role, shape in zip(("query", "key", "value", "output"), shapes, strict=True):
        yield Slot(role, shape, True)
        yield Slot(f"{role} bias", shape[:1])
    yield Slot("scales", (3 * size + 1 if is_int8 else 0,))


def _is_int8(layer: Layer) -> bool:
    if layer.settings.get("int8", 0) > 2:
        raise InspectorError(f"its layer {layer.name} has weights in blocks, which we cannot read.")
    return bool(layer.settings.get("int8"))


_RULES = {
    " ".join(_KERNELS): _kernel_slots,
    "Embed": _embedding_slots,
    "BatchNorm GroupNorm InstanceNorm LayerNorm RMSNorm": _norm_slots,
    "Bias Normalize PReLU Padding Scale": _vector_slots,
    "Dequantize Quantize Requantize": _quantiser_slots,
    "MemoryData": _constant_slots,
    "GRU LSTM RNN": _recurrent_slots,
    "Gemm": _gemm_slots,
    "MultiHeadAttention": _attention_slots,
}
