"""What a command is, and the conditions that several menus share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspector.conversion.work import Ability

if TYPE_CHECKING:
    from ui.main_window import MainWindow as Window  # it imports the commands


@dataclass(frozen=True)
class Command:
    """One entry of a menu: what it does, and when it can."""

    id: str
    title: str
    run: Callable[["Window"], object]
    enabled: Callable[["Window"], object] = lambda window: True
    keys: str = ""
    tip: str = ""
    short_title: str = ""
    """For a button."""
    checked: Callable[["Window"], object] | None = None
    submenu: str = ""

    @property
    def plain_title(self) -> str:
        return self.title.replace("&", "")


Menu = list[Command | None]
"""None is a separator."""


def has_model(window: "Window") -> bool:
    return window.workspace.view is not None


def can_edit(window: "Window") -> bool:
    return has_model(window) and not window.workspace.is_editing


def can_run(window: "Window") -> bool:
    return window.workspace.can(Ability.RUN)


def can_convert(window: "Window") -> bool:
    return can_edit(window) and can_run(window) and window.workspace.can(Ability.CONVERT)


def can_check(window: "Window") -> bool:
    return can_edit(window) and window.workspace.can_check


def can_pin(window: "Window") -> bool:
    return can_check(window) and window.workspace.can(Ability.PIN)


def can_export(window: "Window") -> bool:
    return can_check(window) and window.workspace.can(Ability.EXPORT)


def has_layer(window: "Window") -> bool:
    return can_edit(window) and window.selection.layer is not None and bool(window.selection.layer.converted)
