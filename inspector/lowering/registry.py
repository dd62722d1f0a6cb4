"""The rules that turn a source op into ONNX ops."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import onnx_ir as ir

from inspector.graph.nodes import present_inputs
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
DOMAINS: dict[str, "Domain"] = {}


@dataclass(frozen=True)
class Domain:
    """One framework's ops. It registers their rules."""

    name: str
    title: str
    inputs: Callable[[ir.Node], list[ir.Value]] = present_inputs
    """What a rule gets as `inputs`."""
    is_identity: Callable[[ir.Node], bool] = lambda node: False
    """Whether each output that is read is the first input, unchanged. `prune` drops such a node."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why ops have no rule, keyed by their names with spaces between."""

    def __post_init__(self) -> None:
        DOMAINS[self.name] = self

    def why_no_rule(self, op: str) -> str:
        reasons = (reason for ops, reason in self.reasons.items() if op in ops.split())
        return next(reasons, f"there is no rule that turns {op} into ONNX ops")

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
