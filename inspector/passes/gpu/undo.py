"""Takes the GPU passes back, for a writer whose runtime does their work itself at load."""

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import input_of, is_op, produced_by, set_input_roles
from inspector.passes.gpu.images import is_copy
from inspector.passes.gpu.ops import FROM_TILES, TO_BUFFER, TO_IMAGE, TO_TILES, set_inputs
from inspector.passes.gpu.winograd import replaced_by


def without_gpu_steps(model: ir.Model) -> ir.Model:
    """No image copies, and each Winograd triple as its convolution, with `meta["wino_block_size"]` set to 2."""
    if not any(
        domain == OWN_DOMAIN and name in (TO_IMAGE, TO_BUFFER, FROM_TILES) for domain, name, _ in model.functions
    ):
        return model
    editor = Editor(Scope(model.clone()))
    graph = editor.model.graph
    for copy in [node for node in graph if is_copy(node)]:
        _remove_copy(editor, copy)
    kernels = dict(graph.initializers)
    for inverse in [node for node in graph if is_op(node, FROM_TILES, domain=OWN_DOMAIN)]:
        _restore_convolution(editor, inverse, kernels)
    editor.finish()
    return editor.model


def _remove_copy(editor: Editor, copy: ir.Node) -> None:
    source, result = input_of(copy), copy.outputs[0]
    if copy.op_type == TO_BUFFER:
        editor.hand_over_name(result, source)
    result.replace_all_uses_with(source, replace_graph_outputs=True)
    editor.remove(copy)


def _restore_convolution(editor: Editor, node: ir.Node, kernels: dict[str, ir.Value]) -> None:
    old, product = replaced_by(node), produced_by(input_of(node), "MatMul")
    tiles = product and produced_by(input_of(product, 1), TO_TILES, domain=OWN_DOMAIN)
    if tiles is None:
        return  # an edit or a later pass has broken the triple, which stays for the writer to refuse
    if old.kernel_name not in kernels:
        kernels[old.kernel_name] = editor.weight(editor.model.graph, old.kernel, old.kernel_name)
    node.domain, node.op_type, node.overload = editor.register(old.fused) if old.fused else ("", "Conv", "")
    node.attributes.update({attr.name: attr for attr in old.window})
    set_inputs(editor, node, [input_of(tiles), kernels[old.kernel_name], *node.inputs[2:]])
    set_input_roles(node, ())
    del node.meta["replaced"]
    node.meta["wino_block_size"] = 2
