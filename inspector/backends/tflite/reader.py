"""Turn a .tflite file into a graph of the `tflite` domain."""

import re
from typing import Any

import numpy as np
import onnx_ir as ir
from ai_edge_litert import schema_py_generated as schema

from inspector import limits
from inspector.backends.base import Choice, ModelFile, model_of
from inspector.backends.tflite import format as file_format
from inspector.backends.tflite.format import indices, names_of, op_of, text
from inspector.backends.tflite.rules.dialect import BOUNDS, CUSTOM_DOMAIN, DOMAIN, note_formats
from inspector.backends.tflite.tensors import dtype_of, value_of
from inspector.errors import InspectorError
from inspector.graph.formats import Rounding, format_of, set_rounding
from inspector.graph.kinds import WEIGHTED, kind_of, set_bounds
from inspector.graph.nodes import all_nodes, is_float, name_of, present_inputs
from inspector.names import Names
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

LITERT = Worker("LiteRT", "inspector.backends.tflite.worker")

_FIRST_OPSET_WITH_INT16_CODES = 21
_ON_THE_FLY = Rounding("int8", 0.03, 0.03)
"""A float op with integer weights rounds its input to 8 bits too."""
_WORDS = {
    "padding": names_of(schema.Padding),
    "activation": names_of(schema.ActivationFunctionType),
    "mode": names_of(schema.MirrorPadMode),
}
_BODIES = {"cond": "cond", "body": "body", "then": "then_branch", "else": "else_branch", "decomposition": "body"}
_OF_NO_ACCOUNT = ("quantized_bias_type", "pot_scale_int16", "in_data_type", "out_data_type", "values_count")


def read_tflite(choice: Choice) -> ModelFile:
    is_source = choice.role == "source"
    try:
        stored = file_format.load(choice.path)
        entry = file_format.entry_of(stored, choice.signature, is_source)
        graph = _Graphs(stored, entry.names).build(entry.subgraph, entry.names, entry.outputs, 0)
    except file_format.BROKEN as error:
        raise InspectorError("it is a TensorFlow Lite model that is damaged or cut off.") from error
    model, nodes = model_of(graph, DOMAIN), list(all_nodes(graph))
    if any(node.domain == CUSTOM_DOMAIN for node in nodes):
        model.opset_imports[CUSTOM_DOMAIN] = 1
    if any((held := format_of(value)) and held.dtype == np.int16 for node in nodes for value in node.outputs):
        model.opset_imports[""] = _FIRST_OPSET_WITH_INT16_CODES
    runner = Runner(LITERT, choice.path, {"signature": entry.signature, "names_outputs": is_source})
    signatures = file_format.signatures_of(stored)
    return ModelFile(choice.path, "TFLite", model, runner, signatures=signatures, signature=entry.signature)


class _Graphs:
    """Builds a subgraph, and those that its ops run, with names that are unique among them all."""

    def __init__(self, model: Any, taken: list[str]) -> None:
        self._model, self._tensor_names, self._node_names, self._count = model, Names(), Names(), 0
        self._tensor_names.taken.update(taken)

    def build(self, index: int, names: list[str], outputs: list[int], depth: int) -> ir.Graph:
        stored, values = self._model.subgraphs[index], dict[int, ir.Value]()

        def write(place: int) -> ir.Value:
            if place in values or place < 0:
                raise InspectorError(f"its tensor {names[place]} is written twice, or after it is read.")
            return values.setdefault(place, value_of(self._model, stored.tensors[place], names[place], True))

        def read(place: int) -> ir.Value | None:
            if place >= 0 and place not in values:
                values[place] = value_of(self._model, stored.tensors[place], names[place], False)
                if values[place].const_value is None:
                    nodes.append(self._node(CUSTOM_DOMAIN, "SparseConstant", [], [values[place]], []))
            return values.get(place)

        inputs, nodes = list(map(write, indices(stored.inputs))), list[ir.Node]()
        for operator in stored.operators or ():
            (op, is_builtin), operands = op_of(self._model, operator), list(map(read, indices(operator.inputs)))
            results = list(map(write, indices(operator.outputs))) or [ir.Value(name=self._tensor_names.claim(op))]
            attributes = self._attributes(operator.builtinOptions or operator.builtinOptions2, depth)
            nodes.append(self._node(DOMAIN if is_builtin else CUSTOM_DOMAIN, op, operands, results, attributes))
        results = list(filter(None, map(read, outputs)))
        weights = [value for value in values.values() if value.const_value is not None]
        return ir.Graph(inputs, results, nodes=nodes, initializers=weights, name=text(stored.name) or "main")

    def _node(
        self, domain: str, op: str, inputs: list[ir.Value | None], outputs: list[ir.Value], attributes: list[ir.Attr]
    ) -> ir.Node:
        self._count += 1
        limits.check_node_count(self._count)
        name = self._node_names.claim(name_of(outputs[0]).partition(";")[0] or op)  # the rest lists what was fused
        node = ir.Node(domain, op, inputs, attributes, outputs=outputs, name=name)
        if (activation := node.attributes.get("activation")) and activation.value in BOUNDS:
            set_bounds(node, BOUNDS[activation.value])
        if kind_of(node) & WEIGHTED and is_float(outputs[0]) and any(map(format_of, present_inputs(node))):
            set_rounding(node, _ON_THE_FLY)
        note_formats(node)
        if not outputs[0].shape:
            outputs[0].shape = None  # a scalar and an unknown rank look alike
        return node

    def _attributes(self, options: Any, depth: int) -> list[ir.Attr]:
        attributes = []
        for key, value in vars(options).items() if options is not None else ():
            name = re.sub("(?=[A-Z])", "_", key).lower().replace("fused_activation_function", "activation")
            if name.endswith("_subgraph_index") and (role := _BODIES.get(name.partition("_")[0])):
                attributes.append(ir.AttrGraph(role, self._body(value, depth + 1)))
            elif value is not None and name not in _OF_NO_ACCOUNT:
                attributes += _attribute(name, value)
        return attributes

    def _body(self, index: int, depth: int) -> ir.Graph:
        if depth > limits.MAX_NESTING:
            raise InspectorError(f"its subgraphs run themselves, or nest more than {limits.MAX_NESTING} deep.")
        stored = self._model.subgraphs[index]
        names = [self._tensor_names.claim(text(each.name) or "tensor") for each in stored.tensors or ()]
        return self.build(index, names, indices(stored.outputs), depth)


def _attribute(name: str, value: Any) -> list[ir.Attr]:
    if name in _WORDS:
        return [] if (word := _WORDS[name].get(value, str(value))) == "NONE" else [ir.AttrString(name, word)]
    if name.endswith("_type") and isinstance(value, int) and (dtype := dtype_of(value)):
        return [ir.AttrString(name, dtype.numpy().name)]
    if isinstance(value, np.ndarray):
        is_floats = value.dtype.kind == "f"
        return [(ir.AttrFloat32s if is_floats else ir.AttrInt64s)(name, value.tolist())]
    if isinstance(value, bytes):
        return [ir.AttrString(name, text(value))]
    return (
        [ir.AttrFloat32(name, value)]
        if isinstance(value, float)
        else [ir.AttrInt64(name, int(value))]
        if isinstance(value, int)
        else []
    )
