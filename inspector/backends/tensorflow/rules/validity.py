"""TensorFlow's ops take more dtypes than ONNX's, so what a rule has built is checked before it stays."""

import functools
from collections.abc import Iterable

import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import COMPLEX
from inspector.errors import Refused
from inspector.graph.nodes import element_type, type_text
from inspector.graph.onnx_ops import schema_of


def check_dtypes(nodes: Iterable[ir.Node], opset: int) -> None:
    """A few schemas allow complex tensors, but no runtime does."""
    for node in nodes:
        allowed = () if node.domain else _allowed(node.op_type, opset)
        for index, value in enumerate(node.inputs if allowed else ()):
            if value is None or (dtype := element_type(value)) is None:
                continue
            if dtype in COMPLEX or f"tensor({dtype.name.lower()})" not in allowed[min(index, len(allowed) - 1)]:
                raise Refused(f"ONNX's {node.op_type} does not take {type_text(value)}")


@functools.cache
def _allowed(op_type: str, opset: int) -> tuple[frozenset[str], ...]:
    """For each input. The last may repeat."""
    schema = schema_of(op_type, opset)
    return tuple(frozenset(formal.types) for formal in schema.inputs) if schema else ()
