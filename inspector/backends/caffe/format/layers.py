"""The layers that a .prototxt or a .caffemodel lists, in either generation of the format."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from inspector import limits
from inspector.backends.caffe.format.fields import (
    Fields,
    flattened,
    of_message,
    parse_text,
    typed,
    unknown_fields,
    unread_fields,
)
from inspector.backends.caffe.format.schema import FORK_LAYERS, MESSAGES, MODERN_NAMES, PARAMETERS, UNSUPPORTED_FIELDS
from inspector.errors import InspectorError

# Caffe's own fields that only matter to training and to loading data.
_NO_EFFECT = "param phase loss_weight propagate_down blobs_lr weight_decay blob_share_mode transform_param loss_param"
_V1_BY_NUMBER = dict(enumerate(MODERN_NAMES.values()))
_V0 = "its layers are in Caffe's oldest form, V0. Upgrade it with Caffe's upgrade_net_proto tools."
_RAW_TYPES = {"DOUBLE": "<f8", "FLOAT": "<f4", "FLOAT16": "<f2"}  # as NVIDIA's fork stores weights
_KNOWN_BLOCKS = {each.field for each in PARAMETERS.values()}
_LOSS_FIELD = 101  # the parameter fields after it may change what a layer computes


@dataclass
class Layer:
    """One layer as a file lists it: it reads its `bottoms` and writes its `tops`."""

    name: str
    type: str
    """The modern name, for a V1 layer too."""
    bottoms: list[str]
    tops: list[str]
    parameters: Fields = field(default_factory=dict)
    """The fields of its own parameter message that the file sets. Defaults are not filled in."""
    blobs: list[np.ndarray] = field(default_factory=list)
    """Float32, in their stored shapes. Old files pad those to four axes with leading ones."""
    unknown: Fields = field(default_factory=dict)
    """The fields that we do not know, flattened. For an unknown type of layer, that is all of them."""
    include: list[Fields] = field(default_factory=list)
    exclude: list[Fields] = field(default_factory=list)
    problem: str | None = None
    """Why the file does not say what this layer computes."""


def read_text(path: Path) -> tuple[list[Layer], list[str]]:
    """Also gives the stages that the net itself switches on."""
    try:
        text = path.read_text("utf-8-sig")
        limits.check_node_count(text.count("layer {") + text.count("layers {"))  # parsing text is slow
        parsed = parse_text(text)
    except UnicodeDecodeError as error:
        raise InspectorError(
            "it is not UTF-8 text. Save it as UTF-8, or name it .caffemodel if it is binary."
        ) from error
    if "layer" in parsed and "layers" in parsed:
        raise InspectorError("it has both `layer` and `layers`, which leaves their order open. Caffe refuses that too.")
    listed = [*parsed.pop("layer", []), *parsed.pop("layers", [])]
    if not listed and {"net", "train_net"} & parsed.keys():
        raise InspectorError("it is a solver's settings. Open the network that it names.")
    net = typed(parsed, MESSAGES["Net"].DESCRIPTOR)[0]
    return _declared_inputs(net) + [_text_layer(each) for each in listed], net.get("state", {}).get("stage", [])


def _text_layer(parsed: Any) -> Layer:
    if not isinstance(parsed, dict):
        raise InspectorError("it has a layer that is not a block in braces.")
    if "layer" in parsed:
        raise InspectorError(_V0)
    try:
        types = [
            _V1_BY_NUMBER.get(each, str(each)) if isinstance(each, int) else each for each in parsed.get("type", [""])
        ]
        fields, others = typed(parsed | {"type": types}, MESSAGES["Layer"].DESCRIPTOR)
        layer = _layer(fields, MODERN_NAMES.get(fields["type"]) or fields["type"])
        if own := PARAMETERS.get(layer.type):
            block = others.pop(own.field, [{}])
            if len(block) != 1 or not isinstance(block[0], dict):
                raise InspectorError(f"{own.field} must be one block in braces.")
            layer.parameters, layer.unknown = typed(block[0], MESSAGES[own.field].DESCRIPTOR)
    except InspectorError as error:
        raise InspectorError(f"in the layer {next(iter(parsed.get('name', ())), 'with no name')}, {error}") from error
    is_training = others.get("phase") in (["TRAIN"], [0])  # it filters nothing, but the layer then runs as in training
    others = {name: values for name, values in others.items() if name not in _NO_EFFECT.split()}
    strange = [name for name in flattened(others) if _is_strange_block(name.partition(".")[0])]
    if own and (changing := [name for name in UNSUPPORTED_FIELDS.get(own.field, "").split() if name in layer.unknown]):
        layer.problem = f"a fork's field {changing[0]} changes what it computes"
    elif strange and (own.field not in parsed if own else layer.type == "ReLU6"):
        layer.problem = f"a fork keeps its settings in {strange[0].partition('.')[0]}, which we cannot read"
    elif is_training and layer.type == "Dropout":
        layer.problem = "its phase is TRAIN, so it drops values at random"
    elif is_training and layer.type == "BatchNorm":
        layer.parameters.setdefault("use_global_stats", False)
    layer.unknown = flattened(layer.unknown | others)
    return layer


def _is_strange_block(name: str) -> bool:
    return name.endswith("_param") and name not in _KNOWN_BLOCKS


def read_binary(path: Path, with_parameters: bool) -> list[Layer]:
    """Beside a .prototxt, only names and blobs count, and a fork's parameters must not get in the way."""
    try:
        net = MESSAGES["Net"].FromString(path.read_bytes())
        limits.check_node_count(len(net.layer) + len(net.layers))
        if any(message.HasField("layer") for message in net.layers):
            raise InspectorError(_V0)
        if not net.layer and not net.layers:
            raise InspectorError("it is not a Caffe model: it has no layers.")
        layers = []
        for message in (*net.layer, *net.layers):
            fields = of_message(message)
            kind = fields.get("type", "")
            is_v1 = isinstance(kind, int)
            layers.append(_layer(fields, _V1_BY_NUMBER.get(kind, f"V1 type {kind}") if is_v1 else kind))
            if with_parameters:
                _read_parameters(layers[-1], unknown_fields(message), is_v1)
    except DecodeError as error:
        raise InspectorError("it is not a Caffe model, or it is cut short.") from error
    del net.layer[:], net.layers[:]
    return _declared_inputs(of_message(net)) + layers


