"""What an op does, in any dialect. Each backend declares the kinds of its ops, so that nobody goes by a spelling."""

from collections.abc import Mapping
from enum import Flag, auto

import onnx_ir as ir

from inspector.graph.functions import OWN_DOMAIN, standard_op
from inspector.graph.nodes import dependencies, name_of


class Kind(Flag):
    """An op may be of several kinds. Plain arithmetic, and an op that nobody has declared, is of none."""

    CONVOLUTION = auto()
    PRODUCT = auto()
    """Of matrices."""
    BLOCK = auto()
    """Several products in one op: attention, or a recurrent layer."""
    NORM = auto()
    STORED_STATISTICS = auto()
    """A norm that sums nothing, since its mean and variance are weights."""
    POOL = auto()
    REDUCTION = auto()
    RESAMPLING = auto()
    ACTIVATION = auto()
    CLIP = auto()
    """It may put a bound on its values."""
    NEAR_ONE = auto()
    """It works near 1 on the way, as 1 − e^x does, so a small result is only as exact as 1 is."""
    SOFTMAX = auto()
    STEP = auto()
    """Its result jumps, so the least change of its input can change it a lot."""
    RANKING = auto()
    """It picks by score and returns the scores, best first. Which of two equal ones comes first is not defined."""
    QUANTISER = auto()
    QUANTISE = auto()
    """It does nothing but round floats to a narrower type. Its inputs are the data, the scale and the zero point."""
    DEQUANTISE = auto()
    """The way back, with the same inputs."""
    TRANSPOSE = auto()
    RESHAPE = auto()
    """It keeps the numbers and their order."""
    MOVE = auto()
    """It picks, repeats or pads."""
    JOIN = auto()
    """It puts the elements of several tensors into one."""
    LOOKUP = auto()
    """One input indexes the other."""
    CAST = auto()
    COPY = auto()
    MEASURE = auto()
    """It reads only the shape of its input."""
    CONSTANT = auto()
    CONTROL = auto()
    BRANCH = auto()
    """Its first input chooses which of its bodies runs."""
    RANDOM = auto()
    UNIFORM = auto()
    NORMAL = auto()


WEIGHTED = Kind.CONVOLUTION | Kind.PRODUCT | Kind.BLOCK
"""Converters add and drop small ops freely, but keep these."""
KEEPS_VALUES = Kind.COPY | Kind.RESHAPE | Kind.TRANSPOSE | Kind.MOVE | Kind.CAST
NO_KIND = Kind(0)

_KINDS: dict[tuple[str, str], Kind] = {}


def declare_kinds(domain: str, table: Mapping[Kind, str]) -> None:
    """The table has the names of the ops, with spaces between."""
    for kind, ops in table.items():
        for op in ops.split():
            _KINDS[domain, op] = _KINDS.get((domain, op), NO_KIND) | kind


def kind_of(node: ir.Node | None) -> Kind:
    if node is None:
        return NO_KIND
    key = node.domain, node.op_type
    if node.domain == OWN_DOMAIN and key not in _KINDS:
        key = "", standard_op(node)
    return _KINDS.get(key, NO_KIND)


def bounds_of(node: ir.Node) -> tuple[float, float] | None:
    """What a Relu or a Clip that is part of the node holds its result between, where the reader has said so."""
    return node.meta.get("bounds")


def set_bounds(node: ir.Node, bounds: tuple[float, float] | None) -> None:
    node.meta["bounds"] = bounds


def depth_of(node: ir.Node | None) -> int:
    """Converters keep the weighted ops, so their number measures distance in both graphs."""
    kind = kind_of(node)
    return 3 if Kind.BLOCK in kind else int(bool(kind & WEIGHTED))


def weighted_depths(graph: ir.Graph) -> dict[str, int]:
    """For each tensor, the most weighted ops on a way to it."""
    depths = dict.fromkeys(map(name_of, graph.inputs), 0)
    for node in graph:
        depth = max((depths.get(name_of(each), 0) for each in dependencies(node)), default=0) + depth_of(node)
        depths.update(dict.fromkeys(map(name_of, node.outputs), 0 if Kind.MEASURE in kind_of(node) else depth))
    return depths
