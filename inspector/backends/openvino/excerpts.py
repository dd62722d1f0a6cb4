"""Write the XML of a part of a model."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement

from inspector.backends.openvino.format import Layer, Net

Place = tuple[str, str]
"""A layer's id with a port's."""


class Excerpt:
    """The layers that some tensors need, with a Parameter for each tensor that is fed.

    `constants` has the offset and size of each weight that is replaced. A tensor in `bypassed` takes the value of its
    layer's input instead, through a ReLU if it is marked true.
    """

    def __init__(
        self,
        net: Net,
        fed: Mapping[str, tuple[int, ...]],
        constants: Mapping[str, dict[str, str]],
        bypassed: Mapping[str, bool],
    ) -> None:
        self._net, self._fed, self._constants, self._bypassed = net, fed, constants, bypassed
        self._xml, self._starts, self._layers = Xml(net.root), dict[str, Place](), dict[Layer, None]()
        self._pending: list[Layer] = []
        self.parameters: list[str] = []
        """The tensors that it takes, in order."""

    def ending_at(self, fetch: Iterable[str]) -> Element:
        ends = list(map(self._computed, fetch))
        for layer in self._pending:
            self._xml.add(layer.element, {port: self._read(name) for port, name in layer.inputs.items()})
        for end in ends:
            self._xml.end(end)
        return self._xml.root

    def _read(self, name: str) -> Place:
        return self._parameter(name) if name in self._fed else self._computed(name)

    def _computed(self, name: str) -> Place:
        layer, port = self._net.makers[name]
        if layer.type == "Parameter":
            return self._parameter(name)
        if name in self._bypassed:
            given = self._read(next(iter(layer.inputs.values())))
            return self._xml.relu(given) if self._bypassed[name] else given
        if name in self._constants:
            if name not in self._starts:
                self._starts[name] = self._xml.start("Const", "f32", port.dims, **self._constants[name])
            return self._starts[name]
        if layer not in self._layers:
            self._layers[layer] = None
            self._pending.append(layer)
        return layer.id, port.id

    def _parameter(self, name: str) -> Place:
        if name not in self._starts:
            port = self._net.makers[name][1]
            self._starts[name] = self._xml.start("Parameter", port.element_type, self._fed.get(name, port.dims))
            self.parameters.append(name)
        return self._starts[name]


class Xml:
    """A net that is being written."""

    def __init__(self, original: Element) -> None:
        self.root = Element("net", original.attrib)
        self._layers, self._edges = SubElement(self.root, "layers"), SubElement(self.root, "edges")
        self._last_id = max((int(each.attrib["id"]) for each in original.iterfind("layers/layer")), default=0)

    def add(self, layer: Element, reads: dict[str, Place]) -> None:
        self._layers.append(layer)
        for port, (maker, result) in reads.items():
            ends = {"from-layer": maker, "from-port": result, "to-layer": layer.attrib["id"], "to-port": port}
            SubElement(self._edges, "edge", ends)

    def start(self, op: str, element_type: str, dims: Iterable[int], version: str = "opset1", **data: str) -> Place:
        layer, sizes = self._new(op, version), list(map(str, dims))
        SubElement(layer, "data", data, element_type=element_type, shape=",".join(sizes))
        port = SubElement(SubElement(layer, "output"), "port", id="0", precision=element_type)
        for size in sizes:
            SubElement(port, "dim").text = size
        self.add(layer, {})
        return layer.attrib["id"], "0"

    def relu(self, place: Place) -> Place:
        layer = self._new("ReLU")
        SubElement(SubElement(layer, "input"), "port", id="0")
        SubElement(SubElement(layer, "output"), "port", id="1", precision="FP32")
        self.add(layer, {"0": place})
        return layer.attrib["id"], "1"

    def end(self, place: Place) -> None:
        layer = self._new("Result")
        SubElement(SubElement(layer, "input"), "port", id="0")
        self.add(layer, {"0": place})

    def _new(self, op: str, version: str = "opset1") -> Element:
        self._last_id += 1
        return Element("layer", id=str(self._last_id), name=f"⟨{op}⟩ {self._last_id}", type=op, version=version)
