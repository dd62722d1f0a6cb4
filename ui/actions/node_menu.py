"""A node's context menu: move on from it, edit it, reopen the model there, or change its pair."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from inspector.graph.nodes import name_of
from ui.canvas.views import is_foreign
from ui.state.workspace import Workspace


def show_node_menu(
    parent: QWidget, workspace: Workspace, actions: Mapping[str, QAction], box: str, place: QPoint
) -> None:
    """Reopening is offered for nodes whose result the source has too."""
    request, conversion = workspace.request, workspace.conversion
    if request is None or conversion is None or workspace.view is None:
        return
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.addActions([actions[name] for name in ("expand", "collapse", "enter_body") if actions[name].isEnabled()])
    menu.addActions([actions["upstream"], actions["downstream"]])
    menu.addSeparator()
    if box in workspace.view.folded.members or workspace.view.path:
        menu.addActions([actions[name] for name in ("edit_attribute", "bypass") if actions["bypass"].isEnabled()])
        menu.popup(place)
        return
    if is_foreign(workspace.view.step):
        menu.addActions([actions["pin"], actions["break_pair"]])
        menu.popup(place)
        return
    menu.addActions([actions[name] for name in ("edit_attribute", "bypass", "start_after", "end_at", "add_output")])
    menu.addSeparator()
    reopening = menu.addMenu("Reopen the source")
    tensors = conversion.source_tensors_of(workspace.view.step, box)
    outputs = tuple(map(name_of, conversion.source.model.graph.outputs))
    for title, changed in (
        ("Starting after this node", replace(request, inputs={**request.inputs, **dict.fromkeys(tensors)})),
        ("Ending at this node", replace(request, outputs=tensors)),
        ("With this node as an output too", replace(request, outputs=outputs + tensors)),
    ):
        reopening.addAction(title, partial(workspace.open, changed)).setEnabled(bool(tensors))
    menu.popup(place)
