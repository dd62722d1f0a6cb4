"""The layers of SSD's detection head. A box is xmin, ymin, xmax, ymax."""

import math

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker.definitions import choice, defines, image_size, require

_SAME_RATIO = 1e-6


@defines("PriorBox")
def prior_box(layer: Layer, features: np.ndarray, image: np.ndarray | None = None) -> np.ndarray:
    get = layer.parameters.get
    rows, columns = image_size(features)
    extent = _width_and_height(layer, "img", "img_size")
    if extent is None:
        if image is None:
            raise ValueError("it needs the image's size, or the image as a second bottom")
        extent = np.array(image_size(image)[::-1])
    step = _width_and_height(layer, "step", "step")
    cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).reshape(-1, 1, 2)
    centres = (cells + get("offset", 0.5)) * (extent / (columns, rows) if step is None else step)
    halves = np.array(_prior_sizes(layer)) / 2
    boxes = np.concatenate([(centres - halves) / extent, (centres + halves) / extent], axis=-1).ravel()
    variances = get("variance", [0.1])
    require(len(variances) in (1, 4), f"it has {len(variances)} variances, and takes one or four")
    return np.array([[boxes.clip(0, 1) if get("clip", False) else boxes, np.resize(variances, boxes.size)]])


def _width_and_height(layer: Layer, prefix: str, for_both: str) -> np.ndarray | None:
    pair = np.array([layer.parameters.get(f"{prefix}_{axis}", layer.parameters.get(for_both, 0)) for axis in "wh"])
    return pair if pair.all() else None


def _prior_sizes(layer: Layer) -> list[tuple[float, float]]:
    """The width and the height of each box of a cell."""
    get = layer.parameters.get
    smallest, largest, ratios = get("min_size", []), get("max_size", []), [1.0]
    require(smallest, "it has no min_size")
    require(len(largest) in (0, len(smallest)), "it needs one max_size for each min_size, or none")
    for ratio in get("aspect_ratio", []):
        require(ratio > 0, "its aspect ratios must be positive")
        if all(abs(ratio - listed) >= _SAME_RATIO for listed in ratios):
            ratios += [ratio, 1 / ratio] if get("flip", True) else [ratio]
    sizes = []
    for index, size in enumerate(smallest):
        squares = [size, math.sqrt(size * largest[index])] if largest else [size]
        sizes += [(side, side) for side in squares]
        sizes += [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios[1:]]
    return sizes


@defines("DetectionOutput")
def detection_output(layer: Layer, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Rows go by image, falling score, label and prior. There are no filler rows."""
    get = layer.parameters.get
    classes, images, is_shared = get("num_classes", 0), len(offsets), get("share_location", True)
    require(classes, "it has no num_classes")
    require(priors.ndim > 2 and priors.shape[1] == 2, "its third bottom does not hold priors and their variances")
    corners, variances = priors[0].reshape(2, -1, 1, 4)
    count, sets = len(corners), 1 if is_shared else classes
    require(offsets.size == images * count * sets * 4, f"its offsets do not fit {count} priors")
    require(scores.size == images * count * classes, f"its scores do not fit {count} priors and {classes} classes")
    offsets, scores = offsets.reshape(images, count, sets, 4), scores.reshape(images, count, classes)
    moves = offsets if get("variance_encoded_in_target", False) else offsets * variances
    boxes = _decode(layer, moves, corners).astype(np.float32)  # overlaps meet their threshold in float32, as in Caffe
    boxes = boxes.clip(0, 1) if get("clip", False) else boxes
    rows = []
    for image in range(images):
        found = []
        for label in range(classes):
            if label != get("background_label_id", 0):
                own_boxes, own_scores = boxes[image, :, 0 if is_shared else label], scores[image, :, label]
                kept = _suppress(layer, own_boxes, own_scores)
                found += [(image, label, own_scores[prior], *own_boxes[prior]) for prior in kept]
        found.sort(key=lambda row: -row[2])  # stable, so ties stay in order of label and prior
        rows += found[: _limit(get("keep_top_k", -1))]
    return np.array(rows, np.float64).reshape(1, 1, len(rows), 7)


def _limit(top_k: int) -> int | None:
    return top_k if top_k >= 0 else None


def _decode(layer: Layer, moves: np.ndarray, corners: np.ndarray) -> np.ndarray:
    coding = choice(layer, "code_type", "CORNER", "CENTER_SIZE", "CORNER_SIZE")
    sizes = corners[..., 2:] - corners[..., :2]
    if coding == "CORNER":
        return corners + moves
    if coding == "CORNER_SIZE":
        return corners + moves * np.tile(sizes, 2)
    centres = corners[..., :2] + sizes / 2 + moves[..., :2] * sizes
    halves = sizes * np.exp(moves[..., 2:]) / 2
    return np.concatenate([centres - halves, centres + halves], axis=-1)


def _suppress(layer: Layer, boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """The priors that one class keeps, best first."""
    get, settings = layer.parameters.get, layer.parameters.get("nms_param", {})
    threshold, eta = np.float32(settings.get("nms_threshold", 0.3)), np.float32(settings.get("eta", 1))
    waiting = np.argsort(-scores, kind="stable")
    if "confidence_threshold" in layer.parameters:
        waiting = waiting[scores[waiting] > get("confidence_threshold")]
    waiting = waiting[: _limit(settings.get("top_k", -1))]
    worst_overlaps, kept = np.zeros(len(boxes), np.float32), list[int]()
    while waiting.size and len(kept) != get("keep_top_k", -1):  # the image would drop any more of this class
        best, waiting = waiting[0], waiting[1:]
        kept.append(int(best))
        if eta < 1 and threshold > 0.5:
            threshold *= eta
        worst_overlaps[waiting] = np.maximum(worst_overlaps[waiting], _overlaps(boxes[best], boxes[waiting]))
        waiting = waiting[worst_overlaps[waiting] <= threshold]
    return kept


def _overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.prod(axis=1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared
    return np.where((sides > 0).all(axis=1), shared / union, 0)
