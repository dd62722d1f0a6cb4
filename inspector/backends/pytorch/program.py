"""An exported program as a list of calls, with names that are unique in all its bodies. The worker uses it too."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from inspector import limits
from inspector.backends.pytorch.archive import DTYPES, Layout, layout_of, read_archive
from inspector.errors import InspectorError
from inspector.names import Names

_SCALARS = {"sym_int_values": np.int64, "sym_bool_values": np.bool_, "sym_float_values": np.float32}
_ONLY_CHECK = ("_assert", "sym_constrain_range", "_print")
_PREFIXES = ("torch.ops.aten.", "torch.ops.higher_order.", "_operator.", "torch.sym_", "math.")


@dataclass(frozen=True)
class Ref:
    """A tensor or a size, as an argument."""

    name: str


@dataclass(frozen=True)
class Code:
    """An argument that PyTorch stores by number: a dtype, a layout or a memory format. Or a device."""

    kind: str
    value: Any


@dataclass(frozen=True)
class Call:
    """One op."""

    target: str
    """Such as torch.ops.aten.add_.Tensor."""
    arguments: dict[str, Any]
    """By the names in the op's schema, or by their places if it has none."""
    results: list[str]
    metadata: Mapping[str, str] = field(default_factory=dict)

    @property
    def op(self) -> str:
        """Such as add_. An op that is not PyTorch's own keeps its namespace."""
        if not self.target.startswith(_PREFIXES):
            return self.target.removeprefix("torch.ops.").removesuffix(".default")
        return self.target.split(".")[3 if self.target.startswith("torch.ops.") else 1]

    @property
    def functional_op(self) -> str:
        if self.op in ("__iand__", "__ior__", "__ixor__"):
            return self.op.replace("i", "", 1)
        return self.op if self.op.endswith("__") or not self.is_aten else self.op.removesuffix("_")

    @property
    def is_aten(self) -> bool:
        return self.target.startswith(_PREFIXES[0])

    @property
    def written(self) -> str | None:
        """The tensor that it changes in place."""
        changed = self.arguments.get("self" if self.op != self.functional_op else "out")
        return changed.name if isinstance(changed, Ref) else None

    def reads(self) -> Iterator[str]:
        for argument in self.arguments.values():
            yield from (
                each.name for each in (argument if isinstance(argument, list) else [argument]) if isinstance(each, Ref)
            )


def mapped(argument: Any, change: Callable[[Any], Any]) -> Any:
    return [change(each) for each in argument] if isinstance(argument, list) else change(argument)


@dataclass(frozen=True)
class Body:
    """The whole program, or a branch of it."""

    name: str
    inputs: list[str]
    calls: list[Call]
    outputs: list[str]

    def calls_needed(self) -> dict[str, int]:
        """For each result, how many calls have run once it is there."""
        return {name: count for count, call in enumerate(self.calls, 1) for name in call.results}


