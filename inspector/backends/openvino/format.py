"""The layers and edges of an IR's XML."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import ml_dtypes
import numpy as np

from inspector.errors import InspectorError
from inspector.names import Names

DTYPES: dict[str, type] = {
    **{f"{letter}{bits}": np.dtype(f"{letter}{bits // 8}").type for letter in "iu" for bits in (8, 16, 32, 64)},
    **{"f16": np.float16, "f32": np.float32, "f64": np.float64, "bf16": ml_dtypes.bfloat16, "boolean": np.bool_},
    **{"i4": ml_dtypes.int4, "u4": ml_dtypes.uint4},
}
"""By element type."""
_OLDEST_VERSION = 10


class Port(NamedTuple):
    """One result of a layer."""

    tensor: str
    id: str
    element_type: str
    dims: tuple[int, ...]
    """Negative where the size is open."""


@dataclass(eq=False)
class Layer:
    """One op, as the XML has it."""

    element: Element
    type: str
    data: dict[str, str]
    outputs: list[Port]
    inputs: dict[str, str] = field(default_factory=dict)
    """The tensor that each input port reads, in order."""

    @property
    def name(self) -> str:
        return self.element.get("name", "")

    @property
    def id(self) -> str:
        return self.element.attrib["id"]


class Net:
    """The main graph, or the body of a layer. A tensor goes by its source's name, or else by its layer's."""

    def __init__(self, root: Element, names: Names) -> None:
        self.root, self.layers = root, list[Layer]()
        elements = root.findall("layers/layer")
        ends = {each.get("name", "").removesuffix("/sink_port_0") for each in elements if each.get("type") == "Result"}
        for each in elements:
            ports = [_port(port, each.get("name", ""), ends, names) for port in each.findall("output/port")]
            data = each.find("data")
            self.layers.append(Layer(each, each.attrib["type"], {} if data is None else dict(data.attrib), ports))
        self.makers = {port.tensor: (layer, port) for layer in self.layers for port in layer.outputs}
        written = {(layer.id, port.id): name for name, (layer, port) in self.makers.items()}
        edges = {
            (each.attrib["to-layer"], each.attrib["to-port"]): written[
                each.attrib["from-layer"], each.attrib["from-port"]
            ]
            for each in root.findall("edges/edge")
        }
        for layer in self.layers:
            ids = (port.attrib["id"] for port in layer.element.findall("input/port"))
            layer.inputs = {each: edges[layer.id, each] for each in ids}
        self.inputs = [layer.outputs[0].tensor for layer in self.layers if layer.type == "Parameter"]
        self.outputs = [name for layer in self.layers if layer.type == "Result" for name in layer.inputs.values()]


def load(path: Path, names: Names) -> Net:
    try:
        root = ElementTree.fromstring(path.read_bytes())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InspectorError(f"it is not an OpenVINO model, or it is damaged: {error}.") from error
    if root.tag != "net" or not root.get("version", "").isdecimal():
        raise InspectorError("it is XML, but not an OpenVINO model.")
    if int(root.attrib["version"]) < _OLDEST_VERSION:
        raise InspectorError(
            f"it is IR version {root.get('version')}, which OpenVINO no longer runs. Convert it again."
        )
    try:
        return Net(root, names)
    except (KeyError, IndexError, ValueError) as error:
        raise InspectorError("it is an OpenVINO model whose layers and edges do not fit together.") from error


def _port(port: Element, layer_name: str, ends: set[str], names: Names) -> Port:
    own = [name.replace("\\,", ",") for name in re.split(r"(?<!\\),", port.get("names", "")) if name]
    name = min(own, key=lambda each: (each not in ends, each != layer_name, each.isdecimal()), default=layer_name)
    element_type = port.get("precision", "").lower().replace("fp", "f").replace("bool", "boolean")
    dims = tuple(int(dim.text or "") if (dim.text or "").isdecimal() else -1 for dim in port.findall("dim"))
    return Port(names.claim(name or "tensor"), port.attrib["id"], element_type, dims)
