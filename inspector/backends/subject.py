"""What a check is made of."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import onnx_ir as ir

from inspector.graph.formats import allowance_of, format_of, rounding_of
from inspector.graph.nodes import all_nodes
from inspector.workers.runner import Runner


@dataclass(frozen=True, eq=False)
class Subject:
    """What is checked against the source: a step of ours, a written export, another tool's file, or a dump."""

    model: ir.Model
    """It has the tensors that `runner` computes, under their names."""
    runner: Runner
    title: str = ""
    runtime: str = "{engine}"
    """What the report says ran it, given the name and version of the runner's framework."""
    pins: Mapping[str, str | None] | None = None
    """None if its tensors carry origins. Else its pairs are searched for, and these are the ones that the user set."""
    domain: str | None = None
    """Of the ops besides ONNX's that its runner knows."""
    precision: str | None = None
    """What it has given up precision for, "float16" or "int8", where its layers do not say so themselves."""
    real: Runner | None = None
    """If it is a float twin, what runs the model as it is shipped."""
    may_reshape: bool = False
    """Whether an inner tensor may hold its origin's numbers in another rank."""
    is_drawn: bool = True
    """If not, a row names the source's node."""
    run_edited: Callable[[ir.Model], Runner] | None = None
    """Runs a changed part of it. With that, causes can be tried."""
    run_reweighted: Callable[[ir.Model], Runner] | None = None
    """Runs a float twin with other numbers in its rounded weights."""
    lowered: "Subject | None" = None
    """The same in ONNX's ops and with its tensors' names, where its own cannot be changed. Causes are tried on that."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """By the id of a cause, how to avoid it."""
    conditions: tuple[str, ...] = ()
    """How it must be run to agree, if that is not the usual way."""
    remarks: tuple[str, ...] = ()
    """What its reader assumed or left out."""
    runtime_faults: tuple[str, ...] = ()
    """What the real runtime is known to get wrong in it, and `runner` cannot show. Each is a doubt."""

    @functools.cached_property
    def rounding(self) -> float:
        """The widest tolerance that its rounded weights ask for."""
        return max(map(allowance_of, all_nodes(self.model.graph)), default=0)

    @functools.cached_property
    def as_rounded(self) -> Runner:
        """Runs a float twin with all its weights as rounding has left them."""
        weights = self.model.graph.initializers
        shipped = {name: each.shipped for name in weights if (each := rounding_of(weights[name])) and each.shipped}
        if not shipped or self.run_reweighted is None:
            return self.runner
        model = self.model.clone()
        for name, tensor in shipped.items():
            model.graph.initializers[name].const_value = tensor
        return self.run_reweighted(model)

    @functools.cached_property
    def reduced_to(self) -> str | None:
        """Its least precise format: "int8" for any integers, else the float type."""
        nodes = list(all_nodes(self.model.graph))
        names = {held.dtype.name for node in nodes for value in node.outputs if (held := format_of(value))}
        names |= {each.name for node in nodes if (each := rounding_of(node))} | {self.precision or ""}
        return "int8" if any("int" in name for name in names) else min(filter(None, names), default=None)

    @property
    def is_searched(self) -> bool:
        return self.pins is not None
