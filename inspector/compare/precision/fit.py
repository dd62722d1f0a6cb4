"""Whether a tensor's values fit the format that it is held in. No runtime is needed for that."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from inspector.graph.formats import Format
from inspector.workers.measure import unmasked

# Ranges from an honest calibration keep over 30 dB on inputs like those that it saw.
_RUINED, _CLIPPED, _FEW_LEVELS_SNR, _FEW_LEVELS = 10, 20, 28, 1 / 8
_FEW_FLOAT_LEVELS = 1 / 64


class Misfit(NamedTuple):
    """A cause, with its sentence."""

    cause: str
    sentence: str


class Fit(NamedTuple):
    """What a format does to a tensor, on one sample or summed over several."""

    low: float
    high: float
    size: int = 0
    clipped: int = 0
    energy: float = 0.0
    clip_noise: float = 0.0
    step_noise: float = 0.0

    @property
    def snr(self) -> float | None:
        noise = self.clip_noise + self.step_noise
        return 10 * math.log10(self.energy / noise) if noise and self.energy else None

    def levels(self, held: Format) -> int | None:
        """The codes between its least and its greatest value, in the channel where that is fewest."""
        if held.scale is None or held.range is None:
            return None
        low, high = np.clip([self.low, self.high], *held.range) / float(held.scale.max())
        return int(np.rint(high) - np.rint(low)) + 1


def fit_of(array: np.ndarray, held: Format) -> Fit:
    """For a float type, only the extremes matter. A mask may overflow, since −Inf masks as well."""
    if held.is_float:
        array = array if (rest := unmasked(array)) is None else array[rest]
    low, high = float(array.min(initial=math.inf)), float(array.max(initial=-math.inf))
    if array.size and not math.isfinite(low + high):
        return fit_of(np.nan_to_num(array, posinf=0, neginf=0), held)
    if held.is_float or not array.size:
        return Fit(low, high, array.size)
    scale, _ = held.steps_for(array)
    gaps = held.rounded(array) - array
    beyond = gaps[np.abs(gaps) > scale].astype(np.float64)
    energy, noise = (float(np.einsum("i,i", each.ravel(), each.ravel(), dtype=np.float64)) for each in (array, gaps))
    return Fit(low, high, array.size, beyond.size, energy, clip := float(beyond @ beyond), max(noise - clip, 0))


def summed(fits: Iterable[Fit]) -> Fit:
    lows, highs, *amounts = zip(*fits, strict=True)
    return Fit(min(lows), max(highs), *map(sum, amounts))


def misfit_of(fit: Fit, held: Format, whose: str = "") -> Misfit | None:
    """`whose` names the values, if they are only a part of the tensor."""
    (first, last), snr, levels = held.limits, fit.snr, fit.levels(held)
    if held.is_float:
        reach = max(-fit.low, fit.high)
        sentence = f"It overflows {held.dtype.name}: it reaches {reach:.3g}, over {last:.5g}"
        rounded = held.rounded(np.array([reach, reach * _FEW_FLOAT_LEVELS]).clip(0))
        if reach > 0 and not rounded[1]:
            return Misfit("underflow", f"It underflows {held.dtype.name}: its values are {reach:.3g} at most")
        return Misfit("overflow", sentence) if np.isinf(rounded[0]) else None
    if snr is None:
        return None
    if held.range is None:
        sentence = f"Its range is set on each run, and values of up to {max(-fit.low, fit.high):.3g} leave {snr:.0f} dB"
        return Misfit("range-coarse", sentence) if snr < _RUINED else None
    low, high = held.range
    if fit.clip_noise > fit.step_noise:
        end, reach = (high, fit.high) if fit.high - high >= low - fit.low else (low, fit.low)
        share = f"{100 * fit.clipped / fit.size:.2g}%"
        sentence = (
            f"The range ends at {end:.3g}; values reach {reach:.3g}; {share} are clipped, which leaves {snr:.0f} dB"
        )
        return Misfit("range-clipped", sentence) if snr < _CLIPPED and not whose else None
    if held.is_prescribed:
        return None
    has_few = levels is not None and levels <= _FEW_LEVELS * (last - first + 1)
    sentence = (
        f"The range is {low:.3g} to {high:.3g}; {f'the values of {whose}' if whose else 'values'} lie between "
        f"{fit.low:.3g} and {fit.high:.3g}, on {levels} of {last - first + 1:.0f} levels, which leaves {snr:.0f} dB"
    )
    return Misfit("range-coarse", sentence) if snr < (_FEW_LEVELS_SNR if has_few else _RUINED) else None
