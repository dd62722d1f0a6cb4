"""Take the rounding out of the twin's weights wherever their originals are found, so that it can pardon no fault."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.graph.external import readable
from inspector.graph.formats import Rounding, rounding_of, set_rounding

_HALF_A_STEP, _OF_FOLDING, _GLANCE = 0.505, 4e-6, 512
_PLAINLY_ROUNDED, _SOME, _ALIKE, _NEAR_AN_END = 0.9, 0.1, 0.8, 0.7
_STANDARD_ERRORS, _NEXT_TO_NOTHING, _MANY_FLUSHED = 5, 1e-9, 0.1

Shelf = dict[int, dict[int, ir.TensorProtocol]]
"""Weights by their size."""


def restore_originals(twin: ir.Graph, stages: Iterable[ir.Model]) -> None:
    """`stages` is our own conversion, with and without its folds."""
    rounded = {value: each for value in twin.initializers.values() if (each := rounding_of(value)) and each.steps}
    shelf: Shelf = {}
    for tensor in (tensor for model in stages for tensor in model.graph.initializers.tensors()) if rounded else ():
        if tensor.dtype == ir.DataType.FLOAT:
            shelf.setdefault(tensor.size, {})[id(tensor)] = tensor
    for value, rounding in rounded.items():
        assert value.const_value is not None and rounding.steps is not None
        array = value.const_value.numpy()
        steps = np.broadcast_to(np.abs(rounding.steps()), array.shape)
        with np.errstate(all="ignore"):
            found = _original(shelf, array, steps, rounding) or _denoised(shelf, array, steps, rounding)
        if found is not None:
            set_rounding(value, replace(found[1], shipped=value.const_value))
            value.const_value = ir.Tensor(np.asarray(found[0], np.float32, order="C"), name=value.name)
        elif not array.any():  # what rounding can have taken from zeros is measured
            set_rounding(value, replace(rounding, allowance=_NEXT_TO_NOTHING))


def _original(
    shelf: Shelf, array: np.ndarray, steps: np.ndarray, rounding: Rounding
) -> tuple[np.ndarray, Rounding] | None:
    """The one weight that lies within half a step everywhere."""
    slack = _HALF_A_STEP * steps + _OF_FOLDING * np.abs(array)
    # MNN cuts the digits of a float off, and so its originals lie around the middle of the step outward.
    middles = [array, *[array + np.sign(array) * steps / 2] * ("float" in rounding.name)]
    found = [
        each
        for each in _candidates(shelf, array)
        if any(
            (np.abs(each.flat[:_GLANCE] - middle.flat[:_GLANCE]) <= slack.flat[:_GLANCE]).all()
            and (np.abs(each - middle) <= slack).all()
            for middle in middles
        )
    ]
    # A weight of a step or less would fit any small one.
    is_telling = rounding.tiny > 0 or bool(np.any(np.abs(array) > 4 * slack)) or not any(map(np.any, found))
    if found and is_telling and all(np.allclose(each, found[0], _OF_FOLDING, 0) for each in found[1:]):
        flushed = float(np.mean((array == 0) & (found[0] != 0))) if "float" in rounding.name else 0.0
        return found[0], replace(rounding, allowance=0.0, tiny=max(rounding.tiny, flushed * (flushed > _MANY_FLUSHED)))
    return None


def _denoised(
    shelf: Shelf, array: np.ndarray, steps: np.ndarray, rounding: Rounding
) -> tuple[np.ndarray, Rounding] | None:
    """A multiple of the nearest weight, as a whole or by channel, plus whatever rounding does not explain.

    The factor may be a fold or a fault. Either way it stays, and the layer's result tells which.
    """
    nearest = max(_candidates(shelf, array), key=lambda each: _likeness(each, array), default=None)
    if nearest is None or not _likeness(nearest, array) > _ALIKE:
        return None
    partly = _partly_original(nearest, array, steps, rounding)
    nearest, every = nearest.astype(np.float64), tuple(range(array.ndim))
    for axes in (every, every[1:], every[:-1]) if array.ndim > 1 else (every,):
        energy = np.sum(nearest**2, axes, keepdims=True)
        fitted = nearest * np.nan_to_num(np.sum(nearest * array, axes, keepdims=True) / energy)
        rest = array - fitted
        if np.mean(np.abs(rest) <= _HALF_A_STEP * steps) < _PLAINLY_ROUNDED:
            continue
        spread = np.sum((fitted * steps) ** 2, axes, keepdims=True) ** 0.5 / np.sum(fitted**2, axes, keepdims=True)
        spread = np.nan_to_num(spread, posinf=0)  # of the factor, relative, as the width of a uniform error
        allowance = np.clip(_STANDARD_ERRORS * spread.max() / 12**0.5, rounding.allowance / 10, rounding.allowance)
        if "int" in rounding.name:  # a quantiser may clip its largest weights on purpose
            codes = np.nan_to_num(np.abs(array) / steps, posinf=0)
            rest = np.where((codes >= _NEAR_AN_END * codes.max()) & (rest * array < 0), 0, rest)
        weight = (fitted + np.sign(rest) * np.maximum(np.abs(rest) - steps, 0)).astype(np.float32)
        return weight, replace(rounding, allowance=float(allowance), steps=lambda: np.abs(weight) * spread)  # noqa: B023
    return partly


def _partly_original(
    original: np.ndarray, array: np.ndarray, steps: np.ndarray, rounding: Rounding
) -> tuple[np.ndarray, Rounding] | None:
    """Where only some channels are wrong, the rounding of the others must not excuse them."""
    is_rounded = np.abs(original - array) <= steps
    if "float" not in rounding.name or np.mean(is_rounded) < _SOME:
        return None
    measured = replace(rounding, allowance=_NEXT_TO_NOTHING, steps=lambda: np.where(is_rounded, 0, steps))
    return np.where(is_rounded, original, array), measured


def _candidates(shelf: Shelf, array: np.ndarray) -> Iterator[np.ndarray]:
    """In the shape of `array`. Runtimes split a kernel's groups off, and store its first two axes either way round."""
    for tensor in shelf.get(array.size, {}).values():
        plain = np.squeeze(readable(tensor).numpy())
        for each in (plain, plain.swapaxes(0, 1)) if plain.ndim > 1 else (plain,):
            if each.shape[1:] == np.squeeze(array).shape[1 - each.ndim :] or each.ndim == 1:
                yield each.reshape(array.shape)


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The cosine, on elements from all over."""
    places = np.linspace(0, one.size - 1, min(one.size, _GLANCE)).astype(int)
    a, b = one.flat[places].astype(float), other.flat[places].astype(float)
    return float(np.nan_to_num(a @ b / (np.linalg.norm(a) * np.linalg.norm(b))))
