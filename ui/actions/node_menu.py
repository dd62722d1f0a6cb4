"""A node's context menu: move on from it, edit it, reopen the model there, or change its pair."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from inspector.conversion.steps import Step
from inspector.graph.nodes import is_read, name_of
from inspector.graph.origins import origin_of
from ui.state.workspace import Workspace


def show_node_menu(
    parent: QWidget, workspace: Workspace, actions: Mapping[str, QAction], box: str, place: QPoint
) -> None:
    """Reopening is offered for nodes whose result the source has too."""
    request, work = workspace.request, workspace.work
    if request is None or work is None or workspace.view is None:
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
    if workspace.view.step.is_theirs:
        menu.addActions([actions["pin"], actions["break_pair"]])
        menu.popup(place)
        return
    edits = ("edit_attribute", "bypass", "start_after", "end_at", "split", "add_output")
    menu.addActions([actions[name] for name in edits])
    menu.addSeparator()
    reopening = menu.addMenu("Reopen the source")
    tensors = _source_tensors(workspace.view.step, box)
    outputs = tuple(map(name_of, work.source.graph.outputs))
    for title, changed in (
        ("Starting after this node", replace(request, inputs={**request.inputs, **dict.fromkeys(tensors)})),
        ("Ending at this node", replace(request, outputs=tensors)),
        ("With this node as an output too", replace(request, outputs=outputs + tensors)),
    ):
        reopening.addAction(title, partial(workspace.open, changed)).setEnabled(bool(tensors))
    menu.popup(place)


def _source_tensors(step: Step, node: str) -> tuple[str, ...]:
    """The source's names for what a node of this step, or one that the step removed, computes."""
    for each in (step, step.previous or step):
        outputs = filter(is_read, each.nodes[node].outputs if node in each.nodes else ())
        if origins := [origin.tensor for value in outputs if (origin := origin_of(value))]:
            return tuple(origins)
    return ()
