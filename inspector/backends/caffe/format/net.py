"""The network that runs at inference time: its layers with their weights, and a name of its own for every tensor."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from inspector.backends.caffe.format.fields import Fields
from inspector.backends.caffe.format.layers import Layer, read_binary, read_text
from inspector.errors import InspectorError
from inspector.names import Names

_SOFTMAX_LOSS = "SoftmaxWithLoss"
_VIEWS = ("Split", "Flatten", "Reshape")


@dataclass(frozen=True)
class Net:
    """The layers that run at inference time, in order."""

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
        # Caffe saves only the layers that passed its filter, so none can take the place of those for training.
        phases = [{rule.get("phase") for rule in layer.include} for layer in listed]
        layers = _for_inference(listed, ()) if {"TRAIN"} in phases and {"TEST"} in phases else listed
    else:
        listed, stages = read_text(structure)
        layers = _for_inference(listed, stages)
        if weights is not None:
            _attach_weights(layers, weights)
    if not any(layer.bottoms for layer in layers):
        raise InspectorError("it is not a Caffe network: it has no layers.")
    return _connect(layers, _input_shapes(listed) | _input_shapes(layers))


def _for_inference(layers: list[Layer], stages: Collection[str]) -> list[Layer]:
    def holds(rule: Fields) -> bool:
        is_level_zero = rule.get("min_level", 0) <= 0 <= rule.get("max_level", 0)
        is_staged = set(rule.get("stage", ())) <= set(stages) and set(stages).isdisjoint(rule.get("not_stage", ()))
        return rule.get("phase", "TEST") == "TEST" and is_level_zero and is_staged

    return [
        each
        for each in layers
        if (any(map(holds, each.include)) if each.include else not any(map(holds, each.exclude)))
    ]


def _attach_weights(layers: list[Layer], weights: Path) -> None:
    try:
        trained = [layer for layer in read_binary(weights, with_parameters=False) if layer.blobs]
    except InspectorError as error:
        raise InspectorError(f"{weights.name} cannot be read: {error}") from error
    stored, kinds = Counter(layer.name for layer in trained), Counter((layer.name, layer.type) for layer in layers)
    blobs = {layer.name: layer.blobs for layer in trained}
    for layer in (layer for layer in layers if layer.name in blobs):
        if stored[layer.name] > 1 or kinds[layer.name, layer.type] > 1:
            raise InspectorError(
                f"weights are matched by name, and several layers with weights are named {layer.name}."
            )
        layer.blobs = blobs[layer.name]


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
    is_measure = layer.type.endswith(("Loss", "Accuracy")) or layer.type in (
        "Silence",
        "DetectionEvaluate",
        "HDF5Output",
    )
    return is_measure and layer.type != _SOFTMAX_LOSS


def _mark_shared_writes(layers: list[Layer]) -> None:
    """A view shares its bottom's memory, so in Caffe a layer that works in place on one changes its siblings too."""
    sharing: dict[str, set[str]] = {}
    readers = Counter[str]()  # Caffe gives a layer its own top if another has read the bottom
    last_reads = {name: index for index, layer in enumerate(layers) for name in layer.bottoms}
    for index, layer in enumerate(layers):
        bottom = next(iter(layer.bottoms), "")
        is_in_place = layer.tops[:1] == [bottom] and not readers[bottom]
        readers.update(layer.bottoms)
        for top in layer.tops:
            readers[top] = 0
            if not is_in_place:
                sharing.pop(top, set()).discard(top)
        if layer.type in _VIEWS:
            group = sharing.setdefault(bottom, {bottom})
            group.update(layer.tops)
            sharing.update(dict.fromkeys(layer.tops, group))
        elif is_in_place and layer.type != "Dropout":
            others = sharing.get(bottom, set()) - {bottom}
            if seen := sorted(name for name in others if last_reads.get(name, len(layers)) > index):
                layer.problem = f"it works in place, and so changes {seen[0]} too, which shares its memory"


def _connect(listed: list[Layer], shapes: dict[str, list[int] | None]) -> Net:
    listed = [layer for layer in listed if not _is_input(layer)]
    _mark_shared_writes(listed)
    last_writers = {top: layer for layer in listed for top in layer.tops}
    names, latest = Names(), {name: name for name in shapes}
    names.taken.update(shapes, last_writers)
    labels = set(shapes)
    layers, unread, predictions, measures = list[Layer](), dict[str, None](), list[str](), set[str]()
    for layer in listed:
        if missing := [name for name in layer.bottoms if name not in latest]:
            raise InspectorError(f"the layer {layer.name} reads {missing[0]}, which no earlier layer writes.")
        bottoms, tops = [latest[name] for name in layer.bottoms], []
        for top in layer.tops or ([layer.name] if layer.type == _SOFTMAX_LOSS else []):
            is_last = last_writers.get(top) is layer and top not in shapes and top not in tops
            latest[top] = top if is_last else names.claim(f"{top}@{layer.name}")
            tops.append(latest[top])
        data = [name for name in bottoms if name not in measures]
        for name in data:
            unread.pop(name, None)
        if _is_training_head(layer) or data != bottoms:
            measures.update(tops)
            judged = next((name for name in data if name not in labels), None)  # a loss may list its label first
            if layer.type != "Silence" and judged:
                (predictions.append if layer.type.endswith("Accuracy") else unread.setdefault)(judged)
            continue
        if layer.type == "Split" and bottoms[0] in labels:
            labels.update(tops)
        if layer.type == _SOFTMAX_LOSS:
            measures.add(tops[0])  # its readers expect the loss
            bottoms, tops = bottoms[:1], tops[-1:]  # a second top holds the probabilities
        layers.append(replace(layer, bottoms=bottoms, tops=tops))
        unread.update(dict.fromkeys(tops))
    outputs = [name for name in list(unread) or dict.fromkeys(predictions) if name not in shapes]
    if not outputs:
        raise InspectorError("it has no outputs: every blob ends in a layer that is only for training.")
    needed, kept = set(outputs), []
    for layer in reversed(layers):
        if not needed.isdisjoint(layer.tops):
            kept.append(layer)
            needed.update(layer.bottoms)
    left_out = [layer.name for layer in listed if _is_training_head(layer)]
    return Net({name: shape for name, shape in shapes.items() if name in needed}, kept[::-1], outputs, left_out)
