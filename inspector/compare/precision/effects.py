"""Each layer's effect on the outputs: its own error alone is added to the float twin, and followed to the end."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.precision.costs import mean_snr, noise_of
from inspector.compare.trial import Trial
from inspector.files import ScratchFolder, reporting_a_full_disk
from inspector.graph.boundary import tensors_by_name
from inspector.graph.cloning import clone_model
from inspector.graph.nodes import graph_of
from inspector.workers.expectations import Expectation
from inspector.workers.measure import unmasked
from inspector.workers.runner import Runner
from inspector.workers.tensor_files import Stored

_ERROR, _DISTURBED = "⟨error⟩ {}", "⟨disturbed⟩ {}"


def disturbable(trial: Trial, pairs: Sequence[Pair]) -> Runner | None:
    """The twin, with an input for each of these layers that is added to its result. One session then serves all.

    None if its graph cannot be changed. Each layer is then fed its own result with the error in it.
    """
    if trial.subject.run_edited is None:
        return None
    model = clone_model(trial.subject.model, trial.progress)
    tensors = tensors_by_name(model.graph)
    for value, name in ((tensors[pair.converted], pair.converted) for pair in pairs):
        error, maker = (
            ir.Value(name=_ERROR.format(name), type=value.type or ir.TensorType(ir.DataType.FLOAT)),
            value.producer(),
        )
        disturbed = ir.Value(name=_DISTURBED.format(name), type=value.type)
        assert maker is not None
        value.replace_all_uses_with(disturbed, replace_graph_outputs=True)
        graph_of(maker).insert_after(maker, ir.node("Add", [value, error], outputs=[disturbed], name=disturbed.name))
        model.graph.inputs.append(error)
    return trial.subject.run_edited(model)


def output_noises(trial: Trial, pairing: Pairing, pairs: Sequence[Pair], twin: Runner | None) -> dict[Pair, float]:
    """For each layer, the noise that it leaves in the worst output, as a share of the signal."""
    scratch = ScratchFolder()
    names, folder, progress = [pair.converted for pair in pairs], scratch.path, trial.progress
    own = trial.run(trial.feeds(pairing.cuts, names), names, trial.subject.as_rounded, folder=folder / "own").files
    ends = (pair.converted for pair in pairing.pairs if pair.is_output and pair.node is not None)
    outputs = [_DISTURBED.format(name) if twin and name in names else name for name in ends]
    runner, feeds = twin or trial.subject.runner, trial.feeds(pairing.given)
    feeds |= _no_errors(trial, pairs, folder) if twin else {}
    calm = runner.run(feeds, outputs if twin else [*names, *outputs], progress, folder=folder / "calm")
    floats = (name for name in outputs if name in calm.files and calm.dtypes[name].kind == "f")
    expected, noises = [Expectation(name, Stored(calm.files[name])) for name in floats], {}
    for number, pair in enumerate((pair for pair in pairs if pair.converted in own), 1):
        progress.report(f"Following the error of layer {number} of {len(pairs)} to the outputs")
        name, error = pair.converted, _error_of(pair, np.load(own[pair.converted]), trial)
        if error is None or not (twin or name in calm.files):
            continue
        fed = error if twin else np.load(calm.files[name]) + error
        with reporting_a_full_disk():
            np.save(folder / "fed.npy", fed)
        disturbed = feeds | {_ERROR.format(name) if twin else name: Stored(folder / "fed.npy")}
        found = runner.run(disturbed, outputs, progress, expectations=expected).differences
        found += [each.against(fed) for each in expected if each.name == name]  # only its readers see what is fed
        noises[pair] = max((noise_of(mean_snr([each])) for each in found if each), default=0.0)
    return noises


def _no_errors(trial: Trial, pairs: Sequence[Pair], folder: Path) -> dict[str, Stored]:
    feeds = {}
    with reporting_a_full_disk():
        for pair in pairs:
            shape, dtype = trial.reference.shape(pair.origin), trial.reference.dtypes[pair.source]
            np.save(file := folder / f"zero{len(shape)}{dtype}.npy", np.zeros([1] * len(shape), dtype))
            feeds[_ERROR.format(pair.converted)] = Stored(file)
    return feeds


def _error_of(pair: Pair, actual: np.ndarray, trial: Trial) -> np.ndarray | None:
    """What rounding its weights and its result does to the layer."""
    reference = trial.reference.stored(pair.origin).load()
    if actual.shape != reference.shape:
        return None
    with np.errstate(all="ignore"):
        error = (pair.held.rounded(actual) if pair.held else actual) - reference
        matters = np.isfinite(reference) if (rest := unmasked(reference)) is None else rest
        return np.where(matters, error, 0).astype(reference.dtype)
