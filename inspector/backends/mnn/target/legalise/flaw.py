"""Why MNN cannot take a node as it is, and what can be done about it."""

from collections.abc import Callable
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.builder import Builder

OPEN_SIZE = "and its input's size is open: fix it with --input"
TO_THE_END = 2**31 - 1
"""A Slice's end, within MNN's 32 bits."""


class Flaw(NamedTuple):
    """`rewrite` builds the node's result anew. It is None if there is no exact way here."""

    reason: str
    remedy: str = ""
    rewrite: Callable[[Builder, ir.Node], ir.Value] | None = None
