"""What ONNX Runtime's kernels ask of a fused op's inputs, beyond what the arithmetic does."""

from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.nodes import Dims, dims, input_of, is_float, numpy_type, optional_input, present_inputs, upstream


def suit_the_kernel(editor: Editor, node: ir.Node) -> None:
    b = Builder(editor, node)
    if node.op_type == "Attention" and (mask := optional_input(node, 3)) is not None:
        lifted = b.once(("lifted", mask), partial(_above_the_lowest, b, mask))
        lengths = [(each, 1 if len(_dims(each)) == 3 else 2) for each in present_inputs(node)[:2]]
        editor.set_input(node, 3, _stretched(b, lifted, lengths))
    elif node.op_type == "RotaryEmbedding":
        x = input_of(node)
        for index in (1, 2):
            sizes = [(x, 0), (x, 1 if len(_dims(x)) == 3 else 2), (input_of(node, index), 2)]
            editor.set_input(node, index, _stretched(b, input_of(node, index), sizes))


def _dims(value: ir.Value) -> Dims:
    return dims(value) or ()


def _stretched(b: Builder, value: ir.Value, wanted: list[tuple[ir.Value, int]]) -> ir.Value:
    """The kernels do not broadcast these last axes. Each is given as an axis of another tensor."""
    own, sizes = (1, 1, 1, *_dims(value))[-len(wanted) :], tuple(_dims(each)[axis] for each, axis in wanted)
    lacks = [has == 1 != size for has, size in zip(own, sizes, strict=True)]
    if not any(lacks) and len(_dims(value)) >= len(wanted):
        return value

    def build() -> ir.Value:
        parts = [b.size(*each) if is_lacking else [1] for each, is_lacking in zip(wanted, lacks, strict=True)]
        is_fixed = all(isinstance(part, list) for part in parts)
        return b.op("Expand", value, [part[0] for part in parts] if is_fixed else b.op("Concat", *parts, axis=0))

    return b.once(("stretched", value, tuple(size for size, each in zip(sizes, lacks, strict=True) if each)), build)


def _above_the_lowest(b: Builder, mask: ir.Value) -> ir.Value:
    """The kernel takes the lowest float for −∞, so a row of it would give zeros and not the mean of the values."""
    if not is_float(mask):
        return mask
    lowest = np.finfo(numpy_type(mask) or np.float32).min
    read = [mask, *(value for node in upstream([mask]) for value in present_inputs(node))]
    given = (b.constants.get(value) for value in read if is_float(value) and value.producer() is None)
    if not any(numbers is None or (numbers == lowest).any() for numbers in given):
        return mask
    return b.op("Where", b.op("Equal", mask, b.like(mask, lowest)), b.like(mask, np.nextafter(lowest, 0)), mask)
