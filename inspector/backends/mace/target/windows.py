"""Which sliding windows MACE can express."""

from collections.abc import Sequence

import numpy as np

from inspector.passes.legalise.sliding import Slide, is_padded


def _padding_total(slide: Slide, rounds_up: bool) -> int | None:
    """MACE puts half of a total, rounded down, in front. What it puts behind only counts through the output's size."""
    for behind in (slide.before, slide.before + 1)[:: -1 if slide.overhang > slide.before else 1]:
        room = slide.before + slide.length + behind - slide.extent
        if room >= 0 and (-(-room // slide.stride) if rounds_up else room // slide.stride) + 1 == slide.windows:
            return slide.before + behind
    return None


def padding_values(axes: Sequence[Slide], rounds_up: bool = False) -> list[int] | None:
    totals = [total for each in axes if (total := _padding_total(each, rounds_up)) is not None]
    return totals if len(totals) == len(axes) else None


def dilates_and_strides(axes: Sequence[Slide]) -> bool:
    return any(each.extent > each.kernel for each in axes) and any(each.stride > 1 for each in axes)


def pads_pointwise(axes: Sequence[Slide]) -> bool:
    """The GPU's kernel for 1×1 filters ignores padding."""
    return is_padded(axes) and all(each.kernel == 1 for each in axes)


def has_unequal_strides(axes: Sequence[Slide]) -> bool:
    return len({each.stride for each in axes}) > 1


def spread(kernel: np.ndarray, axes: Sequence[Slide]) -> np.ndarray:
    """The filter that does the same without dilation."""
    wide = np.zeros((*kernel.shape[:2], *(each.extent for each in axes)), kernel.dtype)
    wide[:, :, *(slice(None, None, each.dilation) for each in axes)] = kernel
    return wide
