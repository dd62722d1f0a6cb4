"""The rules that turn an ONNX node into MACE ops."""

from collections.abc import Callable, Sequence

import onnx_ir as ir

from inspector.backends.mace.target.builder import NetBuilder
from inspector.backends.mace.target.net import View

Rule = Callable[[NetBuilder, ir.Node], View | Sequence[View]]
RULES: dict[str, Rule] = {}

LEGALISE = "tick its site in the legalise pass"


def rule(ops: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops.split(), function))
        return function

    return register
