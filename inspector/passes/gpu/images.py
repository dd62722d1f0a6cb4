"""Inputs and weights are copied into images, and outputs out of them. A copy changes no number and no shape."""

from collections.abc import Iterator
from functools import partial

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import input_of, is_op, name_of, present_inputs, set_input_roles
from inspector.graph.origins import origin_of, set_origin
from inspector.passes.base import Findings, Match, Pass, refuse
from inspector.passes.gpu.layouts import Layouts, why_no_image
from inspector.passes.gpu.ops import TO_BUFFER, TO_IMAGE, new_node
from inspector.passes.gpu.packings import IMAGE_LIMIT, Image

_Copies = dict[tuple[ir.Value, Image], ir.Value]
"""Layers that pack a weight alike share its image."""


def image_of(node: ir.Node) -> Image | None:
    """The image that a copy writes or reads. None for any other node."""
    return node.meta.get("image") if is_copy(node) else None


def is_copy(node: ir.Node) -> bool:
    return is_op(node, TO_IMAGE, TO_BUFFER, domain=OWN_DOMAIN)


def activations(scope: Scope) -> Iterator[ir.Value]:
    """In running order, the tensors that nodes compute anew on each run. A copy into the caller's buffer is not one."""
    for node in scope.model.graph:
        if not is_copy(node) or (node.op_type == TO_IMAGE and not scope.constants.is_constant(input_of(node))):
            yield from (value for value in node.outputs if value.name and not scope.constants.is_constant(value))


def has_copies(model: ir.Model) -> bool:
    return any((OWN_DOMAIN, op_type, "") in model.functions for op_type in (TO_IMAGE, TO_BUFFER))


def oversized(model: ir.Model) -> list[tuple[ir.Node, ir.Value, Image]]:
    """The tensors whose images are too large, each with a node that has it, whether or not the pass has run."""
    scope, layouts = Scope(model), Layouts(model.graph)
    computed, images = set(activations(scope)), list[tuple[ir.Node, ir.Value, Image | None]]()
    for node in model.graph:
        if is_copy(node):
            images.append((node, input_of(node), image_of(node)))
            continue
        images += [(node, input_of(node, index), image) for index, image in _weights(scope, layouts, node).items()]
        fed = [value for value in present_inputs(node) if value.is_graph_input()]
        made = [value for value in node.outputs if value in computed]
        images += [(node, value, layouts.of_activation(value)) for value in fed + made]
    return [(node, value, image) for node, value, image in images if image and image.size.is_over_limit]


def images_over_limit(model: ir.Model) -> list[str]:
    """A sentence for each."""
    sentences = (f"The image of {value.name} is {_described(image)}." for _, value, image in oversized(model))
    return list(dict.fromkeys(sentences))


def find(scope: Scope) -> Findings:
    graph, layouts, copies = scope.model.graph, Layouts(scope.model.graph), _Copies()
    for value in graph.inputs:
        readers = [node for node in value.consumers() if not is_copy(node)]
        if readers and (image := layouts.of_activation(value)):
            explanation = f"The input {value.name} becomes {_described(image)}."
            yield Match(readers, explanation, partial(_copy_input, value, image))
        elif readers:
            yield refuse(readers[0], why_no_image(value) or "")
    for node in graph:
        if weights := _weights(scope, layouts, node):
            parts = [f"{input_of(node, index).name} becomes {_described(image)}" for index, image in weights.items()]
            yield Match([node], f"{'; '.join(parts)}.", partial(_copy_weights, node, weights, copies))
    for value in dict.fromkeys(graph.outputs):
        producer = value.producer()
        if producer is None or is_copy(producer) or scope.constants.is_constant(value):
            continue
        if image := layouts.of_activation(value):
            explanation = f"The output {value.name} is read from {_described(image)}."
            yield Match([producer], explanation, partial(_copy_output, producer, value, image))
        else:
            yield refuse(producer, why_no_image(value) or "")


def _weights(scope: Scope, layouts: Layouts, node: ir.Node) -> dict[int, Image]:
    return {
        index: image
        for index, value in enumerate(node.inputs)
        if value is not None and scope.constants.is_constant(value)
        if not scope.constants.is_constant(node.outputs[0]) and (image := layouts.of_weight(node, index))
    }


def _described(image: Image) -> str:
    return f"{image}, over the limit of {IMAGE_LIMIT}" if image.size.is_over_limit else str(image)


def _copy(editor: Editor, op_type: str, value: ir.Value, image: Image, parent: ir.Node) -> ir.Node:
    key = (OWN_DOMAIN, op_type, "")
    if key not in editor.model.functions:
        same = ir.node("Identity", [ir.Value(name="X")])
        body = ir.Graph([input_of(same)], same.outputs, nodes=[same], opset_imports={"": editor.opset})
        editor.register(ir.Function(*key, graph=body, attributes=()))
    node = new_node(editor, key, [value], name_of(value), parent, packing=image.packing.name, **image.size._asdict())
    node.meta["image"] = image
    set_input_roles(node, ["tensor"])
    node.outputs[0].shape = value.shape
    set_origin(node.outputs[0], origin_of(value))
    return node


def _copy_input(value: ir.Value, image: Image, editor: Editor) -> None:
    graph, uses = editor.model.graph, list(value.uses())
    copy = _copy(editor, TO_IMAGE, value, image, uses[0].node)
    graph.insert_before(graph[0], copy)
    for reader, index in uses:
        reader.replace_input_with(index, copy.outputs[0])


def _copy_weights(node: ir.Node, weights: dict[int, Image], copies: _Copies, editor: Editor) -> None:
    for index, image in weights.items():
        weight = input_of(node, index)
        if (weight, image) not in copies:
            copy = _copy(editor, TO_IMAGE, weight, image, node)
            set_origin(copy.outputs[0], None)
            editor.model.graph.insert_before(node, copy)
            copies[weight, image] = copy.outputs[0]
        node.replace_input_with(index, copies[weight, image])


def _copy_output(producer: ir.Node, value: ir.Value, image: Image, editor: Editor) -> None:
    """Readers inside the graph go on reading the image."""
    graph, name = editor.model.graph, name_of(value)
    copy = _copy(editor, TO_BUFFER, value, image, producer)
    graph.insert_after(producer, copy)
    value.name, copy.outputs[0].name = editor.value_names.claim(f"{name}/image"), name
    for index in [index for index, output in enumerate(graph.outputs) if output is value]:
        graph.outputs[index] = copy.outputs[0]


PASS = Pass(
    "gpu-images",
    "GPU images",
    "Copies inputs and weights into the GPU's images and outputs out of them, and shows each packing and size. "
    "This is a preview: MACE does the packing itself at load, so it is not written to the file.",
    find,
    "Left in a buffer",
)
