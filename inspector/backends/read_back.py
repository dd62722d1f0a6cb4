"""Check an export for a runtime that cannot be installed: read the files with our reader, and run what they say."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import onnx_ir as ir

from inspector.backends.base import Choice
from inspector.backends.onnx.runtime import runner_of
from inspector.backends.reading import read
from inspector.backends.subject import Subject
from inspector.backends.target import Written
from inspector.errors import InspectorError
from inspector.graph.boundary import forget_declared_shapes, tensors_by_name
from inspector.graph.editor import make_weight
from inspector.graph.nodes import Dims, dependencies, dims, name_of, static_size
from inspector.graph.origins import Origin, origin_of, set_origin, sources_of
from inspector.graph.permutations import Perm, inverse, permute
from inspector.graph.precision import half_of, set_half
from inspector.graph.shapes import set_shape, set_type
from inspector.passes import lower
from inspector.passes.base import run_pass
from inspector.progress import Progress


def read_back(
    step: ir.Model,
    written: Written,
    progress: Progress,
    runs_in_half: Callable[[ir.Node], bool] = lambda node: False,
    chosen_risks: Collection[str] = (),
) -> Subject:
    """`runs_in_half` tells which of the file's ops keep their inputs and results in float16.

    `chosen_risks` are the reader's remarks that only a user's own choice brings about. Such a file is kept, in doubt.
    """
    progress.report("Reading the export back")
    try:
        source = read(Choice(written.path), progress)
    except InspectorError as error:
        raise InspectorError(f"The export cannot be read back, so it was not kept: {error}") from error
    # What the reader only warns of in another's file is a fault in ours.
    if faults := [each for each in source.remarks if each not in chosen_risks]:
        raise InspectorError(f"The export is not safe to run, so it was not kept: {faults[0]}.")
    source.settle_inputs(source.model.graph, {})
    lowered = run_pass(lower.PASS, source.model, (), progress)
    if why := lowered.failure or next((f"{each.title}: {each.reason}." for each in lowered.refusals), None):
        raise InspectorError(f"{source.framework} would not run the export, so it was not kept: {why}")
    model = lowered.model.clone()
    adapter, halved = _Adapter(step.graph, model.graph), list(filter(runs_in_half, source.model.graph))
    adapter.round_to_half({name_of(value) for node in halved for value in (*dependencies(node), *node.outputs)})
    adapter.adapt(written.origins)
    note = f"This is a read-back of the written files by our own reader, and not the real {source.framework} runtime"
    runtime = f"a read-back of the {source.framework} files in {{engine}}"
    return Subject(model, replace(runner_of(model), notes=(note,)), runtime=runtime, runtime_faults=source.remarks)


class _Adapter:
    """Routes the file's tensors through stand-ins with the step's names, layouts and origins."""

    def __init__(self, step: ir.Graph, graph: ir.Graph) -> None:
        self._step, self._graph, self._ours = step, graph, tensors_by_name(step)

    def round_to_half(self, names: set[str]) -> None:
        """So that a tensor overflows, or vanishes, where it would on the device. Weights are stored rounded."""
        for name, value in tensors_by_name(self._graph).items():
            if name not in names or value.is_initializer():
                continue
            uses, narrow = list(value.uses()), self._add("Cast", [value], dims(value), to=ir.DataType.FLOAT16)
            set_type(narrow, ir.DataType.FLOAT16)
            rounded = self._add("Cast", [narrow], dims(value), to=ir.DataType.FLOAT)
            set_type(rounded, ir.DataType.FLOAT)
            for node, index in uses:
                node.replace_input_with(index, rounded)
            if not value.is_graph_input():
                value.name, rounded.name = rounded.name, name
                if value.is_graph_output():
                    self._graph.outputs[self._graph.outputs.index(value)] = rounded

    def adapt(self, origins: Mapping[str, Origin]) -> None:
        graph, theirs = self._graph, tensors_by_name(self._graph)
        for item in (*theirs.values(), *graph):
            item.name = f"⟨file⟩ {item.name}"
            item.meta.pop("origin", None)
        graph.meta.update(self._step.meta)
        forget_declared_shapes(graph)
        ends, stand_ins = set(graph.outputs), dict[str, ir.Value]()
        graph.outputs.clear()
        # Where a copy protects an output, two tensors have one origin, and the output is the one that counts.
        for name in sorted(origins.keys() & theirs.keys(), key=lambda name: (theirs[name] not in ends, name)):
            value, ours, to_theirs = theirs[name], origins[name].tensor, origins[name].axes
            axes = to_theirs and inverse(to_theirs)
            if ours not in stand_ins and not value.is_initializer():
                route = self._enter if value.is_graph_input() else self._pass_through
                stand_ins[ours] = route(value, self._ours[ours], axes)
                if value in ends:
                    graph.outputs.append(stand_ins[ours])
        graph.sort()
        self._describe(stand_ins)

    def _enter(self, value: ir.Value, ours: ir.Value, axes: Perm | None) -> ir.Value:
        stand_in = ir.Value(name=ours.name, type=value.type, shape=ours.shape)
        self._graph.inputs[self._graph.inputs.index(value)] = stand_in
        value.replace_all_uses_with(self._to_theirs(stand_in, dims(value), axes))
        return stand_in

    def _pass_through(self, value: ir.Value, ours: ir.Value, axes: Perm | None) -> ir.Value:
        uses = list(value.uses())
        stand_in = self._reshape(self._transpose(value, axes), dims(ours))
        stand_in.name = ours.name
        if uses:
            back = self._to_theirs(stand_in, dims(value), axes)
            for node, index in uses:
                node.replace_input_with(index, back)
        return stand_in

    def _to_theirs(self, stand_in: ir.Value, shape: Dims | None, axes: Perm | None) -> ir.Value:
        turned = self._reshape(stand_in, permute(shape, axes) if shape and axes else shape)
        return self._transpose(turned, axes and inverse(axes))

    def _transpose(self, value: ir.Value, axes: Perm | None) -> ir.Value:
        return self._add("Transpose", [value], None, perm=list(axes)) if axes else value

    def _reshape(self, value: ir.Value, shape: Dims | None) -> ir.Value:
        if shape is None or static_size(shape) is None:
            return self._add("Identity", [value], shape)
        target = make_weight(f"⟨shape⟩ {len(self._graph)}", ir.tensor(shape, dtype=ir.DataType.INT64).numpy())
        self._graph.register_initializer(target)
        return self._add("Reshape", [value, target], shape)

    def _add(self, op: str, inputs: list[ir.Value], shape: Dims | None, **attributes: int | list[int]) -> ir.Value:
        name = f"⟨adapter⟩ {len(self._graph)}"
        output = ir.Value(name=name, type=inputs[0].type)
        set_shape(output, shape)
        self._graph.append(ir.node(op, inputs, attributes, outputs=[output], name=name))
        return output

    def _describe(self, stand_ins: dict[str, ir.Value]) -> None:
        """A stand-in's node answers for the step's nodes since those above, whose precision sets its tolerance."""
        above: dict[ir.Value, dict[ir.Node, None]] = {}
        for node in self._step:
            layer = {each: None for value in dependencies(node) for each in above.get(value, ())} | {node: None}
            for value in node.outputs:
                stand_in, origin = stand_ins.get(name_of(value)), origin_of(value)
                if stand_in is None or origin is None:
                    above[value] = layer
                if stand_in is not None and (maker := stand_in.producer()) is not None:
                    set_origin(stand_in, origin)
                    maker.name = node.name if value is node.outputs[0] else maker.name
                    maker.meta["sources"] = tuple(name for each in layer for name in sources_of(each))
                    set_half(maker, half_of(node) or ("weights" if any(map(half_of, layer)) else None))
