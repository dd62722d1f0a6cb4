"""Graph Inspector's Python API. Only the names in `__all__`, and `inspector.cli.main`, are public."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspector.compare.reports.report import Layer, Report
    from inspector.compare.samples.preprocessing import ImageSettings
    from inspector.conversion.public import Comparison, Conversion, open_project, save_project
    from inspector.conversion.steps import Step
    from inspector.errors import InspectorError
    from inspector.passes.base import Match, Pass

__all__ = [
    "Comparison",
    "Conversion",
    "ImageSettings",
    "InspectorError",
    "Layer",
    "Match",
    "Pass",
    "Report",
    "Step",
    "open_project",
    "save_project",
]

_HOMES = {
    "Comparison": "conversion.public",
    "Conversion": "conversion.public",
    "ImageSettings": "compare.samples.preprocessing",
    "InspectorError": "errors",
    "Layer": "compare.reports.report",
    "Report": "compare.reports.report",
    "Step": "conversion.steps",
    "Match": "passes.base",
    "Pass": "passes.base",
    "open_project": "conversion.public",
    "save_project": "conversion.public",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that worker processes and `--help` start without the graph libraries.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
