"""The View menu."""

from typing import TYPE_CHECKING

from ui.actions.base import Command, Menu, can_edit, has_model
from ui.widgets import theme

if TYPE_CHECKING:
    from ui.main_window import MainWindow as Window


def _toggle_changes(window: "Window") -> None:
    if view := window.workspace.view:
        window.workspace.show_step(view.step, not view.shows_changes)


def _has_quantisers(window: "Window") -> bool:
    view = window.workspace.view
    return view is not None and any(
        each.outline.shows_quantisers or each.drawing.tucked for each in (view, view.beside or view)
    )


def _theme(name: str) -> Command:
    tip = "Be light or dark as the system is" if name == "system" else f"Be {name} whatever the system is"
    return Command(
        f"theme_{name}",
        f"&{name.title()}",
        lambda w: theme.choose(name),
        keys=f"Ctrl+Shift+T, {name[0].upper()}",
        tip=tip,
        checked=lambda w: theme.choice() == name,
        submenu="&Theme",
    )


def _panel(name: str, number: int, contents: str) -> Command:
    return Command(
        f"panel_{name.lower()}",
        f"&{name}",
        lambda w: w.docks.toggle(name),
        has_model,
        f"Alt+{number}",
        f"Show or hide {contents}",
        checked=lambda w: w.docks.is_shown(name),
        submenu="Pa&nels",
    )


VIEW: Menu = [
    Command("zoom_in", "Zoom &in", lambda w: w.canvas.zoom_by(1.25), has_model, "Ctrl+=", "Show the graph larger"),
    Command("zoom_out", "Zoom &out", lambda w: w.canvas.zoom_by(0.8), has_model, "Ctrl+-", "Show the graph smaller"),
    Command(
        "actual_size",
        "&Actual size",
        lambda w: w.canvas.zoom_by(1 / w.canvas.zoom),
        has_model,
        "Ctrl+1",
        "Show the graph at 100%",
    ),
    Command("fit", "&Fit the graph", lambda w: w.canvas.fit(), has_model, "Ctrl+0", "Bring the whole graph into sight"),
    None,
    Command(
        "show_changes",
        "Show &changes",
        _toggle_changes,
        lambda w: can_edit(w) and w.workspace.view and w.workspace.view.step.edited_from,
        "Ctrl+D",
        "Switch between what the pass changed and the graph that it leaves",
        "Changes",
        lambda w: w.workspace.view and w.workspace.view.shows_changes,
    ),
    Command(
        "side_by_side",
        "&Side by side",
        lambda w: w.workspace.toggle_side_by_side(),
        lambda w: can_edit(w) and w.workspace.view and w.workspace.view.step.previous,
        "Ctrl+B",
        "Show the source, or the graph before the pass, on the left",
        checked=lambda w: w.workspace.view and w.workspace.view.beside,
    ),
    Command(
        "show_quantisers",
        "&Quantisers as nodes",
        lambda w: w.navigation.toggle_quantisers(),
        _has_quantisers,
        "Ctrl+U",
        "Draw Q/DQ pairs and dequantised weights as nodes, not as badges and inside their readers",
        checked=lambda w: w.workspace.outline.shows_quantisers,
    ),
    None,
    _panel("Passes", 1, "the passes and their sites"),
    _panel("Details", 2, "the Node, Fold and Tensor panels"),
    _panel("Results", 3, "the panels under the graph"),
    Command(
        "summary",
        "Su&mmary",
        lambda w: w.docks.reveal(w.summary),
        has_model,
        "Alt+4",
        "Show op counts, parameters, size and MACs from step to step",
    ),
    Command(
        "reset_layout",
        "Reset la&yout",
        lambda w: w.docks.reset(),
        has_model,
        "Alt+0",
        "Bring every panel back to its first place and size",
    ),
    *map(_theme, theme.CHOICES),
]
