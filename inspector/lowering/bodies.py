"""Copy the bodies of a source's loops and branches into a graph, and lower them there."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.editor import Editor
from inspector.graph.nodes import all_nodes, data_operands, graph_of, name_of, present_inputs, rank, upstream
from inspector.graph.origins import add_sources
from inspector.graph.shapes import set_shape
from inspector.lowering import DIALECTS, lower_node
from inspector.lowering.context import KernelCache, Lowering
from inspector.names import Names

_MAX_DEPTH = 24
_TOLD_BY_THE_READER = ("formats", "input_roles")


class Copier:
    """Copies what a body's results need, ahead of `end`. Calls are inlined, and Identity nodes left out."""

    def __init__(self, editor: Editor, owner: ir.Node, end: ir.Node) -> None:
        self.editor, self.owner, self.end = editor, owner, end
        self.source_names: dict[str, str] = {}
        self._pending: list[ir.Node] = []

    def copy(self, body: ir.Graph, arguments: Sequence[ir.Value], depth: int = 0) -> list[ir.Value]:
        depth = depth or self.owner.meta.get("depth", 0) + 1
        if depth > _MAX_DEPTH:
            raise Refused("its functions call themselves, or are nested too deeply")
        if len(body.inputs) != len(arguments):
            raise Refused(f"{body.name} takes {len(body.inputs)} inputs, and is given {len(arguments)}")
        twins, live = dict(zip(body.inputs, arguments, strict=True)), upstream(body.outputs)
        self._copy_weights(body, twins, graph_of(self.end))
        for node in (node for node in body if node in live):
            inputs = [twins.get(value, value) for value in data_operands(node) if value is not None]
            if node.domain in DIALECTS and DIALECTS[node.domain].is_identity(node):
                results = inputs[:1]
            elif called := self._called(node):
                results = self.copy(called, inputs, depth + 1)
            else:
                self._pending.append(self._node(node, twins))
                self._pending[-1].meta["depth"] = depth
                graph_of(self.end).insert_before(self.end, self._pending[-1])
                continue
            twins.update(zip(node.outputs, results, strict=False))
        return [twins.get(value, value) for value in body.outputs]

    def hold(self, values: Sequence[ir.Value]) -> None:
        """Make `end` read these, so that it follows them through their lowering."""
        start = len(self.end.inputs)
        self.end.resize_inputs(start + len(values))
        for index, value in enumerate(values, start):
            self.end.replace_input_with(index, value)

    @property
    def held(self) -> list[ir.Value]:
        return present_inputs(self.end)

    def lower(self, but: Collection[ir.Node] = ()) -> None:
        kernels = KernelCache()  # a weight that is made in one body cannot be read in another
        for node in self._pending:
            self.editor.scope.progress.check()
            if node.graph is not None and node not in but:
                name = self.source_names.get(name_of(node), node.name)
                try:
                    lower_node(self.editor, node, kernels)
                except Refused as refusal:
                    raise Refused(f"its body has {name} ({node.op_type}): {refusal}") from refusal

    def value_like(self, value: ir.Value) -> ir.Value:
        twin = ir.Value(name=self._claim(self.editor.value_names, name_of(value)), type=value.type)
        self.source_names[name_of(twin)] = name_of(value)
        count = rank(value)
        set_shape(twin, None if count is None else [None] * count)  # two copies must not share symbols
        return twin

    def _claim(self, names: Names, name: str) -> str:
        """A numbered name could be taken for another of the source's."""
        return names.claim(f"{self.owner.name}/{name}" if name in names.taken else name)

    def _called(self, node: ir.Node) -> ir.Graph | None:
        name = DIALECTS[node.domain].callee(node) if node.domain in DIALECTS else node.op_type
        function = self.editor.model.functions.get((node.domain, name, node.overload))
        return None if function is None else function.graph

    def _copy_weights(self, body: ir.Graph, twins: dict[ir.Value, ir.Value], into: ir.Graph) -> None:
        for name, value in body.initializers.items():
            assert value.const_value is not None
            twins[value] = self.editor.weight(into, value.const_value.numpy(), name)

    def _node(self, node: ir.Node, twins: dict[ir.Value, ir.Value]) -> ir.Node:
        attributes = [
            ir.AttrGraph(attr.name, self._graph(attr.value, twins)) if attr.type is ir.AttributeType.GRAPH else attr
            for attr in node.attributes.values()
        ]
        inputs = [value and twins.get(value, value) for value in data_operands(node)]
        twins.update({value: self.value_like(value) for value in node.outputs})
        outputs, name = [twins[value] for value in node.outputs], self._claim(self.editor.node_names, name_of(node))
        twin = ir.Node(node.domain, node.op_type, inputs, attributes, outputs=outputs, name=name)
        twin.meta.update({key: node.meta[key] for key in _TOLD_BY_THE_READER if key in node.meta})
        self.source_names[name] = name_of(node)
        add_sources(twin, self.owner)
        return twin

    def _graph(self, body: ir.Graph, twins: dict[ir.Value, ir.Value]) -> ir.Graph:
        twins.update({value: self.value_like(value) for value in body.inputs})
        graph = ir.Graph([twins[value] for value in body.inputs], [], nodes=[], name=body.name)
        self._copy_weights(body, twins, graph)
        graph.extend([self._node(node, twins) for node in body])
        graph.outputs.extend(twins[value] for value in body.outputs)
        return graph


