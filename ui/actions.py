"""Every command of the window, declared once: its title, its keys, its menu and when it is enabled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inspector.targets import TARGET_TITLES
from ui import theme
from ui.views import earlier_self, is_foreign

Window = Any
"""The main window, which imports this module."""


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


def _has_model(window: Window) -> bool:
    return window.workspace.view is not None


def _can_edit(window: Window) -> bool:
    return _has_model(window) and not window.workspace.is_editing


def _can_run(window: Window) -> bool:
    return _has_model(window) and not window.workspace.conversion.source.missing_weights


def _can_save(window: Window) -> bool:
    return _can_edit(window) and not window.workspace.comparison


def _has_node(window: Window) -> bool:
    return window.editing.node is not None


def _has_next_pass(window: Window) -> bool:
    return _can_edit(window) and bool(window.workspace.conversion.upcoming)


def _has_passes_to_run(window: Window) -> bool:
    return _can_edit(window) and not window.workspace.is_through


def _has_sites(window: Window) -> bool:
    return _has_model(window) and window.workspace.view.shows_changes and bool(window.workspace.view.step.sites)


def _has_faults(window: Window) -> bool:
    return bool(window.selection.faults)


def _has_pairs(window: Window) -> bool:
    return _can_edit(window) and is_foreign(window.workspace.view.step)


def _can_repair(window: Window) -> bool:
    is_latest = _has_pairs(window) and window.workspace.view.step is window.workspace.conversion.current
    return is_latest and any(layer.cause for layer in window.selection.faults)


def _has_layer(window: Window) -> bool:
    return _can_edit(window) and window.selection.layer is not None and bool(window.selection.layer.converted)


def _has_graph(window: Window) -> bool:
    """A dump of tensors has none, and the source's is no conversion."""
    return _has_pairs(window) if window.workspace.comparison else _can_edit(window) and _can_run(window)


def _toggle_changes(window: Window) -> None:
    view = window.workspace.view
    window.workspace.show_step(view.step, not view.shows_changes)


def _can_export(window: Window) -> bool:
    return _can_edit(window) and _can_run(window) and not window.workspace.shows_only_the_reference


def _export(name: str, title: str, run: Callable[[Any], object]) -> Command:
    return Command(f"export_{name}", title, lambda w: run(w.exports), _can_export)


def _export_to(target: str) -> Command:
    return Command(
        f"export_{target}",
        f"Model for {TARGET_TITLES[target]}…",
        lambda w: w.exports.model(target),
        lambda w: _has_graph(w) and not w.workspace.comparison,
    )


def _theme(name: str) -> Command:
    return Command(
        f"theme_{name}", f"{name.title()} theme", lambda w: theme.choose(name), checked=lambda w: theme.choice() == name
    )


MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("open", "&Open…", lambda w: w.choose_model(), keys="Ctrl+O", tip="Open a model", short_title="Open…"),
        Command("open_folder", "Open a &folder…", lambda w: w.choose_folder(), tip="A SavedModel or a Paddle model"),
        Command(
            "weights",
            "Choose &weights…",
            lambda w: w.choose_weights(),
            lambda w: w.workspace.last_attempt,
            tip="Open a Caffe or Paddle model again, with a weights file of your choice",
        ),
        Command(
            "boundary", "&Start and end…", lambda w: w.choose_boundary(), _can_edit, tip="Choose inputs and outputs"
        ),
        None,
        Command(
            "save",
            "Save the &project",
            lambda w: w.projects.save(),
            _can_save,
            "Ctrl+S",
            "Save the steps, to replay them later",
        ),
        Command("save_as", "Save the project &as…", lambda w: w.projects.save(asks=True), _can_save, "Ctrl+Shift+S"),
        None,
        Command("quit", "&Quit", lambda w: w.close(), keys="Ctrl+Q"),
    ],
    "&Edit": [
        Command(
            "undo",
            "&Undo step",
            lambda w: w.workspace.undo(),
            lambda w: _can_edit(w) and earlier_self(w.workspace.conversion.current),
            "Ctrl+Z",
            "Undo the last step",
            "◀ Back",
        ),
        Command(
            "redo",
            "&Redo step",
            lambda w: w.workspace.redo(),
            lambda w: _can_edit(w) and w.workspace.conversion.can_redo,
            "Ctrl+Shift+Z",
        ),
        None,
        Command(
            "edit_attribute",
            "Edit an &attribute…",
            lambda w: w.editing.edit_attribute(),
            lambda w: w.editing.has_attributes,
            "F2",
        ),
        Command(
            "bypass",
            "&Bypass this node",
            lambda w: w.editing.bypass(),
            _has_node,
            "Ctrl+Del",
            "Hand its input straight to its readers",
        ),
        Command("start_after", "&Start after this node", lambda w: w.editing.start_after(), _has_node),
        Command("end_at", "&End at this node", lambda w: w.editing.end_at(), _has_node),
        Command("add_output", "Add this node as an &output", lambda w: w.editing.end_at(keeps_outputs=True), _has_node),
        Command(
            "fix_shape",
            "Fix an input's s&hape…",
            lambda w: w.editing.fix_shape(),
            lambda w: w.editing.has_dynamic_input,
        ),
        Command(
            "switch_layout",
            "Switch &NHWC and NCHW…",
            lambda w: w.editing.switch_layout(),
            lambda w: w.editing.has_images,
            tip="Change the layout of the model's inputs and outputs",
        ),
        None,
        Command("find", "&Find", lambda w: w.search.take_focus(), _has_model, "Ctrl+F"),
    ],
    "&View": [
        Command("zoom_in", "Zoom &in", lambda w: w.canvas.zoom_by(1.25), _has_model, "Ctrl+="),
        Command("zoom_out", "Zoom &out", lambda w: w.canvas.zoom_by(0.8), _has_model, "Ctrl+-"),
        Command("actual_size", "&Actual size", lambda w: w.canvas.zoom_by(1 / w.canvas.zoom), _has_model, "Ctrl+1"),
        Command("fit", "&Fit the graph", lambda w: w.canvas.fit(), _has_model, "Ctrl+0"),
        None,
        Command(
            "show_changes",
            "Show &changes",
            _toggle_changes,
            lambda w: _can_edit(w) and earlier_self(w.workspace.view.step),
            "Ctrl+D",
            "Switch between what the pass changed and the graph that it leaves",
            "Changes",
            lambda w: _has_model(w) and w.workspace.view.shows_changes,
        ),
        Command(
            "side_by_side",
            "&Side by side",
            lambda w: w.workspace.toggle_side_by_side(),
            lambda w: _can_edit(w) and w.workspace.view.step.previous,
            "Ctrl+B",
            "Show the source, or the graph before the pass, on the left",
            checked=lambda w: _has_model(w) and w.workspace.view.beside,
        ),
        None,
        *map(_theme, theme.CHOICES),
    ],
    "&Passes": [
        Command(
            "preview",
            "&Preview the next pass",
            lambda w: w.workspace.preview(),
            lambda w: _has_next_pass(w) and not w.workspace.is_previewing,
            "Ctrl+P",
            "Show what the next pass would change",
            "Preview pass ▶",
        ),
        Command(
            "apply",
            "&Apply the pass",
            lambda w: w.workspace.apply(),
            _has_next_pass,
            "Ctrl+Return",
            "Apply the ticked sites, and preview the pass after",
            "Apply pass ▶",
        ),
        Command(
            "skip",
            "&Skip the pass",
            lambda w: w.workspace.skip(),
            _has_next_pass,
            "Ctrl+K",
            "Leave the next pass out",
            "Skip",
        ),
        Command(
            "run_all",
            "&Run all",
            lambda w: w.workspace.run_all(),
            _has_passes_to_run,
            "Ctrl+R",
            "Apply the rest of the recipe",
        ),
        Command(
            "arrange_passes",
            "Arran&ge the passes…",
            lambda w: w.editing.arrange_passes(),
            lambda w: _can_save(w) and _can_run(w),
            tip="Reorder, disable or repeat the passes that are still to come",
        ),
        None,
        Command("next_site", "&Next site", lambda w: w.workspace.move_site(1), _has_sites, "F8", short_title="▶"),
        Command(
            "previous_site", "Pre&vious site", lambda w: w.workspace.move_site(-1), _has_sites, "F7", short_title="◀"
        ),
        None,
        Command(
            "cancel", "&Cancel", lambda w: w.status.cancel(), lambda w: w.status.is_busy, "Esc", "Stop the running job"
        ),
    ],
    "&Compare": [
        Command(
            "compare",
            "Compare &layers",
            lambda w: w.compare(),
            _can_run,
            "Ctrl+L",
            "Check the step on screen against the source",
        ),
        Command(
            "inputs", "&Inputs…", lambda w: w.choose_inputs(), _can_run, "Ctrl+I", "Choose shapes and data", "Inputs…"
        ),
        Command("tolerance", "&Tolerance…", lambda w: w.fault_finding.choose_tolerance(), _can_run),
        None,
        Command(
            "compare_with",
            "With &another model…",
            lambda w: w.fault_finding.choose_converted(),
            lambda w: _can_edit(w) and _can_run(w),
            "Ctrl+Shift+L",
            "Compare the source with an ONNX or MNN model from any tool, or with an .npz of its tensors",
            "Compare with…",
        ),
        Command(
            "compare_with_folder",
            "With a f&older of .npy…",
            lambda w: w.fault_finding.choose_dump(),
            lambda w: _can_edit(w) and _can_run(w),
        ),
        Command("pin", "&Pin a pair…", lambda w: w.fault_finding.pin(), _has_pairs),
        Command(
            "break_pair",
            "&Break this pair",
            lambda w: w.fault_finding.break_pair(),
            lambda w: _has_pairs(w) and _has_layer(w),
        ),
        Command(
            "repair",
            "&Repair",
            lambda w: w.workspace.repair(),
            _can_repair,
            "Ctrl+Shift+R",
            "Fix every fault whose cause is proven, and check again",
        ),
        None,
        Command(
            "next_fault", "&Next fault", lambda w: w.selection.move_fault(1), _has_faults, "Shift+F8", short_title="▶"
        ),
        Command(
            "previous_fault",
            "Pre&vious fault",
            lambda w: w.selection.move_fault(-1),
            _has_faults,
            "Shift+F7",
            short_title="◀",
        ),
        Command(
            "find_breaking_step",
            "&Find the step that broke it",
            lambda w: w.fault_finding.find_breaking_step(),
            lambda w: _can_edit(w) and not w.workspace.comparison and w.workspace.conversion.current.previous,
        ),
    ],
    "E&xport": [
        Command(
            "export_model",
            "&Model…",
            lambda w: w.exports.model(),
            _has_graph,
            "Ctrl+E",
            "Write the model, and check the written file",
            "Export model…",
        ),
        *map(_export_to, TARGET_TITLES),
        None,
        _export("html", "Comparison as &HTML…", lambda exports: exports.report(".html")),
        _export("csv", "Comparison as &CSV…", lambda exports: exports.report(".csv")),
        _export("json", "Comparison as &JSON…", lambda exports: exports.report(".json")),
        _export("tensors", "Paired &tensors as .npz…", lambda exports: exports.tensors()),
        Command(
            "export_reproduction",
            "Minimal &reproduction of this layer…",
            lambda w: w.exports.reproduction(w.selection.layer),
            lambda w: _has_graph(w) and _has_layer(w),
        ),
        None,
        _export("svg", "Graph as &SVG…", lambda exports: exports.image(".svg")),
        _export("png", "Graph as &PNG…", lambda exports: exports.image(".png")),
    ],
    "&Help": [Command("guide", "&How it works", lambda w: w.show_guide(), keys="F1")],
}
