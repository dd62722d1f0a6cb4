"""Turn a .pt2 file into a graph of the `aten` domain."""

import math
import re
from collections.abc import Iterator
from typing import Any

import onnx_ir as ir

from inspector.backends.base import Choice, ModelFile, model_of, why_not_installed
from inspector.backends.onnx.torch_metadata import DEEPEST, source_line_in
from inspector.backends.pytorch.archive import BROKEN, Layout
from inspector.backends.pytorch.program import Body, Call, Code, Program, Ref
from inspector.backends.pytorch.rules.dialect import DOMAIN
from inspector.backends.pytorch.writes import Functional, Version
from inspector.errors import InspectorError
from inspector.graph.boundary import declared_shapes, drop_unreachable, tensors_by_name
from inspector.graph.editor import make_weight
from inspector.graph.modules import Module, set_modules, set_source_line
from inspector.graph.nodes import all_nodes, attribute, dims, name_of, set_input_roles
from inspector.graph.shapes import set_shape, set_type
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

TORCH = Worker("PyTorch", "inspector.backends.pytorch.worker")

_TRAINING = (
    "It was exported in training mode, so its batch norms use each batch's statistics and its dropouts are random. "
    "Call model.eval(), and export it again."
)
_OF_NO_ACCOUNT = (
    "cudnn_enable",
    "cudnn_enabled",
    "copy",
    "implicit",
    "non_blocking",
    "pin_memory",
    "sparse",
    "sparse_grad",
)
_BRANCHES = {"1": "then_branch", "2": "else_branch"}
_MODULE = re.compile(r"[^,;]*,([^;]*),([^,;]*)")


def read_program(choice: Choice, progress: Progress) -> ModelFile:
    try:
        program = Program(choice.path)
        functional = Functional(program.body, program.layouts)
        graph = _Graphs(program).build(
            functional.body, {name: make_weight(name, each) for name, each in program.weights.items()}
        )
    except BROKEN as error:
        raise InspectorError("it is a PyTorch exported program that is damaged or cut off.") from error
    versions = _name_outputs(graph, program.body, functional.versions)
    drop_unreachable(graph)
    declared_shapes(graph).update({name_of(value): dims(value) or () for value in graph.inputs})
    missing = why_not_installed("torch", "PyTorch")
    runner = None if missing else Runner(TORCH, choice.path, {"versions": versions})
    remarks = []
    if any(attribute(node, name) for node in all_nodes(graph) for name in ("train", "training")):
        remarks.append(_TRAINING)
    elif changed := [*program.changed, *(name for name in functional.written if name in program.weights)]:
        remarks.append(
            f"It changes its buffer {changed[0]} as it runs. We keep no state, so each run is like the first."
        )
    return ModelFile(
        choice.path,
        "PyTorch",
        model_of(graph, DOMAIN),
        runner,
        missing_framework=missing,
        remarks=tuple(remarks),
        hazards=tuple(remarks),
    )


def _name_outputs(graph: ir.Graph, body: Body, versions: dict[str, Version]) -> dict[str, Version]:
    """An output that was written to keeps its name, so its first version gets another."""
    tensors, versions = tensors_by_name(graph), dict(versions)
    made = body.calls_needed()
    for name, last in zip(body.outputs, graph.outputs, strict=True):
        if "@" in name_of(last) and name in made:
            versions[f"{name}@0"], versions[name] = Version(name, made[name]), versions.pop(name_of(last))
            tensors[name].name, last.name = f"{name}@0", name
    return versions


class _Graphs:
    """Builds the program's graph and its branches."""

    def __init__(self, program: Program) -> None:
        self._layouts, self._formulas = program.layouts, dict[str, str]()

    def build(self, body: Body, weights: dict[str, ir.Value]) -> ir.Graph:
        inputs = list(map(self._value, body.inputs))
        values, nodes = weights | dict(zip(body.inputs, inputs, strict=True)), []
        for call in (call for call in body.calls if call.results):
            nodes.append(self._node(call, values))
            values.update(zip(call.results, nodes[-1].outputs, strict=True))
        outputs = [values[name] for name in body.outputs]
        return ir.Graph(inputs, outputs, nodes=nodes, initializers=list(weights.values()), name=body.name)

    def _value(self, name: str) -> ir.Value:
        value = ir.Value(name=name)
        if layout := self._layouts.get(name):
            set_type(value, ir.DataType.from_numpy(layout.dtype))
            set_shape(value, map(self._dim, layout.sizes))
        return value

    def _dim(self, size: int | str) -> int | str:
        if isinstance(size, int) or size.isidentifier():
            return size
        return self._formulas.setdefault(size, f"?formula{len(self._formulas)}")

    def _node(self, call: Call, values: dict[str, ir.Value]) -> ir.Node:
        inputs, attributes = {}, [ir.AttrInt64("in_place", 1)] if call.written else []
        for name, argument in _flattened(call.arguments):
            if isinstance(argument, Ref):
                inputs[name] = values[argument.name]
            elif isinstance(argument, Body):
                role = _BRANCHES.get(name, name) if call.op == "cond" else name
                attributes.append(ir.AttrGraph(role, self.build(argument, {})))
            else:
                attributes += _attribute(name, argument)
        if call.op == "as_strided":
            attributes += _attribute("memory_order", _memory_order(self._layouts[next(call.reads())]))
        is_random = call.functional_op == "dropout" and call.arguments.get("train") and call.arguments.get("p")
        op = "native_dropout" if is_random else call.functional_op
        node = ir.Node(
            DOMAIN, op, inputs.values(), attributes, outputs=list(map(self._value, call.results)), name=call.results[0]
        )
        set_input_roles(node, inputs)
        stack = _MODULE.findall(call.metadata.get("nn_module_stack", ""))[:DEEPEST]
        named = {path: kind.rpartition(".")[2] for path, kind in stack if path and not path.startswith("_empty_nn")}
        set_modules(node, map(Module, named, named.values()))
        set_source_line(node, source_line_in(call.metadata.get("stack_trace", "")))
        return node


def _memory_order(layout: Layout) -> list[int] | None:
    """The axes from the slowest to the fastest, if the elements lie without gaps."""
    order = sorted(range(len(layout.strides)), key=lambda axis: -layout.strides[axis])
    sizes = [layout.example[axis] for axis in order]
    steps = (layout.strides[axis] == math.prod(sizes[n + 1 :]) for n, axis in enumerate(order) if sizes[n] > 1)
    return order if all(steps) else None


def _flattened(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A list that holds a tensor or a computed size becomes `name[0]`, `name[1]` and so on."""
    for name, argument in arguments.items():
        if isinstance(argument, list) and any(isinstance(each, Ref) for each in argument):
            yield from ((f"{name}[{index}]", each) for index, each in enumerate(argument))
        elif name not in _OF_NO_ACCOUNT:
            yield name, argument


def _attribute(name: str, argument: Any) -> list[ir.Attr]:
    if isinstance(argument, Code):
        return (
            [] if argument.kind in ("device", "layout", "memory_format") else [ir.AttrString(name, str(argument.value))]
        )
    if argument == []:
        return [ir.AttrInt64s(name, [])]
    return [] if argument is None else [ir.convenience.convert_attribute(name, argument)]
