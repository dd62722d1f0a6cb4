"""The Compare menu."""

from typing import TYPE_CHECKING

from inspector.compare.reports.report import Report
from inspector.conversion.work import Ability
from ui.actions.base import Command, Menu, can_convert, can_edit, can_pin, can_run, has_layer
from ui.state import stepping

if TYPE_CHECKING:
    from ui.main_window import MainWindow as Window


def _has_faults(window: "Window") -> bool:
    return bool(window.selection.faults)


def _latest_report(window: "Window") -> Report | None:
    """Only the latest step can be changed."""
    work, view = window.workspace.work, window.workspace.view
    return window.checks.report if can_edit(window) and work and view and view.step is work.current else None


def _can_repair(window: "Window") -> bool:
    return bool((report := _latest_report(window)) and report.faults and window.workspace.can(Ability.REPAIR))


def _can_keep_in_float(window: "Window") -> bool:
    return bool((report := _latest_report(window)) and report.layer_costs and window.workspace.can(Ability.EDIT))


COMPARE: Menu = [
    Command(
        "compare",
        "Compare &layers",
        lambda w: w.compare(),
        can_run,
        "Ctrl+L",
        "Check the step on screen against the source",
    ),
    Command("inputs", "&Inputs…", lambda w: w.choose_inputs(), can_run, "Ctrl+I", "Choose shapes and data", "Inputs…"),
    Command(
        "tolerance",
        "&Tolerance…",
        lambda w: w.fault_finding.choose_tolerance(),
        can_run,
        "Ctrl+T",
        "Set the error above which a layer is a fault",
    ),
    None,
    Command(
        "compare_with",
        "With &another model…",
        lambda w: w.opening.choose_converted(),
        lambda w: can_edit(w) and can_run(w),
        "Ctrl+Shift+L",
        "Compare the source with another tool's conversion of it, or with an .npz of its tensors",
        "Compare with…",
    ),
    Command(
        "compare_with_source",
        "With its so&urce…",
        lambda w: w.opening.choose_source(),
        lambda w: can_edit(w) and w.workspace.can(Ability.CONVERT),
        "Ctrl+Shift+U",
        "This model is a conversion. Choose the model that it was made from",
        "Compare with its source…",
    ),
    Command(
        "compare_with_folder",
        "With a f&older…",
        lambda w: w.opening.choose_converted_folder(),
        lambda w: can_edit(w) and can_run(w),
        "Ctrl+Shift+N",
        "Compare the source with a model that is a folder, or with .npy files dumped from a device",
    ),
    Command(
        "swap",
        "&Swap the two models",
        lambda w: w.opening.swap(),
        lambda w: can_edit(w) and w.opening.can_swap,
        "Ctrl+Alt+S",
        "Take the converted model for the source, and the source for its conversion",
    ),
    Command(
        "pin",
        "&Pin a pair…",
        lambda w: w.fault_finding.pin(),
        can_pin,
        "F6",
        "Say which source tensor a converted tensor stands for",
    ),
    Command(
        "break_pair",
        "&Break this pair",
        lambda w: w.fault_finding.break_pair(),
        lambda w: can_pin(w) and has_layer(w),
        "Shift+F6",
        "Leave the selected tensor unpaired",
    ),
    Command(
        "repair",
        "&Repair",
        lambda w: stepping.repair(w.workspace),
        _can_repair,
        "Ctrl+Shift+R",
        "Mend every fault, by its proven fix, a new range or our own conversion of the layer, and check again",
    ),
    Command(
        "keep_in_float",
        "&Keep the ticked layers in float",
        lambda w: stepping.keep_in_float(w.workspace, sorted(w.precision.ticked)),
        lambda w: _can_keep_in_float(w) and w.precision.ticked,
        "Ctrl+Alt+K",
        "Keep the layers that are ticked in the Precision panel in float, and check again",
        "Keep in float",
    ),
    Command(
        "reach_snr",
        "Keep the fe&west layers in float…",
        lambda w: w.fault_finding.choose_snr(),
        _can_keep_in_float,
        "Ctrl+Alt+F",
        "Keep the fewest layers in float that bring every output to the SNR that you ask for",
        "Reach an SNR…",
    ),
    None,
    Command(
        "next_fault",
        "&Next fault",
        lambda w: w.selection.move_fault(1),
        _has_faults,
        "Shift+F8",
        "Go to the next layer that is at fault",
        "▶",
    ),
    Command(
        "previous_fault",
        "Pre&vious fault",
        lambda w: w.selection.move_fault(-1),
        _has_faults,
        "Shift+F7",
        "Go to the previous layer that is at fault",
        "◀",
    ),
    Command(
        "find_breaking_step",
        "&Find the step that broke it",
        lambda w: w.fault_finding.find_breaking_step(),
        lambda w: can_convert(w) and w.workspace.work and w.workspace.work.current.previous,
        "F9",
        "Bisect the steps, and then the sites, for the first fault",
    ),
]
