"""Cut and feed: run a step once as it is, and once with every paired tensor fed from the reference.

The first run gives each tensor's accumulated error. In the second, each layer starts from right inputs, so its error
is its own, and all faults show at once.
"""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.backends.target import Candidate
from inspector.compare.measure import Difference, as_dtype_of, measure, tolerance_for
from inspector.compare.pairing.pairs import Pair, caveat, edited_ends, ends_of, is_from_another_tool, pair_tensors
from inspector.compare.reference import Reference
from inspector.compare.reports.report import Layer, Report, Unsupported, Verdict
from inspector.compare.rounding import rounding_noise
from inspector.graph.boundary import tensors_by_name
from inspector.graph.nodes import numpy_type
from inspector.graph.permutations import Perm
from inspector.graph.precision import LARGEST_HALF, largest_finite
from inspector.progress import Progress
from inspector.workers.runner import Capture, Runnable, Stored
from inspector.workers.tensor_files import load_tensor

UNEXPLAINED_DRIFT = 100
"""An output this many tolerances off is a fault even if every layer passes alone."""

_HALF = np.dtype(np.float16)
_LARGEST_DRIFT = 0.5
_DOUBTFUL_DRIFT = 5  # in tolerances; it matters in reduced precision, where 100 of them excuse nearly anything

TensorSink = Callable[[Layer, np.ndarray, np.ndarray], None]


def verify(
    reference: Reference,
    candidate: Candidate,
    title: str,
    unsupported: Sequence[Unsupported],
    progress: Progress,
    sink: TensorSink | None = None,
    tolerance: float | None = None,
) -> Report:
    """`sink` is shown each layer's reference and converted tensor."""
    model = candidate.model
    pairs = progress.wait_for(partial(pair_tensors, reference.source.model, model))
    with tempfile.TemporaryDirectory(dir=reference.folder, ignore_cleanup_errors=True) as folder:
        whole, local = _run_twice(reference, model, pairs, candidate.runnable, Path(folder), progress)
        progress.report("Measuring errors")
        layers, drifting = list[Layer](), list[int]()
        for pair in pairs:
            progress.check()
            layer, drift = _judge(pair, reference, whole, local, tolerance, candidate)
            if pair.is_output and _has_drifted(drift, layer):
                drifting.append(len(layers))
            if sink and pair.converted in whole.files and layer.status != "unchecked":
                sink(layer, _expected(pair, reference), load_tensor(whole.files[pair.converted]))
            layers.append(layer)
    notes, is_halved = reference.gaps + _gaps(pairs, layers, whole), any(pair.half for pair in pairs)
    if not any(layer.status == "fault" for layer in layers):
        for index in () if is_halved else drifting:  # the user chose to round, which can flip a later choice
            note = "No single layer is off, but the errors add up to far more than the tolerance"
            layers[index] = replace(layers[index], status="fault", note=note)
        if is_halved or is_from_another_tool(model.graph):
            notes += _doubts(layers, drifting)
    if reference.feed.file is None and any(pair.is_output and pair.source not in reference.files for pair in pairs):
        notes += ("If random data does not suit this model, feed it real inputs or set their shapes",)
    verdict: Verdict = "incomplete" if notes or unsupported else "match"
    if any(layer.status == "fault" for layer in layers):
        verdict = "mismatch"
    notes += reference.source.remarks + candidate.notes
    if ends := edited_ends(model.graph):
        starts, stops = (", ".join(each.source for each in side.values()) for side in ends)
        notes += (f"Its ends were edited by hand, and it is checked from {starts} to {stops}",)
    runtime = candidate.runtime.format(engine=whole.engine)
    subject = reference.source.path.name
    return Report(
        verdict,
        reference.engine,
        tuple(layers),
        tuple(unsupported),
        subject,
        title,
        str(reference.feed),
        notes,
        runtime,
    )


def _has_drifted(drift: Difference, layer: Layer) -> bool:
    if drift.share_differing is not None:  # rounding flips a few elements of any mask or quantised image
        return drift.share_differing > UNEXPLAINED_DRIFT * tolerance_for(np.dtype(np.float32))
    return drift.exceeds(max(min(UNEXPLAINED_DRIFT * (layer.tolerance or 0), _LARGEST_DRIFT), layer.tolerance or 0))


def _doubts(layers: list[Layer], drifting: list[int]) -> tuple[str, ...]:
    doubts = []
    for index, layer in enumerate(layers):
        is_far = (layer.error or 0) > max(_DOUBTFUL_DRIFT * (layer.tolerance or math.inf), 0.01)
        if layer.is_output and layer.status == "inherited" and (is_far or index in drifting):
            how = f"is off by {layer.error:.0%} of its range" if is_far else "differs"
            doubts.append(f"Each layer passes alone, but the output {layer.source} {how}")
    return tuple(doubts)


def feeds_at_cuts(reference: Reference, model: ir.Model, pairs: list[Pair]) -> dict[str, Stored]:
    """The reference's value for each input and each cut tensor of `model`, by name."""
    graph, tensors = model.graph, tensors_by_name(model.graph)
    halved = {pair.converted for pair in pairs if pair.half}

    def stored(name: str, source: str, axes: Perm | None) -> Stored:
        dtype = numpy_type(tensors[name]) if is_from_another_tool(graph) or name in halved else None
        return Stored(reference.files[source], axes, dtype.name if dtype is not None and dtype.kind in "fiu" else None)

    feeds = {name: stored(name, *end) for name, end in ends_of(graph).inputs.items() if end.source in reference.files}
    cuts = [pair for pair in pairs if pair.is_cut and _has_reference(pair, reference)]
    return feeds | {pair.converted: stored(pair.converted, pair.source, pair.axes) for pair in cuts}


