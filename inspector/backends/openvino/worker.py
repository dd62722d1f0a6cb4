"""Runs an IR on OpenVINO's CPU plugin. Imported in a worker process only.

Each run gets an XML of its own, with only the layers that it needs and a Parameter for each tensor that is fed.
"""

import os
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from inspector.backends.openvino.format import DTYPES, Layer, load
from inspector.names import Names
from inspector.workers.bisection import CannotRun, collect, run_whole
from inspector.workers.memory import remembered
from inspector.workers.results import Results, captures
from inspector.workers.tensor_files import bytes_of, read_weights

# Importing openvino reports usage over the network, unless it finds no telemetry package.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino  # noqa: E402

Arrays = dict[str, np.ndarray]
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
    in_float: str | None = None,
    with_defaults: bool = False,
) -> str:
    """`in_float` holds weights that replace the file's. The `quantisers` are then left out, but for what is a Relu:
    those that are marked true have a range that starts at 0."""
    loaded, config = _load(model, weights, in_float), {} if with_defaults else _EXACT
    skipped = quantisers if in_float else {}
    collect(results, fetch, partial(loaded.part, config, skipped, feeds), partial(loaded.downstream, fed=feeds))
    run_whole(results, partial(loaded.whole, config, feeds), not feeds.keys() <= set(loaded.net.inputs))
    precision = _CORE.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return f"OpenVINO {openvino.__version__.partition('-')[0]}" + f" ({precision} on this processor)" * with_defaults


def lacking(ops: Sequence[Sequence[str]]) -> list[str]:
    """Of these types and versions, the types that this OpenVINO cannot create."""

    def is_lacking(op: str, version: str) -> bool:
        xml = _Xml(Element("net", name="probe", version="11"))
        xml.end(xml.start(op, "f32", [1], version=version))
        try:
            _CORE.read_model(tostring(xml.root))
        except RuntimeError as error:
            return bool(re.search("unsupported opset|doesn't contain the operation", str(error)))
        return False

    return [op for op, version in ops if is_lacking(op, version)]


class _Loaded:
    """A file with its weights. Those that replace the file's own come after them."""

    def __init__(self, path: Path, weights: str | None, in_float: str | None) -> None:
        self.net = load(path, Names())
        pieces = [bytes_of(Path(weights) if weights else None)]
        self._replaced, size = dict[str, dict[str, str]](), pieces[0].size
        for name, array in read_weights(in_float).items() if in_float else ():
            pieces += [np.zeros(gap := -size % _ALIGNMENT, np.uint8), np.ravel(array).view(np.uint8)]
            self._replaced[name] = {"offset": str(size + gap), "size": str(array.nbytes)}
            size += gap + array.nbytes
        self._data = np.concatenate(pieces) if self._replaced else pieces[0]

    def whole(self, config: dict[str, str], feeds: Arrays) -> Arrays:
        given = [self._as_declared(name, feeds) for name in self.net.inputs]
        return dict(zip(self.net.outputs, self._run(self.net.root, config, given), strict=True))

    def part(self, config: dict[str, str], skipped: dict[str, bool], feeds: Arrays, fetch: list[str]) -> Arrays:
        xml, given, makers = _Xml(self.net.root), list[np.ndarray](), self.net.makers
        starts: dict[str, tuple[str, str]] = {}
        needed: dict[Layer, None] = {}

        def made(name: str) -> tuple[str, str]:
            layer, port = makers[name]
            if name in skipped:
                x = read(next(iter(layer.inputs.values())))
                return xml.relu(x) if skipped[name] else x
            if name in self._replaced and name not in starts:
                starts[name] = xml.start("Const", "f32", port.dims, **self._replaced[name])
            if name in self._replaced or layer.type == "Parameter":
                return starts[name] if name in self._replaced else fed(name)
            pending.extend(() if layer in needed else [layer])
            needed[layer] = None
            return layer.id, port.id

        def fed(name: str) -> tuple[str, str]:
            if name not in starts:
                given.append(self._as_declared(name, feeds))
                starts[name] = xml.start("Parameter", makers[name][1].element_type, given[-1].shape)
            return starts[name]

        def read(name: str) -> tuple[str, str]:
            return fed(name) if name in feeds else made(name)

        pending: list[Layer] = []
        ends = list(map(made, fetch))
        for layer in pending:
            xml.add(layer.element, {port: read(name) for port, name in layer.inputs.items()})
        for end in ends:
            xml.end(end)
        return dict(zip(fetch, self._run(xml.root, config, given), strict=True))

    def downstream(self, name: str, fed: Collection[str]) -> set[str]:
        found = {name}
        for layer in self.net.layers:
            if any(each in found and each not in fed for each in layer.inputs.values()):
                found.update(port.tensor for port in layer.outputs)
        return found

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


class _Xml:
    """A net that is being written. A place is a layer's id with a port's."""

    def __init__(self, original: Element) -> None:
        self.root = Element("net", original.attrib)
        self._layers, self._edges = SubElement(self.root, "layers"), SubElement(self.root, "edges")
        self._last_id = max((int(each.attrib["id"]) for each in original.iterfind("layers/layer")), default=0)

    def add(self, layer: Element, reads: dict[str, tuple[str, str]]) -> None:
        self._layers.append(layer)
        for port, (maker, result) in reads.items():
            ends = {"from-layer": maker, "from-port": result, "to-layer": layer.attrib["id"], "to-port": port}
            SubElement(self._edges, "edge", ends)

    def start(
        self, op: str, element_type: str, dims: Iterable[int], version: str = "opset1", **data: str
    ) -> tuple[str, str]:
        layer, sizes = self._new(op, version), list(map(str, dims))
        SubElement(layer, "data", data, element_type=element_type, shape=",".join(sizes))
        port = SubElement(SubElement(layer, "output"), "port", id="0", precision=element_type)
        for size in sizes:
            SubElement(port, "dim").text = size
        self.add(layer, {})
        return layer.attrib["id"], "0"

    def relu(self, place: tuple[str, str]) -> tuple[str, str]:
        layer = self._new("ReLU")
        SubElement(SubElement(layer, "input"), "port", id="0")
        SubElement(SubElement(layer, "output"), "port", id="1", precision="FP32")
        self.add(layer, {"0": place})
        return layer.attrib["id"], "1"

    def end(self, place: tuple[str, str]) -> None:
        layer = self._new("Result")
        SubElement(SubElement(layer, "input"), "port", id="0")
        self.add(layer, {"0": place})

    def _new(self, op: str, version: str = "opset1") -> Element:
        self._last_id += 1
        return Element("layer", id=str(self._last_id), name=f"⟨{op}⟩ {self._last_id}", type=op, version=version)


def _explained(error: Exception) -> str:
    """Its messages start with the places in its C++ that they passed."""
    lines = [line for line in str(error).splitlines() if line.strip() and not re.search(r"\.[ch]pp:\d+:?$", line)]
    return f"OpenVINO says: {(lines or ['it cannot run this'])[-1].strip().removesuffix('.')[:300]}"


_load = remembered(_Loaded)
