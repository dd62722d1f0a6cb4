"""The rules that turn a source op into ONNX ops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import onnx_ir as ir

from inspector.lowering.context import Lowering

Results = ir.Value | Sequence[ir.Value | None]
Function = Callable[[Lowering], Results]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Rule:
    lower: Function
    becomes: str
    """What the op turns into, for the sites list and the page of supported ops."""
    tolerance: float | None = None
    """Set where the framework's kernel is itself only approximate."""
    is_random: bool = False


RULES: dict[tuple[str, str], Rule] = {}


class Domain:
    """Registers the rules of one framework."""

    def __init__(self, name: str) -> None:
        self.name = name

    def rule(self, ops: str, becomes: str, tolerance: float | None = None, is_random: bool = False) -> Callable[[F], F]:
        def register(function: F) -> F:
            for op in ops.split():
                RULES[self.name, op] = Rule(function, becomes, tolerance, is_random)
            return function

        return register

    def one_to_one(self, table: str) -> None:
        """Ops that ONNX has with the same inputs and meaning, written "Name" or "Name=OnnxName"."""
        for entry in table.split():
            self._rename(entry.split("=")[0], entry.split("=")[-1])

    def _rename(self, op: str, onnx_op: str) -> None:
        self.rule(op, onnx_op)(lambda b: b.op(onnx_op, *b.inputs))
