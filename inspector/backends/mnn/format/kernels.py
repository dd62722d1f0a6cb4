"""Constants and kernels, which MNN stores as floats, as halves, or as integer codes that are packed in bits."""

import math
from typing import NamedTuple

import numpy as np

from inspector.backends.mnn.format.net import Op
from inspector.backends.mnn.format.tables import Table
from inspector.graph.formats import Rounding, integer_rounding

_IN_BITS, HALVES, _IN_BYTES = 1, 3, 4


class Kernel(NamedTuple):
    """A convolution's weights. If they were stored as integers, they are float32 again and have a `rounding`."""

    array: np.ndarray
    rounding: Rounding | None = None


def weight_name(op: Op, role: str) -> str:
    return f"{op.outputs[0]} {role}"


def constant_of(op: Op) -> np.ndarray | None:
    """A Const's numbers, unless they are in a side file."""
    fields = op.settings.fields() if op.settings else {}
    array = fields["uint8"].view("<f2") if fields.get("dtype") == "float16" else fields.get(str(fields.get("dtype")))
    return array.reshape(fields["dims"]) if array is not None and array.size else None


def kernel_shape(op: Op) -> tuple[int, ...]:
    assert op.settings is not None
    window = op.settings["window"]
    outputs, size = window["outputCount"], (window["kernelY"], window["kernelX"])
    return (-1, outputs // max(window["group"], 1), *size) if op.type.startswith("Deconv") else (outputs, -1, *size)


def kernel_of(op: Op) -> Kernel | None:
    """None if the kernel is computed, in a side file or sparse, or if the file stores no real scale for it."""
    assert op.settings is not None
    plain, packed, codes, shape = op.settings["weight"], op.settings["packed"], op.settings["codes"], kernel_shape(op)
    if packed is None or packed["index"].size:
        return Kernel(plain.reshape(shape)) if plain.size else None
    if packed["kind"] == HALVES and packed["buffer"].size:
        return Kernel(packed["buffer"].view("<f2").reshape(shape))
    if packed["kind"] in (_IN_BITS, _IN_BYTES) and packed["buffer"].size:
        integers, bits = _unpacked(packed) if packed["kind"] == _IN_BITS else (packed["buffer"].view("i1"), 8)
    else:
        integers, bits = codes["weight"] if codes else plain[:0], 8
    if not integers.size or not packed["alpha"].size:
        return None
    steps, offsets = _scales(packed)
    blocks = integers.reshape(len(steps), -1)
    array = (blocks * steps[:, None] + offsets[:, None]).astype(np.float32).reshape(shape)
    return Kernel(array, integer_rounding(bits, lambda: np.repeat(steps, blocks.shape[1]).reshape(array.shape)))


def _scales(packed: Table) -> tuple[np.ndarray, np.ndarray]:
    """For each block of weights, what a code is multiplied by, and what is then added."""
    is_old = packed["kind"] == _IN_BYTES and not packed["lowest"] and abs(packed["factor"]) < 1e-6
    alpha = packed["alpha"] * np.float32(
        1 if is_old or packed["ignores_factor"] or not packed["kind"] else packed["factor"]
    )
    if not (packed["is_asymmetric"] or is_old):
        return alpha, np.zeros_like(alpha)
    return alpha[1::2], alpha[::2] - min(packed["lowest"] or -128, 0) * alpha[1::2]


def _unpacked(packed: Table) -> tuple[np.ndarray, int]:
    """The buffer has the shape, the codes that occur, and for each weight an index into those, the high bit first."""
    buffer, size = packed["buffer"], 4 if packed["has_wide_dims"] else 2
    start = 1 + int(buffer[0]) * size
    count, known = math.prod(buffer[1:start].view(f"<u{size}").tolist()), int(buffer[start]) or 256
    codes, rest = np.sort(buffer[start + 1 : start + 1 + known].view("i1")), buffer[start + 1 + known :]
    bits = max((known - 1).bit_length(), 1)
    rows = np.unpackbits(rest)[: count * bits].reshape(count, bits) if bits < 8 else None
    indices = rest[:count] if rows is None else np.packbits(rows, 1)[:, 0] >> (8 - bits)
    return codes[indices], max(int(np.ptp(codes.astype(int))).bit_length(), 2)
