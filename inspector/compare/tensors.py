"""The tensors behind a report: one layer's to look at, all in one archive, or one layer to attach to a bug report."""

import io
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.compare.excerpts import compute, part_for
from inspector.compare.pairing.finding import pairing_of
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.reports.numbers import error_text
from inspector.compare.reports.report import Layer
from inspector.compare.trial import Trial
from inspector.errors import InspectorError
from inspector.graph.nodes import name_of
from inspector.graph.shapes import set_shape, set_type
from inspector.workers.tensor_files import write_arrays

_ELEMENTS_AT_ONCE = 2**26


def layer_tensors(trial: Trial, layer: Layer, is_local: bool) -> tuple[np.ndarray, np.ndarray]:
    """The reference and the converted tensor, in the converted layout."""
    pairing = pairing_of(trial)
    pair = pair_of(layer, pairing, trial)
    if not is_local and (whole := trial.accumulated_arrays(pairing, [pair])):
        actual: np.ndarray | None = whole[pair]
    elif (
        actual := compute(trial, pair.converted, pairing.cuts if is_local else pairing.given)
    ) is not None and pair.held:
        actual = pair.held.rounded(actual)
    if actual is None:
        raise InspectorError(f"{layer.converted} cannot be computed. {layer.note or ''}".strip())
    return np.array(trial.reference.stored(pair.origin).load()), actual


def write_archive(path: Path, trial: Trial) -> None:
    """Each pair as `reference/NAME` and `converted/NAME` of an .npz."""
    pairing = pairing_of(trial)
    with zipfile.ZipFile(path, "w") as archive:
        for batch in _batches(trial, pairing):
            for pair, actual in trial.accumulated_arrays(pairing, batch).items():
                name = re.sub(r"\.(?=\.)|[\\\0]", "_", pair.converted)  # unpacking it must not leave the folder
                sides = {"reference": trial.reference.stored(pair.origin).load(), "converted": actual}
                for side, array in sides.items():
                    if (key := f"{side}/{name}.npy") not in archive.NameToInfo:
                        with archive.open(key, "w", force_zip64=True) as entry:
                            np.save(entry, array)


def write_reproduction(path: Path, trial: Trial, layer: Layer) -> None:
    """A .zip with one layer as a model, its inputs, and the output that it should give."""
    if trial.subject.run_edited is None:
        raise InspectorError("Only a layer of a model in ONNX can be cut out.")
    pairing, reference = pairing_of(trial), trial.reference
    pair = pair_of(layer, pairing, trial)
    part = part_for(trial, pair.converted, pairing.cuts)
    feeds = trial.feeds(pairing.cuts, [pair.converted])
    inputs = {name: feeds[name].load() for name in map(name_of, part.graph.inputs)}
    for value, array in zip(part.graph.inputs, inputs.values(), strict=True):
        set_type(value, value.dtype or ir.DataType.from_numpy(array.dtype))
        set_shape(value, array.shape)
    runner, source = trial.subject.run_edited(part), reference.source.file.path.name
    runner.prepare(trial.progress)
    about = (
        f"model.onnx computes {layer.converted}, which should equal {layer.source} of {source}.\n"
        f"inputs.npz and expected.npz were computed by {reference.engine}.\n"
        f"Local error {error_text(layer.local_error)}, tolerance {error_text(layer.tolerance)}. {layer.note or ''}\n"
    )
    expected = {pair.converted: reference.stored(pair.origin).load()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(runner.file, "model.onnx")
        archive.writestr("README.txt", about)
        for name, arrays in (("inputs.npz", inputs), ("expected.npz", expected)):
            write_arrays(buffer := io.BytesIO(), arrays)
            archive.writestr(name, buffer.getvalue())


def _has_tensors(pair: Pair, trial: Trial) -> bool:
    return pair.node is not None and not pair.gap and has_reference(pair.origin, trial.reference)


def pair_of(layer: Layer, pairing: Pairing, trial: Trial) -> Pair:
    """On another sample, the search may have chosen another of several equal source tensors."""
    pairs = [pair for pair in pairing.pairs if pair.converted == layer.converted and _has_tensors(pair, trial)]
    if not pairs:
        raise InspectorError(f"{layer.source or layer.converted} was not compared, so it has no tensors.")
    return min(pairs, key=lambda pair: pair.source != layer.source)


def _batches(trial: Trial, pairing: Pairing) -> Iterator[list[Pair]]:
    """Few enough at a time to fit in memory."""
    batch, count = [], 0
    for pair in (pair for pair in pairing.pairs if _has_tensors(pair, trial)):
        batch.append(pair)
        if (count := count + math.prod(trial.reference.shapes[pair.source])) > _ELEMENTS_AT_ONCE:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch
