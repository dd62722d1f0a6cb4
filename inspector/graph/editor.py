"""The operations that passes edit a graph with. They keep names unique, origins true and weights unshared."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.external import readable
from inspector.graph.functions import OWN_DOMAIN, drop_unused_functions
from inspector.graph.nodes import (
    all_graphs,
    all_nodes,
    dependencies,
    graph_of,
    input_of,
    is_read,
    name_of,
    numpy_type,
    present_inputs,
)
from inspector.graph.onnx_ops import input_positions
from inspector.graph.origins import add_sources, origin_of, set_origin
from inspector.graph.shapes import infer_graph
from inspector.names import Names
from inspector.progress import Progress


class Scope:
    """A model as a pass may look at it."""

    def __init__(self, model: ir.Model, progress: Progress | None = None) -> None:
        self.model, self.progress = model, progress or Progress()
        self.opset: int = model.opset_imports.get("", 1)
        self.constants = Constants(self.opset)

    def nodes(self, *op_types: str, domain: str = "") -> Iterator[ir.Node]:
        """The nodes of these ops in running order, those inside If and Loop included."""
        return (node for node in all_nodes(self.model.graph) if node.op_type in op_types and node.domain == domain)


class Editor:
    """Edits a model in place, so give it a clone. Call `finish` after the last edit."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.model, self.opset, self.constants = scope.model, scope.opset, scope.constants
        self.node_names, self.value_names = Names(), Names()
        self.shapes_are_stale = False
        self._maybe_dead: list[ir.Node] = []
        self._successors: dict[ir.Value, ir.Value] = {}
        self.shared: dict[Hashable, ir.Value] = {}
        """What one site has built and later ones can use. See `Builder.once`."""
        for graph in all_graphs(self.model.graph):
            self.value_names.taken.update(graph.initializers, map(name_of, graph.inputs))
            for node in graph:
                self.node_names.taken.add(name_of(node))
                self.value_names.taken.update(map(name_of, node.outputs))

    def weight(self, graph: ir.Graph, array: Any, name: str) -> ir.Value:
        value = make_weight(self.value_names.claim(name), array)
        graph.register_initializer(value)
        return value

    def set_input(self, node: ir.Node, index: int, value: ir.Value | np.ndarray | None, role: str = "weight") -> None:
        """An array becomes a new weight, so other readers of the old one are not affected."""
        if isinstance(value, np.ndarray):
            value = self.weight(graph_of(node), value, f"{node.name}/{role}")
        if index >= len(node.inputs):
            node.resize_inputs(index + 1)
        self.release(node.inputs[index])
        node.replace_input_with(index, value)

    def set_attributes(self, node: ir.Node, **values: Any) -> None:
        """None removes an attribute."""
        for name, value in values.items():
            if value is None:
                node.attributes.pop(name, None)
            else:
                node.attributes[name] = ir.convenience.convert_attribute(name, value)

    def set_argument(self, node: ir.Node, name: str, values: list[int]) -> None:
        """Set integers as an attribute or as an input, whichever the opset has."""
        index = input_positions(node.op_type, self.opset).get(name)
        if index is None:
            node.attributes[name] = ir.AttrInt64s(name, values)
        else:
            dtype = numpy_type(input_of(node, 1)) if node.op_type == "Slice" else None  # its indices share a dtype
            self.set_input(node, index, np.array(values, dtype or np.int64), name)

    def replace(self, old: ir.Value, new: ir.Value) -> None:
        """Make everything that reads `old` read `new`, which holds the same numbers. Outputs keep their names."""
        if old.is_graph_output():
            if not can_become_output(new, old):
                new = self._copy(new, old)
            self.hand_over_name(old, new)
        new.type = new.type or old.type
        is_unclaimed = origin_of(new) is None and new.producer() is not None and new.graph is self.model.graph
        if is_unclaimed or (old.is_graph_output() and origin_of(old) is not None):
            set_origin(new, origin_of(old))
        old.replace_all_uses_with(new, replace_graph_outputs=True)
        self.release(old)

    def bypass(self, node: ir.Node, index: int = 0) -> None:
        """Drop a node whose first output equals one of its inputs."""
        if can_bypass(node, index):
            self.replace(node.outputs[0], input_of(node, index))

    def absorb(self, keeper: ir.Node, *followers: ir.Node) -> None:
        """`keeper` now does the work of the chain after it, so its output stands for the last follower's."""
        add_sources(keeper, *followers)
        self.stand_in(followers[-1].outputs[0], keeper.outputs[0])

    def stand_in(self, old: ir.Value, new: ir.Value) -> None:
        """`new` has been rewritten to compute `old`: it takes over its name, origin, shape and readers."""
        set_origin(new, origin_of(old))
        new.type, new.shape = new.type or old.type, old.shape
        self.hand_over_name(old, new)
        old.replace_all_uses_with(new, replace_graph_outputs=True)
        self.release(old)
        self._successors[old] = new

    def current(self, value: ir.Value) -> ir.Value:
        """What stands in for a value that was found before other sites were applied."""
        return self._successors.get(value, value)

    def hand_over_name(self, old: ir.Value, new: ir.Value) -> None:
        name = name_of(old)
        if not old.is_initializer():
            old.name = self.value_names.claim(name)
        new.name = name

    def release(self, value: ir.Value | None) -> None:
        """Note that a value has lost a reader. Its producer goes in the next sweep if it was the last."""
        if value is not None and (node := value.producer()) is not None:
            self._maybe_dead.append(node)

    def remove(self, node: ir.Node) -> None:
        """Take a node out at once. The caller sees to its readers."""
        if node.graph is None:
            return
        for value in dependencies(node):
            self.release(value)
        for each in list(all_nodes([node])):
            each.resize_inputs(0)
            graph_of(each).remove(each)

    def sweep(self) -> None:
        """Remove the nodes that edits have left unread. Those that were dead before are for `prune` to offer."""
        while self._maybe_dead:
            node = self._maybe_dead.pop()
            if not any(map(is_read, node.outputs)):
                self.remove(node)

    def register(self, function: ir.Function) -> tuple[str, str, str]:
        """Add one of our own functions. Returns the domain, op type and overload that call it."""
        self.model.functions.setdefault(function.identifier(), function)
        self.model.opset_imports[OWN_DOMAIN] = 1
        return function.identifier()

    def finish(self) -> None:
        self.sweep()
        for graph in all_graphs(self.model.graph):
            for name in [name for name, value in graph.initializers.items() if not is_read(value)]:
                del graph.initializers[name]
        drop_unused_functions(self.model)
        if not _is_sorted(self.model.graph, set()):
            self.model.graph.sort()
        if self.shapes_are_stale:
            infer_graph(self.model.graph, Constants(self.opset), self.scope.progress)

    def _copy(self, value: ir.Value, output: ir.Value) -> ir.Value:
        owner = output.producer()
        assert owner is not None
        copy = ir.Value(name=self.value_names.claim(name_of(value)), type=value.type, shape=value.shape)
        node = ir.Node("", "Identity", [value], outputs=[copy], name=self.node_names.claim(f"{owner.name}/Identity"))
        add_sources(node, owner)
        graph_of(owner).insert_after(owner, node)
        return copy


