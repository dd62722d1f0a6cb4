"""The shapes that the last run saw."""

import functools

import onnx_ir as ir

from inspector.compare.reports.report import Report
from inspector.conversion.steps import Step
from inspector.conversion.work import Work
from inspector.graph.known_shapes import Shapes, by_origin
from inspector.graph.nodes import Dims, name_of


class LastRun:
    """Our own steps have the source's shapes by their origins. Another tool's model has those of the report's rows."""

    def __init__(self, work: Work | None, report: Report | None) -> None:
        self._of_source: Shapes = work.source.last_shapes if work else {}
        self._report = report
        self._is_theirs = functools.cache(lambda step: step.is_theirs)

    @property
    def has_happened(self) -> bool:
        return self._report is not None or bool(self._of_source)

    @functools.cached_property
    def _of_rows(self) -> dict[str, Dims | None]:
        return {layer.converted: layer.shape for layer in (self._report.layers if self._report else ())}

    def shape_of(self, value: ir.Value, step: Step) -> Dims | None:
        return self._of_rows.get(name_of(value)) if self._is_theirs(step) else by_origin(value, self._of_source)
