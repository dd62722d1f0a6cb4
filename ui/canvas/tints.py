"""Colours for a layer's error, measured in tolerances so that they mean the same for every dtype."""

from dataclasses import dataclass

from PySide6.QtGui import QColor

from inspector.compare.reports.report import Layer, Report
from ui.widgets import theme


@dataclass(frozen=True)
class Band:
    """A range of errors, and its colours."""

    title: str
    hint: str
    fill: QColor
    strong: QColor
    """For a box that is too far away to have a border."""


BANDS = (
    Band("low", "Under a tenth of the tolerance", theme.ERROR_FILLS[0], theme.ERROR_MARKS[0]),
    Band("near", "Within the tolerance, but over a tenth of it", theme.ERROR_FILLS[1], theme.ERROR_MARKS[1]),
    Band("over", "Over the tolerance", theme.ERROR_FILLS[2], theme.ERROR_MARKS[2]),
    Band(
        "far over",
        "Over 100 times the tolerance, or no number could be given",
        theme.ERROR_FILLS[3],
        theme.ERROR_MARKS[3],
    ),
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
