"""Give the twin the source's own weights wherever rounding explains the difference. It is then exact there."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.graph.external import readable
from inspector.graph.formats import Rounding, rounding_of, set_rounding

_HALF_A_STEP, _OF_FOLDING, _GLANCE = 0.505, 4e-6, 64
_PLAINLY_ROUNDED, _ALIKE = 0.7, 0.8


def restore_originals(twin: ir.Graph, stages: Iterable[ir.Model]) -> None:
    """`stages` is our own conversion, with and without its folds.

    If most kernels are found so, the tool does nothing but round. One that is near its original and further off than
    half a step is then wrong, and keeps only the part that rounding does not explain.
    """
    rounded = {value: each for value in twin.initializers.values() if (each := rounding_of(value)) and each.steps}
    shelf: dict[int, dict[int, ir.TensorProtocol]] = {}
    for tensor in (tensor for model in stages for tensor in model.graph.initializers.tensors()) if rounded else ():
        if tensor.dtype == ir.DataType.FLOAT:
            shelf.setdefault(tensor.size, {})[id(tensor)] = tensor
    kernels = {value: False for value in rounded if _is_kernel(value)}
    for value, rounding in rounded.items():
        array, slack = _array(value), _slack(value, rounding)
        found = [each for each in _candidates(shelf, array) if _is_within(each, array, slack)]
        # A weight of a step or less would fit any small one.
        is_telling = rounding.tiny > 0 or bool(np.any(np.abs(array) > 4 * slack)) or not any(map(np.any, found))
        if found and is_telling and all(np.allclose(each, found[0], _OF_FOLDING, 0) for each in found[1:]):
            _put(value, found[0], replace(rounding, allowance=0.0))
            kernels.update({value: True} if value in kernels else {})
    for value in kernels if sum(kernels.values()) >= _PLAINLY_ROUNDED * len(kernels) else ():
        array, rounding = _array(value), rounded[value]
        near = () if kernels[value] else (each for each in _candidates(shelf, array) if _cosine(each, array) > _ALIKE)
        if (original := max(near, key=lambda each: _cosine(each, array), default=None)) is not None:
            slack = _slack(value, rounding)
            _put(
                value,
                np.clip(original, array - slack, array + slack),
                replace(rounding, allowance=rounding.allowance / 10),
            )


def _array(value: ir.Value) -> np.ndarray:
    assert value.const_value is not None
    return value.const_value.numpy()


def _is_kernel(value: ir.Value) -> bool:
    return sum(size > 1 for size in _array(value).shape) > 1


def _slack(value: ir.Value, rounding: Rounding) -> np.ndarray:
    assert rounding.steps is not None
    return _HALF_A_STEP * np.abs(rounding.steps()) + _OF_FOLDING * np.abs(_array(value))


def _candidates(shelf: dict[int, dict[int, ir.TensorProtocol]], array: np.ndarray) -> Iterator[np.ndarray]:
    """In the shape of `array`. A dense layer's weights may be stored either way round."""
    for tensor in shelf.get(array.size, {}).values():
        other = readable(tensor).numpy()
        plain = np.squeeze(other)
        for each in (plain, plain.T) if plain.ndim == 2 else (plain,):
            if each.shape == np.squeeze(array).shape:
                yield each.reshape(array.shape) if each.ndim != array.ndim else each


def _is_within(original: np.ndarray, array: np.ndarray, slack: np.ndarray) -> bool:
    """Most candidates fail at a glance."""
    if np.any(np.abs(original.flat[:_GLANCE] - array.flat[:_GLANCE]) > slack.flat[:_GLANCE]):
        return False
    with np.errstate(invalid="ignore"):
        return bool(np.all(np.abs(original - array) <= slack))


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other)))


def _put(value: ir.Value, array: np.ndarray, rounding: Rounding) -> None:
    set_rounding(value, replace(rounding, steps=None, shipped=value.const_value))
    value.const_value = ir.Tensor(np.asarray(array, np.float32, order="C"), name=value.name)
