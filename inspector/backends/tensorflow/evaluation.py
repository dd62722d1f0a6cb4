"""Work out constants in a graph that is not lowered yet."""

import contextlib
from collections.abc import Iterable

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import input_of, is_op, name_of, upstream
from inspector.lowering import lower_node
from inspector.lowering.context import KernelCache


def evaluate(model: ir.Model, names: Iterable[str]) -> dict[str, np.ndarray]:
    """The constant ones among these tensors."""
    editor, wanted, kernels = Editor(Scope(model.clone())), set(names), KernelCache()
    graph = editor.model.graph
    values = [*graph.initializers.values(), *(value for node in graph for value in node.outputs)]
    graph.outputs[:] = [value for value in values if value.name in wanted]
    needed = upstream(graph.outputs)
    for node in [node for node in graph if node in needed]:
        if is_op(node, "Switch", domain=DOMAIN):  # whichever output is live holds its input
            for output in node.outputs:
                editor.replace(output, input_of(node))
        else:
            with contextlib.suppress(Refused):
                lower_node(editor, node, kernels)
    return {name_of(value): array for value in graph.outputs if (array := editor.constants.get(value)) is not None}
