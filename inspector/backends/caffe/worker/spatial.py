"""The layers that change an image's size without weights."""

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker.definitions import choice, defines, image_size, require
from inspector.backends.caffe.worker.windows import per_axis, taps

_LOWEST = float(np.finfo(np.float32).min)


@defines("Pooling")
def pooling(layer: Layer, x: np.ndarray) -> np.ndarray:
    sizes, is_max = image_size(x), choice(layer, "pool", "MAX", "AVE") == "MAX"
    is_global = layer.parameters.get("global_pooling", False)
    kernel = list(sizes) if is_global else per_axis(layer, "kernel_size", 2, 0)
    strides, pads = per_axis(layer, "stride", 2, 1), per_axis(layer, "pad", 2, 0, least=0)
    require(not (is_global and any(pads)), "global pooling takes no padding")
    rounds_up = choice(layer, "round_mode", "CEIL", "FLOOR") == "CEIL" and layer.parameters.get("ceil_mode", True)
    # Caffe's maximum starts from the lowest float, and a NaN never beats it.
    combine, neutral = (np.fmax, _LOWEST) if is_max else (np.add, 0.0)
    # A window is a rectangle, so the axes can be pooled one after the other: the last, and again after a swap.
    for n, k, stride, pad in reversed(list(zip(sizes, kernel, strides, pads, strict=True))):
        count = (n + 2 * pad - k + (stride - 1 if rounds_up else 0)) // stride + 1
        if any(pads) and (count - 1) * stride >= n + pad:
            count -= 1
        require(count > 0, "its kernel is larger than its padded bottom")
        starts = np.arange(count) * stride - pad
        padded = np.pad(x, [(0, 0)] * 3 + [(pad, max(starts[-1] + k - n, 0))], constant_values=neutral)
        x = np.full((*x.shape[:3], count), neutral)
        for _, cells in taps([k], [stride], [1], [count]):
            combine(x, padded[cells], out=x)
        if not is_max:
            x /= np.clip(n + pad - starts, 0, k)  # padding counts, but not the overhang from rounding up
        x = x.swapaxes(2, 3)
    return x


@defines("Interp")
def interp(layer: Layer, x: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    fields = layer.parameters
    before, after = -fields.get("pad_beg", 0), -fields.get("pad_end", 0)
    require(before >= 0 and after >= 0, "pad_beg and pad_end must not be positive")
    require(min(image_size(x)) > before + after, "pad_beg and pad_end leave nothing")
    x = x[:, :, before : x.shape[2] - after, before : x.shape[3] - after]
    if like is not None:
        height, width = image_size(like)
    elif "shrink_factor" in fields or "zoom_factor" in fields:
        shrink, zoom = fields.get("shrink_factor", 1), fields.get("zoom_factor", 1)
        require(shrink > 0 and zoom > 0, "its factors must be at least 1")
        height, width = ((n - 1) // shrink * zoom + 1 for n in image_size(x))
    else:
        height, width = fields.get("height", 0), fields.get("width", 0)
    require(height > 0 and width > 0, "it needs a factor, a height and a width, or a second bottom")
    return _resample(_resample(x, 2, height), 3, width)


def _resample(x: np.ndarray, axis: int, size: int) -> np.ndarray:
    """Linear, with the first and the last cells aligned."""
    last = x.shape[axis] - 1
    lower, remainder = np.divmod(np.arange(size) * last, max(size - 1, 1))
    share = (remainder / max(size - 1, 1)).reshape([size] + [1] * (x.ndim - axis - 1))
    return x.take(lower, axis) * (1 - share) + x.take(np.minimum(lower + 1, last), axis) * share
