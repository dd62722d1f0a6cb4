"""Turn an IR into a graph of the `openvino` domain."""

import contextlib
import math
from collections.abc import Container
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector import limits
from inspector.backends.base import Choice, ModelFile, why_not_installed
from inspector.backends.openvino.format import DTYPES, Layer, Net, load
from inspector.backends.openvino.kinds import DIALECT
from inspector.backends.openvino.weights import constants_of, format_at
from inspector.backends.wiring import Wiring
from inspector.errors import InspectorError
from inspector.files import file_beside
from inspector.graph.formats import UNKNOWN_INTEGERS, format_of, integer_rounding, set_format, set_rounding
from inspector.graph.kinds import WEIGHTED, kind_of, set_bounds
from inspector.graph.nodes import name_of, present_inputs
from inspector.graph.shapes import set_shape, set_type
from inspector.names import Names
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.tensor_files import bytes_of
from inspector.workers.worker import Worker

OPENVINO = Worker("OpenVINO", "inspector.backends.openvino.worker")


def read_openvino(choice: Choice, progress: Progress) -> ModelFile:
    path, names, missing = choice.path, Names(), why_not_installed("openvino", "OpenVINO")
    net, weights = load(path, names), file_beside(path, ".bin")
    if weights is None and choice.role == "converted" and any(each.type == "Const" for each in net.layers):
        raise InspectorError(f"its weights file {path.stem}.bin is missing.")
    ops = sorted({(each.get("type", ""), each.get("version", "")) for each in net.root.iter("layer")})
    if missing or choice.role == "source":
        lacking = {op for op, version in ops if not version.startswith("opset")}
    else:
        lacking = set(OPENVINO.call("lacking", progress, ops=ops))
    try:
        model = (
            _Graphs(bytes_of(weights) if weights else None, names, lacking).wired(net, 0).model(net.inputs, net.outputs)
        )
    except (KeyError, IndexError, ValueError) as error:
        raise InspectorError("it is an OpenVINO model whose layers and weights do not fit together.") from error
    formats = {name_of(value): format_of(value) for node in model.graph for value in node.outputs}
    quantisers = {name: held.starts_at_zero for name, held in formats.items() if held}
    for node in filter(_is_bias, model.graph) if quantisers else ():
        set_rounding(node, integer_rounding(8))  # NNCF shifts each bias by the mean error that rounding leaves
    settings = {"weights": weights and weights.resolve(), "quantisers": quantisers}
    runner = None if missing else Runner(OPENVINO, path, settings, has_defaults=True)
    return ModelFile(path, "OpenVINO", model, runner, files=(weights,) if weights else (), missing_framework=missing)


class _Graphs:
    """Builds the main graph and the bodies, with names that are unique among them all."""

    def __init__(self, data: np.ndarray | None, names: Names, lacking: Container[str]) -> None:
        self._data, self._names, self._node_names, self._lacking = data, names, Names(), lacking

    def wired(self, net: Net, depth: int) -> Wiring:
        if depth > limits.MAX_NESTING:
            raise InspectorError(f"its bodies nest more than {limits.MAX_NESTING} deep.")
        wiring = Wiring(DIALECT.domain, self._node_names)
        folded = {} if self._data is None else constants_of(net, self._data)
        constants = {name: each for name, each in folded.items() if each}
        for layer in net.layers:
            if layer.outputs and layer.outputs[0].tensor in folded:
                continue
            for name in constants.keys() & layer.inputs.values():
                wiring.weight(name, constants[name].array, constants[name].rounding)
            for port in layer.outputs:
                value, dtype = wiring.tensor(port.tensor), DTYPES.get(port.element_type)
                set_type(value, ir.DataType.from_numpy(np.dtype(dtype)) if dtype else None)
                is_known = port.dims or layer.data.get("shape") == ""  # a scalar and an unknown rank look alike
                set_shape(value, [size if size >= 0 else None for size in port.dims] if is_known else None)
            if layer.type not in ("Parameter", "Result"):
                node = self._node(wiring, layer, depth)
                if layer.type == "FakeQuantize" and (held := format_at(layer, constants)) and not depth:
                    set_format(node.outputs[0], held)
                elif layer.type in ("FakeQuantize", "FakeConvert"):
                    set_rounding(node, UNKNOWN_INTEGERS)
        return wiring

    def _node(self, wiring: Wiring, layer: Layer, depth: int) -> ir.Node:
        attributes: dict[str, Any] = {name: _parsed(text) for name, text in layer.data.items() if text}
        for element in (each for each in layer.element if each.tag.endswith("body")):
            body = Net(element, self._names)
            attributes[element.tag] = self.wired(body, depth + 1).graph(body.inputs, body.outputs)
        reads, writes = list(layer.inputs.values()), [port.tensor for port in layer.outputs]
        name = layer.name.replace("/WithoutBiases", " without bias")  # or it would be drawn as a group
        roles = ("input", "weights") if "Convolution" in layer.type else ()
        node = wiring.layer(layer.type, name, reads, writes, attributes, roles, layer.type in self._lacking)
        if layer.type in ("ReLU", "Clamp"):
            set_bounds(node, (float(layer.data.get("min", 0)), float(layer.data.get("max", math.inf))))
        return node


def _is_bias(node: ir.Node) -> bool:
    makers = [value.producer() for value in present_inputs(node)]
    return node.op_type == "Add" and None in makers and any(kind_of(each) & WEIGHTED for each in makers)


def _parsed(text: str) -> Any:
    for number in (np.int64, float):
        with contextlib.suppress(ValueError, OverflowError):
            numbers = [np.asarray(number(each)).item() for each in text.split(",")]
            return numbers if "," in text else numbers[0]
    return text
