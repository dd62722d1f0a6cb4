"""Replace a node by a graph: a function's body, the branch that an If takes, or a part of another model."""

from collections.abc import Sequence

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.nodes import all_graphs, all_nodes, graph_of, input_of, is_read, name_of
from inspector.graph.origins import add_sources


def inline_call(
    editor: Editor, call: ir.Node, function: ir.Function, arguments: Sequence[ir.Value | None]
) -> list[ir.Node]:
    """Replace a call by the body of `function`, and return the new nodes. Calls among them are not inlined."""
    for domain, version in function.opset_imports.items():
        if editor.model.opset_imports.setdefault(domain, version) != version:
            raise Refused(f"{function.name} is written for another opset than the model")
    body = function.graph.clone()
    given = {**function.attributes, **call.attributes}
    for node in all_nodes(body):
        node.name = editor.node_names.claim(f"{call.name}/{node.name or node.op_type}")
        add_sources(node, call)
        for name, attr in list(node.attributes.items()):
            if attr.is_ref():
                del node.attributes[name]
                if (found := given.get(attr.ref_attr_name or "")) is not None and found.value is not None:
                    node.attributes[name] = ir.Attr(name, found.type, found.value)
    for graph in all_graphs(body):
        outputs = [value for node in graph for value in node.outputs if value.name]
        for value in (*outputs, *graph.initializers.values(), *(graph.inputs if graph is not body else ())):
            tensor, value.const_value = value.const_value, None  # renaming would rename the shared tensor
            value.name = editor.value_names.claim(f"{call.name}/{value.name}")
            value.const_value = tensor
    bound = dict(zip(body.inputs, [*arguments, *[None] * len(body.inputs)], strict=False))
    for formal, argument in bound.items():
        for node, index in list(formal.uses()):
            node.replace_input_with(index, argument)
    return _splice(editor, call, body, [bound.get(value) or value for value in body.outputs])


def splice_in(builder: Builder, part: ir.Model, inputs: Sequence[ir.Value]) -> ir.Value:
    """Add the nodes of a model with one output ahead of the builder's anchor, and return that output."""
    editor, anchor = builder.editor, builder.anchor
    used = {"", *(node.domain for node in part.graph)}
    for domain in [each for each in part.opset_imports if each not in used]:
        del part.opset_imports[domain]
    name = editor.node_names.claim(f"{anchor.name}/graft")
    call = ir.Node("", "Graft", inputs, outputs=[ir.Value(name=editor.value_names.claim(name))], name=name)
    graph_of(anchor).insert_before(anchor, call)
    holder = builder.node("Identity", call.outputs[0])
    inline_call(editor, call, ir.Function("", "Graft", graph=part.graph, attributes=()), inputs)
    result = input_of(holder)
    holder.resize_inputs(0)  # not through the editor, which would sweep the nodes away before they are read
    graph_of(holder).remove(holder)
    return result


def inline_branch(editor: Editor, node: ir.Node, branch: ir.Graph) -> list[ir.Node]:
    return _splice(editor, node, branch, list(branch.outputs))


def _splice(editor: Editor, node: ir.Node, body: ir.Graph, results: list[ir.Value]) -> list[ir.Node]:
    graph, nodes, weights = graph_of(node), list(body), list(body.initializers.values())
    body.outputs.clear()
    body.remove(nodes)
    for value in weights:
        del body.initializers[name_of(value)]
        graph.register_initializer(value)
    graph.insert_before(node, nodes)
    for output, result in zip(node.outputs, results, strict=False):
        if is_read(output):
            if result.producer() in nodes and results.count(result) == 1 and not output.is_graph_output():
                editor.hand_over_name(output, result)
            editor.replace(output, result)
    for inner in nodes:
        editor.release(inner.outputs[0] if inner.outputs else None)
    editor.remove(node)
    editor.shapes_are_stale = True
    return nodes
