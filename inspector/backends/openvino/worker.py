"""Runs an IR on OpenVINO's CPU plugin. Imported in a worker process only.

Each run gets an XML of its own, with only the layers that it needs and a Parameter for each tensor that is fed.
"""

import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import numpy as np

from inspector.backends.openvino.excerpts import Excerpt, Xml
from inspector.backends.openvino.format import DTYPES, load
from inspector.names import Names
from inspector.workers.bisection import CannotRun, collect, run_whole
from inspector.workers.memory import remembered
from inspector.workers.results import Arrays, Results, captures
from inspector.workers.tensor_files import bytes_of, read_arrays
from inspector.workers.walks import downstream

# Importing openvino reports usage over the network, unless it finds no telemetry package.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino  # noqa: E402

_EXACT = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
_LACKS_THE_OP = ("unsupported opset", "Unsupported operation", "not supported", "Not Implemented", "doesn't support")
_ALIGNMENT = 64
_CORE = openvino.Core()


@captures
def capture(
    model: Path,
    feeds: Arrays,
    fetch: list[str],
    results: Results,
    weights: str | None,
    quantisers: dict[str, bool],
    float_weights: str | None = None,
    with_defaults: bool = False,
) -> str:
    """`float_weights` is a file of weights that replace the model's. The `quantisers` are then left out, but for those
    that are marked true: their range starts at 0, and a ReLU takes their place."""
    loaded, config = _load(model, weights, float_weights), {} if with_defaults else _EXACT
    bypassed = quantisers if float_weights else {}
    steps = [(layer.inputs.values(), [port.tensor for port in layer.outputs]) for layer in loaded.net.layers]
    collect(results, fetch, partial(loaded.part, config, bypassed, feeds), partial(downstream, steps, feeds))
    run_whole(results, partial(loaded.whole, config, feeds), not feeds.keys() <= set(loaded.net.inputs))
    precision = _CORE.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return f"OpenVINO {openvino.__version__.partition('-')[0]}" + f" ({precision} on this processor)" * with_defaults


def lacking(ops: Sequence[Sequence[str]]) -> list[str]:
    """Of these types and versions, the types that this OpenVINO cannot create."""

    def is_lacking(op: str, version: str) -> bool:
        xml = Xml(Element("net", name="probe", version="11"))
        xml.end(xml.start(op, "f32", [1], version=version))
        try:
            _CORE.read_model(tostring(xml.root))
        except RuntimeError as error:
            return bool(re.search("unsupported opset|doesn't contain the operation", str(error)))
        return False

    return [op for op, version in ops if is_lacking(op, version)]


class _Loaded:
    """A file with its weights. Those that replace the file's own come after them."""

    def __init__(self, path: Path, weights: str | None, float_weights: str | None) -> None:
        self.net = load(path, Names())
        pieces = [bytes_of(Path(weights) if weights else None)]
        self._replaced, size = dict[str, dict[str, str]](), pieces[0].size
        for name, array in read_arrays(Path(float_weights)).items() if float_weights else ():
            pieces += [np.zeros(gap := -size % _ALIGNMENT, np.uint8), np.ravel(array).view(np.uint8)]
            self._replaced[name] = {"offset": str(size + gap), "size": str(array.nbytes)}
            size += gap + array.nbytes
        self._data = np.concatenate(pieces) if self._replaced else pieces[0]

    def whole(self, config: dict[str, str], feeds: Arrays) -> Arrays:
        given = [self._as_declared(name, feeds) for name in self.net.inputs]
        return dict(zip(self.net.outputs, self._run(self.net.root, config, given), strict=True))

    def part(self, config: dict[str, str], bypassed: dict[str, bool], feeds: Arrays, fetch: list[str]) -> Arrays:
        excerpt = Excerpt(self.net, {name: array.shape for name, array in feeds.items()}, self._replaced, bypassed)
        root = excerpt.ending_at(fetch)
        given = [self._as_declared(name, feeds) for name in excerpt.parameters]
        return dict(zip(fetch, self._run(root, config, given), strict=True))

    def _as_declared(self, name: str, feeds: Arrays) -> np.ndarray:
        if name not in feeds:
            port = self.net.makers[name][1]
            if any(name in layer.inputs.values() for layer in self.net.layers):
                raise CannotRun(f"the input {name} was not given", False)
            return np.zeros([max(size, 1) for size in port.dims], DTYPES.get(port.element_type))
        return np.array(feeds[name], DTYPES.get(self.net.makers[name][1].element_type), order="C")

    def _run(self, root: Element, config: dict[str, str], given: list[np.ndarray]) -> list[np.ndarray]:
        """Inputs and results go by position, since names repeat."""
        try:
            model = _CORE.read_model(tostring(root), openvino.Tensor(self._data, shared_memory=True))
            request = _CORE.compile_model(model, "CPU", config).create_infer_request()
            request.infer(given)
            return [np.array(each.data) for each in request.output_tensors]
        except RuntimeError as error:
            raise CannotRun(_explained(error), not any(each in str(error) for each in _LACKS_THE_OP)) from error


def _explained(error: Exception) -> str:
    """Its messages start with the places in its C++ that they passed."""
    lines = [line for line in str(error).splitlines() if line.strip() and not re.search(r"\.[ch]pp:\d+:?$", line)]
    return f"OpenVINO says: {(lines or ['it cannot run this'])[-1].strip().removesuffix('.')[:300]}"


_load = remembered(_Loaded)
