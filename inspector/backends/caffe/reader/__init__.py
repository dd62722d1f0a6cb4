"""Read a Caffe model: a .prototxt with its .caffemodel, or either alone."""

from functools import partial
from pathlib import Path

from inspector.backends.base import Choice, ModelFile, Reader
from inspector.backends.caffe.format.net import Net, load_net
from inspector.backends.caffe.reader.graph import build_model, is_known, lacks_weights
from inspector.backends.caffe.reader.interface import settle_inputs
from inspector.errors import InspectorError
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

CAFFE_INTERPRETER = Worker("our NumPy interpreter of Caffe", "inspector.backends.caffe.worker")

_WEIGHTS = ".caffemodel"
_NAMES_SHOWN = 4
_NAME_THEM = "Name the file with --weights, or File > Choose weights"


def _read(choice: Choice, progress: Progress) -> ModelFile:
    path, missing = choice.path, None
    if path.suffix.lower() != _WEIGHTS:
        weights, missing = (choice.weights, None) if choice.weights else _weights_beside(path)
    elif choice.weights is None:
        weights = path
    else:
        raise InspectorError("a .caffemodel holds its own weights. To use others, open the .prototxt.")
    net = load_net(path, weights)
    model = build_model(net, is_outline=weights is None)
    return ModelFile(
        path,
        "Caffe",
        model,
        Runner(CAFFE_INTERPRETER, path, {"weights": weights and str(weights.resolve())}),
        partial(settle_inputs, (weights or path).name),
        files=(weights,) if weights else (),
        view_only=f"{missing}. {_NAME_THEM}" if missing and any(map(lacks_weights, net.layers)) else None,
        remarks=_remarks(net, None if choice.weights or not weights or weights.stem == path.stem else weights),
    )


def _weights_beside(path: Path) -> tuple[Path | None, str | None]:
    """The .caffemodel of the same name, or else the only one in the folder. Without either, why not."""
    found = sorted(file for file in path.parent.iterdir() if file.suffix.lower() == _WEIGHTS)
    found = [file for file in found if file.stem.lower() == path.stem.lower()] or found
    if len(found) == 1:
        return found[0], None
    others = f", and it could be any of {_some([file.name for file in found])}" if found else ""
    return None, f"its weights file {path.stem}{_WEIGHTS} is missing{others}"


def _remarks(net: Net, guessed: Path | None) -> tuple[str, ...]:
    remarks = [f"The weights are from {guessed.name}, the only .caffemodel beside the network"] if guessed else []
    if net.left_out:
        remarks.append(f"Left out, as only for training: {_some(net.left_out)}")
    known = [layer for layer in net.layers if is_known(layer) and not layer.problem]
    if ignored := [f"{name} in {layer.name}" for layer in known for name in layer.unknown]:
        remarks.append(f"Both the conversion and the reference ignore these fields of a fork: {_some(ignored)}")
    if live := [layer.name for layer in net.layers if layer.parameters.get("use_global_stats") is False]:
        remarks.append(f"With use_global_stats off, each batch's own statistics are used in {_some(live)}")
    return tuple(remarks)


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


READER = Reader(("*.prototxt", f"*{_WEIGHTS}"), _read, weights=(f"*{_WEIGHTS}",))
