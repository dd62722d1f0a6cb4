"""What a command is, and the conditions that several menus share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ui.canvas.views import is_foreign

Window = Any
"""The main window, which imports the commands."""


@dataclass(frozen=True)
class Command:
    id: str
    title: str
    run: Callable[[Window], object]
    enabled: Callable[[Window], object] = lambda window: True
    keys: str = ""
    tip: str = ""
    short_title: str = ""
    """For a button."""
    checked: Callable[[Window], object] | None = None
    submenu: str = ""

    @property
    def plain_title(self) -> str:
        return self.title.replace("&", "")


Menu = list[Command | None]
"""None is a separator."""


def has_model(window: Window) -> bool:
    return window.workspace.view is not None


def can_edit(window: Window) -> bool:
    return has_model(window) and not window.workspace.is_editing


def can_run(window: Window) -> bool:
    return has_model(window) and not window.workspace.conversion.source.missing_weights


def can_save(window: Window) -> bool:
    return can_edit(window) and not window.workspace.comparison


def has_pairs(window: Window) -> bool:
    return can_edit(window) and is_foreign(window.workspace.view.step)


def has_layer(window: Window) -> bool:
    return can_edit(window) and window.selection.layer is not None and bool(window.selection.layer.converted)


def has_graph(window: Window) -> bool:
    """A dump of tensors has none, and the source's is no conversion."""
    return has_pairs(window) if window.workspace.comparison else can_edit(window) and can_run(window)