def make_weight(name: str, array: Any) -> ir.Value:
    array = np.asarray(array)
    if array.dtype.kind in "OSU":
        texts = [item.encode() if isinstance(item, str) else item for item in array.flat]
        tensor: ir.TensorProtocol = ir.StringTensor(np.array(texts, object).reshape(array.shape), name=name)
    else:
        tensor = ir.Tensor(array, name=name)
    return ir.Value(name=name, type=ir.TensorType(tensor.dtype), shape=ir.Shape(array.shape), const_value=tensor)


def with_weights_inside(model: ir.Model) -> ir.Model:
    """Ready a clone for saving as one file. The library's way closes memory maps that other steps still read."""
    for graph in all_graphs(model.graph):
        for value in graph.initializers.values():
            if isinstance(tensor := value.const_value, ir.ExternalTensor):
                value.const_value = ir.Tensor(readable(tensor).numpy(), dtype=tensor.dtype, name=value.name)
    return model


def can_become_output(value: ir.Value, output: ir.Value) -> bool:
    """Inputs, weights, outer values and other outputs must keep their own names."""
    return value.producer() is not None and value.graph is output.graph and not value.is_graph_output()


def can_bypass(node: ir.Node, index: int = 0) -> bool:
    if node.graph is None:
        return False
    output = node.outputs[0]
    return not output.is_graph_output() or can_become_output(input_of(node, index), output)


def _is_sorted(graph: ir.Graph, seen: set[ir.Node | None]) -> bool:
    seen.add(None)
    for node in all_nodes(graph):
        if any(value.producer() not in seen for value in present_inputs(node)):
            return False
        seen.add(node)
    return True
