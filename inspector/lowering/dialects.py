"""A framework's ops: the rules that turn them into ONNX ops, and what else the passes must know of them."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import onnx_ir as ir

from inspector.graph.kinds import Kind, declare_kinds
from inspector.graph.nodes import input_roles, present_inputs
from inspector.lowering.context import Lowering

Results = ir.Value | Sequence[ir.Value | None]
Function = Callable[[Lowering], Results]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Rule:
    """How one op becomes ONNX ops."""

    lower: Function
    becomes: str
    """What the op turns into, for the sites list and the page of supported ops."""
    tolerance: float | None = None
    """Set where the framework's kernel is itself only approximate."""


DIALECTS: dict[str, "Dialect"] = {}
"""By domain."""


@dataclass(frozen=True, eq=False)
class Dialect:
    """One framework's ops, which have a domain of their own in a graph. Making one registers it."""

    domain: str
    title: str
    kinds: Mapping[Kind, str]
    inputs: Callable[[ir.Node], list[ir.Value]] = present_inputs
    """What a rule gets as `inputs`."""
    is_identity: Callable[[ir.Node], bool] = lambda node: False
    """Whether each output that is read is the first input, unchanged. `prune` drops such a node."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why ops have no rule, keyed by their names with spaces between."""
    roles: Callable[[ir.Node], tuple[str, ...]] = input_roles
    """What a node's inputs are for."""
    is_channels_last: bool = False
    """Whether its images usually are."""
    callee: Callable[[ir.Node], str] = lambda node: node.op_type
    """The name of the function that a node runs, if the model has one of that name."""
    around: Callable[[Function, Lowering], Results] = lambda function, b: function(b)
    """Runs each rule, with what all of them need before and after."""
    rules: dict[str, Rule] = field(default_factory=dict)

    def __post_init__(self) -> None:
        DIALECTS[self.domain] = self
        declare_kinds(self.domain, self.kinds)

    def why_no_rule(self, op: str) -> str:
        reasons = (reason for ops, reason in self.reasons.items() if op in ops.split())
        return next(reasons, f"there is no rule that turns {op} into ONNX ops")

    def rule(self, ops: str, becomes: str, tolerance: float | None = None) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.rules.update(dict.fromkeys(ops.split(), Rule(partial(self.around, function), becomes, tolerance)))
            return function

        return register

    def one_to_one(self, table: str) -> None:
        """Ops that ONNX has with the same inputs and meaning, written "Name" or "Name=OnnxName"."""
        for entry in table.split():
            self._rename(entry.split("=")[0], entry.split("=")[-1])

    def _rename(self, op: str, onnx_op: str) -> None:
        self.rule(op, onnx_op)(lambda b: b.op(onnx_op, *b.inputs))


def import_rules(package: str) -> None:
    """Importing a module registers its rules."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)