def feeds_of_uncut_run(reference: Reference, model: ir.Model, pairs: list[Pair]) -> dict[str, Stored]:
    """The inputs, and the results of ops that are random or not lowered."""
    return feeds_at_cuts(reference, model, [pair for pair in pairs if pair.gap])


def _run_twice(
    reference: Reference, model: ir.Model, pairs: list[Pair], runnable: Runnable, folder: Path, progress: Progress
) -> tuple[Capture, Capture]:
    cuts, given = feeds_at_cuts(reference, model, pairs), feeds_of_uncut_run(reference, model, pairs)
    fetch = [pair.converted for pair in pairs if pair.converted and not pair.gap and _has_reference(pair, reference)]
    is_whole = not any(pair.gap and pair.gap.kind == "foreign" for pair in pairs)
    progress.report("Running the converted model")
    whole = replace(runnable, settings={**runnable.settings, "as_written": is_whole}).capture(
        given, fetch, folder / "whole", progress
    )
    progress.report("Running each layer alone")
    return whole, runnable.capture(cuts, fetch, folder / "local", progress)


def _has_reference(pair: Pair, reference: Reference) -> bool:
    file = reference.files.get(pair.source)
    return file is not None and (pair.axes is None or len(pair.axes) == load_tensor(file).ndim)


def _expected(pair: Pair, reference: Reference) -> np.ndarray:
    return load_tensor(reference.files[pair.source], pair.axes)


def _judge(
    pair: Pair, reference: Reference, whole: Capture, local: Capture, override: float | None, candidate: Candidate
) -> tuple[Layer, Difference]:
    """The row, and the tensor's difference in the uncut run."""
    name, node, nothing = pair.converted, pair.node, Difference()
    layer = Layer(
        pair.source,
        name,
        "unchecked",
        node=node.name if node else None,
        is_output=pair.is_output,
        is_unsure=pair.is_unsure,
    )
    if pair.is_output and name not in whole.outputs:
        return replace(layer, converted="", status="fault", note="The converted model lacks this output"), nothing
    if pair.source not in reference.files:
        return replace(layer, note=reference.why_missing(pair.source)), nothing
    if not _has_reference(pair, reference):
        return replace(layer, status="fault", note="Its rank is not that of the source tensor"), nothing
    expected = np.asarray(_expected(pair, reference), order="C")
    layer = replace(layer, shape=expected.shape)
    if pair.gap:
        return replace(layer, note=pair.gap.reason), nothing
    if (failure := local.failures.get(name)) is not None:
        return replace(layer, status="fault" if failure.is_models_fault else "unchecked", note=failure.reason), nothing

    def measured(run: Capture) -> Difference:
        actual, may_cast = load_tensor(run.files[name]), is_from_another_tool(candidate.model.graph)
        if candidate.may_reshape and not pair.is_output and actual.ndim != expected.ndim:
            actual = actual.reshape(expected.shape) if actual.size == expected.size else actual
        return measure(
            expected, as_dtype_of(expected, actual) if may_cast or (pair.half and not pair.is_output) else actual
        )

    own, drift = measured(local), measured(whole) if name in whole.files else nothing
    is_float = expected.dtype.kind == "f"
    usual = override if override and is_float else tolerance_for(_HALF if pair.half and is_float else expected.dtype)
    tolerance = max(usual, pair.tolerance if is_float else 0)
    remark = f"Its op declares a tolerance of {tolerance:g}" if tolerance > usual else None
    if own.error and own.max_abs and own.finding is None and own.exceeds(tolerance):
        noise = rounding_noise(reference.tensor_named(pair.source), expected, reference.load)
        if own.max_abs <= noise:
            tolerance = own.error * noise / own.max_abs
            remark = f"The result is so small that rounding, up to {noise:.0e}, sets the tolerance"
    layer = replace(
        layer,
        error=drift.error,
        local_error=own.error,
        max_abs=drift.max_abs,
        cosine=drift.cosine,
        tolerance=tolerance,
        snr=own.snr,
    )
    overflow = _overflow(expected) if pair.half == "everything" and is_float else None
    if overflow or own.exceeds(tolerance):
        return replace(layer, status="fault", note=overflow or own.finding), drift
    if own.proves_nothing:
        return replace(layer, note=own.weakness), drift
    if name not in whole.files:
        return replace(
            layer, status="inherited", note=f"Not reached in the uncut run: {whole.failures[name][0]}"
        ), drift
    turned = (
        f"This output has the source's axes in the order {list(pair.axes)}" if pair.is_output and pair.axes else None
    )
    note = drift.finding or own.weakness or turned or remark or caveat(node)
    return replace(layer, status="inherited" if drift.exceeds(tolerance) else "ok", note=note), drift


def _overflow(expected: np.ndarray) -> str | None:
    """By the reference, since a read-back computes in float32 where the device will not."""
    largest = largest_finite(expected)
    return (
        f"It overflows float16: it reaches {largest:.3g}, over {LARGEST_HALF:.0f}" if largest > LARGEST_HALF else None
    )


def _gaps(pairs: list[Pair], layers: list[Layer], whole: Capture) -> tuple[str, ...]:
    """What keeps the verdict from being `match`, faults aside."""
    gaps = [
        f"The output {layer.source} was not compared. {layer.note}"
        for pair, layer in zip(pairs, layers, strict=True)
        if pair.is_output and (layer.status == "unchecked" or (layer.converted and layer.converted not in whole.files))
    ]
    gaps += dict.fromkeys(pair.gap.reason for pair in pairs if pair.gap and pair.gap.kind == "hidden")
    if whole.whole_run_error:
        gaps.append(f"The converted model does not run as a whole. {whole.whole_run_error}")
    return tuple(gaps)
