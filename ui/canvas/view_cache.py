"""The views that were made last, so that going back to a step costs no layout."""

import threading
from collections.abc import Collection, Sequence

from inspector.conversion.steps import Step
from inspector.progress import Progress
from ui.canvas.outline import Outline
from ui.canvas.views import View, refolded, view_of

_MOST_BOXES = 40_000
_WORTH_PREPARING = range(50, 3000)
"""In nodes. Smaller graphs are quick anyway, and larger ones would keep a core busy for long."""


class ViewCache:
    def __init__(self) -> None:
        self._views: dict[tuple[Step, bool, bool], View] = {}
        self._lock = threading.Lock()

    def keep_only(self, steps: Collection[Step]) -> None:
        with self._lock:
            self._views = {key: view for key, view in self._views.items() if view.step in steps}

    def prepare(self, steps: Sequence[Step], side_by_side: bool, outline: Outline, progress: Progress) -> None:
        """Lay out the steps' changes before they are asked for."""
        for step in steps:
            if step.node_count in _WORTH_PREPARING and (step, True, side_by_side) not in self._views:
                self.get(step, True, side_by_side, outline, progress)

    def get(self, step: Step, shows_changes: bool, side_by_side: bool, outline: Outline, progress: Progress) -> View:
        key = step, shows_changes, side_by_side
        view = self._views.get(key)
        if view is None or view.path != outline.path:
            view = view_of(step, shows_changes, side_by_side, outline, progress)
        elif view.outline != outline:
            view = refolded(view, outline, view.shows_changes, progress)
        with self._lock:
            self._views.pop(key, None)
            while sum(len(each.drawing.picture.boxes) for each in self._views.values()) > _MOST_BOXES:
                del self._views[next(iter(self._views))]
            self._views[key] = view
        return view
