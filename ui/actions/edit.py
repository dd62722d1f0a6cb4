"""The Edit menu."""

from typing import TYPE_CHECKING

from ui.actions.base import Command, Menu, can_edit, has_model
from ui.state import stepping

if TYPE_CHECKING:
    from ui.main_window import MainWindow as Window


def _can_cut(window: "Window") -> bool:
    return window.editing.can_cut


EDIT: Menu = [
    Command(
        "undo",
        "&Undo step",
        lambda w: stepping.undo(w.workspace),
        lambda w: can_edit(w) and w.workspace.work and w.workspace.work.history.can_undo,
        "Ctrl+Z",
        "Undo the last step",
        "Back",
    ),
    Command(
        "redo",
        "&Redo step",
        lambda w: stepping.redo(w.workspace),
        lambda w: can_edit(w) and w.workspace.work and w.workspace.work.history.can_redo,
        "Ctrl+Shift+Z",
        "Take the undone step again",
    ),
    None,
    Command(
        "edit_attribute",
        "Edit an &attribute…",
        lambda w: w.editing.edit_attribute(),
        lambda w: w.editing.has_attributes,
        "F2",
        "Change an attribute of the selected node, as a step",
    ),
    Command(
        "bypass",
        "&Bypass this node",
        lambda w: w.editing.bypass(),
        lambda w: w.editing.node is not None,
        "Ctrl+Del",
        "Hand its input straight to its readers",
    ),
    Command(
        "start_after",
        "&Start after this node",
        lambda w: w.editing.start_after(),
        _can_cut,
        "Ctrl+J, S",
        "Make its result an input, and drop what leads to it",
    ),
    Command(
        "end_at",
        "&End at this node",
        lambda w: w.editing.end_at(),
        _can_cut,
        "Ctrl+J, E",
        "Make its result the only output",
    ),
    Command(
        "split",
        "S&plit around this node",
        lambda w: w.editing.split(),
        _can_cut,
        "Ctrl+J, P",
        "Take it out, and keep both the head that leads to it and the tail that follows it",
    ),
    Command(
        "add_output",
        "Add this node as an &output",
        lambda w: w.editing.end_at(keeps_outputs=True),
        _can_cut,
        "Ctrl+J, O",
        "Make its result one more output",
    ),
    Command(
        "fix_shape",
        "Fix an input's s&hape…",
        lambda w: w.editing.fix_shape(),
        lambda w: w.editing.has_dynamic_input,
        "Ctrl+J, F",
        "Give numbers to the dynamic sizes of an input",
    ),
    Command(
        "switch_layout",
        "Switch &NHWC and NCHW…",
        lambda w: w.editing.switch_layout(),
        lambda w: w.editing.has_images,
        "Ctrl+J, L",
        "Change the layout of the model's inputs and outputs",
    ),
    None,
    Command(
        "find", "&Find", lambda w: w.search.take_focus(), has_model, "Ctrl+F", "Search for a node, op, tensor or shape"
    ),
]
