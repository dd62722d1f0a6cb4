"""How MIVisionX's detection_output suppresses boxes. ONNX's NonMaxSuppression cannot measure overlap as it does."""

import numpy as np
import onnx
import onnx_ir as ir

from inspector.backends.caffe.rules.detections import SUPPRESSED, Detector
from inspector.graph.nodes import name_of
from inspector.lowering.context import Lowering

# Box i, if it is still alive, beats the later boxes that overlap it too much. Sides count as if in whole pixels: one
# longer, although the corners are from 0 to 1. Boxes that do not touch share nothing.
_ROUND = """
round (int64 i, bool goes_on, bool[?, ?, 1] alive) => (bool still_goes_on, bool[?, ?, 1] survivors) {{
    zero = Constant <value_float = 0.0> ()
    one = Constant <value_float = 1.0> ()
    limit = Constant <value_float = {overlap:.6f}> ()
    first = Constant <value_ints = [0]> ()
    last = Constant <value_ints = [2]> ()
    at = Unsqueeze (i, first)
    own_low = Gather <axis = 1> (low, at)
    own_high = Gather <axis = 1> (high, at)
    own_area = Gather <axis = 1> (area, at)
    is_alive = Gather <axis = 1> (alive, at)
    shared_low = Max (low, own_low)
    shared_high = Min (high, own_high)
    sides = Sub (shared_high, shared_low)
    shortest = ReduceMin (sides, last)
    touches = GreaterOrEqual (shortest, zero)
    longer = Add (sides, one)
    shared = ReduceProd (longer, last)
    both = Add (area, own_area)
    either = Sub (both, shared)
    overlap = Div (shared, either)
    is_close = Greater (overlap, limit)
    is_later = Greater (ranks, i)
    clashes = And (touches, is_close)
    can_lose = And (is_alive, is_later)
    loses = And (clashes, can_lose)
    stays = Not (loses)
    survivors = And (alive, stays)
    still_goes_on = Identity (goes_on)
}}
"""


def suppress_as_pixels(b: Lowering, detector: Detector, boxes: ir.Value, scores: ir.Value, count: int) -> ir.Value:
    """The scores, which fall within each class, as one vector with -inf for the boxes that lose."""
    low, high = b.node("Split", b.op("Reshape", boxes, [-1, count, 4]), [2, 2], outputs=2, axis=-1).outputs
    area = b.op("ReduceProd", b.op("Add", b.op("Sub", high, low), np.float32(1)), axes=[2])
    scores, ranks = (
        b.op("Reshape", scores, [-1, count, 1]),
        b.weight(np.arange(count)[:, None], f"{b.source.name}/ranks"),
    )
    body = _body(b, _ROUND.format(overlap=detector.overlap), {"low": low, "high": high, "area": area, "ranks": ranks})
    confident = b.op("Greater", scores, np.float32(detector.least_score))
    survivors = b.op("Loop", count, np.array(True), confident, body=body)
    return b.op("Reshape", b.op("Where", survivors, scores, SUPPRESSED), [-1])


def _body(b: Lowering, text: str, outer: dict[str, ir.Value]) -> ir.Graph:
    graph = ir.serde.deserialize_graph(onnx.parser.parse_graph(text))
    for node in graph:
        node.name = b.editor.node_names.claim(f"{b.source.name}/{node.outputs[0].name}")
        for index, value in enumerate(node.inputs):
            if value is not None and value.name in outer:
                node.replace_input_with(index, outer[name_of(value)])
    for value in (*graph.inputs, *(node.outputs[0] for node in graph)):
        value.name = b.editor.value_names.claim(f"{b.source.name}/{value.name}")
    return graph
