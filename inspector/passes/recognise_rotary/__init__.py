"""Each pair (a, b) of a head's lanes becomes (a·cos − b·sin, b·cos + a·sin): one RotaryEmbedding.

The pairs are the two halves of the head, or neighbours.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.fused import add_op
from inspector.graph.nodes import dims, input_of, is_float
from inspector.passes.base import Findings, Match, Pass, refuse
from inspector.passes.recognise_rotary.lanes import PICKS, follow, lanes_of, twins
from inspector.passes.recognising import nodes_from, spread, take_place, why_not_float32, why_seen_inside

_MOST_LANES = 1024

Table = tuple[ir.Value, tuple[int, ...]]
"""With its lane for each pair."""


@dataclass(frozen=True)
class _Rotation:
    x: ir.Value
    cos: Table
    sin: Table
    is_interleaved: bool
    head_axis: int

    def __str__(self) -> str:
        pairs = "neighbours" if self.is_interleaved else "its two halves"
        return f"a rotary embedding of {2 * len(self.cos[1])} features of each head, which pairs {pairs}"


def find(scope: Scope) -> Findings:
    for x in dict.fromkeys(input_of(node) for node in scope.nodes(*PICKS, "Reshape")):
        shape = dims(x) or ()
        size = shape[3] if len(shape) == 4 and is_float(x) and not scope.constants.is_constant(x) else None
        if not isinstance(size, int) or size % 2 or size > _MOST_LANES:
            continue
        known = spread(x, lanes_of(size), partial(follow, scope.constants))
        for end, lanes in known.items():
            if lanes.shape != (1, 1, 1, size) or any(len(lane.terms) != 2 for lane in lanes.flat):
                continue
            nodes = nodes_from(x, end, known)
            try:
                if rotation := _rotation(x, end, lanes.ravel(), scope.constants):
                    if reason := why_not_float32(x) or why_seen_inside(nodes):
                        raise Refused(reason)
                    yield Match(nodes, f"These {len(nodes)} ops are {rotation}.", partial(_rewrite, rotation, nodes))
                    break
            except Refused as refusal:
                yield refuse(nodes[0], str(refusal))
                break


def _rotation(x: ir.Value, end: ir.Value, lanes: np.ndarray, constants: Constants) -> _Rotation | None:
    size = len(lanes)
    for is_interleaved, pairs in ((False, np.arange(size).reshape(2, -1).T), (True, np.arange(size).reshape(-1, 2))):
        terms = [{(term.sign, term.lane): term for term in lane.terms} for lane in lanes]
        if any(terms[a].keys() != {(1, a), (-1, b)} or terms[b].keys() != {(1, b), (1, a)} for a, b in pairs):
            continue
        cos = [(terms[a][1, a], terms[b][1, b]) for a, b in pairs]
        sin = [(terms[a][-1, b], terms[b][1, a]) for a, b in pairs]
        tables = []
        for uses in (cos, sin):
            table, *others = {term.table for both in uses for term in both}
            if table is None or others:
                return None
            labels = twins(table, constants)
            if any(labels[one.table_lane] != labels[other.table_lane] for one, other in uses):
                raise Refused(f"{table.name} is not known to give both features of a pair the same angle")
            tables.append((table, tuple(one.table_lane for one, _ in uses)))
        return _Rotation(x, tables[0], tables[1], is_interleaved, _head_axis(x, end, [table for table, _ in tables]))
    return None


def _head_axis(x: ir.Value, end: ir.Value, tables: list[ir.Value]) -> int:
    shape, sizes = dims(x) or (), [(1, 1, 1, *(dims(table) or ()))[-4:] for table in tables]
    if any(own == 1 != size for each in sizes for own, size in zip(shape, each, strict=True)):
        raise Refused("its tables are larger than the tensor that it turns")
    for axis in (1, 2):
        if all(each[axis] == 1 for each in sizes) and (axis == 1 or isinstance((dims(end) or shape)[axis], int)):
            return axis
    raise Refused("its angles differ from head to head, or the number of heads is not fixed")


def _table(b: Builder, table: ir.Value, lanes: tuple[int, ...], head_axis: int) -> ir.Value:
    """As ONNX takes it: batch, position and pair."""
    shape = dims(table) or ()
    if lanes == tuple(range(len(lanes))) and len(lanes) < int(shape[-1]):
        table = b.op("Slice", table, starts=[0], ends=[len(lanes)], axes=[len(shape) - 1])
    elif lanes != tuple(range(int(shape[-1]))):
        table = b.op("Gather", table, lanes, axis=len(shape) - 1)
    table = table if len(shape) == 4 else b.op("Unsqueeze", table, axes=list(range(4 - len(shape))))
    return b.op("Squeeze", table, axes=[head_axis])


def _rewrite(rotation: _Rotation, nodes: list[ir.Node], editor: Editor) -> None:
    b, x, axis = Builder(editor, nodes[0]), editor.current(rotation.x), rotation.head_axis
    tables = [
        b.once((table, lanes, axis), partial(_table, b, editor.current(table), lanes, axis))
        for table, lanes in (rotation.cos, rotation.sin)
    ]
    heads, size = (dims(nodes[0].outputs[0]) or ())[2:]
    packed = x if axis == 1 else b.op("Reshape", x, [0, 0, int(heads) * int(size)])
    settings = {"interleaved": int(rotation.is_interleaved), "num_heads": None if axis == 1 else heads}
    node = add_op(b, "RotaryEmbedding", packed, *tables, **settings)
    result = node.outputs[0] if axis == 1 else b.op("Reshape", node.outputs[0], [0, 0, heads, size])
    take_place(b, node, result, nodes, str(rotation))
    editor.shapes_are_stale = True


PASS = Pass(
    "recognise-rotary",
    "Recognise rotary",
    "Turns the slices, products and sums that rotate queries and keys by their position into one RotaryEmbedding.",
    find,
    "Not recognised",
)
