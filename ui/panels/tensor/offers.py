"""The tensors that can be looked at for the selection: its layer's activation, and its node's weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.reports.report import Layer
from inspector.compare.tensors import layer_tensors
from inspector.conversion.steps import Step
from inspector.conversion.work import Work
from inspector.graph.nodes import name_of, optional_input
from inspector.graph.texts import weight_behind
from inspector.lowering import is_channels_last
from inspector.passes.gpu.images import image_of
from inspector.passes.gpu.packings import Image
from inspector.progress import Progress
from ui.state.workspace import Workspace
from ui.widgets.descriptions import input_role


@dataclass(frozen=True)
class Offer:
    """A tensor that the panel can show, beside its reference if it has one."""

    title: str
    key: object
    """Equal for as long as the numbers are."""
    load: Callable[[Progress], tuple[np.ndarray | None, np.ndarray]] = field(compare=False)
    is_channels_last: bool = False
    is_weight: bool = False
    is_packed: bool = False
    """A GPU image, as rows, columns and lanes."""
    sample: str | None = None
    """The one that an activation is computed on."""

    def order(self, rank: int, is_channels_last: bool) -> tuple[int, ...]:
        """The axes as batch, channel and the rest. A kernel's are outputs, inputs and the rest."""
        if self.is_packed:
            return 2, 0, 1
        if not is_channels_last or rank < 3:
            return tuple(range(rank))
        return (rank - 1, rank - 2, *range(rank - 2)) if self.is_weight else (0, rank - 1, *range(1, rank - 1))


def offers_for(workspace: Workspace, layer: Layer | None, is_local: bool) -> list[Offer]:
    (view, box), work, shown = workspace.focus, workspace.work, workspace.view
    if view is None or shown is None or work is None:
        return []
    offers = []
    if layer is not None and layer.converted:
        maker, shape = shown.node(layer.node), layer.shape or ()
        is_image = len(shape) == 4 and shape[3] <= 4 < shape[1]
        offers.append(
            Offer(
                f"Activation  {layer.converted}",
                (shown.step, work.settings, layer.source, layer.converted, layer.sample, is_local),
                lambda progress: layer_tensors(work.trial(shown.step, layer.sample, progress), layer, is_local),
                is_image or _is_channels_last(maker),
                sample=layer.sample,
            )
        )
    earlier = view.node(box, before=True)
    node = view.node(box) or earlier
    for index, value in enumerate(node.inputs if node else ()):
        if node is not None and value is not None and (weight := weight_behind(value)) is not None:
            before = weight_behind(optional_input(earlier, index)) if earlier and view.shows_changes else None
            load = partial(_load_weights, None if before is weight else before, weight)
            if view.step.pins is not None:
                load = partial(_load_beside_expected, work, view.step, node, index, weight)
            title = f"{input_role(node, index)}  {name_of(value)}"
            offers.append(Offer(title, (view.step, view.shows_changes), load, _is_channels_last(node), True))
        copy = value.producer() if value is not None else None
        if node and copy and (image := image_of(copy)) and (weight := weight_behind(copy.inputs[0])) is not None:
            plain = Offer(name_of(copy), view.step, partial(_load_weights, None, weight), is_weight=True)
            offers.append(_packed(f"{input_role(node, index)}, packed", plain, image))
    if node is not None and (image := image_of(node)):
        return [_packed("Packed image", each, image) for each in offers[:1]] + offers
    return offers


def _packed(title: str, offer: Offer, image: Image) -> Offer:
    def load(progress: Progress) -> tuple[np.ndarray | None, np.ndarray]:
        reference, converted = offer.load(progress)
        has_twin = reference is not None and reference.shape == converted.shape
        return image.pack(reference) if reference is not None and has_twin else None, image.pack(converted)

    return Offer(f"{title}  {image}", (offer.title, offer.key), load, False, offer.is_weight, True, offer.sample)


def _is_channels_last(node: ir.Node | None) -> bool:
    return node is not None and is_channels_last([node.domain])


def _load_beside_expected(
    work: Work, step: Step, node: ir.Node, index: int, weight: ir.TensorProtocol, progress: Progress
) -> tuple[np.ndarray | None, np.ndarray]:
    return work.expected_weight(step, node, index, progress), weight.numpy()


def _load_weights(
    before: ir.TensorProtocol | None, after: ir.TensorProtocol, progress: Progress
) -> tuple[np.ndarray | None, np.ndarray]:
    return None if before is None else before.numpy(), after.numpy()
