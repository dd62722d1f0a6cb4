"""The Edit menu's work: fixes made by hand, and the order of the passes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import onnx_ir as ir
from PySide6.QtWidgets import QWidget

from inspector.conversion.edits.nodes import attribute_types
from inspector.conversion.passes import Passes
from inspector.conversion.work import Ability
from inspector.graph.nodes import dims, is_read, name_of, static_size
from ui.dialogs.edits import AttributeDialog, EditDialog, LayoutDialog, ShapeDialog, image_ends
from ui.dialogs.messages import show_dialog
from ui.dialogs.passes import PassesDialog
from ui.state import stepping
from ui.state.workspace import Workspace


class Editing:
    """An edit follows the latest step, so it is offered only while that, or a preview from it, is on screen."""

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        self._window, self._workspace = window, workspace

    @property
    def model(self) -> ir.Model | None:
        workspace, work = self._workspace, self._workspace.work
        if work is None or workspace.is_editing or workspace.accepted_step is not work.current:
            return None
        return work.current.model if work.can(Ability.CONVERT) and work.can(Ability.RUN) else None

    @property
    def node(self) -> ir.Node | None:
        """None for a function's node, which belongs to every call."""
        work, name = self._workspace.work, self._workspace.selected
        return work.current.nodes.get(name) if work and name and self.model else None

    @property
    def can_cut(self) -> bool:
        """A tensor in a body does not exist outside it."""
        return (node := self.node) is not None and (model := self.model) is not None and node.graph is model.graph

    @property
    def has_attributes(self) -> bool:
        return (
            (node := self.node) is not None and (model := self.model) is not None and bool(attribute_types(node, model))
        )

    @property
    def has_dynamic_input(self) -> bool:
        return (model := self.model) is not None and any(static_size(dims(each)) is None for each in model.graph.inputs)

    @property
    def has_images(self) -> bool:
        return (model := self.model) is not None and bool(image_ends(model.graph))

    def edit_attribute(self) -> None:
        if (node := self.node) is not None and self.model:
            self._ask("set-attribute", AttributeDialog(self._window, node, self.model))

    def bypass(self) -> None:
        self._edit("bypass", {"node": self._workspace.selected})

    def start_after(self) -> None:
        self._edit("cut", {"inputs": self._results()})

    def split(self) -> None:
        stepping.split(self._workspace, [self._workspace.selected or ""])

    def end_at(self, keeps_outputs: bool = False) -> None:
        kept = list(map(name_of, self.model.graph.outputs)) if self.model and keeps_outputs else []
        self._edit("cut", {"outputs": kept + self._results()})

    def fix_shape(self) -> None:
        if self.model:
            self._ask("fix-shape", ShapeDialog(self._window, self.model.graph))

    def switch_layout(self) -> None:
        if self.model and (work := self._workspace.work):
            self._ask("switch-layout", LayoutDialog(self._window, self.model.graph, work.file.is_channels_last))

    def arrange_passes(self) -> None:
        def arrange(passes: Passes) -> None:
            planned, disabled = dialog.passes, dialog.disabled
            self._workspace.change(lambda _work, _progress: passes.plan(planned, disabled))

        if passes := self._workspace.passes:
            dialog = PassesDialog(self._window, passes)
            show_dialog(dialog, partial(arrange, passes))

    def _results(self) -> list[str]:
        return [name_of(value) for value in self.node.outputs if is_read(value)] if self.node else []

    def _ask(self, kind: str, dialog: EditDialog) -> None:
        show_dialog(dialog, lambda: self._edit(kind, dialog.settings))

    def _edit(self, kind: str, settings: Mapping[str, Any]) -> None:
        stepping.edit(self._workspace, kind, settings)
