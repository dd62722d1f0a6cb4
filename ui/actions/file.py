"""The File menu."""

from ui.actions.base import Command, Menu, can_edit, has_model
from ui.actions.jobs import JOBS

FILE: Menu = [
    *JOBS,
    None,
    Command(
        "open", "&Open…", lambda w: w.opening.choose_model(), keys="Ctrl+O", tip="Open a model", short_title="Open…"
    ),
    Command(
        "open_folder",
        "Open a &folder…",
        lambda w: w.opening.choose_folder(),
        keys="Ctrl+Shift+O",
        tip="Open a model that is a folder",
    ),
    Command(
        "reload",
        "Re&load",
        lambda w: w.workspace.reload(),
        can_edit,
        "F5",
        "Read the files again, and keep the steps, the pins and the view",
    ),
    Command(
        "weights",
        "Choose &weights…",
        lambda w: w.opening.choose_weights(),
        lambda w: w.workspace.last_attempt,
        "Ctrl+Shift+W",
        "Open the model again, with a weights file of your choice",
    ),
    Command(
        "boundary",
        "&Start and end…",
        lambda w: w.opening.choose_boundary(),
        can_edit,
        "Ctrl+Shift+B",
        "Choose inputs and outputs",
    ),
    None,
    Command(
        "save",
        "Save the &project",
        lambda w: w.projects.save(),
        can_edit,
        "Ctrl+S",
        "Save the steps, the inputs and the pins, to replay them later",
    ),
    Command(
        "save_as",
        "Save the project &as…",
        lambda w: w.projects.save(asks=True),
        can_edit,
        "Ctrl+Shift+S",
        "Save the steps under another name",
    ),
    None,
    Command("close", "&Close", lambda w: w.workspace.close(), has_model, "Ctrl+W", "Go back to the welcome view"),
    Command("quit", "&Quit", lambda w: w.close(), keys="Ctrl+Q", tip="Close the window"),
]
