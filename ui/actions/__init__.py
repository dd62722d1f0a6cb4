"""Every command of the window, declared once: its title, its keys, its menu and when it is enabled."""

from ui.actions.base import Command, Menu
from ui.actions.compare import COMPARE
from ui.actions.edit import EDIT
from ui.actions.export import EXPORT
from ui.actions.file import FILE
from ui.actions.navigate import NAVIGATE
from ui.actions.passes import PASSES
from ui.actions.view import VIEW

MENUS: dict[str, Menu] = {
    "&File": FILE,
    "&Edit": EDIT,
    "&View": VIEW,
    "&Navigate": NAVIGATE,
    "&Passes": PASSES,
    "&Compare": COMPARE,
    "E&xport": EXPORT,
    "&Help": [
        Command(
            "guide",
            "&How it works",
            lambda w: w.help.show_guide(),
            keys="F1",
            tip="The way from a model to a checked export",
        ),
        Command("keys", "&Keys", lambda w: w.help.show_keys(), keys="Ctrl+/", tip="List every command with its keys"),
    ],
}
