"""Compare with a .mnn file from any tool, which runs in MNN."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.format import Net
from inspector.backends.mnn.target import in_mnn
from inspector.backends.target import Candidate
from inspector.compare.causes.ceilings import unseen_ceiling
from inspector.compare.causes.facts import Activation, SourceFacts
from inspector.compare.causes.stages import OurStages
from inspector.compare.measure import INT8_TOLERANCE, tolerance_for
from inspector.compare.pairing.captured import Captured
from inspector.compare.pairing.interface import input_pairings, mark_pairs, pair_outputs, shapes_that_suit
from inspector.compare.pairing.pairs import pair_tensors
from inspector.compare.pairing.rounds import Rounds
from inspector.compare.pairing.twins import Twins
from inspector.compare.reports.report import Layer, Report
from inspector.compare.verification import TensorSink, feeds_of_uncut_run, verify
from inspector.errors import InspectorError
from inspector.files import ScratchFolder
from inspector.graph.nodes import name_of
from inspector.progress import Progress
from inspector.workers.runner import MNN, Runnable
from inspector.workers.tensor_files import load_tensor

_ANY_OTHER_OP = "Sum"
_TOLERANCES = {"float16": tolerance_for(np.dtype(np.float16)), "int8": INT8_TOLERANCE}


class MnnFile(Captured):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            net = Net(path.read_bytes())
        except OSError as error:
            raise InspectorError(f"{error.strerror or error}.") from error
        if net.has_side_file and not Path(f"{path}.weight").is_file():
            raise InspectorError(f"its weights are in {path.name}.weight, which is missing.")
        MNN.start()
        self._outline = _outline(net)
        self._activations = {name: _activation(*op.bounds) for name, op in net.producers.items() if op.bounds}
        self.precision_tolerance = max((_TOLERANCES.get(op.storage, 0) for op in net.ops), default=0) or None
        self._paired: tuple[object, Candidate, tuple[str, ...]] | None = None

    def suitable_shapes(self, source: ir.Graph) -> dict[str, tuple[int, ...]]:
        return shapes_that_suit(source, self._outline.graph)

    def compare(self, twins: Twins, tolerance: float | None, progress: Progress, sink: TensorSink | None) -> Report:
        reference = twins.reference
        try:
            candidate, doubts = self._pair(twins, progress)
            report = verify(reference, candidate, self.path.name, (), progress, sink, tolerance)
        except InspectorError as error:
            raise InspectorError(f"Cannot compare with {self.path}: {error}") from error
        makers = ((layer, reference.tensor_named(layer.source).producer()) for layer in report.layers)
        layers = tuple(replace(layer, node=maker.name if maker else None) for layer, maker in makers)
        if doubts and not report.faults:
            report = replace(report, verdict="incomplete", notes=(*report.notes, *doubts))
        return replace(report, layers=layers)  # the source's is the only graph on show

    def tensors(self, twins: Twins, layer: Layer, progress: Progress) -> tuple[np.ndarray, np.ndarray] | None:
        reference, candidate, scratch = twins.reference, self._pair(twins, progress)[0], ScratchFolder()
        pairs = pair_tensors(reference.source.model, candidate.model)
        for pair in pairs:
            if (pair.source, pair.converted) == (layer.source, layer.converted) and layer.status != "unchecked":
                given = feeds_of_uncut_run(reference, candidate.model, pairs)
                run = candidate.runnable.capture(given, [pair.converted], scratch.path, progress)
                if file := run.files.get(pair.converted):
                    return np.array(load_tensor(reference.files[pair.source], pair.axes)), np.load(file)
        return None

    def _pair(self, twins: Twins, progress: Progress) -> tuple[Candidate, tuple[str, ...]]:
        if self._paired is None or self._paired[0] != twins.basis:
            model, attempts = self._outline.clone(), list[Rounds]()
            for inputs in input_pairings(twins, model.graph):
                attempts.append(Rounds(model, Runnable(MNN, self.path), twins, inputs, progress))
                if attempts[-1].is_flawless:
                    break
            best = max(attempts, key=lambda rounds: len(rounds.pairs) - 2 * len(rounds.culprits))
            outputs = pair_outputs(twins, model.graph, best.pairs, best.results)
            mark_pairs(model.graph, best.pairs, best.inputs, outputs)
            known = [(value, twin) for value, twin in outputs.items() if twin.source.name in twins.reference.files]
            masks = {name_of(value): "bool" for value, twin in known if twins.array(twin.source).dtype == bool}
            facts = SourceFacts(twins, OurStages(twins.reference.source), progress)
            ceilings = (
                unseen_ceiling(facts, twin.source, value, self._activations.get(name_of(value)))
                for value, twin in best.pairs.items()
            )
            self._paired = twins.basis, in_mnn(model, self.path, masks), (*best.doubts(), *filter(None, ceilings))
        return self._paired[1:]


def _activation(low: float, high: float) -> Activation:
    return Activation("Relu", {}) if (low, high) == (0, math.inf) else Activation("Clip", {}, (low, high))


def _outline(net: Net) -> ir.Model:
    """The file's wiring as a graph, which is all that pairing and the verdict ask of a model. It is never run."""
    values = {name: ir.Value(name=name) for name in net.producers}
    for name, each in net.inputs.items():
        values[name].type = ir.TensorType(ir.DataType.from_numpy(np.dtype(each.dtype)))
        sizes = [size if size > 0 else f"{name}_dim{axis}" for axis, size in enumerate(each.dims)]
        values[name].shape = ir.Shape(sizes) if sizes else None
    nodes, ready = [], set(net.inputs)
    for op in (op for op in net.ops if op.type != "Input" and op.outputs):
        if not ready.issuperset(op.inputs) or not ready.isdisjoint(op.outputs):
            raise InspectorError(f"its tensor {op.outputs[0]} is written twice, or from one that is not computed yet.")
        ready.update(op.outputs)
        inputs, outputs = ([values[name] for name in names] for names in (op.inputs, op.outputs))
        nodes.append(ir.Node("", op.type or _ANY_OTHER_OP, inputs, outputs=outputs, name=op.outputs[0]))
    if missing := [name for name in net.outputs if name not in values]:
        raise InspectorError(f"nothing computes its output {missing[0]}.")
    inputs, outputs = ([values[name] for name in names] for names in (net.inputs, dict.fromkeys(net.outputs)))
    return ir.Model(ir.Graph(inputs, outputs, nodes=nodes, opset_imports={"": 18}), ir_version=10)
