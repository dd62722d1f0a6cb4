"""A tensor's shape as well as it is known, for people to read. Passes rely on inference alone."""

import functools
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.boundary import declared_shapes
from inspector.graph.nodes import Dim, Dims, dims, name_of
from inspector.graph.origins import origin_of
from inspector.graph.permutations import permute

Shapes = Mapping[str, Sequence[Dim]]


class Evidence(StrEnum):
    """Where a shape is known from."""

    INFERENCE = "inferred"
    FILE = "file"
    RUN = "last run"


class KnownShape(NamedTuple):
    """A shape, and how we know it."""

    dims: Dims | None
    """With "?" for a size that has no name."""
    evidence: Evidence

    @property
    def has_gaps(self) -> bool:
        return self.dims is None or "?" in self.dims


def stored_shapes(graph: ir.Graph) -> dict[str, Dims]:
    """What the file says of each tensor, with "?" where it says nothing."""
    return graph.meta.setdefault("stored_shapes", {})


def by_origin(value: ir.Value, shapes: Shapes) -> Dims | None:
    """The shape of the source tensor that `value` holds, in the axis order of `value`."""
    origin = origin_of(value)
    if origin is None:
        shape = None if "origin" in value.meta else shapes.get(name_of(value))  # a body's tensors have no origins
    elif (shape := origin.shape or shapes.get(origin.tensor)) is not None and origin.axes and not origin.shape:
        shape = permute(shape, origin.axes) if len(shape) == len(origin.axes) else None
    return None if shape is None else tuple(shape)


class KnownShapes:
    """The shapes of one graph, without running it."""

    def __init__(self, graph: ir.Graph) -> None:
        self._graph = graph

    def best(self, value: ir.Value) -> KnownShape:
        """The file only fills the gaps that inference leaves, and only if the two agree."""
        inferred = self.inferred(value)
        if not inferred.has_gaps or (stored := by_origin(value, self._stored)) is None:
            return inferred
        own = ("?",) * len(stored) if inferred.dims is None else inferred.dims
        if len(own) != len(stored) or any(_are_sizes(a, b) and a != b for a, b in zip(own, stored, strict=True)):
            return inferred
        merged = tuple(b if a == "?" else a for a, b in zip(own, stored, strict=True))
        return inferred if merged == inferred.dims else KnownShape(merged, Evidence.FILE)

    def is_declared(self, value: ir.Value) -> bool:
        """Whether it is an input that still has the shape that the file gives it."""
        return value.is_graph_input() and by_origin(value, self._stored) == self.inferred(value).dims is not None

    def inferred(self, value: ir.Value) -> KnownShape:
        shape = dims(value)
        if shape is not None:
            shape = tuple(d if isinstance(d, int) or d[0] != "?" else self._names.get(d, "?") for d in shape)
        return KnownShape(shape, Evidence.INFERENCE)

    @functools.cached_property
    def _names(self) -> dict[Dim, str]:
        """The file's names for the symbols of the inputs."""
        declared = declared_shapes(self._graph)
        sides = (zip(dims(each) or (), declared.get(name_of(each), ()), strict=False) for each in self._graph.inputs)
        return {own: name for side in sides for own, name in side if isinstance(name, str) and name[:1] not in "?"}

    @functools.cached_property
    def _stored(self) -> Shapes:
        """Nothing once an input has lost a size that the file gave it, since the inner ones followed from that."""
        stored = stored_shapes(self._graph)
        for value in self._graph.inputs:
            sizes = zip(by_origin(value, stored) or (), dims(value) or (), strict=False)
            if any(isinstance(then, int) and then != now for then, now in sizes):
                return {}
        return stored


def _are_sizes(one: Dim, other: Dim) -> bool:
    return isinstance(one, int) and isinstance(other, int)
