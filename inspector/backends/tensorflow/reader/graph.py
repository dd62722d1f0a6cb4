"""Turn a GraphDef's nodes and functions into a graph of the `tensorflow` domain."""

import graphlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from inspector import limits
from inspector.backends.tensorflow.reader.frames import BACK_EDGE, gather_loops
from inspector.backends.tensorflow.reader.interface import choose_outputs
from inspector.backends.tensorflow.reader.outputs import output_count, output_position
from inspector.backends.tensorflow.reader.tables import attach_contents
from inspector.backends.tensorflow.reader.values import decode_attribute, decode_shape, decode_tensor
from inspector.backends.tensorflow.rules.types import DOMAIN, DTYPES, set_control_count
from inspector.errors import InspectorError
from inspector.graph.editor import make_weight
from inspector.graph.shapes import set_shape, set_type
from inspector.lowering import OPSET

IR_VERSION = 8
_IMPORTS = {"": OPSET, DOMAIN: 1}
Reference = tuple[str, int]


def build_model(graph_def: Any) -> ir.Model:
    limits.check_node_count(len(graph_def.node))
    if not graph_def.node or not all(node.op and node.name for node in graph_def.node):
        raise InspectorError("it is not a TensorFlow GraphDef: it holds no valid nodes.")
    library = {function.signature.name: function for function in graph_def.library.function}
    graph = _GraphBuilder(graph_def.node, library, "main").build()
    gather_loops(graph)
    graph.outputs.extend(choose_outputs(graph))
    attach_contents(graph)
    functions = [_build_function(library[name], library) for name in _called_functions(graph_def.node, library)]
    return ir.Model(graph, ir_version=IR_VERSION, producer_name="Graph Inspector", functions=functions)


def _called_functions(nodes: Sequence[Any], library: dict[str, Any]) -> list[str]:
    called: dict[str, None] = {}
    pending = list(nodes) if library else []
    while pending:
        node = pending.pop()
        for name in (node.op, *(each.name for attr in node.attr for each in (attr.value.func, *attr.value.list.func))):
            if name in library and name not in called:
                called[name] = None
                pending += library[name].node_def
    return list(called)


def _build_function(proto: Any, library: dict[str, Any]) -> ir.Function:
    signature = proto.signature
    returns = {entry.key: entry.value for entry in proto.ret}
    builder = _GraphBuilder(proto.node_def, library, signature.name, [each.name for each in signature.input_arg])
    graph = builder.build([returns.get(each.name, each.name) for each in signature.output_arg])
    return ir.Function(DOMAIN, signature.name, graph=graph, attributes=())


