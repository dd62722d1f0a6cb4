"""A report as JSON, CSV or one self-contained HTML page."""

import csv
import io
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from inspector.compare.reports.background import Background
from inspector.errors import InspectorError
from inspector.files import staged
from inspector.graph.nodes import shape_text

FORMAT = 1
_FIGURES = {
    "accumulated": ["error", "max_abs", "cosine", "accumulated_snr"],
    "local": ["local_error", "local_max_abs", "local_cosine", "snr"],
}


class _Contents(NamedTuple):
    """What every kind of report file is made from."""

    fields: dict[str, Any]
    summary: list[str]
    """The headline, and its provisos."""
    columns: list[str]
    background: Background | None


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
    from inspector.compare.reports.page import page_of  # Jinja is slow to import

    return page_of(report.fields, report.summary, report.background)


_WRITERS: dict[str, Callable[[_Contents], str]] = {".json": _as_json, ".csv": _as_csv, ".html": _as_html}


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InspectorError(f"Cannot write {path}: a report's name must end in .json, .csv or .html.")


def write_report(
    fields: dict[str, Any], summary: list[str], columns: list[str], background: Background | None, path: Path
) -> None:
    check_report_path(path)
    with staged(path) as draft:
        draft.write_text(
            _WRITERS[path.suffix.lower()](_Contents(fields, summary, columns, background)), "utf-8", newline=""
        )