class Body(Copier):
    """An ONNX subgraph in the making. `b` adds nodes at its end."""

    def __init__(self, outer: Lowering, source: ir.Graph) -> None:
        end = ir.Node(outer.source.domain, "End", [], num_outputs=0, name=f"{outer.source.name}/body")
        super().__init__(outer.editor, outer.source, end)
        add_sources(end, outer.source)
        self.source, self.graph = source, ir.Graph([], [], nodes=[end], name=source.name)
        self.b = Lowering(outer.editor, end, [], KernelCache())
        self._names = [(names, set(names.taken)) for names in (self.editor.node_names, self.editor.value_names)]
        for node in all_nodes(source if source in _graphs_in(outer.source) else ()):  # they go with their node
            self.editor.node_names.taken.discard(name_of(node))
            self.editor.value_names.taken.difference_update(map(name_of, (*node.outputs, *source.inputs)))

    def close(self, results: Sequence[ir.Value]) -> ir.Graph:
        for value in results:
            if value.type is None:
                raise Refused(f"the dtype of {value.name} in its body is unknown")
            is_own = value.producer() is not None and value.graph is self.graph and not value.is_graph_output()
            self.graph.outputs.append(value if is_own else self.b.op("Identity", value))
        self.editor.remove(self.end)
        for names, taken in self._names:
            names.taken.update(taken)
        return self.graph

    def discard(self) -> None:
        for node in list(all_nodes(self.graph)):
            node.resize_inputs(0)
        for names, taken in self._names:
            names.taken.clear()
            names.taken.update(taken)

    @contextlib.contextmanager
    def attempt(self) -> Iterator["Body"]:
        """If it fails, nothing reads the outer graph on its behalf."""
        try:
            yield self
        except Exception:
            self.discard()
            raise


def _graphs_in(node: ir.Node) -> list[object]:
    return [attr.value for attr in node.attributes.values() if attr.type is ir.AttributeType.GRAPH]


def inlined(b: Lowering, body: ir.Graph, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Lower a body in the place where `b` builds."""
    graph = graph_of(b.source)
    start, end = (ir.Node(b.source.domain, "End", [], num_outputs=0, name=b.source.name) for _ in range(2))
    graph.insert_before(b.source, [start, end])
    copier = Copier(b.editor, b.source, end)
    try:
        copier.hold(copier.copy(body, arguments))
        copier.lower()
        return copier.held
    finally:
        nodes = list(graph)
        b.created += nodes[nodes.index(start) + 1 : nodes.index(end)]
        end.resize_inputs(0)
        graph.remove([start, end])