class _GraphBuilder:
    def __init__(self, nodes: Sequence[Any], library: dict[str, Any], name: str, arguments: Sequence[str] = ()) -> None:
        self._library = library
        self._protos = {node.name: node for node in nodes}
        if len(self._protos) != len(nodes):
            twice = Counter(node.name for node in nodes).most_common(1)[0][0]
            raise InspectorError(f"two nodes are named {twice}.")
        self._tensors: dict[Reference, ir.Value] = {(each, 0): ir.Value(name=each) for each in arguments}
        self._graph = ir.Graph(list(self._tensors.values()), [], nodes=[], name=name, opset_imports=dict(_IMPORTS))
        self._output_names: dict[str, list[str]] = defaultdict(list)
        self._back_edges: dict[str, str] = {}
        self._outputs_read: dict[str, int] = defaultdict(int)

    def build(self, returns: Sequence[str] = ()) -> ir.Graph:
        reads = {name: self._reads(proto) for name, proto in self._protos.items()}
        results = [self._resolve(text, name=self._graph.name or "") for text in returns]
        for name in self._in_running_order(reads):
            self._add(self._protos[name], *reads[name])
        self._graph.outputs.extend(self._tensors[reference] for reference in results)
        return self._graph

    def _reads(self, proto: Any) -> tuple[list[Reference], list[Reference]]:
        """Data inputs, and the control inputs that decide whether the node runs at all."""
        data = [self._resolve(text, proto.name) for text in proto.input if not text.startswith("^")]
        for name in (name for name, _ in data if self._op(name) == "NextIteration"):
            self._back_edges[proto.name] = name
        data = [each for each in data if self._op(each[0]) not in ("NextIteration", "RefNextIteration")]
        return data, [(text[1:], 0) for text in proto.input if text.startswith("^") and self._is_pivot(text[1:])]

    def _op(self, name: str) -> str:
        return self._protos[name].op if name in self._protos else ""

    def _is_pivot(self, name: str) -> bool:
        """A branch or a loop's body ties its constants to an Identity of a Switch, and a loop's test to a Merge."""
        if self._op(name) == "Merge":
            return any(self._op(text.split(":")[0]) == "NextIteration" for text in self._protos[name].input)
        inputs = self._protos[name].input if self._op(name) == "Identity" else []
        return any(self._op(text.split(":")[0]) == "Switch" for text in inputs[:1])

    def _resolve(self, text: str, name: str) -> Reference:
        producer, *rest = text.split(":")
        index = int(rest.pop()) if rest and rest[-1].isdecimal() and len(rest[-1]) < 6 else 0
        if producer not in self._protos and (producer, index) not in self._tensors:
            raise InspectorError(f"{name} reads {text}, which nothing produces.")
        if rest and (function := self._library.get(self._op(producer))) is not None:
            self._output_names[producer] = [each.name for each in function.signature.output_arg]
        if rest:
            index += output_position(self._op(producer), rest[0], self._output_names[producer])
        self._outputs_read[producer] = max(self._outputs_read[producer], index + 1)
        return producer, index

    def _in_running_order(self, reads: dict[str, tuple[list[Reference], list[Reference]]]) -> list[str]:
        needs = {name: [p for p, _ in data + control if p in reads] for name, (data, control) in reads.items()}
        position = {name: index for index, name in enumerate(needs)}
        if all(position[producer] < position[name] for name in needs for producer in needs[name]):
            return list(needs)
        try:
            return list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            raise InspectorError(f"its graph has a cycle through {error.args[1][0]}.") from error

    def _add(self, proto: Any, data: list[Reference], control: list[Reference]) -> None:
        name, raw = proto.name, {entry.key: entry.value for entry in proto.attr}
        count = max(output_count(proto.op, raw), self._outputs_read[name])
        if proto.op in self._library:
            count = max(count, len(self._library[proto.op].signature.output_arg))
        is_weight = proto.op == "Const" and "value" in raw and not control and count == 1
        if is_weight and (array := decode_tensor(raw["value"].tensor, name)) is not None:
            self._tensors[name, 0] = make_weight(f"{name}:0", array)
            self._graph.register_initializer(self._tensors[name, 0])
            return
        outputs = [ir.Value(name=f"{name}:{index}") for index in range(count)]
        attributes = [a for key in sorted(raw) if key[:1] != "_" and (a := decode_attribute(key, raw[key], name))]
        inputs = [self._tensors[reference] for reference in data + control]
        node = ir.Node(DOMAIN, proto.op, inputs, attributes, outputs=outputs, name=name)
        set_control_count(node, len(control))
        if name in self._back_edges:
            node.meta[BACK_EDGE] = self._back_edges[name]
        _describe_outputs(node, raw)
        self._graph.append(node)
        self._tensors.update({(name, index): value for index, value in enumerate(outputs)})


def _describe_outputs(node: ir.Node, raw: dict[str, Any]) -> None:
    if node.op_type in ("Placeholder", "PlaceholderWithDefault"):
        if "dtype" in node.attributes:
            set_type(node.outputs[0], DTYPES.get(node.attributes["dtype"].value))
        if "shape" in raw:
            set_shape(node.outputs[0], decode_shape(raw["shape"].shape))
    elif "_output_shapes" in raw:
        # Sizes here go stale when a graph is edited, but the rank is what lets lowering pass an unknown op.
        for value, shape in zip(node.outputs, raw["_output_shapes"].list.shape, strict=False):
            set_shape(value, None if shape.unknown_rank else [None] * len(shape.dim))
