"""A report as JSON, CSV or one self-contained HTML page."""

import csv
import io
import json
import math
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from inspector.compare.reports.numbers import error_text, snr_text
from inspector.errors import InspectorError
from inspector.files import staged
from inspector.graph.nodes import shape_text

FORMAT = 1
PLOT_FLOOR = 1e-9
"""A logarithmic plot draws smaller errors, and exact agreement, here."""


_FIGURES = {
    "accumulated": ["error", "max_abs", "cosine", "accumulated_snr"],
    "local": ["local_error", "local_max_abs", "local_cosine", "snr"],
}


class _Contents(NamedTuple):
    """What every kind of report file is made from."""

    fields: dict[str, Any]
    summary: str
    columns: list[str]


def _as_json(report: _Contents) -> str:
    def plain(part: Any) -> dict[str, Any]:
        items = vars(part).items()
        return {key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in items}

    return json.dumps({"format": FORMAT, **report.fields, "figures": _FIGURES}, indent=1, default=plain) + "\n"


def _as_csv(report: _Contents) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            return shape_text(value).replace("×", "x")
        is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if is_formula else value

    text = io.StringIO()
    writer = csv.writer(text)
    part = [report.fields["part"]] if report.fields["part"] else []
    writer.writerow([*report.columns, *["part"] * len(part)])
    writer.writerows(map(cell, [*vars(layer).values(), *part]) for layer in report.fields["layers"])
    return text.getvalue()


def _as_html(report: _Contents) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(error=error_text, shape=shape_text, snr=snr_text)
    template = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(report=report.fields, summary=report.summary, plot=_plot(report.fields["layers"]))


def _plot(layers: Sequence[Any]) -> dict[str, Any]:
    """Points in percent of the plot's width and height."""
    numbers = [n for each in layers for n in (each.error, each.local_error) if n and math.isfinite(n)]
    top, bottom = math.ceil(math.log10(max([1e-3, *numbers]))), round(math.log10(PLOT_FLOOR))

    def height(number: float) -> float:
        return round(100 * max(top - math.log10(max(number, PLOT_FLOOR)), 0) / (top - bottom), 2)

    def points(field: str) -> list[tuple[float, float, Any]]:
        placed = ((100 * (index + 0.5) / len(layers), layer) for index, layer in enumerate(layers))
        return [(round(x, 2), height(n), layer) for x, layer in placed if (n := getattr(layer, field)) is not None]

    ticks = [(height(10.0**power), f"1e{power}") for power in range(top, bottom - 1, -max((top - bottom) // 6, 1))]
    return {"ticks": ticks, "series": {field: points(field) for field in ("tolerance", "error", "local_error")}}


_WRITERS: dict[str, Callable[[_Contents], str]] = {".json": _as_json, ".csv": _as_csv, ".html": _as_html}


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InspectorError(f"Cannot write {path}: a report's name must end in .json, .csv or .html.")


def write_report(fields: dict[str, Any], summary: str, columns: list[str], path: Path) -> None:
    check_report_path(path)
    with staged(path) as draft:
        draft.write_text(_WRITERS[path.suffix.lower()](_Contents(fields, summary, columns)), "utf-8", newline="")
