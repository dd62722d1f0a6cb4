"""Choosing and sampling bounding boxes."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.indexing import column
from inspector.errors import Refused
from inspector.graph.builder import Operand
from inspector.graph.nodes import element_type
from inspector.lowering.context import Lowering, Size

FLOAT, INT32 = ir.DataType.FLOAT, ir.DataType.INT32


@rule(
    "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5",
    "NonMaxSuppression",
)
def non_max_suppression(b: Lowering) -> list[ir.Value]:
    boxes, scores, limit, *thresholds = b.inputs
    is_soft = b.source.op_type == "NonMaxSuppressionV5"
    if is_soft and b.constant(5, "soft-NMS sigma") != 0:
        raise Refused("ONNX has no soft non-max suppression")
    batched = b.op("Unsqueeze", b.cast(boxes, FLOAT), axes=[0]), b.op("Unsqueeze", b.cast(scores, FLOAT), axes=[0, 1])
    settings = [b.op("Reshape", b.cast(each, FLOAT), [1]) for each in thresholds[:2]]
    overlap: Sequence[Operand] = settings or [np.array([b.attr("iou_threshold", 0.5)], np.float32)]
    chosen = column(b, b.op("NonMaxSuppression", *batched, b.as_vector(limit), *overlap), 2)
    results = [b.cast(chosen, INT32), *([b.op("Gather", scores, chosen)] if is_soft else [])]
    if b.attr("pad_to_max_output_size", 0):
        missing = b.vector([0, b.op("Sub", b.as_vector(limit), b.op("Shape", chosen))])
        results = [b.op("Pad", each, missing) for each in results]
    return [*results, b.cast(b.op("Size", chosen), INT32)][: len(b.source.outputs)]


@rule("CombinedNonMaxSuppression", "NonMaxSuppression, then TopK over all classes")
def combined_non_max_suppression(b: Lowering) -> list[ir.Value]:
    boxes, scores, per_class, total, *thresholds = b.inputs
    batch, count, classes = (b.vector([b.size(scores, axis)]) for axis in range(3))
    per_class, total = b.as_vector(per_class), b.as_vector(total)
    if b.attr("pad_per_class", 0):
        total = b.op("Min", total, b.op("Mul", per_class, classes))
    # Each class may have boxes of its own, which ONNX allows only for each image. So each class counts as an image.
    boxes = b.op("Expand", b.transpose(boxes, (0, 2, 1, 3)), b.vector([batch, classes, count, 4]))
    scores, groups = b.transpose(scores, (0, 2, 1)), b.op("Mul", batch, classes)
    grouped = (_shaped(b, boxes, groups, count, 4), _shaped(b, scores, groups, 1, count))
    chosen = b.op("NonMaxSuppression", *grouped, per_class, *(b.op("Reshape", each, [1]) for each in thresholds))
    places = b.op("Add", b.op("Mul", column(b, chosen, 0), count), column(b, chosen, 2))
    flat, never, width = b.op("Reshape", scores, [-1]), np.float32(-np.inf), b.op("Mul", classes, count)
    kept = b.op("ScatterElements", b.op("Expand", never, b.op("Shape", flat)), places, b.op("Gather", flat, places))
    kept = b.op("Pad", _shaped(b, kept, batch, width), b.vector([0, 0, 0, total]), never)  # so that there are enough
    best, order = b.node("TopK", kept, total, outputs=2, axis=1).outputs
    is_valid, zero = b.op("Greater", best, never), np.float32(0)
    order = b.op("Where", is_valid, order, width)
    table = b.op("Pad", _shaped(b, boxes, batch, width, 4), [0, 0, 0, 0, 1, 0])  # the last row is for the unused places
    found = b.op("GatherND", table, b.op("Unsqueeze", order, axes=[2]), batch_dims=1)
    return [
        b.op("Clip", found, zero, np.float32(1)) if b.attr("clip_boxes", 1) else found,
        b.op("Where", is_valid, best, zero),
        b.op("Where", is_valid, b.cast(b.op("Div", order, b.op("Max", count, 1)), FLOAT), zero),
        b.op("ReduceSum", b.cast(is_valid, INT32), axes=[1], keepdims=0),
    ]


def _shaped(b: Lowering, x: ir.Value, *sizes: Size) -> ir.Value:
    return b.op("Reshape", x, b.vector(sizes), allowzero=1)


@rule(
    "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2",
    "all its attempts at once, keeping the first that meets the constraints",
)
def sample_distorted_box(b: Lowering) -> list[ir.Value]:
    size_type = element_type(b.inputs[0])
    image = b.op("Gather", b.cast(b.inputs[0], FLOAT), [0, 1])
    corner, size, is_valid = _attempt_crops(b, image)
    is_valid = b.op("And", is_valid, _covers_an_object(b, image, corner, size))
    # The whole image is the last candidate, and is always valid.
    crops = b.op("Concat", corner, size, axis=1)
    whole = b.op("Unsqueeze", b.op("Concat", np.zeros(2, np.float32), image, axis=0), axes=[0])
    votes = b.op("Concat", b.cast(is_valid, FLOAT), np.ones((1, 1), np.float32), axis=0)
    first = b.op("ArgMax", b.op("Reshape", votes, [-1]), keepdims=0)
    corner, size = b.node(
        "Split", b.op("Gather", b.op("Concat", crops, whole, axis=0), first), [2, 2], outputs=2
    ).outputs
    box = b.op("Concat", b.op("Div", corner, image), b.op("Div", b.op("Add", corner, size), image), axis=0)
    return [
        b.cast(b.op("Concat", corner, np.array([0], np.float32), axis=0), size_type),
        b.cast(b.op("Concat", size, np.array([-1], np.float32), axis=0), size_type),
        b.op("Reshape", box, [1, 1, 4]),
    ]


def _attempt_crops(b: Lowering, image: ir.Value) -> list[ir.Value]:
    """For each attempt: a corner, a size, and whether it fits the image and the range of areas."""
    attempts, one = b.attr("max_attempts", 100), np.float32(1)
    smallest, largest = (np.float32(share) for share in b.attr("area_range", (0.05, 1.0)))
    narrowest, widest = b.attr("aspect_ratio_range", (0.75, 1.33))
    whole = b.op("ReduceProd", image)
    aspect = b.op("RandomUniform", shape=[attempts, 1], low=narrowest, high=widest)
    area = b.op("Mul", b.op("RandomUniform", shape=[attempts, 1], low=float(smallest), high=float(largest)), whole)
    height = b.op("Round", b.op("Sqrt", b.op("Div", area, aspect)))
    size = b.op("Max", b.op("Concat", height, b.op("Round", b.op("Mul", height, aspect)), axis=1), one)
    room = b.op("Sub", image, size)
    corner = b.op("Mul", b.op("RandomUniform", shape=[attempts, 2]), b.op("Add", room, one))
    share = b.op("Div", b.op("ReduceProd", size, axes=[1]), whole)
    fits = b.op("GreaterOrEqual", b.op("ReduceMin", room, axes=[1]), np.float32(0))
    in_range = b.op("And", b.op("GreaterOrEqual", share, smallest), b.op("LessOrEqual", share, largest))
    return [b.op("Min", b.op("Floor", corner), room), size, b.op("And", fits, in_range)]


def _covers_an_object(b: Lowering, image: ir.Value, corner: ir.Value, size: ir.Value) -> ir.Value:
    needed = b.inputs[2] if len(b.inputs) > 2 else np.float32(b.attr("min_object_covered", 0.1))
    boxes = b.op("Reshape", b.inputs[1], [-1, 4])
    if b.attr("use_image_if_no_bounding_boxes", 0):
        count = b.op("Max", b.vector([b.size(boxes, 0)]), 1)
        boxes = b.op("Slice", b.op("Concat", boxes, np.array([[0, 0, 1, 1]], np.float32), axis=0), [0], count, [0])
    low, high = (b.op("Floor", b.op("Mul", b.op("Gather", boxes, pair, axis=1), image)) for pair in ([0, 1], [2, 3]))
    start, end = (b.op("Unsqueeze", each, axes=[1]) for each in (corner, b.op("Add", corner, size)))
    overlap = b.op("Relu", b.op("Sub", b.op("Min", end, high), b.op("Max", start, low)))
    area = b.op("ReduceProd", b.op("Sub", high, low), axes=[1], keepdims=0)
    covered = b.op("Div", b.op("ReduceProd", overlap, axes=[2], keepdims=0), b.op("Max", area, np.float32(1)))
    return b.op("GreaterOrEqual", b.op("ReduceMax", covered, axes=[1]), needed)
