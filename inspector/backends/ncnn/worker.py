"""Runs ncnn on the CPU, a layer at a time. Imported in a worker process only, since ncnn crashes on misuse."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from inspector.backends.ncnn.format import Layer, load, text_of
from inspector.backends.ncnn.weights import input_channels, weights_of
from inspector.errors import InspectorError
from inspector.workers.bisection import CannotRun
from inspector.workers.crashes import announced
from inspector.workers.memory import remembered
from inspector.workers.native import private_directory
from inspector.workers.results import Arrays, Results, captures
from inspector.workers.tensor_files import bytes_of, read_arrays
from inspector.workers.walks import needed

_INEXACT = (
    *("use_fp16_storage", "use_fp16_packed", "use_fp16_arithmetic", "use_bf16_storage", "use_packing_layout"),
    *("use_winograd_convolution", "use_vulkan_compute"),
)
_MOST_AXES = 4
_AS_STORED = 1
"""The type of `extract` that leaves int8 codes as they are."""


@captures
def capture(
    model: Path,
    feeds: Arrays,
    fetch: list[str],
    results: Results,
    weights: str | None,
    lacking: list[str],
    batch_axis: int | None = 0,
    float_weights: str | None = None,
    with_defaults: bool = False,
) -> str:
    """A blob has no batch axis, so each item of a batch is run alone, and the results are stacked.

    `float_weights` holds weights that replace the file's, and no layer then runs in integers.
    """
    net = _load(model, weights, tuple(lacking), float_weights, with_defaults)
    axis = batch_axis or 0
    largest = max((feeds[name].shape for name in net.inputs if name in feeds), key=len, default=())
    count = 0 if batch_axis is None or len(largest) < 2 else largest[axis]

    def item(array: np.ndarray, index: int) -> np.ndarray:
        has_batch = count and array.ndim > 1 and array.shape[axis] in (1, count)
        return array.take(index % array.shape[axis], axis) if has_batch else array

    items = ({name: item(array, index) for name, array in feeds.items()} for index in range(max(count, 1)))
    runs = [net.run(each, fetch, results) for each in items]
    for name in (name for name in fetch if name not in results.failures):
        if len({run[name].shape for run in runs}) > 1:
            results.failures[name] = ("its shape differs between the items of the batch", False)
        else:
            results.add(name, np.stack([run[name] for run in runs], axis) if count else runs[0][name])
    return f"ncnn {ncnn.__version__}"


def lacking(types: list[str]) -> list[str]:
    return [each for each in types if ncnn.layer_to_index(each) < 0]


class _Net:
    """A loaded model. A layer that ncnn lacks has become inputs, so that the rest can be checked."""

    def __init__(
        self, path: Path, weights: str | None, lacking: Collection[str], float_weights: str | None, with_defaults: bool
    ) -> None:
        self._layers, self._lacking = load(path), lacking
        self.inputs = [name for layer in self._layers if layer.type == "Input" for name in layer.outputs]
        pieces, quantised = [bytes_of(Path(weights) if weights else None)], set[Layer]()
        if float_weights:
            pieces, quantised = _in_float(self._layers, pieces[0], read_arrays(Path(float_weights)))
        lines = []
        for layer in self._layers:
            stand_ins = [f"Input {layer.name} 0 1 {name}" for name in layer.outputs]
            lines += stand_ins if layer.type in lacking else [layer.line("int8" if layer in quantised else "")]
        self._net = ncnn.Net()
        self._net.opt.lightmode = False  # or a blob is gone once it has been read
        for option in () if with_defaults else _INEXACT:
            setattr(self._net.opt, option, False)
        with private_directory():  # from memory, it would keep pointers into a buffer that its binding frees
            with Path("model.bin").open("wb") as file:
                file.writelines(each.data for each in pieces)
            if self._net.load_param_mem(text_of(lines)) or self._net.load_model("model.bin"):
                raise InspectorError(f"ncnn cannot load {path.name}.")
        self._ids = {layer.inputs[0] for layer in self._layers if layer.type == "Embed" and layer.inputs}
        for layer in (each for each in reversed(self._layers) if each.type == "Split"):
            self._ids.update(layer.inputs if self._ids.intersection(layer.outputs) else ())

    def run(self, feeds: Arrays, fetch: list[str], results: Results) -> Arrays:
        """Each blob is read as soon as it is computed, and then overwritten if it is fed."""
        wanted, found, shapes = self._needed(feeds, fetch), dict[str, np.ndarray](), dict[str, tuple[int, ...]]()
        reasons: dict[str, str] = {}
        with self._net.create_extractor() as extractor:
            for layer in self._layers:
                try:
                    if layer in wanted:
                        _check(layer, shapes, reasons, layer.type in self._lacking, results)
                        with announced(layer.outputs[0]):
                            arrays = {name: _extracted(extractor, name) for name in layer.outputs}
                        shapes |= {name: array.shape for name, array in arrays.items()}
                        found |= {name: array for name, array in arrays.items() if name in fetch}
                except CannotRun as error:
                    results.failures |= dict.fromkeys(layer.outputs, (str(error), error.is_models_fault))
                    told = str(error) if reasons.keys() & layer.inputs else f"it needs {layer.name}, where {error}"
                    reasons |= dict.fromkeys(layer.outputs, told)
                for name in (name for name in layer.outputs if name in feeds):
                    array = np.array(feeds[name], np.int32 if name in self._ids else np.float32, order="C", ndmin=1)
                    if array.size and array.ndim <= _MOST_AXES:
                        extractor.input(name, ncnn.Mat(array).clone())
                        shapes[name] = array.shape
                        reasons.pop(name, None)
                    else:
                        reasons[name] = f"it needs {name}, and no blob can have the shape {list(array.shape)}"
        return feeds | found

    def _needed(self, feeds: Arrays, fetch: list[str]) -> set[Layer]:
        places = needed([(each.inputs, each.outputs) for each in self._layers], fetch, feeds)
        layers = (self._layers[place] for place in places)
        return {each for each in layers if each.type != "Input" or each.outputs[0] not in feeds}


def _check(
    layer: Layer, shapes: dict[str, tuple[int, ...]], reasons: dict[str, str], is_lacking: bool, results: Results
) -> None:
    """ncnn checks no shapes, and reads past the end of a blob that does not fit."""
    if why := next((reasons[name] for name in layer.inputs if name in reasons), None):
        raise CannotRun(why, False)
    if is_lacking or layer.type == "Input":
        raise CannotRun(f"ncnn has no {layer.type}" if is_lacking else f"the input {layer.name} was not given", False)
    given = [shapes[name] for name in layer.inputs]
    if (channels := input_channels(layer)) and given[0][0] != channels:
        raise CannotRun(f"its kernel takes {channels} channels, and its input has {given[0][0]}", True)
    if layer.type == "InnerProduct":
        size = layer.settings["weight_count"] // layer.settings["outputs"]
        if np.prod(given[0]) != size and given[0][1:] != (size,):
            raise CannotRun(f"its weights take {size} numbers, and its input has the shape {list(given[0])}", True)
    if layer.type in ("Concat", "Eltwise"):
        axis = layer.settings.get("axis", 0) % len(given[0]) if layer.type == "Concat" else _MOST_AXES
        if len({(shape[:axis], shape[axis + 1 :]) for shape in given}) > 1:
            raise CannotRun(f"its inputs have the shapes {', '.join(str(list(each)) for each in given)}", True)
    if layer.outputs[0] in results.crashed:
        raise CannotRun("ncnn crashes on it", True)


def _extracted(extractor: Any, name: str) -> np.ndarray:
    code, mat = extractor.extract(name)
    if code or mat.empty():
        raise CannotRun(f"ncnn cannot compute it, and gives the code {code}", True)
    is_codes = (stored := extractor.extract(name, _AS_STORED)[1]).elemsize == stored.elempack
    return np.array(mat).astype(np.int8) if is_codes else np.array(mat)


def _in_float(layers: list[Layer], data: np.ndarray, replaced: Arrays) -> tuple[list[np.ndarray], set[Layer]]:
    """The .bin with these weights as float32 and no scales, and the layers that had scales."""
    weights, left_over = weights_of(layers, data)
    quantised, pieces = {layer for layer in layers if "input scale" in weights[layer]}, list[np.ndarray]()
    for layer in layers:
        for role, weight in weights[layer].items():
            if weight.name in replaced:
                pieces += [np.zeros(4, np.uint8), np.ascontiguousarray(replaced[weight.name], "<f4")]
            elif layer not in quantised or not role.endswith("scale"):
                pieces.append(weight.raw)
    return [*pieces, data[len(data) - left_over :]], quantised


_load = remembered(_Net)
