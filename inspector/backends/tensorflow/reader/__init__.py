"""Read TensorFlow models. A GraphDef is read without TensorFlow; the other kinds are frozen into one by a worker."""

from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from inspector import limits
from inspector.backends.base import Choice, ModelFile, Reader
from inspector.backends.protobuf.wire import parse_into
from inspector.backends.tensorflow.reader.graph import build_model
from inspector.backends.tensorflow.reader.interface import settle_inputs
from inspector.backends.tensorflow.reader.layers import mark_layers
from inspector.backends.tensorflow.reader.schema import GraphDef
from inspector.errors import InspectorError, SignatureNeeded, first_line
from inspector.files import ScratchFolder
from inspector.graph.boundary import drop_nodes, start_at, tensors_by_name
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

TENSORFLOW = Worker(
    "TensorFlow",
    "inspector.backends.tensorflow.worker",
    TF_CPP_MIN_LOG_LEVEL="3",
    TF_ENABLE_ONEDNN_OPTS="0",  # the same kernels on every processor
    KERAS_BACKEND="tensorflow",
    KERAS_HOME="{scratch}",
)

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_DEFAULT_SIGNATURE = "serving_default"


def _read_graph_def(path: Path, progress: Progress) -> ModelFile:
    graph_def = GraphDef()
    try:
        parse_into(graph_def, path.read_bytes(), progress)
    except DecodeError as error:
        raise InspectorError("it is not a TensorFlow GraphDef, or it is cut short.") from error
    return ModelFile(path, "TensorFlow", build_model(graph_def), Runner(TENSORFLOW, path), settle_inputs)


def _read_text_graph_def(path: Path) -> ModelFile:
    try:
        text = path.read_text("utf-8-sig")
        limits.check_node_count(text.count("node {"))  # parsing text is slow
        graph_def = text_format.Parse(text, GraphDef(), allow_unknown_field=True)
    except UnicodeDecodeError as error:
        raise InspectorError("it is not UTF-8 text. Save it as UTF-8, or name it .pb if it is binary.") from error
    except text_format.ParseError as error:
        raise InspectorError(f"it is not a GraphDef in text form, at line {first_line(error)}") from error
    return ModelFile(
        path, "TensorFlow", build_model(graph_def), Runner(TENSORFLOW, path, {"is_text": True}), settle_inputs
    )


def _is_saved_model(path: Path) -> bool:
    return path.name in _SAVED_MODEL_FILES or any((path / name).is_file() for name in _SAVED_MODEL_FILES)


def _read_saved_model(choice: Choice, progress: Progress) -> ModelFile:
    folder, signature = choice.path if choice.path.is_dir() else choice.path.parent, choice.signature
    progress.report("Starting TensorFlow")
    names = tuple(TENSORFLOW.call("signature_names", progress, path=str(folder.resolve())))
    if not names:
        raise InspectorError("it has no signatures. Save it again with `signatures=`.")
    if signature is None:
        signature = names[0] if len(names) == 1 else _DEFAULT_SIGNATURE
    if signature not in names:
        raise SignatureNeeded(
            f"it has no signature {signature}. Choose with --signature from: {', '.join(names)}.", names
        )
    return _read_frozen(folder, "TensorFlow", signature, names, progress)


def _read_keras(choice: Choice, progress: Progress) -> ModelFile:
    return _read_frozen(choice.path, "Keras", None, (), progress)


def _read_frozen(
    path: Path, framework: str, signature: str | None, names: tuple[str, ...], progress: Progress
) -> ModelFile:
    progress.report(f"Freezing {path.name} in TensorFlow")
    scratch = ScratchFolder()
    file = scratch.path / "frozen.pb"
    original = {"path": str(path.resolve()), "signature": signature, "frozen_file": str(file)}
    ends = TENSORFLOW.call("freeze", progress, **original)
    model = _read_graph_def(file, progress).model
    graph, tensors = model.graph, tensors_by_name(model.graph)
    graph.outputs[:] = [tensors[tensor] for tensor in ends["outputs"].values()]
    placeholders = [tensors[tensor] for tensor in ends["inputs"].values()]
    for value in placeholders:
        start_at(graph, value)
    drop_nodes(graph, [node for value in placeholders if (node := value.producer()) is not None])
    if ends["layers"]:
        mark_layers(graph, ends["layers"])
    aliases = ends["inputs"] | ends["outputs"]
    for value, key in zip((*graph.inputs, *graph.outputs), aliases, strict=True):
        value.name = key
    runner = Runner(TENSORFLOW, file, {"aliases": aliases, "original": list(original.values())}, scratch)
    files = (*(path / name for name in _SAVED_MODEL_FILES), *path.glob("variables/*")) if path.is_dir() else ()
    return ModelFile(path, framework, model, runner, settle_inputs, names, signature, files)


READERS = (
    Reader((), _read_saved_model, _is_saved_model, takes_signature=True),
    Reader(("*.pb",), lambda choice, progress: _read_graph_def(choice.path, progress)),
    Reader(("*.pbtxt",), lambda choice, progress: _read_text_graph_def(choice.path)),
    Reader(("*.keras", "*.h5", "*.hdf5"), _read_keras),
)