def _read_parameters(layer: Layer, stored: dict[int, Any], is_v1: bool) -> None:
    own = PARAMETERS.get(layer.type)
    numbers = () if own is None else (own.v1_number,) if is_v1 else own.numbers
    number = next((each for each in numbers if each is not None and isinstance(stored.get(each), bytes)), None)
    others = [f"field {each}" for each in stored if each > _LOSS_FIELD and each != number and not is_v1]
    if own is not None and number is not None:
        message = MESSAGES[own.field].FromString(stored[number])
        layer.parameters, inner = of_message(message), unread_fields(message)
        others += [f"{own.field} field {each}" for each in inner]
        if inner:
            layer.problem = f"forks of Caffe disagree on what its field {inner[0]} means; open the .prototxt instead"
    elif layer.type in FORK_LAYERS:
        layer.problem = "the .caffemodel does not hold its parameters where known forks do; open the .prototxt instead"
    layer.unknown = dict.fromkeys(others, "unknown")


def _layer(fields: Fields, kind: str) -> Layer:
    name = fields.get("name", "")
    blobs = [_array(name, blob) for blob in fields.get("blobs", ())]
    rules = {key: fields.get(key, []) for key in ("include", "exclude")}
    return Layer(name, kind, fields.get("bottom", []), fields.get("top", []), blobs=blobs, **rules)


def _array(layer: str, blob: Fields) -> np.ndarray:
    old_axes = ("num", "channels", "height", "width")
    is_old = any(axis in blob for axis in old_axes)
    shape = [blob.get(axis, 0) for axis in old_axes] if is_old else blob.get("shape", {}).get("dim", [])
    numbers = np.asarray(blob.get("double_data", blob.get("data", ())), np.float32)
    if not numbers.size and (dtype := _RAW_TYPES.get(blob.get("raw_data_type", "DOUBLE"))):
        raw = blob.get("raw_data", b"")
        numbers = np.frombuffer(raw, dtype, len(raw) // np.dtype(dtype).itemsize).astype(np.float32)
    limits.check_shape(f"a blob of the layer {layer}", shape)
    if math.prod(shape) != numbers.size or min(shape, default=0) < 0:
        raise InspectorError(f"a blob of the layer {layer} has the shape {shape}, but holds {numbers.size:,} numbers.")
    return numbers.reshape(shape)


def _declared_inputs(net: Fields) -> list[Layer]:
    """The net's own `input` fields, as the Input layer that they are short for."""
    names, sizes = net.get("input", []), net.get("input_dim", [])
    if sizes and len(sizes) != 4 * len(names):
        raise InspectorError(f"it has {len(sizes)} input_dim values for {len(names)} inputs, and each takes four.")
    shapes = net.get("input_shape") or [{"dim": sizes[start : start + 4]} for start in range(0, len(sizes), 4)]
    return [Layer("input", "Input", [], names, {"shape": shapes})] if names else []
