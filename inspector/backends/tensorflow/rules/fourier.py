"""Fourier transforms. A short one is a product with a matrix, which every runtime has and runs fast."""

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.pairs import from_pairs, pairs_of
from inspector.graph.nodes import element_type
from inspector.graph.permutations import inverse
from inspector.lowering.context import Lowering, Size

_MOST_ENTRIES = 1024 * 1026
"""Of a matrix: that of a real transform of 1,024 points, which takes 4 MB."""
_BECOMES = "MatMul with the transform's matrix; if that is over 4 MB or its length is dynamic, DFT"


@rule("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", _BECOMES)
def complex_transform(b: Lowering) -> ir.Value:
    pairs = pairs_of(b, b.inputs[0])
    for axis in _axes(b, b.rank(pairs) - 1):
        pairs = _along(b, pairs, axis, b.source.op_type.startswith("I"))
    return from_pairs(b, pairs)


@rule("RFFT RFFT2D RFFT3D", _BECOMES)
def real_transform(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    axes, lengths = _axes(b, b.rank(x)), _lengths(b)
    for axis, length in zip(axes, lengths, strict=True):
        x = _cropped(b, x, axis, length)
    pairs = _from_real(b, x, lengths[-1])
    for axis in axes[:-1]:
        pairs = _along(b, pairs, axis, is_inverse=False)
    return from_pairs(b, pairs)


@rule("IRFFT IRFFT2D IRFFT3D", _BECOMES)
def inverse_real_transform(b: Lowering) -> ir.Value:
    pairs = pairs_of(b, b.inputs[0])
    axes, lengths = _axes(b, b.rank(pairs) - 1), _lengths(b)
    pairs = _cropped(b, pairs, axes[-1], _bins(b, lengths[-1]))
    for axis, length in zip(axes[:-1], lengths, strict=False):
        pairs = _along(b, _cropped(b, pairs, axis, length), axis, is_inverse=True)
    return _to_real(b, pairs, lengths[-1])


def _axes(b: Lowering, rank: int) -> range:
    op = b.source.op_type
    return range(rank - (int(op[-2]) if op.endswith("D") else 1), rank)


def _lengths(b: Lowering) -> list[Size]:
    known = b.constants.entries(b.inputs[1]) or [None] * len(_axes(b, 0))
    return [n if isinstance(n, int) else b.op("Gather", b.int64(b.inputs[1]), [i]) for i, n in enumerate(known)]


def _bins(b: Lowering, length: Size) -> Size:
    return length // 2 + 1 if isinstance(length, int) else b.op("Add", b.op("Div", length, 2), 1)


def _cropped(b: Lowering, x: ir.Value, axis: int, length: Size) -> ir.Value:
    is_whole = isinstance(length, int) and b.shape(x)[axis] == length
    return x if is_whole else b.op("Slice", x, [0], b.vector([length]), [axis])


def _waves(length: int, count: int) -> np.ndarray:
    """exp(-2πi·jk / length) for each j and the first k. Its zeros are exact, since they decide the sign of a phase."""
    turns = np.exp(-2j * np.pi * np.arange(length) / length).view(np.float64)
    table = np.where(np.abs(turns) < 1e-12, 0.0, turns).view(np.complex128)
    return table[np.outer(np.arange(length), np.arange(count)) % length]


def _times(b: Lowering, x: ir.Value, matrix: np.ndarray) -> ir.Value:
    return b.op("MatMul", x, b.weight(b.like(x, matrix), f"{b.source.name}/waves"))


def _flat(b: Lowering, pairs: ir.Value, count: int) -> ir.Value:
    return b.op("Reshape", pairs, [0] * (b.rank(pairs) - 2) + [2 * count])


def _paired(b: Lowering, x: ir.Value, count: int) -> ir.Value:
    return b.op("Reshape", x, [0] * (b.rank(x) - 1) + [count, 2])


def _from_real(b: Lowering, x: ir.Value, length: Size) -> ir.Value:
    bins = _bins(b, length)
    if isinstance(length, int) and isinstance(bins, int) and 0 < 2 * length * bins <= _MOST_ENTRIES:
        return _paired(b, _times(b, x, _waves(length, bins).view(np.float64)), bins)
    pairs = _cropped(b, _dft(b, b.op("Unsqueeze", x, axes=[-1]), is_inverse=False), -2, bins)
    is_zero = b.op("And", _is_real_bin(b, length), np.array([False, True]))
    return b.op("Where", is_zero, b.like(x, 0), pairs)


def _to_real(b: Lowering, pairs: ir.Value, length: Size) -> ir.Value:
    """Each bin but the real ones also stands for its mirror image, and so counts twice."""
    bins = _bins(b, length)
    if isinstance(length, int) and isinstance(bins, int) and 0 < 2 * length * bins <= _MOST_ENTRIES:
        counts = np.where(2 * np.arange(bins) % length == 0, 1, 2)
        return _times(b, _flat(b, pairs, bins), (_waves(length, bins) * counts / length).view(np.float64).T)
    counted = b.op("Mul", pairs, b.op("Where", _is_real_bin(b, length), b.like(pairs, 1), b.like(pairs, 2)))
    padded = b.op("Pad", counted, b.vector([0, b.op("Sub", b.vector([length]), bins)]), axes=[b.rank(pairs) - 2])
    return b.op("Gather", _dft(b, padded, is_inverse=True), 0, axis=-1)


def _is_real_bin(b: Lowering, length: Size) -> ir.Value:
    """A column that marks the first bin, and the last if the length is even."""
    doubled = b.op("Mul", b.op("Unsqueeze", b.count_to(_bins(b, length)), axes=[1]), 2)
    return b.op("Equal", b.op("Mod", doubled, length), 0)


def _along(b: Lowering, pairs: ir.Value, axis: int, is_inverse: bool) -> ir.Value:
    last, length = b.rank(pairs) - 1, b.shape(pairs)[axis]
    order = (*range(axis), *range(axis + 1, last), axis, last)
    pairs = b.transpose(pairs, order)
    if isinstance(length, int) and 0 < 4 * length**2 <= _MOST_ENTRIES:
        waves = _waves(length, length).conj() / length if is_inverse else _waves(length, length)
        matrix = np.stack([waves, 1j * waves], 1).reshape(2 * length, length).view(np.float64)
        pairs = _paired(b, _times(b, _flat(b, pairs, length), matrix), length)
    else:
        pairs = _dft(b, pairs, is_inverse)
    return b.transpose(pairs, inverse(order))


def _dft(b: Lowering, x: ir.Value, is_inverse: bool) -> ir.Value:
    """Along the last axis but one. In float32, ONNX Runtime loses digits unless the length is a power of 2."""
    rows = b.op("Reshape", b.cast(x, ir.DataType.DOUBLE), b.vector([-1, b.size(x, -2), b.size(x, -1)]))
    result = b.cast(b.op("DFT", rows, axis=1, inverse=int(is_inverse)), element_type(x))
    return b.op("Reshape", result, b.vector([*(b.size(x, axis) for axis in range(b.rank(x) - 1)), 2]), allowzero=1)
