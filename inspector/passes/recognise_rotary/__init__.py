"""Each pair (a, b) of a head's lanes becomes (a·cos − b·sin, b·cos + a·sin): one RotaryEmbedding.

The pairs are the two halves of the head, or neighbours.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.fused import add_op
from inspector.graph.nodes import dims, is_float
from inspector.passes.base import Findings, Match, Pass, refuse
from inspector.passes.recognise_rotary.lanes import PICKS, follow, lanes_of, twins
from inspector.passes.recognising import nodes_from, spread, take_place, why_not_float32, why_seen_inside

_MOST_LANES = 1024

Table = tuple[ir.Value, tuple[tuple[int, int], ...]]
"""With its lanes for each pair."""


@dataclass(frozen=True)
class Turn:
    """Nodes that turn pairs of lanes. Their tables may yet give the two lanes of a pair different angles."""

    x: ir.Value
    nodes: list[ir.Node]
    cos: Table
    sin: Table
    is_interleaved: bool

    def __str__(self) -> str:
        pairs = "neighbours" if self.is_interleaved else "its two halves"
        return f"a rotary embedding of {2 * len(self.cos[1])} features of each head, which pairs {pairs}"


def find(scope: Scope) -> Findings:
    for turn in turns_at(scope.nodes(*PICKS, "Reshape"), scope.constants):
        try:
            for table, lanes in (turn.cos, turn.sin):
                labels = twins(table, scope.constants)
                if any(labels[one] != labels[other] for one, other in lanes):
                    raise Refused(f"{table.name} is not known to give both features of a pair the same angle")
            head_axis = _head_axis(turn.x, turn.nodes[0].outputs[0], [turn.cos[0], turn.sin[0]])
            if reason := why_not_float32(turn.x) or why_seen_inside(turn.nodes):
                raise Refused(reason)
            yield Match(turn.nodes, f"These {len(turn.nodes)} ops are {turn}.", partial(_rewrite, turn, head_axis))
        except Refused as refusal:
            yield refuse(turn.nodes[0], str(refusal))


def turns_at(readers: Iterable[ir.Node], constants: Constants) -> Iterator[Turn]:
    """Of the tensors that these nodes take apart."""
    for x in dict.fromkeys(node.inputs[0] for node in readers if node.inputs):
        shape = (dims(x) if x is not None else None) or ()
        size = shape[3] if x is not None and len(shape) == 4 and is_float(x) and not constants.is_constant(x) else None
        if x is None or not isinstance(size, int) or size % 2 or size > _MOST_LANES:
            continue
        known = spread(x, lanes_of(size), partial(follow, constants))
        for end, lanes in known.items():
            is_sums = lanes.shape == (1, 1, 1, size) and all(len(lane.terms) == 2 for lane in lanes.flat)
            if is_sums and (turn := _turn(x, nodes_from(x, end, known), lanes.ravel())):
                yield turn
                break


def pairs_of(size: int, is_interleaved: bool) -> np.ndarray:
    return np.arange(size).reshape(-1, 2) if is_interleaved else np.arange(size).reshape(2, -1).T


def _turn(x: ir.Value, nodes: list[ir.Node], lanes: np.ndarray) -> Turn | None:
    terms = [{(term.sign, term.lane): term for term in lane.terms} for lane in lanes]
    for is_interleaved in (False, True):
        pairs, tables = pairs_of(len(lanes), is_interleaved), []
        if any(terms[a].keys() != {(1, a), (-1, b)} or terms[b].keys() != {(1, b), (1, a)} for a, b in pairs):
            continue
        cos = [(terms[a][1, a], terms[b][1, b]) for a, b in pairs]
        sin = [(terms[a][-1, b], terms[b][1, a]) for a, b in pairs]
        for uses in (cos, sin):
            table, *others = {term.table for both in uses for term in both}
            if table is None or others:
                return None
            tables.append((table, tuple((one.table_lane, other.table_lane) for one, other in uses)))
        return Turn(x, nodes, tables[0], tables[1], is_interleaved)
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


def _rewrite(turn: Turn, axis: int, editor: Editor) -> None:
    nodes, b, x = turn.nodes, Builder(editor, turn.nodes[0]), editor.current(turn.x)
    tables = [
        b.once((table, lanes, axis), partial(_table, b, editor.current(table), tuple(one for one, _ in lanes), axis))
        for table, lanes in (turn.cos, turn.sin)
    ]
    heads, size = (dims(nodes[0].outputs[0]) or ())[2:]
    packed = x if axis == 1 else b.op("Reshape", x, [0, 0, int(heads) * int(size)])
    settings = {"interleaved": int(turn.is_interleaved), "num_heads": None if axis == 1 else heads}
    node = add_op(b, "RotaryEmbedding", packed, *tables, **settings)
    result = node.outputs[0] if axis == 1 else b.op("Reshape", node.outputs[0], [0, 0, heads, size])
    take_place(b, node, result, nodes, str(turn))
    editor.shapes_are_stale = True


PASS = Pass(
    "recognise-rotary",
    "Recognise rotary",
    "Turns the slices, products and sums that rotate queries and keys by their position into one RotaryEmbedding.",
    find,
    "Not recognised",
)
