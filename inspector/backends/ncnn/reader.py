"""Turn a .param file into a graph of the `ncnn` domain."""

import math
import re

import numpy as np
import onnx_ir as ir

from inspector.backends.base import Choice, ModelFile, why_not_installed
from inspector.backends.ncnn.format import Layer, load
from inspector.backends.ncnn.layers import DIALECT, in_words
from inspector.backends.ncnn.weights import Weight, input_channels, weights_of
from inspector.backends.wiring import Wiring
from inspector.errors import InspectorError
from inspector.files import file_beside
from inspector.graph.formats import UNKNOWN_INTEGERS, Format, integer_rounding, set_format, set_rounding
from inspector.graph.kinds import Kind, kind_of, set_bounds
from inspector.graph.shapes import set_shape
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.tensor_files import bytes_of
from inspector.workers.worker import Worker

NCNN = Worker("ncnn", "inspector.backends.ncnn.worker")
_INT8 = np.dtype(np.int8)
_SEES_NO_BATCH = Kind.CONVOLUTION | Kind.POOL | Kind.RESAMPLING
_OTHER_BATCHES: dict[str, dict[str, int | None]] = {
    "ncnn must be fed the source's inputs with all their axes, the first too": {"batch_axis": None},
    "ncnn must be fed the source's inputs without their second axis": {"batch_axis": 1},
}


def read_ncnn(choice: Choice, progress: Progress) -> ModelFile:
    path, missing = choice.path, why_not_installed("ncnn", "ncnn")
    layers, file = load(path), file_beside(path, ".bin")
    types = sorted({each.type for each in layers})
    lacking = [each for each in types if not each.isidentifier()]  # such as torch.unbind, which pnnx leaves
    lacking = lacking if missing or choice.role == "source" else NCNN.call("lacking", progress, types=types)
    try:
        weights, left_over = weights_of(layers, bytes_of(file)) if file or choice.role == "converted" else ({}, 0)
        model = _model(layers, weights, lacking)
    except InspectorError as error:
        if file is None and choice.role == "converted":
            raise InspectorError(f"its weights file {path.stem}.bin is missing.") from error
        raise
    except (TypeError, IndexError, ValueError, OverflowError) as error:
        raise InspectorError("it is an ncnn model with a setting of the wrong kind.") from error
    # The file does not say which axis of the source is the batch, which a blob lacks, or whether any is.
    is_sure = any(kind_of(node) & _SEES_NO_BATCH for node in model.graph)
    others = {} if is_sure else _OTHER_BATCHES
    settings = {"weights": file and file.resolve(), "lacking": lacking}
    runner = Runner(NCNN, path, settings, has_defaults=True, drops_unit_axes=True, other_settings=others)
    remarks = [f"No layer reads the last {left_over:,} bytes of {path.stem}.bin, which may be another model's"]
    return ModelFile(
        path,
        "ncnn",
        model,
        None if missing else runner,
        files=(file,) if file else (),
        missing_framework=missing,
        remarks=tuple(remarks if left_over else ()),
    )


def _model(layers: list[Layer], weights: dict[Layer, dict[str, Weight]], lacking: list[str]) -> ir.Model:
    wiring = Wiring(DIALECT.domain)
    for layer in (each for each in layers if each.type != "Input"):
        own = weights.get(layer, {})
        for weight in own.values():
            wiring.weight(weight.name, weight.array, integer_rounding(8) if weight.is_from_a_table else None)
        if layer.type == "MemoryData" and own:
            continue
        attributes = {name: in_words(layer.type, name, value) for name, value in layer.settings.items()}
        reads, roles = [*layer.inputs, *(each.name for each in own.values())], ["input"] * len(layer.inputs) + list(own)
        node = wiring.layer(layer.type, layer.name, reads, layer.outputs, attributes, roles, layer.type in lacking)
        set_bounds(node, _bounds(layer))
        if "input scale" in own:
            _mark_codes(node, own, wiring)
        elif layer.settings.get("int8") or layer.type.lower().endswith("quantize"):
            set_rounding(node, UNKNOWN_INTEGERS)
    inputs = [name for layer in layers if layer.type == "Input" for name in layer.outputs]
    read = {name for layer in layers for name in layer.inputs}
    unread = [name for layer in layers if layer.inputs for name in layer.outputs if name not in read]
    numbered = {int(name[3:]): name for name in unread if re.fullmatch(r"out\d+", name)}  # as pnnx names them
    _shape_images(layers, inputs, wiring)
    model = wiring.model(inputs, [numbered[number] for number in sorted(numbered)] or unread)
    model.graph.meta["has_numbered_ends"] = bool(numbered)
    return model


def _shape_images(layers: list[Layer], inputs: list[str], wiring: Wiring) -> None:
    """The file has no shapes. A convolution tells an input's rank and channels, and so its layout."""
    copied = {name: name for name in inputs}
    for layer in (each for each in layers if each.inputs and each.inputs[0] in copied):
        start = copied[layer.inputs[0]]
        if layer.type == "Split":
            copied |= dict.fromkeys(layer.outputs, start)
        elif channels := input_channels(layer):
            rank = 1 if layer.type.endswith("1D") else 3 if layer.type.endswith("3D") else 2
            set_shape(wiring.tensor(start), [None, channels, *[None] * rank])


def _bounds(layer: Layer) -> tuple[float, float] | None:
    get = layer.settings.get
    if layer.type == "Clip":
        return get("min", -math.inf), get("max", math.inf)
    if (layer.type == "ReLU" and not get("slope")) or get("activation") == 1:
        return 0, math.inf
    return (get("activation_settings", ())[0], get("activation_settings", ())[1]) if get("activation") == 3 else None


def _mark_codes(node: ir.Node, own: dict[str, Weight], wiring: Wiring) -> None:
    """ncnn's scales are codes per unit."""
    kernel, steps = own["weight"], 1 / np.where(own["weight scale"].array, own["weight scale"].array, np.inf)
    if kernel.array.dtype == _INT8:
        steps = np.repeat(steps, len(kernel.array) // len(steps)).astype(np.float32)
        set_format(wiring.tensor(kernel.name), Format(_INT8, None, steps))
    for role, value in (("input scale", node.inputs[0]), ("output scale", node.outputs[0])):
        if role in own and value is not None and own[role].array[0] > 0:
            set_format(value, Format(_INT8, value.name, np.array(1 / own[role].array[0], np.float32)))