class Program:
    """A .pt2 file. Blocks that only switch gradients off are inlined, and assertions are left out."""

    def __init__(self, path: Path) -> None:
        stored, arrays = read_archive(path)
        graph, signature = stored["graph_module"]["graph"], stored["graph_module"]["signature"]
        self.layouts: dict[str, Layout] = {}
        self.weights: dict[str, np.ndarray] = {}
        self.sizes: set[str] = set()
        """The names that stand for Python numbers."""
        self._names, self._count, scope, inputs = Names(), 0, dict[str, Any](), []
        specs = [_only(spec) for spec in signature["input_specs"]]
        for kind, spec in specs:
            if kind == "user_input" and (name := _name_in(spec["arg"])):
                inputs.append(self._define(graph, scope, name))
        calls, owned = list[Call](), [(kind, spec) for kind, spec in specs if f"{kind}_name" in spec]
        for kind, spec in owned:
            name = self._define(graph, scope, spec["arg"]["name"], spec[f"{kind}_name"])
            self.weights[name] = arrays[spec[f"{kind}_name"]]
        self._add_calls(graph, scope, calls, 0)
        results = [_only(spec) for spec in signature["output_specs"]]
        outputs = [self._argument(spec["arg"], scope, 0) for kind, spec in results if kind == "user_output"]
        self.changed = [spec["buffer_name"] for kind, spec in results if kind == "buffer_mutation"]
        """The buffers that a functional program gives new values."""
        self.body = Body(
            "main", inputs, calls, list(dict.fromkeys(each.name for each in outputs if isinstance(each, Ref)))
        )

    def _define(self, graph: Mapping[str, Any], scope: dict[str, Any], name: str, wanted: str = "") -> str:
        scope[name] = Ref(own := self._names.claim(str(wanted or name)))
        if name in graph["tensor_values"]:
            self.layouts[own] = layout_of(graph["tensor_values"][name])
        for table, dtype in _SCALARS.items():
            if name in graph.get(table, ()):
                self.layouts[own] = Layout(np.dtype(dtype))
                self.sizes.add(own)
        return own

    def _add_calls(self, graph: Mapping[str, Any], scope: dict[str, Any], calls: list[Call], depth: int) -> None:
        if depth > limits.MAX_NESTING:
            raise InspectorError(f"its subgraphs nest more than {limits.MAX_NESTING} deep.")
        self._count += len(graph["nodes"])
        limits.check_node_count(self._count)
        for node in graph["nodes"]:
            target, given = str(node["target"]), node["inputs"]
            names = [name for each in node["outputs"] for name in _names_in(each)]
            if Call(target, {}, []).op.startswith(_ONLY_CHECK):
                continue
            if (place := _place_of_block(target, given)) is not None:
                block = given[place]["arg"]["as_graph"]["graph"]
                operands = [self._argument(each["arg"], scope, depth) for each in given[place + 1 :]]
                inner = dict(zip(map(_name_in, block["inputs"]), operands, strict=True))
                self._add_calls(block, inner, calls, depth + 1)
                scope.update(zip(names, (self._argument(each, inner, depth) for each in block["outputs"]), strict=True))
                continue
            arguments = {
                str(each["name"] or n): self._argument(each["arg"], scope, depth) for n, each in enumerate(given)
            }
            results = [self._define(graph, scope, name or "unused") for name in names]
            calls.append(Call(target, arguments, results, {key: str(text) for key, text in node["metadata"].items()}))

    def _argument(self, argument: Mapping[str, Any], scope: dict[str, Any], depth: int) -> Any:
        kind, value = _only(argument)
        if name := _name_in(argument):
            return scope[name]
        if kind in ("as_tensors", "as_optional_tensors", "as_sym_ints", "as_sym_floats", "as_sym_bools"):
            return [
                self._argument({"as_tensor": each} if kind == "as_tensors" else each, scope, depth) for each in value
            ]
        if kind in ("as_optional_tensor", "as_sym_int", "as_sym_float", "as_sym_bool"):
            return self._argument(value, scope, depth)
        if kind == "as_graph":
            graph, inner, calls = value["graph"], dict[str, Any](), list[Call]()
            inputs = [self._define(graph, inner, _name_in(each) or "unused") for each in graph["inputs"]]
            self._add_calls(graph, inner, calls, depth + 1)
            return Body(str(value["name"]), inputs, calls, [inner[_name_in(each)].name for each in graph["outputs"]])
        if plain := {"int": int, "float": float, "bool": bool, "string": str}.get(kind[3:].removesuffix("s")):
            return mapped(value, plain)
        return None if kind == "as_none" else Code(kind[3:], DTYPES[value] if kind == "as_scalar_type" else value)


def _only(union: Mapping[str, Any]) -> tuple[str, Any]:
    (item,) = union.items()
    return item


def _name_in(argument: Mapping[str, Any]) -> str:
    """Of one tensor or size. Empty for anything else."""
    kind, value = _only(argument)
    if kind == "as_name":
        return value
    return str(value.get("name", value.get("as_name", ""))) if isinstance(value, dict) and kind != "as_graph" else ""


def _names_in(result: Mapping[str, Any]) -> list[str]:
    return [each["name"] for each in result["as_tensors"]] if "as_tensors" in result else [_name_in(result)]


def _place_of_block(target: str, given: list[Any]) -> int | None:
    """Among the arguments of an op that runs its block as it is."""
    if target.endswith(".wrap_with_set_grad_enabled"):
        return 1
    return 4 if target.endswith(".wrap_with_autocast") and given[2]["arg"] == {"as_bool": False} else None
