"""The strip above the graph that says where you are: the bodies entered, then the groups around the selection."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from ui.canvas.navigation import Navigation
from ui.state.workspace import Workspace
from ui.widgets import row, tooltip

_WIDEST = 190


class Breadcrumb(QWidget):
    def __init__(self, workspace: Workspace, navigation: Navigation) -> None:
        super().__init__()
        self._workspace, self._navigation = workspace, navigation
        self._buttons: list[QToolButton] = []
        self._moves: list[Callable[[], object]] = []
        self._row = row(None, margins=(8, 0, 8, 0), spacing=0)
        self.setLayout(self._row)
        self.setSizePolicy(
            QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed
        )  # a deep path must not widen the window
        workspace.selection_changed.connect(self._refresh)

    @property
    def crumbs(self) -> list[QToolButton]:
        return self._buttons[: len(self._moves)]

    def _refresh(self) -> None:
        view, navigation = self._workspace.view, self._navigation
        if view is None:
            return
        crumbs = [("Model", "The model's own graph", partial(navigation.go_to, ()))]
        for depth, body in enumerate(view.path, 1):
            title = f"› {body.node.rpartition('/')[2]}: {body.title}"
            crumbs.append((title, f"{body.title} of {body.node}", partial(navigation.go_to, view.path[:depth])))
        for body in (body for body in navigation.branches if body != view.path[-1]):
            path = (*view.path[:-1], body)
            crumbs.append((f"(or {body.title})", "Go to this branch", partial(navigation.go_to, path)))
        groups = (self._workspace.focus[0] or view).groups
        for group in navigation.scopes:
            tip = f"Collapse this {groups.kinds.get(group, 'group')}"
            crumbs.append((f"› {groups.titles[group]}", tip, partial(navigation.collapse, group)))
        self._moves = [move for _, _, move in crumbs]
        while len(self._buttons) < len(crumbs):
            self._add_button()
        for button, (title, tip, _) in zip(self._buttons, crumbs, strict=False):
            button.setText(
                self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, _WIDEST).replace("&", "&&")
            )
            button.setToolTip(tooltip(tip))
        for place, button in enumerate(self._buttons):
            button.setVisible(place < len(crumbs))
        self.setVisible(bool(view.path or view.groups.titles))

    def _add_button(self) -> None:
        button, place = QToolButton(), len(self._buttons)
        button.setProperty("flat", True)
        button.clicked.connect(lambda: self._moves[place]())
        self._row.insertWidget(place, button)
        self._buttons.append(button)
