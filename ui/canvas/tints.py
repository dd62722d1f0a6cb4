"""Colours for a layer's error, measured in tolerances so that they mean the same for every dtype."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspector.compare.report import Layer, Report
from ui import theme


@dataclass(frozen=True)
class Band:
    title: str
    hint: str
    fill: str
    strong: str
    """For a box that is too far away to have a border."""


BANDS = (
    Band("low", "Under a tenth of the tolerance", theme.GOOD_TINT, "#8fcfa9"),
    Band("near", "Within the tolerance, but over a tenth of it", "#fdf6c8", "#e0c94a"),
    Band("over", "Over the tolerance", "#ffdcbc", "#ee8f3a"),
    Band("far over", "Over 100 times the tolerance, or no number could be given", "#fbc4c0", theme.BAD),
)


def has_local_errors(report: Report) -> bool:
    return any(layer.local_error is not None for layer in report.layers)


def band_of(layer: Layer, is_local: bool) -> Band | None:
    """None for what was not checked, which must not look as if it passed."""
    error = layer.local_error if is_local else layer.error
    if error is None or layer.status == "unchecked":
        return BANDS[3] if layer.status == "fault" else None
    tolerance = layer.tolerance or 0
    if layer.status == "fault" or not error <= tolerance:
        return BANDS[2] if error <= 100 * tolerance else BANDS[3]
    return BANDS[0] if error <= tolerance / 10 else BANDS[1]


def tints_of(layers: Iterable[Layer], is_local: bool) -> dict[str, Band]:
    """A node with several layers takes the worst."""
    banded = [(layer.node, band) for layer in layers if layer.node and (band := band_of(layer, is_local))]
    return dict(sorted(banded, key=lambda entry: BANDS.index(entry[1])))
