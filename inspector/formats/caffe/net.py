"""The network that runs at inference time: its layers with their weights, and a name of its own for every tensor."""

from dataclasses import dataclass, replace
from pathlib import Path

from inspector.errors import InspectorError
from inspector.formats.caffe.fields import Fields
from inspector.formats.caffe.layers import Layer, read_binary, read_text
from inspector.names import Names

_SOFTMAX_LOSS = "SoftmaxWithLoss"


@dataclass(frozen=True)
class Net:
    inputs: dict[str, list[int] | None]
    layers: list[Layer]
    """In running order. A blob's last value has its name, and earlier ones are `blob@layer`."""
    outputs: list[str]
    left_out: list[str]
    """The names of the training heads."""


def load_net(structure: Path, weights: Path | None) -> Net:
    """`structure` is a .prototxt, or the .caffemodel that `weights` is too."""
    if structure == weights:
        listed = read_binary(structure, with_parameters=True)
        # A snapshot holds only the layers of its phase, so it has none to take the place of those for training.
        layers = listed if all(_is_in("TRAIN", layer) for layer in listed) else _for_inference(listed)
    else:
        listed = read_text(structure)
        layers = _for_inference(listed)
        if weights is not None:
            _attach_weights(layers, weights)
    if not any(layer.bottoms for layer in layers):
        raise InspectorError("it is not a Caffe network: it has no layers.")
    return _connect(layers, _input_shapes(listed) | _input_shapes(layers))


def _for_inference(layers: list[Layer]) -> list[Layer]:
    return [layer for layer in layers if _is_in("TEST", layer)]


def _is_in(phase: str, layer: Layer) -> bool:
    def holds(rule: Fields) -> bool:
        is_level_zero = rule.get("min_level", 0) <= 0 <= rule.get("max_level", 0)
        return rule.get("phase", phase) == phase and is_level_zero and not rule.get("stage")

    return any(map(holds, layer.include)) if layer.include else not any(map(holds, layer.exclude))


def _attach_weights(layers: list[Layer], weights: Path) -> None:
    try:
        stored = {layer.name: layer.blobs for layer in read_binary(weights, with_parameters=False) if layer.blobs}
    except InspectorError as error:
        raise InspectorError(f"{weights.name} cannot be read: {error}") from error
    for layer in layers:
        layer.blobs = stored.get(layer.name, layer.blobs)


def _is_input(layer: Layer) -> bool:
    """Whatever a data layer would load or compute is for the user to feed."""
    return not layer.bottoms and layer.type != "Parameter"


def _input_shapes(layers: list[Layer]) -> dict[str, list[int] | None]:
    shapes: dict[str, list[int] | None] = {}
    for layer in filter(_is_input, layers):
        declared = layer.parameters.get("shape", ()) if layer.type in ("Input", "DummyData") else ()
        given = [shape.get("dim") for shape in declared]
        if layer.type == "MemoryData":
            given = [[layer.parameters.get(axis, 0) for axis in ("batch_size", "channels", "height", "width")], None]
        given = given * len(layer.tops) if len(given) == 1 else given + [None] * len(layer.tops)
        shapes.update(zip(layer.tops, given, strict=False))
    return shapes


def _is_training_head(layer: Layer) -> bool:
    is_measure = layer.type.endswith(("Loss", "Accuracy")) or layer.type in ("Silence", "DetectionEvaluate")
    return is_measure and layer.type != _SOFTMAX_LOSS


def _connect(listed: list[Layer], shapes: dict[str, list[int] | None]) -> Net:
    listed = [layer for layer in listed if not _is_input(layer)]
    last_writers = {top: layer for layer in listed for top in layer.tops}
    names, latest = Names(), {name: name for name in shapes}
    names.taken.update(shapes, last_writers)
    layers, unread, predictions, measures = list[Layer](), dict[str, None](), list[str](), set[str]()
    for layer in listed:
        if missing := [name for name in layer.bottoms if name not in latest]:
            raise InspectorError(f"the layer {layer.name} reads {missing[0]}, which no earlier layer writes.")
        bottoms, tops = [latest[name] for name in layer.bottoms], []
        for top in layer.tops or ([layer.name] if layer.type == _SOFTMAX_LOSS else []):
            is_last = last_writers.get(top) is layer and top not in shapes and top not in tops
            latest[top] = top if is_last else names.claim(f"{top}@{layer.name}")
            tops.append(latest[top])
        for name in bottoms:
            unread.pop(name, None)
        if _is_training_head(layer) or not measures.isdisjoint(bottoms):
            measures.update(tops)
            if layer.type != "Silence" and bottoms[0] not in measures:
                (predictions.append if layer.type.endswith("Accuracy") else unread.setdefault)(bottoms[0])
            continue
        if layer.type == _SOFTMAX_LOSS:
            bottoms, tops = bottoms[:1], tops[-1:]  # a second top holds the probabilities
        layers.append(replace(layer, bottoms=bottoms, tops=tops))
        unread.update(dict.fromkeys(tops))
    outputs = [name for name in list(unread) or dict.fromkeys(predictions) if name not in shapes]
    needed, kept = set(outputs), []
    for layer in reversed(layers):
        if not needed.isdisjoint(layer.tops):
            kept.append(layer)
            needed.update(layer.bottoms)
    left_out = [layer.name for layer in listed if _is_training_head(layer)]
    return Net({name: shape for name, shape in shapes.items() if name in needed}, kept[::-1], outputs, left_out)
