"""Freeze a SavedModel of TensorFlow 1 or 2.

Both kinds hold a plain graph with a saver, so we read that and skip the Python objects, which often fail to load in
another version. Of the file's own set-up code only the restoring of variables is run, and only after a check.
"""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.saved_model import loader_impl

from inspector.backends.tensorflow.worker.inlining import inlined
from inspector.backends.tensorflow.worker.loaded import Loaded
from inspector.backends.tensorflow.worker.running import session_config
from inspector.backends.tensorflow.worker.safety import why_not_run
from inspector.backends.tensorflow.worker.saved_tables import fill_tables
from inspector.backends.tensorflow.worker.tables import with_tables
from inspector.errors import InspectorError, first_line

v1 = tf.compat.v1


def _meta_graph(folder: Path) -> Any:
    try:
        graphs = loader_impl.parse_saved_model(str(folder)).meta_graphs
    except OSError as error:
        raise InspectorError("its saved_model file is not a SavedModel, or it is cut short.") from error
    if not graphs:
        raise InspectorError("its saved_model file holds no graph.")
    return next((graph for graph in graphs if list(graph.meta_info_def.tags) == ["serve"]), graphs[0])


def signature_names(path: str) -> list[str]:
    return sorted(name for name in _meta_graph(Path(path)).signature_def if not name.startswith("__saved_model"))


def load_saved_model(folder: Path, signature_name: str) -> Loaded:
    meta = _meta_graph(folder)
    signature = meta.signature_def[signature_name]
    given, results = ({key: side[key].name for key in sorted(side)} for side in (signature.inputs, signature.outputs))
    if odd := [key for key, tensor in (*given.items(), *results.items()) if not tensor]:
        raise InspectorError(f"{odd[0]} in its signature is sparse or ragged, and only dense tensors are supported.")
    for node in meta.graph_def.node:
        node.device = ""
    session = _restored(meta, folder)
    graph_def, inputs, outputs = _with_own_ends(meta.graph_def, signature, results)
    ends = [tensor.removesuffix(":0") for tensor in (*outputs.values(), *inputs.values())]
    frozen = v1.graph_util.convert_variables_to_constants(session, inlined(graph_def, ends), ends)
    frozen = with_tables(frozen, fill_tables(meta, folder, session, frozen))
    is_stateful = bool(meta.saver_def.restore_op_name) and any(node.op.startswith("Assign") for node in frozen.node)

    def run(arrays: dict[str, Any]) -> dict[str, Any]:
        values = session.run(list(results.values()), {given[key]: array for key, array in arrays.items()})
        if is_stateful:  # every sample starts from the saved state
            session.run(
                meta.saver_def.restore_op_name,
                {meta.saver_def.filename_tensor_name: str(folder / "variables" / "variables")},
            )
        return dict(zip(outputs, values, strict=True))

    return Loaded(frozen, inputs, outputs, run)


def _restored(meta: Any, folder: Path) -> Any:
    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(meta.graph_def, name="")
    except (tf.errors.OpError, ValueError) as error:
        raise InspectorError(f"TensorFlow cannot load it: {first_line(error)}") from error
    session, saver = v1.Session(graph=graph, config=session_config()), meta.saver_def
    nodes = [*meta.graph_def.node, *(node for each in meta.graph_def.library.function for node in each.node_def)]
    has_state = any(node.op.startswith("Var") for node in meta.graph_def.node)
    if not saver.restore_op_name or not (has_state or any(node.op == "MutableHashTableV2" for node in nodes)):
        return session
    if not (folder / "variables" / "variables.index").is_file():
        raise InspectorError("its weights, variables/variables.index, are missing.")
    for node in v1.graph_util.extract_sub_graph(meta.graph_def, [saver.restore_op_name.split(":")[0]]).node:
        if reason := why_not_run(node, meta.graph_def.library, is_restoring=True):
            raise InspectorError(f"restoring its variables is not safe: {reason}.")
    try:
        session.run(saver.restore_op_name, {saver.filename_tensor_name: str(folder / "variables" / "variables")})
    except tf.errors.OpError as error:
        said = next((line for line in error.message.splitlines()[::-1] if "variables" in line), error.message)
        raise InspectorError(f"its variables cannot be read: {first_line(OSError(said))}") from error
    return session


def _with_own_ends(source: Any, signature: Any, results: dict[str, str]) -> tuple[Any, dict[str, str], dict[str, str]]:
    """A signature may start at an inner tensor or name one tensor twice, so every key gets a node of its own."""
    graph_def = v1.GraphDef()
    graph_def.CopyFrom(source)
    inputs = {key: f"signature_input_{index}:0" for index, key in enumerate(sorted(signature.inputs))}
    outputs = {}
    for index, (key, tensor) in enumerate(results.items()):
        node = graph_def.node.add(name=f"signature_output_{index}", op="Identity", input=[tensor])
        node.attr["T"].type = tf.as_dtype(signature.outputs[key].dtype).base_dtype.as_datatype_enum
        outputs[f"{key}_output" if key in inputs else key] = f"{node.name}:0"
    renamed = {signature.inputs[key].name: tensor for key, tensor in inputs.items()}
    for node in graph_def.node:
        node.input[:] = [renamed.get(text if ":" in text else f"{text}:0", text) for text in node.input]
    for key, tensor in inputs.items():
        node = graph_def.node.add(name=tensor.removesuffix(":0"), op="Placeholder")
        node.attr["dtype"].type = signature.inputs[key].dtype
        node.attr["shape"].shape.CopyFrom(signature.inputs[key].tensor_shape)
    return graph_def, inputs, outputs
