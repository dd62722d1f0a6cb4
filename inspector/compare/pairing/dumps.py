"""Compare tensors dumped from a device. With no graph to cut, only accumulated errors can be measured."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.compare.feeds import read_arrays
from inspector.compare.measure import as_dtype_of, measure, tolerance_for
from inspector.compare.pairing.captured import Captured
from inspector.compare.pairing.twins import Twin, Twins, orders_giving, usual_orders
from inspector.compare.reports.report import Layer, Report, Status, Verdict
from inspector.compare.verification import TensorSink
from inspector.errors import InspectorError
from inspector.graph.nodes import dependencies, name_of
from inspector.progress import Progress

_DRIFT = 5  # errors add up: a right conversion of a deep network reaches 2.4 tolerances
_ONLY_ACCUMULATED = "A dump gives accumulated errors only, so a fault is where the error first shows, and has no cause"
_SAMPLES = 512


class Dump(Captured):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._arrays = read_dump(path)

    def compare(self, twins: Twins, tolerance: float | None, progress: Progress, sink: TensorSink | None) -> Report:
        pairs = pair_dump(twins, self._arrays, progress)
        report = compare_dump(twins, self._arrays, pairs, self.path.name, tolerance)
        for layer in report.layers:
            if sink and (twin := pairs.get(layer.converted)):
                sink(layer, twins.array(twin.source, twin.axes), np.asarray(self._arrays[layer.converted]))
        return report

    def tensors(self, twins: Twins, layer: Layer, progress: Progress) -> tuple[np.ndarray, np.ndarray] | None:
        array = self._arrays[layer.converted]
        twin = pair_dump(twins, {layer.converted: array}, progress).get(layer.converted)
        return twin and (np.array(twins.array(twin.source, twin.axes)), array)


def read_dump(path: Path) -> dict[str, np.ndarray]:
    files = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".npy") if path.is_dir() else []
    arrays = {file.relative_to(path).with_suffix("").as_posix(): _one_array(file) for file in files}
    arrays = arrays if path.is_dir() else read_arrays(path)
    if not arrays:
        raise InspectorError("it holds no arrays.")
    return arrays


def _one_array(file: Path) -> np.ndarray:
    try:
        return read_arrays(file)[""]
    except (InspectorError, KeyError) as error:
        raise InspectorError(f"{file.name} is not an .npy file of one plain array.") from error


def _key(name: str) -> str:
    """Names as they survive being made into file names."""
    return re.sub(r"\W", "_", re.sub(r"[:_]0$", "", name))


def tensors_by_key(twins: Twins) -> Callable[[str], ir.Value | None]:
    """Finds the source tensor that a name stands for."""
    tensors = _computed(twins)
    by_name = {_key(name_of(value)): value for value in tensors[::-1]} | {name_of(value): value for value in tensors}
    return lambda name: by_name.get(name) or by_name.get(_key(name))


def _computed(twins: Twins) -> list[ir.Value]:
    return [value for value in twins.position if value.name in twins.reference.files]


def likeness(twins: Twins, array: np.ndarray, candidates: Iterable[ir.Value]) -> list[Twin]:
    """The candidates that can have the array's shape, each with its error on a sample."""
    random, usual, options = np.random.default_rng(0), usual_orders(array.ndim), []
    probe = tuple(random.integers(0, max(size, 1), _SAMPLES) for size in array.shape)
    for value in candidates if array.size and array.dtype.kind in "fiub" else ():
        for axes in (axes for axes in orders_giving(twins.shape(value), array.shape, usual) if axes in usual):
            expected = twins.array(value, axes)
            if expected.dtype.kind in "fiub":
                error = measure(*(np.asarray(each[probe], float) for each in (expected, array))).error
                options.append(Twin(value, axes, np.inf if error is None else error))
    return options


def pair_dump(twins: Twins, arrays: dict[str, np.ndarray], progress: Progress) -> dict[str, Twin]:
    """By name, or else with the tensor of that shape that a sample of the array follows most closely."""
    tensors, find, pairs = _computed(twins), tensors_by_key(twins), {}
    for name, array in arrays.items():
        progress.check()
        named = find(name)
        options = likeness(twins, array, [named] if named else tensors)
        best = min(options, key=lambda twin: twin.error, default=Twin(named, None) if named else None)
        if best is not None and (named or best.error < 0.5):
            pairs[name] = best._replace(is_unsure=not named and best.error > 1e-2)
    return pairs


def compare_dump(
    twins: Twins, arrays: dict[str, np.ndarray], pairs: dict[str, Twin], label: str, tolerance: float | None
) -> Report:
    reference, layers = twins.reference, list[Layer]()
    graph, wrong, seen = reference.source.model.graph, set[ir.Value](), set[ir.Value]()
    dumped: dict[ir.Value, list[str]] = {}
    for name, twin in pairs.items():
        dumped.setdefault(twin.source, []).append(name)
    for value in twins.position:
        node = value.producer()
        above = dependencies(node) if node else []
        if not wrong.isdisjoint(above):
            wrong.add(value)
        if value in dumped or (node is not None and node.op_type == "Identity" and above[0] in seen):
            seen.add(value)
        for name in dumped.get(value, ()):
            expected, actual = twins.array(value, pairs[name].axes), arrays[name]
            limit = tolerance or _DRIFT * max(tolerance_for(expected.dtype), tolerance_for(actual.dtype))
            found = measure(expected, as_dtype_of(expected, actual))
            status: Status = "unchecked" if found.proves_nothing else "ok"
            if found.exceeds(limit):
                status = "inherited" if not wrong.isdisjoint(above) else "fault"
                wrong.add(value)
            elif status == "ok":
                wrong.discard(value)
            figures = (found.error, None, found.max_abs, found.cosine, None, limit, expected.shape)
            where = (node.name if node else None, value.is_graph_output(), found.finding or found.weakness)
            layers.append(Layer(name_of(value), name, status, *figures, *where, found.snr, pairs[name].is_unsure))
            if status == "unchecked":
                seen.discard(value)
    layers += [Layer("", name, "unchecked", note="No source tensor is like it") for name in arrays if name not in pairs]
    gaps = [f"The output {value.name} is not in the dump" for value in graph.outputs if value not in seen]
    gaps += reference.gaps
    verdict: Verdict = (
        "mismatch" if any(each.status == "fault" for each in layers) else "incomplete" if gaps else "match"
    )
    if verdict != "match" and reference.feed.file is None:
        gaps.append("The source ran on random data: feed it the inputs that the device had")
    names = (reference.source.path.name, label, str(reference.feed))
    return Report(verdict, reference.engine, tuple(layers), (), *names, (_ONLY_ACCUMULATED, *gaps))
