"""SSD's DetectionOutput: decode the boxes, suppress within each class, and keep each image's best.

The rows are image, label, score and four corners. They go by image and then by falling score, with no filler rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import choice, is_set, rule
from inspector.errors import Refused
from inspector.lowering.context import Lowering

SUPPRESSED = np.float32(-np.inf)


class Detector(NamedTuple):
    """The settings of one DetectionOutput layer."""

    classes: int
    background: int
    shares_location: bool
    coding: str
    is_variance_encoded: bool
    least_score: float | None
    overlap: float
    eta: float
    per_class: int
    per_image: int
    clips: bool = False


@rule("DetectionOutput", "box decoding, TopK and NonMaxSuppression")
def detection_output(b: Lowering) -> ir.Value:
    return detect(b, detector_of(b))


def detector_of(b: Lowering) -> Detector:
    return Detector(
        classes=b.attr("num_classes"),
        background=b.attr("background_label_id", 0),
        shares_location=bool(b.attr("share_location", True)),
        coding=choice(b, "code_type", "CORNER", "CENTER_SIZE", "CORNER_SIZE"),
        is_variance_encoded=bool(b.attr("variance_encoded_in_target", False)),
        least_score=b.attr("confidence_threshold") if is_set(b, "confidence_threshold") else None,
        overlap=b.attr("nms_param.nms_threshold", 0.3),
        eta=b.attr("nms_param.eta", 1.0),
        per_class=b.attr("nms_param.top_k", -1),
        per_image=b.attr("keep_top_k", -1),
        clips=bool(b.attr("clip", False)),
    )


def detect(b: Lowering, detector: Detector, suppress: Callable[..., ir.Value] | None = None) -> ir.Value:
    """The inputs are the locations, the confidences and the priors. `suppress` takes the place of `_suppress`."""
    if detector.eta != 1:
        raise Refused("its overlap threshold adapts (eta), and that of ONNX's NonMaxSuppression cannot")
    if len(b.inputs) != 3:
        raise Refused(f"it has {len(b.inputs)} bottoms, and SSD's has three")
    classes, priors = detector.classes, b.static_shape(b.inputs[2], "priors")[2] // 4
    labels = [label for label in range(classes) if label != detector.background]
    per_class = _at_most(priors, detector.per_class)
    scores = b.op("Transpose", b.op("Reshape", b.inputs[1], [0, priors, classes]), perm=[0, 2, 1])
    scores, chosen = b.node("TopK", b.op("Gather", scores, labels, axis=1), [per_class], outputs=2).outputs
    boxes = _gather_boxes(b, detector, _decoded(b, detector, priors), chosen, labels)
    boxes = b.op("Clip", boxes, np.float32(0), np.float32(1)) if detector.clips else boxes
    survivors = b.op(
        "Reshape", (suppress or _suppress)(b, detector, boxes, scores, per_class), [-1, len(labels) * per_class]
    )
    kept = _at_most(len(labels) * per_class, detector.per_image)
    best, places = b.node("TopK", survivors, [kept], outputs=2).outputs
    images = b.op("Unsqueeze", b.cast(b.count_to(b.size(b.inputs[1], 0)), ir.DataType.FLOAT), axes=[1])
    heads = [
        b.op("Expand", images, [1, kept]),
        b.op("Gather", np.repeat(np.array(labels, np.float32), per_class), places),
        best,
    ]
    all_boxes = b.op("Reshape", boxes, [0, -1, 4])
    corners = b.op("GatherND", all_boxes, b.op("Unsqueeze", places, axes=[2]), batch_dims=1)
    rows = b.op("Concat", *(b.op("Unsqueeze", each, axes=[2]) for each in heads), corners, axis=2)
    is_found = b.op("Reshape", b.op("Greater", best, SUPPRESSED), [-1])
    return b.op("Compress", b.op("Reshape", rows, [1, 1, -1, 7]), is_found, axis=2)


def _at_most(count: int, limit: int) -> int:
    if not count or not limit:
        raise Refused("its settings leave no box to keep")
    return count if limit < 0 else min(count, limit)


def _decoded(b: Lowering, detector: Detector, count: int) -> ir.Value:
    """Corners as [image, prior, class or 1, 4]."""
    offsets = b.op("Reshape", b.inputs[0], [0, count, 1 if detector.shares_location else detector.classes, 4])
    table = b.op("Reshape", b.inputs[2], [-1, count, 1, 4])
    priors, variances = (b.op("Gather", table, [row]) for row in (0, 1))
    if not detector.is_variance_encoded:
        offsets = b.op("Mul", offsets, variances)
    if detector.coding == "CORNER":
        return b.op("Add", priors, offsets)
    low, high = _halves(b, priors)
    size, half = b.op("Sub", high, low), np.float32(0.5)
    if detector.coding == "CORNER_SIZE":
        return b.op("Add", priors, b.op("Mul", offsets, b.op("Concat", size, size, axis=-1)))
    shift, growth = _halves(b, offsets)
    centre = b.op("Add", b.op("Mul", shift, size), b.op("Mul", b.op("Add", low, high), half))
    reach = b.op("Mul", b.op("Exp", growth), b.op("Mul", size, half))
    return b.op("Concat", b.op("Sub", centre, reach), b.op("Add", centre, reach), axis=-1)


def _halves(b: Lowering, boxes: ir.Value) -> list[ir.Value]:
    return list(b.node("Split", boxes, [2, 2], outputs=2, axis=-1).outputs)


def _gather_boxes(b: Lowering, detector: Detector, boxes: ir.Value, chosen: ir.Value, labels: list[int]) -> ir.Value:
    """As [image, class, candidate, 4]."""
    indices = b.op("Unsqueeze", chosen, axes=[3])
    if detector.shares_location:
        return b.op("GatherND", b.op("Squeeze", boxes, axes=[2]), indices, batch_dims=1)
    by_class = b.op("Transpose", b.op("Gather", boxes, labels, axis=2), perm=[0, 2, 1, 3])
    return b.op("GatherND", by_class, indices, batch_dims=2)


def _suppress(b: Lowering, detector: Detector, boxes: ir.Value, scores: ir.Value, per_class: int) -> ir.Value:
    """The scores as one vector, with -inf for the boxes that lose."""
    low, high = _halves(b, b.op("Reshape", boxes, [-1, per_class, 4]))
    # ONNX turns an inside-out box round. To Caffe it is empty.
    upright = b.op("Concat", low, b.op("Max", low, high), axis=-1)
    limits = [limit for limit in (detector.overlap, detector.least_score) if limit is not None]
    arguments = b.op("Reshape", scores, [-1, 1, per_class]), [per_class], *np.array(limits, np.float32)[:, None]
    winners = b.op("NonMaxSuppression", upright, *arguments)
    places = b.op("ReduceSum", b.op("Mul", winners, [per_class, 0, 1]), axes=[1], keepdims=0)
    flat = b.op("Reshape", scores, [-1])
    return b.op(
        "ScatterElements", b.op("Expand", SUPPRESSED, b.op("Shape", flat)), places, b.op("Gather", flat, places)
    )
