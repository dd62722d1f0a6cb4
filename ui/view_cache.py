"""The views that were made last, so that going back to a step costs no layout."""

from collections.abc import Collection

from inspector.progress import Progress
from inspector.steps import Step
from ui.outline import Outline
from ui.views import View, refolded, view_of

_MOST_BOXES = 40_000


class ViewCache:
    """For use by one thread."""

    def __init__(self) -> None:
        self._views: dict[tuple[Step, bool, bool], View] = {}

    def keep_only(self, steps: Collection[Step]) -> None:
        self._views = {key: view for key, view in self._views.items() if view.step in steps}

    def get(self, step: Step, shows_changes: bool, side_by_side: bool, outline: Outline, progress: Progress) -> View:
        key = step, shows_changes, side_by_side
        view = self._views.pop(key, None)
        if view is None or view.path != outline.path:
            view = view_of(step, shows_changes, side_by_side, outline, progress)
        elif view.outline != outline:
            view = refolded(view, outline, view.shows_changes, progress)
        while sum(len(each.drawing.picture.boxes) for each in self._views.values()) > _MOST_BOXES:
            del self._views[next(iter(self._views))]
        self._views[key] = view
        return view
