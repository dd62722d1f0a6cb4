"""One layer on its own: its tensors, or an archive to attach to a bug report."""

import io
import zipfile
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.backends.onnx.target.writing import write_onnx
from inspector.compare.pairing.pairs import Pair, pair_tensors
from inspector.compare.reference import Reference
from inspector.compare.reports.report import Layer, error_text
from inspector.compare.verification import feeds_at_cuts, feeds_of_uncut_run
from inspector.errors import InspectorError
from inspector.files import ScratchFolder, staged
from inspector.graph.boundary import tensors_by_name
from inspector.graph.excerpts import excerpt
from inspector.graph.nodes import name_of
from inspector.graph.shapes import set_shape, set_type
from inspector.progress import Progress
from inspector.workers.runner import ONNX_RUNTIME, Runnable
from inspector.workers.tensor_files import load_tensor


def _pair_of(layer: Layer, pairs: list[Pair], reference: Reference) -> Pair:
    pair = next((each for each in pairs if (each.source, each.converted) == (layer.source, layer.converted)), None)
    if pair is None or pair.node is None or pair.gap or pair.source not in reference.files:
        raise InspectorError(f"{layer.source} was not compared, so it has no tensors.")
    return pair


def run_up_to(reference: Reference, model: ir.Model, layer: Layer, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The layer's reference, and its tensor in the uncut run."""
    pairs, tensors = pair_tensors(reference.source.model, model), tensors_by_name(model.graph)
    pair, given = _pair_of(layer, pairs, reference), feeds_of_uncut_run(reference, model, pairs)
    scratch = ScratchFolder()
    file = scratch.path / "model.onnx"
    write_onnx(excerpt(model, [tensors[pair.converted]], {tensors[name] for name in given}), file)
    run = Runnable(ONNX_RUNTIME, file).capture(given, [pair.converted], scratch.path, progress)
    if pair.converted not in run.files:
        raise InspectorError(f"{layer.converted} cannot be computed. {run.failures[pair.converted].reason}")
    return np.array(load_tensor(reference.files[pair.source], pair.axes)), np.load(run.files[pair.converted])


def write_reproduction(path: Path, reference: Reference, model: ir.Model, layer: Layer) -> None:
    pairs, tensors = pair_tensors(reference.source.model, model), tensors_by_name(model.graph)
    pair = _pair_of(layer, pairs, reference)
    cuts = feeds_at_cuts(reference, model, pairs)
    part = excerpt(model, [tensors[pair.converted]], {tensors[name] for name in cuts})
    inputs = {name: load_tensor(*cuts[name]) for name in map(name_of, part.graph.inputs)}
    for value, array in zip(part.graph.inputs, inputs.values(), strict=True):
        set_type(value, value.dtype or ir.DataType.from_numpy(array.dtype))
        set_shape(value, array.shape)
    scratch = ScratchFolder()
    write_onnx(part, scratch.path / "model.onnx")
    about = (
        f"model.onnx computes {layer.converted}, which should equal {layer.source} of {reference.source.path.name}.\n"
        f"inputs.npz and expected.npz were computed by {reference.engine}.\n"
        f"Error {error_text(layer.local_error)}, tolerance {error_text(layer.tolerance)}. {layer.note or ''}\n"
    )
    expected = {pair.converted: load_tensor(reference.files[pair.source], pair.axes)}
    with staged(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(scratch.path / "model.onnx", "model.onnx")
        archive.writestr("README.txt", about)
        for name, arrays in (("inputs.npz", inputs), ("expected.npz", expected)):
            np.savez(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
            archive.writestr(name, buffer.getvalue())
