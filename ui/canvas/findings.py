"""What is known about nodes, carried to the boxes on screen, so that a collapsed group hides nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from inspector.compare.reports.numbers import error_text
from inspector.compare.reports.report import Layer, Report
from inspector.graph.known_shapes import Evidence, KnownShape
from inspector.passes.base import counted
from inspector.progress import Progress
from ui.canvas.last_run import LastRun
from ui.canvas.picture import label_of
from ui.canvas.tints import BANDS, Band, band_of, has_local_errors
from ui.canvas.views import View

Errors = tuple[dict[str, Band], dict[str, str]]
"""Each box's worst band, and each group's worst error in words."""


def flags_on(view: View, flags: Mapping[str, str]) -> dict[str, str]:
    """A box that stands for several flagged nodes counts them by kind."""
    held: dict[str, list[str]] = defaultdict(list)
    for name, flag in flags.items():
        held[view.box_of(name)].append(flag)
    return {box: _summary(each) if box in view.folded.members else each[-1] for box, each in held.items()}


def _summary(flags: list[str]) -> str:
    kinds = Counter(flag.replace(":", " ").split()[0] for flag in flags)
    return ", ".join(f"{n:,} {kind}" if kind == "unsupported" else counted(n, kind) for kind, n in kinds.items())


def errors_on(view: View, report: Report, progress: Progress, nodes: Mapping[str, str] | None = None) -> Errors:
    """`nodes` renames the report's nodes."""
    is_local = has_local_errors(report)
    held: dict[str, list[Layer]] = defaultdict(list)
    for layer in progress.through(report.layers):
        if node := layer.node if nodes is None else nodes.get(layer.node or ""):
            held[view.box_of(node)].append(layer)
    tints, notes = {}, {}
    for box, layers in progress.through(held.items()):
        bands = [band_of(layer, is_local) for layer in layers]
        worst = max(filter(None, bands), key=BANDS.index, default=None)
        is_group = box in view.folded.members
        if worst and not (is_group and None in bands and worst in BANDS[:2]):  # partly unchecked is not passed
            tints[box] = worst
        if is_group:
            worst_layers = (layer for layer, band in zip(layers, bands, strict=True) if band and band is worst)
            notes[box] = _note(worst_layers, is_local, bands.count(None))
    return tints, notes


def labels_on(view: View, run: LastRun, progress: Progress) -> dict[str, str]:
    """For the boxes whose shapes only a run could tell."""
    labels = {}
    for box in progress.through(view.scene.boxes):
        if box.unknown is not None and (shape := run.shape_of(box.unknown, view.step)) is not None:
            labels[box.id] = label_of(box.unknown, KnownShape(shape, Evidence.RUN))
    return labels


def _note(layers: Iterable[Layer], is_local: bool, unchecked: int) -> str:
    errors = [layer.local_error if is_local else layer.error for layer in layers]
    numbers = [error for error in errors if error is not None and error == error]
    worst = f"worst error {error_text(max(numbers))}" if numbers else ""
    worst = "error with no number" if len(numbers) < len(errors) else worst
    return ", ".join(filter(None, [worst, f"{unchecked:,} unchecked" if unchecked else ""]))
