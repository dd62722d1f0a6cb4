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
from inspector.backends.tensorflow.worker.running import run_graph
from inspector.backends.tensorflow.worker.safety import why_not_run
from inspector.backends.tensorflow.worker.saved_models import load_saved_model, signature_names
from inspector.workers.tensor_files import Results, load_tensor

__all__ = ["capture", "freeze", "signature_names"]


@functools.lru_cache(maxsize=1)
def _load(path: str, signature: str | None, frozen_file: str) -> Loaded:
    """`frozen_file` is new each time a model is opened, so a model that changed on disk is read again."""
    return load_keras(Path(path)) if signature is None else load_saved_model(Path(path), signature)


def freeze(path: str, signature: str | None, frozen_file: str) -> dict[str, Any]:
    """Write a SavedModel or a Keras model as a GraphDef. Returns its inputs and outputs, as key and tensor."""
    loaded = _load(path, signature, frozen_file)
    Path(frozen_file).write_bytes(loaded.graph_def.SerializeToString())
    return {"inputs": loaded.inputs, "outputs": loaded.outputs}


def capture(
    model: str,
    feeds: dict[str, Any],
    fetch: list[str],
    folder: str,
    is_text: bool = False,
    aliases: dict[str, str] | None = None,
    original: Sequence[Any] = (),
) -> dict[str, Any]:
    """`aliases` gives the tensors that go by a key. `original` is what `freeze` was called with, if it was."""
    graph_def = tf.compat.v1.GraphDef()
    if is_text:
        text_format.Parse(Path(model).read_text("utf-8-sig"), graph_def, allow_unknown_field=True)
    else:
        graph_def.ParseFromString(Path(model).read_bytes())
    arrays, results = {name: np.array(load_tensor(*stored)) for name, stored in feeds.items()}, Results(folder)
    tensors = {name: (aliases or {}).get(name, name) for name in (*arrays, *fetch)}
    values, reasons = run_graph(graph_def, {tensors[n]: a for n, a in arrays.items()}, [tensors[n] for n in fetch])
    for name in fetch:
        if tensors[name] in values:
            results.add(name, values[tensors[name]])
        else:
            results.failures[name] = (reasons[tensors[name]], False)
    if original and not results.failures.keys() & (aliases or {}).keys():
        _take_outputs_from(_load(*original), arrays, results)
    return results.reply(f"TensorFlow {tf.__version__}")


def _take_outputs_from(loaded: Loaded, arrays: dict[str, np.ndarray], results: Results) -> None:
    """Freezing is a conversion too, so the outputs that count are those of the model as it was saved."""
    graph_def = loaded.graph_def
    is_whole = arrays.keys() == loaded.inputs.keys() and results.files.keys() >= loaded.outputs.keys()
    others = (node for node in graph_def.node if not node.op.startswith("Assign"))  # it may set its own variables
    if not is_whole or any(why_not_run(node, graph_def.library) for node in others):
        return
    if any("Random" in node.op or "Sample" in node.op for node in graph_def.node):
        return  # a second run would draw other numbers than the layers saw
    try:
        outputs = loaded.run(arrays)
    except tf.errors.OpError:
        return  # such as channels-first on a CPU, which only the frozen graph can be adapted for
    for name, array in outputs.items():
        results.add(name, array)
