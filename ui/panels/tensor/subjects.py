"""The tensors that can be looked at for the selection: its layer's activation, and its node's weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.reports.report import Layer
from inspector.conversion.comparison import Comparison
from inspector.graph.nodes import name_of, optional_input
from inspector.passes.gpu.images import image_of
from inspector.passes.gpu.packings import Image
from inspector.progress import Progress
from ui.state.workspace import Workspace
from ui.widgets.descriptions import input_role, weight_behind


@dataclass(frozen=True)
class Subject:
    title: str
    key: object
    """Equal for as long as the numbers are."""
    load: Callable[[Progress], tuple[np.ndarray | None, np.ndarray]] = field(compare=False)
    is_channels_last: bool = False
    is_weight: bool = False
    is_packed: bool = False
    """A GPU image, as rows, columns and lanes."""

    def order(self, rank: int, is_channels_last: bool) -> tuple[int, ...]:
        """The axes as batch, channel and the rest. A kernel's are outputs, inputs and the rest."""
        if self.is_packed:
            return 2, 0, 1
        if not is_channels_last or rank < 3:
            return tuple(range(rank))
        return (rank - 1, rank - 2, *range(rank - 2)) if self.is_weight else (0, rank - 1, *range(1, rank - 1))


def subjects_of(workspace: Workspace, layer: Layer | None) -> list[Subject]:
    (view, box), conversion, shown = workspace.focus, workspace.conversion, workspace.view
    if view is None or shown is None or conversion is None:
        return []
    subjects = []
    if layer is not None and layer.converted:
        maker, shape = shown.node(layer.node), layer.shape or ()
        is_image = len(shape) == 4 and shape[3] <= 4 < shape[1]
        subjects.append(
            Subject(
                f"Activation  {layer.converted}",
                (shown.step, conversion.feed, layer.source, layer.converted),
                lambda progress: conversion.layer_tensors(layer, shown.step, progress=progress),
                is_image or _is_tensorflow(maker),
            )
        )
    earlier = view.node(box, before=True)
    node = view.node(box) or earlier
    for index, value in enumerate(node.inputs if node else ()):
        if node is not None and value is not None and (weight := weight_behind(value)) is not None:
            before = weight_behind(optional_input(earlier, index)) if earlier and view.shows_changes else None
            load = partial(_load_weights, None if before is weight else before, weight)
            if workspace.comparison is not None and view.step.name == "converted":
                load = partial(_load_beside_expected, workspace.comparison, node, index, weight)
            title = f"{input_role(node, index)}  {name_of(value)}"
            subjects.append(Subject(title, (view.step, view.shows_changes), load, _is_tensorflow(node), True))
        copy = value.producer() if value is not None else None
        if node and copy and (image := image_of(copy)) and (weight := weight_behind(copy.inputs[0])) is not None:
            plain = Subject(name_of(copy), view.step, partial(_load_weights, None, weight), is_weight=True)
            subjects.append(_packed(f"{input_role(node, index)}, packed", plain, image))
    if node is not None and (image := image_of(node)):
        return [_packed("Packed image", each, image) for each in subjects[:1]] + subjects
    return subjects


def _packed(title: str, subject: Subject, image: Image) -> Subject:
    def load(progress: Progress) -> tuple[np.ndarray | None, np.ndarray]:
        reference, converted = subject.load(progress)
        has_twin = reference is not None and reference.shape == converted.shape
        return image.pack(reference) if reference is not None and has_twin else None, image.pack(converted)

    return Subject(f"{title}  {image}", (subject.title, subject.key), load, False, subject.is_weight, True)


def _is_tensorflow(node: ir.Node | None) -> bool:
    return node is not None and node.domain == "tensorflow"


def _load_beside_expected(
    comparison: Comparison, node: ir.Node, index: int, weight: ir.TensorProtocol, progress: Progress
) -> tuple[np.ndarray | None, np.ndarray]:
    return comparison.expected_weight(node, index, progress=progress), weight.numpy()


def _load_weights(
    before: ir.TensorProtocol | None, after: ir.TensorProtocol, progress: Progress
) -> tuple[np.ndarray | None, np.ndarray]:
    return None if before is None else before.numpy(), after.numpy()
