"""Everything that needs TensorFlow itself. Imported in a worker process only."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

from inspector.backends.tensorflow.worker.keras_files import load_keras
from inspector.backends.tensorflow.worker.loaded import Loaded
from inspector.backends.tensorflow.worker.rounded_runs import differ_by_rounding
from inspector.backends.tensorflow.worker.running import Graph
from inspector.backends.tensorflow.worker.safety import why_not_run
from inspector.backends.tensorflow.worker.saved_models import load_saved_model, signature_names
from inspector.backends.tensorflow.worker.tables import contents_in, is_table_part
from inspector.workers.memory import remembered
from inspector.workers.results import Results, captures

__all__ = ["capture", "freeze", "signature_names"]


@functools.lru_cache(maxsize=1)
def _load(path: str, signature: str | None, frozen_file: str) -> Loaded:
    """`frozen_file` is new each time a model is opened, so a model that changed on disk is read again."""
    return load_keras(Path(path)) if signature is None else load_saved_model(Path(path), signature)


def freeze(path: str, signature: str | None, frozen_file: str) -> dict[str, Any]:
    """Write a SavedModel or a Keras model as a GraphDef. Returns its inputs and outputs, as key and tensor."""
    loaded = _load(path, signature, frozen_file)
    Path(frozen_file).write_bytes(loaded.graph_def.SerializeToString())
    return {"inputs": loaded.inputs, "outputs": loaded.outputs, "layers": loaded.layers}


@remembered
def _graph(path: Path, is_text: bool, fed: tuple[str, ...]) -> Graph:
    graph_def = tf.compat.v1.GraphDef()
    if is_text:
        text_format.Parse(path.read_text("utf-8-sig"), graph_def, allow_unknown_field=True)
    else:
        graph_def.ParseFromString(path.read_bytes())
    return Graph(graph_def, fed)


@captures
def capture(
    model: Path,
    feeds: dict[str, np.ndarray],
    fetch: list[str],
    results: Results,
    is_text: bool = False,
    aliases: dict[str, str] | None = None,
    original: Sequence[Any] = (),
) -> str:
    """`aliases` gives the tensors that go by a key. `original` is what `freeze` was called with, if it was."""
    tensors = {name: (aliases or {}).get(name, name) for name in (*feeds, *fetch)}
    graph = _graph(model, is_text, tuple(tensors[name] for name in feeds))
    values, reasons = graph.compute(list(feeds.values()), [tensors[name] for name in fetch])
    for name in fetch:
        if tensors[name] in values:
            results.add(name, _in_pairs(values[tensors[name]]))
        else:
            results.failures[name] = (reasons[tensors[name]], False)
    if original and not results.failures.keys() & (aliases or {}).keys():
        _take_outputs_from(_load(*original), feeds, results)
    return f"TensorFlow {tf.__version__}"


def _in_pairs(tensor: Any) -> Any:
    """Complex numbers get a last axis for their two parts, which is how ONNX holds them."""
    return np.stack([tensor.real, tensor.imag], -1) if np.iscomplexobj(tensor) else tensor


def _take_outputs_from(loaded: Loaded, arrays: dict[str, np.ndarray], results: Results) -> None:
    """Freezing is a conversion too, so the outputs that count are those of the model as it was saved."""
    graph_def = loaded.graph_def
    is_whole = arrays.keys() == loaded.inputs.keys() and results.arrays.keys() >= loaded.outputs.keys()
    others = (node for node in graph_def.node if not node.op.startswith("Assign"))  # it may set its own variables
    tables = contents_in(graph_def)
    if not is_whole or any(why_not_run(node, graph_def.library) for node in others if not is_table_part(node, tables)):
        return
    if any("Random" in node.op or "Sample" in node.op for node in graph_def.node):
        return  # a second run would draw other numbers than the layers saw
    try:
        outputs = loaded.run(arrays)
    except tf.errors.OpError:
        return  # such as channels-first on a CPU, which only the frozen graph can be adapted for
    saved = {name: _in_pairs(array) for name, array in outputs.items()}
    if not differ_by_rounding(loaded, arrays, results.arrays, saved):
        for name, array in saved.items():
            results.add(name, array)
