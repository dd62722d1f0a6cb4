"""The search box: each Enter goes to the next node that matches."""

from PySide6.QtWidgets import QLineEdit

from ui.workspace import Workspace


class SearchBox(QLineEdit):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(placeholderText="Find a node, op, tensor or shape", clearButtonEnabled=True)
        self._workspace = workspace
        self.setFixedWidth(300)
        self.returnPressed.connect(self._find_next)

    def take_focus(self) -> None:
        self.setFocus()
        self.selectAll()

    def _find_next(self) -> None:
        view, selected, wanted = self._workspace.view, self._workspace.selected, _comparable(self.text().strip())
        if view is None or not wanted:
            return
        found = [box.id for box in view.scene.boxes if wanted in _comparable(box.search_text)]
        if not found:
            self._workspace.said.emit(f"Nothing matches “{self.text()}”.")
            return
        position = (found.index(selected) + 1) % len(found) if selected in found else 0
        self._workspace.select(found[position])
        self._workspace.said.emit(f"Match {position + 1} of {len(found)} for “{self.text()}”.")


def _comparable(text: str) -> str:
    return text.casefold().replace("×", "x")
