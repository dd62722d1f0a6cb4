"""What a .tflite file needs before it can have a float twin."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.backends.base import Stages
from inspector.backends.tflite.rules.dialect import DOMAIN
from inspector.graph.editor import Editor
from inspector.graph.formats import HALF, format_of, set_format, set_rounding
from inspector.graph.nodes import all_graphs, all_nodes, input_of, is_op

_PRESCRIBED = ("L2_NORMALIZATION", "LOGISTIC", "SOFTMAX", "TANH")
_NARROWEST = 2.1e-6
"""The converter widens a range to this if it saw only zeros and their rounding."""


def ready_for_floats(editor: Editor, stages: Stages) -> None:
    for graph in all_graphs(editor.model.graph):
        for weight in (each for each in graph.initializers.values() if each.dtype == ir.DataType.FLOAT16):
            set_rounding(weight, HALF)
    for node in list(all_nodes(editor.model.graph)):
        node.meta.pop("formats", None)  # or the rules would quantise it again
        node.meta.pop("rounding", None)
        for value, held in ((value, held) for value in node.outputs if (held := format_of(value))):
            is_empty = float(np.ptp(held.range or (0, 1))) < _NARROWEST
            set_format(value, replace(held, is_prescribed=node.op_type in _PRESCRIBED or is_empty))
        is_inner = is_op(node, "DEQUANTIZE", domain=DOMAIN) and not node.outputs[0].is_graph_output()
        if is_inner and (weight := input_of(node)).is_initializer():
            editor.replace(node.outputs[0], weight)
