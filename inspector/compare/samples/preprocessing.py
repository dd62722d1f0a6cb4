"""How an image's pixels become a model's floats."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from inspector.errors import InspectorError

PerChannel = tuple[float, float, float]


@dataclass(frozen=True, init=False)
class ImageSettings:
    """A float input gets (pixel − mean) / std. Pixels run from 0 to 255, and the channels are in the order fed."""

    mean: PerChannel
    std: PerChannel
    is_bgr: bool
    IMAGENET: ClassVar["ImageSettings"]

    def __init__(
        self, mean: float | Sequence[float] | str = 0, std: float | Sequence[float] | str = 255, is_bgr: bool = False
    ) -> None:
        """One number stands for all three channels. Text has commas or spaces between its numbers."""
        vars(self).update(mean=_per_channel("mean", mean), std=_per_channel("std", std), is_bgr=bool(is_bgr))
        if not all(self.std):
            raise InspectorError("The std cannot be zero, since the pixels are divided by it.")

    def in_order(self, is_bgr: bool) -> "ImageSettings":
        """Each colour keeps its mean and std."""
        return self if is_bgr == self.is_bgr else ImageSettings(self.mean[::-1], self.std[::-1], is_bgr)

    def check_units(self) -> None:
        """For settings that are newly given. Those of a project stay as they were saved."""
        small = {name: each for name, each in (("mean", self.mean), ("std", self.std)) if 0 < max(map(abs, each)) < 1}
        if small:
            wanted = " and ".join(f"{name} {numbers_text([255 * n for n in each])}" for name, each in small.items())
            raise InspectorError(
                f"The {' and '.join(small)} must be for pixels of 0 to 255, not 0 to 1 as in torchvision. "
                f"Multiply by 255, which gives {wanted}, or for ImageNet's choose its preset (--preprocess imagenet)."
            )

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """To channels that come last. A grey image takes the first mean and std."""
        count = pixels.shape[-1]
        return (pixels - np.array(self.mean[:count])) / np.array(self.std[:count])

    def formula(self, channels: int) -> str:
        mean, std = (numbers_text(each[:channels]) for each in (self.mean, self.std))
        preset = next((name for name, each in PRESETS.items() if each.in_order(self.is_bgr) == self), None)
        return (
            f"(pixel − mean) / std, with mean {mean} and std {std}{f' ({preset})' if preset and channels > 1 else ''}"
        )


def numbers_text(numbers: Sequence[float], digits: int = 6) -> str:
    return ", ".join(f"{each:.{digits}g}" for each in (numbers if len(set(numbers)) > 1 else numbers[:1]))


def _per_channel(name: str, given: float | Sequence[float] | str) -> PerChannel:
    try:
        parts = re.split(r"[\s,]+", given.strip(" ,[]()")) if isinstance(given, str) else np.ravel(given).tolist()
        numbers = [float(part) for part in parts]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) not in (1, 3) or not all(map(math.isfinite, numbers)):
        raise InspectorError(f"The {name} must be one number or three, like 123.7, 116.3, 103.5.")
    first, second, third = (numbers * 3)[:3]
    return first, second, third


ImageSettings.IMAGENET = ImageSettings((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
PRESETS = {"ImageNet": ImageSettings.IMAGENET}
