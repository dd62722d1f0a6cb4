"""A report as one HTML page that needs no other file."""

import math
import re
from importlib import metadata, resources
from typing import Any

import jinja2
from markupsafe import Markup, escape

from inspector.compare.reports.background import Background
from inspector.compare.reports.drawings import error_plot, graph_drawing, heat_map
from inspector.compare.reports.numbers import error_text, short_number, snr_text
from inspector.graph.nodes import shape_text
from inspector.passes.base import counted

_NUMBER = re.compile(r"((?<![\w.])[-−+]?\d[\d.,×]*(?:e[-+]?\d+)?(?: dB)?)")


def page_of(report: dict[str, Any], summary: list[str], background: Background | None) -> str:
    folder = resources.files(__package__) / "template"
    loader = jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(error=error_text, short=short_number, shape=shape_text, snr=snr_text, tail=_tail)
    environment.filters.update(counted=counted, key=_sort_key, prose=_prose)
    environment.globals.update(error_plot=error_plot, graph_drawing=graph_drawing, heat_map=heat_map)
    headline, *provisos = summary
    return environment.get_template("report.html").render(
        report=report, headline=headline, provisos=provisos, background=background, version=_version()
    )


def _prose(text: str) -> Markup:
    """A browser would break 7.8e-4 at its hyphen. Only numbers that it could break are wrapped."""
    parts = enumerate(_NUMBER.split(text))
    kept = Markup('<span class="number">{}</span>')
    return Markup().join(
        kept.format(part) if place % 2 and set(part) & set("-−+ ") else escape(part) for place, part in parts
    )


def _tail(name: str, length: int) -> str:
    return name if len(name) <= length else f"…{name[1 - length :]}"


def _sort_key(number: float | None) -> str:
    """As JavaScript reads it. NaN is the worst of errors."""
    if number is None:
        return ""
    return f"{number:.6g}" if math.isfinite(number) else "-Infinity" if number < 0 else "Infinity"


def _version() -> str:
    try:
        return metadata.version("graph-inspector")
    except metadata.PackageNotFoundError:
        return ""
