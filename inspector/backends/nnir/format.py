"""The text of AMD MIVisionX's graph.nnir, and the arithmetic that its tools apply to it."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from inspector import limits
from inspector.errors import InspectorError

GRAPH_FILE, WEIGHTS_FOLDER = "graph.nnir", "binary"
KINDS = ("input", "output", "initializer", "local")
TYPES = {"F032": "<f4", "F016": "<f2", "U016": "<u2", "I016": "<i2", "U008": "u1", "I032": "<i4", "I064": "<i8"}
MOST_TENSORS = 7
"""That a concat joins, or a slice makes."""


def _keys(names: str, default: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), default)


DEFAULTS: dict[str, Any] = {
    **_keys("axis mode transA transB broadcast flip clip num_classes background_label_id", 0),
    **_keys("variance_encoded_in_target center_point_box max_output_boxes_per_class", 0),
    **_keys("group keepdims size scale to share_location code_type largest sorted", 1),
    **_keys("count top_k keep_top_k", -1),
    **_keys("alpha beta bias spatial_scale", 1.0),
    **_keys("min max min_size max_size prior_offset eta", 0.0),
    **_keys("nms_threshold confidence_threshold iou_threshold score_threshold", 0.0),
    **_keys("kernel_shape strides dilations pooled_shape", [1, 1]),
    **_keys("axes split shape offset order", []),
    "zoom_factor": 2,
    "epsilon": 1e-5,
    "pads": [0, 0, 0, 0],
    "coord": [0, 0],
    "aspect_ratio": [0.0, 0.0],
    "variance": [0.1] * 4,
    "border_mode": "fill_0",
    "dim_round_mode": "floor",
}
"""One table serves all ops. A value has the type of its default."""


class Tensor(NamedTuple):
    kind: str
    name: str
    shape: tuple[int, ...]
    type: str = "F032"


class Node(NamedTuple):
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


@dataclass
class Graph:
    tensors: dict[str, Tensor] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)

    def of_kind(self, kind: str) -> list[Tensor]:
        return [tensor for tensor in self.tensors.values() if tensor.kind == kind]


def derived_stride(length: int, pad: int, extent: int, count: int) -> int:
    """The stride of `count` windows over `length` cells. The kernels never see `strides`, and work it out so."""
    return (length + 2 * pad - extent + (count - 1) // 2) // (count - 1) if count > 1 else 1


def as_generated(number: float) -> float:
    """The generator prints most floats with six decimals."""
    return float(np.float32(f"{number:.6f}"))


def survives_generation(*numbers: float) -> bool:
    return all(as_generated(number) == float(np.float32(number)) for number in numbers)


def to_text(graph: Graph) -> str:
    tensors = [tensor for kind in KINDS for tensor in graph.of_kind(kind)]
    lines = [f"{each.kind}|{each.name};{each.type};{_value_text(each.shape)};NCHW" for each in tensors]
    for op, inputs, outputs, attributes in graph.nodes:
        settings = ";".join(f"{key}={_value_text(value)}" for key, value in attributes.items())
        lines.append(f"node|{op}|{','.join(inputs)}|{','.join(outputs)}|{settings}")
    return "".join(f"{line}\n" for line in lines)


def _value_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_value_text, value))
    return np.format_float_positional(np.float32(value), trim="0") if isinstance(value, float) else str(value)


def from_text(text: str) -> Graph:
    graph = Graph()
    limits.check_node_count(text.count("\nnode|"))
    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
        kind, *fields = line.strip().split("|")
        try:
            if kind == "node" and len(fields) == 4:
                graph.nodes.append(_node(*fields))
            elif kind in KINDS and len(fields) == 1:
                tensor = _tensor(kind, fields[0])
                if graph.tensors.setdefault(tensor.name, tensor) is not tensor:
                    raise ValueError(f"{tensor.name} is declared twice")
            else:
                raise ValueError("it is not a tensor or a node, and NNIR has no blank lines or comments")
        except ValueError as error:
            raise InspectorError(f"line {number}: {error}.") from error
    return graph


def _tensor(kind: str, text: str) -> Tensor:
    fields = text.split(";")
    if len(fields) != 4 or not re.fullmatch(r"[1-9][0-9]{0,9}(,[1-9][0-9]{0,9})*", fields[2]):
        raise ValueError("a tensor is written NAME;TYPE;SIZES;FORMAT, with positive sizes")
    name, element, shape = fields[0], fields[1], tuple(map(int, fields[2].split(",")))
    if not (name.isascii() and name.isidentifier()):  # which also keeps its file inside the folder
        raise ValueError(f"the name {name!r} is not a C++ identifier")
    if element not in TYPES:
        raise ValueError(f"the type {element} is unknown")
    return Tensor(kind, name, (1, *shape) if kind == "initializer" and len(shape) == 1 else shape, element)


def _node(op: str, inputs: str, outputs: str, settings: str) -> Node:
    attributes = {}
    for setting in settings.split(";") if settings else ():
        key, _, text = setting.partition("=")
        if key not in DEFAULTS:
            raise ValueError(f"the attribute {key!r} is unknown")
        try:
            attributes[key] = _value(DEFAULTS[key], text)
        except (ValueError, OverflowError):
            raise ValueError(f"{text!r} is not a value for {key}") from None
    return Node(op, inputs.split(","), outputs.split(","), attributes)


def _value(default: Any, text: str) -> Any:
    if isinstance(default, list):
        items = text.split(",")
        return [_value(0.0 if "." in items[0] else 0, item) for item in items]
    return int(np.int32(int(text))) if isinstance(default, int) else type(default)(text)
