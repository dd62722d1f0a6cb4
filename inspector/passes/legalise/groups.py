"""A grouped convolution for a runtime that has none."""

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.nodes import attribute, input_of, optional_input
from inspector.passes.legalise.spelling import settings_of, sizes
from inspector.passes.linear_layers import constant_or_refuse

SPLIT_GROUPS = "Its input is split, each group is convolved alone, and the results are joined."


def split_groups(b: Builder, node: ir.Node) -> ir.Value:
    """For a Conv or a ConvTranspose. Both have their groups along the filter's first axis."""
    x, count = input_of(node), attribute(node, "group")
    weights = [
        np.split(b.like(x, constant_or_refuse(b.constants, value, f"its {role}")), count)
        for role, value in (("filter", node.inputs[1]), ("bias", optional_input(node, 2)))
        if value is not None
    ]
    parts = b.node("Split", x, split=[sizes(x)[1] // count] * count, axis=1, outputs=count).outputs
    settings = settings_of(node, without=["group"])
    return b.op(
        "Concat", *(b.op(node.op_type, *each, **settings) for each in zip(parts, *weights, strict=True)), axis=1
    )
