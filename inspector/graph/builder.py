"""Add ONNX nodes to a graph that is being edited."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.editor import Editor
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import all_nodes, dims, element_type, graph_of, name_of, numpy_type
from inspector.graph.onnx_ops import input_positions
from inspector.graph.origins import add_sources, set_origin, transposed_origin
from inspector.graph.permutations import is_identity, permute
from inspector.graph.shapes import infer_node, set_shape

Operand = Any
"""A value, None for an omitted input, or numbers that become a weight (Python integers as int64)."""


class Builder:
    """Inserts nodes ahead of `anchor`, named after it and recorded as coming from its sources."""

    def __init__(self, editor: Editor, anchor: ir.Node) -> None:
        self.editor, self.anchor, self.constants = editor, anchor, editor.constants
        self.created: list[ir.Node] = []

    def op(self, op_type: str, *operands: Operand, **arguments: Any) -> ir.Value:
        return self.node(op_type, *operands, **arguments).outputs[0]

    def node(
        self,
        op_type: str,
        *operands: Operand,
        outputs: int = 1,
        name: str | None = None,
        is_own: bool = False,
        **arguments: Any,
    ) -> ir.Node:
        """Named arguments become inputs or attributes, as the opset has them. Those that are None are left out."""
        positions = input_positions(op_type, self.editor.opset)
        given = dict(enumerate(operands))
        given.update({positions[key]: arguments.pop(key) for key in list(arguments) if key in positions})
        count = max((index + 1 for index, operand in given.items() if operand is not None), default=0)
        name = name or self.editor.node_names.claim(f"{self.anchor.name}/{op_type}")
        roles = list(positions)
        inputs = [self.value(given.get(i), f"{name}/{roles[i] if i < len(roles) else i}") for i in range(count)]
        attributes = ir.convenience.convert_attributes({k: v for k, v in arguments.items() if v is not None})
        results = [ir.Value(name=self.editor.value_names.claim(name)) for _ in range(outputs)]
        node = ir.Node(OWN_DOMAIN if is_own else "", op_type, inputs, attributes, outputs=results, name=name)
        self.insert(node)
        infer_node(node, self.constants)
        return node

    def value(self, operand: Operand, name: str) -> ir.Value | None:
        if operand is None or isinstance(operand, ir.Value):
            return operand
        is_integers = isinstance(operand, int | list | tuple | range)
        return self.editor.weight(graph_of(self.anchor), np.asarray(operand, np.int64 if is_integers else None), name)

    def once(self, key: Hashable, build: Callable[[], ir.Value]) -> ir.Value:
        """For what every layer needs alike, such as a mask in another shape."""
        known = self.editor.shared.get(key := (graph_of(self.anchor), key))
        if known is None or known.graph is None:
            known = self.editor.shared[key] = build()
        return known

    def size(self, value: ir.Value, axis: int) -> Operand:
        """As a vector of one element."""
        size = (dims(value) or ())[axis]
        return [size] if isinstance(size, int) else self.op("Gather", self.op("Shape", value), [axis])

    def like(self, value: ir.Value, numbers: Any) -> np.ndarray:
        """Numbers in the dtype of `value`."""
        return np.asarray(numbers, numpy_type(value) or np.float32)

    def cast(self, value: ir.Value, dtype: ir.DataType | None) -> ir.Value:
        return value if dtype in (None, element_type(value)) else self.op("Cast", value, to=dtype)

    def transpose(self, value: ir.Value, perm: Sequence[int]) -> ir.Value:
        """The result keeps the origin of `value`, in its new axis order."""
        if is_identity(perm):
            return value
        name = self.editor.node_names.claim(f"{self.anchor.name}/Transpose")
        result = ir.Value(name=self.editor.value_names.claim(name), type=value.type)
        shape = dims(value)
        set_shape(result, permute(shape, perm) if shape and len(shape) == len(perm) else [None] * len(perm))
        set_origin(result, transposed_origin(value, tuple(perm)))
        self.insert(ir.Node("", "Transpose", [value], [ir.AttrInt64s("perm", perm)], outputs=[result], name=name))
        return result

    def take_identity(self, node: ir.Node, old: ir.Node) -> None:
        """Make `node` the successor of `old`, so that the diff shows one changed node."""
        node.name, old.name = name_of(old), self.editor.node_names.claim(name_of(old))

    def stand_in_for_anchor(self, build: Callable[["Builder", ir.Node], ir.Value]) -> None:
        """What `build` makes takes the place of the anchor's first result. On `Refused`, nothing is left of it."""
        try:
            self.editor.stand_in(self.anchor.outputs[0], build(self, self.anchor))
        except Refused:
            self.undo()
            raise

    def undo(self) -> None:
        for node in reversed(self.created):
            for each in all_nodes([node]):
                each.resize_inputs(0)
            graph_of(node).remove(node)
        self.created.clear()

    def insert(self, node: ir.Node) -> None:
        add_sources(node, self.anchor)
        graph_of(self.anchor).insert_before(self.anchor, node)
        self.created.append(node)
