"""The commands of the Navigate menu."""

from typing import TYPE_CHECKING

from ui.actions.base import Command, Menu

if TYPE_CHECKING:
    from ui.main_window import MainWindow as Window


def _has_groups(window: "Window") -> bool:
    view = window.workspace.view
    return view is not None and any(each.groups.titles for each in (view, view.beside) if each)


def _has_selection(window: "Window") -> bool:
    return window.navigation.box is not None


def _is_in_a_body(window: "Window") -> bool:
    return window.workspace.view is not None and bool(window.workspace.view.path)


NAVIGATE: Menu = [
    Command(
        "expand",
        "&Expand the group",
        lambda w: w.navigation.expand(),
        lambda w: w.navigation.can_expand,
        "Ctrl+Right",
        "Show what the selected group holds",
    ),
    Command(
        "collapse",
        "&Collapse the group",
        lambda w: w.navigation.collapse(),
        lambda w: w.navigation.scopes,
        "Ctrl+Left",
        "Draw the group around the selection as one box",
    ),
    Command(
        "expand_all",
        "E&xpand all",
        lambda w: w.navigation.set_all(is_collapsed=False),
        _has_groups,
        "Ctrl+Shift+Right",
        "Show every node",
    ),
    Command(
        "collapse_all",
        "Collapse &all",
        lambda w: w.navigation.set_all(is_collapsed=True),
        _has_groups,
        "Ctrl+Shift+Left",
        "Show only the outermost groups",
    ),
    None,
    Command(
        "enter_body",
        "Enter the &body",
        lambda w: w.navigation.enter(),
        lambda w: w.navigation.bodies,
        "Ctrl+Down",
        "Go into the selected If, Loop or function",
    ),
    Command(
        "next_body",
        "&Other branch",
        lambda w: w.navigation.next_body(),
        lambda w: len(w.navigation.branches) > 1,
        "Ctrl+Shift+Down",
        "Go to the next body of the same node",
    ),
    Command(
        "leave_body",
        "&Leave the body",
        lambda w: w.navigation.leave(),
        _is_in_a_body,
        "Ctrl+Up",
        "Go back to the graph that holds this one",
    ),
    None,
    Command(
        "go_up", "Go to a &feeder", lambda w: w.navigation.travel(-1), _has_selection, "Alt+Up", "Follow an edge up"
    ),
    Command(
        "go_down",
        "Go to a &reader",
        lambda w: w.navigation.travel(1),
        lambda w: w.workspace.view,
        "Alt+Down",
        "Follow an edge down",
    ),
    Command(
        "go_left",
        "Edge to the lef&t",
        lambda w: w.navigation.sidestep(-1),
        _has_selection,
        "Alt+Left",
        "Take the edge to the left of the one just followed",
    ),
    Command(
        "go_right",
        "Edge to the ri&ght",
        lambda w: w.navigation.sidestep(1),
        _has_selection,
        "Alt+Right",
        "Take the edge to the right of the one just followed",
    ),
    None,
    Command(
        "upstream",
        "Highlight &upstream",
        lambda w: w.navigation.toggle_trace(-1),
        lambda w: w.workspace.view,
        "Ctrl+Alt+U",
        "Fade all that the selection does not depend on",
        checked=lambda w: w.navigation.direction < 0,
    ),
    Command(
        "downstream",
        "Highlight &downstream",
        lambda w: w.navigation.toggle_trace(1),
        lambda w: w.workspace.view,
        "Ctrl+Alt+N",
        "Fade all that does not depend on the selection",
        checked=lambda w: w.navigation.direction > 0,
    ),
    Command(
        "only_changes",
        "Only the c&hanges",
        lambda w: w.navigation.toggle_only_changes(),
        lambda w: w.workspace.view and w.workspace.view.shows_changes,
        "Ctrl+Shift+D",
        "Gather all but the changes and their neighbours into single boxes",
        checked=lambda w: w.workspace.outline.only_changes,
    ),
    None,
    Command(
        "next_match",
        "&Next match",
        lambda w: w.search.move_to_hit(1),
        lambda w: w.search.text(),
        "F3",
        "Go to the next node that the search found",
    ),
    Command(
        "previous_match",
        "&Previous match",
        lambda w: w.search.move_to_hit(-1),
        lambda w: w.search.text(),
        "Shift+F3",
        "Go to the previous node that the search found",
    ),
]
