"""A quantiser drops a Relu or a Clip whose work a range does. The twin has no ranges, so it needs that op back."""

import math

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.formats import Format
from inspector.graph.kinds import WEIGHTED, Kind, kind_of, weighted_depths
from inspector.graph.nodes import input_of, name_of

Bounds = tuple[float, float]
_RELU = (0.0, math.inf)


class DroppedClips:
    """Only one that the source has at the same depth can have been dropped, and only if the range lies within it."""

    def __init__(self, source: Scope, twin: ir.Graph) -> None:
        self._depths, theirs = weighted_depths(twin), weighted_depths(source.model.graph)
        self._by_depth: dict[int, set[Bounds]] = {}
        for node in source.nodes("Relu", "Clip"):
            low, high = _RELU if node.op_type == "Relu" else source.constants.clip_bounds(node)
            if low is not None and high is not None and (depth := theirs.get(name_of(input_of(node)))) is not None:
                self._by_depth.setdefault(depth, set()).add((low, high))

    def restore(self, builder: Builder, x: ir.Value, held: Format) -> ir.Value:
        kind, (low, high) = kind_of(x.producer()), held.range or (-math.inf, math.inf)
        if kind and not kind & (WEIGHTED | Kind.NORM):
            return x
        step = float(np.max(held.scale if held.scale is not None else 0))
        known = self._by_depth.get(self._depths.get(name_of(x), -1))
        if known is None and kind & WEIGHTED and low == 0:  # fused attention above it can shift the depth
            known = set[Bounds]().union(*self._by_depth.values())
        fitting = [(a, b) for a, b in known or () if a - step * bool(a) <= low and high <= b + step]
        bounds = min(fitting, key=lambda each: (abs(each[1] - high) > step, -each[1], -each[0]), default=None)
        if bounds is None or bounds == _RELU:
            return x if bounds is None else builder.op("Relu", x)
        least, most = (builder.like(x, each) if builder.editor.opset >= 11 else float(each) for each in bounds)
        return builder.op("Clip", x, min=least, max=most)
