"""A model that the user has cut. A verdict on it says nothing of the rest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.excerpts import nodes_between
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import name_of, upstream

_MOST_NAMED = 4


class Part(NamedTuple):
    """Where it starts and ends, and the ops of the nodes that are left out."""

    starts: tuple[str, ...]
    ends: tuple[str, ...]
    left_out: tuple[str, ...]

    def __str__(self) -> str:
        ops = [op for op, _ in Counter(self.left_out).most_common()]
        nodes = f"{len(self.left_out):,} node{'s' * (len(self.left_out) > 1)}"
        return f"from {_some(self.starts) or 'its weights'} to {_some(self.ends)}, without {nodes} ({_some(ops)})"


def part_between(graph: ir.Graph, starts: Sequence[ir.Value], ends: Sequence[ir.Value]) -> Part | None:
    """None if all that it leaves out merely copies or declares."""
    kept = set(nodes_between(ends, starts))
    lost = upstream(graph.outputs) - kept
    ops = tuple(node.op_type for node in graph if node in lost and node.inputs and Kind.COPY not in kind_of(node))
    read = {value for node in kept for value in node.inputs}
    used = [value for value in dict.fromkeys([*starts, *graph.inputs]) if value in read]
    return Part(tuple(map(name_of, used)), tuple(map(name_of, ends)), ops) if ops else None


def _some(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
