"""What changed between two steps. Nodes keep their ids, so nothing is guessed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.nodes import name_of, optional_input, subgraphs


@dataclass(frozen=True)
class NodeChange:
    """How a node differs from its earlier self."""

    op: bool
    attributes: tuple[str, ...]
    weights: tuple[int, ...]
    """The positions of inputs whose constants are new, gone or different."""


@dataclass(frozen=True)
class Diff:
    """Ids of top-level nodes. A change inside an If or a Loop counts as a change of that node."""

    removed: frozenset[str] = frozenset()
    added: frozenset[str] = frozenset()
    changed: dict[str, NodeChange] = field(default_factory=dict)
    rewired: frozenset[str] = frozenset()
    """Nodes that read another tensor than before and are otherwise the same."""

    def __bool__(self) -> bool:
        return bool(self.removed or self.added or self.changed or self.rewired)


def diff_graphs(before: ir.Graph, after: ir.Graph) -> Diff:
    if before is after:
        return Diff()
    old, new = ({name_of(node): node for node in graph} for graph in (before, after))
    changed, rewired = {}, set()
    for name in old.keys() & new.keys():
        if change := _change(old[name], new[name]):
            changed[name] = change
        elif _is_rewired(old[name], new[name]):
            rewired.add(name)
    return Diff(frozenset(old.keys() - new.keys()), frozenset(new.keys() - old.keys()), changed, frozenset(rewired))


def _change(old: ir.Node, new: ir.Node) -> NodeChange | None:
    op = (old.domain, old.op_type) != (new.domain, new.op_type)
    names = dict.fromkeys([*old.attributes, *new.attributes])
    attributes = tuple(name for name in names if not _same(old.attributes.get(name), new.attributes.get(name)))
    if not op and any(diff_graphs(a, b) for a, b in zip(subgraphs(old), subgraphs(new), strict=False)):
        attributes += tuple(name for name, attr in new.attributes.items() if attr.type is ir.AttributeType.GRAPH)
    positions = range(max(len(old.inputs), len(new.inputs)))
    weights = tuple(index for index in positions if _weight(old, index) is not _weight(new, index))
    return NodeChange(op, attributes, weights) if op or attributes or weights else None


def _weight(node: ir.Node, index: int) -> Any:
    """Clones share tensors and edits make new ones, so identity tells whether a weight changed."""
    value = optional_input(node, index)
    while value is not None and (producer := value.producer()) is not None and producer.op_type == "Identity":
        value = optional_input(producer, 0)
    return None if value is None else value.const_value


def _same(old: ir.Attr | None, new: ir.Attr | None) -> bool:
    if old is None or new is None or old is new:
        return old is new
    return old.type is ir.AttributeType.GRAPH or bool(np.array_equal(old.value, new.value))


def _is_rewired(old: ir.Node, new: ir.Node) -> bool:
    def feeder(value: ir.Value) -> tuple[str, int | None]:
        return name_of(value.producer() or value), value.index()

    return len(old.inputs) != len(new.inputs) or any(
        a is not None and b is not None and a.name != b.name and feeder(a) != feeder(b)
        for a, b in zip(old.inputs, new.inputs, strict=True)
    )
