"""The Passes menu."""

from typing import TYPE_CHECKING

from ui.actions.base import Command, Menu, can_convert, can_edit
from ui.state import stepping

if TYPE_CHECKING:
    from ui.main_window import MainWindow as Window


def _has_next_pass(window: "Window") -> bool:
    return can_edit(window) and bool(window.workspace.passes and window.workspace.passes.upcoming)


def _has_passes_to_run(window: "Window") -> bool:
    return can_edit(window) and not window.workspace.is_through


def _has_sites(window: "Window") -> bool:
    return (view := window.workspace.view) is not None and view.shows_changes and bool(view.step.sites)


PASSES: Menu = [
    Command(
        "preview",
        "&Preview the next pass",
        lambda w: w.workspace.preview(),
        lambda w: _has_next_pass(w) and (not w.workspace.is_previewing),
        "Ctrl+P",
        "Show what the next pass would change",
        "Preview pass ▶",
    ),
    Command(
        "apply",
        "&Apply the pass",
        lambda w: stepping.apply(w.workspace),
        _has_next_pass,
        "Ctrl+Return",
        "Apply the ticked sites, and preview the next pass that finds anything",
        "Apply pass ▶",
    ),
    Command(
        "skip",
        "&Skip the pass",
        lambda w: stepping.skip(w.workspace),
        _has_next_pass,
        "Ctrl+K",
        "Leave the next pass out",
        "Skip",
    ),
    Command(
        "run_all",
        "&Run all",
        lambda w: stepping.run_all(w.workspace),
        _has_passes_to_run,
        "Ctrl+R",
        "Apply the rest of the recipe",
    ),
    Command(
        "arrange_passes",
        "Arran&ge the passes…",
        lambda w: w.editing.arrange_passes(),
        can_convert,
        "Ctrl+Shift+P",
        "Reorder, disable or repeat the passes that are still to come",
    ),
    None,
    Command(
        "next_site",
        "&Next site",
        lambda w: w.workspace.move_site(1),
        _has_sites,
        "F8",
        "Go to the next site of this pass",
        "▶",
    ),
    Command(
        "previous_site",
        "Pre&vious site",
        lambda w: w.workspace.move_site(-1),
        _has_sites,
        "F7",
        "Go to the previous site of this pass",
        "◀",
    ),
    None,
    Command(
        "cancel", "&Cancel", lambda w: w.status.cancel(), lambda w: w.status.is_busy, "Esc", "Stop the running job"
    ),
]
