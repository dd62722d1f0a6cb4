"""What an error looks like, for a fault whose cause is unknown."""

import numpy as np


def describe_error(expected: np.ndarray, actual: np.ndarray, tolerance: float) -> str:
    """Both in the converted layout, whose channels are taken to be axis 1 or, failing that, the last."""
    if expected.dtype.kind != "f":
        return f"{np.count_nonzero(expected != actual):,} of {expected.size:,} elements differ"
    a, b = expected.astype(np.float64), actual.astype(np.float64)
    for is_odd, word in ((np.isnan, "NaN"), (np.isinf, "overflow")):
        if (odd := is_odd(b) & ~is_odd(a)).any():
            first = [int(index) for index in np.unravel_index(odd.argmax(), odd.shape)]
            return f"The first {word} is here, at {first}, in {odd.sum():,} of {odd.size:,} elements"
    a, b = np.nan_to_num(a, posinf=0, neginf=0), np.nan_to_num(b, posinf=0, neginf=0)
    limit = tolerance * np.abs(a).max(initial=0)
    is_wrong = np.abs(a - b) > limit
    if is_wrong.ndim > 2 and min(is_wrong.shape[2:]) > 2:
        for width in range(1, (min(is_wrong.shape[2:]) + 1) // 2)[:3]:
            if not is_wrong[(slice(None), slice(None), *[slice(width, -width)] * (is_wrong.ndim - 2))].any():
                return f"Only the border is wrong, {width} deep"
    for axis in dict.fromkeys([1, a.ndim - 1]) if a.ndim > 1 else ():
        rows = [np.moveaxis(each, axis, 0).reshape(a.shape[axis], -1) for each in (a, b)]
        if text := _by_channel(rows[0], rows[1], limit):
            return text
    return f"{is_wrong.mean():.0%} of the elements are wrong, by up to {np.abs(a - b).max():.3g}"


def _by_channel(a: np.ndarray, b: np.ndarray, limit: float) -> str | None:
    wrong = np.flatnonzero((np.abs(a - b) > limit).any(1))
    if 0 < len(wrong) <= len(a) // 2:
        listed = ", ".join(map(str, wrong[:8])) + (", …" if len(wrong) > 8 else "")
        return f"Only {len(wrong)} of {len(a)} channels {'is' if len(wrong) == 1 else 'are'} wrong: {listed}"
    if a.shape[1] < 4:  # a line through so few points proves nothing
        return None
    shift = (b - a).mean(1, keepdims=True)
    if np.abs(a + shift - b).max() <= limit:
        return f"Each channel is off by a constant, from {shift.min():.3g} to {shift.max():.3g}"
    for centred, words in ((False, "scaled"), (True, "scaled and shifted")):
        x, y = (each - each.mean(1, keepdims=True) * centred for each in (a, b))
        scale = (x * y).sum(1, keepdims=True) / np.maximum((x * x).sum(1, keepdims=True), 1e-300)
        if np.abs(x * scale - y).max() <= limit:
            return f"Each channel is {words}, by a factor from {scale.min():.4g} to {scale.max():.4g}"
    return None
